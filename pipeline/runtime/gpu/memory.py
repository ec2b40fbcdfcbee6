"""A GPU's memory, from a pool of the driver's that allocates and frees in stream order."""

import bisect
import gc
import sys
import threading
from collections import deque
from collections.abc import Callable

from ...core.errors import DeviceError
from .context import OUT_OF_MEMORY, Context
from .streams import HOME, Streams, Users

_MOST_RETIRED, _RETIRED_SHARE = 256, 64
"""An allocation waits for the device to release so many retired ones, or one part in so many of the memory."""
_MOST_SPARE, _SPARE_SHARE = 256, 512
"""The like for freed blocks that wait to be used again, since the driver takes as long over one as over a launch."""


class Allocation(Users):
    __slots__ = ("_pool", "address", "size")

    def __init__(self, pool: "Pool", address: int, size: int, stream: int) -> None:
        super().__init__(stream)
        self._pool, self.address, self.size = pool, address, size

    def __del__(self, is_finalizing: Callable[[], bool] = sys.is_finalizing) -> None:
        # An exit, a fork or a lost context leaves nothing to free.
        if not is_finalizing():
            try:  # noqa: SIM105  (`suppress` takes half a microsecond)
                self._pool.free(self)
            except DeviceError:
                pass


class _Spares:
    """Freed blocks, by stream and size. The garbage collector may come inside a call, so none waits for the lock."""

    def __init__(self, room: int) -> None:
        self._blocks: dict[tuple[int, int], list[int]] = {}
        self._lock, self._room, self._count, self._bytes = threading.Lock(), room, 0, 0

    def take(self, stream: int, size: int) -> int | None:
        if not self._lock.acquire(False):
            return None
        try:
            if (addresses := self._blocks.get((stream, size))) is None:
                return None
            if len(addresses) == 1:
                del self._blocks[stream, size]
            self._count, self._bytes = self._count - 1, self._bytes - size
            return addresses.pop()
        finally:
            self._lock.release()

    def keep(self, stream: int, size: int, address: int) -> list[tuple[int, int]]:
        """Gives the stream and address of each block to free: all of them, once they are too many."""
        if size > self._room or not self._lock.acquire(False):
            return [(stream, address)]
        try:
            self._blocks.setdefault((stream, size), []).append(address)
            self._count, self._bytes = self._count + 1, self._bytes + size
        finally:
            self._lock.release()
        return self.empty() if self._count > _MOST_SPARE or self._bytes > self._room else []

    def empty(self) -> list[tuple[int, int]]:
        if not self._lock.acquire(False):
            return []
        try:
            blocks, self._blocks, self._count, self._bytes = self._blocks, {}, 0, 0
        finally:
            self._lock.release()
        return [(stream, address) for (stream, _), addresses in blocks.items() for address in addresses]


class Pool:
    def __init__(self, context: Context, streams: Streams) -> None:
        self._context, self._streams, self._calls = context, streams, context.calls
        self._handle = context.new_pool()
        self._spares = _Spares(context.memory_bytes // _SPARE_SHARE)
        self._retired: deque[int] = deque()
        """The address of each allocation that can be freed only after a wait for the device."""
        self._retired_bytes = 0
        """Kept with no lock. A race can only shift a release, and each release starts the count again."""

    def allocate(self, size: int) -> Allocation:
        stream = self._streams.current.get()
        if len(self._retired) >= _MOST_RETIRED or self._retired_bytes * _RETIRED_SHARE > self._context.memory_bytes:
            self.release()
        address = (None if self._context.is_forked else self._spares.take(stream, size)) or self._try(size, stream)
        if address is None:
            gc.collect()
            self._trim()
            address = self._try(size, stream)
        if address is None:
            self._trim()
            with self._context.current():
                _, free, total = self._calls.memory_info()
            raise DeviceError(
                f"{self._context.name} is out of memory for {size:,} bytes: {free:,} of its {total:,} are free",
                remedy="Free some tensors (PyTorch keeps memory until torch.cuda.empty_cache()), or use less.",
            )
        return Allocation(self, address, size, stream)

    def _try(self, size: int, stream: int) -> int | None:
        calls = self._calls
        if size > self._context.memory_bytes:
            return None
        if (pool := self._handle) is None:
            result = self._context.call_beside_captures(calls.allocate, size)
        else:
            result = self._context.call_beside_captures(calls.allocate_from_pool, size, pool, stream)
        if not result[0]:
            return int(result[1])
        if result[0] == OUT_OF_MEMORY:
            return None
        return int(self._context.checked(result, f"allocate {size:,} bytes on {self._context.name}"))

    def _trim(self) -> None:
        """The driver hands back only what a wait has shown to be free."""
        self._streams.drain()
        self.release()
        self._streams.wait()
        if self._handle is not None:
            self._context.call("trim its memory pool", self._calls.trim_pool, self._handle, 0)

    def export(self, allocation: Allocation) -> None:
        """Call it with the streams' lock."""
        if not allocation.is_exported:
            allocation.is_exported = True
            bisect.insort(self._streams.exported, (allocation.address, allocation.address + allocation.size))

    def free(self, allocation: Allocation) -> None:
        """The garbage collector calls this inside any other call, or any library's capture, so it never waits."""
        if self._handle is None or allocation.is_exported:
            self._retired.append(allocation.address)
            self._retired_bytes += allocation.size
            return
        if allocation.only is None:
            with self._context.beside_captures():
                self._streams.order(allocation.writer, (), [allocation])
        if surplus := self._spares.keep(allocation.writer, allocation.size, allocation.address):
            self._give_back(surplus)

    def _give_back(self, blocks: list[tuple[int, int]]) -> None:
        context = self._context
        for stream, address in blocks:
            context.checked(context.call_beside_captures(self._calls.free_to_pool, address, stream), "free memory")

    def release(self) -> None:
        """Free the spare blocks. Wait for the device, if any allocation is retired, and free those."""
        self._give_back(self._spares.empty())
        if not self._retired:
            return
        calls, streams = self._calls, self._streams
        with self._context.current(), streams.lock:
            self._retired_bytes = 0
            addresses = {self._retired.popleft() for _ in range(len(self._retired))}
            streams.exported[:] = [span for span in streams.exported if span[0] not in addresses]
        streams.wait()
        with self._context.beside_captures():
            for address in addresses:
                result = calls.free(address) if self._handle is None else calls.free_to_pool(address, HOME)
                self._context.checked(result, "free memory")

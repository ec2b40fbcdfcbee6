"""A device's memory, cut from large buffers. All work is in one order, so what is freed can be used again at once."""

import bisect
import gc
import threading
from collections import deque

from ...core.errors import DeviceError
from ..device import View
from .context import Buffer, Context, Spot
from .queue import Queue

ALIGNMENT = 256
_LEAST_BUFFER, _BUFFER_STEP = 32 << 20, 2 << 20
_IDLE_SHARE = 8
"""Before the pool grows, it hands back its empty buffers if they are more than one part in so many of the memory."""


class Allocation:
    __slots__ = ("_freed", "size", "spot")

    def __init__(self, spot: Spot, size: int, freed: deque[tuple[Spot, int]]) -> None:
        self.spot, self.size, self._freed = spot, size, freed

    def __del__(self) -> None:
        # The garbage collector may call this inside the pool itself.
        self._freed.append((self.spot, self.size))


def spot_of(view: View) -> Spot:
    """Of the lowest byte that it spans."""
    buffer = view.owner.spot.buffer
    return Spot(buffer, view.address + view.layout.low - buffer.address)


class Pool:
    def __init__(self, context: Context, queue: Queue) -> None:
        self._context, self._queue, self._lock = context, queue, threading.RLock()
        self._freed: deque[tuple[Spot, int]] = deque()
        self._gaps: list[tuple[int, Spot]] = []
        """The free ranges by size. No two touch."""
        self._sizes: dict[Spot, int] = {}
        self._starts: dict[Spot, Spot] = {}
        """The same by where they start, and by where they end."""
        self._held = 0

    def allocate(self, size: int) -> Allocation:
        context, wanted = self._context, max(size, 1) + -max(size, 1) % ALIGNMENT
        context.require_alive()
        if wanted > (most := context.adapter.largest_buffer):
            problem = f"{context.name} is out of memory for {size:,} bytes: one tensor can have {most:,}"
            raise DeviceError(problem, remedy="Split the tensor.")
        with self._lock:
            if (spot := self._take(wanted)) is None:
                gc.collect()
                self._trim()
                spot = self._take(wanted)
            if spot is None:
                problem = f"{context.name} is out of memory for {size:,} bytes: Ruda holds {self._held:,}"
                raise DeviceError(f"{problem} of its {context.adapter.memory_bytes:,}", remedy="Free some tensors.")
            return Allocation(spot, wanted, self._freed)

    def _take(self, size: int) -> Spot | None:
        self._gather()
        if (place := bisect.bisect_left(self._gaps, (size,))) < len(self._gaps):
            room, spot = self._gaps[place]
            self._remove(spot)
        elif buffer := self._grow(size):
            room, spot = buffer.size, Spot(buffer, 0)
        else:
            return None
        if room > size:
            self._add(spot.plus(size), room - size)
        return spot

    def _grow(self, size: int) -> Buffer | None:
        adapter = self._context.adapter
        if sum(buffer.size for buffer in self._empty()) * _IDLE_SHARE > adapter.memory_bytes:
            self._trim()
        for room in (min(max(size + -size % _BUFFER_STEP, _LEAST_BUFFER), adapter.largest_buffer), size):
            if self._held + room <= adapter.memory_bytes and (buffer := self._context.try_buffer(room)):
                self._held += room
                return buffer
        return None

    def _add(self, spot: Spot, size: int) -> None:
        bisect.insort(self._gaps, (size, spot))
        self._sizes[spot], self._starts[spot.plus(size)] = size, spot

    def _remove(self, spot: Spot) -> int:
        size = self._sizes.pop(spot)
        del self._starts[spot.plus(size)], self._gaps[bisect.bisect_left(self._gaps, (size, spot))]
        return size

    def _gather(self) -> None:
        while self._freed:
            spot, size = self._freed.popleft()
            if (after := spot.plus(size)) in self._sizes:
                size += self._remove(after)
            if spot in self._starts:
                size += self._remove(spot := self._starts[spot])
            self._add(spot, size)

    def _empty(self) -> list[Buffer]:
        return [spot.buffer for size, spot in self._gaps if size == spot.buffer.size]

    def _trim(self) -> None:
        self._gather()
        self._queue.finish()
        for buffer in self._empty():
            self._held -= self._remove(Spot(buffer, 0))
            self._context.destroy(buffer)

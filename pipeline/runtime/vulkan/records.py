"""Where a Vulkan adapter keeps its records of failures and prints."""

import contextlib
import ctypes
from collections.abc import Iterator

from ..records import MappedRecords
from .context import Context, Spot
from .queue import Queue
from .transfers import Transfers


class Records(MappedRecords[Spot]):
    def __init__(self, context: Context, queue: Queue, transfers: Transfers) -> None:
        super().__init__()
        self._context, self._queue, self._transfers = context, queue, transfers

    def _in_use(self) -> contextlib.AbstractContextManager[object]:
        self._context.require_alive()
        return contextlib.nullcontext()

    def _drain(self) -> None:
        self._queue.finish()

    @contextlib.contextmanager
    def _kept_idle(self) -> Iterator[None]:
        with self._transfers.lock, self._queue.lock:
            self._queue.finish()
            yield

    def _allocate_mapped(self, words: int) -> tuple[int, int]:
        return (buffer := self._context.buffer(8 * words, on_host=True)).host, buffer.address

    def _allocate(self, words: int) -> tuple[Spot, int]:
        return Spot(buffer := self._context.buffer(8 * words), 0), buffer.address

    def _clear(self, buffer: Spot, words: int) -> None:
        self._transfers.fill(buffer, 8 * words, b"\0")

    def _read(self, buffer: Spot, words: int) -> list[int]:
        found = (ctypes.c_uint64 * words)()
        self._transfers.download(ctypes.addressof(found), buffer, 8 * words)
        return found[:]

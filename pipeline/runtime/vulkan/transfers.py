"""Copies and fills. Host memory passes through a mapped ring, so that an upload need not wait."""

import ctypes
import threading
from collections import deque
from functools import cached_property, partial

from .context import Buffer, Context, Spot
from .queue import Queue
from .structures import new

CHUNK_BYTES, _CHUNKS = 4 << 20, 4
"""The host fills or empties one chunk while the device moves another."""
_LINE = 256
SCRATCH_BYTES = 1 << 16


class Transfers:
    def __init__(self, context: Context, queue: Queue) -> None:
        self._context, self._queue, self._api, self.lock = context, queue, context.api, threading.RLock()
        self._position = 0
        """Counts on past the ring's end."""
        self._copies: deque[tuple[int, int]] = deque()
        """The position and the batch of each that may be in flight."""
        self.scratch = context.buffer(SCRATCH_BYTES)
        """Holds a command's own data for the next one."""

    @cached_property
    def _ring(self) -> Buffer:
        return self._context.buffer(_CHUNKS * CHUNK_BYTES, on_host=True)

    def _take(self, size: int) -> tuple[int, Spot]:
        capacity, start = _CHUNKS * CHUNK_BYTES, self._position
        if start % capacity + size > capacity:
            start += -start % capacity
        self._position = start + size + -size % _LINE
        while self._copies and self._copies[0][0] + capacity < self._position:
            self._queue.finish(self._copies[0][1])
            self._copies.popleft()
        return start, Spot(self._ring, start % capacity)

    def _copy(self, to: Spot, source: Spot, size: int, commands: int) -> None:
        region = new("BufferCopy", srcOffset=source.offset, dstOffset=to.offset, size=size)
        self._api.CmdCopyBuffer(commands, source.buffer.handle, to.buffer.handle, 1, ctypes.byref(region))

    def copy(self, to: Spot, source: Spot, size: int) -> int:
        """Gives its batch."""
        return self._queue.record(partial(self._copy, to, source, size)) if size else 0

    def upload(self, to: Spot, source: int, total: int) -> None:
        self._context.require_alive()
        for offset in range(0, total, CHUNK_BYTES):
            with self.lock:
                position, spot = self._take(size := min(CHUNK_BYTES, total - offset))
                ctypes.memmove(spot.buffer.host + spot.offset, source + offset, size)
                self._copies.append((position, self.copy(to.plus(offset), spot, size)))

    def download(self, to: int, source: Spot, total: int) -> None:
        # Other threads may use the ring until the work ahead of this copy has ended.
        self._queue.finish()
        pending: deque[tuple[int, int, int, int]] = deque()
        with self.lock:
            for offset in range(0, total, CHUNK_BYTES):
                position, spot = self._take(size := min(CHUNK_BYTES, total - offset))
                self._copies.append((position, batch := self.copy(spot, source.plus(offset), size)))
                pending.append((batch, to + offset, spot.buffer.host + spot.offset, size))
                while len(pending) > (offset + size < total):
                    batch, *move = pending.popleft()
                    self._queue.finish(batch)
                    ctypes.memmove(*move)

    def stash(self, data: bytes, commands: int) -> None:
        """Put whole words in `scratch`."""
        self._api.CmdUpdateBuffer(commands, self.scratch.handle, 0, len(data), data)
        self._queue.barrier(commands)

    def fill(self, to: Spot, size: int, element: bytes) -> None:
        self._queue.record(partial(self._fill, to, size, element))

    def _fill(self, to: Spot, size: int, element: bytes, commands: int) -> None:
        pattern, scratch = element * (1024 // len(element)), Spot(self.scratch, 0)
        if pattern != pattern[:4] * 256:
            # Vulkan fills only with words, so write a few elements and keep doubling them.
            self.stash(pattern, commands)
            self._copy(to, scratch, done := min(size, len(pattern)), commands)
            while done < size:
                self._queue.barrier(commands)
                self._copy(to.plus(done), to, min(done, size - done), commands)
                done *= 2
            return
        head = min(-to.offset % 4, size)
        tail = (size - head) % 4
        if head or tail:
            self.stash(pattern[:4], commands)
        for start, length in ((0, head), (size - tail, tail)):
            if length:
                self._copy(to.plus(start), scratch, length, commands)
        if words := size - head - tail:
            word = int.from_bytes(pattern[:4], "little")
            self._api.CmdFillBuffer(commands, to.buffer.handle, to.offset + head, words, word)

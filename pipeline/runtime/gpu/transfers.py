"""Copies and fills, in stream order. Host memory passes through a pinned ring, so that an upload need not wait."""

import ctypes
import threading
from collections import deque
from functools import cached_property, partial
from typing import Any

from ..device import View
from .context import Context
from .streams import Streams

CHUNK_BYTES = 4 << 20
"""The host fills or empties one chunk while the GPU moves another."""

_CHUNKS = 4
_PAGE = 4096
"""The least that a copy takes of the ring, which bounds the events in flight."""


class Transfers:
    def __init__(self, context: Context, streams: Streams) -> None:
        self._context, self._streams, self._calls, self._checked = context, streams, context.calls, context.checked
        self._lock = threading.Lock()
        self._position = 0
        """Counts on past the ring's end."""
        self._uploads: deque[tuple[int, Any]] = deque()
        """The position of each that may be in flight, and an event that follows it."""

    @cached_property
    def _ring(self) -> int:
        with self._context.beside_captures():
            return int(self._checked(self._calls.allocate_pinned(_CHUNKS * CHUNK_BYTES), "allocate pinned memory"))

    def _take(self, size: int) -> tuple[int, int]:
        """The position and the address of so many free bytes."""
        capacity, start = _CHUNKS * CHUNK_BYTES, self._position
        if start % capacity + size > capacity:
            start += -start % capacity
        self._position = start + size + -size % _PAGE
        while self._uploads and self._uploads[0][0] + capacity < self._position:
            self._streams.finish(self._uploads.popleft()[1])
        return start, self._ring + start % capacity

    def _queue(self, copy: Any, to: int, source: int, size: int, stream: int) -> Any:
        self._checked(copy(to, source, size, stream), "copy between the host and the device")
        return self._streams.event(stream)

    def upload(self, to: View, source: int) -> None:
        for offset in range(0, to.layout.high, CHUNK_BYTES):
            size = min(CHUNK_BYTES, to.layout.high - offset)
            with self._context.current(), self._lock:
                position, pinned = self._take(size)
                ctypes.memmove(pinned, source + offset, size)
                queue = partial(self._queue, self._calls.upload, to.address + offset, pinned, size)
                self._uploads.append((position, self._streams.submit([to], [0], queue)))

    def download(self, to: int, source: View) -> None:
        first, total = source.address + source.layout.low, source.layout.high - source.layout.low
        pending: deque[tuple[Any, int, int, int]] = deque()
        with self._context.current():
            # Other threads may use the ring until the work ahead of this copy has ended.
            self._streams.finish(self._streams.submit([source], [], self._streams.event))
            with self._lock:
                for offset in range(0, total, CHUNK_BYTES):
                    _, pinned = self._take(size := min(CHUNK_BYTES, total - offset))
                    queue = partial(self._queue, self._calls.download, pinned, first + offset, size)
                    pending.append((self._streams.submit([source], [], queue), to + offset, pinned, size))
                    while len(pending) > (offset + size < total):
                        event, *move = pending.popleft()
                        self._streams.finish(event)
                        ctypes.memmove(*move)

    def copy(self, to: View, source: View) -> None:
        low, size = source.layout.low, source.layout.high - source.layout.low

        def queue(stream: int) -> None:
            self._checked(self._calls.copy(to.address + low, source.address + low, size, stream), "copy")

        self._streams.submit([to, source], [0], queue)

    def fill(self, to: View, element: bytes) -> None:
        self._streams.submit([to], [0], partial(self._fill, to.address, to.layout.high, element))

    def _fill(self, address: int, size: int, element: bytes, stream: int) -> None:
        for width, setter in self._calls.fills.items():
            if element == element[:width] * (len(element) // width):
                self._checked(
                    setter(address, int.from_bytes(element[:width], "little"), size // width, stream), "fill memory"
                )
                return
        # The driver has no wider patterns, so write one element and keep doubling it.
        for offset in range(0, done := len(element), 4):
            self._fill(address + offset, 4, element[offset : offset + 4], stream)
        while done < size:
            self._checked(self._calls.copy(address + done, address, min(done, size - done), stream), "fill memory")
            done *= 2

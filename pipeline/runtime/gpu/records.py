"""Where a GPU keeps its records of failures and prints."""

import contextlib
from collections.abc import Iterator

import numpy as np

from ...core.dtypes import U64
from ..device import Device, View
from ..layout import layout_of
from ..records import MappedRecords
from .context import Context
from .streams import OwnView, Streams


class Records(MappedRecords[View]):
    def __init__(self, device: Device, context: Context, streams: Streams) -> None:
        super().__init__()
        self._device, self._context, self._streams = device, context, streams

    def _in_use(self) -> contextlib.AbstractContextManager[object]:
        return self._context.current()

    def _drain(self) -> None:
        self._streams.drain()

    @contextlib.contextmanager
    def _kept_idle(self) -> Iterator[None]:
        with self._streams.lock:
            self._streams.wait()
            yield

    def _allocate_mapped(self, words: int) -> tuple[int, int]:
        call, calls = self._context.call, self._context.calls
        host = int(call("allocate host memory", calls.allocate_mapped, 8 * words))
        return host, int(call("map host memory", calls.mapped_address, host))

    def _allocate(self, words: int) -> tuple[View, int]:
        return (view := self._device.allocate(layout_of(U64, (words,)))), view.address

    def _clear(self, buffer: View, words: int) -> None:
        self._device.fill(OwnView(buffer.address, layout_of(U64, (words,)), self._device, buffer.owner), b"\0")
        # The next launch to use it may be on any stream.
        self._streams.wait()

    def _read(self, buffer: View, words: int) -> list[int]:
        context, found = self._context, np.empty(words, np.uint64)
        context.call("read the print log", context.calls.download_now, found.ctypes.data, buffer.address, 8 * words)
        listed: list[int] = found.tolist()
        return listed

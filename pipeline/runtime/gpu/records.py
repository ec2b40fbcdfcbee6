"""The buffers in which a GPU's kernels record failures and prints, and the waits that empty them."""

import contextlib
import ctypes
import threading
from collections.abc import Iterator

import numpy as np

from ...core.artifact import FAILURE_WORDS, LOG_WORDS
from ...core.dtypes import U64
from .. import reports
from ..device import Device, View
from ..layout import layout_of
from .context import Context
from .streams import OwnView, Streams


class Records:
    def __init__(self, device: Device, context: Context, streams: Streams) -> None:
        self._device, self._context, self._streams = device, context, streams
        self._lock = threading.RLock()
        self.record = (ctypes.c_uint64 * FAILURE_WORDS)()
        self.claim = self.failure = self.log = 0
        """Addresses, once a kernel that binds them has been loaded."""

    def prepare(self, prints: bool) -> None:
        calls, size = self._context.calls, ctypes.sizeof(self.record)
        with self._context.current(), self._lock:
            if not self.claim:
                host = int(self._context.call("allocate host memory", calls.allocate_mapped, size))
                ctypes.memset(host, 0, size)
                self.record = type(self.record).from_address(host)
                self.failure = int(self._context.call("map host memory", calls.mapped_address, host))
                self._claim = self._zeroed(self._device.allocate(layout_of(U64, (1,))))
                self.claim = self._claim.address
            if prints and not self.log:
                self._log = self._zeroed(self._device.allocate(layout_of(U64, (LOG_WORDS,))))
                self.log = self._log.address

    def _zeroed(self, view: View) -> View:
        self._device.fill(view, b"\0")
        # The next launch to use it may be on any stream.
        self._streams.wait()
        return view

    @contextlib.contextmanager
    def waited_for(self) -> Iterator[None]:
        """Round a launch that must raise its own failure, so that no other thread takes that."""
        with self._context.current(), self._lock:
            yield
            self.sync()

    def sync(self) -> None:
        self._streams.drain()
        with self._lock:
            if not (self.record[0] or self.log):
                return
            # Nothing may start until the buffers are empty again, or its records could be wiped unread.
            with self._streams.lock:
                self._streams.wait()
                if self.log:
                    self._flush_log()
                if self.record[0]:
                    error = reports.failure(self.record[:])
                    ctypes.memset(self.record, 0, ctypes.sizeof(self.record))
                    self._zeroed(self._claim)
                    raise error

    def _first_words(self, count: int) -> tuple[View, list[int]]:
        view, words = OwnView(self.log, layout_of(U64, (count,)), self._device, self._log.owner), np.empty(count, "u8")
        self._context.call(
            "read the print log", self._context.calls.download_now, words.ctypes.data, self.log, 8 * count
        )
        return view, words.tolist()

    def _flush_log(self) -> None:
        if asked := self._first_words(1)[1][0]:
            view, words = self._first_words(reports.used_words(asked))
            self._zeroed(view)
            reports.write_log(words)

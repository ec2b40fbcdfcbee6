"""The buffers in which kernels record failures and prints, and the waits that empty them."""

import contextlib
import ctypes
import threading
from collections.abc import Iterator

from ...core.artifact import FAILURE_WORDS, LOG_WORDS
from .. import reports
from .context import Context, Spot
from .queue import Queue
from .transfers import Transfers


class Records:
    def __init__(self, context: Context, queue: Queue, transfers: Transfers) -> None:
        self._context, self._queue, self._transfers, self._lock = context, queue, transfers, threading.RLock()
        self.record = (ctypes.c_uint64 * FAILURE_WORDS)()
        self.claim = self.failure = self.log = 0
        """Addresses, once a kernel that binds them has been loaded."""

    def prepare(self, prints: bool) -> None:
        with self._lock:
            if not self.claim:
                failure = self._context.buffer(ctypes.sizeof(self.record), on_host=True)
                ctypes.memset(failure.host, 0, failure.size)
                self.record, self._claim = type(self.record).from_address(failure.host), self._zeroed(8)
                self.claim, self.failure = self._claim.buffer.address, failure.address
            if prints and not self.log:
                self._log = self._zeroed(8 * LOG_WORDS)
                self.log = self._log.buffer.address

    def _zeroed(self, size: int) -> Spot:
        self._transfers.fill(spot := Spot(self._context.buffer(size), 0), size, b"\0")
        return spot

    @contextlib.contextmanager
    def waited_for(self) -> Iterator[None]:
        """Round a launch that must raise its own failure, so that no other thread takes that."""
        self._context.require_alive()
        with self._lock:
            yield
            self.sync()

    def sync(self) -> None:
        self._queue.finish()
        with self._lock:
            if not (self.record[0] or self.log):
                return
            # Nothing may start until the buffers are empty again, or its records could be wiped unread.
            with self._transfers.lock, self._queue.lock:
                self._queue.finish()
                if self.log and (asked := self._first_words(1)[0]):
                    words = self._first_words(reports.used_words(asked))
                    self._transfers.fill(self._log, 8 * len(words), b"\0")
                    reports.write_log(words)
                if self.record[0]:
                    error = reports.failure(self.record[:])
                    ctypes.memset(self.record, 0, ctypes.sizeof(self.record))
                    self._transfers.fill(self._claim, 8, b"\0")
                    raise error

    def _first_words(self, count: int) -> list[int]:
        words = (ctypes.c_uint64 * count)()
        self._transfers.download(ctypes.addressof(words), self._log, 8 * count)
        return words[:]

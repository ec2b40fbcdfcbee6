"""The buffers in which kernels record failures and prints, for a device that can write to the host's memory."""

import contextlib
import ctypes
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import partial
from typing import Generic, TypeVar

from ..core.artifact import FAILURE_WORDS, LOG, LOG_WORDS, Artifact
from . import reports

Buffer = TypeVar("Buffer")


class MappedRecords(ABC, Generic[Buffer]):
    """The host sees a failure in `record` without waiting. Sizes are in words of 8 bytes."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self.record = (ctypes.c_uint64 * FAILURE_WORDS)()
        self.claim = self.failure = self.log = 0
        """Addresses, once a kernel that binds them has been loaded."""

    def prepare(self, artifact: Artifact) -> None:
        names = [binding.name for binding in artifact.parameters.bindings]
        if not any(name.startswith("$") for name in names):
            return
        with self._in_use(), self._lock:
            if not self.claim:
                host, self.failure = self._allocate_mapped(FAILURE_WORDS)
                ctypes.memset(host, 0, ctypes.sizeof(self.record))
                self.record = type(self.record).from_address(host)
                self._claim, self.claim = self._zeroed(1)
            if LOG in names and not self.log:
                self._log, self.log = self._zeroed(LOG_WORDS)

    def _zeroed(self, words: int) -> tuple[Buffer, int]:
        buffer, address = self._allocate(words)
        self._clear(buffer, words)
        return buffer, address

    @contextlib.contextmanager
    def waited_for(self) -> Iterator[None]:
        """Round a launch that must raise its own failure, so that no other thread takes that."""
        with self._in_use(), self._lock:
            yield
            self.sync()

    def sync(self) -> None:
        self._drain()
        with self._lock:
            if not (self.record[0] or self.log):
                return
            # Nothing may start until the buffers are empty again, or its records could be wiped unread.
            with self._kept_idle():
                if self.log:
                    reports.flush_log(partial(self._read, self._log), partial(self._clear, self._log))
                if self.record[0]:
                    error = reports.failure(self.record[:])
                    ctypes.memset(self.record, 0, ctypes.sizeof(self.record))
                    self._clear(self._claim, 1)
                    raise error

    @abstractmethod
    def _in_use(self) -> contextlib.AbstractContextManager[object]:
        """Lets this thread call the driver, or raises."""

    @abstractmethod
    def _drain(self) -> None:
        """Wait for the work so far."""

    @abstractmethod
    def _kept_idle(self) -> contextlib.AbstractContextManager[None]:
        """The same, and lets no other thread add any."""

    @abstractmethod
    def _allocate_mapped(self, words: int) -> tuple[int, int]:
        """The host's address of it, and the device's."""

    @abstractmethod
    def _allocate(self, words: int) -> tuple[Buffer, int]:
        """A buffer on the device, and its address."""

    @abstractmethod
    def _clear(self, buffer: Buffer, words: int) -> None: ...

    @abstractmethod
    def _read(self, buffer: Buffer, words: int) -> list[int]: ...

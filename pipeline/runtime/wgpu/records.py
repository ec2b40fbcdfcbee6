"""The buffers in which shaders record failures and prints. The host sees them only by a copy."""

from functools import cached_property, partial
from typing import Any

import numpy as np

from ...core.artifact import FAILURE_WORDS, LOG_WORDS
from .. import reports
from .queue import Queue


class Records:
    def __init__(self, queue: Queue) -> None:
        self._queue = queue
        self.claim, self.failure = queue.buffer(16), queue.buffer(8 * FAILURE_WORDS)
        self.may_have_failed = self.may_have_printed = False
        """Since they were last read."""

    @cached_property
    def log(self) -> Any:
        return self._queue.buffer(8 * LOG_WORDS)

    def _words(self, buffer: Any, count: int) -> list[int]:
        self._queue.read(buffer, 0, (words := np.empty(count, np.uint64)).data.cast("B"))
        listed: list[int] = words.tolist()
        return listed

    def report(self) -> None:
        """Write out the log, and raise the failure if there is one. It waits only if there may be either."""
        with self._queue.turn():
            printed, failed = self.may_have_printed, self.may_have_failed
            self.may_have_failed = self.may_have_printed = False
            if printed:
                log = self.log
                reports.flush_log(partial(self._words, log), lambda count: self._queue.fill(log, 0, 8 * count, b"\0"))
            if failed and (record := self._words(self.failure, FAILURE_WORDS))[0]:
                for buffer in (self.claim, self.failure):
                    self._queue.fill(buffer, 0, buffer.size, b"\0")
                raise reports.failure(record)

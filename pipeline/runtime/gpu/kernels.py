"""A kernel that is loaded on a GPU, and the stream that each launch goes to."""

import ctypes
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

from ...core.artifact import Artifact
from ..device import View
from ..parameters import packer
from .context import Context
from .records import Records
from .streams import Streams


class Loaded(ABC):
    """Its module is never unloaded, since another library's graph may use it after its kernel is gone."""

    def __init__(self, context: Context, streams: Streams, records: Records, artifact: Artifact) -> None:
        self._context, self._streams, self._records = context, streams, records
        self._current_context, parameters = context.calls.current, artifact.parameters
        self._pack, self._struct = packer(parameters).pack_into, (ctypes.c_uint64 * (parameters.size // 8 + 1))()

    @abstractmethod
    def _queue(self, grid: tuple[int, ...], values: tuple[Any, ...], stream: int) -> None:
        """It is called with the streams' lock, in the GPU's context."""

    def run(
        self, grid: tuple[int, ...], values: tuple[Any, ...], views: Sequence[View], written: Sequence[int], waits: bool
    ) -> None:
        if waits:
            with self._records.waited_for():
                return self.run(grid, values, views, written, False)
        streams, context = self._streams, self._context
        # Most launches have nothing to wait for and the right context, and `submit` takes as long as they do.
        if not (context.is_forked or streams.held) and int(self._current_context()[1]) == context.identity:
            stream = streams.current.get()
            with streams.lock:
                for view in views:
                    if not view.is_on(stream):
                        break
                else:
                    return self._queue(grid, values, stream)
        return streams.submit(views, written, lambda stream: self._queue(grid, values, stream))

    def inline(self, bind: Callable[[object], str], are_on: str, then: Sequence[str]) -> list[str]:
        """The quick way through `run`, as `Program.inline` wants it."""
        streams = self._streams
        return [
            f"if not ({bind(self._context)}.is_forked or {bind(streams.held)} or {bind(self._records)}.record[0]):",
            f"    stream = {bind(streams.current)}.get()",
            f"    with {bind(streams.lock)}:",
            f"        if {are_on} and {self._in_context_source(bind)}:",
            f"            {bind(self._queue)}(blocks, parameters, stream)",
            *(f"            {line}" for line in then),
        ]

    def _in_context_source(self, bind: Callable[[object], str]) -> str:
        """A test that the thread has the GPU's context. It runs with the streams' lock."""
        return f"int({bind(self._current_context)}()[1]) == {self._context.identity}"

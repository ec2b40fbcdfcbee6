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


class Queued(ABC):
    def __init__(self, context: Context, streams: Streams, records: Records) -> None:
        self._context, self._streams, self._records = context, streams, records
        self._current_context = context.calls.current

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

    def inline(
        self, bind: Callable[[object], str], are_on: str, their_stream: str | None, then: Sequence[str]
    ) -> list[str]:
        """The quick way through `run`, as `Program.inline` wants it."""
        streams = self._streams
        if their_stream:
            # Unless one may be another name for Ruda's memory, that library's order is all there is to keep.
            are_on = f"not (stream and {bind(streams.exported)})"
        return [
            f"if not ({bind(self._context)}.is_forked or {bind(streams.held)} or {bind(self._records)}.record[0]):",
            f"    stream = {their_stream or f'{bind(streams.current)}.get()'}",
            f"    with {bind(streams.lock)}:",
            f"        if {are_on} and {self._context.is_current_source(bind)}:",
            f"            {self._queue_source(bind)}",
            *(f"            {line}" for line in then),
        ]

    def _queue_source(self, bind: Callable[[object], str]) -> str:
        return f"{bind(self._queue)}(blocks, parameters, stream)"


class Loaded(Queued):
    """Its module is never unloaded, since another library's graph may use it after its kernel is gone."""

    def __init__(self, context: Context, streams: Streams, records: Records, artifact: Artifact) -> None:
        super().__init__(context, streams, records)
        parameters = artifact.parameters
        self._pack, self._struct = packer(parameters).pack_into, (ctypes.c_uint64 * (parameters.size // 8 + 1))()


class Called(Queued):
    """Another library's work, which a function queues."""

    def __init__(self, context: Context, streams: Streams, records: Records, function: Callable[..., object]) -> None:
        super().__init__(context, streams, records)
        self._function = function

    def _queue(self, grid: tuple[int, ...], values: tuple[Any, ...], stream: int) -> None:
        self._function(stream, *values)

    def _queue_source(self, bind: Callable[[object], str]) -> str:
        return f"{bind(self._function)}(stream, *parameters)"

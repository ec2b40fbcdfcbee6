"""Watches one call of a planned function, which runs as any other does."""

from collections.abc import Callable, Sequence
from typing import Any

from ...core.errors import LaunchError
from ...runtime import streams, work
from ...runtime.device import View
from ...runtime.work import Observer, ResultT, Work
from ..launcher import Text
from . import writing
from .keys import Plan, is_array, parts_of
from .roots import UnrepeatableError
from .writing import Called, Step

MOST_BYTES, MOST_STEPS = 256 << 20, 1024
"""A plan frees its scratch memory only as it ends. Past these, the device takes longer than the host in any case."""


def record(function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, Plan | None]:
    """The function's result, and a plan if all that it did can be repeated."""
    text = Text()
    parts = parts_of(text, args, kwargs)
    try:
        given = writing.arguments(text, parts)
    except (LaunchError, UnrepeatableError):
        given = None
    if given is None:
        return function(*args, **kwargs), None
    token = work.observer.set(recorder := _Recorder([root.view.owner for root in given.roots]))
    try:
        result = function(*args, **kwargs)
    finally:
        work.observer.reset(token)
        steps = recorder.finish()
    try:
        return result, None if steps is None else writing.write(text, given, steps, result)
    except (LaunchError, UnrepeatableError):
        return result, None


class _Recorder(Observer):
    """It keeps every view alive, so that no two of them can have had one address in turn."""

    def __init__(self, owners: Sequence[Any]) -> None:
        self._owners, self._streams, self._bytes = owners, streams.entered(), 0
        self._steps: list[Step] | None = []

    def finish(self) -> list[Step] | None:
        """A task that was made during the call may outlive it."""
        steps, self._steps, self._owners = self._steps, None, ()
        return steps

    def _note(self, step: Step, size: int = 0) -> None:
        self._bytes += size
        if self._steps is None:
            return
        self._steps.append(step)
        if streams.entered() is not self._streams or self._bytes > MOST_BYTES or len(self._steps) > MOST_STEPS:
            self.exposed()

    def take(self, step: Work) -> None:
        self._note(step) if step.recipe is not None else self.exposed()
        step.start()

    def allocated(self, view: View) -> None:
        self._note(view, view.layout.high)

    def exposed(self, host_array: View | None = None) -> None:
        if host_array is None or any(owner is host_array.owner for owner in self._owners):
            self._steps = None

    def each_time(self, function: Callable[..., ResultT], arguments: Sequence[Any]) -> ResultT:
        token = work.observer.set(None)
        try:
            result = function(*arguments)
        except BaseException:
            self.exposed()
            raise
        finally:
            work.observer.reset(token)
        self._note(Called(function, arguments, result), getattr(result, "nbytes", 0) if is_array(result) else 0)
        return result

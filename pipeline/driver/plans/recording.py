"""Watches one call of a planned function, which runs as any other does."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any

from ...core.errors import LaunchError
from ...runtime import streams, work
from ...runtime.device import View
from ...runtime.work import Observer, ResultT, Work
from . import purity, writing
from .keys import Plan, is_array
from .roots import UnrepeatableError
from .writing import Called, Step

MOST_BYTES, MOST_STEPS = 256 << 20, 1024
"""A plan frees its scratch memory only as it ends. Past these, the device takes longer than the host in any case."""


class Recording:
    """Making one calls the function."""

    def __init__(
        self, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any], is_trusted: bool
    ) -> None:
        self._steps: list[Step] | None = None
        """None if it did something that no plan can."""
        if (given := writing.arguments(args, kwargs, is_trusted)) is None:
            self.result = function(*args, **kwargs)
            return
        self._given = given
        self._surroundings = [] if is_trusted else purity.surroundings(function)
        lists = [(one, list(one)) for one in given.parts.sequences.values() if type(one) is list]
        recorder = _Recorder([root.view.owner for root in given.roots])
        token = work.observer.set(recorder)
        try:
            self.result = function(*args, **kwargs)
        finally:
            work.observer.reset(token)
            steps = recorder.finish()
        if all(list(map(id, now)) == list(map(id, before)) for now, before in lists):
            self._steps = steps

    def outline(self) -> Hashable:
        if self._steps is None:
            return None
        return purity.Outliner().of(([root.view for root in self._given.roots], self._steps, self.result))

    def plan(self) -> Plan | None:
        if self._steps is None:
            return None
        try:
            return writing.write(self._given, self._steps, self.result, self._surroundings)
        except (LaunchError, UnrepeatableError):
            return None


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
        if step.recipe is None:
            self.exposed()
        self._note(step)
        self._unwatched(step.start)

    def allocated(self, view: View) -> None:
        self._note(view, view.layout.high)

    def exposed(self, host_array: View | None = None) -> None:
        if host_array is None or any(owner is host_array.owner for owner in self._owners):
            self._steps = None

    def each_time(self, function: Callable[..., ResultT], arguments: Sequence[Any]) -> ResultT:
        result = self._unwatched(function, *arguments)
        self._note(Called(function, arguments, result), getattr(result, "nbytes", 0) if is_array(result) else 0)
        return result

    def _unwatched(self, function: Callable[..., ResultT], *arguments: Any) -> ResultT:
        """A plan repeats it as a whole. If it raises, the planned function may catch that and go another way."""
        token = work.observer.set(None)
        try:
            return function(*arguments)
        except BaseException:
            self.exposed()
            raise
        finally:
            work.observer.reset(token)

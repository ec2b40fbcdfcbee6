"""Lets a capture, a tuning run or the making of a plan stand between a program and its devices."""

from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any, NamedTuple, TypeVar

from .device import Device, View

ResultT = TypeVar("ResultT")


class Work(NamedTuple):
    """A launch, a copy, a fill or a replay."""

    device: Device
    run: Callable[[], None]
    views: Sequence[View]
    written: Sequence[int]
    """Places among the views."""
    recipe: Any = None
    """How a plan does the same to other views: a launch's `Started`, a `Program` that takes their addresses, or a
    function that takes them. It keeps no tensor alive."""

    def start(self) -> None:
        for place in self.written:
            self.views[place].mark_written()
        self.run()


class Observer:
    """Sees all that one thread or task asks of any device. This one changes nothing."""

    is_capturing = False

    def take(self, work: Work) -> None:
        work.start()

    def allocated(self, view: View) -> None:
        pass

    def exposed(self, host_array: View | None = None) -> None:
        """The host has read this array, or has done something else that no piece of work shows."""

    def each_time(self, function: Callable[..., ResultT], arguments: Sequence[Any]) -> ResultT:
        return function(*arguments)


observer: ContextVar[Observer | None] = ContextVar("observer", default=None)


def submit(work: Work) -> None:
    (observer.get() or Observer()).take(work)


def each_time(function: Callable[..., ResultT], /, *arguments: Any) -> ResultT:
    """Call `function(*arguments)`. Inside a `planned` function, its plan makes that call too."""
    return function(*arguments) if (current := observer.get()) is None else current.each_time(function, arguments)


def is_capturing() -> bool:
    return (current := observer.get()) is not None and current.is_capturing

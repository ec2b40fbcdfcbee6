"""`@ruda.planned`: remembers the work that a host function queues, and repeats it on other arrays of the same layouts.

A call's *signature* is its arguments' types, and picks a generated *front*. That reads the *key*, which is their
layouts, alignment and values, and tries the plans that are kept under it.
"""

import functools
import weakref
from collections.abc import Callable, Hashable
from typing import Any, ParamSpec, TypeVar

from ...core.errors import ConfigError, Error
from ...runtime import work
from ..callers import raise_at_caller
from .keys import MISSED, Front, Missed, Plan, front_for, signature_of

Parameters = ParamSpec("Parameters")
ResultT = TypeVar("ResultT")

KEPT_SIGNATURES, KEPT_KEYS, KEPT_COUNTS = 32, 256, 1024
"""For each function; and for each signature, the keys that have plans and those whose calls are being counted."""
KEPT_PLANS = 8
"""For each key. They differ in their devices, or in which arguments share memory."""


_MEMORIES: "weakref.WeakSet[_Memory]" = weakref.WeakSet()


def forget() -> None:
    for memory in list(_MEMORIES):
        memory.clear()


def planned(function: Callable[Parameters, ResultT], /) -> Callable[Parameters, ResultT]:
    """Repeat a host function's work on new arrays, without running it, when its arguments are like an earlier call's.

    The function must depend on nothing but its arguments, and do nothing but give Ruda work on them.
    """
    if not callable(function):
        raise_at_caller(ConfigError(f"ruda.planned cannot take {function!r}", remedy="Put it over a function."))
    memory, observer = _Memory(function), work.observer.get

    @functools.wraps(function)
    def repeated(*args: Any, **kwargs: Any) -> Any:
        if observer() is not None:
            return function(*args, **kwargs)
        try:
            if type(result := memory.front(args, kwargs)) is not Missed:
                return result
            if result is MISSED and type(result := memory.turn_to(args, kwargs)(args, kwargs)) is not Missed:
                return result
        except Error as error:
            raise_at_caller(error)
        return memory.record(result, args, kwargs) if result.is_due() else function(*args, **kwargs)

    return repeated


def _never(args: object, kwargs: object) -> Missed:
    return MISSED


class _Memory:
    """Threads share it with no lock. A race can only lose a count or a plan."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self.clear()
        _MEMORIES.add(self)

    def clear(self) -> None:
        self.front: Front = _never
        """That of the last call."""
        self._fronts: dict[Hashable, Front] = {}

    def turn_to(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Front:
        signature = signature_of(args), signature_of(tuple(kwargs.values())), *kwargs
        if (front := self._fronts.get(signature)) is None:
            _put(self._fronts, signature, front := front_for(args, kwargs, KEPT_COUNTS) or _never, KEPT_SIGNATURES)
        self.front = front
        return front

    def record(self, missed: Missed, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        from . import recording

        result, plan = recording.record(self._function, args, kwargs)
        if plan is not None:
            plans: tuple[Plan, ...] = (plan, *missed.plans.get(missed.key, ()))
            _put(missed.plans, missed.key, plans[:KEPT_PLANS], KEPT_KEYS)
        return result


def _put(kept: dict[Hashable, Any], key: Hashable, value: Any, most: int) -> None:
    """The oldest makes way."""
    kept[key] = value
    if len(kept) > most:
        kept.pop(next(iter(list(kept)), None), None)

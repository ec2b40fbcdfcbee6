"""`@ruda.planned`: remembers the work that a host function queues, and repeats it on other arrays of the same layouts.

A call's *signature* is its arguments' types, and picks a generated *front*. That reads the *key*, which is their
layouts, alignment and values, and tries the plans that are kept under it.

The functions of `ruda.lib` are *trusted* to keep the rules. A user's must pass the tests in `purity`.
"""

import functools
import sys
import types
import weakref
from collections.abc import Callable, Hashable
from typing import Any, ParamSpec, TypeVar

from ...core.errors import ConfigError, Error
from ...runtime import work
from ...runtime.tracing import TRACER, is_traced, untraced
from ..callers import raise_at_caller
from .keys import MISSED, Front, Missed, front_for, is_in_library, signature_of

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
    """Repeat a host function's work on new tensors, without running it, when its arguments are like an earlier call's.

    The function must depend on nothing but its arguments, and do nothing but give Ruda work on them.
    """
    is_trusted = is_in_library(getattr(function, "__module__", None))
    if not (is_trusted or isinstance(function, types.FunctionType)):
        remedy = "Put it over a function made by def or lambda, and pass that all it needs as arguments."
        raise_at_caller(ConfigError(f"ruda.planned cannot take {function!r}", remedy=remedy))
    memory, observer = _Memory(function, is_trusted), work.observer.get

    @functools.wraps(function)
    def repeated(*args: Any, **kwargs: Any) -> Any:
        if TRACER in sys.modules and is_traced():
            return untraced(repeated, args, kwargs)
        if observer() is not None:
            return function(*args, **kwargs)
        try:
            if type(result := memory.front(args, kwargs)) is not Missed:
                return result
            if result is MISSED and type(result := memory.turn_to(args, kwargs)(args, kwargs)) is not Missed:
                return result
        except Error as error:
            raise_at_caller(error)
        return function(*args, **kwargs) if result is MISSED else memory.run(result, args, kwargs)

    return repeated


def _never(args: object, kwargs: object) -> Missed:
    return MISSED


def _is_due(count: int) -> bool:
    """A plan costs some calls to write, and may not come of it, so it is tried at the 3rd, 7th, 15th and so on."""
    return count > 1 and (count + 1).bit_count() == 1


class _Memory:
    """Threads share it with no lock. A race can only lose a count or a plan."""

    def __init__(self, function: Callable[..., Any], is_trusted: bool) -> None:
        self._function, self._is_trusted = function, is_trusted
        self.clear()
        _MEMORIES.add(self)

    def clear(self) -> None:
        self.front: Front = _never
        """That of the last call."""
        self._fronts: dict[Hashable, Front] = {}

    def turn_to(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Front:
        signature = signature_of(args), signature_of(tuple(kwargs.values())), *kwargs
        if (front := self._fronts.get(signature)) is None:
            front = front_for(args, kwargs, self._is_trusted) or _never
            _put(self._fronts, signature, front, KEPT_SIGNATURES)
        self.front = front
        return front

    def run(self, missed: Missed, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """A user's function is also watched in the call before one that is due, and must do the same in both."""
        key, shelf = missed
        if len(shelf.counts) >= KEPT_COUNTS:
            shelf.counts.clear()
        shelf.counts[key] = count = shelf.counts.get(key, 0) + 1
        if not (_is_due(count) or (_is_due(count + 1) and not self._is_trusted)):
            return self._function(*args, **kwargs)
        from .recording import Recording

        call = Recording(self._function, args, kwargs, self._is_trusted)
        if not _is_due(count):
            _put(shelf.outlines, key, call.outline(), KEPT_KEYS)
        elif (self._is_trusted or call.outline() == shelf.outlines.pop(key, None)) and (plan := call.plan()):
            _put(shelf.plans, key, (plan, *shelf.plans.get(key, ()))[:KEPT_PLANS], KEPT_KEYS)
        return call.result


def _put(kept: dict[Hashable, Any], key: Hashable, value: Any, most: int) -> None:
    """The oldest makes way."""
    kept[key] = value
    if len(kept) > most:
        kept.pop(next(iter(list(kept)), None), None)

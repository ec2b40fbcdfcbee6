"""Signs that a user's function does more than its plan would. Each costs it the plan, so that it simply runs."""

import gc
import types
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import partial
from typing import Any

from ...core.manifest import Dependency, Manifest, Place, is_settled
from ...runtime.device import View
from ...runtime.work import Work
from ..tensors.tensor import Tensor
from ..variants import Started
from .keys import is_in_library, is_plain

_DEPTH = 5
"""Enough to get from a function, through its closure and a cell, into a list of tuples."""


def surroundings(function: Callable[..., Any]) -> list[Dependency]:
    """The globals and captured variables that it names, with their attributes and keys that it also names.

    It goes on into the functions among them, but for those that another module holds.
    """
    manifest, functions = Manifest(), [function]
    # The lists grow as they are read.
    for one in functions:
        names = list(dict.fromkeys(_names_in(one.__code__)))
        places = [Place("cell", cell) for cell in one.__closure__ or ()]
        places += [Place("key", one.__globals__, name) for name in names if name in one.__globals__]
        for place in places:
            value = manifest.watch(place, place.name)
            while isinstance(value, types.FunctionType) and _is_fixed(value.__globals__.get("__name__")):
                value = getattr(value, "__wrapped__", None)
            if not isinstance(value, types.FunctionType):
                known = {other.key for other in places}
                places += [member for member in _members(value, names) if member.key not in known]
            elif value not in functions and (place.kind == "cell" or value.__globals__ is one.__globals__):
                functions.append(value)
    return list(manifest.dependencies.values())


def _names_in(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _names_in(constant)
        elif isinstance(constant, str):
            yield constant


def _members(value: Any, names: Sequence[str]) -> list[Place]:
    if type(value) is dict:
        return [Place("key", value, name) for name in names if name in value]
    if isinstance(value, types.ModuleType) and _is_fixed(value.__name__):
        return []
    kind = "class" if isinstance(value, type) else "own"
    return [Place(kind, value, name) for name in names if name in getattr(value, "__dict__", ())]


def _is_fixed(module: str | None) -> bool:
    return is_settled(module) or is_in_library(module)


def keeps_any(value: object, views: Sequence[View]) -> bool:
    """Whether a callback, or an argument of one, holds one of these tensors or an address in it."""
    owners = {id(view.owner) for view in views}
    spans = [range(view.address + view.layout.low, view.address + view.layout.high) for view in views]
    level = [value]
    for _ in range(_DEPTH + 1):
        if any(isinstance(one, Tensor) and id(one._view.owner) in owners for one in level):
            return True
        if any(type(one) is int and one in span for one in level for span in spans):
            return True
        level = list({id(part): part for one in level for part in _held_by(one)}.values())
    return False


def _held_by(value: object) -> Sequence[object]:
    if isinstance(value, types.FunctionType):
        return value.__closure__, value.__defaults__, value.__kwdefaults__
    return () if isinstance(value, type | types.ModuleType | Tensor) else gc.get_referents(value)


class Outliner:
    """Says what a call did, in terms that are equal for two calls exactly if one plan could make both.

    A counter, a random generator or a clock in the function shows as a difference.
    """

    def __init__(self) -> None:
        self._origins: dict[int, tuple[int, int]] = {}
        """For each allocation, its number and the address at which it was first seen."""

    def of(self, value: Any) -> Hashable:
        match value:
            case Tensor():
                return self.of(value._view)
            case View(address=address, layout=layout):
                number, origin = self._origins.setdefault(id(value.owner), (len(self._origins), address))
                return number, address - origin, layout.dtype, layout.shape, layout.steps
            case Work(recipe=recipe, views=views):
                return self.of(recipe.args if isinstance(recipe, partial) else recipe), self.of(views)
            case Started():
                return id(value.variant), repr(value.numbers), tuple(value.extents)
            case tuple() | list():
                return tuple(map(self.of, value))
        return repr(value) if is_plain(value) else id(type(value))

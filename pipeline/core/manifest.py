"""What a compiled kernel took from its surroundings, so that a later launch can tell whether it still holds."""

import dataclasses
import enum
import functools
import types
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from .externs import Extern

MISSING: Any = object()
"""What a look-up gives for a name that is not bound."""

_SETTLED = {"builtins", "math", "cmath", "operator", "functools", "itertools", "collections", "typing"}
_SETTLED |= {"enum", "dataclasses", "numbers", "numpy", "ml_dtypes"}
_RUDA = __name__.partition(".")[0]
_WITH_KERNELS = f"{_RUDA}.lib.", f"{_RUDA}.driver.tensors.own_kernels."


def is_settled(module: str | None) -> bool:
    """Nobody rebinds what is in it, and Ruda does not read its source."""
    package = (module or "").partition(".")[0].lstrip("_")
    return package in _SETTLED or (package == _RUDA and not f"{module}.".startswith(_WITH_KERNELS))


class _Identity:
    """Compares by the object itself, and keeps it alive so that its id is never reused."""

    def __init__(self, value: object) -> None:
        self.value = value

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Identity) and other.value is self.value

    def __hash__(self) -> int:
        return id(self.value)


def cell_contents(cell: types.CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return MISSING


def fingerprint(value: Any, enclosing: tuple[object, ...] = ()) -> Hashable:
    """Equal for two compile-time values exactly when a kernel cannot tell them apart.

    Functions compare by their code and captured values. Their globals are the manifest's business.
    """
    kind: Any = type(value)
    if kind in (int, bool, str, bytes, Extern) or value is None:
        return kind, value
    if kind in (float, complex, range):
        return kind, repr(value)
    if kind is types.FunctionType and not (value.__closure__ or value.__defaults__ or value.__kwdefaults__):
        return _head(value)
    if isinstance(value, type | enum.Enum | types.ModuleType):
        return _Identity(value)
    if isinstance(value, np.generic):
        return kind, value.tobytes()
    if isinstance(value, np.dtype):
        return np.dtype, value
    if (depth := next((n for n, outer in enumerate(enclosing) if outer is value), None)) is not None:
        return "itself", depth
    if (parts := _parts(value)) is None:
        return _Identity(value)
    inside = (*enclosing, value)
    return _head(value) if kind is types.FunctionType else kind, *[fingerprint(part, inside) for part in parts]


def _head(function: types.FunctionType) -> Hashable:
    """Code objects are equal across files, and messages must name the right one."""
    return function.__code__, function.__code__.co_filename, _Identity(function.__globals__)


def _parts(value: Any) -> tuple[Any, ...] | None:
    """What a value is made of, if it compares by that."""
    if isinstance(value, tuple):
        return value
    if isinstance(value, types.FunctionType):
        keywords = tuple(value.__kwdefaults__.items()) if value.__kwdefaults__ else None
        return *map(cell_contents, value.__closure__ or ()), value.__defaults__, keywords
    if isinstance(value, types.MethodType):
        return value.__func__, value.__self__
    if isinstance(value, functools.partial):
        return value.func, value.args, tuple(value.keywords.items())
    if isinstance(value, property):
        return (value.fget,)
    if isinstance(value, staticmethod | classmethod):
        return (value.__func__,)
    if is_frozen_dataclass(type(value)):
        return tuple(getattr(value, entry.name) for entry in dataclasses.fields(value))
    return None


_OTHERS_UNCHANGING = range | np.dtype | np.number | np.ufunc


def is_unchanging(value: Any) -> bool:
    """Whether its fingerprint stays as it is. A function's follows its closure, and an array may become writable."""
    if isinstance(value, tuple) or is_frozen_dataclass(type(value)):
        return all(map(is_unchanging, _parts(value) or ()))
    return isinstance(value, int | float | complex | str | bytes | type | enum.Enum | None | _OTHERS_UNCHANGING)


def _cells(roots: Iterable[Any]) -> set[int]:
    """The ids of the closure cells that the fingerprints of these values look into."""
    cells: set[int] = set()
    pending, seen = list(roots), {}
    while pending:
        if id(value := pending.pop()) not in seen:
            seen[id(value)] = value
            pending += _parts(value) or ()
            if isinstance(value, types.FunctionType):
                cells.update(map(id, value.__closure__ or ()))
    return cells


def is_frozen_dataclass(kind: type) -> bool:
    return dataclasses.is_dataclass(kind) and bool(kind.__dataclass_params__.frozen)  # type: ignore[attr-defined]


def _first_in(bases: Iterable[type], name: str) -> Any:
    for base in bases:
        if name in (members := base.__dict__):
            return members[name]
    return MISSING


class Place(NamedTuple):
    """Where a value is looked up."""

    kind: str
    """In a closure's "cell", as a "key" of a dictionary, as an "attribute", among an object's "own" attributes, as it
    stands in a "class" or its bases, or by a "call" with no arguments."""
    owner: Any
    name: str = ""
    after: type | None = None
    """For `super()`, the base after which the search starts."""

    @property
    def key(self) -> Hashable:
        """Tells it from all others for as long as its owner lives. A cell's is its id."""
        return id(self.owner) if self.kind == "cell" else (self.kind, id(self.owner), self.name, self.after)

    def reader(self) -> Callable[[], Any]:
        kind, owner, name, after = self
        match kind:
            case "cell":
                return functools.partial(cell_contents, owner)
            case "key" | "own":
                return functools.partial((owner if kind == "key" else vars(owner)).get, name, MISSING)
            case "attribute":
                return functools.partial(getattr, owner, name, MISSING)
            case "class":
                first = owner.__mro__.index(after) + 1 if after else 0
                return functools.partial(_first_in, owner.__mro__[first:], name)
        return functools.partial(owner)


@dataclass
class Dependency:
    name: str
    """What the user calls it."""
    place: Place
    look_up: Callable[[], Any]
    value: Any
    fingerprint: Hashable

    def holds(self) -> bool:
        # An equal closure never takes the place of `value`, because nothing watches its cells.
        return (value := self.look_up()) is self.value or fingerprint(value) == self.fingerprint


@dataclass
class Manifest:
    dependencies: dict[Hashable, Dependency] = field(default_factory=dict)

    def watch(self, place: Place, name: str) -> Any:
        """Look a value up, and remember how."""
        if (key := place.key) not in self.dependencies:
            value = (look_up := place.reader())()
            self.dependencies[key] = Dependency(name, place, look_up, value, fingerprint(value))
        return self.dependencies[key].value

    def leave_to_arguments(self, arguments: Iterable[Any], kernel: Callable[..., Any]) -> None:
        """Stop watching the cells that the kernel reaches only through its arguments, whose fingerprints cover them.

        A later launch passes a fresh closure, and what has become of the first one's cells does not matter to it.
        """
        if passed := _cells(arguments):
            others = [dependency.value for key, dependency in self.dependencies.items() if key not in passed]
            for key in passed - _cells([kernel, *others]):
                self.dependencies.pop(key, None)

    def changed(self) -> str | None:
        """The name of something that has another value, if anything has."""
        return next((dependency.name for dependency in self.dependencies.values() if not dependency.holds()), None)

"""The attributes and methods of classes and their instances."""

import functools
import types
from collections.abc import Callable
from typing import Any

from ...core.errors import CompileError
from ...core.manifest import MISSING, Place, is_settled
from .calls import call, has_body
from .captures import admit, host_attribute, watch
from .source import is_users
from .stage import Stage
from .suggestions import for_tensor, instead_of, public_name
from .tensors import as_number
from .values import Bound, Draft, Either, Record, Super, Symbolic, Tile, Value, View, describe, number_type, python_type

MEMBERS: dict[tuple[str, str], Callable[[Stage, Value], Value]] = {}
"""The attributes of the front end's own values, by kind and name. One that gives MISSING is not there after all."""


def _in_class(s: Stage, cls: type, name: str, after: type | None = None) -> Any:
    """As it stands in the class, with no descriptor applied. `after` is for `super()`."""
    found = (place := Place("class", cls, name, after)).reader()()
    # Every operator asks for special methods that are not there, and each launch pays for what is watched.
    if is_settled(cls.__module__) or (name.startswith("__") and not is_users(found)):
        return found
    return watch(s, place, f"{cls.__name__}.{name}")


def special_method(s: Stage, value: Value, name: str) -> Value:
    """The user's own `__add__` or the like, bound; None if the class has none."""
    if type(value) in (int, float, bool, tuple) or not _has_class(value):
        return None
    found = _in_class(s, python_type(value), name)
    return Bound(found, (value,)) if has_body(found) else None


def converted(s: Stage, value: Value, *methods: str) -> Value:
    """What the first of these conversions that it has, such as `__index__`, makes of it."""
    method = next(filter(None, (special_method(s, value, name) for name in methods)), None)
    return call(s, method) if method else as_number(s, value)


def _has_class(value: Value) -> bool:
    return isinstance(value, Record | Draft) or not isinstance(value, Symbolic)


def _kind(value: Value) -> str:
    if isinstance(value, tuple):
        return "tuple"
    return "number" if number_type(value) and not isinstance(value, Tile) else type(value).__name__


def attribute(s: Stage, owner: Value, name: str) -> Value:
    if isinstance(owner, Either):
        return s.by_cases(lambda one: attribute(s, one, name), owner)
    if (found := find_attribute(s, owner, name)) is MISSING:
        if isinstance(owner, types.ModuleType):
            raise CompileError(f"{public_name(owner)} has no attribute `{name}`", remedy=instead_of(owner, name))
        shown = getattr(owner, "__name__", None) or describe(owner)
        known = sorted(member for kind, member in MEMBERS if kind == _kind(owner))
        remedy = f"In a kernel it has: {', '.join(known)}." if known else "Check the name."
        remedy = (isinstance(owner, View) and for_tensor(name)) or remedy
        raise CompileError(f"{shown} has no attribute `{name}`", remedy=remedy)
    return found


def find_attribute(s: Stage, owner: Value, name: str) -> Value:
    """MISSING if there is none."""
    match owner:
        case type() | types.ModuleType():
            return admit(s, host_attribute(s, owner, name), name)
        case Record() if name in owner.fields:
            return owner.fields[name]
        case Draft() if name in owner.names:
            return s.flow.read((owner, name), f"`.{name}`")
        case Super():
            cls = owner.owner if isinstance(owner.owner, type) else python_type(owner.owner)
            inherited = _in_class(s, cls, name, owner.after)
            if isinstance(inherited, types.FunctionType | types.WrapperDescriptorType):
                return Bound(inherited, (owner.owner,))
            bound = _bound(s, inherited, owner.owner, cls)
            return admit(s, inherited, name) if bound is MISSING else bound
    in_class = MISSING
    if _has_class(owner):
        cls = python_type(owner)
        in_class = _in_class(s, cls, name)
        if not _is_shadowed(s, owner, name, in_class) and (bound := _bound(s, in_class, owner, cls)) is not MISSING:
            return bound
        if isinstance(owner, tuple) and name in getattr(cls, "_fields", ()):
            return getattr(owner, name)
    if name == "__class__":
        return python_type(owner)
    if (member := MEMBERS.get((_kind(owner), name))) and (found := member(s, owner)) is not MISSING:
        return found
    if not isinstance(owner, Symbolic):
        return admit(s, host_attribute(s, owner, name), name)
    if hasattr(type(in_class), "__get__"):
        raise CompileError(f"a kernel cannot read `{name}` of {describe(owner)}", remedy="Use a field or a property.")
    if in_class is MISSING and (fallback := special_method(s, owner, "__getattr__")):
        return call(s, fallback, name)
    return admit(s, in_class, name)


def _is_shadowed(s: Stage, owner: Value, name: str, in_class: Any) -> bool:
    """An object of the host's has its own attribute in the place of its class's method."""
    if isinstance(owner, Symbolic | tuple) or not is_users(in_class) or not hasattr(owner, "__dict__"):
        return False
    return watch(s, Place("own", owner, name), name) is not MISSING


def _bound(s: Stage, in_class: Any, owner: Value, cls: type) -> Value:
    """What a property or a method gives for this owner; MISSING for anything else."""
    match in_class:
        case property(fget=getter) | functools.cached_property(func=getter) if is_users(getter):
            return call(s, getter, owner)
        case classmethod():
            return Bound(in_class.__func__, (cls,))
        case staticmethod():
            return in_class.__func__
    is_method = has_body(in_class) or (is_cached(in_class) and is_users(in_class.__wrapped__))
    return Bound(in_class, (owner,)) if is_method else MISSING


def is_cached(function: Any) -> bool:
    return isinstance(function, functools._lru_cache_wrapper)

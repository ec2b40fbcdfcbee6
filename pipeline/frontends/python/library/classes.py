"""Calls of classes and of callable objects: making a NamedTuple, a dataclass or an enum member, and `super()`."""

import contextlib
import dataclasses
import enum
import inspect
import types
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from ....core.errors import CompileError
from ....core.manifest import Place, is_settled
from ..arithmetic import calculate, select
from ..calls import FALLBACKS, Intrinsic, bind, call, intrinsic, invoke, on_host
from ..captures import admit, outer_variable, watch
from ..comparisons import compare
from ..iteration import collect
from ..objects import is_cached, special_method
from ..source import is_generated, is_users
from ..stage import Stage
from ..targets import set_attribute
from ..values import Draft, Either, Record, Scalar, Super, Value, describe, is_constant, number_type, python_type


def _given(
    s: Stage, function: Any, name: str, arguments: Sequence[Value], keywords: Mapping[str, Value]
) -> dict[str, Value]:
    """The parameters of a generated `__init__` or `__new__`, after its first."""
    signature = inspect.signature(function)
    first, *_ = given = bind(name, signature, (None, *arguments), keywords, hidden=1)
    del given[first]
    return {k: admit(s, v, k) if v is signature.parameters[k].default else v for k, v in given.items()}


def _named_tuple(cls: Any, s: Stage, /, *arguments: Value, **keywords: Value) -> Value:
    if not is_generated(cls.__new__):
        problem = f"a kernel cannot make {cls.__name__}, which has its own __new__"
        raise CompileError(problem, remedy="Move that code to a function, or make it a frozen dataclass.")
    return tuple.__new__(cls, _given(s, cls.__new__, cls.__name__, arguments, keywords).values())


def _dataclass(cls: Any, s: Stage, /, *arguments: Value, **keywords: Value) -> Value:
    draft = Draft(cls, [])
    invoke(s, cls.__init__, (draft, *arguments), keywords)
    made = Record(cls, {name: s.flow.read((draft, name), f"`.{name}`") for name in draft.names})
    for name in draft.names:
        s.flow.variables.take((draft, name))
    return made


def _initialise(function: Any, s: Stage, draft: Value, /, *arguments: Value, **keywords: Value) -> None:
    """The `__init__` that `dataclass` writes."""
    bases = python_type(draft).__mro__
    cls = next((base for base in bases if vars(base).get("__init__") is function), None)
    if cls is None:
        raise CompileError(f"this __init__ does not take {describe(draft)}", remedy="Call the class.")
    given = _given(s, function, cls.__name__, arguments, keywords)
    for entry in dataclasses.fields(cls):
        value = given.pop(entry.name, dataclasses.MISSING)
        left_out = value is dataclasses.MISSING or value is inspect.signature(function).parameters[entry.name].default
        if left_out and entry.default_factory is not dataclasses.MISSING:
            value = call(s, entry.default_factory)
        elif value is dataclasses.MISSING:
            value = admit(s, entry.default, entry.name)
        if value is not dataclasses.MISSING:
            set_attribute(s, draft, entry.name, value)
    if hasattr(cls, "__post_init__") and (finish := special_method(s, draft, "__post_init__")):
        invoke(s, finish, list(given.values()), {})


@intrinsic(object.__setattr__, takes_either=True)
def _set(s: Stage, owner: Value, name: Value, value: Value, /) -> None:
    set_attribute(s, owner, on_host(s, str, [name]), value)


@intrinsic(object.__init__)
def _nothing_to_initialise(s: Stage, owner: Value, /) -> None:
    pass


@intrinsic(super)
def _super(s: Stage, after: Value = None, owner: Value = None, /) -> Value:
    code = s.context.scope.host.__code__
    if after is None and code.co_argcount and "__class__" in code.co_freevars:
        first = code.co_varnames[0]
        after, owner = outer_variable(s, "__class__"), s.flow.read(s.keys([first])[0], f"`{first}`")
    if after not in (owner if isinstance(owner, type) else python_type(owner)).__mro__:
        raise CompileError("this super() has no class to look in", remedy="Call it in a method.")
    return Super(after, owner)


def _member(cls: type[enum.Enum], s: Stage, /, *arguments: Value) -> Value:
    if len(arguments) != 1 or not isinstance(value := arguments[0], Scalar):
        return on_host(s, cls, arguments)
    members = [member for member in cls if number_type(member.value)]
    if not members or issubclass(cls, enum.Flag):
        remedy = "Test its bits with &." if members else "Use `match`."
        raise CompileError(f"a kernel cannot look {cls.__name__} up by a run-time number", remedy=remedy)
    tag: Value = 0
    found: Value = False
    for number, member in enumerate(members):
        matches = compare(s.n, "eq", value, member.value)
        tag, found = select(s.n, matches, number, tag), calculate(s.n, "or", found, matches)
    s.n.require("ValueError", found, value, f" is not a valid {cls.__name__}")
    return Either(tag, tuple(members)) if isinstance(tag, Scalar) else members[tag]


def _from_items(s: Stage, cls: Any, iterable: Value) -> Value:
    return invoke(s, cls, collect(s, iterable), {})


def _cached(function: Any, s: Stage, /, *arguments: Value, **keywords: Value) -> Value:
    """On constants the cache itself answers, since what relies on one may take exponential time without it."""
    if is_constant((*arguments, *keywords.values())):
        with contextlib.suppress(Exception):
            ask, name = partial(function, *arguments, **keywords), function.__name__
            if number_type(ask()):
                return admit(s, watch(s, Place("call", ask), name), name)
    return invoke(s, function.__wrapped__, arguments, keywords)


def _dispatched(function: Any, s: Stage, first: Value, /, *others: Value, **keywords: Value) -> Value:
    return invoke(s, function.dispatch(python_type(first)), (first, *others), keywords)


def _as_function(s: Stage, value: Any) -> Value:
    if isinstance(value, type):
        return _maker(value)
    if isinstance(value, types.FunctionType):
        if is_generated(value) and value.__name__ == "__init__":
            return Intrinsic("__init__", partial(_initialise, value), takes_either=True)
        if value.__qualname__.endswith("._make") and value.__module__ == "collections":
            return Intrinsic("_make", _from_items)
        is_generic = hasattr(value, "registry") and hasattr(value, "dispatch")
        return Intrinsic(value.__name__, partial(_dispatched, value)) if is_generic else None
    if is_cached(value):
        return Intrinsic(value.__name__, partial(_cached, value), takes_either=True)
    # A kernel is the function that it wraps.
    wrapped = getattr(value, "__wrapped__", None) if is_settled(type(value).__module__) else None
    return wrapped if is_users(wrapped) else special_method(s, value, "__call__")


def _maker(cls: type) -> Value:
    if issubclass(cls, enum.Enum):
        return Intrinsic(cls.__name__, partial(_member, cls))
    if issubclass(cls, tuple) and hasattr(cls, "_fields"):
        return Intrinsic(cls.__name__, partial(_named_tuple, cls), takes_either=True)
    if dataclasses.is_dataclass(cls):
        return Intrinsic(cls.__name__, partial(_dataclass, cls), takes_either=True)
    if is_settled(cls.__module__):
        return None
    problem = f"a kernel cannot make {cls.__name__}, whose instances can change"
    raise CompileError(problem, remedy="Make it a NamedTuple or a frozen dataclass.")


FALLBACKS.append(_as_function)

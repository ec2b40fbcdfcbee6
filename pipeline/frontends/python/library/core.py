"""The builtins and the standard library, but for mathematics."""

import dataclasses
import functools
import itertools
import types
import typing
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from ....core import limits
from ....core.errors import CompileError
from ....core.manifest import MISSING, is_settled
from .. import operators
from ..arithmetic import add, extreme, subtract
from ..calls import FALLBACKS, Intrinsic, call, intrinsic, invoke, new_list, on_host, qualified
from ..captures import host_attribute
from ..iteration import Body, Indexed, collect, for_each, indexed, new_iterator, of_items
from ..objects import attribute, converted, find_attribute, special_method
from ..sizes import measure, require_items
from ..stage import Stage
from ..texts import filled_in
from ..values import (
    Bound,
    Function,
    Keywords,
    List,
    Piece,
    Range,
    Record,
    Scalar,
    Tile,
    Value,
    View,
    describe,
    is_constant,
    python_type,
)


@intrinsic(functools.partial, takes_either=True)
def _partial(s: Stage, function: Value, /, *arguments: Value, **keywords: Value) -> Value:
    return Bound(function, arguments, tuple(keywords.items()))


@intrinsic(functools.wraps)
def _wraps(s: Stage, wrapped: Value) -> Value:
    """Nothing in a kernel looks at what it would copy."""
    return Bound(typing.cast, (None,))


# Types and attributes


@intrinsic(isinstance)
def _isinstance(s: Stage, value: Value, kinds: Value, /) -> Value:
    every = kinds if isinstance(kinds, tuple) else getattr(kinds, "__args__", (kinds,))
    if isinstance(value, Piece) and any(qualified(kind) == "ruda.Piece" for kind in every):
        return True
    arrays = (is_settled(getattr(kind, "__module__", None)) and hasattr(kind, "__dlpack__") for kind in every)
    if isinstance(value, View) and any(arrays):
        return True
    return on_host(s, issubclass, (python_type(value), kinds))


@intrinsic(type)
def _type(s: Stage, value: Value, /) -> Value:
    return python_type(value)


@intrinsic(callable)
def _callable(s: Stage, value: Value, /) -> Value:
    return isinstance(value, Function) or callable(value) or bool(special_method(s, value, "__call__"))


@intrinsic("typing.cast", takes_either=True)
def _cast(s: Stage, typ: Value, val: Value) -> Value:
    return val


@intrinsic(hasattr)
def _hasattr(s: Stage, owner: Value, name: Value, /) -> Value:
    name = on_host(s, str, [name])
    if is_constant(owner):
        return host_attribute(s, owner, name) is not MISSING
    return (not isinstance(owner, Tile) and hasattr(python_type(owner), name)) or find_attribute(
        s, owner, name
    ) is not MISSING


@intrinsic(getattr)
def _getattr(s: Stage, owner: Value, name: Value, /, *default: Value) -> Value:
    name = on_host(s, str, [name])
    if default and not isinstance(owner, View | Scalar):
        return default[0] if (found := find_attribute(s, owner, name)) is MISSING else found
    return default[0] if default and not _hasattr(s, owner, name) else attribute(s, owner, name)


def _record(value: Value) -> Record:
    if not isinstance(value, Record):
        raise CompileError(f"expected a dataclass, not {describe(value)}", remedy="Correct the call.")
    return value


@intrinsic(dataclasses.replace)
def _replace(s: Stage, record: Value, /, **changes: Value) -> Value:
    kept = {f.name: record.fields[f.name] for f in dataclasses.fields(_record(record).cls) if f.init}
    return invoke(s, record.cls, (), kept | changes)


@intrinsic(dataclasses.astuple)
def _astuple(s: Stage, record: Value, /) -> Value:
    parts = (record.fields[entry.name] for entry in dataclasses.fields(_record(record).cls))
    return tuple(_astuple(s, part) if isinstance(part, Record) else part for part in parts)


# Sequences


@intrinsic(len)
def _len(s: Stage, value: Value, /) -> Value:
    if method := special_method(s, value, "__len__"):
        return call(s, method)
    if isinstance(value, Keywords):
        return len(value.items)
    if isinstance(value, tuple | List | Range | Tile) or (isinstance(value, View) and value.axes):
        return len(value) if isinstance(value, tuple) else indexed(s, value).length
    if is_constant(value):
        return on_host(s, len, [value])
    raise CompileError(f"{describe(value)} has no length", remedy="Take the length of a tensor or a tuple.")


@intrinsic(range)
def _range(s: Stage, first: Value, second: Value = None, step: Value = 1, /) -> Value:
    given = (0, first, step) if second is None else (first, second, step)
    bounds = tuple(s.n.index(converted(s, bound, "__index__"), "a range's bound") for bound in given)
    if is_constant(bounds) and bounds[2]:
        return range(*bounds)
    s.n.require("ValueError", operators.compare(s, "ne", bounds[2], 0), "a range's step cannot be zero")
    return Range(*bounds)


@intrinsic(tuple, takes_either=True)
def _tuple(s: Stage, items: Value = (), /) -> Value:
    return collect(s, items)


@intrinsic(list, takes_either=True)
def _list(s: Stage, items: Value = (), /) -> Value:
    return new_list(s, collect(s, items))


@intrinsic(iter, takes_either=True)
def _iter(s: Stage, items: Value, /) -> Value:
    return new_iterator(s, indexed(s, items))


@intrinsic(enumerate, takes_either=True)
def _enumerate(s: Stage, iterable: Value, start: Value = 0) -> Value:
    first = s.n.index(start, "enumerate's start")
    if not callable(getattr(iterable, "source", None)):
        items = indexed(s, iterable)
        return new_iterator(s, dataclasses.replace(items, at=lambda k: (add(s.n, first, k), items.at(k))))

    def run(consume: Body, assigned: Sequence[Hashable]) -> None:
        def one(item: Value) -> None:
            number = s.flow.read(counter, "the count")
            s.flow.variables[counter] = add(s.n, number, 1)
            consume((number, item))

        s.flow.variables[counter := object()] = first
        for_each(s, iterable, one, [*assigned, counter])

    return new_iterator(s, run)


@intrinsic(zip, takes_either=True)
def _zip(s: Stage, *iterables: Value, strict: Value = False) -> Value:
    columns = [indexed(s, iterable) for iterable in iterables]
    for column in columns[1:] if on_host(s, bool, [strict]) else ():
        same = operators.compare(s, "eq", columns[0].length, column.length)
        s.n.require("ValueError", same, "zip() is given lengths of ", columns[0].length, " and ", column.length)
    length = functools.reduce(functools.partial(extreme, s.n, "min"), [c.length for c in columns] or [0])
    unrolled = min((column.unrolled for column in columns if column.unrolled is not None), default=None)
    if isinstance(length, int) and (unrolled is not None or not columns):
        unrolled = length
    return new_iterator(s, Indexed(length, lambda k: tuple(column.at(k) for column in columns), unrolled))


@intrinsic(reversed, takes_either=True)
def _reversed(s: Stage, sequence: Value, /) -> Value:
    if isinstance(sequence, range):
        return sequence[::-1]
    items = indexed(s, sequence)
    if items.unrolled is not None and not isinstance(items.length, int):
        raise CompileError("a kernel cannot reverse this iterator", remedy="Reverse what it was made from.")
    last = subtract(s.n, items.length, 1)
    return new_iterator(s, dataclasses.replace(items, at=lambda k: items.at(subtract(s.n, last, k))))


def _rearranging(function: Any, iterables: int | None) -> None:
    """These only move items about, so Python's own can work on run-time ones. The first arguments are iterables."""

    @intrinsic(function, takes_either=True)
    def run(s: Stage, /, *arguments: Value, **keywords: Value) -> Value:
        columns = [collect(s, iterable) for iterable in arguments[:iterables]]

        def arrange(*rest: Any, **options: Any) -> Value:
            # Python makes room at once for the parts of one item.
            require_items(sum(filter(None, (*rest, *options.values()))) * (function is not itertools.islice))
            made = function(*columns, *rest, **options)
            items = tuple(itertools.islice(made, 1))
            width = max(measure(items), 1) if function not in (itertools.chain, itertools.islice) else 1
            items += tuple(itertools.islice(made, limits.ITEMS // width))
            require_items(len(items) * width)
            s.b.spend(len(items) >> 4)
            return new_iterator(s, of_items(items))

        return on_host(s, arrange, arguments[len(columns) :], keywords)


for _function in (itertools.product, itertools.chain):
    _rearranging(_function, None)
for _other in (itertools.combinations, itertools.permutations, itertools.pairwise, itertools.islice):
    _rearranging(_other, 1)

# Everything else that has no effects runs on compile-time values alone.

_PURE = {f"builtins.{name}" for name in ("ord", "chr", "bin", "hex", "oct", "issubclass", "slice", "frozenset")}
_PURE |= {f"numpy.{name}" for name in ("dtype", "iinfo", "finfo", "issubdtype", "result_type", "promote_types")}
_PURE |= {"numpy.can_cast", "ml_dtypes._finfo.finfo", "ml_dtypes._iinfo.iinfo", "ml_dtypes.finfo", "ml_dtypes.iinfo"}
_IMMUTABLE = (str, bytes, int, float, complex, tuple, range, frozenset, np.generic, np.dtype)


def _on_constants(s: Stage, function: Any) -> Value:
    name = qualified(function) or ""
    owner = function.__self__ if isinstance(function, types.BuiltinMethodType) else None
    if isinstance(owner, str) and function.__name__ == "format":
        return Bound(Intrinsic("format", filled_in, takes_either=True), (owner,))
    if name in _PURE or name.startswith(("math.", "cmath.")) or isinstance(owner, _IMMUTABLE) or owner in (int, float):

        def run(s: Stage, /, *arguments: Value, **keywords: Value) -> Value:
            return on_host(s, function, arguments, keywords) if is_constant(owner) else _refuse(function)

        return Intrinsic(function.__name__, run)
    return None


def _refuse(method: Any) -> Value:
    raise CompileError(f"a kernel cannot call .{method.__name__}() on run-time values", remedy="Write a loop.")


FALLBACKS.append(_on_constants)

"""NumPy's functions that make and rearrange arrays, and the attributes and methods like them, on tiles."""

import functools
import inspect
import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ....core.errors import CompileError
from ....core.manifest import MISSING
from ....language.functions import bitcast
from ..arithmetic import calculate, select
from ..calls import FALLBACKS, Intrinsic, call, intrinsic, on_host
from ..comparisons import compare
from ..iteration import collect
from ..numbers import dtype_named, type_of
from ..objects import MEMBERS, attribute
from ..stage import Stage
from ..tiles import reductions, shaping
from ..tiles.broadcasting import common_shape
from ..tiles.shaping import axes_of, axis_of, constant, counting, reshape
from ..values import FLOAT, INT, Bound, List, Piece, Scalar, Value, View, describe, shape_of, typed
from . import tiles
from .members import conjugate
from .tiles import array, cast, entries, lengths

Run = Callable[..., Value]


def _member(name: str, read: Run, of_weak: bool = True) -> None:
    """What a reduction gives has it too, as NumPy's scalars do. Python's own constants do not."""

    def of_number(s: Stage, a: Value) -> Value:
        return read(s, a) if isinstance(a, Scalar | np.generic) and (of_weak or not type_of(a).weak) else MISSING

    MEMBERS["Tile", name] = read
    MEMBERS.setdefault(("number", name), of_number)


def on_array(*names: str, method: bool = False, function: bool = True) -> Callable[[Run], Run]:
    """Makes `run` NumPy's functions of these names, and perhaps a method. Its first argument is a tile or a number."""

    def register(run: Run) -> Run:
        @functools.wraps(run)
        def checked(s: Stage, /, *arguments: Value, **keywords: Value) -> Value:
            given = inspect.signature(run).bind(s, *arguments, **keywords)
            return run(s, array(s, given.args[1]), *given.args[2:], **given.kwargs)

        if function:
            intrinsic(*(f"numpy.{name}" for name in names))(checked)
        if method:
            _member(names[0], lambda s, a: Bound(Intrinsic(names[0], checked), (a,)))
        return run

    return register


only_method = partial(on_array, method=True, function=False)

# Attributes


def _of_array(name: str, read: Callable[[Stage, Value], Value]) -> None:
    _member(name, read, of_weak=False)
    if name != "T":
        intrinsic(f"numpy.{name}")(lambda s, a: attribute(s, a, name) if isinstance(a, View | Piece) else read(s, a))


_of_array("shape", lambda s, a: shape_of(array(s, a)))
_of_array("ndim", lambda s, a: len(shape_of(array(s, a))))
_of_array("size", lambda s, a: math.prod(shape_of(array(s, a))))
_of_array("T", lambda s, a: _transpose(s, a))
MEMBERS["Tile", "mT"] = lambda s, a: _swapaxes(s, a, -1, -2)
for _name in ("dtype", "real", "imag"):
    MEMBERS["Tile", _name] = MEMBERS["number", _name]
for _name in ("conj", "conjugate"):
    only_method(_name)(conjugate)
on_array("copy", method=True)(lambda s, a: a)
only_method("clip")(lambda s, a, min=None, max=None: call(s, np.clip, a, min, max))
only_method("round")(lambda s, a, decimals=0: call(s, np.round, a, decimals))
only_method("view")(lambda s, a, dtype: call(s, bitcast, a, dtype))
on_array("astype", method=True)(lambda s, a, dtype, *, copy=True: s.n.cast(a, typed(dtype_named(dtype))))


@only_method("item")
def _item(s: Stage, a: Value) -> Value:
    return call(s, attribute(s, reshape(s.n, a, ()), "item"))


# Making arrays


def _with_typed_ints(make: Run) -> Run:
    """NumPy's own functions make arrays of i64 from Python's ints."""

    @functools.wraps(make)
    def run(s: Stage, /, *arguments: Value, **keywords: Value) -> Value:
        made = make(s, *arguments, **keywords)
        return cast(s, made, np.int64) if type_of(made) == INT else made

    return run


on_array("array", "asarray", "asanyarray")(_with_typed_ints(lambda s, a, dtype=None: cast(s, a, dtype)))


@on_array("full_like")
def _full_like(s: Stage, a: Value, fill_value: Value, dtype: Value = None, *, shape: Value = None) -> Value:
    value = s.n.cast(array(s, fill_value), type_of(a)) if dtype is None else fill_value
    return tiles.full(s, shape_of(a) if shape is None else shape, value, dtype)


on_array("zeros_like")(lambda s, a, dtype=None, *, shape=None: _full_like(s, a, 0, dtype, shape=shape))
on_array("ones_like")(lambda s, a, dtype=None, *, shape=None: _full_like(s, a, 1, dtype, shape=shape))


def _by_diagonal(s: Stage, shape: tuple[int, ...], name: str, k: Value) -> Value:
    """Compares each element's column, less its row, with `k`."""
    rows, columns = (counting(s.n, shape, axis) for axis in (0, 1))
    return compare(s.n, name, columns, calculate(s.n, "add", rows, s.n.index(k, "a diagonal")))


def _pattern(name: str, s: Stage, N: Value, M: Value = None, k: Value = 0, dtype: Value = None) -> Value:
    chosen = _by_diagonal(s, lengths(s, (N, N if M is None else M)), name, k)
    return s.n.cast(chosen, FLOAT) if dtype is None else cast(s, chosen, dtype)


def _triangle(name: str, s: Stage, a: Value, k: Value = 0) -> Value:
    if not (shape := shape_of(a)):
        raise CompileError(f"{describe(a)} has no triangle", remedy="Give it a 2-D tile.")
    return select(s.n, _by_diagonal(s, (shape * 2)[-2:], name, k), a, s.n.cast(0, type_of(a)))


on_array("tril")(lambda s, m, k=0: _triangle("le", s, m, k))
on_array("triu")(lambda s, m, k=0: _triangle("ge", s, m, k))

_MAKERS: dict[Any, Run] = {
    **{np.zeros: tiles.zeros, np.full: tiles.full, np.arange: tiles.arange},
    **{np.eye: partial(_pattern, "eq"), np.tri: partial(_pattern, "le")},
    np.ones: lambda s, shape, dtype=None: tiles.full(s, shape, 1.0, dtype),
}


def _maker(s: Stage, function: Any) -> Value:
    """Only in a tile program. Thread code that calls one most likely wants an array of its own."""
    found = next((run for known, run in _MAKERS.items() if known is function), None) if s.geometry.tiles else None
    return found and Intrinsic(f"numpy.{function.__name__}", _with_typed_ints(found))


FALLBACKS.append(_maker)

# Shapes


def _listed(arguments: tuple[Value, ...]) -> Value:
    """A method takes a tuple, or its entries."""
    return arguments[0] if len(arguments) == 1 else arguments


@on_array("reshape")
def _reshape(s: Stage, a: Value, shape: Value) -> Value:
    return reshape(s.n, a, lengths(s, shape))


@on_array("transpose")
def _transpose(s: Stage, a: Value, axes: Value = None) -> Value:
    rank = len(shape_of(a))
    order = range(rank)[::-1] if axes is None else axes_of(s.n, entries(s, axes), rank)
    if len(order) != rank:
        raise CompileError(f"{describe(a)} has {rank} axes to put in order", remedy="Name each axis once.")
    return shaping.transpose(s.n, a, order)


only_method("reshape")(lambda s, a, *shape: _reshape(s, a, _listed(shape)))
only_method("transpose")(lambda s, a, *axes: _transpose(s, a, _listed(axes) if axes else None))
on_array("ravel", method=True)(lambda s, a: reshape(s.n, a, (-1,)))
only_method("flatten")(lambda s, a: reshape(s.n, a, (-1,)))
on_array("broadcast_to")(lambda s, a, shape: shaping.broadcast_to(s.n, a, lengths(s, shape)))
on_array("matrix_transpose")(lambda s, a: _swapaxes(s, a, -1, -2))


@intrinsic(np.broadcast_arrays)
def _broadcast_arrays(s: Stage, *arrays: Value) -> Value:
    values = [array(s, one) for one in arrays]
    return tuple(s.n.broadcast(value, common_shape(map(shape_of, values))) for value in values)


@on_array("swapaxes", method=True)
def _swapaxes(s: Stage, a: Value, axis1: Value, axis2: Value) -> Value:
    order = list(range(len(shape_of(a))))
    first, second = axis_of(s.n, axis1, len(order)), axis_of(s.n, axis2, len(order))
    order[first], order[second] = second, first
    return shaping.transpose(s.n, a, order)


@on_array("moveaxis")
def _moveaxis(s: Stage, a: Value, source: Value, destination: Value) -> Value:
    marked = np.empty(range(1, len(shape_of(a)) + 1), "V0")
    order = on_host(s, lambda *axes: np.moveaxis(marked, *axes).shape, (entries(s, source), entries(s, destination)))
    return shaping.transpose(s.n, a, [length - 1 for length in order])


@on_array("expand_dims")
def _expand_dims(s: Stage, a: Value, axis: Value) -> Value:
    rank, old = len(shape_of(a)) + len(entries(s, axis)), iter(shape_of(a))
    added = axes_of(s.n, entries(s, axis), rank)
    return reshape(s.n, a, [1 if place in added else next(old) for place in range(rank)])


@on_array("squeeze", method=True)
def _squeeze(s: Stage, a: Value, axis: Value = None) -> Value:
    shape = shape_of(a)
    axes = [one for one in axes_of(s.n, axis, len(shape)) if axis is not None or shape[one] == 1]
    if any(shape[one] > 1 for one in axes):
        raise CompileError(f"axis {axis} of {describe(a)} is longer than 1", remedy="Index it, or reduce it.")
    return reductions.without(s.n, a, axes)


@on_array("flip")
def _flip(s: Stage, a: Value, axis: Value = None) -> Value:
    for one in axes_of(s.n, axis, len(shape_of(a))):
        a = shaping.sliced(s.n, a, one, range(shape_of(a)[one])[::-1])
    return a


def along(s: Stage, a: Value, axis: Value) -> tuple[Value, int]:
    """With no axis, NumPy flattens."""
    return (reshape(s.n, a, (-1,)), 0) if axis is None else (a, axis_of(s.n, axis, len(shape_of(a))))


@on_array("roll")
def _roll(s: Stage, a: Value, shift: Value, axis: Value = None) -> Value:
    line, place = along(s, a, axis)
    whole = range(line.shape[place])
    cut = -constant(s.n, shift, "a shift") % len(whole)
    parts = [shaping.sliced(s.n, line, place, part) for part in (whole[cut:], whole[:cut]) if part]
    return reshape(s.n, shaping.concatenate(s.n, parts, place), shape_of(a))


@on_array("repeat", method=True)
def _repeat(s: Stage, a: Value, repeats: Value, axis: Value = None) -> Value:
    line, place = along(s, a, axis)
    before, length, after = line.shape[:place], line.shape[place], line.shape[place + 1 :]
    shape = *before, length, constant(s.n, repeats, "a count"), *after
    return reshape(s.n, s.n.broadcast(reshape(s.n, line, (*before, length, 1, *after)), shape), (*before, -1, *after))


@on_array("split")
def _split(s: Stage, a: Value, indices_or_sections: Value, axis: Value = 0) -> Value:
    place, given = axis_of(s.n, axis, len(shape_of(a))), indices_or_sections
    cuts = lengths(s, given) if isinstance(given, tuple | List) else constant(s.n, given, "a count")
    if isinstance(cuts, int) and cuts > a.shape[place]:
        raise CompileError(
            f"axis {axis} of {describe(a)} has too few elements to split so", remedy="Ask for fewer parts."
        )
    ends = on_host(s, lambda: tuple(tuple(part.tolist()) for part in np.split(np.arange(a.shape[place]), cuts)), ())
    return tuple(shaping.sliced(s.n, a, place, range(part[0], part[-1] + 1) if part else range(0)) for part in ends)


def _arrays(s: Stage, arrays: Value) -> list[Value]:
    if not (values := [array(s, one) for one in collect(s, arrays)]):
        raise CompileError("there are no tiles to join", remedy="Give at least one.")
    return values


@intrinsic(np.concatenate)
def _concatenate(s: Stage, arrays: Value, /, axis: Value = 0, *, dtype: Value = None) -> Value:
    lines, axes = zip(*(along(s, cast(s, one, dtype), axis) for one in _arrays(s, arrays)), strict=True)
    return shaping.concatenate(s.n, lines, axes[0])


@intrinsic(np.stack)
def _stack(s: Stage, arrays: Value, axis: Value = 0, *, dtype: Value = None) -> Value:
    values = [cast(s, one, dtype) for one in _arrays(s, arrays)]
    return shaping.stack(s.n, values, axis_of(s.n, axis, len(shape_of(values[0])) + 1))


def _stack_along(rank: int, s: Stage, tup: Value) -> Value:
    values = [shaping.with_rank(s.n, one, max(rank, len(shape_of(one)))) for one in _arrays(s, tup)]
    return shaping.concatenate(s.n, values, int(rank == 1 and len(values[0].shape) > 1))


intrinsic(np.hstack)(partial(_stack_along, 1))
intrinsic(np.vstack)(partial(_stack_along, 2))

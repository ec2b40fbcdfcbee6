"""The functions of `ruda.tile`, and what a piece offers."""

import math
from collections.abc import Callable

from ....core.dtypes import F4E2M1, U8
from ....core.errors import CompileError
from ....core.layouts import Shape
from ....language import tile
from .. import positions
from ..arithmetic import add, calculate, multiply
from ..calls import intrinsic, on_numbers
from ..iteration import collect
from ..numbers import dtype_named, type_of
from ..objects import MEMBERS, attribute, converted
from ..promotion import promote_all
from ..stage import Stage
from ..tensors import as_number
from ..tiles import gathers, products, windows
from ..tiles.mapping import mapped
from ..tiles.shaping import broadcast_to, constant, counting, reshape, sliced, stack, with_rank
from ..values import Either, List, Piece, Scalar, Tile, Value, View, describe, held, is_constant, shape_of, typed
from .members import method


def entries(s: Stage, given: Value) -> tuple[Value, ...]:
    """Of a shape or an origin, which for one axis may be a bare number."""
    listed = collect(s, given) if isinstance(given, tuple | List) else (given,)
    return tuple(s.by_cases(s.n.index, v) if isinstance(v, Either) else converted(s, v, "__index__") for v in listed)


def lengths(s: Stage, shape: Value) -> Shape:
    return tuple(constant(s.n, length, "a tile's shape") for length in entries(s, shape))


def array(s: Stage, value: Value) -> Value:
    """A tile or a number, from whatever NumPy would take for one."""
    value = as_number(s, value)
    if windows.is_table(value):
        return windows.load(s, value, (0,) * len(value.axes), value.shape)
    items = [array(s, item) for item in collect(s, value)] if isinstance(value, tuple | List) else []
    # In thread code, numbers may differ from thread to thread.
    if items and (s.geometry.tiles or any(isinstance(item, Tile) for item in items)):
        return stack(s.n, items, 0)
    if isinstance(value, View):
        remedy = "Read a part of it with tile.load, in a tile program, or loop over its elements."
        raise CompileError(f"expected a tile, not {describe(value)}", remedy=remedy)
    type_of(value)
    return value


def cast(s: Stage, value: Value, dtype: Value) -> Value:
    return value if dtype is None else s.n.cast(value, typed(dtype_named(dtype)))


# Making tiles


@intrinsic(tile.full)
def full(s: Stage, shape: Value, fill_value: Value, dtype: Value = None) -> Value:
    return broadcast_to(s.n, cast(s, array(s, fill_value), dtype), s.n.allow(lengths(s, shape)))


@intrinsic(tile.zeros)
def zeros(s: Stage, shape: Value, dtype: Value = None) -> Value:
    return full(s, shape, 0.0, dtype)


@on_numbers(tile.arange)
def arange(s: Stage, start: Value, stop: Value = None, step: Value = 1, dtype: Value = None) -> Value:
    n, bounds = s.n, (0, start, step) if stop is None else (start, stop, step)
    kind = promote_all(map(type_of, bounds))
    if not is_constant(bounds) or kind.dtype.is_complex:
        remedy = "Add the run-time part afterwards, as in start + tile.arange(64)."
        raise CompileError(
            "the bounds of tile.arange must be real numbers that are known at compile time", remedy=remedy
        )
    start, stop, step = map(float if kind.dtype.is_float else int, bounds)
    if step == 0 or (kind.dtype.is_float and not math.isfinite((stop - start) / step)):
        raise CompileError(
            "this tile.arange would never end", remedy="Give it finite bounds, and a step that is not 0."
        )
    count = math.ceil((stop - start) / step) if kind.dtype.is_float else -((start - stop) // step)
    return cast(s, add(n, start, multiply(n, counting(n, (max(count, 0),), 0), step)), dtype)


# Memory


def _memory(name: str, t: Value) -> View | Piece:
    if not isinstance(t, View | Piece):
        remedy = "Index or slice a tile, as in t[2:6]." if isinstance(t, Tile) else "Pass a tensor or a piece first."
        raise CompileError(f"tile.{name} works on memory, not {describe(t)}", remedy=remedy)
    return t


def _for_each_axis(t: View | Piece, given: tuple[Value, ...], role: str) -> None:
    if len(given) != len(t.shape):
        problem = f"this {role} is {len(given)}-D, and is for {describe(t.view if isinstance(t, Piece) else t)}"
        raise CompileError(problem, remedy="Give one number for each axis, or index the tensor first, as in t[i].")


def _origin(s: Stage, t: View | Piece, origin: Value) -> tuple[Value, ...]:
    _for_each_axis(t, given := entries(s, origin), "origin")
    return tuple(s.n.index(offset, "an origin") for offset in given)


@intrinsic(tile.load)
def _load(s: Stage, t: Value, origin: Value, shape: Value, fill: Value = 0) -> Value:
    source, box = _memory("load", t), lengths(s, shape)
    _for_each_axis(source, box, "shape")
    return windows.load(s, source, _origin(s, source, origin), box, as_number(s, fill))


@intrinsic(tile.store)
def _store(s: Stage, t: Value, origin: Value, value: Value) -> None:
    target = _memory("store", t)
    fitted = with_rank(s.n, value := array(s, value), len(target.shape))
    if len(shape_of(fitted)) > len(target.shape):
        problem = f"{describe(value)} has more axes than the {len(target.shape)}-D tensor that it is stored in"
        raise CompileError(problem, remedy="Reshape it, or drop an axis with an index.")
    windows.store(s, target, _origin(s, target, origin), fitted)


@intrinsic(tile.gather)
def _gather(s: Stage, t: Value, indices: Value, fill: Value = 0) -> Value:
    source = _memory("gather", t)
    index = tuple(array(s, entry) for entry in entries(s, indices))
    return gathers.gather(s, source.view if isinstance(source, Piece) else source, index, as_number(s, fill))


def _store_piece(s: Stage, piece: Piece, value: Value = None, *, tile: Value = None) -> None:
    """`tile=` is another name for the value."""
    windows.store_piece(s, piece, array(s, tile if value is None else value))


MEMBERS["Piece", "origin"] = lambda s, piece: piece.origin
MEMBERS["Piece", "index"] = lambda s, piece: piece.index
MEMBERS["Piece", "shape"] = lambda s, piece: piece.shape
MEMBERS["Piece", "view"] = lambda s, piece: piece.view
MEMBERS["Piece", "dtype"] = lambda s, piece: attribute(s, piece.view, "dtype")
method("Piece", "load", lambda s, piece, fill=0: windows.load_piece(s, piece, as_number(s, fill)), False)
method("Piece", "store", _store_piece, False)

# Computing


@intrinsic(tile.mma)
def _mma(s: Stage, a: Value, b: Value, acc: Value, a_scale: Value = None, b_scale: Value = None) -> Value:
    scales = (None if scale is None else array(s, scale) for scale in (a_scale, b_scale))
    return products.mma(s, array(s, a), array(s, b), array(s, acc), *scales)


@intrinsic(tile.map, takes_either=True)
def _map(s: Stage, f: Value, /, *tiles: Value) -> Value:
    def run(*values: Value) -> Value:
        return mapped(s, f, [array(s, value) for value in values], {})

    return s.by_cases(run, *tiles)


def _tile_of(name: str, value: Value, fits: Callable[[Tile], bool], wanted: str, remedy: str) -> Tile:
    if not isinstance(value, Tile) or not fits(value):
        raise CompileError(f"tile.{name} takes {wanted}, not {describe(value)}", remedy=remedy)
    return value


def _as_bits(s: Stage, value: Tile, to: Value) -> Tile:
    return Tile((s.b.scalar("bitcast", *value.parts, to=to),), typed(to))


@intrinsic(tile.unpack)
def _unpack(s: Stage, t: Value, dtype: Value) -> Value:
    n, remedy = s.n, "Read it from a u8 tensor, or use ruda.bitcast."
    packed = _tile_of("unpack", array(s, t), lambda one: one.type.dtype is U8, "a tile of u8", remedy)
    if dtype_named(dtype) is not F4E2M1:
        raise CompileError(f"{dtype_named(dtype)} is not packed two to a byte", remedy="Unpack to ruda.f4e2m1.")
    halves = stack(n, [calculate(n, "and", packed, 15), calculate(n, "right_shift", packed, 4)], len(packed.shape))
    return _as_bits(s, reshape(n, halves, (*packed.shape[:-1], -1)), F4E2M1)


@intrinsic(tile.pack)
def _pack(s: Stage, t: Value) -> Value:
    def fits(one: Tile) -> bool:
        return one.type.dtype is F4E2M1 and one.shape[-1] % 2 == 0

    n, wanted = s.n, "a tile of f4e2m1 whose last axis has an even length"
    codes = _as_bits(s, _tile_of("pack", array(s, t), fits, wanted, "Use .astype(ruda.f4e2m1), and pad it."), U8)
    low, high = (sliced(n, codes, len(codes.shape) - 1, range(first, codes.shape[-1], 2)) for first in (0, 1))
    return calculate(n, "or", calculate(n, "and", low, 15), calculate(n, "left_shift", high, 4))


# Among threads


@on_numbers(tile.from_threads)
def _from_threads(s: Stage, v: Value) -> Value:
    threads = math.prod(positions.block_shape(s, "tile.from_threads()"))
    if isinstance(v, Tile):
        raise CompileError(f"tile.from_threads takes a number, not {describe(v)}", remedy="Use the tile as it is.")
    return held([s.n.tiles.from_threads(part, threads) for part in s.n.on_device(v)], type_of(v))


@intrinsic(tile.to_threads)
def _to_threads(s: Stage, t: Value) -> Value:
    threads = math.prod(positions.block_shape(s, "tile.to_threads()"))
    remedy = "Reshape it, so that it has one element for each thread of the block."
    given = _tile_of("to_threads", array(s, t), lambda one: one.shape == (threads,), f"a ({threads},) tile", remedy)
    return Scalar(tuple(map(s.n.tiles.to_threads, given.parts)), given.type)

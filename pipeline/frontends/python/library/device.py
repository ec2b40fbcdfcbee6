"""The functions of `ruda`: positions, memory, barriers, atomics and warps."""

import dataclasses
from collections.abc import Sequence
from functools import partial

from .... import language
from ....core import dtypes
from ....core.atomics import ORDERS, accepts
from ....core.dtypes import I32, U64
from ....core.errors import CompileError
from ....dialects import kir
from ....dialects.kir.threads import SHUFFLES
from ....dialects.kir.types import Space
from .. import positions, tensors
from ..arithmetic import add, calculate, extreme, subtract
from ..calls import intrinsic, on_host, on_numbers
from ..comparisons import compare
from ..iteration import Iterator, collect, indexed
from ..numbers import dtype_named, type_of
from ..operators import truth
from ..promotion import accumulator
from ..sizes import require_shape
from ..stage import Stage
from ..statements import Unsafe
from ..subscripts import numbered
from ..tiles.gathers import scattered
from ..tiles.windows import as_operands
from ..values import (
    BOOL,
    INT,
    List,
    NumberType,
    Piece,
    Root,
    Scalar,
    Tile,
    Value,
    View,
    describe,
    held,
    is_constant,
    shape_of,
    typed,
)


@intrinsic(language.position)
def _position(s: Stage) -> Value:
    if s.geometry.tiles:
        positions.block_shape(s, "position()")
    if s.geometry.block is not None:
        raise CompileError(
            "ruda.position() has a meaning only under `.over`",
            remedy="Use ruda.global_idx or ruda.ABSOLUTE_POS, or launch the kernel as k.over(shape)(...).",
        )
    place = positions.position(s)
    return place[0] if s.geometry.scalar_position else place


@on_numbers(language.cdiv)
def _cdiv(s: Stage, a: Value, b: Value) -> Value:
    n = s.n
    if type_of(a) == INT and type(b) is int and 0 < b <= 1 << 32:
        return calculate(n, "floordiv", add(n, a, b - 1), b)
    return add(n, calculate(n, "floordiv", a, b), compare(n, "ne", calculate(n, "mod", a, b), 0))


@intrinsic(language.unroll, takes_either=True)
def _unroll(s: Stage, iterable: Value) -> Value:
    items = indexed(s, iterable)
    if items.unrolled is None and isinstance(items.length, Scalar):
        raise CompileError(
            "ruda.unroll needs a length that is known at compile time",
            remedy="Annotate the parameter that it comes from with ruda.Const, or loop without ruda.unroll.",
        )
    count = items.length if items.unrolled is None else items.unrolled
    return Iterator(dataclasses.replace(items, unrolled=count), reusable=True)


# Memory


@intrinsic(language.unsafe)
def _unsafe(s: Stage, *, check_bounds: Value = True) -> Value:
    return Unsafe(on_host(s, bool, [check_bounds]))


@intrinsic(language.barrier)
def _barrier(s: Stage) -> None:
    positions.block_shape(s, "barrier()")
    s.b.barrier()


def _array(s: Stage, space: Space, shape: Value, dtype: Value) -> View:
    given = collect(s, shape) if isinstance(shape, tuple | List) else (shape,)
    lengths = tuple(s.n.index(length, "an array's length") for length in given)
    if not is_constant(lengths):
        raise CompileError(
            f"the shape of ruda.{space} must be known at compile time",
            remedy="Use a constant, ruda.block_dim, or a parameter that is annotated with ruda.Const.",
        )
    require_shape(lengths)
    if min(lengths, default=0) < 0:
        raise CompileError(f"an array cannot have the shape {lengths}", remedy="Use lengths that are not negative.")
    memory = kir.Memory(dtype_named(dtype), lengths, space)
    b = kir.Builder.at_start(s.flow.home, s.b.location) if space == "local" else s.at_top()
    return View.whole(Root(b.alloc(kir.TensorType(memory)), "", memory.dtype, lengths, space))


@intrinsic(language.shared)
def _shared(s: Stage, shape: Value, dtype: Value) -> Value:
    if not s.geometry.tiles:
        positions.block_shape(s, "shared()")
    return _array(s, "shared", shape, dtype)


@intrinsic(language.local)
def _local(s: Stage, shape: Value, dtype: Value) -> Value:
    tensors.write(s, array := _array(s, "local", shape, dtype), 0)
    return array


# Atomics

_NEVER = {"load": ("release", "acq_rel"), "store": ("acquire", "acq_rel")}


def _atomic(kind: str, s: Stage, t: Value, index: Value, values: Sequence[Value], mask: Value, order: Value) -> Value:
    if not isinstance(t, View):
        remedy = "Pass its .view." if isinstance(t, Piece) else "Pass the tensor and an index."
        raise CompileError(f"an atomic works on a tensor, not {describe(t)}", remedy=remedy)
    if not isinstance(order, str) or order not in ORDERS or order in _NEVER.get(kind, ()):
        allowed = ", ".join(repr(one) for one in ORDERS if one not in _NEVER.get(kind, ()))
        raise CompileError(f"atomic.{kind} has no such order", remedy=f"Choose from: {allowed}.")
    dtype = t.root.dtype
    if not accepts(kind, dtype):
        raise CompileError(f"atomic.{kind} does not take {dtype}", remedy="Use a tensor of another dtype.")
    if values:
        tensors.require_writable(t)
    index = numbered(s, index if isinstance(index, tuple) else (index,))
    given = as_operands(s, [True if mask is None else mask, *values, *index], eager=True)
    mask, values, index = s.n.cast(given[0], BOOL), given[1 : 1 + len(values)], tuple(given[1 + len(values) :])
    if mask is not True or any(isinstance(one, Tile) for one in given):
        element = scattered(s, t, index, mask, list(map(shape_of, values)))
    elif (element := tensors.select_view(s, t, index)).axes:
        problem = f"an atomic needs one element, and {tensors.name_of(t)} has {len(t.axes)} axes"
        raise CompileError(problem, remedy="Give a tuple with an index for each axis.")
    if t.root.space == "constant":
        return tensors.load(s, element)
    if dtype is dtypes.BOOL:
        kind = {"min": "and", "max": "or"}.get(kind, kind)
    operands = [s.n.spread(s.n.parts(value, dtype), shape_of(element.valid)) for value in values]
    base, indices, guard = tensors.address(s, element)
    old: list[Value] = []
    for part in range(1 + dtype.is_complex):
        mode = kir.Mode(kind, order, imag=bool(part), unsafe=s.context.unsafe)
        old += s.b.access(kir.AtomicOp, base, indices, [parts[part] for parts in operands], guard, mode).results
    return held(old, typed(dtype)) if old else None


def _update(
    kind: str, s: Stage, t: Value, index: Value, value: Value, *, mask: Value = None, order: Value = "relaxed"
) -> Value:
    return _atomic(kind, s, t, index, (value,), mask, order)


for _name in ("store", "exchange", "add", "min", "max", "and_", "or_", "xor"):
    intrinsic(getattr(language.atomic, _name))(partial(_update, _name.rstrip("_")))


@intrinsic(language.atomic.load)
def _atomic_load(s: Stage, t: Value, index: Value, *, mask: Value = None, order: Value = "relaxed") -> Value:
    return _atomic("load", s, t, index, (), mask, order)


@intrinsic(language.atomic.cas)
def _cas(
    s: Stage, t: Value, index: Value, expected: Value, value: Value, *, mask: Value = None, order: Value = "relaxed"
) -> Value:
    return _atomic("cas", s, t, index, (expected, value), mask, order)


# Warps


def _own_type(kind: str, v: Value) -> NumberType:
    if isinstance(v, Tile):
        raise CompileError(f"warp.{kind} takes a number, not {describe(v)}", remedy="Use tile.to_threads first.")
    return type_of(v)


def _shuffle(kind: str, s: Stage, v: Value, n: Value) -> Value:
    size, number = positions.warp_size(s, f"warp.{kind}()"), _own_type(kind, v)
    lane = s.n.index(n, "a lane")
    if kind != "shuffle":
        # Whatever is past the edge must stay so in 32 bits.
        lane = extreme(s.n, "max", extreme(s.n, "min", lane, size), subtract(s.n, 0, size))
    source, dtype = s.b.cast(s.n.raw(lane), I32), s.n.held_as(number, from_host=False)
    moved = (s.b.warp(kind, part, source) for part in s.n.parts(v, I32 if number == BOOL else dtype))
    return Scalar(tuple(s.b.cast(part, dtype.part) for part in moved), number)


on_numbers(language.warp.shuffle)(lambda s, v, lane: _shuffle("shuffle", s, v, lane))
for _name in SHUFFLES[1:]:
    on_numbers(getattr(language.warp, _name))(partial(_shuffle, _name))


def _vote(kind: str, s: Stage, v: Value) -> Value:
    positions.warp_size(s, f"warp.{kind}()")
    return Scalar((s.b.warp(kind, s.n.raw(truth(s, v), dtypes.BOOL)),), typed(U64) if kind == "ballot" else BOOL)


for _name in ("ballot", "any", "all"):
    intrinsic(getattr(language.warp, _name))(partial(_vote, _name))


def _across(kind: str, s: Stage, v: Value) -> Value:
    positions.warp_size(s, f"warp.{kind}()")
    number = _own_type(kind, v)
    if kind in ("sum", "cumsum"):
        number = INT if number == BOOL else accumulator(number)
    elif number.dtype.is_complex and kind != "match":
        raise CompileError("complex numbers have no order", remedy="Compare their abs() or their .real.")
    dtype = s.n.held_as(number, from_host=False)
    results = [s.b.warp(kind, part) for part in s.n.parts(v, I32 if type_of(v) == BOOL else dtype)]
    if kind == "match":
        return Scalar((s.b.scalar("and", results[0], results[-1]),), typed(U64))
    return Scalar(tuple(s.b.cast(part, dtype.part) for part in results), number)


for _name in ("match", "sum", "cumsum", "min", "max"):
    on_numbers(getattr(language.warp, _name))(partial(_across, _name))

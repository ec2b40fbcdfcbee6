"""`@` and `tile.mma`, as products of 2-D real tiles."""

import itertools
from functools import partial, reduce

from xdsl.ir import SSAValue

from ....core.dtypes import BF16, F8E8M0, F32, I8, DType
from ....core.errors import CompileError
from ....core.limits import BATCHED_PRODUCTS
from ....core.scalars.formats import FORMATS
from ....dialects import kir
from ....dialects.tile import accumulator_dtype
from ..arithmetic import calculate
from ..numbers import Numbers, type_of
from ..promotion import promote, promote_all
from ..stage import Stage
from ..values import BOOL, NumberType, Tile, Value, describe, shape_of, typed
from .broadcasting import common_shape
from .shaping import concatenate, reshape, sliced, subscript

MATRIX_DEPTH = 16
"""Matrix instructions take factors whose inner length is a multiple of this."""


def _factor_type(a: Value, b: Value) -> NumberType:
    left, right = type_of(a), type_of(b)
    if left != right and (BOOL in (left, right) or not (left.weak or right.weak)):
        problem = f"the operands of `@` have one dtype, and these are {left} and {right}"
        raise CompileError(problem, remedy="Convert one of them with .astype().")
    return promote(left, right)


def _sum_type(kind: NumberType) -> NumberType:
    return kind if kind.weak else typed(accumulator_dtype(kind.dtype))


def _require_fit(a: Value, b: Value) -> None:
    left, right = shape_of(a), shape_of(b)
    if not left or not right:
        raise CompileError(f"`@` does not take {describe(a)} and {describe(b)}", remedy="Scale a tile with `*`.")
    if left[-1] != right[-2:][0]:
        problem = f"`@` cannot multiply tiles of the shapes {left} and {right}"
        raise CompileError(problem, remedy="Give them the shapes (m, k) and (k, n), with .T if need be.")


def matmul(s: Stage, a: Value, b: Value) -> Value:
    _require_fit(a, b)
    n, left, right = s.n, shape_of(a), shape_of(b)
    if (kind := _factor_type(a, b)) == BOOL:
        return n.cast(matmul(s, n.cast(a, typed(I8)), n.cast(b, typed(I8))), BOOL)
    a, b = (Tile(n.promoted(factor, kind, from_host=False), kind) for factor in (a, b))
    batch = common_shape([left[:-2], right[:-2]])
    shape = n.allow((*batch, *left[-2:-1], *right[1:][-1:]))
    b = reshape(n, b, (-1, 1)) if len(right) == 1 else b
    if len(right) <= 2:
        return reshape(n, _product(s, reshape(n, a, (-1, left[-1])), b), shape)
    a = reshape(n, a, (1, -1)) if len(left) == 1 else a
    if len(places := list(itertools.product(*map(range, batch)))) > BATCHED_PRODUCTS:
        problem = f"this `@` stands for {len(places)} products, and the limit is {BATCHED_PRODUCTS}"
        raise CompileError(problem, remedy="Loop over the leading axes, or give each program fewer of them.")
    return reshape(n, concatenate(n, [_product(s, _matrix(s, a, at), _matrix(s, b, at)) for at in places], 0), shape)


def _matrix(s: Stage, value: Tile, place: tuple[int, ...]) -> Value:
    leading = value.shape[:-2]
    return subscript(s, value, tuple(map(min, place[len(place) - len(leading) :], (length - 1 for length in leading))))


def _product(s: Stage, a: Tile, b: Tile, start: Value = 0) -> Tile:
    """`start + a @ b`, for factors of one type, and a start that their sum's type holds."""
    n, kind = s.n, _sum_type(a.type)

    def step(x: SSAValue, y: SSAValue, total: SSAValue) -> SSAValue:
        return n.tiles.mma(x, y, total, s.tf32 and kir.dtype_of(x) is F32)

    totals = n.spread(n.promoted(start, kind, from_host=False), (a.shape[0], b.shape[1]))
    if not kind.dtype.is_complex:
        return Tile((step(*a.parts, *b.parts, *totals),), kind)
    (p, q), (u, v) = a.parts, b.parts
    return Tile((step(n.b.scalar("neg", q), v, step(p, u, totals[0])), step(q, u, step(p, v, totals[1]))), kind)


def mma(s: Stage, a: Value, b: Value, start: Value, a_scale: Value, b_scale: Value) -> Value:
    n = s.n
    _require_fit(a, b)
    if a_scale is not None or b_scale is not None:
        _require_scales(a, b, a_scale, b_scale)
        kind = _scaled_type(n, (a, a_scale), (b, b_scale))
        if kind.dtype is not BF16 and (blocks := _whole_blocks(a, b, a_scale, b_scale)):
            parts = (_block_product(s, a, b, a_scale, b_scale, block, blocks) for block in range(blocks))
            return reduce(partial(calculate, n, "add"), parts, start)
        a, b = _scaled(n, a, a_scale, 1, kind), _scaled(n, b, b_scale, 0, kind)
    kind, shape = _sum_type(a.type), (a.shape[0], b.shape[-1])
    is_plain = len(a.shape) == len(b.shape) == 2 and a.type == b.type != BOOL and shape_of(start) in (shape, ())
    if is_plain and promote(type_of(start), kind) == kind:
        n.allow(shape)
        return _product(s, a, b, start)
    return calculate(n, "add", start, matmul(s, a, b))


def _require_scales(a: Tile, b: Tile, a_scale: Value, b_scale: Value) -> None:
    if len(a.shape) != 2 or len(b.shape) != 2:
        raise CompileError("a product with scales takes 2-D tiles", remedy="Index or reshape them first.")
    for name, factor, scale, axis in (("a_scale", a, a_scale, 1), ("b_scale", b, b_scale, 0)):
        shape, depth, across = shape_of(scale), factor.shape[axis], factor.shape[1 - axis]
        if scale is not None and (len(shape) != 2 or shape[1 - axis] not in (1, across) or depth % shape[axis]):
            wanted = f"({across}, {depth} / block)" if axis else f"({depth} / block, {across})"
            problem = f"{name} is {describe(scale)}, which does not fit a factor of shape {factor.shape}"
            raise CompileError(problem, remedy=f"Give it the shape {wanted}.")


def _significant_bits(dtype: DType) -> int:
    """How many a factor of this type can add to a product's."""
    return 0 if dtype is F8E8M0 else FORMATS[dtype].fraction + 1 if dtype.is_float else dtype.bits


def _scaled_type(n: Numbers, *pairs: tuple[Value, Value]) -> NumberType:
    """bf16, if that holds each factor times its scale exactly."""
    held = [[n.held_as(type_of(one), from_host=False) for one in pair if one is not None] for pair in pairs]
    if all(sum(map(_significant_bits, pair)) <= _significant_bits(BF16) for pair in held):
        return typed(BF16)
    return promote_all([typed(F32), *(typed(dtype) for pair in held for dtype in pair if dtype.bits >= 32)])


def _scaled(n: Numbers, factor: Tile, scale: Value, axis: int, kind: NumberType) -> Value:
    if scale is None:
        return n.cast(factor, kind)
    blocks, apart = scale.shape[axis], (*scale.shape[: axis + 1], 1, *scale.shape[axis + 1 :])
    split = (*factor.shape[:axis], blocks, factor.shape[axis] // blocks, *factor.shape[axis + 1 :])
    repeated = n.cast(scale, kind)
    if blocks > 1:
        repeated = reshape(n, n.broadcast(reshape(n, repeated, apart), split), factor.shape)
    return calculate(n, "mul", n.cast(factor, kind), repeated)


def _whole_blocks(a: Tile, b: Tile, a_scale: Value, b_scale: Value) -> int:
    """How many blocks there are, if each is a product that matrix instructions take as it is. Otherwise 0."""
    counts = {scale.shape[axis] for scale, axis in ((a_scale, 1), (b_scale, 0)) if scale is not None}
    is_narrow = a.type == b.type != BOOL and a.type.dtype is not _sum_type(a.type).dtype
    return min(counts) if is_narrow and len(counts) == 1 and a.shape[1] % (min(counts) * MATRIX_DEPTH) == 0 else 0


def _block_product(s: Stage, a: Tile, b: Tile, a_scale: Value, b_scale: Value, block: int, blocks: int) -> Value:
    n, depth = s.n, a.shape[1] // blocks
    inner, kind = range(block * depth, (block + 1) * depth), _scaled_type(n, (a, a_scale), (b, b_scale))
    result = n.cast(matmul(s, sliced(n, a, 1, inner), sliced(n, b, 0, inner)), kind)
    for scale, axis in ((a_scale, 1), (b_scale, 0)):
        if scale is not None:
            result = calculate(n, "mul", result, n.cast(sliced(n, scale, axis, range(block, block + 1)), kind))
    return result

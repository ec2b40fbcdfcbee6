"""Division of many lanes by a few divisors, which can share their reciprocals."""

from functools import reduce

from xdsl.ir import SSAValue

from ....core.dtypes import F32, U32
from ....core.scalars import Term
from ....core.targets import Target
from ....dialects import kir, tile
from ....dialects.kir import Builder
from ..digits import layout_of


def has_few_divisors(op: kir.ScalarOp, target: Target) -> bool:
    if ("fma", F32, F32) not in target.native:
        return False
    if op.row.name != "div" or kir.dtype_of(op.result) is not F32 or not kir.is_tile(op.result):
        return False
    is_long = layout_of(kir.tiling_of(op.result)).count >= 8
    return is_long and isinstance(op.operands[1].owner, tile.BroadcastOp | kir.PackOp)


def divide_by_few(b: Builder, x: Term, y: Term, target: Target) -> SSAValue:
    """One correction rounds the quotient correctly (Brisebarre, Muller and Raina, 2004),
    while nothing comes near the ends of the range.
    """
    ops = x.ops
    inverse = 1.0 / y

    def corrected() -> kir.Values:
        guess = ops.mul_unfused(x, inverse)
        return [ops.fma(-ops.fma(y, guess, -x), inverse, guess).raw]

    def extreme(row: str, term: Term) -> Term:
        lanes = [b.pick_one(term.raw, lane) for lane in range(kir.lanes_of(term.raw) or 1)]
        return b.term(reduce(lambda one, other: b.scalar(row, one, other), lanes))

    # Without its sign and less one, a zero's bits are the greatest of all.
    is_usual = extreme("min", (sizes := x.bitcast(U32) * 2) - 1) >= 27 << 24
    if ("max", F32, F32) in target.native:
        is_usual &= extreme("max", abs(x)) <= 2.0**100
    else:
        is_usual &= extreme("max", sizes) <= 227 << 24
    is_usual = is_usual & b.term(b.not_(b.any((~((y >= 2.0**-24) & (y <= 2.0**24))).raw)))
    return b.if_(is_usual.raw, corrected, lambda: [(x / y).raw])[0]

"""Keep an accumulator in cooperative matrices for as long as only products touch it.

Needs layouts. Which lane holds which element of such a matrix is hidden, so a tile enters and leaves one through shared
memory. Leaves every product by them adding to a `tile.sums`, with no such trip between two products or two rounds.

    %r = for (%t = %zeros) { yield (product .., %t) }   ->   put %s, %zeros;  for { product .., %s };  %r = take %s
"""

from dataclasses import dataclass

from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import Rewriter

from ...core.dtypes import I32
from ...dialects import kir, tile
from ...dialects.kir import Builder
from ..base import KernelPass, find
from ..prune import prune
from .regions import block_of, step


@dataclass(frozen=True)
class KeepSums(KernelPass):
    name = "keep-sums"

    def run(self, kernel: kir.KernelOp) -> None:
        if not (products := [op for op in find(kernel, tile.ProductOp) if op.atom == "matrix"]):
            return
        for op in products:
            top, b = Builder.at_start(kernel.body, op.location), Builder.before(op)
            factor = tile.ring_of(op.operands[0]).home.dtype
            (sums,) = step(top, tile.SumsOp, (), kir.value_type(I32), *op.unit, factor.name).results
            step(b, tile.PutOp, [sums, op.accumulator], None)
            step(b, tile.ProductOp, [*op.operands[:-1], sums], sums.type, *op.details)
            kir.replace(op, step(b, tile.TakeOp, [sums], op.results[0].type).results)
        while sum(_joined(op) or _hoisted(op) for op in find(kernel, tile.PutOp)):
            prune(kernel)


def _taken(value: SSAValue, user: Operation) -> tile.TakeOp | None:
    """The op that makes the value, if it does so for this one use alone, and once for each time."""
    is_private = value.has_one_use() and block_of(value) is user.parent
    return value.owner if isinstance(value.owner, tile.TakeOp) and is_private else None


def _joined(put: tile.PutOp) -> bool:
    sums, value = put.operands
    if (take := _taken(value, put)) is None:
        return False
    earlier, declared = take.operands[0], sums.owner
    assert isinstance(declared, tile.SumsOp) and isinstance(earlier.owner, tile.SumsOp)
    if declared.details != earlier.owner.details:
        return False
    kir.replace(put)
    Rewriter.erase_op(take)
    kir.replace(declared, [earlier])
    return True


def _hoisted(put: tile.PutOp) -> bool:
    (sums, value), loop = put.operands, put.parent_op()
    if not isinstance(loop, kir.ForOp) or value not in loop.carried or not value.has_one_use():
        return False
    place, end = loop.carried.index(value), kir.terminator(loop.body)
    take = _taken(loop.following[place], end)
    if take is None or take.operands[0] is not sums:
        return False
    assert loop.parent is not None
    step(Builder(loop.parent, put.location, loop), tile.PutOp, [sums, loop.initial[place]], None)
    after = step(Builder(loop.parent, take.location, loop.next_op), tile.TakeOp, [sums], value.type)
    loop.results[place].replace_all_uses_with(after.results[0])
    kir.replace(put)
    kir.replace(take, [value])
    return True

"""Let products add to their accumulators, and slices of loads load no more than they need.

Needs structured kir.

    add %acc, (mma %a, %b, 0)   ->   mma %a, %b, %acc
    slice (load x[..])          ->   load x[..], of the slice alone
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeGuard

from xdsl.ir import SSAValue

from ...core.layouts import Shape
from ...dialects import kir, tile
from ...dialects.kir import Builder, constant_of, dtype_of, shape_of
from ..base import KernelPass, find
from ..prune import prune
from .digits import kept_axes


@dataclass(frozen=True)
class FoldTiles(KernelPass):
    name = "fold-tiles"

    def run(self, kernel: kir.KernelOp) -> None:
        for product in find(kernel, tile.MmaOp):
            _accumulate(product)
        for op in find(kernel, tile.SliceOp):
            if _is_loaded(op.source) and all(isinstance(use.operation, tile.SliceOp) for use in op.source.uses):
                sides = zip(op.firsts, op.steps, shape_of(op.result), strict=True)
                ranges = [range(first, first + count * step, step) for first, step, count in sides]
                kir.replace(op, [part_of(Builder.before(op), op.source, ranges)])
        prune(kernel)


def _accumulate(product: tile.MmaOp) -> None:
    total = product.result.get_user_of_unique_use()
    if constant_of(product.accumulator) != 0 or not isinstance(total, kir.ScalarOp) or total.row.name != "add":
        return
    # In a deeper block, the product would be repeated in every round.
    if total.parent is product.parent:
        b, other = Builder.before(total), total.operands[total.operands[0] is product.result]
        b.location = product.location
        kir.replace(total, [tile.Tiles(b).mma(product.a, product.b, other, product.tf32)])


def is_rearranged(op: object) -> bool:
    """Whether it only reorders axes, or adds and drops those of length 1."""
    if isinstance(op, tile.ReshapeOp):
        return kept_axes(shape_of(op.source), shape_of(op.result)) is not None
    return isinstance(op, tile.TransposeOp)


def source_axes(op: tile.ViewOp) -> Sequence[int | None]:
    """For each axis of a rearranged tile, its source's, or None for a new one."""
    found = op.numbers if isinstance(op, tile.TransposeOp) else kept_axes(shape_of(op.source), shape_of(op.result))
    assert found is not None
    return found


def merged_axes(op: object) -> list[Shape] | None:
    """If it only reorders or merges axes, its source's long axes for each of its own, slowest first."""
    if not isinstance(op, tile.TransposeOp | tile.ReshapeOp):
        return None
    old = shape_of(op.source)
    if isinstance(op, tile.TransposeOp):
        return [(axis,) * (old[axis] > 1) for axis in op.numbers]
    long, groups = (axis for axis, length in enumerate(old) if length > 1), list[Shape]()
    for length in shape_of(op.result):
        group: Shape = ()
        while (reached := math.prod(old[axis] for axis in group)) < length:
            group += (next(long),)
        if reached > length:
            return None
        groups.append(group)
    return groups


def is_merged(op: object) -> TypeGuard[tile.ViewOp]:
    return merged_axes(op) is not None


def _is_loaded(value: SSAValue) -> bool:
    while is_rearranged(op := value.owner):
        assert isinstance(op, tile.ViewOp)
        value = op.source
    return isinstance(op, tile.LoadOp) and not kir.is_written(op.base)


def _source_ranges(op: tile.ViewOp, ranges: Sequence[range]) -> list[range] | None:
    """None if the slice cuts an axis that is several of the source's."""
    inner = list(map(range, shape_of(op.source)))
    for group, one, length in zip(merged_axes(op) or (), ranges, shape_of(op.result), strict=True):
        if len(group) == 1:
            inner[group[0]] = one
        elif group and one != range(length):
            return None
    return inner


def part_of(b: Builder, value: SSAValue, ranges: Sequence[range], depth: int = 8) -> SSAValue:
    """A slice of a tile, computed from slices of what it is made of wherever that needs no more than loading again."""
    op, tiles, shape = value.owner, tile.Tiles(b), tuple(map(len, ranges))
    if isinstance(op, tile.LoadOp) and not kir.is_written(op.base):
        spans = [
            span._replace(
                first=b.scalar("add", span.first, b.scalar("mul", span.step, one.start)),
                step=b.scalar("mul", span.step, one.step),
            )
            for span, one in zip(op.spans, ranges, strict=True)
        ]
        return tiles.load(op.base, spans, shape, op.value, op.mask, op.mode)
    if is_merged(op) and (inner := _source_ranges(op, ranges)):
        part = part_of(b, op.source, inner, depth)
        return tiles.transpose(part, op.numbers) if isinstance(op, tile.TransposeOp) else tiles.reshape(part, shape)
    if isinstance(op, tile.BroadcastOp):
        inner = [one if length > 1 else range(1) for one, length in zip(ranges, shape_of(op.source), strict=True)]
        return tiles.broadcast(part_of(b, op.source, inner, depth), shape)
    if isinstance(op, kir.ScalarOp) and depth and value.has_one_use():
        parts = [part_of(b, operand, ranges, depth - 1) for operand in op.operands]
        return b.scalar(op.row.name, *parts, to=dtype_of(value))
    return tiles.slice(value, ranges)


def remade(b: Builder, value: SSAValue) -> SSAValue:
    """The whole of a loaded tile, loaded again."""
    return part_of(b, value, list(map(range, shape_of(value))))

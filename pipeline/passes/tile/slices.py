"""Turn a deep product by FMA or cooperative matrices into a loop over slices of K, which `preload` can overlap.

Needs structured kir with its warps chosen. It serves factors that are loaded, or computed from loads element by
element. A loop that does nothing but add up such products takes the slices as rounds of its own.

    for %k = 0 to %n step 64 { mma (load a[.., %k] : 128x64), .. }
        ->   for %j = 0 to 4 * cdiv(%n, 64) { mma (load a[.., 64 * (%j / 4) + 16 * (%j % 4)] : 128x16), .. }
"""

import math
from dataclasses import dataclass

from xdsl.ir import Operation, SSAValue

from ...core.dtypes import I64
from ...dialects import kir, tile
from ...dialects.kir import Builder, dtype_of, shape_of
from ..analysis.ranges import Ranges
from ..base import TargetPass
from ..prune import prune
from .atoms import PLAIN, A, B
from .digits import WARP, round_up
from .fold import merged_axes
from .plans import SHALLOW, Plan, fit, plans_of
from .regions import block_of, counted_loop, is_in_loop

_FAR = 1 << 40
"""No loop gets through so many rounds of products, and with its bounds within this no count overflows."""

_DEEPEST_RECIPE = 16


@dataclass(frozen=True)
class SliceProducts(TargetPass):
    name = "slice-products"

    def run(self, kernel: kir.KernelOp) -> None:
        plans = plans_of(kernel, self.target)
        if not (chosen := [plan for plan in plans if _can_slice(plan)]):
            return
        for plan in chosen:
            plan.is_rolled = True
            if all(block_of(factor) is plan.op.parent for factor in (plan.op.a, plan.op.b)):
                plan.depth = min(plan.depth, _preloaded_depth(plan, WARP * kernel.launch.warps))
                if plan.depth < plan.length or is_in_loop(plan.op):
                    # Cooperative matrices get through a slice so soon that a deep one is worth more than a second.
                    plan.slots = min(kernel.launch.stages or (1 if plan.matrix else 2), 2)
        fit(plans, kernel, self.target)
        depths = {plan.op: _even_depth(plan) for plan in chosen}
        for loop in dict.fromkeys(counted_loop(op.parent_op()) for op in list(depths)):
            products = _summed_by(loop) if loop else []
            if loop and products and all(op in depths for op in products):
                depth = min(depths[op] for op in products)
                if all(depth % plan.step == 0 for plan in chosen if plan.op in products):
                    _lengthen(loop, products, depth, Ranges(kernel))
                    depths = {op: own for op, own in depths.items() if op not in products}
        for op, depth in depths.items():
            _roll(op, depth)
        prune(kernel)


def _can_slice(plan: Plan) -> bool:
    is_even = plan.atom in PLAIN and plan.length % plan.step == 0
    return is_even and _is_sliceable(plan.op.a, A.summed) and _is_sliceable(plan.op.b, B.summed)


def _preloaded_depth(plan: Plan, threads: int) -> int:
    """As much as the registers can hold while the last slice is multiplied. With few sums, two blocks share them."""
    words = 16 if plan.atom == "fma" and plan.sums.count <= 64 else 32
    most = 4 * words * threads // (sum(shape_of(plan.op.result)) * dtype_of(plan.op.a).size)
    return round_up(1 << max(most, SHALLOW).bit_length() - 1, plan.step)


def _even_depth(plan: Plan) -> int:
    """One that divides K, in runs of 4 if it can. All of K if such slices would be thin, and few would do unrolled."""
    if plan.depth >= plan.length:
        return plan.length
    even = [depth for depth in range(plan.step, plan.depth + 1, plan.step) if plan.length % depth == 0]
    best = max(even, key=lambda depth: depth * math.gcd(depth, 4))
    return best if 4 * best >= plan.depth or plan.length > 8 * plan.depth else plan.length


def _parts(op: object, axis: int) -> list[tuple[SSAValue, int | None]] | None:
    """The tiles from whose slices an op makes its own, each with its axis, or None for one that is needed whole."""
    if isinstance(op, tile.BroadcastOp):
        return [(op.source, axis if shape_of(op.source)[axis] > 1 else None)]
    if isinstance(op, tile.ViewOp):
        groups = merged_axes(op)
        return [(op.source, next(iter(groups[axis]), None))] if groups and len(groups[axis]) < 2 else None
    if isinstance(op, kir.ScalarOp):
        return [(operand, axis) for operand in op.operands]
    is_leaf = isinstance(op, kir.ConstOp | kir.PackOp) or (isinstance(op, tile.LoadOp) and not kir.is_written(op.base))
    return [] if is_leaf else None


def _is_sliceable(value: SSAValue, axis: int) -> bool:
    pending, seen = [(value, axis)], set[tuple[SSAValue, int]]()
    while pending and len(seen) <= _DEEPEST_RECIPE:
        seen.add(item := pending.pop())
        if (parts := _parts(item[0].owner, item[1])) is None:
            return False
        pending += [(part, along) for part, along in parts if along is not None and (part, along) not in seen]
    return len(seen) <= _DEEPEST_RECIPE


class _Slice:
    """So many elements along K, from one that is known only at run time."""

    def __init__(self, first: SSAValue, depth: int) -> None:
        self.first, self.depth, self.made = first, depth, dict[tuple[SSAValue, int], SSAValue]()

    def product(self, b: Builder, op: tile.MmaOp, total: SSAValue) -> SSAValue:
        factors = self.of(b, op.a, A.summed), self.of(b, op.b, B.summed)
        b.location = op.location
        return tile.Tiles(b).mma(*factors, total, op.tf32)

    def of(self, b: Builder, value: SSAValue, axis: int) -> SSAValue:
        if (value, axis) not in self.made:
            op = value.owner
            assert isinstance(op, Operation)
            parts = [part if along is None else self.of(b, part, along) for part, along in _parts(op, axis) or ()]
            operands, shape, b.location = parts or list(op.operands), list(shape_of(value)), op.location
            if isinstance(op, tile.LoadOp):
                span = op.spans[axis]
                operands[1 + 4 * axis] = b.scalar("add", span.first, b.scalar("mul", span.step, self.first))
            shape[axis] = self.depth
            sliced = kir.value_type(dtype_of(value), kir.Tiling(shape))
            self.made[value, axis] = b.create(type(op), operands, [sliced], dict(op.properties)).results[0]
        return self.made[value, axis]


def _roll(op: tile.MmaOp, depth: int) -> None:
    b, length = Builder.before(op), shape_of(op.a)[1]
    if depth < length:
        bounds = [b.const(number, I64) for number in (0, length, depth)]
        kir.replace(op, b.for_(bounds, [op.accumulator], lambda k, total: [_Slice(k, depth).product(b, op, total)]))


def _summed_by(loop: kir.ForOp) -> list[tile.MmaOp]:
    """Its products, if each adds to a carried tile, all over one K, and the rest of a round can be repeated."""
    *ops, _ = loop.body.ops
    products = [op for op in ops if isinstance(op, tile.MmaOp)]
    is_repeatable = all(
        not kir.is_written(op.base)
        if isinstance(op, kir.LoadOp | tile.LoadOp)
        else isinstance(op, kir.ValueOp | kir.CheckOp | kir.RemarkOp)
        for op in ops
    )
    chains = {(op.accumulator, op.result) for op in products if op.accumulator.has_one_use() & op.result.has_one_use()}
    is_summed = len(chains) == len(products) and chains == set(zip(loop.carried, loop.following, strict=True))
    is_alike = len({shape_of(op.a)[1] for op in products}) == 1 and dtype_of(loop.counter) is I64
    return products if is_repeatable and is_summed and is_alike else []


def _lengthen(loop: kir.ForOp, products: list[tile.MmaOp], depth: int, ranges: Ranges) -> None:
    (start, stop, stride), count = loop.bounds, shape_of(products[0].a)[1] // depth
    if count == 1 or not ranges.within(start, (-_FAR, _FAR), loop):
        for op in products:
            _roll(op, depth)
        return
    b, step = Builder.before(loop), int(kir.constant_of(stride) or 1)
    if not ranges.within(stop, (I64.min, _FAR), loop):
        stop = b.scalar("min", stop, _FAR * min(step + 1, 1 << 20))
    distance = b.scalar("sub", b.scalar("max", stop, start), start)
    rounds = b.scalar("floordiv", b.scalar("add", distance, step - 1), step)
    loop.operands = [b.const(0, I64), b.scalar("mul", rounds, count), b.const(1, I64), *loop.initial]
    b, number, uses = Builder.at_start(loop.body, loop.location), loop.counter, list(loop.counter.uses)
    whole, part = b.scalar("floordiv", number, count), b.scalar("mod", number, count)
    counter, current = b.scalar("add", start, b.scalar("mul", whole, step)), _Slice(b.scalar("mul", part, depth), depth)
    for use in uses:
        use.operation.operands[use.index] = counter
    for op in products:
        kir.replace(op, [current.product(Builder.before(op), op, op.accumulator)])

"""A product, by each of the atoms."""

import numpy as np
from xdsl.ir import Operation, SSAValue

from ....core.dtypes import F64, U32, U64
from ....core.layouts import Layout, offsets
from ....dialects import kir, nv, tile
from ....dialects.kir import Builder, dtype_of
from ...analysis.dependence import sources
from ...base import find, walk
from ..atoms import A, B, Factor, M, N, group_columns, step_of
from ..digits import LANE_BITS, layout_of, resized
from ..regions import Mapping, block_of, copy
from . import homes
from .crew import Crew
from .homes import Slot

_SWIZZLE_MODES = {128: 1, 64: 2, 32: 3}

_UNROLLED, _MOST_STEPS = 1024, 8
"""The FMAs that a kernel's products may write out between them, and the steps along K of any one."""


def unrolled_steps(kernel: kir.KernelOp) -> int:
    """How many steps along K each product by FMA may write out."""
    totals = [op.results[0] for op in find(kernel, tile.ProductOp) if op.atom == "fma"]
    # Wider numbers may take many instructions each.
    each = sum(layout_of(kir.tiling_of(total)).count * (1 if dtype_of(total).bits <= 32 else 8) for total in totals)
    return min(max(_UNROLLED // max(each, 1), 1), _MOST_STEPS)


def by_fma(crew: Crew, a: Slot, second: Slot, total: SSAValue, sums: Layout, most: int) -> SSAValue:
    """Each step along K multiplies the thread's part of a column by its part of a row, `most` steps to a round."""
    b, dtype, reach, depth = crew.b, dtype_of(total), (sums.reach(M), sums.reach(N)), second.home.rows
    # With no loop in their way, assemblers sink the next slice's loads to their use.
    steps = next(count for count in range(min(most, max(depth // 2, 4)), 0, -1) if depth % count == 0)

    def one_step(first: SSAValue, k: int, total: SSAValue) -> SSAValue:
        sides = []
        for factor, slot in ((A, a), (B, second)):
            layout = resized(sums, reach, factor.shape(reach[factor.kept], 1))
            start = b.scalar("add", slot.start, b.scalar("mul", first, slot.home.columns * slot.home.dtype.size))
            line = homes.read(crew, Slot(slot.home, start, slot.region), layout, factor.shape(0, k))
            held = offsets(layout.registers, factor.kept).tolist()
            sides.append(b.pick([line], map(held.index, offsets(sums.registers, factor.kept).tolist())))
        fused = "fma" if ("fma", dtype, dtype) in crew.target.native else "mul_add"
        return b.scalar(fused, *sides, total) if dtype.is_float else b.scalar("add", b.scalar("mul", *sides), total)

    def one_round(first: SSAValue, total: SSAValue) -> kir.Values:
        for k in range(steps):
            total = one_step(first, k, total)
        return [total]

    if steps == depth:
        return one_round(crew.i32(0), total)[0]
    return b.for_([crew.i32(0), crew.i32(depth), crew.i32(steps)], [total], one_round)[0]


def _parts(crew: Crew, vector: SSAValue, size: int) -> list[SSAValue]:
    return [crew.b.pick([vector], range(first, first + size)) for first in range(0, kir.lanes_of(vector) or 1, size)]


def _ranks(sums: Layout, axis: int, every: int) -> list[int]:
    """For each instruction, the number of its rows, or of its columns, among the thread's."""
    ranks: list[int] = np.unique(offsets(sums.registers, axis)[::every], return_inverse=True)[1].tolist()
    return ranks


def sink_last_step(total: SSAValue, end: Builder) -> None:
    """Move the last mma.syncs of a sum that is only carried to the end of its round, past the barrier."""
    if isinstance(whole := total.owner, kir.PickOp) and whole.parent is end.block:
        for op in (*(part.owner for part in whole.operands), whole):
            assert isinstance(op, Operation)
            end.insert(end.block.detach_op(op))


def early_reader(loop: kir.ForOp) -> tile.ProductOp | None:
    """The product that starts its rounds, if that is an mma.sync of slots that were prefetched, or filled before it."""
    first = next((op for op in walk(loop) if isinstance(op, tile.ProductOp | tile.ReadOp)), None)
    if not isinstance(first, tile.ProductOp) or first.atom != "mma" or first.parent is not loop.body:
        return None
    changing = [(ring, ticket) for ring, ticket in first.slots if block_of(ticket) is loop.body]
    is_prefetched = all(t in loop.carried and tile.ring_of(r).engine == "async" for r, t in changing)
    return first if changing and is_prefetched else None


def read_early(loop: kir.ForOp, total: SSAValue) -> None:
    """Read the factors of a round's first mma.syncs in the round before, just after the barrier that fills their slots.

    Otherwise every warp waits for them at once. The loop and that product's total are the lowered ones, and nothing
    uses the last round's reads.
    """
    body, own = list(loop.body.ops), sources([total], known=loop.body.args)
    first = next(place for place, op in enumerate(body) if op.name == "nv.mma")
    # A product of one step may have sunk whole, past the reads of slots that this round has yet to fill.
    reads = [op for op in body[:first] if op.name == "nv.ldmatrix" and op.results[0] in own]
    needed = sources([op.operands[0] for op in reads], known=loop.body.args)
    recipe = [op for op in body if op in reads or not needed.isdisjoint(op.results)]
    barrier = next(op for op in reversed(body) if isinstance(op, kir.BarrierOp))
    before = Mapping(zip(loop.carried, loop.initial, strict=True))
    after = Mapping(zip(loop.carried, loop.following, strict=True))
    copy(Builder.before(loop), recipe, before)
    copy(Builder(loop.body, barrier.location, barrier.next_op), recipe, after)
    for op in reads:
        (words,) = op.results
        kir.add_operands(loop, before[words])
        kir.add_operands(kir.terminator(loop.body), after[words])
        kir.add_result(loop, words.type)
        kir.replace(op, [loop.body.insert_arg(words.type, len(loop.body.args))])


def by_mma(crew: Crew, a: Slot | SSAValue, second: Slot, total: SSAValue, sums: Layout) -> SSAValue:
    b, dtype = crew.b, second.home.dtype
    depth, step = second.home.shape[0], step_of("mma", dtype)
    totals, steps = _parts(crew, total, 4), depth // step

    def operands(fragment: SSAValue, size: int) -> list[SSAValue]:
        return _parts(crew, fragment, size // 2) if dtype is F64 else _parts(crew, b.repack(fragment, U32), size)

    def words(factor: Factor, slot: Slot, k: int, size: int) -> list[SSAValue]:
        return operands(homes.read(crew, slot, factor.fragment(sums, dtype, 1), factor.shape(0, k * step)), size)

    held = [] if isinstance(a, Slot) else operands(a, 4)
    for k in range(steps):
        rows, columns = words(A, a, k, 4) if isinstance(a, Slot) else held[k::steps], words(B, second, k, 2)
        for at, (m, n) in enumerate(zip(_ranks(sums, M, 4), _ranks(sums, N, 4), strict=True)):
            (totals[at],) = nv.issue(
                b, "mma", rows[m], columns[n], totals[at], details=(dtype.name,), gives=totals[at].type
            )
    return b.pick(totals)


class _Descriptors:
    """Where a wgmma finds a factor: its address, the distances between panels and between 8 rows, and its swizzle."""

    def __init__(self, crew: Crew, factor: Factor, slot: Slot, sums: Layout) -> None:
        b, home = crew.b, slot.home
        self.b, self.factor, self.home, self.is_transposed = b, factor, home, int(home.inner == factor.kept)
        # A group's first warp speaks for it.
        warps = sums.threads[LANE_BITS:]
        weights = [self.bytes(d.stride, 0) * (d.axis == factor.kept and at >= 2) for at, d in enumerate(warps)]
        own = b.scalar("add", crew.weigh(warps, weights, crew.warp), slot.region.start)
        address = b.cast(crew.address(b.scalar("add", slot.start, own)), U32)
        panels = home.rows * home.width if self.is_transposed else 16
        self.low = b.scalar("or", b.scalar("shr", b.scalar("and", address, (1 << 18) - 1), 4), panels >> 4 << 16)
        self.high = (_SWIZZLE_MODES[home.width] << 30 | 8 * home.width >> 4) << 32

    def bytes(self, kept: int, k: int) -> int:
        return int(self.home.plain(self.factor.shape(kept, k))) * self.home.dtype.size

    def at(self, kept: int, k: int) -> SSAValue:
        low = self.b.scalar("add", self.low, self.bytes(kept, k) >> 4)
        return self.b.scalar("or", self.b.cast(low, U64), self.high)


def by_wgmma(crew: Crew, a: Slot | SSAValue, second: Slot, total: SSAValue, sums: Layout) -> SSAValue:
    b, dtype, count = crew.b, second.home.dtype, group_columns(sums) // 2
    depth, step = second.home.shape[0], step_of("wgmma", dtype)
    rows = _Descriptors(crew, A, a, sums) if isinstance(a, Slot) else None
    columns, is_zero = _Descriptors(crew, B, second, sums), kir.constant_of(total) == 0
    ready = list(
        nv.issue(b, "wgmma_fence", *[total] * (not is_zero), *([] if isinstance(a, Slot) else [b.repack(a, U32)]))
    )
    held = [] if rows else _parts(crew, ready.pop(), 4)
    totals = [[part] for part in _parts(crew, ready[0], count)] if ready else [[]] * (sums.count // count)
    firsts = [offsets(sums.registers, axis)[::count].tolist() for axis in (M, N)]
    details, gives = (
        (dtype.name, rows.is_transposed if rows else 0, columns.is_transposed),
        kir.value_type(dtype_of(total), count),
    )
    for k in range(0, depth, step):
        for at, (rank, m, n) in enumerate(zip(_ranks(sums, M, count), *firsts, strict=True)):
            first = rows.at(m, k) if rows else held[(rank * depth + k) // step]
            totals[at] = list(nv.issue(b, "wgmma", first, columns.at(n, k), *totals[at], details=details, gives=gives))
    nv.issue(b, "wgmma_commit")
    return b.pick([part for (part,) in totals])


ATOMS = {"mma": by_mma, "wgmma": by_wgmma}

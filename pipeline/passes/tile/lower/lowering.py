"""Replace each tile by the vector of one thread's share of it.

Needs a block kernel with layouts and placed rings. Leaves no tile, and no op of that dialect.

    add %a, %b : !kir.tile<16x8xf32, registers [(2, 1, 1), (2, 0, 8)] threads [..]>   ->   add %a, %b : vector<4xf32>
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from xdsl.ir import Attribute, Block, Operation, SSAValue

from ....core.dtypes import I32
from ....core.specialization import ALIGNMENT
from ....dialects import kir, nv, tile
from ....dialects.kir import Tiling, dtype_of, is_tile, terminator, tiling_of
from ...base import TargetPass, contains, find, walk
from ..digits import WARP, layout_of, relabelled
from ..regions import Mapping
from ..space import arena_end, arena_limit
from ..windows import Windows
from . import accesses, homes, moves, products, reductions
from .copies import Rings
from .crew import Crew
from .division import divide_by_few, has_few_divisors
from .matrices import Sums, delay_products


@dataclass(frozen=True)
class LowerTiles(TargetPass):
    name = "lower-tiles"

    def run(self, kernel: kir.KernelOp) -> None:
        if not any(map(tile.touches_tiles, walk(kernel))):
            return
        old, scratch = list(kernel.body.ops)[:-1], range(arena_end(kernel), arena_limit(kernel, self.target))
        _Lowerer(Crew(kernel, self.target, scratch)).kernel(old)
        for op in old:
            op.detach()
            op.drop_all_references()


def _type(value: SSAValue) -> Attribute:
    return kir.value_type(dtype_of(value), layout_of(tiling_of(value)).count) if is_tile(value) else value.type


class _Lowerer:
    def __init__(self, crew: Crew) -> None:
        self.crew, self.b, self.windows = crew, crew.b, Windows(crew.kernel)
        self.values: Mapping = {}
        self.rings = Rings(crew, self.lowered)
        self.steps, self.sums = products.unrolled_steps(crew.kernel), dict[SSAValue, Sums]()
        self.printer: SSAValue | None = None
        """Inside a map, whether this thread speaks for its elements."""

    def lowered(self, values: Sequence[SSAValue]) -> kir.Values:
        return [self.values.get(value, value) for value in values]

    def kernel(self, ops: Sequence[Operation]) -> None:
        self.rings.set_up([op for op in ops if isinstance(op, tile.RingOp)])
        self.sequence(ops)
        if any(contains(op, tile.SendOp) for op in ops):
            # Shared memory must outlast the copies that read it.
            nv.issue(self.b, "store_wait", details=(0,))
        if self.crew.kernel.launch.paired:
            # And its barriers must outlast the other block's arrivals.
            nv.issue(self.b, "sync_pair")

    def sequence(self, ops: Sequence[Operation]) -> None:
        for op in ops:
            self.b.location = op.location
            is_unheld = any(is_tile(value) and tiling_of(value).layout is None for value in op.results)
            if not is_unheld and not isinstance(op, tile.RingOp):
                self.values.update(zip(op.results, self.op(op, self.lowered(op.operands)), strict=True))

    def block(self, block: Block, *arguments: SSAValue) -> kir.Values:
        self.values.update(zip(block.args, arguments, strict=True))
        location = self.b.location
        self.sequence(list(block.ops)[:-1])
        for value in terminator(block).operands:
            if isinstance(op := value.owner, tile.ProductOp) and op.atom == "mma" and value.has_one_use():
                products.sink_last_step(self.values[value], self.b)
        # Narrower warps are mostly lavapipe's, which takes minutes to compile products that pass a barrier.
        if self.crew.target.warp_size >= WARP and any(isinstance(op, tile.StageOp) and op.is_early for op in block.ops):
            delay_products(self.b)
        self.b.location = location
        return self.lowered(terminator(block).operands)

    def op(self, op: Operation, operands: kir.Values) -> kir.Values:
        b = self.b
        match op:
            case kir.IfOp():
                return b.if_(operands[0], partial(self.block, op.then), partial(self.block, op.otherwise))
            case kir.WhileOp():
                return b.while_(operands, partial(self.block, op.body))
            case kir.ForOp():
                made = b.for_(operands[:3], operands[3:], partial(self.block, op.body))
                loop = b.anchor.prev_op if b.anchor else b.block.last_op
                assert isinstance(loop, kir.ForOp)
                loop.properties.update(op.properties)
                if first := products.early_reader(op):
                    products.read_early(loop, self.values[first.results[0]])
                return made
            case kir.PrintOp():
                self.crew.when(self.printer, partial(b.report, kir.PrintOp, op.kind, op.message, operands))
                return []
            case tile.StepOp():
                return self.step(op, operands)
            case kir.ScalarOp() if has_few_divisors(op, self.crew.target) and not self.crew.kernel.launch.fast_math:
                return [divide_by_few(b, b.term(operands[0]), b.term(operands[1]), self.crew.target)]
            case kir.ScalarOp() | kir.ConstOp() | kir.PackOp() | kir.ConditionOp():
                pass
            case _ if tile.touches_tiles(op):
                return self.tile_op(op, operands)
        return b.create(type(op), operands, [_type(value) for value in op.results], dict(op.properties)).results

    def tile_op(self, op: Operation, operands: kir.Values) -> kir.Values:
        crew, b = self.crew, self.b
        match op:
            case tile.SendOp():
                self.rings.send(op, operands[1 + 4 * len(op.shape)])
                return []
            case tile.WindowOp():
                self.remark_on(op)
                return accesses.window(crew, op, operands, self.windows.run(op))
            case kir.AccessOp():
                return accesses.scattered(crew, op, operands)
            case tile.IotaOp():
                return [accesses.iota(crew, op)]
            case tile.BelowOp():
                return [accesses.indexes_below(crew, op, operands[0])]
            case tile.ViewOp() | tile.ConcatOp():
                if moves.scratch_wanted(op, crew.target) > 16 * WARP * ALIGNMENT:
                    b.remark("this tile changes its layout through shared memory")
                return [moves.move(crew, operands, *moves.sides_of(op))]
            case tile.ReduceOp():
                return [reductions.reduce(crew, op, operands[0])]
            case tile.ScanOp():
                return [reductions.scan(crew, op, operands[0])]
            case tile.FromThreadsOp():
                return [b.pick(operands)]
            case tile.ToThreadsOp():
                return [b.pick_one(operands[0], 0)]
            case tile.ItemOp():
                source = tiling_of(op.source)
                everywhere = Tiling((1,), relabelled(layout_of(source), [None]))
                return [
                    b.pick_one(moves.move(crew, operands, (moves.Side.plain(source),), moves.Side.plain(everywhere)), 0)
                ]
        assert isinstance(op, tile.MapOp)
        return self.map(op, operands)

    def remark_on(self, op: tile.WindowOp) -> None:
        is_large = layout_of(tiling_of(op.value if op.writes else op.results[0])).count >= 4
        if is_large and op.memory.space == "global" and (why := self.windows.why_not_whole_runs(op)):
            self.b.remark(f"this tile moves in accesses of under {ALIGNMENT} bytes, because {why}")

    def step(self, op: tile.StepOp, operands: kir.Values) -> kir.Values:
        rings = self.rings
        match op:
            case tile.NextOp():
                return [rings.next(op)]
            case tile.StageOp():
                rings.stage(op)
            case tile.AcquireOp():
                rings.acquire(op)
            case tile.ReleaseOp():
                rings.release(op)
            case tile.ReadOp():
                return [homes.read(self.crew, rings.slot(op.ring, operands[1]), layout_of(tiling_of(op.results[0])))]
            case tile.SumsOp():
                return [self.crew.i32(0)]
            case tile.PutOp():
                handle, value = op.operands
                assert isinstance(handle.owner, tile.SumsOp)
                if handle not in self.sums:
                    self.sums[handle] = Sums(self.crew, value, handle.owner.details)
                self.sums[handle].put(operands[1])
            case tile.TakeOp():
                return [self.sums[op.operands[0]].take()]
            case tile.WaitOp():
                return nv.issue(self.b, "wgmma_wait", *operands, details=op.details)
            case tile.ProductOp():
                *first, second = (rings.slot(tile.ring_of(ring), self.values.get(t, t)) for ring, t in op.slots)
                if op.atom == "matrix":
                    self.sums[op.accumulator].multiply(first[0], second, int(op.details[-1]))
                    return operands[-1:]
                total, sums = operands[-1], layout_of(tiling_of(op.results[0]))
                if op.atom == "fma":
                    return [products.by_fma(self.crew, first[0], second, total, sums, self.steps)]
                return [products.ATOMS[op.atom](self.crew, first[0] if first else operands[0], second, total, sums)]
        return []

    def map(self, op: tile.MapOp, operands: kir.Values) -> kir.Values:
        """A loop over the thread's elements, which local arrays let it index."""
        b, crew, tiling = self.b, self.crew, tiling_of(op.operands[0])
        count, real = layout_of(tiling).count, crew.real(tiling)
        everything = b.numbered(np.arange(count), I32)

        def array(value: SSAValue) -> SSAValue:
            made = b.alloc(kir.TensorType(kir.Memory(dtype_of(value), (count,), "local")))
            b.store(made, [everything], value)
            return made

        inputs, flags = list(map(array, operands)), real and array(real)
        outputs = [array(b.const(0, dtype_of(result), count)) for result in op.results]

        def compute(place: SSAValue) -> None:
            for output, value in zip(
                outputs, self.block(op.body, *(b.load(one, [place]) for one in inputs)), strict=True
            ):
                b.store(output, [place], value)

        self.printer = crew.owns(layout_of(tiling)) if find(op, kir.PrintOp) else None
        bounds = [crew.i32(0), crew.i32(count), crew.i32(1)]
        b.for_(bounds, [], lambda place: crew.when(flags and b.load(flags, [place]), partial(compute, place)))
        self.printer = None
        return [b.load(output, [everything]) for output in outputs]

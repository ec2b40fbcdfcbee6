"""Turn a kernel that runs once for each position into one whose threads each take several, in the lanes of vectors.

Needs buffers, and `kir.while` as the only loop. Leaves a block kernel with a one-axis grid. The shape is cut into
*runs* along one axis, and the runs are numbered densely, so narrow rows waste no threads. A GPU thread takes a run of
one vector, or of single positions if that is not whole. A CPU block loops over a longer run under a mask.

    store y[position], 0   ->   p = 4 * thread;  if p + 3 < n { store y[p], <0, 0, 0, 0> align 16 } else { loop }
"""

from collections.abc import Callable
from dataclasses import dataclass

from xdsl.ir import SSAValue

from ...core import host
from ...core.dtypes import I32
from ...core.host import Expr
from ...core.targets import Target
from ...dialects import kir
from ..base import TargetPass, contains, find
from .grid import cdiv, index_dtype, over, product, unravel
from .plan import GPU_THREADS, Plan, cpu_lanes, gpu_plan, position_shapes, unit_axis
from .rebuild import Mask, Rebuilder
from .shapes import Shape, usually
from .vectorizer import Vectorizer

CPU_RUN = 1024
"""Positions in a CPU block. A kernel with loops takes one vector, as a position may then be worth any time."""

SHORT_ROWS = 3
"""Rows are short if this many fit in a CPU vector."""

Position = dict[int, SSAValue]
Sides = dict[int, Expr | int]
"""A run's length along the axes where that is not 1."""


@dataclass(frozen=True)
class Coarsen(TargetPass):
    name = "coarsen"

    def run(self, kernel: kir.KernelOp) -> None:
        if kernel.launch.block is not None:
            return
        if kernel.launch.rank == 0:
            kernel.relaunch(rank=1, block=(1, 1, 1), grid=(host.const(1),))
            return
        if kernel.launch.tiles:
            _one_each(kernel)
            return
        unit, target = unit_axis(kernel), self.target
        axis = kernel.launch.rank - 1 if unit is None else unit
        if target.threads_are_lanes:
            coarsener = _Coarsener(kernel, target, Plan(axis, cpu_lanes(kernel, target, axis), axis))
            threads, blocks = 1, coarsener.for_cpu(dense=unit is not None)
        else:
            coarsener = _Coarsener(kernel, target, gpu_plan(kernel, target, axis))
            threads, blocks = GPU_THREADS, coarsener.for_gpu()
        coarsener.b.finish()
        kernel.relaunch(rank=1, block=(threads, 1, 1), grid=(blocks,))


def _one_each(kernel: kir.KernelOp) -> None:
    """A tile program has its own vectors, so a block is one position. The last axis is the fastest."""
    b, extents = kir.Builder.at_start(kernel.body, kernel.location), list(map(host.extent, range(kernel.launch.rank)))
    positions = find(kernel, kir.IndexOp)
    digits = unravel(b, b.index("block", 0, index_dtype(kernel)), extents[::-1])[::-1]
    for op, value in [(op, b.cast(digits[op.axis], kir.dtype_of(op.result))) for op in positions]:
        kir.replace(op, [value])
    kernel.relaunch(rank=1, block=(1, 1, 1), grid=(product(extents),))


class _Coarsener:
    def __init__(self, kernel: kir.KernelOp, target: Target, plan: Plan) -> None:
        self.kernel, self.target, self.plan, self.dtype = kernel, target, plan, index_dtype(kernel)
        self.loops, self.positions = find(kernel, kir.WhileOp), find(kernel, kir.IndexOp)
        self.b = Rebuilder(kernel, plan.lanes)
        # Fastest first. The axes that follow the first lie as they would in memory of either order.
        axes = range(kernel.launch.rank)
        self.order = [plan.axis, *(axis for axis in (reversed(axes) if plan.axis else axes) if axis != plan.axis)]

    def runs(self, sides: Sides) -> list[Expr]:
        """How many runs there are along each axis, in `order`."""
        return [cdiv(host.extent(axis), sides.get(axis, 1)) for axis in self.order]

    def number(self, value: Expr | int) -> SSAValue:
        return self.b.const(value, self.dtype) if isinstance(value, int) else self.b.host(value, self.dtype)

    def start_of(self, run: SSAValue, sides: Sides) -> Position:
        digits = dict(zip(self.order, unravel(self.b, run, self.runs(sides)), strict=True))
        return digits | {axis: self.b.scalar("mul", digits[axis], self.number(side)) for axis, side in sides.items()}

    def left(self, start: Position, axis: int, side: Expr | int) -> SSAValue:
        """The run's length along an axis, which the end of the shape may cut short."""
        return self.b.scalar(
            "min", self.b.scalar("sub", self.number(host.extent(axis)), start[axis]), self.number(side)
        )

    def body(self, position: Position, lanes: int, mask: Mask = None, moving: dict[int, Shape] | None = None) -> None:
        """The kernel's code. `moving` has the shapes of the position's coordinates, where they are not the plan's."""
        b, ops = self.b, list(self.b.source.ops)
        b.lanes = lanes
        shapes = position_shapes(self.kernel, ops, lanes, moving or self.plan.moving)
        vectorizer = Vectorizer(self.kernel, b, shapes, self.target)
        for op in self.positions:
            vectorizer.values[op.result] = b.cast(position[op.axis], kir.dtype_of(op.result))
        vectorizer.run(ops, mask)
        b.location = self.kernel.location

    def for_cpu(self, dense: bool) -> Expr:
        """`dense`: neighbouring positions in a row have neighbouring elements."""
        b, lanes, axis = self.b, self.plan.lanes, self.plan.axis
        length, width = lanes if self.loops else CPU_RUN, host.extent(axis)
        sides: Sides = {axis: length}
        # The rows of an aligned launch are seldom short, which spares it the time to compile a second body.
        packs_rows = dense and len(self.order) > 1 and lanes > 1 and not self.kernel.launch.aligned
        # Across rows, a loop would gather in every round, which costs more than idle lanes do.
        packs_rows &= not any(contains(loop, kir.AccessOp) for loop in self.loops)
        if packs_rows:
            short = host.exact("le", width, lanes // SHORT_ROWS)
            sides[self.order[1]] = host.exact("select", short, over(length, width), 1)
        start = self.start_of(b.index("block", 0, self.dtype), sides)

        def along_row() -> None:
            def vector(done: SSAValue, mask: Mask) -> None:
                self.body(start | {axis: b.scalar("add", start[axis], done)}, lanes, mask)

            self.each_vector(self.left(start, axis, length), vector)

        if packs_rows:
            is_short = b.scalar("le", self.number(width), lanes // SHORT_ROWS)
            b.if_(is_short, lambda: self.across_rows(start, sides), along_row)
        else:
            along_row()
        return product(self.runs(sides))

    def across_rows(self, start: Position, sides: Sides) -> None:
        """Lanes run on from one short row into the next, as the elements of a dense tensor do."""
        b, lanes, (columns, rows, *_) = self.b, self.plan.lanes, self.order
        width = self.number(host.extent(columns))
        # Rounded up, it gives exact quotients of numbers as small as a run's.
        reciprocal = b.host(host.exact("add", over(1 << 16, host.extent(columns)), 1), I32)

        def vector(done: SSAValue, mask: Mask) -> None:
            places = b.ramp(b.cast(done, I32), 1)
            row = b.scalar("shr", b.scalar("mul", places, b.splat(reciprocal, lanes)), 16)
            column = b.scalar("sub", places, b.scalar("mul", row, b.splat(b.cast(width, I32), lanes)))
            row = b.scalar("add", b.cast(row, self.dtype), b.splat(start[rows], lanes))
            self.body(start | {rows: row, columns: column}, lanes, mask, {rows: usually(0), columns: usually(1)})

        self.each_vector(b.scalar("mul", self.left(start, rows, sides[rows]), width), vector)

    def each_vector(self, count: SSAValue, vector: Callable[[SSAValue, Mask], None]) -> None:
        b, lanes, zero = self.b, self.plan.lanes, self.number(0)

        def masked(done: SSAValue) -> None:
            vector(done, b.first_lanes(b.scalar("sub", count, done)) if lanes > 1 else None)

        if self.loops:
            masked(zero)
        else:
            b.count(zero, count, lanes, masked)

    def for_gpu(self) -> Expr:
        b, lanes, axis, step = self.b, self.plan.lanes, self.plan.lane_axis, self.plan.step
        block, thread = b.index("block", 0, self.dtype), b.index("thread", 0, self.dtype)
        # With a step, the runs of a block's threads interleave.
        per_block = GPU_THREADS * (lanes if step > 1 else 1)
        sides: Sides = {axis: 1 if step > 1 else lanes}
        run, total = b.scalar("add", b.scalar("mul", block, per_block), thread), product(self.runs(sides))

        def in_range() -> None:
            start, extent = self.start_of(run, sides), self.number(host.extent(axis))
            if lanes == 1:
                self.body(start, 1)
                return
            b.if_(
                b.scalar("lt", b.scalar("add", start[axis], step * (lanes - 1)), extent),
                lambda: self.body(start, lanes),
                lambda: b.count(start[axis], extent, step, lambda along: self.body(start | {axis: along}, 1)),
            )

        if len(self.order) == 1 and lanes > 1:
            in_range()
        else:
            b.if_(b.scalar("lt", run, self.number(total)), in_range)
        return host.cdiv(total, per_block)

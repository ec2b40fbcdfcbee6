"""Decides how many positions or threads share a vector, and along which axis."""

from collections.abc import Iterable
from dataclasses import dataclass

from xdsl.ir import Operation

from ...core.artifact import CLAIM
from ...core.targets import Target
from ...dialects import kir
from ..analysis.dependence import controls, sources
from ..base import contains, find, walk
from .accesses import alignment
from .rebuild import stride_multiples
from .shapes import UNIFORM, Shape, Shapes
from .vectorizer import is_costly

GPU_THREADS = 256

SPREAD_LANES = 4
"""Positions for each GPU thread that cannot use wide accesses. It takes this many loads in flight to fill the bus."""

LONGEST_RUN = 16
"""Positions that each take so many adjacent elements still count as neighbours, for half as much."""

GPU_BUDGET = 1600
"""The most instructions, roughly, that a GPU thread may spend on all its lanes. Longer code is not bound by memory."""

COSTLY_WEIGHT = 25

MOST_NESTING = 32
"""Lanes seldom stay together down a longer chain of `elif`s, and LLVM takes seconds over its masks."""

MOST_BRANCHES = 12
"""With more, a GPU thread would spend its time on masks."""


@dataclass(frozen=True)
class Plan:
    axis: int
    """The axis of the shape along which neighbouring threads lie."""
    lanes: int = 1
    lane_axis: int = 0
    step: int = 1
    """Positions from one lane to the next."""

    @property
    def moving(self) -> dict[int, Shape]:
        """The coordinate that differs between lanes."""
        return {self.lane_axis: Shape(self.step, self.lanes if self.step == 1 else 1)}


def position_shapes(kernel: kir.KernelOp, ops: Iterable[Operation], lanes: int, moving: dict[int, Shape]) -> Shapes:
    return Shapes(ops, lanes, lambda op: moving.get(op.axis, UNIFORM), stride_multiples(kernel))


def _tensor_accesses(kernel: kir.KernelOp) -> list[kir.AccessOp]:
    return [op for op in walk(kernel) if isinstance(op, kir.AccessOp) and op.memory.space == "global"]


def unit_axis(kernel: kir.KernelOp) -> int | None:
    """The axis of the shape along which most accesses, and stores above all, are to neighbouring elements."""
    if kernel.launch.rank == 1:
        return 0
    ops, accesses, best, most = list(kernel.body.ops), _tensor_accesses(kernel), None, 0
    for axis in reversed(range(kernel.launch.rank)):
        shapes = position_shapes(kernel, ops, 2, {axis: Shape(1)})
        steps = {op: abs(shapes[op.indices[0]].step or 0) for op in accesses}
        near, runs = ([op for op, step in steps.items() if 0 < step <= limit] for limit in (2, LONGEST_RUN))
        if (score := sum(len(accesses) if op.writes else 1 for op in near + runs)) > most:
            best, most = axis, score
        if sum(op.writes for op in near) * 2 > sum(op.writes for op in accesses):
            break
    return best


def cpu_lanes(kernel: kir.KernelOp, target: Target, axis: int | None = None) -> int:
    """A register of 32-bit lanes, or more where that pays. `axis` is the lanes' axis of the shape, if there is one."""
    ops = list(walk(kernel))
    if any(isinstance(op, kir.WhileOp) and _may_wait(op) for op in ops) or nesting(ops) > MOST_NESTING:
        return 1
    widest = max((op.memory.dtype.size for op in _tensor_accesses(kernel)), default=4)
    results = (kir.dtype_of(op.result) for op in ops if isinstance(op, kir.ScalarOp))
    floats = max((dtype.size for dtype in results if dtype.is_float), default=0)
    size = max(widest, floats)
    lanes = target.vector_bytes // (size if size < 4 and axis is not None and _only_streams(kernel, axis) else 4)
    # Each round of a loop waits for the last, so a second register's worth of lanes costs next to nothing.
    if floats == 4 and any(isinstance(op, kir.WhileOp) and _is_arithmetic(op) for op in ops):
        lanes = target.vector_bytes // 2
    return lanes


def nesting(ops: Iterable[Operation]) -> int:
    depths: dict[Operation | None, int] = {}
    for op in ops:
        if op.regions:
            depths[op] = depths.get(op.parent_op(), 0) + 1
    return max(depths.values(), default=0)


def _only_streams(kernel: kir.KernelOp, axis: int) -> bool:
    if contains(kernel, kir.WhileOp):
        return False
    shapes = position_shapes(kernel, kernel.body.ops, 2, {axis: Shape(1)})
    offsets = (shapes[op.indices[0]] for op in find(kernel, kir.AccessOp))
    return all(offset.regular and offset.step in (0, 1) for offset in offsets)


def _is_arithmetic(loop: kir.WhileOp) -> bool:
    return not any(isinstance(op, kir.AccessOp) for op in walk(loop))


def _may_wait(loop: kir.WhileOp) -> bool:
    """Whether it may spin on a lock, which would never be freed if its holder were a masked lane of the same vector."""
    inside = set(walk(loop))
    if not any(isinstance(op, kir.AtomicOp) for op in inside) or any(isinstance(op, kir.BarrierOp) for op in inside):
        return False
    return any(isinstance(value.owner, kir.AtomicOp) and value.owner in inside for value in sources(controls(loop)))


def gpu_plan(kernel: kir.KernelOp, target: Target, axis: int) -> Plan:
    """Wide accesses if all but gathers can be; else several narrow ones, each coalesced across threads; else one."""
    checks = (op for op in find(kernel, kir.IfOp) if _records_a_failure(op, kernel))
    rare, rank, single = {inner for op in checks for inner in walk(op)}, kernel.launch.rank, Plan(axis, 1, axis)
    ops, body = [op for op in walk(kernel) if op not in rare], list(kernel.body.ops)
    accesses = [op for op in _tensor_accesses(kernel) if op not in rare]
    if not accesses or any(isinstance(op, kir.WhileOp | kir.AtomicOp | kir.CallOp) or _is_local(op) for op in ops):
        return single
    weight = sum(COSTLY_WEIGHT if is_costly(op) else 1 for op in ops if op.operands)
    affordable = 1 << max(GPU_BUDGET // weight, 1).bit_length() - 1
    if affordable == 1 or sum(isinstance(op, kir.IfOp) for op in ops) > MOST_BRANCHES:
        return single
    shapes = position_shapes(kernel, body, 2, {axis: Shape(1)})
    widest = max(
        op.memory.dtype.size for op in [op for op in accesses if not shapes[op.indices[0]].uniform] or accesses
    )
    packed = Plan(axis, min(target.vector_bytes // widest, affordable), axis)
    shapes = position_shapes(kernel, body, packed.lanes, packed.moving)
    moving = [(op, shape) for op in accesses if not (shape := shapes[op.indices[0]]).uniform]
    loose = [op for op, shape in moving if not _is_packed(op, shape, packed.lanes)]
    if kernel.launch.aligned and all(_gathers(op, shapes) for op in loose):
        return packed
    lanes = min(SPREAD_LANES, affordable)
    if rank == 1:
        return Plan(axis, lanes, axis, GPU_THREADS)
    return Plan(axis, lanes, axis - 1 if axis else 1)


def _records_a_failure(op: kir.IfOp, kernel: kir.KernelOp) -> bool:
    claim = kernel.arguments.get(CLAIM)
    return any(isinstance(inner, kir.AtomicOp) and inner.writes and inner.base is claim for inner in op.then.ops)


def _is_local(op: Operation) -> bool:
    return isinstance(op, kir.AccessOp) and op.memory.space == "local"


def _gathers(op: kir.AccessOp, shapes: Shapes) -> bool:
    """Whether each lane loads from a place that it has read, so that no order of the lanes is known to be better."""
    read = (value for value in sources(op.indices) if isinstance(value.owner, kir.LoadOp))
    return not op.writes and any(not shapes[value].uniform for value in read)


def _is_packed(op: kir.AccessOp, shape: Shape, lanes: int) -> bool:
    return shape.regular and shape.step == 1 and alignment(op, shape, lanes) == lanes * op.memory.dtype.size

"""Give the copy engine's loads to a warp of their own, which runs ahead of those that compute.

Needs a block kernel with placed rings. The producer is a copy of the kernel with nothing left but its "tensor" stages
and the scalar code that steers them. Leaves the launch's `warps` counting the others.

    for %k { stage ..; acquire; product; release }
        ->   if %computes { for %k { acquire; product; release } } else { for %k { stage .. } }
"""

from dataclasses import dataclass

from xdsl.ir import BlockArgument, Operation, SSAValue
from xdsl.rewriter import Rewriter

from ...core.dtypes import I32
from ...dialects import kir, nv, tile
from ...dialects.kir import Builder
from ..analysis.dependence import controls, sources
from ..base import KernelPass, find, walk
from ..prune import prune
from .atoms import GROUP
from .digits import LANE_BITS, WARP
from .regions import Mapping, around, copy, take_all

_REGISTERS = {8: (232, 40), 12: (160, 32), 16: (112, 24)}
"""By the warps that compute, the registers of each of their threads and of the producer's."""

_BLOCK_REGISTERS, _MOST_WARPS = 1 << 16, 16

BLOCK_BARRIER, CREW_BARRIER, FIRST_TURN_BARRIER = 0, 1, 2
"""The named barriers: for every thread, for those that compute, and for each group's turn at the tensor cores."""


def why_no_producer(kernel: kir.KernelOp, load: tile.LoadOp, place: Operation) -> str | None:
    """Why a warp that sees no tile could not work out, on its own, when and where to make this load."""
    if not kernel.launch.tiles:
        return "the kernel's threads are its own"
    if kernel.launch.warps > _MOST_WARPS:
        return f"the kernel has more than {_MOST_WARPS} warps"
    nest = list(around(place))
    if any(isinstance(op, kir.WhileOp) for op in nest):
        return "it is in a `while` loop"
    for value in sources([*load.operands[1:], *(control for op in nest for control in controls(op))]):
        op = value.owner
        if isinstance(value, BlockArgument) or isinstance(op, kir.AllocOp):
            is_known = not kir.is_tile(value)
        elif isinstance(op, kir.LoadOp):
            is_known = not kir.is_written(op.base) and not kir.is_tile(value)
        else:
            is_known = isinstance(op, kir.ValueOp | kir.IfOp) and not kir.is_tile(value)
        if not is_known:
            return "when or where it loads depends on a tile, on another loop or on memory that the kernel writes"
    return None


def registers_of(kernel: kir.KernelOp) -> int:
    """Of each thread that computes, beside a producer."""
    warps = kernel.launch.warps
    return _REGISTERS[warps][0] if warps in _REGISTERS else min(_BLOCK_REGISTERS // (WARP * (warps + GROUP)), 255)


def warp_number(b: Builder) -> SSAValue:
    """Through a shuffle, from which NVIDIA's assembler learns that it is the same in all lanes."""
    return b.warp("shuffle", b.scalar("shr", b.index("thread", 0, I32), LANE_BITS), b.const(0, I32))


@dataclass(frozen=True)
class Specialise(KernelPass):
    name = "specialise"

    def run(self, kernel: kir.KernelOp) -> None:
        if not any(map(_is_producers, find(kernel, tile.StageOp))):
            return
        warps, body = kernel.launch.warps, take_all(kernel)
        b, registers = Builder.before(kir.terminator(kernel.body)), _REGISTERS.get(warps)

        def compute() -> None:
            if registers:
                nv.issue(b, "registers", details=("inc", registers[0]))
            for op in body:
                b.insert(op)

        def produce() -> None:
            if registers:
                nv.issue(b, "registers", details=("dec", registers[1]))
            b.if_(b.scalar("eq", b.index("thread", 0, I32), WARP * warps), load)

        def load() -> None:
            for made in copy(b, body, Mapping()):
                _keep_loads(made)

        b.if_(b.scalar("lt", warp_number(b), warps), compute, produce)
        for op in body:
            for stage in [one for one in (op, *walk(op)) if _is_producers(one)]:
                Rewriter.erase_op(stage)
        prune(kernel)
        # Only a whole group can give up registers.
        kernel.relaunch(block=(WARP * (warps + (GROUP if registers else 1)), 1, 1), alone=True)


def _is_producers(op: Operation) -> bool:
    return isinstance(op, tile.StageOp) and op.ring.engine == "tensor"


def _keep_loads(op: Operation) -> None:
    """Nothing that stays depends on the effects that go, so zeros can stand for their results until they are pruned."""
    if isinstance(op, kir.IfOp | kir.LoopOp):
        for inner in [inner for region in op.regions for inner in region.block.ops]:
            _keep_loads(inner)
        return
    is_ticket = isinstance(op, tile.NextOp) and tile.ring_of(op.operands[0]).engine == "tensor"
    is_plain = isinstance(op, kir.ValueOp | kir.LoadOp | tile.LoadOp | kir.AllocOp | kir.YieldOp | kir.ConditionOp)
    if not (is_plain or is_ticket or _is_producers(op)):
        b = Builder.before(op)
        kir.replace(op, [b.const(0, *kir.types.describe_type(result.type)) for result in op.results])


@dataclass(frozen=True)
class NameBarriers(KernelPass):
    """Needs every barrier to have been made. Leaves none that would wait for a producer."""

    name = "name-barriers"

    def run(self, kernel: kir.KernelOp) -> None:
        if kernel.launch.alone:
            for op in find(kernel, kir.BarrierOp):
                b = Builder.before(op)
                nv.issue(b, "sync", b.const(CREW_BARRIER, I32), details=(WARP * kernel.launch.warps,))
                kir.replace(op)

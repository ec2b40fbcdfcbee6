"""Leave the caches to a kernel's gathers, by marking the loads that stream past them.

Needs buffers, after `merge-accesses`. A load *streams* if a warp's threads take adjacent runs of a tensor that nothing
writes, each block from another place. Where one has the indexes of a gather, all are marked, for launches that stream
more than a cache holds. A smaller launch may find its data there when it is repeated.

    j = load c[4 * i];  load x[j[0]]   ->   j = if large { load c[4 * i] streamed } else { load c[4 * i] };  ..
"""

from dataclasses import dataclass, replace

from xdsl.ir import SSAValue

from ...core import host
from ...dialects import kir
from ..analysis.dependence import sources
from ..base import TargetPass, find
from .grid import product
from .shapes import UNIFORM, Shape, Shapes

CACHE_BYTES = 32 << 20


@dataclass(frozen=True)
class StreamLoads(TargetPass):
    name = "stream-loads"

    def run(self, kernel: kir.KernelOp) -> None:
        unwritten = {tensor for tensor in kernel.body.args if not kir.is_written(tensor)}
        loads = [op for op in find(kernel, kir.LoadOp) if op.base in unwritten and not kir.lanes_of(op.indices[0])]
        if not (runs := [op for op in loads if kir.lanes_of(op.results[0]) and not op.mask]):
            return
        indexes = sources(op.indices[0] for op in loads)
        if not any(op.results[0] in indexes for op in runs):
            return
        shapes = Shapes(kernel.body.ops, self.target.warp_size, _across_a_warp)
        streams = [op for op in runs if _is_whole_run(op, shapes[op.indices[0]]) and _moves_with_the_block(op)]
        if any(op.results[0] in indexes for op in streams):
            most_blocks = CACHE_BYTES // (kernel.launch.threads * sum(op.mode.align for op in streams))
            b = kir.Builder.at_start(kernel.body, kernel.location)
            is_large = b.scalar("ne", b.host(host.exact("floordiv", product(kernel.launch.blocks), most_blocks)), 0)
            for op in streams:
                _stream_if(is_large, op)


def _stream_if(condition: SSAValue, op: kir.LoadOp) -> None:
    b, lanes = kir.Builder.before(op), kir.lanes_of(op.results[0])

    def load(streamed: bool) -> kir.Values:
        return b.access(kir.LoadOp, op.base, op.indices, mode=replace(op.mode, streamed=streamed), lanes=lanes).results

    kir.replace(op, b.if_(condition, lambda: load(True), lambda: load(False)))


def _across_a_warp(op: kir.IndexOp) -> Shape:
    return Shape(1) if (op.level, op.axis) == ("thread", 0) else UNIFORM


def _is_whole_run(op: kir.LoadOp, shape: Shape) -> bool:
    """If a thread's run took two instructions, each would fetch the sectors that they share."""
    lanes = kir.lanes_of(op.results[0])
    return shape.step == lanes and op.mode.align == (lanes or 1) * op.memory.dtype.size


def _moves_with_the_block(op: kir.LoadOp) -> bool:
    return any(isinstance(value.owner, kir.IndexOp) and value.owner.level == "block" for value in sources(op.indices))

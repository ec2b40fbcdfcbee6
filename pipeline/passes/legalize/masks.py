"""Load several runs with no branch, on targets that have no predicated load.

Needs buffers, each of which has 16 readable bytes at its start, even if its tensor is empty. Through wgpu, loads behind
branches do not overlap. So a run that is masked out reads the start instead, and is zeroed at its first use.
Only tensors that the kernel never writes are read in this way.

    %v = load x[%i] if %m   ->   %w = load x[select %m, %i, 0];  ..;  %v = select %m, %w, 0
"""

from dataclasses import dataclass
from functools import cache

from xdsl.ir import Operation

from ...core.dtypes import U32
from ...core.specialization import ALIGNMENT
from ...dialects import kir
from ...dialects.kir import Builder, lanes_of
from ..base import KernelPass, find


@dataclass(frozen=True)
class UnmaskLoads(KernelPass):
    name = "unmask-loads"

    def run(self, kernel: kir.KernelOp) -> None:
        is_written = cache(kir.is_written)
        for op in find(kernel, kir.LoadOp):
            runs, size = lanes_of(op.indices[0]) or 1, op.memory.dtype.size
            if runs > 1 and op.mask and op.memory.space == "global" and not is_written(op.base):
                run_bytes = (lanes_of(op.results[0]) or 1) // runs * size
                if run_bytes % 4 == 0 and run_bytes <= min(max(op.mode.align, size), ALIGNMENT):
                    _unmask(op, runs)


def _unmask(op: kir.LoadOp, runs: int) -> None:
    b, (value,), dtype = Builder.before(op), op.results, op.memory.dtype
    assert op.mask and op.parent
    mask, uses = b.spread(op.mask, runs), list(value.uses)
    op.operands = [op.base, b.scalar("select", mask, op.indices[0], 0)]
    users = {op.parent.find_ancestor_op_in_block(use.operation) for use in uses}
    first: Operation | None = op.next_op
    while first is not None and first not in users:
        first = first.next_op
    if first is not None:
        b = Builder(op.parent, op.location, first)
        words = b.repack(value, U32) if dtype.bits < 32 else value
        lanes = lanes_of(words) or 1
        kept = b.scalar("select", b.pick([mask], [lane * runs // lanes for lane in range(lanes)]), words, 0)
        zeroed = b.repack(kept, dtype) if dtype.bits < 32 else kept
        for use in uses:
            use.operation.operands[use.index] = zeroed

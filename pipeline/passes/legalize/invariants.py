"""Work out the indexes and masks that never change in a loop with barriers once, before it.

Needs `kir.while` as the only loop. NVIDIA's Vulkan driver works them out in every round, and a block's warps all do so
at once, just after a barrier, when nothing else can run.

    while { %row = add %top, %t; ..; barrier }   ->   %row = add %top, %t;  while { ..; barrier }
"""

from dataclasses import dataclass

from xdsl.ir import SSAValue

from ...dialects import kir
from ..base import KernelPass, find


@dataclass(frozen=True)
class HoistIndexes(KernelPass):
    name = "hoist-indexes"

    def run(self, kernel: kir.KernelOp) -> None:
        for loop in find(kernel, kir.WhileOp):
            ops = list(loop.body.ops)
            if not any(isinstance(op, kir.BarrierOp) for op in ops):
                continue
            moving = set[SSAValue](loop.carried)
            for op in ops:
                is_safe = _is_safe(op) if isinstance(op, kir.ScalarOp) else isinstance(op, kir.PackOp | kir.PickOp)
                if is_safe and moving.isdisjoint(op.operands) and not kir.dtype_of(op.results[0]).is_float:
                    kir.Builder.before(loop).insert(loop.body.detach_op(op))
                else:
                    moving.update(op.results)


def _is_safe(op: kir.ScalarOp) -> bool:
    """Even where the loop has no round."""
    return op.row.total or (kir.constant_of(op.operands[-1]) or 0) > 0

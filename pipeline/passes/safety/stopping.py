"""Mask the writes to tensors that a thread makes after one of its checks has failed, as a panic would have ended it.

Needs structured kir with no tiles. It follows the proofs, so that a check which they remove costs nothing here.

    check %c;  store x[%i], %v if %m   ->   check %c;  store x[%i], %v if (and %m, %c)
"""

from dataclasses import dataclass

from ...core.dtypes import BOOL
from ...dialects import kir, mir
from ..base import KernelPass, find
from ..mir.promote import promote_slots


@dataclass(frozen=True)
class StopFailed(KernelPass):
    name = "stop-failed"

    def run(self, kernel: kir.KernelOp) -> None:
        if not (checks := find(kernel, kir.CheckOp)):
            return
        b = kir.Builder.at_start(kernel.body, kernel.location)
        mir.assign(b, is_sound := mir.new_slot(b, kir.value_type(BOOL)), b.const(True, BOOL))
        for check in checks:
            b = kir.Builder.before(check)
            mir.assign(b, is_sound, b.scalar("and", mir.get(b, is_sound), check.condition))
        for op in find(kernel, kir.AccessOp):
            if op.writes and op.memory.space == "global":
                b = kir.Builder.before(op)
                mask = b.scalar("and", op.mask, mir.get(b, is_sound)) if op.mask else mir.get(b, is_sound)
                op.operands = [op.base, *op.indices, *op.values, mask]
        promote_slots(kernel)

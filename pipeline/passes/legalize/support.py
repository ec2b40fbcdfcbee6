"""Refuse what the target lacks and no pass can build.

Needs the host's share of the arithmetic hoisted. Leaves the kernel as it was.

    atomic add t[i], %v : i64   ->   UnsupportedError: .. has no atomics on i64
"""

from dataclasses import dataclass

from xdsl.ir import Operation

from ...core.dtypes import F64
from ...core.errors import UnsupportedError
from ...core.targets import Target
from ...dialects import kir
from ...dialects.locations import frames_of
from ..base import TargetPass, walk

_LISTED = "`client.capabilities` lists what a device has."


@dataclass(frozen=True)
class CheckSupport(TargetPass):
    name = "check-support"

    def run(self, kernel: kir.KernelOp) -> None:
        target, subject = self.target, f"{self.target.name} ({self.target.base_arch})"
        if kernel.launch.block and kernel.launch.threads > target.max_threads:
            problem = f"a block of {kernel.launch.threads} threads is more than the {target.max_threads} of {subject}"
            raise UnsupportedError(problem, frames_of(kernel), "Launch more blocks of fewer threads.")
        for op in walk(kernel):
            if lack := _lack(op, target):
                raise UnsupportedError(f"{subject} has no {lack[0]}", frames_of(op), f"{lack[1]} {_LISTED}")


def _lack(op: Operation, target: Target) -> tuple[str, str] | None:
    """What is missing, and what to do."""
    if F64 in target.lacks and op.operands and F64 in map(kir.number_dtype, (*op.operands, *op.results)):
        return "f64", "Use f32 tensors, and cast to ruda.f32."
    if isinstance(op, kir.AtomicOp) and op.memory.space in ("global", "shared"):
        if op.mode.order not in target.atomic_orders:
            return f"atomics of order {op.mode.order!r}", "Use relaxed atomics, and order the work by launches."
        if op.memory.dtype.bits == 64 and not target.wide_atomics:
            return f"atomics on {op.memory.dtype}", "Use a tensor of 32 bits."
    if isinstance(op, kir.WarpOp) and not target.has_warps:
        return "warp operations", "Exchange the values through ruda.shared, with a barrier."
    return None

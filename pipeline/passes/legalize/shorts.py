"""Hide each 16-bit integer that may be a negation from its users, by an xor with a zero that only the host knows.

Needs split values. NVIDIA's driver merges a negation into a later sign extension, and so takes -(-32768) for 32768.
It can find a negation in any 16-bit arithmetic, and in wider arithmetic before a cast.

    cast (neg %x : i16) : i32   ->   cast (xor (neg %x), %zero) : i32
"""

from dataclasses import dataclass

from ...core import host
from ...core.dtypes import U32
from ...dialects import kir
from ...dialects.kir.bits import resizes_a_floats_bits
from ..base import KernelPass, find


@dataclass(frozen=True)
class PinShorts(KernelPass):
    name = "pin-shorts"

    def run(self, kernel: kir.KernelOp) -> None:
        for op in filter(_may_negate, find(kernel, kir.ScalarOp)):
            assert op.parent
            b, uses, lanes = (
                kir.Builder(op.parent, op.location, op.next_op),
                list(op.result.uses),
                kir.lanes_of(op.result),
            )
            zero = b.cast(b.host(host.const(0), U32), kir.dtype_of(op.result))
            hidden = b.scalar("xor", op.result, b.splat(zero, lanes) if lanes else zero)
            for use in uses:
                use.operation.operands[use.index] = hidden


def _may_negate(op: kir.ScalarOp) -> bool:
    source, to = kir.dtype_of(op.operands[0]), kir.dtype_of(op.result)
    if not (source.is_integer and to.is_integer and to.bits == 16):
        return False
    if op.row.name == "cast":
        return source.bits > 16 and not resizes_a_floats_bits(op)
    return op.row.name in ("add", "sub", "mul", "neg", "abs")

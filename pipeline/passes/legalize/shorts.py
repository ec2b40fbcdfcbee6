"""Hide arithmetic on 8- and 16-bit integers from a driver that would misread it.

Needs split values. NVIDIA's merges a negation into a later sign extension, and so takes -(-32768) for 32768. It also
turns shifts that swap two bytes into an instruction that it then drops. It can find either in any narrow arithmetic,
and in wider arithmetic before a cast.

    cast (neg %x : i16) : i32   ->   cast (xor (neg %x), %zero) : i32
    cast %wide : i16            ->   cast (xor %wide, %zero) : i16
"""

from dataclasses import dataclass

from ...dialects import kir
from ...dialects.kir.bits import resizes_a_floats_bits
from ..base import KernelPass, find
from .hiding import hide_operand, hide_result


@dataclass(frozen=True)
class PinShorts(KernelPass):
    name = "pin-shorts"

    def run(self, kernel: kir.KernelOp) -> None:
        for op in find(kernel, kir.ScalarOp):
            source, to = kir.dtype_of(op.operands[0]), kir.dtype_of(op.result)
            if not (source.is_integer and to.is_integer and to.bits <= 16):
                continue
            if op.row.name in ("add", "sub", "mul", "neg", "abs", "shl"):
                hide_result(op)
            elif op.row.name == "cast" and source.bits > to.bits and _may_be_misread(op):
                hide_operand(op, 0)


def _may_be_misread(cast: kir.ScalarOp) -> bool:
    """A float's bits are never extended by their sign, but they may be two bytes joined."""
    if isinstance(cast.operands[0].owner, kir.HostOp):
        return False
    return not resizes_a_floats_bits(cast) or bool(kir.defined_by(cast.operands[0], "or", "xor", "add"))

"""Keep a shader compiler from rearranging float arithmetic, which its language allows.

Needs legal scalars. Leaves, unless `fast_math` is on, no sum, product or cast whose user could merge with it: its
bits first pass through an xor with a zero that only the host knows. NaN is found by its bits.

    sub (add %x, %c), %c   ->   sub (bitcast (xor (bitcast (add %x, %c)), %zero)), %c
    ne %x, %x              ->   lt 0x7f800000, (and (bitcast %x), 0x7fffffff)
"""

from dataclasses import dataclass

from xdsl.ir import SSAValue

from ...core import host
from ...core.dtypes import U32
from ...core.scalars.formats import INF, float_bits
from ...dialects import kir
from ...dialects.kir import Builder
from ..base import KernelPass, find

_SUMS, _PRODUCTS = ("add", "sub"), ("mul", "mul_unfused", "div_approx")


@dataclass(frozen=True)
class PinFloats(KernelPass):
    name = "pin-floats"

    def run(self, kernel: kir.KernelOp) -> None:
        zero = Builder.at_start(kernel.body, kernel.location).host(host.const(0), U32)
        for op in find(kernel, kir.ScalarOp):
            name, dtype, b = op.row.name, kir.dtype_of(op.operands[-1]), Builder.before(op)
            if not dtype.is_float:
                continue
            if name in ("eq", "ne") and op.operands[0] is op.operands[1]:
                size = b.term(op.operands[0]).bitcast(dtype.unsigned) & dtype.signed.max
                kir.replace(op, [((size > float_bits(INF, dtype)) ^ (name == "eq")).raw])
            elif not kernel.launch.fast_math:
                for place, merging in enumerate(_merging(name)):
                    if _comes_from(op.operands[place], merging):
                        op.operands[place] = _pinned(b, op.operands[place], zero)


def _merging(name: str) -> list[tuple[str, ...]]:
    """For each operand, the rows that must stay apart from it. A plain product may fuse with a sum."""
    if name in _SUMS:
        return [(*_SUMS, "fma", "mul_add", "mul_unfused")] * 2
    if name in ("cast", "cast_in_range"):
        return [("cast",)]
    if name in _PRODUCTS:
        return [_PRODUCTS] * 2
    return [_PRODUCTS, _PRODUCTS, _SUMS] if name == "fma" else []


def _comes_from(value: SSAValue, rows: tuple[str, ...]) -> bool:
    if negation := kir.defined_by(value, "neg"):
        return _comes_from(negation.operands[0], rows)
    return kir.defined_by(value, *rows) is not None


def _pinned(b: Builder, value: SSAValue, zero: SSAValue) -> SSAValue:
    dtype, lanes = kir.dtype_of(value), kir.lanes_of(value)
    nothing = b.cast(zero, dtype.unsigned)
    bits = b.scalar("xor", b.scalar("bitcast", value, to=dtype.unsigned), b.splat(nothing, lanes) if lanes else nothing)
    return b.scalar("bitcast", bits, to=dtype)

"""Hide integers from three rewrites that NVIDIA's assembler gets wrong, in CUDA 13.0 and in that driver's Vulkan.

Needs legal scalars, and `kir.while` as the only loop.

    sub (shl %x, 8), (shr %x, 56)   ->   sub (shl (xor %x, %zero), 8), (shr %x, 56)
    while (%x = 0x7fffffff) { yield neg %x }   ->   while (%x = xor 0x7fffffff, %zero) { yield neg %x }
"""

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.ir import SSAValue

from ...dialects import kir
from ..base import KernelPass, find
from .hiding import hide_operand

_LARGEST = 2**31 - 1


@dataclass(frozen=True)
class PinForPtxas(KernelPass):
    name = "pin-for-ptxas"

    def run(self, kernel: kir.KernelOp) -> None:
        ops = find(kernel, kir.ScalarOp)
        _pin_shifts(ops)
        _pin_starts(kernel)
        _pin_limits(ops)


def _pin_limits(ops: Sequence[kir.ScalarOp]) -> None:
    """For sm_90 it inverts `min(x, 7) == 7` in 16 bits, in which bytes are computed too."""
    for op in ops:
        if kir.dtype_of(op.result).is_integer and kir.dtype_of(op.result).bits <= 16 and _is_limit(op):
            for place, value in enumerate(op.operands):
                if kir.constant_of(value) is not None:
                    hide_operand(op, place)


def _is_limit(op: kir.ScalarOp) -> bool:
    test = kir.defined_by(op.operands[0], "lt", "le") if op.row.name == "select" else None
    return op.row.name in ("min", "max") or bool(test and set(_variables(test)) & set(op.operands))


def _pin_starts(kernel: kir.KernelOp) -> None:
    """It takes 0x7fffffff for its own negation and complement, as a NaN would be, and so for a loop's constant."""
    for loop in find(kernel, kir.WhileOp):
        for place, start in enumerate(loop.initial):
            number = kir.constant_of(start) if kir.dtype_of(start).is_integer else None
            # The compiler before it may take the first round out of the loop.
            if number is not None and int(number) % 2**32 in (_LARGEST, _LARGEST + 1, _LARGEST + 2):
                hide_operand(loop, place)


def _pin_shifts(ops: Sequence[kir.ScalarOp]) -> None:
    """It makes a rotation of any 64-bit sum or difference of `x << n` and `x >> 64 - n`, signed or not.

    The compiler before it makes such shifts of products, quotients and tests of a sign. It also finds two values to be
    one through memory, so a value that is loaded may be any other.
    """
    long = [op for op in ops if _is_long(op.operands[0])]
    tops = {_origin(value) for op in filter(_reads_the_top, long) for value in _variables(op)}
    may_be_any = any(map(_is_loaded, tops))
    for op in filter(_scales, long):
        origin = _origin(op.operands[0])
        if may_be_any or origin in tops or (tops and _is_loaded(origin)):
            hide_operand(op, 0)


def _is_loaded(value: SSAValue) -> bool:
    return isinstance(value.owner, kir.LoadOp | kir.PickOp)


def _is_long(value: SSAValue) -> bool:
    dtype = kir.dtype_of(value)
    return dtype.is_integer and dtype.bits == 64


def _variables(op: kir.ScalarOp) -> list[SSAValue]:
    return [value for value in op.operands if kir.constant_of(value) is None]


def _scales(op: kir.ScalarOp) -> bool:
    if op.row.name == "add":
        return op.operands[0] is op.operands[1]
    return op.row.name == "shl" or (op.row.name == "mul" and kir.constant_of(op.operands[1]) is not None)


def _reads_the_top(op: kir.ScalarOp) -> bool:
    if op.row.name in ("lt", "le", "min", "max"):
        return len(_variables(op)) == 1
    return op.row.name in ("shr", "quot", "mulhi", "abs")


def _origin(value: SSAValue) -> SSAValue:
    """What it is but for its type, its sign and a constant, which a compiler may move past a shift."""
    while op := kir.defined_by(value, "cast", "bitcast", "neg", "add", "sub"):
        if len(sources := _variables(op)) != 1 or not _is_long(sources[0]):
            break
        value = sources[0]
    return value

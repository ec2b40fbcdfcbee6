"""Keep a shader compiler from rearranging float arithmetic, which its language allows.

Both passes need legal scalars, and change no arithmetic under `fast_math`. A value is hidden from its user by passing
its bits through an xor with a zero that only the host knows. `pin-casts` hides each float that a cast has rounded,
since drivers cancel a cast there and back even when told not to. `pin-floats` hides each sum, product or quotient
from a user that could merge with it, and finds NaN by its bits.

    sub (add %x, %c), %c   ->   sub (bitcast (xor (bitcast (add %x, %c)), %zero)), %c
    ne %x, %x              ->   lt 0x7f800000, (and (bitcast %x), 0x7fffffff)
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

from xdsl.ir import Operation, SSAValue

from ...core.dtypes import DType
from ...core.scalars.formats import FORMATS, INF, float_bits
from ...dialects import kir
from ...dialects.kir import Builder
from ..analysis.copies import Copies, Test
from ..base import KernelPass, find
from .hiding import hide_operand, hide_result, is_hidden

_SUMS, _PRODUCTS = ("add", "sub"), ("mul", "mul_unfused", "div", "div_approx")
_MOVES = "neg", "select", "bitcast"


@dataclass(frozen=True)
class PinCasts(KernelPass):
    name = "pin-casts"

    def run(self, kernel: kir.KernelOp) -> None:
        is_unread = cache(_is_unread)
        for op in [] if kernel.launch.fast_math else find(kernel, kir.ScalarOp):
            source, to = kir.dtype_of(op.operands[-1]), kir.dtype_of(op.result)
            if op.row.name == "cast" and _may_round(source, to) and not _is_only_stored(op.result, is_unread):
                hide_result(op)


def _may_round(source: DType, to: DType) -> bool:
    return to.is_float and source.bits > (to.bits if source.is_float else FORMATS[to].fraction + 1)


def _is_unread(memory: SSAValue) -> bool:
    return all(isinstance(use.operation, kir.StoreOp | kir.StartOp) for use in memory.uses)


def _is_only_stored(value: SSAValue, is_unread: Callable[[SSAValue], bool]) -> bool:
    """In a tensor that the kernel does not read."""

    def is_final(op: Operation) -> bool:
        if isinstance(op, kir.StoreOp):
            return is_unread(op.base)
        return isinstance(op, kir.PickOp | kir.RepackOp) and _is_only_stored(op.result, is_unread)

    return all(is_final(use.operation) for use in value.uses)


@dataclass(frozen=True)
class PinFloats(KernelPass):
    name = "pin-floats"

    def run(self, kernel: kir.KernelOp) -> None:
        ops = find(kernel, kir.ScalarOp)
        copies = Copies(ops)
        for op in ops:
            name, dtype, b = op.row.name, kir.dtype_of(op.operands[-1]), Builder.before(op)
            if not dtype.is_float:
                continue
            if name in ("eq", "ne") and op.operands[0] is op.operands[1]:
                size = b.term(op.operands[0]).bitcast(dtype.unsigned) & dtype.signed.max
                kir.replace(op, [((size > float_bits(INF, dtype)) ^ (name == "eq")).raw])
            elif not kernel.launch.fast_math:
                for place, merging in enumerate(_merging(name)):
                    if copies.may_be(op.operands[place], _float_of(merging), _MOVES) or _may_fold(op, place):
                        hide_operand(op, place)


@cache
def _float_of(rows: tuple[str, ...]) -> Test:
    return lambda value: kir.defined_by(value, *rows) and kir.dtype_of(value).is_float


def _merging(name: str) -> list[tuple[str, ...]]:
    """For each operand, the rows that must stay apart from it. A plain product may fuse with a sum."""
    if name in _SUMS:
        return [(*_SUMS, "fma", "mul_add", "mul_unfused", "div")] * 2
    if name in ("eq", "ne", "lt", "le"):
        return [_SUMS] * 2
    if name in _PRODUCTS:
        return [_PRODUCTS] * 2
    return [_PRODUCTS, _PRODUCTS, _SUMS] if name == "fma" else []


def _may_fold(op: kir.ScalarOp, place: int) -> bool:
    """`x - x` and `x * 0` are not zero for every `x`, and `x / 3` is not `x` times a third."""
    if op.row.name == "sub":
        return place == 1 and op.operands[0] is op.operands[1]
    if op.row.name == "div":
        return place == 1 and not is_hidden(op.operands[1])
    return op.row.name in _PRODUCTS and kir.constant_of(op.operands[place]) == 0

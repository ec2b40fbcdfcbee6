"""Hide integers from the rewrites that NVIDIA's assembler gets wrong, in CUDA 13.0 and in that driver's Vulkan.

Needs legal scalars, and `kir.while` as the only loop. Another compiler runs before the assembler, and finds values to
be equal or constant that are not so here. So no rule waits to see a whole pattern.

    sub (shl %x, 8), (shr %x, 56)   ->   sub (shl %x, 8), (shr (xor %x, %zero), 56)
    while (%x = 0x7fffffff) { yield neg %x }   ->   while (%x = xor 0x7fffffff, %zero) { yield neg %x }
"""

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.ir import Operation, SSAValue

from ...dialects import kir
from ..analysis.copies import IS_MINUS_ONE, PASS_ON, Copies, Test, equal_to, is_long, made_by
from ..analysis.dependence import around
from ..base import KernelPass, find, walk
from .hiding import hide_operand, hide_result
from .signs import compared_both_ways, limited_negations, tested_complements
from .sizes import compared_sizes

_LARGEST = 2**31 - 1
_MOVES = *PASS_ON, "neg"

_SIGN_BOUNDS = {"lt": (0, -1), "le": (-1, 0), "max": (-1, -1), "and": (2**63, 2**63)}
"""`x < 0`, `-1 < x` and so on: the constant beside which a row reads the sign of its first operand, and of its second.

`max(x, -1)` is here because `min(max(x, -1), 0)` is `x >> 63`.
"""


@dataclass(frozen=True)
class PinForPtxas(KernelPass):
    name = "pin-for-ptxas"

    def run(self, kernel: kir.KernelOp) -> None:
        ops = find(kernel, kir.ScalarOp)
        copies = Copies(ops)
        integers = [op for op in ops if kir.dtype_of(op.operands[-1]).is_integer]
        operands = _rotated(ops, copies) + _starts(kernel) + _negated_again(integers, copies)
        operands += compared_both_ways(integers, copies) + tested_complements(integers, copies)
        results = [op for op in integers if _is_short_limit(op, copies)] + _multiplied_high_words(integers, copies)
        results += limited_negations(integers, copies) + compared_sizes(integers, copies)
        for op, place in dict.fromkeys(operands):
            hide_operand(op, place)
        for op in dict.fromkeys(results):
            hide_result(op)


def _multiplied_high_words(ops: Sequence[kir.ScalarOp], copies: Copies) -> list[kir.ScalarOp]:
    """In a loop it takes `(a * b >> 32) * c` for `a * (b * c)`, to compute the second product once."""
    words = [op for op in ops if _is_high_word_of_a_product(op, copies)]
    words = [op for op in words if any(isinstance(outer, kir.WhileOp) for outer in around(op))]
    factors = (value for op in ops if words and op.row.name == "mul" for value in op.operands)
    multiplied = copies.sources(factors, PASS_ON)
    return [op for op in words if op.result in multiplied]


def _is_high_word_of_a_product(op: kir.ScalarOp, copies: Copies) -> bool:
    """`_rotated` has the shifts by a variable."""
    if op.row.name == "shr" and _bits(op.operands[1]) == 32:
        return copies.may_be(op.operands[0], made_by("mul"), PASS_ON)
    return op.row.name == "mulhi" and kir.dtype_of(op.result).bits == 32


def _is_short_limit(op: kir.ScalarOp, copies: Copies) -> bool:
    """For sm_90 it inverts `min(x, 7) == 7` in 16 bits, in which bytes are computed too."""
    if op.row.name == "select":
        test = kir.defined_by(op.operands[0], "lt", "le")
        limited = set(test.operands) & set(op.operands) if test else set()
    else:
        limited = set(op.operands) if op.row.name in ("min", "max") else set()
    return any(copies.may_be(value, _is_short) for value in limited)


def _is_short(value: SSAValue) -> bool:
    extension = kir.defined_by(value, "cast")
    dtypes = map(kir.number_dtype, (value, *(extension.operands if extension else ())))
    return any(dtype and dtype.is_integer and dtype.bits <= 16 for dtype in dtypes)


def _starts(kernel: kir.KernelOp) -> list[tuple[Operation, int]]:
    """It takes 0x7fffffff for its own negation and complement, as a NaN would be, and so for a loop's constant."""
    keeping = kir.WhileOp | kir.YieldOp | kir.ConditionOp | kir.StoreOp | kir.PickOp | kir.PackOp
    ops = [op for op in walk(kernel) if isinstance(op, keeping) or (op.results and _is_choice(op.results[0]))]
    return [(op, place) for op in ops for place, value in enumerate(op.operands) if _is_near_largest(value)]


def _is_choice(value: SSAValue) -> bool:
    """A masked load's fill is left, since the printer makes it part of the load."""
    select = kir.defined_by(value, "select")
    return select is not None and not isinstance(select.operands[1].owner, kir.LoadOp)


def _is_near_largest(value: SSAValue) -> bool:
    """Its complement and its negation count too, since an earlier compiler may take a round out of the loop."""
    return _bits(value) % 2**32 in (_LARGEST, _LARGEST + 1, _LARGEST + 2)


def _negated_again(ops: Sequence[kir.ScalarOp], copies: Copies) -> list[tuple[Operation, int]]:
    """What a loop may keep negating. An earlier compiler can work out a constant that `_starts` does not see."""
    negated = [(op, place) for op in ops for place in _negated_places(op, copies) if kir.dtype_of(op.result).bits >= 32]
    return copies.fed_back(negated, (*_MOVES, "add", "sub", "mul", "xor"))


def _negated_places(op: kir.ScalarOp, copies: Copies) -> Sequence[int]:
    """Or complemented."""
    if op.row.name in ("mul", "xor"):
        return copies.beside(op, IS_MINUS_ONE)
    return {"neg": (0,), "sub": (1,)}.get(op.row.name, ())


def _rotated(ops: Sequence[kir.ScalarOp], copies: Copies) -> list[tuple[Operation, int]]:
    """It makes a rotation of any 64-bit sum or difference of `x << n` and `x >> 64 - n`, signed or not.

    Either one goes 32 bits or more to the left, or the other more than 32 to the right. An index's shift does neither,
    and nor does taking the high word of a product.
    """
    long = [op for op in ops if is_long(op.operands[0])]
    lefts, rights = _shifts(long, ("shl", "mul"), 32, copies), _shifts(long, ("shr", "quot", "mulhi"), 33, copies)
    has_far_left = any(lefts.values())
    shifted: list[tuple[Operation, int]] = [(op, 0) for op, is_far in rights.items() if is_far or has_far_left]
    return shifted + [(op, place) for op in long for place in (0, 1) if _reads_the_sign(op, place, copies)]


def _shifts(ops: Sequence[kir.ScalarOp], rows: Sequence[str], far: int, copies: Copies) -> dict[kir.ScalarOp, bool]:
    """Those that may become a shift, and whether of `far` bits or more. Shifts in a row become one."""

    def has(op: kir.ScalarOp, test: Test) -> bool:
        return any(copies.may_be(value, test, _MOVES) for value in op.operands)

    def is_far(op: kir.ScalarOp) -> bool:
        if op.row.name in ("shl", "shr"):
            return not 0 < _bits(op.operands[1]) < far
        return op.row.name == "mulhi" or has(op, _is_large_power)

    def is_shifted(value: SSAValue) -> bool:
        return value.owner in found

    found = dict.fromkeys(op for op in ops if op.row.name == rows[0] or (op.row.name in rows and has(op, _is_power)))
    return {op: is_far(op) or has(op, is_shifted) for op in found}


def _is_power(value: SSAValue) -> bool:
    size = min(_bits(value), 2**64 - _bits(value))
    return (size > 1 and size.bit_count() == 1) or _is_shifted_constant(value)


def _is_large_power(value: SSAValue) -> bool:
    return _is_power(value) and _bits(value) % 2**32 == 0


def _is_shifted_constant(value: SSAValue) -> bool:
    shift = kir.defined_by(value, "shl")
    return shift is not None and kir.constant_of(shift.operands[0]) is not None


def _reads_the_sign(op: kir.ScalarOp, place: int, copies: Copies) -> bool:
    """Such an op becomes a shift by 63."""
    bounds = _SIGN_BOUNDS.get(op.row.name)
    if not bounds:
        return False
    bound = bounds[place] + (0 if kir.dtype_of(op.operands[0]).is_signed or op.row.name == "and" else 2**63)
    is_variable = kir.constant_of(op.operands[place]) is None
    return is_variable and copies.may_be(op.operands[1 - place], equal_to(bound), _MOVES)


def _bits(value: SSAValue) -> int:
    """An integer constant as an unsigned number, and 0 for anything else."""
    number = kir.constant_of(value)
    return number % 2**64 if isinstance(number, int) else 0

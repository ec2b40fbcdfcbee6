"""Hide integers from the ops that NVIDIA's Vulkan driver gets wrong when it knows where their operands come from.

Needs split values. Each rule says what the driver does. It does most of this only in a kernel that calls one of its own
routines, as a 64-bit division does. Which ops are such calls is not published, so the rules hold for every kernel.

    mul (cast %i : i64), 2147483648   ->   mul (xor (cast %i), %zero), 2147483648
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from xdsl.ir import SSAValue

from ...core.dtypes import BOOL, I64
from ...dialects import kir
from ..analysis.copies import PASS_ON, Copies, equal_to, is_constant, is_long, made_by
from ..base import KernelPass, find
from .hiding import hide_operand, hide_result


@dataclass(frozen=True)
class PinIntegers(KernelPass):
    name = "pin-integers"

    def run(self, kernel: kir.KernelOp) -> None:
        ops = find(kernel, kir.ScalarOp)
        copies, on_integers = Copies(ops), [op for op in ops if kir.dtype_of(op.operands[-1]).is_integer]
        operands = [(op, int(is_constant(op.operands[0]))) for op in _repeated_comparisons(on_integers, copies)]
        operands += [(op, place) for op in on_integers for rule in _RULES for place in rule(op, copies)]
        for op, place in dict.fromkeys(operands):
            hide_operand(op, place)
        for op in ops:
            if _is_long_division(op) or _is_long_conversion(op):
                hide_result(op)


def _repeated_comparisons(ops: Sequence[kir.ScalarOp], copies: Copies) -> list[kir.ScalarOp]:
    """It joins two comparisons of the same integers into a three-way one, which it can fail to compile."""
    by_operands: dict[frozenset[SSAValue], list[kir.ScalarOp]] = defaultdict(list)
    for op in ops:
        if op.row.name in ("lt", "le", "eq", "ne"):
            by_operands[frozenset(map(copies.family, op.operands))].append(op)
    return [op for same in by_operands.values() if len({_test(op, copies) for op in same}) > 1 for op in same[1:]]


def _test(op: kir.ScalarOp, copies: Copies) -> tuple[object, ...]:
    """Operands of one family, such as two elements of a tensor, are told apart, or their order would be lost."""
    a, b = map(copies.family, op.operands)
    return op.row.name, *(op.operands if a is b else (a, b))


def _joined_outcomes(op: kir.ScalarOp, copies: Copies) -> Sequence[int]:
    """The driver finds more operands to be the same than `family` does. So where two outcomes meet, one is hidden."""
    may_be, is_outcome = partial(copies.may_be, through=_KEEP_OUTCOMES), _IsOutcome(copies)
    if op.row.name == "select":
        arms = (1, 2), (2, 1)
        return [a for a, b in arms if may_be(op.operands[a], is_outcome) and copies.may_be(op.operands[b], _IS_SIGN)]
    if op.row.name not in ("add", "sub", "or") or not all(may_be(value, is_outcome) for value in op.operands):
        return ()
    # A count of outcomes, which has no -1, is left alone.
    return (1,) if op.row.name == "sub" or any(may_be(value, _is_negative) for value in op.operands) else ()


def _is_negative(value: SSAValue) -> bool:
    return bool(kir.defined_by(value, "neg") or equal_to(-1)(value))


@dataclass(frozen=True)
class _IsOutcome:
    """A comparison's result as a number."""

    copies: Copies

    def __call__(self, value: SSAValue) -> bool:
        if op := kir.defined_by(value, "cast"):
            return kir.dtype_of(op.operands[0]) is BOOL
        arms = op.operands[1:] if (op := kir.defined_by(value, "select")) else ()
        may_be = self.copies.may_be
        return any(may_be(arm, _IS_UNIT) for arm in arms) and all(may_be(arm, _IS_SIGN) for arm in arms)


def _is_long_division(op: kir.ScalarOp) -> bool:
    """That is a call. A sum with its result can get the result of the next such call."""
    return op.row.name in ("quot", "rem") and kir.dtype_of(op.result).bits == 64


def _is_long_conversion(op: kir.ScalarOp) -> bool:
    """It saturates where the integer's low bits are then taken."""
    return op.row.name == "cast_in_range" and kir.dtype_of(op.result).bits == 64


def _widening_product(op: kir.ScalarOp, copies: Copies) -> Sequence[int]:
    """It multiplies a sign-extended half by 2**31 in 32 bits, where that is negative. 2**15 is a precaution."""
    top = kir.dtype_of(op.result).bits // 2 - 1
    if op.row.name == "shl" and top >= 15:
        value, count = op.operands
        may_count_up = kir.constant_of(count) is None and copies.may_be(value, _is_extended)
        return (0,) if may_count_up or copies.may_be(count, equal_to(top)) else ()
    if op.row.name == "mul" and top >= 15:
        return [place for place in (0, 1) if copies.may_be(op.operands[1 - place], equal_to(2**top, -(2**top)))]
    return ()


def _is_extended(value: SSAValue) -> bool:
    cast = kir.defined_by(value, "cast")
    source = cast and kir.dtype_of(cast.operands[0])
    return bool(source and source.is_signed and source.bits < kir.dtype_of(value).bits)


def _unsigned_to_float(op: kir.ScalarOp, copies: Copies) -> Sequence[int]:
    """It converts the signed number that the unsigned one was extended from."""
    converts = op.row.name == "cast" and kir.dtype_of(op.result).is_float
    return (0,) if converts and copies.may_be(op.operands[0], _was_signed) else ()


def _was_signed(value: SSAValue) -> bool:
    cast = kir.defined_by(value, "cast", "bitcast")
    return bool(cast and kir.dtype_of(cast.operands[0]).is_signed and not kir.dtype_of(value).is_signed)


def _saturation(op: kir.ScalarOp, copies: Copies) -> Sequence[int]:
    """It computes a 64-bit sum or difference that saturates in 32 bits."""
    partners = {"select": ("add", "sub"), "add": ("min", "max"), "sub": ("min", "max")}.get(op.row.name)
    if not partners or kir.dtype_of(op.result).bits != 64:
        return ()
    return [place for place, value in enumerate(op.operands) if copies.may_be(value, made_by(*partners))]


def _sign_extension(op: kir.ScalarOp, copies: Copies) -> Sequence[int]:
    """It can get `x << 63 >> 63` the wrong way round."""
    extends = op.row.name == "shr" and kir.dtype_of(op.result) is I64
    return (0,) if extends and copies.may_be(op.operands[0], made_by("shl")) else ()


def _swap_of_bytes(op: kir.ScalarOp, copies: Copies) -> Sequence[int]:
    """It turns shifts that swap two bytes into an instruction that it then drops. `pin-shorts` has the narrow ones."""
    if op.row.name not in ("or", "xor", "add"):
        return ()
    may_be = partial(copies.may_be, through=_KEEP_BYTES)
    down, up = _MovesOddBytes(copies, "shr", "quot"), _MovesOddBytes(copies, "shl", "mul")
    pairs = enumerate((op.operands, op.operands[::-1]))
    return [place for place, (a, b) in pairs if may_be(a, down) and may_be(b, up)]


@dataclass(frozen=True)
class _MovesOddBytes:
    """A test that equals its like, so that they share one search."""

    copies: Copies
    shift: str
    scale: str

    def __call__(self, value: SSAValue) -> bool:
        if op := kir.defined_by(value, self.shift):
            return self.copies.may_be(op.operands[1], equal_to(*_ODD_BYTES), _KEEP_BYTES)
        op = kir.defined_by(value, self.scale)
        return bool(op and any(self.copies.may_be(factor, _is_odd_power, _KEEP_BYTES) for factor in op.operands))


def _is_odd_power(value: SSAValue) -> bool:
    """`equal_to` would take a 32-bit zero for 2**40."""
    return kir.constant_of(value) in [2**bits for bits in _ODD_BYTES]


def _count_of_bits(op: kir.ScalarOp, copies: Copies) -> Sequence[int]:
    """It counts all 32 bits of the register that holds a shorter number."""
    return (0,) if op.row.name in ("popcount", "clz") else ()


def _lowest_bit(op: kir.ScalarOp, copies: Copies) -> Sequence[int]:
    """It looks at other bits of a 64-bit number too, where only the lowest matters."""
    bits = kir.dtype_of(op.result).bits
    if op.row.name == "and":
        spares_only_it = partial(copies.may_be, test=_IsOneBit(copies), through=_KEEP_ONE_BIT)
    elif number := {"rem": 2, "shl": bits - 1, "mul": 2 ** (bits - 1)}.get(op.row.name):
        spares_only_it = partial(copies.may_be, test=equal_to(number))
    else:
        return ()
    # A hidden divisor would make a true division of it.
    return [
        0 if op.row.name == "rem" else place
        for place in (0, 1)
        if spares_only_it(op.operands[place]) and copies.may_be(op.operands[1 - place], is_long, _KEEP_THE_LOWEST_BIT)
    ]


@dataclass(frozen=True)
class _IsOneBit:
    """A number that the driver may know to be 0 or 1."""

    copies: Copies

    def __call__(self, value: SSAValue) -> bool:
        may_be = partial(self.copies.may_be, through=PASS_ON)
        if op := kir.defined_by(value, "shr", "quot"):
            top = kir.dtype_of(value).bits - 1
            leaves_the_top = equal_to(7, 15, 31, 63) if op.row.name == "shr" else equal_to(2**top)
            return may_be(op.operands[0], equal_to(1)) or may_be(op.operands[1], leaves_the_top)
        if op := kir.defined_by(value, "rem"):
            return may_be(op.operands[1], equal_to(2))
        return bool(equal_to(1)(value)) or _IsOutcome(self.copies)(value)


def _scaled_comparison(op: kir.ScalarOp, copies: Copies) -> Sequence[int]:
    """It compares an i64 that was doubled with a constant as if neither had a sign."""
    if op.row.name not in ("lt", "le", "min", "max") or kir.dtype_of(op.operands[0]) is not I64:
        return ()
    may_be = partial(copies.may_be, through=(*PASS_ON, "neg", "xor", "add", "sub"))
    pairs = enumerate((op.operands, op.operands[::-1]))
    return [place for place, (a, b) in pairs if may_be(a, _IsScaled(copies)) and may_be(b, is_constant)]


@dataclass(frozen=True)
class _IsScaled:
    copies: Copies

    def __call__(self, value: SSAValue) -> bool:
        op = kir.defined_by(value, "shl", "mul", "add")
        if not (op and is_long(value)):
            return False
        return op.row.name != "add" or len(set(map(self.copies.family, op.operands))) == 1


_UNITS = 1, *(2**bits - 1 for bits in (8, 16, 32, 64))
"""1 and -1, which a wider integer may hold."""
_IS_UNIT, _IS_SIGN = equal_to(*_UNITS), equal_to(0, *_UNITS)
_KEEP_OUTCOMES = *PASS_ON, "neg", "and", "shl", "shr"
"""The last three extend a narrow integer that a word holds."""

_ODD_BYTES = 8, 24, 40, 56
_KEEP_BYTES = *PASS_ON, "and"
_KEEP_ONE_BIT = *PASS_ON, "and", "or", "xor", "mul", "min", "max", "abs", "popcount"
_KEEP_THE_LOWEST_BIT = *PASS_ON, "neg", "abs", "add", "sub", "mul", "and", "or", "xor"

_RULES = (
    *(_joined_outcomes, _widening_product, _unsigned_to_float, _saturation, _sign_extension),
    *(_swap_of_bytes, _count_of_bits, _lowest_bit, _scaled_comparison),
)
"""Each gives the places of the operands to hide."""

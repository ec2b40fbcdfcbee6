"""Finds, among ops on integers, those whose signs or complements NVIDIA's assembler can lose.

`pin-for-ptxas` hides them.
"""

from collections import defaultdict
from collections.abc import Sequence

from xdsl.ir import Operation, SSAValue

from ...core.dtypes import BOOL
from ...dialects import kir
from ..analysis.copies import IS_MINUS_ONE, PASS_ON, Copies, Test, equal_to, is_constant, made_by

_ORDERS = "lt", "le"
_ARITHMETIC = *PASS_ON, "add", "sub", "neg", "mul", "shl", "and", "or", "xor"


def compared_both_ways(ops: Sequence[kir.ScalarOp], copies: Copies) -> list[tuple[Operation, int]]:
    """Under `if x < n`, it takes the unsigned `x < n` to hold too. That may be a bounds check."""
    # Without a sign, a test against zero is one of equality.
    ordered = (op for op in ops if op.row.name in _ORDERS)
    tests = [op for op in ordered if _is_signed(op) or not any(map(equal_to(0), op.operands))]
    if len({_is_signed(op) for op in tests}) < 2:
        return []
    by_operands: dict[frozenset[object], list[kir.ScalarOp]] = defaultdict(list)
    for op in tests:
        for key in _keys(op, copies):
            by_operands[key].append(op)
    unsigned = [op for same in by_operands.values() if any(map(_is_signed, same)) for op in same if not _is_signed(op)]
    return [(op, int(is_constant(op.operands[0]))) for op in dict.fromkeys(unsigned)]


def _keys(test: kir.ScalarOp, copies: Copies) -> list[frozenset[object]]:
    """Two tests may be of the same numbers if they share one. `x <= 31` becomes `x < 32`."""
    families = [copies.family(value) for value in test.operands if not is_constant(value)]
    numbers = [int(number) for value in test.operands if (number := kir.constant_of(value)) is not None]
    bits = min(kir.dtype_of(test.operands[0]).bits, 32)
    return [frozenset((*families, *((number + step) % 2**bits for number in numbers))) for step in (0, 1)]


def limited_negations(ops: Sequence[kir.ScalarOp], copies: Copies) -> list[kir.ScalarOp]:
    """It makes `max(a, x, b)` of `max(max(a, -x), b)`, and so of `m = max(m, -x)` in a loop that it unrolls.

    `x * -2`, `-x << 2` and `~x + 1` end in a negation too, so any minus in a limit's arithmetic counts.
    """
    signed = [op for op in ops if _is_signed(op)]
    limits = [op for row in ("min", "max") for op in _nested(signed, row, copies)]
    # A test of two values becomes a limit if a choice or a branch then joins them.
    limits += [op for op in signed if op.row.name in _ORDERS and len(set(map(copies.family, op.operands))) == 1]
    limited = copies.sources(_operands(limits), _ARITHMETIC)
    steps = [op for op in ops if op.result in limited]
    minuses = [op for op in steps if _has_minus(op, copies)]
    # A complement passes through the xor that hides it, so the sum that makes a negation of it is hidden too.
    complements = {op.result for op in minuses if _complemented(op, copies)}
    sums = [op for op in steps if complements and op.row.name in ("add", "sub")]
    is_complement = complements.__contains__
    return minuses + [op for op in sums if copies.may_be(op.result, is_complement, _ARITHMETIC)]


def _nested(ops: Sequence[kir.ScalarOp], row: str, copies: Copies) -> list[kir.ScalarOp]:
    """The ops of a row that may take or give another's result. A test against zero may become such an op."""
    limits = [op for op in ops if op.row.name == row]
    signs = [op for op in ops if limits and op.row.name in _ORDERS and any(map(equal_to(0), op.operands))]
    limited, is_limit = copies.sources(_operands(limits + signs), PASS_ON), made_by(row)
    return [
        op for op in limits if op.result in limited or any(copies.may_be(v, is_limit, PASS_ON) for v in op.operands)
    ]


def _has_minus(op: kir.ScalarOp, copies: Copies) -> bool:
    if op.row.name in ("mul", "quot", "xor"):
        return any(copies.may_be(value, _is_negative, _ARITHMETIC) for value in op.operands)
    return op.row.name in ("sub", "neg") and not is_constant(op.operands[-1])


def _is_negative(value: SSAValue) -> bool:
    """A constant, in a word or in its own type. An earlier compiler may work one out of `k - 3`."""
    if isinstance(number := kir.constant_of(value), int):
        return number < 0 or bool(number & 2**31)
    difference = kir.defined_by(value, "sub")
    return difference is not None and is_constant(difference.operands[1])


def tested_complements(ops: Sequence[kir.ScalarOp], copies: Copies) -> list[tuple[Operation, int]]:
    """Under `if x == 5`, it puts 5 for `~x`. An earlier compiler makes such a test of `x + 1 == 6` too."""
    families = {copies.family(value) for op in ops for value in _complemented(op, copies)}

    def is_complemented(value: SSAValue) -> bool:
        return not is_constant(value) and copies.family(value) in families

    tested = [(op, place) for op in ops if families for place in _tested_for_a_constant(op, copies)]
    through = *PASS_ON, "add", "sub", "xor"
    return [(op, place) for op, place in tested if copies.may_be(op.operands[place], is_complemented, through)]


def _complemented(op: kir.ScalarOp, copies: Copies) -> Sequence[SSAValue]:
    """The operands whose complement it may give."""
    places = {"xor": (0, 1), "sub": (1,)}.get(op.row.name)
    return [op.operands[place] for place in copies.beside(op, IS_MINUS_ONE) if place in places] if places else ()


def _tested_for_a_constant(op: kir.ScalarOp, copies: Copies) -> Sequence[int]:
    if op.row.name == "cast":
        return (0,) if kir.dtype_of(op.result) is BOOL else ()
    if op.row.name in ("eq", "ne"):
        is_limit: Test = is_constant
    elif op.row.name in _ORDERS and not _is_signed(op):
        is_limit = equal_to(0, 1)
    else:
        return ()
    return [place for place in copies.beside(op, is_limit) if not is_constant(op.operands[place])]


def _operands(ops: Sequence[kir.ScalarOp]) -> list[SSAValue]:
    return [value for op in ops for value in op.operands]


def _is_signed(op: kir.ScalarOp) -> bool:
    return kir.dtype_of(op.operands[0]).is_signed

"""Finds, among ops on integers, those whose signs NVIDIA's assembler can lose. `pin-for-ptxas` hides them."""

from collections import defaultdict
from collections.abc import Sequence

from xdsl.ir import Operation

from ...dialects import kir
from ..analysis.copies import PASS_ON, Copies, equal_to

_SUMS = *PASS_ON, "add", "sub", "neg"


def compared_both_ways(ops: Sequence[kir.ScalarOp], copies: Copies) -> list[tuple[Operation, int]]:
    """Under `if x < n`, it takes the unsigned `x < n` to hold too. That may be a bounds check."""
    tests = [op for op in ops if op.row.name in ("lt", "le")]
    if len({_is_signed(op) for op in tests}) < 2:
        return []
    by_operands: dict[frozenset[object], list[kir.ScalarOp]] = defaultdict(list)
    for op in tests:
        for key in _keys(op, copies):
            by_operands[key].append(op)
    unsigned = [op for same in by_operands.values() if any(map(_is_signed, same)) for op in same if not _is_signed(op)]
    return [(op, int(kir.constant_of(op.operands[0]) is not None)) for op in dict.fromkeys(unsigned)]


def _keys(test: kir.ScalarOp, copies: Copies) -> list[frozenset[object]]:
    """Two tests may be of the same numbers if they share one. `x <= 31` becomes `x < 32`."""
    families = [copies.family(value) for value in test.operands if kir.constant_of(value) is None]
    numbers = [int(number) for value in test.operands if (number := kir.constant_of(value)) is not None]
    bits = min(kir.dtype_of(test.operands[0]).bits, 32)
    return [frozenset((*families, *((number + step) % 2**bits for number in numbers))) for step in (0, 1)]


def limited_negations(ops: Sequence[kir.ScalarOp], copies: Copies) -> list[kir.ScalarOp]:
    """It makes `max(a, x, b)` of `max(max(a, -x), b)`, and so of `m = max(m, -x)` in a loop that it unrolls."""
    negations = [op for op in ops if _may_be_a_negation(op, copies)]
    limits = (op for op in ops if negations and _is_signed(op) and _may_be_a_limit(op, copies))
    limited = copies.sources((value for op in limits for value in op.operands), (*PASS_ON, "add"))
    return [op for op in negations if op.result in limited]


def _may_be_a_negation(op: kir.ScalarOp, copies: Copies) -> bool:
    """A difference becomes one in the round of a loop in which its first operand is zero."""
    if op.row.name == "mul":
        return any(copies.may_be(factor, equal_to(-1, 2**32 - 1), PASS_ON) for factor in op.operands)
    if op.row.name == "sub" and not kir.constant_of(op.operands[0]):
        return copies.may_be(op.operands[0], equal_to(0), (*_SUMS, "mul", "shl", "min", "max"))
    return op.row.name == "neg"


def _may_be_a_limit(op: kir.ScalarOp, copies: Copies) -> bool:
    """A test of two values becomes one if a choice or a branch then joins them."""
    if op.row.name in ("lt", "le"):
        return len(set(map(copies.family, op.operands))) == 1
    return op.row.name in ("min", "max")


def compared_sizes(ops: Sequence[kir.ScalarOp], copies: Copies) -> list[kir.ScalarOp]:
    """It takes `abs(x)` never to be negative, and `-abs(x)` always."""
    sizes = [op for op in ops if op.row.name in ("abs", "neg")]
    tests = (op for op in ops if sizes and op.row.name in ("lt", "le", "eq", "ne", "min", "max"))
    compared = copies.sources((value for op in tests for value in op.operands), (*_SUMS, "xor", "shr"))
    return [op for op in sizes if op.result in compared and _may_give_a_size(op, copies)]


def _may_give_a_size(op: kir.ScalarOp, copies: Copies) -> bool:
    """A negation that is joined with its operand, as in `-x if x < 0 else x`, can become an `abs`."""
    return op.row.name == "abs" or copies.family(op.result) is copies.family(op.operands[0])


def _is_signed(op: kir.ScalarOp) -> bool:
    return kir.dtype_of(op.operands[0]).is_signed

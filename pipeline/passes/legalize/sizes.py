"""Finds the integers that may become an `abs` and are then compared.

NVIDIA's assembler takes `abs(x)` never to be negative, and `-abs(x)` always. The compiler before it makes an `abs` of
whatever amounts to one. `pin-for-ptxas` hides them.
"""

from collections.abc import Sequence

from xdsl.ir import SSAValue

from ...dialects import kir
from ..analysis.copies import IS_MINUS_ONE, PASS_ON, Copies, equal_to, is_constant

_TESTS = "lt", "le", "eq", "ne", "min", "max"
_JOINS = "add", "sub", "mul", "xor"
_STEPS = *PASS_ON, *_JOINS, "neg", "or", "shl", "shr"


def compared_sizes(ops: Sequence[kir.ScalarOp], copies: Copies) -> list[kir.ScalarOp]:
    tests = [op for op in ops if op.row.name in _TESTS]
    values = copies.sources((value for op in tests for value in op.operands), _STEPS)
    compared = [op for op in ops if op.result in values]
    sizes = [op for op in compared if op.row.name == "abs" or _meets_its_sign(op, copies)]
    negations = [(op, value) for op in compared for value in _negated(op, copies)]
    negations += _opposite_differences(compared, copies)

    def kin(*values: SSAValue) -> frozenset[SSAValue]:
        return frozenset(copies.family(value, _without_offset) for value in values)

    # A negation becomes an `abs` where it meets its operand, in a choice, a branch or a limit.
    limits = {kin(*op.operands) for op in tests if negations and op.row.name in ("min", "max")}
    return sizes + [op for op, value in negations if len(pair := kin(op.result, value)) == 1 or pair in limits]


def _negated(op: kir.ScalarOp, copies: Copies) -> Sequence[SSAValue]:
    """The operands whose negation it may give, or that and a constant."""
    if op.row.name in ("mul", "xor"):
        return [op.operands[place] for place in copies.beside(op, IS_MINUS_ONE) if not is_constant(op.operands[place])]
    is_negation = op.row.name == "neg" or (op.row.name == "sub" and is_constant(op.operands[0]))
    return op.operands[-1:] if is_negation else ()


def _without_offset(value: SSAValue) -> Sequence[SSAValue]:
    op = kir.defined_by(value, "add", "sub")
    return _sole_variable(value) if op and (op.row.name == "add" or is_constant(op.operands[1])) else ()


def _opposite_differences(ops: Sequence[kir.ScalarOp], copies: Copies) -> list[tuple[kir.ScalarOp, SSAValue]]:
    """Each `a - b`, with the last `b - a` before it."""
    found = []
    earlier: dict[tuple[SSAValue, SSAValue], SSAValue] = {}
    for op in ops:
        if op.row.name == "sub":
            a, b = map(copies.family, op.operands)
            found += [(op, earlier[b, a])] if (b, a) in earlier else []
            earlier[a, b] = op.result
    return found


def _meets_its_sign(op: kir.ScalarOp, copies: Copies) -> bool:
    """As in `x ^ x >> 31`, `x * (-1 if x < 0 else 1)` or `max(x, 0) - min(x, 0)`."""
    if op.row.name not in _JOINS or any(map(is_constant, op.operands)):
        return False
    has_sign = any(copies.may_be(value, _is_made_of_a_sign) for value in op.operands)
    has_parts = op.row.name == "sub" and all(copies.may_be(value, _is_part, PASS_ON) for value in op.operands)
    return (has_sign or has_parts) and len({copies.family(value, _sole_variable) for value in op.operands}) == 1


def _is_made_of_a_sign(value: SSAValue) -> bool:
    """And of constants alone."""
    while not _is_sign(value):
        if not (operands := _sole_variable(value)):
            return False
        (value,) = operands
    return True


def _is_sign(value: SSAValue) -> bool:
    if shift := kir.defined_by(value, "shr"):
        return bool(equal_to(31, kir.dtype_of(value).bits - 1)(shift.operands[1]))
    test = kir.defined_by(value, "lt", "le")
    return test is not None and any(map(equal_to(-1, 0, 1), test.operands))


def _is_part(value: SSAValue) -> bool:
    limit = kir.defined_by(value, "min", "max")
    return limit is not None and any(map(equal_to(0), limit.operands))


def _sole_variable(value: SSAValue) -> Sequence[SSAValue]:
    """The operand of which it is a function, if the others are constants."""
    variables = [v for v in value.owner.operands if not is_constant(v)] if isinstance(value.owner, kir.ScalarOp) else []
    return variables if len(variables) == 1 else ()

"""Arithmetic on numbers: Python's own on its constants, and rows of the scalar table on everything else."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

from ...core import dtypes
from ...core.dtypes import U64, Kind
from ...core.errors import CompileError
from ...core.scalars import ROWS, Complex, Term
from ...dialects import kir
from .numbers import Numbers, type_of
from .promotion import arithmetic, inexact, promote_all, rank, real_part
from .sizes import power_bits, require_bits, steps_of_product
from .values import BOOL, FLOAT, INT, NumberType, Scalar, Value, describe, is_from_host, typed, with_article

IN_PYTHON: dict[str, Callable[..., Any]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": operator.truediv,
    "floordiv": operator.floordiv,
    "mod": operator.mod,
    "pow": operator.pow,
    "left_shift": operator.lshift,
    "right_shift": operator.rshift,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "neg": operator.neg,
    "abs": operator.abs,
}


def is_python_number(value: Value) -> bool:
    return not isinstance(value, Scalar) and type_of(value).weak


def apply_row(n: Numbers, name: str, operands: Sequence[Value], kind: NumberType, spelling: str = "") -> Value:
    """A row of the table, on operands that are first promoted to `kind`."""
    row, from_host = ROWS[name], all(map(is_from_host, operands))
    if row.complex is None if kind.dtype.is_complex else kind.dtype.kind not in row.accepts:
        remedy = "Use integers." if Kind.FLOAT not in row.accepts else "Convert its operands first."
        raise CompileError(f"{spelling or name} does not take {with_article(str(kind))}", remedy=remedy)
    parts = n.aligned([n.promoted(operand, kind, from_host) for operand in operands])
    if not kind.dtype.is_complex:
        result = n.b.scalar(name, *(part for (part,) in parts))
        return n.wrap([result], typed(row.result) if row.result else kind, *operands)
    assert row.complex is not None
    answer = row.complex(
        kir.BuilderOps(n.b, kir.lanes_of(parts[0][0])), *(Complex(*map(n.b.term, pair)) for pair in parts)
    )
    if isinstance(answer, Term):
        return n.wrap([answer.raw], BOOL if answer.dtype is dtypes.BOOL else real_part(kind), *operands)
    return n.wrap([part.raw for part in answer], kind, *operands)


def calculate(n: Numbers, name: str, *operands: Value, spelling: str = "") -> Value:
    """An operator, by the name of its row."""
    if all(map(is_python_number, operands)) and (exact := _in_python(n, name, operands)) is not None:
        return exact
    kind = _common_type(name, operands)
    if name == "pow" and kind.dtype.is_integer:
        exponent = operands[1]
        if kind == INT and not isinstance(exponent, Scalar) and exponent < 0:
            kind = FLOAT
        elif type_of(exponent).dtype.is_signed:
            whole = apply_row(n, "le", [0, n.integers(exponent)], INT)
            problem = "an integer cannot be raised to the negative power ", exponent, "; make the base a float"
            n.require("ValueError", whole, *problem)
    return apply_row(n, name, operands, kind, spelling)


def _common_type(name: str, operands: Sequence[Value]) -> NumberType:
    types = [type_of(operand) for operand in operands]
    if name == "div":
        return FLOAT if all(rank(kind.dtype) < 2 for kind in types) else inexact(promote_all(types))
    return promote_all(types) if name in ("and", "or", "xor") else arithmetic(promote_all(types))


def _in_python(n: Numbers, name: str, operands: Sequence[Value]) -> Value:
    """None where Python would raise or leave the reals, so that NumPy's answer is wanted."""
    if len(operands) == 2 and all(isinstance(operand, int) for operand in operands):
        a, b = operands
        bits = power_bits(a, b) if name == "pow" else a.bit_length() + (b if name == "left_shift" else b.bit_length())
        if name in ("pow", "left_shift", "mul"):
            require_bits(bits)
        is_product = name in ("pow", "mul", "floordiv", "mod")
        lengths = (max(bits, 0) // 4,) * 2 if name == "pow" else (a.bit_length(), b.bit_length())
        n.b.spend(steps_of_product(*lengths) if is_product else max(lengths) >> 16)
    try:
        result = IN_PYTHON[name](*operands)
    except (ArithmeticError, ValueError, TypeError):
        return None
    return None if isinstance(result, complex) and not any(isinstance(v, complex) for v in operands) else result


def add(n: Numbers, a: Value, b: Value) -> Value:
    return b if type(a) is int and a == 0 else calculate(n, "add", a, b)


def subtract(n: Numbers, a: Value, b: Value) -> Value:
    return calculate(n, "sub", a, b)


def multiply(n: Numbers, a: Value, b: Value) -> Value:
    return a if type(b) is int and b == 1 else calculate(n, "mul", a, b)


def both(n: Numbers, a: Value, b: Value) -> Value:
    return b if a is True or b is False else a if a is False else calculate(n, "and", a, b)


def negate(n: Numbers, condition: Value) -> Value:
    return calculate(n, "xor", condition, True)


def invert(n: Numbers, value: Value) -> Value:
    """On a bool it is `not`, as in NumPy."""
    kind = type_of(value)
    if rank(kind.dtype) > 1:
        raise CompileError(f"`~` does not take {describe(value)}", remedy="Use integers.")
    return calculate(n, "xor", value, True if kind == BOOL else kind.dtype.wrap(-1))


def select(n: Numbers, condition: Value, yes: Value, no: Value) -> Value:
    kind = promote_all([type_of(yes), type_of(no)])
    from_host = all(map(is_from_host, (condition, yes, no)))
    test = n.parts(condition, dtypes.BOOL)
    (chosen,), *sides = n.aligned([test, n.promoted(yes, kind, from_host), n.promoted(no, kind, from_host)])
    pairs = zip(*sides, strict=True)
    return n.wrap([n.b.scalar("select", chosen, first, second) for first, second in pairs], kind, condition, yes, no)


def extreme(n: Numbers, name: str, a: Value, b: Value) -> Value:
    """The builtin `min` or `max`. An int needs to fit the other's type only if it is the one chosen."""
    if is_python_number(a) and is_python_number(b) and complex not in (type(a), type(b)):
        return b if b != b else {"min": min, "max": max}[name](a, b)
    kind = promote_all([type_of(a), type_of(b)])
    if kind == BOOL:
        return calculate(n, "and" if name == "min" else "or", a, b)
    if kind.dtype.is_complex:
        raise CompileError("complex numbers have no order", remedy="Compare their abs() or their .real.")
    doubtful = [
        value
        for value in (a, b)
        if type_of(value) == INT and (isinstance(value, Scalar) or not kind.dtype.min <= value <= kind.dtype.max)
    ]
    if not doubtful or not kind.dtype.is_integer or kind.dtype is U64:
        return apply_row(n, name, [a, b], kind)
    chosen = apply_row(n, name, [a, b], INT)
    return n.wrap(n.promoted(chosen, kind, is_from_host(chosen)), kind, chosen)

"""The integer rows of the scalar table, as terms.

A value is kept as any polynomial that wraps to it, so sums and products need no overflow. `exact` wraps it.
"""

import operator
from collections.abc import Callable, Sequence
from functools import cache, reduce
from typing import Any

from ....core.dtypes import BOOL, DType
from ....core.host import Expr
from ....core.scalars import ROWS
from ...analysis.polynomials import Poly
from .bitwise import combined, masked, two_to
from .symbols import ONE, ZERO, Function, negation
from .terms import Terms

POWER_LIMIT = 4

MIXED_LIMIT = 64
"""Each remainder or xor of a hash adds terms to all that went before, so a result with more gets a name."""

_ON_CONSTANTS: dict[str, Callable[[int, int], int]] = {
    name: getattr(operator, f"__{name}__") for name in ("add", "sub", "mul", "eq", "ne", "lt", "le")
}
"""A short cut for the control of unrolled loops."""


def apply(t: Terms, name: str, operands: Sequence[Poly], source: DType, result: DType) -> Poly:
    """`source` is the dtype of the last operand: an integer or a bool, like the result."""
    a, b = operands[0], operands[-1]
    if name in _ON_CONSTANTS and not (a.atoms or b.atoms):
        return Poly.of(int(_ON_CONSTANTS[name](source.wrap(a.offset), source.wrap(b.offset))))
    match name:
        case "select":
            return t.select(*operands)
        case "add" | "sub":
            return t.add(a, b, 1 if name == "add" else -1)
        case "mul" | "square":
            return t.mul(a, b)
        case "neg":
            return t.sub(ZERO, a)
        case "cast" | "bitcast" if result is not BOOL and result.bits <= source.bits:
            return a
        case "left_shift" | "shl":
            return t.mul(a, _scale(t, name, t.wrap(b, source), source))
        case "and" | "or" | "xor" if source is BOOL:
            if name == "xor":
                return t.select(b, negation(a), a)
            return t.all(a, b) if name == "and" else t.any(a, b)
    exact = [t.wrap(operand, source) for operand in operands]
    found = _on_exact(t, name, exact, source, result) or t.call(_function(name, len(operands), source, result), *exact)
    return t.name(found) if len(found.terms) > MIXED_LIMIT and name != "cast" else found


def _scale(t: Terms, name: str, count: Poly, dtype: DType) -> Poly:
    return two_to(t, t.mod(count, Poly.of(dtype.bits)) if name in ("shl", "shr") else count, dtype.bits)


def _on_exact(t: Terms, name: str, operands: Sequence[Poly], source: DType, result: DType) -> Poly | None:
    a, b = operands[0], operands[-1]
    match name:
        case "cast":
            return negation(t.eq(a)) if result is BOOL else a
        case "eq" | "ne":
            equal = t.eq(t.sub(a, b))
            return equal if name == "eq" else negation(equal)
        case "lt":
            return t.less(a, b)
        case "le":
            return t.ge(t.sub(b, a))
        case "within" if t.interval(b)[0] >= 0:
            return t.all(t.ge(a), t.less(a, b))
        case "floordiv":
            return t.div(a, b)
        case "mod":
            return t.mod(a, b)
        case "quot" | "truncdiv" | "rem" | "fmod" if t.interval(a)[0] >= 0 and t.interval(b)[0] > 0:
            return t.div(a, b) if name in ("quot", "truncdiv") else t.mod(a, b)
        case "right_shift" | "shr":
            scale = _scale(t, name, b, source)
            return t.select(t.all(t.eq(scale), t.less(a, ZERO)), Poly.of(-1), t.div(a, scale))
        case "xor" if b.constant == source.wrap(-1):
            return t.sub(b, a)
        case "and":
            return masked(t, a, b)
        case "or" | "xor":
            return combined(t, a, b, 1 if name == "or" else 2)
        case "min":
            return t.least(a, b)
        case "max":
            return t.greatest(a, b)
        case "abs":
            return t.size(a)
        case "pow" if b.constant is not None and 0 <= b.constant <= POWER_LIMIT:
            return reduce(t.mul, [a] * b.constant, ONE)
        case "pow" if a.constant == 2 and t.interval(b)[0] >= 0:
            return two_to(t, b, source.bits)
    return None


@cache
def _function(name: str, arity: int, source: DType, result: DType) -> Function:
    def evaluate(*operands: Any) -> Any:
        return ROWS[name].evaluate(operands, [source] * arity, result)

    def expr(*operands: Expr) -> Expr:
        return Expr(name, tuple(Expr("cast", (operand,), source) for operand in operands), result)

    interval = (0, source.bits) if name in ("popcount", "clz") else (result.min, result.max)
    return Function((name, source), interval, evaluate, expr)

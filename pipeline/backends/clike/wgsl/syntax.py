"""How WGSL writes numbers and operations. Its integers wrap, and it converts nothing unasked."""

import math
from collections.abc import Iterator
from functools import partial
from types import MappingProxyType

import numpy as np

from ....core.dtypes import BOOL, F32, F64, I32, I64, U32, U64, DType, Number
from ....core.errors import Frame
from ....core.scalars.exponentials import LOG2_E, LOG2_E_LOW
from ....core.scalars.formats import float_bits
from ....core.targets import Spelling
from ...symbols import plain_path
from ..expressions import PRIMARY, UNARY, Expression, call, infix, prefix
from ..operators import OPERATORS, Operator
from ..syntax import Syntax

_SUFFIXES = {I32: "i", U32: "u", I64: "li", U64: "lu", F32: "f", F64: "lf"}
_INTEGERS = I32, U32, I64, U64
_LARGEST_F32 = float(np.finfo(np.float32).max)


def _functions() -> Iterator[tuple[Spelling, str]]:
    for dtype in (F32, F64):
        for row, name in {"floor": "floor", "ceil": "ceil", "trunc": "trunc", "rint": "round", "abs": "abs"}.items():
            yield (row, dtype, dtype), f"{name}({{0}})"
        for row in ("fma", "mul_add"):
            yield (row, dtype, dtype), "fma({0}, {1}, {2})"
        yield from ((("cast_in_range", dtype, to), f"{to}({{0}})") for to in _INTEGERS)
    for row, name in {"exp2": "exp2", "log2": "log2", "sin": "sin", "cos": "cos", "sqrt": "sqrt"}.items():
        yield (f"{row}_approx", F32, F32), f"{name}({{0}})"
    yield ("exp", F32, F32), "precise_exp({0})"
    yield ("rsqrt_approx", F32, F32), "inverseSqrt({0})"
    yield ("rcp_approx", F32, F32), "(1.0f / ({0}))"
    yield ("div_approx", F32, F32), "(({0}) / ({1}))"
    yield ("sqrt", F64, F64), "sqrt({0})"
    for dtype in _INTEGERS:
        yield from (((row, dtype, dtype), f"{row}({{0}}, {{1}})") for row in ("min", "max"))
    for dtype in (I32, U32):
        yield ("popcount", dtype, dtype), "countOneBits({0})"
        yield ("clz", dtype, dtype), "countLeadingZeros({0})"


FUNCTIONS = dict(_functions())

PRECISE_EXP = f"""\
fn precise_exp(x: f32) -> f32 {{
  let n = clamp(round(x * {LOG2_E}f), -126.0f, 126.0f);
  let rest = fma(x, {LOG2_E_LOW}f, fma(x, {LOG2_E}f, -n));
  return exp2(rest) * bitcast<f32>((i32(n) + 127i) << 23u);
}}"""
"""Other targets find n by adding a large constant and taking it away, which a WGSL compiler may cancel."""


class Wgsl(Syntax):
    functions = MappingProxyType(FUNCTIONS)
    forever = "loop"

    def declare(self, name: str, dtype: DType, value: Expression | None, mutable: bool) -> str:
        return f"var {name}: {dtype};" if value is None else f"{'var' if mutable else 'let'} {name} = {value};"

    def line(self, frame: Frame, file_changed: bool) -> str:
        return f"// {plain_path(frame.file).rpartition('/')[2]}:{frame.line}"

    def literal(self, number: Number, dtype: DType) -> Expression:
        if dtype is BOOL:
            text = "true" if number else "false"
        elif dtype.is_float and (not math.isfinite(number) or repr(number) == "-0.0"):
            # A constant expression may be neither infinite nor NaN, and a call is not one.
            text = f"from_bits_{dtype}({float_bits(number, dtype):#x}{_SUFFIXES[dtype.unsigned]})"
        elif dtype.is_signed and number == dtype.min:
            text = f"({number + 1}{_SUFFIXES[dtype]} - 1)"
        else:
            # The shortest digits of the largest f32 lie above it, which a browser refuses.
            is_short = dtype is F32 and abs(number) < _LARGEST_F32
            text = f"{str(np.float32(number)) if is_short else repr(number)}{_SUFFIXES[dtype]}"
        return Expression(text, dtype, UNARY if text.startswith("-") else PRIMARY, number)

    def reinterpret(self, value: Expression, to: DType) -> Expression:
        return call(f"bitcast<{to}>", to, value)

    def convert(self, value: Expression, to: DType) -> Expression:
        if value.dtype.is_integer and to.is_integer and value.dtype.bits != to.bits:
            # The width changes first, under the source's sign, where all compilers agree.
            value = super().convert(value, to.signed if value.dtype.is_signed else to.unsigned)
        return super().convert(value, to)

    def select(self, condition: Expression, yes: Expression, no: Expression) -> Expression:
        return call("select", no.dtype, no, yes, condition)


def _plain(operator: str, syntax: Syntax, to: DType, a: Expression, b: Expression) -> Expression:
    return infix(a, operator, b, to)


def _shift(operator: str, syntax: Syntax, to: DType, a: Expression, count: Expression) -> Expression:
    if count.number is not None:
        return infix(a, operator, syntax.literal(int(count.number) % to.bits, U32))
    return infix(a, operator, infix(syntax.convert(count, U32), "&", syntax.literal(to.bits - 1, U32)))


def _remainder(syntax: Syntax, to: DType, a: Expression, b: Expression) -> Expression:
    """Some drivers give `%` the sign of the divisor."""
    return infix(a, "-", infix(b, "*", infix(a, "/", b)))


def _unequal(syntax: Syntax, to: DType, a: Expression, b: Expression) -> Expression:
    """`!=` is false for a NaN."""
    return prefix("!", infix(a, "==", b, BOOL))


def _operators() -> Iterator[tuple[Spelling, Operator]]:
    for dtype in _INTEGERS:
        for row, operator in {"add": "+", "sub": "-", "mul": "*"}.items():
            yield (row, dtype, dtype), partial(_plain, operator)
        for row, operator in {"shl": "<<", "shr": ">>"}.items():
            yield (row, dtype, dtype), partial(_shift, operator)
        if dtype.is_signed:
            yield ("rem", dtype, dtype), _remainder
    # `&&` and `||` would branch.
    for row, operator in {"and": "&", "or": "|"}.items():
        yield (row, BOOL, BOOL), partial(_plain, operator)
    for dtype in (F32, F64):
        yield ("mul_unfused", dtype, dtype), partial(_plain, "*")
        yield ("ne", dtype, BOOL), _unequal


WGSL_OPERATORS = OPERATORS | dict(_operators())

"""Exponentials and the hyperbolic functions. Each writes its argument as n log(2) + r, with |r| <= log(2) / 2."""

import math

import numpy as np

from ..dtypes import DType, Kind
from .coefficients import EXP, EXPM1, LN2
from .formats import FORMATS, at_least, at_most, bits_of, polynomial, power_of_two, scale, with_sign_of
from .pairs import Pair, parts
from .table import Row, define, function_row
from .terms import Ops, Term

LOG2_E = 1 / LN2[0]
LOG2_E_HIGH = float(np.float32(LOG2_E))
LOG2_E_LOW = LOG2_E - LOG2_E_HIGH
"""With these, a target whose `exp2` is within 2 ulp spells `exp` in f32 as 2**n * exp2(x log2(e) - n), for the nearest
whole n from -126 to 126. A polynomial is thrice as long."""


def _reduce(ops: Ops, x: Term, offset: int) -> tuple[Term, Term]:
    """r, and an integer whose low bits are n + offset."""
    rounder, (high, low) = FORMATS[x.dtype].rounder + offset, parts(LN2, x.dtype, 2)
    shifted = ops.fma(x, LOG2_E, rounder)
    n = shifted - rounder
    return ops.fma(n, -low, ops.fma(n, -high, x)), bits_of(shifted)


def _reduce_binary(x: Term, offset: int) -> tuple[Term, Term]:
    """As `_reduce`, for 2**x."""
    rounder = FORMATS[x.dtype].rounder + offset
    shifted = x + rounder
    return (x - (shifted - rounder)) * LN2[0], bits_of(shifted)


def _near_zero(r: Term) -> Term:
    return polynomial(r, (1.0, 1.0, *EXP[r.dtype]))


def _expm1_near_zero(ops: Ops, r: Term) -> Term:
    return ops.fma(r * r, polynomial(r, EXPM1[r.dtype]), r)


def binary_range(dtype: DType) -> tuple[int, int]:
    """2**x is 0 below the first and infinite at the second, even when halved."""
    form = FORMATS[dtype]
    return -(form.bias + form.fraction), form.bias + 3


def exp_in_range(ops: Ops, x: Term) -> Term:
    """For an x whose exponential is a normal number."""
    r, count = _reduce(ops, x, FORMATS[x.dtype].bias)
    return _near_zero(r) * power_of_two(count, x.dtype)


def exp_of_pair(ops: Ops, x: Pair) -> tuple[Pair, Term]:
    """exp(x), to a fraction of an ulp, as the two operands of `scale`. |x| is under 2 * bias * log(2)."""
    dtype = x.high.dtype
    rounder, (high, low) = FORMATS[dtype].rounder + 2 * FORMATS[dtype].bias, parts(LN2, dtype, 2)
    shifted = ops.fma(x.high, LOG2_E, rounder)
    n = shifted - rounder
    r = Pair.ordered_sum(ops.fma(n, -high, x.high), ops.fma(n, -low, x.low))
    top = Pair.ordered_sum(1.0, r.high)
    rest = ops.fma(r.high * r.high, polynomial(r.high, EXP[dtype]), ops.fma(r.low, top.high, top.low))
    return Pair(top.high, rest), bits_of(shifted)


def exp(ops: Ops, x: Term) -> Term:
    low, high = (end * LN2[0] for end in binary_range(x.dtype))
    # A product that underflows takes x86 a hundred cycles, so arguments that give 0 never reach one.
    vanishes = x < low
    r, count = _reduce(ops, ops.select(vanishes, 0.0, at_most(x, high)), 2 * FORMATS[x.dtype].bias)
    return ops.select(vanishes, 0.0, scale(_near_zero(r), count))


def _exp2(ops: Ops, x: Term) -> Term:
    low, high = binary_range(x.dtype)
    vanishes = x < low
    r, count = _reduce_binary(ops.select(vanishes, 0.0, at_most(x, high)), 2 * FORMATS[x.dtype].bias)
    return ops.select(vanishes, 0.0, scale(_near_zero(r), count))


def _exp2_of_tail(ops: Ops, x: Term) -> Term:
    r, count = _reduce_binary(at_least(x, -70.0), FORMATS[x.dtype].bias)
    return _near_zero(r) * power_of_two(count, x.dtype)


def _expm1(ops: Ops, x: Term) -> Term:
    form = FORMATS[x.dtype]
    clamped = at_least(at_most(x, (form.bias + 1.25) * LN2[0]), -(form.fraction + 3) * LN2[0])
    r, count = _reduce(ops, clamped, form.bias - 1)
    # 2**n may overflow where the result does not, so this works on halves.
    half = power_of_two(count, x.dtype)
    return ops.select(abs(x) < form.epsilon / 4, x, ops.fma(half, _expm1_near_zero(ops, r), half - 0.5) * 2.0)


def _moderate_expm1(ops: Ops, x: Term) -> Term:
    """For 0 <= x <= 2 * `_saturation`."""
    r, count = _reduce(ops, x, FORMATS[x.dtype].bias)
    whole = power_of_two(count, x.dtype)
    return ops.fma(whole, _expm1_near_zero(ops, r), whole - 1.0)


def _saturation(dtype: DType) -> float:
    """From here on, exp(-x) is lost beside exp(x)."""
    return math.ceil((FORMATS[dtype].fraction + 4) * LN2[0] / 2)


def _half_exp(ops: Ops, magnitude: Term) -> Term:
    limit = binary_range(magnitude.dtype)[1] * LN2[0]
    r, count = _reduce(ops, at_most(magnitude, limit), 2 * FORMATS[magnitude.dtype].bias - 1)
    return scale(_near_zero(r), count)


def _sinh(ops: Ops, x: Term) -> Term:
    magnitude = abs(x)
    e = _moderate_expm1(ops, at_most(magnitude, 1.0))
    half, small = _half_exp(ops, magnitude), magnitude < 1.0
    # Near 0, sinh is e - e**2 / (2 e + 2), where e is expm1.
    quotient = ops.select(small, e * e, 0.25) / ops.select(small, ops.fma(e, 2.0, 2.0), half)
    return with_sign_of(ops.select(small, e, half) - quotient, x)


def _cosh(ops: Ops, x: Term) -> Term:
    half = _half_exp(ops, abs(x))
    return half + 0.25 / half


def _tanh(ops: Ops, x: Term) -> Term:
    magnitude = at_most(abs(x), _saturation(x.dtype))
    e = _moderate_expm1(ops, magnitude + magnitude)
    return with_sign_of(e / (e + 2.0), x)


define(
    function_row("exp", np.exp, exp, 3, fast=lambda ops, x: ops.exp2_approx(x * LOG2_E)),
    # For an argument below 0, whose result is taken from 1. The smaller that is, the less exact it need be.
    Row("exp2_of_tail", 1, Kind.FLOAT, np.exp2, _exp2_of_tail, ulps=float("inf")),
    function_row("exp2", np.exp2, _exp2, 1.5, fast=lambda ops, x: ops.exp2_approx(x)),
    function_row("expm1", np.expm1, _expm1, 2.5),
    function_row("sinh", np.sinh, _sinh, 3),
    function_row("cosh", np.cosh, _cosh, 2),
    function_row("tanh", np.tanh, _tanh, 3, fast=lambda ops, x: ops.tanh_approx(x)),
)

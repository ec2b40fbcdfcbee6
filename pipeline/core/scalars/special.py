"""The error functions and the gamma functions."""

import math

from ..dtypes import F32, F64
from .coefficients import ERF, ERF_TAIL, ERFC, HALF_PI, LGAMMA_1, LGAMMA_2, STIRLING, STIRLING_BASE
from .exact import elementwise
from .exponentials import exp_of_pair
from .formats import FORMATS, INF, NAN, at_most, polynomial, scale, with_sign_of
from .logarithms import log_as_pair
from .pairs import Pair
from .table import define, function_row
from .terms import Ops, Term
from .trigonometry import sine_and_cosine

# From these magnitudes on, erfc is 0, and gamma is infinite or 0.
_ERFC_END, _GAMMA_END = {F32: 10.5, F64: 27.5}, {F32: 48.5, F64: 200.5}

_STIRLING_FROM = 8.0
_PI = [2 * part for part in HALF_PI]


def _erf(ops: Ops, x: Term) -> Term:
    a = abs(x)
    # In f32 the tail's polynomial is short enough to need no shift, and it falls for ever, so it needs no limit.
    t, turn = (a, 0.90625) if x.dtype is F32 else (at_most(a, 6.0) - 1.0, 1.0)
    inner = ops.fma(a, polynomial(a * a, ERF[x.dtype]), a)
    outer = 1.0 - ops.exp2_of_tail(polynomial(t, ERF_TAIL[x.dtype]))
    return with_sign_of(ops.select(a < turn, inner, outer), x)


def _erfc(ops: Ops, x: Term) -> Term:
    a = at_most(abs(x), _ERFC_END[x.dtype])
    u = a / (a + 3.0)
    above = Pair.ordered_sum(1.0, u * polynomial(ops.fma(u, 2.0, -1.0), ERFC[x.dtype]))
    gauss, count = exp_of_pair(ops, Pair.product(a, -a))
    tail = scale((gauss.normalized() * above / Pair.sum(a + a, 1.0)).value, count)
    return ops.select(x < 0.0, 2.0 - tail, tail)


def _sin_pi(ops: Ops, a: Term) -> Term:
    """|sin(pi a)|"""
    f = abs(a - ops.rint(a))
    steep = f > 0.25
    angle = Pair.constant(ops, _PI, a.dtype) * ops.select(steep, 0.5 - f, f)
    sine, cosine = sine_and_cosine(ops, angle.value)
    return ops.select(steep, cosine, sine)


def _stirling(ops: Ops, a: Term, negative: Term) -> tuple[Pair, Pair]:
    """L and D such that gamma(a) is exp(L) / D, or where `negative`, |gamma(-a)| is D / exp(L)."""

    def step(high: Term, low: Term, count: Term) -> tuple[Term, ...]:
        product = Pair(high, low) * Pair.sum(a, count)
        return product.high, product.low, count + 1.0

    # gamma(a) = gamma(a + n) / (a (a + 1) ... (a + n - 1))
    one, zero = ops.constant(1.0, a.dtype), ops.constant(0.0, a.dtype)
    high, low, count = ops.repeat((one, zero, zero), lambda high, low, count: a + count < _STIRLING_FROM, step)
    z, divisor = Pair.sum(a, count), Pair(high, low)
    inverse = 1.0 / z.high
    logarithm = (log_as_pair(ops, z.high) + -1.0 + z.low * inverse).normalized()
    series = inverse * polynomial(inverse * inverse, STIRLING[a.dtype])
    exponent = (logarithm * (z + -0.5) + (Pair.constant(ops, STIRLING_BASE, a.dtype) + series)).normalized()
    # gamma(-a) gamma(a) = -pi / (a sin(pi a))
    reflected = divisor * Pair.constant(ops, _PI, a.dtype) / Pair.product(a, _sin_pi(ops, a))
    return exponent, Pair.select(negative, reflected, divisor).normalized()


def _is_tiny(a: Term) -> Term:
    """Where gamma(a) is 1 / a."""
    return a < FORMATS[a.dtype].epsilon / 8


def _is_pole(ops: Ops, x: Term) -> Term:
    return (x < 0.0) & ops.floor(x).eq(x)


def _gamma(ops: Ops, x: Term) -> Term:
    a, negative = at_most(abs(x), _GAMMA_END[x.dtype]), x < 0.0
    exponent, divisor = _stirling(ops, a, negative)
    near_one, count = exp_of_pair(ops, Pair.select(negative, -exponent, exponent))
    near_one = near_one.normalized()
    magnitude = scale(Pair.select(negative, near_one * divisor, near_one / divisor).value, count)
    half = ops.floor(x) * 0.5
    signed = ops.select(negative & ops.floor(half).ne(half), -magnitude, magnitude)
    return ops.select(_is_tiny(a), 1.0 / x, ops.select(_is_pole(ops, x), NAN, signed))


def _lgamma(ops: Ops, x: Term) -> Term:
    a, negative = abs(x), x < 0.0
    exponent, divisor = _stirling(ops, a, negative)
    tiny = _is_tiny(a)
    logarithm = log_as_pair(ops, ops.select(tiny, a, divisor.high))
    difference = (exponent + -logarithm + -divisor.low / divisor.high).value
    usual = ops.select(tiny, -logarithm.high, ops.select(negative, -difference, difference))
    for zero, coefficients in ((1.0, LGAMMA_1), (2.0, LGAMMA_2)):
        t = x - zero
        usual = ops.select(abs(t) < 0.125, ops.fma(t, polynomial(t, coefficients[x.dtype]), 0.0), usual)
    # A pair that overflows turns to NaN.
    return ops.select(_is_pole(ops, x) | x.eq(0.0) | (usual.ne(usual) & x.eq(x)), INF, ops.select(x.ne(x), x, usual))


def _gamma_at_errors(x: float) -> float:
    return NAN if x <= -1 else math.copysign(INF, x)


define(
    function_row("erf", elementwise(math.erf), _erf, 2),
    function_row("erfc", elementwise(math.erfc), _erfc, 3),
    function_row("gamma", elementwise(math.gamma, _gamma_at_errors), _gamma, 3),
    function_row(
        "lgamma",
        elementwise(math.lgamma, lambda x: INF),
        _lgamma,
        3,
        caveat="Between -16 and -2, where it has zeros, a result under 1 in size has its bound in ulp of 1.",
    ),
)

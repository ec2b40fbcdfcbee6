"""The circular functions and their inverses."""

import math
from dataclasses import replace

import numpy as np

from .coefficients import ASIN, ATAN, COS, HALF_PI, SIN
from .formats import bits_of, flip_sign, polynomial, sign_bit, with_sign_of
from .pairs import Pair, parts
from .reduction import reduce_angle
from .table import Row, define, function_row
from .terms import Ops, Term


def _odd_series(ops: Ops, x: Term, square: Term, coefficients: tuple[float, ...]) -> Term:
    return ops.fma(x * square, polynomial(square, coefficients), x)


def sine_and_cosine(ops: Ops, r: Term) -> tuple[Term, Term]:
    """For |r| <= pi/4."""
    square = r * r
    return _odd_series(ops, r, square, SIN[r.dtype]), polynomial(square, (1.0, *COS[r.dtype]))


def _turned(ops: Ops, x: Term) -> tuple[Term, Term, Term]:
    r, quadrant = ops.shared(reduce_angle, x)
    return *sine_and_cosine(ops, r), quadrant


def _is_odd(quadrant: Term) -> Term:
    return (quadrant & 1).ne(0)


def _sin(ops: Ops, x: Term) -> Term:
    sine, cosine, quadrant = _turned(ops, x)
    sign = ((quadrant << x.dtype.bits - 2) ^ bits_of(x)) & quadrant.dtype.min
    return flip_sign(ops.select(_is_odd(quadrant), cosine, sine), sign)


def _cos(ops: Ops, x: Term) -> Term:
    sine, cosine, quadrant = _turned(ops, x)
    sign = (quadrant + 1 << x.dtype.bits - 2) & quadrant.dtype.min
    return flip_sign(ops.select(_is_odd(quadrant), sine, cosine), sign)


def _tan(ops: Ops, x: Term) -> Term:
    """A quotient of pairs, since the roundings of a plain sine and cosine would bring it to the edge of 4 ulp."""
    r, quadrant = ops.shared(reduce_angle, x)
    square, odd = r * r, _is_odd(quadrant)
    sine = Pair.ordered_sum(r, r * square * polynomial(square, SIN[r.dtype]))
    cosine = Pair.ordered_sum(1.0, square * polynomial(square, COS[r.dtype]))
    return flip_sign((Pair.select(odd, -cosine, sine) / Pair.select(odd, sine, cosine)).value, sign_bit(x))


def _right_angles_minus(count: int, angle: Term) -> Term:
    high, low = parts(HALF_PI, angle.dtype, 2)
    return count * high - (angle - count * low)


def _folded_asin(ops: Ops, x: Term) -> tuple[Term, Term]:
    """Whether |x| > 1/2; and if so acos(|x|) / 2, which is asin(sqrt((1 - |x|) / 2)), or else asin(|x|)."""
    a = abs(x)
    outer = a > 0.5
    square = ops.select(outer, ops.fma(a, -0.5, 0.5), a * a)
    return outer, _odd_series(ops, ops.select(outer, ops.sqrt(square), a), square, ASIN[x.dtype])


def _asin(ops: Ops, x: Term) -> Term:
    outer, angle = _folded_asin(ops, x)
    high, low = parts(HALF_PI, x.dtype, 2)
    return with_sign_of(ops.select(outer, ops.fma(angle, -2.0, high) + low, angle), x)


def _acos(ops: Ops, x: Term) -> Term:
    outer, angle = _folded_asin(ops, x)
    twice = angle + angle
    far = ops.select(x < 0.0, _right_angles_minus(2, twice), twice)
    return ops.select(outer, far, _right_angles_minus(1, with_sign_of(angle, x)))


def _atan_to_one(ops: Ops, ratio: Term) -> Term:
    return _odd_series(ops, ratio, ratio * ratio, ATAN[ratio.dtype])


def _atan(ops: Ops, x: Term) -> Term:
    a = abs(x)
    steep = a > 1.0
    angle = _atan_to_one(ops, ops.select(steep, 1.0 / a, a))
    return with_sign_of(ops.select(steep, _right_angles_minus(1, angle), angle), x)


def _atan2(ops: Ops, y: Term, x: Term) -> Term:
    rise, run = abs(y), abs(x)
    steep = rise > run
    small, large = ops.select(steep, run, rise), ops.select(steep, rise, run)
    # 0 / 0 counts as 0, and inf / inf as 1.
    ratio = ops.select(rise.eq(run), ops.where(run.eq(0.0), 0.0, 1.0, x.dtype), small / large)
    # The angle is measured from the nearest half of an axis.
    angle, behind, (high, low) = _atan_to_one(ops, ratio), ops.signbit(x), parts(HALF_PI, x.dtype, 2)
    axis = ops.select(steep, 1.0, ops.where(behind, 2.0, 0.0, x.dtype))
    return with_sign_of(ops.fma(axis, high, ops.fma(axis, low, ops.select(steep ^ behind, -angle, angle))), y)


def _fast_tan(ops: Ops, x: Term) -> Term:
    return ops.div_approx(ops.sin_approx(x), ops.cos_approx(x))


def _also(row: Row, *python: str) -> Row:
    return replace(row, python=(*row.python, *python))


define(
    function_row("sin", np.sin, _sin, 2, fast=lambda ops, x: ops.sin_approx(x)),
    function_row("cos", np.cos, _cos, 2, fast=lambda ops, x: ops.cos_approx(x)),
    function_row("tan", np.tan, _tan, 3, fast=_fast_tan),
    function_row("asin", np.arcsin, _asin, 3),
    function_row("acos", np.arccos, _acos, 2),
    function_row("atan", np.arctan, _atan, 2),
    function_row("atan2", np.arctan2, _atan2, 2.5, arity=2),
    _also(function_row("phase", np.angle, lambda ops, x: ops.atan2(0.0, x), 1), "numpy.angle"),
    _also(function_row("degrees", np.degrees, lambda ops, x: x * (180 / math.pi), 1.5), "numpy.rad2deg"),
    _also(function_row("radians", np.radians, lambda ops, x: x * (math.pi / 180), 1.5), "numpy.deg2rad"),
)

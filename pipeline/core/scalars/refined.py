"""Exact primitives, for targets whose own are only near. `fma`, `div` and `sqrt` leave subnormals to chance."""

from dataclasses import replace

from ..dtypes import Kind
from .formats import FORMATS, INF, bits_of
from .pairs import Pair
from .table import ROWS, Row, define
from .terms import Ops, Term


def _halves(x: Term) -> tuple[Term, Term]:
    """Each has so few bits that its products with another's are exact."""
    dropped = (FORMATS[x.dtype].fraction + 2) // 2
    high = ((bits_of(x) + (1 << dropped - 1)) & -(1 << dropped)).bitcast(x.dtype)
    return high, x - high


def _product(a: Term, b: Term) -> tuple[Term, Term]:
    """The rounded product, and its error."""
    (a_high, a_low), (b_high, b_low), product = _halves(a), _halves(b), a * b
    return product, ((a_high * b_high - product) + a_high * b_low + a_low * b_high) + a_low * b_low


def _near_fma(ops: Ops, a: Term, b: Term, c: Term) -> Term:
    product, error = _product(a, b)
    return ops.select(_is_ordinary(error), (c + product) + error, c + product)


def _fma(ops: Ops, a: Term, b: Term, c: Term) -> Term:
    """Boldo and Melquiond's: the two errors are summed with rounding to odd, so the last sum rounds as if once."""
    product, error = _product(a, b)
    total = Pair.sum(c, product)
    rest = Pair.sum(total.low, error)
    bits, inexact = bits_of(rest.high), rest.low.ne(0.0)
    too_large = inexact & ((bits ^ bits_of(rest.low)) < 0)
    odd = (bits - too_large.cast(bits.dtype) | inexact.cast(bits.dtype)).bitcast(a.dtype)
    return ops.select(_is_ordinary(odd), total.high + odd, total.high)


def _is_ordinary(x: Term) -> Term:
    return (abs(x) > 0.0) & (abs(x) < INF)


def _div(ops: Ops, a: Term, b: Term) -> Term:
    # The reciprocal of a huge divisor would be flushed, and so would the remainders of tiny operands.
    reach = 2.0 ** (FORMATS[a.dtype].bias - 60)
    raised = ops.where((abs(a) < 1 / reach) | (abs(b) < 1 / reach), 2.0**56, 1.0, a.dtype)
    factor = ops.select(abs(b) > reach, 2.0**-32, raised)
    a, b = a * factor, b * factor
    near = ops.rcp_approx(b)
    inverse = ops.mul_add(ops.mul_add(-b, near, 1.0), near, near)
    quotient = a * near
    better = ops.mul_add(ops.mul_add(-b, quotient, a), inverse, quotient)
    best = ops.mul_add(ops.fma(-b, better, a), inverse, better)
    return ops.select(_is_ordinary(best), best, quotient)


def _sqrt(ops: Ops, x: Term) -> Term:
    tiny = x < 2.0 ** (60 - FORMATS[x.dtype].bias)
    x = x * ops.where(tiny, 2.0**64, 1.0, x.dtype)
    inverse = ops.rsqrt_approx(x)
    root, half = x * inverse, 0.5 * inverse
    error = ops.mul_add(-root, half, 0.5)
    root, half = ops.mul_add(root, error, root), ops.mul_add(half, error, half)
    best = ops.mul_add(ops.fma(-root, root, x), half, root) * ops.where(tiny, 2.0**-32, 1.0, x.dtype)
    return ops.select(x < 0.0, float("nan"), ops.select(_is_ordinary(x), best, x))


def _trunc(ops: Ops, x: Term) -> Term:
    return ops.select(x < 0.0, ops.ceil(x), ops.floor(x))


def _rint(ops: Ops, x: Term) -> Term:
    whole = ops.floor(abs(x))
    fraction, is_odd = abs(x) - whole, ops.floor(whole * 0.5) < whole * 0.5
    goes_outwards = (fraction > 0.5) | (fraction.eq(0.5) & is_odd)
    return ops.select(goes_outwards ^ (x < 0.0), ops.ceil(x), ops.floor(x))


# Exact where the product nearly cancels the addend, which is all that other expansions need of an `fma`.
define(Row("near_fma", 3, Kind.FLOAT, ROWS["fma"].reference, _near_fma, ulps=float("inf")))
define(replace(ROWS["fma"], expand=_fma), replace(ROWS["div"], expand=_div), replace(ROWS["sqrt"], expand=_sqrt))
define(replace(ROWS["trunc"], expand=_trunc), replace(ROWS["rint"], expand=_rint))

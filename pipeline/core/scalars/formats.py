"""How each float type lays out its bits, and the ways of taking one apart that expansions share."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..dtypes import BF16, F4E2M1, F8E4M3, F8E5M2, F8E8M0, F16, F32, F64, I32, DType, Number
from .terms import Ops, Term

INF, NAN = math.inf, math.nan


@dataclass(frozen=True)
class Format:
    fraction: int
    """The bits that it stores after the point."""
    bias: int
    largest: float
    overflow: float = INF
    """What arithmetic gives past `largest`."""

    @property
    def epsilon(self) -> float:
        return 2.0**-self.fraction

    @property
    def least_normal(self) -> float:
        return 2.0 ** (1 - self.bias)

    @property
    def least(self) -> float:
        return self.least_normal * self.epsilon

    @property
    def rounder(self) -> float:
        """Adding this rounds a number to an integer, and leaves that integer in the low bits of the sum."""
        return 1.5 * 2.0**self.fraction


FORMATS = {
    F64: Format(52, 1023, (2 - 2.0**-52) * 2.0**1023),
    F32: Format(23, 127, (2 - 2.0**-23) * 2.0**127),
    BF16: Format(7, 127, (2 - 2.0**-7) * 2.0**127),
    F16: Format(10, 15, 65504.0),
    F8E5M2: Format(2, 15, 57344.0),
    F8E4M3: Format(3, 7, 448.0, NAN),
    # Powers of two alone: it has no sign, no zero and no subnormals.
    F8E8M0: Format(0, 127, 2.0**127, NAN),
    # It has neither infinity nor NaN.
    F4E2M1: Format(1, 1, 6.0, 6.0),
}

LEAST_SCALE = 2.0**-127
"""The least f8e8m0."""


def float_bits(value: Number, dtype: DType) -> int:
    return int(np.array(value, dtype.scalar_type).view(dtype.unsigned.scalar_type))


def bits_of(x: Term) -> Term:
    return x.bitcast(x.dtype.signed)


def sign_bit(x: Term) -> Term:
    return bits_of(x) & x.dtype.signed.min


def flip_sign(x: Term, sign: Term) -> Term:
    """`x`, negated where `sign` has its top bit set. Its other bits are 0."""
    return (bits_of(x) ^ sign).bitcast(x.dtype)


def with_sign_of(magnitude: Term, x: Term) -> Term:
    """`copysign` for a magnitude whose own sign is known to be clear."""
    return flip_sign(magnitude, sign_bit(x))


def at_most(x: Term, limit: float) -> Term:
    """NaN stays NaN."""
    return x.ops.select(x > limit, limit, x)


def at_least(x: Term, limit: float) -> Term:
    """NaN stays NaN."""
    return x.ops.select(x < limit, limit, x)


def to_float(small: Term, dtype: DType) -> Term:
    """For an integer that fits 32 bits, whose conversion more machines have in vector form."""
    return small.cast(I32).cast(dtype)


def power_of_two(biased: Term, dtype: DType) -> Term:
    """The float whose exponent field is the low bits of `biased`."""
    return (biased << FORMATS[dtype].fraction).bitcast(dtype)


def scale(x: Term, biased_twice: Term) -> Term:
    """x * 2**n for x near 1, given n + 2 * bias. Two factors reach subnormals and infinity with a single rounding."""
    count = biased_twice.bitcast(x.dtype.unsigned)
    half = count >> 1
    return x * power_of_two(half, x.dtype) * power_of_two(count - half, x.dtype)


def split_normal(x: Term, least: float) -> tuple[Term, Term]:
    """m in [least, 2 * least) and the integer e of a positive normal x = m * 2**e. `least` lies in [0.5, 1]."""
    form, bits = FORMATS[x.dtype], bits_of(x)
    start = (form.bias - 1 << form.fraction) + round((2 * least - 1) * 2**form.fraction)
    above = (bits - start) & -(1 << form.fraction)
    return (bits - above).bitcast(x.dtype), above >> form.fraction


def split(ops: Ops, x: Term, least: float) -> tuple[Term, Term]:
    """As `split_normal`, for subnormals too, and with e as a float."""
    form = FORMATS[x.dtype]
    tiny = x < form.least_normal
    mantissa, exponent = split_normal(ops.select(tiny, x * 2.0**form.fraction, x), least)
    count = to_float(exponent, x.dtype)
    return mantissa, ops.select(tiny, count - form.fraction, count)


def polynomial(x: Term, coefficients: Sequence[float]) -> Term:
    """Lowest power first."""
    total = x.ops.constant(coefficients[-1], x.dtype)
    for coefficient in reversed(coefficients[:-1]):
        total = x.ops.mul_add(total, x, coefficient)
    return total

"""The primitives on a 64-bit integer that is held as two ui32s."""

from functools import partial, reduce
from typing import NamedTuple

from xdsl.ir import SSAValue

from ...core.dtypes import F32, I32, U32
from ...core.scalars import Term
from ...dialects import kir


class Halves(NamedTuple):
    low: Term
    high: Term

    @property
    def sign(self) -> Term:
        """All ones if it is negative."""
        return spread_sign(self.high)


def spread_sign(word: Term) -> Term:
    return (word.cast(I32) >> 31).cast(U32)


def select(condition: Term, yes: Halves, no: Halves) -> Halves:
    return Halves(*(condition.ops.select(condition, *pair) for pair in zip(yes, no, strict=True)))


def add(a: Halves, b: Halves) -> Halves:
    low = a.low + b.low
    return Halves(low, a.high + b.high + (low < a.low).cast(U32))


def sub(a: Halves, b: Halves) -> Halves:
    return Halves(a.low - b.low, a.high - b.high - (a.low < b.low).cast(U32))


def neg(a: Halves) -> Halves:
    return Halves(0 - a.low, 0 - a.high - a.low.ne(0).cast(U32))


def _negated_by(a: Halves, sign: Term) -> Halves:
    return sub(Halves(a.low ^ sign, a.high ^ sign), Halves(sign, sign))


def mul(a: Halves, b: Halves) -> Halves:
    a_high, a_low, b_high, b_low = a.low >> 16, a.low & 0xFFFF, b.low >> 16, b.low & 0xFFFF
    first = a_high * b_low + (a_low * b_low >> 16)
    carry = a_high * b_high + (first >> 16) + (a_low * b_high + (first & 0xFFFF) >> 16)
    return Halves(a.low * b.low, carry + a.low * b.high + a.high * b.low)


def equal(a: Halves, b: Halves) -> Term:
    return a.low.eq(b.low) & a.high.eq(b.high)


def less(a: Halves, b: Halves, signed: bool = False) -> Term:
    top = a.high.cast(I32) < b.high.cast(I32) if signed else a.high < b.high
    return top | (a.high.eq(b.high) & (a.low < b.low))


def shift_left(a: Halves, count: Term) -> Halves:
    # Counts are taken modulo 32, so the bits that cross go in two steps, which a count of 0 leaves empty.
    low, high = a.low << count, (a.high << count) | (a.low >> 1 >> ~count)
    return select((count & 32).eq(0), Halves(low, high), Halves(a.low & 0, low))


def shift_right(a: Halves, count: Term, signed: bool) -> Halves:
    high = (a.high.cast(I32) >> count.cast(I32)).cast(U32) if signed else a.high >> count
    low = (a.low >> count) | (a.high << 1 << ~count)
    return select((count & 32).eq(0), Halves(low, high), Halves(high, a.sign if signed else a.high & 0))


def divide(build: kir.Builder, a: Halves, b: Halves, signed: bool) -> tuple[Halves, Halves]:
    """The quotient and the remainder, as `quot` and `rem` give them."""
    if signed:
        quotient, rest = divide(build, _negated_by(a, a.sign), _negated_by(b, b.sign), signed=False)
        return _negated_by(quotient, a.sign ^ b.sign), _negated_by(rest, a.sign)
    ops, zero = a.low.ops, a.low & 0

    def step(done: SSAValue, *state: SSAValue) -> kir.Values:
        """The dividend's bits leave at the top as the quotient's come in below."""
        build.condition(build.scalar("lt", done, 64), state)
        low, high, rest_low, rest_high = map(build.term, state)
        rest = Halves(rest_low << 1 | high >> 31, rest_high << 1 | rest_low >> 31)
        fits = (rest_high >> 31).ne(0) | ~less(rest, b)
        following = low << 1 | fits.cast(U32), high << 1 | low >> 31, *select(fits, sub(rest, b), rest)
        return [build.scalar("add", done, 1), *(term.raw for term in following)]

    def long_division() -> kir.Values:
        return build.while_([build.const(0, I32), a.low.raw, a.high.raw, zero.raw, zero.raw], step)

    def short_division() -> kir.Values:
        divisor = ops.select(b.low.eq(0), 1, b.low)
        return [ops.quot(a.low, divisor).raw, zero.raw, ops.rem(a.low, divisor).raw, zero.raw]

    highs = (a.high | b.high).raw
    each = [build.pick_one(highs, lane) for lane in range(kir.lanes_of(highs) or 0)] or [highs]
    is_long = build.scalar("ne", reduce(partial(build.scalar, "or"), each), 0)
    parts = list(map(build.term, build.if_(is_long, long_division, short_division)))
    return Halves(*parts[:2]), Halves(*parts[2:])


def to_float(a: Halves, signed: bool) -> Term:
    ops, size = a.low.ops, _negated_by(a, a.sign) if signed else a
    dropped = 32 - ops.clz(size.high)
    top = shift_right(size, dropped, signed=False).low
    # The last bit tells whether any were dropped, so that there is one rounding.
    sticky = (dropped.ne(0) & (size.low << 32 - dropped).ne(0)).cast(U32)
    value = (top | sticky).cast(F32) * (dropped + 127 << 23).bitcast(F32)
    return ops.select(a.sign.ne(0), -value, value) if signed else value


def from_float(x: Term) -> Halves:
    ops, size = x.ops, abs(x)
    high = ops.trunc(size * 2.0**-32)
    words = (ops.apply("cast_in_range", part, to=U32) for part in (size - high * 2.0**32, high))
    return _negated_by(Halves(*words), spread_sign(x.bitcast(U32)))

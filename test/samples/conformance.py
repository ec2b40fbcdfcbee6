"""Operands for any row of the scalar table, and the judgement of its results. Unit and execution tests share them."""

import itertools
import math

import mpmath
import numpy as np

from ruda.core import dtypes
from ruda.core.dtypes import BOOL, F4E2M1, F8E8M0, F32, F64
from ruda.core.scalars.formats import FORMATS

REAL_DTYPES = [dtype for dtype in dtypes.ALL if not dtype.is_complex]

# The doubles and floats that lie closest to a multiple of pi/2.
HARD_ANGLES = [6381956970095103 * 2.0**797, 16367173 * 2.0**72, 5.0549564e2, 45.553093477052]


def edges(dtype):
    if dtype is BOOL:
        return np.array([False, True])
    if dtype.is_integer:
        values = 0, 1, -1, 2, 3, -7, 8, dtype.bits - 1, dtype.bits, dtype.min, dtype.min + 1, dtype.max
        return np.array([dtype.wrap(value) for value in values], dtype.scalar_type)
    form = FORMATS[dtype]
    sizes = [0, form.least, form.least_normal, 0.1, 0.5, 1, 1.5, 2, 3, 2.0**40, form.largest, math.inf]
    with np.errstate(all="ignore"):
        return np.array([*sizes, *(-float(size) for size in sizes), math.nan]).astype(dtype.scalar_type)


def random_values(dtype, count, rng):
    """Every bit pattern is possible, and the sizes at which functions change their method are likely."""
    if dtype is BOOL:
        return rng.random(count) < 0.5
    patterns = rng.integers(0, 256, count * dtype.size, np.uint8).view(dtype.scalar_type)
    if dtype.is_integer:
        return patterns >> rng.integers(0, dtype.bits, count).astype(dtype.scalar_type)
    form, sign, uniform = FORMATS[dtype], rng.choice([-1, 1], count), rng.uniform(-1, 1, count)
    with np.errstate(all="ignore"):
        kinds = [
            np.nan_to_num(patterns.astype(np.float64)),
            uniform,
            uniform * 10,
            uniform * form.bias * rng.choice([0.25, 0.75, 1.1], count),
            sign * 2.0 ** rng.uniform(-32, 32, count),
            rng.integers(-3, 4, count) + sign * 2.0 ** rng.uniform(-form.fraction - 1, 0, count),
            rng.integers(1, 2 ** rng.integers(1, 32, count)) * (math.pi / 2),
            rng.integers(-40, 40, count) / 2,
            uniform * form.least_normal * 4,
        ]
        values = np.choose(rng.integers(0, len(kinds), count), kinds)
        values[: len(HARD_ANGLES)] = HARD_ANGLES
        return values.astype(dtype.scalar_type)


def operands(row, dtype, count, seed=0):
    """Every combination of edge cases, then `count` random ones."""
    rng, kinds = np.random.default_rng(seed), [*row.leading, *[dtype] * (row.arity - len(row.leading))]
    grid = zip(*itertools.product(*(edges(kind)[:: 1 + (row.arity > 2)] for kind in kinds)), strict=True)
    drawn = [random_values(kind, count, rng) for kind in kinds]
    if row.name == "pow" and dtype in (F32, F64):
        # Random exponents mostly overflow or vanish. These spread the results over the whole range.
        with np.errstate(all="ignore"):
            drawn[0][::2] = np.abs(drawn[0][::2])
            drawn[1][::2] = (rng.uniform(-1.2, 1.01, count) * FORMATS[dtype].bias / np.log2(drawn[0]))[::2]
    found = [np.concatenate([np.array(a, b.dtype), b]) for a, b in zip(grid, drawn, strict=True)]
    if row.name == "within":
        found[1] &= dtype.max
    if not row.total:
        found[1][(found[1] == 0) | (found[1] == dtype.wrap(-1))] = 5
    return found


def cast_operands(dtype, count, seed=0):
    """All values of a type of up to 16 bits. For wider ones, also neighbours of the ties of every narrower type."""
    if 8 <= dtype.bits <= 16:
        return np.arange(1 << dtype.bits).astype(dtype.unsigned.scalar_type).view(dtype.scalar_type)
    rng = np.random.default_rng(seed)
    values = np.concatenate([edges(dtype), random_values(dtype, count, rng)])
    if dtype is BOOL:
        return values
    bits = values.view(dtype.signed.scalar_type)
    dropped = rng.integers(0, dtype.bits - 1, len(bits)).astype(bits.dtype)
    ties = (bits >> dropped << dropped) + rng.integers(-1, 2, len(bits)).astype(bits.dtype)
    powers = [sign * (2**k + step) for k in (7, 8, 15, 16, 31, 32, 63, 64) for sign in (1, -1) for step in (-1, 0, 1)]
    limits = np.array([float(p) if dtype.is_float else dtype.wrap(p) for p in powers], values.dtype)
    return np.concatenate([values, ties.view(values.dtype), limits])


def _with_mpmath(function):
    def one(x, rough):
        with mpmath.workprec(80):
            exact = function(mpmath.mpf(float(x)))
            return np.longdouble(float(exact)) + np.longdouble(float(exact - float(exact)))

    def refine(x, rough):
        ordinary = np.isfinite(rough) & np.isfinite(x) & ((rough != 0) | (np.abs(x - 1.5) < 1)) & (np.abs(x) < 1e307)
        return np.array([one(a, b) if ok else b for a, b, ok in zip(x, rough, ordinary, strict=True)], np.longdouble)

    return refine


# Python's own are several ulp out in f64.
_REFINE = {
    "erf": _with_mpmath(mpmath.erf),
    "erfc": _with_mpmath(mpmath.erfc),
    "gamma": _with_mpmath(mpmath.gamma),
    "lgamma": _with_mpmath(lambda x: mpmath.loggamma(x).real),
}


def truth(row, values):
    """The function in more precision than its operands have."""
    with np.errstate(all="ignore"):
        if values[0].dtype != np.float64:
            return row.reference(*(value.astype(np.float64) for value in values))
        if row.name in _REFINE:
            return _REFINE[row.name](values[0], row.reference(*values))
        return row.reference(*(value.astype(np.longdouble) for value in values))


def ulp_errors(got, exact, dtype, floor=0.0):
    """Infinite where a NaN, an infinity or the sign of a zero is wrong. Results under `floor` count as that large."""
    form = FORMATS[dtype]
    with np.errstate(all="ignore"):
        wide = np.longdouble if dtype is F64 else np.float64
        got, exact = got.astype(wide), exact.astype(wide)
        size = np.clip(np.maximum(np.abs(exact), floor), form.least_normal, form.largest)
        errors = np.abs(got - exact) / np.ldexp(wide(form.epsilon), np.frexp(size)[1] - 1)
        nearest = exact.astype(dtype.scalar_type).astype(wide)
        as_it_should = (got == nearest) | (np.isnan(got) & np.isnan(nearest))
        errors = np.where(np.isfinite(got) & np.isfinite(exact), errors, np.where(as_it_should, 0, np.inf))
        return np.where((got == 0) & (exact == 0) & (np.signbit(got) != np.signbit(exact)), np.inf, errors)


def errors_of(row, dtype, values, got):
    """In ulp, as the row's caveat counts them."""
    floor = 0.0
    if row.name.startswith("logaddexp"):
        floor = 1.0
    elif row.name == "lgamma":
        floor = ((values[0] > -16) & (values[0] < -2)).astype(float)
    return ulp_errors(got, truth(row, values), dtype, floor)


def differences(got, expected, zeros_have_signs=True):
    with np.errstate(all="ignore"):
        if got.dtype.kind in "biu":
            return got != expected
        got, expected = got.astype(np.float64), expected.astype(np.float64)
        same = (got == expected) & ((np.signbit(got) == np.signbit(expected)) | (not zeros_have_signs))
        return ~(same | (np.isnan(got) & np.isnan(expected)))


def assert_none(wrong, what, values, got):
    places = np.flatnonzero(wrong)
    examples = [f"{[np.broadcast_to(value, got.shape)[i] for value in values]} gave {got[i]!r}" for i in places[:4]]
    assert not examples, f"{what} is wrong in {len(places)} places: {'; '.join(examples)}"


def assert_conforms(row, dtype, values, got):
    """Exact rows equal their reference. The others keep their bound, which for narrow floats is one more rounding."""
    result = row.result or dtype
    assert got.dtype == result.scalar_type
    if row.ulps and dtype.is_float and dtype not in (F8E8M0, F4E2M1):
        wrong = errors_of(row, dtype, values, got) > (0.51 if dtype.is_narrow_float else row.ulps)
    else:
        expected = row.evaluate(values, [*row.leading, *[dtype] * (row.arity - len(row.leading))], result)
        wrong = differences(got, expected, zeros_have_signs="-0.0" not in row.caveat)
    assert_none(wrong, f"{row.name} on {dtype}", values, got)

"""The rows' complex forms, run on NumPy arrays, against NumPy in long double."""

import math

import numpy as np
import pytest
from samples.conformance import assert_none, random_values

from ruda.core.dtypes import F32, F64
from ruda.core.scalars import ROWS, Complex
from ruda.core.scalars.arrays import ArrayOps
from ruda.core.scalars.formats import FORMATS

OPS = ArrayOps()

FORMS = [row for row in ROWS.values() if row.complex]
PLAIN_PRODUCTS = ("mul", "square", "div", "reciprocal", "pow", "exp2")
"""As in NumPy, these round or overflow on the way, so they are judged on moderate operands."""


def join(real, imag):
    """Arithmetic would lose the signs of zeros."""
    z = np.empty(np.broadcast(real, imag).shape, np.clongdouble)
    z.real, z.imag = real, imag
    return z


def run(row, dtype, *values):
    result = row.complex(OPS, *(Complex(OPS.array(z.real, dtype), OPS.array(z.imag, dtype)) for z in values))
    return join(result.real.raw, result.imag.raw) if isinstance(result, Complex) else result.raw


def reference(row, *values):
    if row.name == "log1p":
        # NumPy's adds 1 first.
        (z,) = values
        return np.where(abs(z) < 1e-4, z * (1 - z * (0.5 - z * (1 / 3 - z / 4))), np.log1p(z))
    return {"pow": np.power, "reciprocal": np.reciprocal}.get(row.name, row.reference)(*values)


def assert_close(row, dtype, values, epsilons):
    form = FORMATS[dtype]
    with np.errstate(all="ignore"):
        got, exact = run(row, dtype, *values), reference(row, *values)
        if exact.dtype == bool:
            wrong = got != exact
        else:
            wrong = (abs(exact) < form.largest) & ~(
                abs(got - exact) <= epsilons * (form.epsilon * abs(exact) + form.least)
            )
    assert_none(wrong, f"{row.name} on pairs of {dtype}", values, got)


@pytest.mark.parametrize("dtype", [F32, F64], ids=str)
@pytest.mark.parametrize("row", FORMS, ids=lambda row: row.name)
def test_finite_operands(row, dtype):
    rng = np.random.default_rng(0)

    def part():
        if row.name in PLAIN_PRODUCTS:
            return rng.uniform(-2, 2, 1500).astype(dtype.scalar_type)
        return rng.permutation(np.nan_to_num(random_values(dtype, 1500, rng)))

    assert_close(row, dtype, [join(part(), part()) for _ in range(row.arity)], 16 if row.name == "pow" else 6)


@pytest.mark.parametrize("row", [row for row in FORMS if row.arity == 1], ids=lambda row: row.name)
def test_both_sides_of_branch_cuts(row):
    parts = [0.0, -0.0, 0.5, -0.5, 1.0, -1.0, 3.0, -3.0]
    assert_close(row, F64, [join(*(grid.ravel() for grid in np.meshgrid(parts, parts)))], 6)


@pytest.mark.parametrize("name", ["abs", "sqrt", "exp", "log", "tanh", "sign", "isnan", "isinf", "isfinite"])
def test_infinities_and_nan(name):
    parts = [0.0, -0.0, 2.0, -2.0, math.inf, -math.inf, math.nan]
    z = join(*(grid.ravel() for grid in np.meshgrid(parts, parts)))
    with np.errstate(all="ignore"):
        got, expected = run(ROWS[name], F64, z), ROWS[name].reference(z)
    # C leaves open the signs of parts that come of NaN or of an endless angle.
    view = np.where(np.isfinite(z.imag) | (name != "exp") & ~np.isnan(z.imag), 0, 1)
    for part in (np.real, np.imag):
        a, b = (np.where(view, np.abs(part(v).astype(float)), part(v).astype(float)) for v in (got, expected))
        assert_none(~np.isclose(a, b, rtol=1e-14, atol=0, equal_nan=True), name, [z], got)


@pytest.mark.parametrize("count", [0, 1, 2, 7, -2])
def test_whole_powers_are_products(count):
    z = join([1, -2, 0, 1], [1, 0, 2, -1])
    for exponent in (join(count, 0), join([count] * 4, 0)):
        np.testing.assert_array_equal(run(ROWS["pow"], F32, z, exponent), z.astype(complex) ** count)


def test_division_by_zero_and_powers_of_zero():
    z, zero = join([1, -1, 0, 2], [0, 2, 0, 1]), join([0] * 4, 0)
    with np.errstate(all="ignore"):
        for name, values, expected in (("div", (z, zero), z / zero), ("pow", (zero, z), zero**z)):
            for part in (np.real, np.imag):
                np.testing.assert_array_equal(part(run(ROWS[name], F64, *values)), part(expected))

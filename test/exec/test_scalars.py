"""Every row of the scalar table, reached by its Python name. Each kernel holds many rows, to save compiles."""

import cmath
import importlib
import math
import operator

import numpy as np
import portable
import pytest
from samples import conformance
from samples.conformance import REAL_DTYPES, assert_none, differences, operands

import ruda
from ruda.core.dtypes import (
    BF16,
    BOOL,
    F4E2M1,
    F8E4M3,
    F8E5M2,
    F8E8M0,
    F16,
    F32,
    F64,
    I8,
    I32,
    I64,
    INTEGERS,
    U8,
    U64,
    Kind,
)
from ruda.core.scalars import ROWS
from ruda.core.scalars.formats import FORMATS

COUNT = 2000


def named(name):
    module, _, function = name.partition(".")
    return getattr(importlib.import_module(module), function, None)


def function_of(row):
    """NumPy's name if it has one, since only that takes every dtype."""
    found = [named(name) for name in sorted(row.python, reverse=True) if not name.startswith("cmath")]
    return {"fma": ruda.fma, "rsqrt": ruda.rsqrt, "phase": cmath.phase}.get(row.name) or next(filter(None, found), None)


SPELLED = [row for row in ROWS.values() if function_of(row) and row.name != "ldexp"]


def apply_each(functions, arities: ruda.Const, x, out):
    i = ruda.position()
    for k in ruda.unroll(range(len(functions))):
        out[k, i] = functions[k](*[x[k, j, i] for j in range(arities[k])])


exactly, roughly = ruda.kernel(apply_each), ruda.kernel(fast_math=True)(apply_each)


def run(functions, arguments, result=None, kernel=exactly):
    """Each function on its own list of operands."""
    length = max(len(values[0]) for values in arguments)
    x = np.array([[np.resize(values[j % len(values)], length) for j in range(3)] for values in arguments])
    out = np.zeros((len(functions), length), result or x.dtype)
    kernel.over(length)(tuple(functions), tuple(map(len, arguments)), x, out)
    return [got[: len(values[0])] for got, values in zip(out, arguments, strict=True)]


def promised(dtype, *arrays):
    """The places whose results the device promises: without IEEE floats, those far from the ends of the range."""
    if portable.is_ieee():
        return slice(None)
    form = FORMATS[F64 if dtype is F64 else F32]
    sizes = np.abs([array.astype(np.float64) for array in arrays])
    return ((sizes == 0) | ((sizes > form.least_normal * 4 / form.epsilon) & (sizes < form.largest / 4))).all(axis=0)


def assert_conforms(row, dtype, values, got):
    if dtype.is_float and not portable.is_ieee():
        expected = row.evaluate(values, [dtype] * row.arity, row.result or dtype)
        places = promised(dtype, expected, *values)
        # The sign of a zero is not promised either.
        values, got = [value[places] for value in values], np.where(got == expected, expected, got)[places]
        assert len(got) > 50
    conformance.assert_conforms(row, dtype, values, got)


def check(rows, dtype):
    arguments = [operands(row, dtype, COUNT) for row in rows]
    for row, values in zip(rows, arguments, strict=True):
        if row.name == "pow" and dtype.is_integer:
            values[1] &= dtype.max
    for row, values, got in zip(rows, arguments, run(list(map(function_of, rows)), arguments), strict=True):
        assert_conforms(row, dtype, values, got != 0 if row.result is BOOL else got)


@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
def test_integer_rows(dtype):
    check([row for row in SPELLED if dtype.kind in row.accepts], dtype)


@pytest.mark.parametrize("dtype", [F32, F64, F16], ids=str)
def test_exact_float_rows(dtype):
    check([row for row in SPELLED if Kind.FLOAT in row.accepts and not row.ulps], dtype)


@pytest.mark.parametrize("half", [0, 1])
@pytest.mark.parametrize("dtype", [F32, F64], ids=str)
def test_math_functions(dtype, half):
    check([row for row in SPELLED if row.ulps][half::2], dtype)


@pytest.mark.parametrize("dtype", [F16, BF16, F8E4M3, F8E5M2, F8E8M0, F4E2M1], ids=str)
def test_narrow_floats_round_after_each_op(dtype):
    check([ROWS[name] for name in ("add", "mul", "div", "max", "exp", "tanh", "nextafter")], dtype)


@ruda.kernel
def store_in_each(x, outs):
    i = ruda.position()
    for out in outs:
        out[i] = x[i]


@pytest.mark.parametrize("source", REAL_DTYPES, ids=str)
def test_casts(source):
    x = conformance.cast_operands(source, 10 * COUNT)
    outs = tuple(np.zeros(len(x), to.scalar_type) for to in REAL_DTYPES)
    store_in_each.over(len(x))(x, outs)
    for to, got in zip(REAL_DTYPES, outs, strict=True):
        expected = x if to is source else ROWS["cast"].evaluate([x], [source], to)
        places = promised(F32, x, expected) if source.is_float else slice(None)
        assert_none(differences(got, expected)[places], f"a cast to {to}", [x[places]], got[places])


def with_constant(function, constant):
    return lambda x: function(x, constant)


@pytest.mark.parametrize("dtype", [I8, U8, I32, I64, U64], ids=str)
def test_integers_with_constants(dtype):
    divisors = [d for d in (0, 1, -1, 7, 8, -8, dtype.min, dtype.max) if d >= dtype.min]
    cases = [(f, d) for f in (operator.floordiv, operator.mod) for d in divisors]
    cases += [(f, n) for f in (operator.lshift, operator.rshift, operator.pow) for n in (0, 3, dtype.bits)]
    (x,) = operands(ROWS["abs"], dtype, COUNT)
    for (f, constant), got in zip(
        cases, run([with_constant(*case) for case in cases], [[x]] * len(cases)), strict=True
    ):
        with np.errstate(all="ignore"):
            assert_none(got != f(x, constant), f"{f.__name__} by {constant}", [x], got)


@pytest.mark.parametrize("dtype", [F32, F64], ids=str)
def test_constant_powers(dtype):
    exponents, (x,) = (0, 2, 3, 4, 7, -1, -2, 0.5, -0.5, 1.5, 2.25), operands(ROWS["abs"], dtype, COUNT)
    functions = [with_constant(operator.pow, y) for y in exponents]
    for y, got in zip(exponents, run(functions, [[x]] * len(exponents)), strict=True):
        assert_conforms(ROWS["pow"], dtype, [x, np.full_like(x, y)], got)


@pytest.mark.parametrize("dtype", [I8, I32, I64, U64], ids=str)
def test_bit_counts(dtype):
    (x,) = operands(ROWS["abs"], dtype, COUNT)
    counts, lengths = run([lambda v: v.bit_count(), lambda v: v.bit_length()], [[x], [x]])
    assert counts.tolist() == [v.bit_count() for v in x.tolist()]
    assert lengths.tolist() == [v.bit_length() for v in x.tolist()]


@pytest.mark.parametrize("dtype", [F32, F64, BF16], ids=str)
def test_parts_of_floats(dtype):
    x, n = operands(ROWS["ldexp"], dtype, COUNT)
    n = np.nan_to_num(n.astype(np.float64)).clip(-2048, 2048).astype(np.int32).astype(x.dtype)
    functions = {
        "frexp_mantissa": lambda v: np.frexp(v)[0],
        "frexp_exponent": lambda v: np.frexp(v)[1],
        "modf_fraction": lambda v: np.modf(v)[0],
        "ldexp": lambda v, n: np.ldexp(v, ruda.i32(n)),
    }
    arguments = [[x], [x], [x], [x, n]]
    for name, values, got in zip(functions, arguments, run(list(functions.values()), arguments), strict=True):
        assert_conforms(ROWS[name], dtype, values, got)


def test_a_product_is_rounded_before_a_function_sees_it():
    x, y = np.arange(1, 500, dtype=np.float32), 1 / np.arange(1, 500, dtype=np.float32)
    functions = [lambda a, b: (a * b) % 1.0, lambda a, b: np.modf(a * b)[0], lambda a, b: np.remainder(-(a * b), 1.0)]
    for f, got in zip(functions, run(functions, [[x, y]] * 3), strict=True):
        np.testing.assert_array_equal(got, f(x, y))


def test_an_integer_is_rounded_on_its_way_through_a_float():
    @ruda.kernel
    def there_and_back(x, out):
        i = ruda.position()
        out[i, 0], out[i, 1] = ruda.i32(ruda.f32(x[i])), ruda.u32(ruda.f32(ruda.u32(x[i])) * 1.0)

    x, out = np.int32([5, 2**24 + 1, 2**30 + 65]), np.zeros((3, 2), np.int32)
    there_and_back.over(3)(x, out)
    assert out.T.tolist() == [[5, 2**24, 2**30 + 128]] * 2


def test_a_sum_is_rounded_wherever_it_goes():
    @ruda.kernel
    def absorbs(x, out):
        small, large, total, cells = x[0], x[1], x[1], ruda.local(2, ruda.f32)
        for _ in range(3):
            total += 1.0
        common = ruda.shared(1, ruda.f32)
        cells[0] = common[0] = out[0] = small + large
        out[7] = common[0] - large
        out[1], out[2], out[3] = total - large, cells[0] - large, out[0] - large
        out[4], out[5], out[6] = small + 1e10 == 1e10, x[2] - x[2], x[2] * 0.0

    absorbs[1, 1](np.float32([1, 2**24, np.inf]), out := np.ones(8, np.float32))
    np.testing.assert_array_equal(out, [2**24, 0, 0, 0, 1, np.nan, np.nan, 0])


def test_fast_math_is_close_and_keeps_infinities_and_nan():
    rows, rng = [row for row in SPELLED if row.fast], np.random.default_rng(0)
    special = np.array([0, math.inf, -math.inf, math.nan, -1.0], np.float32)
    arguments = [
        [np.append(grid, rng.uniform(0.1, 1.4, 500)).astype(np.float32) for grid in np.meshgrid(*[special] * row.arity)]
        for row in rows
    ]
    for row, values, got in zip(
        rows, arguments, run(list(map(function_of, rows)), arguments, kernel=roughly), strict=True
    ):
        expected, tolerance = row.evaluate(values, [F32] * row.arity, F32), 1e-3 if row.name == "tanh" else 2e-5
        places = promised(F32, expected, *values)
        np.testing.assert_allclose(got[places], expected[places], rtol=tolerance, atol=1e-6, err_msg=row.name)


@pytest.mark.parametrize(
    ("dtype", "names"),
    [
        (np.complex64, "add mul div abs sqrt exp log pow sin tanh acos atanh eq isnan sign"),
        (np.complex128, "sub neg square reciprocal sqrt exp log10 cosh asinh"),
    ],
    ids=["c64", "c128"],
)
def test_complex_forms(dtype, names):
    rng, functions = np.random.default_rng(0), [function_of(ROWS[name]) for name in names.split()]
    z, w = (rng.uniform(-2, 2, (2, 500)) + 1j * rng.uniform(-2, 2, (2, 500))).astype(dtype)
    arguments = [[z, w][: function.nin] for function in functions]
    for function, values, got in zip(functions, arguments, run(functions, arguments), strict=True):
        expected = function(*(value.astype(np.clongdouble) for value in values))
        np.testing.assert_allclose(got, expected, rtol=16 * np.finfo(dtype).eps, err_msg=function.__name__)

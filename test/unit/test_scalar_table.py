"""Every row's expansion, run on NumPy arrays down to the primitives, against a reference of more precision."""

import csv
import math
import runpy
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from samples import conformance
from samples.conformance import REAL_DTYPES, assert_conforms, assert_none, differences, errors_of, operands, ulp_errors

from ruda.core.dtypes import BF16, F4E2M1, F8E4M3, F8E5M2, F8E8M0, F16, F32, F64, I64, INTEGERS, Kind
from ruda.core.scalars import PRIMITIVES, ROWS
from ruda.core.scalars.arrays import ArrayOps
from ruda.core.scalars.formats import FORMATS

OPS = ArrayOps()

EXPANDED = [row for row in ROWS.values() if not (row.converts or row.leading or math.isinf(row.ulps))]
BY_PYTHON_NAME = {name: row for row in ROWS.values() for name in row.python}


def expand(name, dtype, *values, **options):
    result = OPS.apply(name, *(OPS.array(value, dtype) for value in values), **options).raw
    return np.broadcast_to(result, np.broadcast(*values).shape)


def cast(values, source, to):
    return OPS.array(values, source).cast(to).raw


def name_of(item):
    return item.name


@pytest.mark.parametrize("row", EXPANDED, ids=name_of)
def test_row(row):
    assert row.ulps <= 4
    for dtype in REAL_DTYPES:
        if dtype.kind in row.accepts and (row.name, dtype, row.result or dtype) not in PRIMITIVES:
            values = operands(row, dtype, 1500)
            assert_conforms(row, dtype, values, expand(row.name, dtype, *values))


@pytest.mark.parametrize("source", REAL_DTYPES, ids=name_of)
def test_cast(source):
    values = conformance.cast_operands(source, 20000)
    for to in REAL_DTYPES:
        if to is not source:
            got = cast(values, source, to)
            assert_none(differences(got, ROWS["cast"].evaluate([values], [source], to)), f"to {to}", [values], got)


@pytest.mark.parametrize("to", [F16, BF16, F8E4M3, F8E5M2, F8E8M0, F4E2M1], ids=name_of)
def test_casts_within_range_are_those_of_numpy_and_ml_dtypes(to):
    values = conformance.cast_operands(F32, 20000)
    values = values[(np.abs(values) <= FORMATS[to].largest) & ((values >= 2.0**-126) | (to is not F8E8M0))]
    got = cast(values, F32, to)
    assert_none(differences(got, values.astype(to.scalar_type)), f"to {to}", [values], got)


@pytest.mark.parametrize(
    ("value", "source", "to", "expected"),
    [
        (1 + 2.0**-8 + 2.0**-40, F64, BF16, 1 + 2.0**-7),
        (1 + 2.0**-11 + 2.0**-40, F64, F16, 1 + 2.0**-10),
        (2**62 + 2**54 + 1, I64, BF16, 2.0**62 + 2.0**55),
        (-1e9, F32, F8E4M3, -448),
        (math.inf, F32, F8E5M2, 57344),
        (0, F32, F8E8M0, 2.0**-127),
        (-math.inf, F32, F4E2M1, -6),
        (math.nan, F32, F4E2M1, 0),
        (2.5 + 2.0**-40, F64, F4E2M1, 3),
        (65520, F32, F16, math.inf),
        (2.0**63, F64, I64, 2**63 - 1),
    ],
)
def test_casts_round_once_and_saturate(value, source, to, expected):
    assert cast([value], source, to).astype(object)[0] == expected


@pytest.mark.parametrize("name", ["floordiv", "mod", "truncdiv", "fmod", "left_shift", "right_shift", "pow", "min"])
def test_integer_rows_with_a_constant_operand(name):
    for dtype in INTEGERS:
        varying = operands(ROWS["abs"], dtype, 100)[0]
        for constant in map(np.array, conformance.edges(dtype)):
            for values in ([varying, constant], [constant, varying]):
                assert_conforms(ROWS[name], dtype, values, expand(name, dtype, *values))


@pytest.mark.parametrize("dtype", [F32, F64], ids=name_of)
@pytest.mark.parametrize("constant", [0, 1, 2, 3, 4, 5, 8, 13, 32, 33, -1, -2, -3, 0.5, -0.5, 1.5, 2.2, 10, math.nan])
def test_float_rows_with_a_constant_operand(constant, dtype):
    varying, fixed = operands(ROWS["abs"], dtype, 3000)[0], np.array(constant, dtype.scalar_type)
    for name in ("pow", "min", "max"):
        for values in ([varying, fixed], [fixed, varying]):
            assert_conforms(ROWS[name], dtype, np.broadcast_arrays(*values), expand(name, dtype, *values))


@pytest.mark.parametrize("dtype", [F32, F64], ids=name_of)
def test_whole_results_are_exact(dtype):
    fraction, n = FORMATS[dtype].fraction, np.arange(1.0, 200)
    tens = np.arange(11.0 if dtype is F32 else 23.0)
    bases, counts = np.array([(b, k) for b in range(2, 200) for k in range(fraction) if b**k < 2**fraction]).T
    for name, arguments, expected in [
        ("log10", [[float(10 ** int(k)) for k in tens]], tens),
        ("log2", [2 ** (n - 140)], n - 140),
        ("exp2", [n - 140], 2 ** (n - 140)),
        ("pow", [bases, counts], bases**counts),
        ("cbrt", [n**3], n),
        ("hypot", [3 * n, 4 * n], 5 * n),
        ("gamma", [n[:12]], [math.factorial(k) for k in range(12)]),
        ("lgamma", [[1, 2]], [0, 0]),
        *((name, [[0]], [1]) for name in ("exp", "cos", "cosh", "erfc")),
        *((name, [[30, math.inf]], [1, 1]) for name in ("tanh", "erf")),
    ]:
        np.testing.assert_array_equal(expand(name, dtype, *arguments), expected, err_msg=name)


@pytest.mark.parametrize("dtype", [F32, F64], ids=name_of)
@pytest.mark.parametrize(
    ("name", "arguments", "expected"),
    [
        ("atan", [[1, math.inf]], [math.pi / 4, math.pi / 2]),
        ("atan2", [[1, 1, 1, 0, 1], [1, 0.0, -0.0, -1, -1]], np.array([1, 2, 2, 4, 3]) * math.pi / 4),
        ("asin", [[1]], [math.pi / 2]),
        ("acos", [[1, 0, -1]], [0, math.pi / 2, math.pi]),
        ("sin", [[math.pi / 2]], [1]),
        ("cos", [[math.pi]], [-1]),
        ("log", [[1, 2]], [0, math.log(2)]),
        ("degrees", [[math.pi]], [180]),
        ("radians", [[180]], [math.pi]),
    ],
)
def test_familiar_values_are_correctly_rounded(name, arguments, expected, dtype):
    np.testing.assert_array_equal(expand(name, dtype, *arguments), np.array(expected, dtype.scalar_type))


@pytest.mark.parametrize("name", ["sin", "cos", "tan"])
@pytest.mark.parametrize("dtype", [F32, F64], ids=name_of)
def test_angles_of_every_size(name, dtype):
    exponents = np.repeat(np.arange(FORMATS[dtype].bias + 1), 4)
    values = [np.ldexp(np.random.default_rng(0).uniform(1, 1.99, len(exponents)), exponents).astype(dtype.scalar_type)]
    assert_conforms(ROWS[name], dtype, values, expand(name, dtype, *values))


VALIDATION_SETS = sorted((Path(np.__file__).parent / "_core" / "tests" / "data").glob("umath-validation-set-*.csv"))


@pytest.mark.parametrize("path", VALIDATION_SETS, ids=lambda path: path.stem.rpartition("-")[2])
def test_numpy_validation_set(path):
    row = BY_PYTHON_NAME[f"numpy.{path.stem.rpartition('-')[2]}"]
    lines = list(csv.reader(path.read_text().splitlines()))
    for dtype in (F32, F64):
        words = [
            [int(word, 16) for word in line[1:3]] for line in lines if line and line[0] == f"np.{dtype.numpy_name}"
        ]
        x, expected = np.array(words, dtype.unsigned.scalar_type).reshape(-1, 2).view(dtype.scalar_type).T
        got = expand(row.name, dtype, x)
        # The expected values are rounded too.
        assert_none(ulp_errors(got, expected, dtype) > row.ulps + 0.5, row.name, [x], got)


@pytest.mark.parametrize("row", [row for row in ROWS.values() if row.fast], ids=name_of)
def test_fast_forms_are_close_and_keep_infinities_and_nan(row):
    rng, special = np.random.default_rng(0), np.array([0, math.inf, -math.inf, math.nan, -1.0], np.float32)
    values = [rng.uniform(0.1, 1.4, 500).astype(np.float32) for _ in range(row.arity)]
    assert errors_of(row, F32, values, expand(row.name, F32, *values, fast_math=True)).max() < 16
    values = [grid.ravel() for grid in np.meshgrid(*[special] * row.arity)]
    expected = row.evaluate(values, [F32] * row.arity, F32)
    np.testing.assert_allclose(expand(row.name, F32, *values, fast_math=True), expected, rtol=1e-5)


@pytest.mark.parametrize("dtype", [F32, F64], ids=name_of)
def test_the_reference_of_fma_rounds_once(dtype):
    a, b, c = (values[-500:] for values in operands(ROWS["fma"], dtype, 500))
    with np.errstate(all="ignore"):
        c[::2] = -(a * b)[::2]
    got = ROWS["fma"].evaluate([a, b, c], [dtype] * 3, dtype)
    for *numbers, result in np.stack([a, b, c, got], axis=1):
        if np.isfinite([*numbers, result]).all():
            x, y, z, nearest, step = (Fraction(float(n)) for n in (*numbers, result, np.spacing(abs(result))))
            assert abs(x * y + z - nearest) <= step / 2


# The front end builds these from other rows, or they are no functions of numbers.
ELSEWHERE = {
    *("ceil", "floor", "trunc", "frexp", "modf", "isclose", "comb", "perm", "factorial", "isqrt", "dist", "fsum"),
    *("prod", "sumprod", "greater", "greater_equal", "logical_and", "logical_or", "logical_xor", "logical_not"),
    *("invert", "positive", "conjugate", "divmod", "float_power", "bitwise_count", "isnat", "matmul", "matvec"),
    *("vecdot", "vecmat", "fmin", "fmax", "isnormal", "issubnormal", "signbit"),
}


def test_math_and_numpy_are_covered():
    names = {f"math.{name}" for name in dir(math) if callable(getattr(math, name)) and not name.startswith("_")}
    names |= {f"numpy.{item.__name__}" for item in vars(np).values() if isinstance(item, np.ufunc)}
    assert {name.partition(".")[2] for name in names - BY_PYTHON_NAME.keys()} <= ELSEWHERE
    assert sum(len(row.python) for row in ROWS.values()) == len(BY_PYTHON_NAME)


def test_rows_have_complex_forms_where_numpy_does():
    for name, row in BY_PYTHON_NAME.items():
        function = getattr(np, name.removeprefix("numpy."), None)
        if isinstance(function, np.ufunc) and Kind.FLOAT in row.accepts:
            assert (row.complex is not None) == any(types.startswith("D") for types in function.types), name


def test_the_documented_table_is_that_of_the_rows():
    tool = runpy.run_path(str(Path(__file__).parents[2] / "tools" / "list_functions.py"))
    assert tool["PAGE"].read_text().endswith(tool["table"]()), "run tools/list_functions.py"

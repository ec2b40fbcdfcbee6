"""The BLAS routines beside SciPy's."""

import numpy as np
import pytest
from samples.blas import check, random, wide

from ruda.lib import blas

theirs = pytest.importorskip("scipy.linalg.blas", reason="SciPy is not installed")


def compare(name, *arguments, **options):
    arrays = [one for one in (*arguments, *options.values()) if isinstance(one, np.ndarray)]
    reference = theirs.get_blas_funcs(name, arrays)

    def run(function):
        def own(value):
            return value.copy() if isinstance(value, np.ndarray) else value

        return function(*map(own, arguments), **{key: own(value) for key, value in options.items()})

    found, expected = run(getattr(blas, name)), run(reference)
    assert found.dtype == (np.finfo(reference.dtype).dtype if name == "nrm2" else reference.dtype)
    assert found.shape == np.shape(expected)
    tolerance = 200 * np.finfo(found.dtype).eps
    np.testing.assert_allclose(found, expected, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize(
    "dtype, trans_a, trans_b", [("f4", 0, 0), ("f4", 1, 2), ("f8", 0, 1), ("c8", 2, 1), ("c16", 0, 2), ("i1", 0, 0)]
)
def test_gemm(dtype, trans_a, trans_b):
    a, b = random((19, 33) if trans_a else (33, 19), dtype), random((40, 19) if trans_b else (19, 40), dtype)
    alpha = 0.5 - 2j if "c" in dtype else 0.5
    compare("gemm", alpha, a, b, -3, random((33, 40), dtype), trans_a, trans_b)


@pytest.mark.only("cpu", "cuda")
def test_gemm_of_few_columns_or_long_sums_or_halves():
    compare("gemm", 2, random((90, 7)), random((7, 2)), beta=3, c=random((90, 2)))
    compare("gemm", 1, random(5), random(6), beta=3, trans_b=1)
    for m, k, n in (8, 20_000, 8), (301, 515, 259):
        a, b, c = (random(shape, "bfloat16") for shape in ((m, k), (k, n), (m, n)))
        check(found := blas.gemm(2, a, b, 3, c), 2 * wide(a), b, plus=3 * wide(c))
        assert found.dtype == a.dtype
    check(blas.gemm(1j, a := random((33, 19)), b := random((19, 40))), 1j * a, b)


def test_a_factor_of_zero_hides_its_term():
    a, b, c = random((33, 19)), random((19, 40)), random((33, 40))
    check(blas.gemm(1, a, b, 0, c * np.nan), a, b)
    assert np.array_equal(blas.gemm(0, a * np.nan, b, 2, c), 2 * c)
    assert np.array_equal(blas.axpy(c[0] * np.nan, c[1].copy(), a=0), c[1])


def test_what_is_overwritten(client):
    a, b, c = random((40, 40)), random((40, 40), seed=1), random((40, 40), seed=2)
    for make in np.array, client.array:
        held = make(c)
        assert blas.gemm(1, make(a), make(b), 1, held) is not held and np.array_equal(held, c)
        assert blas.gemm(1, make(a), make(b), 1, held, overwrite_c=1) is held
        check(np.asarray(held), a, b, plus=c)
        both = make(a)
        check(np.asarray(blas.gemm(1, both, make(b), 1, both, overwrite_c=1)), a, b, plus=a)
        y = make(c[0])
        assert blas.gemv(1, make(a), make(b[0]), 1, y, overwrite_y=1) is y
        check(np.asarray(y), a, b[0], plus=c[0])
        y, out = make(c[0]), make(c[1])
        assert blas.axpy(make(a[0]), y, n=9, out=out) is out and np.array_equal(y, c[0])
        assert blas.axpy(make(a[0]), y, n=9) is y and np.array_equal(y, out)
        assert np.array_equal(blas.axpy(y, y, incx=-1), np.asarray(out) + np.asarray(out)[::-1])
    y = np.arange(40, dtype=np.int16)
    assert np.array_equal(blas.axpy(a[0], y), a[0] + y) and y[1] == 1
    assert blas.axpy([1.0], [2.0]).tolist() == [3]


@pytest.mark.parametrize(
    "dtype, options",
    [
        ("f4", {}),
        ("f4", {"trans": 1, "beta": 2, "y": random(90)}),
        ("f8", {"offx": 2, "incx": -2, "offy": 1, "incy": 2}),
        ("c8", {"trans": 2, "beta": 1j, "y": random(90, "c8"), "incy": -3, "offy": 4}),
    ],
)
def test_gemv(dtype, options):
    compare("gemv", 0.5, random((33, 19), dtype), random(50, dtype), **options)


@pytest.mark.parametrize("name", ["axpy", "dot", "dotu"])
@pytest.mark.parametrize(
    "dtype, options", [("f4", {}), ("c8", {"offx": 3, "incx": 2}), ("f8", {"n": 9, "incx": -3, "offy": 5, "incy": 2})]
)
def test_two_vectors(name, dtype, options):
    compare(name, random(1000, dtype), random(1001, dtype), **options, **({"a": -1.5} if name == "axpy" else {}))


@pytest.mark.parametrize("dtype, options", [("f4", {}), ("c8", {"offx": 3, "incx": 2}), ("f8", {"n": 9}), ("i4", {})])
def test_nrm2(dtype, options):
    compare("nrm2", random(1000, dtype), **options)


@pytest.mark.parametrize(
    "dtype, sizes",
    [("f4", (1e-28, 1e-13, 1e-12, 1e12, 1e30, 1e36)), ("f8", (1e-280, 1e-97, 1e96, 1e300)), ("f2", (1e-3, 1e3))],
)
def test_nrm2_neither_overflows_nor_underflows(dtype, sizes):
    for size in sizes:
        x = (random(1000, "f8") * size).astype(dtype)
        expected = np.linalg.norm(wide(x) / size) * size
        np.testing.assert_allclose(wide(blas.nrm2(x)), expected, rtol=8 * np.finfo(dtype).eps)


@pytest.mark.only("cpu", "cuda")
def test_the_ends_of_the_range():
    least, most = np.finfo(np.float32).smallest_subnormal, np.finfo(np.float32).max
    for values, expected in [
        ([3 * least, 4 * least], 5 * least),
        ([most, 1, least], most),
        ([most, most], np.inf),
        ([np.inf, 1], np.inf),
        ([np.inf, np.nan], np.nan),
        ([], 0),
    ]:
        np.testing.assert_equal(blas.nrm2(np.array(values, np.float32)), np.float32(expected))
    assert blas.dot(*np.zeros((2, 0), np.float32)) == 0


@pytest.mark.large
def test_long_vectors():
    x, y = random(3_000_001), random(3_000_001, seed=1)
    np.testing.assert_allclose(blas.nrm2(x), np.linalg.norm(wide(x)), rtol=1e-6)
    check(blas.dot(x, y), x, y)


@pytest.mark.only("cpu")
def test_mistakes_are_named():
    a, x = random((3, 4)), random(4)
    for error, text, work in [
        (ValueError, "once transposed", lambda: blas.gemm(1, a, a)),
        (ValueError, "`c` has shape", lambda: blas.gemm(1, a, a.T, 1, a)),
        (ValueError, "`trans_b`", lambda: blas.gemm(1, a, a, trans_b=3)),
        (TypeError, "`alpha` must be a number", lambda: blas.gemm(x, a, a.T)),
        (ValueError, "`x` has 3 elements", lambda: blas.gemv(1, a, x[:3])),
        (ValueError, "`incy` must not be 0", lambda: blas.dot(x, x, incy=0)),
        (ValueError, "`offx` is -1", lambda: blas.axpy(x, x, offx=-1)),
        (ValueError, "`x` must be a vector", lambda: blas.axpy(a, a)),
        (ValueError, "`incx` must be positive", lambda: blas.nrm2(x, incx=-1)),
    ]:
        with pytest.raises(error, match=text):
            work()

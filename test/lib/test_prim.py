"""The primitives beside NumPy. Compiles take most of the time, so a case's inputs share a dtype and a kind of tile."""

import ml_dtypes
import numpy as np
import pytest

from ruda.lib import prim

ORDERED = ["f4", "?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "bfloat16", "f8"]
cpu_and_gpus = pytest.mark.only("cpu", "cuda", "hip")


def is_float(dtype):
    return np.dtype(dtype).kind not in "biu"


def sample(shape, dtype, seed=0, special=0.0):
    """With many ties, and a share of the dtype's extreme values."""
    rng, dtype = np.random.default_rng(seed), np.dtype(dtype)
    if dtype.kind in "bc":
        return (
            rng.random(shape) < 0.5
            if dtype.kind == "b"
            else sample((*shape, 2), f"f{dtype.itemsize // 2}").view(dtype)[..., 0]
        )
    if is_float(dtype):
        info, x = ml_dtypes.finfo(dtype), np.asarray(rng.standard_normal(shape)).astype(dtype)
        rare = np.array([np.nan, -np.nan, np.inf, -np.inf, 0.0, -0.0, info.max, info.smallest_subnormal], dtype)
    else:
        info = np.iinfo(dtype)
        x, rare = rng.integers(info.min, info.max, shape, dtype), np.array([info.min, info.max, 0, 1], dtype)
    return np.where(rng.random(shape) < special, rng.choice(rare, shape), x)


def exact(x):
    """In a dtype that NumPy orders well. ml_dtypes' own comparisons misplace NaN."""
    return x.astype(np.float32) if x.dtype == ml_dtypes.bfloat16 else x


def same(found, expected):
    assert type(found) is type(expected) and found.dtype == expected.dtype and found.shape == expected.shape
    np.testing.assert_array_equal(exact(found), exact(expected))


def same_bits(found, expected):
    assert found.dtype == expected.dtype
    same(*(np.ascontiguousarray(one).view(f"u{one.itemsize}") for one in (found, expected)))


def check_sums(name, x, **options):
    found, expected = getattr(prim, name)(x, **options), getattr(np, name)(x, **options)
    if not is_float(expected.dtype):
        return same(found, expected)
    assert type(found) is type(expected) and found.dtype == expected.dtype and found.shape == expected.shape
    wide = x.astype(expected.dtype).astype(np.complex128)
    true, size = (getattr(np, name)(one, **options | {"dtype": None}) for one in (wide, abs(wide)))
    rounding = float(ml_dtypes.finfo(found.dtype).eps)
    adding = 64 * rounding if rounding < 1e-10 else 2 * float(np.finfo(np.float32).eps)
    assert np.all(abs(found.astype(np.complex128) - true) <= rounding * abs(true) + adding * size)


def check_extremes(x, **options):
    for name in "max", "min", "argmax", "argmin":
        expected = getattr(np, name)(exact(x), **options)
        same(getattr(prim, name)(x, **options), expected if "arg" in name else expected.astype(x.dtype))


def check_sorts(x, axis=-1):
    order = np.argsort(exact(x), axis, kind="stable")
    same(prim.argsort(x, axis), order)
    same_bits(prim.sort(x, axis), np.take_along_axis(x, order, axis))


def check_topk(x, k, dim=-1, largest=True):
    ranks = np.unique(exact(x), return_inverse=True)[1].reshape(x.shape)
    order = np.argsort(-ranks if largest else ranks, dim, kind="stable").take(range(k), dim)
    found = prim.topk(x, k, dim, largest)
    same(found.indices, order)
    same_bits(found.values, np.take_along_axis(x, order, dim))


@cpu_and_gpus
def test_a_long_vector():
    x = sample((70_001,), "i4", special=0.3)
    check_sums("sum", x)
    check_sums("cumsum", x)
    same(prim.argsort(x), np.argsort(x, kind="stable"))
    same(prim.bincount(x & 63), np.bincount(x & 63))

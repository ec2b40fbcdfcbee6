"""Inputs for the tests of `blas`, and how near a product must be."""

import zlib

import ml_dtypes
import numpy as np


def random(shape, dtype="float32", seed=0):
    rng, dtype = np.random.default_rng([seed, zlib.crc32(repr(shape).encode())]), np.dtype(dtype)
    if dtype.kind in "biu":
        return rng.random(shape) < 0.1 if dtype.kind == "b" else rng.integers(-128, 128, shape).astype(dtype)
    real = rng.standard_normal(shape)
    return (real + 1j * rng.standard_normal(shape) if dtype.kind == "c" else real).astype(dtype)


def wide(array):
    array = np.asarray(array)
    return array.astype(np.complex128 if array.dtype.kind == "c" else np.float64)


def check(found, a, b, tolerance=0, plus=0):
    """Against `a @ b + plus`. A float may be off by its own rounding, and by that of sums of its terms' size."""
    if found.dtype.kind in "biu":
        np.testing.assert_array_equal(found, a @ b, strict=True)
        return
    a, b, epsilon = wide(a), wide(b), float(ml_dtypes.finfo(found.dtype).eps)
    expected, typical = a @ b + plus, np.sqrt(abs(a) ** 2 @ abs(b) ** 2) + abs(plus)
    summing = min(epsilon, 2**-23) * (8 + 2 * a.shape[-1] ** 0.5)
    assert found.shape == expected.shape
    assert (abs(wide(found) - expected) <= epsilon * abs(expected) + (summing + tolerance) * typical).all()


LAYOUTS = [
    lambda client, x: client.array(x),
    lambda client, x: client.array(x.mT).transpose(0, 2, 1),
    lambda client, x: client.array(x[:, ::-1, ::-1])[:, ::-1, ::-1],
    lambda client, x: client.array(x.repeat(2, -1))[..., 1::2],
    lambda client, x: client.array(x.T).T,
    lambda client, x: client.array(np.pad(x, 1))[1:-1, 1:-1, 1:-1],
]
"""Each puts a batch of matrices on a device."""

"""Matrices for the tests of `ruda.lib.sparse`."""

import numpy as np
import pytest

scipy_sparse = pytest.importorskip("scipy.sparse", reason="SciPy is not installed")

LENGTHS = {
    "mixed": lambda rng: rng.permutation([0] * 200 + [1, 2, 3, 31, 32, 33, 127, 128, 129] * 3 + [1000, 1100, 21_000]),
    "banded": lambda rng: [27] * 300,
    "ones": lambda rng: [1] * 3000,
    "one-row": lambda rng: [140_000],
    "long-neighbours": lambda rng: [21_000, 0, 21_001, 22_999],
    "empty-runs": lambda rng: [0] * 9000 + [3] + [0] * 9000 + [2000] + [0] * 9000,
    "powers-of-two": lambda rng: [1024, 1024, 128, 128, 256, 512, 2048],
    "whole-shares": lambda rng: [4064, 4064, 4064, 4063, 4064, 0, 0, 4063, 2016, 2016],
    "short": lambda rng: rng.choice([0, 1, 2, 127, 128], 600),
    "no-entries": lambda rng: [0] * 5,
    "no-rows": lambda rng: [],
}


def numbers(rng, shape, dtype=np.float32):
    """Small whole ones, with zeros among them."""
    values = rng.integers(-3, 4, shape)
    return (values + 1j * rng.integers(-3, 4, shape) if np.dtype(dtype).kind == "c" else values).astype(dtype)


def of_lengths(rng, lengths, width, dtype=np.float32, index=np.int32):
    """With unsorted columns, duplicates and explicit zeros."""
    indptr = np.append(0, np.asarray(lengths, index).cumsum()).astype(index)
    arrays = numbers(rng, indptr[-1], dtype), rng.integers(0, max(width, 1), indptr[-1], index), indptr
    return scipy_sparse.csr_array(arrays, shape=(len(lengths), width))


def assert_same(found, expected):
    np.testing.assert_array_equal(np.asarray(found), expected, strict=True)

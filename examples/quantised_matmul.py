"""Quantise two matrices to MXFP4, at 4.25 bits a number, and multiply them as they are.

It teaches narrow and block-scaled types. Each 32 numbers along K are 4-bit floats, two to a byte, and share a power of
two, which `tile.mma` applies.
"""

import argparse

import numpy as np

import ruda
from ruda import Piece, ReadOnly, Tensor, f4e2m1, f8e8m0, f32, tile, u8

BLOCK, STEP = 32, 64

Quantised = tuple[Tensor[u8], Tensor[f8e8m0]]
"""The digits and the scales."""


@ruda.kernel
def quantise(x: ReadOnly[f32, 2], packed: Piece[u8, 2], scales: Piece[f8e8m0, 2]) -> None:
    (row, first), (m, blocks) = scales.origin, scales.shape
    values = tile.load(x, (row, first * BLOCK), (m, blocks * BLOCK)).reshape(m, blocks, BLOCK)
    scale = (abs(values).max(axis=2) / 4).astype(f8e8m0)  # The greatest 4-bit float is 6.
    scales.store(scale)
    packed.store(tile.pack((values / scale.astype(f32)[..., None]).astype(f4e2m1).reshape(m, -1)))


def factor(matrix: Quantised, row: int, rows: int, k: int) -> tuple[np.ndarray, np.ndarray]:
    packed, scales = matrix
    digits = tile.unpack(tile.load(packed, (row, k // 2), (rows, STEP // 2)), f4e2m1)
    return digits, tile.load(scales, (row, k // BLOCK), (rows, STEP // BLOCK))


@ruda.kernel
def matmul(a: Quantised, b: Quantised, c: Piece[f32, 2]) -> None:
    """`c = a @ b.T`."""
    (row, column), (m, n) = c.origin, c.shape
    acc = tile.zeros((m, n), f32)
    for k in range(0, 2 * a[0].shape[1], STEP):
        (left, left_scales), (right, right_scales) = factor(a, row, m, k), factor(b, column, n, k)
        acc = tile.mma(left, right.T, acc, left_scales, right_scales.T)
    c.store(acc)


def quantised(x: Tensor) -> Quantised:
    rows, blocks = len(x), ruda.cdiv(x.shape[1], BLOCK)
    packed, scales = x.client.empty((rows, blocks * BLOCK // 2), u8), x.client.empty((rows, blocks), f8e8m0)
    quantise(x, ruda.partition(packed, (16, 4 * BLOCK // 2)), ruda.partition(scales, (16, 4)))
    return packed, scales


def restored(packed: Tensor, scales: Tensor) -> np.ndarray:
    digits = tile.unpack(packed.numpy(), f4e2m1)  # It also takes NumPy's arrays.
    return digits.astype(np.float64) * scales.numpy().astype(np.float64).repeat(BLOCK, axis=1)


def main(size: int) -> None:
    client, (x, w) = ruda.ComputeClient(), np.random.default_rng(0).standard_normal((2, size, size), np.float32)
    a, b, c = quantised(client.array(x)), quantised(client.array(w)), client.empty((size, size), f32)
    matmul(a, b, ruda.partition(c, (64, 64)))

    np.testing.assert_allclose(c.numpy(), restored(*a) @ restored(*b).T, atol=1e-3)
    error = np.linalg.norm(c.numpy() - x @ w.T) / np.linalg.norm(x @ w.T)
    assert error < 0.2, f"quantising costs {error:.0%}"
    print(f"the product is NumPy's of the same 4-bit numbers, and {error:.0%} from that of the originals")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=1024, help="the side of each matrix")
    main(**vars(parser.parse_args()))

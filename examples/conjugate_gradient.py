"""Solve Poisson's equation on a grid by conjugate gradients.

It teaches how the `sparse` and `blas` libraries mix with your own kernels. The dot products stay on the device, as
tensors with no axes, so an iteration never waits for the host.
"""

import argparse

import numpy as np

import ruda
from ruda import ReadOnly, Tensor
from ruda.lib import blas, sparse


@ruda.kernel
def advance(x: Tensor, r: Tensor, p: ReadOnly, ap: ReadOnly, rr: ReadOnly, pap: ReadOnly) -> None:
    assert x.shape == r.shape == p.shape == ap.shape
    i, length = ruda.position(), rr[()] / pap[()] if pap else 0
    x[i] += length * p[i]
    r[i] -= length * ap[i]


@ruda.kernel
def turn(p: Tensor, r: ReadOnly, rr: ReadOnly, old_rr: ReadOnly) -> None:
    i = ruda.position()
    p[i] = r[i] + (rr[()] / old_rr[()] if old_rr else 0) * p[i]


def solve(a: sparse.csr_array, b: Tensor, tolerance: float) -> tuple[Tensor, int]:
    client, n = b.client, len(b)
    x, r, p = client.zeros(n, b.dtype), client.array(b), client.array(b)
    rr = blas.dot(r, r)
    goal, iterations = tolerance**2 * float(rr), 0
    while float(rr) > goal:  # Reading waits for the device, so it is done once in ten iterations.
        for _ in range(10):
            ap = a @ p
            advance.over(n)(x, r, p, ap, rr, blas.dot(p, ap))
            old_rr, rr = rr, blas.dot(r, r)
            turn.over(n)(p, r, rr, old_rr)
        iterations += 10
    return x, iterations


def main(size: int) -> None:
    client, cells = ruda.ComputeClient(), np.arange(size * size).reshape(size, size)
    links = [(cells, cells), (cells[1:], cells[:-1]), (cells[:-1], cells[1:])]
    links += [(cells[:, 1:], cells[:, :-1]), (cells[:, :-1], cells[:, 1:])]
    rows, columns = (np.concatenate([link[side].ravel() for link in links]) for side in (0, 1))
    values = np.where(rows == columns, 4, -1).astype(np.float32)

    answer = np.random.default_rng(0).normal(size=size * size)
    b = np.bincount(rows, values * answer[columns]).astype(np.float32)
    x, iterations = solve(sparse.csr_array((values, (rows, columns))), client.array(b), tolerance=1e-7)
    np.testing.assert_allclose(x.numpy(), answer, atol=2e-3)
    print(f"{size * size} unknowns in {iterations} iterations, each within {abs(x.numpy() - answer).max():.0e}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=256, help="points along a side")
    main(**vars(parser.parse_args()))

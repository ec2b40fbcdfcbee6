"""Gather points into clusters by Lloyd's method.

It teaches tile programs on a grid, for work whose output cannot be cut into pieces. Each program walks over its share
of the points, keeps its sums in a tile, and adds that to the result with one atomic.
"""

import argparse

import numpy as np

import ruda
from ruda import ReadOnly, Tensor, f32, i32, tile

CLUSTERS, FEATURES, BATCH = 10, 16, 64


@ruda.kernel
def assign(points: ReadOnly[f32, 2], centres: ReadOnly[f32, 2], sums: Tensor, counts: Tensor) -> None:
    c, names = tile.load(centres, (0, 0), (CLUSTERS, FEATURES)), tile.arange(CLUSTERS)
    total, count = tile.zeros(c.shape, f32), tile.zeros(CLUSTERS, i32)
    for first in range(ruda.block_idx.x * BATCH, len(points), ruda.grid_dim.x * BATCH):
        p = tile.load(points, (first, 0), (BATCH, FEATURES))
        closest = ((c * c).sum(axis=1) - 2 * p @ c.T).argmin(axis=1)
        members = (names[:, None] == closest) & (first + tile.arange(BATCH) < len(points))
        total += members.astype(f32) @ p
        count += members.sum(axis=1, dtype=i32)
    ruda.atomic.add(sums, (names[:, None], tile.arange(FEATURES)), total)
    ruda.atomic.add(counts, names, count)


@ruda.kernel
def move(sums: ReadOnly, counts: ReadOnly, centres: Tensor[f32, 2]) -> None:
    cluster, feature = ruda.position()
    if counts[cluster]:
        centres[cluster, feature] = sums[cluster, feature] / counts[cluster]


def main(size: int, steps: int) -> None:
    client, rng = ruda.ComputeClient(), np.random.default_rng(0)
    homes = rng.normal(0, 4, (CLUSTERS, FEATURES))
    data = (homes[np.arange(size) % CLUSTERS] + rng.normal(size=(size, FEATURES))).astype(np.float32)
    expected = data[:CLUSTERS].astype(np.float64)
    points, centres = client.array(data), client.array(data[:CLUSTERS])
    for _ in range(steps):
        sums, counts = client.zeros(centres.shape, f32), client.zeros(CLUSTERS, i32)
        assign[4 * client.capabilities.processors, None](points, centres, sums, counts)
        move.over(centres.shape)(sums, counts, centres)

        closest = np.argmin([((data - centre) ** 2).sum(axis=1) for centre in expected], axis=0)
        expected = np.array([data[closest == cluster].mean(axis=0, dtype=np.float64) for cluster in range(CLUSTERS)])
    np.testing.assert_allclose(centres.numpy(), expected, atol=1e-3)
    print(f"the centres are NumPy's, and have {counts.numpy().tolist()} points")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=200_000, help="points, at least 10")
    parser.add_argument("--steps", type=int, default=3)
    main(**vars(parser.parse_args()))

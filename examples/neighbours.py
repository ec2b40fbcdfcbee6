"""Find the k points nearest to each query.

It teaches local arrays, which are one thread's own, and `ruda.Const`, which makes an argument a compile-time value so
that it can be such an array's length.
"""

import argparse
import math

import numpy as np

import ruda
from ruda import Const, ReadOnly, Tensor, f32, i32


@ruda.kernel
def nearest(points: ReadOnly[f32, 2], queries: ReadOnly[f32, 2], k: Const[int], out: Tensor[i32, 2]) -> None:
    assert len(points) >= k and points.shape[1] == queries.shape[1] == 3
    q = ruda.position()
    distances, names = ruda.local(k, f32), ruda.local(k, i32)
    distances[:] = math.inf
    for name, point in enumerate(points):
        distance = sum((point[axis] - queries[q, axis]) ** 2 for axis in range(3))
        if distance < distances[-1]:
            place = k - 1
            while place > 0 and distance < distances[place - 1]:
                distances[place], names[place] = distances[place - 1], names[place - 1]
                place -= 1
            distances[place], names[place] = distance, name
    out[q] = names


def main(size: int, k: int) -> None:
    points, queries = np.random.default_rng(0).random((2, size, 3), np.float32)
    names = np.empty((size, k), np.int32)
    nearest.over(size)(points, queries, k, names)
    for query, found in zip(queries, names, strict=True):
        distances = ((points - query) ** 2).sum(axis=1)
        np.testing.assert_allclose(distances[found], np.sort(distances)[:k], rtol=1e-5)
    print(f"each of {size} queries has the {k} neighbours that NumPy finds")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=5000, help="points, and queries")
    parser.add_argument("-k", type=int, default=8)
    main(**vars(parser.parse_args()))

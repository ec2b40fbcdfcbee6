"""A layer of a network, with its bias and activation fused into the product, tuned for the device at hand.

It teaches `ruda.autotune` and hints. The first call times each candidate and keeps the winner on disk, so a second run
of this program starts at once.
"""

import argparse
import time

import numpy as np

import ruda
from ruda import Piece, ReadOnly, Tensor, tile


@ruda.kernel
def linear_relu(x: ReadOnly, w: ReadOnly, bias: ReadOnly, out: Piece) -> None:
    (row, column), (m, n) = out.origin, out.shape
    acc = tile.zeros((m, n), ruda.f32)
    for k in range(0, x.shape[1], 64):
        acc += tile.load(x, (row, k), (m, 64)) @ tile.load(w, (k, column), (64, n))
    out.store(np.maximum(acc + tile.load(bias, column, n), 0))


@ruda.autotune(piece=[(64, 64), (128, 256)], stages=[2, 4])
def layer(x: Tensor, w: Tensor, bias: Tensor, out: Tensor, *, piece: tuple[int, int], stages: int) -> None:
    linear_relu.tuned(stages=stages)(x, w, bias, ruda.partition(out, piece))


def main(size: int) -> None:
    client, rng = ruda.ComputeClient(), np.random.default_rng(0)
    x, w, bias = (rng.normal(size=shape).astype(np.float16) for shape in ((size, size), (size, size), size))
    inputs, out = [client.array(array) for array in (x, w, bias)], client.empty((size, size), ruda.f16)
    for call in "first", "second":
        start = time.perf_counter()
        layer(*inputs, out)
        client.sync()
        print(f"the {call} call took {(time.perf_counter() - start) * 1e3:.2f} ms")
    expected = np.maximum(x.astype(np.float32) @ w.astype(np.float32) + bias, 0)
    np.testing.assert_allclose(out.numpy(), expected, rtol=1e-3, atol=1e-2)
    print("the result is NumPy's")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=2048, help="the side of each matrix")
    main(**vars(parser.parse_args()))

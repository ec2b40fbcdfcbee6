"""Sums a vector with a warp reduction from CCCL. It needs an NVIDIA GPU and `pip install ".[cuda]"`."""

import numpy as np

import ruda
from ruda import ReadOnly, Tensor, f32

THREADS = 256

SOURCE = r"""
#include <cub/warp/warp_reduce.cuh>

__device__ float warp_sum(float x) {
    using Reduce = cub::WarpReduce<float>;
    __shared__ typename Reduce::TempStorage storage[32];
    return Reduce(storage[threadIdx.x / 32]).Sum(x);
}
"""
warp_sum = ruda.extern(SOURCE, "warp_sum", (f32,), f32)


@ruda.kernel
def sums(x: ReadOnly[f32, 1], out: Tensor[f32, 1]) -> None:
    """Each element of `out` becomes the sum of 32 of `x`."""
    i = ruda.global_idx.x
    value = x[i] if i < len(x) else 0.0
    # We vouch that the whole warp gets here. CUB leaves the sum in its first lane.
    with ruda.unsafe():
        total = warp_sum(value)
    if i % 32 == 0 and i < len(x):
        out[i // 32] = total


def main() -> None:
    client, x = ruda.ComputeClient("cuda"), np.random.default_rng(0).random(100_000, np.float32)
    out = client.zeros(ruda.cdiv(len(x), 32), f32)
    sums[ruda.cdiv(len(x), THREADS), THREADS](client.array(x), out)
    np.testing.assert_allclose(out.numpy(), x.reshape(-1, 32).sum(axis=1), rtol=1e-5)
    print(f"{len(out):,} warps summed {len(x):,} numbers to {out.numpy().sum():.1f}, as NumPy does")


if __name__ == "__main__":
    main()

"""A kernel that calls a reduction from CCCL, and the same kernel all in C++."""

import ruda

THREADS, ROUNDS = 256, 8

_FUNCTION = r"""
#include <cub/warp/warp_reduce.cuh>

__device__ float warp_sum(float x) {
  using Reduce = cub::WarpReduce<float>;
  __shared__ typename Reduce::TempStorage storage[32];
  return Reduce(storage[threadIdx.x / 32]).Sum(x);
}
"""
warp_sum = ruda.extern(_FUNCTION, "warp_sum", (ruda.f32,), ruda.f32)


@ruda.kernel
def cccl_sums(x, out):
    """A call for every element, so that a call which is not inlined shows."""
    # The twin too counts in 32 bits.
    assert ruda.grid_dim.x <= 2**31 // (ROUNDS * THREADS)
    for step in ruda.unroll(range(ROUNDS)):
        i = (ruda.block_idx.x * ROUNDS + step) * THREADS + ruda.thread_idx.x
        value = x[i] if i < len(x) else 0.0
        with ruda.unsafe():
            total = warp_sum(value)
        if ruda.thread_idx.x % 32 == 0 and i < len(x):
            out[i // 32] = total


TWIN = f"""{_FUNCTION}
extern "C" __global__ void cccl_sums(const float *__restrict__ x, float *__restrict__ out, int n) {{
#pragma unroll
  for (int step = 0; step < {ROUNDS}; step++) {{
    const unsigned i = (blockIdx.x * {ROUNDS} + step) * {THREADS} + threadIdx.x;
    const float total = warp_sum(i < n ? x[i] : 0.0f);
    if (threadIdx.x % 32 == 0 && i < n) out[i / 32] = total;
  }}
}}
"""


def twin_cubin(arch):
    """By the NVRTC that Ruda uses, which knows where CCCL is."""
    from ruda.runtime.cuda import nvrtc

    compiler = nvrtc.library()
    options = [f"--gpu-architecture={arch}", *(f"--include-path={folder}" for folder in compiler.include_folders)]
    cubin, log = compiler.run(TWIN, "twin.cu", options, "CUBIN")
    assert cubin, log
    return cubin

"""The kernel that launch.c runs. Its annotations let `ruda compile` build it with no arguments at hand."""

import ruda


@ruda.kernel
def saxpy(a: ruda.f32, x: ruda.ReadOnly[ruda.f32, 1], y: ruda.Tensor[ruda.f32, 1]) -> None:
    assert x.shape == y.shape
    i = ruda.global_idx.x
    if i < len(y):
        y[i] = a * x[i] + y[i]

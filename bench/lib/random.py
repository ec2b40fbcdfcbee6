"""Fills of 1 GiB beside PyTorch's, which is Philox4x32-10 too."""

from functools import partial

import numpy as np
import torch

from ruda.lib import random

from .. import gpu
from ..harness import Benchmark
from .timing import race

hardware = gpu.hardware


def fill(draw, peer, dtype):
    out = torch.empty((1 << 30) // dtype.itemsize, dtype=dtype, device="cuda")
    ours = partial(draw, 1, 0, out=out)
    ours()
    named = str(dtype).removeprefix("torch.")
    for counter in np.random.default_rng(0).integers(len(out), size=200).tolist():
        expected, error = float(draw(1, counter, named)), 8 * torch.finfo(dtype).eps * (draw is random.normal)
        assert abs(float(out[counter]) - expected) <= error * (1 + abs(expected)), f"element {counter} is wrong"
    return race(ours, partial(peer, out), bytes_moved=out.nbytes)


BENCHMARKS = [
    Benchmark(f"{draw.__name__}-{name}", "PyTorch", partial(fill, draw, peer, dtype), 1)
    for draw, peer in ((random.uniform, torch.Tensor.uniform_), (random.normal, torch.Tensor.normal_))
    for name, dtype in (("f32", torch.float32), ("f16", torch.float16), ("f64", torch.float64))
]

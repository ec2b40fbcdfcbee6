"""The host's time for a small library call, outside a graph. Each has other tensors than the last, and a new result."""

import itertools
from functools import partial

import torch
import torch.nn.functional as functional

import ruda
from ruda.lib import blas, dnn, fft, prim

from .. import gpu
from ..harness import Benchmark, Race
from .timing import check

hardware = gpu.hardware

_ROWS, _HEADS = (16, 512), (1, 4, 64, 64)
CALLS = {
    "matmul": (blas.matmul, torch.matmul, _ROWS, (512, 512)),
    "linear": (dnn.linear, functional.linear, _ROWS, (512, 512), (512,)),
    "softmax": (partial(dnn.softmax, dim=-1), partial(functional.softmax, dim=-1), _ROWS),
    "rms_norm": (
        lambda x, weight: dnn.rms_norm(x, (512,), weight, 1e-6),
        lambda x, weight: functional.rms_norm(x, (512,), weight, 1e-6),
        _ROWS,
        (512,),
    ),
    "silu": (dnn.silu, functional.silu, _ROWS),
    "sum": (prim.sum, torch.sum, _ROWS),
    "attention": (dnn.scaled_dot_product_attention, functional.scaled_dot_product_attention, *[_HEADS] * 3),
    "fft": (fft.fft, torch.fft.fft, _ROWS),
}
"""Ruda's function, PyTorch's, and the shapes of their arguments."""


def small_call(name):
    ours, peer, *shapes = CALLS[name]
    dtype = torch.complex64 if name == "fft" else torch.bfloat16
    sets = [[torch.randn(shape, dtype=dtype, device="cuda") for shape in shapes] for _ in range(8)]
    own = [list(map(ruda.ComputeClient().array, tensors)) for tensors in sets]
    for tensors, copies in zip(sets, own, strict=True):
        check(found := ours(*tensors), peer(*tensors), 0.02)
        assert ours(*copies).numpy().tobytes() == ruda.asarray(found).numpy().tobytes()

    def in_turn(function, arguments):
        turns = itertools.cycle(arguments)
        return lambda: function(*next(turns))

    return Race(in_turn(ours, sets), in_turn(peer, sets), gpu.host_clock, others={"ruda.Tensor": in_turn(ours, own)})


BENCHMARKS = [Benchmark(f"call-{name}", "PyTorch", partial(small_call, name)) for name in CALLS]

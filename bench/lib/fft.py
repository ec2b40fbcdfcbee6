"""`ruda.lib.fft` beside cuFFT, through `torch.fft`. Each row has about 2²⁴ points, far more than the cache holds."""

from functools import partial

import torch

from ruda.lib import fft

from .. import gpu
from ..harness import Benchmark
from .timing import Shapes, check, race

hardware = gpu.hardware

DEVICE, POINTS = "cuda", 1 << 24


def transform(name, *lengths, dtype=torch.complex64):
    shape = (POINTS // torch.Size(lengths).numel(), *lengths)
    x = torch.randn(shape, dtype=dtype.to_real() if "rfft" in name else dtype, device=DEVICE)
    if name == "irfft":
        x = torch.fft.rfft(x)
    ours, peer = (partial(getattr(library, name), x) for library in (fft, torch.fft))
    check(found := ours(), peer(), 32 * torch.finfo(dtype).eps)
    return race(ours, peer, bytes_moved=x.nbytes + found.nbytes)


def _row(label, name, *lengths, goal=0.0, **options):
    return Benchmark(label, "cuFFT", partial(transform, name, *lengths, **options), goal)


BENCHMARKS = [
    Shapes("powers-of-two", "cuFFT", {str(1 << k): partial(transform, "fft", 1 << k) for k in range(1, 13)}, 0.9, 0.9),
    *(_row(f"fft-{n}", "fft", n, goal=0.5) for n in (1000, 1009, 1 << 20)),
    *(_row(f"fft-{n}", "fft", n) for n in (16384, 10007, 1 << 24)),
    *(_row(f"fft-f64-{n}", "fft", n, dtype=torch.complex128) for n in (4096, 1 << 20)),
    *(_row(f"{name}-{n}", name, n) for name in ("rfft", "irfft") for n in (4096, 1 << 20)),
    *(_row(f"fft2-{n}", "fft2", n, n) for n in (256, 4096)),
    _row("rfft2-1024", "rfft2", 1024, 1024),
]

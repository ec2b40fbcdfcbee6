"""Tile programs on an NVIDIA GPU, beside the vendor's libraries and beside Triton."""

import importlib
import importlib.util
import itertools
import math
import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from types import ModuleType

import torch
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

import ruda

from . import gpu, kernels, tile_kernels
from .harness import NO_TRITON, Benchmark, Overhead, Race, Unavailable, Work
from .tile_kernels import MIDDLING, QUERIES, SQUARE, WIDE

hardware = gpu.hardware

DEVICE, ROWS = "cuda", 32768
DTYPES = {"bf16": torch.bfloat16, "f16": torch.float16}

BURST_SECONDS, REST_SECONDS = 0.008, 0.025
"""Under a steady load the power limit lowers the clock, by an amount that depends on what ran just before."""


@dataclass(frozen=True)
class Job:
    """Three ways to do one piece of work. Ruda and Triton fill `out`."""

    ours: Work
    peer: Callable[[], torch.Tensor | None]
    """Gives its result, unless it is only a yardstick."""
    triton: Callable[[ModuleType], Work] | None
    out: torch.Tensor
    expected: torch.Tensor
    operations: int = 0
    bytes_moved: int = 0
    tolerance: float = 2**-6

    def mismatch(self, result):
        """An element may be off by a share of its own size and of its row's."""
        typical = self.expected.square().mean(-1, keepdim=True).sqrt()
        allowed = self.tolerance * (self.expected.abs() + 2 * typical)
        wrong = ~((result.reshape_as(self.expected).float() - self.expected).abs() <= allowed)
        if not (count := int(wrong.sum())):
            return None
        at = tuple(int(index) for index in torch.unravel_index(wrong.flatten().byte().argmax(), wrong.shape))
        found, expected = float(result.reshape_as(wrong)[at]), float(self.expected[at])
        return f"{count:,} of {wrong.numel():,} elements are wrong; the first, at {at}, is {found} for {expected}"

    def checked(self, work):
        self.out.fill_(math.nan)
        work()
        ruda.sync()
        if problem := self.mismatch(self.out):
            raise AssertionError(problem)
        return work

    def race(self, peer, rounds=9, **more):
        seconds = self.operations / 6e14 + self.bytes_moved / 3e12
        clock = partial(gpu.device_clock, launches=min(max(round(BURST_SECONDS / seconds), 3), 40))
        amounts = {"operations": self.operations, "bytes_moved": self.bytes_moved}
        return Race(self.checked(self.ours), peer, clock, rounds, rest=REST_SECONDS, **amounts, **more)


def _triton():
    if os.environ.get(NO_TRITON) or importlib.util.find_spec("triton") is None:
        raise Unavailable("Triton is left out, or not installed")
    return importlib.import_module("bench.triton_kernels")


def _beside_peers(make):
    job, others, notes = make(), {}, []
    race = job.race(job.peer, others=others, notes=notes)
    if (result := job.peer()) is not None and (problem := job.mismatch(result)):
        notes.append(f"the peer is off: {problem}")
    try:
        if job.triton:
            others["Triton"] = job.checked(job.triton(_triton()))
    except Unavailable:
        pass
    except Exception as error:
        notes.append(f"Triton failed: {type(error).__name__}: {' '.join(str(error).split())[-300:]}")
    return race


def _random(*shape, dtype=torch.bfloat16, scale=1.0):
    return torch.randn(shape, device=DEVICE).mul_(scale).to(dtype)


def _factors(size, dtype=torch.bfloat16, order="nn"):
    """Their product's elements are near 1. `t` is a matrix that is stored by columns."""
    a, b = _random(size, size, dtype=dtype), _random(size, size, dtype=dtype, scale=size**-0.5)
    return a.T if order[0] == "t" else a, b.T if order[1] == "t" else b, torch.empty_like(a)


def gemm(size, dtype=torch.bfloat16, order="nn"):
    a, b, out = _factors(size, dtype, order)
    ours, peer = partial(tile_kernels.matmul, a, b, ruda.partition(out, WIDE)), partial(torch.mm, a, b, out=out)
    return Job(ours, peer, lambda t: t.product(a, b, out), out, a.float() @ b.float(), 2 * size**3)


def gemm_for_ampere(size):
    """Each row has a process of its own, so the variables reach no other."""
    os.environ.update(_RUDA_CUDA_ARCH="sm_80", DISABLE_MMA_V3="1")
    a, b, out = _factors(size)
    ours, peer = partial(tile_kernels.matmul, a, b, ruda.partition(out, WIDE)), partial(torch.mm, a, b, out=out)
    return Job(ours, peer, lambda t: t.product_by_pointers(a, b, out), out, a.float() @ b.float(), 2 * size**3)


def gemm_f8(size, fast):
    """The tensor cores add these products up in few bits. Only the fast kernels leave all of the sum to them."""
    a, b = _random(size, size, dtype=torch.float8_e4m3fn), _random(size, size, dtype=torch.float8_e4m3fn).T
    out, one = torch.empty((size, size), dtype=torch.bfloat16, device=DEVICE), torch.ones((), device=DEVICE)
    kernel = tile_kernels.fast(tile_kernels.matmul_f8) if fast else tile_kernels.matmul_f8
    return Job(
        partial(kernel, a, b, ruda.partition(out, WIDE if fast else MIDDLING)),
        partial(torch._scaled_mm, a, b, one, one, out_dtype=torch.bfloat16, use_fast_accum=fast),
        lambda t: t.product(a, b, out, promote=not fast),
        out,
        a.float() @ b.float(),
        2 * size**3,
        tolerance=2**-4 if fast else 2**-6,
    )


def gemm_quantised(size):
    a, scales = _random(size, size), _random(size // 64, size, scale=size**-0.5 / 64)
    weights, out = torch.randint(-128, 128, (size, size), dtype=torch.int8, device=DEVICE), torch.empty_like(a)

    def dequantised():
        return (weights.view(-1, 64, size) * scales[:, None]).view(size, size)

    ours = partial(tile_kernels.matmul_quantised, a, weights, scales, ruda.partition(out, WIDE))
    return Job(ours, lambda: a @ dequantised(), None, out, a.float() @ dequantised().float(), 2 * size**3)


def gelu(size, fast):
    (a, b, out), bias, form = _factors(size), _random(size), "tanh" if fast else "none"
    kernel = tile_kernels.fast(tile_kernels.linear) if fast else tile_kernels.linear
    activation = tile_kernels.gelu_by_tanh if fast else tile_kernels.gelu
    return Job(
        partial(kernel, a, b, bias, ruda.partition(out, WIDE), activation),
        lambda: functional.gelu(torch.addmm(bias, a, b), approximate=form),
        lambda t: t.product(a, b, out, bias=bias, epilogue=activation.__name__),
        out,
        functional.gelu(a.float() @ b.float() + bias, approximate=form),
        2 * size**3,
    )


def gated(size, fast):
    (x, w_gate, out), w_up = _factors(size), _random(size, size, scale=size**-0.5)
    kernel = tile_kernels.fast(tile_kernels.gated) if fast else tile_kernels.gated
    return Job(
        partial(kernel, x, w_gate, w_up, ruda.partition(out, SQUARE)),
        lambda: functional.silu(x @ w_gate, inplace=True).mul_(x @ w_up),
        lambda t: t.product(x, w_gate, out, second=w_up, epilogue="gated"),
        out,
        functional.silu(x.float() @ w_gate.float()) * (x.float() @ w_up.float()),
        4 * size**3,
    )


def attention(causal, batch=4, heads=32, length=4096, d=128):
    (q, k, v, out), scale = (_random(batch * heads, length, d) for _ in range(4)), d**-0.5
    batched = [tensor.view(batch, heads, length, d) for tensor in (q, k, v)]
    mask = torch.full((length, length), -math.inf if causal else 0.0, device=DEVICE).triu_(1)

    def cudnn():
        with sdpa_kernel(SDPBackend.CUDNN_ATTENTION):
            return functional.scaled_dot_product_attention(*batched, is_causal=causal)

    def exact(head):
        return torch.addmm(mask, q[head].float(), k[head].float().T, alpha=scale).softmax(-1) @ v[head].float()

    return Job(
        partial(tile_kernels.attention, q, k, v, ruda.partition(out, QUERIES), scale, causal),
        cudnn,
        lambda t: t.attention(q, k, v, out, scale, causal),
        out,
        torch.stack([exact(head) for head in range(len(q))]),
        (2 if causal else 4) * q.numel() * length,
    )


def rows(kind, width, fast=False):
    """The peer is a copy that moves as many bytes."""
    x, kernel = _random(ROWS, width), getattr(tile_kernels, kind)
    out, other = torch.empty_like(x), _random(*x.shape) if kind == "axpy" else _random(width)
    pieces, number = ruda.partition(out, (1, width)), 0.5 if kind == "axpy" else 1e-6
    if kind == "axpy":
        arguments, expected = (number, x, other, pieces), number * x.float() + other
    elif kind == "softmax":
        arguments, expected = (x, pieces), x.float().softmax(-1)
    else:
        arguments, expected = (x, other, pieces, number), functional.rms_norm(x.float(), (width,), eps=number) * other
    moved = (3 if kind == "axpy" else 2) * x.nbytes
    source = _random(moved // 4)
    destination = torch.empty_like(source)

    def copy():
        destination.copy_(source)

    ours = partial(tile_kernels.fast(kernel) if fast else kernel, *arguments)
    return Job(ours, copy, lambda t: t.rows(kind, x, other, out, number), out, expected, bytes_moved=moved)


def unchecked_gemm(size):
    job = gemm(size)
    return job.race(job.checked(partial(kernels.unchecked(tile_kernels.matmul), *job.ours.args)))


def cold_gemm(size):
    """Each round's kernel is new to every cache, by the constant in it. Both sides end with a loaded kernel."""
    job, theirs = gemm(size), _triton()
    (a, b, pieces), offsets = job.ours.args, (n * 1e-12 for n in itertools.count(time.time_ns() % 1_000_000 + 1))
    ours = job.checked(lambda: tile_kernels.fresh_matmul(next(offsets))(a, b, pieces))
    return Race(ours, job.checked(lambda: theirs.product(a, b, job.out, offset=next(offsets))()), rounds=3)


def _jobs():
    """Each row's name, its peer, the least speed beside that peer, and how to make it."""
    sizes, modes = (4096, 8192), {"": False, "-fast": True}
    for (name, dtype), size, order in itertools.product(DTYPES.items(), sizes, ("nn", "nt", "tn", "tt")):
        yield f"gemm-{name}-{size}-{order}", "cuBLAS", 1.0, partial(gemm, size, dtype, order)
    for size in (5000, 8200):
        yield f"gemm-bf16-{size}-ragged", "cuBLAS", 0.9, partial(gemm, size)
    for size in sizes:
        yield f"gemm-bf16-{size}-sm80", "cuBLAS", 0.55, partial(gemm_for_ampere, size)
    for mode, fast in modes.items():
        yield f"gemm-f8-8192{mode}", "cuBLAS", 0.9, partial(gemm_f8, 8192, fast)
    yield "gemm-quantised-8192", "PyTorch", None, partial(gemm_quantised, 8192)
    for make, size, (mode, fast) in itertools.product((gelu, gated), sizes, modes.items()):
        yield f"{make.__name__}-bf16-{size}{mode}", "PyTorch", 1.05, partial(make, size, fast)
    yield "attention-bf16-full", "cuDNN", 0.97, partial(attention, causal=False)
    yield "attention-bf16-causal", "cuDNN", 0.9, partial(attention, causal=True)
    for width in (4096, 5000):
        yield f"axpy-bf16-{width}", "a copy", 0.95, partial(rows, "axpy", width)
    for kind, width, (mode, fast) in itertools.product(("softmax", "rms_norm"), (4096, 5000), modes.items()):
        yield f"{kind.replace('_', '-')}-bf16-{width}{mode}", "a copy", 0.95, partial(rows, kind, width, fast)


BENCHMARKS = [
    *(Benchmark(name, peer, partial(_beside_peers, make), speed) for name, peer, speed, make in _jobs()),
    Overhead("checks-gemm", partial(unchecked_gemm, 4096), 0.003, rounds=21),
    Benchmark(
        "cold-gemm",
        "Triton",
        partial(cold_gemm, 1024),
        max_time=1.2 if os.environ.get("RUDA_CUDA_COMPILER") == "ptx" else 2.5,
    ),
]

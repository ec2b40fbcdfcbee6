"""`ruda.lib.blas` beside cuBLAS and PyTorch's own kernels. Weights are stored by rows, and are never in the cache."""

from functools import cache, partial

import torch

from ruda.lib import blas

from .. import gpu
from ..harness import Benchmark
from .timing import Shapes, check, in_turn, race

hardware = gpu.hardware

DEVICE, BF16, FP8 = "cuda", torch.bfloat16, torch.float8_e4m3fn

LAYERS = {
    "qkv": (6144, 4096),
    "out": (4096, 4096),
    "up": (14336, 4096),
    "down": (4096, 14336),
    "head": (32000, 4096),
    "small": (2304, 768),
}
"""N and K: the products of a model of 7 billion parameters, and the first of one of 124 million."""

TRANSFORMER = [
    *((1, "qkv"), (1, "down"), (1, "head"), (4, "out"), (8, "up"), (16, "qkv"), (32, "down"), (64, "out")),
    *((64, "up"), (128, "qkv"), (128, "down"), (256, "out"), (512, "up"), (512, "down"), (1024, "qkv")),
    *((1024, "small"), (2048, "out"), (4096, "up"), (8192, "down"), (8192, "small")),
]


def _random(*shape, dtype=BF16):
    if dtype == torch.int8:
        return torch.randint(-128, 128, shape, dtype=dtype, device=DEVICE)
    return torch.randn(shape, device=DEVICE, dtype=BF16 if dtype == FP8 else dtype).to(dtype)


@cache
def _weights(shape, dtype=BF16):
    """Each call of the result gives the next copy."""
    return in_turn(lambda copy: copy, _random(*shape, dtype=dtype))


def _race(ours, peer, x, weights, expected, tolerance=2**-6):
    """`ours` and `peer` take `x` and the weights. Few rows are rated by their bytes, and many by their operations."""
    check(found := ours(x, w := weights()), expected, tolerance)
    operations, moved = 2 * found.numel() * x.shape[-1], sum(t.nbytes for t in (x, w, found))
    amount = {"operations": operations} if operations > 600 * moved / x.itemsize**2 else {"bytes_moved": moved}
    return race(lambda: ours(x, weights()), lambda: peer(x, weights()), **amount)


def linear(m, n, k, dtype=BF16, batch=()):
    x, w = _random(*batch, m, k, dtype=dtype), _weights((*batch, n, k), dtype)
    tolerance = 2**-6 if dtype.itemsize == 2 else 2**-14
    return _race(lambda x, w: blas.matmul(x, w.mT), lambda x, w: x @ w.mT, x, w, x @ w().mT, tolerance)


def integers(size):
    x, w = _random(size, size, dtype=torch.int8), _weights((size, size), torch.int8)
    sides = lambda x, w: blas.matmul(x, w.T, dtype=torch.int32), lambda x, w: torch._int_mm(x, w.T)
    return _race(*sides, x, w, sides[1](x, w()), 0)


def gemv(size, trans):
    x, a = _random(size, dtype=torch.float32), _weights((size, size), torch.float32)
    sides = lambda x, a: blas.gemv(1, a, x, trans=trans), lambda x, a: torch.mv(a.T if trans else a, x)
    return _race(*sides, x, a, sides[1](x, a()), 2**-14)


def vectors(name, length):
    x, y = (_random(length, dtype=torch.float32).abs_() for _ in range(2))
    ours, peer, moved = {
        "axpy": (lambda: blas.axpy(x, y, a=0.5), lambda: y.add_(x, alpha=0.5), 3),
        "dot": (lambda: blas.dot(x, y), lambda: torch.dot(x, y), 2),
        "nrm2": (lambda: blas.nrm2(x), lambda: torch.linalg.vector_norm(x), 1),
    }[name]
    expected = y + 0.5 * x if name == "axpy" else peer()
    check(ours(), expected, 2**-14)
    return race(ours, peer, bytes_moved=moved * x.nbytes)


def scaled(m, n, k, fast=False, blocks=False):
    """With blocks, the peer still has a scale for each row and column, which is less work."""
    x, w = _random(m, k, dtype=FP8), _weights((n, k), FP8)
    rows, columns = (torch.rand(shape, device=DEVICE) + 0.5 for shape in ((m, 1), (1, n)))
    of_x, of_w = rows, columns
    if blocks:
        of_x, of_w = (torch.rand((k // 128, count), device=DEVICE) + 0.5 for count in (m, n // 128))
        of_x = of_x.T
    left, right = (
        t.float() * s.repeat_interleave(len(t) // len(s), 0).repeat_interleave(t.shape[1] // s.shape[1], 1)
        for t, s in ((x, of_x), (w().T, of_w))
    )
    return _race(
        lambda x, w: blas.scaled_mm(x, w.T, of_x, of_w, use_fast_accum=fast),
        lambda x, w: torch._scaled_mm(x, w.T, rows, columns, out_dtype=BF16, use_fast_accum=fast),
        x,
        w,
        left.to(BF16) @ right.to(BF16),
        2**-4 if fast else 2**-5,
    )


def int4(m, n, k, group=128):
    x, scales = _random(m, k), _random(n, k // group)
    packed = _random(n, k // 2, dtype=torch.int8).view(torch.uint8)
    digits = torch.stack([packed & 15, packed >> 4], -1).view(n, -1, group)
    decoded = ((digits.to(BF16) - 8) * scales[..., None]).view(n, k)
    check(blas.int4_mm(x, packed, scales), x @ decoded.T, 2**-6)
    theirs = torch._convert_weight_to_int4pack(packed << 4 | packed >> 4, 8)
    their_scales = torch.stack([scales.T, torch.zeros_like(scales.T)], -1)
    return race(
        in_turn(partial(blas.int4_mm, x), packed, scales),
        in_turn(lambda w, s: torch._weight_int4pack_mm(x, w, group, s), theirs, their_scales),
        {"bf16": in_turn(lambda w: x @ w.T, decoded)},
        **({"bytes_moved": packed.nbytes + scales.nbytes} if m < 64 else {"operations": 2 * m * n * k}),
    )


def grouped(rows, groups, n, k):
    x, w = _random(rows, k), _weights((groups, n, k))
    choices = torch.randint(groups, (rows,), generator=torch.Generator().manual_seed(0))
    counts = choices.bincount(minlength=groups)
    ends = counts.cumsum(0).int().to(DEVICE)
    expected = torch.cat([part @ matrix.T for part, matrix in zip(x.split(counts.tolist()), w(), strict=True)])
    sides = (partial(lambda f, x, w: f(x, w.mT, offs=ends), f) for f in (blas.grouped_mm, torch._grouped_mm))
    return _race(*sides, x, w, expected)


def _others():
    for name, dtype in ("f16", torch.float16), ("f32", torch.float32), ("f64", torch.float64), ("c64", torch.complex64):
        yield f"matmul-{name}", "cuBLAS", partial(linear, *[4096 if dtype.itemsize < 8 else 2048] * 3, dtype)
    yield "matmul-f32-16-rows", "cuBLAS", partial(linear, 16, 4096, 4096, torch.float32)
    yield "matmul-i8", "cuBLAS", partial(integers, 4096)
    yield "matmul-misaligned", "cuBLAS", partial(linear, 2048, 50257, 768)
    yield "batched-scores", "cuBLAS", partial(linear, 1024, 1024, 128, batch=(64,))
    yield "batched-small", "cuBLAS", partial(linear, 64, 64, 64, batch=(8192,))
    yield "gemv", "cuBLAS", partial(gemv, 8192, 0)
    yield "gemv-transposed", "cuBLAS", partial(gemv, 8192, 1)
    for name in "axpy", "dot", "nrm2":
        yield name, "PyTorch", partial(vectors, name, 1 << 26)
    for m in 16, 4096:
        yield f"fp8-{m}", "PyTorch", partial(scaled, m, *LAYERS["up"])
    yield "fp8-4096-fast", "PyTorch", partial(scaled, 4096, *LAYERS["up"], fast=True)
    yield "fp8-4096-blocks", "PyTorch", partial(scaled, 4096, *LAYERS["up"], blocks=True)
    for m in 1, 16, 128, 2048:
        yield f"int4-{m}", "PyTorch", partial(int4, m, *LAYERS["up"])
    for rows in 256, 32768:
        yield f"grouped-{rows}", "PyTorch", partial(grouped, rows, 32, 2816, 2048)


BENCHMARKS = [
    Shapes(
        "transformer",
        "cuBLAS",
        {" x ".join(map(str, (m, *LAYERS[name]))): partial(linear, m, *LAYERS[name]) for m, name in TRANSFORMER},
        mean_speed=0.95,
        least_speed=0.75,
    ),
    *(Benchmark(*row, min_speed=0) for row in _others()),
]

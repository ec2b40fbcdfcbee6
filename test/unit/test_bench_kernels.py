"""The benchmarks' tile programs reach the tensor cores, spill nothing, and keep their products asynchronous."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import sampling
from toolchains import toolkit

import ruda

K = SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[2] / "bench/tile_kernels.py")))


def matrix(dtype="bf16", order="n", size=1024):
    made = np.empty((size, size), getattr(ruda, dtype))
    return made.T if order == "t" else made


def gemm(dtype="bf16", order="nn", size=1024):
    a, b = (matrix(dtype, letter, size) for letter in order)
    return K.matmul, a, b, ruda.partition(matrix(dtype, size=size), K.WIDE)


def gemm_f8(kernel, piece):
    return kernel, matrix("f8e4m3"), matrix("f8e4m3", "t"), ruda.partition(matrix(), piece)


def gemm_quantised():
    return K.matmul_quantised, matrix(), matrix("i8"), matrix()[:16], ruda.partition(matrix(), K.WIDE)


def linear(kernel, activation):
    return kernel, matrix(), matrix(), matrix()[0], ruda.partition(matrix(), K.WIDE), activation


def gated(kernel):
    return kernel, matrix(), matrix(), matrix(), ruda.partition(matrix(), K.SQUARE)


def attention(causal):
    q, k, v, out = (np.empty((4, 1024, 128), ruda.bf16) for _ in range(4))
    return K.attention, q, k, v, ruda.partition(out, K.QUERIES), 0.1, causal


def rows(name, width, fast=False):
    x, y, out = (np.empty((64, width), ruda.bf16) for _ in range(3))
    kernel, pieces = getattr(K, name), ruda.partition(out, (1, width))
    arguments = {"axpy": (0.5, x, y, pieces), "softmax": (x, pieces), "rms_norm": (x, y[0], pieces, 1e-6)}[name]
    return K.fast(kernel) if fast else kernel, *arguments


PRODUCTS = {
    "gemm-nn": gemm,
    "gemm-nt": lambda: gemm(order="nt"),
    "gemm-tn": lambda: gemm("f16", "tn"),
    "gemm-tt": lambda: gemm("f16", "tt"),
    "gemm-ragged": lambda: gemm(size=1000),
    "gemm-f8": lambda: gemm_f8(K.matmul_f8, K.MIDDLING),
    "gemm-f8-fast": lambda: gemm_f8(K.fast(K.matmul_f8), K.WIDE),
    "gemm-quantised": gemm_quantised,
    "gelu": lambda: linear(K.linear, K.gelu),
    "gelu-fast": lambda: linear(K.fast(K.linear), K.gelu_by_tanh),
    "gated": lambda: gated(K.gated),
    "gated-fast": lambda: gated(K.fast(K.gated)),
    "attention-full": lambda: attention(False),
    "attention-causal": lambda: attention(True),
}
"""Each gives a kernel and its arguments."""
STREAMS = {
    "axpy-5000": lambda: rows("axpy", 5000),
    "softmax-4096": lambda: rows("softmax", 4096),
    "softmax-5000-fast": lambda: rows("softmax", 5000, fast=True),
    "rms-norm-5000": lambda: rows("rms_norm", 5000),
    "rms-norm-4096-fast": lambda: rows("rms_norm", 4096, fast=True),
}
COMPILERS = {"ptx": {"target": "ptx", "ptx_version": "8.0"}, "nvrtc": {"target": "cuda"}}


@pytest.mark.parametrize(
    ("name", "arch", "compiler"),
    [
        (name, arch, compiler)
        for name in PRODUCTS | STREAMS
        for arch in ("sm_90a", "sm_80")
        for turn, compiler in enumerate(COMPILERS)
        # The benchmarks run on sm_90a. Elsewhere the compilers take turns.
        if arch == "sm_90a" or sampling.is_turn(name, len(COMPILERS), turn)
    ],
)
def test_no_spills_and_no_waiting_products(name, arch, compiler, monkeypatch):
    toolkit.require()
    monkeypatch.delenv("RUDA_VERIFY", raising=False)
    kernel, *arguments = (PRODUCTS | STREAMS)[name]()
    compiled = kernel.compile(*arguments, arch=arch, **COMPILERS[compiler])
    report = toolkit.report(compiled)
    assert not report.warnings
    assert not report.spilled_bytes
    if name in PRODUCTS:
        assert ("wgmma.mma_async" if arch == "sm_90a" else "mma.sync") in compiled.code

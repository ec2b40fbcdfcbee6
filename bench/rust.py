"""Rust kernels beside the same in Python. With no rustc, it takes the LLVM text that `tools/prebuild_rust.py` left."""

import pickle
import time
from functools import cache, partial
from pathlib import Path

import numpy as np

import ruda
from ruda.driver.rust import crates, toolchain

from . import kernels
from .harness import Benchmark, Race, Unavailable
from .kernels import THREADS

SOURCE = Path(__file__).with_name("kernels.rs").resolve()
PREBUILT = SOURCE.parents[1] / "build" / "rust" / "bench.pickle"
TILE = 16


@ruda.kernel
def saxpy(a, x, y):
    i = ruda.ABSOLUTE_POS
    if i < len(y):
        y[i] += a * x[i]


@ruda.kernel
def matmul(n, a, b, c):
    assert n >= 0
    p, q = ruda.shared(TILE * TILE, ruda.f32), ruda.shared(TILE * TILE, ruda.f32)
    x, y = ruda.thread_idx.x, ruda.thread_idx.y
    row, column = ruda.block_idx.y * TILE + y, ruda.block_idx.x * TILE + x
    total = ruda.f32(0)
    for step in range(n // TILE):
        p[y * TILE + x] = a[row * n + step * TILE + x]
        q[y * TILE + x] = b[(step * TILE + y) * n + column]
        ruda.barrier()
        for k in range(TILE):
            total += p[y * TILE + k] * q[k * TILE + x]
        ruda.barrier()
    if column < n:
        c[row * n + column] = total


@cache
def crate():
    try:
        toolchain.examine()
    except ruda.ConfigError as error:
        if not PREBUILT.exists():
            raise Unavailable(f"{str(error).splitlines()[0]}, and tools/prebuild_rust.py has not run") from None
        return crates.of_texts(SOURCE, pickle.loads(PREBUILT.read_bytes()))
    return ruda.load_rust(SOURCE)


def hardware():
    try:
        model = ruda.ComputeClient().capabilities.model
    except ruda.DeviceError as error:
        raise Unavailable(str(error).splitlines()[0]) from None
    crate()
    return model


def _is_gpu():
    return ruda.ComputeClient().capabilities.device != "cpu"


def _clock(work, launches=10):
    ruda.sync()
    start = time.perf_counter()
    for _ in range(launches):
        work()
    ruda.sync()
    return (time.perf_counter() - start) / launches


def _digits(*shape):
    """Their sums and products are exact in any order."""
    return np.random.default_rng(len(shape)).integers(10, size=shape, dtype=np.uint8).astype(np.float32)


def _race(launches, inputs, expected, **size):
    """Each launch takes the inputs, and then an output that starts as zeros."""
    client = ruda.ComputeClient()
    inputs = [client.array(one.ravel()) if isinstance(one, np.ndarray) else one for one in inputs]
    out = client.empty(expected.size, ruda.f32)
    sides = [partial(launch, *inputs, out) for launch in launches]
    for work in sides:
        out[:] = 0
        work()
        if not np.array_equal(out.numpy(), expected.ravel()):
            raise AssertionError(f"{work.func} gave a wrong result")
    return Race(*sides, _clock, **size)


def saxpys(over):
    x = _digits(n := 1 << (28 if _is_gpu() else 22))
    launches = [kernel.over(n) if over else kernel[n // THREADS, THREADS] for kernel in (crate().saxpy, saxpy)]
    return _race(launches, [2.0, x], 2 * x, bytes_moved=3 * x.nbytes)


def tree_sums():
    x = _digits(1 << (20 if _is_gpu() else 12), THREADS)
    launches = [kernel[len(x), THREADS] for kernel in (crate().tree_sum, kernels.tree_sum)]
    return _race(launches, [x], x.sum(axis=1), bytes_moved=x.nbytes)


def matmuls():
    a, b = _digits(2, n := 4096 if _is_gpu() else 256, n)
    launches = [kernel[(n // TILE, n // TILE), (TILE, TILE)] for kernel in (crate().matmul, matmul)]
    return _race(launches, [n, a, b], a @ b, operations=2 * n**3)


BENCHMARKS = [
    Benchmark("rust-saxpy", "Python", partial(saxpys, over=False), 0.97),
    Benchmark("rust-saxpy-over", "Python", partial(saxpys, over=True), 0.97),
    Benchmark("rust-tree-sum", "Python", tree_sums, 0.97),
    Benchmark("rust-matmul", "Python", matmuls, 0.97),
]

"""Kernels on the CPU against the same loops in Numba, on all cores, and tile programs against NumPy."""

import math
import time
from functools import partial

import llvmlite.binding as llvm
import numba
import numpy as np

import ruda
from ruda import tile

from .harness import Benchmark, Race, wall_clock

SPIN_SECONDS = 0.05

rng = np.random.default_rng(0)


def hardware() -> str:
    peers = f"Numba {numba.__version__}, NumPy {np.__version__}"
    return f"{llvm.get_host_cpu_name()}, {numba.get_num_threads()} threads, {peers}"


def settled_clock(work) -> float:
    """The other side's threads spin for a while after its last launch, so the work runs untimed until they sleep."""
    end = time.perf_counter() + SPIN_SECONDS
    while time.perf_counter() < end:
        work()
    return wall_clock(work)


def race(ours, peer, **options) -> Race:
    return Race(ours, peer, clock=settled_clock, **options)


def streaming() -> Race:
    @ruda.kernel
    def ours(a, x, y, out):
        i = ruda.position()
        out[i] = a * x[i] + y[i]

    @numba.njit(parallel=True)
    def peer(a, x, y, out):
        for i in numba.prange(len(out)):
            out[i] = a * x[i] + y[i]

    n, a = 1 << 25, np.float32(2.5)
    x, y, out = rng.random(n, np.float32), rng.random(n, np.float32), np.empty(n, np.float32)
    sides = lambda: ours.over(n)(a, x, y, out), lambda: peer(a, x, y, out)
    for side in sides:
        out[:] = 0
        side()
        np.testing.assert_allclose(out, a * x + y, rtol=1e-6)
    return race(*sides, bytes_moved=3 * out.nbytes)


def damped_wave(t):
    return math.exp(-t) * math.sin(t) + math.log1p(t)


def transcendental() -> Race:
    @ruda.kernel
    def ours(x, out):
        i = ruda.position()
        out[i] = damped_wave(x[i])

    compiled = numba.njit(damped_wave)

    @numba.njit(parallel=True)
    def peer(x, out):
        for i in numba.prange(len(out)):
            out[i] = compiled(x[i])

    n = 1 << 22
    x, out = 10 * rng.random(n, np.float32), np.empty(n, np.float32)
    exact = x.astype(np.float64)
    sides = lambda: ours.over(n)(x, out), lambda: peer(x, out)
    for side in sides:
        out[:] = 0
        side()
        np.testing.assert_allclose(out, np.exp(-exact) * np.sin(exact) + np.log1p(exact), rtol=2e-6)
    return race(*sides)


def escape_time(cx, cy, limit):
    x, y, rounds = cx, cy, 0
    while rounds < limit and x * x + y * y <= np.float32(4):
        x, y = x * x - y * y + cx, (x + x) * y + cy
        rounds += 1
    return rounds


def mandelbrot() -> Race:
    @ruda.kernel
    def ours(xs, ys, limit, out):
        row, column = ruda.position()
        out[row, column] = escape_time(xs[column], ys[row], limit)

    compiled = numba.njit(escape_time)

    @numba.njit(parallel=True)
    def peer(xs, ys, limit, out):
        for row in numba.prange(len(ys)):
            for column in range(len(xs)):
                out[row, column] = compiled(xs[column], ys[row], limit)

    xs, ys, limit = np.linspace(-2, 0.6, 1536, dtype=np.float32), np.linspace(-1.2, 1.2, 1024, dtype=np.float32), 256
    found, expected = np.zeros((2, len(ys), len(xs)), np.int32)
    sides = lambda: ours.over(found.shape)(xs, ys, limit, found), lambda: peer(xs, ys, limit, expected)
    for side in sides:
        side()
    # Fused multiply-adds round differently, which moves a few points on the set's edge.
    if (differing := np.mean(found != expected)) > 0.005:
        raise AssertionError(f"{differing:.1%} of the points differ from Numba's")
    return race(*sides)


@ruda.kernel
def matmul(a, b, c):
    (row, col), (m, n) = c.origin, c.shape
    acc = tile.zeros((m, n), ruda.f32)
    for k in range(0, a.shape[1], 64):
        acc += tile.load(a, (row, k), (m, 64)) @ tile.load(b, (k, col), (64, n))
    c.store(acc)


def rested(work) -> float:
    """OpenBLAS's threads spin for a tenth of a second after a call, which would take cores from whatever runs next."""
    time.sleep(0.15)
    work()
    return wall_clock(work)


def product(size: int, piece: tuple[int, int], transposed: bool = False) -> Race:
    a, b = rng.standard_normal((2, size, size), np.float32)
    b = b.T if transposed else b
    found, expected = np.zeros((2, size, size), np.float32)
    sides = lambda: matmul(a, b, ruda.partition(found, piece)), lambda: np.matmul(a, b, out=expected)
    for side in sides:
        side()
    if not (error := np.abs(found - expected).max()) < 1e-6 * size:
        raise AssertionError(f"the products differ by {error}")
    return Race(*sides, clock=rested, rounds=7 if size <= 2048 else 3)


def softmax(x):
    e = np.exp(x - x.max(axis=-1, keepdims=True))
    return e / e.sum(axis=-1, keepdims=True)


@ruda.kernel
def softmax_rows(x, out):
    out.store(softmax(tile.load(x, out.origin, out.shape, fill=-np.inf)))


def rows_of(width: int) -> Race:
    """NumPy works in place, so that neither side pays for fresh memory."""

    def peer():
        np.exp(np.subtract(x, x.max(axis=-1, keepdims=True), out=expected), out=expected)
        np.divide(expected, expected.sum(axis=-1, keepdims=True), out=expected)

    x = rng.standard_normal((4096, width), np.float32)
    found, expected = np.zeros((2, *x.shape), np.float32)
    sides = lambda: softmax_rows(x, ruda.partition(found, (1, width))), peer
    for side in sides:
        side()
    np.testing.assert_allclose(found, expected, rtol=1e-5)
    return race(*sides, rounds=9, bytes_moved=2 * x.nbytes)


BENCHMARKS = [
    Benchmark("streaming", "Numba", streaming, min_speed=1.0),
    Benchmark("transcendental", "Numba", transcendental, min_speed=3.0),
    Benchmark("mandelbrot", "Numba", mandelbrot, min_speed=2.0),
    Benchmark("matmul 2048", "OpenBLAS", partial(product, 2048, (128, 256)), min_speed=0.8),
    Benchmark("matmul 2048 b.T", "OpenBLAS", partial(product, 2048, (256, 256), transposed=True), min_speed=0.8),
    Benchmark("matmul 4096", "OpenBLAS", partial(product, 4096, (256, 512)), min_speed=0.8),
    Benchmark("softmax 4096", "NumPy", partial(rows_of, 4096), min_speed=3.0),
    Benchmark("softmax 5000", "NumPy", partial(rows_of, 5000), min_speed=3.0),
]

"""Ruda on an NVIDIA GPU, through whichever compiler the environment names."""

import importlib.util
import itertools
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import torch

import ruda

from . import externs, kernels, runtime, twins
from . import first_launch as first_launches
from .harness import Benchmark, Check, Overhead, Race, Unavailable, Work
from .kernels import THREADS, TILE, TILE_ROWS

GIB, SIDE, POISON = 1 << 30, 16384, 77
_USES_PTX = os.environ.get("RUDA_CUDA_COMPILER") == "ptx"


def hardware():
    if not torch.cuda.is_available():
        raise Unavailable("PyTorch sees no CUDA GPU")
    return f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}, CUDA {torch.version.cuda}"


def _arch():
    return "sm_{}{}".format(*torch.cuda.get_device_capability())


def device_clock(work, launches=10):
    """The first launch keeps the GPU busy while the timed ones are queued, so the host's time stays out."""
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    work()
    start.record()
    for _ in range(launches):
        work()
    end.record()
    end.synchronize()
    return start.elapsed_time(end) / 1e3 / launches


@dataclass(frozen=True)
class Job:
    """A kernel's work, and a peer that does the same. Both write `out`."""

    kernel: Any
    launch: Callable[[Any], object]
    """Takes the kernel, or one like it."""
    peer: Work
    out: torch.Tensor
    expected: torch.Tensor
    bytes_moved: int
    rtol: float = 0
    atol: float = 0

    def race(self, peer):
        ours = partial(self.launch, self.kernel)
        for work in (ours, peer):
            self.out.fill_(POISON)
            work()
            ruda.sync()
            torch.testing.assert_close(self.out, self.expected, rtol=self.rtol, atol=self.atol)
        return Race(ours, peer, device_clock, bytes_moved=self.bytes_moved)


def _beside_peer(make):
    job = make()
    return job.race(job.peer)


def _beside_unchecked(make):
    job = make()
    return job.race(partial(job.launch, kernels.unchecked(job.kernel)))


def _random(*shape):
    return torch.randn(shape, device="cuda")


def add(dtype):
    n = GIB // dtype.itemsize
    x, y, out = (torch.empty(n, dtype=dtype, device="cuda") for _ in range(3))
    for tensor in (x, y):
        tensor.normal_() if dtype.is_floating_point else tensor.random_()
    return Job(kernels.add, lambda k: k.over(n)(x, y, out), lambda: torch.add(x, y, out=out), out, x + y, 3 * GIB)


def transpose():
    src, dst, grid, block = _random(SIDE, SIDE), _random(SIDE, SIDE), (SIDE // TILE,) * 2, (TILE, TILE_ROWS)
    peer = twins.launcher("transpose", _arch(), grid, block, src, dst, SIDE, SIDE)
    return Job(kernels.transpose, lambda k: k[grid, block](src, dst), peer, dst, src.T, 2 * src.nbytes)


def block_sums(name, blocks):
    x, out, kernel = _random(GIB // 4), _random(blocks), getattr(kernels, name)
    expected = x.view(-1, blocks, THREADS).sum((0, 2), dtype=torch.float64).float()
    peer = twins.launcher(name, _arch(), (blocks,), (THREADS,), x, out, len(x))
    return Job(kernel, lambda k: k[blocks, THREADS](x, out), peer, out, expected, x.nbytes, rtol=1e-4, atol=1e-3)


def cccl_sums():
    x, out, grid = _random(GIB // 4), _random(GIB // 4 // 32), (GIB // 4 // externs.THREADS // externs.ROUNDS,)
    image, block = externs.twin_cubin(_arch()), (externs.THREADS,)
    peer, expected = (
        twins.launcher("cccl_sums", _arch(), grid, block, x, out, len(x), image=image),
        x.view(-1, 32).sum(1),
    )
    moved = x.nbytes + out.nbytes
    return Job(externs.cccl_sums, lambda k: k[grid, block](x, out), peer, out, expected, moved, rtol=1e-4, atol=1e-3)


def stencil(over):
    src, dst, grid, block = _random(SIDE, SIDE), _random(SIDE, SIDE), (SIDE // 32, SIDE // 8), (32, 8)
    expected = torch.full_like(src, POISON)
    expected[1:-1, 1:-1] = src[:-2, 1:-1] + src[2:, 1:-1] + src[1:-1, :-2] + src[1:-1, 2:] - 4 * src[1:-1, 1:-1]
    peer = twins.launcher("stencil", _arch(), grid, block, src, dst, SIDE, SIDE)

    def launch(kernel):
        (kernel.over(src.shape) if over else kernel[grid, block])(src, dst)

    return Job(
        kernels.stencil_over if over else kernels.stencil, launch, peer, dst, expected, 2 * src.nbytes, atol=1e-5
    )


def gather():
    """Its indexes come from memory, so its check remains. The table fits the cache, so little hides the cost."""
    x, out = _random(4096), _random(GIB // 4)
    picks = torch.randint(len(x), out.shape, dtype=torch.int32, device="cuda")
    peer = partial(torch.index_select, x, 0, picks, out=out)
    return Job(kernels.gather, lambda k: k.over(len(out))(x, picks, out), peer, out, x[picks], 2 * GIB)


def host_clock(work, launches=500):
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(launches):
        work()
    return (time.perf_counter() - start) / launches


def launch(own_tensors, beside_triton):
    x, y, out = (_random(1024) for _ in range(3))
    a, b, c = map(ruda.ComputeClient().array, (x, y, out)) if own_tensors else (x, y, out)
    (add := kernels.add).over(1024)(a, b, c)
    torch.testing.assert_close(torch.from_dlpack(c), x + y)
    if not beside_triton:
        return Race(lambda: add.over(1024)(a, b, c), lambda: torch.add(x, y, out=out), host_clock)
    if importlib.util.find_spec("triton") is None:
        raise Unavailable("Triton is not installed")
    theirs = first_launches.triton_add()
    theirs[(1,)](x, y, out.zero_(), 1024, block=1024)
    torch.testing.assert_close(out, x + y)
    return Race(lambda: add.over(1024)(a, b, c), lambda: theirs[(1,)](x, y, out, 1024, block=1024), host_clock)


def cold_compile():
    """Each round's kernel is new to every cache, by the constant in it. Both sides end with a loaded kernel."""
    x, y, counter = _random(1024), _random(1024), itertools.count(time.time_ns() % 1_000_000)

    def ours():
        offset = float(next(counter))

        @ruda.kernel
        def saxpy(a, x, y):
            i = ruda.position()
            y[i] = a * x[i] + offset

        saxpy.over(len(x))(2.0, x, y)
        return offset

    def peer():
        source = f"""extern "C" __global__ void saxpy(float a, const float *x, float *y, int n) {{
          const int i = blockIdx.x * blockDim.x + threadIdx.x;
          if (i < n) y[i] = a * x[i] + {next(counter)}.0f;
        }}"""
        twins.load(twins.cubin(source, _arch()), "saxpy")

    expected = ours() + 2 * x
    torch.testing.assert_close(y, expected)
    peer()
    return Race(ours, peer, rounds=7)


def first_launch():
    if importlib.util.find_spec("triton") is None:
        raise Unavailable("Triton is not installed")

    def new_process(library):
        with tempfile.TemporaryDirectory() as empty:
            caches = dict.fromkeys(("RUDA_CACHE_DIR", "TRITON_CACHE_DIR", "CUDA_CACHE_PATH"), empty)
            command, root = [sys.executable, "-m", "bench.first_launch", library], Path(__file__).parents[1]
            return float(subprocess.check_output(command, env=runtime.caching_bytecode() | caches, cwd=root))

    def reported(work):
        return work()

    sides = partial(new_process, "ruda"), partial(new_process, "triton")
    for side in sides:
        side()
    return Race(*sides, clock=reported, rounds=3)


def no_copy():
    """The profiler sees every copy and kernel in the process, whoever starts it."""
    x, y, out = (_random(2 << 20)[::step][: 1 << 20] for step in (1, 2, 1))
    kernels.add.over(len(x))(x, y, out)
    out.zero_()
    torch.cuda.synchronize()
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA], acc_events=True) as profile:
        kernels.add.over(len(x))(x, y, out)
        torch.cuda.synchronize()
    events = [event.name for event in profile.events() if event.device_type == torch.autograd.DeviceType.CUDA]
    torch.testing.assert_close(out, x + y)
    if events != ["ruda_add"]:
        raise AssertionError(f"expected one kernel and no copy, but the GPU ran {events}")
    return "a launch on dense and strided PyTorch tensors is one kernel and no copy"


JOBS = {
    "add-f32": (partial(add, torch.float32), "PyTorch", 0.98),
    "add-bf16": (partial(add, torch.bfloat16), "PyTorch", 0.98),
    "add-u8": (partial(add, torch.uint8), "PyTorch", 0.98),
    "transpose": (transpose, "CUDA C++", 0.97),
    "tree-sum": (partial(block_sums, "tree_sum", GIB // 4 // THREADS), "CUDA C++", 0.97),
    "warp-sum": (partial(block_sums, "warp_sum", 4096), "CUDA C++", 0.97),
    "stencil": (partial(stencil, over=False), "CUDA C++", 0.97),
    "stencil-over": (partial(stencil, over=True), "CUDA C++", 0.97),
    "gather": (gather, "PyTorch", None),
}
"""How to make each, its peer, and the least speed beside that peer."""

BENCHMARKS = [
    *(Benchmark(name, peer, partial(_beside_peer, make), speed) for name, (make, peer, speed) in JOBS.items()),
    *(Overhead(f"checks-{name}", partial(_beside_unchecked, make), 0.003) for name, (make, _, _) in JOBS.items()),
    # Only NVRTC inlines the call.
    Benchmark("extern-cccl", "CUDA C++", partial(_beside_peer, cccl_sums), None if _USES_PTX else 0.97),
    Benchmark("launch-ruda", "PyTorch", partial(launch, own_tensors=True, beside_triton=False), max_time=1),
    Benchmark("launch-ruda-triton", "Triton", partial(launch, own_tensors=True, beside_triton=True), max_time=0.5),
    Benchmark("launch-torch", "PyTorch", partial(launch, own_tensors=False, beside_triton=False)),
    Benchmark("launch-torch-triton", "Triton", partial(launch, own_tensors=False, beside_triton=True), max_time=0.7),
    Benchmark("cold-compile", "NVRTC", cold_compile, max_time=2),
    Benchmark("first-launch", "Triton", first_launch, max_time=0.6),
    Check("no-copy", no_copy),
    Check("memory", partial(runtime.memory, device=lambda: -torch.cuda.mem_get_info()[0])),
]

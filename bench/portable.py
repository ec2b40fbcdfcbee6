"""WGSL and SPIR-V on an NVIDIA GPU, through Vulkan, beside the `cuda` device and cuBLAS."""

import os
import time
from functools import partial

import torch

import ruda

from . import gpu, kernels, tile_kernels
from .gpu import GIB
from .harness import Benchmark, Race, Unavailable
from .tiles import BURST_SECONDS, REST_SECONDS, ROWS

DEVICE = os.environ["RUDA_DEVICE"]
SUM_BLOCKS = 4096


def hardware():
    described = gpu.hardware()
    try:
        model = ruda.ComputeClient().capabilities.model
    except ruda.DeviceError as error:
        raise Unavailable(str(error).splitlines()[0]) from None
    if torch.cuda.get_device_name() not in model:
        raise Unavailable(f"{DEVICE} is {model}, which is not PyTorch's GPU")
    return described


def waited_for(work, launches):
    """No event spans both interfaces, so this is the host's time, from idle to idle."""
    start = time.perf_counter()
    for _ in range(launches):
        work()
    work.wait()
    return (time.perf_counter() - start) / launches


def _side(launch, wait):
    (work := partial(launch)).wait = wait
    return work


def _checked(device, launch, inputs, expected, dtype=torch.float32, **tolerances):
    """`launch` takes the inputs and the output, as tensors of the device."""
    client = ruda.ComputeClient(device)
    out = torch.full_like(expected, torch.nan, dtype=dtype)
    tensors = [client.array(tensor.cpu().numpy()) for tensor in (*inputs, out)]
    launch(*tensors)
    torch.testing.assert_close(torch.from_numpy(tensors[-1].numpy()).cuda().float(), expected, **tolerances)
    return _side(partial(launch, *tensors), client.sync)


def _beside_cuda(launch, inputs, expected, bytes_moved, **tolerances):
    ours, peer = (_checked(device, launch, inputs, expected, **tolerances) for device in (DEVICE, "cuda"))
    return Race(ours, peer, partial(waited_for, launches=200), rounds=7, bytes_moved=bytes_moved)


def add():
    x, y = torch.randn((2, GIB // 4), device="cuda")
    return _beside_cuda(kernels.add.over(len(x)), (x, y), x + y, 3 * GIB, rtol=0, atol=0)


def warp_sum():
    x = torch.randn(GIB // 4, device="cuda")
    expected = x.view(-1, SUM_BLOCKS, kernels.THREADS).sum((0, 2), dtype=torch.float64).float()
    return _beside_cuda(kernels.warp_sum[SUM_BLOCKS, kernels.THREADS], (x,), expected, GIB, rtol=1e-4, atol=1e-3)


def softmax(width=4096, kernel=tile_kernels.softmax):
    def launch(x, out):
        kernel(x, ruda.partition(out, (1, width)))

    x = torch.randn((ROWS, width), device="cuda")
    return _beside_cuda(launch, (x,), x.softmax(-1), 2 * x.nbytes, rtol=1e-5, atol=0)


def matmul(dtype, piece=tile_kernels.SQUARE, size=4096, **hints):
    def launch(a, b, c):
        tile_kernels.matmul.tuned(**hints)(a, b, ruda.partition(c, piece))

    torch.backends.cuda.matmul.allow_tf32 = False
    a, b = (torch.randn((size, size), device="cuda").mul_(scale).to(dtype) for scale in (1, size**-0.5))
    tolerance, out = 2e-3 if dtype is torch.float16 else 1e-4, torch.empty_like(a)
    ours = _checked(DEVICE, launch, (a, b), a.float() @ b.float(), dtype, rtol=tolerance, atol=tolerance)
    peer = _side(partial(torch.mm, a, b, out=out), torch.cuda.synchronize)
    launches = round(BURST_SECONDS * 6e14 / (2 * size**3)) if dtype is torch.float16 else 10
    return Race(ours, peer, partial(waited_for, launches=launches), 7, operations=2 * size**3, rest=REST_SECONDS)


BENCHMARKS = [
    Benchmark("add-f32", "cuda", add, 0.9),
    Benchmark("warp-sum", "cuda", warp_sum, 0.9),
    Benchmark("softmax-f32", "cuda", softmax, 0.9),
    Benchmark("matmul-f32", "cuBLAS", partial(matmul, torch.float32), 0.6),
]
if DEVICE == "vulkan":
    BENCHMARKS += [
        Benchmark("matmul-f16", "cuBLAS", partial(matmul, torch.float16), 0.4),
        Benchmark("matmul-f16-wide", "cuBLAS", partial(matmul, torch.float16, tile_kernels.WIDE), 0.4),
    ]

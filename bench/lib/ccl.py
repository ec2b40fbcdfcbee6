"""NCCL through a `Communicator` and called directly, on one rank, where it only copies."""

from functools import partial

import torch

from ruda.lib import ccl

from .. import gpu
from ..harness import Benchmark, Race
from .timing import check

hardware = gpu.hardware


def collective(name, size):
    from nccl.bindings import nccl

    comm, handle = ccl.Communicator(), nccl.comm_init_rank(1, bytearray(bytes(nccl.get_unique_id())), 0)
    x = torch.randn(size // 4, device="cuda")
    out, summed = torch.empty_like(x), [nccl.RedOp.Sum] * (name != "all_gather")
    ours = partial(comm.all_reduce, x, out=out) if name == "all_reduce" else partial(getattr(comm, name), out, x)
    peer = partial(getattr(nccl, name), x.data_ptr(), out.data_ptr(), len(x), nccl.DataType.Float32, *summed, handle, 0)
    for work in ours, peer:
        out.zero_()
        work()
        check(out, x)
    return Race(ours, peer, gpu.device_clock, bytes_moved=2 * size)


BENCHMARKS = [
    *(
        Benchmark(f"nccl-{name}-256MiB", "NCCL", partial(collective, name, 256 << 20), max_time=1.05)
        for name in ("all_reduce", "all_gather", "reduce_scatter")
    ),
    Benchmark("nccl-all_reduce-4KiB", "NCCL", partial(collective, "all_reduce", 4096), max_time=1.05),
]

"""Collectives between two processes on the CPU, through a `Communicator` and through mpi4py itself."""

import platform
import statistics
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np

import ruda
from ruda.lib import ccl

from .harness import Benchmark, Race, Unavailable, wall_clock

MPIEXEC = Path(sys.executable).with_name("mpiexec")
SIZES = {"64MiB": 64 << 20, "4MiB": 4 << 20, "4KiB": 4 << 10}


def hardware():
    if not MPIEXEC.exists():
        raise Unavailable("ruda[ccl] is not installed")
    return f"two ranks on {platform.machine()}"


def on_each_rank(name, size):
    from mpi4py import MPI

    comm, world = ccl.Communicator(), MPI.COMM_WORLD
    x = np.full(SIZES[size] // 4, world.rank + 1, np.float32)
    out = np.empty(x.size * (2 if name == "all_gather" else 1), np.float32)
    given, result = (ruda.asarray(array, ruda.ComputeClient("cpu")) for array in (x, out))
    if name == "all_gather":
        sides, expected = (partial(comm.all_gather, result, given), partial(world.Allgather, x, out)), [1, 2]
    else:
        sides, expected = (partial(comm.all_reduce, given, out=result), partial(world.Allreduce, x, out)), [3]
    for work in sides:
        out[:] = 0
        work()
        assert np.array_equal(out, np.repeat(expected, x.size))

    def clock(work):
        world.Barrier()
        return wall_clock(work)

    medians = [statistics.median(side) for side in Race(*sides, clock, rounds=41).run()]
    if world.rank == 0:
        print(*medians)


def timed_by_the_ranks(name, size):
    command = [MPIEXEC, "-n", "2", sys.executable, "-m", "mpi4py", "-m", __name__, name, size]
    ours, peer = map(float, subprocess.check_output(command).split())
    return Race(lambda: ours, lambda: peer, clock=lambda reported: reported(), rounds=1)


BENCHMARKS = [
    Benchmark(f"mpi-{name}-{size}", "mpi4py", partial(timed_by_the_ranks, name, size), max_time=1.05)
    for name in ("all_reduce", "all_gather")
    for size in SIZES
]

if __name__ == "__main__":
    on_each_rank(*sys.argv[1:])

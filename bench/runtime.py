"""What the host pays for launches on the CPU, and for starting. `memory` serves the GPU suites too."""

import os
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import llvmlite.binding as llvm
import numpy as np

import ruda

from . import kernels
from .harness import Benchmark, Check, Race

LAUNCHES = 1_000_000
LEAK_BYTES = 4 << 20
"""Four bytes a launch."""

_JOB = """\
import sys
import numpy as np
import ruda
from bench.kernels import add

x, out = np.ones(64, np.float32), np.zeros(64, np.float32)
add.over(64)(x, x, out)
sys.exit(int(out[-1] != 2) or 2 * ("xdsl" in sys.modules))
"""


def hardware():
    return f"{llvm.get_host_cpu_name()}, NumPy {np.__version__}"


def each_call(work, calls=2000):
    start = time.perf_counter()
    for _ in range(calls):
        work()
    return (time.perf_counter() - start) / calls


def launch():
    x, y, out = np.random.default_rng(0).random((3, 64), np.float32)
    add = kernels.add
    add.over(64)(x, y, out)
    np.testing.assert_array_equal(out, x + y)
    return Race(lambda: add.over(64)(x, y, out), lambda: np.add(x, y, out=out), each_call, rounds=41)


def caching_bytecode():
    """An environment in which a first process leaves its bytecode for the rest, however Python is set up."""
    prefix = f"{os.environ['RUDA_CACHE_DIR']}/bytecode"
    return os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": prefix}


def warm_start():
    """Whole processes, from start to exit. The job fails if its result is wrong or it imports the compiler."""
    run = partial(subprocess.run, cwd=Path(__file__).parents[1], env=caching_bytecode())
    ours, peer = ([sys.executable, "-c", script] for script in (_JOB, "import numpy"))
    run(ours)
    return Race(partial(run, ours, check=True), partial(run, peer, check=True), rounds=21)


def resident_bytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def memory(**gauges):
    """Each launch has a new tensor, of a size and on a stream that change. The first tenth fills the caches."""
    client, gauges = ruda.ComputeClient(), {"host": resident_bytes, **gauges}
    ones, total, streams = client.full(5000, 1, ruda.i32), client.zeros(1, ruda.i32), [client.stream() for _ in "ab"]

    def measure(launches):
        for number in range(launches // 2):
            with streams[number // 100 % 2]:
                n = 1 + number * 7 % 5000
                kernels.add.over(n)(ones[:n], ones[:n], twos := client.empty(n, ruda.i32))
                kernels.add.over(1)(total, twos[:1], total)
        client.sync()
        return {name: gauge() for name, gauge in gauges.items()}

    before, after = measure(LAUNCHES // 10), measure(LAUNCHES)
    np.testing.assert_equal(int(total[0]), LAUNCHES + LAUNCHES // 10)
    growth = {name: after[name] - before[name] for name in gauges}
    verdict = "met" if max(growth.values()) <= LEAK_BYTES else "MISSED"
    changes = ", ".join(f"{name} {size / 2**20:+.1f} MiB" for name, size in growth.items())
    return f"over {LAUNCHES:,} launches: {changes}   goal flat {verdict}"


BENCHMARKS = [
    Benchmark("launch-numpy", "np.add", launch, max_time=10),
    Benchmark("warm-start", "NumPy", warm_start, max_time=2),
    Check("memory", memory),
]

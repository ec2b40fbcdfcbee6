"""How the time and the memory of a compile grow, from a kernel of a usual size to one of ten times that."""

import ctypes
import os
import platform
import re
import time
from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from unittest.mock import patch

import llvmlite.binding as llvm

from ruda.driver import compiler

from . import workers
from .families import FAMILIES, TARGETS
from .harness import Check

FACTOR = int(os.getenv("RUDA_BENCH_FACTOR", "10"))
GOAL = 1.5 * FACTOR
LEAST_MIB = 1.0
"""Less is lost in what the allocators hold in reserve."""

_LLVM = (llvm.ModulePassManager, "run"), (llvm.TargetMachine, "emit_object"), (llvm.TargetMachine, "emit_assembly")


@dataclass(frozen=True)
class Cost:
    seconds: float
    """Of the processor, less LLVM's."""
    llvm: float
    mib: float
    stages: Counter


def hardware():
    return f"{platform.machine()}, Python {platform.python_version()}; at the usual size, and at {FACTOR} times it"


def _mib(kind):
    return int(re.search(rf"{kind}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def cost(name, size, target):
    """Run this in a process of its own, whose peak of memory it resets."""
    stages = Counter()

    def timed(function, label):
        def run(*arguments, **keywords):
            start = time.process_time()
            try:
                return function(*arguments, **keywords)
            finally:
                stages[label or arguments[1].name] += time.process_time() - start

        return run

    FAMILIES[name].compiler(2)(target)
    run = FAMILIES[name].compiler(size)
    watched = [(compiler, "run_pass", None), (compiler, "_translate", "front end"), *((*at, "LLVM") for at in _LLVM)]
    with ExitStack() as stack:
        for owner, attribute, label in watched:
            stack.enter_context(patch.object(owner, attribute, timed(getattr(owner, attribute), label)))
        ctypes.CDLL(None).malloc_trim(0)
        Path("/proc/self/clear_refs").write_text("5")
        before, start = _mib("VmRSS"), time.process_time()
        run(target)
        seconds = time.process_time() - start
    stages["the rest"] = seconds - stages.total()
    in_llvm = stages.pop("LLVM", 0.0)
    return Cost(seconds - in_llvm, in_llvm, max(_mib("VmHWM") - before, LEAST_MIB), stages)


def _report(name, target):
    usual = FAMILIES[name].usual
    FAMILIES[name].compiler(1)(target)  # So that each process need not import the compiler.
    small, large = (workers.call(partial(cost, name, size, target)) for size in (usual, FACTOR * usual))
    ratios = large.seconds / small.seconds, large.mib / small.mib
    ((stage, seconds),) = large.stages.most_common(1)
    in_llvm = f"LLVM {small.llvm:5.2f} {large.llvm:6.2f} s {large.llvm / small.llvm:5.1f} x" if small.llvm else ""
    return (
        f"{usual:4}   {small.seconds:5.2f} {large.seconds:6.2f} s {ratios[0]:5.1f} x   "
        f"{small.mib:3.0f} {large.mib:4.0f} MiB {ratios[1]:5.1f} x   "
        f"goal <= {GOAL:.0f} {'met' if max(ratios) <= GOAL else 'MISSED':6}   "
        f"{in_llvm:27}   {seconds / large.seconds:4.0%} in {stage}"
    )


BENCHMARKS = [Check(f"{name} {target}", partial(_report, name, target)) for name in FAMILIES for target in TARGETS]

"""The time that the proofs of divergence and races add to the compile of each kernel in `test/idioms`."""

import contextlib
import importlib
import os
import platform
import statistics
import sys
import time
from functools import partial
from pathlib import Path
from unittest.mock import patch

import ruda
from ruda.driver import compiler

from .harness import Check, Figure, Line

sys.path.insert(0, str(Path(__file__).parents[1] / "test"))
IDIOMS = importlib.import_module("idioms").IDIOMS

PROOFS = ("check-divergence", "prove-races")
GOAL, ROUNDS = 20e-3, 5


class _Proved(BaseException):
    """Ends a launch before its code is generated. The compiler would report an `Exception` as a bug of its own."""


def hardware():
    """This also pays for what a process does once, such as importing z3."""
    with contextlib.suppress(ruda.RaceError):
        _proving_time(IDIOMS["chunk_by_offset"], bug=True)
    z3 = importlib.import_module("z3").get_version_string()
    return f"{platform.machine()}, {os.cpu_count()} threads, Python {platform.python_version()}, z3 {z3}"


def _proving_time(idiom, bug=False):
    run_pass, times = compiler.run_pass, []

    def timed(module, step, checked):
        start = time.perf_counter()
        run_pass(module, step, checked)
        if step.name in PROOFS:
            times.append(time.perf_counter() - start)

    with (
        patch.object(compiler, "run_pass", timed),
        patch.object(compiler, "lower", side_effect=_Proved),
        contextlib.suppress(_Proved),
    ):
        idiom.launch()(*idiom.problem().arguments, bug=bug)
    assert len(times) == len(PROOFS)
    return sum(times)


def _report(idiom):
    times = [_proving_time(idiom) for _ in range(ROUNDS)]
    median = statistics.median(times)
    verdict = f"goal <= {GOAL * 1e3:.0f} ms {'met' if median <= GOAL else 'MISSED'}"
    figure = Figure(idiom.name, GOAL / median, 1, median, "s")
    return Line(f"{median * 1e3:7.1f} ms   first {times[0] * 1e3:7.1f} ms   {verdict}", figure)


BENCHMARKS = [Check(f"{name:32}", partial(_report, idiom)) for name, idiom in IDIOMS.items()]

"""Run the tests' generators of random programs on any seeds and devices, and count what passes.

    python tools/fuzz.py scalar,tiles 5000:6000 --devices cpu,wgpu --jobs 2 --seconds 600
    python tools/fuzz.py prover 1234 --show proved,unproved

Each failure is printed with the command that repeats it, and makes the exit status 1.
`prover` sets the prover against `sim`, whatever the devices. Its seeds from 1000000 on give tile programs.
"""

import argparse
import contextlib
import gc
import importlib
import math
import multiprocessing
import os
import re
import sys
import tempfile
import time
import traceback
import warnings
from collections import Counter, defaultdict
from dataclasses import dataclass
from multiprocessing.connection import wait
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "test"))

from real_devices import REAL

import ruda

GENERATORS = {
    "scalar": "programs",
    "typed": "programs_typed",
    "chains": "programs_chains",
    "routes": "programs_routes",
    "words": "programs_words",
    "blocks": "programs_blocks",
    "indexes": "programs_indexes",
    "accesses": "programs_accesses",
    "tiles": "tile_programs_runner",
    "mixed": "tile_programs_mixed",
    "products": "programs_products",
    "prover": "races",
}
"""The module of each, whose `check(seed, folder)` writes a program, runs it and asserts that it was right."""

ENDINGS = ("passed", "unsupported", "failed")
NO_ROOM = re.compile("does not fit|however K is sliced")
"""The generators do not know how large a tile each device has room for."""


@dataclass(frozen=True)
class Task:
    generator: str
    device: str
    seed: int

    def __str__(self):
        return f"tools/fuzz.py {self.generator} {self.seed} --devices {self.device}"


@dataclass(frozen=True)
class Outcome:
    ending: str
    text: str = ""
    seconds: float = 0
    """Of the processor."""
    detail: object = None
    """What `check` returned."""


def attempt(task, folder):
    import portable

    if task.device.startswith("emulator"):
        importlib.import_module("emulator")
    os.environ.update(REAL.get(task.device, {"RUDA_DEVICE": task.device}))
    check, began = importlib.import_module(GENERATORS[task.generator]).check, time.process_time()
    try:
        ending, text, detail = "passed", "", check(task.seed, folder)
        ruda.sync()
    except Exception as error:
        is_refused = isinstance(error, ruda.UnsupportedError)
        is_excused = is_refused and (portable.is_lacking(error) or NO_ROOM.search(str(error)))
        ending, text, detail = ENDINGS[1 if is_excused else 2], traceback.format_exc(limit=-6), None
    return Outcome(ending, text, time.process_time() - began, detail)


def serve(connection, folder):
    os.environ["RUDA_CACHE_DIR"] = os.devnull
    warnings.filterwarnings("ignore", ".*has been recompiled")
    gc.set_threshold(50_000)
    with contextlib.suppress(EOFError, KeyboardInterrupt):
        while True:
            connection.send(attempt(connection.recv(), folder))


class Worker:
    """A process that takes one task at a time, so that a crash or a hang names its seed."""

    def __init__(self, folder):
        self.connection, far_end = multiprocessing.Pipe()
        self.process = multiprocessing.get_context("spawn").Process(target=serve, args=(far_end, folder))
        self.process.start()
        far_end.close()

    def begin(self, task, patience):
        self.task, self.due = task, time.monotonic() + patience
        self.connection.send(task)

    def outcome(self):
        """None while it is at work."""
        try:
            if self.connection.poll():
                return self.connection.recv()
        except (EOFError, ConnectionError):
            self.process.join()
            return Outcome("failed", f"Its process ended with status {self.process.exitcode}.")
        return Outcome("failed", "It did not end in time.") if time.monotonic() > self.due else None

    def stop(self):
        self.process.kill()
        self.process.join()


def run(tasks, jobs, seconds, patience):
    """Gives each task that ends within the time, with its outcome."""
    end, idle, busy = time.monotonic() + seconds, [], []
    with tempfile.TemporaryDirectory() as folder:
        try:
            while time.monotonic() < end:
                while len(busy) < jobs and (task := next(tasks, None)):
                    busy.append(idle.pop() if idle else Worker(Path(tempfile.mkdtemp(dir=folder))))
                    busy[-1].begin(task, patience)
                if not busy:
                    break
                wait([worker.connection for worker in busy], 0.25)
                for worker in list(busy):
                    if outcome := worker.outcome():
                        busy.remove(worker)
                        # A failure may have left its device unusable.
                        worker.stop() if outcome.ending == "failed" else idle.append(worker)
                        yield worker.task, outcome
        finally:
            for worker in idle + busy:
                worker.stop()


def tasks_of(options):
    first, colon, end = options.seeds.partition(":")
    for seed in range(int(first), int(end or sys.maxsize) if colon else int(first) + 1):
        for generator in options.generators:
            if generator != "prover":
                yield from (Task(generator, device, seed) for device in options.devices)
            elif not options.family or importlib.import_module("races").family_of(seed).__name__ == options.family:
                yield Task(generator, "sim", seed)


def summary(ended):
    def row(generator, device, pairs):
        counts, seeds = Counter(outcome.ending for _, outcome in pairs), [task.seed for task, _ in pairs]
        each = sum(outcome.seconds for _, outcome in pairs) / len(pairs)
        cells = "".join(f"{counts[ending]:12}" for ending in ENDINGS)
        return f"{generator:10}{device:14}{cells}{each:9.2f}  {min(seeds)}:{max(seeds) + 1}"

    groups = defaultdict(list)
    for task, outcome in ended:
        groups[task.generator, task.device].append((task, outcome))
    lines = [f"{'generator':10}{'device':14}{''.join(f'{ending:>12}' for ending in ENDINGS)}{'s each':>9}  seeds"]
    lines += [row(*key, groups[key]) for key in sorted(groups)] + [row("all", "", ended)] * (len(groups) > 1)
    if verdicts := [outcome.detail for _, outcome in groups["prover", "sim"] if outcome.detail]:
        lines.append(importlib.import_module("races").summary(verdicts))
    return "\n".join([*lines, *(f"failed: {task}" for task, outcome in ended if outcome.ending == "failed")])


def parse():
    def names(text):
        return text.split(",")

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("generators", type=names, help=f"some of {','.join(GENERATORS)}")
    parser.add_argument("seeds", help="one seed, FIRST:END or FIRST:")
    parser.add_argument("--devices", type=names, default=["cpu"], help=f"some of {','.join(REAL)}, or as emulator:90")
    parser.add_argument("--jobs", type=int, default=1, help="how many processes to use")
    parser.add_argument("--seconds", type=float, default=math.inf, help="stop after so long")
    parser.add_argument("--patience", type=float, default=300, help="seconds after which a program counts as hung")
    parser.add_argument("--first", action="store_true", help="stop at the first failure")
    parser.add_argument("--family", help="only the prover's seeds of this family")
    shows = 'also print the programs that are "unsupported", have these verdicts, or are "missed": clean but refused'
    parser.add_argument("--show", type=names, default=[], help=shows)
    options = parser.parse_args()
    if unknown := set(options.generators) - set(GENERATORS):
        parser.error(f"there is no generator called {', '.join(sorted(unknown))}")
    return options


def main():
    options, ended = parse(), []
    outcomes = run(tasks_of(options), options.jobs, options.seconds, options.patience)
    with contextlib.suppress(KeyboardInterrupt), contextlib.closing(outcomes):
        for task, outcome in outcomes:
            ended.append((task, outcome))
            if outcome.ending in ("failed", *options.show):
                print(f"# {outcome.ending}: {task}\n{outcome.text}", flush=True)
            elif (verdict := outcome.detail) and {verdict.said, "missed" * verdict.is_missed} & {*options.show}:
                print(verdict, end="\n\n", flush=True)
            if outcome.ending == "failed" and options.first:
                break
    print(summary(ended))
    return any(outcome.ending == "failed" for _, outcome in ended)


if __name__ == "__main__":
    sys.exit(main())

"""Sets the prover's verdict on a kernel against what `sim` sees when it runs that kernel with the proofs off."""

import dataclasses
import functools
import math
import os
import random
import tempfile
import traceback
from collections import Counter
from pathlib import Path
from unittest import mock

import numpy as np
from programs import indent, load
from races_designs import FAMILIES, claims, owners, partitions, strides
from races_tiles import TILE_FAMILIES
from races_writer import PRELUDE, Writer

import ruda
from ruda.driver import compiler
from ruda.driver.arguments import pieces, placement
from ruda.driver.clearance import Clearance
from ruda.runtime.sim import unproved

FIRST_TILE_SEED = 1_000_000
"""Seeds from here on give tile programs and mixed kernels."""

DATA_SETS = 3
OTHER_LAUNCHES = 5
FAR = -(1 << 29)
"""Where `u` and `v` aim before they are known."""


@dataclasses.dataclass(frozen=True)
class Launch:
    block: tuple[int, int, int] | None
    extents: tuple[int, ...]
    n: int = 3
    m: int = 2
    k: int = 1
    u: int = FAR
    v: int = FAR
    spare_threads: int = 0
    spare_width: int = 0
    length: int = 512
    columns: int = 8
    twin: str | None = None
    """The parameter that is given `a` too."""
    kind: type = int
    """What `k` is passed as."""
    tiles: bool = False
    """Each block is a tile program."""
    piece: tuple[int | None, ...] | None = None
    """How `a` or `g` is partitioned, which then decides the grid."""

    def of(self, kernel):
        if self.piece:
            return kernel
        if self.block:
            return kernel[self.extents, None if self.tiles else self.block]
        return kernel.over(self.extents if len(self.extents) > 1 else self.extents[0])

    def arguments(self, data=0):
        block = self.block or (1, 1, 1)
        total = math.prod(self.extents + block) + self.spare_threads
        width = (self.extents[0] * block[0] if self.block else self.extents[-1]) + self.spare_width
        x = _data(data, self.length).copy()
        tensors = {"x": x, "a": x.copy(), "b": np.zeros(512, np.int64), "g": np.zeros((64, self.columns), np.int64)}
        tensors |= {self.twin: tensors["a"]} if self.twin else {}
        if self.piece:
            tensors["own"] = ruda.partition(tensors["a" if len(self.piece) == 1 else "g"], self.piece)
        numbers = {name: getattr(self, name) for name in "nmuv"}
        numbers["k"] = self.k if self.kind is int else np.array(self.k).astype(self.kind)[()]
        return {**tensors, "cells": np.zeros(4, np.int32), **numbers, "total": total, "width": width}

    def varied(self, rng):
        """A neighbour."""
        choices = {
            "n": range(-1, 10),
            "m": range(-2, 6),
            "k": (0, 1, -1, 2, 5, -7, 100, 128, 256, 1 << 30, -(1 << 30)),
            "u": (0, 1, self.u + 1, self.u - 1),
            "v": (0, 1, self.v + 1, self.v - 1),
            "spare_threads": (0, -1, 1, -2),
            "spare_width": (0, -1, 1),
            "length": (6, 64, 512),
            "columns": (2, 4, 8),
            "extents": [_extents(rng, self.block, len(self.extents), rng.choice((2, 4, 4, 40)))],
        }
        names = rng.choices([*choices, *["n", "m", "extents"] * 2], k=rng.randint(1, 3))
        return dataclasses.replace(self, **{name: rng.choice(choices[name]) for name in names})


@functools.cache
def _data(number, length):
    """The first two are loop bounds, so they stay small."""
    rng = np.random.default_rng(number)
    x = rng.integers(*[(0, 5), (-3, 9), (0, 1)][number % 3], length) + 2 * (number == 2)
    x[:2] = [(3, 2), (0, 3), (2, 0)][number] if number < 3 else rng.integers(0, 5, 2)
    return x


def _extents(rng, block, rank, most):
    if block and math.prod(block) >= 32:
        most = 2
    first = rng.randint(1, most) if block else rng.randint(1, 4 * most) if rank == 1 else rng.randint(1, most + 1)
    return first, *(rng.randint(1, 2 if block else 3) for _ in range(rank - 1))


def family_of(seed):
    families = FAMILIES if seed < FIRST_TILE_SEED else TILE_FAMILIES
    return families[seed % len(families)]


class Case:
    """A seed's kernel, and the launch at which the prover is asked."""

    def __init__(self, seed):
        rng = self.random = random.Random(f"launch {seed}")
        self.seed, self.family = seed, family_of(seed)
        self.writer, self.body = self._write(None)
        self.is_planted = False
        for mistake in rng.sample(range(1, self.writer.slips + 1), self.writer.slips) if rng.random() < 0.8 else ():
            # Most slips are in options that were not picked.
            if self.writer.is_designed and (body := self._write(mistake)[1]) != self.body:
                self.body, self.is_planted = body, True
                break
        block, rank = self.writer.block, self.writer.rank
        most = 6 if self.writer.tiles else 3
        while math.prod((extents := _extents(rng, block, rank, most)) + (block or ())) < 4:
            pass
        may_alias = self.family in (owners, partitions, strides, claims) and rng.random() < 0.15
        k = rng.choice((1, 3, -2, 100, 1 << 30) * 2 + (1 << 62, -(1 << 63), (1 << 63) - 1))
        twin = rng.choice("xb") if may_alias else None
        kind = rng.choice((int,) * 6 + (np.int8, np.uint32, np.uint64, np.float32, np.float64, np.bool_))
        self.launch = Launch(block, extents, rng.randint(1, 5), rng.randint(1, 3), k, twin=twin, kind=kind)
        self.launch = dataclasses.replace(self.launch, tiles=self.writer.tiles, piece=self.writer.piece)
        if self.writer.piece:
            self.launch = dataclasses.replace(self.launch, length=rng.choice((21, 64)))
        if rng.random() < 0.2:
            self.launch = self.launch.varied(rng)

    def _write(self, mistake):
        writer = Writer(self.seed, mistake)
        return writer, "\n".join(self.family(writer))

    @property
    def depends_on_data(self):
        """Whether it may be race-free only by the luck of the data."""
        reads = any(text in self.body for text in ("x[", "get(x", "load(x", "gather(x", "atomic.add"))
        return reads and (self.is_planted or not self.writer.is_designed)

    def judge(self, folder):
        trial = Trial(self.body, folder / f"seed_{self.seed}.py")
        if self.writer.probes:
            self.launch = trial.aimed(
                self.launch, self.random.choice((0, 0, 0, 0, 2, -2, 1)) * (self.writer.probes == 2)
            )
        return trial.judge(self.launch, self.random)


@dataclasses.dataclass
class Verdict:
    said: str
    """By the prover: "proved", "definite", "unproved" or "divergent"; or "void" if the launch breaks the contract."""
    hazard: ruda.Error | None
    """What the oracle found in the example."""
    detail: object = ()
    """The conditions of a proof, or the refusal."""
    others: int = 0
    """How many more launches the oracle ran, because the proof covers them."""
    fault: str | None = None
    """How the prover was wrong."""


class Trial:
    def __init__(self, body, path):
        self.function = load(PRELUDE + "\n".join(indent(body.splitlines())) + "\n", path).kernel
        self.kernel = ruda.kernel(self.function)

    def run(self, launch, arguments):
        """Gives the race or the divergence, if there is one."""
        with mock.patch.dict(os.environ, RUDA_DEVICE="sim"), unproved() as found:
            try:
                launch.of(self.kernel)(**arguments)
            except Exception as error:
                if not found and "contract" not in str(error):
                    raise
        kinds = dict(found)
        # The one would be a bounds check dropped wrongly, and the other a kernel that never ends.
        assert not kinds.keys() & {"stray", "deadlock"}, found
        return kinds.get("race") or kinds.get("divergence")

    def hazard(self, launch, data_sets=DATA_SETS):
        return next(filter(None, (self.run(launch, launch.arguments(data)) for data in range(data_sets))), None)

    def aimed(self, launch, miss):
        self.run(launch, arguments := launch.arguments())
        u, v = arguments["b"][:2].tolist()
        return dataclasses.replace(launch, u=u, v=v + miss if abs(v) < 1 << 62 else v)

    def read(self, launch):
        """As the driver does: the specialization, and the views, numbers and extents."""
        binder, given = self.kernel._binder, None if launch.piece else launch.of(self.kernel)._grid
        call = binder.read(binder.bind((), launch.arguments()))
        grid = pieces.grid_of(call, "kernel", binder.names, given)
        views, traits = placement.arrange(call, binder.names, copy_host_arrays=False)
        return self.kernel._specialize(grid, call, views, traits)[0], (views, call.numbers, grid[1])

    def covers(self, launch):
        """Whether the driver would let it run on the strength of the last proof."""
        specialization, given = self.read(launch)
        return specialization == self.compiled.specialization and self.allows(given) and self.clearance.covers(*given)

    def allows(self, given):
        try:
            self.compiled.guard(given[0], *given)
        except ruda.LaunchError:
            return False
        return True

    def judge(self, launch, rng):
        target, (specialization, given), hazard = compiler.make_target("sim"), self.read(launch), self.hazard(launch)
        # The oracle has had the kernel translated, which is most of the cost of a small proof.
        (self.compiled,) = (one for (one,) in self.kernel._compiled.values() if one.specialization == specialization)
        self.clearance = Clearance(self.compiled.decoded, len(given[2]))
        if not self.allows(given):
            return Verdict("void", None)
        try:
            compiler.run_passes(self.compiled.proved.module, ["check-divergence"], target)
            verdict = Verdict("proved", hazard, self.clearance.prove(self.compiled.proved, target, *given))
        except ruda.DivergenceError as refusal:
            return Verdict("divergent", hazard, refusal)
        except ruda.RaceError as refusal:
            verdict = Verdict("unproved" if "cannot prove" in str(refusal) else "definite", hazard, refusal)
            if verdict.said == "definite" and not hazard and not self.hazard(launch, 20):
                verdict.fault = "it calls a race definite that the oracle does not see"
            return verdict
        if hazard:
            verdict.fault = f"it accepts a launch in which {hazard}"
        for other in (launch.varied(rng) for _ in range(8 * OTHER_LAUNCHES)):
            if verdict.fault or verdict.others == OTHER_LAUNCHES:
                break
            if other != launch and self.covers(other):
                verdict.others += 1
                if hazard := self.run(other, other.arguments(rng.randrange(DATA_SETS))):
                    verdict.fault = f"its conditions let through {other}, in which {hazard}"
        return verdict


@dataclasses.dataclass(frozen=True)
class Result:
    """A seed's verdict, as plain data."""

    seed: int
    said: str
    is_racy: bool
    depends_on_data: bool
    others: int
    fault: str | None
    text: str

    @property
    def is_clean(self):
        return not self.is_racy and self.said not in ("void", "crashed")

    @property
    def is_missed(self):
        return self.is_clean and self.said != "proved"

    def __str__(self):
        return f"# seed {self.seed}: {self.said}" + f", but {self.fault}" * bool(self.fault) + f"\n{self.text}"


def try_seed(seed):
    case = Case(seed)
    with tempfile.TemporaryDirectory() as folder:
        try:
            verdict = case.judge(Path(folder))
        except Exception:
            verdict = Verdict("crashed", None, fault=traceback.format_exc(limit=-8))
        detail = "; ".join(map(str, verdict.detail)) if isinstance(verdict.detail, tuple) else verdict.detail
        text = f"{case.body}\n{case.launch}\n{detail}"
    return Result(seed, verdict.said, bool(verdict.hazard), case.depends_on_data, verdict.others, verdict.fault, text)


def check(seed, folder):
    result = try_seed(seed)
    assert not result.fault, result
    return result


def summary(results):
    def row(name, chosen):
        clean = [result for result in chosen if result.is_clean]
        sure = [result for result in clean if not result.depends_on_data]
        racy = sum(result.is_racy for result in chosen)
        return f"{name:24}{len(chosen):8}{racy:8}{share(clean):>20}{share(sure):>24}"

    def share(clean):
        proved = sum(result.said == "proved" for result in clean)
        return f"{proved}/{len(clean)} {proved / max(len(clean), 1):6.1%}"

    families = {f.__name__: [one for one in results if family_of(one.seed) is f] for f in FAMILIES + TILE_FAMILIES}
    said = Counter(result.said for result in results)
    return "\n".join(
        [
            f"{'family':24}{'kernels':>8}{'racy':>8}{'clean ones proved':>20}{'clean for any data':>24}",
            *(row(name, chosen) for name, chosen in families.items() if chosen),
            row("all", results),
            "verdicts: " + ", ".join(f"{count} {word}" for word, count in said.most_common()),
            f"other launches run under a proof: {sum(result.others for result in results)}",
            f"faults: {[result.seed for result in results if result.fault] or 'none'}",
        ]
    )


def line(*extents, **changes):
    """A launch by `.over`."""
    return Launch(None, extents, **changes)


def grid(count, size, **changes):
    return Launch((size, 1, 1), (count,), **changes)

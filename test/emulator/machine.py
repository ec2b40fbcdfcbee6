"""The state of a launch's blocks and warps, and the scheduler that takes them in turns.

A warp is a generator. At each op that synchronises it yields a `Wait`, and any warp that is ready goes next.
"""

import itertools
import math
import random
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .clocks import Clocks
from .faults import Fault, require
from .memory import POISON, Shared, own_array

LANES = np.arange(32)
ALL = np.ones(32, bool)
"""The mask of a whole warp is always this object."""

_IDLE_ATOMICS = 30_000


class Wait(NamedTuple):
    op: Any
    is_over: Callable[[], bool] = lambda: True
    reason: Callable[[], str] = lambda: "spins"


class Warp:
    def __init__(self, block, number, values):
        self.block, self.number, self.values = block, number, list(values)
        self.in_block, self.in_team = 32 * number + LANES, 32 * block.rank + number
        self.threads = block.rank * block.program.threads + self.in_block
        """As the team's clocks number them."""
        live = self.in_block < block.program.threads
        self.live = ALL if live.all() else live
        for slot, name, length, size in block.program.local_arrays:
            self.values[slot] = own_array(name, np.full(32 * length * size, POISON, np.uint8), size, 32)
        self.copy_groups = np.zeros(32, np.int64)
        self.marks = {}
        """By slot, what `products` knows of each lane of a vector."""
        self.group_ops = self.wgmmas = self.fences = self.waited = 0
        self.is_fenced, self.wgmma_groups = False, []
        self.registers = block.program.registers
        self.too_early = np.ones(32, bool) if block.program.kernel.launch.early else None
        """The lanes for which the launch before may still be running, if there are any."""

    def active(self, mask):
        return self.threads if mask is ALL else self.threads[mask]

    def require_whole(self, mask):
        if mask is not self.live:
            raise Fault(f"lanes {np.flatnonzero(self.live & ~mask).tolist()} do not reach an op of the whole warp")

    def require_global(self, lanes):
        require(self.too_early is None or not self.too_early[lanes].any(), "it uses global memory before its grid_wait")

    def name(self, mask=ALL):
        lanes = "" if mask is ALL else f" (lanes {np.flatnonzero(mask).tolist()})"
        return f"warp {self.number}{lanes} of block {self.block.number}"


class Block:
    def __init__(self, launch, number, team, rank):
        self.launch, self.number, self.program = launch, number, (program := launch.program)
        self.team, self.rank, self.clocks = team, rank, team.clocks
        self.threads = slice(rank * program.threads, (rank + 1) * program.threads)
        self.index = np.unravel_index(number, (*launch.grid, 1, 1)[:3], order="F")
        self.shared = Shared(program.shared_bytes, program.grain, program.arena_bytes)
        self.released = self.clocks.nothing()
        """All that the block's atomics have released."""
        self.named_barriers, self.mbarriers, self.group_logs, self.stores = {}, {}, {}, {}
        self.at_exit = {}
        """Checks of what must not outlive the block."""
        values = list(launch.values)
        for slot, *placement in program.shared_arrays:
            values[slot] = self.shared.array(*placement)
        self.warps = [Warp(self, number, values) for number in range(-(-program.threads // 32))]

    def engine(self, kind, number):
        return self.clocks.engine(kind, number, self.rank)

    def outlives(self, actor, time):
        """Whether some thread of the block ends after that."""
        return self.clocks.known[self.threads, actor].max() >= time


class Team:
    """A block, or the two of a cluster."""

    def __init__(self, launch, number):
        program, size = launch.program, 1 + launch.program.is_paired
        self.tag, self.meeting = number & 0xFFFF, None
        self.clocks = Clocks(program.threads, size, program.has_copies, program.has_engines, program.mbarriers)
        self.blocks = [Block(launch, size * number + rank, self, rank) for rank in range(size)]
        self.warps = [warp for block in self.blocks for warp in block.warps]
        self.running = len(self.warps)

    def finish(self):
        for block in self.blocks:
            for check in block.at_exit.values():
                check()
            # Without these cycles, its memory is freed at once.
            for held in (block.warps, block.at_exit, block.mbarriers):
                held.clear()
        self.blocks, self.warps = [], []


class Launch:
    def __init__(self, program, grid, values, tensors, maps):
        self.program, self.grid, self.values, self.tensors, self.maps = program, grid, values, tensors, maps
        self.idle_atomics = 0
        """How many in a row have changed nothing."""

    def run(self, resident, seed):
        chance, size = random.Random(seed), 1 + self.program.is_paired
        require(self.grid[0] % size == 0, f"a grid of pairs cannot have {self.grid[0]} blocks along x")
        teams = (Team(self, number) for number in range(math.prod(self.grid) // size))
        waits, tasks, speeds = {}, {}, {}

        def admit(count):
            for warp in (warp for team in itertools.islice(teams, count) for warp in team.warps):
                # Unequal speeds let a warp get as far ahead as the barriers allow.
                tasks[warp], waits[warp], speeds[warp] = self.program.start(warp), Wait(None), 8 ** chance.random()

        admit(resident // size)
        while waits:
            ready = [warp for warp, wait in waits.items() if wait.is_over()]
            if not ready or self.idle_atomics > _IDLE_ATOMICS:
                stuck = [(wait.op, f"{warp.name()} {wait.reason()}") for warp, wait in waits.items()]
                raise Fault("deadlock: no warp can go on", *stuck[: next(iter(waits)).block.team.running])
            (warp,) = chance.choices(ready, [speeds[warp] for warp in ready])
            waits[warp] = next(tasks[warp], None)
            if waits[warp] is None:
                del waits[warp], tasks[warp], speeds[warp]
                team = warp.block.team
                team.running, self.idle_atomics = team.running - 1, 0
                if not team.running:
                    team.finish()
                    admit(1)

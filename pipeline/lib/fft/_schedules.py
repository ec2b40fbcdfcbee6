"""Rules for how a transform is cut into passes, and a pass into lines, stages and threads."""

import math
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

import ruda

from ._butterflies import PRIMES
from ._passes import Schedule

_SECTOR_BYTES, _CACHE_LINE_BYTES = 32, 128

_LONGEST_FACTOR = 2048
"""A long transform's passes take several lines at a time, and longer ones would leave too few blocks."""


@dataclass(frozen=True, eq=False)
class Machine:
    """What the rules know of a device, for one complex dtype."""

    dtype: Any
    room: int
    """The points that a block may hold."""
    threads: int
    radix: int
    """The greatest, but for primes. Larger ones save trips through shared memory, and take longer to compile."""
    lanes: int = 0
    """If threads are a CPU's lanes, how many."""

    def points_in(self, size: int) -> int:
        return size // int(np.dtype(self.dtype).itemsize)

    def least_lines(self, across: bool) -> int:
        return (self.lanes or self.points_in(_SECTOR_BYTES)) if across else 1


@cache
def machine_of(client: ruda.ComputeClient, dtype: Any) -> Machine:
    can = client.capabilities
    room = can.max_shared_bytes // np.dtype(dtype).itemsize
    if can.device == "cpu":
        return Machine(dtype, room, 16, 8, lanes=16)
    # Adapters with less shared memory may be software ones, which compile slowly.
    return Machine(dtype, room, min(can.max_threads, 512), 16 if can.max_shared_bytes > 48 << 10 else 8)


def is_smooth(n: int) -> bool:
    """Whether all its prime factors have butterflies."""
    return pow(math.prod(PRIMES), n.bit_length(), n) == 0


def factors(n: int, most: int, count: int = 1) -> tuple[int, ...]:
    """The fewest, from `count`, and then the most alike, greatest first. Only a prime may exceed `most`."""
    return _factors(n, most, count) or factors(n, most, count + 1)


@cache
def _factors(n: int, most: int, count: int) -> tuple[int, ...] | None:
    if count == 1:
        return (n,) if n <= most or n in PRIMES else None
    firsts = [first for first in {*range(2, most + 1), *PRIMES} if n % first == 0 and first < n]
    ways = [(first, *rest) for first in firsts if (rest := _factors(n // first, most, count - 1))]
    return min((tuple(sorted(way, reverse=True)) for way in ways), default=None)


def _fills_lanes(size: int, machine: Machine) -> bool:
    """Whether every stage of one line is whole vectors."""
    return size % machine.lanes**2 == 0


def pass_sizes(length: int, machine: Machine, across: bool) -> tuple[int, ...]:
    across = across or (machine.lanes > 0 and not _fills_lanes(length, machine))
    if length * machine.least_lines(across) <= machine.room:
        return (length,)
    return factors(length, min(machine.room // machine.least_lines(True), _LONGEST_FACTOR), 2)


def schedule_for(size: int, machine: Machine, loads_across: bool, stores_across: bool, untangles: bool) -> Schedule:
    radices, lanes = factors(size, machine.radix), machine.lanes
    if lanes and _fills_lanes(size, machine) and not (loads_across or stores_across):
        return Schedule((*factors(size // lanes, machine.radix), lanes), 1, lanes, False, False)
    if lanes:
        return Schedule(radices, lanes, lanes, True, True, interleaves=True)
    if size // radices[0] < 16 and not loads_across:
        # Loads suffer more from short runs than stores do.
        radices = radices[::-1]
    # Where too few of a line's points would be neighbours in one access, a stage at that end only copies.
    copies_in, copies_out = (size > 1 and size // radix < 4 for radix in (radices[0], radices[-1]))
    radices = (1,) * (copies_in and not loads_across) + radices + (1,) * (copies_out and not stores_across)
    lines = max(128 * max(radices) // size, 1)
    if loads_across or stores_across:
        # As many as fill a cache line, if that leaves room for other blocks.
        roomy = min(machine.points_in(_CACHE_LINE_BYTES), machine.points_in(64 << 10) // size)
        lines = 1 << max(lines, roomy, machine.least_lines(True)).bit_length() - 1
    lines = min(lines, machine.room // size)
    # Untangling is many small steps, each of which waits for memory, so it wants more threads.
    work = lines * size // min(max(radices), 8 if untangles else size)
    threads = ruda.cdiv(work, ruda.cdiv(work, machine.threads) * 32) * 32
    return Schedule(radices, lines, threads, loads_across, stores_across)

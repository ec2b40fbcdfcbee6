"""Happens-before within a block or a pair of them, as a vector clock for each thread. A pair's are numbered through.

Whatever runs beside the threads is an *actor* too, with a time that counts its pieces of work: each thread's cp.async
groups and bulk stores, each warpgroup's wgmmas, and each mbarrier's phases. A wait adds to what a thread knows of one.
So a copy can land at once, since any look at its bytes that is not ordered after its wait is a race.
"""

import numpy as np

from .faults import require

_SPARE_ENGINES = 128
"""For warpgroups, storers, and mbarriers that are made in a loop."""


class Clocks:
    def __init__(self, width, blocks, has_copies, has_engines, mbarriers):
        self._width, self.threads = width, (threads := width * blocks)
        self.generic = threads * (1 + has_copies)
        """Actors below `generic` use the generic proxy, and the others the async one."""
        self.actors = self.generic + (blocks * mbarriers + _SPARE_ENGINES) * has_engines
        self._table = np.zeros((threads, self.actors + self.generic * has_engines), np.int32)
        self.known, self.fenced = self._table[:, : self.actors], self._table[:, self.actors :]
        """The latest time of each actor that is before each thread's present, and before a proxy fence that is."""
        self.now, self._engines = np.zeros(threads, np.int64), {}
        self._tick(np.arange(threads))

    def engine(self, kind, number, rank):
        actor = self._engines.setdefault((kind, number, rank), self.generic + len(self._engines))
        require(actor < self.actors, "the emulator cannot follow so many mbarriers, warpgroups and storers")
        return actor

    def name(self, actor):
        if actor < self.generic:
            kind = f"{'a cp.async of ' * (actor >= self.threads)}thread"
            rank, number = divmod(actor % self.threads, self._width)
        else:
            kind, number, rank = list(self._engines)[actor - self.generic]
        return f"{kind} {number}" + f" in the pair's block {rank}" * (self.threads > self._width)

    def _tick(self, threads):
        self.now[threads] += 1
        self._table[threads, threads] = self.now[threads]

    def nothing(self):
        return np.zeros(self._table.shape[1], np.int32)

    def release(self, threads, into):
        np.maximum(into, self._table[threads].max(axis=0), out=into)
        self._tick(threads)

    def pass_on_phases(self, thread, into):
        """What a copy's arrival tells: it comes after the waits of the thread that started it, and orders no thread."""
        engines = slice(self.generic, self.actors)
        np.maximum(into[engines], self._table[thread, engines], out=into[engines])

    def acquire(self, threads, released):
        self._table[threads] = np.maximum(self._table[threads], released)

    def meet(self, threads):
        self.release(threads, released := self.nothing())
        self.acquire(threads, released)

    def learn(self, threads, actors, times):
        self.known[threads, actors] = np.maximum(self.known[threads, actors], times)

    def fence(self, threads):
        self.fenced[threads] = self.known[threads, : self.generic]
        self._tick(threads)

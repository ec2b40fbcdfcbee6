"""The history of each cell of some memory: its last write, and its last access of each other kind by each warp.

An access is a *stamp*, which packs its actor, its op, its team and its time. No stamp is 0.
"""

from typing import Any, NamedTuple

import numpy as np

from .faults import Fault

_SITE, _BLOCK, _TIME = 12, 27, 43
NEVER = (1 << 20) - 1
"""The time of what ends only with the kernel."""

_DEEDS = {"read": "reads it", "write": "writes it", "peek": "reads it atomically", "update": "updates it atomically"}
_CONFLICTS = {"read": ("update",), "write": ("read", "peek", "update"), "peek": (), "update": ("read",)}
"""Besides the last write."""


class Access(NamedTuple):
    block: Any
    site: int
    known: Any
    viewers: Any
    """With `known`, a table of clocks and the row for each cell, or one for all."""
    actors: Any
    times: Any
    group: Any
    """Later accesses of one group take the place of earlier ones."""

    def stamps(self):
        return self.times << _TIME | self.actors | self.block.team.tag << _BLOCK | self.site << _SITE


def by_threads(warp, site, threads):
    clocks = warp.block.clocks
    return Access(warp.block, site, clocks.known, threads, threads, clocks.now[threads], warp.in_team)


def by_engine(block, site, threads, engine, time):
    """It may start as soon as any of these threads asks for it."""
    return Access(block, site, block.clocks.known[threads].min(axis=0, keepdims=True), 0, engine, time, (engine,))


def _field(stamps, low, high):
    return stamps >> low & (1 << high - low) - 1


class Shadow:
    def __init__(self, cells, name_of, is_global):
        self._cells, self._name_of, self._is_global = cells, name_of, is_global
        self._writes, self._others = np.zeros(cells, np.int64), {}

    def forget_threads(self):
        """After a barrier of the only block that sees this memory."""
        self._others = {key: stamps for key, stamps in self._others.items() if isinstance(key[1], tuple)}

    def last_site(self, cell):
        return int(_field(self._writes[cell], _SITE, _BLOCK)) if self._writes[cell] else None

    def check(self, kind, cells, access, unchanged=None):
        """One op may write the same bits from several threads. `unchanged` says where this write changes none."""
        self._check("write", self._writes.take(cells), cells, access, unchanged)
        for (other, _), stamps in self._others.items():
            if other in _CONFLICTS[kind]:
                self._check(other, stamps.take(cells), cells, access)

    def access(self, kind, cells, access, unchanged=None):
        self.check(kind, cells, access, unchanged)
        if kind == "write":
            self._writes[cells] = access.stamps()
            return
        if (key := (kind, access.group)) not in self._others:
            self._others[key] = np.zeros(self._cells, np.int64)
        # Of several lanes, the highest stays. It is the least likely to be the one that signals.
        self._others[key][cells] = access.stamps()

    def check_winners(self, cells, access, beaten):
        """For a write that has just been made, and where it does not read back."""
        winners = _field(stamps := self._writes.take(cells), 0, _SITE)
        self._report(
            beaten & (winners != access.actors), "write", stamps, cells, access.block, "gets two values at once"
        )

    def check_fenced(self, cells, block, threads, overwrites=False):
        """The ordinary writes of what an engine touches, and the ordinary reads of what it `overwrites`."""
        reads = [stamps for (kind, _), stamps in self._others.items() if overwrites and kind == "read"]
        fenced, generic = block.clocks.fenced[threads].min(axis=0), block.clocks.generic
        for kind, history in ("write", self._writes), *(("read", stamps) for stamps in reads):
            actors = _field(stamps := history.take(cells), 0, _SITE)
            unseen = (actors < generic) & (stamps >> _TIME > fenced.take(actors, mode="clip"))
            self._report(unseen, kind, stamps, cells, block, f"needs a fence_async after its {kind}, and before this")

    def _check(self, kind, stamps, cells, access, unchanged=None):
        if not np.count_nonzero(stamps):
            return
        unordered = stamps >> _TIME > access.known[access.viewers, stamps & (1 << _SITE) - 1]
        if self._is_global:
            foreign = _field(stamps, _BLOCK, _TIME) != access.block.team.tag
            unordered = np.where(foreign, (stamps != 0) & (not access.block.program.has_releases), unordered)
        if unchanged is not None:
            unordered &= ~unchanged | (_field(stamps, _SITE, _BLOCK) != access.site)
        self._report(unordered, kind, stamps, cells, access.block, "is in a race: no barrier or wait orders these")

    def _report(self, wrong, kind, stamps, cells, block, problem):
        if np.count_nonzero(wrong):
            stamp, cell = int(stamps[wrong][0]), int(cells[wrong][0])
            number = _field(stamp, _BLOCK, _TIME)
            team = f"{'pair' if block.program.is_paired else 'block'} {number}"
            who = block.clocks.name(_field(stamp, 0, _SITE)) if number == block.team.tag else team
            earlier = block.program.sites[_field(stamp, _SITE, _BLOCK)], f"{who} {_DEEDS[kind]}"
            raise Fault(f"{self._name_of(cell)} {problem}", earlier)

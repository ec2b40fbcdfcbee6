"""The loops that a failed check may keep from ending.

Such a loop can run after some check, and is not known to end soon whatever its threads have loaded.
"""

import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache

from xdsl.ir import Operation, SSAValue

from ...core.dtypes import I32
from ...dialects import kir, nv, tile
from ..base import contains, walk
from .dependence import affected, around, controls, sources, tile_ops
from .ranges import Ranges
from .uniformity import Level, Uniformity

FEW_ROUNDS = 1 << 16
"""A bound from memory may be rubbish, so it must be this small. One from the host is meant, and may fill 32 bits."""

_PACED = ("barrier_wait", "sync", "tensor_load")
"""Other warps count the same rounds of a `for` that holds one of these, and would wait for one that left it."""

_LOADING = (kir.MemoryOp, kir.CallOp, nv.InstructionOp)


@dataclass(frozen=True)
class Runaway:
    loop: kir.LoopOp
    together: Level
    """The threads that must leave it in the same round."""
    is_checked: bool
    """It holds a check."""
    listens: bool
    """Other threads have a say in it, so their failures can trap a thread that has had none."""


def find_runaways(kernel: kir.KernelOp, warp_size: int) -> list[Runaway]:
    ops = list(walk(kernel))
    paced = _paced(ops)
    if not (loops := [op for op in ops if isinstance(op, kir.LoopOp) and op not in paced]):
        return []
    places = {op: place for place, op in enumerate(ops)}
    first_check = next(op for op in ops if isinstance(op, kir.CheckOp))
    meetings: dict[Level, list[Operation]] = {
        Level.WARP: [op for op in ops if isinstance(op, kir.WarpOp)],
        Level.BLOCK: [op for op in ops if isinstance(op, kir.BarrierOp | nv.InstructionOp)],
    }
    meetings[Level.BLOCK] += [] if kernel.launch.tiles else tile_ops(ops)
    for call, level in _calls(kernel, ops, warp_size):
        meetings[level].append(call)
    meets = any(meetings.values()) or any(isinstance(op, kir.AtomicOp) for op in ops)
    ranges, groups, found = Ranges(kernel), _groups(kernel, meetings, warp_size), []
    origins = _Origins(ops)
    for loop in loops:
        nest = [loop, *around(loop)]
        outermost = [op for op in nest if isinstance(op, kir.LoopOp)][-1]
        tests = [value for op in nest for value in controls(op)]
        # Only through these can a thread depend on code that lies ahead of it.
        waits = origins.include(tests, origins.is_unordered)
        if waits or places[first_check] < places[outermost] or outermost.is_ancestor(first_check):
            is_checked = contains(loop, kir.CheckOp)
            if not _ends_soon(loop, ranges, origins, is_checked):
                listens = waits or (meets and origins.include(tests, origins.comes_from_others))
                found.append(Runaway(loop, groups.get(loop, Level.THREAD), is_checked, listens))
    return found


def _calls(kernel: kir.KernelOp, ops: list[Operation], warp_size: int) -> Iterator[tuple[Operation, Level]]:
    """Whichever threads reach a call together may meet in it."""
    if kernel.launch.block and (calls := [op for op in ops if isinstance(op, kir.CallOp)]):
        control = Uniformity(kernel, warp_size).control
        for call in calls:
            level = max([Level.BLOCK, *map(control, around(call))])
            if level is Level.BLOCK or (level is Level.WARP and kernel.launch.threads % warp_size == 0):
                yield call, level


def _paced(ops: list[Operation]) -> set[Operation]:
    nests = (around(op) for op in ops if isinstance(op, nv.InstructionOp) and op.kind in _PACED)
    return {op for nest in nests for op in itertools.dropwhile(lambda op: not isinstance(op, kir.ForOp), nest)}


class _Origins:
    """What kinds of op a kernel's values depend on."""

    def __init__(self, ops: list[Operation]) -> None:
        loops = [op for op in ops if isinstance(op, kir.LoopOp)]
        values = [value for op in ops if op.regions for value in controls(op)]
        values += [value for loop in loops for value in loop.initial]
        values += [limit for loop in loops for carried in loop.carried for limit in _limits(carried)]
        self._affected = cache(lambda test: affected(values, lambda value: test(value.owner)))
        self._is_written = cache(kir.is_written)

    def include(self, values: Iterable[SSAValue], test: Callable[[object], bool]) -> bool:
        return not self._affected(test).isdisjoint(values)

    def is_unordered(self, op: object) -> bool:
        if isinstance(op, kir.MemoryOp):
            return (isinstance(op, kir.AtomicOp) or op.mode.unsafe) and self._is_written(op.base)
        return isinstance(op, kir.CallOp)

    def comes_from_others(self, op: object) -> bool:
        if isinstance(op, kir.MemoryOp):
            # An array in the arena is also written through others that overlap it.
            return self._is_written(op.base) or op.memory.space == "shared"
        return isinstance(op, kir.WarpOp | nv.InstructionOp | tile.FromThreadsOp)


def _loads(op: object) -> bool:
    return isinstance(op, _LOADING)


def _varies(op: object) -> bool:
    return isinstance(op, (*_LOADING, kir.IndexOp))


def _reach(is_loaded: bool) -> tuple[int, int]:
    most = FEW_ROUNDS if is_loaded else I32.max + 1
    return -most, most


def _ends_soon(loop: kir.LoopOp, ranges: Ranges, origins: _Origins, is_checked: bool) -> bool:
    if isinstance(loop, kir.WhileOp):
        counts = (place for place, v in enumerate(loop.carried) if kir.dtype_of(v).is_integer and not kir.lanes_of(v))
        return any(_counts(loop, place, ranges, origins) for place in counts)
    assert isinstance(loop, kir.ForOp)
    if not (is_checked or loop.breaks or origins.include(loop.bounds, _varies)):
        # It runs as long as the host said, whatever has failed.
        return True
    facts = ranges.at(loop)
    start, stop, _ = (ranges.exact(value, facts) for value in loop.bounds)
    return facts.prove_within(stop - start, _reach(origins.include(loop.bounds, _loads)))


def _counts(loop: kir.WhileOp, place: int, ranges: Ranges, origins: _Origins) -> bool:
    """Whether a carried integer moves the same way in every round, and stays near where it began."""
    carried, facts = loop.carried[place], ranges.at(kir.terminator(loop.body))
    first, value, following = (ranges.exact(v, facts) for v in (loop.initial[place], carried, loop.following[place]))
    if not (facts.prove(following - value - 1) or facts.prove(value - following - 1)):
        return False
    is_meant = any(not origins.include([loop.initial[place], limit], _loads) for limit in _limits(carried))
    return facts.prove_within(value - first, _reach(not is_meant))


def _limits(carried: SSAValue) -> list[SSAValue]:
    """What it is compared with."""
    tests = [use.operation for use in carried.uses if use.operation.name in ("kir.lt", "kir.le")]
    return [operand for test in tests for operand in test.operands if operand is not carried]


def _groups(kernel: kir.KernelOp, meetings: dict[Level, list[Operation]], warp_size: int) -> dict[Operation, Level]:
    """The branches and loops that all the threads of a warp, or of a block, must go through alike."""
    groups: dict[Operation, Level] = {}
    for level, ops in meetings.items():
        holders = {one for op in ops for one in (op, *around(op)) if isinstance(one, kir.IfOp | kir.LoopOp)}
        tests = [value for op in holders for value in controls(op)]
        values = sources(tests, tiles=False)
        steering = {op for value in values if isinstance(op := value.owner, kir.LoopOp) and op not in holders}
        if steering and (votes := {value for value in values if isinstance(value.owner, kir.WarpOp)}):
            # A warp's vote or sum is the same in all of its lanes, whatever each brought to it.
            control, direct = Uniformity(kernel, warp_size).control, {v.owner for v in sources(tests, votes, False)}
            steering = {op for op in steering if op in direct or _is_shared(op, control, level)}
        groups |= dict.fromkeys([*holders, *steering], level)
    return groups


def _is_shared(loop: kir.LoopOp, control: Callable[[Operation], Level], level: Level) -> bool:
    return all(control(op) <= level for op in (loop, *around(loop)))

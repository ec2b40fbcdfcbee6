"""Views, concatenations and changes of layout: among a thread's own registers if they can be, else through scratch."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from xdsl.ir import Operation, SSAValue

from ....core.dtypes import BOOL, U8
from ....core.layouts import Shape, Table
from ....core.specialization import ALIGNMENT
from ....core.targets import Target
from ....dialects import kir, tile
from ....dialects.kir import Mode, Tiling, dtype_of, tiling_of
from ....dialects.tile.shaping import row_major
from ..digits import is_real, layout_of, round_up, weighted
from .crew import Crew, longest_run, shuffled_bits


@dataclass(frozen=True)
class Side:
    """Numbers a tile's elements, as `offset + dot(index, strides)`. A move gives each the element of its number."""

    tiling: Tiling
    offset: int
    strides: Shape

    @classmethod
    def plain(cls, tiling: Tiling) -> "Side":
        return cls(tiling, 0, row_major(tiling.shape))

    @property
    def threads(self) -> Table:
        return weighted(layout_of(self.tiling).threads, self.strides)

    @property
    def registers(self) -> Table:
        return weighted(layout_of(self.tiling).registers, self.strides) + self.offset

    @property
    def end(self) -> int:
        return 1 + self.offset + sum(max(s, 0) * (n - 1) for s, n in zip(self.strides, self.tiling.shape, strict=True))

    def numbers(self) -> Table:
        """For each thread and register, and -1 for padding."""
        return np.where(is_real(self.tiling), self.threads[:, None] + self.registers, -1)


def sides_of(op: tile.ViewOp | tile.ConcatOp) -> tuple[tuple[Side, ...], Side]:
    target = tiling_of(op.result)
    if isinstance(op, tile.ConcatOp):
        strides, lengths = row_major(target.shape), [kir.shape_of(part)[op.axis] for part in op.operands]
        starts = (sum(lengths[:place]) * strides[op.axis] for place in range(len(lengths)))
        parts = zip(op.operands, starts, strict=True)
        return tuple(Side(tiling_of(part), start, strides) for part, start in parts), Side.plain(target)
    source = tiling_of(op.source)
    if isinstance(op, tile.TransposeOp | tile.ConvertOp) and len(source.shape) > 1 and source.shape[-1] % 32 == 0:
        # A longer row spreads a column over the banks.
        strides = row_major((*source.shape[:-1], source.shape[-1] + ALIGNMENT // dtype_of(op.result).size))
        order = op.numbers or range(len(strides))
        return (Side(source, 0, strides),), Side(target, 0, tuple(strides[axis] for axis in order))
    return (Side.plain(source),), Side(target, *op.strided())


@lru_cache(maxsize=256)
def _own_registers(sources: tuple[Side, ...], target: Side) -> tuple[int, ...] | None:
    """Which of the sources' registers each of the target's is, if that is the same in every thread."""
    held, wanted = np.concatenate([side.numbers() for side in sources], axis=1), target.numbers()
    # The first thread has the least padding.
    places = {number: place for place, number in enumerate(held[0].tolist())}
    found = [places.get(number, 0) for number in wanted[0].tolist()]
    return tuple(found) if ((held[:, found] == wanted) | (wanted < 0)).all() else None


def scratch_wanted(op: Operation, target: Target) -> int:
    """About how many bytes the op would use, if it had all that it could."""
    if not op.results or not kir.is_tile(op.results[0]) or (layout := tiling_of(op.results[0]).layout) is None:
        return 0
    size, least = dtype_of(op.results[0]).size, 1 << 10
    if isinstance(op, tile.ViewOp | tile.ConcatOp) and _own_registers(*sides_of(op)) is None:
        return max(least, size * max(side.end for side in sides_of(op)[0]))
    if isinstance(op, tile.ReduceOp | tile.ScanOp):
        warps = layout_of(tiling_of(op.source)).threads[shuffled_bits(target) :]
        parts = math.prod(digit.size for digit in warps if digit.axis in op.numbers)
        return 4 * least * (parts > 1) + size * parts * (parts > 1) * min(int(tiling_of(op.results[0])), least)
    return max(least, size * int(tiling_of(op.results[0]))) * isinstance(op, kir.AtomicOp) * bool(layout.threads)


def move(crew: Crew, fragments: Sequence[SSAValue], sources: tuple[Side, ...], target: Side) -> SSAValue:
    if (registers := _own_registers(sources, target)) is not None:
        return crew.b.pick(fragments, registers)
    return exchange(crew, fragments, sources, target)


def exchange(crew: Crew, fragments: Sequence[SSAValue], sources: Sequence[Side], target: Side) -> SSAValue:
    """Through scratch, in as many rounds as that takes. Only the owner of an element gives it."""
    b, dtype = crew.b, dtype_of(fragments[0])
    stored = U8 if dtype is BOOL else dtype
    end = round_up(max(side.end for side in sources), ALIGNMENT)
    room = min(crew.room(stored) // ALIGNMENT * ALIGNMENT, end)
    array = crew.array(stored, crew.scratch.start, room * stored.size)

    def places(side: Side, start: int, owner: SSAValue | None) -> tuple[Table, SSAValue, SSAValue | None, Mode] | None:
        """The registers that some thread moves in this round, with their indexes, mask and mode."""
        registers = side.registers - start
        run = longest_run(side.threads, registers, is_real(side.tiling), ALIGNMENT // stored.size)
        numbers = side.threads[:, None] + registers[::run]
        inside = (numbers >= 0) & (numbers < room) | (room == end)
        if not len(runs := np.flatnonzero(inside.any(axis=0))):
            return None
        index = crew.spread(crew.offset(layout_of(side.tiling).threads, side.strides), registers[::run][runs])
        in_round = None if inside[:, runs].all() else b.scalar("within", index, room)
        real = crew.real(side.tiling, run)
        mask = crew.both(real and b.pick([real], runs), in_round, owner)
        return (runs[:, None] * run + np.arange(run)).ravel(), index, mask, Mode(align=run * stored.size)

    count = layout_of(target.tiling).count
    result, is_known = b.const(0, stored, count), np.zeros(count, bool)
    for start in range(0, end, room):
        b.barrier()
        for fragment, side in zip(fragments, sources, strict=True):
            if found := places(side, start, crew.owns(layout_of(side.tiling))):
                moved, index, mask, mode = found
                b.store(array, [index], b.cast(b.pick([fragment], moved), stored), mask, mode)
        b.barrier()
        if found := places(target, start, None):
            moved, index, mask, mode = found
            part: SSAValue = b.access(kir.LoadOp, array, [index], (), mask, mode, len(moved)).results[0]
            if mask and is_known[moved].any():
                spread = np.arange(len(moved)) * (kir.lanes_of(mask) or 1) // len(moved)
                part = b.scalar("select", b.pick([mask], spread), part, b.pick([result], moved))
            lanes = np.arange(count)
            lanes[moved], is_known[moved] = count + np.arange(len(moved)), True
            result = part if len(moved) == count else b.pick([result, part], lanes)
    return b.cast(result, dtype)

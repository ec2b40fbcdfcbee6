"""Gives each stored tile an array, as a register allocator gives registers.

A copy, or a product and its accumulator, share one array unless both tiles are needed at once. So a carried tile is
updated in place wherever that is safe. Arrays that are never in use together overlap in the block's arena.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from xdsl.ir import Block, Operation, SSAValue

from ...core.dtypes import DType
from ...core.errors import UnsupportedError
from ...core.layouts import Shape
from ...core.targets import Target
from ...dialects import kir, tile
from ...dialects.locations import frames_of
from .fusion import Fusion, loops_between


@dataclass(eq=False)
class Home:
    dtype: DType
    shape: Shape
    first: int
    last: int
    """The times between which it is in use."""
    op: Operation
    """The line to blame for its size."""
    tiles: list[SSAValue] = field(default_factory=list)


class _Read(NamedTuple):
    time: int
    skipped: Sequence[range]
    """The times of branches that cannot lead to it."""


class Homes:
    def __init__(self, kernel: kir.KernelOp, fusion: Fusion) -> None:
        self.fusion, self._clock = fusion, 0
        self.starts: dict[Operation | Block, int] = {}
        self.ends: dict[Operation, int] = {}
        self._number(kernel.body)
        self._reads: dict[SSAValue, list[_Read]] = {}
        self._homes: dict[SSAValue, Home] = {}
        readers = [op for op in self.starts if isinstance(op, Operation) and not fusion.is_fused(op)]
        for op in readers:
            for source in fusion.reads(op):
                self._reads.setdefault(source, []).append(self._read(source, op))
        for op in readers:
            for value in (*(op.body.args if isinstance(op, kir.LoopOp) else ()), *op.results):
                if value in fusion.stored:
                    birth = self._birth(value)
                    last = max((read.time for read in self._reads.get(value, ())), default=birth)
                    self._homes[value] = Home(kir.dtype_of(value), kir.shape_of(value), birth, last, op, [value])
        for first, *others in fusion.webs:
            for other in others:
                self._merge(self[first], self[other])
        copies = [op for op in readers if isinstance(op, tile.ConvertOp | tile.MmaOp) and op.operands[-1] in self]
        for op in sorted(copies, key=lambda op: (_loop_depth(op), self.starts[op]), reverse=True):
            old, new = self[op.operands[-1]], self[op.result]
            if not any(self._clobbers(a, b) or self._clobbers(b, a) for a in old.tiles for b in new.tiles):
                self._merge(old, new)

    def __getitem__(self, value: SSAValue) -> Home:
        return self._homes[value]

    def __contains__(self, value: SSAValue) -> bool:
        return value in self._homes

    def temporary(self, op: Operation, dtype: DType, shape: Shape) -> Home:
        """For use within one op."""
        return Home(dtype, shape, self.starts[op], self.ends[op], op)

    def _number(self, block: Block) -> None:
        self.starts[block] = self._clock = self._clock + 1
        for op in block.ops:
            self.starts[op] = self._clock = self._clock + 1
            if isinstance(op, kir.IfOp | kir.LoopOp):
                for region in op.regions:
                    self._number(region.block)
                self._clock += 2
            self.ends[op] = self._clock

    def _birth(self, value: SSAValue) -> int:
        return self.starts[value.owner] if isinstance(value.owner, Block) else self.ends[value.owner]

    def _read(self, value: SSAValue, op: Operation) -> _Read:
        """A tile from outside a loop is needed until the last round is over."""
        time, skipped = self.starts[op], []
        if loops := loops_between(value, op):
            op, time = loops[-1], self.ends[loops[-1]] - 1
        while parent := op.parent_op():
            if isinstance(parent, kir.IfOp) and op.parent is parent.otherwise:
                skipped.append(range(self.starts[parent.then], self.starts[parent.otherwise]))
            op = parent
        return _Read(time, skipped)

    def _clobbers(self, new: SSAValue, old: SSAValue) -> bool:
        """Whether making one tile would overwrite another that is still needed."""
        time = self._birth(new)
        if time < self._birth(old):
            return False
        if isinstance(new.owner, Operation) and not self.fusion.reads(new.owner).get(old, True):
            return True
        return any(
            read.time > time and not any(time in branch for branch in read.skipped) for read in self._reads.get(old, ())
        )

    def _merge(self, kept: Home, other: Home) -> None:
        if kept is not other:
            kept.op = kept.op if kept.first < other.first else other.op
            kept.first, kept.last = min(kept.first, other.first), max(kept.last, other.last)
            kept.tiles += other.tiles
            self._homes |= dict.fromkeys(other.tiles, kept)


def _loop_depth(op: Operation) -> int:
    parent = op.parent_op()
    return 0 if parent is None else _loop_depth(parent) + isinstance(parent, kir.LoopOp)


Sizer = Callable[[Home, Shape], int]
"""The bytes that an array would take with that shape."""


def _pack(sizes: dict[Home, int]) -> tuple[dict[Home, int], int]:
    """Each array's offset, and the end of the last. The largest go first, each into the first gap that holds it."""
    offsets: dict[Home, int] = {}
    for home in sorted(sizes, key=lambda home: -sizes[home]):
        offset = 0
        rivals = [other for other in offsets if other.first <= home.last and home.first <= other.last]
        for rival in sorted(rivals, key=offsets.__getitem__):
            if offsets[rival] < offset + sizes[home]:
                offset = max(offset, offsets[rival] + sizes[rival])
        offsets[home] = offset
    return offsets, max((offsets[home] + sizes[home] for home in sizes), default=0)


def place(homes: Sequence[Home], size: Sizer, room: int, target: Target) -> dict[Home, int]:
    """Each array's offset in an arena of at most `room` bytes."""
    offsets, needed = _pack({home: size(home, home.shape) for home in homes})
    if needed <= room:
        return offsets
    largest = max(homes, key=lambda home: size(home, home.shape))
    smaller = next((shapes for shapes in _shrunk(homes, size) if _pack(_sizes(shapes, size))[1] <= room), None)
    remedy = "Make the shared arrays smaller."
    if smaller:
        remedy = f"Use smaller tiles: this one fits with the shape {smaller[largest]}, if the others shrink with it."
    raise UnsupportedError(
        f"a tile of the shape {largest.shape} does not fit: the tiles in use at once need {needed:,} bytes, "
        f"and {target.name} ({target.base_arch}) has {max(room, 0):,} for them",
        frames_of(largest.op),
        remedy,
    )


def _sizes(shapes: dict[Home, Shape], size: Sizer) -> dict[Home, int]:
    return {home: size(home, shape) for home, shape in shapes.items()}


def _shrunk(homes: Sequence[Home], size: Sizer) -> Iterator[dict[Home, Shape]]:
    """Ever smaller shapes. Equal lengths are taken to be one constant of the program, and so are halved together."""
    shapes = {home: home.shape for home in homes}
    while any(math.prod(shape) > 1 for shape in shapes.values()):
        largest = max(homes, key=lambda home: (math.prod(shapes[home]) > 1, size(home, shapes[home])))
        longest = max(shapes[largest])
        half = 1 << (longest - 1).bit_length() - 1
        shapes = {home: tuple(half if n == longest else n for n in shape) for home, shape in shapes.items()}
        yield shapes

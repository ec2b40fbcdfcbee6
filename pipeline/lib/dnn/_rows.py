"""Runs a function of whole rows, which lie along axis 1 of tensors with two axes or three.

A row that fits a tile is read once. A longer one is cut into parts: their statistics are measured, then merged, and a
last launch reads the row again.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Annotated, Any, ClassVar

import numpy as np

import ruda
from ruda import tile

from .._calls import Call, Shape
from .._types import DType, working
from ._arguments import aligned_empty, power_above, round_up

Tiles = tuple[Any, ...]


def widened(value: Any) -> Any:
    return value if value.dtype == np.float64 else value.astype(np.float32)


def row_sums(value: Any) -> Any:
    return value.sum(axis=1, keepdims=True)


@dataclass(frozen=True)
class Box:
    """A program's part of the rows."""

    origin: Shape
    shape: Shape

    def load(self, tensor: Any, fill: float = 0) -> Any:
        return widened(tile.load(tensor, self.origin, self.shape, fill))

    def by_row(self, tensor: Any) -> Any:
        """From a tensor that has one element for each row."""
        return tile.load(tensor, (self.origin[0], 0, *self.origin[2:]), (self.shape[0], 1, *self.shape[2:]))

    def by_place(self, vector: Any) -> Any:
        """From a vector that is as long as a row."""
        return self.along(widened(tile.load(vector, self.origin[1], self.shape[1])))

    @property
    def places(self) -> Any:
        return self.along(self.origin[1] + tile.arange(self.shape[1]))

    def along(self, vector: Any) -> Any:
        return vector[None] if len(self.shape) == 2 else vector[None, :, None]


class Function:
    """Subclasses are dataclasses of tensors and numbers, whose methods run in the kernels."""

    fills: ClassVar[tuple[float, ...]]
    """The statistics of a part with no elements."""
    has_exponentials: ClassVar[bool] = False

    def warps(self, box: Shape, words: int) -> int | None:
        """On the host. Along a middle axis, every thread that shares a sum has several to exchange."""
        return max(words // 2048, 1) if len(box) == 3 else 32 if words > 24576 else None

    def read(self, box: Box) -> Tiles:
        raise NotImplementedError

    def measure(self, box: Box, tiles: Tiles) -> Tiles:
        raise NotImplementedError

    def merge(self, parts: Tiles) -> Tiles:
        """The statistics of a row, from those of its parts, which lie along axis 1."""
        return tuple([row_sums(part) for part in parts])

    def finish(self, box: Box, tiles: Tiles, statistics: Tiles) -> Any:
        raise NotImplementedError

    def gather(self, box: Box, known: Any) -> tuple[Tiles, Tiles]:
        """The tiles, and the statistics of their rows: `known` has them if the rows are longer than the box."""
        tiles = self.read(box)
        return tiles, self.measure(box, tiles) if known is None else tuple([box.by_row(one) for one in known])


@dataclass(frozen=True)
class Sum(Function):
    x: Any
    fills = (0,)

    def read(self, box: Box) -> Tiles:
        return (box.load(self.x),)

    def measure(self, box: Box, tiles: Tiles) -> Tiles:
        return (row_sums(tiles[0]),)


@dataclass(frozen=True)
class _Merge(Function):
    function: Function
    parts: Tiles

    def read(self, box: Box) -> Tiles:
        return tuple([box.load(part, fill) for part, fill in zip(self.parts, self.function.fills, strict=True)])

    def measure(self, box: Box, tiles: Tiles) -> Tiles:
        return self.function.merge(tiles)


def _measure(function: Any, parts: Any, length: Annotated[int, ruda.Const]) -> None:
    (row, part, *inner), (rows, _, *across) = parts[0].origin, parts[0].shape
    box = Box((row, part * length, *inner), (rows, length, *across))
    for piece, statistic in zip(parts, function.measure(box, function.read(box)), strict=True):
        piece.store(statistic)


def _finish(function: Any, known: Any, out: Any) -> None:
    box = Box(out.origin, out.shape)
    out.store(function.finish(box, *function.gather(box, known)))


def as_rows(call: Call, tensor: ruda.Tensor, first: int, last: int) -> ruda.Tensor:
    """With the axes from `first` to `last` as its rows, and adjacent elements along its last axis."""
    shape = tensor.shape
    outer, length, inner = (math.prod(part) for part in (shape[:first], shape[first : last + 1], shape[last + 1 :]))
    found = call.reshape(tensor, (outer, length) if inner == 1 else (outer, length, inner))
    return found if found.strides[-1] == found.dtype.itemsize else call.dense(found)


def box_for(call: Call, shape: Shape, dtype: DType, held: int = 1) -> Shape:
    """`held` is how many tiles of that shape the function keeps at once."""
    return _box(shape[1:], 32 * call.capabilities.max_threads * 4 // working(dtype).itemsize // held)


@lru_cache(maxsize=1024)
def _box(shape: Shape, most: int) -> Shape:
    """For a shape without its first axis. Lengths come in four steps to a doubling, which bounds the compiles."""
    length = max(power_above(shape[0]), 8)
    if length > 512:
        length = round_up(shape[0], length // 8)
    if len(shape) == 1:
        return (power_above(4096 // length + 1) // 2 or 1, length) if length <= most else (1, min(most, 4096))
    across, most = max(power_above(shape[1]), 2), min(most, 8192)
    if length * min(across, 16) > most:
        return 1, most // min(across, 32), min(across, 32)
    across = min(across, max(power_above(2048 // length), 32 if length * 32 <= most else 16))
    return max(2048 // (length * across), 1), length, across


@cache
def kernel_for(body: Any, is_fast: bool, warps: int | None = None) -> Any:
    return ruda.kernel(fast_math=is_fast)(body).tuned(warps=warps)


def _kernel(body: Any, function: Function, box: Shape, dtype: DType) -> Any:
    # What `fast_math` loses in `exp` lies far below the rounding of 16 bits.
    is_fast = function.has_exponentials and dtype.itemsize == 2
    return kernel_for(body, is_fast, function.warps(box, math.prod(box) * working(dtype).itemsize // 4))


def measure(call: Call, function: Function, x: ruda.Tensor, held: int = 1, into: Sequence[Any] = ()) -> Tiles:
    """The statistics of rows like those of `x`, each in a tensor whose axis 1 has length 1."""
    step, shape, dtype = function, x.shape, working(x.dtype)
    while True:
        rows, length, *across = box_for(call, shape, dtype, held)
        shape = (shape[0], max(ruda.cdiv(shape[1], length), 1), *shape[2:])
        parts = (
            tuple(into) if into and shape[1] == 1 else tuple(aligned_empty(call, shape, dtype) for _ in function.fills)
        )
        kernel = _kernel(_measure, step, (rows, length, *across), x.dtype)
        kernel(step, tuple(ruda.partition(part, (rows, 1, *across)) for part in parts), length)
        if shape[1] == 1:
            return parts
        step, held = _Merge(function, parts), power_above(len(parts))


def apply(call: Call, function: Function, out: ruda.Tensor, held: int = 1, known: Tiles | None = None) -> None:
    if not out.size:
        return
    box = box_for(call, out.shape, out.dtype, held)
    if known is None and box[1] < out.shape[1]:
        known = measure(call, function, out, held)
    _kernel(_finish, function, box, out.dtype)(function, known, ruda.partition(out, box))


def add_up(call: Call, x: ruda.Tensor, out: ruda.Tensor) -> None:
    """The sum of a matrix's rows, in a vector."""
    rows = as_rows(call, x, 0, 0)
    measure(call, Sum(rows), rows, into=[out.reshape(1, 1, *rows.shape[2:])])

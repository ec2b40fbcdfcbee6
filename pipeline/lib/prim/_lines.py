"""Sees a tensor of any rank and strides as *lines* along one axis, and picks the tiles that walk them.

Kernels get three axes. They are (a, b, line) if a line's elements lie closest together, and otherwise (a, line, b).
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

import ruda
from ruda import tile

from .._calls import Call, Shape


@dataclass(frozen=True)
class Walk:
    """A tile, and the axis along which it steps."""

    shape: Shape
    axis: int

    @property
    def step(self) -> int:
        return self.shape[self.axis]

    @property
    def lines(self) -> Shape:
        """The shape of a tile with one element for each line, as (a, 1, b)."""
        return self.shape[0], 1, self.shape[3 - self.axis]

    def at(self, a: Any, place: Any, b: Any) -> Any:
        return (a, place, b) if self.axis == 1 else (a, b, place)

    def sizes(self, x: Any) -> Any:
        """As (a, line, b)."""
        return self.at(*x.shape)


def merged(lengths: Sequence[int], *strides: Sequence[int]) -> list[int]:
    """The lengths of the fewest axes that step through the same elements in the same order, by each of the strides."""
    found: list[int] = []
    for place, length in enumerate(lengths):
        if place and all(steps[place - 1] == steps[place] * length for steps in strides):
            found[-1] *= length
        else:
            found.append(length)
    return found


def outermost_first(shape: Shape, strides: Shape, axes: Sequence[int]) -> list[int]:
    """Without those of length 1."""
    return sorted((axis for axis in axes if shape[axis] != 1), key=lambda axis: -abs(strides[axis]))


@lru_cache(maxsize=1024)
def _arrangement(shape: Shape, axis: int, *strides: Shape) -> tuple[Shape | None, int, int, int] | None:
    """Any new order of the axes, then a, b and the lines' axis. The first strides decide, if the rest allow."""
    kept = outermost_first(shape, strides[0], [one for one in range(len(shape)) if one != axis])
    lengths = merged([shape[one] for one in kept], *([steps[one] for one in kept] for steps in strides))
    if len(lengths) > 2:
        return None
    a, b = (1, 1, *lengths)[-2:]
    units = [one for one in range(len(shape)) if one != axis and one not in kept]
    if not kept or (shape[axis] > 1 and abs(strides[0][axis]) < abs(strides[0][kept[-1]])):
        order, along = [*kept, axis], 2
    else:
        split = next(count for count in range(len(kept)) if math.prod(shape[one] for one in kept[:count]) == a)
        order, along = [*kept[:split], axis, *kept[split:]], 1
    return None if order == sorted(order) else (*units, *order), a, b, along


def lined(call: Call, axis: int, x: ruda.Tensor, *outs: ruda.Tensor) -> tuple[Any, ...]:
    """The lines' new axis, and each tensor with three. `outs` are row-major, and differ from `x` only along `axis`."""
    others = [out.strides for out in outs]
    if not (found := _arrangement(x.shape, axis, x.strides, *others)):
        found = _arrangement((x := call.dense(x)).shape, axis, x.strides, *others)
    assert found
    order, a, b, along = found
    views = (x, *outs) if order is None else (one.transpose(order) for one in (x, *outs))
    return along, *[view.reshape((a, -1, b) if along == 1 else (a, b, -1), copy=False) for view in views]


def _side(length: int, most: int) -> int:
    """One of a few sizes, so that few kernels are compiled."""
    return min(most, next((side for side in (1, 4, 16, 64, 256, 1024) if length <= side), most))


@lru_cache(maxsize=1024)
def walk_of(shape: Shape, axis: int, size: int, side_by_side: int) -> Walk:
    """With tiles of `size` elements. Where lines are what lies closest, a tile takes up to so many `side_by_side`."""
    a, n, b = Walk(shape, axis).at(*shape)
    if a == b == 1:
        return Walk(Walk(shape, axis).at(1, 256 if n <= 256 else size, 1), axis)
    if axis == 2:
        # A line takes up to four steps, so that less than half of what it reads is padding.
        step = size if n >= size else max(_side(n // 4 + 1, size), 4)
    else:
        room = size // _side(b, side_by_side)
        step = room if n >= room else max(_side(n // 4 + 1, room), 4)
    across = size // step if a == 1 else _side(b, size // step)
    return Walk((size // step // across, *((across, step) if axis == 2 else (step, across))), axis)


def partials(call: Call, shape: Shape, dtype: Any) -> ruda.Tensor:
    """Scratch for (a, chunk, b). Its rows are padded, since one unaligned tensor costs a launch its wide accesses."""
    run = max(16 // np.dtype(dtype).itemsize, 1)
    return call.empty((*shape[:2], ruda.cdiv(shape[2], run) * run), dtype)[:, :, : shape[2]]


@ruda.kernel
def _copy(x: Any, out: Any) -> None:
    out.store(tile.load(x, out.origin, out.shape))


def turn(x: ruda.Tensor, out: ruda.Tensor) -> None:
    """Copies (a, b, c), of which one tensor has neighbours along b and the other along c."""
    _, b, c = x.shape
    short = _side(min(b, c), 64)
    long = _side(max(b, c), 2048 // short)
    _copy(x, ruda.partition(out, (2048 // short // long, *((short, long) if b < c else (long, short)))))

"""The kernels of reductions. A program folds one chunk of some lines, and the chunks' results are folded in turn.

Nothing is atomic, and the chunks depend only on the layout and the device, so a float sum is the same in every run.
"""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

import ruda
from ruda import tile

from .._calls import Call
from .._types import BOOL, INTEGER, DType, category, working
from ._lines import Walk, partials, walk_of
from ._orders import Order, order_of
from ._serial import is_serial

TILE, CPU_TILE = 2048, 1024
MOST_ROUNDS = 64
"""The most elements that are added one after another. Above that a sum is a tree, whose error grows slowly."""
LEAST_ROUNDS = 8
"""A line with no more steps is not worth a second launch."""
PROGRAMS = 128
"""For each processor, so that the last few leave little of the device idle."""
BUSY = 8
"""The programs for each processor that make it needless to cut lines."""


@dataclass(frozen=True)
class Fold:
    combine: np.ufunc
    fill: Any
    """An element that changes no result."""
    work: Any
    """The type of the results."""
    through: Any = None
    """A type that each element is cast to first."""

    @property
    def nothing(self) -> Any:
        """What a scan starts from. Adding -0.0 keeps the sign of a zero."""
        return self.work(complex(-0.0, -0.0) if self.work in (ruda.c64, ruda.c128) else -0.0)

    def load(self, x: Any, origin: Any, shape: Any) -> Any:
        found = tile.load(x, origin, shape, fill=self.fill)
        return self.work(found if self.through is None else self.through(found))


@cache
def adding(source: DType, dtype: DType) -> Fold:
    """As NumPy adds in `dtype`, but that narrow floats are rounded only at the end."""
    if category(dtype) == BOOL:
        return Fold(np.maximum, 0, ruda.u8, ruda.bool_)
    return Fold(np.add, 0, working(dtype).type, None if source == dtype else dtype.type)


@cache
def extreme(dtype: DType, greatest: bool) -> Fold:
    ends = (np.iinfo(dtype).max, np.iinfo(dtype).min) if category(dtype) == INTEGER else (np.inf, -np.inf)
    return Fold(np.maximum if greatest else np.minimum, ends[greatest], working(dtype).type)


@ruda.kernel
def _fold(x: Any, out: Any, rounds: int, walk: ruda.Const, fold: ruda.Const) -> None:
    a, chunk, b = out.origin
    first = chunk * rounds * walk.step
    total = tile.full(walk.shape, fold.work(fold.fill))
    for place in range(first, min(first + rounds * walk.step, x.shape[walk.axis]), walk.step):
        total = fold.combine(total, fold.load(x, walk.at(a, place, b), walk.shape))
    out.store(fold.combine.reduce(total, walk.axis).reshape(out.shape))


@ruda.kernel
def _find(x: Any, places: Any, keys: Any, out: Any, rounds: int, walk: ruda.Const, order: ruda.Const) -> None:
    """The first place of a chunk's least key, and that key. If `x` holds keys of chunks, `places` has their places."""
    a, chunk, b = out.origin
    first = chunk * rounds * walk.step
    best, offset = tile.full(walk.shape, order.word(order.last_key)), tile.zeros(walk.shape, ruda.i32)
    for place in range(first, min(first + rounds * walk.step, x.shape[walk.axis]), walk.step):
        key = order.key(tile.load(x, walk.at(a, place, b), walk.shape, fill=order.last))
        best, offset = np.minimum(key, best), np.where(key < best, ruda.i32(place - first), offset)
    least = best.min(walk.axis, keepdims=True)
    offset += tile.arange(walk.step).reshape(walk.at(1, walk.step, 1))
    found = first + ruda.i64(np.where(best == least, offset, 2**31 - 1).min(walk.axis).reshape(out.shape))
    if places is not None:
        rows, _, columns = out.shape
        found = tile.gather(places, (a + tile.arange(rows)[:, None, None], found, b + tile.arange(columns)))
    out.store(found)
    if keys is not None:
        keys.store(least.reshape(out.shape))


def tile_size(call: Call, source: Any, work: Any) -> int:
    """Each thread has several wide loads in flight, in few registers."""
    return CPU_TILE if is_serial(call) else 2 * TILE if source.itemsize < np.dtype(work).itemsize <= 4 else TILE


def walk_for(call: Call, x: ruda.Tensor, axis: int, work: Any) -> Walk:
    if is_serial(call) and axis == 1 and x.shape[2] >= CPU_TILE:
        # A core fetches ahead only along runs of several KiB.
        return walk_of(x.shape, axis, 4 * CPU_TILE, CPU_TILE)
    return walk_of(x.shape, axis, tile_size(call, x.dtype, work), 128)


def chunks_of(call: Call, x: ruda.Tensor, walk: Walk) -> tuple[int, int]:
    """The steps in a chunk, and the chunks in a line."""
    a, steps, b = map(ruda.cdiv, walk.sizes(x), walk.sizes(walk))
    if steps <= LEAST_ROUNDS or (steps <= MOST_ROUNDS and a * b >= BUSY * call.capabilities.processors):
        return steps, 1
    # A small array's time is that of one program, so its chunks are shorter still.
    tiles = a * steps * b // call.capabilities.processors
    rounds = min(max(tiles // PROGRAMS, min(tiles // BUSY, LEAST_ROUNDS), 1), MOST_ROUNDS)
    return rounds, ruda.cdiv(steps, rounds)


def _by_line(out: ruda.Tensor, axis: int) -> ruda.Tensor:
    return out if axis == 1 else out.transpose(0, 2, 1)


def fold_chunks(x: ruda.Tensor, out: ruda.Tensor, rounds: int, walk: Walk, fold: Fold) -> None:
    _fold(x, ruda.partition(out, walk.lines), rounds, walk, fold)


def fold_lines(call: Call, axis: int, x: ruda.Tensor, out: ruda.Tensor, fold: Fold) -> None:
    """Of tensors from `lined`, which are not empty."""
    out, walk = _by_line(out, axis), walk_for(call, x, axis, fold.work)
    rounds, chunks = chunks_of(call, x, walk)
    if chunks == 1:
        return fold_chunks(x, out, rounds, walk, fold)
    fold_chunks(x, parts := partials(call, (len(out), chunks, out.shape[2]), fold.work), rounds, walk, fold)
    return fold_lines(call, 1, parts, out, of_results(fold))


@cache
def of_results(fold: Fold) -> Fold:
    return Fold(fold.combine, fold.fill, fold.work)


def find_in_lines(call: Call, axis: int, x: ruda.Tensor, out: ruda.Tensor, order: Order, places: Any = None) -> None:
    """Where each line's least key first stands."""
    out, walk = _by_line(out, axis), walk_for(call, x, axis, order.word)
    rounds, chunks = chunks_of(call, x, walk)
    if chunks == 1:
        _find(x, places, None, ruda.partition(out, walk.lines), rounds, walk, order)
        return
    keys, found = (partials(call, (len(out), chunks, out.shape[2]), dtype) for dtype in (order.word, ruda.i64))
    _find(x, places, ruda.partition(keys, walk.lines), ruda.partition(found, walk.lines), rounds, walk, order)
    find_in_lines(call, 1, keys, out, order_of(keys.dtype), found)

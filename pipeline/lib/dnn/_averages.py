"""What both kinds of attention share: a running average of values, and a launch that can cut the keys into parts."""

import math
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np

import ruda
from ruda import tile

from .._calls import Call, Shape
from .._types import DType, working
from ._arguments import aligned_empty, power_above, round_up
from ._rows import row_sums
from ._softmax import shift_for

ASYNCHRONOUS = "wgmma", "mma.sync"
"""The instructions whose factors are copied straight to shared memory, and so take no registers."""

WIDEST = 256
"""Of a tile of queries or values. Wider heads are taken in slices."""


@dataclass(frozen=True)
class Average:
    """Of the values seen so far: each query's top score, its weights' total, and their weighted sums."""

    top: Any
    total: Any
    sums: Any

    @staticmethod
    def start(rows: int, width: int, dtype: Any) -> "Average":
        dtype = np.float64 if dtype == np.float64 else np.float32
        top = tile.full((rows, 1), -np.inf, dtype)
        return Average(top, np.zeros_like(top), tile.zeros((rows, width), dtype))

    def including(self, scores: Any, values: Any) -> "Average":
        top = np.maximum(self.top, scores.max(axis=1, keepdims=True))
        weights, decay = np.exp(scores - shift_for(top)), np.exp(self.top - shift_for(top))
        total = self.total * decay + row_sums(weights)
        return Average(top, total, self.sums * decay + weights.astype(values.dtype) @ values)

    def store(self, out: Any, parts: Any) -> None:
        """With `parts`, as one of several that `_join` will weigh."""
        if parts is None:
            out.store(self.sums * _reciprocal(self.total))
        else:
            out.store(self.sums)
            parts[0].store(self.top)
            parts[1].store(self.total)


def _reciprocal(total: Any) -> Any:
    """A query that sees no key gives zeros."""
    return np.where(total == 0, 0, 1 / total)


@ruda.kernel
def _join(sums: Any, tops: Any, totals: Any, out: Any, count: Annotated[int, ruda.Const]) -> None:
    (row, column), width = out.origin, out.shape[1]
    tops, totals = tile.load(tops, (0, row, 0), (count, 1, 1), -np.inf), tile.load(totals, (0, row, 0), (count, 1, 1))
    decay = np.exp(tops - shift_for(tops.max()))
    shares = decay * _reciprocal((decay * totals).sum())
    out.store((shares * tile.load(sums, (0, row, column), (count, 1, width))).sum(axis=0))


def launch(call: Call, kernel: Any, out: ruda.Tensor, piece: Shape, splits: int, *arguments: Any) -> None:
    """Each piece of `out`, which is row-major, gets so many programs. A new first axis counts several."""
    piece = (1,) * (out.ndim - 2) + piece
    if splits == 1:
        kernel(ruda.partition(out, piece), None, *arguments)
        return
    dtype, rows, width = working(out.dtype), math.prod(out.shape[:-1]), out.shape[-1]
    sums = call.empty((splits, *out.shape), dtype)
    tops, totals = (aligned_empty(call, (splits, rows, 1), dtype) for _ in range(2))
    parts = tuple(ruda.partition(one.reshape(*sums.shape[:-1], 1), (1, *piece[:-1], 1)) for one in (tops, totals))
    kernel(ruda.partition(sums, (1, *piece)), parts, *arguments)
    count = max(power_above(splits), 8)
    pieces = ruda.partition(out.reshape(rows, width), (1, min(power_above(width), 4096 // count)))
    _join(sums.reshape(splits, rows, width), tops, totals, pieces, count)


def head_size(size: int, most: int = WIDEST) -> int:
    return min(round_up(max(size, 1), 16 if size <= 32 else 32 if size <= 128 else 64), most)


def instruction_for(call: Call, dtype: DType) -> str | None:
    """The best that multiplies these. Those for f32 would round it."""
    usable = (name for name, types in call.capabilities.matrix.items() if dtype.type in types)
    return next(usable, None) if dtype.itemsize == 2 else None

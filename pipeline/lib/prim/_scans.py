"""`cumsum`. Where lines are many, a program walks whole ones. Long lines are cut into chunks."""

from typing import Any

import numpy as np

import ruda
from ruda import tile

from .._calls import Call
from ._folds import Fold, adding, chunks_of, fold_chunks, of_results, walk_for
from ._lines import lined, partials
from ._reductions import along, plain, sums_output
from ._sweeps import can_sweep, sweep

ROUNDS = 8
"""The steps in a chunk of a line that takes two passes."""


@ruda.planned
def cumsum(a: Any, axis: int | None = None, dtype: Any = None, out: Any = None) -> Any:
    """`numpy.cumsum`. Floats are added in at least 32 bits, and in the same order in every run."""
    call = Call("cumsum", a, out=out)
    x, axis = along(call, call.tensors[0], axis)
    y, adds_in = sums_output(call, x.shape, x.dtype, dtype)
    if x.size:
        x = plain(x)
        axis, x, y = lined(call, axis, x, y)
        scan_lines(call, axis, x, y, adding(x.dtype, adds_in))
    return call.result()


@ruda.kernel
def _scan(x: Any, before: Any, out: Any, walk: ruda.Const, fold: ruda.Const) -> None:
    """`before` has the running totals of the chunks, if there are any."""
    (a, first, b), ends = walk.at(*out.origin), walk.at(*walk.lines)
    carry = tile.full(ends, fold.nothing)
    if before is not None and first > 0:
        carry = tile.load(before, (a, out.index[walk.axis] - 1, b), walk.lines).reshape(ends)
    for place in range(0, out.view.shape[walk.axis], walk.step):
        part = fold.load(x, walk.at(a, first + place, b), walk.shape)
        tile.store(out, walk.at(0, place, 0), fold.combine(carry, fold.combine.accumulate(part, walk.axis, fold.work)))
        carry = fold.combine(carry, fold.combine.reduce(part, walk.axis, fold.work, keepdims=True))


def scan_lines(call: Call, axis: int, x: ruda.Tensor, out: ruda.Tensor, fold: Fold) -> None:
    """Of tensors from `lined`, which are not empty."""
    walk = walk_for(call, x, axis, fold.work)
    rows, _, columns = walk.lines
    if chunks_of(call, x, walk)[1] == 1:
        _scan(x, None, ruda.partition(out, walk.at(rows, None, columns)), walk, fold)
        return
    if axis == 2 and len(x) == 1 and can_sweep(call, x.shape[2], fold):
        sweep(call, x[0], out[0], fold)
        return
    shape = len(x), ruda.cdiv(x.shape[axis], ROUNDS * walk.step), x.shape[3 - axis]
    totals, before = (partials(call, shape, fold.work) for _ in range(2))
    fold_chunks(x, totals, ROUNDS, walk, fold)
    scan_lines(call, 1, totals, before, of_results(fold))
    _scan(x, before, ruda.partition(out, walk.at(rows, ROUNDS * walk.step, columns)), walk, fold)


def running_totals(call: Call, x: ruda.Tensor, dtype: Any) -> ruda.Tensor:
    """Along the rows of a matrix."""
    out = call.empty(x.shape, dtype)
    scan_lines(call, 2, x[None], out[None], adding(x.dtype, np.dtype(dtype)))
    return out

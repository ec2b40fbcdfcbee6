"""`cumsum`. Where lines are many, a program walks whole ones. Long lines are cut into chunks."""

from typing import Any

import numpy as np

import ruda
from ruda import tile

from .._calls import Call
from ._folds import Fold, adding, chunks_of, fold_chunks, of_results, tile_size
from ._lines import lined, partials, walk_for
from ._reductions import along, plain, sums_output

ROUNDS = 8
"""The steps in a chunk of a line that takes two passes."""
SWEEP, FAN_BITS, LEVELS, SPAN, WARPS = True, 7, 3, 8192, 4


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


def _nothing(fold: Fold) -> Any:
    """Adding -0.0 keeps the sign of a zero."""
    return fold.work(complex(-0.0, -0.0) if fold.work in (ruda.c64, ruda.c128) else -0.0)


@ruda.kernel
def _scan(x: Any, before: Any, out: Any, walk: ruda.Const, fold: ruda.Const) -> None:
    """`before` has the running totals of the chunks, if there are any."""
    (a, first, b), ends = walk.at(*out.origin), walk.at(*walk.lines)
    carry = tile.full(ends, _nothing(fold))
    if before is not None and first > 0:
        carry = tile.load(before, (a, out.index[walk.axis] - 1, b), walk.lines).reshape(ends)
    for place in range(0, out.view.shape[walk.axis], walk.step):
        part = fold.load(x, walk.at(a, first + place, b), walk.shape)
        tile.store(out, walk.at(0, place, 0), fold.combine(carry, fold.combine.accumulate(part, walk.axis, fold.work)))
        carry = fold.combine(carry, fold.combine.reduce(part, walk.axis, fold.work, keepdims=True))


def _post(board: Any, number: Any, total: Any) -> None:
    """Each 32 bits share a word with a flag, so a reader needs no order among its loads."""
    bits = ruda.u64(ruda.bitcast(total, ruda.u32 if total.dtype.itemsize == 4 else ruda.u64))
    for half in ruda.unroll(range(total.dtype.itemsize // 4)):
        ruda.atomic.store(board, (number, half), bits >> 32 * half | 1 << 32)


def _posted(board: Any, numbers: Any, wanted: Any, nothing: Any) -> Any:
    """Waits for those totals, and adds them up."""
    halves = range(nothing.dtype.itemsize // 4)
    while True:
        words = [ruda.atomic.load(board, (numbers, half), mask=wanted) for half in halves]
        if not (wanted & ((words[0] == 0) | (words[-1] == 0))).any():
            break
    bits = ruda.u32(words[0]) if len(halves) == 1 else words[1] << 32 | ruda.u32(words[0])
    return np.where(wanted, ruda.bitcast(bits, nothing.dtype), nothing).sum(dtype=nothing.dtype)


@ruda.kernel
def _sweep(
    x: Any,
    out: Any,
    tickets: Any,
    board: Any,
    span: ruda.Const,
    fold: ruda.Const,
    FAN_BITS: ruda.Const,
    LEVELS: ruda.Const,
) -> None:
    """A program scans one part of a row, and the parts are the leaves of a tree. Each posts the total of the highest
    node that ends with it, and adds those of its own and its ancestors' elder siblings.

    So the order of additions never depends on timing, and no chain of waits is longer than the tree is high.
    """
    number = ruda.atomic.add(tickets, 0, 1)
    row, part = divmod(number, ruda.cdiv(x.shape[1], span))
    own = fold.load(x, (row, part * span), (1, span))
    shift, sibling = FAN_BITS * ruda.i32(tile.arange(LEVELS))[:, None], ruda.i32(tile.arange(1 << FAN_BITS))
    age = part >> shift & (1 << FAN_BITS) - 1
    numbers = number - part + (((part >> shift) - age + sibling + 1) << shift) - 1
    total, nothing = own.sum(dtype=fold.work), _nothing(fold)
    if (part + 1) % (1 << FAN_BITS) == 0:
        ends_here = (part + 1) & (1 << shift + FAN_BITS) - 1 == 0
        total += _posted(board, numbers, (sibling < age) & ends_here, nothing)
    _post(board, number, total)
    sums = own.cumsum(1, fold.work)
    tile.store(out, (row, part * span), _posted(board, numbers, sibling < age, nothing) + sums)


def _can_sweep(call: Call, x: ruda.Tensor, fold: Fold) -> bool:
    can = call.capabilities
    is_worth_it = can.device != "cpu" and fold.combine is np.add and np.dtype(fold.work).kind != "c"
    return (
        can.forward_progress and ruda.u64 in can.atomics["load"] and is_worth_it and np.dtype(fold.work).itemsize >= 4
    )


def scan_lines(call: Call, axis: int, x: ruda.Tensor, out: ruda.Tensor, fold: Fold) -> None:
    """Of tensors from `lined`, which are not empty."""
    walk = walk_for(x.shape, axis, tile_size(call, x.dtype, fold.work))
    rows, _, columns = walk.lines
    if chunks_of(call, x, walk)[1] == 1:
        _scan(x, None, ruda.partition(out, walk.at(rows, None, columns)), walk, fold)
        return
    if SWEEP and axis == 2 and len(x) == 1 and _can_sweep(call, x, fold):
        words = np.dtype(fold.work).itemsize // 4
        count = x.shape[1] * ruda.cdiv(x.shape[2], span := SPAN // words)
        board = call.zeros((count + 1, 2), ruda.u64)
        _sweep.tuned(warps=WARPS)[count, None](
            x[0], out[0], board[count].view(ruda.i32), board[:count], span, fold, FAN_BITS, LEVELS
        )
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

"""Scans long rows in one pass, on a device whose programs may wait for those that have started.

A program scans one *part* of a row, and the parts are the leaves of a tree. Each posts the total of the highest node
that ends with it, and adds up the elder siblings of itself and of its ancestors. So the order of additions never
depends on timing, and no chain of waits is longer than the tree is high.
"""

from typing import Any

import numpy as np

import ruda
from ruda import tile

from .._calls import Call
from ._folds import Fold
from ._serial import is_serial

PART_BYTES, WARPS = 48 << 10, 4
FAN_BITS, LEVELS = 7, 3
_TYPES = ruda.f32, ruda.f64, ruda.i32, ruda.i64, ruda.u32, ruda.u64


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
def _sweep(x: Any, out: Any, tickets: Any, board: Any, span: ruda.Const, fold: ruda.Const) -> None:
    # Blocks may start in any order, so a ticket makes sure that all earlier parts have started.
    number = ruda.atomic.add(tickets, 0, 1)
    row, part = divmod(number, ruda.cdiv(x.shape[1], span))
    own = fold.load(x, (row, part * span), (1, span))
    shift, sibling = FAN_BITS * tile.arange(LEVELS)[:, None], tile.arange(1 << FAN_BITS)
    node = ruda.i32(part) >> shift
    age = node & (1 << FAN_BITS) - 1
    numbers = number - part + ((node - age + sibling + 1) << shift) - 1
    total, nothing = own.sum(dtype=fold.work), fold.nothing
    if (part + 1) % (1 << FAN_BITS) == 0:
        ends_here = ruda.i32(part + 1) & (1 << shift + FAN_BITS) - 1 == 0
        total += _posted(board, numbers, (sibling < age) & ends_here, nothing)
    _post(board, number, total)
    sums = own.cumsum(1, fold.work)
    tile.store(out, (row, part * span), _posted(board, numbers, sibling < age, nothing) + sums)


def can_sweep(call: Call, length: int, fold: Fold) -> bool:
    can, fits = call.capabilities, length * np.dtype(fold.work).itemsize <= PART_BYTES << FAN_BITS * LEVELS
    return (
        can.forward_progress
        and ruda.u64 in can.atomics["load"]
        and fold.work in _TYPES
        and fits
        and not is_serial(call)
    )


def sweep(call: Call, x: ruda.Tensor, out: ruda.Tensor, fold: Fold) -> None:
    span = PART_BYTES // np.dtype(fold.work).itemsize
    count = len(x) * ruda.cdiv(x.shape[1], span)
    board = call.zeros((count + 1, 2), ruda.u64)
    _sweep.tuned(warps=WARPS)[count, None](x, out, board[count].view(ruda.i32), board[:count], span, fold)

"""The schedules of a CPU, whose cores need no atomics and are quickest each on a long part by itself.

The radix sort also serves a GPU with no warp operations.
"""

from typing import Any

import numpy as np

import ruda

from .._calls import Call
from ._orders import Order

PART = 1 << 16
NETWORKS = 16, 128, 2048
"""The longest rows of each sorting network."""


def is_serial(call: Call) -> bool:
    return call.capabilities.device == "cpu"


def _part(n: Any, size: Any) -> range:
    return range(ruda.block_idx.x * size, min((ruda.block_idx.x + 1) * size, n))


@ruda.kernel
def count_digits(x: Any, counts: Any, shift: int, order: ruda.Const) -> None:
    row, own = ruda.block_idx.y, ruda.local(256, ruda.i32)
    for i in _part(x.shape[1], PART):
        own[order.digit(x[row, i], shift, 256)] += 1
    for digit in range(256):
        counts[row, digit, ruda.block_idx.x] = own[digit]


@ruda.kernel
def move(x: Any, places: Any, x_out: Any, places_out: Any, ends: Any, shift: int, order: ruda.Const) -> None:
    row, ranks = ruda.block_idx.y, ruda.local(256, ends.dtype)
    for digit in range(256):
        if (index := digit * ruda.grid_dim.x + ruda.block_idx.x) > 0:
            ranks[digit] = ends[row, index - 1]
    for i in _part(x.shape[1], PART):
        digit = order.digit(bits := x[row, i], shift, 256)
        rank = ranks[digit]
        ranks[digit] = rank + 1
        # A rank counts the keys that come earlier, so each is used once and lies inside the row.
        with ruda.unsafe(check_bounds=False):
            if x_out is not None:
                x_out[row, rank] = bits
            if places_out is not None:
                places_out[row, rank] = i if places is None else places[row, i]


@ruda.kernel
def _network(x: Any, names: Any, values: Any, places: Any, most: ruda.Const, order: ruda.Const) -> None:
    """Batcher's merge exchange. Every row takes the same steps, so rows share vectors."""
    row, n = ruda.position(), x.shape[1]
    assert n <= most
    keys, columns = ruda.local(most, order.word), ruda.local(most, ruda.i32)
    for i in range(n):
        keys[i], columns[i] = order.key(x[row, i]), i
    top = 1 << max(n - 1, 1).bit_length() - 1
    bit = top
    while bit:
        reach, side, gap = top, 0, bit
        while gap:
            for first in range(side, n - gap, 2 * bit):
                for i in range(first, min(first + bit, n - gap)):
                    low, high = i & most - 1, i + gap & most - 1
                    one, other = (keys[low], columns[low]), (keys[high], columns[high])
                    swaps = (other[0] < one[0]) | ((other[0] == one[0]) & (other[1] < one[1]))
                    (keys[low], columns[low]), (keys[high], columns[high]) = (other, one) if swaps else (one, other)
            reach, side, gap = reach >> 1, bit, reach - bit
        bit >>= 1
    for rank in range((places if values is None else values).shape[1]):
        column = columns[rank]
        if values is not None:
            values[row, rank] = x[row, column]
        if places is not None:
            places[row, rank] = column if names is None else names[row, column]


def network_sort(x: ruda.Tensor, names: Any, values: Any, places: Any, order: Order) -> None:
    _network.over(len(x))(x, names, values, places, next(most for most in NETWORKS if x.shape[1] <= most), order)


@ruda.kernel
def tally(bins: Any, weights: Any, totals: Any, size: int) -> None:
    own = totals[ruda.block_idx.x]
    for i in _part(len(bins), size):
        own[bins[i]] += 1 if weights is None else np.float64(weights[i])


@ruda.kernel
def keep(condition: Any, ends: Any, x: Any, out: Any, piece: int) -> None:
    """With no branch on the condition, what is dropped is written too, and then overwritten."""
    number = ruda.block_idx.x
    rank, end = ends[number - 1] if number else 0, ends[number]
    for i in _part(len(condition), piece):
        if rank < end:
            # `ends` rises, so the pieces' ranks lie apart.
            with ruda.unsafe():
                out[rank] = i if x is None else x[i]
        rank += condition[i] != 0

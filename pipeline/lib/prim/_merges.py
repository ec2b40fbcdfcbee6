"""Sorts rows that fit in shared memory, several to a block. Each thread sorts a few keys, and then runs are merged."""

from typing import Any

import ruda

from .._calls import Call
from ._orders import Order

ITEMS = 8
"""The keys that a thread holds."""
BLOCKS = 256, 512, 1024


def _slot(place: Any) -> Any:
    """Places wrap, for the threads past the last row. A gap after every 32 spreads threads' runs over the banks."""
    place &= ruda.block_dim.x * ITEMS - 1
    return place + (place >> 5)


def _split(keys: Any, left: Any, right: Any, end: Any, count: Any) -> Any:
    """How many of the first `count` that merging two neighbouring runs gives come from the left one."""
    low, high = max(count - (end - right), 0), min(count, right - left)
    while low < high:
        middle = (low + high) >> 1
        if keys[_slot(left + middle)] <= keys[_slot(right + count - 1 - middle)]:
            low = middle + 1
        else:
            high = middle
    return low


@ruda.kernel
def _sort(x: Any, names: Any, values: Any, places: Any, team: int, order: ruda.Const) -> None:
    """A `team` of threads takes each row. The results may be shorter than it, and either may be None."""
    assert 0 < team <= ruda.block_dim.x
    t, threads = ruda.thread_idx.x, ruda.block_dim.x
    keys = ruda.shared(threads * ITEMS * 33 // 32, order.word)
    columns = ruda.shared(threads * ITEMS * 33 // 32, ruda.i32)
    number, member = divmod(t, team)
    row = ruda.block_idx.x * (threads // team) + number
    has_row = number < threads // team and row < len(x)
    start, end, first = ruda.i32(number * team * ITEMS), ruda.i32((number + 1) * team * ITEMS), ruda.i32(member * ITEMS)

    own = [(order.word(order.last_key), first + i) for i in range(ITEMS)]
    for i in ruda.unroll(range(ITEMS)):
        inside = has_row and member * ITEMS + i < x.shape[1]
        own[i] = order.key(x[row, member * ITEMS + i] if inside else order.last), first + i
    # Only neighbours change places, which keeps equal keys in order.
    for turn in ruda.unroll(range(ITEMS)):
        for i in ruda.unroll(range(turn % 2, ITEMS - 1, 2)):
            own[i], own[i + 1] = (own[i + 1], own[i]) if own[i + 1][0] < own[i][0] else (own[i], own[i + 1])

    run = 1
    while True:
        for i in ruda.unroll(range(ITEMS)):
            keys[_slot(t * ITEMS + i)], columns[_slot(t * ITEMS + i)] = own[i]
        ruda.barrier()
        if run >= team:
            break
        length = ruda.i32(run * ITEMS)
        count = first & (2 * length - 1)
        left = start + first - count
        left_end, right_end = min(left + length, end), min(left + 2 * length, end)
        taken = _split(keys, left, left_end, right_end, count)
        left, right = left + taken, left_end + count - taken
        left_key, right_key = keys[_slot(left)], keys[_slot(right)]
        for i in ruda.unroll(range(ITEMS)):
            is_left = (right >= right_end) | ((left < left_end) & (left_key <= right_key))
            place = left if is_left else right
            own[i], following = (left_key if is_left else right_key, columns[_slot(place)]), keys[_slot(place + 1)]
            left, right = left + is_left, right + (not is_left)
            left_key, right_key = (following, right_key) if is_left else (left_key, following)
        ruda.barrier()
        run *= 2

    for i in ruda.unroll(range(ITEMS)):
        if has_row and (rank := i * team + member) < (places if values is None else values).shape[1]:
            column = columns[_slot(start + rank)]
            if values is not None:
                values[row, rank] = x[row, column]
            if places is not None:
                places[row, rank] = column if names is None else names[row, column]


def longest_row(call: Call, order: Order) -> int:
    can, each = call.capabilities, ITEMS * (max(order.width // 8, 4) + 4) * 33 // 32
    return ITEMS * min(1 << (can.max_shared_bytes // each).bit_length() - 1, can.max_threads, BLOCKS[-1])


def merge_sort(call: Call, x: ruda.Tensor, names: Any, values: Any, places: Any, order: Order) -> None:
    team = ruda.cdiv(x.shape[1], ITEMS)
    threads = min(next(one for one in BLOCKS if one >= team), longest_row(call, order) // ITEMS)
    _sort[ruda.cdiv(len(x), threads // team), threads](x, names, values, places, team, order)

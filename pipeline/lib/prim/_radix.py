"""Sorts long rows by one digit of their keys at a time, from the lowest. A block moves one *part* of a row.

It must know how many keys of each digit the parts before it have. Where blocks may wait, it learns that from them as it
goes, in one sweep. Elsewhere a first kernel counts them.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

import ruda
from ruda import tile

from .._calls import Call
from . import _serial
from ._orders import Order
from ._scans import running_totals

BLOCKS = (512, 16), (256, 16), (256, 8), (256, 4)
"""Threads, and the keys that each holds. A large part writes each digit's keys in long runs."""
REACH = 4
"""The earlier parts that a thread asks at once."""
NARROW = 2**31 - 2**16
"""Shorter rows, with their padding, are counted in 32 bits."""
COUNTED = 8
"""The keys that a thread loads at once to count them."""


def _keys(x: Any, row: Any, first: Any, step: int, items: int, order: Order) -> Any:
    return [x[row, first + i * step] if first + i * step < x.shape[1] else order.bits(order.last) for i in range(items)]


@ruda.kernel
def _count_parts(x: Any, counts: Any, shift: int, order: ruda.Const, radix: ruda.Const, items: ruda.Const) -> None:
    """`counts` is (row, digit, part)."""
    t, threads = ruda.thread_idx.x, ruda.block_dim.x
    part, row = ruda.block_idx.x, ruda.block_idx.y
    own = ruda.shared(radix, ruda.i32)
    if t < radix:
        own[t] = 0
    ruda.barrier()
    first = part * threads * items + t
    for i, bits in enumerate(_keys(x, row, first, threads, items, order)):
        ruda.atomic.add(own, order.digit(bits, shift, radix), 1, mask=first + i * threads < x.shape[1])
    ruda.barrier()
    if t < radix:
        counts[row, t, part] = own[t]


@ruda.kernel
def _count_rows(x: Any, counts: Any, order: ruda.Const, digit_bits: ruda.Const) -> None:
    """`counts` is (row, pass, digit), and starts as zeros."""
    t, threads, row = ruda.thread_idx.x, ruda.block_dim.x, ruda.block_idx.y
    radix, passes = 1 << digit_bits, ruda.cdiv(order.width, digit_bits)
    own = ruda.shared((passes, radix), ruda.i32)
    for turn in ruda.unroll(range(passes)):
        own[turn, t] = 0
    ruda.barrier()
    for first in range(ruda.block_idx.x * threads * COUNTED + t, x.shape[1], ruda.grid_dim.x * threads * COUNTED):
        for i, bits in enumerate(_keys(x, row, first, threads, COUNTED, order)):
            if first + i * threads < x.shape[1]:
                for turn in ruda.unroll(range(passes)):
                    ruda.atomic.add(own, (turn, order.digit(bits, turn * digit_bits, radix)), 1)
    ruda.barrier()
    for turn in ruda.unroll(range(passes)):
        ruda.atomic.add(counts, (row, turn, t), own[turn, t])


def _peers(digit: Any, radix: int, one: Any) -> Any:
    """The lanes with the same digit. A vote for each bit is quicker than `ruda.warp.match` when most differ."""
    lanes = ruda.u32 if ruda.warp.size <= 32 else ruda.u64
    others = lanes(0)
    for bit in range(radix.bit_length() - 1):
        has_it = digit & one << bit != 0
        voted = lanes(ruda.warp.ballot(has_it))
        others |= ~voted if has_it else voted
    return ~others & lanes((1 << ruda.warp.size) - 1)


def _claim(slots: Any, warp: Any, digit: Any, peers: Any) -> Any:
    """The next slots for their digits go to a warp's lanes in order. The last lane of each digit claims for all."""
    one = type(peers)(1)
    earlier, last = ruda.i32((peers & (one << ruda.warp.lane) - one).bit_count()), peers.bit_length() - 1
    first = ruda.atomic.add(slots, (warp, digit), earlier + 1, mask=ruda.warp.lane == last)
    return ruda.warp.shuffle(first, last) + earlier


def _look_back(board: Any, number: Any, part: Any, digit: Any) -> Any:
    """The keys of a digit in the row's earlier parts.

    A part posts the complement of its own count, and later one more than the count up to its end. Until then it is 0.
    """
    total, is_done = ruda.i32(0), part == 0
    while not is_done:
        posts = [ruda.atomic.load(board, (max(number - 1 - back, 0), digit)) for back in range(REACH)]
        goes_on = True
        for post in posts:
            if goes_on and post != 0:
                total, number, is_done = total + abs(post) - 1, number - 1, post > 0
            goes_on &= post < 0
    return total


@ruda.kernel
def _move(
    x: Any,
    places: Any,
    x_out: Any,
    places_out: Any,
    ends: Any,
    board: Any,
    shift: int,
    order: ruda.Const,
    radix: ruda.Const,
    items: ruda.Const,
) -> None:
    """`ends` has the running totals of the row's counts. With a `board`, its last row hands out the parts."""
    t, threads, n = ruda.thread_idx.x, ruda.block_dim.x, x.shape[1]
    size, warps, warp = threads * items, threads // ruda.warp.size, t // ruda.warp.size
    slots, offsets = ruda.shared((warps, radix), ruda.i32), ruda.shared(radix, ends.dtype)
    keys, ticket = ruda.shared(size, order.word), ruda.shared(1, ruda.i32)
    origins = None if places_out is None else ruda.shared(size, ends.dtype)
    for digit in range(ruda.warp.lane, radix, ruda.warp.size):
        slots[warp, digit] = 0
    if board is not None and t == 0:
        ticket[0] = ruda.atomic.add(board, (len(board) - 1, 0), 1)
    ruda.barrier()
    number, parts = ruda.block_idx.x if board is None else ticket[0], ruda.cdiv(n, size)
    row, part = map(int, divmod(ruda.u32(number), ruda.u32(parts)))

    # Tickets are below the number of blocks. Slots, and places in the results, are sums of the counts of the keys that
    # come earlier, so each is used once and lies inside. The padding of a row's last part comes after all its keys.
    with ruda.unsafe(check_bounds=False):
        first = part * size + warp * ruda.warp.size * items + ruda.warp.lane
        own = _keys(x, row, first, ruda.warp.size, items, order)
        for bits in own:
            ruda.atomic.add(slots, (warp, order.digit(bits, shift, radix)), 1)
        ruda.barrier()

        counts = [slots[one, t] if t < radix else ruda.i32(0) for one in range(warps)]
        count = sum(counts)
        if board is not None and t < radix:
            ruda.atomic.store(board, (number, t), count + 1 if part == 0 else ~count)
        start = slot = tile.to_threads(tile.from_threads(count).cumsum(dtype=ruda.i32)) - count
        for one, counted in enumerate(counts):
            if t < radix:
                slots[one, t], slot = slot, slot + counted
        ruda.barrier()

        spots = [first + i * ruda.warp.size for i in range(items)]
        if places is not None:
            spots = [places[row, spot] if spot < n else places.dtype.type(0) for spot in spots]
        # NVRTC takes three instructions to test a bit that it knows, and one to test a mask that it does not.
        hidden_one = ruda.i32(min(n, 1))
        for bits, spot in zip(own, spots, strict=True):
            digit = order.digit(bits, shift, radix)
            slot = _claim(slots, warp, digit, _peers(digit, radix, hidden_one))
            keys[slot] = bits
            if origins is not None:
                origins[slot] = spot
        if t < radix:
            index = t if board is not None else t * parts + part
            before = ends[row, index - 1] if index > 0 else 0
            if board is not None:
                earlier = _look_back(board, number, part, t)
                ruda.atomic.store(board, (number, t), earlier + count + 1)
                before += earlier
            offsets[t] = before - start
        ruda.barrier()

        def write(slot: Any) -> None:
            rank = offsets[order.digit(keys[slot], shift, radix)] + slot
            if x_out is not None:
                x_out[row, rank] = keys[slot]
            if origins is not None:
                places_out[row, rank] = origins[slot]

        if n - part * size >= size:
            for i in range(items):
                write(i * threads + t)
        else:
            for slot in range(t, n - part * size, threads):
                write(slot)


Pass = Callable[..., None]
"""Takes a digit's shift, the keys and their places, and where both go."""


def _block(call: Call, radix: int, item_bytes: int) -> tuple[int, int]:
    can = call.capabilities
    if can.warp_size < 16:
        return radix, 8
    return next(
        (threads, items)
        for threads, items in BLOCKS
        if threads <= can.max_threads
        and threads * items * item_bytes + (threads // can.warp_size + 3) * radix * 4 <= can.max_shared_bytes
    )


def _serial_pass(call: Call, x: ruda.Tensor, order: Order, index: Any) -> Pass:
    rows, parts = len(x), ruda.cdiv(x.shape[1], _serial.PART)
    counts = call.empty((rows, 256, parts), ruda.i32)

    def run(shift: int, keys: ruda.Tensor, *others: Any) -> None:
        _serial.count_digits[(parts, rows), None](keys, counts, shift, order)
        ends = running_totals(call, counts.reshape(rows, -1), index)
        _serial.move[(parts, rows), None](keys, *others, ends, shift, order)

    return run


def _block_pass(call: Call, x: ruda.Tensor, order: Order, index: Any, digit_bits: int, has_places: bool) -> Pass:
    (rows, n), radix, passes = x.shape, 1 << digit_bits, ruda.cdiv(order.width, digit_bits)
    threads, items = _block(call, radix, max(order.width // 8, 4) + has_places * np.dtype(index).itemsize)
    parts = ruda.cdiv(n, threads * items)
    if sweeps := call.capabilities.forward_progress and index is ruda.i32:
        counts, boards = call.zeros((rows, passes, radix), index), call.zeros((passes, rows * parts + 1, radix), index)
        blocks = min(ruda.cdiv(8 * call.capabilities.processors, rows), ruda.cdiv(n, radix * COUNTED))
        _count_rows[(blocks, rows), radix](x, counts, order, digit_bits)
        all_ends = running_totals(call, counts.reshape(-1, radix), index).reshape(counts.shape)
    else:
        counts = call.empty((rows, radix, parts), ruda.i32)

    def run(shift: int, keys: ruda.Tensor, *others: Any) -> None:
        if sweeps:
            ends, board = all_ends[:, shift // digit_bits], boards[shift // digit_bits]
        else:
            _count_parts[(parts, rows), threads](keys, counts, shift, order, radix, items)
            ends, board = running_totals(call, counts.reshape(rows, -1), index), None
        _move[rows * parts, threads](keys, *others, ends, board, shift, order, radix, items)

    return run


def radix_sort(call: Call, x: ruda.Tensor, names: Any, values: Any, places: Any, order: Order) -> None:
    """Either result may be None. With `names`, an element's place is given as its name."""
    warp_size = 0 if _serial.is_serial(call) else call.capabilities.warp_size
    index = ruda.i32 if x.shape[1] < NARROW and (names is None or names.dtype == ruda.i32) else ruda.i64
    # Each warp counts every digit, so narrow warps take fewer.
    digit_bits = 6 if 0 < warp_size < 16 else 8
    if warp_size:
        run = _block_pass(call, x, order, index, digit_bits, places is not None)
    else:
        run = _serial_pass(call, x, order, index)
    *shifts, last = range(0, order.width, digit_bits)
    spares = [
        (call.empty(x.shape, x.dtype), None if places is None else call.empty(x.shape, index)) for _ in shifts[:2]
    ]
    source = x, names
    for turn, shift in enumerate(shifts):
        run(shift, *source, *spares[turn % 2])
        source = spares[turn % 2]
    run(last, *source, values, places)

"""Reductions and scans, digit by digit: registers by arithmetic, lanes by shuffles and warps through scratch."""

import math
from collections.abc import Collection, Sequence

import numpy as np
from xdsl.ir import SSAValue

from ....core.dtypes import F32, DType, Number
from ....core.layouts import Digit, Layout, Table
from ....dialects import kir, tile
from ....dialects.kir import Tiling, dtype_of, tiling_of
from ..digits import LANE_BITS, layout_of, resized
from .crew import Crew, shuffled_bits
from .moves import Side, exchange, move

_MOST_GATHERED = 16
"""The threads whose totals each one reads at a time, where shuffles have left many."""


def _identity(row: str, dtype: DType) -> Number:
    if dtype.is_float:
        return {"add": -0.0, "min": math.inf, "max": -math.inf}[row]
    return {"add": 0, "or": 0, "and": dtype.wrap(-1), "min": dtype.max, "max": dtype.min}[row]


def _widened(crew: Crew, fragment: SSAValue) -> SSAValue:
    """Some narrow floats have no infinity to start from."""
    return crew.b.cast(fragment, F32) if dtype_of(fragment).is_narrow_float else fragment


def _fold(crew: Crew, row: str, fragment: SSAValue, groups: Table) -> SSAValue:
    """Combine the lanes in each row of a table, as a tree."""
    b, count = crew.b, len(groups)
    if groups.shape[1] == 1:
        return b.pick([fragment], groups[:, 0])
    half = groups.shape[1] // 2
    both = b.scalar(row, *(b.pick([fragment], groups[:, side : 2 * half : 2].ravel()) for side in (0, 1)))
    fresh = np.arange(count * half).reshape(count, half)
    if groups.shape[1] == 2 * half:
        return _fold(crew, row, both, fresh)
    joined = b.pick([both, b.pick([fragment], groups[:, -1])])
    return _fold(crew, row, joined, np.column_stack([fresh, count * half + np.arange(count)]))


def _from_warps(crew: Crew, values: SSAValue, threads: Collection[Digit], chosen: Collection[int]) -> SSAValue:
    """What the threads that differ from this one in the digits at the chosen places hold, one after the other."""
    lanes, shape, given, wanted = kir.lanes_of(values) or 1, [1, 1], list[Digit](), list[Digit]()
    for place, digit in enumerate(threads):
        axis = None if digit.axis is None else int(place not in chosen)
        given.append(Digit(digit.size) if axis is None else Digit(digit.size, axis, shape[axis]))
        wanted.append(given[-1] if axis else Digit(digit.size))
        if axis is not None:
            shape[axis] *= digit.size
    whole, own, parts = (*shape, lanes), Digit(lanes, 2, 1), Digit(shape[0], 0, 1)
    strides = lanes, shape[0] * lanes, 1
    source = Side(Tiling(whole, Layout((own,), tuple(given))), 0, strides)
    return exchange(crew, [values], [source], Side(Tiling(whole, Layout((own, parts), tuple(wanted))), 0, strides))


def _next_gathered(threads: Sequence[Digit], axes: Collection[int], count: int, lane_bits: int) -> list[int]:
    """The places of the digits that the next trip through scratch sums over, when each thread has `count` totals."""
    places = [place for place, digit in enumerate(threads) if digit.axis in axes]
    most = max(min(_MOST_GATHERED, 4 * _MOST_GATHERED // count), 4)
    while lane_bits < LANE_BITS and len(places) > 1 and math.prod(threads[place].size for place in places) > most:
        places.pop()
    return places


def reduce(crew: Crew, op: tile.ReduceOp, fragment: SSAValue) -> SSAValue:
    b, row, tiling, axes = crew.b, op.row, tiling_of(op.source), op.numbers
    layout, value = layout_of(tiling), _widened(crew, fragment)
    if real := crew.real(tiling, axes=axes):
        value = b.scalar("select", real, value, b.const(_identity(row, dtype_of(value)), dtype_of(value), layout.count))
    shape = kir.shape_of(op.result)
    after = resized(layout, tiling.shape, shape)
    # NumPy lists the slowest digit first.
    digits = layout.registers[::-1]
    order = sorted(range(len(digits)), key=lambda place: digits[place].axis in axes)
    groups = np.arange(layout.count).reshape([digit.size for digit in digits]).transpose(order)
    value = _fold(crew, row, value, groups.reshape(after.count, -1))
    lane_bits = shuffled_bits(crew.target)
    bits = [bit for bit, digit in enumerate(layout.threads[:lane_bits]) if digit.axis in axes]
    if bits and row == "add" and after.count == layout.count and dtype_of(value).is_float:
        # This stops a product from fusing with the first sum, after which the lanes would disagree.
        value = b.warp("shuffle_xor", value, crew.i32(0))
    for bit in bits:
        value = b.scalar(row, value, b.warp("shuffle_xor", value, crew.i32(1 << bit)))
    threads = [Digit(2) if place in bits else digit for place, digit in enumerate(layout.threads)]
    while places := _next_gathered(threads, axes, after.count, lane_bits):
        parts = _from_warps(crew, value, threads, places)
        value = _fold(crew, row, parts, np.arange(kir.lanes_of(parts) or 1).reshape(-1, after.count).T)
        threads = [Digit(digit.size) if place in places else digit for place, digit in enumerate(threads)]
    fragment = b.cast(value, dtype_of(op.result))
    return move(crew, [fragment], (Side.plain(Tiling(shape, after)),), Side.plain(tiling_of(op.result)))


def scan(crew: Crew, op: tile.ScanOp, fragment: SSAValue) -> SSAValue:
    """Digit by digit from the shortest stride, each group's elements gain the totals of the groups before it.

    Padding comes after every element, so it needs no care.
    """
    b, row, (axis,), layout = crew.b, op.row, op.numbers, layout_of(tiling_of(op.source))
    value = totals = _widened(crew, fragment)
    nothing = b.const(_identity(row, dtype_of(value)), dtype_of(value))
    # The digits that still tell the totals apart, and which total each register belongs to.
    registers, group_of = list(layout.registers), np.arange(layout.count)
    for digit in sorted((d for d in (*layout.registers, *layout.threads) if d.axis == axis), key=lambda d: d.stride):
        count = kir.lanes_of(totals) or 1
        if digit in registers:
            inner = math.prod(one.size for one in registers[: registers.index(digit)])
            members = np.arange(count).reshape(-1, digit.size, inner).transpose(1, 0, 2).reshape(digit.size, -1)
            sums = [b.splat(nothing, count // digit.size)]
            for member in members:
                part = b.pick([totals], member)
                sums.append(part if len(sums) == 1 else b.scalar(row, sums[-1], part))
            before, totals = b.pick(sums[:-1], np.argsort(members.ravel())), sums[-1]
            following = np.argsort(members.ravel()) % members.shape[1]
            registers.remove(digit)
        else:
            place, following = layout.threads.index(digit), np.arange(count)
            own = crew.weigh(layout.threads, [int(one is digit) for one in layout.threads])
            if place < shuffled_bits(crew.target):
                other = b.warp("shuffle_xor", totals, crew.i32(1 << place))
                parts = [other, totals]
            else:
                gathered = _from_warps(crew, totals, layout.threads, [place])
                parts = [b.pick([gathered], range(at * count, (at + 1) * count)) for at in range(digit.size)]
            before, totals = b.splat(nothing, count), parts[0]
            for at, part in enumerate(parts[1:], start=1):
                before = b.scalar("select", b.splat(b.scalar("le", at, own), count), totals, before)
                totals = b.scalar(row, totals, part)
        value = b.scalar(row, b.pick([before], group_of), value)
        group_of = following[group_of]
    return b.cast(value, dtype_of(op.result))

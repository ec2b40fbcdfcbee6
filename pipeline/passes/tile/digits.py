"""Makes layouts, derives one from another, and lists what they hold."""

import math
from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from ...core.layouts import Digit, Layout, Shape, Table, offsets
from ...dialects.kir import Tiling

Flags = np.ndarray[Any, np.dtype[np.bool_]]

LANE_BITS = 5
WARP = 1 << LANE_BITS
"""The schedule counts a block's threads in these, whatever the target's own warps, so layouts are alike on all targets.

A thread's digits are primes, smallest first. So the first few are the bits of its lane, for a warp of any width.
"""


def cdiv(numerator: int, denominator: int) -> int:
    return -(-numerator // denominator)


def round_up(number: int, multiple: int) -> int:
    return cdiv(number, multiple) * multiple


def primes(number: int) -> Iterator[int]:
    for prime in range(2, number + 1):
        while number % prime == 0:
            number //= prime
            yield prime


class Digits:
    """Builds a layout from its fastest digits to its slowest."""

    def __init__(self, shape: Shape) -> None:
        self.shape, self.reach = shape, [1] * len(shape)
        self._registers, self._threads = list[Digit](), list[Digit]()

    def _digit(self, axis: int | None, size: int) -> Digit:
        if axis is None:
            return Digit(size)
        self.reach[axis] *= size
        return Digit(size, axis, self.reach[axis] // size)

    def register(self, axis: int, size: int) -> None:
        self._registers += [self._digit(axis, size)] if size > 1 else []

    def thread(self, axis: int | None, size: int) -> None:
        self._threads += [self._digit(axis, prime) for prime in primes(size)]

    def left(self, axis: int) -> int:
        return cdiv(self.shape[axis], self.reach[axis])

    def cover(self, order: Sequence[int]) -> Layout:
        """Registers take what is left."""
        for axis in order:
            self.register(axis, self.left(axis))
        return Layout(tuple(self._registers), tuple(self._threads))


def blocked(
    shape: Shape, fastest: int, run: int, warps: int, reduced: Collection[int] = (), scanned: Collection[int] = ()
) -> Layout:
    """Runs of consecutive elements along one axis, with neighbouring lanes on neighbouring runs."""
    order = [fastest, *(axis for axis in reversed(range(len(shape))) if axis != fastest)]
    digits = Digits(shape)
    digits.register(fastest, run)
    for _ in range(LANE_BITS):
        digits.thread(next((axis for axis in order if digits.left(axis) > 1), None), 2)
    for prime in primes(warps):
        # Where it wastes least, and if possible where no sum must then cross warps, or else on a slow axis.
        costs = {
            axis: (round_up(left, prime) / left, axis in reduced or axis in scanned)
            for axis in reversed(order)
            if (left := digits.left(axis)) > 1
        }
        digits.thread(min(costs, key=costs.__getitem__, default=None), prime)
    layout = digits.cover(order)
    for axis in scanned:
        # The lanes of a row must still fill a sector of memory.
        if axis != fastest and run * _reach(layout.threads, fastest) >= 8:
            layout = _registers_first(layout, axis)
    return layout


def _registers_first(layout: Layout, axis: int) -> Layout:
    """A thread's elements along an axis are neighbours, so a scan exchanges one total for them all."""
    own = _reach(layout.registers, axis)
    registers = tuple(digit._replace(stride=1) if digit.axis == axis else digit for digit in layout.registers)
    threads = (digit._replace(stride=digit.stride * own) if digit.axis == axis else digit for digit in layout.threads)
    return Layout(registers, tuple(threads))


def _reach(digits: Sequence[Digit], axis: int) -> int:
    return math.prod(digit.size for digit in digits if digit.axis == axis)


def of_threads(threads: int) -> Layout:
    """Each thread holds the element at its own number."""
    digits = Digits((threads,))
    digits.thread(0, threads)
    return digits.cover([])


def relabelled(layout: Layout, axes: Sequence[int | None]) -> Layout:
    """`axes` has the old axis for each new one. Threads along one that is left out hold copies."""

    def moved(digit: Digit) -> Digit:
        is_kept = digit.axis is not None and digit.axis in axes
        return digit._replace(axis=axes.index(digit.axis)) if is_kept else Digit(digit.size)

    registers = tuple(digit for digit in map(moved, layout.registers) if digit.axis is not None)
    return Layout(registers, tuple(map(moved, layout.threads)))


def merged(layout: Layout, shape: Shape, groups: Sequence[Shape]) -> Layout:
    """Each new axis is a group of old ones, slowest first. Padding falls on other elements, and must be masked."""
    places = {
        old: (new, math.prod(shape[axis] for axis in group[place + 1 :]))
        for new, group in enumerate(groups)
        for place, old in enumerate(group)
    }

    def moved(digit: Digit) -> Digit:
        if digit.axis is None:
            return digit
        axis, unit = places[digit.axis]
        return Digit(digit.size, axis, digit.stride * unit)

    return Layout(tuple(map(moved, layout.registers)), tuple(map(moved, layout.threads)))


def resized(layout: Layout, old: Shape, new: Shape) -> Layout:
    """As like it as can be, for a tile with other lengths."""
    registers, threads = list(layout.registers), list(layout.threads)
    for axis, length in enumerate(new):
        if length == old[axis]:
            continue
        threads = [Digit(d.size) if d.axis == axis and d.stride >= length else d for d in threads]
        registers = [
            d._replace(size=min(d.size, cdiv(length, d.stride))) if d.axis == axis else d
            for d in registers
            if d.axis != axis or d.stride < length
        ]
        reach = Layout(tuple(registers), tuple(threads)).reach(axis)
        registers += [Digit(cdiv(length, reach), axis, reach)] if reach < length else []
    return Layout(tuple(registers), tuple(threads))


def kept_axes(old: Shape, new: Shape) -> list[int | None] | None:
    """If a reshape only adds and drops axes of length 1, the old axis for each new one that is longer."""
    if [length for length in old if length > 1] != [length for length in new if length > 1]:
        return None
    long = (axis for axis, length in enumerate(old) if length > 1)
    return [next(long) if length > 1 else None for length in new]


def reshaped(layout: Layout, old: Shape, new: Shape) -> Layout | None:
    """The layout in which no element moves, if digits can spell it."""
    if (axes := kept_axes(old, new)) is not None:
        return relabelled(layout, axes)
    if any(layout.reach(axis) != length for axis, length in enumerate(old)):
        return None
    made: list[list[Digit]] = [[], []]
    for digits, into in zip((layout.registers, layout.threads), made, strict=True):
        for size, axis, stride in digits:
            if axis is None:
                into.append(Digit(size))
                continue
            flat = stride * math.prod(old[axis + 1 :])
            while size > 1:
                home = next(place for place in range(len(new)) if math.prod(new[place + 1 :]) <= flat)
                unit, end = math.prod(new[home + 1 :]), math.prod(new[home:])
                part = min(size, end // flat)
                if flat % unit or end % (flat * part) or size % part:
                    return None
                into.append(Digit(part, home, flat // unit))
                flat, size = flat * part, size // part
    return Layout(*map(tuple, made))


def layout_of(tiling: Tiling) -> Layout:
    assert tiling.layout is not None
    return tiling.layout


def weighted(digits: Sequence[Digit], strides: Sequence[int]) -> Table:
    """For each number that the digits spell, its index along each axis times that axis's stride, summed."""
    table: Table = sum((offsets(digits, axis) * stride for axis, stride in enumerate(strides)), offsets(digits, -1))
    return table


@lru_cache(maxsize=64)
def is_real(tiling: Tiling) -> Flags:
    """For each thread and register, whether it holds an element and not padding."""
    layout = layout_of(tiling)
    real = np.ones((math.prod(digit.size for digit in layout.threads), layout.count), bool)
    for axis, length in enumerate(tiling.shape):
        if layout.reach(axis) > length:
            real &= offsets(layout.threads, axis)[:, None] + offsets(layout.registers, axis) < length
    return real


def run_in(layout: Layout, axis: int | None, most: int) -> int:
    """How many of its consecutive registers, up to `most`, lie side by side along an axis."""
    first = layout.registers[0] if layout.registers else None
    return math.gcd(first.size, most) if first and (first.axis, first.stride) == (axis, 1) else 1


def contiguous_reach(layout: Layout, axis: int, most: int) -> int:
    """How many consecutive elements a warp touches when each lane accesses one run."""
    reach = run_in(layout, axis, most)
    while digit := next((d for d in layout.threads[:LANE_BITS] if d.axis == axis and d.stride == reach), None):
        reach *= digit.size
    return reach

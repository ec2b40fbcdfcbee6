"""The window that a convolution or a pooling slides over images, whose axes are (image, row, column, channel)."""

import math
import operator
from functools import lru_cache
from typing import Any, NamedTuple

import ruda
from ruda import tile

from .._calls import Shape

_LONGEST_STEP = 8
"""The copy engine's."""

_MOST_KNOWN = 16
_MOST_UNROLLED = 9


class Axis(NamedTuple):
    """Tap `t` of output `i` reads the input at `i * stride + offset + t * dilation`."""

    taps: Any
    """Their number, the offset and the dilation."""
    steps: Any
    """The stride. Where these are small they are held as ranges, which a kernel knows at compile time. Large ones
    often follow an array's shape, and must not cost a compile each."""

    @classmethod
    @lru_cache(maxsize=1024)
    def of(cls, size: int, stride: int, offset: int, dilation: int) -> "Axis":
        dilation = dilation if size > 1 else 1
        is_small = max(size, abs(offset), abs(dilation)) <= _MOST_KNOWN
        taps = range(offset, offset + size * dilation, dilation) if is_small else (size, offset, dilation)
        return cls(taps, range(stride) if stride <= _LONGEST_STEP else stride)

    @property
    def size(self) -> Any:
        return len(self.taps) if isinstance(self.taps, range) else self.taps[0]

    @property
    def offset(self) -> Any:
        return self.taps.start if isinstance(self.taps, range) else self.taps[1]

    @property
    def dilation(self) -> Any:
        return self.taps.step if isinstance(self.taps, range) else self.taps[2]

    @property
    def stride(self) -> Any:
        return len(self.steps) if isinstance(self.steps, range) else self.steps

    def place(self, output: Any, tap: Any) -> Any:
        return output * self.stride + self.offset + tap * self.dilation

    def phases(self, length: int) -> list[tuple["Axis", slice, slice]]:
        """The way back, for an input of this length. Inputs a stride apart meet the same taps, so each such slice of
        them is a sum over a slice of the taps, along an axis of stride 1 that runs backwards through the outputs."""
        found, every = [], self.stride // math.gcd(self.stride, self.dilation)
        for first in range(min(every, self.size)):
            ahead, start = divmod(self.place(0, first), self.stride)
            axis = Axis.of(len(range(first, self.size, every)), 1, -ahead, -every * self.dilation // self.stride)
            found += [(axis, slice(start, None, self.stride), slice(first, None, every))] * (start < length)
        return found


class Window(NamedTuple):
    rows: Axis
    columns: Axis

    @property
    def size(self) -> Any:
        return self.rows.size * self.columns.size

    @property
    def strides(self) -> Shape:
        return self.rows.stride, self.columns.stride

    @property
    def is_pointwise(self) -> bool:
        return all((axis.size, axis.stride, axis.offset) == (1, 1, 0) for axis in self)

    def tap(self, number: Any) -> Any:
        return divmod(number, self.columns.size)

    def numbers(self, work: int = 1) -> Any:
        """Of the taps, to loop over. A few are unrolled, unless each is much work."""
        is_known = isinstance(self.rows.taps, range) and isinstance(self.columns.taps, range)
        return ruda.unroll(range(self.size)) if is_known and self.size * work <= _MOST_UNROLLED else range(self.size)

    def load(self, x: Any, origin: Any, shape: Shape, tap: Any, fill: Any = 0) -> Any:
        """What one tap sees for a box of outputs. `x` may have several axes of channels."""
        (image, row, column, *first), (n, h, w, *depth), (rows, columns) = origin, shape, self
        top, left, down, across = rows.place(row, tap[0]), columns.place(column, tap[1]), rows.stride, columns.stride
        if isinstance(rows.steps, range) and isinstance(columns.steps, range):
            # The compiler loads only what the slice keeps.
            return tile.load(x, (image, top, left, *first), (n, h * down, w * across, *depth), fill)[
                :, ::down, ::across
            ]
        spaced = x[:, top % down :: down, left % across :: across]
        return tile.load(spaced, (image, top // down, left // across, *first), shape, fill)


class Phase(NamedTuple):
    """Some of the output's pixels, and the taps that make them."""

    window: Window
    pixels: tuple[slice, ...] = ()
    taps: tuple[slice, ...] = ()

    def part_of(self, images: ruda.Tensor) -> ruda.Tensor:
        return images[:, *self.pixels] if self.pixels else images


def per_axis(function: str, name: str, given: Any, rank: int, least: int) -> Shape:
    """One int, or one for each axis."""
    if type(given) is int and given >= least:
        return (given,) * rank
    try:
        numbers = tuple(map(operator.index, given if isinstance(given, tuple | list) else (given,)))
    except TypeError:
        raise TypeError(f"{function}: `{name}` must be an int or {rank} of them, and is {given!r}") from None
    if len(numbers) not in (1, rank) or min(numbers) < least:
        raise ValueError(f"{function}: `{name}` must be an int or {rank} of them, from {least} up, and is {given!r}")
    return numbers * (rank // len(numbers))


@lru_cache(maxsize=1024)
def slide(function: str, lengths: Shape, *sides: Shape, ceil_mode: bool = False) -> tuple[Window, Shape]:
    """From each axis's size, stride, total padding and dilation: the window, and the output's lengths."""
    axes, counts = [], []
    for length, size, stride, padding, dilation in zip(lengths, *sides, strict=True):
        span, before = (size - 1) * dilation + 1, padding // 2
        count = (length + padding - span + (stride - 1) * ceil_mode) // stride + 1
        # A last window that would start in the padding is left out.
        count -= ceil_mode and (count - 1) * stride >= length + before
        if count < 1:
            raise ValueError(f"{function}: a window of {span} does not fit in {length + padding} with padding")
        axes.append(Axis.of(size, stride if count > 1 else 1, -before, dilation))
        counts.append(count)
    return Window(*axes), tuple(counts)

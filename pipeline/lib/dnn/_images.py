"""How images lie in memory, the boxes that programs cut them into, and copies from one layout to another."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import ruda
from ruda import tile

from .._calls import Call, Shape
from ._arguments import power_above, round_up
from ._rows import Box, Sum, Tiles, as_rows, measure, row_sums

CHANNELS_LAST = 0, 2, 3, 1
"""From PyTorch's order of the axes to the kernels'."""

_LONGEST_BOX = 256
"""How far the copy engine's boxes reach along an axis."""


def as_images(tensor: ruda.Tensor, rank: int = 2) -> ruda.Tensor:
    """With the axes (image, row, column, channel), from one with so many spatial axes, batched or not."""
    tensor = tensor[None] if tensor.ndim == rank + 1 else tensor
    return (tensor[:, :, None] if rank == 1 else tensor).transpose(CHANNELS_LAST)


def is_channels_last(images: ruda.Tensor) -> bool:
    """False where both formats would lie alike."""
    *pixels, channels = (abs(step) for step in images.strides[1:])
    return images.shape[3] > 1 and 0 < channels < min((step for step in pixels if step), default=0)


def suggests_channels_last(array: Any) -> bool:
    """As PyTorch sees an argument, whose axes of length 1 have strides too. A copy on a device would not show it."""
    strides = array.stride() if hasattr(array, "stride") else getattr(array, "strides", None) or ()
    if len(strides) != 4:
        return False
    _, channels, *pixels = map(abs, strides)
    long = [step for step, length in zip(pixels, array.shape[2:], strict=True) if length > 1]
    return bool(0 < channels <= min(long) if long else 0 < channels < min(pixels))


def image_output(call: Call, shape: Shape, dtype: Any, channels_last: bool, rank: int = 2) -> ruda.Tensor:
    """`shape` is in PyTorch's order, and the tensor in the kernels'."""
    order = None if not channels_last else CHANNELS_LAST if len(shape) == 4 else (1, 2, 0)
    return as_images(call.output(shape, dtype, strided=True, order=order), rank)


def empty_like(call: Call, images: ruda.Tensor, shape: Shape, dtype: Any) -> ruda.Tensor:
    if is_channels_last(images):
        return call.empty(shape, dtype)
    return as_images(call.empty((shape[0], shape[3], *shape[1:3]), dtype))


def in_format_of(call: Call, images: ruda.Tensor, other: ruda.Tensor) -> ruda.Tensor:
    if is_channels_last(images) == is_channels_last(other) or 1 in (images.shape[3], math.prod(images.shape[1:3])):
        return images
    copy(images, made := empty_like(call, other, images.shape, images.dtype))
    return made


@lru_cache(maxsize=1024)
def pixel_box(lengths: Shape, count: int, strides: Shape = (1, 1)) -> Shape:
    """So many images, rows and columns, a power of two in all: a box that wastes least, and then has least border."""

    def cost(box: Shape) -> tuple[Any, ...]:
        is_long = max(side * step for side, step in zip(box, (1, *strides), strict=True)) > _LONGEST_BOX
        return is_long, boxes_in(lengths, box), box[0] * (box[1] + 2) * (box[2] + 2), -box[2]

    powers = [1 << bits for bits in range(count.bit_length())]
    return min(((count // (h * w), h, w) for h, w in itertools.product(powers, powers) if h * w <= count), key=cost)


def boxes_in(lengths: Sequence[int], box: Sequence[int]) -> int:
    return math.prod(-(-length // side) for length, side in zip(lengths, box, strict=True))


@lru_cache(maxsize=1024)
def _dense_box(shape: Shape, count: int, *strides: Shape) -> Shape:
    """Of about so many elements, with runs of 64 in the memory of each of some tensors."""
    box = [1] * len(shape)
    for steps, wanted in [*((steps, 64) for steps in strides), (strides[0], count)]:
        reach = 1
        for axis in sorted(range(len(shape)), key=lambda axis: abs(steps[axis])):
            while box[axis] < shape[axis] and reach * box[axis] < wanted and math.prod(box) < count:
                box[axis] *= 2
            reach *= box[axis]
    return tuple(box)


def window_box(shape: Shape, like: ruda.Tensor, count: int, channels: int = 64) -> Shape:
    """Of about so many elements, for a program that reads neighbouring pixels, channel by channel."""
    if not is_channels_last(like):
        return _dense_box(shape, count, like.strides)
    channels = min(power_above(shape[3]), channels)
    return *pixel_box(shape[:3], min(count // channels, power_above(math.prod(shape[:3])))), channels


def with_one_row(*tensors: ruda.Tensor, first: int = 0) -> Sequence[ruda.Tensor]:
    """With all their pixels, or each image's from `first` = 1, as columns. Or as they are, if any has no such view."""
    shape = tensors[0].shape
    pixels = *shape[:first], *(1,) * (2 - first), math.prod(shape[first:3])
    try:
        return [one.reshape((*pixels, *one.shape[3:]), copy=False) for one in tensors]
    except ValueError:
        return tensors


@ruda.kernel
def _copy(x: Any, out: Any) -> None:
    out.store(0 if x is None else tile.load(x, out.origin, out.shape))


def copy(x: ruda.Tensor | None, out: ruda.Tensor) -> None:
    """As much as `out` has room for. The rest of it becomes 0."""
    if x is not None and x.ndim > 3 and x.shape[:3] == out.shape[:3]:
        x, out = with_one_row(x, out, first=1)
    _copy(x, ruda.partition(out, _dense_box(out.shape, 4096, out.strides, (out if x is None else x).strides)))


def _run(call: Call, tensor: ruda.Tensor) -> int:
    return 1 if call.capabilities.device == "cpu" else 16 // tensor.dtype.itemsize


def is_packed(call: Call, tensor: ruda.Tensor) -> bool:
    """Whether its last axis is made of whole vectors, so that every fast path takes it."""
    size = tensor.dtype.itemsize
    return math.gcd(tensor.address, _pitch(tensor.shape, tensor.strides, size)) % (size * _run(call, tensor)) == 0


@lru_cache(maxsize=1024)
def _pitch(shape: Shape, strides: Shape, size: int) -> int:
    """The bytes that divide each row's start and end. 1 if the rows have gaps, or repeat, or go backwards."""
    is_plain = strides[-1] == size and all(step > 0 or length == 1 for step, length in zip(strides, shape, strict=True))
    return math.gcd(shape[-1] * size, *strides[:-1]) if is_plain else 1


def packed_empty(call: Call, like: ruda.Tensor) -> ruda.Tensor:
    return call.empty((*like.shape[:-1], round_up(like.shape[-1], _run(call, like))), like.dtype)


def packed(call: Call, tensor: ruda.Tensor) -> ruda.Tensor:
    """Itself, or a copy that may have zeros after its last axis's end."""
    if is_packed(call, tensor):
        return tensor
    copy(tensor, made := packed_empty(call, tensor))
    return made


def share_of(images: Any, box: Shape, split: Any, splits: Any) -> Any:
    """In a kernel: the numbers of the boxes that one of several programs sums over."""
    total = math.prod([ruda.cdiv(images.shape[axis], box[axis]) for axis in range(3)])
    assert total < 1 << 32
    share = ruda.cdiv(total, splits)
    return range(split * share, min(split * share + share, total))


def corner_of(images: Any, box: Shape, number: Any) -> Any:
    rest, column = _divmod(ruda.u32(number), ruda.cdiv(images.shape[2], box[2]))
    image, row = _divmod(rest, ruda.cdiv(images.shape[1], box[1]))
    return int(image) * box[0], int(row) * box[1], int(column) * box[2]


def _divmod(number: Any, by: Any) -> Any:
    """By a reciprocal, which the host works out. The lone thread that feeds the copy engine has no time to divide."""
    guess = ruda.u32(ruda.u64(number) * ruda.u32(0xFFFFFFFF // max(by, 1)) >> 32)
    quotient = guess + ruda.u32(number - guess * ruda.u32(by) >= ruda.u32(by))
    return quotient, number - quotient * ruda.u32(by)


@ruda.kernel
def _add_parts(parts: Any, out: Any, count: ruda.Const) -> None:
    acc = tile.zeros((count, *out.shape), parts.dtype)
    for at in range(0, len(parts), count):
        acc += tile.load(parts, (at, *out.origin), acc.shape)
    out.store(acc.sum(axis=0))


def add_parts(parts: ruda.Tensor, out: ruda.Tensor) -> None:
    """Along the first axis. Both are row-major."""
    count = 1 if len(parts) < 16 else 16
    _add_parts(parts.reshape(len(parts), out.size), ruda.partition(out.reshape(out.size), 1024 // count), count)


@dataclass(frozen=True)
class _Quotient(Sum):
    divisor: int

    def measure(self, box: Box, tiles: Tiles) -> Tiles:
        return (row_sums(tiles[0]) / self.divisor,)


def sum_each_image(call: Call, images: ruda.Tensor, out: ruda.Tensor, divisor: int = 1) -> None:
    """`out` has the axes (image, channel), and is row-major."""
    if is_channels_last(images):
        rows = as_rows(call, images, 1, 2)
    else:
        rows = as_rows(call, images.transpose(0, 3, 1, 2), 2, 3)
    measure(call, _Quotient(rows, divisor), rows, into=[out.reshape(len(rows), 1, *rows.shape[2:])])

"""How images lie in memory, the boxes that programs cut them into, and copies from one layout to another."""

import itertools
import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import ruda
from ruda import tile

from .._calls import Call, Shape
from ._arguments import power_above, round_up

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
def dense_box(shape: Shape, count: int, *strides: Shape) -> Shape:
    """Of about so many elements, with runs of 64 in the memory of each of some tensors."""
    box = [1] * len(shape)
    for steps, wanted in [*((steps, 64) for steps in strides), (strides[0], count)]:
        reach = 1
        for axis in sorted(range(len(shape)), key=lambda axis: abs(steps[axis])):
            while box[axis] < shape[axis] and reach * box[axis] < wanted and math.prod(box) < count:
                box[axis] *= 2
            reach *= box[axis]
    return tuple(box)


def window_box(images: ruda.Tensor, count: int) -> Shape:
    """For a program that reads neighbouring pixels, channel by channel."""
    if not is_channels_last(images):
        return dense_box(images.shape, count, images.strides)
    channels = min(power_above(images.shape[3]), 64, count)
    return *pixel_box(images.shape[:3], min(count // channels, power_above(math.prod(images.shape[:3])))), channels


def with_one_row(*tensors: ruda.Tensor, first: int = 0) -> Sequence[ruda.Tensor]:
    """With all their pixels, or each image's from `first` = 1, as columns. Or as they are, if any has no such view."""
    try:
        return [
            one.reshape(
                (*one.shape[:first], *(1,) * (2 - first), math.prod(one.shape[first:3]), *one.shape[3:]), copy=False
            )
            for one in tensors
        ]
    except ValueError:
        return tensors


@ruda.kernel
def _copy(x: Any, out: Any) -> None:
    out.store(0 if x is None else tile.load(x, out.origin, out.shape))


def copy(x: ruda.Tensor | None, out: ruda.Tensor) -> None:
    """As much as `out` has room for. The rest of it becomes 0."""
    if x is not None and x.ndim > 3 and x.shape[:3] == out.shape[:3]:
        x, out = with_one_row(x, out, first=1)
    _copy(x, ruda.partition(out, dense_box(out.shape, 4096, out.strides, (out if x is None else x).strides)))


def _run(call: Call, tensor: ruda.Tensor) -> int:
    return 1 if call.capabilities.device == "cpu" else 16 // tensor.dtype.itemsize


def is_packed(call: Call, tensor: ruda.Tensor) -> bool:
    """Whether its last axis is made of whole vectors, so that every fast path takes it."""
    *steps, last = tensor.strides
    size = tensor.dtype.itemsize
    is_stepped = all(step > 0 or length == 1 for step, length in zip(steps, tensor.shape, strict=False))
    is_even = math.gcd(tensor.address, tensor.shape[-1] * size, *steps) % (size * _run(call, tensor)) == 0
    return last == size and is_stepped and is_even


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
    share = ruda.cdiv(total, splits)
    return range(split * share, min(split * share + share, total))


def corner_of(images: Any, box: Shape, number: Any) -> Any:
    rest, column = divmod(number, ruda.cdiv(images.shape[2], box[2]))
    image, row = divmod(rest, ruda.cdiv(images.shape[1], box[1]))
    return image * box[0], row * box[1], column * box[2]


@ruda.kernel
def _add_up(parts: Any, out: Any, count: ruda.Const) -> None:
    acc = tile.zeros((count, *out.shape), parts.dtype)
    for at in range(0, len(parts), count):
        acc += tile.load(parts, (at, *out.origin), acc.shape)
    out.store(acc.sum(axis=0))


def add_up(parts: ruda.Tensor, out: ruda.Tensor) -> None:
    """Along the first axis. Both are row-major."""
    count = 1 if len(parts) < 16 else 16
    _add_up(parts.reshape(len(parts), out.size), ruda.partition(out.reshape(out.size), 1024 // count), count)


def widened(value: Any) -> Any:
    """A tile, in the type that its sums are kept in."""
    return value if value.dtype == ruda.f64 else value.astype(ruda.f32)

"""The greatest and the mean of each window, channel by channel."""

import math
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

import ruda
from ruda import tile

from .._calls import Call, Shape, is_row_major
from .._types import INTEGER, category
from ._arguments import require_usual_floats
from ._images import (
    as_images,
    empty_like,
    image_output,
    is_channels_last,
    suggests_channels_last,
    sum_each_image,
    window_box,
)
from ._rows import widened
from ._windows import Axis, Window, per_axis, slide

Sides = int | Sequence[int]

_SMALL_IMAGE = 64
"""So many pixels, with their channels side by side, are summed faster by one thread than across several."""


class _Sliding(NamedTuple):
    """The windows along one axis. Each is averaged over its part of [low, high)."""

    axis: Axis
    low: int
    high: int

    def count(self, output: Any) -> Any:
        start = self.axis.place(output, 0)
        return np.minimum(start + self.axis.size, self.high) - np.maximum(start, self.low)

    def covering(self, place: Any, outputs: Any) -> Any:
        axis, near = self.axis, place - self.axis.offset
        first = (near - (axis.size - 1) * axis.dilation - 1) // axis.stride + 1
        return range(max(first, 0), min(near // axis.stride + 1, outputs))


class _Adaptive(NamedTuple):
    """Windows that share out an axis as evenly as they can, and may overlap by one."""

    length: int
    outputs: int

    def span(self, output: Any) -> Any:
        return output * self.length // self.outputs, ruda.cdiv((output + 1) * self.length, self.outputs)

    def count(self, output: Any) -> Any:
        start, stop = self.span(output)
        return stop - start

    def covering(self, place: Any, _: Any) -> Any:
        return range(*_Adaptive(self.outputs, self.length).span(place))


def _outputs(piece: Any) -> tuple[Any, Any]:
    """The rows and the columns of its pixels."""
    rows, columns = (piece.origin[axis] + tile.arange(piece.shape[axis]) for axis in (1, 2))
    return rows[:, None, None], columns[:, None]


@ruda.kernel
def _greatest(x: Any, out: Any, indices: Any, window: Any, least: ruda.Const) -> None:
    """As in PyTorch, the first of equals wins, and the last NaN."""
    best, where = tile.full(out.shape, least, x.dtype), tile.full(out.shape, -1, ruda.i64)
    rows, columns = _outputs(out)
    for number in window.numbers():
        value = window.load(x, out.origin, out.shape, tap := window.tap(number), least)
        if indices is None:
            best = np.maximum(best, value)
        else:
            row, column = window.rows.place(rows, tap[0]), window.columns.place(columns, tap[1])
            is_inside = (row >= 0) & (row < x.shape[1]) & (column >= 0) & (column < x.shape[2])
            wins = (value > best) | (value != value) | (is_inside & (where < 0))
            best, where = np.where(wins, value, best), np.where(wins, row * x.shape[2] + column, where)
    out.store(best)
    if indices is not None:
        indices.store(where)


@ruda.kernel
def _average(x: Any, out: Any, down: Any, across: Any, divisor: Any) -> None:
    window, total = Window(down.axis, across.axis), widened(tile.zeros(out.shape, x.dtype))
    rows, columns = _outputs(out)
    for number in window.numbers():
        total += window.load(x, out.origin, out.shape, window.tap(number))
    out.store(total / (down.count(rows) * across.count(columns) if divisor is None else divisor))


def _zero(like: Any) -> Any:
    return ruda.f64(0) if like.dtype == ruda.f64 else ruda.f32(0)


@ruda.kernel
def _average_unevenly(x: Any, out: Any, down: Any, across: Any) -> None:
    (n, p, q, c), total = ruda.position(), _zero(x)
    for row in range(*down.span(p)):
        for column in range(*across.span(q)):
            total += x[n, row, column, c]
    out[n, p, q, c] = total / (down.count(p) * across.count(q))


@ruda.kernel
def _spread(grad: Any, indices: Any, out: Any, down: Any, across: Any, divisor: Any) -> None:
    """Each input collects from the windows that hold it, so no two threads add to one element."""
    (n, row, column, c), total = ruda.position(), _zero(out)
    for p in down.covering(row, grad.shape[1]):
        for q in across.covering(column, grad.shape[2]):
            if indices is None:
                share = _zero(out) + grad[n, p, q, c]
                total += share / (down.count(p) * across.count(q) if divisor is None else divisor)
            elif indices[n, p, q, c] == row * out.shape[2] + column:
                total += grad[n, p, q, c]
    out[n, row, column, c] = total


def _images(call: Call) -> ruda.Tensor:
    x = call.tensors[0]
    if x.ndim not in (3, 4) or 0 in x.shape[-2:]:
        raise ValueError(f"{call.name}: `input` must have shape ([N,] C, H, W), with H and W positive, not {x.shape}")
    return as_images(x)


def _output(call: Call, input: Any, lengths: Shape, dtype: Any) -> ruda.Tensor:
    return image_output(call, (*call.tensors[0].shape[:-2], *lengths), dtype, suggests_channels_last(input))


def _window(call: Call, x: ruda.Tensor, sides: Sequence[Any], ceil_mode: bool) -> tuple[Window, Shape]:
    kernel_size, stride, padding, dilation = sides
    size, pads = per_axis(call.name, "kernel_size", kernel_size, 2, 1), per_axis(call.name, "padding", padding, 2, 0)
    is_default = stride is None or (isinstance(stride, tuple | list) and not stride)
    stride = size if is_default else per_axis(call.name, "stride", stride, 2, 1)
    if any(2 * pad > taps for pad, taps in zip(pads, size, strict=True)):
        raise ValueError(f"{call.name}: `padding` is {padding}, and may be at most half of `kernel_size`")
    totals, dilation = (2 * pads[0], 2 * pads[1]), per_axis(call.name, "dilation", dilation, 2, 1)
    return slide(call.name, x.shape[1:3], size, stride, totals, dilation, ceil_mode=bool(ceil_mode))


def _box(x: ruda.Tensor, out: ruda.Tensor, window: Window, tiles: int = 1) -> Shape:
    """Threads that cannot load vectors take fewer elements, and so do those with many taps."""
    is_wide = is_channels_last(x)
    return window_box(out.shape, x, (2048 if window.size <= 16 else 1024) // tiles if is_wide else 512)


def _maximize(x: ruda.Tensor, out: ruda.Tensor, indices: ruda.Tensor | None, window: Window) -> None:
    least = int(np.iinfo(x.dtype).min) if category(x.dtype) == INTEGER else -math.inf
    box = _box(x, out, window, 1 if indices is None else 2)
    _greatest(x, ruda.partition(out, box), None if indices is None else ruda.partition(indices, box), window, least)


def _gradient(name: str, grad: Any, input: Any, axes: Sequence[Any], divisor: Any = None, window: Any = None) -> Any:
    """With a window it is that of a maximum, whose indexes are found again."""
    call = Call(name, input, grad)
    x, grad, indices = as_images(call.tensors[0]), as_images(call.tensors[1]), None
    if window:
        best, indices = (empty_like(call, x, grad.shape, dtype) for dtype in (x.dtype, np.int64))
        _maximize(x, best, indices, window)
    _spread.over(x.shape)(grad, indices, _output(call, input, x.shape[1:3], x.dtype), *axes, divisor)
    return (call.result(),)


@ruda.planned
def max_pool2d(
    input: Any,
    kernel_size: Sides,
    stride: Sides | None = None,
    padding: Sides = 0,
    dilation: Sides = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
    *,
    out: Any = None,
) -> Any:
    """The greatest of each window, and with `return_indices` its place in the image as `row * W + column`."""
    call = Call("max_pool2d", input, out=out)
    if category((x := _images(call)).dtype) != INTEGER:
        require_usual_floats(call, input=x)
    window, lengths = _window(call, x, (kernel_size, stride, padding, dilation), ceil_mode)
    best = _output(call, input, lengths, x.dtype)
    _maximize(x, best, _output(call, input, lengths, np.int64) if return_indices else None, window)
    axes = [_Sliding(axis, 0, 0) for axis in window]
    return call.result(lambda grad, *_: _gradient("max_pool2d", grad, input, axes, window=window))


def _pool(call: Call, x: ruda.Tensor, out: ruda.Tensor, axes: Sequence[_Sliding], divisor: int | None = None) -> None:
    is_whole = all((one.axis.size, one.axis.offset) == (n, 0) for one, n in zip(axes, x.shape[1:3], strict=True))
    is_small = is_channels_last(x) and x.shape[1] * x.shape[2] <= _SMALL_IMAGE
    if is_whole and not is_small and out.shape[1:3] == (1, 1) and out.size and is_row_major(out[:, 0, 0]):
        sum_each_image(call, x, out[:, 0, 0], divisor or x.shape[1] * x.shape[2])
    else:
        _average(x, ruda.partition(out, _box(x, out, Window(axes[0].axis, axes[1].axis))), *axes, divisor)


@ruda.planned
def avg_pool2d(
    input: Any,
    kernel_size: Sides,
    stride: Sides | None = None,
    padding: Sides = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
    *,
    out: Any = None,
) -> Any:
    """The mean of each window, or its sum over `divisor_override`."""
    call = Call("avg_pool2d", input, out=out)
    require_usual_floats(call, input=(x := _images(call)))
    if (divisor := divisor_override if divisor_override is None else operator.index(divisor_override)) == 0:
        raise ValueError("avg_pool2d: `divisor_override` must not be 0")
    window, lengths = _window(call, x, (kernel_size, stride, padding, 1), ceil_mode)
    lows = [axis.offset if count_include_pad else 0 for axis in window]
    axes = [_Sliding(axis, low, length - low) for axis, low, length in zip(window, lows, x.shape[1:3], strict=True)]
    _pool(call, x, _output(call, input, lengths, x.dtype), axes, divisor)
    return call.result(lambda grad: _gradient("avg_pool2d", grad, input, axes, divisor))


@ruda.planned
def adaptive_avg_pool2d(input: Any, output_size: int | Sequence[int | None], *, out: Any = None) -> Any:
    """The means of so many windows, which together cover each image. None keeps an axis's length."""
    call = Call("adaptive_avg_pool2d", input, out=out)
    require_usual_floats(call, input=(x := _images(call)))
    if isinstance(output_size, tuple | list) and len(output_size) == 2:
        output_size = [own if given is None else given for given, own in zip(output_size, x.shape[1:3], strict=True)]
    lengths = per_axis(call.name, "output_size", output_size, 2, 0)
    axes, result = list(map(_Adaptive, x.shape[1:3], lengths)), _output(call, input, lengths, x.dtype)
    if any(not count or length % count for length, count in axes):
        _average_unevenly.over(result.shape)(x, result, *axes)
    else:
        sizes = tuple(length // count for length, count in axes)
        window, _ = slide(call.name, x.shape[1:3], sizes, sizes, (0, 0), (1, 1))
        _pool(call, x, result, [_Sliding(axis, 0, one.length) for axis, one in zip(window, axes, strict=True)])
    return call.result(lambda grad: _gradient("adaptive_avg_pool2d", grad, input, axes))

"""Convolution and its gradients: the arguments, and the choice of kernels."""

import itertools
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import ruda

from .._calls import Call, Shape
from .._types import working
from . import _conv_depthwise, _conv_products
from ._arguments import require_one_dtype, require_shape, require_usual_floats
from ._images import add_parts, as_images, copy, image_output, suggests_channels_last, sum_each_image
from ._windows import Phase, Window, per_axis, slide

Sides = int | Sequence[int]


class _Options(NamedTuple):
    rank: int
    stride: Sides
    padding: Sides | str
    dilation: Sides
    groups: int


@ruda.planned
def conv2d(
    input: Any,
    weight: Any,
    bias: Any = None,
    stride: Sides = 1,
    padding: Sides | str = 0,
    dilation: Sides = 1,
    groups: int = 1,
    *,
    out: Any = None,
) -> Any:
    """Correlates images of shape ([N,] C, H, W) with filters of shape (K, C / groups, R, S)."""
    return _forward("conv2d", (input, weight, bias), _Options(2, stride, padding, dilation, groups), out)


@ruda.planned
def conv1d(
    input: Any,
    weight: Any,
    bias: Any = None,
    stride: Sides = 1,
    padding: Sides | str = 0,
    dilation: Sides = 1,
    groups: int = 1,
    *,
    out: Any = None,
) -> Any:
    """Correlates signals of shape ([N,] C, L) with filters of shape (K, C / groups, S)."""
    return _forward("conv1d", (input, weight, bias), _Options(1, stride, padding, dilation, groups), out)


@ruda.planned
def conv2d_backward(
    grad_output: Any,
    input: Any,
    weight: Any,
    stride: Sides = 1,
    padding: Sides | str = 0,
    dilation: Sides = 1,
    groups: int = 1,
    *,
    output_mask: Sequence[bool] = (True, True, True),
    out: Sequence[Any] | None = None,
) -> tuple[Any, ...]:
    """The gradients of `conv2d`'s input, weight and bias, with None for each that `output_mask` leaves out."""
    options = _Options(2, stride, padding, dilation, groups)
    return _backward("conv2d_backward", (grad_output, input, weight), options, output_mask, out)


class _Convolution:
    """Checked arguments, with their axes in the kernels' order."""

    def __init__(self, call: Call, x: ruda.Tensor, w: ruda.Tensor, arrays: Sequence[Any], options: _Options) -> None:
        """`arrays` are the input and the weight as they were given."""
        name, rank, groups = call.name, options.rank, operator.index(options.groups)
        require_usual_floats(call, input=x)
        if x.ndim not in (rank + 1, rank + 2) or w.ndim != rank + 2:
            shapes = f"but their shapes are {x.shape} and {w.shape}"
            raise ValueError(
                f"{name}: `input` must have {rank + 1} or {rank + 2} axes and `weight` {rank + 2}, {shapes}"
            )
        self.call, self.rank, self.groups, self.x, self.w = call, rank, groups, as_images(x, rank), as_images(w, rank)
        if groups < 1 or len(w) % groups:
            raise ValueError(f"{name}: `groups` is {groups}, and must be positive and divide the {len(w)} filters")
        if (channels := self.x.shape[3]) != w.shape[1] * groups:
            raise ValueError(f"{name}: `input` has {channels} channels, but `weight` takes {groups} x {w.shape[1]}")
        if 0 in w.shape[2:]:
            raise ValueError(f"{name}: `weight` has shape {w.shape}, so its filters have no taps")
        self.window, lengths = _window(name, self.x.shape[1:3], self.w.shape[1:3], options)
        self.shape = (*x.shape[: -rank - 1], len(w), *lengths[-rank:])
        self.is_channels_last = any(map(suggests_channels_last, arrays))

    def output(self, shape: Shape) -> ruda.Tensor:
        return image_output(self.call, shape, self.x.dtype, self.is_channels_last, self.rank)

    def grouped(self, tensor: ruda.Tensor, axis: int = 3) -> ruda.Tensor:
        shape = tensor.shape
        return tensor.reshape(*shape[:axis], self.groups, shape[axis] // self.groups, *shape[axis + 1 :])

    def correlate(self, x: Any, w: Any, bias: Any, out: Any, phases: Sequence[Phase], is_covered: bool) -> None:
        if out.size:
            _method(w).correlate(self.call, self.grouped(x), w, bias, self.grouped(out), phases, is_covered)


def _method(filters: ruda.Tensor) -> Any:
    return _conv_depthwise if _conv_depthwise.suits(filters.shape) else _conv_products


def _window(name: str, lengths: Shape, size: Shape, options: _Options) -> tuple[Window, Shape]:
    def sides(argument: str, given: Any, least: int) -> Shape:
        return (least,) * (2 - options.rank) + per_axis(name, argument, given, options.rank, least)

    stride, dilation = sides("stride", options.stride, 1), sides("dilation", options.dilation, 1)
    if not isinstance(padding := options.padding, str):
        totals = [2 * one for one in sides("padding", padding, 0)]
    elif padding == "valid" or (padding == "same" and stride == (1, 1)):
        totals = [(taps - 1) * step * (padding == "same") for taps, step in zip(size, dilation, strict=True)]
    else:
        raise ValueError(f'{name}: `padding` is {padding!r}, and must be numbers, "valid", or at a stride of 1 "same"')
    return slide(name, lengths, size, stride, tuple(totals), dilation)


def _forward(name: str, arrays: tuple[Any, Any, Any], options: _Options, out: Any) -> Any:
    call = Call(name, *arrays, out=out)
    x, w, bias = call.tensors
    conv = _Convolution(call, x, w, arrays[:2], options)
    require_one_dtype(call, input=x, weight=w, bias=bias)
    require_shape(call, w.shape[:1], bias=bias)
    bias = None if bias is None else conv.grouped(bias, 0)
    conv.correlate(conv.x, conv.grouped(conv.w, 0), bias, conv.output(conv.shape), [Phase(conv.window)], True)
    wanted = [getattr(array, "requires_grad", False) for array in arrays]
    return call.result(lambda grad: _backward(name, (grad, *arrays[:2]), options, wanted, None))


def _backward(name: str, arrays: tuple[Any, ...], options: _Options, mask: Sequence[bool], out: Any) -> tuple[Any, ...]:
    if len(mask) != 3 or not (out is None or (isinstance(out, tuple | list) and len(out) == 3)):
        raise ValueError(f"{name}: `output_mask` and `out` must each have entries for the input, weight and bias")
    if out and any(one is not None and not is_wanted for one, is_wanted in zip(out, mask, strict=True)):
        raise ValueError(f"{name}: `out` must have None where `output_mask` is false")
    call = Call(name, *arrays, out=out and tuple(itertools.compress(out, mask)))
    grad, x, w = call.tensors
    conv = _Convolution(call, x, w, arrays[1:], options)
    require_one_dtype(call, grad_output=grad, input=x, weight=w)
    require_shape(call, conv.shape, grad_output=grad)
    grad = as_images(grad, conv.rank)
    if mask[0]:
        _input_gradient(conv, grad, conv.output(x.shape))
    if mask[1] and (filters := conv.grouped(conv.output(w.shape), 0)).size:
        if grad.size and x.size:
            _method(filters).differentiate(call, conv.grouped(conv.x), conv.grouped(grad), filters, conv.window)
        else:
            copy(None, filters)
    if mask[2] and (sums := call.output(w.shape[:1], x.dtype)).size:
        sum_each_image(call, grad, parts := call.empty((len(grad), len(w)), working(x.dtype)))
        add_parts(parts, sums)
    results = call.result()
    found = iter(results if isinstance(results, tuple) else (results,))
    return tuple(next(found) if is_wanted else None for is_wanted in mask)


def _input_gradient(conv: _Convolution, grad: ruda.Tensor, out: ruda.Tensor) -> None:
    """Itself a convolution for each phase, with features and channels in each other's places."""
    rows, columns = (axis.phases(length) for axis, length in zip(conv.window, out.shape[1:3], strict=True))
    phases = [Phase(Window(a[0], b[0]), (a[1], b[1]), (a[2], b[2])) for a, b in itertools.product(rows, columns)]
    is_covered = sum(phase.part_of(out).size for phase in phases) == out.size
    conv.correlate(grad, conv.grouped(conv.w, 0).transpose(0, 4, 2, 3, 1), None, out, phases, is_covered)

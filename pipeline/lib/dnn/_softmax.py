"""Softmax and its logarithm."""

from dataclasses import dataclass
from typing import Any

import numpy as np

import ruda

from .._calls import Call
from .._types import FLOAT, category, dtype_named
from ._arguments import axis_of, is_usual_float, require_usual_floats
from ._rows import Box, Function, Tiles, apply, as_rows, row_sums


def shift_for(top: Any) -> Any:
    """What to subtract before `exp`. Where all is -inf, subtracting that would give NaN."""
    return np.where(top == -np.inf, 0, top)


def exponentials(x: Any) -> Tiles:
    """Each row's greatest element, and `exp` of each element's distance from it."""
    top = x.max(axis=1, keepdims=True)
    return top, np.exp(x - shift_for(top))


@dataclass(frozen=True)
class _Softmax(Function):
    x: Any
    form: str
    fills, has_exponentials = (-np.inf, 0), True

    def read(self, box: Box) -> Tiles:
        return (box.load(self.x, -np.inf),)

    def measure(self, box: Box, tiles: Tiles) -> Tiles:
        top, weights = exponentials(tiles[0])
        return top, row_sums(weights)

    def merge(self, parts: Tiles) -> Tiles:
        top, decay = exponentials(parts[0])
        return top, row_sums(parts[1] * decay)

    def finish(self, box: Box, tiles: Tiles, statistics: Tiles) -> Any:
        shifted, total = tiles[0] - shift_for(statistics[0]), statistics[1]
        return np.exp(shifted) * (1 / total) if self.form == "softmax" else shifted - np.log(total)


@dataclass(frozen=True)
class _Gradient(Function):
    x: Any
    grad: Any
    form: str
    fills, has_exponentials = (-np.inf, 0, 0), True

    def read(self, box: Box) -> Tiles:
        return box.load(self.x, -np.inf), box.load(self.grad)

    def measure(self, box: Box, tiles: Tiles) -> Tiles:
        (top, weights), grad = exponentials(tiles[0]), tiles[1]
        return top, row_sums(weights), row_sums(grad * weights if self.form == "softmax" else grad)

    def merge(self, parts: Tiles) -> Tiles:
        top, decay = exponentials(parts[0])
        return top, row_sums(parts[1] * decay), row_sums(parts[2] * decay if self.form == "softmax" else parts[2])

    def finish(self, box: Box, tiles: Tiles, statistics: Tiles) -> Any:
        (x, grad), (top, total, common) = tiles, statistics
        weights, common = np.exp(x - shift_for(top)), common / total
        return weights * (1 / total) * (grad - common) if self.form == "softmax" else grad - weights * common


@ruda.planned
def softmax(input: Any, dim: int | None = None, _stacklevel: int = 3, dtype: Any = None, *, out: Any = None) -> Any:
    """`exp(input)` over its sum along `dim`. With a `dtype`, the input is cast to that first."""
    return _forward("softmax", input, dim, dtype, out)


@ruda.planned
def log_softmax(input: Any, dim: int | None = None, _stacklevel: int = 3, dtype: Any = None, *, out: Any = None) -> Any:
    """The logarithm of `softmax`, which stays exact where that underflows."""
    return _forward("log_softmax", input, dim, dtype, out)


def _forward(form: str, input: Any, dim: int | None, dtype: Any, out: Any) -> Any:
    call = Call(form, input, out=out)
    (x,) = call.tensors
    axis = int(x.ndim not in (0, 1, 3)) if dim is None else axis_of(call, dim, x.ndim)
    dtype = x.dtype if dtype is None else dtype_named(dtype)
    x = _converted(call, x, dtype)
    y = call.output(x.shape, dtype, in_place=True)
    apply(call, _Softmax(as_rows(call, x, axis, axis), form), as_rows(call, y, axis, axis))
    return call.result(lambda grad: (_backward(form, grad, input, axis, dtype),))


def _converted(call: Call, x: Any, dtype: Any) -> Any:
    """Rows are loaded as f32 in any case, so widening to that needs no copy."""
    is_widened = dtype == np.float32 and x.dtype.itemsize == 2 and is_usual_float(x.dtype)
    if category(dtype) == FLOAT and dtype != x.dtype and not is_widened:
        x = call.dense(x, dtype)
    require_usual_floats(call, input=x)
    if not is_usual_float(dtype):
        raise TypeError(f"{call.name}: `dtype` must be f16, bf16, f32 or f64, not {dtype}")
    return x


def _backward(form: str, grad_output: Any, input: Any, axis: int, dtype: Any) -> Any:
    call = Call(f"{form}_backward", grad_output, input)
    grad, x = call.tensors
    x = _converted(call, x, dtype)
    grad, x, found = (as_rows(call, one, axis, axis) for one in (grad, x, call.output(x.shape, x.dtype)))
    apply(call, _Gradient(x, grad, form), found, held=2)
    return call.result()

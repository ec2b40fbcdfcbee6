"""Layer and RMS normalisation, and their gradients. The second is the first with the mean taken as 0."""

import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np

import ruda
from ruda import tile

from .._calls import Call, Shape
from .._types import working
from ._arguments import aligned_empty, require_shape, require_usual_floats
from ._rows import Box, Function, Tiles, add_up, apply, as_rows, box_for, measure, row_sums

_LONGEST_EARLY = 7168
"""Up to this length, a row leaves registers for its parameters to arrive with it, and not after its sums."""

_PROGRAMS = 2
"""For each processor, in the backward pass. Each leaves a row of sums for the parameters' gradients."""


@dataclass(frozen=True)
class _Norm(Function):
    """Its statistics are the count, the mean, and the sum of the squared distances from that."""

    x: Any
    weight: Any
    bias: Any
    eps: float
    form: str
    fills = 0, 0, 0

    def warps(self, box: Shape, words: int) -> int | None:
        """A long row gets few threads, so that several blocks fit a processor. Only two of six warps would."""
        warps = words // 2048
        return None if box[1] <= _LONGEST_EARLY else 4 if warps == 6 else warps

    def read(self, box: Box) -> Tiles:
        return box.load(self.x), *(self.parameters(box) if box.shape[1] <= _LONGEST_EARLY else ())

    def parameters(self, box: Box) -> Tiles:
        return tuple([None if one is None else box.by_place(one) for one in (self.weight, self.bias)])

    def centred(self, box: Box, x: Any, mean: Any) -> Any:
        return np.where(box.places < self.x.shape[1], x - mean, 0) if self.form == "layer" else x

    def measure(self, box: Box, tiles: Tiles) -> Tiles:
        x = tiles[0]
        count = tile.full((box.shape[0], 1), min(self.x.shape[1] - box.origin[1], box.shape[1]), x.dtype)
        mean = row_sums(x) / count if self.form == "layer" else np.zeros_like(count)
        return count, mean, row_sums(np.square(self.centred(box, x, mean)))

    def merge(self, parts: Tiles) -> Tiles:
        counts, means, squares = parts[:3]
        mean = row_sums(counts * means) / (count := row_sums(counts))
        return count, mean, row_sums(squares + counts * (means - mean) * (means - mean))

    def scale(self, statistics: Tiles) -> Any:
        return ruda.rsqrt(statistics[2] * (1 / self.x.shape[1]) + self.eps)

    def normalised(self, x: Any, statistics: Tiles) -> Any:
        return (x - statistics[1] if self.form == "layer" else x) * self.scale(statistics)

    def finish(self, box: Box, tiles: Tiles, statistics: Tiles) -> Any:
        y, (weight, bias) = self.normalised(tiles[0], statistics), tiles[1:] or self.parameters(box)
        y = y if weight is None else y * weight
        return y if bias is None else y + bias


@dataclass(frozen=True)
class _Gradient(Function):
    """Beside the norm's statistics: the sum of the weighted gradient, and of its products with the centred input."""

    norm: _Norm
    grad: Any
    fills = 0, 0, 0, 0, 0

    def read(self, box: Box) -> Tiles:
        grad, weight = box.load(self.grad), self.norm.parameters(box)[0]
        return box.load(self.norm.x), grad, grad if weight is None else grad * weight

    def measure(self, box: Box, tiles: Tiles) -> Tiles:
        statistics, grad = self.norm.measure(box, tiles), tiles[2]
        total = row_sums(grad) if self.norm.form == "layer" else np.zeros_like(statistics[0])
        return *statistics, total, row_sums(grad * self.norm.centred(box, tiles[0], statistics[1]))

    def merge(self, parts: Tiles) -> Tiles:
        statistics, (_, means, _, totals, products) = self.norm.merge(parts), parts
        return *statistics, row_sums(totals), row_sums(products + totals * (means - statistics[1]))

    def finish(self, box: Box, tiles: Tiles, statistics: Tiles) -> Any:
        norm, share = self.norm, 1 / self.grad.shape[1]
        scale, grad = norm.scale(statistics), tiles[2]
        slope = statistics[4] * scale * share
        return (grad - statistics[3] * share - norm.normalised(tiles[0], statistics) * slope) * scale


@ruda.kernel
def _differentiate(
    function: Any, known: Any, out: Any, by_weight: Any, by_bias: Any, shape: Annotated[Shape, ruda.Const]
) -> None:
    """Each program takes a share of the rows, and adds up their parts of the parameters' gradients."""
    (m, n), share, start = shape, ruda.block_idx.y, ruda.block_idx.x * shape[1]
    weight_sums: Any = 0.0
    bias_sums: Any = 0.0
    for row in range(share * m, len(out), ruda.grid_dim.y * m):
        box = Box((row, start), shape)
        tiles, statistics = function.gather(box, known)
        tile.store(out, box.origin, function.finish(box, tiles, statistics))
        # With no `eps`, a row past the last is 0 / 0.
        is_real = m == 1 or row + tile.arange(m)[:, None] < len(out)
        weight_sums += tiles[1] * np.where(is_real, function.norm.normalised(tiles[0], statistics), 0)
        bias_sums += tiles[1]
    for sums, place in (weight_sums, by_weight), (bias_sums, by_bias):
        if place is not None:
            tile.store(place, (share, start), sums.sum(axis=0).reshape(1, n))


@ruda.planned
def layer_norm(
    input: Any,
    normalized_shape: int | Sequence[int],
    weight: Any = None,
    bias: Any = None,
    eps: float = 1e-5,
    *,
    out: Any = None,
) -> Any:
    """`(input - mean) / sqrt(variance + eps) * weight + bias`, over the last axes, which have `normalized_shape`."""
    call = Call("layer_norm", input, weight, bias, out=out)
    _forward(call, _norm(call, "layer", *call.tensors, normalized_shape, eps))
    return call.result(lambda grad: layer_norm_backward(grad, input, normalized_shape, weight, bias, eps))


@ruda.planned
def rms_norm(
    input: Any, normalized_shape: int | Sequence[int], weight: Any = None, eps: float | None = None, *, out: Any = None
) -> Any:
    """`input / sqrt(mean(input ** 2) + eps) * weight`. The default `eps` is that of f64 for f64, and else of f32."""
    call = Call("rms_norm", input, weight, out=out)
    _forward(call, _norm(call, "rms", *call.tensors, None, normalized_shape, eps))
    return call.result(lambda grad: rms_norm_backward(grad, input, normalized_shape, weight, eps))


@ruda.planned
def layer_norm_backward(
    grad_output: Any,
    input: Any,
    normalized_shape: int | Sequence[int],
    weight: Any = None,
    bias: Any = None,
    eps: float = 1e-5,
    *,
    out: tuple[Any, Any, Any] | None = None,
) -> tuple[Any, ...]:
    """The gradients of `layer_norm`'s input, weight and bias, with None for one that it was not given."""
    return _backward("layer", (grad_output, input, weight, bias), normalized_shape, eps, out)


@ruda.planned
def rms_norm_backward(
    grad_output: Any,
    input: Any,
    normalized_shape: int | Sequence[int],
    weight: Any = None,
    eps: float | None = None,
    *,
    out: tuple[Any, Any] | None = None,
) -> tuple[Any, ...]:
    """The gradients of `rms_norm`'s input and weight, with None for a weight that it was not given."""
    return _backward("rms", (grad_output, input, weight), normalized_shape, eps, out)


def _norm(call: Call, form: str, *arguments: Any) -> _Norm:
    x, weight, bias, lengths, eps = arguments
    shape = tuple(map(operator.index, lengths if np.iterable(lengths) else (lengths,)))
    if not shape or x.shape[-len(shape) :] != shape:
        raise ValueError(f"{call.name}: `normalized_shape` is {shape}, which is not the end of the shape {x.shape}")
    require_usual_floats(call, input=x, weight=weight, bias=bias)
    require_shape(call, shape, weight=weight, bias=bias)
    # Sums take the type of the input's.
    weight, bias = (
        None if one is None else call.dense(one, working(x.dtype) if one.dtype == np.float64 else None).reshape(-1)
        for one in (weight, bias)
    )
    eps = np.finfo(working(x.dtype)).eps if eps is None and form == "rms" else eps
    return _Norm(as_rows(call, x, x.ndim - len(shape), x.ndim), weight, bias, float(eps), form)


def _forward(call: Call, norm: _Norm) -> None:
    apply(call, norm, call.output(call.tensors[0].shape, norm.x.dtype, in_place=True).reshape(norm.x.shape))


def _backward(form: str, arrays: tuple[Any, ...], lengths: Any, eps: float | None, out: Any) -> tuple[Any, ...]:
    name, are_given = f"{form}_norm_backward", [array is not None for array in arrays[1:]]
    if out is not None:
        if not isinstance(out, tuple) or len(out) != len(are_given):
            raise ValueError(f"{name}: `out` must be a tuple of {len(are_given)} arrays or Nones")
        if any(one is not None and not is_given for one, is_given in zip(out, are_given, strict=True)):
            raise ValueError(f"{name}: `out` has an array for a parameter that is None")
        out = tuple(one for one, is_given in zip(out, are_given, strict=True) if is_given)
    call = Call(name, *arrays, out=out)
    grad, x, weight = call.tensors[:3]
    bias: Any = call.tensors[3] if form == "layer" else None
    norm = _norm(call, form, x, weight, bias, lengths, eps)
    require_usual_floats(call, grad_output=grad)
    require_shape(call, x.shape, grad_output=grad)
    shape, dtype = norm.x.shape, working(x.dtype)
    function = _Gradient(norm, call.dense(grad, dtype if grad.dtype == np.float64 else None).reshape(shape))
    found = call.output(x.shape, x.dtype).reshape(shape)
    box = box_for(call, shape, dtype, held=4)
    parts = math.ceil(shape[1] / box[1])
    shares = min(math.ceil(shape[0] / box[0]), math.ceil(_PROGRAMS * call.capabilities.processors / max(parts, 1)))
    sums = [None if one is None else aligned_empty(call, (shares, shape[1]), dtype) for one in (weight, bias)]
    known = measure(call, function, norm.x, held=4) if parts > 1 else None
    _differentiate[(parts, shares), None](function, known, found, *sums, box)
    for parameter, its_sums in zip((weight, bias), sums, strict=True):
        if its_sums is not None:
            add_up(call, its_sums, call.output(parameter.shape, parameter.dtype))
    results = iter(call.result() if sum(are_given) > 1 else [call.result()])
    return tuple(next(results) if is_given else None for is_given in are_given)

"""Cross-entropy and its gradient.

Each class of a sample has a *share*: its weight times its smoothed target. The loss is the sum over the classes of
`share * (log(total) + top - logit)`, where `total` is the sum of `exp(logit - top)`.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

import ruda
from ruda import tile

from .._calls import Call, Shape
from .._types import FLOAT, category, working
from ._arguments import aligned_empty, refuse, require_integers, require_shape, require_usual_floats
from ._rows import Box, Function, Sum, Tiles, apply, as_rows, measure, row_sums, widened
from ._softmax import exponentials, shift_for

_HELD = 4
"""No pass here needs a whole row at once, and more programs with smaller tiles keep more loads in flight."""


@dataclass(frozen=True)
class _Spread(Function):
    """The shares that are spread over all the classes. That of a labelled class is added for each sample.

    Its statistics are the top, the total, the sum of the shares, and that of their products with `top - logit`.
    """

    x: Any
    probabilities: Any
    weight: Any
    smoothing: float | None
    fills, has_exponentials = (-np.inf, 0, 0, 0), True

    @property
    def is_empty(self) -> bool:
        return self.probabilities is None and self.smoothing is None

    def read(self, box: Box) -> Tiles:
        x = box.load(self.x, -np.inf)
        shares = 0.0 if self.probabilities is None else box.load(self.probabilities)
        if self.smoothing is not None:
            even = np.where(box.places < self.x.shape[1], self.smoothing / self.x.shape[1], 0).astype(x.dtype)
            shares = shares * (1 - self.smoothing) + even
        return x, shares if self.weight is None or self.is_empty else shares * box.by_place(self.weight)

    def measure(self, box: Box, tiles: Tiles) -> Tiles:
        x, shares = tiles
        top, weights = exponentials(x)
        if self.is_empty:
            return top, row_sums(weights), np.zeros_like(top), np.zeros_like(top)
        gaps = np.where(box.places < self.x.shape[1], shift_for(top) - x, 0)
        return top, row_sums(weights), row_sums(shares) + np.zeros_like(top), row_sums(shares * gaps)

    def merge(self, parts: Tiles) -> Tiles:
        tops, totals, shares, gaps = parts
        top, decay = exponentials(tops)
        more = shares * (shift_for(top) - shift_for(tops))
        return top, row_sums(totals * decay), row_sums(shares), row_sums(gaps + more)


@dataclass(frozen=True)
class _Samples:
    """Its tensors have one element for each row of the logits."""

    spread: _Spread
    statistics: Tiles
    labels: Any
    ignored: int


@ruda.kernel
def _weigh(samples: Any, losses: Any, weights: Any) -> None:
    """Each sample's loss, and the weight of its label."""
    at, spread = ruda.position(), samples.spread
    top, total, share, gap = [statistic[at] for statistic in samples.statistics]
    loss, weight = 0.0 if spread.is_empty else share * np.log(total) + gap, 1.0
    if samples.labels is not None:
        if (label := samples.labels[at]) == samples.ignored:
            loss, weight = 0.0, 0.0
        else:
            weight = 1.0 if spread.weight is None else widened(spread.weight[label])
            kept = weight if spread.smoothing is None else weight * (1 - spread.smoothing)
            loss += kept * (np.log(total) + (shift_for(top) - spread.x[at[0], label, *at[2:]]))
    losses[at] = loss
    if weights is not None:
        weights[at] = weight


@dataclass(frozen=True)
class _Totals(Function):
    losses: Any
    weights: Any
    fills = 0, 0

    def read(self, box: Box) -> Tiles:
        return box.load(self.losses), box.load(self.weights)

    def measure(self, box: Box, tiles: Tiles) -> Tiles:
        return self.merge(tiles)


@ruda.kernel
def _divide(total: Any, count: Any, out: Any) -> None:
    out[0, 0] = total[0, 0] / count[0, 0]


@ruda.kernel
def _differentiate(samples: Any, grad: Any, count: Any, weights: Any, outs: Any) -> None:
    """What `_Gradient` needs of each sample."""
    at, smoothing = ruda.position(), samples.spread.smoothing
    _, total, share, _ = [statistic[at] for statistic in samples.statistics]
    scale, kept, label = widened(grad[at]) / (1 if count is None else count[0, 0]), 0.0, -1
    if samples.labels is not None:
        kept, label = weights[at] * (1 if smoothing is None else 1 - smoothing), int(samples.labels[at])
        scale = 0 if label == samples.ignored else scale
    for out, value in zip(outs, (scale * (share + kept) / total, scale, scale * kept, label), strict=True):
        out[at] = value


@dataclass(frozen=True)
class _Gradient(Function):
    spread: _Spread
    has_exponentials = True

    def read(self, box: Box) -> Tiles:
        return self.spread.read(box)

    def finish(self, box: Box, tiles: Tiles, statistics: Tiles) -> Any:
        (x, shares), (top, by_weights, by_shares, by_label, label) = tiles, statistics
        found = np.exp(x - shift_for(top)) * by_weights
        if not self.spread.is_empty:
            found -= shares * by_shares
        if self.spread.probabilities is None:
            # Counted from the box, so that each element's comparison has 32 bits.
            place = np.clip(label - box.origin[1], -1, box.shape[1]).astype(np.int32)
            found -= np.where(box.along(tile.arange(box.shape[1])) == place, by_label, 0)
        return found


@ruda.planned
def cross_entropy(
    input: Any,
    target: Any,
    weight: Any = None,
    size_average: bool | None = None,
    ignore_index: int = -100,
    reduce: bool | None = None,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
    *,
    out: Any = None,
) -> Any:
    """The loss of logits of shape (C,) or (N, C, ...). `target` has each sample's class, or its probabilities."""
    refuse("cross_entropy", size_average=size_average is not None, reduce=reduce is not None)
    call, options = Call("cross_entropy", input, target, weight, out=out), (ignore_index, reduction, label_smoothing)
    samples = _samples(call, call.tensors, *options)
    x, shape = samples.spread.x, samples.statistics[0].shape
    loss = call.output(_result_shape(call.tensors[0], reduction), x.dtype)
    if reduction == "none":
        _weigh.over(shape)(samples, loss.reshape(shape), None)
    elif reduction == "sum":
        losses, _ = _weighed(call, samples)
        measure(call, Sum(losses), losses, into=[loss.reshape(1, 1)])
    else:
        losses, weights = _weighed(call, samples)
        _divide.over(1)(*measure(call, _Totals(losses, weights), losses, held=2), loss.reshape(1, 1))
    statistics = samples.statistics

    def backward(grad: Any) -> tuple[Any, ...]:
        return _backward((grad, input, target, weight), options, None, statistics), None, None

    needs_more = any(getattr(array, "requires_grad", False) for array in (target, weight))
    return call.result(None if needs_more else backward)


@ruda.planned
def cross_entropy_backward(
    grad_output: Any,
    input: Any,
    target: Any,
    weight: Any = None,
    *,
    ignore_index: int = -100,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
    out: Any = None,
) -> Any:
    """The gradient of `cross_entropy`'s input. `out` may be the input itself."""
    return _backward((grad_output, input, target, weight), (ignore_index, reduction, label_smoothing), out)


def _backward(arrays: tuple[Any, ...], options: tuple[int, str, float], out: Any, known: Tiles = ()) -> Any:
    call, reduction = Call("cross_entropy_backward", *arrays, out=out), options[1]
    grad, x = call.tensors[:2]
    samples = _samples(call, call.tensors[1:], *options, known)
    require_usual_floats(call, grad_output=grad)
    require_shape(call, _result_shape(x, reduction), grad_output=grad)
    shape, (_, weights) = samples.statistics[0].shape, _weighed(call, samples)
    count = measure(call, Sum(weights), weights)[0] if reduction == "mean" else None
    grad = call.reshape(grad, shape) if reduction == "none" else grad.broadcast_to(shape)
    found = call.output(x.shape, x.dtype, in_place=True).reshape(samples.spread.x.shape)
    top = samples.statistics[0]
    factors = tuple(aligned_empty(call, shape, dtype) for dtype in (top.dtype, top.dtype, top.dtype, np.int64))
    _differentiate.over(shape)(samples, grad, count, weights.reshape(shape), factors)
    apply(call, _Gradient(samples.spread), found, _HELD, (top, *factors))
    return call.result()


def _result_shape(x: ruda.Tensor, reduction: str) -> Shape:
    return x.shape[:1] + x.shape[2:] if reduction == "none" and x.ndim > 1 else ()


def _samples(call: Call, tensors: Any, ignored: int, reduction: str, smoothing: float, known: Tiles = ()) -> _Samples:
    x, target, weight = tensors
    if reduction not in ("none", "mean", "sum"):
        raise ValueError(f"{call.name}: `reduction` must be 'none', 'mean' or 'sum', not {reduction!r}")
    if not 0 <= smoothing <= 1:
        raise ValueError(f"{call.name}: `label_smoothing` must be from 0 to 1, not {smoothing}")
    if not x.ndim:
        raise ValueError(f"{call.name}: `input` must have an axis of classes")
    axis, labels = min(x.ndim - 1, 1), None
    require_usual_floats(call, input=x, weight=weight)
    require_shape(call, (x.shape[axis],), weight=weight)

    def no_wider(tensor: Any) -> Any:
        return call.dense(tensor, working(x.dtype)) if tensor is not None and tensor.dtype == np.float64 else tensor

    spread = _Spread(rows := as_rows(call, x, axis, axis), None, no_wider(weight), float(smoothing) or None)
    if category(target.dtype) == FLOAT:
        require_usual_floats(call, target=target)
        require_shape(call, x.shape, target=target)
        if ignored >= 0:
            raise ValueError(f"{call.name}: `ignore_index` needs a target of classes, not of probabilities")
        spread = replace(spread, probabilities=as_rows(call, no_wider(target), axis, axis))
    else:
        require_integers(call, target=target)
        require_shape(call, (1,) if x.ndim == 1 and target.ndim else _result_shape(x, "none"), target=target)
        labels = call.reshape(target, (len(rows), 1, *rows.shape[2:]))
    return _Samples(spread, known or measure(call, spread, rows, _HELD), labels, int(ignored))


def _weighed(call: Call, samples: _Samples) -> tuple[ruda.Tensor, ruda.Tensor]:
    """The losses and the weights, each as one row."""
    top = samples.statistics[0]
    losses, weights = (call.empty((1, top.size), top.dtype) for _ in range(2))
    _weigh.over(top.shape)(samples, losses.reshape(top.shape), weights.reshape(top.shape))
    return losses, weights

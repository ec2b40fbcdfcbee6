"""Convolution whose groups are too small for a matrix product, so that it works on many groups side by side.

Its arguments are those of `_conv_products`. A group's few channels and features are unrolled.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

import ruda
from ruda import tile

from .._calls import Call, Shape
from .._types import working
from ._images import add_up, boxes_in, copy, corner_of, in_format_of, packed, share_of, widened, window_box
from ._windows import Phase, Window

_TERMS = 9
"""The sums that a program keeps for each element of its box."""


def suits(filters: Shape) -> bool:
    groups, features, _, _, channels = filters
    return 0 < features * channels <= (16 if groups >= 8 else 2)


def _load(window: Window, x: Any, origin: Any, box: Shape, tap: Any, member: Any, members: int) -> Any:
    """One of each group's channels."""
    first = origin[3] * members + member
    return widened(window.load(x, (*origin[:3], first), (*box[:3], box[3] * members), tap)[..., ::members])


@ruda.kernel
def _correlate(x: Any, w: Any, bias: Any, out: Any, window: Any, features: ruda.Const, channels: ruda.Const) -> None:
    """`w` has the axes (row, column, feature, channel, group)."""
    origin, box = (
        (*out.origin[:3], out.index[3] * (out.shape[3] // features)),
        (*out.shape[:3], out.shape[3] // features),
    )
    sums = [widened(tile.zeros(box, out.dtype))] * features
    for number in window.numbers(features * channels):
        tap = window.tap(number)
        pixels = [_load(window, x, origin, box, tap, c, channels) for c in range(channels)]
        sums = [
            sum([pixels[c] * tile.load(w[(*tap, f, c)], origin[3], box[3]) for c in range(channels)], sums[f])
            for f in range(features)
        ]
    total = np.stack(sums, axis=-1).reshape(out.shape)
    out.store(total if bias is None else total + tile.load(bias, out.origin[3], out.shape[3]))


@ruda.kernel
def _differentiate(x: Any, grad: Any, parts: Any, window: Any, group: ruda.Const, box: ruda.Const, splits: int) -> None:
    """A program takes a few terms, each a feature, a tap and a channel. With no `x` it sums the gradient itself."""
    (split, first, lane), (features, channels), terms = parts.origin, group, parts.shape[1]
    sums = [tile.zeros(box, parts.dtype)] * terms

    def product(origin: Any, term: Any) -> Any:
        feature = 0 if features == 1 else term // channels // window.size
        grads = tile.load(grad, (*origin[:3], lane * features + feature), (*box[:3], box[3] * features))
        if x is None:
            return grads
        tap, channel = window.tap(term // channels % window.size), 0 if channels == 1 else term % channels
        return grads[..., ::features] * _load(window, x, origin, box, tap, channel, channels)

    for at in share_of(grad, box, split, splits):
        sums = [sums[term] + product((*corner_of(grad, box, at), lane), first + term) for term in range(terms)]
    for term in ruda.unroll(range(terms)):
        tile.store(parts, (0, term, 0), sums[term].sum(axis=(0, 1, 2)))


def _flat(images: ruda.Tensor) -> ruda.Tensor:
    return images.reshape((*images.shape[:3], images.shape[3] * images.shape[4]), copy=False)


def _elements(call: Call, tiles: int) -> int:
    return max((4096 if call.capabilities.device == "cpu" else 2048) // tiles, 256)


def correlate(call: Call, x: Any, w: Any, bias: Any, out: Any, phases: Sequence[Phase], is_covered: bool) -> None:
    features, channels, out = w.shape[1], w.shape[4], _flat(out)
    x, w = in_format_of(call, _flat(x), out), packed(call, w.transpose(2, 3, 1, 4, 0))
    bias = None if bias is None else packed(call, bias.reshape(-1))
    if not is_covered:
        copy(None, out)
    for pixels, taps, window in phases:
        part = out[:, *pixels]
        *box, groups = window_box(part[..., ::features], _elements(call, features))
        _correlate(x, w[taps], bias, ruda.partition(part, (*box, groups * features)), window, features, channels)


def _sums(call: Call, x: Any, grad: Any, window: Window | None, group: Shape, terms: int, dtype: Any) -> ruda.Tensor:
    """With the axes (term, group)."""
    lanes, each = grad[..., :: group[0]], min(terms, _TERMS)
    box = window_box(lanes, _elements(call, 2))
    programs, boxes = boxes_in((terms, lanes.shape[3]), (each, box[3])), boxes_in(grad.shape[:3], box[:3])
    splits = max(min(4 * call.capabilities.processors // programs, boxes // 4), 1)
    parts = call.empty((splits, terms, lanes.shape[3]), working(grad.dtype))
    _differentiate(x, grad, ruda.partition(parts, (1, each, box[3])), window, group, box, splits)
    add_up(parts, total := call.empty(parts.shape[1:], dtype))
    return total


def differentiate(call: Call, x: Any, grad: Any, out: Any, window: Window) -> None:
    """The filters' gradient."""
    (groups, features, *_, channels), x = out.shape, _flat(x)
    grad = in_format_of(call, _flat(grad), x)
    copy(_sums(call, x, grad, window, (features, channels), out.size // groups, out.dtype).T.reshape(out.shape), out)


def sum_pixels(call: Call, grad: ruda.Tensor, out: ruda.Tensor) -> None:
    """The bias's gradient."""
    copy(_sums(call, None, grad, None, (1, 1), 1, out.dtype)[0], out)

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
from ._images import add_parts, boxes_in, copy, corner_of, in_format_of, is_channels_last, packed, share_of, window_box
from ._rows import widened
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
    box = *out.shape[:3], out.shape[3] // features
    origin = *out.origin[:3], out.index[3] * box[3]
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
    """A program takes a few terms, each a feature, a tap and a channel."""
    (split, first, lane), (features, channels, has_all), terms = parts.origin, group, parts.shape[1]
    sums = [tile.zeros(box, parts.dtype)] * terms

    def product(origin: Any, term: Any) -> Any:
        feature = 0 if features == 1 else term // channels // window.size
        tap, channel = window.tap(term // channels % window.size), 0 if channels == 1 else term % channels
        grads = tile.load(grad, (*origin[:3], lane * features + feature), (*box[:3], box[3] * features))
        return grads[..., ::features] * _load(window, x, origin, box, tap, channel, channels)

    for at in share_of(grad, box, split, splits):
        origin = *corner_of(grad, box, at), lane
        sums = [sums[term] + product(origin, term if has_all else first + term) for term in range(terms)]
    for term in ruda.unroll(range(terms)):
        tile.store(parts, (0, term, 0), sums[term].sum(axis=(0, 1, 2)))


def _flat(images: ruda.Tensor) -> ruda.Tensor:
    return images.reshape((*images.shape[:3], images.shape[3] * images.shape[4]), copy=False)


def correlate(call: Call, x: Any, w: Any, bias: Any, out: Any, phases: Sequence[Phase], is_covered: bool) -> None:
    (groups, features, *_, channels), out = w.shape, _flat(out)
    x, w = in_format_of(call, _flat(x), out), packed(call, w.transpose(2, 3, 1, 4, 0))
    bias = None if bias is None else packed(call, bias.reshape(-1))
    if not is_covered:
        copy(None, out)
    for phase in phases:
        part, window = phase.part_of(out), phase.window
        # Where windows overlap most, more pixels share each tap's weights.
        is_dense = is_channels_last(x) and window.strides == (1, 1)
        count, widest = (4096, 32) if is_dense else (2048, 64)
        *box, lanes = window_box((*part.shape[:3], groups), x, max(count // (features * channels), 512), widest)
        pieces = ruda.partition(part, (*box, lanes * features))
        _correlate(x, w[phase.taps], bias, pieces, window, features, channels)


def differentiate(call: Call, x: Any, grad: Any, out: Any, window: Window) -> None:
    """The filters' gradient."""
    (groups, features, *_, channels), x = out.shape, _flat(x)
    grad, terms = in_format_of(call, _flat(grad), x), out.size // groups
    each = min(range(_TERMS, 0, -1), key=lambda count: -(-terms // count) * (count + 1))
    box = window_box((*grad.shape[:3], groups), x, 1024, 32)
    programs, boxes = boxes_in((terms, groups), (each, box[3])), boxes_in(grad.shape[:3], box[:3])
    splits = max(min(4 * call.capabilities.processors // programs, boxes // 4), 1)
    parts = call.empty((splits, terms, groups), working(x.dtype))
    pieces = ruda.partition(parts, (1, each, box[3]))
    _differentiate(x, grad, pieces, window, (features, channels, each == terms), box, splits)
    add_parts(parts, total := call.empty((terms, groups), out.dtype))
    copy(total.T.reshape(out.shape), out)

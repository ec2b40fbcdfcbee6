"""Convolution as a matrix product whose rows are pixels, with the factor read straight from the images.

Images have the axes (image, row, column, group, channel), and filters (group, feature, row, column, channel).
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

import ruda
from ruda import tile

from .._calls import Call, Shape, is_row_major
from .._types import DType, working
from ._arguments import power_above, round_up
from ._images import (
    add_up,
    boxes_in,
    copy,
    corner_of,
    is_packed,
    packed,
    packed_empty,
    pixel_box,
    share_of,
    with_one_row,
)
from ._windows import Phase, Window

FEW_CHANNELS = 16
"""With fewer in a group, a box would be mostly padding, so elements are gathered."""


class Boxes(NamedTuple):
    """Reads the factor by boxes of pixels. Each step takes one tap and some channels."""

    x: Any
    window: Window

    def count(self, depth: int) -> Any:
        return ruda.cdiv(self.x.shape[4], depth) * self.window.size

    def place(self, step: Any, depth: int) -> Any:
        """Along the filters' last three axes. Taps go fastest, so that they find each other's pixels in the cache."""
        return *self.window.tap(step % self.window.size), step // self.window.size * depth

    def load(self, corner: Any, box: Shape, group: Any, place: Any, depth: int) -> Any:
        return self.window.load(self.x, (*corner, group, place[2]), (*box, 1, depth), place[:2]).reshape(-1, depth)


class Elements(NamedTuple):
    """Reads the factor element by element, for filters that have been flattened to one row and one column."""

    x: Any
    """With the axes (image, plane, row, column). Each pixel has `lanes` neighbouring columns, one for each channel."""
    window: Window
    channels: range
    lanes: range

    @classmethod
    def of(cls, x: ruda.Tensor, window: Window) -> "Elements":
        """A row of channels-last pixels can start on 16 bytes when a pixel cannot, and stores are then wide."""
        n, h, w, groups, channels = x.shape
        try:
            if groups == 1:
                return cls(x.reshape((n, 1, h, w * channels), copy=False), window, range(channels), range(channels))
        except ValueError:
            pass
        return cls(x.reshape(n, h, w, groups * channels).transpose(0, 3, 1, 2), window, range(channels), range(1))

    def count(self, depth: int) -> Any:
        return ruda.cdiv(self.window.size * len(self.channels), depth)

    def place(self, step: Any, depth: int) -> Any:
        return 0, 0, step * depth

    def load(self, corner: Any, box: Shape, group: Any, place: Any, depth: int) -> Any:
        (_, h, w), (rows, columns), lanes = box, self.window, len(self.lanes)
        pixel, term = tile.arange(math.prod(box))[:, None], place[2] + tile.arange(depth)
        tap, channel = divmod(term, len(self.channels))
        down, across = self.window.tap(tap)
        # Past the last tap, the row is outside the image.
        below = np.where(tap < self.window.size, down * rows.dilation, self.x.shape[2] - rows.offset)
        row = rows.place(corner[1] + pixel // w % h, 0) + below
        column = columns.place(corner[2] + pixel % w, 0) * lanes + (across * columns.dilation * lanes + channel % lanes)
        plane = 0 if lanes > 1 else group * len(self.channels) + channel
        return tile.gather(self.x, (corner[0] + pixel // (h * w), plane, row, column))


@ruda.kernel
def _correlate(images: Any, w: Any, bias: Any, out: Any, depth: ruda.Const) -> None:
    (*corner, group, feature), (*box, _, n) = out.origin, out.shape
    acc = tile.zeros((math.prod(box), n), ruda.f64 if out.dtype == ruda.f64 else ruda.f32)
    for step in range(images.count(depth)):
        place = images.place(step, depth)
        filters = tile.load(w, (group, feature, *place), (1, n, 1, 1, depth)).reshape(n, depth)
        acc += images.load(corner, box, group, place, depth) @ filters.T
    if bias is not None:
        acc += tile.load(bias, (group, feature), (1, n))
    out.store(acc.reshape(out.shape))


@ruda.kernel
def _differentiate(images: Any, grad: Any, parts: Any, box: ruda.Const, splits: int) -> None:
    """Each program sums over its share of the boxes, for some features and one tap's channels."""
    (split, group, feature, tap, first), (_, _, m, _, depth) = parts.origin, parts.shape
    place = (*images.window.tap(tap), first)
    acc = tile.zeros((m, depth), parts.dtype)
    for at in share_of(grad, box, split, splits):
        corner = corner_of(grad, box, at)
        grads = tile.load(grad, (*corner, group, feature), (*box, 1, m)).reshape(-1, m)
        acc += grads.T @ images.load(corner, box, group, place, depth)
    parts.store(acc[:, None])


class Machine(NamedTuple):
    """What a schedule needs to know of the device, for one dtype."""

    kind: str
    processors: int

    @classmethod
    def of(cls, call: Call, dtype: DType) -> "Machine":
        has = call.capabilities
        # f32 keeps all its digits, so tensor cores are of no use to it.
        kind = next((name for name, types in has.matrix.items() if dtype.itemsize == 2 and dtype.type in types), "fma")
        return cls("cpu" if has.device == "cpu" else kind if dtype.itemsize < 8 else "f64", max(has.processors, 1))


_PIECES: dict[str, tuple[Shape, ...]] = {
    "wgmma": ((128, 256), (256, 128), (128, 128), (256, 64), (128, 64), (64, 64), (256, 16)),
    "cpu": ((128, 64), (64, 64), (128, 16)),
    "f64": ((64, 64), (128, 16)),
}
"""Pixels and features, best first."""

_USUAL_PIECES = (128, 128), (128, 64), (64, 64), (128, 16)


@lru_cache(maxsize=1024)
def schedule(machine: Machine, shape: Shape, strides: Shape) -> Shape:
    """The piece of an output that keeps the busiest processor least long."""

    def cost(piece: Shape) -> int:
        m, n = math.prod(piece[:3]), piece[4]
        return -(-boxes_in(shape, piece) // machine.processors) * max(m * n, 72 * (m + n))

    pieces = _PIECES.get(machine.kind, _USUAL_PIECES)
    return min(((*pixel_box(shape[:3], m, strides), 1, n) for m, n in pieces), key=cost)


def _depth(machine: Machine, images: Boxes | Elements) -> int:
    if isinstance(images, Elements):
        terms = images.window.size * len(images.channels)
        return round_up(-(-terms // -(-terms // (160 if machine.kind in ("wgmma", "cpu") else 32))), 16)
    most = 128 if machine.kind == "cpu" else 64
    return min((most, most // 2, most // 4), key=lambda depth: images.count(depth) * (depth + 16))


def _strides(window: Window) -> Shape:
    return window.rows.stride, window.columns.stride


def correlate(call: Call, x: Any, w: Any, bias: Any, out: Any, phases: Sequence[Phase], is_covered: bool) -> None:
    """Pixels of no phase become 0."""
    machine, is_few = Machine.of(call, x.dtype), 0 < x.shape[4] < FEW_CHANNELS
    target = out if is_packed(call, out) else packed_empty(call, out)
    if not is_covered:
        copy(None, target)
    x, w = (x, w) if is_few else (packed(call, x), _packed_filters(call, w, machine))
    bias = None if bias is None else packed(call, bias)
    for pixels, taps, window in phases:
        source, part, filters = x, target[:, *pixels], w[:, :, *taps]
        if window.is_pointwise and source.shape[:3] == part.shape[:3]:
            source, part = with_one_row(source, part)
        images = Elements.of(source, window) if is_few else Boxes(source, window)
        if is_few:
            filters = _packed_filters(call, call.reshape(filters, (*w.shape[:2], 1, 1, -1)), machine)
        piece = schedule(machine, part.shape, _strides(window))
        _correlate(images, filters, bias, ruda.partition(part, piece), _depth(machine, images))
    if target is not out:
        copy(target, out)


def _packed_filters(call: Call, w: ruda.Tensor, machine: Machine) -> ruda.Tensor:
    """A core wants features side by side, and a GPU takes them so if that spares a copy."""
    turned = w.transpose(0, 4, 2, 3, 1)
    if machine.kind == "cpu" or is_packed(call, turned):
        return packed(call, turned).transpose(0, 4, 2, 3, 1)
    return packed(call, w)


def differentiate(call: Call, x: Any, grad: Any, out: Any, window: Window) -> None:
    """The filters' gradient."""
    machine, (groups, features, *_, channels) = Machine.of(call, x.dtype), out.shape
    is_few, grad = channels < FEW_CHANNELS, packed(call, grad)
    x = x if is_few else packed(call, x)
    if window.is_pointwise and x.shape[:3] == grad.shape[:3]:
        x, grad = with_one_row(x, grad)
    images = Elements.of(x, window) if is_few else Boxes(x, window)
    widest = 256 if machine.kind == "wgmma" and not is_few else 64 if machine.kind in ("cpu", "f64") else 128
    terms = window.size * channels if is_few else channels
    m, depth = min(max(power_above(features), 16), widest, 128), min(max(power_above(terms), 16), widest)
    box = pixel_box(grad.shape[:3], 128 if machine.kind == "wgmma" and m + depth <= 192 else 64, _strides(window))
    steps, boxes = images.count(depth), boxes_in(grad.shape[:3], box)
    at_once = machine.processors * (1 if machine.kind == "wgmma" and not is_few else 4)
    splits = max(min(at_once // (groups * -(-features // m) * steps), boxes // 4), 1)
    parts = call.empty((splits, groups, features, 1 if is_few else window.size, round_up(terms, 4)), working(x.dtype))
    _differentiate(images, grad, ruda.partition(parts, (1, 1, m, 1, depth)), box, splits)
    if terms % 4 == 0 and is_row_major(out):
        add_up(parts, out)
    else:
        add_up(parts, total := call.empty(parts.shape[1:], out.dtype))
        copy(total[..., :terms].reshape(out.shape), out)

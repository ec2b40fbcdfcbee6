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
    add_parts,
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
    """Gathers the factor, for filters flattened to one axis. There each row of taps takes whole runs of 8 terms, so
    that a tensor core's register holds the same row in every thread."""

    x: Any
    """With the axes (image, plane, row, column). Each pixel has `lanes` neighbouring columns, one for each channel."""
    window: Window
    channels: range
    lanes: range
    integer: Any
    """A type that holds every index that is tried."""

    @classmethod
    def of(cls, x: ruda.Tensor, window: Window) -> "Elements":
        """A row of channels-last pixels can start on 16 bytes when a pixel cannot, and stores are then wide."""
        n, h, w, groups, channels = x.shape
        lanes = channels if groups == 1 and x.strides[2] == channels * x.strides[4] else 1
        flat = x.reshape(n, h, w * lanes, groups * channels // lanes).transpose(0, 3, 1, 2)
        beyond = sum(abs(axis.offset) + 256 * (axis.stride + axis.size * abs(axis.dilation)) for axis in window)
        integer = ruda.i32 if max(flat.shape) + beyond * lanes < 1 << 29 else ruda.i64
        return cls(flat, window, range(channels), range(lanes), integer)

    @property
    def width(self) -> Any:
        return self.window.columns.size * len(self.channels)

    @property
    def pitch(self) -> Any:
        return ruda.cdiv(self.width, 8) * 8

    @property
    def terms(self) -> Any:
        return self.window.rows.size * self.pitch

    def count(self, depth: int) -> Any:
        return ruda.cdiv(self.terms, depth)

    def place(self, step: Any, depth: int) -> Any:
        return 0, 0, step * depth

    def load(self, corner: Any, box: Shape, group: Any, place: Any, depth: int) -> Any:
        (_, h, w), (rows, columns), lanes, integer = box, self.window, len(self.lanes), self.integer
        pixel, term = tile.arange(math.prod(box))[:, None], integer(place[2] + tile.arange(depth))
        along = term - (down := (term >> 3) // (self.pitch >> 3)) * self.pitch
        across, channel = divmod(along, len(self.channels))
        top = integer(rows.place(corner[1] + pixel // w % h, 0))
        left = integer(columns.place(corner[2] + pixel % w, 0) * lanes)
        row = np.where(down < rows.size, top + down * rows.dilation, -1)
        column = left + (along + across * (columns.dilation - 1) * lanes if lanes > 1 else across * columns.dilation)
        plane = 0 if lanes > 1 else integer(group * len(self.channels)) + channel
        image = integer(corner[0] + pixel // (h * w))
        return tile.gather(self.x, (image, plane, row, np.where(along < self.width, column, -1)))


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
    """Each program sums over its share of the boxes, for some features, taps and channels."""
    (split, group, feature, tap, first), (_, _, m, taps, depth) = parts.origin, parts.shape
    places = [(*images.window.tap(tap + more), first) for more in range(taps)]
    sums = [tile.zeros((m, depth), parts.dtype)] * taps
    for at in share_of(grad, box, split, splits):
        corner = corner_of(grad, box, at)
        grads = tile.load(grad, (*corner, group, feature), (*box, 1, m)).reshape(-1, m).T
        sums = [
            acc + grads @ images.load(corner, box, group, place, depth) for acc, place in zip(sums, places, strict=True)
        ]
    for more in ruda.unroll(range(taps)):
        tile.store(parts, (0, 0, 0, more, 0), sums[more][:, None])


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
    "wgmma": ((128, 256), (256, 128), (128, 128), (256, 64), (128, 64), (64, 64), (128, 16)),
    "cpu": ((128, 64), (64, 64), (128, 16)),
    "f64": ((64, 64), (128, 16)),
}
"""Pixels and features, best first."""

_USUAL_PIECES = (128, 128), (128, 64), (64, 64), (128, 16)


@lru_cache(maxsize=1024)
def schedule(machine: Machine, shape: Shape, window: Window, channels: int) -> tuple[Shape, int]:
    """The piece of an output that keeps the busiest processor least long, and the depth of each step."""
    pieces = _PIECES.get(machine.kind, _USUAL_PIECES)
    if _is_gathered(channels):
        terms, pieces = window.rows.size * round_up(window.columns.size * channels, 8), pieces[-3:]
        steps = -(-terms // (192 if machine.kind in ("wgmma", "cpu") else 32))
        depth = round_up(-(-terms // steps), 16)
    else:
        depths = (128, 64, 32) if machine.kind == "cpu" else (64, 32, 16)
        depth = min(depths, key=lambda depth: -(-channels // depth) * (depth + 16))
        steps = -(-channels // depth) * window.size

    def cost(piece: Shape) -> int:
        """A step takes as long as its product or its loads. Nothing hides the last program's store."""
        m, n = math.prod(piece[:3]), piece[4]
        rounds = -(-boxes_in(shape, piece) // machine.processors)
        return rounds * int(steps) * max(m * n, (64 if steps <= 8 else 76) * (m + n)) + m * n

    return min(((*pixel_box(shape[:3], m, window.strides), 1, n) for m, n in pieces), key=cost), depth


def _is_gathered(channels: int) -> bool:
    """With so few in a group, a box would be mostly padding."""
    return 0 < channels < 16


def correlate(call: Call, x: Any, w: Any, bias: Any, out: Any, phases: Sequence[Phase], is_covered: bool) -> None:
    """Pixels of no phase become 0."""
    machine, channels = Machine.of(call, x.dtype), x.shape[4]
    target = out if is_packed(call, out) else packed_empty(call, out)
    if not is_covered:
        copy(None, target)
    if not _is_gathered(channels):
        x, w = packed(call, x), _packed_filters(call, w, machine)
    bias = None if bias is None else packed(call, bias)
    for phase in phases:
        filters = w[:, :, *phase.taps] if phase.taps else w
        images, part = _reader(x, phase.part_of(target), phase.window, channels)
        if isinstance(images, Elements):
            rows = call.empty((*filters.shape[:3], images.pitch), w.dtype)
            copy(call.reshape(filters, (*filters.shape[:3], images.width)), rows)
            filters = _packed_filters(call, rows.reshape(*w.shape[:2], 1, 1, images.terms), machine)
        piece, depth = schedule(machine, part.shape, phase.window, channels)
        _correlate(images, filters, bias, ruda.partition(part, piece), depth)
    if target is not out:
        copy(target, out)


def _reader(x: ruda.Tensor, out: ruda.Tensor, window: Window, channels: int) -> tuple[Boxes | Elements, ruda.Tensor]:
    """And the output as it sees it. Where each pixel reads only itself, boxes need not stop at the end of a row."""
    if window.is_pointwise and x.shape[:3] == out.shape[:3]:
        x, out = with_one_row(x, out)
    return Elements.of(x, window) if _is_gathered(channels) else Boxes(x, window), out


def _packed_filters(call: Call, w: ruda.Tensor, machine: Machine) -> ruda.Tensor:
    """A core wants features side by side, and a GPU takes them so if that spares a copy."""
    if machine.kind != "cpu" and is_packed(call, w):
        return w
    turned = w.transpose(0, 4, 2, 3, 1)
    if machine.kind == "cpu" or is_packed(call, turned):
        return packed(call, turned).transpose(0, 4, 2, 3, 1)
    return packed(call, w)


@lru_cache(maxsize=1024)
def _gradient_schedule(machine: Machine, features: int, taps: int, terms: int, is_few: bool) -> Shape:
    """A program's features, taps and channels, and the pixels of each step. Small products share loads among taps."""
    most = 64 if machine.kind in ("cpu", "f64") else 128
    m, depth = (min(max(power_above(count), 16), most) for count in (features, terms))
    if machine.kind != "wgmma":
        return m, 1, depth, 64
    if is_few:
        return m, 1, min(round_up(terms, 64), 192), 64
    if taps > 1 and terms > 128:
        return m, 1, 256, 64
    together = next(count for count in (3, 2, 1) if taps % count == 0) if m + depth < 256 else 1
    return m, together, depth, 128 if m + together * depth <= 256 else 64


def differentiate(call: Call, x: Any, grad: Any, out: Any, window: Window) -> None:
    """The filters' gradient."""
    machine, (groups, features, *_, channels) = Machine.of(call, x.dtype), out.shape
    is_few = _is_gathered(channels)
    images, grad = _reader(x if is_few else packed(call, x), packed(call, grad), window, channels)
    taps, terms = (1, images.terms) if isinstance(images, Elements) else (window.size, channels)
    m, together, depth, pixels = _gradient_schedule(machine, features, taps, terms, is_few)
    box, piece = pixel_box(grad.shape[:3], pixels, window.strides), (1, m, together, depth)
    at_once = machine.processors * (1 if machine.kind == "wgmma" else 4)
    splits = max(
        min(at_once // boxes_in((groups, features, taps, terms), piece), boxes_in(grad.shape[:3], box) // 4), 1
    )
    parts = call.empty((splits, groups, features, taps, round_up(terms, 4)), working(x.dtype))
    # Gathering a factor takes more threads than multiplying it.
    kernel = _differentiate.tuned(warps=8) if is_few else _differentiate
    kernel(images, grad, ruda.partition(parts, (1, *piece)), box, splits)
    if parts.size == splits * out.size and is_row_major(out):
        add_parts(parts, out)
        return
    add_parts(parts, total := call.empty(parts.shape[1:], out.dtype))
    if isinstance(images, Elements):
        total = total.reshape(*out.shape[:3], images.pitch)[..., : images.width]
    copy(total[..., :terms].reshape(out.shape), out)

"""Shapes, and the IR values that take them. A scalar's shape is ()."""

import math
from collections.abc import Iterable, Sequence

import numpy as np
from xdsl.ir import SSAValue

from ....core.errors import CompileError
from ....core.layouts import Shape
from ....core.limits import TILE_ELEMENTS
from ....dialects import kir
from ....dialects.tile import Tiles
from ..sizes import require_shape


def checked(shape: Sequence[int]) -> Shape:
    require_shape(shape := tuple(shape))
    if min(shape, default=1) < 1:
        problem = f"a tile cannot have the shape {shape}, because it has at least one element"
        raise CompileError(problem, remedy="Test for this case with `if`, on compile-time values.")
    if (size := math.prod(shape)) > TILE_ELEMENTS:
        smaller = list(shape)
        while math.prod(smaller) > TILE_ELEMENTS:
            smaller[smaller.index(max(smaller))] = 1 << (max(smaller) - 1).bit_length() - 1
        problem = f"a tile of shape {shape} would have {size} elements, and the limit is {TILE_ELEMENTS}"
        raise CompileError(problem, remedy=f"Use a shape such as {tuple(smaller)} or less, and loop over the rest.")
    return shape


def common_shape(shapes: Iterable[Shape]) -> Shape:
    distinct = [shape for shape in dict.fromkeys(shapes) if shape]
    if len(distinct) < 2:
        return distinct[0] if distinct else ()
    try:
        return checked(np.broadcast_shapes(*distinct))
    except ValueError:
        problem = f"tiles of the shapes {' and '.join(map(str, distinct))} cannot be broadcast together"
        raise CompileError(problem, remedy="Line their axes up, as with t[:, None] or keepdims=True.") from None


def broadcasts(old: Shape, new: Shape) -> bool:
    return len(old) <= len(new) and all(a in (1, b) for a, b in zip(old[::-1], new[::-1], strict=False))


def shape_in_ir(value: SSAValue) -> Shape:
    return kir.shape_of(value) if kir.is_tile(value) else ()


def spread(b: kir.Builder, value: SSAValue, shape: Shape) -> SSAValue:
    if not shape:
        return value
    return Tiles(b).broadcast(value, shape) if kir.is_tile(value) else Tiles(b).splat(value, shape)


def reshaped(b: kir.Builder, value: SSAValue, shape: Shape) -> SSAValue:
    if not kir.is_tile(value):
        return spread(b, value, shape)
    if shape:
        return Tiles(b).reshape(value, shape)
    if (number := kir.constant_of(value)) is not None:
        return b.const(number, kir.dtype_of(value))
    return value.owner.operands[0] if isinstance(value.owner, kir.PackOp) else Tiles(b).item(value)


def folded(b: kir.Builder, row: str, value: SSAValue) -> SSAValue:
    """A whole tile reduced to a scalar."""
    return reshaped(b, Tiles(b).reduce(row, value, range(len(kir.shape_of(value)))), ())


def offsets(b: kir.Builder, shape: Shape) -> SSAValue:
    """Each element's row-major offset."""
    tiles, long = Tiles(b), [axis for axis, length in enumerate(shape) if length > 1]
    return tiles.iota(shape, long[0]) if len(long) == 1 else tiles.reshape(tiles.iota((math.prod(shape),), 0), shape)

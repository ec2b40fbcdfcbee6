"""The Euclidean norm in one pass, by Blue's method: small, middling and large elements are squared at three scales."""

from typing import Any

import numpy as np

import ruda
from ruda import tile

from .._calls import Call
from .._products.schedules import Machine
from .._types import DType

_MOST_PARTS = 1024


def norm(call: Call, x: ruda.Tensor, out: ruda.Tensor, real: DType) -> None:
    machine, top = Machine.of(call.capabilities, x.dtype), int(np.finfo(real).maxexp)
    # Each class's squares then lie well inside the range, with room for a sum of 2**40 of them.
    edge, scale = 2.0 ** (top * 5 // 16), 2.0 ** (top * 21 // 32)
    depth = 256 if machine.kind == "cpu" else 2048
    count = max(min(x.size >> 14, 8 * machine.processors, _MOST_PARTS), 1)
    parts = call.empty((count, 4), real)
    _squares(x, ruda.partition(parts, (1, 4)), ruda.cdiv(x.size, count * depth), depth, edge, scale)
    _root(parts, ruda.partition(out.reshape(1), 1), scale)


@ruda.kernel
def _squares(x: Any, parts: Any, steps: int, depth: ruda.Const, edge: ruda.Const, scale: ruda.Const) -> None:
    small = middling = large = tile.zeros(depth, parts.dtype)
    for at in range(parts.index[0] * steps * depth, min((parts.index[0] + 1) * steps * depth, len(x)), depth):
        values = tile.load(x, at, depth)
        for value in (values.real, values.imag) if values.dtype.kind == "c" else (values,):
            size = abs(value.astype(parts.dtype))
            is_small, is_large = size < 1 / edge, size > edge
            square = (size * np.where(is_small, scale, np.where(is_large, 1 / scale, parts.dtype.type(1)))) ** 2
            small += np.where(is_small, square, 0)
            large += np.where(is_large, square, 0)
            middling += np.where(is_small | is_large, 0, square)
    for place, sums in enumerate((small, middling, large)):
        parts.view[0, place] = sums.sum()


@ruda.kernel
def _root(parts: Any, out: Any, scale: ruda.Const) -> None:
    small, middling, large = (np.sqrt(tile.load(parts[:, place], 0, _MOST_PARTS).sum()) for place in range(3))
    # `hypot` would let an infinity hide a NaN.
    out.store(middling if np.isnan(middling) else np.hypot(np.hypot(small / scale, middling), large * scale))

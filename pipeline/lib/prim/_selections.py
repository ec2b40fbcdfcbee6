"""`compress`: count what each piece of the condition keeps, and then let each piece scatter its own."""

from typing import Any

import numpy as np

import ruda
from ruda import tile

from .._calls import Call
from . import _serial
from ._reductions import along, plain
from ._scans import running_totals

PIECE = 2048


@ruda.kernel
def _count(condition: Any, counts: Any) -> None:
    counts.store(ruda.i32(tile.load(condition, counts.origin[0] * PIECE, PIECE) != 0).sum(dtype=ruda.i32))


@ruda.kernel
def _scatter(condition: Any, ends: Any, x: Any, out: Any) -> None:
    """With no `x`, the places themselves."""
    (first,), (number,), kept = condition.origin, condition.index, condition.load() != 0
    ranks = (ends[number - 1] if number > 0 else 0) + ruda.i32(kept).cumsum(dtype=ruda.i32) - 1
    ruda.atomic.store(out, ranks, first + tile.arange(PIECE) if x is None else tile.load(x, first, PIECE), mask=kept)


@ruda.kernel
def _take(x: Any, places: Any, out: Any) -> None:
    outer, rank, inner = ruda.position()
    out[outer, rank, inner] = x[outer, places[rank], inner]


def _keep(call: Call, condition: ruda.Tensor, ends: ruda.Tensor, x: Any, out: ruda.Tensor) -> None:
    if _serial.is_serial(call):
        _serial.keep[len(ends), None](condition, ends, x, out, PIECE)
    else:
        _scatter(ruda.partition(condition, PIECE), ends, x, out)


def _ends(call: Call, condition: ruda.Tensor) -> ruda.Tensor:
    """How many are kept up to the end of each piece."""
    counts = call.empty((ruda.cdiv(len(condition), PIECE),), ruda.i32)
    _count(condition, ruda.partition(counts, 1))
    ends: ruda.Tensor = running_totals(call, counts[None], ruda.i64)[0]
    return ends


@ruda.planned
def compress(condition: Any, a: Any, axis: int | None = None, out: Any = None) -> Any:
    """`numpy.compress`. It waits for the device, since the result's shape depends on the condition."""
    call = Call("compress", condition, a, out=out)
    keep, (x, axis) = plain(call.tensors[0]), along(call, call.tensors[1], axis)
    if keep.ndim != 1:
        raise ValueError(f"compress: `condition` must have one axis, and has {keep.ndim}")
    n = x.shape[axis]
    if len(keep) > n and int(_ends(call, keep[n:])[-1]):
        raise IndexError(f"compress: `condition` is true past the end of axis {axis}, which has length {n}")
    count = int((ends := _ends(call, keep))[-1]) if len(keep := keep[:n]) else 0
    y = call.output((*x.shape[:axis], count, *x.shape[axis + 1 :]), x.dtype)
    if y.size:
        # As bits, so that one kernel serves all dtypes of a size.
        bits = np.dtype(f"u{x.dtype.itemsize}") if x.dtype.itemsize <= 8 else x.dtype
        x, y = call.around(x.view(bits), axis), call.around(y.view(bits), axis)
        if y.size == count and bits.kind == "u":
            _keep(call, keep, ends, x[0, :, 0], y[0, :, 0])
        else:
            _keep(call, keep, ends, None, places := call.empty((count,), ruda.i64))
            _take.over(y.shape)(x, places, y)
    return call.result()

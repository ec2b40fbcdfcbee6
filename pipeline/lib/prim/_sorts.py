"""`sort`, `argsort` and `topk`, brought down to stable sorts of the rows of a matrix."""

import math
import operator
from collections import namedtuple
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

import ruda
from ruda import tile

from .._calls import Call, Shape
from ._folds import tile_size
from ._lines import turn
from ._merges import longest_row, merge_sort
from ._orders import Order, order_of, require_order
from ._radix import radix_sort
from ._reductions import along

TopK = namedtuple("TopK", ("values", "indices"))

_GROUPS = 4, 16, 64, 256


def sort(a: Any, axis: int | None = -1, kind: str | None = None, *, stable: bool | None = None, out: Any = None) -> Any:
    """`numpy.sort`, stable whatever the `kind`. NaN comes last."""
    call = Call("sort", a, out=out)
    _check_kind(kind, stable)
    if axis is not None:
        normalize_axis_index(axis, call.tensors[0].ndim)
    x, axis = along(call, call.tensors[0], axis)
    _sort_axis(call, x, axis, call.output(x.shape, x.dtype), None)
    return call.result()


def argsort(
    a: Any, axis: int | None = -1, kind: str | None = None, *, stable: bool | None = None, out: Any = None
) -> Any:
    """`numpy.argsort`, stable whatever the `kind`. NaN comes last."""
    call = Call("argsort", a, out=out)
    _check_kind(kind, stable)
    x, axis = along(call, call.tensors[0], axis)
    _sort_axis(call, x, axis, None, call.output(x.shape, np.int64))
    return call.result()


def topk(input: Any, k: int, dim: int = -1, largest: bool = True, sorted: bool = True, *, out: Any = None) -> TopK:
    """`torch.topk`, always sorted. NaN is the greatest, and of equal elements the first comes first."""
    call = Call("topk", input, out=tuple(out) if isinstance(out, list) else out)
    (given,) = call.tensors
    x, axis = along(call, given, operator.index(dim))
    if not 0 <= (k := operator.index(k)) <= x.shape[axis] or not (k or given.ndim):
        raise ValueError(f"topk: `k` is {k}, which is out of range for an axis of length {x.shape[axis]}")
    shape: Shape = (*x.shape[:axis], k, *x.shape[axis + 1 :])
    values, places = (call.output(shape[: given.ndim], dtype).reshape(shape) for dtype in (x.dtype, np.int64))
    _sort_axis(call, x, axis, values, places, bool(largest))
    return TopK(*call.result())


def _check_kind(kind: str | None, stable: bool | None) -> None:
    """NumPy judges them."""
    if kind is not None:
        np.sort([0], kind=kind, stable=stable)  # type: ignore[call-overload]


def _sort_axis(call: Call, x: ruda.Tensor, axis: int, values: Any, places: Any, descending: bool = False) -> None:
    """The results are row-major, and may be shorter along the axis. Either may be None."""
    require_order(call.name, x.dtype)
    if not (places if values is None else values).size:
        return
    order = order_of(x.dtype, descending, descending)
    x = call.around(x.view(order.bits), axis)
    outer, n, inner = x.shape
    outs = [None if out is None else out.reshape(outer, -1, inner) for out in (values, places)]
    outs[0] = None if values is None else outs[0].view(order.bits)
    if inner == 1:
        _sort_rows(call, x[:, :, 0], *(None if out is None else out[:, :, 0] for out in outs), order)
        return
    turn(x.transpose(0, 2, 1), rows := call.empty((outer, inner, n), x.dtype))
    found = [None if out is None else call.empty((outer * inner, out.shape[1]), out.dtype) for out in outs]
    _sort_rows(call, rows.reshape(-1, n), *found, order)
    for result, out in zip(found, outs, strict=True):
        if result is not None:
            turn(result.reshape(outer, inner, -1), out.transpose(0, 2, 1))


def _sort_rows(call: Call, x: ruda.Tensor, values: Any, places: Any, order: Order) -> None:
    n, k = x.shape[1], (places if values is None else values).shape[1]
    if n <= longest_row(call, order):
        merge_sort(call, x, values, places, order)
    elif k == n:
        radix_sort(call, x, values, places, order)
    elif n >= 8 * k:
        _select(call, x, values, places, order)
    else:
        whole = [None if out is None else call.empty(x.shape, out.dtype) for out in (values, places)]
        radix_sort(call, x, *whole, order)
        for found, out in zip(whole, (values, places), strict=True):
            if found is not None:
                out[...] = found[:, :k]


@ruda.kernel
def _first_keys(x: Any, out: Any, size: ruda.Const, order: ruda.Const) -> None:
    (row, first), (_, groups) = out.origin, out.shape
    keys = order.key(tile.load(x, (row, first * size), (1, groups * size), fill=order.last))
    out.store(keys.reshape(groups, size).min(1))


@ruda.kernel
def _gather_groups(x: Any, groups: Any, out: Any, size: ruda.Const, fill: ruda.Const) -> None:
    row, place = ruda.position()
    column = groups[row, place // size] * size + place % size
    out[row, place] = x[row, column] if column < x.shape[1] else fill


@ruda.kernel
def _ungroup(groups: Any, places: Any, size: ruda.Const) -> None:
    row, rank = ruda.position()
    group, offset = divmod(places[row, rank], size)
    places[row, rank] = groups[row, group] * size + offset


def _select(call: Call, x: ruda.Tensor, values: Any, places: Any, order: Order) -> None:
    """Cut into groups of neighbours, a row has its first k in the k groups whose own first ones come first."""
    (rows, n), k = x.shape, places.shape[1]
    size = min(_GROUPS, key=lambda size: abs(math.log(size * size * k / n)))
    count, plain = ruda.cdiv(n, size), order_of(np.dtype(order.bits))
    heads = call.empty((rows, count + -count % 16), order.bits)[:, :count]
    _first_keys(x, ruda.partition(heads, (1, tile_size(order.word) // size)), size, order)
    best, groups = call.empty((rows, k), ruda.i64), call.empty((rows, k), ruda.i64)
    _sort_rows(call, heads, None, best, plain)
    # In the row's order again, so that ties go the same way.
    _sort_rows(call, best.view(ruda.u64), groups.view(ruda.u64), None, order_of(np.dtype(ruda.u64)))
    rivals = call.empty((rows, k * size), x.dtype)
    _gather_groups.over(rivals.shape)(x, groups, rivals, size, order.last)
    _sort_rows(call, rivals, values, places, order)
    _ungroup.over(places.shape)(groups, places, size)

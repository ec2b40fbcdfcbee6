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
from ._radix import NARROW, radix_sort
from ._reductions import along
from ._serial import NETWORKS, is_serial, network_sort

TopK = namedtuple("TopK", ("values", "indices"))

_GROUPS = 4, 16, 64, 256
_GATHERED = 256
_MOST_SELECTED = 2048
"""Putting the chosen groups in order takes the square of this."""


@ruda.planned
def sort(
    a: Any,
    axis: int | None = -1,
    kind: str | None = None,
    order: None = None,
    *,
    stable: bool | None = None,
    out: Any = None,
) -> Any:
    """`numpy.sort`, stable whatever the `kind`. NaN comes last."""
    call = Call("sort", a, out=out)
    _check_options(kind, order, stable)
    if axis is not None:
        normalize_axis_index(axis, call.tensors[0].ndim)
    x, axis = along(call, call.tensors[0], axis)
    _sort_axis(call, x, axis, call.output(x.shape, x.dtype), None)
    return call.result()


@ruda.planned
def argsort(
    a: Any,
    axis: int | None = -1,
    kind: str | None = None,
    order: None = None,
    *,
    stable: bool | None = None,
    out: Any = None,
) -> Any:
    """`numpy.argsort`, stable whatever the `kind`. NaN comes last."""
    call = Call("argsort", a, out=out)
    _check_options(kind, order, stable)
    x, axis = along(call, call.tensors[0], axis)
    _sort_axis(call, x, axis, None, call.output(x.shape, np.int64, casts=True))
    return call.result()


@ruda.planned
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


def _check_options(kind: Any, order: Any, stable: Any) -> None:
    if order is not None:
        raise ValueError("`order` names the fields of records, which a tensor cannot hold")
    if kind is not None:
        # NumPy knows which kinds there are.
        np.sort([0], kind=kind, stable=stable)


def _sort_axis(call: Call, x: ruda.Tensor, axis: int, values: Any, places: Any, descending: bool = False) -> None:
    """The results are row-major, and may be shorter along the axis. Either may be None."""
    require_order(call.name, x.dtype)
    if not (places if values is None else values).size:
        return
    order = order_of(x.dtype, descending, descending)
    x = call.around(x.view(order.bits), axis)
    outer, n, inner = x.shape
    outs: list[Any] = [None if values is None else values.view(order.bits), places]
    if inner == 1:
        values, places = (None if out is None else out.reshape(outer, -1) for out in outs)
        _sort_rows(call, x.reshape(outer, n), None, values, places, order)
        return
    turn(x.transpose(0, 2, 1), rows := call.empty((outer, inner, n), x.dtype))
    values, places = (None if out is None else call.empty((outer * inner, out.shape[axis]), out.dtype) for out in outs)
    _sort_rows(call, rows.reshape(-1, n), None, values, places, order)
    for found, out in zip((values, places), outs, strict=True):
        if found is not None:
            turn(found.reshape(outer, inner, -1), out.reshape(outer, -1, inner).transpose(0, 2, 1))


def _sort_rows(call: Call, x: ruda.Tensor, names: Any, values: Any, places: Any, order: Order) -> None:
    """With `names`, an element's place is given as its name."""
    n, k = x.shape[1], (places if values is None else values).shape[1]
    if is_serial(call) and n <= NETWORKS[-1]:
        network_sort(x, names, values, places, order)
    elif not is_serial(call) and n <= longest_row(call, order):
        merge_sort(call, x, names, values, places, order)
    elif k == n:
        radix_sort(call, x, names, values, places, order)
    elif k <= min(n // 8, _MOST_SELECTED):
        _select(call, x, names, values, places, order)
    else:
        whole = [None if out is None else call.empty(x.shape, out.dtype) for out in (values, places)]
        radix_sort(call, x, names, whole[0], whole[1], order)
        for found, out in zip(whole, (values, places), strict=True):
            if found is not None:
                out[...] = found[:, :k]


@ruda.kernel
def _first_keys(x: Any, out: Any, size: ruda.Const, order: ruda.Const) -> None:
    (row, first), (_, groups) = out.origin, out.shape
    keys = order.key(tile.load(x, (row, first * size), (1, groups * size), fill=order.last))
    out.store(keys.reshape(groups, size).min(1))


@ruda.kernel
def _gather(x: Any, names: Any, groups: Any, rivals: Any, their_names: Any, size: ruda.Const, fill: ruda.Const) -> None:
    """A program copies some of the chosen groups. They go in the row's own order, so that ties go the same way."""
    row, count = ruda.block_idx.y, _GATHERED // size
    own = tile.load(groups, (row, ruda.block_idx.x * count), (1, count), fill=-1).T
    ranks = tile.zeros((count, 1), ruda.i32)
    for first in range(0, groups.shape[1], 64):
        earlier = tile.load(groups, (row, first), (1, 64), fill=np.iinfo(groups.dtype).max) < own
        ranks += earlier.sum(1, ruda.i32, keepdims=True)
    columns, to = own * size + tile.arange(size), (row, ranks * size + tile.arange(size))
    ruda.atomic.store(rivals, to, tile.gather(x, (row, columns), fill), mask=own >= 0)
    ruda.atomic.store(their_names, to, columns if names is None else tile.gather(names, (row, columns)), mask=own >= 0)


def _select(call: Call, x: ruda.Tensor, names: Any, values: Any, places: Any, order: Order) -> None:
    """Cut into groups of neighbours, a row has its first k in the k groups whose own first ones come first."""
    (rows, n), k = x.shape, places.shape[1]
    size = min(_GROUPS, key=lambda size: abs(math.log(size * size * k / n)))
    count, index = ruda.cdiv(n, size), names.dtype if names is not None else ruda.i32 if n < NARROW else ruda.i64
    # Padded, since one unaligned tensor costs a launch its wide accesses.
    heads, groups = call.empty((rows, count + -count % 16), order.bits)[:, :count], call.empty((rows, k), index)
    _first_keys(x, ruda.partition(heads, (1, tile_size(call, x.dtype, order.word) // size)), size, order)
    _sort_rows(call, heads, None, None, groups, order_of(heads.dtype))
    rivals, their_names = call.empty((rows, k * size), x.dtype), call.empty((rows, k * size), index)
    _gather[(ruda.cdiv(k * size, _GATHERED), rows), None](x, names, groups, rivals, their_names, size, order.last)
    _sort_rows(call, rivals, their_names, values, places, order)

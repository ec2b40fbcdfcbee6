"""`sum`, `min`, `max`, `argmin` and `argmax`: NumPy's arguments, brought down to one axis at a time."""

import builtins
import math
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

import ruda

from .._calls import Call, Shape
from .._types import BOOL, COMPLEX, INTEGER, DType, category, dtype_named, working
from ._folds import Fold, adding, extreme, find_in_lines, fold_lines, of_results
from ._lines import lined, merged, outermost_first
from ._orders import order_of, require_order

Axes = int | tuple[int, ...] | None


@ruda.planned
def sum(
    a: Any,
    axis: Axes = None,
    dtype: Any = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Any:
    """`numpy.sum`. Floats are added as a tree, in at least 32 bits, and in the same order in every run."""
    call = Call("sum", a, None if where is True else where, out=out)
    x, mask = call.tensors
    axes = _axes(axis, x.ndim)
    y, adds_in = sums_output(call, _left(x.shape, axes, keepdims), x.dtype, dtype)
    x = plain(x)
    _reduce(call, x, mask, axes, y, adding(x.dtype, adds_in), None if initial is None else np.array(initial, adds_in))
    return call.result()


@ruda.planned
def min(
    a: Any, axis: Axes = None, out: Any = None, keepdims: bool = False, initial: Any = None, where: Any = True
) -> Any:
    """`numpy.min`. NaN wins."""
    return _extreme("min", a, axis, out, keepdims, initial, where)


@ruda.planned
def max(
    a: Any, axis: Axes = None, out: Any = None, keepdims: bool = False, initial: Any = None, where: Any = True
) -> Any:
    """`numpy.max`. NaN wins."""
    return _extreme("max", a, axis, out, keepdims, initial, where)


@ruda.planned
def argmin(a: Any, axis: int | None = None, out: Any = None, *, keepdims: bool = False) -> Any:
    """`numpy.argmin`: the first place of NaN, or else of the least element."""
    return _place("argmin", a, axis, out, keepdims)


@ruda.planned
def argmax(a: Any, axis: int | None = None, out: Any = None, *, keepdims: bool = False) -> Any:
    """`numpy.argmax`: the first place of NaN, or else of the greatest element."""
    return _place("argmax", a, axis, out, keepdims)


def plain(x: ruda.Tensor) -> ruda.Tensor:
    """Bools as bytes, which move many at a time."""
    return x.view(ruda.u8) if category(x.dtype) == BOOL else x


def along(call: Call, x: ruda.Tensor, axis: int | None) -> tuple[ruda.Tensor, int]:
    """With no axis NumPy flattens, and it takes a number for a vector."""
    if axis is None or not x.ndim:
        x = call.reshape(x, (x.size,))
    return x, 0 if axis is None else normalize_axis_index(axis, x.ndim)


def sums_output(call: Call, shape: Shape, source: DType, asked: Any) -> tuple[ruda.Tensor, DType]:
    """Where sums go, and the dtype that NumPy adds in. Unless it is asked for, a wider `out` widens it."""
    if asked is not None:
        asked = dtype_named(asked)
        if category(source) == COMPLEX and category(asked) != COMPLEX:
            raise TypeError(f"{call.name}: `dtype` is {asked}, which would drop the imaginary parts")
        return call.output(shape, asked), asked
    dtype = source if category(source) > INTEGER else np.dtype(np.uint64 if source.kind == "u" else np.int64)
    y = call.output(shape, dtype, casts=True)
    if category(y.dtype) > INTEGER and y.dtype != dtype:
        dtype = np.result_type(working(y.dtype), working(source))
    return y, dtype


def _axes(axis: Axes, rank: int) -> Shape:
    if axis is None or (not rank and axis in (0, -1)):
        return tuple(range(rank))
    return normalize_axis_tuple(axis, rank)


def _left(shape: Shape, axes: Shape, keepdims: bool) -> Shape:
    return tuple(1 if axis in axes else length for axis, length in enumerate(shape) if keepdims or axis not in axes)


def _extreme(name: str, a: Any, axis: Axes, out: Any, keepdims: bool, initial: Any, where: Any) -> Any:
    call = Call(name, a, None if where is True else where, out=out)
    x, mask = call.tensors
    require_order(name, x.dtype)
    axes = _axes(axis, x.ndim)
    if initial is None and mask is not None:
        raise ValueError(f"{name} has no identity, so `where` needs `initial`")
    if initial is None and not all(x.shape[axis] for axis in axes):
        raise ValueError(f"{name} of a zero-size array has no identity: give `initial`")
    y, start = (
        call.output(_left(x.shape, axes, keepdims), x.dtype),
        None if initial is None else np.array(initial, x.dtype),
    )
    _reduce(call, x := plain(x), mask, axes, plain(y), extreme(x.dtype, name == "max"), start)
    return call.result()


def _place(name: str, a: Any, axis: int | None, out: Any, keepdims: bool) -> Any:
    call = Call(name, a, out=out)
    (given,) = call.tensors
    require_order(name, given.dtype)
    x, line = along(call, given, axis)
    if not x.shape[line]:
        raise ValueError(f"attempt to get {name} of an empty sequence")
    y = call.output(_left(given.shape, _axes(axis, given.ndim), keepdims), np.int64)
    if y.size:
        order = order_of(x.dtype, name == "argmax", True)
        line, x, y = lined(call, line, x.view(order.bits), y.reshape(_left(x.shape, (line,), True)))
        find_in_lines(call, line, x, y, order)
    return call.result()


@ruda.kernel
def _choose(x: Any, mask: Any, out: Any, fill: ruda.Const) -> None:
    i = ruda.position()
    out[i] = x[i] if mask[i] else fill


@lru_cache(maxsize=1024)
def _stages(shape: Shape, strides: Shape, axes: Shape) -> tuple[Shape, Shape, int]:
    """An order with the kept axes first, its shape once the others are merged, and how many are kept."""
    kept, folded = [axis for axis in range(len(shape)) if axis not in axes], outermost_first(shape, strides, axes)
    lengths = merged([shape[axis] for axis in folded], [strides[axis] for axis in folded])
    order = *kept, *folded, *(axis for axis in axes if axis not in folded)
    return order, (*(shape[axis] for axis in kept), *(lengths or [1])), len(kept)


def _reduce(call: Call, x: ruda.Tensor, mask: Any, axes: Shape, y: ruda.Tensor, fold: Fold, initial: Any) -> None:
    if mask is not None:
        if category(mask.dtype) != BOOL:
            raise TypeError(f"{call.name}: `where` must hold bools, and has dtype {mask.dtype}")
        chosen = call.empty(x.shape, x.dtype)
        _choose.over(x.shape)(x, mask.broadcast_to(x.shape), chosen, fold.fill)
        x = chosen
    if not x.size:
        y[...] = np.zeros((), y.dtype) if initial is None else initial
    elif initial is None:
        _fold_axes(call, x, axes, y, fold)
    else:
        both = call.empty((2, *y.shape), fold.work)
        both[0] = initial
        _fold_axes(call, x, axes, both[1], fold)
        _fold_axes(call, both, (0,), y, of_results(fold))


def _fold_axes(call: Call, x: ruda.Tensor, axes: Shape, y: ruda.Tensor, fold: Fold) -> None:
    """Axes that cannot be merged take a stage each, the longest first."""
    if len(axes) != 1:
        order, shape, kept = _stages(x.shape, x.strides, axes)
        x, axes = x.transpose(order).reshape(shape, copy=False), tuple(range(kept, len(shape)))
    axis = builtins.max(axes, key=x.shape.__getitem__)
    left = _left(x.shape, (axis,), True)
    found = y.reshape(left) if math.prod(left) == y.size else call.empty(left, fold.work)
    axis, lines, results = lined(call, axis, x, found)
    fold_lines(call, axis, lines, results, fold)
    if found.size > y.size:
        _fold_axes(call, found, axes, y, of_results(fold))

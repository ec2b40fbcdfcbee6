"""From one format to another, on the device. Gradients go back the way that the values came."""

from typing import Any

import numpy as np

import ruda

from .._calls import Call
from .._gradients import Backward
from .._types import DType
from . import _indexes, _spmv
from ._indexes import move
from ._matrices import Matrix, Values
from ._patterns import Pattern
from ._products import sums_type

Indexes = tuple[ruda.Tensor, ...]


def _back(count: int, taken: Indexes, shape: tuple[int, ...], places: Indexes) -> Backward:
    """For a call on one array of this shape, given last, whose elements at `places` went to `taken`."""

    def backward(gradient: Any) -> tuple[None, Any]:
        call = Call("backward", gradient.resolve_conj())
        to = call.output(shape, call.tensors[0].dtype)
        to[...] = np.zeros((), to.dtype)
        move.over(count)(call.tensors[0], taken, to, places)
        return None, call.result()

    return backward


def with_dtype(a: Matrix, dtype: DType) -> Matrix:
    """With values of its own."""
    call = a.values.call("astype")
    call.output((a.stored.nnz,), dtype)[...] = a.values.tensor(call)
    is_real = a.values.dtype.kind != "c"
    return a.with_values(call.result(lambda gradient: (None, gradient.real if is_real else gradient)))


def compressed(a: Matrix, merges: bool) -> Matrix:
    """By rows. If it `merges`, duplicates are summed and columns sorted."""
    call, dtype, nnz = a.values.call("tocsr"), a.values.dtype, a.stored.nnz
    pattern, order, sums = (Pattern.merged if merges else Pattern.compressed)(a.pattern(call.client))
    if order is not None:
        move.over(nnz)(a.values.tensor(call), (order,), call.output((nnz,), dtype), ())
        return Matrix(pattern, Values(call.result(_back(nnz, (), (nnz,), (order,)))), a.index_dtype)
    if sums is not None:
        totals = call.output((pattern.nnz,), dtype)
        _spmv.multiply(call, sums.by_rows, None, a.values.tensor(call), totals, sums_type(dtype, nnz))
        return Matrix(pattern, Values(call.result(_back(nnz, (sums.rows,), (nnz,), (sums.columns,)))), a.index_dtype)
    return Matrix(pattern, a.values, a.index_dtype)


def from_dense(dense: Any) -> Matrix:
    call = Call("coo_array", None, dense)
    source = call.tensors[-1]
    rows, columns = places = _indexes.nonzero(source)
    move.over(len(rows))(source, places, call.output(rows.shape, source.dtype), ())
    values = Values(call.result(_back(len(rows), (), source.shape, places)))
    return Matrix(Pattern(source.shape, rows, columns, is_indptr=False), values, rows.dtype)


def to_dense(a: Matrix, by_columns: bool, out: Any) -> Any:
    # A transpose's stored pattern is the likelier to need no sort.
    merged = compressed(a.T, True).T if a.is_flipped else compressed(a, True)
    merged, call = merged.T if by_columns else merged, merged.values.call("toarray", out)
    pattern = merged.pattern(call.client)
    places = pattern.rows, pattern.columns
    dense = call.output(pattern.shape, a.values.dtype, strided=True)
    dense[...] = np.zeros((), dense.dtype)
    move.over(pattern.nnz)(merged.values.tensor(call), (), dense, places)
    made = call.result(_back(pattern.nnz, places, (pattern.nnz,), ()))
    return made.T if by_columns else made


def index_array(a: Matrix, indexes: ruda.Tensor) -> Any:
    """A copy, of the values' kind."""
    call = Call("indices", a.values.array[:0])
    call.output(indexes.shape, np.promote_types(a.index_dtype, indexes.dtype))[...] = indexes
    if isinstance(made := call.result(), np.ndarray):
        made.flags.writeable = False
    return made

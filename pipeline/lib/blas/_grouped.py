"""Products in groups whose lengths only the device knows, as for a mixture of experts."""

from functools import partial
from typing import Any

import numpy as np

import ruda
from ruda import cdiv, tile

from .._alignment import assign, harmless, is_aligned, padded
from .._calls import Call
from .._products.dense import multiply
from .._products.kernels import Factor, sums_of
from .._products.operands import as_factor, promoted, sums_dtype, transposed
from .._products.schedules import Machine, for_matrices
from .._types import FLOAT, INTEGER, DType, category, dtype_named

_BAND = 8
"""So many pieces of rows run side by side, and share their loads of the weights in the cache."""


@ruda.planned
def grouped_mm(mat_a: Any, mat_b: Any, *, offs: Any = None, out_dtype: Any = None, out: Any = None) -> Any:
    """As `torch.nn.functional.grouped_mm`: a product for each group, where `offs` has the end of each.

    A factor with three axes has a matrix for each group. One with two is cut at `offs`, along K if both have two.
    """
    call = Call("grouped_mm", mat_a, mat_b, offs, out=out)
    a, b, ends = call.tensors
    shape, dtype = _shape(a, b, ends), promoted(a.dtype, b.dtype)
    if category(dtype) < INTEGER:
        raise TypeError("grouped_mm: `mat_a` and `mat_b` must hold numbers, not bools")
    result = dtype_named(out_dtype) if out_dtype is not None else sums_dtype(dtype) if dtype.itemsize == 1 else dtype
    if category(result) < category(dtype):
        raise TypeError(f"grouped_mm: the `out_dtype` {result} cannot hold a product of {dtype}")
    to, b = call.output(shape, result, casts=category(result) >= FLOAT), transposed(b)
    if ends is None:
        multiply(call, a, b, to, dtype)
    elif to.size:
        machine = Machine.of(call.capabilities, dtype)
        aligns = machine.has_matrix_units
        left, right = (as_factor(call, tensor, dtype, aligns) for tensor in (a, b))
        written = padded(call, shape, to.dtype) if aligns and not is_aligned(to) else to
        if a.ndim == b.ndim:
            _cut_sums(machine, left, right, harmless(call, ends), written, dtype, a.shape[1])
        elif a.ndim == 2:
            _cut_rows(call, machine, left, right, ends, written, dtype, shape[0])
        else:
            _cut_rows(call, machine, right, left, ends, written.T, dtype, shape[1])
        if written is not to:
            assign(to, written)
    return call.result(partial(_gradients, mat_a, mat_b, offs) if category(dtype) == FLOAT else None)


def _shape(a: ruda.Tensor, b: ruda.Tensor, ends: ruda.Tensor | None) -> tuple[int, ...]:
    if not {a.ndim, b.ndim} <= {2, 3} or a.shape[-1] != b.shape[-2]:
        raise ValueError(f"grouped_mm: `mat_a` and `mat_b` must match, with 2 or 3 axes, not {a.shape} and {b.shape}")
    if (ends is None) != (a.ndim == b.ndim == 3):
        raise ValueError("grouped_mm: `offs` is needed if a factor has two axes, and only then")
    if ends is not None and (ends.ndim != 1 or category(ends.dtype) != INTEGER):
        raise TypeError(f"grouped_mm: `offs` must be a vector of integers, not {ends.shape} of {ends.dtype}")
    counts = {len(tensor) for tensor in (a, b, ends) if tensor is not None and tensor.ndim != 2}
    if len(counts) > 1:
        raise ValueError(f"grouped_mm: the arguments have different numbers of groups, {sorted(counts)}")
    return (*counts, a.shape[-2], b.shape[-1]) if a.ndim == b.ndim else (a.shape[-2], b.shape[-1])


def _cut_rows(
    call: Call,
    machine: Machine,
    a: ruda.Tensor,
    b: ruda.Tensor,
    ends: ruda.Tensor,
    out: ruda.Tensor,
    dtype: DType,
    rows: int,
) -> None:
    if not len(b):
        out[...] = 0
        return
    groups = min(len(b), rows)
    # Groups are uneven, so pieces are chosen for more rows than the mean.
    schedule = for_matrices(
        machine, dtype, (groups, cdiv(3 * rows, 2 * groups), out.shape[1]), a.shape[1], is_exact=False
    )
    m, n = schedule.piece
    bands = cdiv(rows // m + groups + 1, _BAND)
    places = call.empty((bands * _BAND, 4), np.int64)
    _find_places.over(len(places))(ends, rows, m, places)
    _by_rows[(_BAND, cdiv(out.shape[1], n), bands), None](
        Factor(a[None]), Factor(b), places, out, schedule.piece, schedule.step, sums_dtype(dtype).type
    )


@ruda.kernel
def _find_places(ends: Any, rows: int, m: int, places: Any) -> None:
    """Each piece's group, first row and end. The rows after the last group are one more, and spare pieces are empty."""
    piece = ruda.position()
    found, start, first = (0, 0, 0), 0, 0
    for group in range(len(ends) + 1):
        given = int(ends[group]) if group < len(ends) else rows
        assert start <= given <= rows, "`offs` must not decrease, nor pass the end of the axis that it cuts"
        end = min(max(given, start), rows)
        if 0 <= (piece - first) * m < end - start:
            found = group, start + (piece - first) * m, end
        start, first = end, first + cdiv(end - start, m)
    places[piece, :3] = found


@ruda.kernel
def _by_rows(a: Factor, b: Factor, places: Any, out: Any, shape: ruda.Const, step: ruda.Const, dtype: Any) -> None:
    group, row, end = places[ruda.block_idx.z * _BAND + ruda.block_idx.x, :3]
    col = ruda.block_idx.y * shape[1]
    length = a.tensor.shape[-1] if row < end and group < len(b.tensor) else 0
    sums = sums_of(a, b, (max(group, 0), row, col), shape, 0, length, step, dtype)
    # `_find_places` gives each row to one piece, whatever the offsets hold.
    with ruda.unsafe():
        tile.store(out[: max(end, 0)], (row, col), sums)


def _cut_sums(
    machine: Machine, a: ruda.Tensor, b: ruda.Tensor, ends: ruda.Tensor, out: ruda.Tensor, dtype: DType, k: int
) -> None:
    schedule = for_matrices(machine, dtype, out.shape, cdiv(k, len(out)), is_exact=False)
    _by_sums(a, b, ends, k, ruda.partition(out, (1, *schedule.piece)), schedule.step, sums_dtype(dtype).type)


@ruda.kernel
def _by_sums(a: Any, b: Any, ends: Any, length: int, out: Any, step: ruda.Const, dtype: Any) -> None:
    group, *origin = out.origin
    start, end = int(ends[group - 1]) if group else 0, int(ends[group])
    assert 0 <= start <= end <= length, "`offs` must not decrease, nor pass the end of the axis that it cuts"
    start, end = max(start, 0), min(max(end, 0), length)
    out.store(sums_of(Factor(a[:, :end]), Factor(b[:, :end]), origin, out.shape, start, end, step, dtype))


def _gradients(a: Any, b: Any, offs: Any, gradient: Any) -> tuple[Any, Any, None]:
    of_a = grouped_mm(gradient, b.mT, offs=offs) if getattr(a, "requires_grad", False) else None
    return of_a, grouped_mm(a.mT, gradient, offs=offs) if getattr(b, "requires_grad", False) else None, None

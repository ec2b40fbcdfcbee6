"""A sparse matrix times a dense one. A thread makes a few adjacent elements of the result.

Long rows are shared out first: where a stretch of the entries lies within one row, other threads sum it.
"""

import math
from typing import Any

import ruda

from .._calls import Call
from .._types import DType
from ._rows import WORD, Rows


def run_length(call: Call, dense: ruda.Tensor) -> int:
    """How many adjacent elements of a row a thread loads at once. A CPU has its threads in the lanes of a vector."""
    run = min(16 // dense.dtype.itemsize, 8)
    return run if call.capabilities.device != "cpu" and dense.shape[1] % run == 0 else 1


def multiply(call: Call, a: Rows, data: ruda.Tensor, x: ruda.Tensor, y: ruda.Tensor, dtype: DType) -> None:
    """Sums are kept in `dtype`."""
    (height, width), nnz, run = y.shape, len(data), run_length(call, x)
    # With fewer than four threads for each, a warp would walk more rows than the cache follows.
    while run > 1 and width < 4 * run:
        run //= 2
    # The first bound shortens the longest row's chain of sums, and the second keeps the parts smaller than the arrays.
    stretch = WORD * ruda.cdiv(max(1, math.isqrt(a.longest // 4), nnz * width // (nnz + x.size + y.size)), WORD)
    matrix, parts = (a.indptr, a.columns, data, a.width), None
    if a.longest > 4 * stretch and call.capabilities.device != "cpu":
        parts = call.empty((nnz // stretch, width), dtype)
        _sum_stretches.over((len(parts), width // run))(matrix, a.heads, x, parts, stretch, run)
    # Neighbouring threads follow the result's layout, and must lie along the rows of `x`.
    made = y if y.strides[1] == y.dtype.itemsize else call.empty(y.shape, y.dtype)
    _sum_rows.over((height, width // run))(matrix, parts, x, made, stretch, run, dtype.type)
    if made is not y:
        y[...] = made


def _add_terms(totals: Any, matrix: Any, x: Any, column: Any, start: Any, stop: Any) -> Any:
    _, columns, data, _ = matrix
    number = totals[0].dtype.type
    for k in range(start, stop):
        factor, row = number(data[k]), columns[k]
        totals = [total + factor * number(x[row, column + j]) for j, total in enumerate(totals)]
    return totals


@ruda.kernel
def _sum_stretches(matrix: Any, heads: Any, x: Any, parts: Any, stretch: int, run: ruda.Const) -> None:
    part, group = ruda.position()
    start, column = part * stretch, group * run
    assert len(matrix[2]) == len(matrix[1]) and x.shape == (matrix[3], parts.shape[1])
    inner_heads = heads[start // WORD] >> 1
    for word in range(start // WORD + 1, (start + stretch) // WORD):
        inner_heads |= heads[word]
    if not inner_heads:
        # The indexes are those of a `Rows`.
        with ruda.unsafe(check_bounds=False):
            totals = _add_terms([parts.dtype.type(0)] * run, matrix, x, column, start, start + stretch)
        for j, total in enumerate(totals):
            parts[part, column + j] = total


@ruda.kernel
def _sum_rows(matrix: Any, parts: Any, x: Any, y: Any, stretch: int, run: ruda.Const, number: Any) -> None:
    (row, group), indptr = ruda.position(), matrix[0]
    assert len(matrix[2]) == len(matrix[1]) and x.shape == (matrix[3], y.shape[1]) and stretch > 0
    start, stop, column, totals = indptr[row], indptr[row + 1], group * run, [number(0)] * run
    # The indexes are those of a `Rows`.
    with ruda.unsafe(check_bounds=False):
        if parts is not None and stop - start >= stretch:
            first, last = ruda.cdiv(start, stretch), stop // stretch
            totals = _add_terms(totals, matrix, x, column, start, first * stretch)
            for part in range(first, last):
                totals = [total + parts[part, column + j] for j, total in enumerate(totals)]
            start = last * stretch
        totals = _add_terms(totals, matrix, x, column, start, stop)
    for j, total in enumerate(totals):
        y[row, column + j] = total

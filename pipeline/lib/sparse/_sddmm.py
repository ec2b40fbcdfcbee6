"""A product of dense matrices, made only where a sparse one has entries. A group of lanes shares each dot product."""

from typing import Any

import ruda
from ruda import warp

from .._calls import Call
from .._types import DType
from ._patterns import Pattern
from ._spmm import run_length

_THREADS, _ENTRIES = 128, 4
"""A group has several entries, so that their loads are in flight together."""


def multiply(
    call: Call, a: Pattern, data: ruda.Tensor | None, factors: list[ruda.Tensor], out: ruda.Tensor, dtype: DType
) -> None:
    """The factors have a row for each of the pattern's rows, and for each of its columns. With no data, all is 1."""
    depth, run = factors[0].shape[1], min(run_length(call, factor) for factor in factors)
    # On a GPU, eight runs are a line of the cache.
    lanes = min(32 if call.capabilities.device == "cpu" or run == 1 else 8, call.capabilities.warp_size)
    lanes = lanes if 2 * depth >= lanes * run else 1
    blocks = ruda.cdiv(a.nnz, _THREADS // lanes * _ENTRIES)
    _sample[blocks, _THREADS](a.rows, a.columns, a.shape, data, *factors, out, lanes, run, dtype.type)


@ruda.kernel
def _sample(
    rows: Any,
    columns: Any,
    shape: Any,
    data: Any,
    left: Any,
    right: Any,
    out: Any,
    lanes: ruda.Const,
    run: ruda.Const,
    number: Any,
) -> None:
    depth, (group, lane) = left.shape[1], divmod(ruda.global_idx.x, lanes)
    assert (len(left), len(right)) == shape and right.shape[1] == depth and depth % run == 0
    assert len(rows) == len(columns) == len(out) > 0
    entries = [min(group * _ENTRIES + j, len(out) - 1) for j in range(_ENTRIES)]
    pairs, totals = [(rows[k], columns[k]) for k in entries], [number(0)] * _ENTRIES
    # A pattern's indexes are in range.
    with ruda.unsafe(check_bounds=False):
        for step in range(lane * run, depth, lanes * run):
            for d in [step + j for j in range(run)]:
                terms = [number(left[row, d]) * number(right[column, d]) for row, column in pairs]
                totals = [total + term for total, term in zip(totals, terms, strict=True)]
    for distance in [1 << power for power in range(lanes.bit_length() - 1)]:
        totals = [total + warp.shuffle_xor(total, distance) for total in totals]
    for j, total in enumerate(totals):
        if lane == j % lanes and (k := group * _ENTRIES + j) < len(out):
            out[k] = total if data is None else number(data[k]) * total

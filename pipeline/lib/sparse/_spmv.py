"""A sparse matrix times a vector. No sum uses atomics, so each is made in the same order every time."""

from typing import Any

import numpy as np

import ruda
from ruda import warp

from .._calls import Call
from .._types import DType
from ._rows import WORD, Rows

_FEW_SHARES = 4
"""A row that crosses more is summed by a whole warp."""


def multiply(call: Call, a: Rows, data: ruda.Tensor | None, x: ruda.Tensor, y: ruda.Tensor, dtype: DType) -> None:
    """Sums are kept in `dtype`. With no data, every entry is 1."""
    matrix = a.indptr, a.columns, data, a.width
    if not a.longest:
        y[...] = np.zeros((), y.dtype)
        return
    if call.capabilities.device == "cpu":
        _row_by_row[a.shares, 1](matrix, a.cuts.rows, x, y, dtype.type)
        return
    edges = call.empty((2 * a.shares,), dtype) if a.splits_rows else None
    # A thread takes runs of adjacent entries, each of which is one load.
    run = min(16 // (data if data is not None else x).dtype.itemsize, 4)
    # Long rows tend to come with scattered columns, where more threads keep more gathers in flight.
    threads = a.window // (4 if a.splits_rows and dtype.itemsize <= 4 else 8)
    _sum_shares[a.shares, threads](matrix, a.heads, a.cuts, x, y, edges, dtype.type, a.window, run)
    if a.splits_rows:
        _join_shares[ruda.cdiv(a.shares, 128), 128](a.cuts, edges, y)


def _require_fit(matrix: Any, x: Any, y: Any) -> None:
    indptr, columns, data, width = matrix
    assert len(indptr) == len(y) + 1 and len(x) == width and (data is None or len(data) == len(columns))


def _entry(matrix: Any, k: Any) -> Any:
    _, columns, data, _ = matrix
    return columns[k], None if data is None else data[k]


def _term(entry: Any, x: Any, number: Any) -> Any:
    column, value = entry
    return number(x[column]) if value is None else number(value) * number(x[column])


@ruda.kernel
def _row_by_row(matrix: Any, cut_rows: Any, x: Any, y: Any, number: Any) -> None:
    _require_fit(matrix, x, y)
    indptr, share = matrix[0], ruda.block_idx.x
    # The indexes are those of a `Rows`, whose cuts give each row to one share.
    with ruda.unsafe(check_bounds=False):
        for row in range(cut_rows[share], cut_rows[share + 1]):
            total = number(0)
            for k in range(indptr[row], indptr[row + 1]):
                total += _term(_entry(matrix, k), x, number)
            y[row] = total


def _sum_before(total: Any, has_head: Any) -> Any:
    """The sum of the totals of earlier lanes, back to the last that has a head."""
    bits, word = (32, ruda.u32) if warp.size <= 32 else (64, ruda.u64)
    heads: Any = word(warp.ballot(has_head)) << word(bits - 1 - warp.lane)
    reach = min(bits - int(heads.bit_length()), warp.lane)
    for step in [1 << power for power in range(warp.size.bit_length() - 1)]:
        earlier = warp.shuffle_up(total, step)
        total = total + earlier if step <= reach else total
    earlier = warp.shuffle_up(total, 1)
    return earlier if warp.lane else 0


def _running_sums(total: Any, terms: Any, heads: Any) -> Any:
    """They start again at each head."""
    return [total := term if heads >> place & 1 else total + term for place, term in enumerate(terms)]


@ruda.kernel
def _sum_shares(
    matrix: Any, heads: Any, cuts: Any, x: Any, y: Any, edges: Any, number: Any, window: ruda.Const, run: ruda.Const
) -> None:
    """Writes a share's rows to `y`. If there are `edges`, its parts of the first and the unfinished last go there."""
    _require_fit(matrix, x, y)
    share, thread, threads = ruda.block_idx.x, ruda.thread_idx.x, ruda.block_dim.x
    indptr, nnz, stretch = matrix[0], len(matrix[1]), run * warp.size
    sums = ruda.shared(window, number)
    offsets = [run * thread + offset for offset in range(0, window, run * threads)]
    # The indexes are those of a `Rows`, whose cuts give each row to one share.
    with ruda.unsafe(check_bounds=False):
        first, last = cuts.rows[share], cuts.rows[share + 1]
        start, stop = cuts.entries[share], cuts.entries[share + 1]
        base, end = start & -WORD, last if edges is None else min(last + 1, len(y))

        def bounds(row: Any) -> Any:
            return indptr[min(row, end)], indptr[min(row + 1, end)]

        # A run outside the share repeats its first, which costs no traffic, and no row reads those sums.
        places = [k if start - run < k < stop else start & -run for k in (base + offset for offset in offsets)]
        # All these loads are in flight together.
        words, following = [heads[k // WORD] for k in places], bounds(first + thread)
        if base + window <= nnz:
            runs = [[_entry(matrix, k + j) for j in range(run)] for k in places]
        else:
            runs = [[_entry(matrix, min(k + j, nnz - 1)) for j in range(run)] for k in places]
        runs = [[_term(entry, x, number) for entry in entries] for entries in runs]
        for offset, word, terms in zip(offsets, words, runs, strict=True):
            # The entries before the start are the last share's.
            word |= ruda.u32(offset < WORD) << ruda.u32(start % WORD)
            bits = word >> ruda.u32(offset % WORD) & (1 << run) - 1
            before = _sum_before(_running_sums(number(0), terms, bits)[-1], bits != 0)
            for j, total in enumerate(_running_sums(before, terms, bits)):
                sums[offset + j] = total
        ruda.barrier()
        for row in range(first + thread, end, threads):
            (low, high), following = following, bounds(row + threads)
            low, high, total = max(low, start) - base, min(high, stop) - base - 1, number(0)
            if low <= high:
                # The running sums also start again with each warp's stretch.
                for stretch_end in range(low | stretch - 1, high, stretch):
                    total += sums[stretch_end]
                total += sums[high]
            if edges is not None and row in (first, last):
                edges[2 * share + (row == last)] = total
            else:
                y[row] = total


@ruda.kernel
def _join_shares(cuts: Any, edges: Any, y: Any) -> None:
    """A thread finishes a share's first row, with the parts that earlier shares have left."""
    assert len(edges) == 2 * (len(cuts.rows) - 1) > 0
    share, zero = min(ruda.global_idx.x, len(cuts.rows) - 2), edges.dtype.type(0)
    # The cuts are those of a `Rows`, so a row ends in only one share.
    with ruda.unsafe(check_bounds=False):
        row, origin = cuts.rows[share], cuts.origins[share]
        ends_here = row < cuts.rows[share + 1] and share == ruda.global_idx.x
        total, is_long = zero, ends_here and share - origin > _FEW_SHARES
        if ends_here:
            total = edges[2 * share]
            for earlier in range(share if is_long else origin, share):
                total += edges[2 * earlier + 1]
        waiting = warp.ballot(is_long)
        while waiting:
            lane, part = int(waiting.bit_length()) - 1, zero
            for earlier in range(warp.shuffle(origin, lane) + warp.lane, warp.shuffle(share, lane), warp.size):
                part += edges[2 * earlier + 1]
            part = warp.sum(part)
            total += part if lane == warp.lane else 0
            waiting ^= ruda.u64(1) << ruda.u64(lane)
        if ends_here:
            y[row] = total

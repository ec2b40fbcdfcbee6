"""A sparse matrix times a vector. No sum uses atomics, so each is made in the same order every time."""

from typing import Any

import ruda
from ruda import warp

from .._calls import Call
from .._types import DType
from ._rows import SHARE, WINDOW, WORD, Rows, work_before

_THREADS, _RUN = 128, 4
"""A thread takes runs of adjacent entries, which it loads at once."""

_FEW_SHARES = 4
"""A row that crosses more is summed by a whole warp."""


def multiply(call: Call, a: Rows, data: ruda.Tensor | None, x: ruda.Tensor, y: ruda.Tensor, dtype: DType) -> None:
    """Sums are kept in `dtype`. With no data, every entry is 1."""
    matrix = a.indptr, a.columns, data, a.width
    if call.capabilities.device == "cpu":
        _row_by_row[a.shares, 1](matrix, a.cut_rows, x, y, dtype.type)
        return
    edges = call.empty((2 * a.shares,), dtype)
    _sum_shares[a.shares, _THREADS](matrix, a.heads, a.cut_rows, a.cut_entries, x, y, edges)
    _join_shares[ruda.cdiv(a.shares, _THREADS), _THREADS](a.indptr, a.cut_rows, edges, y)


def _terms(matrix: Any, x: Any, y: Any, number: Any) -> Any:
    indptr, columns, data, width = matrix
    assert len(indptr) == len(y) + 1 and len(x) == width and (data is None or len(data) == len(columns))
    return lambda k: number(x[columns[k]]) if data is None else number(data[k]) * number(x[columns[k]])


@ruda.kernel
def _row_by_row(matrix: Any, cut_rows: Any, x: Any, y: Any, number: Any) -> None:
    indptr, term, share = matrix[0], _terms(matrix, x, y, number), ruda.block_idx.x
    # The indexes are those of a `Rows`, whose cuts give each row to one share.
    with ruda.unsafe(check_bounds=False):
        for row in range(cut_rows[share], cut_rows[share + 1]):
            total = number(0)
            for k in range(indptr[row], indptr[row + 1]):
                total += term(k)
            y[row] = total


def _sum_before(total: Any, has_head: Any) -> Any:
    """The sum of the totals of earlier lanes, back to the last that has a head."""
    word = ruda.u32 if warp.size <= 32 else ruda.u64
    heads: Any = word(warp.ballot(has_head)) << word(8 * word(0).itemsize - 1 - warp.lane)
    reach = min(8 * word(0).itemsize - int(heads.bit_length()), warp.lane)
    for step in ruda.unroll([1 << power for power in range(warp.size.bit_length() - 1)]):
        earlier = warp.shuffle_up(total, step)
        total = total + earlier if step <= reach else total
    earlier = warp.shuffle_up(total, 1)
    return earlier if warp.lane else 0


def _running_sums(total: Any, terms: Any, heads: Any) -> Any:
    """They start again at each head."""
    return [total := term if heads >> place & 1 else total + term for place, term in enumerate(terms)]


@ruda.kernel
def _sum_shares(matrix: Any, heads: Any, cut_rows: Any, cut_entries: Any, x: Any, y: Any, edges: Any) -> None:
    """Writes a share's rows to `y`, but its parts of the first and of the unfinished last to `edges`."""
    number, share, thread = edges.dtype.type, ruda.block_idx.x, ruda.thread_idx.x
    indptr, term, stretch = matrix[0], _terms(matrix, x, y, number), _RUN * warp.size
    sums = ruda.shared(WINDOW, number)
    # The indexes are those of a `Rows`, whose cuts give each row to one share.
    with ruda.unsafe(check_bounds=False):
        first, last, start, stop = cut_rows[share], cut_rows[share + 1], cut_entries[share], cut_entries[share + 1]
        base, offsets = start & -WORD, [_RUN * thread + offset for offset in range(0, WINDOW, _RUN * _THREADS)]
        places = [base + offset if base + offset < stop else base for offset in offsets]
        words = [heads[k // WORD] for k in places]
        if base + WINDOW <= len(matrix[1]):
            runs = [[term(k + j) for j in range(_RUN)] for k in places]
        else:
            runs = [[term(k + j) if k + j < stop else number(0) for j in range(_RUN)] for k in places]
        for offset, word, run in zip(offsets, words, runs, strict=True):
            # The entries before the start are the last share's.
            word |= ruda.u32(offset < WORD) << ruda.u32(start - base)
            bits = word >> ruda.u32(offset % WORD) & (1 << _RUN) - 1
            before = _sum_before(_running_sums(number(0), run, bits)[-1], bits != 0)
            for j, total in enumerate(_running_sums(before, run, bits)):
                sums[offset + j] = total
        ruda.barrier()
        for row in range(first + thread, min(last + 1, len(y)), _THREADS):
            low, high, total = max(indptr[row], start) - base, min(indptr[row + 1], stop) - base - 1, number(0)
            if low <= high:
                # Each warp's running sums start afresh.
                for end in range(low | stretch - 1, high, stretch):
                    total += sums[end]
                total += sums[high]
            if row in (first, last):
                edges[2 * share + (row == last)] = total
            else:
                y[row] = total


@ruda.kernel
def _join_shares(indptr: Any, cut_rows: Any, edges: Any, y: Any) -> None:
    """A thread finishes a share's first row, with the parts that earlier shares have left."""
    assert len(edges) == 2 * (len(cut_rows) - 1)
    share = since = ruda.global_idx.x
    row, total = -1, edges.dtype.type(0)
    if share < len(cut_rows) - 1 and cut_rows[share] < cut_rows[share + 1]:
        row, total = cut_rows[share], edges[2 * share]
        since = work_before(row, indptr[row]) // SHARE
    if share - since <= _FEW_SHARES:
        for earlier in range(since, share):
            total += edges[2 * earlier + 1]
    waiting = warp.ballot(share - since > _FEW_SHARES)
    while waiting:
        lane, part = int(waiting.bit_length()) - 1, edges.dtype.type(0)
        for earlier in range(warp.shuffle(since, lane) + warp.lane, share - warp.lane + lane, warp.size):
            part += edges[2 * earlier + 1]
        part = warp.sum(part)
        total += part if lane == warp.lane else 0
        waiting ^= ruda.u64(1) << ruda.u64(lane)
    if row >= 0:
        # A row ends in only one share.
        with ruda.unsafe():
            y[row] = total

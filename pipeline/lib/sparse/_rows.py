"""Compressed rows, cut into shares of equal work whatever the rows' lengths.

A share is a stretch of the entries, and the rows that end in it. The cuts lie on the path that merges the two lists
(Merrill and Garland, 2016), so a run of empty rows is shared out too.
"""

from typing import Any, NamedTuple

import numpy as np

import ruda

from ._indexes import count_while

WORD = 32
"""The entries for each word of `heads`."""

ROWS_PER_ENTRY = 4
"""So many rows count as one entry."""

_SHORT = 128
"""If no row is longer, the cuts move back to the starts of rows."""


@ruda.kernel
def _mark(indptr: Any, heads: Any, longest: Any) -> None:
    row: Any = ruda.position()
    start, stop = indptr[row], indptr[row + 1]
    if start < stop:
        ruda.atomic.or_(heads, start // WORD, ruda.u32(1) << ruda.u32(start % WORD))
    if stop - start > ruda.atomic.load(longest, 0):
        ruda.atomic.max(longest, 0, stop - start)


@ruda.kernel
def _cut(indptr: Any, size: int, splits_rows: bool, rows: Any, entries: Any, origins: Any) -> None:
    share: Any = ruda.position()
    height, work = len(indptr) - 1, share * size

    def work_before(row: Any) -> Any:
        return int(indptr[row]) + row // ROWS_PER_ENTRY

    rows[share] = row = count_while(lambda row: work_before(row + 1) < work, height)
    inside = min(work - row // ROWS_PER_ENTRY, int(indptr[min(row + 1, height)]))
    entries[share] = inside if splits_rows else indptr[row]
    origins[share] = work_before(row) // size


def _window(client: ruda.ComputeClient, wanted: int) -> int:
    """Two blocks' sums of the widest dtype should fit, and a thread may take only four entries."""
    most = min(client.capabilities.max_shared_bytes // 32, client.capabilities.max_threads * 4)
    return min(wanted, 1 << most.bit_length() - 1)


class Cuts(NamedTuple):
    """For each share, and for the end."""

    rows: ruda.Tensor
    entries: ruda.Tensor
    origins: ruda.Tensor
    """The share in which its first row began."""


class Rows:
    """Its kernels rely on `indptr` ascending from 0 to `len(columns)`, and on the columns being less than `width`."""

    def __init__(self, indptr: ruda.Tensor, columns: ruda.Tensor, width: int) -> None:
        client, height = indptr.client, len(indptr) - 1
        self.indptr, self.columns, self.width = indptr, columns, width
        self.heads = client.zeros(len(columns) // WORD + 1, np.uint32)
        """A bit for each entry, set if it is the first of its row."""
        _mark.over(height)(indptr, self.heads, longest := client.zeros(1, indptr.dtype))
        self.longest = int(longest[0])
        self.splits_rows = self.longest > _SHORT
        self.window = _window(client, 4096 if self.splits_rows else 1024)
        """The entries that a block has room for. They start at a whole word, and hold its share."""
        size = self.window - WORD - (0 if self.splits_rows else self.longest)
        self.shares = (len(columns) + height // ROWS_PER_ENTRY) // size + 1
        self.cuts = Cuts(*(client.empty(self.shares + 1, indptr.dtype) for _ in Cuts._fields))
        _cut.over(self.shares + 1)(indptr, size, self.splits_rows, *self.cuts)

"""Compressed rows, cut into shares of equal work whatever the rows' lengths.

A share is a stretch of the entries, and the rows that end in it. The cuts lie on the path that merges the two lists
(Merrill and Garland, 2016), so a run of empty rows is shared out too.
"""

from typing import Any

import numpy as np

import ruda

from ._indexes import count_while

WORD = 32
"""The entries for each word of `heads`."""

WINDOW = 1024
"""The entries that a block loads. They start at a whole word, so a share has up to one word's fewer."""

SHARE = WINDOW - WORD

ROWS_PER_ENTRY = 4
"""So many rows count as one entry."""

SHORT = 128
"""`longest` is at least this."""


def work_before(row: Any, entry: Any) -> Any:
    return int(entry) + int(row) // ROWS_PER_ENTRY


@ruda.kernel
def _mark(indptr: Any, heads: Any, longest: Any) -> None:
    row: Any = ruda.position()
    start, stop = indptr[row], indptr[row + 1]
    if start < stop:
        ruda.atomic.or_(heads, start // WORD, ruda.u32(1) << ruda.u32(start % WORD))
    if stop - start > SHORT:
        ruda.atomic.max(longest, 0, stop - start)


@ruda.kernel
def _cut(indptr: Any, cut_rows: Any, cut_entries: Any) -> None:
    share: Any = ruda.position()
    height, work = len(indptr) - 1, share * SHARE
    row = count_while(lambda row: work_before(row + 1, indptr[row + 1]) < work, height)
    cut_rows[share] = row
    cut_entries[share] = min(work - work_before(row, 0), int(indptr[min(row + 1, height)]))


class Rows:
    """Its kernels rely on `indptr` ascending from 0 to `len(columns)`, and on the columns being less than `width`."""

    def __init__(self, indptr: ruda.Tensor, columns: ruda.Tensor, width: int) -> None:
        client, height = indptr.client, len(indptr) - 1
        self.indptr, self.columns, self.width = indptr, columns, width
        self.shares = work_before(height, len(columns)) // SHARE + 1
        self.cut_rows, self.cut_entries = (client.empty(self.shares + 1, indptr.dtype) for _ in range(2))
        """Each share's first row and first entry."""
        _cut.over(self.shares + 1)(indptr, self.cut_rows, self.cut_entries)
        self.heads = client.zeros((len(columns) + WINDOW) // WORD + 1, np.uint32)
        """A bit for each entry, set if it is the first of its row."""
        _mark.over(height)(indptr, self.heads, longest := client.full(1, SHORT, indptr.dtype))
        self.longest = int(longest[0])

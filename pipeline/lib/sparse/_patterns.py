"""Where a matrix's entries lie, apart from their values. It never changes, so all that follows from it is kept."""

from functools import cached_property
from typing import NamedTuple

import ruda

from . import _indexes
from ._indexes import take
from ._rows import Rows


class Conversion(NamedTuple):
    pattern: "Pattern"
    order: ruda.Tensor | None = None
    """The old place of each entry, if they have moved."""
    sums: "Pattern | None" = None
    """Or, if duplicates are merged, a row of old places for each."""


class Pattern:
    """On one device, with indexes that are in range. They are `indptr` and columns, or rows and columns."""

    def __init__(self, shape: tuple[int, int], rows: ruda.Tensor, columns: ruda.Tensor, *, is_indptr: bool) -> None:
        self.shape, self.columns, self.client, self.nnz = shape, columns, columns.client, len(columns)
        self._rows, self._is_indptr, self._copies = rows, is_indptr, dict[ruda.ComputeClient, Pattern]()
        self._by_rows = Rows(rows, columns, shape[1]) if is_indptr else None

    def on(self, client: ruda.ComputeClient) -> "Pattern":
        if client == self.client:
            return self
        if client not in self._copies:
            rows, columns = (_indexes.settled(client.array(one)) for one in (self._rows, self.columns))
            self._copies[client] = Pattern(self.shape, rows, columns, is_indptr=self._is_indptr)
        return self._copies[client]

    @property
    def by_rows(self) -> Rows:
        """Of a pattern that is compressed."""
        assert self._by_rows
        return self._by_rows

    @cached_property
    def rows(self) -> ruda.Tensor:
        return _indexes.rows_of(self._rows, self.nnz) if self._is_indptr else self._rows

    @cached_property
    def transposed(self) -> "Pattern":
        """The entries stay in their order."""
        return Pattern(self.shape[::-1], self.columns, self.rows, is_indptr=False)

    def compressed(self) -> Conversion:
        """Row by row, with each row's entries in the order that they had."""
        return Conversion(self) if self._is_indptr else self._grouped

    def merged(self) -> Conversion:
        """Row by row, with ascending columns and no duplicates."""
        return self._merged or self.compressed()

    @cached_property
    def _grouped(self) -> Conversion:
        order = _indexes.sorting(self.rows, self.shape[0]) if _indexes.disorder(self.rows)[0] else None
        return Conversion(self._of_ascending(take(self.rows, order), take(self.columns, order)), order)

    @cached_property
    def _merged(self) -> Conversion | None:
        descends, repeats = _indexes.disorder(self.rows, self.columns)
        if not (descends or repeats):
            return None
        order = _indexes.sorting(self.columns, self.shape[1])
        order = take(order, _indexes.sorting(take(self.rows, order), self.shape[0]))
        rows, columns = take(self.rows, order), take(self.columns, order)
        if not _indexes.disorder(rows, columns)[1]:
            return Conversion(self._of_ascending(rows, columns), order)
        starts = _indexes.runs(rows, columns)
        sums = Pattern((len(starts) - 1, self.nnz), starts, order, is_indptr=True)
        return Conversion(self._of_ascending(take(rows, starts[:-1]), take(columns, starts[:-1])), sums=sums)

    def _of_ascending(self, rows: ruda.Tensor, columns: ruda.Tensor) -> "Pattern":
        return Pattern(self.shape, _indexes.pointers_of(rows, self.shape[0]), columns, is_indptr=True)

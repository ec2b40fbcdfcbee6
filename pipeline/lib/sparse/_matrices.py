"""A pattern with values, in any format."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

import ruda

from .._calls import Call, _dtype_of
from .._homes import NumPy, home_of
from .._types import DType
from ._indexes import move, settled, take
from ._patterns import Pattern


def is_numpy(array: Any) -> bool:
    """Or a list, or the like."""
    return type(home_of(array)) is NumPy


class Values:
    """Another library's array is shared, and read anew by each call. NumPy's is copied once to each device, so the
    matrix has a read-only copy of it, which cannot come to differ from those.
    """

    def __init__(self, array: Any) -> None:
        self.array = self.shared = array
        self.dtype: DType = _dtype_of(array)
        self._kept: dict[tuple[ruda.ComputeClient, int], tuple[ruda.Tensor, object]] = {}
        if is_numpy(array):
            self.array, self.shared = np.array(array, self.dtype), None
            self.array.flags.writeable = False

    def tensor(self, call: Call, order: ruda.Tensor | None = None) -> ruda.Tensor:
        """For a call whose last array is `shared`."""
        if self.shared is not None:
            if order is not None:
                move.over(len(order))(call.tensors[-1], (order,), made := call.empty(order.shape, self.dtype), ())
            return call.tensors[-1] if order is None else made
        if (key := (call.client, id(order))) not in self._kept:
            made = call.tensor(self.array) if order is None else take(self.tensor(call), order)
            self._kept[key] = settled(made), order
        return self._kept[key][0]

    def call(self, name: str, out: Any = None) -> Call:
        """One whose results are of the values' kind."""
        return Call(name, self.array[:0], self.shared, out=out, follow_first=True)


@dataclass(frozen=True)
class Matrix:
    stored: Pattern
    values: Values
    index_dtype: DType
    """As the user sees them. The pattern's are as narrow as they can be."""
    is_flipped: bool = False
    """The pattern is its transpose's."""

    @property
    def shape(self) -> tuple[int, int]:
        return self.stored.shape[::-1] if self.is_flipped else self.stored.shape

    @property
    def T(self) -> "Matrix":
        return Matrix(self.stored, self.values, self.index_dtype, not self.is_flipped)

    def pattern(self, client: ruda.ComputeClient) -> Pattern:
        return self.stored.on(client).transposed if self.is_flipped else self.stored.on(client)

    def with_values(self, array: Any) -> "Matrix":
        return replace(self, values=Values(array))

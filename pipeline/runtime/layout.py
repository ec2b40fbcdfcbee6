"""Where a tensor's elements lie, relative to its first."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

import numpy as np

from ..core.dtypes import DType
from ..core.specialization import ALIGNMENT, NARROW_LIMIT


@dataclass(frozen=True, eq=False)
class TensorKind:
    """What compiled code knows of a layout. Equal kinds are one object, so they hash by address."""

    dtype: DType
    rank: int
    unit_axis: int | None


_tensor_kind = cache(TensorKind)


class Layout:
    """A dtype, a shape and steps in bytes, with all that a launch asks of them worked out once."""

    def __init__(self, dtype: DType, shape: Sequence[int], steps: Sequence[int] | None = None) -> None:
        self.dtype, self.shape, self.size = dtype, tuple(shape), math.prod(shape)
        given = row_major(shape, dtype.size) if steps is None else steps
        # A step that is never taken may hold anything, and must not pick another variant.
        taken = [step if length > 1 and self.size else 0 for length, step in zip(shape, given, strict=True)]
        if taken and (shape[-1] <= 1 or not self.size):
            taken[-1] = dtype.size
        self.steps = tuple(taken)
        self.strides = tuple(step // dtype.size for step in taken)
        """In elements."""
        unit_axis = max((axis for axis, step in enumerate(taken) if step == dtype.size), default=None)
        self.kind = _tensor_kind(dtype, len(taken), unit_axis)

        reaches = [step * (length - 1) for length, step in zip(shape, taken, strict=True)] if self.size else []
        self.low = sum(reach for reach in reaches if reach < 0)
        self.high = sum(reach for reach in reaches if reach > 0) + (dtype.size if self.size else 0)
        """The elements lie in the bytes [low, high)."""
        # Offsets count the parts of complex elements.
        self.narrow = max([(self.high - self.low) // dtype.part.size, *shape]) <= NARROW_LIMIT

        self.is_nested = not self.size or _is_nested(shape, taken, dtype.size)
        """Each step clears all that the smaller ones reach, as in any slice or transpose of a dense array."""
        self.is_dense = self.is_nested and not self.low and self.high == self.size * dtype.size
        """Its elements fill the bytes up to `high`, in any order of the axes."""

        self.step_bits = 0
        """The `or` of the steps off the unit axis: a power of two divides them all if it divides this."""
        for axis, step in enumerate(taken):
            self.step_bits |= step if axis != unit_axis else 0
        self.element_mask = dtype.size - 1
        self.vector_mask = self.element_mask if unit_axis is None else ALIGNMENT - 1

    def matches(self, other: "Layout") -> bool:
        return self.dtype is other.dtype and self.shape == other.shape and self.steps == other.steps


@lru_cache(maxsize=4096)
def layout_of(dtype: DType, shape: tuple[int, ...], steps: tuple[int, ...] | None = None) -> Layout:
    """With no steps, the layout is row-major."""
    return Layout(dtype, shape, steps)


def _is_nested(shape: Sequence[int], steps: Sequence[int], itemsize: int) -> bool:
    reach = itemsize
    for step, length in sorted(zip(map(abs, steps), shape, strict=True)):
        if length > 1 and step < reach:
            return False
        reach += step * (length - 1)
    return True


def row_major(shape: Sequence[int], itemsize: int) -> tuple[int, ...]:
    return tuple(itemsize * math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


class _Interface:
    def __init__(self, description: dict[str, Any], owner: object) -> None:
        self.__array_interface__, self.owner = description, owner


def array_at(address: int, layout: Layout, owner: object = None) -> np.ndarray[Any, Any]:
    """A NumPy array of the elements' raw bits, which keeps `owner` alive. Making it touches no element.

    Unless the address is the host's, the caller must be `never_traced`.
    """
    typestr = np.dtype(np.complex128 if layout.dtype.size == 16 else f"u{layout.dtype.size}").str
    # NumPy refuses a null address, even for no elements.
    data = address or ALIGNMENT, False
    description = {"version": 3, "data": data, "typestr": typestr, "shape": layout.shape, "strides": layout.steps}
    return np.asarray(_Interface(description, owner))

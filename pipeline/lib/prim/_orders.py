"""Every order of every dtype as that of unsigned integers, so that NaN, zeros and subnormals need no float hardware."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

import ruda

from .._types import COMPLEX, FLOAT, DType, category


@dataclass(frozen=True)
class Order:
    """Kernels read elements as `bits`. An element comes before those with a greater `key`."""

    width: int
    flip: int
    """The bits that an integer's key has inverted. For floats, all of them or none."""
    infinity: int = 0
    """The bits of it, for floats."""
    nan_first: bool = False

    @property
    def bits(self) -> Any:
        return getattr(ruda, f"u{self.width}")

    @property
    def word(self) -> Any:
        """The type of a key."""
        return ruda.u64 if self.width == 64 else ruda.u32

    @property
    def last_key(self) -> int:
        return (1 << self.width) - 1

    @property
    def last(self) -> int:
        """The bits of an element with that key. As padding at the end of a line it loses every tie."""
        if not self.infinity:
            return self.last_key ^ self.flip
        return self.infinity | (self.flip & 1) << self.width - 1 if self.nan_first else self.last_key

    def key(self, bits: Any) -> Any:
        """Both zeros have one key, and so have all NaNs."""
        bits = self.word(bits)
        if not self.infinity:
            return bits ^ self.flip
        size, zero = bits & (self.last_key >> 1), self.last_key - self.infinity if self.nan_first else self.infinity
        is_early = (bits == size) if self.flip else (bits != size)
        number = np.where(is_early, zero - size, zero + size)
        return np.where(size > self.infinity, 0 if self.nan_first else self.last_key, number)

    def digit(self, bits: Any, shift: Any, radix: int) -> Any:
        return ruda.i32(self.key(bits) >> (ruda.u32(shift) & self.width - 1)) & radix - 1


@cache
def order_of(dtype: DType, descending: bool = False, nan_first: bool = False) -> Order:
    width = 8 * dtype.itemsize
    flip = (1 << width) - 1 if descending else 0
    if category(dtype) != FLOAT:
        return Order(width, flip ^ (dtype.kind == "i") << width - 1)
    return Order(width, flip, int(np.array(np.inf, dtype).view(f"u{dtype.itemsize}")), nan_first)


def require_order(function: str, dtype: DType) -> None:
    if category(dtype) == COMPLEX or (category(dtype) == FLOAT and dtype.itemsize == 1):
        raise TypeError(f"{function} takes bools, integers and real floats of 16 bits or more, and not {dtype}")

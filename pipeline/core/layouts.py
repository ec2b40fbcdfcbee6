"""Which thread holds each element of a tile, and in which of its registers."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

Shape = tuple[int, ...]
Table = np.ndarray[Any, np.dtype[np.int64]]


class Digit(NamedTuple):
    """One place of a number in mixed radix. Each unit of it moves `stride` elements along `axis`."""

    size: int
    axis: int | None = None
    """None for a digit of a thread's number that moves nowhere, so that several threads hold each element."""
    stride: int = 0


@dataclass(frozen=True)
class Layout:
    """The digits of a register's number and of a thread's, fastest first.

    The digits along one axis count from 0 without a gap. What they reach beyond the tile's length is padding.
    """

    registers: tuple[Digit, ...]
    threads: tuple[Digit, ...]

    @cached_property
    def count(self) -> int:
        """How many elements each thread holds."""
        return math.prod(digit.size for digit in self.registers)

    def reach(self, axis: int) -> int:
        return math.prod(digit.size for digit in (*self.registers, *self.threads) if digit.axis == axis)


def offsets(digits: Sequence[Digit], axis: int) -> Table:
    """For each number that the digits can spell, how far it moves along an axis."""
    table = np.zeros(1, np.int64)
    for digit in digits:
        table = (np.arange(digit.size)[:, None] * (digit.stride if digit.axis == axis else 0) + table).ravel()
    return table

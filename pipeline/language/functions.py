"""Small functions that mean the same in a kernel and on the host."""

from collections.abc import Iterable
from typing import Any, TypeVar, overload

import numpy as np

T = TypeVar("T")


@overload
def cdiv(a: int, b: int) -> int: ...
@overload
def cdiv(a: Any, b: Any) -> Any: ...
def cdiv(a: Any, b: Any) -> Any:
    """`a / b` rounded up, for integers."""
    return a // b + (a % b != 0)


def fma(a: Any, b: Any, c: Any) -> Any:
    """`a * b + c`. A kernel rounds it once; the host computes it in its widest float, and rounds that."""
    plain = a * b + c
    wide = np.asarray(a).astype(np.longdouble) * np.asarray(b).astype(np.longdouble) + c
    if isinstance(plain, np.generic | np.ndarray) and plain.dtype.kind not in "biu":
        return wide.astype(plain.dtype)
    return wide.astype(float) if wide.ndim else float(wide)


@overload
def rsqrt(x: float) -> float: ...
@overload
def rsqrt(x: Any) -> Any: ...
def rsqrt(x: Any) -> Any:
    """`1 / sqrt(x)`"""
    return np.reciprocal(np.sqrt(x))


def bitcast(value: Any, dtype: Any) -> Any:
    """The same bits, read as another type of the same width."""
    return np.asarray(value).view(dtype)[()]


def unroll(iterable: Iterable[T]) -> Iterable[T]:
    """Repeat a loop's body at compile time, so that its variable is a compile-time value."""
    return iterable

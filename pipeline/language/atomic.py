"""Atomic accesses, at device scope. All but `store` give the element's old value.

`index` is an int, or a tuple with one for each axis. `order` is "relaxed", "acquire", "release" or "acq_rel".
Indexes, values and `mask` may be tiles, which broadcast. Where `mask` is false nothing is touched, and the result is 0.
"""

from typing import Any, Literal

from .markers import only_in_kernels as _only_in_kernels

__all__ = ["add", "and_", "cas", "exchange", "load", "max", "min", "or_", "store", "xor"]

_Order = Literal["relaxed", "acquire", "release", "acq_rel"]


def load(t: Any, index: Any, *, mask: Any = None, order: _Order = "relaxed") -> Any:
    """Read `t[index]`, which other threads may be changing."""
    _only_in_kernels("atomic.load()")


def store(t: Any, index: Any, value: Any, *, mask: Any = None, order: _Order = "relaxed") -> None:
    """Write `t[index]`. Of several threads that write one element, one wins."""
    _only_in_kernels("atomic.store()")


def exchange(t: Any, index: Any, value: Any, *, mask: Any = None, order: _Order = "relaxed") -> Any:
    """`t[index] = value`"""
    _only_in_kernels("atomic.exchange()")


def cas(t: Any, index: Any, expected: Any, value: Any, *, mask: Any = None, order: _Order = "relaxed") -> Any:
    """`t[index] = value`, if the element has the bits of `expected`."""
    _only_in_kernels("atomic.cas()")


def add(t: Any, index: Any, value: Any, *, mask: Any = None, order: _Order = "relaxed") -> Any:
    """`t[index] += value`"""
    _only_in_kernels("atomic.add()")


def min(t: Any, index: Any, value: Any, *, mask: Any = None, order: _Order = "relaxed") -> Any:
    """`t[index] = min(t[index], value)`"""
    _only_in_kernels("atomic.min()")


def max(t: Any, index: Any, value: Any, *, mask: Any = None, order: _Order = "relaxed") -> Any:
    """`t[index] = max(t[index], value)`"""
    _only_in_kernels("atomic.max()")


def and_(t: Any, index: Any, value: Any, *, mask: Any = None, order: _Order = "relaxed") -> Any:
    """`t[index] &= value`"""
    _only_in_kernels("atomic.and_()")


def or_(t: Any, index: Any, value: Any, *, mask: Any = None, order: _Order = "relaxed") -> Any:
    """`t[index] |= value`"""
    _only_in_kernels("atomic.or_()")


def xor(t: Any, index: Any, value: Any, *, mask: Any = None, order: _Order = "relaxed") -> Any:
    """`t[index] ^= value`"""
    _only_in_kernels("atomic.xor()")

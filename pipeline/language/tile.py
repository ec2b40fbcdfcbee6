"""Tiles: immutable arrays of a compile-time shape, which behave as NumPy's do. On the host they are NumPy's."""

from collections.abc import Callable as _Callable
from typing import Any as _Any

import numpy as _np

from .markers import only_in_kernels as _only_in_kernels

__all__ = [
    *("zeros", "full", "arange", "load", "store", "gather"),
    *("mma", "pack", "unpack", "map", "from_threads", "to_threads"),
]

_Tile = _np.ndarray[_Any, _Any]


def zeros(shape: _Any, dtype: _Any = None) -> _Tile:
    """A tile of zeros. With no dtype they are weak floats."""
    return _np.zeros(shape, dtype)


def full(shape: _Any, fill_value: _Any, dtype: _Any = None) -> _Tile:
    """A tile of one value. With no dtype it has the value's own type, which is weak for a Python number."""
    return _np.full(shape, fill_value, dtype)


def arange(start: _Any, stop: _Any = None, step: _Any = 1, dtype: _Any = None) -> _Tile:
    """A 1-D tile of a range, whose bounds are compile-time values. With no dtype its numbers are weak."""
    return _np.arange(start, stop, step, dtype=dtype)


def _window(origin: _Any, shape: _Any) -> tuple[_Any, ...]:
    pairs = zip(_np.atleast_1d(origin), _np.atleast_1d(shape), strict=True)
    return _np.ix_(*(first + _np.arange(length) for first, length in pairs))


def _inside(t: _Any, indices: _Any) -> tuple[_Any, tuple[_Any, ...]]:
    """Which of the indices are those of an element, and those indices."""
    spread = _np.broadcast_arrays(*(indices if isinstance(indices, tuple) else (indices,)))
    mask = _np.all([(index >= 0) & (index < length) for index, length in zip(spread, t.shape, strict=True)], axis=0)
    return mask, tuple(index[mask] for index in spread)


def load(t: _Any, origin: _Any, shape: _Any, fill: _Any = 0) -> _Tile:
    """The elements of a tensor or a piece from `origin` on. What lies outside it reads as `fill`."""
    return _np.asarray(gather(t, _window(origin, shape), fill))


def store(t: _Any, origin: _Any, value: _Any) -> None:
    """Write a tile to a tensor or a piece, from `origin` on. What lies outside it is dropped."""
    value = _np.reshape(value, ((1,) * t.ndim + _np.shape(value))[-t.ndim :])
    mask, indices = _inside(t, _window(origin, value.shape))
    t[indices] = value[mask]


def gather(t: _Any, indices: _Any, fill: _Any = 0) -> _Any:
    """`t[indices]`, with an integer or a tile of them for each axis. What lies outside `t` reads as `fill`."""
    mask, inside = _inside(t, indices)
    result = _np.full(mask.shape, fill, t.dtype)
    result[mask] = t[inside]
    return result[()]


def mma(a: _Any, b: _Any, acc: _Any, a_scale: _Any = None, b_scale: _Any = None) -> _Tile:
    """`acc + a @ b`. Scales of the shapes (m, k / block) and (k / block, n) each multiply a block of a factor."""

    def widened(factor: _Any, scale: _Any, axis: int) -> _Any:
        if factor.dtype.kind in "iu" and scale is None:
            return factor.astype(_np.int32) if factor.itemsize == 1 else factor
        factor = factor.astype(_np.float32) if factor.itemsize < 4 else factor
        if scale is None:
            return factor
        return factor * _np.repeat(scale, factor.shape[axis] // scale.shape[axis], axis).astype(factor.dtype)

    total: _Tile = acc + widened(a, a_scale, -1) @ widened(b, b_scale, 0)
    return total


def pack(t: _Any) -> _Tile:
    """f4e2m1 values as u8s, two to each along the last axis, with the first in the low half."""
    codes = t.view(_np.uint8)
    return _np.asarray(codes[..., ::2] | codes[..., 1::2] << 4)


def unpack(t: _Any, dtype: _Any) -> _Tile:
    """The two f4e2m1 values in each u8, so the last axis doubles."""
    return _np.asarray(_np.stack([t & 15, t >> 4], axis=-1).reshape(*t.shape[:-1], -1).view(dtype))


def map(f: _Callable[..., _Any], /, *tiles: _Any) -> _Any:
    """Run a scalar function on each element. It may branch, loop, and return several numbers."""
    elements = _np.broadcast(*tiles)
    results = [f(*numbers) for numbers in elements]
    if isinstance(results[0], tuple):
        return tuple(_np.reshape(column, elements.shape) for column in zip(*results, strict=True))
    return _np.reshape(results, elements.shape)


def from_threads(v: _Any) -> _Tile:
    """A 1-D tile of the `v` of each of the block's threads."""
    _only_in_kernels("tile.from_threads()")


def to_threads(t: _Any) -> _Any:
    """This thread's element of a 1-D tile that has one for each of the block's threads."""
    _only_in_kernels("tile.to_threads()")

"""Whether a tensor falls into whole, aligned vectors, and the copies that make it so."""

from functools import lru_cache
from typing import Any

import ruda
from ruda import tile

from ._calls import Call
from ._types import DType

ALIGNMENT = 16


@ruda.kernel
def _copy(source: Any, to: Any) -> None:
    """It casts, clips, and pads with zeros."""
    to.store(tile.load(source, to.origin, to.shape))


def is_aligned(tensor: ruda.Tensor) -> bool:
    """Whether its last axis is dense and falls into whole, aligned vectors."""
    return tensor.address % ALIGNMENT == 0 and _has_whole_vectors(tensor.shape, tensor.strides, tensor.dtype.itemsize)


@lru_cache(maxsize=4096)
def _has_whole_vectors(shape: tuple[int, ...], strides: tuple[int, ...], itemsize: int) -> bool:
    taken = [stride for length, stride in zip(shape, strides[:-1], strict=False) if length != 1]
    is_dense = strides[-1] == itemsize and shape[-1] * itemsize % ALIGNMENT == 0
    return is_dense and all(stride > 0 and stride % ALIGNMENT == 0 for stride in taken)


def padded(call: Call, shape: tuple[int, ...], dtype: DType) -> ruda.Tensor:
    """Scratch whose last axis is lengthened to make it aligned."""
    run = max(ALIGNMENT // dtype.itemsize, 1)
    return call.empty((*shape[:-1], ruda.cdiv(shape[-1], run) * run), dtype)


def assign(to: ruda.Tensor, source: ruda.Tensor) -> ruda.Tensor:
    """Their lengths may differ."""
    piece = (1, 2048) if to.ndim == 1 or to.shape[-2] == 1 else (32, 64)
    _copy(source, ruda.partition(to, (*[1] * to.ndim, *piece)[-to.ndim :]))
    return to


def harmless(call: Call, tensor: Any) -> Any:
    """A misaligned tensor would cost its launch a variant of its own, and thread code all its wide accesses."""
    if tensor is None or tensor.dtype.itemsize not in tensor.strides:
        return tensor
    unit = max(axis for axis, stride in enumerate(tensor.strides) if stride == tensor.dtype.itemsize)
    if not any(number % ALIGNMENT for number in (tensor.address, *tensor.strides[:unit], *tensor.strides[unit + 1 :])):
        return tensor
    return assign(padded(call, tensor.shape, tensor.dtype), tensor)

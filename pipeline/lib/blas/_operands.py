"""The types of a product, and the copies that give its tensors a layout that matrix instructions take."""

from functools import lru_cache
from typing import Any

import numpy as np

import ruda

from .._calls import Call
from .._types import FLOAT, DType, category, working
from ._kernels import copy

ALIGNMENT = 16

_WHOLE = 1 << 60
"""Longer than any axis."""


def promoted(*dtypes: DType) -> DType:
    """NumPy's rule, in which a float that it does not know counts as f32 beside any other type."""
    if len(set(dtypes)) == 1:
        return dtypes[0]
    return np.result_type(*(working(one) if one.type.__module__ != "numpy" else one for one in dtypes))


def sums_dtype(dtype: DType) -> DType:
    return np.dtype(np.int32) if dtype.itemsize == 1 and category(dtype) != FLOAT else working(dtype)


def block_length(function: str, name: str, length: int, count: int) -> int:
    """Of so many blocks that cover an axis. It is a power of two, and the last block may be short."""
    if count == 1 or count == length == 0:
        return _WHOLE
    block: int = 1 << (ruda.cdiv(length, max(count, 1)) - 1).bit_length()
    if ruda.cdiv(length, block) != count:
        raise ValueError(f"{function}: `{name}` has {count} entries for {length} elements, which no power of two gives")
    return block


def transposed(tensor: ruda.Tensor) -> ruda.Tensor:
    if (rank := tensor.ndim) == 2:
        return tensor.T
    *batch, rows, columns = range(rank)
    return tensor.transpose(*batch, columns, rows)


def lies_along_k(factor: ruda.Tensor) -> bool:
    """Whether its elements are nearer each other along its last axis than along the one before."""
    across, along = map(abs, factor.strides[-2:])
    return across == 0 or 0 < along <= across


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
    copy(source, ruda.partition(to, (*[1] * to.ndim, *piece)[-to.ndim :]))
    return to


def as_factor(call: Call, tensor: ruda.Tensor, dtype: DType, aligned: bool) -> ruda.Tensor:
    """With K last. A copy may be longer than it, by zeros."""
    if not aligned and tensor.dtype == dtype:
        return tensor
    # Tensor cores cannot read bytes across K.
    if not lies_along_k(tensor) and not (aligned and dtype.itemsize == 1):
        turned = transposed(tensor)
        suits = tensor.dtype == dtype and is_aligned(turned)
        return tensor if suits else transposed(assign(padded(call, turned.shape, dtype), turned))
    suits = tensor.dtype == dtype and is_aligned(tensor)
    return tensor if suits else assign(padded(call, tensor.shape, dtype), tensor)


def harmless(call: Call, tensor: Any) -> Any:
    """One misaligned tensor would take the wide accesses from all the others of its launch."""
    if tensor is None or tensor.dtype.itemsize not in tensor.strides:
        return tensor
    unit = max(axis for axis, stride in enumerate(tensor.strides) if stride == tensor.dtype.itemsize)
    if not any(number % ALIGNMENT for number in (tensor.address, *tensor.strides[:unit], *tensor.strides[unit + 1 :])):
        return tensor
    return assign(padded(call, tensor.shape, tensor.dtype), tensor)

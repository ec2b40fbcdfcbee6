"""The types of a product, and the copies that give its tensors a layout that matrix instructions take."""

import numpy as np

import ruda

from .._alignment import assign, is_aligned, padded
from .._calls import Call
from .._types import FLOAT, DType, category, working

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

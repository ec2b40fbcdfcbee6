"""The checks that the layers share, and the sizes that they round to."""

import operator
from functools import cache
from typing import Any

import numpy as np

import ruda

from .._alignment import padded
from .._calls import Call, Shape
from .._types import INTEGER, DType, category


@cache
def is_usual_float(dtype: DType) -> bool:
    return dtype.name in ("float16", "bfloat16", "float32", "float64")


def require_usual_floats(call: Call, **tensors: Any) -> None:
    for name, tensor in tensors.items():
        if tensor is not None and not is_usual_float(tensor.dtype):
            raise TypeError(f"{call.name}: `{name}` must be f16, bf16, f32 or f64, and has dtype {tensor.dtype}")


def require_integers(call: Call, **tensors: Any) -> None:
    for name, tensor in tensors.items():
        if tensor is not None and category(tensor.dtype) != INTEGER:
            raise TypeError(f"{call.name}: `{name}` must hold integers, and has dtype {tensor.dtype}")


def require_shape(call: Call, shape: Shape, **tensors: Any) -> None:
    for name, tensor in tensors.items():
        if tensor is not None and tensor.shape != shape:
            raise ValueError(f"{call.name}: `{name}` must have shape {shape}, and has {tensor.shape}")


def require_one_dtype(call: Call, **tensors: Any) -> None:
    if len({tensor.dtype for tensor in tensors.values() if tensor is not None}) > 1:
        found = ", ".join(f"`{name}` is {tensor.dtype}" for name, tensor in tensors.items() if tensor is not None)
        raise TypeError(f"{call.name}: the dtypes must be equal, but {found}")


def refuse(function: str, **are_given: object) -> None:
    for name, is_given in are_given.items():
        if is_given:
            raise NotImplementedError(f"{function}: `{name}` is not supported, so leave it at its default")


def axis_of(call: Call, dim: int, rank: int) -> int:
    """As in PyTorch, a tensor with no axes counts as having one."""
    if not -(rank := max(rank, 1)) <= operator.index(dim) < rank:
        raise IndexError(f"{call.name}: `dim` is {dim}, and must be from {-rank} to {rank - 1}")
    return operator.index(dim) % rank


def power_above(number: int) -> int:
    return 1 << max(number - 1, 0).bit_length()


def round_up(number: int, step: int) -> int:
    return int(ruda.cdiv(number, step)) * step


def aligned_empty(call: Call, shape: Shape, dtype: Any) -> ruda.Tensor:
    """Scratch whose rows start on multiples of 16 bytes. One that does not would narrow all of a launch's accesses."""
    return padded(call, shape, np.dtype(dtype))[..., : shape[-1]]

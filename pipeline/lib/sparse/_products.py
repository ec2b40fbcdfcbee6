"""The products' shapes, types and gradients."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

import ruda

from .._calls import Call
from .._gradients import Backward
from .._types import FLOAT, DType, category, working
from . import _sddmm, _spmm, _spmv
from ._indexes import index_type
from ._matrices import Matrix


@cache
def result_type(*dtypes: DType) -> DType:
    """SciPy's, which has no floats narrower than f32. They stay as they are only if all the operands agree."""
    return dtypes[0] if len(set(dtypes)) == 1 else np.result_type(*map(working, dtypes))


def sums_type(dtype: DType, terms: int) -> DType:
    """Bools are counted, and narrow integers wrap when they are stored."""
    return index_type(terms) if category(dtype) < FLOAT and dtype.itemsize < 4 else working(dtype)


def _along_rows(call: Call, x: ruda.Tensor) -> ruda.Tensor:
    """Each row is read many times, so its elements should be adjacent."""
    return x if x.strides[1] == x.dtype.itemsize else call.dense(x)


def _linear(arrays: tuple[Any, ...], *partials: Callable[[Any], Any]) -> Backward:
    """For a call that is linear in each array. A partial applies the transpose of one array's map."""

    def gradient_of(array: Any, partial: Callable[[Any], Any], gradient: Any) -> Any:
        if not getattr(array, "requires_grad", False):
            return None
        found = partial(gradient.conj().resolve_conj())
        return (found.conj().resolve_conj() if array.is_complex() else found.real).to(array.device)

    return lambda gradient: [gradient_of(*pair, gradient) for pair in zip(arrays, partials, strict=True)]


def product(a: Matrix, dense: Any, dense_is_left: bool = False, out: Any = None) -> Any:
    """`a @ dense`, or `dense @ a`, which is `(a.T @ dense.T).T`."""
    call = Call("matmul", dense, a.values.shared, out=out, follow_first=True)
    x, left = call.tensors[0], a.T if dense_is_left else a
    if x.ndim not in (1, 2):
        raise ValueError(f"matmul: a sparse matrix multiplies an array of one or two axes, not of shape {x.shape}")
    if x.shape[-dense_is_left] != left.shape[1]:
        shapes = (x.shape, a.shape) if dense_is_left else (a.shape, x.shape)
        raise ValueError("matmul: dimension mismatch between {} and {}".format(*shapes))
    dtype, shape = result_type(a.values.dtype, x.dtype), left.shape[:1]
    y = call.output(x.shape[:-1] + shape if dense_is_left else shape + x.shape[1:], dtype, strided=True)
    x, y = (x.T, y.T) if dense_is_left else (x, y)
    pattern, order, _ = left.pattern(call.client).compressed()
    data, sums = a.values.tensor(call, order), sums_type(dtype, pattern.nnz)
    if x.ndim == 1:
        _spmv.multiply(call, pattern.by_rows, data, x, y, sums)
    elif x.shape[1] == 1:
        _spmv.multiply(call, pattern.by_rows, data, x[:, 0], y[:, 0], sums)
    elif y.size:
        _spmm.multiply(call, pattern.by_rows, data, _along_rows(call, x), y, sums)

    def by_values(gradient: Any) -> Any:
        g, x = (one[:, None] if one.ndim == 1 else one.T if dense_is_left else one for one in (gradient, dense))
        return sampled(left, g, x.T, is_scaled=False)

    return call.result(_linear((dense, a.values.shared), lambda g: product(a.T, g, dense_is_left), by_values))


def sampled(a: Matrix, left: Any, right: Any, out: Any = None, is_scaled: bool = True) -> Any:
    """`left @ right` at each of the entries, perhaps times its value."""
    call = Call("sddmm", left, right, a.values.shared if is_scaled else None, out=out, follow_first=True)
    u, v, _ = call.tensors
    if (u.ndim, v.ndim) != (2, 2) or (len(u), v.shape[1]) != a.shape or u.shape[1] != len(v):
        raise ValueError(f"sddmm: factors of shapes {u.shape} and {v.shape} have no product of shape {a.shape}")
    dtype = result_type(u.dtype, v.dtype, *[a.values.dtype] * is_scaled)
    data, made = a.values.tensor(call) if is_scaled else None, call.output((a.stored.nnz,), dtype, strided=True)
    factors = [_along_rows(call, u), _along_rows(call, v.T)]
    _sddmm.multiply(call, a.pattern(call.client), data, factors, made, sums_type(dtype, len(v)))
    partials = (
        lambda g: product(_scaled(a, g), right.T),
        lambda g: product(_scaled(a, g), left.T, dense_is_left=True),
        lambda g: sampled(a.with_values(g), left, right),
    )
    return call.result(_linear((left, right, a.values.shared), *partials))


@ruda.kernel
def _multiply(a: Any, b: Any, out: Any) -> None:
    assert a.shape == b.shape == out.shape
    k = ruda.position()
    out[k] = out.dtype.type(a[k]) * out.dtype.type(b[k])


def _scaled(a: Matrix, factors: Any) -> Matrix:
    call = Call("backward", factors, a.values.shared, follow_first=True)
    given = call.tensors[0]
    _multiply.over(len(given))(given, a.values.tensor(call), call.output(given.shape, given.dtype))
    return a.with_values(call.result())

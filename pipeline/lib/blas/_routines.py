"""The routines of `scipy.linalg.blas`, without their type letters."""

import numbers
import operator
from typing import Any

import numpy as np

import ruda

from .._calls import Call
from .._products.dense import multiply
from .._products.kernels import Epilogue
from .._products.operands import promoted
from .._types import COMPLEX, FLOAT, DType, category, working
from ._norms import norm


@ruda.planned
def gemm(
    alpha: complex,
    a: Any,
    b: Any,
    beta: complex = 0.0,
    c: Any = None,
    trans_a: int = 0,
    trans_b: int = 0,
    overwrite_c: int = 0,
    *,
    out: Any = None,
) -> Any:
    """`alpha * op(a) @ op(b) + beta * c`, where `trans` is 1 for a transpose and 2 for a conjugate transpose."""
    call = Call("gemm", a, b, c, out=out)
    dtype, (alpha, beta) = _typed(call, alpha=alpha, beta=beta)
    left, right = _matrix(call, 0, "a", "trans_a", trans_a), _matrix(call, 1, "b", "trans_b", trans_b)
    if left.shape[1] != right.shape[0]:
        raise ValueError(f"gemm: the shapes of `a` and `b`, once transposed, are {left.shape} and {right.shape}")
    shape, addend = (left.shape[0], right.shape[1]), call.tensors[2]
    if addend is not None and addend.shape != shape:
        raise ValueError(f"gemm: `c` has shape {addend.shape}, but the product has {shape}")
    is_in_place = (overwrite_c and call.overwrite(2, dtype)) or (out is c and c is not None)
    to = _output(call, shape, dtype, is_in_place)
    _update(call, alpha, left, right.T, beta, addend, to, dtype, (trans_a == 2, trans_b == 2))
    return call.result()


@ruda.planned
def gemv(
    alpha: complex,
    a: Any,
    x: Any,
    beta: complex = 0.0,
    y: Any = None,
    offx: int = 0,
    incx: int = 1,
    offy: int = 0,
    incy: int = 1,
    trans: int = 0,
    overwrite_y: int = 0,
    *,
    out: Any = None,
) -> Any:
    """All of `y`, with `alpha * op(a) @ x + beta * y` in the elements that `offy` and `incy` pick."""
    call = Call("gemv", a, x, y, out=out)
    dtype, (alpha, beta) = _typed(call, alpha=alpha, beta=beta)
    matrix, old = _matrix(call, 0, "a", "trans", trans), call.tensors[2]
    rows, columns = matrix.shape
    vector = _picked(call, "x", _flat(call, 1), columns, offx, incx)
    addend = None if old is None else _picked(call, "y", old, rows, offy, incy)[None]
    shape = (max(offy + (rows - 1) * abs(incy) + 1, offy, 0),) if old is None else old.shape
    to = _output(call, shape, dtype, (overwrite_y and call.overwrite(2, dtype)) or (out is y and y is not None))
    changed = _picked(call, "y", to, rows, offy, incy)
    _keep_rest(to, old, rows)
    _update(call, alpha, vector[None], matrix, beta, addend, changed[None], dtype, (False, trans == 2))
    return call.result()


@ruda.planned
def axpy(
    x: Any,
    y: Any,
    n: int | None = None,
    a: complex = 1.0,
    offx: int = 0,
    incx: int = 1,
    offy: int = 0,
    incy: int = 1,
    *,
    out: Any = None,
) -> Any:
    """`a * x + y`. As in SciPy it is left in `y`, if that has the result's dtype and there is no `out`."""
    call = Call("axpy", x, y, out=out)
    dtype, (a,) = _typed(call, a=a)
    added, old = _picked(call, "x", call.tensors[0], n, offx, incx), call.tensors[1]
    kept = _picked(call, "y", old, len(added), offy, incy)
    to = _output(call, old.shape, dtype, call.overwrite(1, dtype) or out is y)
    _keep_rest(to, old, len(added) if a else 0)
    if a:
        _axpy.over(len(added))(a, added, kept, _picked(call, "y", to, len(added), offy, incy), working(dtype).type)
    return call.result()


@ruda.planned
def dotc(
    x: Any, y: Any, n: int | None = None, offx: int = 0, incx: int = 1, offy: int = 0, incy: int = 1, *, out: Any = None
) -> Any:
    """The sum of `conj(x) * y`."""
    return _dot(Call("dotc", x, y, out=out), n, offx, incx, offy, incy, conjugates=True)


@ruda.planned
def dotu(
    x: Any, y: Any, n: int | None = None, offx: int = 0, incx: int = 1, offy: int = 0, incy: int = 1, *, out: Any = None
) -> Any:
    """The sum of `x * y`."""
    return _dot(Call("dotu", x, y, out=out), n, offx, incx, offy, incy, conjugates=False)


@ruda.planned
def dot(
    x: Any, y: Any, n: int | None = None, offx: int = 0, incx: int = 1, offy: int = 0, incy: int = 1, *, out: Any = None
) -> Any:
    """The inner product. For complex numbers it is `dotc`, as SciPy's `get_blas_funcs("dot")` is."""
    return _dot(Call("dot", x, y, out=out), n, offx, incx, offy, incy, conjugates=True)


@ruda.planned
def nrm2(x: Any, n: int | None = None, offx: int = 0, incx: int = 1, *, out: Any = None) -> Any:
    """The Euclidean norm. It overflows or underflows only if the result does."""
    call = Call("nrm2", x, out=out)
    dtype, _ = _typed(call)
    if incx <= 0:
        raise ValueError(f"nrm2: `incx` must be positive, and is {incx}")
    real = np.zeros((), dtype).real.dtype
    norm(call, _picked(call, "x", _flat(call, 0), n, offx, incx), call.output((), real, casts=True), working(real))
    return call.result()


@ruda.kernel
def _axpy(a: Any, x: Any, y: Any, out: Any, dtype: Any) -> None:
    assert x.shape == y.shape == out.shape
    i = ruda.position()
    out[i] = a * dtype(x[i]) + dtype(y[i])


def _dot(call: Call, n: int | None, offx: int, incx: int, offy: int, incy: int, conjugates: bool) -> Any:
    dtype, _ = _typed(call)
    x = _picked(call, "x", _flat(call, 0), n, offx, incx)
    y = _picked(call, "y", _flat(call, 1), len(x), offy, incy)
    to = call.output((), dtype, casts=True).reshape(1, 1)
    _update(call, 1, x[None], y[None], 0, None, to, dtype, (conjugates, False))
    return call.result()


def _update(
    call: Call,
    alpha: complex,
    a: ruda.Tensor,
    b: ruda.Tensor,
    beta: complex,
    addend: ruda.Tensor | None,
    to: ruda.Tensor,
    dtype: DType,
    conjugates: tuple[bool, bool],
) -> None:
    """BLAS does not read what it would multiply by 0, so a NaN there is lost."""
    if alpha == 0:
        a, b = a[:, :0], b[:, :0]
    epilogue = Epilogue(None if alpha in (0, 1) else alpha, beta=beta, addend=addend if beta else None)
    multiply(call, a, b, to, dtype, epilogue, conjugates=conjugates if category(dtype) == COMPLEX else (False, False))


def _typed(call: Call, **factors: Any) -> tuple[DType, list[complex]]:
    """The result's dtype, and the factors as Python's numbers, which do not widen it."""
    dtype = promoted(*(tensor.dtype for tensor in call.tensors if tensor is not None))
    if category(dtype) < FLOAT or dtype.itemsize == 1:
        dtype = promoted(dtype, np.dtype(np.float32))
    for name, factor in factors.items():
        if not isinstance(factor[()] if isinstance(factor, np.ndarray) else factor, numbers.Number | np.generic):
            raise TypeError(f"{call.name}: `{name}` must be a number, not a {type(factor).__name__}")
    found = list(map(complex, factors.values()))
    if any(one.imag for one in found):
        dtype = promoted(dtype, np.dtype(np.complex64))
    return dtype, [one if one.imag else one.real for one in found]


def _matrix(call: Call, place: int, name: str, option: str, trans: int) -> ruda.Tensor:
    """A vector counts as a column."""
    tensor: ruda.Tensor = call.tensors[place]
    if trans not in (0, 1, 2):
        raise ValueError(f"{call.name}: `{option}` must be 0, 1 or 2, and is {trans!r}")
    if tensor.ndim not in (1, 2):
        raise ValueError(f"{call.name}: `{name}` must be a matrix, and has shape {tensor.shape}")
    tensor = tensor[:, None] if tensor.ndim == 1 else tensor
    return tensor.T if trans else tensor


def _flat(call: Call, place: int) -> ruda.Tensor:
    """In Fortran's order."""
    tensor: ruda.Tensor = call.tensors[place]
    return tensor if tensor.ndim == 1 else call.reshape(tensor.T, (tensor.size,))


def _picked(call: Call, name: str, vector: ruda.Tensor, n: int | None, offset: int, step: int) -> ruda.Tensor:
    """A negative step takes the same elements as a positive one, from the last to the first."""
    offset, step = operator.index(offset), operator.index(step)
    if vector.ndim != 1:
        raise ValueError(f"{call.name}: `{name}` must be a vector, and has shape {vector.shape}")
    if step == 0:
        raise ValueError(f"{call.name}: `inc{name}` must not be 0")
    if not 0 <= offset <= len(vector):
        raise ValueError(f"{call.name}: `off{name}` is {offset}, but `{name}` has {len(vector)} elements")
    n = (len(vector) - offset) // abs(step) if n is None else max(operator.index(n), 0)
    if n == len(vector) and (offset, step) == (0, 1):
        return vector
    if len(found := vector[offset :: abs(step)]) < n:
        raise ValueError(f"{call.name}: `{name}` has {len(found)} elements at that offset and step, and {n} are needed")
    return found[:n] if step > 0 else found[:n][::-1]


def _output(call: Call, shape: tuple[int, ...], dtype: DType, is_in_place: Any) -> ruda.Tensor:
    """Only the last argument is read element by element, and so may be written in place."""
    *others, last = call.tensors
    is_safe = bool(is_in_place) and all(other.address != last.address for other in others)
    return call.output(shape, dtype, strided=True, casts=True, in_place=is_safe)


def _keep_rest(to: ruda.Tensor, old: ruda.Tensor | None, changed: int) -> None:
    if changed < len(to) and (old is None or old.address != to.address):
        to[...] = 0 if old is None else old

"""`numpy.matmul`."""

from functools import lru_cache, partial
from typing import Any

import numpy as np

import ruda

from .._calls import Call
from .._products.dense import multiply
from .._products.operands import promoted, transposed
from .._types import BOOL, FLOAT, INTEGER, DType, category, dtype_named, working

Shape = tuple[int, ...]


@ruda.planned
def matmul(x1: Any, x2: Any, /, out: Any = None, *, dtype: Any = None) -> Any:
    """The product of matrices, of vectors, or of stacks of matrices that broadcast.

    With a wider `dtype`, such as int32 for int8 or float32 for bfloat16, it gives the sums as they were accumulated.
    """
    call = Call("matmul", x1, x2, out=out)
    a, b = call.tensors
    left, right, full, shape = _shapes(a.shape, b.shape)
    factors, result = _dtypes(a.dtype, b.dtype, None if dtype is None else dtype_named(dtype))
    # An integer wraps in the result's own type, even on its way to a wider `out`.
    to = call.output(shape, result, strided=True, casts=category(result) >= FLOAT)
    if left != a.shape or right != b.shape:
        a, b, to = a.reshape(left), b.reshape(right), to.reshape(full, copy=False)
    multiply(call, a, transposed(b), to, factors)
    return call.result(partial(_gradients, x1, x2))


@lru_cache(maxsize=4096)
def _shapes(a: Shape, b: Shape) -> tuple[Shape, Shape, Shape, Shape]:
    """Of the factors and their product as stacks of one rank, and of the result."""
    if not a or not b:
        raise ValueError("matmul: a factor has no axes; multiply by a number with `*`")
    left, right = (1, *a) if len(a) == 1 else a, (*b, 1) if len(b) == 1 else b
    if left[-1] != right[-2]:
        raise ValueError(f"matmul: the shapes {a} and {b} do not match, as {left[-1]} is not {right[-2]}")
    try:
        batch = np.broadcast_shapes(left[:-2], right[:-2])
    except ValueError:
        raise ValueError(f"matmul: the batches of the shapes {a} and {b} do not broadcast") from None
    left, right = ((1,) * (len(batch) + 2 - len(shape)) + shape for shape in (left, right))
    return left, right, (*batch, left[-2], right[-1]), batch + a[-2:-1] + b[1:][-1:]


@lru_cache(maxsize=256)
def _dtypes(a: DType, b: DType, wanted: DType | None) -> tuple[DType, DType]:
    """The one in which the factors are multiplied, and the result's."""
    common = promoted(a, b)
    if wanted is None:
        wanted = working(common) if common.itemsize == 1 else common
    if category(wanted) < category(common):
        raise TypeError(f"matmul: factors of {a} and {b} cannot be cast to the `dtype` {wanted}")
    if category(common) == BOOL == category(wanted):
        return np.dtype(np.uint8), wanted
    # These give the same products as factors that were cast to it.
    is_exact = {
        INTEGER: common.itemsize == 1 and category(wanted) == INTEGER and wanted.itemsize <= 4,
        FLOAT: wanted == working(common) or (common.itemsize == 1 and wanted.name in ("float16", "bfloat16")),
    }
    return common if is_exact.get(category(common)) else wanted, wanted


def _gradients(x1: Any, x2: Any, gradient: Any) -> tuple[Any, Any]:
    a, b = (gradient.new_tensor(x) if not hasattr(x, "detach") else x.detach() for x in (x1, x2))
    left, right, full, _ = _shapes(tuple(a.shape), tuple(b.shape))
    gradient = gradient.resolve_conj().reshape(full)

    def one(x: Any, first: Any, second: Any, shape: Shape) -> Any:
        """`first @ second.mH`. The axes along which `x` was broadcast are summed, as part of K."""
        if not getattr(x, "requires_grad", False):
            return None
        summed = [axis for axis in range(len(full) - 2) if shape[axis] != full[axis]]
        places = range(len(full) - 1 - len(summed), len(full) - 1)
        first, second = (t.movedim(summed, list(places)).flatten(len(full) - 1 - len(summed)) for t in (first, second))
        found = matmul(first, second.mH.resolve_conj())
        return found if x.is_complex() or not found.is_complex() else found.real

    of_a = one(x1, gradient, b.reshape(right), left)
    of_b = one(x2, gradient.mT, a.reshape(left).mT, right)
    return None if of_a is None else of_a.reshape(a.shape), None if of_b is None else of_b.mT.reshape(b.shape)

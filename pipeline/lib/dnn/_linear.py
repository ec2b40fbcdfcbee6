"""A product with its bias added in the same launch."""

import math
from typing import Any

import ruda

from .._calls import Call
from .._products.dense import PLAIN, multiply
from .._products.kernels import Epilogue
from ._arguments import require_one_dtype, require_usual_floats
from ._rows import add_up


@ruda.planned
def linear(input: Any, weight: Any, bias: Any = None, *, out: Any = None) -> Any:
    """`input @ weight.T + bias`, for shapes (..., K), (N, K) and (N,). A `weight` of shape (K,) drops the last axis."""
    call = Call("linear", input, weight, bias, out=out)
    x, w, b = call.tensors
    require_usual_floats(call, input=x)
    require_one_dtype(call, input=x, weight=w, bias=b)
    if not x.ndim or w.ndim not in (1, 2) or x.shape[-1] != w.shape[-1]:
        raise ValueError(f"linear: `input` and `weight` have shapes {x.shape} and {w.shape}, not (..., K) and (N, K)")
    m, n, k = math.prod(x.shape[:-1]), math.prod(w.shape[:-1]), x.shape[-1]
    if b is not None and (b.ndim > w.ndim - 1 or b.size not in (1, n)):
        raise ValueError(f"linear: `bias` must have shape {w.shape[:-1]} or (), and has {b.shape}")
    y = call.output(x.shape[:-1] + w.shape[:-1], x.dtype).reshape(m, n)
    epilogue = PLAIN if b is None else Epilogue(addend=b.broadcast_to((m, n)))
    multiply(call, call.reshape(x, (m, k)), w.reshape(n, k), y, x.dtype, epilogue)
    return call.result(lambda grad: _backward(grad, (input, weight, bias), m, n, k))


def _backward(grad_output: Any, arrays: tuple[Any, Any, Any], m: int, n: int, k: int) -> list[Any]:
    found: list[Any] = [None] * 3
    for place in (place for place, array in enumerate(arrays) if getattr(array, "requires_grad", False)):
        call = Call("linear_backward", grad_output, *arrays)
        grad, x, w, _ = call.tensors
        grad, result = call.reshape(grad, (m, n)), call.output(call.tensors[1 + place].shape, x.dtype)
        if place == 0:
            multiply(call, grad, w.reshape(n, k).T, result.reshape(m, k), x.dtype)
        elif place == 1:
            multiply(call, grad.T, call.reshape(x, (m, k)).T, result.reshape(n, k), x.dtype)
        else:
            add_up(call, grad if result.size == n else call.reshape(grad, (m * n, 1)), result)
        found[place] = call.result()
    return found

"""Draws one number, in a kernel or on the host, or launches a kernel that draws an array of them."""

import operator
from typing import Any

import numpy as np

import ruda
from ruda import u64

from .._calls import Call
from .._types import INTEGER, category
from . import _distributions
from ._distributions import Distribution, checked, per_block
from ._philox import philox


def bits(key: Any, counter: Any, dtype: Any = None, *, stream: Any = 0, out: Any = None) -> Any:
    """Random u32, or u64."""
    return _draw(_distributions.bits, key, counter, stream, dtype, out)


def uniform(key: Any, counter: Any, dtype: Any = None, *, stream: Any = 0, out: Any = None) -> Any:
    """Random floats from 0 up to but not including 1, f32 by default."""
    return _draw(_distributions.uniform, key, counter, stream, dtype, out)


def normal(key: Any, counter: Any, dtype: Any = None, *, stream: Any = 0, out: Any = None) -> Any:
    """Random floats of mean 0 and variance 1, f32 by default."""
    return _draw(_distributions.normal, key, counter, stream, dtype, out)


def _draw(distribution: Distribution, key: Any, counter: Any, stream: Any, dtype: Any, out: Any) -> Any:
    if out is not None or _is_array(key) or _is_array(counter) or _is_array(stream):
        return _launch(distribution, (key, counter, stream), dtype, out)
    return _one(distribution, key, counter, stream, checked(distribution.__name__, dtype))


def _is_array(value: Any) -> bool:
    """A kernel's numbers and tiles have neither interface."""
    return isinstance(value, list) or hasattr(value, "__dlpack__") or hasattr(value, "__cuda_array_interface__")


def _one(distribution: Distribution, key: Any, counter: Any, stream: Any, dtype: Any) -> Any:
    _require_integers(key, counter, stream)
    block, place = divmod(u64(counter), per_block(dtype))
    return distribution(philox(key, block, stream), place, dtype)


def _require_integers(*values: Any) -> None:
    """`&` refuses a float, in a kernel too, where a cast would drop its fraction."""
    for value in values:
        _ = value & value


@ruda.kernel
def _draw_each(distribution: Distribution, given: tuple[Any, Any, Any], out: Any) -> None:
    assert all(value.shape == out.shape for value in given if value.ndim)
    at = ruda.position()
    key, counter, stream = (value[at] if value.ndim else u64(value) for value in given)
    out[at] = _one(distribution, key, counter, stream, out.dtype.type)


@ruda.kernel
def _draw_run(distribution: Distribution, key: Any, first: Any, stream: Any, out: Any) -> None:
    i = ruda.position()
    out[i] = _one(distribution, key, first + u64(i), stream, out.dtype.type)


@ruda.kernel
def _draw_blocks(distribution: Distribution, key: Any, first: Any, stream: Any, out: Any) -> None:
    i, dtype = ruda.position(), out.dtype.type
    words = philox(key, first + u64(i), stream)
    for place in ruda.unroll(range(per_block(dtype))):
        out[per_block(dtype) * i + place] = distribution(words, place, dtype)


def _launch(distribution: Distribution, given: tuple[Any, Any, Any], dtype: Any, out: Any) -> Any:
    call = Call(distribution.__name__, *(value if _is_array(value) else None for value in given), out=out)
    arrays = [tensor for tensor in call.tensors if tensor is not None]
    if any(category(tensor.dtype) != INTEGER for tensor in arrays):
        raise TypeError(f"{call.name}: `key`, `counter` and `stream` must be integers")
    dtype = checked(call.name, call.out_dtype() if dtype is None and out is not None else dtype)
    shape = np.broadcast_shapes(*(tensor.shape for tensor in arrays)) if arrays else tuple(np.shape(out))
    values = tuple(
        u64(operator.index(value)) if tensor is None else tensor.broadcast_to(shape)
        for value, tensor in zip(given, call.tensors, strict=True)
    )
    if arrays:
        _draw_each.over(shape)(distribution, values, call.output(shape, dtype, strided=True))
    else:
        _fill(distribution, call.output(shape, dtype).reshape(-1), *values)
    return call.result()


def _fill(distribution: Distribution, out: ruda.Tensor, key: Any, first: Any, stream: Any) -> None:
    """The whole blocks use all of Philox's words. The few numbers before and after them take a block each."""
    width, first = per_block(out.dtype), int(first)
    if first + len(out) > 2**64:
        raise OverflowError(f"{distribution.__name__}: {len(out)} counters from {first} do not fit 64 bits")
    start = min(-first % width, len(out))
    blocks = (len(out) - start) // width
    end = start + blocks * width
    if blocks:
        _draw_blocks.over(blocks)(distribution, key, u64((first + start) // width), stream, out[start:end])
    for low, high in (0, start), (end, len(out)):
        if low < high:
            _draw_run.over(high - low)(distribution, key, u64(first + low), stream, out[low:high])

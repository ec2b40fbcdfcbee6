"""Rows looked up in a table, and rotary positions."""

import math
import operator
from typing import Annotated, Any

import numpy as np

import ruda

from .._calls import Call
from .._types import working
from ._arguments import refuse, require_integers, require_shape, require_usual_floats
from ._rows import widened


@ruda.kernel
def _look_up(indexes: Any, table: Any, out: Any) -> None:
    assert out.shape == (len(indexes), table.shape[1])
    row, column = ruda.position()
    out[row, column] = table[indexes[row], column]


@ruda.kernel
def _add_back(indexes: Any, grad: Any, sums: Any, skipped: int) -> None:
    assert grad.shape == (len(indexes), sums.shape[1])
    row, column = ruda.position()
    if (index := indexes[row]) != skipped:
        ruda.atomic.add(sums, (index, column), widened(grad[row, column]))


@ruda.planned
def embedding(
    input: Any,
    weight: Any,
    padding_idx: int | None = None,
    max_norm: float | None = None,
    norm_type: float = 2.0,
    scale_grad_by_freq: bool = False,
    sparse: bool = False,
    *,
    out: Any = None,
) -> Any:
    """The row of `weight` for each index in `input`. Row `padding_idx` gets no gradient."""
    refuse("embedding", max_norm=max_norm is not None, scale_grad_by_freq=scale_grad_by_freq, sparse=sparse)
    call = Call("embedding", input, weight, out=out)
    indexes, table = call.tensors
    require_integers(call, input=indexes)
    if table.ndim != 2:
        raise ValueError(f"embedding: `weight` must have two axes, and has shape {table.shape}")
    if padding_idx is not None and not -len(table) <= operator.index(padding_idx) < len(table):
        raise ValueError(f"embedding: `padding_idx` is {padding_idx}, but `weight` has {len(table)} rows")
    shape, skipped = table.shape, -1 if padding_idx is None else int(padding_idx) % len(table)
    rows = call.output((*indexes.shape, shape[1]), table.dtype).reshape(indexes.size, shape[1])
    _look_up.over(rows.shape)(call.reshape(indexes, (indexes.size,)), table, rows)
    return call.result(lambda grad: (None, _embedding_backward(grad, input, shape, skipped)))


def _embedding_backward(grad_output: Any, input: Any, shape: tuple[int, int], skipped: int) -> Any:
    call = Call("embedding_backward", grad_output, input)
    grad, indexes = call.tensors
    require_usual_floats(call, weight=grad)
    found = call.output(shape, grad.dtype)
    sums = found if working(grad.dtype) == grad.dtype else call.empty(shape, np.float32)
    sums[...] = np.zeros((), sums.dtype)
    grad = call.reshape(grad, (indexes.size, shape[1]))
    _add_back.over(grad.shape)(call.reshape(indexes, (indexes.size,)), grad, sums, skipped)
    if sums is not found:
        found[...] = sums
    return call.result()


def _turned(x: Any, y: Any, cos: Any, sin: Any, sign: float) -> tuple[Any, Any]:
    x, y, cos, sin = widened(x), widened(y), widened(cos), widened(sin) * sign
    return x * cos - y * sin, x * sin + y * cos


@ruda.kernel
def _turn_halves(inputs: Any, outs: Any, cos: Any, sin: Any, places: Any, sign: float) -> None:
    assert cos.shape == sin.shape and cos.shape[-1] == outs[0].shape[3]
    at = batch, token, _, pair = ruda.position()
    angle = (batch, token, pair) if places is None else (places[batch, token], pair)
    outs[0][at], outs[1][at] = _turned(inputs[0][at], inputs[1][at], cos[angle], sin[angle], sign)


@ruda.kernel
def _turn_neighbours(
    x: Any, out: Any, cos: Any, sin: Any, places: Any, sign: float, run: Annotated[int, ruda.Const]
) -> None:
    """A position takes a run of pairs, which makes its accesses wide."""
    assert cos.shape == sin.shape and 2 * cos.shape[-1] == out.shape[3]
    batch, token, head, step = ruda.position()
    row, pairs = (batch, token) if places is None else places[batch, token], [run * step + one for one in range(run)]
    x, out, cos, sin = x[batch, token, head], out[batch, token, head], cos[row], sin[row]
    found = [_turned(x[2 * pair], x[2 * pair + 1], cos[pair], sin[pair], sign) for pair in pairs]
    for pair, both in zip(pairs, found, strict=True):
        out[2 * pair], out[2 * pair + 1] = both


@ruda.planned
def rotary_embedding(
    input: Any,
    cos_cache: Any,
    sin_cache: Any,
    position_ids: Any = None,
    *,
    interleaved: bool = False,
    num_heads: int = 0,
    rotary_embedding_dim: int = 0,
    out: Any = None,
) -> Any:
    """Turns pairs of each head's elements through their angles, as `torch.onnx.ops.rotary_embedding` does.

    `input` is (batch, heads, tokens, size), or (batch, tokens, num_heads * size). The caches have a row of angles for
    each of `position_ids`, which is (batch, tokens); with none they broadcast to (batch, tokens, pairs). A pair is
    two neighbours if `interleaved`, and otherwise has an element in each half of the first `rotary_embedding_dim`.
    """
    options = bool(interleaved), operator.index(num_heads), operator.index(rotary_embedding_dim)

    def turned(x: Any, sign: float, out: Any = None) -> Call:
        _turn(call := Call("rotary_embedding", x, cos_cache, sin_cache, position_ids, out=out), *options, sign)
        return call

    def backward(grad: Any) -> tuple[Any, ...]:
        return turned(grad, -1.0).result(), None, None, None

    needs_more = any(getattr(array, "requires_grad", False) for array in (cos_cache, sin_cache))
    return turned(input, 1.0, out).result(None if needs_more else backward)


def _turn(call: Call, interleaved: bool, heads: int, turned: int, sign: float) -> None:
    x, cos, sin, places = call.tensors
    require_usual_floats(call, input=x, cos_cache=cos, sin_cache=sin)
    require_integers(call, position_ids=places)
    require_shape(call, cos.shape, sin_cache=sin)
    if x.ndim not in (3, 4):
        raise ValueError(f"{call.name}: `input` must have three axes or four, and has shape {x.shape}")
    if (heads <= 0 or x.shape[2] % heads) if x.ndim == 3 else heads not in (0, x.shape[1]):
        raise ValueError(f"{call.name}: `num_heads` is {heads}, which does not suit the shape {x.shape}")
    result = call.output(x.shape, x.dtype, strided=True, in_place=True)
    x, y = (
        one.transpose(0, 2, 1, 3) if one.ndim == 4 else one.reshape(*one.shape[:2], heads, one.shape[2] // heads)
        for one in (x, result)
    )
    if (turned := turned or x.shape[3]) % 2 or not 0 <= turned <= x.shape[3]:
        raise ValueError(f"{call.name}: `rotary_embedding_dim` must be even and at most {x.shape[3]}, not {turned}")
    pairs = turned // 2
    if cos.shape[-1:] != (pairs,) or (places is not None and cos.ndim != 2):
        wanted = f"(batch, tokens, {pairs})" if places is None else f"(positions, {pairs})"
        raise ValueError(f"{call.name}: `cos_cache` must have shape {wanted}, and has {cos.shape}")
    if places is None:
        cos, sin = (one.broadcast_to((*x.shape[:2], pairs)) for one in (cos, sin))
    else:
        places = places.broadcast_to(x.shape[:2])
    if interleaved:
        run = 1 if call.capabilities.device == "cpu" else math.gcd(pairs, 4)
        _turn_neighbours.over((*x.shape[:3], pairs // run))(
            x[..., :turned], y[..., :turned], cos, sin, places, sign, run
        )
    else:
        inputs, outs = ((one[..., :pairs], one[..., pairs:turned]) for one in (x, y))
        _turn_halves.over(outs[0].shape)(inputs, outs, cos, sin, places, sign)
    if turned < x.shape[3] and y.address != x.address:
        y[..., turned:] = x[..., turned:]

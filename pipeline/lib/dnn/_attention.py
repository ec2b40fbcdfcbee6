"""Attention, with a running softmax over one tile of keys after another, so that no score is stored."""

import math
from functools import lru_cache
from typing import Annotated, Any, NamedTuple

import numpy as np

import ruda
from ruda import tile

from .._alignment import assign, is_aligned, padded
from .._calls import Call, Shape
from ._arguments import refuse, require_one_dtype, require_usual_floats, round_up
from ._averages import ASYNCHRONOUS, WIDEST, Average, head_size, instruction_for, launch
from ._rows import kernel_for

_LEAST_SPAN = 256
"""Fewer keys are not worth a program of their own."""


class _Plan(NamedTuple):
    queries: int
    keys: int
    depth: int
    """Of a tile of queries or keys."""
    width: int
    """Of a tile of values."""
    has_wide_keys: bool
    has_wide_values: bool
    is_causal: bool
    mask_has_rows: bool


def _matrix(tensor: Any, index: Any, group: int = 1) -> Any:
    """The one at an index of the result's. So many heads share one, and an axis of length 1 serves every index."""
    assert group > 0
    places = zip([*index[:-1], index[-1] // group], tensor.shape[:-2], strict=True)
    return tensor[tuple([min(at, length - 1) for at, length in places])]


def _masked(scores: Any, mask: Any) -> Any:
    return np.where(mask != 0, scores, -np.inf) if mask.dtype == np.uint8 else scores + mask.astype(scores.dtype)


def _attend(out: Any, parts: Any, inputs: Any, groups: Any, numbers: Any, plan: Annotated[_Plan, ruda.Const]) -> None:
    (*index, row, column), (m, width), n, (scale, span, lead) = out.origin, out.shape[-2:], plan.keys, numbers
    first, column = 0 if parts is None else index.pop(0) * span, column if plan.has_wide_values else 0
    q, k, v = _matrix(inputs[0], index), _matrix(inputs[1], index, groups[0]), _matrix(inputs[2], index, groups[1])
    mask, causal = None if inputs[3] is None else _matrix(inputs[3], index), plan.is_causal
    last = len(k) if parts is None else min(first + span, len(k))
    queries, average = tile.load(q, (row, 0), (m, plan.depth)), Average.start(m, width, q.dtype)
    for at in range(first, min(lead + row + m, last) if causal else last, n):
        scores = queries @ tile.load(k, (at, 0), (n, plan.depth)).T
        if plan.has_wide_keys:
            for start in range(plan.depth, q.shape[1], plan.depth):
                scores += tile.load(q, (row, start), (m, plan.depth)) @ tile.load(k, (at, start), (n, plan.depth)).T
        scores, keys = scores * scale, at + tile.arange(n)
        if mask is not None:
            origin, shape = ((row, at), (m, n)) if plan.mask_has_rows else ((0, at), (1, n))
            scores = _masked(scores, tile.load(mask, origin, shape))
        visible = (keys < len(k)) & (keys <= lead + row + tile.arange(m)[:, None]) if causal else keys < len(k)
        average = average.including(np.where(visible, scores, -np.inf), tile.load(v, (at, column), (n, width)))
    average.store(out, parts)


def _plan(call: Call, q: ruda.Tensor, v: ruda.Tensor, mask: Any, is_causal: bool) -> _Plan:
    instruction, (length, size) = instruction_for(call, q.dtype), q.shape[-2:]
    most = WIDEST if instruction in ASYNCHRONOUS or call.capabilities.device == "cpu" else WIDEST // 2
    depth, width = head_size(size, most), head_size(v.shape[-1], most)
    if instruction == "wgmma":
        m, n = 128, 128 if max(depth, width) <= 128 else 64
        # Small heads leave the tensor cores waiting for `exp`, which a third group of warps fills.
        if max(depth, width) <= 64 and not is_causal and round_up(length, 192) < 1.1 * round_up(length, 128):
            m = 192 if mask is None else m
    elif instruction == "mma.sync":
        m, n = 128 if width <= 128 else 64, 64
    elif call.capabilities.device == "cpu":
        m, n = 128, 128
    else:
        m, n = (64, 64) if q.dtype != np.float64 else (32, 32)
    m = min(m, 16 if length <= 16 and instruction != "wgmma" else 64 if length <= 64 else m)
    return _Plan(
        m, n, depth, width, size > depth, v.shape[-1] > width, is_causal, mask is not None and mask.shape[-2] > 1
    )


@lru_cache(maxsize=1024)
def splits_for(programs: int, most: int, room: int) -> int:
    """Into how many to cut each program, so that the last round of them leaves the fewest of `room` places idle."""

    def cost(splits: int) -> float:
        return math.ceil(programs * splits / room) * (1 / splits + 1 / max(most, 1)) * (1 if splits == 1 else 1.1)

    return min(range(1, max(min(most, 4 * room // programs, 256), 1) + 1), key=cost)


@ruda.planned
def scaled_dot_product_attention(
    query: Any,
    key: Any,
    value: Any,
    attn_mask: Any = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
    *,
    out: Any = None,
) -> Any:
    """`softmax(query @ key.mT * scale + attn_mask) @ value`, for shapes (..., L, E), (..., S, E) and (..., S, Ev).

    A mask of bools says which keys a query sees, and with `is_causal` query i sees none after key i. With
    `enable_gqa`, consecutive heads of the query, along axis -3, share a head of the key and of the value.
    """
    refuse("scaled_dot_product_attention", dropout_p=dropout_p)
    # PyTorch's `causal_upper_left` and `causal_lower_right` give a tensor with no elements that only names a mask.
    corner = attn_mask.variant.name if type(attn_mask).__name__ == "CausalBias" else None
    if isinstance(attn_mask, str):
        if attn_mask not in ("causal_upper_left", "causal_lower_right"):
            raise ValueError(f"scaled_dot_product_attention: no `attn_mask` is called {attn_mask!r}")
        corner = attn_mask.removeprefix("causal_").upper()
    if corner and is_causal:
        raise ValueError("scaled_dot_product_attention: give a causal `attn_mask` or `is_causal`, not both")
    attn_mask = None if corner else attn_mask
    call = Call("scaled_dot_product_attention", query, key, value, attn_mask, out=out)
    q, k, v, mask = call.tensors
    batch = _batch_of(call, enable_gqa)
    result = call.output((*batch, q.shape[-2], v.shape[-1]), q.dtype)
    if not k.shape[-2]:
        result[...] = np.zeros((), q.dtype)
    elif result.size:
        scale = max(q.shape[-1], 1) ** -0.5 if scale is None else float(scale)
        lead = k.shape[-2] - q.shape[-2] if corner == "LOWER_RIGHT" else 0 if corner or is_causal else None
        q, k, v, mask, result = (_with_rank(one, max(result.ndim, 4)) for one in (q, k, v, mask, result))
        _run(call, q, k, v, mask, result, scale, lead)
    return call.result()


def _batch_of(call: Call, is_grouped: bool) -> Shape:
    q, k, v, mask = call.tensors
    require_usual_floats(call, query=q, attn_mask=None if mask is None or mask.dtype == np.bool_ else mask)
    require_one_dtype(call, query=q, key=k, value=v)
    shapes = f"`query`, `key` and `value` have shapes {q.shape}, {k.shape} and {v.shape}"
    if min(q.ndim, k.ndim, v.ndim) < 2 + bool(is_grouped) or q.shape[-1] != k.shape[-1] or k.shape[-2] != v.shape[-2]:
        heads = "heads, " * bool(is_grouped)
        raise ValueError(f"{call.name}: {shapes}, not (..., {heads}L, E), (..., {heads}S, E) and (..., {heads}S, Ev)")
    batches = [one.shape[:-2] for one in (q, k, v)]
    if is_grouped:
        if any(q.shape[-3] % heads if heads else q.shape[-3] for heads in (k.shape[-3], v.shape[-3])):
            raise ValueError(f"{call.name}: {shapes}, but `enable_gqa` needs heads that divide the query's")
        batches = [(*one[:-1], q.shape[-3]) for one in batches]
    try:
        batch = batches[0] if len(set(batches)) == 1 else np.broadcast_shapes(*batches)
    except ValueError:
        raise ValueError(f"{call.name}: {shapes}, which do not broadcast. Grouped heads need `enable_gqa`.") from None
    scores = (*batch, q.shape[-2], k.shape[-2])
    if mask is not None:
        pairs = zip(mask.shape[::-1], scores[::-1], strict=False)
        if mask.ndim > len(scores) or any(own not in (1, whole) for own, whole in pairs):
            raise ValueError(f"{call.name}: `attn_mask` has shape {mask.shape}, which does not broadcast to {scores}")
    return batch


def _with_rank(tensor: Any, rank: int) -> Any:
    return tensor if tensor is None or tensor.ndim == rank else tensor[(None,) * (rank - tensor.ndim)]


def _unrepeated(tensor: ruda.Tensor, axes: int) -> ruda.Tensor:
    """With a length of 1 along those of its first axes that are broadcast."""
    is_repeated = [
        length > 1 and not stride for length, stride in zip(tensor.shape[:axes], tensor.strides, strict=False)
    ]
    return tensor[tuple(slice(1 if one else None) for one in is_repeated)] if any(is_repeated) else tensor


def _packed(call: Call, q: Any, k: Any, v: Any, mask: Any, out: Any) -> tuple[Any, Any, Any]:
    """The queries, mask and result, with each group of heads as the rows of one, so that its keys are read once."""
    (*batch, heads, length, _), groups = out.shape, max(k.shape[-3], v.shape[-3])
    if heads == groups or q.shape[-3] != heads or groups % k.shape[-3] or groups % v.shape[-3]:
        return q, mask, out
    rows = heads // groups * length
    if mask is not None and mask.shape[-3:-1] != (1, 1):
        try:
            whole = mask.broadcast_to((*mask.shape[:-3], heads, length, mask.shape[-1]))
            mask = whole.reshape((*mask.shape[:-3], groups, rows, mask.shape[-1]), copy=False)
        except ValueError:
            return q, mask, out
    return call.reshape(q, (*q.shape[:-3], groups, rows, q.shape[-1])), mask, out.reshape(*batch, groups, rows, -1)


def _run(call: Call, q: Any, k: Any, v: Any, mask: Any, out: Any, scale: float, lead: int | None) -> None:
    """With a `lead`, query i sees no key after i + lead."""
    k, v = (_unrepeated(one, one.ndim - 2) for one in (k, v))
    if mask is not None:
        mask = _unrepeated(mask, mask.ndim - 1).view(np.uint8 if mask.dtype == np.bool_ else mask.dtype)
        mask = mask.broadcast_to((*mask.shape[:-1], k.shape[-2]))
    if lead is not None and k.shape[-2] > lead + q.shape[-2]:
        k, v = (one[..., : lead + q.shape[-2], :] for one in (k, v))
    if not (is_causal := lead is not None and lead + 1 < k.shape[-2]) and q.shape[-2] < 128:
        q, mask, out = _packed(call, q, k, v, mask, out)
    plan, keys = _plan(call, q, v, mask, is_causal), k.shape[-2]
    if instruction_for(call, q.dtype) and mask is not None and mask.strides[-1] and not is_aligned(mask):
        mask = assign(padded(call, mask.shape, mask.dtype), mask)
    programs = math.prod(out.shape[:-2]) * ruda.cdiv(out.shape[-2], plan.queries)
    most = 1 if (is_causal and not lead) or plan.has_wide_values else keys // _LEAST_SPAN
    span = round_up(ruda.cdiv(keys, splits_for(programs, most, call.capabilities.processors)), plan.keys)
    arguments = (q, k, v, mask), tuple(out.shape[-3] // one.shape[-3] for one in (k, v)), (scale, span, lead or 0), plan
    launch(
        call,
        kernel_for(_attend, q.dtype.itemsize == 2),
        out,
        (plan.queries, plan.width),
        ruda.cdiv(keys, span),
        *arguments,
    )

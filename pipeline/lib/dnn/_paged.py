"""One step of decoding, over keys and values that lie in the pages of a cache."""

from typing import Annotated, Any

import numpy as np

import ruda
from ruda import tile

from .._alignment import harmless
from .._calls import Call, Shape
from ._arguments import power_above, require_integers, require_one_dtype, require_usual_floats, round_up
from ._averages import ASYNCHRONOUS, Average, head_size, instruction_for, launch
from ._rows import kernel_for

_LEAST_SPAN = 128
"""In tokens. Fewer are not worth a program of their own."""

_PROGRAMS = 12
"""For each processor. They are small, and only the device knows which sequences are long."""


def _decode(out: Any, parts: Any, inputs: Any, scale: Any, splits: Any, sizes: Annotated[Shape, ruda.Const]) -> None:
    (*split, sequence, head, row, column), (m, width) = out.origin, out.shape[-2:]
    (q, keys, values, table, lengths, pages), (page, n, depth) = inputs, sizes
    assert len(keys) == len(values) and splits > 0
    length = int(lengths[sequence])
    assert 0 <= length <= pages * page, "paged_attention: a length is negative, or more than its pages hold"
    length, page_steps = min(max(length, 0), pages * page), ruda.cdiv(page, n)
    steps = length // page * page_steps + ruda.cdiv(length % page, n)
    span = max(ruda.cdiv(steps, splits), ruda.cdiv(_LEAST_SPAN, n))
    first = split[0] * span if split else 0
    queries, average = tile.load(q[sequence, head], (row, 0), (m, depth)), Average.start(m, width, q.dtype)
    for step in range(first, min(first + span, steps)):
        number, at = step // page_steps, step % page_steps * n
        # The rest of a page may hold anything, and a weight of 0 would not hide a NaN.
        block, filled = table[min(sequence * pages + number, len(table) - 1)], min(length - number * page, page)
        scores = queries @ tile.load(keys[block, :filled, head], (at, 0), (n, depth)).T * scale
        scores = np.where(at + tile.arange(n) < filled, scores, -np.inf)
        average = average.including(scores, tile.load(values[block, :filled, head], (at, column), (n, width)))
    average.store(out, parts)


@ruda.planned
def paged_attention(
    query: Any,
    key_cache: Any,
    value_cache: Any,
    block_table: Any,
    lengths: Any,
    *,
    scale: float | None = None,
    out: Any = None,
) -> Any:
    """Attention of one query for each sequence and head, (batch, heads, E), over its first `lengths` tokens.

    The caches are (pages, tokens, heads, E) and (pages, tokens, heads, Ev), and their heads divide the query's. Each
    row of `block_table` lists a sequence's pages in order.
    """
    call = Call("paged_attention", query, key_cache, value_cache, block_table, lengths, out=out)
    q, k, v, table, counts = call.tensors
    require_usual_floats(call, query=q)
    require_one_dtype(call, query=q, key_cache=k, value_cache=v)
    require_integers(call, block_table=table, lengths=counts)
    if (q.ndim, k.ndim, v.ndim) != (3, 4, 4) or k.shape[:3] != v.shape[:3] or k.shape[3] != q.shape[2]:
        raise ValueError(
            f"paged_attention: `query`, `key_cache` and `value_cache` have shapes {q.shape}, {k.shape} and {v.shape},"
            " not (batch, heads, E), (pages, tokens, heads, E) and (pages, tokens, heads, Ev)"
        )
    (batch, heads, size), (_, page, groups, width) = q.shape, v.shape
    if not page or not groups or heads % groups:
        raise ValueError(f"paged_attention: `key_cache` must have tokens, and heads that divide the query's {heads}")
    if table.ndim != 2 or len(table) != batch or counts.shape != (batch,):
        raise ValueError(
            f"paged_attention: `block_table` and `lengths` have shapes {table.shape} and {counts.shape},"
            f" not ({batch}, pages) and ({batch},)"
        )
    result = call.output((batch, heads, width), q.dtype)
    if result.size:
        q, result = (call.reshape(one, (batch, groups, heads // groups, one.shape[2])) for one in (q, result))
        instruction = instruction_for(call, q.dtype)
        m, n = 16 if instruction else min(power_above(heads // groups), 16), 16 if page <= 16 else 32
        programs = batch * groups * ruda.cdiv(heads // groups, m)
        most = table.shape[1] * page // _LEAST_SPAN if head_size(width) >= width else 1
        splits = max(min(ruda.cdiv(_PROGRAMS * call.capabilities.processors, programs), most, 256), 1)
        scale, sizes = max(size, 1) ** -0.5 if scale is None else float(scale), (page, n, round_up(max(size, 1), 32))
        # Rows of the table that were not aligned would need variants of their own.
        flat = (harmless(call, call.reshape(one, (one.size,))) for one in (table, counts))
        arguments = (q, k, v, *flat, table.shape[1]), scale, splits, sizes
        kernel = kernel_for(_decode, q.dtype.itemsize == 2)
        if instruction in ASYNCHRONOUS:
            # A lone warp needs no barriers, and many such programs fit a processor.
            kernel = kernel.tuned(warps=1, stages=2)
        launch(call, kernel, result, (m, head_size(width)), splits, *arguments)
    return call.result()

"""Windows, gathers and atomics, straight between memory and a thread's registers."""

import dataclasses
from collections.abc import Sequence

import numpy as np
from xdsl.ir import SSAValue

from ....core.dtypes import I32, I64
from ....core.layouts import Layout, Shape, offsets
from ....dialects import kir, tile
from ....dialects.kir import Tiling, constant_of, tiling_of
from ..digits import layout_of, run_in, weighted
from ..windows import is_zero, unit_axis
from .crew import Crew
from .moves import Side, exchange

_LONGEST_STEP = 256
"""With no more, the distances within a tile fit 32 bits."""


def locate(
    crew: Crew, spans: Sequence[tile.Span], shape: Shape, layout: Layout, run: int, mask: SSAValue | None
) -> tuple[list[SSAValue], SSAValue]:
    """For each run, the tensor's indexes, and whether it is in the window and not padding."""
    b, indexes, masks = crew.b, [], [mask]
    for axis, (first, step, low, high) in enumerate(spans):
        own, steps = crew.along(layout.threads, axis), offsets(layout.registers, axis)[::run]
        if 0 < (by := int(constant_of(step) or 0)) <= _LONGEST_STEP:
            own, steps = b.scalar("mul", own, by), steps * by
            # A narrow launch's indexes fit, wherever they are used.
            dtype = I32 if crew.kernel.launch.narrow else I64
            indexes.append(crew.spread(b.scalar("add", b.cast(first, dtype), b.cast(own, dtype)), steps))
            start, end = (_clamped(crew, edge, first, shape[axis] * by) for edge in (low, high))
            count, skipped = b.scalar("max", b.scalar("sub", end, start), 0), b.scalar("sub", own, start)
            masks.append(b.scalar("within", crew.spread(skipped, steps), b.splat(count, len(steps))))
        else:
            lanes, place = len(steps), crew.spread(b.cast(own, I64), steps)
            index = b.scalar("add", b.splat(first, lanes), b.scalar("mul", place, b.splat(step, lanes)))
            indexes.append(index)
            masks += b.scalar("le", b.splat(low, lanes), index), b.scalar("lt", index, b.splat(high, lanes))
            masks.append(b.scalar("lt", place, shape[axis]))
    inside = crew.both(*masks)
    assert inside is not None
    return indexes, inside


def _clamped(crew: Crew, edge: SSAValue, first: SSAValue, length: int) -> SSAValue:
    """How many of a tile's elements lie before an edge. Where the difference overflows, it gives none for the end."""
    b = crew.b
    return b.cast(b.scalar("max", b.scalar("min", b.scalar("sub", edge, first), length), 0), I32)


def window(crew: Crew, op: tile.WindowOp, operands: kir.Values, most: int) -> kir.Values:
    """`operands` are the op's own, lowered. `most` is the longest run that its alignment allows."""
    b, rank = crew.b, len(op.shape)
    layout = layout_of(tiling_of(op.value if op.writes else op.results[0]))
    spans, value = spans_of(operands, rank), operands[1 + 4 * rank]
    run = run_in(layout, unit_axis(op.memory), most)
    indexes, inside = locate(crew, spans, op.shape, layout, run, operands[-1] if op.mask else None)
    mode = dataclasses.replace(op.mode, align=run * op.memory.dtype.size if run > 1 else 0)
    if op.writes:
        b.store(operands[0], indexes, value, crew.both(inside, crew.owns(layout)), mode)
        return []
    found: SSAValue = b.access(kir.LoadOp, operands[0], indexes, (), inside, mode, layout.count).results[0]
    if not is_zero(value):
        found = b.scalar(
            "select", b.pick([inside], np.arange(layout.count) // run), found, b.splat(value, layout.count)
        )
    # Threads that hold copies must agree, even if another program is changing the elements.
    if op.mode.unsafe and kir.is_written(op.base) and crew.owns(layout):
        side = Side.plain(tiling_of(op.results[0]))
        return [exchange(crew, [found], [side], side)]
    return [found]


def spans_of(operands: kir.Values, rank: int) -> list[tile.Span]:
    return [tile.Span(*operands[1 + 4 * axis : 5 + 4 * axis]) for axis in range(rank)]


def scattered(crew: Crew, op: kir.AccessOp, operands: kir.Values) -> kir.Values:
    """An access with a tile of indexes. Of the threads that hold an element, only its owner writes."""
    tiling: Tiling = tiling_of((*op.results, *op.values)[0])
    rank, count = len(op.indices), len(op.values)
    owner = crew.owns(layout_of(tiling)) if not isinstance(op, kir.LoadOp) or op.mode.unsafe else None
    mask = crew.both(operands[-1] if op.mask else None, crew.real(tiling), owner)
    indexes, values = operands[1 : 1 + rank], operands[1 + rank : 1 + rank + count]
    results = crew.b.access(type(op), operands[0], indexes, values, mask, op.mode).results
    if owner and op.results and op.results[0].first_use:
        return [exchange(crew, results, [Side.plain(tiling)], Side.plain(tiling))]
    return results


def indexes_below(crew: Crew, op: tile.BelowOp, limit: SSAValue) -> SSAValue:
    b, layout, (least, most) = crew.b, layout_of(tiling_of(op.result)), op.extremes
    near = b.cast(b.scalar("max", b.scalar("min", limit, most + 1), least), I32)
    return crew.below(
        weighted(layout.registers, op.numbers), b.scalar("sub", near, crew.offset(layout.threads, op.numbers))
    )


def iota(crew: Crew, op: tile.IotaOp) -> SSAValue:
    layout = layout_of(tiling_of(op.result))
    return crew.spread(crew.b.cast(crew.along(layout.threads, op.axis), I64), offsets(layout.registers, op.axis))

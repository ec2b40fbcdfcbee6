"""Windows, gathers and atomics, straight between memory and a thread's registers."""

import dataclasses
import math
from collections.abc import Sequence
from functools import partial

import numpy as np
from xdsl.ir import SSAValue

from ....core.dtypes import I32, I64, U32
from ....core.layouts import Digit, Layout, Shape, offsets
from ....dialects import kir, tile
from ....dialects.kir import Tiling, constant_of, tiling_of
from ..digits import layout_of, run_in, weighted
from ..windows import is_zero, unit_axis
from .crew import Crew, shuffled_bits
from .moves import Side, exchange

_LONGEST_STEP = 256
"""With no more, the distances within a tile fit 32 bits."""

_FEW_STEPS = 8
"""One comparison tests both ends of a window, but it takes a register for each step along the axis."""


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
            if len(set(steps)) > _FEW_STEPS:
                masks += crew.below(steps, b.scalar("sub", end, own)), crew.below(-1 - steps, skipped)
            else:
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
    spans, value, given = spans_of(operands, rank), operands[1 + 4 * rank], layout
    if op.writes and op.memory.space == "global" and "mma" in crew.target.features:
        layout, value = _lengthen_runs(crew, layout, value, unit_axis(op.memory), most)
    run = run_in(layout, unit_axis(op.memory), most)
    indexes, inside = locate(crew, spans, op.shape, layout, run, operands[-1] if op.mask else None)
    mode = dataclasses.replace(op.mode, align=run * op.memory.dtype.size if run > 1 else 0)
    if op.writes:
        store = partial(b.store, operands[0], indexes, value, crew.both(inside, crew.owns(layout)), mode)
        # After a trade, a branch keeps NVIDIA's assembler from holding every address while it computes the values.
        cast = kir.defined_by(op.value, "cast")
        is_computed = isinstance((cast.operands[0] if cast else op.value).owner, kir.ScalarOp)
        crew.when(b.any(inside) if is_computed and layout is not given else None, store)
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


def _lengthen_runs(crew: Crew, layout: Layout, value: SSAValue, axis: int | None, most: int) -> tuple[Layout, SSAValue]:
    """Lanes with neighbouring runs trade every other one, for runs that are twice as long.

    Tensor cores leave a warp 16 bytes of a row of halves, and the cache is slow to take half a sector.
    """
    b, dtype = crew.b, kir.dtype_of(value)
    while (run := run_in(layout, axis, most)) < most and dtype.is_narrow_float and run * dtype.size % 4 == 0:
        lanes, (first, *rest) = layout.threads[: shuffled_bits(crew.target)], layout.registers
        far = min((digit for digit in rest if digit.axis == axis), key=lambda digit: digit.stride, default=Digit(1))
        if first.size != run or Digit(2, axis, run) not in lanes or far.size % 2:
            break
        bit, place, words = lanes.index(Digit(2, axis, run)), rest.index(far), b.repack(value, U32)
        each, count = run * dtype.size // 4, layout.count * dtype.size // 8
        numbers = np.arange(2 * count).reshape(-1, 2, each * math.prod(digit.size for digit in rest[:place]))
        low, high = (b.pick([words], numbers[:, half].ravel()) for half in (0, 1))
        is_high = b.splat(b.scalar("ne", b.scalar("and", crew.thread, 1 << bit), 0), count)
        got = b.warp("shuffle_xor", b.scalar("select", is_high, low, high), crew.i32(1 << bit))
        halves = [b.scalar("select", is_high, got, low), b.scalar("select", is_high, high, got)]
        value = b.repack(b.pick(halves, numbers.reshape(2, -1, each).swapaxes(0, 1).ravel()), dtype)
        rest[place : place + 1] = [Digit(far.size // 2, axis, 2 * far.stride)] * (far.size > 2)
        threads = (*layout.threads[:bit], Digit(2, axis, far.stride), *layout.threads[bit + 1 :])
        layout = Layout((Digit(2 * run, axis, 1), *rest), threads)
    return layout, value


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

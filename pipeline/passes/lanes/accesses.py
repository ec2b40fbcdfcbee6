"""Loads, stores and atomics for all lanes at once, each in the cheapest form that the shape of its offset allows."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import permutations
from typing import TYPE_CHECKING

from xdsl.ir import SSAValue

from ...core.dtypes import BOOL, I32
from ...core.specialization import ALIGNMENT
from ...core.targets import MASKED, Target
from ...dialects import kir
from ...dialects.kir import Values, dtype_of, lanes_of
from .rebuild import Mask
from .shapes import Shape
from .spans import WIDEST_STEP, fixed_span, launch_span
from .warps import reduce_lanes

if TYPE_CHECKING:
    from .vectorizer import Vectorizer

_COMBINED = ("add", "min", "max", "and", "or", "xor")


def alignment(op: kir.AccessOp, shape: Shape, lanes: int) -> int:
    """The bytes that divide the address of the first lane, in an aligned launch."""
    size = op.memory.dtype.size
    return size if op.memory.unit_axis is None else min(ALIGNMENT, min(shape.multiple, lanes) * size)


class Accesses:
    def __init__(self, vectorizer: "Vectorizer", target: Target, aligned: bool) -> None:
        self.v, self.b, self.target, self.aligned = vectorizer, vectorizer.b, target, aligned
        self.locals: dict[SSAValue, SSAValue] = {}
        self.groups = 1
        """How many vectors of threads keep their local arrays at the same time."""
        self.group: SSAValue | None = None
        """Which of them is running."""

    def run(self, op: kir.AccessOp, mask: Mask) -> Values:
        v, b, offset = self.v, self.b, op.indices[0]
        if op.memory.space == "local":
            return self.local(op, mask)
        if b.lanes == 1:
            return b.insert(op.clone({value: v[value] for value in op.operands})).results
        shape = v.shapes[offset]
        if shape.uniform and op.mode.atomic in ("", "load", "store"):
            return self.one_element(op, mask)
        if isinstance(op, kir.AtomicOp):
            return self.atomic(op, mask)
        mask, values = self.masked(op, mask), [v.vector(value) for value in op.values]
        emit = partial(self.emit, op, op.base, values)
        if shape.regular and shape.step == 1:
            align = alignment(op, shape, b.lanes) if self.aligned else 0
            return self.consecutive(op, partial(emit, v[offset], align=align), mask)
        if self.target.threads_are_lanes and (results := self.nearby(op, values, mask)) is not None:
            return results
        return emit(v.vector(offset), mask)

    def nearby(self, op: kir.AccessOp, values: Values, mask: Mask) -> Values | None:
        """Avoid a gather or a scatter where the lanes are close together, or may turn out to be."""
        v, b, offset = self.v, self.b, op.indices[0]
        moving, addends = self.split(offset)
        factor, stride = self.strided(moving) if self.has_masks(op) and op.memory.dtype.size <= 4 else (moving, None)
        shape = v.shapes[factor]
        if not (step := shape.step) or (step != 1 and (abs(step) > WIDEST_STEP or not self.has_masks(op))):
            return None
        if v.shapes[offset].regular:
            return fixed_span(b, op, v[offset], step, values, mask)
        # Testing only the part that moves lets neighbouring accesses share one test.
        first, holds = v[factor], b.const(True, BOOL)
        if not shape.regular:
            first = b.extract(v[factor], b.const(0, I32))
            holds = b.not_(b.any(b.both(mask, b.scalar("ne", v[factor], b.ramp(first, step)))))
        if stride:
            holds = b.scalar("and", holds, b.scalar("within", b.scalar("sub", stride.result, 1), WIDEST_STEP))
            first = b.scalar("mul", first, stride.result)
        for addend in addends:
            first = b.scalar("add", first, v[addend])

        def together() -> Values:
            if stride:
                return launch_span(b, op, first, stride.expr, values, mask)
            if step == 1:
                return self.consecutive(op, partial(self.emit, op, op.base, values, first), mask)
            return fixed_span(b, op, first, step, values, mask)

        return b.if_(holds, together, partial(self.emit, op, op.base, values, v.vector(offset), mask))

    def split(self, offset: SSAValue) -> tuple[SSAValue, list[SSAValue]]:
        """The part of a sum that differs between lanes, and the addends that do not."""
        addends = []
        while total := self.v.computed_by(offset, "add"):
            same, other = sorted(total.operands, key=lambda value: not self.v.shapes[value].uniform)
            if not self.v.shapes[same].uniform:
                break
            addends.append(same)
            offset = other
        return offset, addends

    def strided(self, offset: SSAValue) -> tuple[SSAValue, kir.HostOp | None]:
        """As a consecutive index and the host's number that multiplies it, if it is that."""
        if product := self.v.computed_by(offset, "mul"):
            for index, stride in permutations(product.operands):
                if isinstance(stride.owner, kir.HostOp) and self.v.shapes[index].step == 1:
                    return index, stride.owner
        return offset, None

    def masked(self, op: kir.AccessOp, mask: Mask) -> Mask:
        return mask if op.mask is None else self.b.both(mask, self.v.vector(op.mask))

    def emit(
        self, op: kir.AccessOp, base: SSAValue, values: Values, offset: SSAValue, mask: Mask, align: int = 0
    ) -> Values:
        mode = replace(op.mode, align=align if align > op.memory.dtype.size else 0)
        lanes = None if self.b.lanes == 1 else self.b.lanes
        return self.b.access(type(op), base, [offset], values, mask, mode, lanes).results

    def has_masks(self, op: kir.AccessOp) -> bool:
        return (MASKED, op.memory.dtype, op.memory.dtype) in self.target.native

    def consecutive(self, op: kir.AccessOp, emit: Callable[[Mask], Values], mask: Mask) -> Values:
        if mask is None or self.has_masks(op):
            return emit(mask)
        return self.b.if_(self.b.all(mask), partial(emit, None), partial(emit, mask))

    def one_element(self, op: kir.AccessOp, mask: Mask) -> Values:
        v, b, offset = self.v, self.b, [self.v[op.indices[0]]]
        each = op.mask is not None and not v.shapes[op.mask].uniform
        mask = self.masked(op, mask) if each else mask
        wanted = None if op.mask is None else b.any(mask) if each and mask else v[op.mask]
        if not op.writes:
            (loaded,) = b.access(type(op), op.base, offset, (), wanted, op.mode).results
            return [b.scalar("select", mask, b.splat(loaded, b.lanes), 0)] if each and mask else [loaded]
        (value,) = op.values
        if v.shapes[value].uniform:
            stored = v[value]
        else:
            bits = b.scalar("or", b.bits(mask), 1)
            last = b.scalar("xor", b.cast(b.scalar("clz", bits), I32), dtype_of(bits).bits - 1)
            stored = b.extract(v.vector(value), last)
        b.access(type(op), op.base, offset, [stored], wanted, op.mode)
        return ()

    def atomic(self, op: kir.AtomicOp, mask: Mask) -> Values:
        """Values bound for one element meet in registers first, if no thread asks for the old value."""
        v, b, kind, dtype = self.v, self.b, op.mode.atomic, op.memory.dtype
        if (
            kind not in _COMBINED
            or dtype.is_narrow_float
            or op.results[0].first_use
            or not v.shapes[op.indices[0]].uniform
        ):
            return v.each_lane([op], op.results, mask)
        mask, values = self.masked(op, mask), v.vector(op.values[0])
        if mask is not None:
            least, most = (-math.inf, math.inf) if dtype.is_float else (dtype.min, dtype.max)
            values = b.scalar("select", mask, values, {"min": most, "max": least, "and": -1}.get(kind, -0.0))
        wanted = None if op.mask is None or mask is None else b.any(mask)
        b.access(kir.AtomicOp, op.base, [v[op.indices[0]]], [reduce_lanes(b, kind, values)], wanted, op.mode)
        return v.zeros(op.results)

    def local(self, op: kir.AccessOp, mask: Mask) -> Values:
        """A local array gets two more axes, [group, element, lane], so the lanes of one element are consecutive."""
        v, b, memory, (index,) = self.v, self.b, op.memory, op.indices
        if op.base not in self.locals:
            widened = replace(memory, shape=(self.groups * memory.size * b.lanes,))
            self.locals[op.base] = b.top.alloc(kir.BufferType(widened))
        base, uniform = self.locals[op.base], v.shapes[index].uniform
        element = b.cast(v[index] if uniform else v.vector(index), I32)
        if self.group is not None:
            start = b.scalar("mul", self.group, memory.size)
            element = b.scalar("add", element, start if uniform else b.splat(start, b.lanes))
        offset = b.scalar("mul", element, b.lanes)
        if isinstance(op, kir.LendOp):
            return b.insert(op.clone({op.base: base, index: offset})).results
        if b.lanes == 1:
            return self.emit(op, base, [v[value] for value in op.values], offset, op.mask and v[op.mask])
        values = [v.vector(value) for value in op.values]
        if isinstance(op, kir.AtomicOp):
            offsets = b.scalar("add", b.spread(offset, b.lanes), b.lane_numbers())
            return unshared_atomic(b, op.mode.atomic, base, offsets, values, self.masked(op, mask))
        if not uniform:
            return self.emit(op, base, values, b.scalar("add", offset, b.lane_numbers()), self.masked(op, mask))
        if op.mask is not None:
            return self.emit(op, base, values, offset, self.masked(op, mask))
        # With no mask on any access, a small array can live in registers.
        if values and mask is not None:
            old = b.access(kir.LoadOp, base, [offset], lanes=b.lanes).results[0]
            values = [b.scalar("select", mask, values[0], old)]
        return self.emit(op, base, values, offset, None)


def unshared_atomic(b: kir.Builder, kind: str, base: SSAValue, offset: SSAValue, values: Values, mask: Mask) -> Values:
    """An atomic on elements that no other core or lane can reach, as a plain load and store."""
    if kind == "store":
        b.store(base, [offset], values[0], mask)
        return ()
    old = b.access(kir.LoadOp, base, [offset], (), mask, lanes=lanes_of(offset)).results[0]
    if kind == "cas":
        found, expected = (b.scalar("bitcast", value, to=dtype_of(old).unsigned) for value in (old, values[0]))
        b.store(base, [offset], b.scalar("select", b.scalar("eq", found, expected), values[1], old), mask)
    elif kind != "load":
        b.store(base, [offset], values[0] if kind == "exchange" else b.scalar(kind, old, values[0]), mask)
    return [old]

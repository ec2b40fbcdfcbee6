"""Tile ops as loops over vectors, for one CPU core."""

import math
from collections.abc import Callable, Sequence

from xdsl.ir import Operation, SSAValue

from ...core.layouts import Shape
from ...core.targets import Target
from ...dialects import kir, tile
from ...dialects.kir import Builder, Values, constant_of, dtype_of, lanes_of, shape_of
from ...dialects.tile.shaping import row_major
from ..base import find
from . import maps, prefetch
from .accesses import Array
from .homes import Home
from .indices import ZERO, Index, Place, along, dot, moved
from .lowering import CACHE_LINE, Body, Lowering, neutral, round_up, working_dtype
from .nest import Element, Nest
from .products import Product, sum_if_thin, widen_factors
from .survey import MOST_LANES, Survey, survey, writes_run
from .transposition import Transposer

CHAINS = 4
"""Registers that a reduction keeps its partial results in, so that no step waits for the one before."""

SCAN_BYTES = 64
"""A scan adds so many bytes of floats as a tree, and the trees in turn. Fewer would give narrow CPUs larger errors."""

_SWEEPS = (kir.ScalarOp, kir.LoadOp, tile.WindowOp, tile.ReduceOp, tile.MapOp)


class Core(Lowering):
    def __init__(self, kernel: kir.KernelOp, target: Target) -> None:
        maps.prepare(kernel)
        for op in find(kernel, tile.MmaOp):
            sum_if_thin(op)
        products = find(kernel, tile.MmaOp)
        widen_factors(products)
        super().__init__(kernel, target, [factor for op in products for factor in (op.a, op.b)])
        self.dense = {self.homes[value] for value in self.fusion.dense}
        self.panels = {self.homes[op.b] for op in products}
        """Arrays that a microkernel reads down their columns."""
        self.row_major = self.dense | self.panels | {self.homes[op.result] for op in products}
        self.fastest: dict[Home, int] = {}
        self.transposer = Transposer(kernel, target)
        self.longest: Operation | None = None
        """The step that prefetches for the next program."""
        if not products and not any(isinstance(op.parent_op(), kir.LoopOp) for op in self.fusion.ops):
            steps = [op for op in self.fusion.ops if op.parent is kernel.body and isinstance(op, _SWEEPS)]
            self.longest = max((op for op in steps if not self.fusion.is_fused(op)), key=self.fusion.work, default=None)

    # Layouts

    def _padded(self, home: Home, shape: Shape) -> Shape:
        """Rows that are an odd number of cache lines apart fall in different sets of the cache."""
        if home not in self.panels or home in self.dense or shape[-1] * home.dtype.size <= 4 * CACHE_LINE:
            return shape
        line = CACHE_LINE // home.dtype.size
        return (*shape[:-1], round_up(shape[-1], line) | line)

    def extent(self, home: Home, shape: Shape) -> int:
        return math.prod(self._padded(home, shape)) + MOST_LANES

    def strides(self, home: Home) -> Shape:
        rank, shape = len(home.shape), self._padded(home, home.shape)
        order = sorted(range(rank), key=lambda axis: axis == self.fastest.get(home))
        strides = row_major(tuple(shape[axis] for axis in order))
        return tuple(strides[order.index(axis)] for axis in range(rank))

    def _best(self, surveys: Sequence[Survey]) -> Survey:
        return min(surveys, key=lambda one: one.cost(self.target.vector_bytes))

    def step(self, op: Operation) -> None:
        """A tile that nothing constrains lies as what it is made from does."""
        if isinstance(op, kir.ScalarOp | tile.LoadOp | tile.ViewOp):
            home = self.homes[op.results[0]]
            if home not in self.arrays and home not in self.row_major:
                self.fastest[home] = self._best(survey(self, op, op.results)).axis
        super().step(op)

    # Loops

    def each(self, op: Operation, shape: Shape, body: Body) -> None:
        nest = Nest(op)
        sweep(nest, shape, range(len(shape)), None, lambda at: body(nest, at))

    def fill(self, op: Operation, value: SSAValue, into: Array | tile.StoreOp, origin: Place | None = None) -> None:
        shape, reading = shape_of(value), survey(self, op, [value])
        source = self._best(reading)
        target = next((one for one in reading if writes_run(into, along(len(shape), one.axis))), source)
        if target.scattered > source.scattered and (side := self.transposer.side(dtype_of(value), source, target)):
            nest, axes = Nest(op, side), (source.axis, target.axis)

            def plane(at: Place) -> None:
                self.transposer.plane(
                    nest,
                    dtype_of(value),
                    shape,
                    at,
                    axes,
                    lambda at: self.fetch(nest, op, value, at),
                    lambda at, e: self.put(nest, into, origin, at, e),
                )

            sweep(nest, shape, [axis for axis in range(len(shape)) if axis not in axes], None, plane)
            return
        best = self._best(survey(self, op, [value], into))
        nest = self._nest(op, best, 1 + best.is_costly)
        self._sweep_all(
            op, nest, shape, best, lambda at: self.put(nest, into, origin, at, self.fetch(nest, op, value, at))
        )

    def _nest(self, op: Operation, best: Survey, registers: int = 1) -> Nest:
        return Nest(op, best.lanes(self.target.vector_bytes, registers), peels=not best.is_costly)

    def _prefetcher(self, op: Operation, nest: Nest, shape: Shape, order: Sequence[int]) -> Callable[[Place], None]:
        """For each round of loops along these axes, the first outermost."""
        windows = prefetch.next_program(self.kernel, nest.b) if op is self.longest else ()
        strides = row_major(tuple(shape[axis] for axis in order))

        def ask(at: Place) -> None:
            done = dot([at[axis] for axis in order], strides)
            for window in windows if done.step == 1 else ():
                window.ask(nest, done, nest.lanes, math.prod(shape))

        return ask

    def _sweep_all(self, op: Operation, nest: Nest, shape: Shape, best: Survey, body: Callable[[Place], None]) -> None:
        order = sorted(range(len(shape)), key=lambda axis: axis == best.axis)
        ask = self._prefetcher(op, nest, shape, order)

        def round_(at: Place) -> None:
            ask(at)
            body(at)

        sweep(nest, shape, order, best.axis, round_)

    def map(self, op: tile.MapOp) -> None:
        if not maps.is_pure(op):
            super().map(op)
            return
        best, shape = self._best(survey(self, op, op.operands)), shape_of(op.operands[0])
        nest = Nest(op, min(best.lanes(self.target.vector_bytes), self.target.vector_bytes // 4))

        def one(at: Place) -> None:
            vectors = [nest.vector(self.element(nest, value, at)) for value in op.operands]
            self.keep(nest, op.results, at, maps.in_lanes(self.kernel, self.target, nest, op, vectors))

        self._sweep_all(op, nest, shape, best, one)

    def reduce(self, op: tile.ReduceOp) -> None:
        shape, dtype, best = shape_of(op.source), working_dtype(op), self._best(survey(self, op, [op.source]))
        nest, axis = self._nest(op, best, 2 if best.is_costly else CHAINS), best.axis
        order = sorted(range(len(shape)), key=lambda other: (other in op.numbers, other == axis))
        ask = self._prefetcher(op, nest, shape, order)

        def combine(at: Place, total: SSAValue) -> Values:
            ask(at)
            more = nest.compute(op.row, total, nest.cast(nest.vector(self.element(nest, op.source, at)), dtype))
            return [nest.compute("select", nest.edge.mask, more, total) if nest.edge else more]

        def one(at: Place) -> None:
            start = nest.vector(Element(nest.const(neutral(op.row, dtype), dtype)))
            (total,) = sweep(nest, shape, [a for a in order if a in op.numbers], axis, combine, [start], at)
            total = _across_lanes(nest.b, op.row, total) if axis in op.numbers else total
            self.array(op.result).write(nest, at, Element(nest.cast(total, dtype_of(op.result))))

        sweep(nest, shape, [a for a in order if a not in op.numbers], axis, one)

    def scan(self, op: tile.ScanOp) -> None:
        (axis,), shape, dtype, into = op.numbers, shape_of(op.result), working_dtype(op), self.array(op.result)
        best = self._best(survey(self, op, [op.source], into))
        width = max(self.target.vector_bytes, SCAN_BYTES * (axis == best.axis and dtype.is_float))
        nest = Nest(op, best.lanes(width))
        start = nest.vector(Element(nest.const(neutral(op.row, dtype), dtype)))

        def one(at: Place, before: SSAValue) -> Values:
            b, lanes = nest.b, nest.lanes
            values = nest.cast(nest.vector(self.element(nest, op.source, at)), dtype)
            for distance in (1 << power for power in range(lanes.bit_length() - 1) if axis == best.axis):
                earlier = (lanes + lane - distance if lane >= distance else 0 for lane in range(lanes))
                values = b.scalar(op.row, values, b.pick([start, values], earlier))
            totals = b.scalar(op.row, before, values)
            into.write(nest, at, Element(nest.cast(totals, dtype_of(op.result))))
            return [b.pick([totals], [lanes - 1] * lanes) if axis == best.axis and lanes > 1 else totals]

        def line(at: Place) -> None:
            sweep(nest, shape, [axis], best.axis, one, [start], at)

        others = sorted((a for a in range(len(shape)) if a != axis), key=lambda other: other == best.axis)
        sweep(nest, shape, others, best.axis, line)

    def multiply(self, op: tile.MmaOp) -> None:
        result, addend = self.array(op.result), None
        if op.accumulator in self.homes and self.array(op.accumulator).strides[1] == 1:
            addend = self.array(op.accumulator)
        elif constant_of(op.accumulator) != 0:
            self.fill(op, op.accumulator, addend := result)
        Product(
            op, self.target, self.array(op.a), self.array(op.b), addend, result, prefetch.next_round(self.kernel, op)
        ).build()


def sweep(
    nest: Nest,
    shape: Shape,
    axes: Sequence[int],
    lane_axis: int | None,
    body: Callable[..., Values | None],
    carried: Values = (),
    at: Place | None = None,
) -> Values:
    """Loop along these axes, the first outermost. `body` takes a place and the carried values."""
    place = at or (ZERO,) * len(shape)
    if not axes:
        return body(place, *carried) or ()

    def inner(index: Index, *values: SSAValue) -> Values:
        return sweep(nest, shape, axes[1:], lane_axis, body, values, moved(place, axes[0], index))

    return (nest.vectors if axes[0] == lane_axis else nest.loop)(shape[axes[0]], inner, carried)


def _across_lanes(b: Builder, row: str, values: SSAValue) -> SSAValue:
    while (half := (lanes_of(values) or 1) // 2) > 1:
        values = b.scalar(row, b.pick([values], range(half)), b.pick([values], range(half, 2 * half)))
    return b.scalar(row, b.pick_one(values, 0), b.pick_one(values, 1)) if half else values

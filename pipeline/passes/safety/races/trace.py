"""Runs a kernel for one thread with no particular ids, and lists the accesses that it may make.

Only what decides an access or a barrier is computed. The *phase* counts the barriers that the thread has passed, so two
accesses of one block are unordered just when their phases are equal.
"""

import contextlib
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np
from xdsl.ir import Block, BlockArgument, Operation, OpResult, SSAValue

from ....core.dtypes import DType, Kind
from ....dialects import kir, tile
from ....dialects.kir import dtype_of, terminator
from ...analysis.dependence import around, controls
from ...analysis.hosted import host_expressions
from ...analysis.polynomials import Interval, Poly
from ...analysis.ranges import Ranges, limits
from ...analysis.uniformity import Level, Uniformity
from ...base import walk
from . import loops, operations, tiles
from .launches import Example, LaunchTerms, value_in
from .symbols import ONE, ZERO, Function, Scope, Symbol, conjuncts, negation, sources_of
from .terms import Terms

GUARD_END = 32
"""In a long chain of branches, the conditions between so many at each end become one symbol."""


@dataclass(eq=False)
class Access:
    op: kir.MemoryOp
    index: tuple[Poly, ...]
    guard: Poly
    """It happens only if this holds."""
    phase: Poly
    rounds: tuple[Poly, ...]
    writes: bool
    atomic: bool
    amount: Poly | None = None
    """What an `atomic.add` of integers adds."""
    old: Poly | None = None
    mask: Poly = ONE
    ceiling: Poly | None = None
    """The host's bound on `old`, above which the thread leaves the loop."""
    tiled: bool = False
    """It is part of a tile op. It is traced as if every thread made it, because any may."""
    fence: tuple[Poly, ...] | None = None
    """A simpler index that can be whatever `index` is under the guard: anywhere in the piece that clips it."""

    def conflicts_with(self, other: "Access") -> bool:
        return (self.writes or other.writes) and not (self.atomic and other.atomic)


def is_tracked(value: SSAValue) -> bool:
    return not isinstance(value.type, kir.MemoryType) and dtype_of(value).kind in Kind.BITS


def _claims(op: kir.AccessOp) -> bool:
    """Threads share what an atomic on tiles gives, so that is no slot of their own."""
    return op.mode.atomic == "add" and not kir.is_tile(op.values[0])


def _is_tiled(op: kir.MemoryOp) -> bool:
    return tile.touches_tiles(op) or any(isinstance(holder, tile.MapOp) for holder in around(op))


Step = tuple[Callable[..., None], Any, tuple[Any, ...]]
"""A method of the tracer, an op, and what the method needs to know of it. Unrolling runs an op many times."""


class Program:
    """What every trace of one kernel shares: the ops that matter, and the analyses."""

    def __init__(self, kernel: kir.KernelOp, memories: Collection[SSAValue], warp_size: int) -> None:
        self.kernel, self.memories, self._warp_size = kernel, memories, warp_size
        self.needed: set[Operation | SSAValue] = {kernel}
        self.barriers: set[Operation] = set()
        """The ops that have a barrier inside."""
        self.counters: set[SSAValue] = set()
        """The memories whose atomics give values that matter."""
        self.is_written, self.look_up = cache(kir.is_written), cache(_look_up)
        self._steps: dict[Block, list[Step]] = {}
        ops = list(walk(kernel))
        for op in ops:
            if isinstance(op, kir.BarrierOp):
                self.barriers.update(around(op))
        self._need(op for op in ops if isinstance(op, kir.BarrierOp) or self.is_watched(op))
        self.tiled = {op for op in self.needed if isinstance(op, kir.MemoryOp) and _is_tiled(op)}

    def is_watched(self, op: Operation) -> bool:
        if not isinstance(op, kir.MemoryOp) or (isinstance(op, kir.LendOp) and not op.writes):
            return False
        return op.base in self.counters or (op.base in self.memories and not op.mode.unsafe)

    def _need(self, seeds: Iterable[Operation]) -> None:
        pending: list[Operation | SSAValue] = list(seeds)
        while pending:
            item = pending.pop()
            if item not in self.needed and (isinstance(item, Operation) or is_tracked(item)):
                self.needed.add(item)
                pending += self._needs_of_op(item) if isinstance(item, Operation) else self._needs_of_value(item)

    def _needs_of_op(self, op: Operation) -> Iterator[Operation | SSAValue]:
        yield op.parent_op() or self.kernel
        if isinstance(op, kir.AccessOp):
            yield from (*op.indices, *filter(None, [op.mask]))
        elif isinstance(op, tile.WindowOp):
            yield from (*(value for span in op.spans for value in span), *filter(None, [op.mask]))
        elif isinstance(op, (kir.ScalarOp, kir.IfOp, kir.LoopOp, *tiles.FOLLOWED)):
            yield from controls(op)

    def _needs_of_value(self, value: SSAValue) -> Iterator[Operation | SSAValue]:
        assert isinstance(value, OpResult | BlockArgument)
        yield (op := value.owner if isinstance(value, OpResult) else value.block.parent_op() or self.kernel)
        if isinstance(op, kir.IfOp):
            yield from (terminator(arm).operands[value.index] for arm in (op.then, op.otherwise))
        elif isinstance(op, kir.LoopOp) and isinstance(value, BlockArgument):
            if (place := value.index - isinstance(op, kir.ForOp)) >= 0:
                yield from (op.initial[place], op.following[place])
        elif isinstance(op, kir.LoopOp):
            yield op.exit.operands[1 + value.index] if isinstance(op, kir.WhileOp) else op.carried[value.index]
        elif isinstance(op, tile.MapOp):
            yield (op if isinstance(value, BlockArgument) else terminator(op.body)).operands[value.index]
        elif isinstance(op, tile.LoadOp):
            yield op.value
        elif isinstance(op, kir.AtomicOp) and _claims(op):
            uses = () if op.base in self.counters else op.base.uses
            self.counters.add(op.base)
            for use in uses:
                if isinstance(other := use.operation, kir.MemoryOp) and other.writes:
                    yield other
                    yield from other.values if isinstance(other, kir.AtomicOp) and _claims(other) else ()

    def steps(self, block: Block) -> list[Step]:
        if block not in self._steps:
            ops = (op for op in block.ops if op in self.needed or isinstance(op, kir.ConditionOp))
            self._steps[block] = [step for op in ops for step in (self._step(op), *tiles.lightening(op))]
        return self._steps[block]

    def _step(self, op: Operation) -> Step:
        if isinstance(op, kir.ScalarOp) and op.row.name == "within":
            return Trace.bounds_test, op, ()
        if isinstance(op, kir.ScalarOp) and not (source := dtype_of(op.operands[-1])).is_float:
            return Trace.compute, op.results[0], (op.row.name, tuple(op.operands), source, dtype_of(op.results[0]))
        if isinstance(op, kir.AccessOp):
            result = op.results[0] if op.results and op.results[0] in self.needed else None
            return Trace.access, op, (tuple(op.indices), op.mask, result, self.is_watched(op))
        if isinstance(op, kir.IfOp):
            arms = op.then, op.otherwise
            places = [place for place, result in enumerate(op.results) if result in self.needed]
            sides = [(self.steps(arm), [terminator(arm).operands[place] for place in places]) for arm in arms]
            return Trace.branch, op.condition, (sides, [op.results[place] for place in places])
        if isinstance(op, kir.LoopOp):
            return loops.trace, op, ()
        if isinstance(op, tile.MapOp):
            return tiles.each, op, (self.steps(op.body),)
        if isinstance(op, (tile.WindowOp, *tiles.FOLLOWED)):
            return tiles.window if isinstance(op, tile.WindowOp) else tiles.move, op, ()
        return Trace.barrier if isinstance(op, kir.BarrierOp) else Trace.leaf, op, ()

    @cached_property
    def uniformity(self) -> Uniformity:
        return Uniformity(self.kernel, self._warp_size)

    @cached_property
    def ranges(self) -> Ranges:
        return Ranges(self.kernel)

    @cached_property
    def hosted(self) -> dict[SSAValue, Any]:
        return host_expressions(self.kernel)


class Trace:
    def __init__(self, program: Program, example: Example, pinned: bool) -> None:
        """For any launch, or `pinned` to the example's values, which also spares no effort."""
        self.program, self.example, self.pinned = program, example, pinned
        self.terms = Terms(lambda condition: bool(value_in(example, condition)))
        self.launch = LaunchTerms(self.terms, program.kernel, example if pinned else {})
        self.values: dict[SSAValue, Poly] = {}
        self.accesses: list[Access] = []
        self.clocks: list[loops.Clock] = []
        self.guard, self.phase = ONE, ZERO
        self.rounds: tuple[Poly, ...] = ()
        """How many rounds of each enclosing loop have gone before."""
        self.doubtful: set[Symbol] = set()
        """The rounds of loops that may have ended earlier for a reason which no guard shows."""
        self.steps = 0
        self.run(program.steps(program.kernel.body))

    def run(self, steps: Sequence[Step]) -> None:
        self.steps += len(steps)
        for method, op, details in steps:
            method(self, op, *details)

    def exact(self, value: SSAValue) -> Poly:
        return self.terms.wrap(self.values[value], dtype_of(value))

    @contextlib.contextmanager
    def under(self, condition: Poly) -> Iterator[None]:
        outer, self.guard = self.guard, self.terms.all(self.guard, condition)
        if len(parts := conjuncts(self.guard)) > 3 * GUARD_END:
            middle = self.terms.name(self.terms.all(*parts[GUARD_END:-GUARD_END]))
            self.guard = self.terms.all(*parts[:GUARD_END], middle, *parts[-GUARD_END:])
        yield
        self.guard = outer

    @contextlib.contextmanager
    def aside(self) -> Iterator[None]:
        """Compute values, and leave no other mark."""
        state, accesses, clocks = (self.guard, self.phase, self.rounds), len(self.accesses), len(self.clocks)
        yield
        self.guard, self.phase, self.rounds = state
        del self.accesses[accesses:], self.clocks[clocks:]

    def unknown(self, key: Hashable, interval: Interval, level: Level, rounds: Sequence[Poly] | None = None) -> Poly:
        """A function of nothing but the rounds and of the ids that tell apart the threads which may disagree on it."""
        ids = self.launch.outer if level is Level.BLOCK else []
        scope = Scope.THREAD if level > Level.BLOCK else Scope.LAUNCH
        return self.terms.make("unknown", interval, (*ids, *(self.rounds if rounds is None else rounds)), key, scope)

    def coordinates(self, value: SSAValue) -> tuple[Poly, ...]:
        return tiles.coordinates(self.terms, kir.shape_of(value)) if kir.is_tile(value) else ()

    def opaque(self, value: SSAValue, interval: Interval | None = None, rounds: Sequence[Poly] | None = None) -> Poly:
        where = (*(self.rounds if rounds is None else rounds), *self.coordinates(value))
        return self.unknown(value, interval or limits(dtype_of(value)), self.program.uniformity.of(value), where)

    def invariant_interval(self, value: SSAValue) -> Interval:
        dtype = dtype_of(value)
        low, high = self.program.ranges.modular(value).interval if dtype.is_integer else limits(dtype)
        return (low, high) if dtype.min <= low and high <= dtype.max else limits(dtype)

    # Steps

    def barrier(self, op: kir.BarrierOp) -> None:
        self.phase += 1

    def leaf(self, op: Operation) -> None:
        result = op.results[0]
        if isinstance(op, kir.ConstOp):
            value = Poly.of(int(op.number.data))
        elif isinstance(op, kir.IndexOp):
            value = self.launch.index(op.level, op.axis)
        elif isinstance(op, kir.AssumedOp):
            # Where an assumption holds, so does the test that it stands in for.
            value = ZERO
        elif isinstance(op, tile.ReduceOp | tile.ScanOp | tile.FromThreadsOp):
            value = self.opaque(result, self.invariant_interval(result))
        else:
            expr = op.expr if isinstance(op, kir.HostOp) else self.program.hosted.get(result)
            value = self.launch.hosted(expr) if expr else self.opaque(result)
        self.values[result] = value

    def compute(self, result: SSAValue, name: str, operands: Sequence[SSAValue], source: DType, to: DType) -> None:
        self.values[result] = operations.apply(self.terms, name, [self.values[v] for v in operands], source, to)

    def has_length(self, test: kir.ScalarOp) -> bool:
        """Whether the limit of a `within` is never negative. Only the contract says so of a piece's."""
        length = test.operands[1]
        return self.terms.interval(self.exact(length))[0] >= 0 or (
            self.program.kernel.launch.tiles and self.program.ranges.within(length, (0, dtype_of(length).max), test)
        )

    def bounds_test(self, op: kir.ScalarOp) -> None:
        t, (index, length) = self.terms, map(self.exact, op.operands)
        if self.has_length(op):
            self.values[op.result] = t.all(t.ge(index), t.less(index, length))
        else:
            self.compute(op.result, "within", op.operands, dtype_of(op.operands[1]), dtype_of(op.result))

    def branch(
        self, test: SSAValue, sides: Sequence[tuple[list[Step], list[SSAValue]]], results: Sequence[SSAValue]
    ) -> None:
        condition, before, ends = self.values[test], self.phase, []
        for (steps, given), taken in zip(sides, (condition, negation(condition)), strict=True):
            if taken.terms:
                self.phase = before
                if steps:
                    with self.under(taken):
                        self.run(steps)
                ends.append([self.phase, *(self.values[value] for value in given)])
        pairs = zip(ends[0], ends[-1], strict=True)
        self.phase, *merged = (yes if yes is no else self.terms.select(condition, yes, no) for yes, no in pairs)
        self.values.update(zip(results, merged, strict=True))

    def access(
        self,
        op: kir.AccessOp,
        indices: Sequence[SSAValue],
        masked: SSAValue | None,
        result: SSAValue | None,
        is_watched: bool,
    ) -> None:
        t, index, mask = self.terms, tuple(map(self.exact, indices)), self.values[masked] if masked else ONE
        found = self.element(op, index) if result else None
        if result and found:
            # Threads that all miss a counter would all be given slot 0.
            mask = ONE if op.mode.atomic and t.assume(mask) else mask
            self.values[result] = t.select(mask, found, ZERO)
        if is_watched:
            guard, fenced = self.guard, index
            if masked and (self.program.kernel.launch.tiles or op in self.program.tiled):
                guard = t.all(guard, mask)
                fenced = tiles.fence_index(self, indices, masked)
            # That an index is in bounds is seldom what keeps threads apart, and it costs the solver time.
            elif masked and (self.pinned or op.mode.atomic or any(s.kind == "unknown" for s in sources_of(*index))):
                guard = t.all(guard, mask)
            if mask.terms and (access := self.record(op, index, guard, fenced)) and _claims(op):
                access.amount = self.exact(op.values[0]) if op.values[0] in self.program.needed else None
                access.old, access.mask = found, mask

    def record(self, op: kir.MemoryOp, index: tuple[Poly, ...], guard: Poly, fenced: tuple[Poly, ...]) -> Access | None:
        if not guard.terms:
            return None
        access = Access(op, index, guard, self.phase, self.rounds, op.writes, bool(op.mode.atomic))
        access.tiled, access.fence = op in self.program.tiled, None if fenced == index else fenced
        self.accesses.append(access)
        return access

    def element(self, op: kir.MemoryOp, index: tuple[Poly, ...]) -> Poly:
        result, table = op.results[0], op.base.owner
        if isinstance(table, kir.AllocOp) and table.contents and table.contents.data:
            return self.terms.call(self.program.look_up(table), *index)
        if op.memory.space == "global" and not self.program.is_written(op.base):
            return self.terms.make("unknown", limits(dtype_of(result)), index, op.base)
        return self.opaque(result)


def _look_up(table: kir.AllocOp) -> Function:
    memory = kir.memory_of(table.result)
    assert table.contents
    entries = np.frombuffer(table.contents.data, memory.dtype.scalar_type).reshape(memory.fixed_shape)

    def evaluate(*index: Any) -> Any:
        return entries[tuple(np.clip(i, 0, length - 1) for i, length in zip(index, entries.shape, strict=True))]

    return Function(table, (int(entries.min()), int(entries.max())), evaluate)

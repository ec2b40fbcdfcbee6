"""Merge a thread's accesses to adjacent elements into one of up to 16 bytes, where the first is known to be aligned.

Needs buffers. A load moves up to the first of its run, and a store down to the last, but never past a barrier, a branch
or an access that may touch the same element. Accesses with a vector of offsets merge lane by lane.

    a = load x[4 * i];  b = load x[4 * i + 1]   ->   v = load x[4 * i] align 8 : vector<2>;  a = v[0];  b = v[1]
"""

import math
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from xdsl.ir import Block, SSAValue

from ...core.specialization import ALIGNMENT
from ...dialects import kir
from ...dialects.kir import Builder, constant_of, dtype_of, lanes_of
from ..analysis.divisors import Divisors
from ..base import KernelPass, walk
from .rebuild import stride_multiples

_DEEPEST = 32


@dataclass(frozen=True)
class MergeAccesses(KernelPass):
    name = "merge-accesses"

    def run(self, kernel: kir.KernelOp) -> None:
        merger = _Merger(kernel)
        for block in [kernel.body, *(region.block for op in walk(kernel) for region in op.regions)]:
            merger.plan(block)
        for run in merger.runs:
            _merge(run)


class _Term(NamedTuple):
    what: Hashable
    divisor: int


class _Sum(NamedTuple):
    """Multiples of unknowns and a constant, in the wrapping arithmetic of the value's type."""

    terms: frozenset[tuple[_Term, int]]
    constant: int

    @property
    def divisor(self) -> int:
        """Of the terms."""
        return math.gcd(ALIGNMENT, *(term.divisor * factor for term, factor in self.terms))

    def plus(self, other: "_Sum", times: int) -> "_Sum":
        terms = dict(self.terms)
        for term, factor in other.terms:
            terms[term] = terms.get(term, 0) + factor * times
        return _Sum(frozenset(pair for pair in terms.items() if pair[1]), self.constant + other.constant * times)


_ZERO = _Sum(frozenset(), 0)


class _Access(NamedTuple):
    op: kir.AccessOp
    offset: _Sum
    order: int


@dataclass
class _Stretch:
    """Accesses to one memory that may go in any order, as long as a load stays before the store to its element."""

    accesses: list[_Access] = field(default_factory=list)
    rows: set[Hashable] = field(default_factory=set)
    stored: set[int] = field(default_factory=set)

    def admits(self, new: _Access) -> bool:
        if not (self.stored or new.op.writes):
            return True
        return self.rows <= {(new.op.base, new.offset.terms)} and new.offset.constant not in self.stored

    def add(self, new: _Access) -> None:
        self.accesses.append(new)
        self.rows.add((new.op.base, new.offset.terms))
        self.stored.update([new.offset.constant] * new.op.writes)


class _Merger:
    def __init__(self, kernel: kir.KernelOp) -> None:
        self.aligned, self.divisors = kernel.launch.aligned, Divisors(kernel, stride_multiples(kernel))
        self.unwritten = {tensor for tensor in kernel.body.args if not kir.is_written(tensor)}
        self.sums: dict[SSAValue, _Sum] = {}
        self.runs: list[list[_Access]] = []

    def plan(self, block: Block) -> None:
        stretches: dict[Hashable, _Stretch] = {}
        for order, op in enumerate(block.ops):
            if isinstance(op, kir.LoadOp | kir.StoreOp) and op.memory.space in ("global", "shared"):
                memory = _overlapping(op.base)
                is_single = lanes_of((*op.results, *op.values)[0]) == lanes_of(op.indices[0])
                access = _Access(op, self.sum(op.indices[0]), order) if is_single else None
                if memory in stretches and not (access and stretches[memory].admits(access)):
                    self.end(stretches.pop(memory))
                if access:
                    stretches.setdefault(memory, _Stretch()).add(access)
            elif not isinstance(op, kir.ValueOp | kir.LoadOp | kir.StoreOp):
                for memory in [memory for memory in stretches if memory not in self.unwritten]:
                    self.end(stretches.pop(memory))
        for stretch in stretches.values():
            self.end(stretch)

    def end(self, stretch: _Stretch) -> None:
        alike: dict[Hashable, dict[int, _Access]] = {}
        for access in stretch.accesses:
            op, offset = access.op, access.offset
            key = type(op), op.base, op.indices[0].type, op.mask, op.mode.unsafe, offset.terms
            alike.setdefault(key, {}).setdefault(offset.constant, access)
        for accesses in alike.values():
            self.runs += self.runs_in(accesses)

    def runs_in(self, accesses: dict[int, _Access]) -> Iterator[list[_Access]]:
        for first in sorted(accesses):
            if first in accesses:
                length = self.longest(accesses[first])
                while length > 1 and not all(first + step in accesses for step in range(length)):
                    length //= 2
                if length > 1:
                    yield [accesses.pop(first + step) for step in range(length)]

    def longest(self, first: _Access) -> int:
        """The run that its alignment allows."""
        memory, size = first.op.memory, first.op.memory.dtype.size
        starts_aligned = memory.space == "shared" or (self.aligned and memory.unit_axis is not None)
        elements = math.gcd(first.offset.divisor, first.offset.constant) if starts_aligned else 1
        return min(max(elements * size, first.op.mode.align), ALIGNMENT) // size

    def sum(self, value: SSAValue, depth: int = 0) -> _Sum:
        if value not in self.sums:
            found = self._expanded(value, depth + 1) if depth < _DEEPEST else None
            terms, constant = found or (frozenset([(_Term(value, self.divisors.divisor(value)), 1)]), 0)
            half = 1 << dtype_of(value).bits - 1
            self.sums[value] = _Sum(terms, (constant + half) % (2 * half) - half)
        return self.sums[value]

    def _expanded(self, value: SSAValue, depth: int) -> _Sum | None:
        op = value.owner
        if (number := constant_of(value)) is not None:
            return _Sum(frozenset(), int(number))
        if isinstance(op, kir.PackOp) and len(op.operands) == 1:
            return self.sum(op.operands[0], depth)
        if not isinstance(op, kir.ScalarOp) or not dtype_of(op.operands[0]).is_integer:
            return None
        name, first, last = op.row.name, op.operands[0], op.operands[-1]
        if name in ("add", "sub"):
            return self.sum(first, depth).plus(self.sum(last, depth), 1 if name == "add" else -1)
        if name in ("mul", "shl") and (number := constant_of(last)) is not None:
            return _ZERO.plus(self.sum(first, depth), int(number) if name == "mul" else 1 << int(number) % 64)
        if name == "cast" and dtype_of(value).bits <= dtype_of(first).bits:
            return self.sum(first, depth)
        if name == "cast":
            # A narrower sum may have wrapped, but not in adding what is less than a divisor of all the rest.
            inner = self.sum(first, depth)
            low = inner.constant % inner.divisor
            term = _Term((dtype_of(first), inner.terms, inner.constant - low), inner.divisor)
            return _Sum(frozenset([(term, 1)]), low)
        return None


def _overlapping(base: SSAValue) -> Hashable:
    """The same for all memory that may share bytes."""
    return "arena" if isinstance(base.owner, kir.AllocOp) and base.owner.offset is not None else base


def _merge(run: Sequence[_Access]) -> None:
    ops, length = [access.op for access in run], len(run)
    anchor = (max if ops[0].writes else min)(run, key=lambda access: access.order)
    op, b = anchor.op, Builder.before(anchor.op)
    start = b.scalar("sub", op.indices[0], anchor.offset.constant - run[0].offset.constant)
    count, mode = lanes_of(start) or 1, replace(op.mode, align=length * op.memory.dtype.size)
    if op.writes:
        interleaved = (place * count + lane for lane in range(count) for place in range(length))
        b.store(op.base, [start], b.pick([one.values[0] for one in ops], interleaved), op.mask, mode)
        parts: list[list[SSAValue]] = [[] for _ in ops]
    else:
        (whole,) = b.access(kir.LoadOp, op.base, [start], (), op.mask, mode, count * length).results
        parts = [
            [b.pick([whole], range(place, count * length, length)) if lanes_of(start) else b.pick_one(whole, place)]
            for place in range(length)
        ]
    for one, results in zip(ops, parts, strict=True):
        kir.replace(one, results)

"""A kernel's integers as polynomials, and the facts that hold at each of its ops.

Everything is found on demand, and only while the kernel stays as it is. No fact comes from a run-time check, which a
failed thread passes, nor from the end of a loop, which a failed thread may leave early. What is said of a tile
or a vector holds of each of its elements.
"""

import itertools
from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeVar

import numpy as np
from xdsl.ir import BlockArgument, Operation, OpResult, SSAValue

from ...core import host
from ...core.dtypes import BOOL, I64, U32, DType
from ...core.host import Expr
from ...core.specialization import NARROW_LIMIT
from ...dialects import kir, tile
from ...dialects.kir import constant_of, dtype_of, terminator
from ...dialects.kir.fold import negated
from . import induction
from .elements import Elements, Place
from .facts import Facts
from .polynomials import Atom, Bound, Case, Interval, Poly, hull
from .rows import RULES, Result

T = TypeVar("T")

DEPTH_LIMIT = 64
"""How far back through its operands a value is followed."""

WIDE_LIMIT = 1 << 62
"""The launcher refuses more positions or threads."""

TERM_LIMIT, DEGREE_LIMIT = 24, 5

_HOST_RANKS = -(1 << 30)
_RING: dict[str, Callable[..., Poly]] = {
    "add": Poly.__add__,
    "sub": Poly.__sub__,
    "mul": Poly.__mul__,
    "neg": Poly.__neg__,
}
COMPARISONS: dict[str, Callable[[Poly, Poly], list[Poly]]] = {
    "lt": lambda a, b: [b - a - 1],
    "le": lambda a, b: [b - a],
    "eq": lambda a, b: [b - a, a - b],
    "within": lambda a, b: [b - a - 1, a],
}
"""What is not negative just when each holds."""


def limits(dtype: DType) -> Interval:
    return dtype.min, dtype.max


class Ranges:
    def __init__(self, kernel: kir.KernelOp) -> None:
        self.launch = kernel.launch
        self.memo: dict[Hashable, Any] = {}
        """What is known, in the order of its finding, so that what came of a failed guess can be forgotten."""
        self.guesses = 0
        self._ranks, self._depth = itertools.count(), 0
        self._leaves: dict[Hashable, Poly] = {}
        self._equal: dict[Expr, Expr] = {}
        self.contract, self.elements = Facts(), Elements(self)
        clauses = clauses_of(kernel)
        for clause in clauses:
            if clause.op == "eq" and all(side.op == "shape" for side in clause.args):
                first, second = map(self._canonical, clause.args)
                self._equal |= {second: first} if first != second else {}
        for clause in clauses:
            if (clause.op in COMPARISONS or clause.op == "ne") and (clause.args[0].dtype or I64).is_integer:
                sides = map(self.of_expr, clause.args)
                self.contract = self.contract.adding(_compared(clause.op, True, self.contract, *sides))

    def remember(self, key: Hashable, find: Callable[[], T]) -> T:
        if key not in self.memo:
            self.memo.setdefault(key, find())
        found: T = self.memo[key]
        return found

    def atom(self, interval: Interval, expr: Expr | None = None, axis: int | None = None) -> Atom:
        return Atom(next(self._ranks) + (_HOST_RANKS if expr else 0), interval, expr, axis)

    # Values

    def modular(self, value: SSAValue, place: Place = None) -> Poly:
        """A polynomial that gives the value when it is wrapped to the value's type."""
        if (key := (value, place) if place else value) not in self.memo:
            self._depth += 1
            poly = self._define(value, place) if self._depth <= DEPTH_LIMIT else None
            self._depth -= 1
            self.memo.setdefault(key, poly or Poly.of(self.atom(limits(dtype_of(value)))))
        found: Poly = self.memo[key]
        return found

    def exact(self, value: SSAValue, facts: Facts, place: Place = None) -> Poly:
        """A polynomial that equals the value where the facts hold."""
        return self._wrapped(self.modular(value, place), dtype_of(value), facts)

    def within(self, value: SSAValue, interval: Interval, at: Operation) -> bool:
        """Whether the value lies in an interval, which its type must hold, whenever `at` runs."""
        poly = self.modular(value)
        return (interval[0] <= poly.interval[0] and poly.interval[1] <= interval[1]) or self.at(at).prove_within(
            poly, interval
        )

    def _wrapped(self, poly: Poly, dtype: DType, facts: Facts) -> Poly:
        if facts.prove_within(poly, limits(dtype)):
            return poly
        if poly.constant is not None:
            return Poly.of(dtype.wrap(poly.constant))
        if poly.is_hosted:
            return self._leaf(Expr("cast", (poly.expr(),), dtype), limits(dtype))
        return self.remember((poly, dtype), lambda: Poly.of(self.atom(limits(dtype))))

    def _define(self, value: SSAValue, place: Place) -> Poly | None:
        if place and (isinstance(value, BlockArgument) or isinstance(value.owner, kir.LoopOp)):
            return Poly.of(self.atom(self.modular(value).interval))
        if isinstance(value, BlockArgument):
            parent = value.block.parent_op()
            if isinstance(parent, tile.MapOp):
                return self.modular(parent.operands[value.index])
            assert isinstance(parent, kir.LoopOp)
            return induction.argument(self, parent, value)
        assert isinstance(value, OpResult)
        op = value.op
        if isinstance(op, kir.ScalarOp):
            return self._scalar(op, place)
        if isinstance(op, kir.ConstOp):
            return Poly.of(int(op.number.data))
        if isinstance(op, kir.HostOp):
            return self.of_expr(op.expr)
        if isinstance(op, kir.IndexOp):
            return self._index(op.level, op.axis)
        if isinstance(op, kir.IfOp):
            ends = [terminator(arm) for arm in (op.then, op.otherwise)]
            return self.choice([(end.operands[value.index], self.at(end)) for end in ends], place)
        if isinstance(op, kir.LoopOp):
            return induction.result(self, op, value.index)
        if isinstance(op, kir.LoadOp) and isinstance(table := op.base.owner, kir.AllocOp) and table.contents:
            entries = np.frombuffer(table.contents.data, dtype_of(value).scalar_type)
            span = self.remember((table, dtype_of(value)), lambda: (entries.min(initial=0), entries.max(initial=0)))
            return Poly.of(self.atom((int(span[0]), int(span[1]))))
        return self.elements.define(value, place)

    def choice(self, options: Sequence[tuple[SSAValue, Facts]], place: Place = None) -> Poly:
        cases = [Case(self.exact(value, facts, place), facts) for value, facts in options]
        (low, high), dtype = hull(*(case.value.interval for case in cases)), dtype_of(options[0][0])
        atom = self.atom((max(low, dtype.min), min(high, dtype.max)))
        atom.cases = cases
        return Poly.of(atom)

    def _scalar(self, op: kir.ScalarOp, place: Place) -> Poly | None:
        name, operands, dtype = op.row.name, op.operands, dtype_of(op.result)
        source = dtype_of(operands[-1])
        if not source.is_integer:
            return Poly.of(self.atom((0, 1))) if source is BOOL else None
        if name == "select":
            facts = self.at(op)
            return self.choice(
                [(operands[2 - truth], self.given(facts, operands[0], truth, place)) for truth in (True, False)], place
            )
        if name in _RING:
            return _if_small(_RING[name](*(self.modular(operand, place) for operand in operands)))
        if name in ("cast", "bitcast"):
            is_wider = dtype.bits > source.bits
            return self.exact(operands[0], self.at(op), place) if is_wider else self.modular(operands[0], place)
        if name in ("shl", "left_shift"):
            value, count = self.modular(operands[0], place), self.exact(operands[1], self.at(op), place)
            return self._shifted(name, value, count, dtype)
        if name == "xor" and constant_of(operands[1]) == dtype.wrap(-1):
            return -self.modular(operands[0], place) - 1
        if name in RULES:
            facts = self.at(op)
            return self.apply(name, [self.exact(operand, facts, place) for operand in operands], dtype, facts)
        return None

    def _shifted(self, name: str, value: Poly, count: Poly, dtype: DType) -> Poly | None:
        low, high = count.interval
        if low < 0 or high >= dtype.bits:
            power = self.atom((0 if name == "left_shift" else 1, 1 << dtype.bits - 1))
            return _if_small(value * power)
        return _if_small(value * (1 << low if low == high else self.atom((1 << low, 1 << high))))

    def apply(self, row: str, operands: Sequence[Poly], dtype: DType, facts: Facts) -> Poly:
        """The result of one of the RULES, given exact operands and the facts wherever it can be used."""
        expr = None
        if all(operand.is_hosted for operand in operands):
            expr = Expr(row, tuple(_typed(operand, dtype) for operand in operands), dtype)
            if expr in self._leaves:
                return self._leaves[expr]
        atom = self.atom(limits(dtype), expr)
        (low, high), known = RULES[row](Result(Poly.of(atom), dtype, self.contract if expr else facts), *operands)
        if dtype.min <= low <= high <= dtype.max:
            atom.interval = low, high
        atom.bounds = [bound for bound in known if isinstance(bound, Bound)]
        atom.cases = [case for case in known if isinstance(case, Case)]
        poly = Poly.of(low if atom.interval[0] == atom.interval[1] else atom)
        return self._leaves.setdefault(expr, poly) if expr else poly

    # The launch

    def _canonical(self, leaf: Expr) -> Expr:
        while leaf in self._equal:
            leaf = self._equal[leaf]
        return leaf

    def _leaf(self, expr: Expr, interval: Interval, axis: int | None = None) -> Poly:
        if expr not in self._leaves:
            self._leaves[expr] = Poly.of(self.atom(interval, expr, axis))
        return self._leaves[expr]

    @property
    def _extent_limit(self) -> int:
        return (NARROW_LIMIT if self.launch.narrow else WIDE_LIMIT) // (self.launch.threads if self.launch.block else 1)

    def of_expr(self, expr: Expr) -> Poly:
        """Exactly an integer that the host computes."""
        dtype, narrow = expr.dtype or I64, self.launch.narrow
        if expr.op == "const":
            return Poly.of(int(expr.args[0]))
        if expr.op == "tag":
            return self._leaf(expr, (1, U32.max))
        if expr.op == "shape":
            return self._leaf(self._canonical(expr), (0, NARROW_LIMIT if narrow else I64.max))
        if expr.op == "extent" and not self.launch.grid:
            # A launch of nothing runs no thread.
            return self._leaf(expr, (1, self._extent_limit), expr.args[0])
        if expr.op in ("arg", "stride") and dtype is I64 and narrow:
            return self._leaf(expr, (-NARROW_LIMIT, NARROW_LIMIT))
        if expr.operands and all((operand.dtype or I64).is_integer for operand in expr.operands):
            operands = [self.of_expr(operand) for operand in expr.operands]
            if expr.op in RULES and expr.dtype:
                return self.apply(expr.op, operands, dtype, self.contract)
            if expr.op in _RING or expr.op == "cast":
                poly = _RING[expr.op](*operands) if expr.op in _RING else operands[0]
                return self._wrapped(poly, dtype, self.contract) if expr.dtype else poly
        return self._leaf(expr, limits(dtype))

    def _index(self, level: str, axis: int) -> Poly | None:
        block = self.launch.block
        if level == "thread" and block:
            count = Poly.of(block[axis])
        elif level == "thread" or self.launch.grid:
            return None
        else:
            count = self.of_expr(host.extent(axis)) if axis < self.launch.rank else Poly.of(1)
        if (level, axis) not in self._leaves:
            atom = self.atom((0, count.interval[1] - 1), axis=None if level == "thread" else axis)
            atom.bounds = [] if level == "thread" else [Bound(count - atom - 1)]
            self._leaves[level, axis] = Poly.of(0 if count.constant == 1 else atom)
        return self._leaves[level, axis]

    # Facts

    def at(self, op: Operation) -> Facts:
        """What holds whenever the op runs."""
        block = op.parent
        assert block is not None
        parent = block.parent_op()
        if isinstance(parent, kir.IfOp):
            truth = block is parent.then
            return self.remember(block, lambda: self.given(self.at(parent), parent.condition, truth))
        if isinstance(parent, kir.WhileOp) and op in self.remember(parent, lambda: _after_test(parent)):
            return self.remember(block, lambda: self.given(self.at(parent), parent.exit.operands[0], True))
        if isinstance(parent, kir.ForOp):
            return self.remember(block, lambda: self._in_for(parent))
        return self.at(parent) if isinstance(parent, kir.LoopOp | tile.MapOp) else self.contract

    def _in_for(self, loop: kir.ForOp) -> Facts:
        facts = self.at(loop)
        start, stop, step = (self.exact(value, facts) for value in loop.bounds)
        return facts.adding([stop - start - 1]) if step.interval[0] >= 0 else facts

    def given(self, facts: Facts, condition: SSAValue, truth: bool, place: Place = None) -> Facts:
        """The facts, with what follows from a bool's value."""
        pending, seen = [(condition, truth, place)], set(facts.truths)
        while pending:
            value, truth, place = pending.pop()
            if (key := (value, place) if place else value) in seen:
                continue
            seen.add(key)
            op, found = value.owner, []
            if opposite := negated(value):
                pending.append((opposite, not truth, place))
            elif isinstance(op, kir.IfOp) and isinstance(value, OpResult):
                yes, no = (terminator(arm).operands[value.index] for arm in (op.then, op.otherwise))
                for taken, chosen, other in ((True, yes, no), (False, no, yes)):
                    if constant_of(other) is (not truth):
                        pending += [(chosen, truth, place), (op.condition, taken, None)]
            elif isinstance(op, kir.ScalarOp):
                name = op.row.name
                if name == ("and" if truth else "or"):
                    pending += [(operand, truth, place) for operand in reversed(op.operands)]
                elif (name in COMPARISONS or name in ("ne", "cast")) and dtype_of(op.operands[0]).is_integer:
                    sides = [self.exact(operand, facts, place) for operand in op.operands] + [Poly.of(0)]
                    found = _compared("ne" if name == "cast" else name, truth, facts, sides[0], sides[1])
            elif isinstance(op, Operation) and (moved := self.elements.source(op, place)):
                pending.append((moved[0], truth, moved[1]))
            facts = facts.adding(found, {key: truth})
        return facts


def _typed(poly: Poly, dtype: DType) -> Expr:
    """The host also evaluates it for launches in which no thread would, and then it may not fit."""
    fits = dtype is I64 and I64.min <= poly.interval[0] and poly.interval[1] <= I64.max
    return poly.expr() if fits else Expr("cast", (poly.expr(),), dtype)


def _compared(name: str, truth: bool, facts: Facts, a: Poly, b: Poly) -> list[Poly]:
    if name == "ne":
        name, truth = "eq", not truth
    claims = COMPARISONS[name](a, b)
    if name == "within" and not facts.prove(b):
        return []
    if truth:
        return claims
    # Some claim is false, and if all but one are known to be true, it is that one.
    doubtful = claims if len(claims) == 1 else [claim for claim in claims if not facts.prove(claim)]
    return [-doubtful[0] - 1] if len(doubtful) == 1 else []


def clauses_of(kernel: kir.KernelOp) -> list[Expr]:
    """The conditions that the contract requires."""
    return [c for op in kernel.body.ops if isinstance(op, kir.RequireOp) for c in _clauses(op.attribute.data)]


def _clauses(expr: Expr) -> list[Expr]:
    if expr.op == "select" and expr.args[2] == host.const(False, BOOL):
        return _clauses(expr.args[0]) + _clauses(expr.args[1])
    return [clause for side in expr.args for clause in _clauses(side)] if expr.op == "and" else [expr]


def _after_test(loop: kir.WhileOp) -> set[Operation]:
    return set(itertools.takewhile(lambda op: not isinstance(op, kir.ConditionOp), reversed(loop.body.ops)))


def _if_small(poly: Poly) -> Poly | None:
    terms = poly.terms
    small = len(terms) <= TERM_LIMIT and all(len(m) <= DEGREE_LIMIT and abs(c) >> 64 == 0 for m, c in terms.items())
    return poly if small else None

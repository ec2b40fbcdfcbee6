"""Remove the checks and masks that range analysis proves needless, for every launch or for those that meet a condition.

Needs structured kir with its contract. Leaves a `kir.assumed` wherever a condition on the launch would do.

    check (within (index position 0), (host shape(x, 0)))
        ->   check (or (assumed le(extent(0), shape(x, 0))), (within ..))
"""

from collections import defaultdict
from dataclasses import dataclass
from functools import reduce

from xdsl.ir import Operation, SSAValue

from ...core import host
from ...core.dtypes import BOOL
from ...core.host import Expr
from ...dialects import kir, tile
from ...dialects.kir.fold import negated
from ..analysis.elements import Place
from ..analysis.facts import PROVED, Facts, Proof, both, either
from ..analysis.polynomials import Poly
from ..analysis.ranges import COMPARISONS, Ranges
from ..base import KernelPass, walk
from ..prune import prune

CONDITION_LIMIT = 8
"""The conditions that a launch breaks pick its variant, so beyond this many they stand or fall together."""

_Question = tuple[SSAValue, Facts]
"""Whether a bool, or every element of a tile of them, is true where these facts hold."""


@dataclass(frozen=True)
class ElideChecks(KernelPass):
    name = "elide-checks"

    def run(self, kernel: kir.KernelOp) -> None:
        guards = [(op, guard) for op in walk(kernel) if (guard := _guard(op)) and not _is_tile_check(op.parent_op())]
        if not guards:
            return
        elider = _Elider(Ranges(kernel))
        questions = [(guard, elider.ranges.at(op)) for op, guard in guards]
        for question in questions:
            elider.examine(*question)
        elider.choose_conditions(kir.Builder.at_start(kernel.body, kernel.location))
        for (op, _), question in zip(guards, questions, strict=True):
            guard = elider.rewrite(*question, kir.Builder.before(op))
            if kir.constant_of(guard) is not True:
                op.operands[len(op.operands) - 1 if isinstance(op, kir.MemoryOp) else 0] = guard
            elif isinstance(op, kir.MemoryOp):
                op.operands = op.operands[:-1]
            else:
                kir.replace(op)
        prune(kernel)


def _guard(op: Operation) -> SSAValue | None:
    if isinstance(op, kir.MemoryOp):
        return op.mask
    return op.operands[0] if isinstance(op, kir.CheckOp) or _is_tile_check(op) else None


def _is_tile_check(op: Operation | None) -> bool:
    """A branch that does nothing if a test holds of every element, and otherwise finds the one to report."""
    if not isinstance(op, kir.IfOp) or op.results or not isinstance(op.condition.owner, tile.ItemOp):
        return False
    rest = [inner for inner in op.otherwise.ops if not isinstance(inner, kir.ValueOp | kir.YieldOp)]
    return len(op.then.ops) == len(rest) == 1 and isinstance(rest[0], kir.CheckOp)


class _Elider:
    def __init__(self, ranges: Ranges) -> None:
        self.ranges = ranges
        self.proofs: dict[_Question, list[Proof]] = {}
        self.conditions: dict[_Question, SSAValue] = {}
        self.rewritten: dict[tuple[SSAValue, object, Facts], SSAValue] = {}

    def examine(self, guard: SSAValue, facts: Facts) -> None:
        if (guard, facts) not in self.proofs:
            conjunction = kir.defined_by(guard, "and")
            self.proofs[guard, facts] = [] if conjunction else self.solve(guard, True, facts)
            for part in conjunction.operands if conjunction else ():
                self.examine(part, facts)

    def solve(self, value: SSAValue, truth: bool, facts: Facts, place: Place = None, depth: int = 4) -> list[Proof]:
        if facts.truths.get((value, place) if place else value, kir.constant_of(value)) is truth:
            return PROVED
        if opposite := negated(value):
            return self.solve(opposite, not truth, facts, place, depth)
        if not isinstance(op := value.owner, kir.ScalarOp):
            # Where all the bools that a tile op moves or combines have one value, so has the one that it gives.
            parts = self.ranges.elements.parts(op, place) if isinstance(op, Operation) else []
            return reduce(both, [self.solve(part, truth, facts, where, depth) for part, where in parts] or [[]])
        name = op.row.name
        if name in ("and", "or") and depth:
            is_enough, known = (name == "or") == truth, facts
            if is_enough and kir.is_tile(value):
                # What a mask leaves out is not checked, so the check may rely on the mask.
                known = self.ranges.given(facts, op.operands[1], not truth, place)
            first = self.solve(op.operands[0], truth, known, place, depth - 1)
            return (either if is_enough else both)(first, self.solve(op.operands[1], truth, facts, place, depth - 1))
        if name == "ne":
            name, truth = "eq", not truth
        if name not in COMPARISONS or not kir.dtype_of(op.operands[0]).is_integer:
            return []
        # An index that lies between 0 and a length has not wrapped.
        left = self.ranges.modular(op.operands[0], place) if name == "within" and truth else None
        claims = COMPARISONS[name](
            left or self.ranges.exact(op.operands[0], facts, place), self.ranges.exact(op.operands[1], facts, place)
        )
        if not truth:
            return reduce(either, (facts.proofs(-claim - 1) for claim in claims))
        found = PROVED
        for claim in reversed(claims):
            found = found and both(found, facts.proofs(claim))
        return found

    def choose_conditions(self, b: kir.Builder) -> None:
        pending = {question: proofs for question, proofs in self.proofs.items() if proofs and proofs != PROVED}
        by_place: dict[Facts, dict[_Question, list[Proof]]] = defaultdict(dict)
        for question, proofs in pending.items():
            by_place[question[1]][question] = proofs
        exprs = {question: expr for group in by_place.values() for question, expr in _conditions(group).items()}
        # The simplest conditions are the likeliest to hold, and so have most to lose by sharing.
        ranked = sorted(dict.fromkeys(exprs.values()), key=lambda expr: len(str(expr)))
        if len(ranked) > CONDITION_LIMIT:
            kept = ranked[: CONDITION_LIMIT - 1]
            excess = _conditions({question: pending[question] for question in exprs if exprs[question] not in kept})
            exprs |= dict.fromkeys(excess, _join("and", list(dict.fromkeys(excess.values()))))
        made = {
            expr: b.value(kir.AssumedOp, (), kir.value_type(BOOL), attribute=kir.ExprAttr(expr))
            for expr in dict.fromkeys(exprs.values())
        }
        self.conditions = {question: made[expr] for question, expr in exprs.items()}

    def rewrite(self, guard: SSAValue, facts: Facts, b: kir.Builder) -> SSAValue:
        key = guard, b.block, facts
        if key not in self.rewritten:
            made, lanes = guard, kir.lanes_of(guard)
            if self.proofs[guard, facts] == PROVED:
                made = b.const(True, BOOL, lanes)
            elif assumed := self.conditions.get((guard, facts)):
                made = b.scalar("or", b.spread(assumed, lanes), guard)
            elif conjunction := kir.defined_by(guard, "and"):
                parts = [self.rewrite(part, facts, b) for part in conjunction.operands]
                made = guard if parts == list(conjunction.operands) else b.scalar("and", *parts)
            self.rewritten[key] = made
        return self.rewritten[key]


def _conditions(group: dict[_Question, list[Proof]]) -> dict[_Question, Expr]:
    """Neighbouring accesses, such as x[i] and x[i + 1], share the condition of the one that reaches furthest."""
    strongest: dict[Poly, int] = {}
    for claim in (claim for proofs in group.values() for proof in proofs for claim in proof):
        slope = claim - claim.offset
        strongest[slope] = min(strongest.get(slope, claim.offset), claim.offset)

    def all_of(proof: Proof) -> Expr:
        slopes = {claim - claim.offset for claim in proof}
        return _join("and", sorted(((slope + strongest[slope]).condition() for slope in slopes), key=str))

    return {question: _join("or", list(map(all_of, proofs))) for question, proofs in group.items()}


def _join(op: str, conditions: list[Expr]) -> Expr:
    """As a balanced tree, since the host's Python nests only so far."""
    half = len(conditions) // 2
    return host.exact(op, _join(op, conditions[:half]), _join(op, conditions[half:])) if half else conditions[0]

"""Inequalities that hold at one place in a kernel, and what follows from them.

To show that a polynomial is not negative, its highest atom is eliminated against a fact or one of its own bounds, as
in Fourier and Motzkin's method, until intervals settle the matter. The search is sound, incomplete and bounded. When
only the host's atoms are left, the remainder is a condition on the launch under which the claim holds.
"""

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field

from .polynomials import Atom, Bound, Interval, Poly

STEP_LIMIT = 96
"""Eliminations to try for one claim. A count, not a time, so that every machine compiles the same code."""

HURRIED_STEP_LIMIT = 12
"""The same, once a claim has one proof, or once a kernel has had KERNEL_STEP_LIMIT."""

KERNEL_STEP_LIMIT = 3000

FACT_LIMIT, TRUTH_LIMIT = 48, 32
"""Only this many of the innermost facts, and of the conditions, are sure to be kept."""

PROOF_LIMIT = 3

PLAUSIBLE = 1 << 24
"""A condition with a larger number in it comes from the limits of a type, and no launch will meet it."""

Proof = frozenset[Poly]
"""Host polynomials that must not be negative. An empty one holds for every launch."""

PROVED: list[Proof] = [frozenset()]


@dataclass
class _Effort:
    steps: int = 0


@dataclass(frozen=True, eq=False)
class Facts:
    inequalities: tuple[Poly, ...] = ()
    """None is negative. The innermost come first."""
    truths: dict[Hashable, bool] = field(default_factory=dict)
    """The conditions that they come from."""
    effort: _Effort = field(default_factory=_Effort, repr=False)
    """Shared with all the facts that are made from these."""
    _proved: dict[Poly, bool] = field(default_factory=dict, repr=False)

    @classmethod
    def hurried(cls) -> "Facts":
        """For a caller that has another way if this one fails."""
        return cls(effort=_Effort(KERNEL_STEP_LIMIT))

    def adding(self, inequalities: Iterable[Poly], truths: dict[Hashable, bool] | None = None) -> "Facts":
        new = [poly.tightened() for poly in inequalities if poly.interval[0] < 0]
        kept = tuple(dict.fromkeys((*new, *self.inequalities)))[:FACT_LIMIT] if new else self.inequalities
        known = self.truths | truths if truths else self.truths
        if len(known) > 2 * TRUTH_LIMIT:
            known = dict(list(known.items())[-TRUTH_LIMIT:])
        return Facts(kept, known, self.effort)

    def contradict(self, other: "Facts") -> bool:
        return any(self.truths.get(condition, truth) != truth for condition, truth in other.truths.items())

    def prove(self, claim: Poly) -> bool:
        """Whether `claim >= 0` always."""
        if claim.interval[0] >= 0:
            return True
        if claim not in self._proved:
            self._proved[claim] = bool(_Search(claim, self.effort).solve(claim, self, False))
        return self._proved[claim]

    def prove_within(self, poly: Poly, interval: Interval) -> bool:
        (low, high), (least, most) = poly.interval, interval
        return (high <= most or self.prove(-poly + most)) and (low >= least or self.prove(poly - least))

    def interval(self, poly: Poly) -> Interval:
        """The polynomial's own, narrowed by the facts about just the same atoms."""
        low, high = poly.interval
        for fact in self.inequalities:
            if fact.atoms == poly.atoms:
                low, high = max(low, (poly - fact).interval[0]), min(high, (poly + fact).interval[1])
        return (low, high) if low <= high else poly.interval

    def proofs(self, claim: Poly) -> list[Proof]:
        """Conditions on the launch, any one of which makes `claim >= 0`."""
        return _Search(claim, self.effort).solve(claim, self, True)


def both(first: list[Proof], second: list[Proof]) -> list[Proof]:
    return either([], [a | b for a in first for b in second])


def either(first: list[Proof], second: list[Proof]) -> list[Proof]:
    found = list(first)
    for proof in second:
        if not any(_implies(proof, other) for other in found):
            found = [*(other for other in found if not _implies(other, proof)), proof]
    return found[:PROOF_LIMIT]


def _implies(strong: Proof, weak: Proof) -> bool:
    return all(any((claim - given).interval[0] >= 0 for given in strong) for claim in weak)


class _Search:
    def __init__(self, goal: Poly, effort: _Effort) -> None:
        self.goal = goal
        self.steps = STEP_LIMIT if effort.steps < KERNEL_STEP_LIMIT else HURRIED_STEP_LIMIT
        self.spent: set[int] = set()
        """The facts that the present line of argument has used, by id."""

    def solve(self, claim: Poly, facts: Facts, conditional: bool) -> list[Proof]:
        low, high = claim.interval
        if low >= 0:
            return PROVED
        if high < 0 or self.steps <= 0:
            return []
        self.steps -= 1
        facts.effort.steps += 1
        is_goal, claim = claim is self.goal, claim.tightened()
        atom, found = max(claim.atoms), []
        if conditional and atom.expr:
            conditional = False
            if all(abs(coefficient) <= PLAUSIBLE for coefficient in claim.terms.values()):
                found = [frozenset([claim])]
        for proofs in self.eliminate(claim, atom, facts, conditional):
            if proofs == PROVED:
                return PROVED
            if (found := either(found, proofs)) and is_goal:
                self.steps = min(self.steps, HURRIED_STEP_LIMIT)
        return found

    def eliminate(self, claim: Poly, atom: Atom, facts: Facts, conditional: bool) -> Iterator[list[Proof]]:
        factor, rest = claim.split(atom)
        sign = 0
        if atom not in factor.atoms:
            sign = 1 if self.solve(factor, facts, False) else -1 if self.solve(-factor, facts, False) else 0
        known = [Bound(fact) for fact in facts.inequalities if atom in fact.atoms]
        # A fact about a higher atom leads away from the answer more often than not, so it goes last.
        higher = [bound for bound in known if max(bound.poly.atoms) > atom]
        for bound in (*(bound for bound in known if max(bound.poly.atoms) == atom), *atom.bounds):
            yield self.cancel(claim, atom, factor, sign, bound, facts, conditional)
        if atom.cases and atom not in factor.atoms:
            yield self.split_cases(atom, factor, rest, facts, conditional)
        worst = factor * atom.interval[sign < 0] if sign else Poly.of((claim - rest).interval[0])
        yield self.solve(rest + worst, facts, conditional)
        for bound in higher:
            yield self.cancel(claim, atom, factor, sign, bound, facts, conditional)

    def cancel(
        self, claim: Poly, atom: Atom, factor: Poly, sign: int, bound: Bound, facts: Facts, conditional: bool
    ) -> list[Proof]:
        """Subtract the multiple of a bound that leaves the claim free of the atom."""
        if id(bound.poly) in self.spent:
            return []
        weight, premises = bound.poly.split(atom)[0], [bound.premise] if bound.premise else []
        if weight == factor:
            remainder = claim - bound.poly
        elif sign and atom not in weight.atoms and (scale := weight * sign).interval[1] > 0:
            # For integers, scale * claim > -scale already gives claim >= 0.
            remainder = claim * scale - bound.poly * (factor * sign) + scale - 1
            premises.append(scale - 1)
        else:
            return []
        self.spent.add(id(bound.poly))
        found = self.solve(remainder, facts, conditional)
        for premise in dict.fromkeys(premises):
            found = found and both(found, self.solve(premise, facts, conditional))
        self.spent.remove(id(bound.poly))
        return found

    def split_cases(self, atom: Atom, factor: Poly, rest: Poly, facts: Facts, conditional: bool) -> list[Proof]:
        found = PROVED
        for case in atom.cases:
            if found and not facts.contradict(case.facts):
                inner = facts.adding(case.facts.inequalities, case.facts.truths)
                found = both(found, self.solve(factor * case.value + rest, inner, conditional))
        return found

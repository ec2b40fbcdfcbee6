"""Asks z3 whether any of the pairs that are left can meet, and what of the launch it needs in order to say no."""

import itertools
from collections.abc import Iterable, Sequence
from typing import Any

import z3

from ....core.host import Expr
from ...analysis.polynomials import Poly
from .claims import claim_facts
from .conditions import Guesser
from .formula import SIDES, Formula, joined
from .hosting import as_expr
from .launches import ids_in
from .lemmas import add_lemmas
from .questions import Assignment, Pair, Suspect
from .symbols import Scope, symbols
from .trace import Trace

RESOURCE_LIMIT = 200_000
"""z3's own count of steps for one query. Unlike a time, it gives the same verdict on every machine."""


def new_context() -> Any:
    """One for each proof, since z3's search depends on what its context has seen."""
    return z3.Context()


class Solver:
    def __init__(self, context: Any, trace: Trace, pairs: Sequence[Pair], one_block: bool) -> None:
        self._trace, self._context = trace, context
        self._formula = formula = Formula(trace.terms, Scope.BLOCK if one_block else Scope.LAUNCH)
        launch = trace.launch
        same_block = formula.agree(launch.outer, launch.outer)
        formula.state(f"(not (and {same_block} {formula.agree(launch.inner, launch.inner)}))")
        self._meetings = {}
        for pair in pairs:
            a, b = pair
            guards = formula.holds(a.guard, SIDES[0]), formula.holds(b.guard, SIDES[1])
            together = "false" if a.tiled and b.tiled else formula.agree([a.phase], [b.phase])
            unordered = f"(=> {same_block} {together})"
            self._meetings[formula.flag(joined("and", [*guards, formula.agree(a.index, b.index), unordered]))] = pair
        formula.state(joined("or", self._meetings))
        for clause in launch.contract():
            formula.state(formula.holds(clause, SIDES[0]))
        formula.complete()
        self._relate_rounds(same_block)
        for condition, fact in claim_facts(trace, formula, same_block):
            if trace.terms.assume(condition):
                formula.state(fact)
        for condition in trace.terms.assumed:
            formula.state(formula.holds(condition, SIDES[0]))
        add_lemmas(formula, (sides for a, b in pairs for sides in zip(a.index, b.index, strict=True)))
        self._z3 = z3.SimpleSolver(ctx=context)
        self._z3.set("rlimit", RESOURCE_LIMIT)
        self._outcome = self._check([])

    def _relate_rounds(self, same_block: str) -> None:
        """A later round starts after the barriers of an earlier one."""
        formula = self._formula
        for clock, sides in itertools.product(self._trace.clocks, itertools.permutations(SIDES)):
            if all(formula.uses(symbol, side) for symbol in symbols(clock.start) for side in SIDES):
                early, late = sides
                rounds = [formula.integer(clock.round, side) for side in sides]
                premises = [same_block, formula.agree(clock.outer, clock.outer), "(< {} {})".format(*rounds)]
                end = formula.integer(clock.start + clock.count - (clock.round + 1) * clock.least, early)
                start = formula.integer(clock.start - clock.round * clock.least, late)
                formula.state(
                    f"(=> {joined('and', [*premises, formula.holds(clock.running, early)])} (<= {end} {start}))"
                )

    def _check(self, flags: Iterable[str]) -> Any:
        if text := self._formula.flush():
            self._z3.from_string(text)
        return self._z3.check(*(z3.Bool(flag, self._context) for flag in flags))

    def conditions(self, guessing: bool) -> list[Expr] | None:
        """Conditions, true of the example, under which no pair meets. None if there are none to be found."""
        needed = [] if self._outcome == z3.unsat else self._guess() if guessing and self._outcome == z3.sat else None
        return None if needed is None else list(map(as_expr, needed))

    def _guess(self) -> list[Poly] | None:
        formula, flags = self._formula, dict[str, Poly]()
        guesser = Guesser(self._trace.terms, formula, self._trace.example)
        for guesses in (guesser.usual(), guesser.further()):
            # A guess about a heavy term may be too heavy for the host to test.
            testable = [one for one in dict.fromkeys(guesses) if one.atoms and one.is_hosted]
            flags |= {formula.flag(formula.holds(one, SIDES[0])): one for one in testable}
            if (outcome := self._check(flags)) != z3.sat:
                return [flags[flag] for flag in self._fewest(list(flags))] if outcome == z3.unsat else None
        return None

    def _fewest(self, flags: list[str]) -> list[str]:
        def in_core(candidates: list[str]) -> list[str]:
            core = {flag.decl().name() for flag in self._z3.unsat_core()}
            return [flag for flag in candidates if flag in core]

        needed = in_core(flags)
        self._z3.set("rlimit", RESOURCE_LIMIT // 20)
        for flag in needed[::-1]:
            rest = [other for other in needed if other != flag]
            if rest and flag in needed and self._check(rest) == z3.unsat:
                needed = in_core(rest)
        return needed

    def suspect(self) -> Suspect:
        """After a failure. Only a pinned trace's model is of the launch in hand."""
        if self._outcome != z3.sat or not self._trace.pinned:
            return Suspect(next(iter(self._meetings.values())))
        model, formula = self._z3.model(), self._formula
        pair = next(
            pair for flag, pair in self._meetings.items() if z3.is_true(model.eval(z3.Bool(flag, self._context)))
        )
        sources = [
            *ids_in(self._trace.launch.outer),
            *{symbol for symbol, _ in formula.names if symbol.kind in ("id", "round")},
        ]

        def assignment(side: int) -> Assignment:
            names = {symbol: formula.symbol(symbol, side) for symbol in sources if formula.uses(symbol, side)}
            return {
                s: model.eval(z3.Int(name, self._context), model_completion=True).as_long() for s, name in names.items()
            }

        return Suspect(pair, (assignment(SIDES[0]), assignment(SIDES[1])))

"""Everything short of the solver, from the cheapest to the dearest. What it cannot settle comes out as pairs."""

import contextlib
import dataclasses
import itertools
import math
from collections.abc import Hashable, Iterator, Sequence

from xdsl.ir import SSAValue

from ...analysis.polynomials import Poly, hull
from .launches import ids_in
from .listing import Listing, TooLargeError
from .questions import Pair, Question, Suspect, questions
from .rules import Rules
from .symbols import ONE, Scope, conjuncts
from .tables import Tables
from .trace import Access, Trace

TABLE_LIMITS = {False: 1 << 14, True: 1 << 20}
"""The most entries in a table, by whether the trace is pinned."""

FEW = 4
"""Accesses that are quicker to take pair by pair."""

MANY = 8
"""More kinds of access than this are first tried all as one."""

RULE_LIMIT, LOOK_LIMIT = 50_000, 64
"""The most pairs of one question to put to the rules, and to look up in a listing."""


class Sieve:
    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        inner, outer = ids_in(trace.launch.inner), ids_in(trace.launch.outer)
        self._block, self._launch = (Tables(ids, TABLE_LIMITS[trace.pinned]) for ids in (inner, inner + outer))
        self._clean: set[Hashable] = set()
        """The outlines of the questions that a listing has settled. Unrolled loops ask the same ones again."""

    def sift(self, memory: SSAValue) -> Iterator[Suspect]:
        for question in questions(self.trace, memory):
            rules, listing = Rules(self.trace, question), None
            if len(question.accesses) < FEW and all(map(rules.part_by_sizes, _pairs(question, question.accesses))):
                continue
            if question.same_block:
                question, listing = self._narrowed(self._block, question)
            left = self._by_rules(rules, question)
            if (first := next(left, None)) is None:
                continue
            if self._launch.threads > self._block.threads:
                question, whole = self._narrowed(self._launch, question)
                listing = whole or listing
            suspects = set(question.accesses)
            pairs = filter(suspects.issuperset, itertools.chain([first], left)) if suspects else ()
            for number, pair in enumerate(pairs):
                if listing is None or number >= LOOK_LIMIT:
                    yield Suspect(pair)
                elif threads := listing.meeting(pair):
                    yield Suspect(pair, threads)

    def _narrowed(self, tables: Tables, question: Question) -> tuple[Question, Listing | None]:
        """The question about just those accesses that a listing finds fault with."""
        if tables.threads <= tables.limit:
            outline = tables, question.same_block, *map(tables.outline, question.accesses)
            with contextlib.suppress(TooLargeError):
                listing = None if outline in self._clean else Listing(tables, question)
                if not (suspects := listing.suspects() if listing else []):
                    self._clean.add(outline)
                return dataclasses.replace(question, accesses=suspects), listing
        return question, None

    def _by_rules(self, rules: Rules, question: Question) -> Iterator[Pair]:
        """Unrolled code has many accesses that differ only in their offsets, and those are first tried as one."""
        families: dict[Hashable, list[Access]] = {}
        for access in question.accesses:
            shape = tuple(axis - axis.offset for axis in (*access.index, access.phase))
            families.setdefault((shape, access.fence), []).append(access)
        if len(families) > MANY and rules.part_by_sizes((whole := self._common(question.accesses), whole)):
            return
        groups = [(self._merged(members), members) for members in families.values()]
        tries = itertools.count()
        alone = ((group, group) for group in groups)
        for (mine, members), (theirs, others) in itertools.chain(alone, itertools.combinations(groups, 2)):
            is_many = len(members) * len(others) > 1 and next(tries) < RULE_LIMIT
            if question.may_race((mine, theirs)) and not (is_many and rules.part((mine, theirs))):
                across = filter(question.may_race, itertools.product(members, others))
                for pair in _pairs(question, members) if members is others else across:
                    if next(tries) >= RULE_LIMIT or not rules.part(pair):
                        yield pair

    def _common(self, accesses: Sequence[Access]) -> Access:
        """An access that may be anywhere along the axes on which these differ, as they do within a thread's own row."""

        def either(*polys: Poly) -> Poly:
            if len(set(polys)) == 1:
                return polys[0]
            interval = hull(*(poly.interval for poly in polys))
            return self.trace.terms.make("unknown", interval, key=object(), scope=Scope.THREAD)

        index, phase = tuple(map(either, *(one.index for one in accesses))), either(*(one.phase for one in accesses))
        return dataclasses.replace(accesses[0], index=index, phase=phase, guard=ONE, fence=None)

    def _merged(self, members: Sequence[Access]) -> Access:
        """An access that can do whatever any of them does."""
        first, terms = members[0], self.trace.terms
        if len(members) == 1:
            return first

        def spread(polys: Sequence[Poly]) -> Poly:
            offsets = [poly.offset for poly in polys]
            step = math.gcd(*(offset - offsets[0] for offset in offsets))
            choices = (0, (max(offsets) - min(offsets)) // max(step, 1))
            choice = terms.make("unknown", choices, key=object(), scope=Scope.THREAD)
            return polys[0] + (min(offsets) - offsets[0]) + choice * step

        common = frozenset(conjuncts(first.guard)).intersection(*(conjuncts(one.guard) for one in members))
        return dataclasses.replace(
            first,
            index=tuple(map(spread, zip(*(one.index for one in members), strict=True))),
            guard=terms.all(*(part for part in conjuncts(first.guard) if part in common)),
            phase=spread([one.phase for one in members]),
            writes=any(one.writes for one in members),
            atomic=all(one.atomic for one in members),
            tiled=all(one.tiled for one in members),
        )


def _pairs(question: Question, accesses: Sequence[Access]) -> Iterator[Pair]:
    """Each access with itself first."""
    alone = zip(accesses, accesses, strict=True)
    return filter(question.may_race, itertools.chain(alone, itertools.combinations(accesses, 2)))

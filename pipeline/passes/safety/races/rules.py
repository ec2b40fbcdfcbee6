"""Settles pairs by their indexes alone: terms that cancel, a common divisor, and a span that is under a stride.

To meet, two threads must agree on each axis, and on the phase if they are of one block. The rules take those equations
apart until they cannot hold, or until they make the two threads one.
"""

import dataclasses
import functools
import itertools
import math
from collections.abc import Hashable, Iterable, Iterator, Sequence

from ...analysis.facts import PLAUSIBLE, Facts
from ...analysis.polynomials import Monomial, Poly, interval_of
from .questions import Pair, Question
from .symbols import Symbol, conjuncts, inequalities, multiples, negation, only_symbol, sources_of, symbols
from .trace import Access, Trace

Equation = tuple[Poly, Poly]
"""The first thread's side, and the second's."""

SPLIT_LIMIT = 64
"""Strides to try for one question."""


class Rules:
    def __init__(self, trace: Trace, question: Question) -> None:
        self._trace, self._question, self._splits = trace, question, 0
        self._shapes: dict[Access, tuple[int, tuple[int, ...]]] = {}
        self._numbers: dict[tuple[Poly, ...], int] = {}
        self._known: dict[Hashable, bool] = {}
        self._facts: dict[Poly, Facts] = {}
        self._fenced: dict[Access, Access] = {}
        self._divided = functools.cache(_divided)

    def part_by_sizes(self, pair: Pair) -> bool:
        """From the coefficients and the intervals alone."""
        if (pair[0].fence or pair[1].fence) and self.part_by_sizes((self._loosened(pair[0]), self._loosened(pair[1]))):
            return True
        (first, offsets), (second, others) = map(self._shape, pair)
        key = first, second, *(a - b for a, b in zip(offsets, others, strict=True))
        if key not in self._known:
            self._known[key] = not self._open_ids(pair, guarded=False)
        return self._known[key]

    def part(self, pair: Pair) -> bool:
        if self.part_by_sizes(pair) or not (ids := self._open_ids(pair, guarded=True)):
            return True
        if self._question.same_block:
            return False
        # Accesses that take no notice of some axes need them to be of length 1.
        terms, lengths = self._trace.terms, [self._trace.launch.extents[symbol.key] for symbol in sorted(ids)]
        single = terms.all(*(terms.eq(length - 1) for length in lengths))
        is_blind = pair[0] is pair[1] and not ids & sources_of(*pair[0].index, pair[0].guard)
        return terms.assume(single) if is_blind else terms.assumptions.get(single, False)

    def _loosened(self, access: Access) -> Access:
        if access.fence and access not in self._fenced:
            self._fenced[access] = dataclasses.replace(access, index=access.fence, fence=None)
        return self._fenced.get(access, access)

    def _axes(self, access: Access) -> tuple[Poly, ...]:
        return (*access.index, access.phase) if self._question.same_block else access.index

    def _shape(self, access: Access) -> tuple[int, tuple[int, ...]]:
        """Unrolled code has many accesses that differ only in their offsets."""
        if access not in self._shapes:
            axes = self._axes(access)
            number = self._numbers.setdefault(tuple(axis - axis.offset for axis in axes), len(self._numbers))
            self._shapes[access] = number, tuple(axis.offset for axis in axes)
        return self._shapes[access]

    def _open_ids(self, pair: Pair, guarded: bool) -> set[Symbol]:
        """The ids in which two threads may still differ when they meet. If there are none, they never do."""
        equations: list[Equation] = list(zip(*map(self._axes, pair), strict=True))
        mine, theirs = (conjuncts(access.guard) if guarded else () for access in pair)
        # Guards such as `thread_idx.x == 0` are equations too.
        for part in mine:
            if (symbol := only_symbol(part)) and symbol.kind == "eq" and part in theirs:
                equations.append((symbol.args[0], symbol.args[0]))
        # Two threads cannot agree on what holds for just one, such as that a double buffer's round is odd.
        opposed = [part for part in mine if negation(part) in theirs]
        equal, tried = _Agreement(self._question), set[Equation]()
        while ids := {symbol for symbol in self._question.ids if not equal.on((symbol,))}:
            known = len(equal.monomials)
            if not all(equal.learn(*equation) for equation in equations):
                return set()
            if any(all(map(equal.on, part.terms)) for part in opposed):
                return set()
            if len(equal.monomials) == known and not (guarded and self._split_one(equations, tried, equal, pair)):
                break
        return ids

    def _split_one(self, equations: list[Equation], tried: set[Equation], equal: "_Agreement", pair: Pair) -> bool:
        """If both sides are `stride * high + low`, with both lows in one window of that width, the parts are equal."""
        for place, whole in enumerate(equations):
            a, b = shorter = equal.cancelled(*whole)
            if a == b and (symbol := only_symbol(a - a.offset)) and symbol.kind == "name":
                equations[place] = symbol.args[0], symbol.args[0]
                return True
            # Minus a remainder by two splits into itself and that remainder, which would go on for ever.
            if self._splits < SPLIT_LIMIT and whole not in tried and (parts := self._split_at_remainder(whole, equal)):
                self._splits += 1
                tried.add(whole)
                equations[place : place + 1] = parts
                return True
            for stride, highs, lows in self._splits_of(dict.fromkeys([shorter, whole]), equal):
                if self._splits >= SPLIT_LIMIT:
                    return False
                if (key := (lows[0] - stride, lows[1])) not in tried:
                    self._splits += 1
                    tried.add(key)
                    if self._within(lows, stride, pair):
                        equations[place : place + 1] = [highs, lows]
                        return True
        return False

    def _split_at_remainder(self, whole: Equation, equal: "_Agreement") -> list[Equation] | None:
        """The low part may be `i % w`, whose terms have merged with those of `i // w` in the high one."""
        moduli, atoms = self._trace.terms.moduli, whole[0].atoms & whole[1].atoms
        # A remainder with more terms may hold one with fewer, and a split there would cut it apart.
        for rest in sorted((rest for rest in moduli if rest.atoms <= atoms), key=lambda rest: -len(rest.terms)):
            if len((width := moduli[rest]).terms) == 1 and all(map(equal.on, width.terms)):
                a, b = equal.cancelled(whole[0] - rest, whole[1] - rest)
                high, other = multiples(a, width), multiples(b, width)
                if (high.terms or other.terms) and (a, b) == (high * width, other * width):
                    return [(high, other), (rest, rest)]
        return None

    def _splits_of(self, forms: Iterable[Equation], equal: "_Agreement") -> Iterator[tuple[Poly, Equation, Equation]]:
        for a, b in forms:
            has_quotient = any(symbol.kind == "div" for symbol in symbols(a) | symbols(b))
            for stride, keep_remainders in itertools.product(self._strides(a, b, equal), {False, has_quotient}):
                (high, low), (other_high, other_low) = (self._divided(side, stride, keep_remainders) for side in (a, b))
                if (high.terms or other_high.terms) and (stride.atoms or low.atoms or other_low.atoms):
                    yield stride, (high, other_high), (low, other_low)

    def _strides(self, a: Poly, b: Poly, equal: "_Agreement") -> Iterator[Poly]:
        """What multiplies each term that may differ, the largest first."""
        found = {
            (tuple(atom for atom in monomial if equal.on((atom,))), abs(coefficient))
            for side in (a, b)
            for monomial, coefficient in side.terms.items()
            if not all(equal.on((atom,)) for atom in monomial)
        }
        for factors, size in sorted(found, key=lambda stride: (-len(stride[0]), -stride[1], stride[0])):
            if factors or size > 1:
                yield Poly({factors: size})
            if len(factors) > 1 or (factors and size > 1):
                yield from (Poly({(factor,): 1}) for factor in factors)

    def _within(self, lows: Sequence[Poly], stride: Poly, pair: Pair) -> bool:
        facts, terms = [self._guarded(access) for access in pair], self._trace.terms
        start = min(max(f.interval(low)[0], terms.interval(low)[0]) for low, f in zip(lows, facts, strict=True))
        if not stride.atoms and not any(symbol.args for low in lows for symbol in symbols(low)):
            end = max(min(f.interval(low)[1], terms.interval(low)[1]) for low, f in zip(lows, facts, strict=True))
            return end - start < stride.offset
        if start < 0 and all(f.prove(low) for low, f in zip(lows, facts, strict=True)):
            start = 0
        elif start < -PLAUSIBLE:
            return False
        claims = dict.fromkeys((stride - 1 - low + start, f) for low, f in zip(lows, facts, strict=True))
        if all(f.prove(claim) for claim, f in claims):
            return True
        # What a thread's own access needs of the launch, such as a row no longer than its stride.
        if pair[0] is not pair[1] or not stride.atoms or self._question.same_block:
            return all(
                any(all(terms.assumptions.get(terms.ge(c)) for c in p) for p in f.proofs(claim)) for claim, f in claims
            )
        ((claim, known),) = claims
        return any(terms.assume(terms.all(*map(terms.ge, proof))) for proof in known.proofs(claim))

    def _guarded(self, access: Access) -> Facts:
        if access.guard not in self._facts:
            given = (*self._trace.terms.assumed, *self._trace.launch.contract(), access.guard)
            self._facts[access.guard] = Facts.hurried().adding(poly for one in given for poly in inequalities(one))
        return self._facts[access.guard]


def _divided(poly: Poly, stride: Poly, keep_remainders: bool) -> tuple[Poly, Poly]:
    """`(high, low)`. With `keep_remainders`, a quotient stays with its dividend, as in `i - i // w * w`."""
    quotient = multiples(poly, stride)
    for monomial in quotient.terms if keep_remainders else ():
        if (symbol := only_symbol(Poly({monomial: 1}))) and symbol.kind == "div":
            quotient += symbol
    return quotient, poly - quotient * stride


class _Agreement:
    """The monomials on which the two threads are known to agree."""

    def __init__(self, question: Question) -> None:
        self._shared = question.shared
        self.monomials: set[Monomial] = set()
        self._derived: dict[tuple[Symbol, int], bool] = {}

    def on(self, monomial: Monomial) -> bool:
        return monomial in self.monomials or all(map(self._on_symbol, monomial))  # type: ignore[arg-type]

    def _on_symbol(self, symbol: Symbol) -> bool:
        if symbol.scope <= self._shared or (symbol,) in self.monomials:
            return True
        if not self.monomials or symbol.private or not symbol.args:
            return False
        if (key := (symbol, len(self.monomials))) not in self._derived:
            self._derived[key] = all(self.on(monomial) for arg in symbol.args for monomial in arg.terms)
        return self._derived[key]

    def cancelled(self, a: Poly, b: Poly) -> Equation:
        common = Poly({m: c for m, c in a.terms.items() if m and b.terms.get(m) == c and self.on(m)})
        return (a - common, b - common) if common.terms else (a, b)

    def learn(self, a: Poly, b: Poly) -> bool:
        """False if the sides cannot be equal."""
        differences, divisor = [], 0
        low = high = offset = a.offset - b.offset
        for monomial in filter(None, a.terms | b.terms):
            mine, theirs = a.terms.get(monomial, 0), b.terms.get(monomial, 0)
            least, most = interval_of(monomial)
            is_equal = self.on(monomial)
            if mine == theirs and not is_equal:
                differences.append((abs(mine), most - least, monomial))
            for coefficient in [mine - theirs] if is_equal or mine == theirs else [mine, -theirs]:
                low += min(coefficient * least, coefficient * most)
                high += max(coefficient * least, coefficient * most)
                divisor = math.gcd(divisor, coefficient)
        reach = sum(size * span for size, span, _ in differences)
        divisor = math.gcd(divisor, *(size for size, _, _ in differences))
        if low > reach or high < -reach or (divisor and offset % divisor):
            return False
        for size, span, monomial in sorted(differences, reverse=True):
            reach -= size * span
            if size <= reach + max(-low, high):
                break
            self.monomials.add(monomial)
        return True

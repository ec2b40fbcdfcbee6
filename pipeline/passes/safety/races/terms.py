"""Exact arithmetic on one thread's integers, as polynomials over symbols. Equal operations are one symbol."""

import math
from collections.abc import Callable, Hashable, Mapping
from functools import reduce
from typing import Any, cast

from ....core import host
from ....core.dtypes import DType
from ....core.host import Expr
from ...analysis.facts import Facts
from ...analysis.polynomials import Bound, Case, Interval, Poly, hull
from .hosting import as_expr, expression_of
from .symbols import (
    ONE,
    ZERO,
    Function,
    Scope,
    Symbol,
    conjuncts,
    inequalities,
    multiples,
    negation,
    only_symbol,
    scope_of,
    sources_of,
    symbols,
)

TERM_LIMIT, DEGREE_LIMIT = 16, 4
"""A larger factor gets a name before it is multiplied out."""

WEIGHT_LIMIT = 128
"""The host is asked to compute nothing larger."""


_SOURCES = ("id", "round", "unknown")
_HOST_RANKS = -(1 << 30)


class Terms:
    def __init__(self, is_true: Callable[[Expr], bool]) -> None:
        """`is_true` tests a condition on the example launch."""
        self._count, self._is_true = 0, is_true
        self._made: dict[Hashable, Poly] = {}
        self._tight: dict[Poly, Interval] = {}
        self.moduli: dict[Poly, Poly] = {}
        """What each remainder is less than."""
        self.powers: set[Symbol] = set()
        """Symbols that are powers of two."""
        self.assumptions: dict[Poly, bool] = {}
        """Conditions on the launch that were considered, and whether each was taken to hold."""

    def assume(self, condition: Poly) -> bool:
        """Take it to hold, if it does of the example. This is for what nearly every launch meets."""
        if not condition.atoms:
            return bool(condition.terms)
        if condition not in self.assumptions:
            self.assumptions[condition] = condition.is_hosted and self._is_true(as_expr(condition))
        return self.assumptions[condition]

    @property
    def assumed(self) -> list[Poly]:
        return [condition for condition, holds in self.assumptions.items() if holds]

    def symbol(
        self, kind: str, interval: Interval, args: tuple[Poly, ...] = (), key: Any = None, scope: Scope = Scope.LAUNCH
    ) -> Symbol:
        inner = {symbol for arg in args for symbol in symbols(arg)}
        sources, is_source = frozenset().union(*(symbol.sources for symbol in inner)), kind in _SOURCES
        self._count += 1
        made = Symbol(self._count if sources or is_source else self._count + _HOST_RANKS, interval)
        made.kind, made.args, made.key, made.facts, made.most = kind, args, key, [], None
        made.scope, made.private = max(scope, scope_of(inner)), scope is Scope.THREAD
        made.sources = sources | {made} if is_source else sources
        made.weight = 1 + sum(symbol.weight * len(arg.terms) for arg in args for symbol in symbols(arg))
        if not made.sources and made.weight <= WEIGHT_LIMIT:
            made.expr = expression_of(made)
        if kind == "name":
            made.bounds = [Bound(args[0] - made), Bound(-args[0] + made)]
        elif kind == "when":
            sides = (args[1], args[0]), (ZERO, negation(args[0]))
            made.cases = [Case(value, Facts(tuple(inequalities(condition)))) for value, condition in sides]
        elif kind == "div":
            rest, positive = args[0] - args[1] * made, args[1] - 1
            made.bounds = [Bound(rest, positive), Bound(positive - rest, positive)]
        return made

    def make(
        self, kind: str, interval: Interval, args: tuple[Poly, ...] = (), key: Any = None, scope: Scope = Scope.LAUNCH
    ) -> Poly:
        if interval[0] == interval[1]:
            return Poly.of(interval[0])
        if (found := self._made.get((kind, args, key))) is None:
            found = self._made[kind, args, key] = Poly.of(self.symbol(kind, interval, args, key, scope))
        return found

    # Intervals

    def interval(self, poly: Poly) -> Interval:
        return self._tight.get(poly) or poly.interval

    def narrowed(self, poly: Poly, low: int, high: int) -> Poly:
        """Note bounds that hold in round 0 of a loop, whether or not it runs, and in every round that does."""
        least, most = self.interval(poly)
        if low > least or high < most:
            self._tight[poly] = max(low, least), min(high, most)
        return poly

    def fits(self, poly: Poly, low: int, high: int) -> bool:
        least, most = self.interval(poly)
        return low <= least and most <= high

    # Arithmetic

    def add(self, a: Poly, b: Poly, sign: int = 1) -> Poly:
        total = a.plus(b, sign)
        if a in self._tight or b in self._tight:
            (low, high), (least, most) = self.interval(a), self.interval(b)
            self.narrowed(total, *((low + least, high + most) if sign > 0 else (low - most, high - least)))
        return total

    def sub(self, a: Poly, b: Poly) -> Poly:
        return self.add(a, b, -1)

    def mul(self, a: Poly, b: Poly) -> Poly:
        corners = [x * y for x in self.interval(a) for y in self.interval(b)]
        if a.atoms and b.atoms:
            a, b = sorted((a, b), key=lambda side: (-scope_of(side.atoms), -len(side.terms)))
            # Lemmas about products need the shared factor to be one symbol.
            b = self.name(b) if len(b.terms) > 1 or max(map(len, b.terms)) >= DEGREE_LIMIT else b
            a = self.name(a) if len(a.terms) > TERM_LIMIT or max(map(len, a.terms)) >= DEGREE_LIMIT else a
        return self.narrowed(a * b, min(corners), max(corners))

    def name(self, poly: Poly) -> Poly:
        return poly if poly.constant is not None else self.make("name", self.interval(poly), (poly,))

    def _divisor(self, poly: Poly) -> Poly:
        if poly.atoms and self.interval(poly)[0] <= 0 and poly.is_hosted and self.assume(self.ge(poly - 1)):
            self.narrowed(poly, 1, self.interval(poly)[1])
        return self.name(poly) if len(poly.terms) > 1 else poly

    def div(self, a: Poly, b: Poly) -> Poly:
        """Rounded down, and 0 if `b` is."""
        (low, high), b = self.interval(a), self._divisor(b)
        size = b.constant
        if not a.terms:
            return ZERO
        if size is None:
            least, most = self.interval(b)
            reach = max(-low, high)
            interval = (0, high // max(least, 1)) if low >= 0 and least >= 0 else (-reach, reach)
            if least > 0 and (whole := multiples(a, b)).terms:
                return self.narrowed(self.add(whole, self.div(a - whole * b, b)), *interval)
            return self.make("div", interval, (a, b))
        if size <= 0:
            return self.div(self.sub(ZERO, a), -b) if size else ZERO
        if low // size == high // size:
            return Poly.of(low // size)
        whole = Poly({m: c // size for m, c in a.terms.items() if c // size and (c % size == 0 or not m)})
        rest = self.sub(a, whole * size)
        least, most = self.interval(rest)
        return self.narrowed(
            whole + self.make("div", (least // size, most // size), (rest, b)), low // size, high // size
        )

    def mod(self, a: Poly, b: Poly) -> Poly:
        b = self._divisor(b)
        (low, high), (least, most) = self.interval(a), self.interval(b)
        rest = a - self.div(a, b) * b
        if least > 0:
            self.moduli[rest] = b
            return self.narrowed(rest, 0, min(most - 1, high) if low >= 0 else most - 1)
        chosen = self.select(self.eq(b), ZERO, rest)
        return self.narrowed(chosen, min(least + 1, 0), max(min(most - 1, high) if low >= 0 else most - 1, 0))

    def wrap(self, poly: Poly, dtype: DType) -> Poly:
        if self.fits(poly, dtype.min, dtype.max):
            return poly
        can_fit = poly.atoms and (dtype.is_signed or self.interval(poly)[0] >= 0)
        if can_fit and self.assume(self.ge(-self.magnitude(poly) + dtype.max)):
            return self.narrowed(poly, -dtype.max, dtype.max)
        if poly.atoms and dtype.bits == 64 and not self.fits(poly, -(1 << 65), 1 << 65):
            # No proof rests on how this wraps, and the exact quotient would only slow the solver down.
            inside = self.all(self.ge(poly - dtype.min), self.ge(-poly + dtype.max))
            wrapped = self.make("unknown", (dtype.min, dtype.max), (poly,), dtype)
            return self.narrowed(self.select(inside, poly, wrapped), dtype.min, dtype.max)
        shifted, size = self.sub(poly, Poly.of(dtype.min)), Poly.of(1 << dtype.bits)
        return self.add(self.mod(shifted, size), Poly.of(dtype.min))

    def bits(self, a: Poly, b: Poly) -> Poly:
        """`a & b`, in two's complement of any width."""
        if a.constant is not None:
            a, b = b, a
        if (mask := b.constant) is not None:
            if a.constant is not None:
                return Poly.of(a.constant & mask)
            if mask >= 0 and mask & (mask + 1) == 0:
                return self.mod(a, b + 1)
            if mask < 0 and -mask & ~mask == 0:
                return self.sub(a, self.mod(a, -b))
        sides = [self.interval(a), self.interval(b)]
        masks = [high for low, high in sides if low >= 0]
        power = 1 << max(max(high, ~low) for low, high in sides).bit_length()
        return a if a == b else self.make("bits", (0, min(masks)) if masks else (-power, power - 1), (a, b))

    def call(self, function: Function, *args: Poly) -> Poly:
        if all(arg.constant is not None for arg in args):
            return Poly.of(int(function.evaluate(*(arg.offset for arg in args))))
        return self.make("call", function.interval, args, function)

    # Conditions

    def ge(self, poly: Poly) -> Poly:
        """`poly >= 0`"""
        low, high = self.interval(poly)
        if low >= 0 or high < 0:
            return ONE if low >= 0 else ZERO
        if poly.interval == (-1, 0):
            return poly + 1
        if poly.terms[max(poly.terms)] < 0:
            return negation(self.make("ge", (0, 1), ((-poly - 1).tightened(),)))
        return self.make("ge", (0, 1), (poly.tightened(),))

    def less(self, a: Poly, b: Poly) -> Poly:
        return negation(self.ge(self.sub(a, b)))

    def eq(self, poly: Poly) -> Poly:
        """`poly == 0`"""
        low, high = self.interval(poly)
        if low > 0 or high < 0 or low == high:
            return ONE if low == high == 0 else ZERO
        if poly.interval in ((0, 1), (-1, 0)):
            return negation(poly) if poly.interval[1] else poly + 1
        if poly.offset % math.gcd(*(c for monomial, c in poly.terms.items() if monomial)):
            return ZERO
        return self.make("eq", (0, 1), (-poly if poly.terms[max(poly.terms)] < 0 else poly,))

    def power(self, poly: Poly) -> Poly:
        """Whether it is a power of two."""
        if (number := poly.constant) is not None:
            return Poly.of(int(number > 0 and number.bit_count() == 1))
        (monomial, size), *others = poly.terms.items()
        if not others and size > 0 and size.bit_count() == 1:
            if self.powers.issuperset(monomial):
                return ONE
            poly = Poly({monomial: 1})
        return self.make("power", (0, 1), (poly,))

    def all(self, *conditions: Poly) -> Poly:
        if len(conditions) == 2 and conditions[0] is ONE:
            return conditions[1]
        parts = dict.fromkeys(part for condition in conditions for part in conjuncts(condition))
        if len(parts) < 2:
            return next(iter(parts), ONE)
        if ZERO in parts or any(part.offset and negation(part) in parts for part in parts):
            return ZERO
        return self.make("all", (0, 1), tuple(parts))

    def any(self, *conditions: Poly) -> Poly:
        return negation(self.all(*map(negation, conditions)))

    def select(self, condition: Poly, yes: Poly, no: Poly) -> Poly:
        if condition.constant is not None:
            return yes if condition.constant else no
        gap, interval = self.sub(yes, no), hull(self.interval(yes), self.interval(no))
        if gap.constant is not None:
            return self.narrowed(no + condition * gap, *interval)
        if hull(yes.interval, no.interval) == (0, 1):
            if ZERO in (yes, no):
                return self.all(negation(condition), no) if yes == ZERO else self.all(condition, yes)
            return self.all(self.any(negation(condition), yes), self.any(condition, no))
        return self.narrowed(no + self.make("when", hull(self.interval(gap), (0, 0)), (condition, gap)), *interval)

    def least(self, a: Poly, b: Poly) -> Poly:
        ends = zip(self.interval(a), self.interval(b), strict=True)
        return self.narrowed(self.select(self.less(a, b), a, b), *map(min, ends))

    def greatest(self, a: Poly, b: Poly) -> Poly:
        ends = zip(self.interval(a), self.interval(b), strict=True)
        return self.narrowed(self.select(self.less(b, a), a, b), *map(max, ends))

    def size(self, poly: Poly) -> Poly:
        """`abs(poly)`"""
        low, high = self.interval(poly)
        if low >= 0:
            return poly
        size = self.name(self.narrowed(self.greatest(poly, self.sub(ZERO, poly)), 0, max(-low, high)))
        if (symbol := only_symbol(size)) and symbol.expr and poly.is_hosted:
            symbol.expr = host.exact("max", poly.expr(), host.exact("sub", 0, poly.expr()))
        return size

    # Rewriting

    def substitute(self, poly: Poly, values: Mapping[Symbol, Poly]) -> Poly:
        """With some symbols replaced. Given every source's value, that evaluates it."""
        return self.substitution(values)(poly)

    def substitution(self, values: Mapping[Symbol, Poly]) -> Callable[[Poly], Poly]:
        """The same for many polynomials, whose symbols are each rewritten once."""
        done = dict(values)

        def rewritten(poly: Poly) -> Poly:
            for symbol in symbols(poly):
                if symbol not in done:
                    args = tuple(map(rewritten, symbol.args))
                    done[symbol] = Poly.of(symbol) if args == symbol.args else self._remake(symbol, args)
            if all(only_symbol(done[symbol]) is symbol for symbol in symbols(poly)):
                return poly
            products = (reduce(Poly.__mul__, map(done.__getitem__, m), Poly.of(c)) for m, c in poly.terms.items())  # type: ignore[arg-type]
            return reduce(Poly.__add__, products)

        return rewritten

    def _remake(self, symbol: Symbol, args: tuple[Poly, ...]) -> Poly:
        match symbol.kind:
            case "unknown":
                return self.make(
                    "unknown", symbol.interval, args, symbol.key, Scope.THREAD if symbol.private else Scope.LAUNCH
                )
            case "call":
                return self.call(symbol.key, *args)
            case "when":
                return self.select(*args, ZERO)  # type: ignore[call-arg]
        remade: Poly = getattr(self, symbol.kind)(*args)
        return remade

    def magnitude(self, poly: Poly) -> Poly:
        """A bound on `abs(poly)` that the host can compute."""
        # Data that has been masked is small, though its terms are not.
        data = Poly({m: c for m, c in poly.terms.items() if any(s.kind == "unknown" for s in sources_of(Poly({m: c})))})
        total = Poly.of(max(map(abs, self._tight[data]))) if data in self._tight else ZERO
        for monomial, coefficient in (poly - data if data in self._tight else poly).terms.items():
            total += math.prod(
                (self._magnitude(cast(Symbol, atom)) for atom in monomial), start=Poly.of(abs(coefficient))
            )
        return total

    def _magnitude(self, symbol: Symbol) -> Poly:
        if symbol.most is None:
            symbol.most = Poly.of(max(map(abs, symbol.interval)))
            if symbol.expr:
                symbol.most = self.size(Poly.of(symbol))
            elif symbol.kind in ("name", "when", "div") and symbol.most.offset > 1 << 16:
                inner = self.magnitude(symbol.args[symbol.kind == "when"])
                symbol.most = (
                    inner if len(inner.terms) <= TERM_LIMIT >= max(map(len, inner.terms), default=0) else symbol.most
                )
        return symbol.most

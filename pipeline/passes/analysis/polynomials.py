"""Polynomials with integer coefficients, over integers of which something is known."""

import itertools
import math
from dataclasses import dataclass
from functools import reduce
from typing import TYPE_CHECKING, Self

from ...core import host
from ...core.host import Expr

if TYPE_CHECKING:
    from .facts import Facts

Interval = tuple[int, int]
"""The least and the greatest value."""


class Atom(int):
    """An unknown integer. As an int it is its rank, which is above the ranks of all that it is defined by."""

    interval: Interval
    bounds: "list[Bound]"
    cases: "list[Case]"
    """If there are any, it is always one of them."""
    expr: Expr | None
    """How the host computes it, if it can. Such atoms rank below all others."""
    axis: int | None
    """The axis of the launch that it measures or indexes. A product over distinct axes has the limit of one."""

    def __new__(cls, rank: int, interval: Interval, expr: Expr | None = None, axis: int | None = None) -> Self:
        atom = super().__new__(cls, rank)
        atom.interval, atom.bounds, atom.cases, atom.expr, atom.axis = interval, [], [], expr, axis
        return atom


Monomial = tuple[Atom, ...]
"""A product, in order of rank."""


class Poly:
    # The analyses make many thousands of these, and `cached_property` takes a lock.
    __slots__ = ("_atoms", "_hash", "_interval", "terms")

    def __init__(self, terms: dict[Monomial, int]) -> None:
        """No coefficient may be 0."""
        self.terms = terms
        self._hash: int | None = None
        self._atoms: frozenset[Atom] | None = None
        self._interval: Interval | None = None

    @classmethod
    def of(cls, value: "Poly | int") -> "Poly":
        if isinstance(value, Poly):
            return value
        return cls({(value,): 1} if isinstance(value, Atom) else {(): value} if value else {})

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Poly) and self.terms == other.terms

    def __hash__(self) -> int:
        if self._hash is None:
            self._hash = hash(frozenset(self.terms.items()))
        return self._hash

    def __repr__(self) -> str:
        terms = ("*".join([str(c), *(str(a.expr or f"a{a:d}") for a in m)]) for m, c in self.terms.items())
        return " + ".join(terms) or "0"

    def plus(self, other: "Poly | int", times: int) -> "Poly":
        terms = dict(self.terms)
        for monomial, coefficient in (other if type(other) is Poly else Poly.of(other)).terms.items():
            if total := terms.get(monomial, 0) + times * coefficient:
                terms[monomial] = total
            else:
                terms.pop(monomial, None)
        return Poly(terms)

    def __add__(self, other: "Poly | int") -> "Poly":
        return self.plus(other, 1)

    def __sub__(self, other: "Poly | int") -> "Poly":
        return self.plus(other, -1)

    def __neg__(self) -> "Poly":
        return Poly({monomial: -coefficient for monomial, coefficient in self.terms.items()})

    def __mul__(self, other: "Poly | int") -> "Poly":
        if type(other) is int:
            return Poly({monomial: coefficient * other for monomial, coefficient in self.terms.items() if other})
        terms: dict[Monomial, int] = {}
        for right, factor in Poly.of(other).terms.items():
            for left, coefficient in self.terms.items():
                monomial = tuple(sorted(left + right)) if left and right else left or right
                terms[monomial] = terms.get(monomial, 0) + coefficient * factor
        return Poly({monomial: coefficient for monomial, coefficient in terms.items() if coefficient})

    @property
    def offset(self) -> int:
        return self.terms.get((), 0)

    @property
    def constant(self) -> int | None:
        return self.offset if len(self.terms) == (() in self.terms) else None

    @property
    def atoms(self) -> frozenset[Atom]:
        if self._atoms is None:
            self._atoms = frozenset(itertools.chain.from_iterable(self.terms))
        return self._atoms

    @property
    def is_hosted(self) -> bool:
        return all(atom.expr for atom in self.atoms)

    @property
    def interval(self) -> Interval:
        if self._interval is not None:
            return self._interval
        low = high = 0
        for monomial, coefficient in self.terms.items():
            least, most = interval_of(monomial) if monomial else (1, 1)
            low += coefficient * (least if coefficient > 0 else most)
            high += coefficient * (most if coefficient > 0 else least)
        self._interval = low, high
        return low, high

    def split(self, atom: Atom) -> "tuple[Poly, Poly]":
        """`(factor, rest)` such that this is `factor * atom + rest`, and `rest` is free of the atom."""
        factor, rest = {}, {}
        for monomial, coefficient in self.terms.items():
            if atom in monomial:
                place = monomial.index(atom)
                factor[monomial[:place] + monomial[place + 1 :]] = coefficient
            else:
                rest[monomial] = coefficient
        return Poly(factor), Poly(rest)

    def tightened(self) -> "Poly":
        """The polynomial with the smallest coefficients that is negative for just the same integers."""
        divisor = math.gcd(*(coefficient for monomial, coefficient in self.terms.items() if monomial))
        if divisor <= 1:
            return self
        return Poly({monomial: part for monomial, whole in self.terms.items() if (part := whole // divisor)})

    def expr(self) -> Expr:
        """The same in exact host arithmetic."""
        products = []
        for monomial, coefficient in sorted(self.terms.items(), key=lambda term: (not term[0], term[0])):
            factors = [atom.expr for atom in monomial if atom.expr]
            assert len(factors) == len(monomial)
            factors += [host.const(coefficient)] * (coefficient != 1 or not monomial)
            products.append(reduce(lambda a, b: host.exact("mul", a, b), factors))
        return reduce(lambda a, b: host.exact("add", a, b), products) if products else host.const(0)

    def condition(self) -> Expr:
        """That this is not negative, as a host expression."""
        strict = self.offset < 0
        loose = self + int(strict)
        larger = Poly({monomial: coefficient for monomial, coefficient in loose.terms.items() if coefficient > 0})
        return host.exact("lt" if strict else "le", (larger - loose).expr(), larger.expr())


def interval_of(monomial: Monomial) -> Interval:
    if len(monomial) == 1:
        return monomial[0].interval
    low = high = 1
    for atom in monomial:
        corners = [end * other for end in (low, high) for other in atom.interval]
        low, high = min(corners), max(corners)
    if monomial and None not in (axes := {atom.axis for atom in monomial}) and len(axes) == len(monomial):
        high = min(high, max(atom.interval[1] for atom in monomial))
    return low, high


def hull(*intervals: Interval) -> Interval:
    return min(low for low, _ in intervals), max(high for _, high in intervals)


@dataclass(frozen=True)
class Bound:
    """`poly >= 0`, wherever `premise >= 0`."""

    poly: Poly
    premise: Poly | None = None


@dataclass(frozen=True)
class Case:
    """A value that an atom may have, and what holds when it does."""

    value: Poly
    facts: "Facts"

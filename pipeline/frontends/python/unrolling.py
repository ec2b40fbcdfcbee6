"""Gives the variables of an unrolled `for` statement the types that a run-time loop would.

A weak number that a round replaces with a typed one gets at least 32 bits. The round is then evaluated again, so that
its own arithmetic is wide too. Numbers that stay Python's constants are left alone.
"""

import itertools
import operator
from collections.abc import Callable, Hashable, Iterable, Iterator

from .arithmetic import is_python_number
from .flow import Flow
from .forms import (
    Composite,
    Fixed,
    Form,
    Place,
    Varying,
    assemble,
    form_of,
    join,
    opened,
    parts_of,
    places_in,
    structure,
)
from .junctions import Junction, Pending
from .promotion import accumulator
from .values import BOOL, INT, List, NumberType, Record, Scalar, Value
from .variables import Variables, differences

Numbers = dict[Place, Form]
"""The numbers in a value."""


class Rounds:
    def __init__(self, flow: Flow, targets: Iterable[Hashable]) -> None:
        self.flow, self._targets, self._loops = flow, set(targets), flow.loops
        self._accumulators: set[tuple[Hashable, Place]] = set()
        self._surveyed: dict[Junction, Numbers] = {}

    def run(self, body: Callable[[], None]) -> None:
        flow = self.flow
        if flow.loops > self._loops:
            body()
            return
        wanted: dict[Hashable, dict[Place, NumberType]] = {}

        def attempt() -> bool:
            for key, kinds in wanted.items():
                self._convert(key, kinds)
            before = Variables(flow.variables)
            body()
            steady = True
            for key, place, start, end, kind in self._carried(before) if flow.live else ():
                if kind != start:
                    wanted.setdefault(key, {})[place], steady = kind, False
                elif kind != end:
                    self._convert(key, {place: kind})
            return steady

        flow.attempt(attempt)

    def _carried(self, before: Variables) -> list[tuple[Hashable, Place, NumberType, NumberType, NumberType]]:
        """Each accumulator that the round changed: its type at the start and at the end, and the one that it needs."""
        found, after = [], self.flow.variables
        for key in differences([before, after])[1]:
            if key not in after or before.get(key, value := after[key]) is value or key in self._targets:
                continue
            for place, earlier, form in self._changes(before[key], value, ()):
                if isinstance(form, Fixed) and is_python_number(form.value):
                    continue
                start, end = opened(earlier), opened(form)
                if isinstance(start, Varying) and isinstance(end, Varying):
                    if start.type.weak and start.type != BOOL:
                        self._accumulators.add((key, place))
                    if (key, place) in self._accumulators and isinstance(both := join(start, end), Varying):
                        found.append((key, place, start.type, end.type, accumulator(both.type)))
        return found

    def _changes(self, old: Value, new: Value, place: Place) -> Iterator[tuple[Place, Form, Form]]:
        """Each number that both have, but for the parts that they share."""
        self.flow.b.spend(1)
        if isinstance(old, _HOLDERS) and isinstance(new, _HOLDERS):
            if (shape := structure(old)) is not None and shape == structure(new):
                olds, news = parts_of(old), parts_of(new)
                for k in itertools.compress(itertools.count(), map(operator.is_not, olds, news)):
                    yield from self._changes(olds[k], news[k], (*place, shape, k))
        elif earlier := self._numbers(old):
            self.flow.b.spend(len(earlier))
            yield from (((*place, *at), earlier[at], form) for at, form in self._numbers(new).items() if at in earlier)

    def _numbers(self, value: Value) -> Numbers:
        """Found without reading it, since a variable that is never read must cost nothing and cause no error."""
        if not isinstance(value, Pending):
            return _numbers_in(form_of(value))
        junction = value.junction
        if form := junction.form or junction.guess:
            return _numbers_in(form)
        if junction not in self._surveyed:
            found: Numbers = {}
            self._surveyed[junction] = found
            for _, one in junction.inputs:
                for place, form in self._numbers(one).items():
                    found[place] = join(found.get(place, form), form, junction.carried)
            found |= {place: Varying(kind, from_host=False) for place, kind in junction.wider.items()}
        return self._surveyed[junction]

    def _convert(self, key: Hashable, kinds: dict[Place, NumberType]) -> None:
        """Constants that fit stay compile-time values."""
        rest = dict(kinds)

        def with_constants(value: Value, place: Place) -> Value:
            if place in rest and not isinstance(value, Scalar | Pending):
                if not isinstance(value, int) or _holds(kinds[place], value):
                    return self.flow.n.cast(value, rest.pop(place))
            elif isinstance(value, _HOLDERS) and any(inner[: len(place)] == place for inner in rest):
                return assemble(value, list(map(with_constants, parts_of(value), places_in(value, place))))
            return value

        self.flow.variables[key] = with_constants(self.flow.variables[key], ())
        if rest:
            self.flow.widen(key, rest)


_HOLDERS = (tuple, List, Record)


def _holds(kind: NumberType, number: int) -> bool:
    limits = (kind if kind.dtype.is_integer else INT).dtype
    return limits.min <= number <= limits.max


def _numbers_in(form: Form, place: Place = ()) -> Numbers:
    match opened(form):
        case Varying():
            return {place: form}
        case Composite(example=example, parts=parts) if isinstance(example, _HOLDERS):
            inner = map(_numbers_in, parts, places_in(example, place))
            return {at: number for numbers in inner for at, number in numbers.items()}
    return {}

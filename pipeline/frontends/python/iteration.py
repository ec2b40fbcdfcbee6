"""Going through tuples, ranges, tensors and iterators, at compile time or in a loop."""

import enum
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import partial, reduce

from ...core import limits
from ...core.dtypes import U64
from ...core.errors import CompileError
from . import tensors
from .arithmetic import add, both, calculate, multiply, select, subtract
from .calls import call
from .comparisons import compare
from .forms import UNBOUND, Clash
from .lists import items_in
from .numbers import Numbers
from .objects import special_method
from .stage import Stage
from .tiles.shaping import subscript
from .values import (
    INT,
    Either,
    Keywords,
    List,
    Range,
    Scalar,
    Symbolic,
    Tile,
    Value,
    View,
    describe,
    is_constant,
    typed,
)

_SMALL = ("gt", -(1 << 62)), ("lt", 1 << 62)

_RUN = 256

Body = Callable[[Value], object]


@dataclass(frozen=True)
class Indexed:
    """Items that can be had by number."""

    length: Value
    at: Callable[[Value], Value]
    unrolled: int | None = None
    """The most items that there can be, if `at` needs a compile-time number."""


@dataclass(frozen=True, eq=False)
class Iterator(Symbolic):
    """What `zip`, a generator expression and the like give. Until it is used up, it is a key of the variables."""

    noun = "an iterator"

    source: Indexed | Callable[[Body, Sequence[Hashable]], None]
    reusable: bool = False


def new_iterator(s: Stage, source: Indexed | Callable[[Body, Sequence[Hashable]], None]) -> Iterator:
    made = Iterator(source)
    s.flow.variables[made] = True
    return made


def _use_up(s: Stage, iterator: Iterator) -> None:
    if not iterator.reusable and s.flow.merger.resolve(s.flow.variables.take(iterator, UNBOUND)) is UNBOUND:
        raise CompileError("this iterator may already be used up", remedy="Make a tuple of it, or make it again.")


def of_items(items: Sequence[Value]) -> Indexed:
    return Indexed(len(items), items.__getitem__, len(items))


def indexed(s: Stage, value: Value) -> Indexed:
    match value:
        case _ if method := special_method(s, value, "__iter__"):
            return indexed(s, call(s, method))
        case tuple() | str() | bytes() | enum.EnumType():
            return of_items(tuple(value))
        case Keywords():
            return of_items(tuple(value.items))
        case List():
            count = len(items_in(s, value))
            return Indexed(count, lambda place: _list_item(s, value, place, count), count)
        case range() | Range():
            length = _length_of(s.n, value.start, value.stop, value.step)
            return Indexed(length, lambda place: add(s.n, value.start, multiply(s.n, place, value.step)))
        case View(axes=[_, *_]):
            return Indexed(value.shape[0], lambda place: tensors.read(s, value, place, in_bounds=True))
        case Tile():
            return Indexed(value.shape[0], partial(subscript, s, value), value.shape[0])
        case Either() if all(isinstance(one, View) for one in value.alternatives):
            length = s.by_cases(lambda one: indexed(s, one).length, value)
            return Indexed(length, lambda place: s.by_cases(lambda one: indexed(s, one).at(place), value))
        case Iterator(source=Indexed() as source):
            _use_up(s, value)
            return source
        case Iterator():
            return of_items(collect(s, value))
    raise CompileError(f"{describe(value)} has no items to go through", remedy="Use a range, a tuple or a tensor.")


def _length_of(n: Numbers, start: Value, stop: Value, step: Value) -> Value:
    """`len(range(start, stop, step))`, also where the distance between the ends does not fit 64 bits."""
    usual = tensors.count_of(n, start, stop, step)
    if not isinstance(usual, Scalar) or (is_constant((start, step)) and (start, step) == (0, 1)):
        return usual
    # Range analysis proves this of most bounds, and then sees only the usual count.
    tests = (compare(n, name, bound, limit) for bound in (start, stop, step) for name, limit in _SMALL)
    small = reduce(partial(both, n), tests)
    backwards = compare(n, "lt", step, 0)
    low, high = tensors.choose(n, backwards, stop, start), tensors.choose(n, backwards, start, stop)
    span, stride = (n.cast(value, typed(U64)) for value in (subtract(n, high, low), calculate(n, "abs", step)))
    count = add(n, calculate(n, "floordiv", subtract(n, span, 1), stride), 1)
    count = select(n, compare(n, "lt", low, high), n.cast(count, INT), 0)
    n.require("OverflowError", calculate(n, "or", small, compare(n, "le", 0, count)), "a range has 2**63 items or more")
    return select(n, small, usual, count)


def _list_item(s: Stage, owner: List, place: int, count: int) -> Value:
    if len(items := items_in(s, owner)) != count:
        raise CompileError("this list changes its length inside a loop over it", remedy="Loop over a copy.")
    return items[place]


def for_each(s: Stage, iterable: Value, body: Body, assigned: Sequence[Hashable] = (), unroll: bool = False) -> None:
    """The path goes on where the items run out. `unroll` is for whatever has a compile-time length."""
    if isinstance(iterable, Iterator) and not isinstance(iterable.source, Indexed):
        _use_up(s, iterable)
        iterable.source(body, assigned)
    elif isinstance(iterable, Range) or (isinstance(iterable, range) and not unroll):
        s.flow.loop(assigned, body, (iterable.start, iterable.stop, iterable.step))
    else:
        items = indexed(s, iterable)
        if items.unrolled is not None:
            _unroll(s, items, items.unrolled, body)
        elif unroll and not isinstance(items.length, Scalar):
            _unroll(s, items, items.length, body)
        else:
            s.flow.loop(assigned, lambda place: body(items.at(place)), (0, items.length, 1))


def _unroll(s: Stage, items: Indexed, count: int, body: Body) -> None:
    if count > limits.UNROLLED_ITEMS:
        shown = f"{count:,}" if count <= U64.max else "over 2**64"
        problem = f"this would repeat its code {shown} times, and the limit is {limits.UNROLLED_ITEMS:,}"
        raise CompileError(problem, remedy="Write a `for` statement over a plain range.")
    flow, done = s.flow, s.flow.label()
    for place in range(count):
        if flow.live and isinstance(items.length, Scalar):
            flow.branch(compare(s.n, "lt", place, items.length), more := flow.label(), done)
            flow.resume(more)
        if not flow.live:
            break
        s.b.spend(3)
        body(items.at(place))
    flow.resume(done)


def collect(s: Stage, iterable: Value) -> tuple[Value, ...]:
    """All the items, of which there must be a compile-time number."""
    if type(iterable) is tuple:
        return iterable
    flow, key = s.flow, object()

    def so_far() -> tuple[tuple[Value, ...], ...]:
        """In runs, so that an item is added without copying all the others."""
        items = flow.merger.resolve(flow.variables[key])
        if isinstance(items, Clash):
            raise CompileError(
                "the number of items here is not known at compile time",
                remedy="Go through them with a `for` statement, or keep them in a ruda.local array.",
            )
        return tuple(items)

    def keep(item: Value) -> None:
        *full, last = so_far()
        flow.variables[key] = (*full, (*last, item)) if len(last) < _RUN else (*full, last, (item,))

    flow.variables[key] = ((),)
    for_each(s, iterable, keep, [key], unroll=True)
    items = tuple(item for run in so_far() for item in run)
    flow.variables.take(key)
    return items


def unpack(s: Stage, value: Value, count: int) -> tuple[Value, ...]:
    """The items for `count` targets. The length of a tensor is checked at run time."""
    if isinstance(value, Either):
        return tuple(s.by_cases(lambda one: unpack(s, one, count), value))
    if isinstance(value, View) and value.axes and isinstance(length := value.shape[0], Scalar):
        s.n.require("ValueError", compare(s.n, "eq", length, count), f"expected {count} values to unpack, not ", length)
        return tuple(tensors.read(s, value, place) for place in range(count))
    if len(items := collect(s, value)) != count:
        raise CompileError(f"expected {count} values to unpack, not {len(items)}", remedy="Name each of them.")
    return items

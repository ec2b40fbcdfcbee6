"""`owner[index]`, read and assigned."""

import ast
import operator
from dataclasses import replace
from functools import partial

import numpy as np

from ...core.dtypes import I64
from ...core.errors import CompileError
from . import tensors
from .arithmetic import add, apply_row, multiply
from .calls import call, new_list, on_host
from .captures import admit
from .iteration import collect, indexed
from .lists import change, items_in
from .objects import converted, special_method
from .promotion import promote_all
from .stage import Stage
from .tensors import Slice
from .tiles.shaping import subscript
from .values import (
    FLOAT,
    INT,
    Either,
    FromEnd,
    Keywords,
    List,
    NumberType,
    Piece,
    Range,
    Scalar,
    Tile,
    Value,
    View,
    describe,
    is_constant,
    number_type,
)

BRANCHES_LIMIT = 16
"""A longer tuple of numbers that is indexed at run time becomes a constant table."""

_INSTEAD_OF_ASSIGNING: dict[type, str] = {
    Tile: "A tile never changes. Make another, with np.where or np.concatenate.",
    Piece: "Assign to its .view, or write a tile with .store().",
}


def evaluate_index(s: Stage, node: ast.expr | None) -> Value:
    """Like any expression, but that negative literals are told apart from other negative numbers."""
    match node:
        case None:
            return None
        case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int(number))) if number:
            return FromEnd(-number)
        case ast.Slice():
            ends = evaluate_index(s, node.lower), evaluate_index(s, node.upper)
            return Slice(*ends, node.step and s.evaluate(node.step))
        case ast.Tuple() if not any(isinstance(entry, ast.Starred) for entry in node.elts):
            return tuple(evaluate_index(s, entry) for entry in node.elts)
        case ast.Tuple():
            groups = [
                collect(s, s.evaluate(e.value)) if isinstance(e, ast.Starred) else [evaluate_index(s, e)]
                for e in node.elts
            ]
            return tuple(entry for group in groups for entry in group)
    return s.evaluate(node)


def _plain(s: Stage, index: Value) -> Value:
    """As Python's own sequences take it."""
    if isinstance(index, Slice):
        return on_host(s, slice, [_plain(s, end) for end in (index.start, index.stop, index.step)])
    if type(index) is tuple:
        return tuple(_plain(s, entry) for entry in index)
    return index.offset if isinstance(index, FromEnd) else index


def numbered(s: Stage, index: Value) -> Value:
    """With numbers for enum members that were chosen at run time, and for whatever has `__index__`."""
    if isinstance(index, tuple):
        return tuple(numbered(s, entry) for entry in index)
    if isinstance(index, slice):
        return Slice(index.start, index.stop, index.step)
    if isinstance(index, Slice):
        return Slice(*(numbered(s, end) for end in (index.start, index.stop, index.step)))
    return s.by_cases(s.n.index, index) if isinstance(index, Either) else converted(s, index, "__index__")


def get_item(s: Stage, owner: Value, index: Value) -> Value:
    if isinstance(owner, Either):
        return s.by_cases(lambda one: get_item(s, one, index), owner)
    if isinstance(owner, View):
        return tensors.read(s, owner, numbered(s, index))
    if isinstance(owner, Scalar | np.generic) and (isinstance(owner, Tile) or _only_adds_axes(index)):
        return subscript(s, owner, numbered(s, index))
    if method := special_method(s, owner, "__getitem__"):
        return call(s, method, _plain(s, index))
    if isinstance(index, Either):
        return s.by_cases(partial(get_item, s, owner), index)
    if isinstance(owner, Range) or (isinstance(owner, range) and not isinstance(index, int)):
        return _in_range(s, owner, numbered(s, index))
    index = _plain(s, converted(s, index, "__index__"))
    if isinstance(owner, bytes) and isinstance(index, Scalar):
        return _pick(s, tuple(owner), index)
    if isinstance(owner, tuple | List):
        items = items_in(s, owner)
        if isinstance(index, Scalar):
            return _pick(s, items, index)
        if type(index) is int and -len(items) <= index < len(items):
            return items[index]
        numbers = range(len(items))
        places = on_host(s, operator.getitem, (numbers if isinstance(index, slice) else tuple(numbers), index))
        if isinstance(places, int):
            return items[places]
        s.b.spend(len(places) >> 6)
        picked = tuple(items[place] for place in places)
        return new_list(s, picked) if isinstance(owner, List) else picked
    if isinstance(owner, Keywords) and index in owner.items:
        return owner.items[index]
    if is_constant(owner) and hasattr(type(owner), "__getitem__"):
        return on_host(s, operator.getitem, (owner, index))
    remedy = (
        "Index its .view, or the tile that .load() gives." if isinstance(owner, Piece) else "Index a tensor or a tuple."
    )
    raise CompileError(f"{describe(owner)} cannot be indexed in this way", remedy=remedy)


def _only_adds_axes(index: Value) -> bool:
    return all(entry is None or entry is ... for entry in (index if isinstance(index, tuple) else [index]))


def _checked(s: Stage, index: Value, length: Value) -> Value:
    place = s.n.index(index)
    if s.context.check_bounds:
        inside = apply_row(s.n, "within", [place, length], INT)
        s.n.require("BoundsError", inside, "index ", index, " is out of bounds for a sequence of length ", length)
    return place


def _in_range(s: Stage, owner: range | Range, index: Value) -> Value:
    numbers = indexed(s, owner)
    if not isinstance(index, Slice):
        place = add(s.n, numbers.length, index.offset) if isinstance(index, FromEnd) else index
        return numbers.at(_checked(s, place, numbers.length))
    first, step, count, allowed = tensors.slice_of(s.n, index, numbers.length)
    s.n.require("BoundsError", allowed, "a slice's bound cannot be negative, unless it is a literal")
    start, stride = numbers.at(first), multiply(s.n, owner.step, step)
    return call(s, range, start, add(s.n, start, multiply(s.n, count, stride)), stride)


def _pick(s: Stage, items: tuple[Value, ...], index: Scalar) -> Value:
    if not items:
        raise CompileError("an empty tuple has no items", remedy="Test its length first.")
    s.b.spend(len(items) >> 4)
    if len(items) > BRANCHES_LIMIT and not index.from_host and (table := _as_table(s, items)):
        view, kind = table
        return replace(tensors.read(s, view, s.n.index(index)), type=kind)
    done = s.flow.label()
    for item in s.flow.cases(Either(_checked(s, index, len(items)), items)):
        s.flow.give(done, item)
    return s.flow.result(done, "an item that is chosen at run time")


def _as_table(s: Stage, items: tuple[Value, ...]) -> tuple[View, NumberType] | None:
    """Constant numbers in memory, with the type that they would have where their paths met."""
    types = {number_type(item) if type(item) in (int, float) or isinstance(item, np.number) else None for item in items}
    if not (types == {INT, FLOAT} or (len(types) == 1 and None not in types)):
        return None
    if not all(I64.min <= item <= I64.max for item in items if type(item) is int):
        return None
    kind = promote_all(filter(None, types))
    with np.errstate(over="ignore"):
        array = np.array(items, s.n.held_as(kind, from_host=False).scalar_type)
    array.flags.writeable = False
    return admit(s, array, "a tuple"), kind


def set_item(s: Stage, owner: Value, index: Value, value: Value) -> None:
    if isinstance(owner, View | Either) and (isinstance(owner, Either) or isinstance(value, Either)):
        s.by_cases(lambda one, stored: set_item(s, one, index, stored), owner, value)
    elif isinstance(owner, View):
        tensors.require_writable(owner)
        target = tensors.select_view(s, owner, numbered(s, index))
        tensors.write(s, target, items_in(s, value) if isinstance(value, List) else value)
    elif method := special_method(s, owner, "__setitem__"):
        call(s, method, _plain(s, index), value)
    elif isinstance(owner, List):
        _set_in_list(s, owner, _plain(s, numbered(s, index)), value)
    else:
        remedy = _INSTEAD_OF_ASSIGNING.get(type(owner), "Use a ruda.local array.")
        raise CompileError(f"the items of {describe(owner)} cannot be assigned", remedy=remedy)


def _set_in_list(s: Stage, owner: List, index: Value, value: Value) -> None:
    if not isinstance(index, Scalar):
        stored = collect(s, value) if isinstance(index, slice) else value
        change(s, owner, lambda items: items.__setitem__(index, stored))
        return
    count, done = len(items_in(s, owner)), s.flow.label()
    for place in s.flow.cases(Either(_checked(s, index, count), tuple(range(count)) or (0,))):
        _set_in_list(s, owner, place, value)
        s.flow.goto(done)
    s.flow.resume(done)

"""Python's operators, on every kind of value."""

import dataclasses
import operator
from collections.abc import Sequence
from functools import partial, reduce

from ...core.errors import CompileError
from . import arithmetic, comparisons, tensors
from .calls import call, new_list, on_host
from .forms import is_same, structure
from .iteration import Iterator, collect, for_each, indexed
from .lists import change, items_in
from .numbers import Numbers, example_index
from .objects import special_method
from .sizes import measure, require_items
from .stage import Stage
from .texts import interpolated, joined
from .tiles.products import matmul
from .tiles.reductions import combine
from .tiles.shaping import reshape
from .tiles.windows import as_operands
from .values import (
    BOOL,
    Draft,
    Either,
    Keywords,
    List,
    Piece,
    Range,
    Record,
    Scalar,
    Symbolic,
    Text,
    Tile,
    Value,
    View,
    describe,
    is_constant,
    is_integer,
    number_type,
    python_type,
)

BINARY = {
    "add": ("+", "add"),
    "sub": ("-", "sub"),
    "mul": ("*", "mul"),
    "truediv": ("/", "div"),
    "floordiv": ("//", "floordiv"),
    "mod": ("%", "mod"),
    "pow": ("**", "pow"),
    "lshift": ("<<", "left_shift"),
    "rshift": (">>", "right_shift"),
    "and": ("&", "and"),
    "or": ("|", "or"),
    "xor": ("^", "xor"),
    "matmul": ("@", ""),
}
"""From the name of the special method to the symbol and the row of the scalar table."""

COMPARISONS = {"eq": ("==", "eq"), "ne": ("!=", "ne"), "lt": ("<", "gt"), "le": ("<=", "ge")}
COMPARISONS |= {"gt": (">", "lt"), "ge": (">=", "le")}
"""The symbol, and the comparison that means the same with its operands swapped."""


def _misuse(s: Stage, symbol: str, *operands: Value) -> CompileError:
    remedy, has_tile = "Correct the operands.", any(isinstance(operand, Tile) for operand in operands)
    if any(isinstance(operand, Piece) for operand in operands):
        remedy = "Read the piece first, with .load()."
    elif views := [operand for operand in operands if isinstance(operand, View)]:
        remedy = f"Thread code works on elements: index the tensor first, as in {example_index(views[0])}."
        if has_tile or s.geometry.tiles or symbol == "@":
            remedy = "Read a tile of the tensor first, with tile.load."
    elif has_tile and any(isinstance(operand, tuple | List) for operand in operands):
        remedy = "Make a tile of the sequence, with np.array."
    elif any(operand is None for operand in operands):
        remedy = "Give it a number on every path. A function that ends without `return` gives None."
    elif any(isinstance(operand, str) for operand in operands):
        remedy = "To put run-time numbers in a string, use an f-string."
    return CompileError(f"`{symbol}` does not take {' and '.join(map(describe, operands))}", remedy=remedy)


def _by_methods(s: Stage, a: Value, b: Value, forward: str, reflected: str) -> Value:
    attempts = [(a, b, forward), (b, a, reflected)]
    left, right = python_type(a), python_type(b)
    if left is not right and issubclass(right, left):
        # Python asks a subclass first: always in a comparison, and otherwise if it has its own reflected method.
        overrides = getattr(right, f"__{reflected}__", None) is not getattr(left, f"__{reflected}__", None)
        attempts = attempts[::-1] if overrides or forward in COMPARISONS else attempts
    for owner, other, name in attempts:
        method = special_method(s, owner, f"__{name}__")
        if method and (result := call(s, method, other)) is not NotImplemented:
            return result
    return NotImplemented


def binary(s: Stage, name: str, a: Value, b: Value) -> Value:
    if isinstance(a, Either) or isinstance(b, Either):
        return s.by_cases(partial(binary, s, name), a, b)
    if (result := _by_methods(s, a, b, name, f"r{name}")) is not NotImplemented:
        return result
    symbol, row = BINARY[name]
    a, b = as_operands(s, (a, b), eager=True)
    if number_type(a) and number_type(b) and row:
        return arithmetic.calculate(s.n, row, a, b, spelling=f"`{symbol}`")
    if name == "mod" and isinstance(a, str) and not is_constant(b):
        return interpolated(s, a, b)
    if isinstance(a, Tile) or isinstance(b, Tile):
        if not (number_type(a) and number_type(b)):
            raise _misuse(s, symbol, a, b)
        return matmul(s, a, b)
    if name == "add" and isinstance(a, str | Text) and isinstance(b, str | Text):
        return joined([a, b])
    if name == "mul" and isinstance(b, tuple | List):
        a, b = b, a
    if isinstance(a, tuple | List):
        if name == "add" and isinstance(b, tuple | List) and isinstance(a, List) == isinstance(b, List):
            items = (*items_in(s, a), *items_in(s, b))
        elif name == "mul" and is_integer(b):
            count = max(on_host(s, range, [b]).stop, 0)
            require_items(max(measure(items_in(s, a)), 1) * count)
            items = tuple(items_in(s, a)) * count
        else:
            raise _misuse(s, symbol, a, b)
        return new_list(s, items) if isinstance(a, List) else items
    if is_constant((a, b)) and a is not None and b is not None:
        return on_host(s, getattr(operator, f"__{name}__"), (a, b))
    raise _misuse(s, symbol, a, b)


def in_place(s: Stage, name: str, a: Value, b: Value) -> Value:
    if method := special_method(s, a, f"__i{name}__"):
        return call(s, method, b)
    if isinstance(a, List) and name in ("add", "mul"):
        items = items_in(s, binary(s, name, a, new_list(s, collect(s, b)) if name == "add" else b))
        change(s, a, lambda old: old.__setitem__(slice(None), items))
        return a
    if tensors.is_element(a):
        s.by_cases(partial(tensors.write, s, a), binary(s, name, a, b))
        return a
    if isinstance(a, Either) and any(map(tensors.is_element, a.alternatives)):
        return s.by_cases(partial(in_place, s, name), a, b)
    return binary(s, name, a, b)


def unary(s: Stage, name: str, value: Value) -> Value:
    """`name` is neg, pos, invert or abs."""
    if isinstance(value, Either):
        return s.by_cases(partial(unary, s, name), value)
    if method := special_method(s, value, f"__{name}__"):
        return call(s, method)
    (value,) = as_operands(s, [value], eager=True)
    kind = number_type(value)
    if kind is None or (name == "invert" and isinstance(value, int) and kind != BOOL):
        if is_constant(value) and value is not None:
            return on_host(s, getattr(operator, name), [value])
        raise _misuse(s, {"neg": "-", "pos": "+", "invert": "~"}.get(name, name), value)
    if name == "invert":
        return arithmetic.invert(s.n, value)
    if name == "pos":
        return s.n.integers(value) if kind == BOOL else value
    return arithmetic.calculate(s.n, name, value)


def truth(s: Stage, value: Value) -> Value:
    if isinstance(value := tensors.as_number(s, value), Scalar):
        return s.n.truth(value)
    if isinstance(value, Either):
        return s.by_cases(partial(truth, s), value)
    if method := special_method(s, value, "__bool__") or special_method(s, value, "__len__"):
        return truth(s, call(s, method))
    if isinstance(value, View | Piece):
        raise CompileError(f"{value.noun} is neither true nor false", remedy="Test an element, or write `is not None`.")
    if isinstance(value, List | Range | Keywords):
        return s.n.truth(len(value.items) if isinstance(value, Keywords) else indexed(s, value).length)
    return isinstance(value, Symbolic) or bool(value)


def compare(s: Stage, name: str, a: Value, b: Value) -> Value:
    if isinstance(a, Either) or isinstance(b, Either):
        return s.by_cases(partial(compare, s, name), a, b)
    symbol, mirrored = COMPARISONS[name]
    if (result := _by_methods(s, a, b, name, mirrored)) is not NotImplemented:
        return result
    a, b = as_operands(s, (a, b), eager=True)
    if number_type(a) and number_type(b):
        return comparisons.compare(s.n, name, a, b)
    if isinstance(a, Tile | Piece) or isinstance(b, Tile | Piece):
        raise _misuse(s, symbol, a, b)
    if name == "ne":
        return arithmetic.negate(s.n, truth(s, compare(s, "eq", a, b)))
    if (isinstance(a, tuple) and isinstance(b, tuple)) or (isinstance(a, List) and isinstance(b, List)):
        return _in_order(s, name, items_in(s, a), items_in(s, b))
    if isinstance(a, Record) and isinstance(b, Record) and a.cls is b.cls:
        settings = a.cls.__dataclass_params__  # type: ignore[attr-defined]
        if settings.eq if name == "eq" else settings.order:
            names = [entry.name for entry in dataclasses.fields(a.cls) if entry.compare]
            return _in_order(s, name, [a.fields[n] for n in names], [b.fields[n] for n in names])
    elif is_constant((a, b)):
        return on_host(s, getattr(operator, name), (a, b))
    elif name == "eq" and not any(isinstance(value, View | Text | Range | Draft | Keywords) for value in (a, b)):
        return a is b
    raise _misuse(s, symbol, a, b)


def _in_order(s: Stage, name: str, left: Sequence[Value], right: Sequence[Value]) -> Value:
    if name == "eq" and len(left) != len(right):
        return False
    pairs = list(zip(left, right, strict=False))
    s.b.spend(len(pairs))
    equal = [truth(s, compare(s, "eq", a, b)) for a, b in pairs]
    if name == "eq":
        return reduce(partial(arithmetic.both, s.n), equal, True)
    result = getattr(operator, name)(len(left), len(right))
    for same, (a, b) in reversed(list(zip(equal, pairs, strict=True))):
        if same is not True:
            decided = truth(s, compare(s, name, a, b))
            result = decided if same is False else arithmetic.select(s.n, same, result, decided)
    return result


def identical(s: Stage, a: Value, b: Value) -> Value:
    """`a is b`"""
    if isinstance(a, Either) or isinstance(b, Either):
        return s.by_cases(partial(identical, s), a, b)
    if isinstance(a, Tile) != isinstance(b, Tile):
        return False
    kinds = number_type(a), number_type(b)
    if kinds == (BOOL, BOOL) and not isinstance(a, Tile):
        return comparisons.compare(s.n, "eq", a, b)
    if all(kinds) and (BOOL not in kinds or isinstance(a, Tile)) and not is_constant((a, b)):
        raise CompileError("`is` has no meaning for run-time numbers", remedy="Compare them with ==.")
    if a is not b and not is_constant((a, b)) and structure(a) == structure(b) is not None:
        # Where paths meet, such a value is taken apart and put together again, which loses its identity.
        if isinstance(a, View) and a.is_whole and b.is_whole:
            return True
        if not isinstance(a, List) or a.merged or b.merged:
            problem = f"`is` cannot tell whether this is {describe(a)} or a copy of it"
            raise CompileError(problem, remedy="Compare with ==, or keep a flag beside it.")
    return a is b or (bool(kinds[0]) and is_same(a, b))


def _in_range(n: Numbers, numbers: range | Range, item: Value) -> Value:
    """With no subtraction, which might overflow."""

    def between(first: str, last: str) -> Value:
        ends = comparisons.compare(n, first, item, numbers.start), comparisons.compare(n, last, item, numbers.stop)
        return arithmetic.both(n, *ends)

    backwards = comparisons.compare(n, "lt", numbers.step, 0)
    rests = (arithmetic.calculate(n, "mod", n.index(value), numbers.step) for value in (item, numbers.start))
    inside = tensors.choose(n, backwards, between("le", "gt"), between("ge", "lt"))
    return arithmetic.both(n, inside, comparisons.compare(n, "eq", *rests))


def contains(s: Stage, container: Value, item: Value) -> Value:
    if method := special_method(s, container, "__contains__"):
        return truth(s, call(s, method, item))
    if isinstance(container, Keywords):
        return item in container.items
    if isinstance(container, str | bytes) or (is_constant((container, item)) and not isinstance(container, tuple)):
        return on_host(s, operator.contains, (container, item))
    n, item = s.n, tensors.as_number(s, item)
    if isinstance(container, Tile):
        equal = compare(s, "eq", container, item)
        return reshape(n, combine(n, "or", equal, range(len(equal.shape))), ())
    if isinstance(container, range | Range) and is_integer(item) and not isinstance(item, Tile):
        return _in_range(n, container, item)
    if isinstance(container, View | Iterator | Range | range):
        found = s.flow.label()
        for_each(
            s,
            container,
            lambda one: s.flow.when(truth(s, compare(s, "eq", one, item)), lambda: s.flow.give(found, True)),
        )
        if s.flow.live:
            s.flow.give(found, False)
        return s.flow.result(found)
    members = tuple(container) if isinstance(container, frozenset) else collect(s, container)
    s.b.spend(len(members))
    matches = (truth(s, compare(s, "eq", one, item)) for one in members)
    return reduce(partial(arithmetic.calculate, n, "or"), matches, False)

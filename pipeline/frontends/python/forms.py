"""Forms: what the values that meet at one place have in common, and so which slots can hold any of them."""

import enum
import itertools
import types
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...core.artifact import Field
from ...core.errors import CompileError
from ...core.layouts import Shape
from ...core.manifest import fingerprint
from ...dialects import kir
from .promotion import accumulator, complex_of, promote
from .values import (
    BOOL,
    Axis,
    Either,
    Function,
    List,
    NumberType,
    Piece,
    Range,
    Record,
    Scalar,
    Symbolic,
    Text,
    Value,
    View,
    describe,
    is_from_host,
    number_type,
    shape_of,
    with_article,
)


@dataclass(frozen=True, eq=False)
class Fixed:
    """The same value on every path."""

    value: Value


@dataclass(frozen=True, eq=False)
class Varying:
    type: NumberType
    from_host: bool
    shape: Shape = ()
    """A tile's. A number that meets a tile is broadcast to it."""


@dataclass(frozen=True, eq=False)
class Composite:
    """Values of one structure, such as tuples of three, or views of one tensor."""

    example: Value
    parts: tuple["Form", ...]


@dataclass(frozen=True, eq=False)
class Choice:
    alternatives: tuple["Form", ...]


@dataclass(frozen=True, eq=False)
class Clash:
    """Values that nothing can hold. That is an error only if the variable is then read."""

    reason: str
    remedy: str = "Give it one kind of value on every path."


Form = Fixed | Varying | Composite | Choice | Clash

Place = tuple[Hashable, ...]
"""The way from a whole form to one of its numbers."""

UNBOUND = Clash("may have no value here", "Assign it on every path that leads here, or before the branch or the loop.")


def form_of(value: Value) -> Form:
    return value if isinstance(value, Clash) else Fixed(value)


def structure(value: Value) -> Hashable | None:
    """Equal for two values that can be merged part by part."""
    match value:
        case tuple():
            return type(value), len(value)
        case Record():
            return value.cls, *sorted(value.fields)
        case View():
            return value.root, *((axis.along, axis.length is None) for axis in value.axes)
        case Range() | range():
            return Range
        case List(changed=False):
            return List, len(value.items)
        case Text() if not any(isinstance(piece, Either) for piece in value.pieces):
            return Text, *(p if isinstance(p, str) else (p[0].conversion, p[0].spec, p[1].type) for p in value.pieces)
    return None


def parts_of(value: Value) -> Sequence[Value]:
    match value:
        case Record():
            return [value.fields[name] for name in sorted(value.fields)]
        case View():
            return value.valid, *value.origin, *(part for axis in value.axes for part in (axis.step, axis.length))
        case Range() | range():
            return value.start, value.stop, value.step
        case List():
            return value.items
        case Text():
            return [piece[1] for piece in value.pieces if not isinstance(piece, str)]
    return tuple(value)


def assemble(example: Value, parts: Sequence[Value]) -> Value:
    match example:
        case Record():
            return Record(example.cls, dict(zip(sorted(example.fields), parts, strict=True)))
        case View():
            rest = parts[1 + len(example.origin) :]
            axes = (Axis(axis.along, *rest[2 * k : 2 * k + 2]) for k, axis in enumerate(example.axes))
            return View(example.root, tuple(parts[1 : 1 + len(example.origin)]), tuple(axes), parts[0])
        case Range() | range():
            return Range(*parts)
        case List():
            return List(tuple(parts), merged=True)
        case Text():
            numbers = iter(parts)
            return Text(tuple(p if isinstance(p, str) else _showing(p[0], next(numbers)) for p in example.pieces))
    return tuple.__new__(type(example), parts)


def _showing(style: Field, number: Scalar) -> tuple[Field, Scalar]:
    held = kir.dtype_of(number.parts[0])
    return replace(style, dtype=complex_of(held) if style.dtype.is_complex else held, weak=number.type.weak), number


def is_same(a: Value, b: Value) -> bool:
    if a is b or isinstance(a, Symbolic | tuple) or isinstance(b, Symbolic | tuple):
        return a is b
    return fingerprint(a) == fingerprint(b)


def opened(form: Form) -> Form:
    """A fixed value by its type or its parts, if it has any."""
    if not isinstance(form, Fixed) or isinstance(value := form.value, enum.Enum):
        return form
    if kind := number_type(value):
        return Varying(kind, is_from_host(value), shape_of(value))
    if isinstance(value, Either):
        return Choice(tuple(loosened(Fixed(alternative)) for alternative in value.alternatives))
    return form if structure(value) is None else Composite(value, tuple(map(Fixed, parts_of(value))))


def loosened(form: Form, constants: bool = False) -> Form:
    """With slots for its run-time numbers, which exist on only one path, and perhaps for its constants too."""
    if isinstance(form, Fixed) and (isinstance(form.value, List) or (constants and isinstance(form.value, View))):
        return form
    inner = opened(form)
    if isinstance(inner, Composite):
        return Composite(inner.example, tuple(loosened(part, constants) for part in inner.parts))
    is_constant_number = isinstance(form, Fixed) and isinstance(inner, Varying) and not isinstance(form.value, Scalar)
    return form if is_constant_number and not constants else inner


def widened(form: Form, kinds: Mapping[Place, NumberType], place: Place = ()) -> Form:
    """With these types for some of its numbers."""
    if not any(inner[: len(place)] == place for inner in kinds):
        return form
    match opened(form):
        case Varying() as number if place in kinds:
            return replace(number, type=kinds[place])
        case Composite(example=example, parts=parts):
            places = places_in(example, place)
            return Composite(example, tuple(widened(part, kinds, at) for part, at in zip(parts, places, strict=False)))
    return form


def places_in(value: Value, place: Place) -> Iterator[Place]:
    """Those of its parts, which are the same only in a value of the same structure."""
    shape = structure(value)
    return ((*place, shape, k) for k in itertools.count())


def join(a: Form, b: Form, carried: bool = False) -> Form:
    """A form that holds both; `a` itself if that is one. `carried` is for the top of a loop."""
    if isinstance(a, Clash) or isinstance(b, Clash):
        return a if isinstance(a, Clash) else b
    if isinstance(a, Fixed) and isinstance(b, Fixed) and is_same(a.value, b.value):
        return a
    left, right = opened(a), opened(b)
    if isinstance(left, Varying) and isinstance(right, Varying):
        return _join_numbers(left, right, carried)
    if isinstance(left, Composite) and isinstance(right, Composite) and is_like(left, right):
        parts = tuple(join(x, y, carried) for x, y in zip(left.parts, right.parts, strict=True))
        for example in (left.example, right.example):
            if isinstance(example, List):
                example.merged = True
        clash = next((part for part in parts if isinstance(part, Clash)), None)
        return clash or (left if parts == left.parts else Composite(left.example, parts))
    return _join_alternatives(left, right, carried)


def _join_numbers(a: Varying, b: Varying, carried: bool) -> Form:
    if a.shape and b.shape and a.shape != b.shape:
        return Clash(f"may be {_name(a)} or {_name(b)}", "Give it one shape on every path.")
    try:
        kind = promote(a.type, b.type)
    except CompileError:
        return Clash(f"may be {_name(a)} or {_name(b)}, and no integer type holds both", "Cast one of them.")
    if carried and any(side.type.weak and side.type != BOOL for side in (a, b)):
        kind = accumulator(kind)
    from_host, shape = a.from_host and b.from_host, a.shape or b.shape
    is_enough = kind == a.type and shape == a.shape and (carried or from_host == a.from_host)
    return a if is_enough else Varying(kind, from_host, shape)


def is_like(a: Form, b: Form) -> bool:
    """Whether two alternatives of a choice would be one."""
    match opened(a), opened(b):
        case Varying(), Varying():
            return True
        case Composite(example=first), Composite(example=second):
            return structure(first) == structure(second) is not None
        case Fixed(value=first), Fixed(value=second):
            return is_same(first, second)
    return False


def _join_alternatives(a: Form, b: Form, carried: bool) -> Form:
    found = list(a.alternatives) if isinstance(a, Choice) else [loosened(a)]
    for form in b.alternatives if isinstance(b, Choice) else [loosened(b)]:
        place = next((place for place, known in enumerate(found) if is_like(known, form)), None)
        if place is None:
            found.append(form)
        else:
            found[place] = join(found[place], form, carried)
    if clash := next((form for form in found if isinstance(form, Clash)), None):
        return clash
    if any(isinstance(form, Fixed) and isinstance(form.value, List | Text) for form in found):
        names = dict.fromkeys(map(_name, found))
        reason = f"may be {' or '.join(names)}" if len(names) > 1 else f"is {_name(found[0])} that differs by path"
        return Clash(reason, "Make a tuple of it before the paths meet.")
    data = [form for form in found if not _is_atom(form)]
    if any(map(_tensor_kind, data)) and (filler := next(filter(_fills_a_view, data), None)):
        data = [form for form in data if form is not filler]
    for other in data[1:]:
        if _tensor_kind(other) is None or _tensor_kind(other) != _tensor_kind(data[0]):
            return Clash(f"may be {_name(data[0])} or {_name(other)}")
    return a if isinstance(a, Choice) and tuple(found) == a.alternatives else Choice(tuple(found))


_ATOMS = (types.NoneType, str, enum.Enum, np.dtype, Function, Piece)


def _is_atom(form: Form) -> bool:
    if isinstance(form, Composite):
        return isinstance(form.example, Text)
    return isinstance(form, Fixed) and (isinstance(form.value, _ATOMS) or callable(form.value))


def _fills_a_view(form: Form) -> bool:
    """A view can be assigned a number or a tuple in place of another view, as in `s[t] = x[i] if i < n else 0`."""
    match opened(form):
        case Varying(shape=()) | Composite(example=tuple()):
            return True
    return False


def _tensor_kind(form: Form) -> Hashable | None:
    if isinstance(form, Composite) and isinstance(view := form.example, View):
        return view.root.dtype, view.root.space, len(view.axes)
    return None


def _name(form: Form) -> str:
    if isinstance(form, Varying):
        return f"a {form.shape} tile of {form.type}" if form.shape else with_article(str(form.type))
    assert isinstance(form, Fixed | Composite)
    return describe(form.value if isinstance(form, Fixed) else form.example)

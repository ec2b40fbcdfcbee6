"""Strings with run-time numbers in them: f-strings, `print` and the message of an `assert`."""

import ast
import dataclasses
import itertools
import math
import operator
import re
import string
from collections.abc import Callable, Iterable
from functools import partial

from xdsl.ir import SSAValue

from ...core.artifact import Field
from ...core.errors import CompileError
from ...dialects import kir
from ...dialects.kir.attributes import Message
from .calls import call, intrinsic, on_host
from .lists import items_in
from .objects import special_method
from .sizes import measure
from .stage import Stage, rule
from .tensors import as_number
from .tiles.shaping import subscript
from .values import Either, List, Record, Scalar, Text, Tile, Value, describe, is_constant, is_integer

SHOWN_LIMIT, EDGE = 256, 3
"""Of a tile with more elements, only so many at each end of an axis are shown."""

_CONVERSIONS = {"": lambda value: value, "s": str, "r": repr, "a": ascii}


def joined(parts: Iterable[Value], separator: Value = "") -> Value:
    """A plain string if all the parts are."""
    pieces: list[Value] = []
    measure(every := tuple(one for given in parts for one in (separator, given))[1:])
    for part in every:
        for piece in part.pieces if isinstance(part, Text) else [part]:
            if pieces and isinstance(piece, str) and isinstance(pieces[-1], str):
                pieces[-1] += piece
            else:
                pieces.append(piece)
    return "".join(pieces) if all(isinstance(piece, str) for piece in pieces) else Text(tuple(pieces))


def format_as(value: Value, conversion: str, spec: str) -> str:
    return format(_CONVERSIONS[conversion](value), spec)


def formatted(s: Stage, value: Value, conversion: str = "", spec: Value = "") -> Value:
    """`f"{value!conversion:spec}"`"""
    s.b.spend(8)
    if isinstance(value, Either):
        return Text((Either(value.tag, tuple(formatted(s, one, conversion, spec) for one in value.alternatives)),))
    if isinstance(value, Tile) and spec == "":
        return _rows(s, value, value.shape, math.prod(value.shape) > SHOWN_LIMIT)
    if type(value := as_number(s, value)) is Scalar:
        # A wrong specification is found now, and not when something is printed.
        formatted(s, value.type.python_type(1), conversion, spec)
        held = s.n.held_as(value.type, value.from_host)
        return Text(((Field(held, value.type.weak, conversion, spec), value),))
    if is_constant(value):
        return on_host(s, format_as, (value, conversion, spec))
    if spec == "":
        for name in ("__repr__",) if conversion in ("r", "a") else ("__str__", "__repr__"):
            if method := special_method(s, value, name):
                return call(s, method)
        if isinstance(value, Text) and conversion in ("", "s"):
            return value
        if isinstance(value, tuple | List | Record):
            return _collection(s, value)
    raise CompileError(f"a kernel cannot format {describe(value)} in this way", remedy="Print its numbers one by one.")


def _rows(s: Stage, value: Value, whole: tuple[int, ...], abridged: bool) -> Value:
    """In NumPy's brackets and lines, without its padding."""
    if not isinstance(value, Tile):
        return formatted(s, value, "s")
    length, rank = value.shape[0], len(value.shape)
    places = [*range(EDGE), None, *range(-EDGE, 0)] if abridged and length > 2 * EDGE else range(length)
    items = ["..." if place is None else _rows(s, subscript(s, value, place), whole, abridged) for place in places]
    return joined(["[", joined(items, "\n" * (rank - 1) + " " * (len(whole) - rank + 1 if rank > 1 else 1)), "]"])


def _collection(s: Stage, value: tuple[Value, ...] | List | Record) -> Value:
    if isinstance(value, Record):
        labels = [f"{entry.name}=" for entry in dataclasses.fields(value.cls) if entry.repr]
        items, ends = tuple(value.fields[label[:-1]] for label in labels), (f"{value.cls.__qualname__}(", ")")
    else:
        items = items_in(s, value)
        labels = [f"{name}=" for name in getattr(value, "_fields", ())]
        ends = (f"{type(value).__name__}(", ")") if labels else ("(", ",)" if len(items) == 1 else ")")
        ends, labels = ("[", "]") if isinstance(value, List) else ends, labels or [""] * len(items)
    shown = (joined([label, formatted(s, item, "r")]) for label, item in zip(labels, items, strict=True))
    return joined([ends[0], joined(shown, ", "), ends[1]])


_PERCENT = re.compile(r"%([-+ #0]*)(\d*)(\.\d+)?([diuoxXeEfFgGsra%])")


def interpolated(s: Stage, template: str, values: Value) -> Value:
    """`template % values`"""
    items = list(values) if isinstance(values, tuple) else [values]
    on_host(s, template.__mod__, [(0,) * len(items)])
    parts, position = [], 0
    for found in _PERCENT.finditer(template):
        parts += [template[position : found.start()], "%" if found[4] == "%" else _percent(s, found, items.pop(0))]
        position = found.end()
    if items:
        raise CompileError(f"a kernel cannot fill in {template!r}", remedy="Use an f-string.")
    return joined([*parts, template[position:]])


def _percent(s: Stage, found: re.Match[str], value: Value) -> Value:
    if is_constant(value):
        return on_host(s, found[0].__mod__, [(value,)])
    flags, width, precision, kind = found.groups("")
    align = "<" if "-" in flags else ">" if width and kind in "sra" else ""
    if kind in "sra":
        return formatted(s, value, kind, f"{align}{width}{precision}")
    sign, zeros = "+" if "+" in flags else " " * (" " in flags), "0" * ("0" in flags and not align)
    value = call(s, float if kind in "eEfFgG" and is_integer(value) else int if kind in "diu" else operator.pos, value)
    return formatted(
        s, value, "", f"{align}{sign}{'#' * ('#' in flags)}{zeros}{width}{precision}{'d' if kind in 'iu' else kind}"
    )


@intrinsic(str.format, takes_either=True)
def filled_in(s: Stage, template: Value, /, *arguments: Value, **keywords: Value) -> Value:
    if is_constant((*arguments, *keywords.values())) or not isinstance(template, str):
        return on_host(s, str.format, (template, *arguments), keywords)
    given = {str(place): value for place, value in enumerate(arguments)} | keywords
    parts, counter = [], itertools.count()
    for text, name, spec, conversion in on_host(s, lambda: tuple(string.Formatter().parse(template)), ()):
        parts.append(text)
        if name is not None:
            if (key := name or str(next(counter))) not in given:
                raise CompileError(f"format() is given nothing for {{{name}}}", remedy="Use an f-string.")
            parts.append(formatted(s, given[key], conversion or "", spec))
    return joined(parts)


def has_cases(text: Value) -> bool:
    """Its words depend on a run-time branch."""
    return isinstance(text, Text) and any(isinstance(piece, Either) for piece in text.pieces)


def report(s: Stage, text: Value, emit: Callable[[Message, list[SSAValue]], None]) -> None:
    """Emit a message for each thing that the text may say."""
    pieces = text.pieces if isinstance(text, Text) else ()
    for place, piece in enumerate(pieces):
        if isinstance(piece, Either):
            before, after = Text(pieces[:place]), Text(pieces[place + 1 :])
            s.by_cases(lambda one: report(s, joined([before, one, after]), emit), piece)  # noqa: B023
            return
    emit(*_as_message(text))


def _as_message(text: Value) -> tuple[Message, list[SSAValue]]:
    pieces = text.pieces if isinstance(text, Text) else (text,)
    message = tuple(piece if isinstance(piece, str) else piece[0] for piece in pieces if piece)
    return message, [part for piece in pieces if not isinstance(piece, str) for part in piece[1].parts]


@rule(ast.JoinedStr)
def _joined_string(s: Stage, node: ast.JoinedStr) -> Value:
    return joined([s.evaluate(part) for part in node.values])


@rule(ast.FormattedValue)
def _formatted_value(s: Stage, node: ast.FormattedValue) -> Value:
    value, conversion = s.evaluate(node.value), chr(node.conversion) if node.conversion > 0 else ""
    spec = s.evaluate(node.format_spec) if node.format_spec else ""
    return formatted(s, value, conversion, spec)


@intrinsic(str)
def _str(s: Stage, value: Value = "", /) -> Value:
    return formatted(s, value, "s")


@intrinsic(repr)
def _repr(s: Stage, value: Value, /) -> Value:
    return formatted(s, value, "r")


@intrinsic(format)
def _format(s: Stage, value: Value, spec: Value = "", /) -> Value:
    return formatted(s, value, "", spec)


@intrinsic(print, takes_either=True)
def _print(s: Stage, *values: Value, sep: Value = None, end: Value = None, flush: Value = False) -> None:
    if not all(isinstance(part, str | Text | None) for part in (sep, end)):
        raise CompileError("print's sep and end are strings", remedy="Correct the call.")
    line = joined([formatted(s, value, "s") for value in values], " " if sep is None else sep)
    report(s, joined([line, "\n" if end is None else end]), partial(s.b.report, kir.PrintOp, "print"))

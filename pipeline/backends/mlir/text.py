"""MLIR as text: types, constants, names, nested regions and locations."""

import contextlib
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ...core.dtypes import BOOL, F16, F32, F64, DType, Number
from ...core.errors import Frame
from ...core.scalars.formats import float_bits
from ...dialects.kir.attributes import number_text
from ..symbols import identifier

FLOATS = (F16, F32, F64)
"""The others are integers of their bits. Upstream lowers little of f8, and LLVM flushes a bf16 even in a `select`."""

INDEX = "index"


class Value(NamedTuple):
    name: str
    type: str

    def __str__(self) -> str:
        return self.name


Values = Sequence[Value]


def type_name(dtype: DType, lanes: int | None = None) -> str:
    return widen(dtype.name if dtype in FLOATS else f"i{dtype.bits}", lanes)


def widen(element: str, lanes: int | None) -> str:
    return f"vector<{lanes}x{element}>" if lanes else element


def names(values: Values) -> str:
    return ", ".join(value.name for value in values)


def types(values: Values) -> str:
    return ", ".join(value.type for value in values)


def typed(values: Values) -> str:
    """As a terminator lists them."""
    return f" {names(values)} : {types(values)}" if values else ""


def declared(values: Values) -> str:
    return ", ".join(f"{value}: {value.type}" for value in values)


def literal(number: Number, dtype: DType) -> str:
    if dtype is BOOL:
        return str(bool(number)).lower()
    if dtype not in FLOATS:
        return str(dtype.signed.wrap(float_bits(number, dtype) if dtype.is_float else int(number)))
    if not np.isfinite(number):
        return f"0x{float_bits(number, dtype):X}"
    # MLIR reads a double and rounds it, which a few of an f32's shortest forms do not survive.
    short = float(str(np.float32(number))) if dtype is F32 else number
    return number_text(short if dtype is F32 and np.float32(short) == number else float(number))


def quoted(text: str) -> str:
    data = text.encode(errors="backslashreplace")
    return '"' + re.sub(rb'[^ -~]|["\\]', lambda found: b"\\%02X" % found[0][0], data).decode() + '"'


class Function:
    def __init__(self) -> None:
        self.lines: list[str] = []
        self.constants: dict[str, Value] = {}
        """By their text. They are all defined at the top."""
        self.locations: dict[str, str] = {}
        """The alias of each."""
        self.at = ""
        self._taken, self._depth = Counter[str](), 0
        self._known: list[dict[str, Value]] = [{}]

    def fresh(self, type_: str, hint: str | None = None) -> Value:
        # No hint has two underscores together, so a count after them makes no other name.
        stem = re.sub(r"^(?=\d)", "_", identifier(hint or ""))
        self._taken[stem] += 1
        count = self._taken[stem] - 1
        return Value(f"%{stem}{f'__{count}' * bool(count)}" if stem else f"%{count}", type_)

    def location(self, frames: Sequence[Frame]) -> str:
        """What ends the line of an op that these calls led to."""
        alias = ""
        for frame in frames:
            here = self._alias(f"{quoted(frame.file)}:{frame.line}:0")
            alias = self._alias(f"callsite({here} at {alias})") if alias else here
        return f" loc({alias})" if alias else ""

    def _alias(self, text: str) -> str:
        return self.locations.setdefault(text, f"#loc{len(self.locations)}")

    def line(self, text: str) -> None:
        self.lines.append("  " * self._depth + text)

    def label(self, arguments: Values) -> None:
        self.lines.append("  " * (self._depth - 1) + f"^bb0({declared(arguments)}):")

    def do(self, text: str) -> None:
        self.line(text + self.at)

    def let(self, type_: str, text: str, hint: str | None = None) -> Value:
        self.do(f"{(made := self.fresh(type_, hint))} = {text}")
        return made

    def pure(self, type_: str, text: str, hint: str | None = None) -> Value:
        """The same as `let`, unless the value is at hand already."""
        if not (found := next((scope[text] for scope in self._known if text in scope), None)):
            found = self._known[-1][text] = self.let(type_, text, hint)
        return found

    def convert(self, op: str, value: Value, to: str, hint: str | None = None) -> Value:
        return value if value.type == to else self.pure(to, f"{op} {value} : {value.type} to {to}", hint)

    def constant(self, text: str, element: str, lanes: int | None = None) -> Value:
        type_ = widen(element, lanes)
        whole = f"dense<{text}> : {type_}" if lanes else text if element == "i1" else f"{text} : {element}"
        if whole not in self.constants:
            hint = text if element == "i1" else f"c{text.replace('-', 'm')}_{element}".removesuffix(f"_{INDEX}")
            self.constants[whole] = self.fresh(type_, "cst" if lanes or "f" in element else hint)
        return self.constants[whole]

    def zero(self, element: str, lanes: int | None = None) -> Value:
        return self.constant("false" if element == "i1" else "0.0" if "f" in element else "0", element, lanes)

    def select(self, condition: Value, yes: Value, no: Value) -> Value:
        listed = f"{condition.type}, " * (condition.type != "i1")
        return self.pure(yes.type, f"arith.select {condition}, {yes}, {no} : {listed}{yes.type}")

    @contextlib.contextmanager
    def region(self, head: str, results: Values = (), closes: bool = True) -> Iterator[None]:
        """One that does not close is followed by a region whose head does so."""
        at = self.at
        self.line(f"{names(results)}{' = ' * bool(results)}{head} {{")
        self._depth += 1
        self._known.append({})
        yield
        self._known.pop()
        self._depth, self.at = self._depth - 1, at
        if closes:
            self.do("}")

"""Writes the text of one LLVM function: typed values, instructions, branches and loops."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

from ...core.dtypes import BOOL, F32, F64, DType, Number
from ...core.scalars.formats import float_bits


class Value(NamedTuple):
    """Prints as LLVM writes an operand, type first."""

    type: str
    name: str

    def __str__(self) -> str:
        return f"{self.type} {self.name}"


def widen(element: str, lanes: int | None) -> str:
    return f"<{lanes} x {element}>" if lanes else element


@cache
def type_name(dtype: DType, lanes: int | None = None) -> str:
    """Narrow floats are integers of their size, so that LLVM never computes with them unasked."""
    return widen({F32: "float", F64: "double"}.get(dtype, f"i{dtype.bits}"), lanes)


def literal(element: str, text: str, lanes: int | None = None) -> Value:
    return Value(widen(element, lanes), f"splat ({element} {text})" if lanes else text)


def constant(number: Number, dtype: DType, lanes: int | None = None) -> Value:
    if dtype is BOOL:
        text = "true" if number else "false"
    elif dtype in (F32, F64):
        text = f"0x{float_bits(number, F64):016X}"
    else:
        text = str(dtype.signed.wrap(float_bits(number, dtype) if dtype.is_float else int(number)))
    return literal(type_name(dtype), text, lanes)


def zero(type_: str) -> Value:
    return Value(type_, "zeroinitializer")


_ESCAPED = [chr(b) if 32 <= b < 127 and b not in b'"\\' else f"\\{b:02X}" for b in range(256)]


def quoted(data: bytes) -> str:
    """A string literal, with every byte escaped that could mean something to LLVM's parser."""
    return f'"{data.decode("latin-1").translate(_ESCAPED)}"'


Values = Sequence[Value]


class Function:
    """Intrinsics need neither a declaration nor a type suffix: LLVM's parser supplies both."""

    def __init__(self) -> None:
        self.lines = ["entry:"]
        self.block = "entry"
        self.suffix = ""
        """Metadata for each instruction that follows, such as `, !dbg !7`."""
        self._names = 0

    def fresh(self, stem: str) -> str:
        self._names += 1
        return f"{stem}{self._names}"

    def do(self, instruction: str) -> None:
        self.lines.append(f"  {instruction}{self.suffix}")

    def let(self, type_: str, instruction: str) -> Value:
        value = Value(type_, self.fresh("%v"))
        self.do(f"{value.name} = {instruction}")
        return value

    def call(self, type_: str, function: str, *arguments: Value | str) -> Value:
        return self.let(type_, f"call {type_} @{function}({', '.join(map(str, arguments))})")

    def convert(self, instruction: str, value: Value, type_: str) -> Value:
        return value if value.type == type_ else self.let(type_, f"{instruction} {value} to {type_}")

    def lane(self, vector: Value, lane: Value | int) -> Value:
        """A scalar stands for every lane."""
        if not vector.type.startswith("<"):
            return vector
        element = vector.type[1:-1].partition(" x ")[2]
        return self.let(element, f"extractelement {vector}, {f'i32 {lane}' if isinstance(lane, int) else lane}")

    def pack(self, scalars: Values) -> Value:
        vector = Value(widen(scalars[0].type, len(scalars)), "poison")
        for lane, scalar in enumerate(scalars):
            vector = self.let(vector.type, f"insertelement {vector}, {scalar}, i32 {lane}")
        return vector

    def splat(self, scalar: Value, lanes: int) -> Value:
        one = self.pack([scalar])
        mask = zero(widen("i32", lanes))
        return self.let(widen(scalar.type, lanes), f"shufflevector {one}, {one.type} poison, {mask}")

    def start(self, block: str) -> None:
        self.lines.append(f"{block}:")
        self.block = block

    def branch(self, condition: Value, then: Callable[[], Values], otherwise: Callable[[], Values] = tuple) -> Values:
        """Each function writes one side, and returns what that side gives."""
        stem, sides = self.fresh("if"), []
        self.do(f"br {condition}, label %{stem}.then, label %{stem}.else")
        for name, write in (("then", then), ("else", otherwise)):
            self.start(f"{stem}.{name}")
            sides.append([(value, self.block) for value in write()])
            self.do(f"br label %{stem}.end")
        self.start(f"{stem}.end")
        return [
            self.let(a.type, f"phi {a.type} [{a.name}, %{first}], [{b.name}, %{second}]")
            for (a, first), (b, second) in zip(*sides, strict=True)
        ]

    def loop(self, initial: Values, body: Callable[[Values, Callable[[Value], None]], Values], hints: str = "") -> None:
        """`body(carried, stay_if)` calls `stay_if(condition)` once, and returns the next round's values.

        What it computed before that call may be used after the loop. `hints` is metadata, such as `, !llvm.loop !7`.
        """
        stem, before = self.fresh("loop"), self.block
        self.do(f"br label %{stem}")
        self.start(stem)
        carried, head = [Value(value.type, self.fresh("%v")) for value in initial], len(self.lines)

        def stay_if(condition: Value) -> None:
            self.do(f"br {condition}, label %{stem}.body, label %{stem}.end")
            self.start(f"{stem}.body")

        following = body(carried, stay_if)
        self.lines[head:head] = [
            f"  {value.name} = phi {value.type} [{first.name}, %{before}], [{later.name}, %{self.block}]"
            for value, first, later in zip(carried, initial, following, strict=True)
        ]
        self.do(f"br label %{stem}{hints}")
        self.start(f"{stem}.end")

    def each_lane(self, lanes: int, element: str, body: Callable[[Value], Value]) -> Value:
        """The vector of `body(lane)`, lowest lane first. It is a loop, as wide vectors compile slowly when unrolled."""
        results = []

        def step(carried: Values, stay_if: Callable[[Value], None]) -> Values:
            lane, vector = carried
            results.append(vector)
            stay_if(self.let("i1", f"icmp ult {lane}, {lanes}"))
            vector = self.let(vector.type, f"insertelement {vector}, {body(lane)}, {lane}")
            return self.let("i32", f"add nuw {lane}, 1"), vector

        self.loop([zero("i32"), zero(widen(element, lanes))], step)
        return results[0]

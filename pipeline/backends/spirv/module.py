"""A SPIR-V module: its sections, its types and constants, and both of its forms."""

import math
import struct
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...core.dtypes import BOOL, F32, F64, U32, DType, Number
from ...core.scalars.formats import float_bits
from ..symbols import identifier
from .grammar import CAPABILITIES, ENUMERANTS, EXTENSIONS, OPCODES

_MAGIC, _VERSION = 0x07230203, 0x00010500
_SECTIONS = ("capabilities", "extensions", "imports", "entry", "modes", "files", "names", "decorations", "globals")
_NEEDS = {"i8": "Int8", "u8": "Int8", "u16": "Int16", "u64": "Int64", "f16": "Float16", "f64": "Float64"}


@dataclass(eq=False, slots=True)
class Id:
    number: int
    type: "Id | None" = None
    name: str = ""
    bits: int | None = None
    """Those of a scalar constant."""

    def __str__(self) -> str:
        return f"%{self.name or self.number}"


class Literal(NamedTuple):
    """An operand that is neither an id, an enumerant nor a one-word number."""

    words: tuple[int, ...]
    text: str


Operand = Id | Literal | int | str
"""A string is an enumerant, or several joined by `|`."""


class Instruction(NamedTuple):
    op: str
    result: Id | None
    operands: Sequence[Operand]


def string(text: str) -> Literal:
    """`text` is printable ASCII, with no quote or backslash."""
    data = text.encode() + bytes(4 - len(text) % 4)
    return Literal(struct.unpack(f"<{len(data) // 4}I", data), f'"{text}"')


def _float_text(bits: int, dtype: DType) -> str:
    number = np.array(bits, dtype.unsigned.scalar_type).view(dtype.scalar_type)
    if math.isfinite(number):
        return str(number)
    # An assembler reads the exponent beyond the greatest as that of infinities and NaNs.
    fraction = (form := np.finfo(dtype.scalar_type)).nmant
    digits = f"{bits % (1 << fraction) << -fraction % 4:0{(fraction + 3) // 4}x}"
    return f"{'-' * (bits >> dtype.bits - 1)}0x1.{digits}p+{form.maxexp}"


class Module:
    """An integer type has no sign, since instructions have. Other floats than f32 and f64 are held as their bits."""

    def __init__(self) -> None:
        self.sections: dict[str, list[Instruction]] = {name: [] for name in (*_SECTIONS, "function")}
        self.variables: list[Id] = []
        """Those outside the function."""
        self.capabilities: set[str] = set()
        self._known: dict[Hashable, Id] = {}
        self._once: set[Instruction] = set()
        self._count = 0

    def fresh(self, type_: Id | None = None, name: str = "") -> Id:
        self._count += 1
        return Id(self._count, type_, name)

    def state(self, section: str, op: str, *operands: Operand) -> None:
        """An instruction with no result, unless it is there already."""
        if (instruction := Instruction(op, None, operands)) not in self._once:
            self._once.add(instruction)
            self.sections[section].append(instruction)

    def require(self, *capabilities: str) -> None:
        for name in capabilities:
            if name not in self.capabilities:
                self.capabilities.add(name)
                self.state("capabilities", "Capability", Literal((CAPABILITIES[name],), name))
                if name in EXTENSIONS:
                    self.state("extensions", "Extension", string(EXTENSIONS[name]))

    def decorate(self, target: Id, *decoration: Operand) -> None:
        self.state("decorations", "Decorate", target, *decoration)

    def declare(
        self, op: str, type_: Id | None, *operands: Operand, name: str = "", key: Hashable = None, into: str = "globals"
    ) -> Id:
        """A type or a constant, made once. `key` tells apart those that differ only in their decorations."""
        if (whole := (op, type_, operands, key)) not in self._known:
            self._known[whole] = made = self.fresh(type_, name)
            self.sections[into].append(Instruction(op, made, operands))
        return self._known[whole]

    # Types

    def carrier(self, dtype: DType) -> DType:
        return dtype if dtype in (BOOL, F32, F64) else dtype.unsigned

    def type(self, dtype: DType, count: int = 1) -> Id:
        """That in which so many values of a dtype are held."""
        if (key := (dtype, count)) not in self._known:
            self._known[key] = self.vector(self.number_type(self.carrier(dtype)), count)
        return self._known[key]

    def number_type(self, dtype: DType) -> Id:
        if dtype is BOOL:
            return self.declare("TypeBool", None, name="bool")
        if dtype.name in _NEEDS:
            self.require(_NEEDS[dtype.name])
        if dtype.is_float:
            return self.declare("TypeFloat", None, dtype.bits, name=dtype.name)
        return self.declare("TypeInt", None, dtype.bits, int(dtype.is_signed), name=dtype.name)

    def vector(self, element: Id, count: int) -> Id:
        name = f"{element.name}x{count}"
        return self.declare("TypeVector", None, element, count, name=name) if count > 1 else element

    def pointer(self, storage: str, to: Id) -> Id:
        return self.declare("TypePointer", None, storage, to, name=to.name and f"{storage}_{to.name}")

    def array(self, element: Id, length: int, stride: int = 0) -> Id:
        made = self.declare("TypeArray", None, element, self.word(length), key=stride)
        if stride:
            self.decorate(made, "ArrayStride", stride)
        return made

    def block(self, members: Sequence[tuple[int, Id]], *decorations: str) -> Id:
        """A struct whose members lie at these offsets, each with the decorations."""
        offsets, types = zip(*members, strict=True)
        made = self.declare("TypeStruct", None, *types, key=(offsets, decorations))
        self.decorate(made, "Block")
        for place, offset in enumerate(offsets):
            for decoration in (("Offset", offset), *zip(decorations)):
                self.state("decorations", "MemberDecorate", made, place, *decoration)
        return made

    # Values

    def constant(self, number: Number, dtype: DType) -> Id:
        return self.of_bits(float_bits(number, dtype) if dtype.is_float else int(number) % (1 << dtype.bits), dtype)

    def word(self, number: int) -> Id:
        return self.constant(number, U32)

    def of_bits(self, bits: int, dtype: DType) -> Id:
        if (key := (bits, dtype := self.carrier(dtype))) not in self._known:
            if dtype is BOOL:
                made = self.declare(f"Constant{bool(bits)}", self.type(BOOL), name=str(bool(bits)).lower())
            else:
                words = (bits & U32.max, bits >> 32)[: 1 + (dtype.bits == 64)]
                text = _float_text(bits, dtype) if dtype.is_float else str(bits)
                name = "" if dtype.is_float else f"{dtype}_{bits}"
                made = self.declare("Constant", self.type(dtype), Literal(words, text), name=name)
            made.bits, self._known[key] = bits, made
        return self._known[key]

    def variable(self, storage: str, type_: Id, label: str, *first: Id) -> Id:
        made = self.fresh(self.pointer(storage, type_))
        self.sections["globals"].append(Instruction("Variable", made, (storage, *first)))
        self.variables.append(made)
        return self.label(made, label)

    def label(self, target: Id, label: str) -> Id:
        stem = identifier(label)[:64] or "v"
        # No type's or constant's name has two underscores together.
        target.name = f"{stem}__{target.number}"
        self.state("names", "Name", target, string(stem))
        return target

    # Forms

    def _instructions(self) -> Iterator[Instruction]:
        return (instruction for section in self.sections.values() for instruction in section)

    def binary(self) -> bytes:
        words = [_MAGIC, _VERSION, 0, self._count + 1, 0]
        for op, result, operands in self._instructions():
            start = len(words)
            words.append(OPCODES[op])
            if result:
                words += (result.type.number, result.number) if result.type else (result.number,)
            for operand in operands:
                if isinstance(operand, Id):
                    words.append(operand.number)
                elif isinstance(operand, Literal):
                    words += operand.words
                elif isinstance(operand, str):
                    words.append(sum(ENUMERANTS[name] for name in operand.split("|")))
                else:
                    words.append(operand)
            words[start] |= len(words) - start << 16
        return struct.pack(f"<{len(words)}I", *words)

    def text(self) -> str:
        """As `spirv-as` reads it."""
        lines = []
        for op, result, operands in self._instructions():
            head = [f"{result} = Op{op}", *[str(result.type)] * bool(result.type)] if result else [f"Op{op}"]
            lines.append(" ".join(head + [one.text if isinstance(one, Literal) else str(one) for one in operands]))
        return "\n".join([*lines, ""])

"""Parses the types, operands and instructions of LLVM text."""

import re
import struct
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, TypeVar

from ...core.errors import CompileError
from .text import NAME, Function, Module, unescape, unquote

T = TypeVar("T")

_TOKEN = re.compile(rf'[%@]{NAME}|c?"[^"]*"|[-+\w.$!#]+|<\{{|\}}>|\S')
_LABEL = re.compile(rf"({NAME}):")
_ATTACHMENTS = re.compile(r"(?:, ![\w.]+ !\d+)+$")
_INTEGER = re.compile(r"i\d+")
_FLOATS = {"half": 16, "float": 32, "double": 64, "fp128": 128}
_CLOSERS = {"{": "}", "<{": "}>", "[": "]", "(": ")"}
_CONSTANTS = {"true": 1, "false": 0, "null": 0, "zeroinitializer": 0}
CASTS = {"trunc", "zext", "sext", "fptrunc", "fpext", "fptoui", "fptosi", "uitofp", "sitofp", "bitcast"}
CASTS |= {"ptrtoint", "ptrtoaddr", "inttoptr"}
_FLAGS = {"nuw", "nsw", "nusw", "exact", "disjoint", "nneg", "samesign", "inbounds", "volatile", "atomic", "weak"}
_FLAGS |= {"fast", "nnan", "ninf", "nsz", "arcp", "contract", "afn", "reassoc"}
_EXPRESSIONS = {"getelementptr", "add", "sub", "xor", *CASTS}


def unsupported(what: str, remedy: str = "Write it another way.") -> CompileError:
    return CompileError(f"a kernel cannot use {what}", remedy=remedy)


@dataclass(frozen=True)
class Type:
    """Laid out as on wasm32."""

    kind: Literal["void", "int", "float", "ptr", "array", "struct", "packed"]
    bits: int = 0
    fields: tuple["Type", ...] = ()
    """An array has its element once."""
    count: int = 0

    @property
    def is_aggregate(self) -> bool:
        return self.kind in ("array", "struct", "packed")

    @cached_property
    def alignment(self) -> int:
        if self.is_aggregate:
            return 1 if self.kind == "packed" else max((one.alignment for one in self.fields), default=1)
        return min(1 << ((self.bits + 7) // 8 - 1).bit_length(), 16)

    @cached_property
    def members(self) -> tuple[tuple[int, "Type"], ...]:
        """Each with its offset."""
        found, end = [], 0
        for one in self.fields * self.count if self.kind == "array" else self.fields:
            start = end if self.kind == "packed" else end + -end % one.alignment
            found.append((start, one))
            end = start + one.size
        return tuple(found)

    @cached_property
    def size(self) -> int:
        if self.kind == "array":
            return self.count * self.fields[0].size
        end = sum(start + one.size for start, one in self.members[-1:]) if self.is_aggregate else (self.bits + 7) // 8
        return end + -end % self.alignment


VOID, POINTER = Type("void"), Type("ptr", 32)


@dataclass(frozen=True)
class Operand:
    type: Type
    value: Any
    """A `%local` or `@global`, a number, bytes, a tuple of operands, an `Instruction`, or None if it is undefined.
    0 is the zero of any type."""


@dataclass(eq=False)
class Instruction:
    opcode: str
    type: Type = VOID
    """What it gives, or the type that it allocates or steps through."""
    operands: list[Operand] = field(default_factory=list)
    words: list[str] = field(default_factory=list)
    """Its flags, predicate, ordering or indices."""
    labels: list[str] = field(default_factory=list)
    callee: str = ""
    alignment: int = 1
    """That of its access, or the least of a call's pointers."""
    name: str = ""
    location: str | None = None

    def has_form(self, pattern: str) -> bool:
        """Matches the first letters of its operands' kinds, then its result's. LLVM lets a call give any."""
        types = (*(operand.type for operand in self.operands), self.type)
        return bool(re.fullmatch(pattern, "".join(one.kind[0] for one in types)))


class Reader:
    """One line."""

    def __init__(self, module: Module, line: str) -> None:
        self.module, self.tokens = module, ["", *reversed(_TOKEN.findall(line))]
        self._alignments: list[int] = []

    @property
    def next(self) -> str:
        return self.tokens[-1]

    def take(self) -> str:
        if len(self.tokens) == 1:
            raise unsupported("this construct, whose LLVM text Ruda cannot read")
        return self.tokens.pop()

    def accept(self, token: str) -> bool:
        return self.next == token and bool(self.take())

    def listed(self, read: Callable[[], T]) -> list[T]:
        found, closer = [], _CLOSERS[self.take()]
        while not self.accept(closer):
            found.append(read())
            self.accept(",")
        return found

    def _at_type(self) -> bool:
        token = self.next
        return token in ("void", "ptr", "[", "{", "<{", "<", *_FLOATS) or bool(re.match(r"%|i\d+$", token))

    def _skip_attribute(self) -> None:
        if self.next in ("bfloat", "x86_fp80", "ppc_fp128"):
            raise unsupported(f"LLVM's `{self.next}`", "Use f32 or f64.")
        if self.take() == "align":
            self.take()
        elif self.next == "(":
            depth = 0
            while depth := depth + {"(": 1, ")": -1}.get(self.take(), 0):
                pass

    def type(self) -> Type:
        """The next one, after any attributes."""
        while not self._at_type():
            self._skip_attribute()
        if self.next in ("{", "<{"):
            return Type("struct" if self.next == "{" else "packed", fields=tuple(self.listed(self.type)))
        token = self.take()
        if token == "<":
            raise unsupported("SIMD types", "Use an array.")
        if token == "[":
            count, _, element, _ = int(self.take()), self.take(), self.type(), self.take()
            return Type("array", fields=(element,), count=count)
        if token.startswith("%"):
            return Reader(self.module, self.module.types[unquote(token[1:])]).type()
        if self.next == "addrspace":
            raise unsupported("another address space")
        if token in _FLOATS:
            return Type("float", _FLOATS[token])
        return Type("int", int(token[1:])) if _INTEGER.fullmatch(token) else POINTER if token == "ptr" else VOID

    def _argument(self) -> Operand:
        left = list(self.tokens)
        argument = self.operand()
        taken = left[len(self.tokens) :]
        self._alignments.append(int(taken[taken.index("align") - 1]) if "align" in taken else 1)
        return argument

    def operand(self) -> Operand:
        if self.accept("metadata"):
            return Operand(VOID, self.take())
        return self.value(self.type())

    def value(self, of: Type) -> Operand:
        while self.next.isidentifier() and self.next not in (*_CONSTANTS, *_EXPRESSIONS, "undef", "poison"):
            self._skip_attribute()
        if self.next in _CLOSERS:
            return Operand(of, tuple(self.listed(self.operand)))
        if self.next in _EXPRESSIONS:
            return Operand(of, self.instruction(is_constant=True))
        token = self.take()
        if token[0] in "%@":
            return Operand(of, token[0] + unquote(token[1:]))
        if token.startswith('c"'):
            return Operand(of, unescape(token[1:]))
        if token.isidentifier():
            return Operand(of, _CONSTANTS.get(token))
        if of.kind != "float":
            return Operand(of, int(token))
        if of.bits not in (32, 64):
            raise unsupported(f"f{of.bits}", "Use f32 or f64.")
        return Operand(of, struct.unpack(">d", int(token, 16).to_bytes(8))[0] if token[:2] == "0x" else float(token))

    def _label(self) -> str:
        self.accept("label")
        return unquote(self.take()[1:])

    def instruction(self, is_constant: bool = False) -> Instruction:
        while self.next in ("tail", "notail", "musttail"):
            self.take()
        made = Instruction(opcode := self.take())
        while self.next in _FLAGS:
            made.words.append(self.take())
        if opcode in ("icmp", "fcmp", "atomicrmw"):
            made.words.append(self.take())
        if is_constant:
            self.take()
        if opcode == "call":
            made.type = self.type()
            if self.next == "(":
                self.listed(self.take)
            if self.next == "asm":
                # `black_box` is an empty one.
                if made.type is not VOID or '""' not in self.tokens[-4:]:
                    raise unsupported("inline assembly")
                return Instruction("call", callee="@llvm.donothing")
            made.callee = self.value(POINTER).value
            made.operands = self.listed(self._argument)
            pointers = [
                alignment for alignment, one in zip(self._alignments, made.operands, strict=True) if one.type is POINTER
            ]
            made.alignment = min(pointers, default=1)
        elif opcode == "phi":
            made.type = self.type()
            while self.accept("["):
                made.operands.append(self.value(made.type))
                _, label, _, _ = self.take(), self._label(), self.take(), self.accept(",")
                made.labels.append(label)
        else:
            self._rest(made, is_constant)
        return made

    def _rest(self, made: Instruction, is_constant: bool) -> None:
        """All other instructions are lists of operands, labels and words."""
        if has_type := made.opcode in ("load", "alloca", "getelementptr"):
            made.type = self.type()
        while self.next not in ("", ")"):
            if self.next in (",", "[", "]") and not (self.next == "[" and made.opcode != "switch"):
                self.take()
            elif self.accept("to"):
                made.type, has_type = self.type(), True
            elif self.accept("align"):
                made.alignment = int(self.take())
            elif self.next == "label":
                made.labels.append(self._label())
            elif made.opcode in _BINARY and made.operands:
                made.operands.append(self.operand() if is_constant else self.value(made.operands[0].type))
            elif self.next == "void":
                self.take()
            elif self._at_type():
                made.operands.append(self.operand())
            else:
                made.words.append(self.next)
                self._skip_attribute()
        self.accept(")")
        if made.operands and not has_type:
            made.type = made.operands[made.opcode in ("select", "atomicrmw")].type


_BINARY = {"add", "sub", "mul", "udiv", "sdiv", "urem", "srem", "shl", "lshr", "ashr", "and", "or", "xor", "icmp"}
_BINARY |= {"fadd", "fsub", "fmul", "fdiv", "frem", "fcmp"}


def blocks_of(module: Module, function: Function) -> dict[str, list[Instruction]]:
    """By label, the entry first."""
    blocks: dict[str, list[Instruction]] = {}
    for line in re.sub(r"\n    (?=i\d)|\n  (?=\])", " ", function.body).splitlines():
        if label := _LABEL.match(line):
            blocks[unquote(label[1])] = []
        elif (line := line.strip()) and line[0] not in "#;":
            location = re.search(r", !dbg (!\d+)", line)
            reader, place = Reader(module, _ATTACHMENTS.sub("", line)), location[1] if location else None
            name = "%" + unquote((reader.take(), reader.take())[0][1:]) if line[0] == "%" else ""
            try:
                made = reader.instruction()
            except CompileError as error:
                raise error._at(module.frames(place)) from None
            made.name, made.location = name, place
            blocks.setdefault(next(reversed(blocks), "0"), []).append(made)
    return blocks


@dataclass(frozen=True)
class Global:
    initial: Operand | None
    """None if no crate defines it."""
    is_constant: bool


def global_of(module: Module, name: str) -> Global:
    reader = Reader(module, module.globals[name])
    while (word := reader.take()) not in ("constant", "global"):
        if word == "external":
            return Global(None, False)
    return Global(reader.operand(), word == "constant")


def demangled(symbol: str) -> str:
    """Near enough for a message."""
    names, rest = [], re.sub(r"Cs[0-9A-Za-z]*_|17h[0-9a-f]{16}E.*", "C", symbol)
    while symbol.startswith(("_ZN", "_R")) and (found := re.search(r"([1-9]\d*)_?(?=[A-Za-z_$])", rest)):
        start = found.end(1) if symbol.startswith("_ZN") else found.end()
        names.append(rest[start : start + int(found[1])])
        rest = rest[start + int(found[1]) :]
    return "::".join(name for name in names if name.isidentifier()) or symbol

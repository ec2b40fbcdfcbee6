"""Ops that make, read and write memory."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

from xdsl.dialects.builtin import BytesAttr, IntAttr, StringAttr
from xdsl.ir import Attribute, Data, SSAValue
from xdsl.irdl import (
    irdl_attr_definition,
    irdl_op_definition,
    opt_prop_def,
    prop_def,
    result_def,
    var_operand_def,
    var_result_def,
)
from xdsl.parser import AttrParser, Parser
from xdsl.printer import Printer

from ...core.atomics import ATOMICS, ORDERS, accepts
from ...core.dtypes import BOOL, I32
from ..base import Op
from ..syntax import parse_operands, parse_result_type, print_operands, print_result_type, require
from .types import Memory, Tiling, describe_type, dtype_of, lanes_of, memory_of
from .values import OperandsOp


@irdl_op_definition
class AllocOp(Op):
    """An array that lasts as long as the kernel: one for each block or thread, with unspecified contents, or a table.

    `kir.alloc as "s" : !kir.tensor<64xf32, shared>`, `kir.alloc "0102" : !kir.tensor<2xui8, constant>`
    """

    name = "kir.alloc"
    result = result_def()
    contents = opt_prop_def(BytesAttr)
    label = opt_prop_def(StringAttr)
    """What the user calls it."""
    offset = opt_prop_def(IntAttr)
    """`at 1024` places a shared array at that byte of the block's *arena*, where it may overlap others so placed."""

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        digits = parser.parse_optional_str_literal()
        try:
            properties: dict[str, Attribute] = {} if digits is None else {"contents": BytesAttr(bytes.fromhex(digits))}
        except ValueError:
            parser.raise_error("expected the table's bytes in hexadecimal")
        if parser.parse_optional_keyword("as"):
            properties["label"] = StringAttr(parser.parse_str_literal())
        if parser.parse_optional_keyword("at"):
            properties["offset"] = IntAttr(parser.parse_integer(allow_negative=False))
        return cls.create(properties=properties, result_types=[parse_result_type(parser)])

    def print(self, printer: Printer) -> None:
        if self.contents is not None:
            printer.print_string(f' "{self.contents.data.hex()}"')
        if self.label is not None:
            printer.print_string(" as ")
            printer.print_string_literal(self.label.data)
        if self.offset is not None:
            printer.print_string(f" at {self.offset.data}")
        print_result_type(printer, self)

    def verify_(self) -> None:
        memory = memory_of(self.result)
        require(memory.space != "global", "global memory comes from the kernel's parameters")
        require(self.offset is None or memory.space == "shared", "only shared memory has an arena")
        expected = memory.size * memory.dtype.size if memory.space == "constant" else None
        found = None if self.contents is None else len(self.contents.data)
        require(found == expected, "a constant table, and nothing else, has contents of its own size")


@irdl_op_definition
class StartOp(OperandsOp):
    """`kir.start %x : i32`: how many bytes of a tensor's binding, or else of its first word, come before it."""

    name = "kir.start"

    def verify_(self) -> None:
        require([memory_of(value).space for value in self.operands] == ["global"], "expected one global buffer")
        require(describe_type(self.result.type) == (I32, None), "it gives an i32")


@dataclass(frozen=True)
class Mode:
    """The details of one access."""

    atomic: str = ""
    order: str = "relaxed"
    imag: bool = False
    """The imaginary part of a complex element, not the real one."""
    align: int = 0
    """A number of bytes that divides the address, where that is more than one element's."""
    unsafe: bool = False
    """The user vouches that it does not race."""
    streamed: bool = False
    """A hint that no cache need keep it."""


def parse_mode(parser: AttrParser, atomic: str) -> Mode:
    details: dict[str, Any] = {}
    while word := parser.parse_optional_keyword_in((*ORDERS, "imag", "align", "unsafe", "streamed")):
        details |= {"order": word} if word in ORDERS else {word: word != "align" or parser.parse_integer(False, False)}
    return Mode(atomic, **details)


def mode_text(mode: Mode) -> str:
    words = [mode.order] * (mode.order != "relaxed") + ["imag"] * mode.imag + [f"align {mode.align}"] * (mode.align > 0)
    return "".join(f" {word}" for word in words + ["unsafe"] * mode.unsafe + ["streamed"] * mode.streamed)


@irdl_attr_definition
class ModeAttr(Data[Mode]):
    name = "kir.mode"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> Mode:
        with parser.in_angle_brackets():
            return parse_mode(parser, parser.parse_optional_keyword_in(ATOMICS) or "")

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(f"<{(self.data.atomic + mode_text(self.data)).strip()}>")


class MemoryOp(Op):
    """Whatever reads or writes its first operand. Its mask, if it has one, is its last."""

    inputs = var_operand_def()
    outputs = var_result_def()
    attribute = prop_def(ModeAttr)

    @property
    def mode(self) -> Mode:
        return self.attribute.data

    @property
    def base(self) -> SSAValue:
        return self._operands[0]

    @property
    def memory(self) -> Memory:
        return memory_of(self.base)

    @property
    def mask(self) -> SSAValue | None:
        raise NotImplementedError

    @property
    def writes(self) -> bool:
        raise NotImplementedError


class AccessOp(MemoryOp):
    """`kir.name %memory[%indices], %values if %mask`. Where the mask is false nothing is touched, and a result is 0.

    The values may be tiles, and then the indices and the mask are tiles of that shape. Atomics on one element happen
    in any order.

    They may be vectors too. Indices with fewer lanes than the values, or none, each start a *run* of consecutive
    elements, along the last axis or a global tensor's unit axis; `align` then holds for every run. Higher lanes come
    last. The mask is one bool, one for each run, or with a single run one for each lane.
    """

    @staticmethod
    def value_count(mode: Mode) -> int:
        raise NotImplementedError

    @property
    def indices(self) -> Sequence[SSAValue]:
        return self._operands[1 : 1 + len(self.memory.shape)]

    @property
    def values(self) -> Sequence[SSAValue]:
        return self._operands[1 + len(self.memory.shape) :][: self.value_count(self.mode)]

    @property
    def mask(self) -> SSAValue | None:
        masked = len(self._operands) > 1 + len(self.memory.shape) + self.value_count(self.mode)
        return self._operands[-1] if masked else None

    @property
    def writes(self) -> bool:
        return self.value_count(self.mode) > 0

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        atomic = parser.parse_keyword_in(ATOMICS) if cls is AtomicOp else ""
        operands = [parser.parse_operand(), *parse_operands(parser, parser.Delimiter.SQUARE)]
        if len(operands) != 1 + len(memory_of(operands[0]).shape):
            parser.raise_error("expected one index for each axis")
        for _ in range(cls.value_count(Mode(atomic))):
            parser.parse_punctuation(",")
            operands.append(parser.parse_operand())
        if parser.parse_optional_keyword("if"):
            operands.append(parser.parse_operand())
        properties = {"attribute": ModeAttr(parse_mode(parser, atomic))}
        results = [] if cls is StoreOp or atomic == "store" else [parse_result_type(parser)]
        return cls.create(operands=operands, properties=properties, result_types=results)

    def print(self, printer: Printer) -> None:
        print_operands(printer, [self.base], f" {self.mode.atomic} " if self.mode.atomic else " ")
        print_operands(printer, self.indices, "[", "]")
        if self.values:
            print_operands(printer, self.values, ", ")
        if self.mask:
            print_operands(printer, [self.mask], " if ")
        printer.print_string(mode_text(self.mode))
        if self.results:
            print_result_type(printer, self)

    def verify_(self) -> None:
        require(self.operands, "expected memory to access")
        memory, mode = self.memory, self.mode
        require(bool(mode.atomic) == isinstance(self, AtomicOp), "only `kir.atomic` has a kind")
        require(len(self.operands) - len(memory.shape) - self.value_count(mode) in (1, 2), "wrong number of operands")
        require(len(self.results) == (not isinstance(self, StoreOp) and mode.atomic != "store"), "wrong result count")
        require(not self.writes or memory.space != "constant", "a constant table cannot be written")
        takes = not mode.atomic or memory.dtype is BOOL or accepts(mode.atomic, memory.dtype.part)
        require(takes, f"`{mode.atomic}` does not take {memory.dtype}")
        require(not mode.imag or memory.dtype.is_complex, "only a complex element has an imaginary part")
        elements = {describe_type(value.type) for value in (*self.values, *self.results)}
        (dtype, lanes), *rest = elements
        require(dtype is memory.dtype.part and not rest, f"the elements are {memory.dtype.part}")
        runs, *others = {lanes_of(index) for index in self.indices} or {None}
        if isinstance(lanes, Tiling) or isinstance(runs, Tiling):
            fits, masks = runs == lanes, [lanes]
        else:
            fits, masks = not runs or (lanes or 1) % runs == 0, [None, runs or lanes]
        require(fits and not others and all(dtype_of(index).is_signed for index in self.indices), "bad index type")
        require(not self.mask or (dtype_of(self.mask) is BOOL and lanes_of(self.mask) in masks), "bad mask type")


@irdl_op_definition
class LoadOp(AccessOp):
    name = "kir.load"

    @staticmethod
    def value_count(mode: Mode) -> int:
        return 0


@irdl_op_definition
class StoreOp(AccessOp):
    name = "kir.store"

    @staticmethod
    def value_count(mode: Mode) -> int:
        return 1


@irdl_op_definition
class AtomicOp(AccessOp):
    """`kir.atomic add %t[%i], %v : i32`, at device scope. It gives the old value."""

    name = "kir.atomic"

    @staticmethod
    def value_count(mode: Mode) -> int:
        return ATOMICS[mode.atomic]

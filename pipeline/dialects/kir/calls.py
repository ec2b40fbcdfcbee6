"""Calls of functions that are linked in later, of which nothing is known."""

from dataclasses import dataclass, field
from typing import Self

from xdsl.ir import Data
from xdsl.irdl import irdl_attr_definition, irdl_op_definition, prop_def, var_operand_def, var_result_def
from xdsl.parser import AttrParser, Parser
from xdsl.printer import Printer

from ...core.dtypes import U64
from ...core.externs import Extern, carrier
from ..base import Op
from ..syntax import parse_operands, print_operands, print_result_type, require
from .memory import AccessOp, Mode
from .types import describe_type


@irdl_op_definition
class LendOp(AccessOp):
    """`kir.lend %s[%i] unsafe : ui64`: the address of an element, for a call that may read the whole array.

    If it is `unsafe`, the call may also write it, and to every analysis this is such a write.
    """

    name = "kir.lend"

    @staticmethod
    def value_count(mode: Mode) -> int:
        return 0

    @property
    def writes(self) -> bool:
        return self.mode.unsafe

    def verify_(self) -> None:
        require(self.operands and self.memory.space in ("shared", "local"), "expected a shared or local array")
        require(not self.mask and all(describe_type(i.type)[1] is None for i in self.indices), "expected one element")
        require([describe_type(value.type) for value in self.results] == [(U64, None)], "it gives a ui64")
        require(all(isinstance(use.operation, CallOp) for use in self.results[0].uses), "only a call takes an address")


@dataclass(frozen=True)
class Callee:
    symbol: str
    function: Extern | None = field(default=None, compare=False)
    """The text has only the symbol, so code that is made from text is left unlinked."""


@irdl_attr_definition
class CalleeAttr(Data[Callee]):
    name = "kir.callee"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> Callee:
        with parser.in_angle_brackets():
            return Callee(parser.parse_identifier())

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(f"<{self.data.symbol}>")


@irdl_op_definition
class CallOp(Op):
    """`kir.call f(%a, %b) : f32`. It may have effects, threads may meet in it, and each may get another result.

    So it is never moved, repeated, shared or removed. Of the kernel's memory it touches only what has been lent.
    """

    name = "kir.call"
    inputs = var_operand_def()
    outputs = var_result_def()
    attribute = prop_def(CalleeAttr)

    @property
    def callee(self) -> Callee:
        return self.attribute.data

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        properties = {"attribute": CalleeAttr(Callee(parser.parse_identifier()))}
        operands = parse_operands(parser, parser.Delimiter.PAREN)
        results = [parser.parse_type()] if parser.parse_optional_punctuation(":") else []
        return cls.create(operands=operands, properties=properties, result_types=results)

    def print(self, printer: Printer) -> None:
        print_operands(printer, self.operands, f" {self.callee.symbol}(", ")")
        if self.results:
            print_result_type(printer, self)

    def verify_(self) -> None:
        types = [describe_type(value.type) for value in (*self.operands, *self.results)]
        require(all(carrier(dtype) is dtype and not lanes for dtype, lanes in types), "expected 32- or 64-bit scalars")
        require(len(self.results) <= 1, "a call gives at most one number")

"""What only the CPU's code has."""

from typing import Self

from xdsl.ir import Dialect
from xdsl.irdl import irdl_op_definition, var_operand_def
from xdsl.parser import Parser
from xdsl.printer import Printer

from ..core.dtypes import I64
from . import kir
from .base import Op
from .syntax import parse_operands, print_operands, require


@irdl_op_definition
class PrefetchOp(Op):
    """`cpu.prefetch %x, %offset` asks for the cache line so many elements from an argument's first. Any will do."""

    name = "cpu.prefetch"
    inputs = var_operand_def()

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        return cls.create(operands=parse_operands(parser))

    def print(self, printer: Printer) -> None:
        print_operands(printer, self.operands)

    def verify_(self) -> None:
        require(len(self.operands) == 2 and self.operands[1].type == kir.value_type(I64), "expected memory and an i64")
        require(kir.memory_of(self.operands[0]).space == "global", "expected global memory")


CPU = Dialect("cpu", [PrefetchOp])

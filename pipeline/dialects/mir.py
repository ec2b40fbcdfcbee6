"""What front ends produce: a typed control-flow graph with mutable slots, around the straight-line ops of `kir`."""

from typing import Self

from xdsl.ir import Attribute, Dialect, ParametrizedAttribute, SSAValue, TypeAttribute
from xdsl.irdl import (
    irdl_attr_definition,
    irdl_op_definition,
    operand_def,
    result_def,
    traits_def,
    var_operand_def,
    var_successor_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import IsTerminator

from ..core.dtypes import BOOL
from . import kir
from .base import Op
from .kir.types import describe_type
from .ptr import PointerType
from .syntax import parse_operands, parse_result_type, print_operands, print_result_type, require, types_of


@irdl_op_definition
class KernelOp(kir.EntryOp):
    name = "mir.kernel"

    def verify_(self) -> None:
        self.verify_arguments()
        require(not self.body.first_use, "nothing may branch to the entry block")
        for block in self.region.blocks:
            require(isinstance(block.last_op, BranchOp), "a block ends in a branch or `mir.return`")
            counted = [use for use in block.uses if isinstance(use.operation, RangeOp) and use.index == 0]
            require(block is self.body or not block.args or counted, "only the body of a `mir.range` has an argument")


@irdl_attr_definition
class SlotType(ParametrizedAttribute, TypeAttribute):
    name = "mir.slot"
    element: Attribute


def element_type(slot: SSAValue) -> Attribute:
    assert isinstance(slot.type, SlotType)
    return slot.type.element


@irdl_op_definition
class SlotOp(Op):
    """A variable of one thread: `mir.slot : f32`. What it holds before it is first set is unspecified."""

    name = "mir.slot"
    result = result_def(SlotType)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        return cls.create(result_types=[SlotType(parse_result_type(parser))])

    def print(self, printer: Printer) -> None:
        printer.print_string(" : ")
        printer.print_attribute(element_type(self.result))

    def verify_(self) -> None:
        if not isinstance(element_type(self.result), PointerType):
            describe_type(element_type(self.result))


@irdl_op_definition
class GetOp(Op):
    name = "mir.get"
    slot = operand_def(SlotType)
    result = result_def()

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        return cls.create(operands=[parser.parse_operand()], result_types=[parse_result_type(parser)])

    def print(self, printer: Printer) -> None:
        print_operands(printer, self.operands)
        print_result_type(printer, self)

    def verify_(self) -> None:
        require(self.result.type == element_type(self.slot), "the slot holds another type")


@irdl_op_definition
class SetOp(Op):
    name = "mir.set"
    slot = operand_def(SlotType)
    value = operand_def()

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        return cls.create(operands=parse_operands(parser))

    def print(self, printer: Printer) -> None:
        print_operands(printer, self.operands)

    def verify_(self) -> None:
        require(self.value.type == element_type(self.slot), "the slot holds another type")


class BranchOp(Op):
    """`mir.name (%operands) [^targets]`"""

    inputs = var_operand_def()
    targets = var_successor_def()
    traits = traits_def(IsTerminator())

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        operands = parser.parse_optional_comma_separated_list(parser.Delimiter.PAREN, parser.parse_operand)
        return cls.create(operands=operands or (), successors=parser.parse_optional_successors() or ())

    def print(self, printer: Printer) -> None:
        if self.operands:
            print_operands(printer, self.operands, " (", ")")
        printer.print_successors(self.successors)

    def verify_counts(self, operands: int, targets: int) -> None:
        found = len(self.operands), len(set(self.successors))
        require(found == (operands, targets), f"expected {operands} operands and {targets} different targets")


@irdl_op_definition
class JumpOp(BranchOp):
    name = "mir.jump"

    def verify_(self) -> None:
        self.verify_counts(0, 1)


@irdl_op_definition
class IfOp(BranchOp):
    """`mir.if (%condition) [^true, ^false]`"""

    name = "mir.if"

    def verify_(self) -> None:
        self.verify_counts(1, 2)
        require(describe_type(self.operands[0].type) == (BOOL, None), "a condition is an i1")


@irdl_op_definition
class RangeOp(BranchOp):
    """A loop header that keeps its range: `mir.range (%start, %stop, %step) [^body, ^done]`, alone in its block.

    Entering the loop starts the count, each jump back steps it, and the body's argument is the counter.
    """

    name = "mir.range"

    def verify_(self) -> None:
        self.verify_counts(3, 2)
        body = self.successors[0]
        require(self.prev_op is None and body.has_one_use(), "it is alone in its block, and the only way to its body")
        require(types_of(body.args) * 3 == types_of(self.operands), "the bounds and the counter have one type")
        require(kir.dtype_of(body.args[0]).is_signed, "the counter is a signed integer")


@irdl_op_definition
class ReturnOp(BranchOp):
    name = "mir.return"

    def verify_(self) -> None:
        self.verify_counts(0, 0)


def new_slot(b: kir.Builder, element: Attribute) -> SSAValue:
    return b.value(SlotOp, (), SlotType.new([element]))


def get(b: kir.Builder, slot: SSAValue) -> SSAValue:
    return b.value(GetOp, [slot], element_type(slot))


def assign(b: kir.Builder, slot: SSAValue, value: SSAValue) -> None:
    b.create(SetOp, [slot, value])


MIR = Dialect("mir", [KernelOp, SlotOp, GetOp, SetOp, JumpOp, IfOp, RangeOp, ReturnOp], [SlotType])

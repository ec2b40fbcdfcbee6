"""Structured control flow. Every region is one block that ends in `kir.yield`."""

from collections.abc import Sequence
from typing import Self

from xdsl.dialects.builtin import UnitAttr
from xdsl.ir import Attribute, Block, BlockArgument, Operation, Region, SSAValue
from xdsl.irdl import (
    irdl_op_definition,
    opt_prop_def,
    region_def,
    traits_def,
    var_operand_def,
    var_result_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import IsTerminator

from ...core.dtypes import BOOL
from ..base import Op
from ..syntax import parse_optional_operands, print_operands, print_optional_operands, require, types_of
from .types import describe_type, dtype_of


@irdl_op_definition
class YieldOp(Op):
    """The results of a branch, or what a loop carries into its next round. A bare one is not printed."""

    name = "kir.yield"
    inputs = var_operand_def()
    traits = traits_def(IsTerminator())

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        return cls.create(operands=parse_optional_operands(parser))

    def print(self, printer: Printer) -> None:
        print_optional_operands(printer, self.operands)


def terminator(block: Block) -> Operation:
    assert block.last_op is not None
    return block.last_op


def parse_body(parser: Parser, arguments: Sequence[Parser.Argument] = ()) -> Region:
    region = parser.parse_region(arguments)
    if len(region.blocks) == 1 and not isinstance(region.block.last_op, YieldOp):
        region.block.add_op(YieldOp.create())
    return region


def print_body(printer: Printer, block: Block) -> None:
    assert block.parent is not None
    printer.print_string(" ")
    printer.print_region(block.parent, False, False, print_block_terminators=bool(terminator(block).operands))


def verify_yield(block: Block, types: Sequence[Attribute]) -> None:
    require(isinstance(block.last_op, YieldOp), "a region ends in `kir.yield`")
    require(types_of(terminator(block).operands) == list(types), "`kir.yield` has the wrong types")
    for attribute in types:
        describe_type(attribute)


def _verify_condition(value: SSAValue) -> None:
    require(describe_type(value.type) == (BOOL, None), "a condition is an i1")


@irdl_op_definition
class IfOp(Op):
    """`%r = kir.if %c { kir.yield (%a) } else { kir.yield (%b) }`"""

    name = "kir.if"
    inputs = var_operand_def()
    outputs = var_result_def()
    then_region = region_def("single_block")
    else_region = region_def("single_block")

    @property
    def condition(self) -> SSAValue:
        return self._operands[0]

    @property
    def then(self) -> Block:
        return self.regions[0].block

    @property
    def otherwise(self) -> Block:
        return self.regions[1].block

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        condition, then = parser.parse_operand(), parse_body(parser)
        otherwise = parse_body(parser) if parser.parse_optional_keyword("else") else Region(Block([YieldOp.create()]))
        results = types_of(terminator(then.blocks[0]).operands) if len(then.blocks) == 1 else []
        return cls.create(operands=[condition], regions=[then, otherwise], result_types=results)

    def print(self, printer: Printer) -> None:
        print_operands(printer, self.operands)
        print_body(printer, self.then)
        if self.results or len(self.otherwise.ops) > 1:
            printer.print_string(" else")
            print_body(printer, self.otherwise)

    def verify_(self) -> None:
        require(len(self.operands) == 1, "expected one condition")
        _verify_condition(self.condition)
        for block in (self.then, self.otherwise):
            require(not block.args, "a branch has no arguments")
            verify_yield(block, self.result_types)


@irdl_op_definition
class ConditionOp(Op):
    """The one way out of a `kir.while`: `kir.condition %c (%results)` leaves with those results unless `%c` holds."""

    name = "kir.condition"
    inputs = var_operand_def()

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        return cls.create(operands=[parser.parse_operand(), *parse_optional_operands(parser)])

    def print(self, printer: Printer) -> None:
        print_operands(printer, self.operands[:1])
        print_optional_operands(printer, self.operands[1:])

    def verify_(self) -> None:
        require(self.operands and isinstance(self.parent_op(), WhileOp), "it belongs directly inside `kir.while`")
        _verify_condition(self.operands[0])


class LoopOp(Op):
    inputs = var_operand_def()
    outputs = var_result_def()
    region = region_def("single_block")

    @property
    def body(self) -> Block:
        return self.regions[0].block

    @property
    def initial(self) -> Sequence[SSAValue]:
        raise NotImplementedError

    @property
    def carried(self) -> Sequence[BlockArgument]:
        return self.body.args[len(self.body.args) - len(self.initial) :]

    @property
    def following(self) -> Sequence[SSAValue]:
        """What the carried values become in the next round."""
        return terminator(self.body).operands

    @staticmethod
    def parse_carried(parser: Parser) -> tuple[list[Parser.Argument], list[SSAValue]]:
        def pair() -> tuple[Parser.Argument, SSAValue]:
            argument = parser.parse_argument(expect_type=False)
            parser.parse_punctuation("=")
            initial = parser.parse_operand()
            return argument.resolve(initial.type), initial

        pairs = parser.parse_optional_comma_separated_list(parser.Delimiter.PAREN, pair) or []
        return [argument for argument, _ in pairs], [initial for _, initial in pairs]

    def print_carried(self, printer: Printer) -> None:
        if self.initial:
            with printer.delimited(" (", ")"):
                pairs = zip(self.carried, self.initial, strict=True)
                printer.print_list(pairs, lambda pair: printer.print_list(pair, printer.print_operand, " = "))


@irdl_op_definition
class WhileOp(LoopOp):
    """`%r = kir.while (%a = %first) { ...; kir.condition %c (%a); ...; kir.yield (%next) }`"""

    name = "kir.while"

    @property
    def initial(self) -> Sequence[SSAValue]:
        return self._operands

    @property
    def exit(self) -> ConditionOp:
        return next(op for op in self.body.ops if isinstance(op, ConditionOp))

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        arguments, initial = cls.parse_carried(parser)
        region = parse_body(parser, arguments)
        exits = [op for op in region.blocks[0].ops if isinstance(op, ConditionOp)]
        return cls.create(operands=initial, regions=[region], result_types=exits[0].operand_types[1:] if exits else [])

    def print(self, printer: Printer) -> None:
        self.print_carried(printer)
        print_body(printer, self.body)

    def verify_(self) -> None:
        require(sum(isinstance(op, ConditionOp) for op in self.body.ops) == 1, "expected exactly one `kir.condition`")
        require(types_of(self.exit.operands[1:]) == types_of(self.results), "`kir.condition` has the wrong types")
        require(types_of(self.body.args) == types_of(self.initial), "the carried values have the wrong types")
        verify_yield(self.body, self.operand_types)


@irdl_op_definition
class ForOp(LoopOp):
    """`%r = kir.for %i = %start to %stop step %step (%a = %first) { ...; kir.yield (%next) }`

    It counts as Python's `range` does, and not at all if the step is 0. The results are the last carried values.
    With `breaks`, the first carried value is a bool, and the loop also ends when that is false.
    """

    name = "kir.for"
    breaks = opt_prop_def(UnitAttr)

    @property
    def counter(self) -> BlockArgument:
        return self.body.args[0]

    @property
    def bounds(self) -> Sequence[SSAValue]:
        """Start, stop and step."""
        return self._operands[:3]

    @property
    def initial(self) -> Sequence[SSAValue]:
        return self._operands[3:]

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        counter, bounds = parser.parse_argument(expect_type=False), []
        for word in ("=", "to", "step"):
            parser.parse_characters(word)
            bounds.append(parser.parse_operand())
        arguments, initial = cls.parse_carried(parser)
        properties = {"breaks": UnitAttr()} if parser.parse_optional_keyword("breaks") else {}
        regions = [parse_body(parser, [counter.resolve(bounds[0].type), *arguments])]
        return cls.create(
            operands=bounds + initial, regions=regions, properties=properties, result_types=types_of(initial)
        )

    def print(self, printer: Printer) -> None:
        for word, value in zip((" ", " = ", " to ", " step "), (self.counter, *self.bounds), strict=True):
            print_operands(printer, [value], word)
        self.print_carried(printer)
        printer.print_string(" breaks" if self.breaks else "")
        print_body(printer, self.body)

    def verify_(self) -> None:
        require(len(self.operands) >= 3, "expected a start, a stop and a step")
        (dtype, lanes), *others = {describe_type(value.type) for value in self.bounds}
        require(dtype.is_signed and not lanes and not others, "the bounds have one signed integer type")
        require(types_of(self.body.args) == types_of(self.operands[2:]), "the carried values have the wrong types")
        require(types_of(self.results) == types_of(self.initial), "the results have the wrong types")
        require(not self.breaks or (self.initial and dtype_of(self.initial[0]) is BOOL), "`breaks` needs a carried i1")
        verify_yield(self.body, self.result_types)

"""The kernel: its tensors, how it is launched, and its body."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any, Self

from xdsl.dialects.builtin import ArrayAttr, LocationAttr, ModuleOp, StringAttr
from xdsl.ir import Block, BlockArgument, Region, SSAValue
from xdsl.irdl import irdl_op_definition, prop_def, region_def, traits_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import IsolatedFromAbove

from ..base import Op
from ..syntax import require
from .attributes import Launch, LaunchAttr, parse_launch, print_launch
from .control import parse_body, print_body, verify_yield
from .memory import AllocOp, MemoryOp
from .types import MemoryType, memory_of


class EntryOp(Op):
    """`@name(%x: type, %y "pair[0]": type) launch { body }`. The arguments are memory; numbers come from `kir.host`."""

    sym_name = prop_def(StringAttr)
    argument_names = prop_def(ArrayAttr[StringAttr])
    attribute = prop_def(LaunchAttr)
    region = region_def()
    traits = traits_def(IsolatedFromAbove())

    @classmethod
    def make(cls, name: str, names: Sequence[str], launch: Launch, region: Region, at: LocationAttr | None) -> Self:
        properties = {
            "sym_name": StringAttr(name),
            "argument_names": ArrayAttr(map(StringAttr, names)),
            "attribute": LaunchAttr(launch),
        }
        return cls.create(properties=properties, regions=[region], location=at)

    @property
    def launch(self) -> Launch:
        return self.attribute.data

    def relaunch(self, **changes: Any) -> None:
        self.attribute = LaunchAttr(dataclasses.replace(self.launch, **changes))

    @property
    def body(self) -> Block:
        """The entry block."""
        return self.regions[0].blocks[0]

    @property
    def arguments(self) -> dict[str, BlockArgument]:
        return {name.data: value for name, value in zip(self.argument_names, self.body.args, strict=True)}

    def name_of(self, memory: SSAValue) -> str:
        if isinstance(alloc := memory.owner, AllocOp):
            return alloc.label.data if alloc.label else memory.name_hint or memory_of(memory).space
        assert isinstance(memory, BlockArgument)
        return self.argument_names.data[memory.index].data

    def add_argument(self, name: str, memory: MemoryType) -> BlockArgument:
        self.argument_names = ArrayAttr([*self.argument_names, StringAttr(name)])
        return self.body.insert_arg(memory, len(self.body.args))

    def drop_unused_arguments(self) -> None:
        pairs = list(zip(self.argument_names, self.body.args, strict=True))
        self.argument_names = ArrayAttr(name for name, value in pairs if value.first_use)
        for _, value in pairs:
            if not value.first_use:
                self.body.erase_arg(value)

    @staticmethod
    def parse_region(parser: Parser, arguments: Sequence[Parser.Argument]) -> Region:
        return parser.parse_region(arguments)

    def print_region(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_region(self.region, print_entry_block_args=False)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        def argument() -> tuple[str, Parser.Argument]:
            value = parser.parse_argument(expect_type=False)
            name = parser.parse_optional_str_literal() or value.name.text[1:]
            parser.parse_punctuation(":")
            return name, value.resolve(parser.parse_type())

        name, pairs = parser.parse_symbol_name(), parser.parse_comma_separated_list(parser.Delimiter.PAREN, argument)
        launch = parse_launch(parser)
        region = cls.parse_region(parser, [value for _, value in pairs])
        return cls.make(name.data, [name for name, _ in pairs], launch, region, None)

    def print(self, printer: Printer) -> None:
        def argument(pair: tuple[str, BlockArgument]) -> None:
            name, value = pair
            if printer.print_ssa_value(value) != name:
                printer.print_string(" ")
                printer.print_string_literal(name)
            printer.print_string(": ")
            printer.print_attribute(value.type)

        printer.print_string(" ")
        printer.print_symbol_name(self.sym_name.data)
        with printer.delimited("(", ") "):
            printer.print_list(self.arguments.items(), argument)
        print_launch(printer, self.launch)
        self.print_region(printer)

    def verify_arguments(self) -> None:
        require(self.region.blocks and len(set(self.argument_names)) == len(self.body.args), "each argument has a name")
        require(len(self.argument_names) == len(self.body.args), "each argument has one name")
        require(all(memory_of(value).space == "global" for value in self.body.args), "arguments are global memory")


@irdl_op_definition
class KernelOp(EntryOp):
    """Different arguments share no element that the kernel writes."""

    name = "kir.kernel"

    @staticmethod
    def parse_region(parser: Parser, arguments: Sequence[Parser.Argument]) -> Region:
        return parse_body(parser, arguments)

    def print_region(self, printer: Printer) -> None:
        print_body(printer, self.body)

    def verify_(self) -> None:
        self.verify_arguments()
        require(len(self.region.blocks) == 1, "Kernel IR is structured, so a kernel has one block")
        verify_yield(self.body, [])


def kernels(module: ModuleOp) -> Iterator[KernelOp]:
    return (op for op in module.ops if isinstance(op, KernelOp))


def is_written(memory: SSAValue) -> bool:
    return any(isinstance(use.operation, MemoryOp) and use.operation.writes for use in memory.uses)

"""Ops through which a kernel speaks to the host: checks, prints and its contract."""

from collections.abc import Sequence
from typing import Self

from xdsl.dialects.builtin import ArrayAttr, StringAttr
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import irdl_op_definition, opt_prop_def, prop_def, var_operand_def
from xdsl.parser import Parser
from xdsl.printer import Printer

from ...core.artifact import Field
from ...core.dtypes import BOOL, DType
from ...core.host import Expr
from ..base import Op
from ..syntax import parse_optional_operands, print_operands, print_optional_operands, require
from .attributes import ExprAttr, Message, MessageAttr, parse_expr, parse_message, print_expr, print_message
from .types import describe_type, dtype_of

FAILURES = ("BoundsError", "AssertionError", "OverflowError", "ValueError")


def _verify_fields(message: Message, given: Sequence[DType | None]) -> None:
    fields = [piece.dtype for piece in message if isinstance(piece, Field)]
    expected = [dtype.part for dtype in fields for _ in range(1 + dtype.is_complex)]
    require(list(given) == expected, "the values do not match the message's fields")


class ReportOp(Op):
    """`kir.name kind %operands ["text", i64] (%values)`, with one value for each field, or two for a complex one."""

    inputs = var_operand_def()
    kind_name = prop_def(StringAttr)
    attribute = prop_def(MessageAttr)

    @property
    def kind(self) -> str:
        return self.kind_name.data

    @property
    def message(self) -> Message:
        return self.attribute.data

    @property
    def values(self) -> Sequence[SSAValue]:
        return self._operands[isinstance(self, CheckOp) :]

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        kind = "print" if cls is PrintOp else parser.parse_keyword_in(("print", *FAILURES))
        operands = [parser.parse_operand()] if cls is CheckOp else []
        properties = {"kind_name": StringAttr(kind), "attribute": MessageAttr(parse_message(parser))}
        return cls.create(operands=operands + parse_optional_operands(parser), properties=properties)

    def print(self, printer: Printer) -> None:
        printer.print_string(" " if isinstance(self, PrintOp) else f" {self.kind} ")
        if isinstance(self, CheckOp):
            print_operands(printer, [self.condition], "", " ")
        print_message(printer, self.message)
        print_optional_operands(printer, self.values)

    def verify_values(self) -> None:
        _verify_fields(self.message, list(map(dtype_of, self.values)))


@irdl_op_definition
class CheckOp(ReportOp):
    """Fails the launch unless the condition holds. The thread goes on, so nothing after it may assume that it did."""

    name = "kir.check"

    @property
    def condition(self) -> SSAValue:
        return self._operands[0]

    def verify_(self) -> None:
        require(self.operands and describe_type(self.condition.type) == (BOOL, None), "a condition is an i1")
        require(self.kind in FAILURES, f"{self.kind} is not an error")
        self.verify_values()


@irdl_op_definition
class PrintOp(ReportOp):
    name = "kir.print"

    def verify_(self) -> None:
        self.verify_values()


@irdl_op_definition
class SiteOp(ReportOp):
    """Declares what a record from a lowered check or print means. Records number the sites in order. It is no code."""

    name = "kir.site"


@irdl_op_definition
class RemarkOp(Op):
    """Tells the user something about the speed of its line: `kir.remark "text"`. It is no code."""

    name = "kir.remark"
    text = prop_def(StringAttr)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        return cls.create(properties={"text": StringAttr(parser.parse_str_literal())})

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_string_literal(self.text.data)


@irdl_op_definition
class RequireOp(Op):
    """Declares part of the launch contract, which the host checks. It is no code.

    `kir.require eq(.., ..) "text"`, or with a host expression for each field, `["text", i64] (shape(x, 0))`.
    """

    name = "kir.require"
    attribute = prop_def(ExprAttr)
    text = opt_prop_def(StringAttr)
    pieces = opt_prop_def(MessageAttr)
    shown = opt_prop_def(ArrayAttr[ExprAttr])

    @classmethod
    def properties_for(cls, holds: Expr, message: Message, values: Sequence[Expr] = ()) -> dict[str, Attribute]:
        if not values and all(isinstance(piece, str) for piece in message):
            return {"attribute": ExprAttr(holds), "text": StringAttr("".join(map(str, message)))}
        return {"attribute": ExprAttr(holds), "pieces": MessageAttr(message), "shown": ArrayAttr(map(ExprAttr, values))}

    @property
    def message(self) -> Message:
        return self.pieces.data if self.pieces else (self.text.data,) if self.text else ()

    @property
    def values(self) -> tuple[Expr, ...]:
        return tuple(value.data for value in self.shown or ())

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        holds, text = parse_expr(parser), parser.parse_optional_str_literal()
        if text is not None:
            return cls.create(properties=cls.properties_for(holds, (text,)))
        message = parse_message(parser)
        values = parser.parse_comma_separated_list(parser.Delimiter.PAREN, lambda: parse_expr(parser))
        return cls.create(properties=cls.properties_for(holds, message, values))

    def print(self, printer: Printer) -> None:
        with printer.delimited(" ", " "):
            print_expr(printer, self.attribute.data)
        if self.text is not None:
            printer.print_string_literal(self.text.data)
            return
        print_message(printer, self.message)
        with printer.delimited(" (", ")"):
            printer.print_list(self.values, lambda value: print_expr(printer, value))

    def verify_(self) -> None:
        require(self.attribute.data.dtype is BOOL, "a requirement is a condition")
        _verify_fields(self.message, [value.dtype for value in self.values])

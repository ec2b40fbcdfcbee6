"""Ops that compute a value and do nothing else."""

from typing import Literal, Self, cast, get_args

from xdsl.dialects.builtin import IntAttr, StringAttr
from xdsl.ir import SSAValue
from xdsl.irdl import irdl_op_definition, prop_def, result_def, traits_def, var_operand_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import Pure

from ...core.dtypes import BOOL, I32, I64, Number
from ...core.host import Expr
from ...core.scalars import ROWS, Row
from ..base import Op
from ..syntax import parse_any_operands, parse_operands, parse_result_type, print_operands, print_result_type, require
from .attributes import (
    Details,
    DetailsAttr,
    ExprAttr,
    NumberAttr,
    number_text,
    parse_details,
    parse_expr,
    parse_number,
    print_details,
    print_expr,
    typed_number,
)
from .types import describe_type, dtype_of, lanes_of


class ValueOp(Op):
    """Two of these with the same operands and properties are the same value, and an unused one can go."""

    result = result_def()
    traits = traits_def(Pure())


class OperandsOp(ValueOp):
    """`kir.name %a, %b : type`"""

    inputs = var_operand_def()

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        return cls.create(operands=parse_operands(parser), result_types=[parse_result_type(parser)])

    def print(self, printer: Printer) -> None:
        print_operands(printer, self.operands)
        print_result_type(printer, self)


class DetailedOp(ValueOp):
    """`kir.name %a, %b [details] : type`, where the operands and the details may be absent."""

    inputs = var_operand_def()
    attribute = prop_def(DetailsAttr)

    @property
    def details(self) -> Details:
        return self.attribute.data

    @property
    def numbers(self) -> tuple[int, ...]:
        return tuple(detail for detail in self.details if isinstance(detail, int))

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        operands, properties = parse_any_operands(parser), {"attribute": DetailsAttr(parse_details(parser))}
        return cls.create(operands=operands, properties=properties, result_types=[parse_result_type(parser)])

    def print(self, printer: Printer) -> None:
        print_operands(printer, self.operands, " " * bool(self.operands))
        print_details(printer, self.details)
        print_result_type(printer, self)


@irdl_op_definition
class ConstOp(ValueOp):
    """`kir.const 1.5 : f32`. With a vector type, every lane has that value."""

    name = "kir.const"
    number = prop_def(NumberAttr)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        value, result = parse_number(parser), parse_result_type(parser)
        number = NumberAttr(typed_number(parser, value, describe_type(result)[0]))
        return cls.create(properties={"number": number}, result_types=[result])

    def print(self, printer: Printer) -> None:
        printer.print_string(f" {number_text(self.number.data)}")
        print_result_type(printer, self)

    def verify_(self) -> None:
        dtype, value = dtype_of(self.result), self.number.data
        fits = isinstance(value, float) == dtype.is_float and (dtype.is_float or dtype.min <= value <= dtype.max)
        require(fits, f"{value} is not a value of {dtype}")


def constant_of(value: SSAValue) -> Number | None:
    owner = value.owner
    return cast(NumberAttr, owner.properties["number"]).data if isinstance(owner, ConstOp) else None


@irdl_op_definition
class ScalarOp(OperandsOp):
    """A row of the scalar table, on scalars or lane by lane: `kir.add %a, %b : f32`."""

    name = "kir.scalar"

    @property
    def row(self) -> Row:
        return _ROWS[self.name]

    def verify_(self) -> None:
        row, (result, lanes) = self.row, describe_type(self.result.type)
        require(len(self.operands) == row.arity, f"expected {row.arity} operands")
        require(all(lanes_of(value) == lanes for value in self.operands), "operands and result differ in lanes")
        dtypes = tuple(map(dtype_of, self.operands))
        leading, rest = dtypes[: len(row.leading)], set(dtypes[len(row.leading) :])
        require(leading == row.leading and len(rest) == 1, f"the operands cannot have the types {dtypes}")
        require(dtypes[-1].kind in row.accepts, f"`{row.name}` does not take {dtypes[-1]}")
        require(row.converts or result is row.result_dtype(dtypes), f"the result cannot be {result}")
        require(row.name != "bitcast" or result.bits == dtypes[0].bits, "a bitcast keeps the width")


_ROWS = {f"kir.{name}": row for name, row in ROWS.items()}
SCALAR_OPS: dict[str, type[ScalarOp]] = {
    name: type(f"ScalarOp[{name}]", (ScalarOp,), {"name": f"kir.{name}"}) for name in ROWS
}


def defined_by(value: SSAValue, *rows: str) -> ScalarOp | None:
    """The op that computes `value`, if it is one of these rows."""
    owner = value.owner
    return owner if isinstance(owner, ScalarOp) and owner.row.name in rows else None


class ExprOp(ValueOp):
    attribute = prop_def(ExprAttr)

    @property
    def expr(self) -> Expr:
        return self.attribute.data

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        properties = {"attribute": ExprAttr(parse_expr(parser))}
        return cls.create(properties=properties, result_types=[parse_result_type(parser)])

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        print_expr(printer, self.expr)
        print_result_type(printer, self)


@irdl_op_definition
class HostOp(ExprOp):
    """A number that the host computes at launch: `kir.host shape(x, 0) : i64`. It fits the result's type."""

    name = "kir.host"

    def verify_(self) -> None:
        require(lanes_of(self.result) is None, "the host supplies scalars")


@irdl_op_definition
class AssumedOp(ExprOp):
    """A condition on the launch that picks a variant of the kernel, in which it is a constant."""

    name = "kir.assumed"

    def verify_(self) -> None:
        require(describe_type(self.result.type) == (BOOL, None), "a condition is an i1")


Level = Literal["position", "thread", "block"]


@irdl_op_definition
class IndexOp(ValueOp):
    """Where this thread is: `kir.index thread 0 : i64`. Axis 0 is x for threads and blocks, and a position's first."""

    name = "kir.index"
    level_name = prop_def(StringAttr)
    axis_number = prop_def(IntAttr)

    @property
    def level(self) -> Level:
        return cast(Level, self.level_name.data)

    @property
    def axis(self) -> int:
        return int(self.axis_number.data)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        level, axis = parser.parse_keyword_in(get_args(Level)), parser.parse_integer(allow_negative=False)
        properties = {"level_name": StringAttr(level), "axis_number": IntAttr(axis)}
        return cls.create(properties=properties, result_types=[parse_result_type(parser)])

    def print(self, printer: Printer) -> None:
        printer.print_string(f" {self.level} {self.axis}")
        print_result_type(printer, self)

    def verify_(self) -> None:
        require(describe_type(self.result.type) in ((I32, None), (I64, None)), "an index is an i32 or an i64")
        require(self.level in get_args(Level) and (self.level == "position" or self.axis < 3), "there is no such index")

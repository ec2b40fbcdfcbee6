"""Attributes that carry the plain data of `core` through the IR."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from xdsl.ir import Data
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer

from ...core import dtypes, host
from ...core.artifact import Field
from ...core.dtypes import DType, Number
from ...core.host import Expr
from ...core.scalars import ROWS
from ...core.scalars.table import as_number

Message = tuple[str | Field, ...]


def parse_dtype(parser: AttrParser) -> DType:
    return dtypes.named(parser.parse_keyword_in([dtype.name for dtype in dtypes.ALL]))


def parse_number(parser: AttrParser) -> Number:
    if (truth := parser.parse_optional_boolean()) is not None:
        return truth
    sign = -1 if parser.parse_optional_punctuation("-") else 1
    if special := parser.parse_optional_keyword_in(("inf", "nan")):
        return float(f"{'-' if sign < 0 else ''}{special}")
    return sign * parser.parse_number()


def number_text(value: Number) -> str:
    if not isinstance(value, float):
        return str(value).lower()
    digits, _, exponent = repr(value).partition("e")
    return f"{digits}.0e{exponent}" if exponent and "." not in digits else repr(value)


def typed_number(parser: AttrParser, value: Number, dtype: DType) -> Number:
    """A parsed number, rounded to its type."""
    if dtype.is_float:
        return ROWS["cast"].fold([float(str(value)) if type(value) is int else float(value)], [dtypes.F64], dtype)
    if dtype.is_complex or isinstance(value, float) or not dtype.min <= value <= dtype.max:
        parser.raise_error(f"{value} is not a value of {dtype}")
    return as_number(value, dtype)


def _parse_word_or_integer(parser: AttrParser) -> int | str:
    word = parser.parse_optional_identifier_or_str_literal()
    return parser.parse_integer(allow_boolean=False) if word is None else word


def parse_expr(parser: AttrParser) -> Expr:
    """`shape(x, 0)`, `arg<f64>(a)`, `const<f64>(0.5)`, `mul<f64>(.., ..)`; with no dtype, `4` and `mul(.., ..)`."""
    if (literal := parser.parse_optional_integer(allow_boolean=False)) is not None:
        return host.const(literal)
    op = parser.parse_identifier()
    dtype = dtypes.I64 if op in host.LEAVES else ROWS[op].result if op in ROWS else None
    if parser.parse_optional_punctuation("<"):
        dtype = parse_dtype(parser)
        parser.parse_punctuation(">")
    if op == "const" and dtype:
        with parser.in_parens():
            return host.const(typed_number(parser, parse_number(parser), dtype), dtype)

    args = parser.parse_comma_separated_list(
        parser.Delimiter.PAREN, lambda: _parse_word_or_integer(parser) if op in host.LEAVES else parse_expr(parser)
    )
    expected = host.LEAVES.get(op, (Expr,) * ROWS[op].arity if op in ROWS else None)
    if tuple(map(type, args)) != expected:
        parser.raise_error(f"`{op}` with these arguments is not a host expression")
    return Expr(op, tuple(args), dtype)


def print_expr(printer: Printer, expr: Expr) -> None:
    if expr.op == "const" and expr.dtype is None:
        printer.print_string(str(expr.args[0]))
        return
    usual = dtypes.I64 if expr.op in host.LEAVES else ROWS[expr.op].result if expr.op in ROWS else None
    printer.print_string(expr.op if expr.dtype is usual else f"{expr.op}<{expr.dtype}>")

    def argument(value: Any) -> None:
        if isinstance(value, Expr):
            print_expr(printer, value)
        elif isinstance(value, str):
            printer.print_identifier_or_string_literal(value)
        else:
            printer.print_string(number_text(value))

    with printer.in_parens():
        printer.print_list(expr.args, argument)


def parse_message(parser: AttrParser) -> Message:
    """`["text", weak i64, f32("r", ".3f")]`"""

    def piece() -> str | Field:
        if (text := parser.parse_optional_str_literal()) is not None:
            return text
        weak, dtype = bool(parser.parse_optional_keyword("weak")), parse_dtype(parser)
        style = parser.parse_optional_comma_separated_list(parser.Delimiter.PAREN, parser.parse_str_literal)
        if style and (len(style) > 2 or style[0] not in ("", "r", "s", "a")):
            parser.raise_error('expected a conversion and a format, as in ("r", ">8")')
        return Field(dtype, weak, *style or ())

    return tuple(parser.parse_comma_separated_list(parser.Delimiter.SQUARE, piece))


def print_message(printer: Printer, message: Message) -> None:
    def piece(part: str | Field) -> None:
        if isinstance(part, str):
            printer.print_string_literal(part)
            return
        printer.print_string(f"{'weak ' * part.weak}{part.dtype}")
        if part.conversion or part.spec:
            with printer.in_parens():
                printer.print_list((part.conversion, part.spec), printer.print_string_literal)

    with printer.in_square_brackets():
        printer.print_list(message, piece)


@dataclass(frozen=True)
class Launch:
    """How a kernel is launched. `narrow` and `aligned` are the promises of `Specialization`."""

    rank: int
    """The rank of `.over`'s shape, or how many axes of the grid are in use."""
    block: tuple[int, int, int] | None = None
    """Threads in a block. None while the kernel still runs once for each position."""
    grid: tuple[Expr, ...] = ()
    """The blocks to launch, where they are not simply the extents."""
    narrow: bool = False
    aligned: bool = False
    fast_math: bool = False
    legal: bool = False
    """Every pass has run, and only the emitter is left."""
    tiles: bool = False
    """Each position, or each block, which has one thread, is a tile program."""
    alone: bool = False
    """A block has a processor to itself, and may use all of its registers."""
    paired: bool = False
    """Blocks 2n and 2n + 1 of an even grid run at the same time, as a cluster."""
    early: bool = False
    """It may start before the last launch has ended, since it waits for that before it touches global memory."""
    warps: int = 0
    stages: int = 0
    """With `warps`, what the user asked of the tile schedule. 0 leaves it to the compiler."""

    @property
    def threads(self) -> int:
        assert self.block
        return self.block[0] * self.block[1] * self.block[2]

    @property
    def blocks(self) -> tuple[Expr, ...]:
        return self.grid or tuple(map(host.extent, range(self.rank)))


_FLAGS = ("narrow", "aligned", "fast_math", "legal", "tiles", "alone", "paired", "early")
_HINTS = ("warps", "stages")


def parse_launch(parser: AttrParser) -> Launch:
    """`over(2)` or `blocks(1) threads(64, 1, 1) [grid(..)]`, then any flags, `warps(8)` and `stages(4)`."""

    def counts(how_many: int) -> Sequence[int]:
        found = parser.parse_comma_separated_list(parser.Delimiter.PAREN, parser.parse_integer)
        if len(found) != how_many or min(found) < 0:
            parser.raise_error(f"expected {how_many} counts")
        return found

    form = parser.parse_keyword_in(("over", "blocks"))
    (rank,), block, grid = counts(1), None, []
    if form == "blocks":
        parser.parse_keyword("threads")
        x, y, z = counts(3)
        block = x, y, z
        if not 1 <= rank <= 3 or 0 in block:
            parser.raise_error("a grid has one to three axes, and a block has at least one thread")
        if parser.parse_optional_keyword("grid"):
            grid = parser.parse_comma_separated_list(parser.Delimiter.PAREN, lambda: parse_expr(parser))
    flags = set(iter(lambda: parser.parse_optional_keyword_in(_FLAGS), None))
    settings: dict[str, Any] = dict.fromkeys(flags, True)
    settings |= {hint: counts(1)[0] for hint in _HINTS if parser.parse_optional_keyword(hint)}
    return Launch(rank, block, tuple(grid), **settings)


def print_launch(printer: Printer, launch: Launch) -> None:
    printer.print_string(f"blocks({launch.rank}) threads{launch.block}" if launch.block else f"over({launch.rank})")
    if launch.grid:
        with printer.delimited(" grid(", ")"):
            printer.print_list(launch.grid, lambda expr: print_expr(printer, expr))
    printer.print_string("".join(f" {flag}" for flag in _FLAGS if getattr(launch, flag)))
    printer.print_string("".join(f" {hint}({getattr(launch, hint)})" for hint in _HINTS if getattr(launch, hint)))


@irdl_attr_definition
class NumberAttr(Data[Number]):
    name = "kir.number"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> Number:
        with parser.in_angle_brackets():
            return parse_number(parser)

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(f"<{number_text(self.data)}>")

    # By text, because 0.0 == -0.0 and NaN != NaN.
    def __eq__(self, other: object) -> bool:
        return isinstance(other, NumberAttr) and repr(self.data) == repr(other.data)

    def __hash__(self) -> int:
        return hash(repr(self.data))


Details = tuple[int | str, ...]


def parse_details(parser: AttrParser) -> Details:
    """`[add, 0, 1]`, or nothing."""
    detail = partial(_parse_word_or_integer, parser)
    return tuple(parser.parse_optional_comma_separated_list(parser.Delimiter.SQUARE, detail) or ())


def print_details(printer: Printer, details: Details) -> None:
    def detail(one: int | str) -> None:
        printer.print_identifier_or_string_literal(one) if isinstance(one, str) else printer.print_int(one)

    if details:
        with printer.delimited(" [", "]"):
            printer.print_list(details, detail)


@irdl_attr_definition
class DetailsAttr(Data[Details]):
    """The words and integers that an op is given at compile time."""

    name = "kir.details"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> Details:
        with parser.in_angle_brackets():
            return parse_details(parser)

    def print_parameter(self, printer: Printer) -> None:
        with printer.in_angle_brackets():
            print_details(printer, self.data)


@irdl_attr_definition
class ExprAttr(Data[Expr]):
    name = "kir.expr"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> Expr:
        with parser.in_angle_brackets():
            return parse_expr(parser)

    def print_parameter(self, printer: Printer) -> None:
        with printer.in_angle_brackets():
            print_expr(printer, self.data)


@irdl_attr_definition
class MessageAttr(Data[Message]):
    name = "kir.message"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> Message:
        with parser.in_angle_brackets():
            return parse_message(parser)

    def print_parameter(self, printer: Printer) -> None:
        with printer.in_angle_brackets():
            print_message(printer, self.data)


@irdl_attr_definition
class LaunchAttr(Data[Launch]):
    name = "kir.launch"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> Launch:
        with parser.in_angle_brackets():
            return parse_launch(parser)

    def print_parameter(self, printer: Printer) -> None:
        with printer.in_angle_brackets():
            print_launch(printer, self.data)

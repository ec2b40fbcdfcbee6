"""IR to text and back, through xDSL's printer and parser. Any text gives a module or an error at a line.

Strings keep every character, even the lone surrogates by which Python holds a file name that is not UTF-8.
"""

import contextlib
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, StringAttr, TensorType, UnknownLoc
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue, TypeAttribute
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.utils.exceptions import DiagnosticException, ParseError
from xdsl.utils.mlir_lexer import MLIRTokenKind, StringLiteral

from ..core import limits
from ..core.errors import CompileError, Frame
from . import plausible
from .locations import locate
from .verify import verify

_SIGHTS = re.compile(
    r"""//.*|->|"(?:[^"\\\n\v\f]++|\\["nt\\]|\\[0-9A-Fa-f]{2})*+"
    |(?P<opens>[({\[<])|(?P<closes>[)}\]>])
    |(?P<string>")|(?P<character>[^\s!-~])|(?P<number>[0-9a-fA-F]{400})|(?P<label>\^[0-9])|(?P<metadata>-\#)
    |(?P<width>(?<![\w%@^$.#!-])[su]?i[0-9]{5})""",
    re.ASCII | re.VERBOSE,
)
"""What xDSL would not survive. It takes exponential time over a string that has no end."""

_REFUSALS = {
    "string": r"this string has no end on its line, or an escape other than \", \\, \n, \t and \XX",
    "character": "the character {!a} belongs only in a string or a comment",
    "number": "this number is too long",
    "label": "a block's name starts with a letter, as in ^bb1",
    "width": "no integer has so many bits",
    "metadata": "the IR has no resources",
}
_ALIAS = re.compile(r"[#!][\w$.-]+")
_LONGEST_ALIAS = 1 << 16
"""Characters, with the aliases in it written out. Each of a few lines could double that."""
_SLOW = 1 << 20
"""So many characters take seconds to parse."""
_NUMBERED = re.compile(r"(_\d+)+$")


def _line_at(text: str, position: int) -> int:
    """The end of the text counts as its last line."""
    return 1 + text.count("\n", 0, min(position, len(text.rstrip())))


def _survey(text: str, file: str) -> None:
    depth = 0
    for found in _SIGHTS.finditer(text):
        depth += (found.lastgroup == "opens") - (found.lastgroup == "closes")
        if depth > limits.IR_NESTING:
            problem = f"the IR nests more than {limits.IR_NESTING:,} brackets"
        elif found.lastgroup in _REFUSALS:
            problem = _REFUSALS[found.lastgroup].format(found[0])
        else:
            continue
        raise CompileError(problem, [Frame(file, _line_at(text, found.start()))])
    if depth > 0 and len(text) > _SLOW:
        raise CompileError("the text ends too soon: a bracket is open", [Frame(file, _line_at(text, len(text)))])


class _Values(dict[str, tuple[SSAValue, ...]]):
    """xDSL copies the values in scope at each region, which is quadratic. `_Parser` drops the region's own instead."""

    def copy(self) -> "_Values":
        return self


class _Parser(Parser):
    """An op with no location of its own is placed where it stands in the file."""

    def __init__(self, context: Context, text: str, file: str) -> None:
        super().__init__(context, text, file)
        self.text, self.file, self.counted = text, file, (0, 1)
        self.end, self.simple = len(text.rstrip()), -1
        """Where the text ends, and where the latest op starts, unless it has a region."""
        self.ssa_values, self.lengths = _Values(), dict[str, int]()

    def frame(self, position: int) -> Frame:
        start, line = self.counted if self.counted[0] <= position else (0, 1)
        self.counted = position, line + self.text.count("\n", start, position)
        return Frame(self.file, self.counted[1])

    def parse_operation(self) -> Operation:
        frame, self.simple = self.frame(start := self.pos), start
        try:
            op = super().parse_operation()
        except ParseError as error:
            # xDSL blames the next token for what is wrong with the last, and that may be on a later line.
            if self.simple == start and error.span.start == self.pos < self.end:
                raise CompileError(error.msg, [frame]) from None
            raise
        except DiagnosticException as error:
            raise CompileError(str(error).partition("\n")[0], [frame]) from None
        if isinstance(op.location, UnknownLoc):
            op.location = locate(frame)
        return op

    def parse_optional_region(self, arguments: Sequence[Parser.Argument] | None = None) -> Region | None:
        self.simple, outer = -1, len(self.ssa_values)
        region = super().parse_optional_region(arguments)
        while len(self.ssa_values) > outer:
            self.ssa_values.popitem()
        return region

    def _parse_alias_def(self) -> None:
        name = self._current_token
        super()._parse_alias_def()  # type: ignore[no-untyped-call]
        text = self.text[name.span.end : self.pos]
        self.lengths[name.text] = len(text) + sum(self.lengths.get(used, 0) for used in _ALIAS.findall(text))
        if self.lengths[name.text] > len(text) + _LONGEST_ALIAS:
            self.raise_error(f"{name.text} stands for too much", name.span)

    def _parse_tensor_attrs(self) -> Any:
        # xDSL writes out every element of a `dense<0>`.
        found = super()._parse_tensor_attrs()
        if isinstance(found, TensorType) and found.element_count() > limits.TILE_ELEMENTS:
            self.raise_error(f"a builtin tensor has at most {limits.TILE_ELEMENTS:,} elements")
        return found

    def _parse_optional_builtin_attr(self) -> Attribute | None:
        with self._building():
            return super()._parse_optional_builtin_attr()

    def parse_optional_type(self) -> TypeAttribute | None:
        with self._building():
            return super().parse_optional_type()

    @contextlib.contextmanager
    def _building(self) -> Iterator[None]:
        """These are how xDSL's attributes refuse their parameters."""
        span = self._current_token.span
        try:
            yield
        except (DiagnosticException, ValueError, OverflowError, NotImplementedError) as error:
            raise ParseError(span, f"`{span.text}` cannot have these parameters: {error}".partition("\n")[0]) from None

    def _parse_block(self) -> Block:
        if (name := self._current_token.text[1:]) in self.blocks and name not in self.forward_block_references:
            self.raise_error(f"there is already a block called ^{name}")
        return super()._parse_block()

    def _decoded(self, start: int) -> str:
        """The string that ends the current token."""
        span = self._consume_token().span
        try:
            return StringLiteral(start, span.end, span.input).bytes_contents.decode(errors="surrogatepass")
        except UnicodeError:
            self.raise_error("this string is not UTF-8", span)

    def parse_optional_str_literal(self) -> str | None:
        # xDSL takes a string for bytes if it has an escape and is not ASCII, which is how it prints one.
        is_string = self._current_token.kind in (MLIRTokenKind.STRING_LIT, MLIRTokenKind.BYTES_LIT)
        return self._decoded(self.pos) if is_string else None

    def parse_optional_symbol_name(self) -> StringAttr | None:
        if self._current_token.text.startswith('@"'):
            return StringAttr(self._decoded(self.pos + 1))
        return super().parse_optional_symbol_name()


def parse(context: Context, text: str, file: str) -> ModuleOp:
    """A verified module."""
    _survey(text, file)
    if not re.search(r"^[^\S\n]*(?!//)\S", text, re.MULTILINE):
        raise CompileError("there is no IR to read", [Frame(file, _line_at(text, len(text)))])
    try:
        module = _Parser(context, text, file).parse_module()
    except ParseError as error:
        is_cut = error.span.start >= len(text.rstrip())
        problem = f"the text ends too soon: {error.msg}" if is_cut else error.msg
        raise CompileError(problem, [Frame(file, _line_at(text, error.span.start))]) from None
    verify(module)
    plausible.check(module)
    return module


@lru_cache(maxsize=256)
def _literal(string: str) -> str:
    """xDSL prints a byte at a time, and every op's location repeats the name of its file."""
    Printer(stream := io.StringIO()).print_bytes_literal(string.encode(errors="surrogatepass"))
    return stream.getvalue()


class _Printer(Printer):
    def print_string_literal(self, string: str) -> None:
        self.print_string(_literal(string))

    def print_ssa_value(self, value: SSAValue) -> str:
        # xDSL takes one number off a hint. From `x_1_2` it leaves `x_1`, which is also its name for a second `x`.
        if value.name_hint and value.name_hint[-1].isdigit():
            value.name_hint = _NUMBERED.sub("", value.name_hint) or None
        return super().print_ssa_value(value)


def text_of(ops: Iterable[Operation], locations: bool = False) -> str:
    printer = _Printer(stream := io.StringIO(), print_debuginfo=locations)
    for op in ops:
        printer.print_op(op)
        printer.print_string("\n")
    return stream.getvalue()

"""IR to text and back, through xDSL's printer and parser. Any text gives a module or an error at a line.

Strings keep every character, even the lone surrogates by which Python holds a file name that is not UTF-8.
"""

import io
import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, StringAttr, UnknownLoc
from xdsl.ir import Block, Operation, Region, SSAValue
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
    |(?P<string>")|(?P<character>[^\s!-~])|(?P<number>[0-9a-fA-F]{400})|(?P<label>\^[0-9])|(?P<metadata>-\#)""",
    re.ASCII | re.VERBOSE,
)
"""What xDSL would not survive. It takes exponential time over a string that has no end."""

_REFUSALS = {
    "string": r"this string has no end on its line, or an escape other than \", \\, \n, \t and \XX",
    "character": "the character {!a} belongs only in a string or a comment",
    "number": "this number is too long",
    "label": "a block's name starts with a letter, as in ^bb1",
    "metadata": "the IR has no resources",
}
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


class _Parser(Parser):
    """An op with no location of its own is placed where it stands in the file."""

    def __init__(self, context: Context, text: str, file: str) -> None:
        super().__init__(context, text, file)
        self.text, self.file, self.counted = text, file, (0, 1)
        self.end, self.simple = len(text.rstrip()), -1
        """Where the text ends, and where the latest op starts, unless it has a region."""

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
        self.simple = -1
        return super().parse_optional_region(arguments)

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

"""`ruda-opt`: read IR, run passes on it, and print the result or a target's code."""

import argparse
import re
import runpy
import sys
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

from xdsl.dialects.builtin import ModuleOp, UnknownLoc
from xdsl.ir import Operation
from xdsl.parser import Parser
from xdsl.passes import ModulePass
from xdsl.utils.arg_spec import ArgSpec, parse_pipeline, parse_spec
from xdsl.utils.exceptions import ArgSpecParseError, DiagnosticException, ParseError

from ..core.errors import CompileError, ConfigError, Error, Frame
from ..core.targets import Target
from ..dialects import kir
from ..dialects.locations import locate
from ..dialects.verify import verify
from . import compiler, table
from .plugins.supervision import context

_SEPARATOR = re.compile(r"^// -{5,}[ \t]*$", re.MULTILINE)
_EXPECTATION = re.compile(r"//\s*expected-error\s*(?:@(?P<offset>[+-]\d+))?\s*(?:\{\{(?P<text>.*)\}\})?")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="ruda-opt", description=__doc__, allow_abbrev=False)
    parser.add_argument("file", metavar="FILE", nargs="?", default="-", help="the IR; - is standard input")
    parser.add_argument("-p", "--passes", default="", help=f"a,b{{option=1}}, from: {', '.join(table.PASSES)}")
    parser.add_argument("-t", "--target", help="finish compiling, and print code: a target or llvm, with options")
    parser.add_argument("--load", action="append", default=[], metavar="PLUGIN", help="run this Python file first")
    parser.add_argument("--split-input-file", action="store_true", help="treat the parts between `// -----` separately")
    parser.add_argument("--verify-diagnostics", action="store_true", help="expect the `// expected-error {{text}}`s")
    parser.add_argument("--print-between-passes", action="store_true", help="print the IR after each pass")
    parser.add_argument("--print-locations", action="store_true", help="print each op's place in the source")
    return parser


class _LocatingParser(Parser):
    """An op with no location of its own is placed where it stands in the file."""

    def __init__(self, text: str, file: str) -> None:
        super().__init__(context(), text, file)
        self.text, self.file, self.counted = text, file, (0, 1)

    def frame(self, position: int) -> Frame:
        start, line = self.counted if self.counted[0] <= position else (0, 1)
        self.counted = position, line + self.text.count("\n", start, position)
        return Frame(self.file, self.counted[1])

    def parse_operation(self) -> Operation:
        frame = self.frame(self.pos)
        try:
            op = super().parse_operation()
        except DiagnosticException as error:
            raise CompileError(str(error).splitlines()[0], [frame]) from None
        if isinstance(op.location, UnknownLoc):
            op.location = locate(frame)
        return op


def parse(text: str, file: str = "<stdin>") -> ModuleOp:
    try:
        module = _LocatingParser(text, file).parse_module()
    except ParseError as error:
        raise CompileError(error.msg, [Frame(file, 1 + text.count("\n", 0, error.span.start))]) from None
    verify(module)
    return module


def _options(spec: ArgSpec) -> dict[str, Any]:
    return {name.replace("-", "_"): values for name, values in spec.parameters.items()}


def _take_target(name: str | None, options: dict[str, Any]) -> Target:
    named, arch, version = (
        str(options.pop(key)[0]) if options.get(key) else None for key in ("target", "arch", "version")
    )
    return compiler.make_target(name or named or "cpu", arch, version)


def _make_pass(spec: ArgSpec) -> ModulePass:
    kind, options = table.pass_class(spec.name), _options(spec)
    given: dict[str, Any] = {"target": _take_target(None, options)} if compiler.takes_target(kind) else {}
    defaults = {entry.name: entry.default for entry in fields(kind)}
    for name, values in options.items():
        if name not in defaults or not (isinstance(defaults[name], tuple) or len(values) == 1):
            raise ConfigError(f"{spec.name} has no option {name} that takes {len(values)} values")
        given[name] = tuple(values) if isinstance(defaults[name], tuple) else values[0]
    return kind(**given)


def _emit(module: ModuleOp, spec: ArgSpec) -> str:
    """Run whatever part of the target's pass table the module still needs. `llvm` is a target's LLVM IR."""
    options = _options(spec)
    target = _take_target(None if spec.name == "llvm" else spec.name, options)
    if options:
        raise ConfigError(f"a target has no option {next(iter(options))}", remedy="Give arch and version.")
    if not all(kernel.launch.legal for kernel in module.ops if isinstance(kernel, kir.EntryOp)):
        questions = table.ROUTES[target.name].questions
        compiler.run_passes(module, [name for name in table.schedule(target.name)[0] if name not in questions], target)
        compiler.legalize(module, target)
    compiler.take_remarks(module)
    codes = [table.backend(target.name).emit(kernel, target) for kernel in kir.kernels(module)]
    if spec.name == "llvm" and not all("llvm" in code.stages for code in codes):
        raise ConfigError(f"the {target.name} target does not go through LLVM")
    if spec.name == "llvm":
        return "".join(code.stages["llvm"] for code in codes)
    return "".join(code.text or (code.binary or b"").hex() for code in codes)


def _process(text: str, file: str, passes: Sequence[ModulePass], arguments: argparse.Namespace) -> None:
    module = parse(text, file)
    for step in passes:
        compiler.run_pass(module, step, checked=True)
        if arguments.print_between_passes:
            print(f"// after {step.name}\n{compiler.text_of(module, arguments.print_locations)}")
    if arguments.target:
        print(_emit(module, parse_spec(arguments.target)))
    else:
        print(compiler.text_of(module, arguments.print_locations), end="")


def _mismatches(text: str, file: str, error: CompileError | None) -> list[str]:
    """How the error, if there was one, differs from what the text expects."""
    problems, lines = [], {frame.line for frame in error._frames} if error else set()
    matched = False
    for number, line in enumerate(text.split("\n"), start=1):
        if found := _EXPECTATION.search(line):
            if found["text"] and number + int(found["offset"] or 0) in lines and found["text"] in error_text(error):
                matched = True
            else:
                problems.append(f"{file}:{number}: this expected error did not occur")
    if error and not matched:
        problems.append(f"{file}: unexpected error: {error}")
    return problems


def error_text(error: Error | None) -> str:
    """The message without its source lines, which would quote the expectation itself."""
    return f"{type(error).__name__}: {error._problem}\n{error._remedy}" if error else ""


def _run(arguments: argparse.Namespace) -> list[str]:
    for plugin in arguments.load:
        if not Path(plugin).is_file():
            raise ConfigError(f"there is no file {plugin} to load")
        runpy.run_path(plugin, run_name=plugin)
    file = "<stdin>" if arguments.file == "-" else arguments.file
    text = sys.stdin.read() if arguments.file == "-" else Path(file).read_text(encoding="utf-8-sig")
    passes = [_make_pass(spec) for spec in parse_pipeline(arguments.passes)]
    problems, lines_before = [], 0
    for number, part in enumerate(_SEPARATOR.split(text) if arguments.split_input_file else [text]):
        print("// -----\n" if number else "", end="")
        padded, error = "\n" * lines_before + part, None
        lines_before += part.count("\n")
        try:
            _process(padded, file, passes, arguments)
        except CompileError as raised:
            error = raised
        if arguments.verify_diagnostics:
            problems += _mismatches(padded, file, error)
        elif error:
            problems.append(f"{file}: {type(error).__name__}: {error}")
    return problems


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)
    try:
        problems = _run(arguments)
    except Error as error:
        problems = [f"{type(error).__name__}: {error}"]
    except ArgSpecParseError as error:
        problems = [f"cannot read the passes or the target: {error}"]
    except (OSError, UnicodeDecodeError) as error:
        problems = [f"{arguments.file}: {error}"]
    except RecursionError:
        problems = [f"{arguments.file}: the IR is nested too deeply"]
    for problem in problems:
        print(problem, file=sys.stderr)
    return 1 if problems else 0

"""`ruda-opt`: read IR, run passes on it, and print the result or a target's code."""

import argparse
import io
import linecache
import re
import runpy
import sys
from collections.abc import Iterator, Sequence
from dataclasses import fields
from pathlib import Path
from traceback import extract_tb
from typing import Any

from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass
from xdsl.utils.arg_spec import ArgSpec, parse_pipeline
from xdsl.utils.exceptions import ArgSpecParseError, ParseError

from ..core import limits
from ..core.errors import CompileError, ConfigError, Error, Frame
from ..core.targets import Target
from ..dialects import kir, ptr
from ..dialects import text as ir
from ..passes.base import contains
from . import compiler, needs, table
from .compiling import compiling
from .plugins.supervision import context
from .terminal import run_command

_SEPARATOR = re.compile(r"^// -{5,}[ \t]*$", re.MULTILINE)
_EXPECTATION = re.compile(r"//\s*expected-error\s*(?:@(?P<offset>[+-]\d{1,9}))?\s*(?:\{\{(?P<text>.*)\}\})?")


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


def parse(text: str, file: str = "<stdin>") -> ModuleOp:
    return ir.parse(context(), text, file)


def _read(path: str, file: str) -> str:
    try:
        with open(0 if path == "-" else path, "rb", closefd=path != "-") as stream:
            data = stream.read(limits.IR_BYTES + 1)
    except OSError as error:
        raise ConfigError(f"cannot read {file}: {error.strerror}") from None
    if len(data) > limits.IR_BYTES:
        raise ConfigError(f"{file} has more than {limits.IR_BYTES >> 20} MiB", remedy="Give each kernel its own file.")
    try:
        lines = io.TextIOWrapper(io.BytesIO(data), "utf-8-sig").read().split("\n")
    except UnicodeDecodeError as error:
        line = len(error.object[: error.start + 1].splitlines())
        raise ConfigError(f"{file}:{line}: this is not UTF-8 text", remedy="If it is IR, save it as UTF-8.") from None
    # Messages quote these lines, and a pipe cannot be read again.
    linecache.cache[file] = len(data), None, lines, file
    return "\n".join(lines)


def _specs(text: str) -> list[ArgSpec]:
    try:
        return list(parse_pipeline(text))
    except (ArgSpecParseError, ParseError, ValueError) as error:
        raise ConfigError(f"cannot read the passes or the target: {error}") from None


def _options(spec: ArgSpec) -> dict[str, Any]:
    return {name.replace("-", "_"): values for name, values in spec.parameters.items()}


def _take_target(name: str | None, options: dict[str, Any]) -> Target:
    given = {key: options.pop(key) for key in ("target", "arch", "version") if key in options}
    if wrong := [key for key, values in given.items() if len(values) != 1]:
        raise ConfigError(f"the option {wrong[0]} takes one value")
    named, arch, version = (str(given[key][0]) if key in given else None for key in ("target", "arch", "version"))
    return compiler.make_target(name or named or "cpu", arch, version)


def _make_pass(spec: ArgSpec) -> ModulePass:
    kind, options = table.pass_class(spec.name), _options(spec)
    given: dict[str, Any] = {"target": _take_target(None, options)} if compiler.takes_target(kind) else {}
    defaults = {entry.name: entry.default for entry in fields(kind)}
    for name, values in options.items():
        if name not in defaults or not (isinstance(defaults[name], tuple) or len(values) == 1):
            raise ConfigError(f"{spec.name} has no option {name} that takes {len(values)} values")
        if isinstance(defaults[name], int | float) and isinstance(values[0], str):
            raise ConfigError(f"the option {name} of {spec.name} takes a value like {str(defaults[name]).lower()}")
        given[name] = tuple(values) if isinstance(defaults[name], tuple) else values[0]
    return kind(**given)


def _run_pass(module: ModuleOp, step: ModulePass) -> None:
    needs.check_pass(module, step)
    compiler.run_pass(module, step, checked=True)


def _emit(module: ModuleOp, spec: ArgSpec) -> str:
    """Run whatever part of the target's pass table the module still needs. `llvm` is a target's LLVM IR."""
    options = _options(spec)
    target = _take_target(None if spec.name == "llvm" else spec.name, options)
    if options:
        raise ConfigError(f"a target has no option {next(iter(options))}", remedy="Give arch and version.")
    needs.check_target(module, target)
    if not all(kernel.launch.legal for kernel in module.ops if isinstance(kernel, kir.EntryOp)):
        names = [name for name in table.schedule(target.name)[0] if name not in table.ROUTES[target.name].questions]
        if contains(module, ptr.PointerOp):
            names = [*table.IMPORT, *names, *table.PANICS]
        compiler.run_passes(module, names, target, run=_run_pass)
        compiler.legalize(module, target, run=_run_pass)
    needs.check_emitter(module, target)
    compiler.take_remarks(module)
    codes = [table.backend(target.name).emit(kernel, target) for kernel in kir.kernels(module)]
    if spec.name == "llvm" and not all("llvm" in code.stages for code in codes):
        raise ConfigError(f"the {target.name} target does not go through LLVM")
    if spec.name == "llvm":
        return "".join(code.stages["llvm"] for code in codes)
    return "".join(code.text or (code.binary or b"").hex() for code in codes)


def _process(text: str, file: str, passes: Sequence[ModulePass], arguments: argparse.Namespace) -> Iterator[str]:
    module = parse(text, file)
    for step in passes:
        _run_pass(module, step)
        if arguments.print_between_passes:
            yield f"// after {step.name}\n{ir.text_of(module.ops, arguments.print_locations)}\n"
    if not arguments.target:
        yield ir.text_of(module.ops, arguments.print_locations)
    elif len(targets := _specs(arguments.target)) == 1:
        yield _emit(module, targets[0]) + "\n"
    else:
        raise ConfigError("-t takes one target")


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


def _load(plugin: str) -> None:
    if not Path(plugin).is_file():
        raise ConfigError(f"there is no file {plugin} to load")
    try:
        runpy.run_path(plugin, run_name=plugin)
    except Error:
        raise
    except Exception as error:
        # The file's own code may raise anything.
        frames = [Frame(plugin, at.lineno or 1) for at in extract_tb(error.__traceback__) if at.filename == plugin]
        raise ConfigError(f"cannot load {plugin}: {type(error).__name__}: {error}", frames) from None


def _described(error: Error) -> str:
    if error.__cause__ is None or not isinstance(error, CompileError):
        return f"{type(error).__name__}: {error}"
    cause = f"{type(error.__cause__).__name__}: {error.__cause__}".partition("\n")[0]
    return f"{error._problem} ({cause})\nThe IR may break a rule that nothing checks. RUDA_VERIFY=1 shows where."


def _run(arguments: argparse.Namespace) -> list[str]:
    for plugin in arguments.load:
        _load(plugin)
    passes = [_make_pass(spec) for spec in _specs(arguments.passes)]
    text = _read(arguments.file, file := "<stdin>" if arguments.file == "-" else arguments.file)
    problems, lines_before = [], 0
    for number, part in enumerate(_SEPARATOR.split(text) if arguments.split_input_file else [text]):
        padded, output, error = "\n" * lines_before + part, ["// -----\n"] * bool(number), None
        try:
            with compiling(Frame(file, lines_before + 1)):
                output.extend(_process(padded, file, passes, arguments))
        except CompileError as raised:
            error = raised
        print(*output, sep="", end="")
        lines_before += part.count("\n")
        if arguments.verify_diagnostics:
            problems += _mismatches(padded, file, error)
        elif error:
            problems.append(f"{file}: {_described(error)}")
    return problems


def _answer(arguments: argparse.Namespace) -> int:
    try:
        problems = _run(arguments)
    except Error as error:
        problems = [_described(error)]
    except MemoryError:
        problems = [f"{arguments.file}: there is not enough memory for this IR"]
    for problem in problems:
        print(problem, file=sys.stderr)
    return 1 if problems else 0


def main(argv: Sequence[str] | None = None) -> int:
    return run_command("ruda-opt", _answer, _parser().parse_args(argv))

"""Runs a user's script as `python` would, for a command that watches its launches.

A command carries on past a launch that it finds fault with. That launch's outputs are then wrong, so the script's own
asserts are excused from there on, lest the first of them hide every later launch.
"""

import argparse
import ast
import builtins
import os
import sys
import traceback
import types
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

from ...core.errors import ConfigError, Error, Frame
from ...runtime import devices
from ...runtime.device import Device
from ..callers import PACKAGE
from ..kernel import Kernel, Launch

_EXCUSE = "@ruda_excuse"
"""No source can hold this name, which is how the front end knows that the code differs from its file on purpose."""

Watcher = Callable[[Kernel, Frame, Callable[[], None]], None]
"""Takes the place of each launch. It is given the kernel, the user's line, and the launch to make."""


def add_script(parser: argparse.ArgumentParser, name: str) -> None:
    # One argument takes both, because argparse would drop a `--` that came between two.
    parser.add_argument("script", metavar=f"{name} [ARG ...]", nargs=argparse.PARSER, help="a script and its arguments")
    parser.usage = f"%(prog)s [options] {name} [ARG ...]"


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 'es' if noun.endswith('ch') else 's'}"


def _user_frames(frames: Iterator[tuple[types.FrameType, int]]) -> Iterator[Frame]:
    places = (Frame(frame.f_code.co_filename, line) for frame, line in frames)
    return (place for place in places if not place.file.startswith(PACKAGE))


class _ExcuseAsserts(ast.NodeTransformer):
    def visit(self, node: ast.AST) -> Any:
        """An expression holds no statement, and a long sum is too deep to visit."""
        return node if isinstance(node, ast.expr) else super().visit(node)

    def visit_Assert(self, node: ast.stmt) -> ast.stmt:
        excuse = ast.withitem(ast.Call(ast.Name(_EXCUSE, ast.Load()), [], []))
        made = ast.fix_missing_locations(ast.copy_location(ast.With([excuse], []), node))
        made.body.append(node)
        return made

    def visit_Expr(self, node: ast.Expr) -> ast.stmt:
        match node.value:
            case ast.Call(ast.Name(name) | ast.Attribute(attr=name)) if name.startswith("assert"):
                return self.visit_Assert(node)
        return node

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        """A decorator may be another compiler, which reads the bytecode."""
        return node if node.decorator_list else self.generic_visit(node)


def code_of(name: str, rewrite: Callable[[ast.Module], ast.Module] | None = None) -> types.CodeType:
    path = os.path.abspath(name)
    try:
        source = Path(path).read_bytes()
        return compile(rewrite(ast.parse(source, path)) if rewrite else source, path, "exec", dont_inherit=True)
    except OSError as error:
        raise ConfigError(f"cannot read {name}: {error.strerror}") from None
    except SyntaxError as error:
        place = f"{name}:{error.lineno}" if error.lineno else name
        raise ConfigError(f"{place}: {type(error).__name__}: {error.msg}") from None
    except ValueError as error:
        raise ConfigError(f"{name} is not Python source: {error}") from None
    except (RecursionError, MemoryError):
        raise ConfigError(f"{name} is too large, or nested too deeply, for Python to read") from None


class Script:
    def __init__(self, argv: list[str]) -> None:
        self.argv = argv[1:] if argv[0] == "--" else argv
        self.name, self.module = self.argv[0], types.ModuleType("__main__")
        self.path = os.path.abspath(self.name)
        self._code = code_of(self.name, _ExcuseAsserts().visit)
        self.launches = 0
        self.is_spoiled = False
        """Some launch has not left its results."""
        self.failure = ""
        """Why the script did not reach its end."""

    @contextmanager
    def _excuse(self) -> Iterator[None]:
        try:
            yield
        except AssertionError:
            if not self.is_spoiled:
                raise

    def run(self, watch: Watcher, choose: Callable[[Callable[[], Device]], Device]) -> None:
        """`choose` gives the device to use, from a function that opens the one that the script names."""
        launch, named = Launch.__call__, devices.named

        def watched(this: Launch, /, *args: Any, **kwargs: Any) -> None:
            self.launches += 1
            caller = next(_user_frames(traceback.walk_stack(sys._getframe())), this._kernel._definition)
            watch(this._kernel, caller, lambda: launch(this, *args, **kwargs))

        vars(self.module).update({"__file__": self.path, "__builtins__": builtins, _EXCUSE: self._excuse})
        with (
            patch.object(Launch, "__call__", watched),
            patch.object(devices, "named", lambda *name: choose(lambda: named(*name))),
            patch.object(sys, "argv", list(self.argv)),
            patch.object(sys, "path", [os.path.dirname(os.path.realpath(self.path)), *sys.path]),
        ):
            # It stays `__main__`, since its threads and exit handlers may outlast the command's work.
            sys.modules["__main__"] = self.module
            self._execute()

    def _execute(self) -> None:
        # The script may change folder, and reports give paths from the user's.
        folder = os.getcwd()
        try:
            try:
                exec(self._code, vars(self.module))
            except SystemExit as exit:
                if exit.code not in (None, 0):
                    raise
            devices.sync()
        except SystemExit as exit:
            self.failure = f"exited with {'status ' * isinstance(exit.code, int)}{exit.code!r}"
        except (Exception, KeyboardInterrupt) as error:
            self.failure = f"stopped with {type(error).__name__}"
            print_traceback(error)
        finally:
            os.chdir(folder)

    def epilogue(self) -> str:
        if not self.failure:
            return "" if self.launches else f"{self.name} launched no kernel."
        blame = ", perhaps because a launch did not leave its results" * self.is_spoiled
        return f"{self.name} {self.failure}{blame}. Any later launches were not seen."


def print_traceback(error: BaseException) -> None:
    summary = traceback.TracebackException.from_exception(error)
    is_expected = isinstance(error, Error | AssertionError | KeyboardInterrupt | SyntaxError)
    if is_expected or not summary.stack[-1].filename.startswith(PACKAGE):
        summary.stack[:] = [frame for frame in summary.stack if not frame.filename.startswith(PACKAGE)]
    sys.stdout.flush()
    print("".join(summary.format()), end="", file=sys.stderr)

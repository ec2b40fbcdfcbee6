"""The `ruda` command."""

import argparse
import re
import sys
from collections.abc import Sequence

from ...core.errors import Error
from ..terminal import run_command
from . import cache, check, compile, doctor, sanitize

COMMANDS = {"doctor": doctor, "check": check, "compile": compile, "sanitize": sanitize, "cache": cache}
"""Each module has `add_options(parser)` and `run(options)`, which gives the exit status. Its docstring is its help."""


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="ruda", description="Tools for Ruda's kernels.", allow_abbrev=False)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, module in COMMANDS.items():
        summary = (module.__doc__ or "").partition("\n")[0]
        module.add_options(commands.add_parser(name, help=summary, description=summary, allow_abbrev=False))
    return parser


def _answer(options: argparse.Namespace) -> int:
    try:
        status: int = COMMANDS[options.command].run(options)
    except Error as error:
        lines = re.sub(r"(?<=\w)(?=\n[A-Z])", ".", str(error)).splitlines()
        print(f"ruda {options.command}: {' '.join(lines)}", file=sys.stderr)
        return 1
    return status


def main(argv: Sequence[str] | None = None) -> int:
    return run_command("ruda", _answer, _parser().parse_args(argv))

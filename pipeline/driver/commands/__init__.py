"""The `ruda` command."""

import argparse
import io
import os
import re
import sys
from collections.abc import Sequence

from ...core.errors import Error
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


def main(argv: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.errors == "strict":
        # Reports quote the user's source, which the terminal's encoding may not hold.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        status: int = COMMANDS[options.command].run(options)
        sys.stdout.flush()
    except Error as error:
        lines = re.sub(r"(?<=\w)(?=\n[A-Z])", ".", str(error)).splitlines()
        print(f"ruda {options.command}: {' '.join(lines)}", file=sys.stderr)
        return 1
    except BrokenPipeError:
        # A reader such as `head` has left, and Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    return status

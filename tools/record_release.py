"""Add the present public names, signatures and command flags to test/released/interface.txt. It removes none.

python tools/record_release.py
"""

import argparse
import runpy
from pathlib import Path

from ruda.driver import commands, opt

ROOT = Path(__file__).parents[1]
RECORD = ROOT / "test/released/interface.txt"


def _flags(parser):
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            yield from (line for command in action.choices.values() for line in _flags(command))
        else:
            yield from (f"{parser.prog} {flag}" for flag in action.option_strings)


def present():
    reference = runpy.run_path(str(ROOT / "tools/write_reference.py"))
    usages = [entry.usage for page in reference["PAGES"].values() for entry in reference["entries"](page)]
    return {*usages, *_flags(commands._parser()), *_flags(opt._parser())}


def recorded():
    return set(RECORD.read_text().splitlines())


if __name__ == "__main__":
    RECORD.write_text("".join(f"{line}\n" for line in sorted(recorded() | present())))

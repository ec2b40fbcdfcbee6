"""Add the present public names, signatures, flags and variables to test/released/interface.txt. It removes none.

python tools/record_release.py
"""

import argparse
import re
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
            yield from (" ".join([parser.prog, *action.option_strings[:1], one]) for one in action.choices or ())


def _variables():
    texts = (path.read_text() for path in (ROOT / "pipeline").rglob("*.py"))
    return [name for text in texts for name in re.findall(r'"(RUDA_[A-Z_]+)"', text)]


def present():
    reference = runpy.run_path(str(ROOT / "tools/write_reference.py"))
    entries = [entry for page in reference["PAGES"].values() for entry in reference["entries"](page)]
    classes = [entry.name.partition(".")[0] for entry in entries if entry.is_member]
    flags = [*_flags(commands._parser()), *_flags(opt._parser())]
    return {*(entry.usage for entry in entries), *classes, *flags, *_variables()}


def recorded():
    return set(RECORD.read_text().splitlines())


if __name__ == "__main__":
    RECORD.write_text("".join(f"{line}\n" for line in sorted(recorded() | present())))

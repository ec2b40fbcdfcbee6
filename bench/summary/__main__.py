"""Rewrite the table in docs/performance.md, and its chart, from the results of a whole run of the benchmark."""

import argparse
import re
from pathlib import Path

from . import chart, entries
from .table import table

PAGE = Path(__file__).parents[2] / "docs" / "performance.md"

parser = argparse.ArgumentParser(prog="python -m bench.summary", description=__doc__)
parser.add_argument("results", nargs="*", type=Path, default=[Path("bench-results.jsonl")], help="later files win")
try:
    groups = entries.read(parser.parse_args().results)
except (OSError, ValueError) as error:
    parser.exit(1, f"{error}\n")
text = "".join(f"{line}\n" for line in table(groups))
PAGE.write_text(re.sub(r"(?m)(^\|.*\n)+", lambda _: text, PAGE.read_text("utf-8"), count=1), "utf-8")
chart.draw(groups, PAGE.with_suffix(".svg"))

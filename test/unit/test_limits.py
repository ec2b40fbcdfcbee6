"""What docs/limits.md promises."""

import re
from pathlib import Path

from ruda.core import limits

UNITS = {"": 1, " KiB": 1 << 10, " MiB": 1 << 20}


def test_the_page_states_every_limit_as_it_is():
    page = (Path(__file__).parents[2] / "docs/limits.md").read_text()
    rows = re.findall(r"([\d,]+)( [KM]iB|) <!-- (\w+) -->", page)
    stated = {name: int(number.replace(",", "")) * UNITS[unit] for number, unit, name in rows}
    assert stated == {name: value for name, value in vars(limits).items() if name.isupper()}

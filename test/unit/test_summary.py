"""The table of speeds hides no goal, and marks each that is missed."""

import importlib
import json
from pathlib import Path

import pytest


@pytest.fixture
def table_of(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2])
    entries, table = (importlib.import_module(f"bench.summary.{name}") for name in ("entries", "table"))
    monkeypatch.setattr(entries, "GROUPS", {"Group": [("Adding", "NumPy", "cpu", "add-.*")]})

    def table_of(*rows):
        figures = [{"name": name, "speed": speed, "goal": 1, "amount": 2e-6, "unit": "s"} for name, speed in rows]
        (path := tmp_path / "results.jsonl").write_text(json.dumps({"suite": "cpu", "figures": figures}))
        return list(table.table(entries.read([path])))[-1]

    return table_of


def test_one_case_misses_the_goal_for_its_line(table_of):
    assert table_of(("add-a", 0.99), ("add-b", 2)) == "| Adding | NumPy | 2 µs | 0.990 to 2.00 | **1, missed** |"
    assert table_of(("add-a", 0.99), ("add-a", 2)) == "| Adding | NumPy | 2 µs | 2.00 | 1 |"


def test_a_goal_with_no_line_and_a_line_with_no_figure_are_errors(table_of):
    with pytest.raises(ValueError, match=r"sum.*no line"):
        table_of(("add-a", 1), ("sum", 0.5))
    with pytest.raises(ValueError, match="no figure for 'Adding'"):
        table_of(("sum", 1))

"""What has been released goes on working: its names, signatures and flags, and its IR files."""

import ast
import re
import runpy
from pathlib import Path

import pytest

from ruda.driver import opt

ROOT = Path(__file__).parents[2]
TOOL = runpy.run_path(str(ROOT / "tools/record_release.py"))


def parsed(line):
    """A name, and its parameters if it has them."""
    if (call := re.fullmatch(r"([\w.]+)\((.*)\)", line)) is None:
        return line, None
    return call[1], ast.parse(f"def f({call[2]}): ...").body[0].args


def slots(parameters):
    """By position and by keyword, each parameter's default: its text, or None."""
    ordered = [*parameters.posonlyargs, *parameters.args]
    defaults = [None] * (len(ordered) - len(parameters.defaults)) + [*parameters.defaults, *parameters.kw_defaults]
    found = []
    for place, (one, default) in enumerate(zip([*ordered, *parameters.kwonlyargs], defaults, strict=True)):
        position, keyword = place if place < len(ordered) else None, None if one in parameters.posonlyargs else one.arg
        found.append((position, keyword, default and ast.unparse(default)))
    return found


def serves(new, old):
    """Whether every call that `old` allows means the same under `new`."""
    (name, now), (old_name, then) = parsed(new), parsed(old)
    if name != old_name or then is None or now is None:
        return name == old_name and then is None
    if (then.vararg and not now.vararg) or (then.kwarg and not now.kwarg):
        return False
    left = slots(now)
    for slot in slots(then):
        fitting = [one for one in left if all(was in (None, is_) for was, is_ in zip(slot, one, strict=True))]
        if not fitting:
            return False
        left.remove(fitting[0])
    return all(default is not None and not (then.vararg and position is not None) for position, _, default in left)


@pytest.mark.parametrize("new", ["f(a, b=1, c=2, *, d=3)", "f(a=0, b=1, d=3)", "f(a, b=1, *rest, d=3, **more)"])
def test_a_signature_may_grow(new):
    assert serves(new, "f(a, b=1, *, d=3)")


@pytest.mark.parametrize("new", ["f", "f(x, b=1)", "f(a, b=2)", "f(a, c=0, b=1)", "f(a, /, b=1)", "f(a, b=1, *, c)"])
def test_a_signature_may_not_change(new):
    assert not serves(new, "f(a, b=1)")


def test_nothing_is_withdrawn_and_nothing_is_added_by_accident():
    present, recorded = TOOL["present"](), TOOL["recorded"]()
    assert not [old for old in recorded - present if not any(serves(new, old) for new in present)]
    assert not present - recorded, "if these are meant to last, run tools/record_release.py"


@pytest.mark.parametrize("path", sorted((ROOT / "test/released/ir").glob("*.mlir")), ids=lambda path: path.stem)
def test_stored_ir_opens_whole(path, capsys):
    assert opt.main([str(path)]) == 0
    ops = re.compile(r"\b(?:mir|ptr|kir|tile|nv|coop|cpu)\.\w+")
    assert ops.findall(capsys.readouterr().out) == ops.findall(path.read_text())

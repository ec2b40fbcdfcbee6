"""What docs/limits.md promises."""

import cProfile
import itertools
import pstats
import re
import runpy
from pathlib import Path
from textwrap import indent

import numpy as np
import pytest

import ruda
from bench.families import FAMILIES
from ruda.core import limits
from ruda.driver import compiler
from ruda.passes.legalize import scalars
from ruda.passes.mir import structurize

UNITS = {"": 1, " KiB": 1 << 10, " MiB": 1 << 20}

HEAD = """\
import itertools, math, numpy as np, ruda
TABLE = np.broadcast_to(np.float32(0), 1 << 40)
def tree(v, n):
    return v * v if n == 0 else tree(v, n - 1) - tree(v + 1, n - 1)
def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)
def kernel(x, out):
    i = ruda.position()
    v, huge = x[i], 10**11
"""


def unrolled(count, *lines):
    return f"for k in ruda.unroll(range({count})):\n" + indent("\n".join(lines), "    ")


@pytest.fixture
def kernel_of(tmp_path):
    def make(lines):
        (path := tmp_path / "job.py").write_text(HEAD + indent(f"{lines}\nout[i] = v", "    "))
        return ruda.kernel(runpy.run_path(str(path))["kernel"]).over(4)

    return make


@pytest.fixture
def refusal(kernel_of):
    """The message, which must name a line of the body and end with a remedy."""

    def refuse(lines, target="cpu"):
        with pytest.raises(ruda.CompileError) as caught:
            kernel_of(lines).compile(*np.zeros((2, 4), np.float32), target=target)
        message = str(caught.value)
        assert int(re.search(r"job\.py:(\d+)", message)[1]) > HEAD.count("\n")
        assert re.search(r"\n[A-Z].*\.$", message)
        return message

    return refuse


def test_the_page_states_every_limit_as_it_is():
    page = (Path(__file__).parents[2] / "docs/limits.md").read_text()
    rows = re.findall(r"([\d,]+)( [KM]iB|) <!-- (\w+) -->", page)
    stated = {name: int(number.replace(",", "")) * UNITS[unit] for number, unit, name in rows}
    assert stated == {name: value for name, value in vars(limits).items() if name.isupper()}


@pytest.mark.parametrize(("problem", "cases"), {
    "1,048,576 bits": [
        "10**10**10", "1 << huge", "math.factorial(huge)", "math.comb(huge, huge // 2)", "math.prod(range(1, huge))",
        "round(1, -huge)", unrolled(64, "huge *= huge"),
    ],
    "4,194,304 items": [
        "'a' * huge", "huge * b'a'", "(0,) * huge", "[[0] * 10000] * 10000", "f'{1:{huge}}'", "'%*d' % (huge, 1)",
        "'{:{}}'.format(1, huge)", "'a'.ljust(huge)", "(w := 'a' * 10**6).replace('a', w)", "(1).to_bytes(huge)",
        "frozenset(range(huge))", "itertools.permutations(range(30))", "itertools.product((0, 1), repeat=huge)",
        "w = 'a'\n" + unrolled(64, "w += w"), "w = 'a' * 10**6\n" + unrolled(64, "w = w, w"),
    ],
    "1,048,576 steps": ["sum(range(huge))", "math.fsum(range(huge**3))", "0.5 in range(huge)"],
    "the limit is 16,384": ["[0 for k in range(huge)]", "[0 for k in range(2**20000)]"],
    "more than 256 deep": ["w = ()\n" + unrolled(300, "w = (w,)")],
    "more than 2,048 deep": [unrolled(3000, "if v > k: break")],
    "the limit is 64": ["ruda.local((1,) * 65, ruda.f32)"],
    "does not fit 64 bits": ["ruda.local(2**20000, ruda.f32)"],
    "has 262,144": ["w = ruda.local(huge, ruda.f32)\nv = w[i]"],
    "64 MiB": ["TABLE[i]"],
}.items())  # fmt: skip
def test_past_a_limit(problem, cases, refusal):
    for lines in cases:
        assert problem in refusal(lines), lines


@pytest.mark.parametrize(("limit", "lines"), [
    ("STEPS", "fibonacci(60)"),
    ("STEPS", unrolled(10000, unrolled(10000, "pass"))),
    ("STEPS", "[a for a in range(100) for b in range(10000) if b < 0]"),
    ("OPERATIONS", "v = tree(v, 60)"),
    ("OPERATIONS", unrolled(100, unrolled(100, "v = v * v"))),
])  # fmt: skip
def test_work_that_multiplies_is_counted(limit, lines, refusal, monkeypatch):
    monkeypatch.setattr(limits, limit, 2000)
    assert f"limit of 2,000 {limit.lower()}" in refusal(lines)


def test_a_long_sum_is_counted(refusal, monkeypatch):
    monkeypatch.setattr(limits, "SYNTAX_DEPTH", 100)
    assert "more than 100 deep" in refusal(" + ".join("v" * 101))


def test_loops_count_as_levels_too(refusal, monkeypatch):
    monkeypatch.setattr(structurize, "BRANCH_DEPTH", 2)
    assert "deep here" in refusal("while v:\n while v > 1:\n  while v > 2:\n   if v > 3:\n    v = x[0]\n   v -= 1")


@pytest.mark.parametrize("target", ["cpu", "wgsl"])
def test_expansions_are_foreseen(target, refusal, monkeypatch):
    made, rewrite = [], scalars._Legalizer.rewrite
    monkeypatch.setattr(scalars, "INSTRUCTIONS", 3000)
    monkeypatch.setattr(scalars._Legalizer, "rewrite", lambda *given: made.append(given) or rewrite(*given))
    assert "3,000 instructions" in refusal(unrolled(50, "v = math.sin(v)"), target)
    assert len(made) < 10


def test_large_values_within_the_limits(kernel_of):
    lines = "v = math.factorial(10000) // math.factorial(9999) + sum(range(10**6)) % 11 + len((0,) * 10**5 + (v,))"
    kernel_of(lines)(*(arrays := np.zeros((2, 4), np.float32)))
    assert arrays[1, 0] == 10000 + sum(range(10**6)) % 11 + 10**5 + 1


def test_branches_in_a_row_need_no_stack(kernel_of, monkeypatch):
    monkeypatch.setattr("ruda.driver.compiling._DEPTH", 0)
    kernel = kernel_of("best = 0\n" + unrolled(400, "if v > k: best = k") + "\nv = best")
    kernel(x := np.float32([0, 1, 200, 900]), out := np.zeros_like(x))
    assert out.tolist() == [0, 0, 199, 399]


def test_arguments_that_are_too_many_or_too_deep():
    kernel, deep, wide = ruda.kernel(lambda values: None).over(1), 1.0, 1.0
    for _ in range(5000):
        deep = (deep,)
    for _ in range(60):
        wide = wide, wide
    with pytest.raises(ruda.LaunchError, match="`values` is nested too deeply"):
        kernel(deep)
    with pytest.raises(ruda.LaunchError, match="limit of 65,536 values"):
        kernel(wide)


@pytest.mark.parametrize(("family", "target"), [("variables", "wgsl"), ("scatters", "cuda")])
def test_no_function_is_called_for_each_pair_of_lines(family, target, monkeypatch):
    def calls(size):
        (profile := cProfile.Profile()).runcall(FAMILIES[family].compiler(size), target)
        return {function: row[1] for function, row in pstats.Stats(profile).stats.items()}

    monkeypatch.setattr(compiler, "_record", lambda *given: None)
    monkeypatch.delenv("RUDA_VERIFY", raising=False)
    FAMILIES[family].compiler(1)(target)
    few, many = calls(5), calls(25)
    assert not {function for function, count in many.items() if count > 12 * few.get(function, 0) + 500}


def test_hip_has_fewer_levels_of_brackets_than_its_compiler_allows(kernel_of):
    kernel = kernel_of(unrolled(260, "if v < k: break") + "\nv = k")
    code = kernel.compile(*np.zeros((2, 4), np.float32), target="hip", arch="gfx90a").code
    assert max(itertools.accumulate((letter in "{([") - (letter in "})]") for letter in code)) < 256


def test_many_kinds_of_access_are_proved_as_one_only_where_that_is_so():
    @ruda.kernel
    def scatter(columns, out, last: ruda.Const):
        i = ruda.position()
        for k in ruda.unroll(range(12)):
            out[i + last * (k == 11), columns[i, k]] = k

    columns, out = np.zeros((4, 12), np.int32), np.zeros((5, 4), np.int32)
    scatter.over(4)(columns, out, 0)
    with pytest.raises(ruda.RaceError):
        scatter.over(4)(columns, out, 1)


def test_a_long_comprehension_keeps_its_order_where_paths_meet(kernel_of):
    lines = "w = [(k if v > 0 else -k) if k % 200 == 0 else k for k in range(601)]\nv = w[400] + w[257] + len(w)"
    kernel_of(lines)(x := np.float32([0, 1, 0, 1]), out := np.zeros_like(x))
    assert out.tolist() == [458, 1258, 458, 1258]

"""The kernels of `test/rust` under a second version of rustc, and their barriers under both."""

import re

import pytest
import rust

BARRIERS = {"tree_sum": 1, "prefix_sums": 2, "same_test_twice": 1, "test_in_a_loop": 2, "tiled_matmul": 2}


@pytest.mark.parametrize("name", rust.cases.NAMES)
def test_another_rustc_gives_the_same_results(name, monkeypatch):
    monkeypatch.setenv("RUDA_DEVICE", "cpu")
    rust.check(rust.built_by_the_other(), name)


@pytest.mark.parametrize("build", [lambda: rust.built()[0], rust.built_by_the_other], ids=["first", "other"])
@pytest.mark.parametrize("name", BARRIERS)
def test_a_barrier_is_never_duplicated(name, build):
    launch, arguments = rust.launch_of(build(), name)
    stages = launch.compile(*arguments.values(), target="cuda").stages
    counts = {level: len(re.findall(r"\bkir\.barrier\b", stages[level])) for level in ("imported", "mir", "kir")}
    assert counts == dict.fromkeys(counts, BARRIERS[name])

"""The kernels of `test/rust` under a second version of rustc, their barriers under both, and the benchmarks."""

import importlib
import re
from pathlib import Path

import numpy as np
import pytest
import rust
import sampling

pytestmark = pytest.mark.usefixtures("sampled_verification")

BARRIERS = {"tree_sum": 1, "prefix_sums": 2, "same_test_twice": 1, "test_in_a_loop": 2, "tiled_matmul": 2}


@pytest.mark.parametrize("name", [name for name in rust.cases.NAMES if sampling.is_turn(name, 2)])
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


@pytest.mark.parametrize("name", ["saxpy", "tree_sum", "matmul"])
def test_a_benchmarks_kernel_is_as_short_as_its_python_twin(name, monkeypatch):
    rust.require()
    monkeypatch.syspath_prepend(Path(__file__).parents[2])
    bench, (x, y, z) = importlib.import_module("bench.rust"), (np.empty(1 << 24, np.float32) for _ in range(3))
    twin, form, arguments = {
        "saxpy": (bench.saxpy, (1 << 16, 256), (2.0, x, y)),
        "tree_sum": (bench.kernels.tree_sum, (1 << 16, 256), (x, y)),
        "matmul": (bench.matmul, ((256, 256), (16, 16)), (4096, x, y, z)),
    }[name]
    ours, theirs = (
        kernel[form].compile(*arguments, target="ptx", arch="sm_90", ptx_version="8.0")
        for kernel in (getattr(bench.crate(), name), twin)
    )
    assert not ours.remarks and not theirs.remarks
    assert ours.code.count(";") <= 1.05 * theirs.code.count(";")

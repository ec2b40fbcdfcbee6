"""Runs the gallery at small sizes. Each program checks itself against its own reference, and raises if it differs."""

import re
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import ruda

EXAMPLES = Path(__file__).parents[2] / "examples"

# Each program's options, which leave ragged edges, and a pattern for what it prints.
PROGRAMS = {
    "life": ("--size 37 --steps 5", "cells are alive after 5 steps"),
    "newton": ("--size 75", "of 500 pixels are Python's"),
    "path_tracer": ("--size 43 --samples 2", "of 100 paths are Python's"),
    "fluid": ("--size 52 --steps 30", "the first ten steps are NumPy's"),
    "neighbours": ("--size 70 -k 5", "the 5 neighbours"),
    "nbody": ("--size 150 --steps 2", "150 stars"),
    "pagerank": ("--size 45 --steps 3", "page 0 of 45 leads"),
    "bfs": ("--size 300", r"reached 2\d\d of 300 nodes"),
    "equalise": ("--size 170", r"now reach from \d to 255"),
    "coral": ("--size 75 --steps 12", "the first steps are NumPy's"),
    "cross_entropy": ("--size 7 --words 1100", "the gradient are NumPy's"),
    "attention_mask": ("--size 200 --heads 2", "NumPy's and the library's"),
    "quantised_matmul": ("--size 150", r"1\d% from that of the originals"),
    "kmeans": ("--size 1000 --steps 2", r"have \[100, 100, "),
    "kepler": ("--size 10", "from 1.0000 to 1.4050"),
    "race": ("--size 150", r"RaceError: two threads .* s\[t\] \+= s\[t - gap\].*DivergenceError: .*repaired"),
    "bounds": ("--size 20", r"LaunchError: .*a row of 16 .*BoundsError: .*500.*table\[tokens\[row\], column\]"),
    "colouring": ("--size 50", r"RaceError: .*values\[node\] = mean"),
    "remarks": ("--size 44 --code", "Direct:.*coalesced.*Through.*bank conflict.*Padded:\n  no remarks.*__global__"),
    "tuned_matmul": ("--size 136", "the result is NumPy's"),
    "quotes": ("--size 20000", "at a strike of 120"),
    "conjugate_gradient": ("--size 12", r"144 unknowns in \d0 iterations"),
    "sonar": ("--size 1000", r"echoes at \[142, 333, 500\]"),
}
PAINTERS = ("newton", "path_tracer", "fluid", "equalise", "coral")


@pytest.mark.parametrize("name", PROGRAMS)
def test_program(name, monkeypatch, tmp_path, capsys):
    options, printed = PROGRAMS[name]
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", [name, *options.split()])
    runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")
    assert re.search(printed, capsys.readouterr().out, re.DOTALL)
    if name in PAINTERS:
        with Image.open(f"{name}.png") as picture:
            assert picture.width == int(options.split()[1]) and np.asarray(picture).std() > 10


@pytest.mark.only("emulated")
@pytest.mark.parametrize("name", ["nbody", "pagerank", "equalise", "coral", "attention_mask", "quantised_matmul"])
def test_a_gpus_schedule(name, monkeypatch, tmp_path, capsys):
    """These differ most between a CPU and a GPU, so they are not left to the sample."""
    test_program(name, monkeypatch, tmp_path, capsys)


@pytest.mark.only("cuda")
@pytest.mark.parametrize("name", PROGRAMS)
def test_the_default_size(name, monkeypatch, tmp_path, capsys):
    """Whole, aligned tensors take the fastest paths, and keep every processor busy."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", [name])
    runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")
    assert capsys.readouterr().out


@pytest.mark.only("emulated")
def test_threads_read_a_slot_that_the_copy_engine_fills_again(client):
    example = runpy.run_path(str(EXAMPLES / "quantised_matmul.py"))
    a = example["quantised"](client.array(np.random.default_rng(0).standard_normal((128, 1024), np.float32)))
    example["matmul"](a, a, ruda.partition(c := client.empty((128, 128), ruda.f32), (64, 64)))
    assert np.array_equal(c.numpy(), example["restored"](*a) @ example["restored"](*a).T)


@pytest.mark.only("cpu")
def test_the_index_has_every_example_and_no_dead_link():
    links = set(re.findall(r"\]\(([^)#]+)", (EXAMPLES / "README.md").read_text()))
    assert [link for link in links if not (EXAMPLES / link).exists()] == []
    assert {path.name for path in EXAMPLES.glob("*.py")} <= links
    assert {f"pictures/{name}.webp" for name in PAINTERS} <= links

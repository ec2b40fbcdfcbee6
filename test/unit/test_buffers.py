"""Tiles as arrays: sharing an array never loses a tile, on any processor and with any number of threads."""

import ast
import dataclasses
import os
import random
import re
import runpy

import llvmlite.binding as llvm
import numpy as np
import pytest
from tile_programs_runner import check

import ruda
from ruda import tile
from ruda.driver import table
from ruda.runtime.cpu import Cpu

SEEDS = range(*map(int, os.environ.get("RUDA_SEEDS", "0:5").split(":")))
rng = np.random.default_rng(0)

EXPRESSIONS = (
    *("{0}", "{0}", "{0} + {1}", "{0} * 3 - {1}", "{0}.T", "{0} + {1}.T", "{0}[::-1] - {1}", "{0} @ {1}"),
    *("{0} + {1} @ {2}", "{0} * 5 + {1} @ {2}", "{0} - {1}.max(axis=0)", "{0} + {1}[:, :1]", "{0} // 3 + {1}"),
    *("{0}.cumsum(axis=0, dtype=np.int32)", "{0}.T.reshape(-1)[::-1].reshape({0}.shape)"),
)


@pytest.fixture(autouse=True)
def on_the_cpu(monkeypatch):
    monkeypatch.setenv("RUDA_DEVICE", "cpu")


@pytest.fixture
def haswell(monkeypatch):
    if not llvm.get_host_cpu_features().get("avx2"):
        pytest.skip("this processor cannot run Haswell's code")
    monkeypatch.setattr(Cpu, "target", lambda self: ("cpu", "haswell", None))


def shuffling(chance, depth=1):
    """Lines that pass three tiles round through branches and loops."""
    indent, counter = "    " * depth, f"k{depth}"
    for _ in range(chance.randint(1, 3) + (depth == 1)):
        kind = chance.choice(("assign", "assign", "if", "for", "while") if depth < 4 else ("assign",))
        if kind == "assign":
            names = chance.sample("abc", chance.randint(1, 3))
            values = [chance.choice(EXPRESSIONS).format(*chance.choices("abc", k=3)) for _ in names]
            yield f"{indent}{', '.join(names)} = {', '.join(values)}"
        elif kind == "if":
            yield f"{indent}if {chance.choice('abc')}.max() % 3 != 0:"
            yield from shuffling(chance, depth + 1)
            if chance.random() < 0.5:
                yield f"{indent}else:"
                yield from shuffling(chance, depth + 1)
        elif kind == "for":
            yield f"{indent}for {counter} in range(rounds - {chance.randint(0, 3)}):"
            yield from shuffling(chance, depth + 1)
        else:
            yield from (f"{indent}{counter} = 0", f"{indent}while True:")
            yield from shuffling(chance, depth + 1)
            yield from (f"{indent}    {counter} += 1", f"{indent}    if {counter} >= rounds:", f"{indent}        break")
            yield from shuffling(chance, depth + 1)


@ruda.kernel
def with_three_tiles(function, side: ruda.Const, rounds, x, out):
    a, b, c = (tile.load(x[place], (0, 0), (side, side)) for place in (0, 1, 2))
    for place, result in enumerate(function(a, b, c, rounds)):
        tile.store(out[place], (0, 0), result)


@pytest.mark.filterwarnings("ignore:.*has been recompiled")
@pytest.mark.parametrize("runner", ["core", "threads", "judged threads"])
@pytest.mark.parametrize("seed", SEEDS)
def test_carried_tiles_survive_sharing_arrays(seed, runner, tmp_path, monkeypatch):
    if runner == "judged threads":
        # The interpreter finds any race or unset element in the code that `share-tiles` writes.
        passes = ("assume", "simplify", "share-tiles", "declare-launch")
        monkeypatch.setitem(table.ROUTES, "sim", dataclasses.replace(table.ROUTES["sim"], passes=passes))
        monkeypatch.setenv("RUDA_DEVICE", "sim")
    chance, path = random.Random(seed), tmp_path / f"shuffle{seed}.py"
    lines = ["import numpy as np", "def shuffle(a, b, c, rounds):", *shuffling(chance), "    return a, b, c", ""]
    path.write_text("\n".join(lines))
    function, side = runpy.run_path(str(path))["shuffle"], chance.choice((2, 5, 16, 19))
    x, out = rng.integers(-9, 9, (2, 3, side, side), np.int32)
    with_three_tiles[1, None if runner == "core" else chance.choice((1, 7, 48, (5, 4)))](function, side, 3, x, out)
    np.testing.assert_array_equal(out, function(*x, 3), path.read_text())


@pytest.mark.parametrize("seed", SEEDS)
def test_random_programs_on_haswell(seed, haswell, tmp_path):
    check(1000 + seed, tmp_path)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int16])
@pytest.mark.parametrize(("m", "k", "n"), [(13, 700, 100), (1, 3000, 1), (50, 301, 130)])
def test_a_deep_product_takes_several_passes(dtype, m, k, n):
    @ruda.kernel
    def product(a, b, bias, c):
        c.store(tile.load(bias, (0, 0), (m, n)) + tile.load(a, (0, 0), (m, k)) @ tile.load(b, (0, 0), (k, n)))

    a, b, bias, c = (rng.integers(-3, 4, shape).astype(dtype) for shape in ((m, k), (k, n), (m, n), (m, n)))
    product(a, b, bias, ruda.partition(c, (m, n)))
    np.testing.assert_array_equal(c, bias + a @ b)


@pytest.mark.parametrize("dtype", [np.bool_, np.uint8, np.float16, np.float32, np.int64])
def test_ragged_blocks_are_turned_over(dtype):
    @ruda.kernel
    def copy(x, out):
        out.store(tile.load(x, out.origin, out.shape))

    x, out = rng.integers(0, 3, (2, 70, 50)).astype(dtype).transpose(0, 2, 1), np.zeros((2, 50, 70), dtype)
    copy(x, ruda.partition(out, (2, 37, 21)))
    np.testing.assert_array_equal(out, x)


@pytest.mark.parametrize("threads", [None, 48])
def test_a_tile_that_cannot_fit_names_a_shape_that_does(threads):
    @ruda.kernel
    def square(x, out, shape: ruda.Const):
        product = tile.load(x, (0, 0), shape) @ tile.load(x, (-1, 0), shape)
        tile.store(out, (0, 0), product)

    x, out = np.ones((2, 8, 8), np.float64)
    with pytest.raises(ruda.UnsupportedError, match=r"(?s)shape \(1000, 1000\) does not fit.*product = ") as caught:
        square[1, threads](x, out, (1000, 1000))
    square[1, threads](x, out, ast.literal_eval(re.search(r"fits with the shape (\(.*?\))", str(caught.value))[1]))
    assert (out == 7).all()


def test_a_row_may_be_larger_than_shared_memory():
    @ruda.kernel
    def running_totals(x, out):
        out.store(tile.load(x, out.origin, out.shape).cumsum(axis=1))

    x, out = rng.integers(-9, 9, (2, 3, 300_000))
    running_totals(x, ruda.partition(out, (1, 300_000)))
    np.testing.assert_array_equal(out, x.cumsum(axis=1))


def test_narrow_vectors_scan_floats_in_the_order_of_wide_ones(haswell):
    @ruda.kernel
    def running(x, out):
        out.store(tile.load(x, (0,), out.shape).cumsum(0))

    x, out = np.full(1024, 0.1, np.float32), np.zeros(1024, np.float32)
    running(x, ruda.partition(out, (1024,)))
    # Sixteen equal numbers add up exactly as a tree.
    np.testing.assert_array_equal(out[15::16], np.cumsum(16 * x[:64]))

"""The `mlir` target under upstream's tools. `test/exec` runs a sample of its cases there too."""

import re
import runpy

import numpy as np
import pytest
import upstream

import ruda
from ruda import tile

RNG = np.random.default_rng(0)
DTYPES = [name for name in ruda.__all__ if re.fullmatch(r"bool_|b?[iufc]\d\w*", name)]


@pytest.fixture
def runner(monkeypatch):
    monkeypatch.setenv("RUDA_DEVICE", "upstream")
    ruda.ComputeClient()


@ruda.kernel
def saxpy(a, x, y):
    i = ruda.ABSOLUTE_POS
    y[i] = a * x[i] + y[i]


@ruda.kernel
def histogram(x, bins, largest):
    counts, t = ruda.shared(64, ruda.i32), ruda.thread_idx.x
    counts[t] = 0
    ruda.barrier()
    value = x[ruda.ABSOLUTE_POS]
    ruda.atomic.add(counts, ruda.i32(value * 64), 1)
    top = ruda.warp.max(value)
    if ruda.warp.any(value > 0.5) and ruda.warp.lane == 0:
        ruda.atomic.max(largest, 0, top)
    ruda.barrier()
    ruda.atomic.add(bins, t, counts[t])


@ruda.kernel
def softmax_of_product(a, b, out):
    scores = tile.zeros(out.shape, ruda.f32)
    for k in range(0, a.shape[1], 16):
        scores += tile.load(a, (out.origin[0], k), (32, 16)) @ tile.load(b, (k, 0), (16, 32))
    weights = np.exp(scores - scores.max(axis=1, keepdims=True))
    out.store(weights / weights.sum(axis=1, keepdims=True))


def test_the_signature_lists_the_functions_arguments():
    x = np.zeros(100, np.float16)
    out = saxpy.over(100).compile(2.0, x[::-1], x.copy(), target="mlir")
    header = re.search(rf"gpu.func @{out.signature['entry']}\((.*)\)\n", out.code)[1]
    expected = [f"memref<?x{one['dtype']}>" for one in out.signature["bindings"]]
    expected += [one["dtype"].replace("u", "i") for one in out.signature["scalars"]]
    assert re.findall(r": ([^,]+)", header) == expected
    assert "known_block_size = array<i32: {}, {}, {}>".format(*out.signature["block"]) in out.code
    with pytest.raises(ruda.ConfigError, match="warp32, warp64"):
        saxpy.over(100).compile(2.0, x, x.copy(), target="mlir", arch="sm_80")


def test_names_and_paths_stay_text_and_lines_survive(tmp_path):
    upstream.require()
    source = "import ruda\n@ruda.kernel\ndef größe(c0, _1, _1_, é):\n    c0[0] = _1[0] + _1_[0] + é\n"
    (file := tmp_path / 'a "b" \\ ü.py').write_text(source, encoding="utf-8")
    out = runpy.run_path(file)["größe"].over(1).compile(*np.zeros((3, 1), np.float32), 1.0, target="mlir")
    read = upstream.opt(out.code, "--mlir-print-debuginfo", "--mlir-print-local-scope")
    assert re.search(r'memref.store .* loc\(".*a \\22b\\22 \\\\ \\C3\\BC.py":4:0\)', read)


def test_wide_warps_lower_for_amd():
    upstream.require()
    arguments = np.zeros(128, np.float32), np.zeros(64, np.int32), np.zeros(1, np.float32)
    code = histogram[2, 64].compile(*arguments, target="mlir", arch="warp64").code
    lowered = upstream.opt(code, upstream.TO_NVVM.replace("gpu-to-nvvm", "gpu-to-rocdl{chipset=gfx942}"))
    assert "%c64_i32 : i32" in code and "rocdl.ds_bpermute" in lowered and "gpu.shuffle" not in lowered


@pytest.mark.parametrize("name", DTYPES)
def test_every_dtype_runs_with_strides_of_either_sign(name, runner):
    @ruda.kernel
    def square(x, out):
        i, j = ruda.position()
        out[i, j] = x[i, j] * x[i, j]

    x = RNG.integers(1, 3, (6, 16)).astype(np.float32).astype(getattr(ruda, name))
    square.over((3, 8))(x[::-2, 8:], (out := np.zeros_like(x))[:3, ::-2])
    np.testing.assert_array_equal(out[:3, ::-2], x[::-2, 8:] * x[::-2, 8:])
    assert not out[3:].view(np.uint8).any()


def test_vectors_and_their_tail(runner):
    x, y = RNG.integers(-9, 9, (2, 1028)).astype(np.float32)
    expected = 2.5 * x[:1027] + y[:1027], y[1027]
    saxpy.over(1027)(2.5, x, y)
    np.testing.assert_equal((y[:1027], y[1027]), expected)


def test_shared_memory_warps_and_atomics(runner):
    x, bins, largest = RNG.random(640, np.float32), np.zeros(64, np.int32), np.zeros(1, np.float32)
    histogram[10, 64](x, bins, largest)
    np.testing.assert_array_equal(bins, np.bincount((x * 64).astype(int), minlength=64))
    assert largest[0] == x.max()


def test_tiles(runner):
    a, b = (RNG.standard_normal(shape).astype(np.float16) for shape in ((70, 40), (40, 32)))
    softmax_of_product(a, b, ruda.partition(out := np.zeros((70, 32), np.float32), (32, 32)))
    weights = np.exp(a.astype(float) @ b.astype(float))
    np.testing.assert_allclose(out, weights / weights.sum(axis=1, keepdims=True), rtol=1e-4)


def test_tables_local_arrays_prints_and_failures(runner, capsys):
    (squares := np.arange(8) ** 2).flags.writeable = False

    @ruda.kernel
    def show(places):
        seen = ruda.local(8, ruda.f64)
        for place in places:
            seen[place] += squares[place] / 2
        print("sum", seen[places[0]])

    show.over(1)(np.array([3, 1, 3]))
    assert capsys.readouterr().out == "sum 9.0\n"
    with pytest.raises(ruda.BoundsError, match=r"(?s)11.*seen\[place\]"):
        show.over(1)(np.array([3, 11]))

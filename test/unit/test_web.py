"""WGSL of the `web` profile, launched in Chromium by the example's launcher, which knows only the signature."""

import base64
import math
import runpy
import shlex
import shutil
import subprocess
import sys

import numpy as np
import pytest
from idioms import IDIOMS
from toolchains import browser
from toolchains.browser import Job

import ruda
from ruda import tile

_PICTURE = """
const frame = document.body.appendChild(document.createElement("iframe"));
await new Promise((done) => Object.assign(frame, { onload: done, src: "index.html?time=2" }));
const status = frame.contentDocument.querySelector("p"), canvas = frame.contentDocument.querySelector("canvas");
while (status.textContent.startsWith("Loading")) await new Promise((done) => setTimeout(done, 50));
const pixels = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data;
return [status.textContent, new Uint8Array(pixels).toBase64()];
"""


def test_the_example_page_draws_what_the_cpu_does(tmp_path, monkeypatch):
    site = shutil.copytree(browser.EXAMPLE, tmp_path / "site", ignore=shutil.ignore_patterns("build"))
    subprocess.run(["make", f"RUDA={shlex.quote(sys.executable)} -m ruda", "build/ripples.wgsl"], cwd=site, check=True)
    status, pixels = browser.run(site, _PICTURE)
    assert status.startswith("Drawn")
    monkeypatch.setenv("RUDA_DEVICE", "cpu")
    runpy.run_path(site / "ripples.py")["ripples"].over((384, 512))(2.0, expected := np.zeros((384, 512, 4), np.uint8))
    assert expected.std() > 30
    np.testing.assert_allclose(np.frombuffer(base64.b64decode(pixels), np.uint8), expected.ravel().astype(int), atol=1)


def test_the_idioms_run_in_a_browser(tmp_path):
    # That one's result is laid out for the default device's warps.
    idioms = {name: idiom for name, idiom in IDIOMS.items() if name != "warp_leader"}
    jobs, problems = {}, {name: idiom.problem() for name, idiom in idioms.items()}
    for name, idiom in idioms.items():
        form = {"over": idiom.over, "blocks": idiom.blocks, "piece": idiom.piece}
        jobs[name] = Job(idiom.function, *problems[name].arguments, **form, bug=False)
    for name, result in zip(jobs, browser.launch_all(tmp_path, jobs.values()), strict=True):
        assert "error" not in result, f"{name}: {result}"
        np.testing.assert_allclose(problems[name].result, problems[name].expected, rtol=0, atol=1e-3, err_msg=name)


def mixes_types(small, halves, wide, step, out):
    i = ruda.position()
    out[i] = (wide[i] * step + small[i]) // 7
    small[i] += 100
    halves[i] = math.exp(halves[i] / 4) / 3


def agrees_on_rounds(x, out):
    """The count of rounds comes from shared memory, which WGSL does not take for uniform."""
    cell, t = ruda.shared(64, ruda.i32), ruda.thread_idx.x
    cell[t] = x[t]
    ruda.barrier()
    while cell[0] > 0:
        following = cell[(t + 1) % 64]
        ruda.barrier()
        cell[t] = following - 1
        ruda.barrier()
    out[t] = cell[t]


def uses_warps(x, out):
    i = ruda.ABSOLUTE_POS
    if ruda.thread_idx.x >= ruda.warp.size:
        out[i] = ruda.warp.cumsum(x[i]) + 1000 * ruda.warp.ballot(x[i] % 2 == 1).bit_count()


def softmax_of_product(a, b, out):
    (row, _), (m, n) = out.origin, out.shape
    scores = tile.load(a, (row, 0), (m, 32)) @ tile.load(b, (0, 0), (32, n), fill=0)
    weights = np.exp(scores - scores.max(axis=1, keepdims=True))
    out.store(weights / weights.sum(axis=1, keepdims=True))


def strays(x, picks, scale):
    print("picked", picks[0], scale)
    x[picks[0]] = 1


def test_types_barriers_warps_tiles_and_reports_run_in_a_browser(tmp_path):
    rng = np.random.default_rng(0)
    small, wide = rng.integers(-128, 128, 1001, np.int8), rng.integers(-(2**50), 2**50, 1001)
    halves, quotients = rng.standard_normal(1001).astype(ruda.bf16), np.zeros(1001, np.int64)
    expected = (wide * 3001 + small) // 7, small + np.int8(100), np.exp(halves.astype(np.float32) / 4) / 3
    counts, left = np.full(64, 5, np.int32), np.ones(64, np.int32)
    numbers, sums = np.arange(64, dtype=np.int32), np.zeros(64, np.int32)
    a, b, weights = (
        *(rng.standard_normal(shape).astype(np.float16) for shape in ((50, 32), (32, 64))),
        np.zeros((50, 64), "f4"),
    )
    jobs = [
        Job(mixes_types, small, halves, wide, 3001, quotients, over=1001),
        Job(agrees_on_rounds, counts, left, blocks=(1, 64)),
        Job(uses_warps, numbers, sums, blocks=(1, 64)),
        Job(softmax_of_product, a, b, weights, piece=(32, 64)),
        Job(strays, np.zeros(4, np.float32), np.array([-9], np.int16), 0.5, over=1),
    ]
    assert [job.compiled.signature["features"] for job in jobs] == [[], [], ["subgroups"], [], []]
    *results, failed = browser.launch_all(tmp_path, jobs)
    assert results == [{"printed": []}] * 4
    np.testing.assert_array_equal(quotients, expected[0])
    np.testing.assert_array_equal(small, expected[1])
    np.testing.assert_allclose(halves.astype(np.float32), expected[2], rtol=2**-6)
    assert not left.any()
    np.testing.assert_array_equal(sums, np.where(numbers >= 4, numbers.reshape(-1, 4).cumsum(1).ravel() + 2000, 0))
    scores = np.exp(a.astype(np.float64) @ b.astype(np.float64))
    np.testing.assert_allclose(weights, scores / scores.sum(1, keepdims=True), rtol=1e-4)
    assert failed["printed"] == ["picked -9 0.5"]
    assert (
        failed["error"].startswith("BoundsError: index [-9] is out of bounds for x")
        and "test_web.py" in failed["error"]
    )


def test_a_long_chain_and_the_largest_float_run_in_a_browser(tmp_path):
    links = "".join(f"    elif x[i] == {n}:\n        x[i] = {n * n}\n" for n in range(1, 70))
    start = f"def chain(x):\n    i = ruda.position()\n    if x[i] == 0:\n        x[i] = {float(np.finfo('f4').max)}\n"
    (path := tmp_path / "chain.py").write_text(f"import ruda\n{start}{links}")
    job = Job(runpy.run_path(path)["chain"], x := np.arange(70, dtype=np.float32), over=70)
    assert browser.launch_all(tmp_path, [job]) == [{"printed": []}]
    assert x.tolist() == [np.finfo("f4").max, *np.arange(1, 70) ** 2]


@pytest.mark.parametrize(
    ("function", "dtype", "problem"),
    [
        (lambda x: ruda.atomic.add(x, 0, 1), ruda.i64, "atomics on i64"),
        (lambda x: ruda.atomic.add(x, 0, 1, order="release"), ruda.i32, "atomics of order 'release'"),
        (lambda x: print(x[0]), ruda.f64, "f64"),
    ],
)
def test_what_the_web_lacks_is_refused_at_its_line(function, dtype, problem):
    def calls(x):
        function(x)

    with pytest.raises(ruda.UnsupportedError, match=rf"(?s)wgsl \(web\) has no {problem}.*test_web.py.*lambda x"):
        Job(calls, np.zeros(1, dtype), over=1)

"""`ruda.extern` with no GPU: what is refused, and what the linker makes."""

import json
import os
import re
import runpy
from pathlib import Path

import numpy as np
import pytest
from toolchains import toolkit

import ruda
from ruda.driver.commands import main
from ruda.runtime.cuda import linking, nvjitlink, nvrtc

F32, I32, ARRAY = ruda.f32, ruda.i32, ruda.Tensor[ruda.f32]
TARGETS = {"cuda": {"arch": "sm_90a"}, "ptx": {"arch": "sm_90a", "ptx_version": "8.0"}}
SCALE = "__device__ float scale(float x, int n) { return 1.25f * x * n; }"
FILL = "__device__ void fill(float *to) { to[0] = 1; }"
X = np.zeros(64, np.float32)


@pytest.fixture(autouse=True)
def linker():
    toolkit.require_linker()


@ruda.kernel
def calling(body, x):
    t = ruda.thread_idx.x
    with ruda.unsafe():
        x[t] = body(x[t], x)


def compiled(body, target="cuda", threads=64):
    return calling[1, threads].compile(body, X, target=target, **TARGETS[target])


def scaled(f, target="cuda"):
    return compiled(lambda v, x: f(v, 2), target)


def lto_ir(source=f'extern "C" {SCALE}', arch="sm_80"):
    return nvrtc.library().compile(source, arch, False, lto=True)


@pytest.fixture
def links(monkeypatch):
    """For each link, the functions that the assembler saw, its report, and the PTX that optimising left."""
    found, link = [], linking.link

    def watched(artifact, arch):
        cubin = link(artifact, arch, logs=(logs := []))
        ptx = link(artifact, arch, "Ptx").decode() if artifact.target.name == "cuda" else None
        found.append((re.findall(r"Function properties for (\w+)", logs[0]), toolkit.Report.read(logs[0], cubin), ptx))
        return cubin

    monkeypatch.setattr(linking, "link", watched)
    return found


# Linking


def test_cccl_is_inlined_under_nvrtc_and_called_under_ptx(links):
    bench = runpy.run_path(str(Path(__file__).parents[2] / "bench/externs.py"))
    launch, entry = bench["cccl_sums"][2, 256], bench["warp_sum"].entry
    for target, options in TARGETS.items():
        out = launch.compile(np.zeros(4096, np.float32), np.zeros(128, np.float32), target=target, **options)
        assert out.linked.startswith(b"\x7fELF") and entry in out.code
        assert json.loads(json.dumps(out.signature))["externs"] == [{"name": "warp_sum", "entry": entry}]
    (functions, report, ptx), (called, _, _) = links
    assert functions == ["ruda_cccl_sums"] and not report.stack_bytes
    assert ptx.count("shfl.sync.down") == 5 * bench["ROUNDS"] and ".func" not in ptx
    assert set(called) - {f"{entry}_anchor"} == {"ruda_cccl_sums", entry}
    assert bench["twin_cubin"]("sm_90").startswith(b"\x7fELF")


def test_once_inlined_a_local_array_stays_in_registers_and_a_shared_one_is_known_as_such(links):
    source = "__device__ void move(float *to, const float *from) { to[1] = from[threadIdx.x]; }"
    move = ruda.extern(lto_ir(f'extern "C" {source}'), "move", [ARRAY, ruda.ReadOnly[F32]])

    def body(v, x):
        mine, ours = ruda.local(2, F32), ruda.shared(64, F32)
        ours[63 - ruda.thread_idx.x] = v
        ruda.barrier()
        move(mine, ours)
        return mine[1]

    compiled(body)
    ((functions, report, ptx),) = links
    assert functions == ["ruda_calling"] and not report.stack_bytes and "ld.shared" in ptx


def test_a_called_function_keeps_to_the_registers_that_the_block_leaves_it():
    source = """__device__ float greedy(float x, int n) {
        float v[100];
        _Pragma("unroll") for (int i = 0; i < 100; i++) v[i] = x + i;
        while (n--) _Pragma("unroll") for (int i = 0; i < 100; i++) v[i] = v[i] * v[(i + 1) % 100] + x;
        return v[0];
    }"""
    greedy = ruda.extern(source, "greedy", [F32, I32], F32)
    assert compiled(lambda v, x: greedy(v, int(v)), "ptx", threads=1024).linked


@pytest.mark.parametrize("target", TARGETS)
def test_ordinary_cuda_links(target):
    source = """
    #define T float
    #define R 2
    __device__ int calls;  // Zähler
    __global__ void unused(T *x) { x[0] = 1; }
    static __device__ __forceinline__ T f(T x, int n = R) noexcept {
        assert(n > 0);
        printf("%d\\n", atomicAdd(&calls, 1));
        return erfinvf(x) + jn(n, x);
    }"""
    assert scaled(ruda.extern(source, "f", [F32, I32], F32), target).linked
    assert scaled(ruda.extern("", "ldexpf", [F32, I32], F32), target).linked


@pytest.mark.parametrize("target", TARGETS)
def test_a_kernel_that_uses_the_tensor_cores_links(target):
    @ruda.kernel
    def multiplying(a, b, out, x):
        total = ruda.tile.load(a, (0, 0), (64, 64)) @ ruda.tile.load(b, (0, 0), (64, 64))
        ruda.tile.store(out, (0, 0), total)
        with ruda.unsafe():
            x[ruda.thread_idx.x] = scale(1, 2)

    a, b, out = np.zeros((3, 64, 64), np.float16)
    made = multiplying[1, 128].compile(a, b, out, np.zeros(128, np.float32), target=target, **TARGETS[target])
    assert "mma" in made.code and made.linked


def test_a_kernel_with_no_calls_is_not_linked():
    out = compiled(lambda v, x: v)
    assert out.linked is None and out.signature["externs"] == []


def test_the_users_headers_are_read_once_and_for_all(tmp_path, links):
    (tmp_path / "inner.h").write_text("#pragma once\nconstexpr float K = 1.25f;")
    (outer := tmp_path / "outer.h").write_text('\ufeff#include "inner.h"\r\n#include "./inner.h"\n// #include NOTHING')
    source = f'\ufeff#include "{outer}"\n#include "cuda_fp16.h"\n__device__ float f(float x, int) {{ return K * x; }}'
    first, twin = (ruda.extern(source, "f", [F32, I32], F32) for _ in range(2))
    (tmp_path / "inner.h").write_text("#pragma once\nconstexpr float K = 1.75f;")
    second = ruda.extern(source, "f", [F32, I32], F32)
    assert first == twin != second
    scaled(first), scaled(second)
    assert "0f3FA00000" in links[0][2] and "0f3FE00000" in links[1][2]


def test_headers_in_a_folder_with_quotes_in_its_name(tmp_path, links):
    (folder := tmp_path / 'my "café"').mkdir()
    (folder / "inner.h").write_text("constexpr float K = 1.25f;")
    (folder / "outer.h").write_text('#include "inner.h"')
    source = f"#include <{folder}/outer.h>\n__device__ float f(float x, int) {{ return K * x; }}"
    scaled(ruda.extern(source, "f", [F32, I32], F32))
    assert "0f3FA00000" in links[0][2]


def test_a_header_in_the_working_folder_is_not_read_unseen(tmp_path, monkeypatch):
    (tmp_path / "stray.h").write_text("")
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ruda.CompileError, match=r"open source file.*stray\.h"):
        scaled(ruda.extern(f'#include "stray.h"\n{SCALE}', "scale", [F32, I32], F32))


def test_ruda_compile_writes_the_cubin_and_finds_headers_beside_the_module(tmp_path):
    (tmp_path / "scale.cuh").write_text(SCALE)
    (tmp_path / "scaling.py").write_text(
        "import ruda\n"
        "scale = ruda.extern('#include \"scale.cuh\"', 'scale', [ruda.f32, ruda.i32], ruda.f32)\n"
        "@ruda.kernel\n"
        "def k(x: ruda.Tensor[ruda.f32]):\n"
        "    with ruda.unsafe():\n"
        "        x[ruda.position()] = scale(1, 2)\n"
    )
    assert main(["compile", f"{tmp_path}/scaling.py:k", "--target", "cuda", "--output", str(tmp_path)]) == 0
    assert (tmp_path / "k.cubin").read_bytes().startswith(b"\x7fELF")


def test_the_mathdx_example_links(tmp_path, links):
    if not os.environ.get("CI"):
        pytest.importorskip("nvmath")
    example = toolkit.example("mathdx")
    fft, gemm = example.functions(90, tmp_path)
    rows, a, b, c = np.zeros((8, 16), np.complex64), *np.zeros((3, 64, 64), np.float32)
    for target, options in TARGETS.items():
        example.transform_rows.over(8).compile(fft, rows, rows.copy(), target=target, **options)
        example.multiply[(2, 2), example.THREADS].compile(gemm, a, b, c, target=target, **options)
    assert [functions for functions, _, _ in links[:2]] == [["ruda_transform_rows"], ["ruda_multiply"]]
    assert not any(report.stack_bytes for _, report, _ in links[:2])


def test_after_a_failed_check_a_block_leaves_a_loop_with_a_call_together():
    scale = ruda.extern(SCALE, "scale", [F32, I32], F32)

    @ruda.kernel
    def looping(x, counts, apart: ruda.Const):
        for k in range(counts[ruda.thread_idx.x if apart else 0]):
            v = x[k]
            with ruda.unsafe():
                scale(v, 1)

    for apart in False, True:
        legal = looping[1, 64].compile(X, np.zeros(64, np.int64), apart, target="cuda").stages["legal"]
        assert ("kir.barrier" in legal) != apart


# Errors in the C++


def test_an_error_comes_with_its_own_line_and_the_calls():
    f = ruda.extern("\n__device__ float f(float x, int n) {\n  return x + missing;\n}", "f", [F32, I32], F32)
    with pytest.raises(ruda.CompileError) as caught:
        scaled(f)
    assert re.search(
        r'\n +f\.cu\(3\): error: identifier "missing" is undefined\n +return x \+ missing;\n +\^', str(caught.value)
    )
    assert "f(v, 2)" in str(caught.value)


@pytest.mark.parametrize(
    ("source", "problem"),
    [
        ("__device__ float g(float, int) { return 0; }", 'no device function(?s:.*)"f" is undefined'),
        ("float f(float, int) { return 0; }", "host function"),
        ("__device__ float f(float, int);", "Unresolved|Undefined"),
        ("__device__ float f(float) { return 0; }", r"not f\(f32, i32\) -> f32: its number of parameters is not 2"),
        ("__device__ float f(float, int, int) { return 0; }", "its number of parameters is not 2"),
        ("__device__ float f(double, int) { return 0; }", "its parameter 1 is not of the type float"),
        ("__device__ float f(float, unsigned) { return 0; }", "its parameter 2 is not of the type int"),
        ("__device__ float f(float &, int) { return 0; }", "its parameter 1"),
        ("__device__ int f(float, int) { return 0; }", "its result is not of the type float"),
        ("__device__ void f(float, int) {}", "its result"),
        ("#include <cstdint>\n", "cuda/std/cstdint"),
    ],
)
def test_a_missing_or_mismatched_function(source, problem):
    with pytest.raises(ruda.CompileError, match=problem):
        scaled(ruda.extern(source, "f", [F32, I32], F32))


def test_read_only_needs_a_pointer_to_const():
    fill = ruda.extern(FILL, "fill", [ruda.ReadOnly[F32]])
    with pytest.raises(ruda.CompileError, match=r"parameter 1 is not of the type const float \*"):
        compiled(lambda v, x: fill(ruda.local(1, F32)) or v)


def test_of_two_functions_in_one_source_the_wrong_one_is_named():
    scale, fill = ruda.extern(SCALE + FILL, "scale", [F32, I32], F32), ruda.extern(SCALE + FILL, "fill", [F32])
    with pytest.raises(ruda.CompileError, match=r"not fill\(f32\)"):
        compiled(lambda v, x: (scale(v, 1), fill(v))[0])


def test_one_name_from_two_sources():
    f, g = (ruda.extern(f"inline {SCALE.replace('1.25', n)}", "scale", [F32, I32], F32) for n in ("1.", "2."))
    with pytest.raises(ruda.CompileError, match="two different sources"):
        compiled(lambda v, x: f(v, 1) + g(v, 1))


@pytest.mark.parametrize(
    ("name", "types", "result", "problem"),
    [
        ("scal", [F32, I32], F32, "defines no device function scal"),
        ("scale", [ruda.f64, I32], F32, r"it takes arguments of \[32, 32\] bits, and gives 32 bits"),
        ("scale", [F32, ruda.i64], F32, "is not scale"),
        ("scale", [F32, I32], ruda.f64, "is not scale"),
    ],
)
def test_a_missing_or_mismatched_function_in_lto_ir(name, types, result, problem):
    with pytest.raises(ruda.CompileError, match=problem):
        scaled(ruda.extern(lto_ir(), name, types, result))


def test_lto_ir_that_is_damaged_or_for_a_newer_gpu():
    for data in lto_ir()[:200], lto_ir(arch="sm_100"):
        with pytest.raises(ruda.CompileError, match="cannot read the LTO-IR of scale for sm_90a"):
            scaled(ruda.extern(data, "scale", [F32, I32], F32))


def test_lto_ir_that_is_newer_than_the_linker():
    data = bytearray(lto_ir())
    # The container's own major version.
    data[4] += 1
    with pytest.raises(ruda.CompileError, match="is newer than nvJitLink"):
        scaled(ruda.extern(bytes(data), "scale", [F32, I32], F32))


def test_a_linker_that_is_older_than_nvrtc(monkeypatch):
    monkeypatch.setattr(nvjitlink.library(), "version", (12, 0))
    with pytest.raises(ruda.ConfigError, match=r"nvJitLink 12\.0 is older than NVRTC"):
        scaled(ruda.extern(SCALE, "scale", [F32, I32], F32))


# Errors in the Python


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        ((Path("f.cu"), "f", []), "the source is of type"),
        ((b"__device__", "f", []), "not LTO-IR"),
        (("", "f; int x", []), "not the name"),
        (("", None, []), "not the name"),
        (("", "f", F32), "Give a tuple"),
        (("", "f", [float]), "not a type"),
        (("", "f", [ruda.Tensor]), "not a type"),
        (("", "f", [ruda.f4e2m1]), "not a type"),
        (("", "f", [], ARRAY), "cannot give an array"),
        (("#include HEADER", "f", []), "cannot tell which file"),
    ],
)
def test_a_wrong_declaration(arguments, problem):
    with pytest.raises(ruda.CompileError, match=problem) as caught:
        ruda.extern(*arguments)
    assert "ruda.extern(*arguments)" in str(caught.value)


scale, fill = ruda.extern(SCALE, "scale", [F32, I32], F32), ruda.extern(FILL, "fill", [ARRAY])
WRONG_CALLS = {
    "is given 1 argument": lambda v, x: scale(v),
    "unexpected keyword": lambda v, x: scale(v, n=1),
    r"argument 2 of scale\(f32, i32\) -> f32 is an f32": lambda v, x: scale(v, v),
    "argument 1 .* is a 1-D tensor of f32(?s:.*)one number": lambda v, x: scale(x, 1),
    "Give a ruda.shared or ruda.local array": lambda v, x: fill(x),
    "Give an array of f32": lambda v, x: fill(ruda.local(2, I32)),
    "side by side": lambda v, x: fill(ruda.local((2, 2), F32)[:, 0]),
    "side by side,": lambda v, x: fill(ruda.local((2, 2), F32).T),
    "in order": lambda v, x: fill(ruda.local(4, F32)[::2]),
    "side, in order": lambda v, x: fill(ruda.local((2, 3), F32)[:, :2]),
    "tile.map .* cannot call an extern": lambda v, x: ruda.tile.map(
        lambda e: scale(e, 1), ruda.tile.load(x, (0,), (4,))
    ).sum(),
}


@pytest.mark.parametrize("problem", WRONG_CALLS)
def test_a_wrong_call(problem):
    with pytest.raises(ruda.CompileError, match=problem):
        compiled(WRONG_CALLS[problem])


def test_a_call_needs_unsafe_and_a_kernel_with_threads():
    @ruda.kernel
    def bare(x):
        x[0] = scale(1, 2)

    with pytest.raises(ruda.CompileError, match=r"(?s)x\[0\] = scale\(1, 2\).*with ruda.unsafe"):
        bare[1, 1].compile(X, target="cuda")
    with pytest.raises(ruda.CompileError, match="a tile program acts as one thread"):
        tiled[1, None].compile(X, target="cuda")
    with pytest.raises(ruda.Error, match="Call it in a kernel"):
        scale(1, 2)


@ruda.kernel
def tiled(x):
    with ruda.unsafe():
        x[0] = scale(1, 2)


@pytest.mark.parametrize("target", ["cpu", "hip", "spirv", "wgsl", "mlir"])
def test_other_targets_refuse_it(target):
    with pytest.raises(ruda.UnsupportedError, match=rf"(?s)the {target} target cannot call.*x\[0\] = scale"):
        tiled[1, 1].compile(X, target=target)

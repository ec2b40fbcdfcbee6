"""Calls into C++. The shim runs those that need no CUDA header, and there each kernel is also linked for a GPU."""

import os
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from toolchains import toolkit

import ruda
from ruda.runtime import devices
from ruda.runtime.cuda import nvrtc

CALLERS = ("cuda-nvrtc", "cuda-ptx", "shim-sm_90")


@pytest.fixture
def run(device):
    """Launches on copies of NumPy arrays, and copies them back."""
    if device not in CALLERS:
        pytest.skip("only CUDA calls C++")

    def run(launch, *arguments, on_shim=True):
        if device.startswith("shim"):
            toolkit.require_linker()
            assert launch.compile(*arguments, target="cuda", arch="sm_90a").linked
            assert launch.compile(*arguments, target="ptx", arch="sm_90a", ptx_version="8.0").linked
            if not on_shim:
                pytest.skip("it links, but only a GPU can run it")
        client = ruda.ComputeClient()
        sent = [client.array(one) if isinstance(one, np.ndarray) else one for one in arguments]
        launch(*sent)
        for one, tensor in zip(arguments, sent, strict=True):
            if one is not tensor:
                one[...] = tensor.numpy()

    return run


@ruda.kernel
def apply(f, x, y, out):
    i = ruda.position()
    with ruda.unsafe():
        value = f(x[i], y[i])
    out[i] = value


def test_other_devices_refuse_the_call_at_its_line(device):
    client = ruda.ComputeClient()
    if device in CALLERS:
        assert client.capabilities.extern
        return
    f = ruda.extern("__device__ float f(float a, float b) { return a + b; }", "f", [ruda.f32] * 2, ruda.f32)
    x, out = client.zeros(4, ruda.f32), client.zeros(4, ruda.f32)
    with pytest.raises(ruda.UnsupportedError, match=r"(?s)f is an extern function.*value = f\(x\[i\], y\[i\]\)"):
        apply.over(4)(f, x, x, out)
    assert not client.capabilities.extern


NUMBERS = {
    **{np.int8: "signed char", np.int16: "short", np.int32: "int", np.int64: "long"},
    **{np.uint8: "unsigned char", np.uint16: "unsigned short", np.uint32: "unsigned", np.uint64: "unsigned long long"},
    **{np.float32: "float", np.float64: "double"},
}


def test_numbers_of_every_type_go_there_and_back(run):
    source = "namespace ns { template <class T> __device__ T f(T a, const T &b) { return a < b ? b / 2 : a; } }"
    functions = tuple(ruda.extern(source, f"ns::f<{name}>", [dtype] * 2, dtype) for dtype, name in NUMBERS.items())

    @ruda.kernel
    def each(x, y, out):
        i = ruda.position()
        for n, f in enumerate(functions):
            with ruda.unsafe():
                value = f(DTYPES[n](x[i]), DTYPES[n](y[i]))
            out[n, i] = value

    x, y = 2 * np.random.default_rng(0).integers(-(2**50), 2**50, (2, 100))
    run(each.over(100), x, y, out := np.zeros((len(NUMBERS), 100)))
    for dtype, row in zip(NUMBERS, out, strict=True):
        a, b = x.astype(dtype), y.astype(dtype)
        np.testing.assert_array_equal(row, np.where(a < b, b // 2, a).astype(np.float64))


DTYPES = tuple(NUMBERS)


def test_bools_and_an_overload(run):
    source = "__device__ int f(int a, int b) { return 7; } __device__ bool f(bool a, bool b) { return a != b; }"
    x, y, out = np.array([0, 0, 1, 1], bool), np.array([0, 1, 0, 1], bool), np.zeros(4, bool)
    run(apply.over(4), ruda.extern(source, "f", [ruda.bool_] * 2, ruda.bool_), x, y, out)
    assert out.tolist() == [False, True, True, False]


@pytest.mark.parametrize(("dtype", "name"), [(np.complex64, "float2"), (np.complex128, "double2")])
def test_complex_numbers(run, dtype, name):
    source = f"__device__ {name} f({name} a, {name} b) {{ return {{a.x + 2 * b.y, a.y - b.x}}; }}"
    x, y = (np.arange(40) * scale for scale in (1 + 3j, 5 - 7j))
    run(
        apply.over(40),
        ruda.extern(source, "f", [dtype] * 2, dtype),
        x.astype(dtype),
        y.astype(dtype),
        out := np.zeros(40, dtype),
    )
    np.testing.assert_array_equal(out, x.real + 2 * y.imag + 1j * (x.imag - y.real))


@pytest.mark.parametrize(
    ("dtype", "header", "name"),
    [
        (np.float16, "cuda_fp16.h", "__half"),
        (ml_dtypes.bfloat16, "cuda_bf16.h", "__nv_bfloat16"),
        (ml_dtypes.float8_e4m3fn, "cuda_fp8.h", "__nv_fp8_e4m3"),
        (np.complex64, "cuda/std/complex", "cuda::std::complex<float>"),
    ],
    ids=["f16", "bf16", "f8e4m3", "c64"],
)
def test_the_types_of_cudas_headers(run, dtype, header, name):
    body = "a - b" if dtype is np.complex64 else f"{name}(float(a) - float(b))"
    f = ruda.extern(
        f"#include <{header}>\n__device__ {name} f({name} a, {name} b) {{ return {body}; }}", "f", [dtype] * 2, dtype
    )
    x, y, out = np.arange(8).astype(dtype), np.full(8, 2.5).astype(dtype), np.zeros(8, dtype)
    run(apply.over(8), f, x, y, out, on_shim=False)
    assert out.tolist() == [n - 2.5 for n in range(8)]


def test_lto_ir(run):
    toolkit.require_linker()
    source = 'extern "C" __device__ double f(short a, float2 b) { return a * b.x + b.y; }'
    f = ruda.extern(nvrtc.library().compile(source, "sm_75", False, lto=True), "f", [ruda.i16, ruda.c64], ruda.f64)
    x, y, out = np.arange(-4, 4, dtype=np.int16), np.full(8, 3 + 1j, np.complex64), np.zeros(8)
    run(apply.over(8), f, x, y, out, on_shim=False)
    assert out.tolist() == (3 * x + 1).tolist()


COUNT = ruda.extern(
    "__device__ int count(int *n, int by) { return *n += by; }", "count", [ruda.Tensor[ruda.i32], ruda.i32], ruda.i32
)


def test_calls_are_neither_shared_nor_dropped_nor_made_needlessly(run):
    @ruda.kernel
    def counting(out):
        i = ruda.position()
        n = ruda.local(2, ruda.i32)
        before = n[1]
        with ruda.unsafe():
            COUNT(n[1:], 1)
            first, second = COUNT(n[1:], 1), COUNT(n[1:], 1)
            if i % 2:
                COUNT(n[1:], 10)
            for _ in range(i):
                COUNT(n, 2)
        out[i] = before, first, second, n[1], n[0]

    run(counting.over(70), out := np.zeros((70, 5), np.int32))
    assert out.tolist() == [[0, 2, 3, 3 + i % 2 * 10, 2 * i] for i in range(70)]


TURN = """
__device__ void turn(const bool *wanted, float *row) {
    float mine = row[threadIdx.x];
    __syncthreads();
    row[63 - threadIdx.x] = wanted[threadIdx.x] ? mine : -1;
}
"""


@pytest.mark.parametrize("rows", [3, 300], ids=["static", "dynamic"])
def test_a_block_meets_in_a_call_on_a_row_of_shared_memory(run, rows):
    turn = ruda.extern(TURN, "turn", [ruda.ReadOnly[ruda.bool_], ruda.Tensor[ruda.f32, 1]])

    @ruda.kernel
    def turning(x, out):
        t, block = ruda.thread_idx.x, ruda.block_idx.x
        s, wanted = ruda.shared((rows, 64), ruda.f32), ruda.shared(64, ruda.bool_)
        s[block, t], wanted[t] = x[block, t], t % 3 > 0
        ruda.barrier()
        with ruda.unsafe():
            turn(wanted, s[block])
        ruda.barrier()
        out[block, t] = s[block, t]

    x = np.arange(192, dtype=np.float32).reshape(3, 64)
    run(turning[3, 64], x, out := np.zeros_like(x))
    np.testing.assert_array_equal(out, np.where(np.arange(64) % 3 > 0, x, -1)[:, ::-1])


def test_early_exits_and_two_axes(run):
    @ruda.kernel
    def leaving(out):
        i, j = ruda.position()
        n = ruda.local(1, ruda.i32)
        with ruda.unsafe():
            while COUNT(n, 1) < 9:
                if n[0] > i:
                    COUNT(n, 100 * j)
                    break
        out[i, j] = n[0]

    run(leaving.over((12, 5)), out := np.zeros((12, 5), np.int32))
    assert out.tolist() == [[i + 1 + 100 * j if i < 8 else 9 for j in range(5)] for i in range(12)]


def test_a_view_out_of_bounds_is_reported(run):
    @ruda.kernel
    def straying(picks, out):
        i = ruda.position()
        n = ruda.local((2, 2), ruda.i32)
        with ruda.unsafe():
            out[i] = COUNT(n[picks[i]], 1)

    with pytest.raises(ruda.BoundsError, match="1000000"):
        run(straying.over(2), np.array([1, 1000000]), np.zeros(2, np.int32))
        ruda.sync()


def test_a_block_reduction_with_shared_memory_of_its_own_beside_the_kernels(run):
    source = """
    #include <cub/block/block_reduce.cuh>
    __device__ int total(int x) {
        using Reduce = cub::BlockReduce<int, 1024>;
        __shared__ typename Reduce::TempStorage storage;
        return Reduce(storage).Sum(x);
    }
    """
    total = ruda.extern(source, "total", [ruda.i32], ruda.i32)

    @ruda.kernel
    def summing(x, out):
        t, s = ruda.thread_idx.x, ruda.shared(13 * 1024, ruda.i32)
        s[13 * t] = x[t]
        ruda.barrier()
        with ruda.unsafe():
            found = total(s[13 * (1023 - t)])
        if t == 0:
            out[0] = found

    run(summing[1, 1024], np.arange(1024, dtype=np.int32), out := np.zeros(1, np.int32), on_shim=False)
    assert out[0] == 1023 * 512


def test_a_call_between_tile_operations(run):
    double = ruda.extern("__device__ void twice(float *s) { s[threadIdx.x] *= 2; }", "twice", [ruda.Tensor[ruda.f32]])

    @ruda.kernel
    def mixed(x, out):
        s = ruda.shared(64, ruda.f32)
        ruda.tile.store(s, (0,), ruda.tile.load(x, (0,), (64,)))
        ruda.barrier()
        before = ruda.tile.load(s, (0,), (64,))
        ruda.barrier()
        with ruda.unsafe():
            double(s)
        ruda.barrier()
        ruda.tile.store(out, (0,), before + ruda.tile.load(s, (0,), (64,)))

    x = np.arange(64, dtype=np.float32)
    run(mixed[1, 64], x, out := np.zeros_like(x))
    np.testing.assert_array_equal(out, 3 * x)


def test_the_warp_sum_example(device):
    if not device.startswith("cuda"):
        pytest.skip("it needs a GPU")
    toolkit.example("warp_sum").main()


def test_the_mathdx_example(device, tmp_path):
    """RUDA_MATHDX_FOLDER names LTO-IR that was made beforehand."""
    if not device.startswith("cuda"):
        pytest.skip("it needs a GPU")
    if not (folder := os.environ.get("RUDA_MATHDX_FOLDER")):
        pytest.importorskip("nvmath")
    example = toolkit.example("mathdx")
    example.check(*example.functions(devices.default().sm, Path(folder or tmp_path)))

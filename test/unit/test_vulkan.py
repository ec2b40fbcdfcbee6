"""What the vulkan device does that the execution suite does not reach."""

import copy
import gc
import itertools
import json
import os
import random
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from toolchains import khronos

import ruda
from ruda.driver import commands
from ruda.runtime import devices, vulkan
from ruda.runtime.vulkan import adapters, loader, memory, transfers

EXEC = Path(__file__).parents[1] / "exec"


@pytest.fixture
def adapter():
    try:
        return copy.copy(adapters.numbered(0))
    except ruda.DeviceError:
        khronos.missing("a Vulkan driver")


@pytest.fixture
def client(adapter, monkeypatch):
    monkeypatch.setenv("RUDA_DEVICE", "vulkan")
    return ruda.ComputeClient()


def opened(adapter, monkeypatch):
    """A device of the test's own."""
    monkeypatch.setitem(devices._OPEN, ("vulkan", 9), device := vulkan.Vulkan(9, adapter))
    return ruda.ComputeClient("vulkan:9"), device


def python(script, tmp_path, **variables):
    (tmp_path / "script.py").write_text(script)
    command = [sys.executable, tmp_path / "script.py"]
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return done.stdout


@ruda.kernel
def churn(x, rounds):
    value = x[ruda.position()]
    for _ in range(rounds):
        value = value * value + 1
    x[ruda.position()] = value


def test_parameters_beyond_the_push_constants(client):
    @ruda.kernel
    def spread(out, numbers, small):
        assert len(out) == len(numbers)
        for place, number in enumerate(numbers):
            out[place] += ruda.i64(number) + small

    out = client.zeros(40, ruda.i64)
    with client.capture() as graph:
        for step in (1, 1000):
            spread.over(1)(out, tuple(np.arange(40) * step), np.int8(-1))
    graph.replay()
    spread.over(1)(out, (np.int64(1 << 40),) * 40, np.int8(2))
    assert out.numpy().tolist() == [(1 << 40) + 1001 * place for place in range(40)]


@pytest.mark.parametrize("count", [(200_003,), (3, 70_001), (300, 2, 300)])
def test_a_grid_beyond_the_limit_of_an_axis(client, count):
    @ruda.kernel
    def visit(out):
        out[ruda.ABSOLUTE_POS] += ruda.block_idx.x + ruda.block_idx.y + ruda.block_idx.z + 1

    visit[count, 1](out := client.zeros(int(np.prod(count)), ruda.i32))
    np.testing.assert_array_equal(out.numpy(), np.indices(count[::-1]).sum(0).ravel() + 1)


@pytest.mark.parametrize("value", [np.uint8(7), np.int16(0x1234), np.float32(1.5), np.int64(-2), np.complex128(1 + 2j)])
def test_a_fill_of_any_range(client, value):
    expected = np.zeros(3000, value.dtype)
    tensor = client.array(expected)
    for start, stop in (1, 2), (5, 8), (9, 20), (23, 2990):
        tensor[start:stop] = expected[start:stop] = value
    np.testing.assert_array_equal(tensor.numpy(), expected)


@pytest.mark.parametrize("far", [-(2**30), 2**55])
def test_a_load_that_no_thread_makes_is_not_made(client, far):
    """Every thread has the same address for it, which lies outside the process."""

    @ruda.kernel
    def guarded(x, k, out):
        total = ruda.ABSOLUTE_POS
        if -1 <= k < len(x) - 1:
            total += x[k]
        out[ruda.ABSOLUTE_POS] = total

    @ruda.kernel
    def checked(x, k, out):
        out[ruda.ABSOLUTE_POS] = x[k]

    x, out = np.ones(5, np.int64), np.zeros(4, np.int64)
    guarded[2, 2](x, far, out)
    assert out.tolist() == [0, 1, 2, 3]
    with pytest.raises(ruda.BoundsError):
        checked[2, 2](x, far, out)


def test_copies_go_round_the_ring(client):
    rng = np.random.default_rng(0)
    arrays = [rng.integers(0, 256, size, np.uint8) for size in (5 * transfers.CHUNK_BYTES + 3, 1, 3_000_001) * 2]
    churn.over(64)(client.zeros(64, ruda.i32), 3_000_000)
    for tensor, array in zip(list(map(client.array, arrays)), arrays, strict=True):
        np.testing.assert_array_equal(tensor.numpy(), array)


def test_work_that_has_collected_runs_with_no_further_call(client):
    x, records = client.zeros(64, ruda.i32), devices.default()._records
    with pytest.raises(ruda.BoundsError):
        churn.over(65)(x, 1)
        client.sync()
    for _ in range(5):
        churn.over(64)(x, 5_000_000)
    churn.over(65)(x, 1)
    deadline = time.monotonic() + 60
    while not records.record[0]:
        assert time.monotonic() < deadline
        time.sleep(0.01)
    with pytest.raises(ruda.BoundsError):
        churn.over(64)(x, 1)


def test_the_pool_never_overlaps_and_joins_what_is_freed(adapter, monkeypatch):
    (_, device), rng, live = opened(adapter, monkeypatch), random.Random(0), []
    for _ in range(3000):
        if live and rng.random() < 0.5:
            del live[rng.randrange(len(live))]
        else:
            live.append(device._pool.allocate(rng.randrange(1 << rng.randrange(24))))
            spans = sorted((one.spot.buffer.address + one.spot.offset, one.size) for one in live)
            assert all(a + size <= b and not a % memory.ALIGNMENT for (a, size), (b, _) in itertools.pairwise(spans))
    live.clear()
    device._pool._trim()
    assert not (device._pool._held or device._pool._gaps)


def test_running_out_of_memory_is_an_error_that_passes(adapter, monkeypatch):
    adapter.memory_bytes = 100 << 20
    client, _ = opened(adapter, monkeypatch)
    first, second = (client.zeros(40 << 20, ruda.u8) for _ in range(2))
    for size in 40 << 20, 1 << 40:
        with pytest.raises(ruda.DeviceError, match="out of memory"):
            client.empty(size, ruda.u8)
    cycle = [first, second]
    cycle.append(cycle)
    del first, second, cycle
    assert client.full(90 << 20, 3, ruda.u8)[-1].numpy() == 3


def test_memory_types_on_a_discrete_gpu(adapter, monkeypatch):
    context = opened(adapter, monkeypatch)[1]._context
    device, host, window = 80 << 30, 96 << 30, 256 << 20
    for bar in window, device:
        adapter.memory_types = [(0, host), (7, bar), (1, device), (1, device), (6, host), (14, host), (0xC1, device)]
        assert [context._memory_type(0x7F, on_host) for on_host in (False, True)] == [2, 5]


def test_a_pipeline_lasts_as_long_as_a_graph_that_uses_it(client):
    def twice(x):
        x[ruda.position()] *= 2

    x = client.full(8, 1, ruda.i32)
    with client.capture() as graph:
        ruda.kernel(twice).over(8)(x)
    for _ in range(3):
        gc.collect()
        graph.replay()
        client.sync()
    assert x.numpy().tolist() == [8] * 8


def test_exp_from_the_adapters_own(adapter, monkeypatch):
    @ruda.kernel
    def exp(x):
        x[ruda.position()] = np.exp(x[ruda.position()])

    client, device = opened(adapter, monkeypatch)
    device.arch += "+fma+exp"
    x = np.r_[np.linspace(-87, 88.7, 10_001), np.inf, -np.inf, np.nan, 89, -200, 1e30, -1e30].astype(np.float32)
    exp.over(len(x))(found := client.array(x))
    # An adapter without those features rounds x log2(e), which costs it up to 64 ulp at the ends.
    with np.errstate(over="ignore"):
        np.testing.assert_allclose(found.numpy(), np.exp(x), rtol=8e-6)


def test_an_adapter_that_cannot_serve_says_why(adapter, monkeypatch):
    adapter.facts = adapter.facts | {"bufferDeviceAddress": 0}
    monkeypatch.setattr(adapters, "adapters", lambda: [adapter])
    with pytest.raises(ruda.DeviceError, match="lacks the feature bufferDeviceAddress"):
        vulkan.open_device(0)
    with pytest.raises(ruda.DeviceError, match="sees 1 adapters"):
        vulkan.open_device(1)


def test_a_missing_loader_is_an_error_with_its_fix(monkeypatch):
    monkeypatch.setitem(loader._LIBRARIES, sys.platform, "libnothing.so")
    with pytest.raises(ruda.DeviceError, match="libvulkan1"):
        loader.library()


def test_the_doctor(client, capsys):
    assert commands.main(["doctor", "--json"]) == 0
    record = json.loads(capsys.readouterr().out)
    assert {"Vulkan", "vulkan:0"} <= {one["name"] for one in record["drivers"] + record["devices"] if "fix" not in one}
    command = [sys.executable, "-m", "ruda", "doctor"]
    done = subprocess.run(command, env=os.environ | {"VK_DRIVER_FILES": os.devnull}, capture_output=True, text=True)
    assert done.returncode == 1 and "mesa-lavapipe" in done.stdout


SCRIPT = """
import os, sys
import numpy as np
import ruda

@ruda.kernel
def squares(out):
    out[ruda.position()] = ruda.position() ** 2

client = ruda.ComputeClient("vulkan")
squares.over(4)(out := client.zeros(4, ruda.i32))
print(out.numpy().tolist(), "xdsl" in sys.modules, ruda.ComputeClient().capabilities.device[:4] != "vulk", flush=True)
if not os.fork():
    for use in out.numpy, lambda: squares.over(4)(out), lambda: client.empty(1):
        try:
            use()
        except ruda.DeviceError as error:
            print("spawn" in str(error), flush=True)
    os._exit(0)
os.wait()
"""


def test_the_disk_cache_the_default_device_and_a_fork(adapter, tmp_path):
    for compiles in True, False:
        printed = python(SCRIPT, tmp_path, RUDA_CACHE_DIR=str(tmp_path / "cache"), RUDA_DEVICE="")
        assert printed == f"[0, 1, 4, 9] {compiles} True\n" + "True\n" * 3


def test_the_validation_layers_find_nothing(adapter):
    """On every kind of command, and on the features that modules declare."""
    layers = khronos.installed("share/vulkan/explicit_layer.d")
    variables = {
        "VK_LAYER_PATH": str(layers),
        "VK_INSTANCE_LAYERS": "VK_LAYER_KHRONOS_validation",
        "VK_KHRONOS_VALIDATION_VALIDATE_SYNC": "true",
        "VK_LOADER_DEBUG": "layer",
        "LD_LIBRARY_PATH": str(layers.parents[2] / "lib"),
        "PYTEST_ADDOPTS": "",
    }
    files = [__file__, *(EXEC / f"test_{name}.py" for name in ("ordering", "atomics", "warps"))]
    chosen = "vulkan and (push_constants or fill_of or pipeline_lasts or pool or streams or shared_memory or votes)"
    command = [sys.executable, "-m", "pytest", "-qs", "--no-verify", *files, "-k", chosen]
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
    assert 'Inserted device layer "VK_LAYER_KHRONOS_validation"' in done.stderr
    assert "Validation " not in done.stdout

"""Streams, graphs and memory. The mock fails any test in which two streams' work on one allocation is not ordered."""

import asyncio
import ctypes
import gc
import json
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import ruda
from ruda.driver import commands, compiler
from ruda.runtime.gpu import transfers

N = 8


@ruda.kernel
def mix(x, y):
    assert len(x) == len(y) == N
    y[ruda.thread_idx.x] = 3 * y[ruda.thread_idx.x] + x[ruda.thread_idx.x]


def step(x, y):
    mix[1, N](x, y)


@pytest.fixture
def client(gpu):
    def run(launch):
        x, y = (gpu.touch(launch.stream, launch.parameter(place), 4 * N, writes=place == 1) for place in (0, 1))
        x, y = (np.ctypeslib.as_array((ctypes.c_int32 * N).from_address(address)) for address in (x, y))
        y[:] = 3 * y + x

    gpu.on_launch = run
    return ruda.ComputeClient(gpu.kind)


def ones(client, count):
    return [client.full(N, 1, ruda.i32) for _ in range(count)]


def test_the_mock_notices_a_race(gpu, client, monkeypatch):
    x, y = ones(client, 2)
    with monkeypatch.context() as patch, client.stream(), pytest.raises(ruda.DeviceError):
        patch.setattr(client._device._streams, "join", lambda *_: None)
        step(x, y)
    assert "race" in str(gpu.faults.pop())
    client.sync()


def test_one_stream_records_no_event_and_never_waits(gpu, client):
    x, y = ones(client, 2)
    step(x, y)
    gpu.calls.clear()
    for _ in range(3):
        step(x, client.zeros(N, ruda.i32))
    assert gpu.calls == [("launch", 0)] * 3


def test_streams_that_only_read_a_tensor_do_not_wait_for_each_other(gpu, client):
    x, y, z = ones(client, 3)
    first, second = client.stream(), client.stream()
    for _ in range(3):
        for stream, out in (first, y), (second, z):
            with stream:
                step(x, out)
    a, b = (launch.stream for launch in gpu.launches[:2])
    assert [call for call in gpu.calls if call[0] == "order"] == [("order", 0, a), ("order", 0, b)]
    gpu.calls.clear()
    x[:] = 0
    assert sorted(gpu.calls) == [("order", min(a, b), 0), ("order", max(a, b), 0)]


@pytest.mark.parametrize("seed", range(20))
def test_random_work_on_random_streams_is_as_if_serial(gpu, client, seed):
    rng, streams = random.Random(seed), [client.stream() for _ in range(3)]
    tensors, arrays, graphs, reads = ones(client, 4), list(np.ones((4, N), np.int32)), [], []
    for _ in range(150):
        a, b = rng.sample(range(4), 2)
        with rng.choice(streams):
            match rng.randrange(9):
                case 0:
                    arrays[a] = np.arange(N, dtype=np.int32) + rng.randrange(99)
                    tensors[a] = client.array(arrays[a])
                case 1:
                    tensors[a][2:6], arrays[a][2:6] = tensors[b][:4], arrays[b][:4]
                case 2:
                    reads.append((tensors[a].read(), arrays[a].copy()))
                case 3:
                    with client.capture() as graph:
                        step(tensors[a], tensors[b])
                        tensors[a][:1] = 7
                    graphs.append((graph, arrays[a], arrays[b]))
                case 4 if graphs:
                    graph, x, y = rng.choice(graphs)
                    graph.replay()
                    y[:], x[0] = 3 * y + x, 7
                case _:
                    step(tensors[a], tensors[b])
                    arrays[b][:] = 3 * arrays[b] + arrays[a]
    for read, expected in reads:
        np.testing.assert_array_equal(asyncio.run(read), expected)
    np.testing.assert_array_equal([tensor.numpy() for tensor in tensors], arrays)


def test_threads_on_their_own_streams_share_a_tensor(client):
    x, y = ones(client, 2)

    def work(_):
        with client.stream():
            for _ in range(25):
                step(x, y)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    assert y.numpy().view(np.uint32).tolist() == [(3**101 - 1) // 2 % 2**32] * N


def test_a_graph_is_one_call_and_owns_its_tensors(gpu, client):
    x, y = ones(client, 2)
    with client.capture() as graph:
        step(client.full(N, 2, ruda.i32), y)
        step(x, y)
    del x
    assert not gpu.launches
    gpu.calls.clear()
    graph.replay()
    assert gpu.calls == [("replay", 0), ("launch", 0), ("launch", 0)] and y.numpy()[0] == 16
    client.sync()
    before = len(gpu.memory)
    del graph
    client.sync()
    assert len(gpu.memory) == before - 2 and not any(gpu.graphs)


@pytest.mark.parametrize("index", [0, 2])
def test_running_out_of_memory_trims_the_pool_first_and_spoils_nothing(gpu, index):
    name = f"{gpu.kind}:{index}"
    client, most = ruda.ComputeClient(name), 40 << 20
    cycle = [client.empty(most, ruda.u8)]
    cycle.append(cycle)
    gc.disable()
    del cycle
    kept = client.empty(most, ruda.u8)
    gc.enable()
    assert (("trim",) in gpu.calls) == (index == 0)
    for size in most, 1 << 70:
        with pytest.raises(ruda.DeviceError, match=rf"{name} is out of memory for {size:,} bytes: .* are free\nFree"):
            client.empty(size, ruda.u8)
    assert client.zeros(2).numpy().tolist() == [0, 0] and len(kept) == most


def test_a_freed_block_serves_only_its_own_stream_and_few_are_kept(gpu, client):
    x, y = ones(client, 2)
    with client.stream():
        step(x, y)
    freed, size = {x.address: "read elsewhere", y.address: "written elsewhere"}, x.size * x.dtype.itemsize
    del x, y
    made = ones(client, 3)
    assert [freed[one.address] for one in made if one.address in freed] == ["read elsewhere"]
    step(*made[:2])
    before = gpu.used()
    for step_bytes in 4, 64:
        for n in range(600):
            client.empty(size + n * step_bytes, ruda.u8)
            assert gpu.used() - before <= 128 << 10 and len(gpu.memory) < 300


def test_copies_go_round_the_pinned_ring(gpu, monkeypatch):
    monkeypatch.setattr(transfers, "CHUNK_BYTES", 1 << 14)
    client, rng = ruda.ComputeClient(f"{gpu.kind}:1"), np.random.default_rng(0)
    device = client._device
    monkeypatch.setattr(device, "_transfers", transfers.Transfers(device.context, device._streams))
    arrays = [rng.integers(0, 256, size, np.uint8) for size in rng.integers(1, 1 << 16, 40)]
    tensors = [client.array(arrays[0][:9]), client.array(arrays[1][:9])]
    assert not [call for call in gpu.calls if "wait" in call[0]]
    for array in arrays:
        with client.stream():
            tensors.append(client.array(array))
    for tensor, array in zip(tensors[2:], arrays, strict=True):
        np.testing.assert_array_equal(tensor[::-1].numpy(), array[::-1])


def test_an_exported_tensor_stays_on_the_default_stream_and_is_freed_after_a_wait(gpu, client):
    x, y = ones(client, 2)
    with client.stream():
        step(x, y)
        capsule = y.__dlpack__()
        step(x, y)
    assert [bool(launch.stream) for launch in gpu.launches] == [True, False]
    client.sync()
    before = len(gpu.memory)
    gpu.capturing.add(77)
    del y, capsule
    gpu.capturing.clear()
    assert len(gpu.memory) == before
    client.sync()
    assert len(gpu.memory) == before - 1


@pytest.mark.parametrize("index", [0, 2])
@pytest.mark.parametrize("size", [4, 400_000])
def test_dropped_exports_do_not_pile_up(gpu, index, size):
    client, before = ruda.ComputeClient(f"{gpu.kind}:{index}"), gpu.used()
    for _ in range(600):
        client.empty(size, ruda.u8).__dlpack__()
    assert gpu.used() - before <= min(300 * size, 2 << 20)


class Alias:
    def __init__(self, tensor, stream):
        self.tensor, self.stream, self.description = tensor, stream, tensor.__cuda_array_interface__

    @property
    def __cuda_array_interface__(self):
        return self.description | {"stream": self.stream}


@pytest.mark.usefixtures("cuda_only")
def test_another_librarys_name_for_a_tensor_is_ordered_with_rudas(gpu, client):
    x, y = ones(client, 2)
    step(Alias(x, 77), Alias(y, 77))
    step(x, y)
    assert y.numpy()[0] == 13


@pytest.mark.usefixtures("cuda_only")
def test_a_replay_follows_another_librarys_present_stream(gpu, client):
    x, y = ones(client, 2)
    alias = Alias(x, 77)
    with client.capture() as graph:
        step(alias, y)
    alias.stream = 78
    graph.replay()
    assert ("replay", 78) in gpu.calls


@pytest.mark.usefixtures("cuda_only")
def test_nothing_spoils_another_librarys_capture(gpu, client):
    x, y = ones(client, 2)
    with client.capture() as graph:
        step(x, y)
    step(Alias(x, 1), y)
    gpu.capturing.add(77)
    del graph
    y[:] = 0
    step(client.zeros(N, ruda.i32), y)
    gpu.capturing.clear()
    assert not gpu.faults and not any(gpu.graphs)


@pytest.mark.usefixtures("cuda_only")
def test_a_second_gpu_does_not_become_a_threads_current_one(gpu):
    def work():
        ruda.ComputeClient("cuda:1").zeros(1)
        return gpu.contexts

    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(work).result() == []


@pytest.mark.usefixtures("cuda_only")
def test_each_gpu_has_its_own_namespace_in_the_disk_cache(gpu, monkeypatch, tmp_path):
    def launch_everywhere():
        for index in range(2):
            ruda.kernel(mix)[1, N](*ones(ruda.ComputeClient(f"cuda:{index}"), 2))
        return [launch.image for launch in gpu.launches[-2:]]

    monkeypatch.setenv("RUDA_CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("RUDA_PTX_VERSION", "8.0")
    for name in "nvrtc", "ptx":
        monkeypatch.setenv("RUDA_CUDA_COMPILER", name)
        images = launch_everywhere()
        with monkeypatch.context() as patch:
            patch.delattr(compiler, "prove")
            assert launch_everywhere() == images
    namespaces = sorted(path.name for path in tmp_path.iterdir() if path.is_dir())
    assert namespaces == ["cuda-sm_80", "cuda-sm_90a", "ptx-sm_80-8.0", "ptx-sm_90a-8.0"]


@pytest.mark.usefixtures("cuda_only")
def test_capabilities_follow_the_generation(gpu):
    hopper, ampere, volta = (ruda.ComputeClient(f"cuda:{index}").capabilities for index in range(3))
    assert ruda.f8e4m3 in hopper.matrix["wgmma"] and list(ampere.matrix) == ["mma.sync"] and not volta.matrix
    assert (hopper.model, hopper.max_shared_bytes, ampere.max_shared_bytes) == ("Mock GPU", 227 << 10, 163 << 10)


@pytest.mark.usefixtures("cuda_only")
def test_the_doctor_tries_both_compilers_on_each_gpu(gpu, capsys):
    def run(launch):
        if launch.context != 101:
            np.ctypeslib.as_array((ctypes.c_int32 * 100).from_address(launch.parameter(0)))[:] = np.arange(100) ** 2

    gpu.on_launch = run
    assert commands.main(["doctor", "--json"]) == 1
    found = {device["name"]: device for device in json.loads(capsys.readouterr().out)["devices"]}
    assert (found["cuda:0 with ptx"]["arch"], found["cuda:0 with ptx"]["ptx_version"]) == ("sm_90a", "8.0")
    assert "wrong result" in found["cuda:1 with nvrtc"]["problem"]
    assert "RUDA_CUDA_COMPILER=ptx" in found["cuda:2 with nvrtc"]["fix"] and found["cuda:2 with ptx"]["status"] == "ok"

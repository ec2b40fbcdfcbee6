import ctypes
import dataclasses
import gc
import os
import weakref

import numpy as np
import pytest

import ruda
from ruda.core.artifact import TensorMap
from ruda.runtime.cuda import nvrtc, tensor_maps

pytestmark = pytest.mark.usefixtures("gpu")


@ruda.kernel
def scale(a, x, y):
    i = ruda.global_idx.x
    if i < len(x) and i < len(y):
        y[i] = a * x[i]


def ramp(n=8):
    return np.arange(n, dtype=np.float32)


def floats_at(address, n):
    return np.ctypeslib.as_array((ctypes.c_float * n).from_address(address))


def places(launch, *args):
    """The place of each binding among the parameters, and of each scalar by its text."""
    signature = launch.compile(*args, target="cuda").signature
    names = [binding["name"] for binding in signature["bindings"]] + [scalar["text"] for scalar in signature["scalars"]]
    return {name: place for place, name in enumerate(names)}


class Foreign:
    """Another library's array, on one of its streams."""

    def __init__(self, tensor, stream):
        self.tensor, self.__cuda_array_interface__ = tensor, tensor.__cuda_array_interface__ | {"stream": stream}


def test_the_default_device_is_the_gpu():
    assert "cuda:0" in repr(ruda.ComputeClient())


def test_tensors_go_there_and_back():
    client = ruda.ComputeClient("cuda")
    host = np.arange(24.0).reshape(4, 6)[::-1, ::2]
    np.testing.assert_array_equal(client.array(host).T[1:, ::-2].numpy(), host.T[1:, ::-2])
    assert (client.full(50_001, 1 + 2j).numpy() == 1 + 2j).all()
    assert not client.zeros((3, 5), ruda.i16).numpy().any()
    assert client.empty((0, 3)).numpy().shape == (0, 3)


def test_a_launch_on_device_tensors_neither_copies_nor_waits(gpu):
    client = ruda.ComputeClient()
    x, y = client.array(ramp()), client.zeros(8, ruda.f32)
    at, seen = places(scale[3, 32], ruda.f32(2), x, y), []
    scale[3, 32](ruda.f32(2), x, y)
    gpu.calls.clear()
    gpu.on_launch = lambda launch: seen.extend([launch.parameter(at["y"]), launch.parameter(at["a"], ctypes.c_float)])
    scale[5, 32](ruda.f32(2.5), x, y)
    assert gpu.calls == [("launch", 0)]
    assert (gpu.launches[-1].grid, gpu.launches[-1].block) == ((5, 1, 1), (32, 1, 1))
    assert seen == [y.__cuda_array_interface__["data"][0], 2.5]


def test_only_a_host_views_own_elements_are_copied(gpu):
    x, whole = ramp(16)[::-2], np.full(16, -1, np.float32)
    at = places(scale[1, 32], 2.0, ramp(), ramp())

    def run(launch):
        floats_at(launch.parameter(at["y"]), 8)[:7] = 2 * floats_at(launch.parameter(at["x"]), 7)
        whole[1] = 99

    gpu.on_launch = run
    scale[1, 32](2.0, x, whole[::2])
    assert whole[::2].tolist() == [*(2 * x[:7]), -1] and whole[1] == 99
    assert [call for call in gpu.calls if "load" in call[0]] == [("upload", 32), ("upload", 32), ("download", 32)]


def test_each_gpu_gets_its_own_code_and_context(gpu, monkeypatch):
    monkeypatch.setenv("RUDA_CUDA_COMPILER", "ptx")
    monkeypatch.setenv("RUDA_PTX_VERSION", "7.8")
    for index, arch in enumerate((b"sm_90", b"sm_80", b"sm_70")):
        x = ruda.ComputeClient(f"cuda:{index}").array(ramp())
        contexts = list(gpu.contexts)
        scale[1, 32](2.0, x, x)
        launch = gpu.launches[-1]
        assert b".target " + arch in launch.image and b".version 7.8" in launch.image
        assert launch.context == 100 + index and gpu.contexts == contexts


def test_tensors_of_different_devices_do_not_mix():
    first, second, cpu = (ruda.ComputeClient(name).array(ramp()) for name in ("cuda:0", "cuda:1", "cpu"))
    for other in second, cpu, ramp():
        with pytest.raises(ruda.LaunchError, match="different devices: `x` on cuda:0, `y` on"):
            scale[1, 32](2.0, first, other)
    with pytest.raises(ruda.DeviceError, match="no device cuda:3"):
        ruda.ComputeClient("cuda:3")


def test_neither_compiler_falls_back_to_the_other(gpu, monkeypatch):
    x = ruda.ComputeClient().array(ramp())
    for _ in range(3):
        scale[1, 32](2.0, x, x)
        assert gpu.launches.pop().image.startswith(b"\x7fELF")
    volta = ruda.ComputeClient("cuda:2").array(ramp())
    with pytest.raises(ruda.ConfigError, match="ptx"):
        scale[1, 32](2.0, volta, volta)
    monkeypatch.setenv("RUDA_CUDA_COMPILER", "ptx")
    with pytest.raises(ruda.ConfigError, match="RUDA_PTX_VERSION"):
        scale[1, 32](2.0, x, x)
    monkeypatch.setenv("RUDA_PTX_VERSION", "7.0")
    with pytest.raises(ruda.ConfigError, match=r"7\.8"):
        scale[1, 32](2.0, ramp(), ramp())
    assert not gpu.launches


def test_a_driver_older_than_nvrtc_is_an_error_that_names_ptx(gpu, monkeypatch):
    monkeypatch.setattr(gpu, "version", 12040)
    x = ruda.ComputeClient("cuda:1").array(ramp())
    with pytest.raises(ruda.ConfigError, match=r"(?s)12\.4.*RUDA_CUDA_COMPILER=ptx"):
        scale[1, 32](2.0, x, x)


def test_large_shared_memory_is_asked_for(gpu):
    @ruda.kernel
    def reverse(x):
        s, t = ruda.shared(25_000, ruda.f32), ruda.thread_idx.x
        s[24_999 - t] = x[t]
        ruda.barrier()
        x[t] = s[24_992 + t]

    reverse[1, 8](ramp())
    assert gpu.launches[-1].shared >= 100_000


@pytest.mark.parametrize(
    ("compiler", "version", "older", "arch"),
    [
        ("ptx", "7.8", "", b"sm_90\n"),
        ("ptx", "8.0", "", b"sm_90a"),
        ("ptx", "8.0", "sm_75", b"sm_75"),
        ("nvrtc", "", "", "sm_90a"),
        ("nvrtc", "", "sm_80", "sm_90"),
    ],
)
def test_hopper_gets_its_own_instructions_unless_it_poses_as_older(gpu, monkeypatch, compiler, version, older, arch):
    for name, value in {"RUDA_CUDA_COMPILER": compiler, "RUDA_PTX_VERSION": version, "_RUDA_CUDA_ARCH": older}.items():
        monkeypatch.setenv(name, value)
    asked, compile_ = [], nvrtc.Nvrtc.compile
    monkeypatch.setattr(nvrtc.Nvrtc, "compile", lambda *given: asked.append(given[2]) or compile_(*given))
    ruda.kernel(scale.__wrapped__)[1, 32](2.0, ramp(), ramp())
    assert asked == [arch] if compiler == "nvrtc" else b".target " + arch in gpu.launches[-1].image


@pytest.mark.parametrize(
    ("shape", "dtype", "axes", "box", "swizzle", "steps"),
    [
        ((40, 24), ruda.bf16, (1, 0), (64, 128), 128, (48,)),
        ((100,), ruda.f64, (0,), (32,), 0, ()),
        ((1, 5, 16), ruda.u8, (2, 0, 1), (32, 1, 8), 32, (80, 16)),
        ((1, 3), ruda.f32, (1, 0), (16, 8), 64, (16,)),
    ],
)
def test_a_tensor_map_is_encoded_once_and_as_the_driver_wants(gpu, shape, dtype, axes, box, swizzle, steps):
    view = ruda.ComputeClient().empty(shape, dtype)._view
    encode = tensor_maps.encoder(view.device.context.call, TensorMap("x", axes, box, (1,) * len(box), swizzle, 0))
    # A thread of the user's may have no context yet.
    gpu.contexts.clear()
    first, again = encode(view.address, view.layout), encode(view.address, view.layout)
    assert first == again and len(first) == 128 and gpu.calls.count(("encode",)) == 1
    lengths = tuple(shape[axis] for axis in axes)
    assert gpu.maps[first[0]] == (view.address, np.dtype(dtype).itemsize, lengths, steps, box, swizzle)


@ruda.kernel
def product(a, b, c):
    (row, column), (m, n) = c.origin, c.shape
    total = ruda.tile.zeros((m, n), ruda.f32)
    for k in range(0, a.shape[1], 64):
        total += ruda.tile.load(a, (row, k), (m, 64)) @ ruda.tile.load(b, (k, column), (64, n))
    c.store(total)


@pytest.mark.parametrize("compiler", ["nvrtc", "ptx"])
def test_a_tile_launch_passes_the_maps_of_its_own_tensors(gpu, monkeypatch, compiler):
    monkeypatch.setenv("RUDA_CUDA_COMPILER", compiler)
    monkeypatch.setenv("RUDA_PTX_VERSION", "8.0")
    client = ruda.ComputeClient()
    a, other, b, c = (client.empty(shape, ruda.f16) for shape in ((2048, 72), (2048, 72), (4096, 72), (2048, 4096)))
    signature = product.compile(a, b.T, ruda.partition(c, (128, 256)), target="cuda", arch="sm_90a").signature
    first, described, seen = len(signature["bindings"]) + len(signature["scalars"]), signature["tensor_maps"], []
    assert {entry["tensor"] for entry in described} == {"a", "b", "c"}
    assert all(entry["offset"] % 64 == 0 for entry in described)

    gpu.on_launch = lambda launch: seen.append([gpu.map_of(launch, first + place) for place in range(len(described))])
    for left in (a, a, a, other, a):
        product(left, b.T, ruda.partition(c, (128, 256)))
        for entry, found in zip(described, seen[-1], strict=True):
            tensor = {"a": left, "b": b.T, "c": c}[entry["tensor"]]
            assert found.address == tensor.__cuda_array_interface__["data"][0]
            assert found.lengths == tuple(tensor.shape[axis] for axis in entry["axes"])
            assert (found.steps, found.box) == ((2 * found.lengths[0],), tuple(entry["box"]))
    assert gpu.calls.count(("encode",)) == len(described) + 1
    assert gpu.launches[-1].grid == (132, 1, 1)


@pytest.mark.parametrize("depth", [0, 1, 64])
@pytest.mark.parametrize("rows", [slice(None), slice(None, None, -1), slice(1), slice(None, None, 2)])
def test_no_tensor_that_the_copy_engine_refuses_reaches_it(gpu, depth, rows):
    client = ruda.ComputeClient()
    a, b = client.empty((16, 64), ruda.f16)[rows, :depth], client.empty((64, 64), ruda.f16)[:depth]
    product(a, b, ruda.partition(client.empty((len(a), 64), ruda.f16), (64, 64)))
    assert len(gpu.launches) == 1


@pytest.mark.parametrize(("version", "early"), [((12, 2), False), ((12, 3), True)])
def test_code_that_waits_for_itself_starts_early_where_the_driver_can(gpu, monkeypatch, version, early):
    monkeypatch.setenv("RUDA_CUDA_COMPILER", "ptx")
    monkeypatch.setenv("RUDA_PTX_VERSION", "8.0")
    client, kernel, seen = ruda.ComputeClient(), ruda.kernel(scale.__wrapped__), []
    x, y = client.array(ramp()), client.array(ramp())
    device, load = x._view.device, x._view.device.load

    def load_as_early(artifact):
        return load(dataclasses.replace(artifact, code=dataclasses.replace(artifact.code, early=True, memory_bytes=64)))

    monkeypatch.setattr(device, "load", load_as_early)
    monkeypatch.setattr(device, "driver_version", version)
    gpu.on_launch = lambda launch: seen.append(floats_at(launch.parameter(0), 8).tolist())
    for blocks, source, stream in (3, x, 0), (5, Foreign(x, 77), 77), (2, x, 0):
        kernel[blocks, 32](2.0, source, y)
        last = gpu.launches[-1]
        assert (last.grid, last.block, last.shared) == ((blocks, 1, 1), (32, 1, 1), 64)
        assert (last.stream, last.early) == (stream, early)
    assert seen == [ramp().tolist()] * 3


def test_streams_are_joined_around_a_launch(gpu):
    client = ruda.ComputeClient()
    x, y = Foreign(client.array(ramp()), 77), client.array(ramp())
    scale[1, 32](2.0, x, y)
    assert gpu.calls[-3:] == [("order", 0, 77), ("launch", 77), ("order", 77, 0)]
    gpu.calls.clear()
    gpu.capturing.add(77)
    scale[1, 32](2.0, x, y)
    client.empty(10)
    gpu.capturing.clear()
    assert gpu.calls == [("launch", 77)]


def test_a_foreign_tensor_lives_until_its_launch_ends(gpu):
    client = ruda.ComputeClient()
    x, y = Foreign(client.array(ramp()), 1), client.array(ramp())
    alive, gpu.busy = weakref.ref(x), True
    scale[1, 32](2.0, x, y)
    del x
    scale[1, 32](2.0, y, y)
    gc.collect()
    assert alive() is not None
    gpu.busy = False
    scale[1, 32](2.0, y, y)
    assert alive() is None


def test_dlpack_goes_out_and_in(gpu):
    class Exported:
        def __init__(self, tensor):
            self.__dlpack__, self.__dlpack_device__ = tensor.__dlpack__, tensor.__dlpack_device__

    x, seen = ruda.ComputeClient().array(ramp())[4:], []
    gpu.on_launch = lambda launch: seen.append(floats_at(launch.parameter(0), 4).tolist())
    scale[1, 32](2.0, Exported(x), x)
    assert seen == [[4, 5, 6, 7]]
    x.__dlpack__(stream=55)
    assert gpu.calls[-1] == ("order", 0, 55)


def test_a_failure_is_raised_once_by_the_next_call(gpu):
    @ruda.kernel
    def check(x):
        assert x[0] > 0, "not positive"

    client = ruda.ComputeClient()
    x = client.array(ramp())
    at = places(check[1, 1], x)
    signature = check[1, 1].compile(x, target="cuda").signature
    site = [site["kind"] for site in signature["sites"]].index("AssertionError")

    def fail(launch):
        claim = ctypes.c_uint32.from_address(launch.parameter(at["$claim"]))
        assert claim.value == 0
        claim.value = 1
        tag = launch.parameter(next(place for name, place in at.items() if "tag" in name), ctypes.c_uint32)
        ctypes.c_uint64.from_address(launch.parameter(at["$failure"])).value = tag << 32 | site

    gpu.on_launch = fail
    for later in client.sync, x.numpy, lambda: client.empty(1), lambda: check[1, 1](x):
        check[1, 1](x)
        with pytest.raises(AssertionError, match="not positive"):
            later()
        ruda.sync()


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_gets_a_clear_error():
    client = ruda.ComputeClient()
    if not (child := os.fork()):
        try:
            client.empty(1)
        except ruda.DeviceError as error:
            os._exit("spawn" not in str(error))
        finally:
            os._exit(1)
    assert os.waitpid(child, 0)[1] == 0

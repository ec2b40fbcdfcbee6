"""What is particular to the hip device. `ordering.py` holds what it shares with CUDA."""

import ctypes
import json
import os
import re
import shutil
import sys
import types
from pathlib import Path

import numpy as np
import pytest
from mock_hip.runtime import FUNCTIONS

import ruda
from ruda.driver import commands, compiler
from ruda.runtime.hip import driver, hiprtc

pytestmark = pytest.mark.usefixtures("gpu")


@ruda.kernel
def scale(a, x, y):
    i = ruda.global_idx.x
    if i < len(x) and i < len(y):
        y[i] = a * x[i]


def ramp(name="hip"):
    return ruda.ComputeClient(name).array(np.arange(8, dtype=np.float32))


def places(launch, *args):
    signature = launch.compile(*args, target="hip").signature
    names = [binding["name"] for binding in signature["bindings"]] + [scalar["text"] for scalar in signature["scalars"]]
    return {name: place for place, name in enumerate(names)}


def test_the_mock_has_the_functions_that_amd_declares():
    folder = Path(driver.api().__file__).parent
    declarations = next(folder.glob("c*hip.pxd")).read_text()
    real = (hiprtc.library().path.parent / "libamdhip64.so").read_bytes()
    for name, count in FUNCTIONS.items():
        (parameters,) = re.findall(rf"^cdef hipError_t {name.removesuffix('R0600')}\((.*?)\)", declarations, re.M)
        assert len(parameters.split(",")) * bool(parameters) == count and f"{name}\0".encode() in real, name


def test_it_is_the_default_only_when_named(monkeypatch):
    assert "hip" not in repr(ruda.ComputeClient())
    monkeypatch.setenv("RUDA_DEVICE", "hip:1")
    assert "hip:1" in repr(ruda.ComputeClient())
    with pytest.raises(ruda.DeviceError, match="no device hip:3, since HIP sees 3"):
        ruda.ComputeClient("hip:3")


def test_tensors_go_there_and_back():
    client, host = ruda.ComputeClient("hip"), np.arange(24.0).reshape(4, 6)[::-1, ::2]
    np.testing.assert_array_equal(client.array(host).T[1:, ::-2].numpy(), host.T[1:, ::-2])
    for value in ruda.u8(200), ruda.i16(-2), ruda.f32(-1.5), ruda.u32(2**32 - 2), ruda.c128(1 - 2j):
        assert (client.full(1001, value).numpy() == value).all()


def test_a_launch_passes_its_parameters_where_the_code_expects_them(gpu):
    @ruda.kernel
    def kernel(small, half, wide, z, y, x):
        i = ruda.ABSOLUTE_POS
        z[i], y[i], x[i] = small, half, wide

    numbers = ruda.i8(-3), ruda.u16(60_000), ruda.f64(2.5)
    *_, x = args = *numbers, *(ruda.ComputeClient("hip").zeros(64, type(number)) for number in numbers)
    at = places(kernel[(2, 2), (4, 4)], *args)
    kernel[(2, 2), (4, 4)](*args)
    gpu.calls.clear()
    for _ in range(3):
        kernel[(2, 2), (4, 4)](*args)
    last = gpu.launches[-1]
    assert gpu.calls == [("launch", 0)] * 3 and (last.grid, last.block, last.shared) == ((2, 2, 1), (4, 4, 1), 0)
    assert last.parameter(at["x"]) == x._view.address and last.parameter(at["wide"], ctypes.c_double) == 2.5
    assert last.parameter(at["small"], ctypes.c_int8) == -3 and last.parameter(at["half"], ctypes.c_uint16) == 60_000


def test_each_gpu_gets_its_own_code_and_the_thread_keeps_its_device(gpu):
    for index, (wave, processors) in enumerate([(64, 304), (32, 48), (64, 104)]):
        found = ruda.ComputeClient(f"hip:{index}").capabilities
        assert (found.model, found.warp_size, found.processors) == ("Mock GPU", wave, processors)
        assert found.max_shared_bytes == 64 << 10 and not found.matrix
        for _ in range(3):
            scale[1, 32](2.0, x := ramp(f"hip:{index}"), x)
        assert gpu.launches[-1].context == 100 + index and gpu.contexts == [100]
        assert b".wavefront_size" + bytes([wave]) in gpu.launches[-1].image
    with pytest.raises(ruda.LaunchError, match="different devices: `x` on hip:0, `y` on hip:1"):
        scale[1, 32](2.0, ramp(), ramp("hip:1"))


def test_a_grid_holds_fewer_than_2_to_the_32_threads_along_x(gpu):
    scale[(1 << 22) - 1, 1024](2.0, x := ramp(), x)
    with pytest.raises(ruda.LaunchError, match="only 4,194,303 along x"):
        scale[1 << 22, 1024](2.0, x, x)
    assert len(gpu.launches) == 1


def test_a_failure_is_raised_once_by_the_next_call(gpu):
    @ruda.kernel
    def check(x):
        assert x[0] > 0, "not positive"

    at = places(check[1, 1], x := ramp())

    def fail(launch):
        tag = launch.parameter(next(place for name, place in at.items() if "tag" in name), ctypes.c_uint32)
        ctypes.c_uint64.from_address(launch.parameter(at["$failure"])).value = tag << 32

    gpu.on_launch = fail
    check[1, 1](x)
    with pytest.raises(AssertionError, match="not positive"):
        x.numpy()
    ruda.sync()


class Exported:
    def __init__(self, tensor):
        self.tensor, self.streams, self.__dlpack_device__ = tensor, [], tensor.__dlpack_device__

    def __dlpack__(self, **options):
        self.streams.append(options["stream"])
        return self.tensor.__dlpack__(**options)


def test_dlpack_goes_out_and_in_as_rocm(gpu):
    x = ramp("hip:1")[4:]
    assert x.__dlpack_device__() == (10, 1) and not hasattr(x, "__cuda_array_interface__")
    scale[1, 32](2.0, other := Exported(x), x)
    # For ROCm the default stream is 0, and 1 is an error.
    assert set(other.streams) == {0} and gpu.launches[-1].parameter(0) == x._view.address
    x.__dlpack__(stream=55)
    assert gpu.calls[-1] == ("order", 0, 55)


def test_an_unfinished_event_keeps_a_tensor_and_leaves_no_error_for_pytorch(gpu):
    x, y, gpu.busy = ramp(), ramp(), True
    scale[1, 32](2.0, Exported(x), y)
    scale[1, 32](2.0, y, y)
    assert len(y._view.device._streams.held) == 1 and not gpu.last_error


@pytest.fixture
def rocm_torch(monkeypatch):
    """PyTorch's own tensors, posing as those of a build for ROCm whose current stream is 77."""
    torch, kept = pytest.importorskip("torch"), []

    class Tensor(torch.Tensor):
        is_cuda, get_device, record_stream = True, lambda self: 1, lambda self, stream: kept.append(stream)

    monkeypatch.setattr(torch.version, "hip", "6.3")
    monkeypatch.setattr(torch._C, "_cuda_getCurrentRawStream", lambda index: 77, raising=False)
    monkeypatch.setattr(torch.cuda, "ExternalStream", lambda *named: named)
    return types.SimpleNamespace(ones=lambda count: torch.ones(count).as_subclass(Tensor), kept=kept)


def test_pytorchs_tensors_run_on_its_current_stream(gpu, rocm_torch):
    x, y = rocm_torch.ones(8), ramp("hip:1")
    scale[1, 32](2.0, x, y)
    assert gpu.calls[-3:] == [("order", 0, 77), ("launch", 77), ("order", 77, 0)] and rocm_torch.kept == [(77, 1)]
    assert (gpu.launches[-1].context, gpu.launches[-1].parameter(0)) == (101, x.data_ptr())


def test_the_disk_cache_keeps_the_code_object(gpu, monkeypatch, tmp_path):
    def launch_everywhere():
        for index in range(2):
            ruda.kernel(scale.__wrapped__)[1, 32](2.0, ramp(f"hip:{index}"), ramp(f"hip:{index}"))
        return [launch.image for launch in gpu.launches[-2:]]

    monkeypatch.setenv("RUDA_CACHE_DIR", str(tmp_path))
    images = launch_everywhere()
    monkeypatch.delattr(compiler, "prove")
    monkeypatch.delattr(hiprtc.Hiprtc, "compile")
    assert launch_everywhere() == images
    assert sorted(path.name for path in tmp_path.iterdir() if path.is_dir()) == ["hip-gfx1100", "hip-gfx942"]


def test_the_doctor_tries_each_gpu(gpu, capsys):
    def run(launch):
        if launch.context != 101:
            np.ctypeslib.as_array((ctypes.c_int32 * 100).from_address(launch.parameter(0)))[:] = np.arange(100) ** 2

    gpu.on_launch = run
    assert commands.main(["doctor", "--json"]) == 1
    record = json.loads(capsys.readouterr().out)
    found = {one["name"]: one for part in ("compilers", "drivers", "devices") for one in record[part]}
    assert (found["AMD"]["hip"], found["AMD"]["gpus"], found["hiprtc"]["status"]) == ("6.3", 3, "ok")
    assert (found["hip:0"]["arch"], found["hip:2"]["arch"]) == ("gfx942", "gfx90a")
    assert "wrong result" in found["hip:1"]["problem"]


def test_an_old_runtime_is_refused(gpu, monkeypatch):
    monkeypatch.setattr(gpu, "version", 60140091)
    with pytest.raises(ruda.DeviceError, match=r"HIP 6\.1 is too old\nInstall ROCm 6\.3"):
        driver._started.__wrapped__()


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_gets_a_clear_error():
    client = ruda.ComputeClient("hip")
    if not (child := os.fork()):
        try:
            client.empty(1)
        except ruda.DeviceError as error:
            os._exit("spawn" not in str(error))
        finally:
            os._exit(1)
    assert os.waitpid(child, 0)[1] == 0


def test_a_library_with_a_runtime_of_its_own_is_refused(gpu, tmp_path):
    x = ramp("hip:2")
    second = ctypes.CDLL(shutil.copy(Path(os.environ["ROCM_PATH"], "lib/libamdhip64.so"), tmp_path))
    try:
        with pytest.raises(ruda.Error, match=rf"(?s)more than one HIP runtime.*{tmp_path}.*LD_LIBRARY_PATH"):
            scale[1, 32](2.0, Exported(x), x)
    finally:
        sys.modules["_ctypes"].dlclose(second._handle)

import os
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

import ruda
from ruda.runtime import devices, environment
from ruda.runtime.cuda import nvrtc


def test_importing_ruda_loads_no_compiler_and_no_driver():
    script = "import sys, ruda; print(*{'xdsl', 'llvmlite', 'cuda', 'ml_dtypes', 'torch'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout == "\n"


def test_every_public_name_resolves():
    assert set(ruda.language.__all__) <= set(ruda.__all__)
    assert all(getattr(ruda, name) is not None for name in ruda.__all__)
    assert ruda.f8e4m3.__name__ == "float8_e4m3fn"
    assert not hasattr(ruda, "f128")


@pytest.mark.parametrize("name", ["gpu", "cuda:", "cuda:-1", "cuda:x", "CPU", 0])
def test_a_wrong_device_name(name, monkeypatch):
    with pytest.raises(ruda.ConfigError, match="cpu, cuda"):
        ruda.ComputeClient(name)
    monkeypatch.setenv("RUDA_DEVICE", str(name))
    with pytest.raises(ruda.ConfigError, match="RUDA_DEVICE"):
        ruda.ComputeClient()


@pytest.mark.parametrize(
    "compiler, version, expected",
    [
        *[("", "", ("cuda", None)), ("nvrtc", "8.0", ("cuda", None)), ("ptx", "8.0", ("ptx", "8.0"))],
        *[("nvcc", "", None), ("PTX", "8.0", None), ("ptx", "", None), ("ptx", "8", None), ("ptx", "8.0.1", None)],
    ],
)
def test_the_choice_of_cuda_compiler(compiler, version, expected, monkeypatch):
    monkeypatch.setenv("RUDA_CUDA_COMPILER", compiler)
    monkeypatch.setenv("RUDA_PTX_VERSION", version)
    if expected:
        assert environment.cuda_compiler() == expected
    else:
        with pytest.raises(ruda.ConfigError, match="RUDA_CUDA_COMPILER"):
            environment.cuda_compiler()


def test_a_missing_gpu_is_an_error_with_a_remedy():
    script = "import ruda; ruda.ComputeClient('cuda')"
    variables = os.environ | {"CUDA_VISIBLE_DEVICES": "", "RUDA_CUDA_COMPILER": ""}
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, env=variables)
    assert "ruda.DeviceError" in done.stderr and "RUDA_DEVICE=cpu" in done.stderr


def test_a_driver_without_the_cuda_extra_earns_a_warning(monkeypatch):
    monkeypatch.setattr(devices, "has_nvidia_driver", lambda: True)
    monkeypatch.setattr(devices, "_has_cuda_extra", lambda: False)
    with pytest.warns(UserWarning, match=r"ruda\[cuda\]"):
        assert devices._best.__wrapped__().name == "cpu"


@pytest.fixture
def wheel(monkeypatch):
    monkeypatch.delenv("CUDA_PATH", raising=False)
    try:
        return nvrtc.library()
    except ruda.DeviceError:
        pytest.skip("NVRTC is not installed")


def test_nvrtc_needs_no_gpu(wheel):
    source = 'extern "C" __global__ void k() {}'
    assert wheel.compile(source, "sm_90a", fast_math=False).startswith(b"\x7fELF")
    with pytest.raises(ruda.ConfigError, match="RUDA_CUDA_COMPILER=ptx"):
        wheel.compile(source, "sm_10", fast_math=False)
    with pytest.raises(ruda.CompileError):
        wheel.compile("nonsense", "sm_90", fast_math=False)


def test_cuda_path_is_used_with_no_fallback(wheel, monkeypatch, tmp_path):
    monkeypatch.setenv("CUDA_PATH", str(tmp_path))
    with pytest.raises(ruda.ConfigError, match="CUDA_PATH"):
        nvrtc.library()
    (tmp_path / "lib64").symlink_to(wheel.path.parent)
    assert nvrtc.library() is not wheel and nvrtc.library().version == wheel.version


def test_the_documented_table_of_devices_is_that_of_their_capabilities():
    tool = runpy.run_path(str(Path(__file__).parents[2] / "tools" / "list_devices.py"))
    assert tool["PAGE"].read_text().endswith(tool["table"]()), "run tools/list_devices.py"

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from toolchains import rocm_tools

pytestmark = pytest.mark.skipif(sys.platform != "linux" or not shutil.which("cc"), reason="a mock needs Linux and cc")


def run_on_mock(kind, name):
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "-p",
        "no:cacheprovider",
        Path(__file__).with_name("mock_gpu") / name,
    ]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"MOCK_GPU": kind})
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("name", ["cases.py", "ordering.py", "repeats.py", "externs.py"])
def test_the_cuda_device_on_a_mock_driver(name):
    pytest.importorskip("cuda.bindings")
    run_on_mock("cuda", name)


@pytest.mark.parametrize("name", ["amd.py", "ordering.py"])
def test_the_hip_device_on_a_mock_runtime(name):
    rocm_tools.require()
    if not os.environ.get("CI"):
        pytest.importorskip("hip")
    run_on_mock("hip", name)

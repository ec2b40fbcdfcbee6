import shutil
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.skipif(sys.platform != "linux" or not shutil.which("cc"), reason="the mock driver needs Linux and cc")
@pytest.mark.parametrize("name", ["cases.py", "ordering.py", "repeats.py"])
def test_the_cuda_device_on_a_mock_driver(name):
    pytest.importorskip("cuda.bindings")
    cases = Path(__file__).with_name("mock_gpu") / name
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", cases]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr

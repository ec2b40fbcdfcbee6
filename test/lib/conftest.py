"""Runs the libraries' tests on each device, by making it the default one. `-k cpu` or `-k cuda-ptx` picks one.

`cpu` and real GPUs run every case. A slow device runs each test's first case and a sample of the rest, unless
RUDA_EVERY_TEST is set, and none that is marked `large`. The mark `only("cpu", "cuda")` names a test's devices.
"""

import functools
import os
import zlib

import emulator  # noqa: F401  (it adds its devices)
import portable
import pytest
from real_devices import REAL, why_absent

import ruda
from ruda.driver import plans

DEVICES = REAL | {"emulated-sm_90a": {"RUDA_DEVICE": "emulator:90"}}
ONE_IN = 12


def pytest_configure(config):
    config.addinivalue_line("markers", "large: too much work for an interpreter or a software adapter")
    config.addinivalue_line("markers", "only(*kinds): the devices that run it")


@functools.cache
def is_slow(device):
    name = DEVICES[device]["RUDA_DEVICE"]
    if device in portable.KINDS:
        return bool(why_absent(name)) or ruda.ComputeClient(name).capabilities.model.startswith("llvmpipe")
    return device.startswith(("sim", "emulated"))


def pytest_collection_modifyitems(items):
    started = set()

    def is_wanted(item):
        if item.path.parent.name != "lib":
            return True
        device = item.callspec.params["device"]
        if only := item.get_closest_marker("only"):
            return device.startswith(only.args)
        if not is_slow(device):
            return True
        if item.get_closest_marker("large"):
            return False
        is_first = (item.function, device) not in started
        started.add((item.function, device))
        return is_first or zlib.crc32(item.name.encode()) % ONE_IN == 0 or bool(os.environ.get("RUDA_EVERY_TEST"))

    items[:] = filter(is_wanted, items)


@pytest.fixture(autouse=True, params=DEVICES)
def device(request, monkeypatch):
    for variable, value in DEVICES[request.param].items():
        monkeypatch.setenv(variable, value)
    if request.param != "sim":
        # These tests are of the libraries, and test/exec has verified the passes.
        monkeypatch.delenv("RUDA_VERIFY", raising=False)
    if reason := why_absent(os.environ["RUDA_DEVICE"]):
        (pytest.fail if os.environ.get("CI") and request.param in portable.KINDS else pytest.skip)(reason)
    # Some tests replace a schedule, which a plan would not see.
    plans.forget()
    yield request.param
    ruda.sync()

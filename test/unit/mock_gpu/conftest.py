"""MOCK_GPU=hip puts the mock of HIP in place of that of CUDA."""

import gc
import importlib
import os

import pytest

import ruda


@pytest.fixture(scope="session")
def installed_driver(tmp_path_factory):
    mock = importlib.import_module(f"mock_{os.environ.get('MOCK_GPU', 'cuda')}")
    return mock.install(tmp_path_factory.mktemp("driver"))


@pytest.fixture
def cuda_only(gpu):
    if gpu.kind != "cuda":
        pytest.skip("it needs what only CUDA has")


@pytest.fixture
def gpu(installed_driver, monkeypatch):
    for name in "RUDA_DEVICE", "RUDA_CUDA_COMPILER", "RUDA_PTX_VERSION":
        monkeypatch.delenv(name, raising=False)
    gc.collect()
    ruda.sync()
    installed_driver.reset()
    yield installed_driver
    installed_driver.busy = False
    ruda.sync()
    assert not installed_driver.faults and not installed_driver.last_error

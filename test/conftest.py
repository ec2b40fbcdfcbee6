import gc
import os

import pytest

# Verify the IR after every pass, and keep the compiler's own tracebacks.
os.environ.setdefault("RUDA_VERIFY", "1")
# Every test compiles for itself, and none leaves anything in the user's cache.
os.environ["RUDA_CACHE_DIR"] = os.devnull


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="run the part of the tests that `make test` does")
    parser.addoption(
        "--assemble",
        action="store_true",
        help="also compile the kernels that run on cpu to PTX or CUDA C++, and assemble those with ptxas or NVRTC;"
        " have mlir-opt verify a sample; and put the shim's HIP through hiprtc",
    )
    parser.addoption(
        "--no-verify", action="store_true", help="skip verifying the IR, which halves a tile's compile time"
    )


def pytest_configure(config):
    if config.getoption("--no-verify"):
        del os.environ["RUDA_VERIFY"]
    # Tests launch one kernel with many types and functions on purpose.
    config.addinivalue_line("filterwarnings", "ignore:.*has been recompiled:UserWarning")


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(config, items):
    yield
    if config.getoption("--quick"):
        import quick

        items[:] = quick.keep(items)


def pytest_collection_finish():
    # The modules and the tests live until the end, and are most of what a full collection would walk.
    gc.collect()
    gc.freeze()
    gc.set_threshold(100_000, 20, 50)


@pytest.fixture
def sampled_verification(request, monkeypatch):
    """Most tests verify only after each list of passes, which halves their compile time."""
    import sampling

    from ruda.driver import compiler

    if "RUDA_VERIFY" not in os.environ or sampling.is_turn(request.node.name, 8):
        return
    run_pass, run_passes = compiler.run_pass, compiler.run_passes

    def run_and_verify(module, *arguments, **options):
        run_passes(module, *arguments, **options)
        compiler.verify(module)

    monkeypatch.setattr(compiler, "run_pass", lambda module, step, checked: run_pass(module, step, False))
    monkeypatch.setattr(compiler, "run_passes", run_and_verify)


@pytest.fixture
def client(device):
    import ruda

    return ruda.ComputeClient()


@pytest.fixture
def torch():
    return pytest.importorskip("torch", reason="PyTorch is not installed")


@pytest.fixture
def place(device, torch):
    """PyTorch's name for the device."""
    if not device.startswith(("cuda", "hip")):
        return "cpu"
    if not torch.cuda.is_available() or bool(torch.version.hip) != (device == "hip"):
        pytest.skip("this PyTorch is not built for the device")
    return "cuda"

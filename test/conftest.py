import gc
import os

# Verify the IR after every pass, and keep the compiler's own tracebacks.
os.environ.setdefault("RUDA_VERIFY", "1")
# Every test compiles for itself, and none leaves anything in the user's cache.
os.environ["RUDA_CACHE_DIR"] = os.devnull


def pytest_addoption(parser):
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


def pytest_collection_finish():
    # The modules and the tests live until the end, and are most of what a full collection would walk.
    gc.collect()
    gc.freeze()
    gc.set_threshold(20_000)

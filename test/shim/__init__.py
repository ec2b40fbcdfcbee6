"""Runs generated HIP and CUDA C++ on the CPU, as the devices `shim:942`, `shim:1100` and `shim:90`.

g++ compiles a kernel's text against a header that gives the GPU's builtins a meaning, and each thread is a fibre.
As a pytest plugin it runs any tests on one of them, and importing it does the same for a script:

    RUDA_DEVICE=shim:942 PYTHONPATH=test pytest -p shim ...
"""

from ruda.runtime import devices

from .device import TARGETS, Fault, Shim

__all__ = ["TARGETS", "Fault"]

devices.KINDS["shim"] = Shim

"""Compiles and launches hand-written CUDA C++, with no help from Ruda."""

import ctypes
from functools import cache
from pathlib import Path

from cuda.bindings import driver, nvrtc


def _checked(returned):
    status, *results = returned
    if int(status):
        raise RuntimeError(f"CUDA reported {status!r}")
    return results[0] if results else None


def cubin(source, arch):
    program = _checked(nvrtc.nvrtcCreateProgram(source.encode(), b"twin.cu", 0, [], []))
    _checked(nvrtc.nvrtcCompileProgram(program, 1, [f"--gpu-architecture={arch}".encode()]))
    image = bytes(_checked(nvrtc.nvrtcGetCUBINSize(program)))
    _checked(nvrtc.nvrtcGetCUBIN(program, image))
    _checked(nvrtc.nvrtcDestroyProgram(program))
    return image


def load(image, name):
    return _checked(driver.cuModuleGetFunction(_checked(driver.cuModuleLoadData(image)), name.encode()))


@cache
def _image(arch):
    return cubin(Path(__file__).with_name("twins.cu").read_text(), arch)


def launcher(name, arch, grid, block, *arguments, image=None):
    """What launches a kernel of `twins.cu`, or of `image`, on the default stream, with PyTorch tensors and ints."""
    function = load(image or _image(arch), name)
    values = tuple(a if isinstance(a, int) else a.data_ptr() for a in arguments)
    types = tuple(ctypes.c_int if isinstance(a, int) else ctypes.c_void_p for a in arguments)
    geometry = (*grid, 1, 1)[:3] + (*block, 1, 1)[:3]
    return lambda: _checked(driver.cuLaunchKernel(function, *geometry, 0, 0, (values, types), 0))

"""The devices that users have, each as the variables that make it the default one."""

import functools
import os

import ruda

PTX_VERSION = os.environ.get("RUDA_PTX_VERSION") or "8.0"
REAL = {
    "cpu": {"RUDA_DEVICE": "cpu"},
    "sim": {"RUDA_DEVICE": "sim"},
    "cuda-nvrtc": {"RUDA_DEVICE": "cuda", "RUDA_CUDA_COMPILER": "nvrtc"},
    "cuda-ptx": {"RUDA_DEVICE": "cuda", "RUDA_CUDA_COMPILER": "ptx", "RUDA_PTX_VERSION": PTX_VERSION},
    "hip": {"RUDA_DEVICE": "hip"},
    "vulkan": {"RUDA_DEVICE": "vulkan"},
    "wgpu": {"RUDA_DEVICE": "wgpu"},
}


@functools.cache
def why_absent(name):
    try:
        ruda.ComputeClient(name)
    except ruda.DeviceError as error:
        return str(error).splitlines()[0]
    return None

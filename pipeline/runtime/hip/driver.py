"""Starts AMD's runtime through hip-python, and turns its results into errors."""

import ctypes
import importlib
import os
from functools import cache
from typing import Any

from ...core.errors import DeviceError
from . import libraries

_USE_CPU = "or set RUDA_DEVICE=cpu"
_USE_SPAWN = 'HIP does not survive a fork. Start workers with the "spawn" method, or use the cpu device in them.'
_LOST = "HIP cannot be used again in this process. Look for an access under ruda.unsafe(check_bounds=False)."
_FIND_GPU = f"Check rocminfo and HIP_VISIBLE_DEVICES, and that you are in the group render, {_USE_CPU}."
_OTHER_ARCH = "Unset HSA_OVERRIDE_GFX_VERSION, or point ROCM_PATH at the ROCm that the runtime came from."

_REMEDIES = {
    "hipErrorNoDevice": _FIND_GPU,
    "hipErrorInvalidDevice": _FIND_GPU,
    "hipErrorInsufficientDriver": "Update the amdgpu kernel driver, or use a ROCm that matches it.",
    "hipErrorOutOfMemory": "Free some tensors (PyTorch keeps memory until torch.cuda.empty_cache()), or use less.",
    "hipErrorNoBinaryForGpu": _OTHER_ARCH,
    "hipErrorInvalidImage": _OTHER_ARCH,
    "hipErrorLaunchOutOfResources": "Use fewer threads in a block.",
    "hipErrorIllegalAddress": _LOST,
    "hipErrorLaunchFailure": _LOST,
    "hipErrorStreamCaptureUnsupported": "Launch the kernel once before capturing it, and read nothing meanwhile.",
}

_OLDEST = (6, 3)


@cache
def _started() -> tuple[Any, int]:
    try:
        hip = importlib.import_module("hip").hip
    except (ImportError, AttributeError):
        raise DeviceError("HIP needs the hip-python package", remedy=f"Install ruda[hip], {_USE_CPU}.") from None
    try:
        status, number = hip.hipRuntimeGetVersion()
    except (RuntimeError, OSError) as error:
        remedy = f"Install ROCm, set ROCM_PATH to its folder and add $ROCM_PATH/lib to LD_LIBRARY_PATH, {_USE_CPU}."
        reason = str(error).rpartition("': b")[2].strip("'\"")
        raise DeviceError(f"the HIP runtime cannot be loaded: {reason}", remedy=remedy) from None
    if not status and (found := _version(number)) < _OLDEST:
        remedy = "Install ROCm {}.{} or later, {}.".format(*_OLDEST, _USE_CPU)
        raise DeviceError("HIP {}.{} is too old".format(*found), remedy=remedy)
    if status := hip.hipInit(0)[0]:
        raise _error(hip, status, "start")
    return hip, os.getpid()


def api() -> Any:
    """`hip.hip`, ready for use."""
    hip, process = _started()
    if process != os.getpid():
        raise forked()
    return hip


def library() -> ctypes.CDLL:
    """The runtime that hip-python has loaded, for the calls that it wraps badly."""
    api()
    return ctypes.CDLL(str(libraries.runtime()))


def forked() -> DeviceError:
    return DeviceError("HIP was started before this process was forked, so it cannot be used here", remedy=_USE_SPAWN)


def _error(hip: Any, status: int, doing: str) -> DeviceError:
    # The runtime keeps each thread's last error, and PyTorch would take this one for its own.
    hip.hipGetLastError()
    name = next((error.name for error in hip.hipError_t if error == status), f"error {int(status)}")
    return DeviceError(f"HIP could not {doing}: {name}", remedy=_REMEDIES.get(name, "Check the GPU with rocminfo."))


def checked(result: tuple[Any, ...], doing: str) -> Any:
    """The value in a call's result, if it has one."""
    if result[0]:
        raise _error(api(), result[0], doing)
    return result[1] if len(result) > 1 else None


def _version(number: int) -> tuple[int, int]:
    return number // 10_000_000, number // 100_000 % 100


def version() -> tuple[int, int]:
    return _version(checked(api().hipRuntimeGetVersion(), "give its version"))


def gpu_count() -> int:
    return int(checked(api().hipGetDeviceCount(), "count its devices"))

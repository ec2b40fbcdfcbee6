"""Starts NVIDIA's driver through cuda-python, and turns its results into errors."""

import ctypes
import os
from functools import cache
from typing import Any

from ...core.errors import DeviceError, Error

_USE_CPU = "or set RUDA_DEVICE=cpu"
_USE_SPAWN = 'CUDA does not survive a fork. Start workers with the "spawn" method, or use the cpu device in them.'
_LOST = "CUDA cannot be used again in this process. Look for an access under ruda.unsafe(check_bounds=False)."

_REMEDIES = {
    "CUDA_ERROR_NO_DEVICE": f"Check nvidia-smi and CUDA_VISIBLE_DEVICES, {_USE_CPU}.",
    # cuInit gives this in the child of a process in which another library had started CUDA.
    "CUDA_ERROR_NOT_INITIALIZED": _USE_SPAWN,
    "CUDA_ERROR_STUB_LIBRARY": f"Take the toolkit's stubs off the library path, {_USE_CPU}.",
    "CUDA_ERROR_SYSTEM_DRIVER_MISMATCH": "Restart the machine, so that its kernel module matches the driver.",
    "CUDA_ERROR_OUT_OF_MEMORY": "Free some tensors (PyTorch keeps memory until torch.cuda.empty_cache()), or use less.",
    "CUDA_ERROR_UNSUPPORTED_PTX_VERSION": "Lower RUDA_PTX_VERSION, or update the NVIDIA driver.",
    "CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES": "Use fewer threads in a block.",
    "CUDA_ERROR_ILLEGAL_ADDRESS": _LOST,
    "CUDA_ERROR_MISALIGNED_ADDRESS": _LOST,
    "CUDA_ERROR_LAUNCH_FAILED": _LOST,
    "CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED": "Launch the kernel once before capturing it, and read nothing meanwhile.",
}


@cache
def _started() -> tuple[Any, int]:
    try:
        from cuda.bindings import driver
    except ImportError:
        raise DeviceError("CUDA needs the cuda-bindings package", remedy=f"Install ruda[cuda], {_USE_CPU}.") from None
    try:
        started = driver.cuInit(0)
    except (RuntimeError, OSError):
        raise DeviceError("there is no NVIDIA driver on this machine", remedy=f"Install one, {_USE_CPU}.") from None
    checked(started, "start")
    return driver, os.getpid()


def api() -> Any:
    """`cuda.bindings.driver`, ready for use."""
    driver, process = _started()
    if process != os.getpid():
        raise forked()
    return driver


def forked() -> DeviceError:
    return DeviceError("CUDA was started before this process was forked, so it cannot be used here", remedy=_USE_SPAWN)


def checked(result: tuple[Any, ...], doing: str) -> Any:
    """The value in a driver call's result, if it has one."""
    if result[0]:
        name = result[0].name
        raise DeviceError(
            f"CUDA could not {doing}: {name}", remedy=_REMEDIES.get(name, "Check the GPU with nvidia-smi.")
        )
    return result[1] if len(result) > 1 else None


def bare(name: str, since: int, may_wait: bool) -> Any:
    """A function as that version of CUDA has it, which takes C values and gives a status as an int.

    cuda-python converts each argument and result anew, and so takes twice as long to call it. One that never waits
    keeps the GIL.
    """
    address = checked(api().cuGetProcAddress(name.encode(), since, 0), f"find {name}")
    if not address:
        raise DeviceError(f"the NVIDIA driver has no {name}", remedy="Update the driver.")
    return (ctypes.CFUNCTYPE if may_wait else ctypes.PYFUNCTYPE)(ctypes.c_int)(int(address))


def version() -> tuple[int, int]:
    """The newest CUDA that it supports."""
    number = checked(api().cuDriverGetVersion(), "give its version")
    return number // 1000, number % 1000 // 10


def gpu_count() -> int:
    return int(checked(api().cuDeviceGetCount(), "count its devices"))


def has_gpu() -> bool:
    try:
        return gpu_count() > 0
    except Error:
        return False


def device_at(address: int) -> int:
    driver = api()
    attribute = driver.CUpointer_attribute.CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL
    return int(
        checked(driver.cuPointerGetAttribute(attribute, address), f"find the device of the address {address:#x}")
    )

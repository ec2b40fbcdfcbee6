"""Finds the Vulkan loader, starts it, and turns its results into errors."""

import contextlib
import ctypes
import os
import sys
from collections.abc import Sequence
from functools import cache
from typing import Any

from ...core.errors import DeviceError
from .structures import TYPES, new

VERSION = 1 << 22 | 3 << 12
"""Vulkan 1.3"""

INSTALL_DRIVER = (
    "Install the GPU maker's Vulkan driver (on Debian: mesa-vulkan-drivers or nvidia-vulkan-icd), or conda-forge's "
    "mesa-lavapipe to run on the CPU. If VK_DRIVER_FILES is set, it must name that driver's JSON file."
)
TIMEOUT, OUT_OF_MEMORY = 2, (-1, -2)
_FREE = "Free some tensors, or use less."
_ERRORS = {
    -1: ("OUT_OF_HOST_MEMORY", _FREE),
    -2: ("OUT_OF_DEVICE_MEMORY", _FREE),
    -3: ("INITIALIZATION_FAILED", INSTALL_DRIVER),
    -4: (
        "DEVICE_LOST",
        "Vulkan cannot be used again in this process. Look for an access under ruda.unsafe(check_bounds=False), or a "
        "kernel that runs for longer than the driver allows.",
    ),
    -6: ("LAYER_NOT_PRESENT", "Unset VK_INSTANCE_LAYERS, or install the layers that it names."),
    -9: ("INCOMPATIBLE_DRIVER", INSTALL_DRIVER),
    -13: ("UNKNOWN", "The driver's compiler may have failed. Update the driver, or report this with `ruda doctor`."),
}

_LIBRARIES = {"win32": "vulkan-1.dll", "darwin": "libvulkan.1.dylib"}
_CODES: dict[str, Any] = {
    "P": ctypes.c_void_p,
    "Q": ctypes.c_uint64,
    "I": ctypes.c_uint32,
    "R": ctypes.c_int32,
    "-": None,
}

SIGNATURES = dict(
    entry.split("=")
    for entry in """
    CreateInstance=RPPP EnumerateInstanceExtensionProperties=RPPP EnumeratePhysicalDevices=RPPP
    EnumerateDeviceExtensionProperties=RPPPP GetPhysicalDeviceProperties=-PP GetPhysicalDeviceProperties2=-PP
    GetPhysicalDeviceFeatures2=-PP GetPhysicalDeviceMemoryProperties=-PP GetPhysicalDeviceQueueFamilyProperties=-PPP
    GetPhysicalDeviceCooperativeMatrixPropertiesKHR=RPPP CreateDevice=RPPPP GetDeviceQueue=-PIIP
    CreateBuffer=RPPPP DestroyBuffer=-PQP GetBufferMemoryRequirements=-PQP AllocateMemory=RPPPP FreeMemory=-PQP
    BindBufferMemory=RPQQQ MapMemory=RPQQQIP GetBufferDeviceAddress=QPP
    CreateShaderModule=RPPPP DestroyShaderModule=-PQP CreatePipelineLayout=RPPPP CreateComputePipelines=RPQIPPP
    DestroyPipeline=-PQP CreateCommandPool=RPPPP AllocateCommandBuffers=RPPP FreeCommandBuffers=-PQIP
    BeginCommandBuffer=RPP EndCommandBuffer=RP CmdBindPipeline=-PIQ CmdPushConstants=-PQIIIP CmdDispatch=-PIII
    CmdPipelineBarrier=-PIIIIPIPIP CmdCopyBuffer=-PQQIP CmdFillBuffer=-PQQQI CmdUpdateBuffer=-PQQQP
    CmdExecuteCommands=-PIP CreateSemaphore=RPPPP GetSemaphoreCounterValue=RPQP WaitSemaphores=RPPQ QueueSubmit=RPIPQ
    """.split()  # noqa: SIM905
)
"""The result, then the parameters: a pointer, a u64 or a handle of that size, a u32, or a `VkResult`."""


class Functions:
    """Those of an instance or of a device, by their names less `vk`."""

    def __init__(self, finder: Any, handle: int | None) -> None:
        self._find = ctypes.cast(finder, ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p, ctypes.c_char_p))
        self.handle = handle

    def __getattr__(self, name: str) -> Any:
        if name not in SIGNATURES:
            raise AttributeError(name)
        if not (address := self._find(self.handle, f"vk{name}".encode())):
            raise DeviceError(f"Vulkan has no function vk{name}", remedy="Update the Vulkan loader and the driver.")
        setattr(self, name, function := ctypes.CFUNCTYPE(*(_CODES[code] for code in SIGNATURES[name]))(address))
        return function

    def of_device(self, device: int) -> "Functions":
        return Functions(self._find(self.handle, b"vkGetDeviceProcAddr"), device)


def checked(result: int | None, doing: str) -> None:
    if result is not None and result < 0:
        name, remedy = _ERRORS.get(result, (str(result), "Update the driver, or report this with `ruda doctor`."))
        raise DeviceError(f"Vulkan could not {doing}: VK_ERROR_{name}", remedy=remedy)


def listed(function: Any, element: Any, *arguments: Any) -> list[Any]:
    """From a function that is called once for the count, and again for the elements."""
    count, doing = ctypes.c_uint32(), "describe its adapters"
    checked(function(*arguments, ctypes.byref(count), None), doing)
    elements = (element * count.value)(*(element() for _ in range(count.value)))
    checked(function(*arguments, ctypes.byref(count), elements), doing)
    return list(elements[: count.value])


def extensions_of(function: Any, *arguments: Any) -> set[str]:
    return {found.extensionName.decode() for found in listed(function, TYPES["ExtensionProperties"], *arguments, None)}


def enabling(extensions: Sequence[str]) -> dict[str, Any]:
    names = (ctypes.c_char_p * len(extensions))(*(name.encode() for name in extensions))
    return {"enabledExtensionCount": len(extensions), "ppEnabledExtensionNames": names}


def library() -> ctypes.CDLL:
    name = _LIBRARIES.get(sys.platform, "libvulkan.so.1")
    # A conda environment's libraries are not on the system's path.
    for path in (name, os.path.join(sys.prefix, "lib", name)):
        with contextlib.suppress(OSError):
            return ctypes.CDLL(path)
    remedy = "Install Debian's libvulkan1 or conda-forge's libvulkan-loader, or use another device."
    raise DeviceError(f"there is no Vulkan loader ({name}) on this machine", remedy=remedy)


@cache
def _started() -> tuple[Functions, int]:
    finder = library().vkGetInstanceProcAddr
    first, handle = Functions(finder, None), ctypes.c_void_p()
    # Drivers that translate to another API, as on macOS, are listed only on request.
    extensions = sorted(extensions_of(first.EnumerateInstanceExtensionProperties) & {"VK_KHR_portability_enumeration"})
    application = new("ApplicationInfo", pEngineName=ctypes.create_string_buffer(b"Ruda"), apiVersion=VERSION)
    info = new("InstanceCreateInfo", flags=len(extensions), pApplicationInfo=application, **enabling(extensions))
    checked(first.CreateInstance(ctypes.byref(info), None, ctypes.byref(handle)), "find a driver")
    return Functions(finder, handle.value), os.getpid()


def instance() -> Functions:
    functions, process = _started()
    if process != os.getpid():
        raise forked()
    return functions


def forked() -> DeviceError:
    return DeviceError(
        "Vulkan was started before this process was forked, so it cannot be used here",
        remedy='Vulkan does not survive a fork. Start workers with the "spawn" method, or use the cpu device in them.',
    )

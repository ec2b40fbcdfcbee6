"""wgpu-py, with the calls of wgpu-native that it does not offer. Its version is pinned for their sake."""

import contextlib
import ctypes
from collections.abc import Iterator
from typing import Any

from ...core.errors import DeviceError

try:
    import wgpu as wgpu
    from wgpu.backends.wgpu_native import _api as api
    from wgpu.backends.wgpu_native.extras import set_instance_extras
except ImportError as error:
    raise DeviceError(f"the wgpu device needs wgpu-py: {error}", remedy="Run: pip install 'ruda[wgpu]'") from None

INSTALL_DRIVER = "Install your GPU's Vulkan driver, or Mesa's lavapipe to run on the CPU."

_BACKENDS = "Vulkan", "Metal", "D3D12"
"""With no driver for these, wgpu would take OpenGL, whose compute shaders do far less."""

_RANKS = "DiscreteGPU", "IntegratedGPU", "Unknown", "CPU"


def adapters() -> list[Any]:
    """The fastest kinds first."""
    # Even to list OpenGL loads Mesa globally, with a z3 of its own that crashes ours. A program that has started wgpu
    # has made this choice itself.
    with contextlib.suppress(RuntimeError):
        set_instance_extras(backends=["Primary"])
    found = [one for one in wgpu.gpu.enumerate_adapters_sync() if one.info["backend_type"] in _BACKENDS]
    return sorted(found, key=lambda one: _RANKS.index(kind) if (kind := one.info["adapter_type"]) in _RANKS else 2)


@contextlib.contextmanager
def doing(what: str, remedy: str = "Run `ruda doctor`, and report this if it finds nothing.") -> Iterator[None]:
    try:
        yield
    except wgpu.GPUError as error:
        if "device is lost" in str(error):
            remedy = "It cannot be used again in this process. If a compile failed first, report it with `ruda doctor`."
            raise DeviceError("wgpu has lost the device, as it does when the driver fails", remedy=remedy) from None
        raise DeviceError(f"wgpu could not {what}: {error}", remedy=remedy) from None


def trusted_module(device: Any, text: str) -> Any:
    """Without wgpu's clamps on indexes and counters on loops, since Ruda's own checks are in the text."""
    source = api.new_struct_p("WGPUShaderSourceWGSL *", code=api.to_c_string_view(text))
    source.chain.sType = api.lib.WGPUSType_ShaderSourceWGSL
    chained = api.ffi.cast("WGPUChainedStruct *", source)
    described = api.new_struct_p("WGPUShaderModuleDescriptor *", nextInChain=chained, label=api.to_c_string_view(""))
    return api.GPUShaderModule("", api.libf.wgpuDeviceCreateShaderModuleTrusted(device._internal, described, 0), device)


def wait(device: Any) -> None:
    """Until all that was submitted has ended."""
    api.libf.wgpuDevicePoll(device._internal, True, api.ffi.NULL)


def _raise_mark(_status: int, _message: Any, mark: Any, number: Any, cast: Any = api.ffi.cast) -> None:
    cast("size_t *", mark)[0] = int(cast("size_t", number))


_RAISE_MARK = api.ffi.callback("void(WGPUQueueWorkDoneStatus, WGPUStringView, void *, void *)", _raise_mark)


class Progress:
    """How many of a device's submissions have ended. wgpu's own poll says that all have, even while they run."""

    def __init__(self, device: Any) -> None:
        self._device, self._ended, self._asked = device, api.ffi.new("size_t *"), 0
        # wgpu may call back as the interpreter exits, so these are never freed.
        ctypes.pythonapi.Py_IncRef(ctypes.py_object((self._ended, _RAISE_MARK)))

    def has_reached(self, submitted: int) -> bool:
        """`submitted` counts all so far."""
        if submitted > self._asked:
            self._asked, mode = submitted, api.lib.WGPUCallbackMode_AllowProcessEvents
            data = {"userdata1": self._ended, "userdata2": api.ffi.cast("void *", submitted)}
            info = api.new_struct("WGPUQueueWorkDoneCallbackInfo", mode=mode, callback=_RAISE_MARK, **data)
            api.libf.wgpuQueueOnSubmittedWorkDone(self._device.queue._internal, info)
        api.libf.wgpuDevicePoll(self._device._internal, False, api.ffi.NULL)
        return bool(self._ended[0] == submitted)

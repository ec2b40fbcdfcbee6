"""Finds devices by name, and opens each once."""

import atexit
import ctypes
import importlib
import importlib.util
import sys
import traceback
import warnings
from collections.abc import Callable
from functools import cache

from ..core.errors import ConfigError, Error
from . import environment, work
from .device import Device
from .locks import fork_safe_lock
from .registers import Register


def _built_in(module: str) -> Callable[[int], Device]:
    return lambda index: importlib.import_module(f".{module}", __package__).open_device(index)


KINDS = Register[Callable[[int], Device]]("device")
KINDS |= {kind: _built_in(kind) for kind in ("cpu", "cuda", "hip", "vulkan", "wgpu", "sim")}
"""How to open the device of each kind that has a given number."""

_OPEN: dict[tuple[str, int], Device] = {}
_DEFAULTS: dict[environment.Raw, Device] = {}
_LOCK = fork_safe_lock()


def numbered(kind: str, index: int) -> Device:
    if (kind, index) not in _OPEN:
        with _LOCK:
            if (kind, index) not in _OPEN:
                _OPEN[kind, index] = KINDS[kind](index)
    return _OPEN[kind, index]


def is_open(kind: str) -> bool:
    return any(kind == other for other, _ in list(_OPEN))


@cache
def shared(kind: str, index: int) -> Device:
    """The GPU that holds another library's array."""
    device = numbered(kind, index)
    if kind == "hip":
        # That library may have come with a runtime of its own since the device was opened.
        importlib.import_module(".hip.libraries", __package__).runtime()
    return device


def named(name: object, origin: str = "") -> Device:
    kind, colon, number = name.partition(":") if isinstance(name, str) else ("", "", "")
    if not KINDS.has(kind) or (colon and not number.isdecimal()):
        raise ConfigError(
            f"there is no device called {name!r}{origin}",
            remedy=f"Choose from: {', '.join(KINDS)}. A number picks one of several, as in cuda:1.",
        )
    return numbered(kind, int(number or 0))


def default() -> Device:
    """The device in RUDA_DEVICE, else a CUDA GPU, else the CPU."""
    raw = environment.raw_device()
    if raw not in _DEFAULTS:
        _DEFAULTS[raw] = named(environment.text(raw), " (from RUDA_DEVICE)") if raw else _best()
    return _DEFAULTS[raw]


@cache
def _best() -> Device:
    if has_nvidia_driver():
        if not _has_cuda_extra():
            message = "this machine has an NVIDIA driver, but Ruda uses the CPU: install ruda[cuda] to use the GPU"
            warnings.warn(message, stacklevel=2)
        elif importlib.import_module(".cuda.driver", __package__).has_gpu():
            return numbered("cuda", 0)
    return numbered("cpu", 0)


def has_nvidia_driver() -> bool:
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    return True


def _has_cuda_extra() -> bool:
    try:
        return importlib.util.find_spec("cuda.bindings") is not None
    except ImportError:
        return False


def sync() -> None:
    """Wait for every launch on every device, and raise the first failure among them."""
    work.each_time(_sync_all)


def _sync_all() -> None:
    for device in list(_OPEN.values()):
        device.sync()


@atexit.register
def _report_at_exit() -> None:
    for device in list(_OPEN.values()):
        try:
            device.sync()
        except (Error, AssertionError, OverflowError, ValueError) as error:
            print(f"A launch on {device.name} failed, and nothing waited for it:", file=sys.stderr)
            traceback.print_exception(type(error), error, None)

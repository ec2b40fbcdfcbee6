"""What a test may ask of the default device. WebGPU and Vulkan adapters have less than the others."""

import copy
import re
from functools import partial

import pytest

import ruda
from ruda.runtime import devices

KINDS = ("vulkan", "wgpu")

WITHOUT = {
    "words": "workgroupMemoryExplicitLayout shaderInt8 shaderInt16 shaderInt64 shaderFloat16 shaderFloat64 "
    "storageBuffer8BitAccess storageBuffer16BitAccess shaderBufferInt64Atomics shaderSharedInt64Atomics "
    "workgroupMemoryExplicitLayout8BitAccess workgroupMemoryExplicitLayout16BitAccess shaderMaximalReconvergence",
    "halves": "shaderInt8 shaderFloat16 shaderBufferInt64Atomics shaderBufferFloat32AtomicAdd",
}
"""The features with which each `vulkan_NAME` device is not opened, so that it stands for a lesser adapter."""


def _open_lesser(name, index):
    from ruda.runtime import vulkan

    adapter = copy.copy(vulkan.adapters.numbered(index))
    adapter.facts = adapter.facts | dict.fromkeys(WITHOUT[name].split(), 0)
    return vulkan.Vulkan(index, adapter)


devices.KINDS |= {f"vulkan_{name}": partial(_open_lesser, name) for name in WITHOUT}

LEAST_WGPU = "wgpu-i64-f64-atomic64"
"""The browser's types, on an adapter that the whole suite can reach."""


def _open_least_wgpu(index):
    from ruda.runtime import wgpu

    device = wgpu.open_device(index)
    device.arch = LEAST_WGPU
    return device


devices.KINDS |= {"wgpu_words": _open_least_wgpu}


def can():
    return ruda.ComputeClient().capabilities


def is_portable():
    return can().device.startswith(KINDS)


def need(holds, what):
    if not holds:
        assert is_portable(), f"{can().device} lacks {what}"
        pytest.skip(f"{can().device} lacks {what}")


def is_ieee():
    return can().ieee_floats


def keeps_nan():
    """And infinities, and the sign of zero."""
    return is_ieee() or "ieee" in devices.default().target()[1].split("+")


def need_ieee():
    need(is_ieee(), "a promise of subnormals, infinities and NaN")


def warp_size():
    need(can().warp_size, "warps")
    return can().warp_size


def _has_less_shared_memory(found):
    return can().max_shared_bytes < int(found[1].replace(",", "")) <= 64 << 10


_LACKS = {
    r"has no f64": lambda found: ruda.f64 not in can().dtypes,
    r"has no atomics on (\w+)": lambda found: getattr(ruda, found[1]) not in can().atomics["exchange"],
    r"has no atomics of order '(\w+)'": lambda found: found[1] not in can().atomic_orders,
    r"has no warp operations": lambda found: not can().warp_size,
    r"a block of (\d+) threads is more": lambda found: can().max_threads < int(found[1]) <= 1024,
    r"shared memory to ([\d,]+) bytes": _has_less_shared_memory,
    r"needs? (?:at least )?([\d,]+) bytes of shared memory": _has_less_shared_memory,
}


def is_lacking(error):
    """An `UnsupportedError` excuses a test only if the device's capabilities agree with it."""
    problem = str(error).splitlines()[0]
    return is_portable() and any((found := re.search(text, problem)) and lacks(found) for text, lacks in _LACKS.items())


def skip_if_lacking(error):
    if is_lacking(error):
        pytest.skip(str(error).splitlines()[0])

"""What a test may ask of the default device. WebGPU and Vulkan adapters have less than the others."""

import re

import pytest

import ruda

KINDS = ("vulkan", "wgpu")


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


def skip_if_lacking(error):
    """An `UnsupportedError` excuses a test only if the device's capabilities agree with it."""
    problem = str(error).splitlines()[0]
    if is_portable() and any((found := re.search(text, problem)) and lacks(found) for text, lacks in _LACKS.items()):
        pytest.skip(problem)

"""DLPack capsules, in and out."""

import ctypes
from typing import Any

from ..core import dtypes
from ..core.dtypes import DType
from ..core.errors import LaunchError
from . import devices
from .device import Described, View
from .layout import array_at, layout_of
from .tracing import never_traced

_DEVICE_KINDS = {1: None, 2: "cuda", 3: None, 10: "hip", 11: None, 13: "cuda"}
"""kDLCPU, kDLCUDA, kDLCUDAHost, kDLROCM, kDLROCMHost and kDLCUDAManaged. None is the host."""

_DEFAULT_STREAMS = {"cuda": 1, "hip": 0}
_READ_ONLY, _COPIED, _PADDED = 1, 2, 4

_CODES: dict[DType, int] = {
    **{dtype: 0 if dtype.is_signed else 1 for dtype in dtypes.INTEGERS},
    **dict.fromkeys((dtypes.F16, dtypes.F32, dtypes.F64), 2),
    **{dtypes.BF16: 4, dtypes.C64: 5, dtypes.C128: 5, dtypes.BOOL: 6},
    **{dtypes.F8E4M3: 10, dtypes.F8E5M2: 12, dtypes.F8E8M0: 14, dtypes.F4E2M1: 17},
}
_DTYPES = {(code, 8 * dtype.size, 1): dtype for dtype, code in _CODES.items()}


class _Tensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


class _Versioned(ctypes.Structure):
    _fields_ = (
        ("major", ctypes.c_uint32),
        ("minor", ctypes.c_uint32),
        ("context", ctypes.c_void_p),
        ("deleter", ctypes.c_void_p),
        ("flags", ctypes.c_uint64),
        ("tensor", _Tensor),
    )


_name_of = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
_pointer_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def _open(capsule: object) -> tuple[_Tensor, int]:
    """The description in a capsule, and its flags."""
    name = _name_of(capsule)
    if name == b"dltensor":
        return _Tensor.from_address(_pointer_of(capsule, name)), 0
    if name == b"dltensor_versioned" and (managed := _Versioned.from_address(_pointer_of(capsule, name))).major == 1:
        return managed.tensor, managed.flags
    raise BufferError("its capsule is of an unknown kind or version")


def view_of(value: Any) -> View:
    """The capsule is never marked as used, so it frees the producer's tensor when the view lets go of it."""
    try:
        device_type, index = value.__dlpack_device__()
        if device_type not in _DEVICE_KINDS:
            raise BufferError(f"it lives on a device of DLPack type {int(device_type)}")
        kind = _DEVICE_KINDS[device_type]
        order = {"stream": _DEFAULT_STREAMS[kind]} if kind else {}
        try:
            capsule = value.__dlpack__(**order, max_version=(1, 1))
        except TypeError:
            capsule = value.__dlpack__(**order)
        tensor, flags = _open(capsule)
        bits = max(tensor.bits, 8) if flags & _PADDED else tensor.bits
        if (dtype := _DTYPES.get((tensor.code, bits, tensor.lanes))) is None:
            raise BufferError(f"its elements have DLPack type {tensor.code} and {tensor.bits * tensor.lanes} bits")
    except (BufferError, RuntimeError, TypeError, ValueError) as error:
        raise LaunchError(
            f"cannot be read through DLPack: {error}", remedy="Pass a dense array of numbers on the CPU or a GPU."
        ) from None
    steps = tuple(stride * dtype.size for stride in tensor.strides[: tensor.ndim]) if tensor.strides else None
    layout = layout_of(dtype, tuple(tensor.shape[: tensor.ndim]), steps)
    # JAX's arrays are immutable, and its capsules have no flags to say so. A write to a copy would be lost.
    frozen = flags & (_READ_ONLY | _COPIED) or type(value).__module__.partition(".")[0] in ("jax", "jaxlib")
    device = devices.shared(kind, index) if kind else None
    return Described((tensor.data or 0) + tensor.byte_offset, layout, device, capsule, writable=not frozen)


@never_traced
def capsule_of(view: View, max_version: tuple[int, int] | None) -> object:
    """NumPy makes the capsule, for its native deleter, which is safe on any thread. Then it is relabelled."""
    assert view.device is not None
    place = view.device.dlpack_device()
    capsule = array_at(view.address, view.layout, view.owner).__dlpack__(max_version=max_version)
    tensor, _ = _open(capsule)
    tensor.device_type, tensor.device_id = place
    tensor.code = _CODES[view.layout.dtype]
    if view.layout.dtype is dtypes.F4E2M1:
        if (name := _name_of(capsule)) != b"dltensor_versioned":
            raise BufferError("DLPack before version 1 cannot say that each f4e2m1 fills a byte")
        tensor.bits = 4
        _Versioned.from_address(_pointer_of(capsule, name)).flags |= _PADDED
    if not view.layout.size:
        tensor.data = None
    return capsule

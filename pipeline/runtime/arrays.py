"""Reads other libraries' arrays as views, with no copy.

A problem is raised as a `LaunchError` whose text goes on from the argument's name.
"""

import ctypes
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

import numpy as np

from ..core import dtypes
from ..core.dtypes import DType
from ..core.errors import LaunchError
from . import devices, dlpack
from .device import Borrowed, Described, Device, View
from .layout import Layout, layout_of


def element_type(dtype: Any) -> DType:
    if (found := dtypes.from_numpy(dtype)) is None:
        raise _no_such_dtype(np.dtype(dtype))
    return found


def _no_such_dtype(dtype: object) -> LaunchError:
    names = ", ".join(known.numpy_name for known in dtypes.ALL)
    return LaunchError(f"has dtype {dtype}", remedy=f"Convert it to one of these, in native byte order: {names}.")


@lru_cache(maxsize=4096)
def _numpy_layout(dtype: Any, shape: tuple[int, ...], steps: tuple[int, ...] | None) -> Layout:
    return layout_of(element_type(dtype), shape, steps)


_WRITEABLE = 0x400
"""Its bit in NumPy's flags. Asking for it by name warns if the array is from `np.broadcast_arrays`."""


class _NumpyView(View):
    __slots__ = ()

    def is_writable(self) -> bool:
        return bool(self.owner.flags.num & _WRITEABLE)


_FIRST_FIELDS = ctypes.cast(object.__basicsize__, ctypes.POINTER(ctypes.c_uint64))
"""At `id(value) >> 3` is the word that follows an object's header."""


def _read_numpy(array: np.ndarray[Any, Any]) -> View:
    # The address is the first field of NumPy's C struct, which `.ctypes.data` takes five times as long to give.
    layout = _numpy_layout(array.dtype, array.shape, array.strides)
    return _NumpyView(_FIRST_FIELDS[id(array) >> 3], layout, None, array)


def _read_numpy_slowly(array: np.ndarray[Any, Any]) -> View:
    return _NumpyView(array.ctypes.data, _numpy_layout(array.dtype, array.shape, array.strides), None, array)


@cache
def _numpy_reader() -> Callable[[Any], View]:
    sample = np.empty(1)
    known = sys.implementation.name == "cpython" and _read_numpy(sample).address == sample.ctypes.data
    return _read_numpy if known else _read_numpy_slowly


def numpy_address(array: np.ndarray[Any, Any]) -> int:
    return _FIRST_FIELDS[id(array) >> 3] if _numpy_reader() is _read_numpy else array.ctypes.data


def _refuse_masked(array: Any) -> View:
    raise LaunchError("is a masked array, and a kernel would not see its mask", remedy="Pass .filled() or .data.")


class _TorchView(Borrowed):
    __slots__ = ()
    side_streams: dict[tuple[int, int], Any] = {}  # noqa: RUF012  (shared on purpose)

    def mark_written(self) -> None:
        _torch_marker()((self.owner,))

    def stream(self) -> int:
        return _torch_stream()(self.owner.get_device())

    def is_on(self, stream: int) -> bool:
        return not (stream or self.side_streams or _torch_stream()(self.owner.get_device()))

    def retain(self, stream: int) -> bool:
        # PyTorch reuses memory in the order of the stream that it came from, which is enough while there is only one.
        if stream or self.side_streams:
            _retain_torch(self.owner.get_device(), stream, self.owner)
        return True


def _retain_torch(index: int, stream: int, *tensors: Any) -> None:
    if (known := _TorchView.side_streams.get((index, stream))) is None:
        cuda = sys.modules["torch"].cuda
        known = cuda.ExternalStream(stream, index) if stream else cuda.default_stream(index)
        _TorchView.side_streams[index, stream] = known
    for tensor in tensors:
        tensor.record_stream(known)


@cache
def _torch_stream() -> Callable[[int], int]:
    """The public way builds a Python object each time, which costs more than the launch."""
    torch = sys.modules["torch"]
    return getattr(torch._C, "_cuda_getCurrentRawStream", lambda index: torch.cuda.current_stream(index).cuda_stream)


@cache
def _torch_marker() -> Callable[[Sequence[Any]], None]:
    """Where the function behind the public one takes several tensors, it also skips those of inference mode."""
    torch = sys.modules["torch"]

    def publicly(tensors: Sequence[Any]) -> None:
        for tensor in tensors:
            if not tensor.is_inference():
                torch.autograd.graph.increment_version(tensor)

    try:
        torch._C._increment_version(())
    except (AttributeError, RuntimeError, TypeError):
        return publicly
    return torch._C._increment_version  # type: ignore[no-any-return]


@lru_cache(maxsize=4096)
def _torch_layout(dtype: Any, shape: tuple[int, ...], strides: tuple[int, ...]) -> Layout:
    name = str(dtype).removeprefix("torch.")
    if (found := next((known for known in dtypes.ALL if known.numpy_name == name), None)) is None:
        raise _no_such_dtype(dtype)
    return layout_of(found, tuple(shape), tuple(stride * found.size for stride in strides))


def _read_torch(tensor: Any) -> View:
    try:
        address, layout = tensor.data_ptr(), _torch_layout(tensor.dtype, tensor.shape, tensor.stride())
    except RuntimeError:
        address, layout = 0, None
    if layout is None or (not address and layout.size):
        raise LaunchError("is a PyTorch tensor with no strided memory of its own", remedy="Pass a dense tensor.")
    if tensor.is_neg() or (layout.dtype.is_complex and tensor.is_conj()):
        raise LaunchError("is lazily negated or conjugated", remedy="Pass its .resolve_conj().resolve_neg().")
    if tensor.is_cuda:
        return _TorchView(address, layout, _torch_gpu(tensor.get_device()), tensor)
    if not tensor.is_cpu:
        raise LaunchError(f"is on PyTorch's device {tensor.device}", remedy="Move it to the CPU or a GPU.")
    return _TorchView(address, layout, None, tensor)


@cache
def _torch_gpu(index: int) -> Device:
    """A build for ROCm calls its GPUs cuda too."""
    return devices.shared("hip" if sys.modules["torch"].version.hip else "cuda", index)


@cache
def _cupy_gpu(index: int) -> Device:
    return devices.shared("hip" if sys.modules["cupy"].cuda.runtime.is_hip else "cuda", index)


def _stream(handle: int | None) -> int:
    """The legacy default stream is 1 in the interfaces and 0 to the driver. None asks for no ordering."""
    return 0 if handle is None or handle == 1 else handle


class _CupyView(Borrowed):
    """Like the next, it asks for the stream each time, because a graph is replayed long after it was captured."""

    __slots__ = ()

    def stream(self) -> int:
        return _stream(sys.modules["cupy"].cuda.get_current_stream(self.owner.device.id).ptr)


class _InterfaceView(Described):
    __slots__ = ()

    def stream(self) -> int:
        return _stream(self.owner.__cuda_array_interface__.get("stream"))


def _read_cupy(array: Any) -> View:
    layout = _numpy_layout(array.dtype, array.shape, array.strides)
    return _CupyView(array.data.ptr, layout, _cupy_gpu(array.device.id), array)


def _read_cuda_interface(array: Any) -> View:
    from .cuda.driver import device_at

    interface = array.__cuda_array_interface__
    if interface.get("mask") is not None:
        return _refuse_masked(array)
    (address, read_only), steps = interface["data"], interface.get("strides")
    layout = _numpy_layout(interface["typestr"], tuple(interface["shape"]), None if steps is None else tuple(steps))
    if not layout.size:
        return View(0, layout, None, array)
    return _InterfaceView(address, layout, devices.shared("cuda", device_at(address)), array, not read_only)


def reader_for(value: object) -> Callable[[Any], View] | None:
    """How to read arrays of this one's type, or None if it is not an array."""
    for module, name, reader in (
        ("numpy.ma", "MaskedArray", _refuse_masked),
        ("numpy", "ndarray", _numpy_reader()),
        ("torch", "Tensor", _read_torch),
        ("cupy", "ndarray", _read_cupy),
    ):
        if isinstance(value, getattr(sys.modules.get(module), name, ())):
            return reader
    if hasattr(value, "__dlpack__") and hasattr(value, "__dlpack_device__"):
        return dlpack.view_of
    return _read_cuda_interface if hasattr(value, "__cuda_array_interface__") else None


@dataclass(frozen=True)
class Reading:
    """Python text that does for an array in a variable what its reader and its view do. Those take twice as long."""

    address: str
    form: Sequence[str]
    """The arguments of `layout`."""
    layout: Callable[..., Layout]
    is_alike: str = "True"
    """It is on the example's device, and its elements mean what they hold."""
    is_writable: str = "True"
    is_on: str = "False"
    """Of the variable `stream`."""
    may_be_null: bool = False
    """An address of 0 may mean that it has elements but no memory."""
    mark_written: Callable[[Sequence[Any]], None] | None = None
    stream: str | None = None
    """Its library's current one."""
    retain: str = ""
    """After work on that `stream`, a line for the names of such arrays, in place of its `{}`."""
    has_no_gradient: str = "True"


def reading(example: Any, name: str, bind: Callable[[object], str]) -> Reading | None:
    """For arrays of the example's type and dtype. `bind` gives the text a name for an object."""
    if (reader := reader_for(example)) is _read_numpy:
        address = f"{bind(_FIRST_FIELDS)}[id({name}) >> 3]"
        form = f"{name}.dtype", f"{name}.shape", f"{name}.strides"
        return Reading(address, form, _numpy_layout, is_writable=f"{name}.flags.num & {_WRITEABLE}")
    if reader is not _read_torch:
        return None
    index = example.get_device()
    torch, sides = sys.modules["torch"], bind(_TorchView.side_streams)
    stream, is_recording = f"{bind(_torch_stream())}({index})", f"{bind(torch.is_grad_enabled)}()"
    # It is negative outside forward mode's `dual_level()`.
    level = f"{bind(forward)}._current_level" if hasattr(forward := torch.autograd.forward_ad, "_current_level") else 0
    placed = f"{name}.is_cuda and {name}.get_device() == {index}" if example.is_cuda else f"{name}.is_cpu"
    return Reading(
        f"{name}.data_ptr()",
        (f"{name}.dtype", f"{name}.shape", f"{name}.stride()"),
        _torch_layout,
        is_alike=f"{placed} and not {name}.is_neg()" + f" and not {name}.is_conj()" * example.dtype.is_complex,
        is_on=f"not (stream or {sides} or {stream})",
        may_be_null=True,
        mark_written=_torch_marker(),
        stream=stream,
        retain=f"if stream or {sides}: {bind(_retain_torch)}({index}, stream, {{}})",
        has_no_gradient=f"{level} < 0 and not ({name}.requires_grad and {is_recording})",
    )

"""Writes values into a device's view, as NumPy's `to[...] = values` does, in order with launches."""

from functools import lru_cache, partial
from typing import Any

import numpy as np

from ...core import dtypes
from ...core.dtypes import DType
from ...core.errors import LaunchError
from ...runtime import arrays, work
from ...runtime.device import Device, View
from ...runtime.graphs import refuse_in_capture
from ...runtime.layout import Layout, array_at, layout_of
from ...runtime.overlap import overlap
from ...runtime.staging import fetch, send
from ...runtime.tracing import never_traced
from ...runtime.work import Work
from . import own_kernels
from .tensor import Tensor


def element_type(dtype: Any) -> DType:
    if (found := dtypes.from_numpy(dtype)) is None:
        names = ", ".join(known.numpy_name for known in dtypes.ALL)
        raise TypeError(f"a Tensor cannot hold {np.dtype(dtype)}; its dtypes are {names}")
    return found


def view_of(values: Any, dtype: Any = None) -> View:
    """Of a tensor of any library as it is, or of what NumPy makes of anything else with this dtype."""
    if isinstance(values, Tensor):
        return values._view
    if (read := arrays.reader_for(values)) is None or (isinstance(values, np.ndarray) and not _is_plain(values)):
        values = np.asarray(values, dtype)
        values = values.astype(values.dtype.newbyteorder("="), copy=False)
        return View(
            values.ctypes.data, layout_of(element_type(values.dtype), values.shape, values.strides), None, values
        )
    try:
        return read(values)
    except LaunchError as error:
        raise TypeError(f"the array {error}") from None


def _is_plain(array: np.ndarray[Any, Any]) -> bool:
    return dtypes.from_numpy(array.dtype) is not None


def allocate(device: Device, dtype: DType, shape: tuple[int, ...]) -> View:
    view = device.allocate(layout_of(dtype, shape))
    if watcher := work.observer.get():
        watcher.allocated(view)
    return view


def on_host(view: View) -> np.ndarray[Any, Any]:
    if view.device is None:
        if watcher := work.observer.get():
            watcher.exposed(view)
        raw = array_at(view.address, view.layout, view.owner)
    else:
        refuse_in_capture("read a tensor")
        raw = fetch(view)
        view.device.report()
    return np.asarray(raw.view(view.layout.dtype.scalar_type))


def fill(to: View, element: bytes) -> None:
    """`to` is dense."""
    assert to.device is not None
    if to.layout.size:
        recipe = partial(_fill, to.device, element)
        work.submit(Work(to.device, partial(recipe, to), [to], [0], recipe))


def _fill(device: Device, element: bytes, to: View) -> None:
    device.fill(to, element)


def assign(to: View, source: View) -> None:
    device, layout = to.device, to.layout
    assert device is not None
    _spread(source.layout, layout.shape)
    if source.layout.dtype.is_complex and not layout.dtype.is_complex:
        raise TypeError(f"a tensor of {layout.dtype} cannot hold complex values; assign their real parts")
    if not layout.size:
        return
    if source.device is not device:
        source = view_of(on_host(source)) if source.device else source
        is_exact = source.layout.dtype is layout.dtype and layout.is_dense
        if is_exact and not source.layout.shape:
            return fill(to, on_host(source).tobytes())
        if is_exact and source.layout.shape == layout.shape:
            return _upload(to, source)
        source = duplicate(device, source)
    elif overlap(layout, source.layout, source.address - to.address):
        if source.address == to.address and source.layout.matches(layout):
            return
        source = duplicate(device, source)
    if layout.is_dense and source.layout.matches(layout):
        return work.submit(Work(device, partial(device.copy, to, source), [to, source], [0], device.copy))
    spread = source.seen_as(0, _spread(source.layout, layout.shape))
    own_kernels.convert.over(layout.shape)(Tensor(spread), Tensor(to))


def duplicate(device: Device, source: View) -> View:
    """Row-major, on this device."""
    assign(made := allocate(device, source.layout.dtype, source.layout.shape), source)
    return made


def _upload(to: View, source: View) -> None:
    assert to.device is not None
    work.submit(Work(to.device, partial(send, source, to), [to, source], [0]))


@lru_cache(maxsize=1024)
@never_traced
def _spread(layout: Layout, shape: tuple[int, ...]) -> Layout:
    extra = max(len(layout.shape) - len(shape), 0)
    try:
        # As in NumPy, leading axes of length 1 are dropped.
        steps = np.broadcast_to(array_at(0, layout).squeeze(tuple(range(extra))), shape).strides
    except ValueError:
        raise ValueError(f"values of shape {layout.shape} cannot be assigned to a tensor of shape {shape}") from None
    return layout_of(layout.dtype, shape, steps)

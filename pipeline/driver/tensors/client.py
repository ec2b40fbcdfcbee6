"""The user's handle on a device."""

import operator
from collections.abc import Callable, Iterable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from ...core.errors import LaunchError
from ...runtime import devices, work
from ...runtime.device import Device
from ...runtime.graphs import Graph, refuse_in_capture
from ...runtime.streams import Stream
from . import assignment
from .tensor import LentTensor, Tensor

if TYPE_CHECKING:
    from .capabilities import Capabilities

Shape = int | tuple[int, ...] | list[int]


class ComputeClient:
    """Makes tensors on a device: "cpu", "cuda:1", "vulkan" and so on. By default RUDA_DEVICE, a GPU or the CPU."""

    __module__ = "ruda"

    def __init__(self, device: str | None = None) -> None:
        self._device = devices.default() if device is None else devices.named(device)

    @classmethod
    def _on(cls, device: Device) -> "ComputeClient":
        client = object.__new__(cls)
        client._device = device
        return client

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ComputeClient) and other._device is self._device

    def __hash__(self) -> int:
        return hash(self._device)

    def __repr__(self) -> str:
        return f"ruda.ComputeClient({self._device.name!r})"

    @property
    def capabilities(self) -> "Capabilities":
        """What the device is, and what it can do."""
        from .capabilities import capabilities_of

        return capabilities_of(self._device, self._device.target())

    def array(self, values: Any, dtype: Any = None) -> Tensor:
        """A row-major copy of a tensor of any library, or of anything that `np.array` takes."""
        self._device.check()
        source = assignment.view_of(values, dtype)
        if dtype is not None and assignment.element_type(dtype) is not source.layout.dtype:
            source = assignment.view_of(assignment.on_host(source).astype(dtype))
        if source.device is None:
            refuse_in_capture("use host arrays")
        return Tensor(assignment.duplicate(self._device, source))

    def empty(self, shape: Shape, dtype: Any = float) -> Tensor:
        """A row-major tensor with unspecified contents."""
        lengths = tuple(map(operator.index, shape if isinstance(shape, tuple | list) else (shape,)))
        if lengths and min(lengths) < 0:
            raise ValueError(f"the shape {lengths} has a negative length")
        self._device.check()
        return Tensor(assignment.allocate(self._device, assignment.element_type(dtype), lengths))

    def zeros(self, shape: Shape, dtype: Any = float) -> Tensor:
        """A row-major tensor of zeros."""
        return self.full(shape, np.zeros((), dtype))

    def full(self, shape: Shape, fill_value: Any, dtype: Any = None) -> Tensor:
        """A row-major tensor of this value, which gives the dtype unless `dtype` does."""
        element = np.asarray(fill_value, dtype)
        if element.ndim:
            return self.array(np.broadcast_to(element, shape))
        tensor = self.empty(shape, element.dtype)
        assignment.fill(tensor._view, element.tobytes())
        return tensor

    def stream(self) -> Stream:
        """`with client.stream():` queues work that waits for other streams only where they share a tensor."""
        return Stream(self._device)

    def enqueue(
        self,
        function: Callable[..., object],
        reads: Iterable[Tensor] = (),
        writes: Iterable[Tensor] = (),
        *,
        addresses: bool = False,
    ) -> None:
        """Call `function(stream)`, which has another library queue work on these tensors, in order with Ruda's.

        With `addresses` it is also given the address of each, those of `reads` first, so that a plan can repeat it.
        """
        self._device.check()
        read, written = ([assignment.view_of(tensor) for tensor in group] for group in (reads, writes))
        if any(view.device is not self._device for view in read + written):
            raise LaunchError(f"a tensor is not on {self._device.name}", remedy="Use that tensor's own .client.")
        if not all(view.is_writable() for view in written):
            raise LaunchError("a tensor in `writes` is read-only", remedy="Write to a copy of it.")
        views, places = read + written, range(len(read), len(read) + len(written))
        program, values = self._device.calling(function), tuple(view.address for view in views if addresses)
        run = partial(program.run, (), values, views, places, False)
        work.submit(work.Work(self._device, run, views, places, program if addresses else None))

    def capture(self) -> Graph:
        """`with client.capture() as graph:` records this device's work, which only `graph.replay()` runs."""
        return Graph(self._device)

    def sync(self) -> None:
        """Wait for every launch on this device, and raise the first failure among them."""
        work.each_time(self._device.sync)


def asarray(values: Any, client: ComputeClient | None = None) -> Tensor:
    """Any library's array as a `Tensor` of the same memory.

    A host array goes to the client's device, or the default one, and is copied if that is not on the host.
    """
    if isinstance(values, Tensor):
        return values
    view = assignment.view_of(values)
    if view.device is None:
        refuse_in_capture("use host arrays", spoils_plan=False)
        device, layout = (client or ComputeClient())._device, view.layout
        if not device.on_host or (view.address | layout.step_bits) & layout.element_mask:
            return Tensor(assignment.duplicate(device, view))
        view.device = device
    return LentTensor(view)

"""Ruda's own tensor: memory on a device, seen through a layout."""

import operator
from collections.abc import Coroutine, Iterator
from functools import cache, lru_cache
from types import EllipsisType
from typing import TYPE_CHECKING, Any, SupportsIndex, overload

import numpy as np

from ...core.dtypes import DType
from ...core.errors import LaunchError
from ...runtime import dlpack
from ...runtime.device import Device, View
from ...runtime.graphs import refuse_in_capture
from ...runtime.layout import Layout, array_at, layout_of
from ...runtime.streams import Stream
from ...runtime.tracing import never_traced
from ..arguments.brackets import Bracketed, DTypeT, RankT

if TYPE_CHECKING:
    from .client import ComputeClient


class Tensor(Bracketed[DTypeT, RankT]):
    """An array on a device, made by a `ComputeClient`. Indexing, `.T`, `.reshape` and the like give views of it.

    As an annotation, `Tensor[dtype]` or `Tensor[dtype, rank]` says what a kernel's parameter accepts.
    """

    __module__ = "ruda"
    __slots__ = ("__weakref__", "_device", "_view")

    def __init__(self, _view: View | None = None, /) -> None:
        if not isinstance(_view, View) or _view.device is None:
            raise TypeError("a Tensor is made by a client, as in ruda.ComputeClient().array(values)")
        self._view, self._device = _view, _view.device

    @property
    def shape(self) -> tuple[int, ...]:
        """The length of each axis."""
        return self._view.layout.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        """The elements' type, as a NumPy dtype."""
        return _numpy_dtype(self._view.layout.dtype)

    @property
    def strides(self) -> tuple[int, ...]:
        """Each axis's step in bytes. One that is never taken is 0, or on the last axis the size of an element."""
        return self._view.layout.steps

    @property
    def address(self) -> int:
        """Where its first element is. On `wgpu` it only tells tensors apart and shows their alignment."""
        return self._view.address

    @property
    def client(self) -> "ComputeClient":
        """The `ComputeClient` of its device."""
        return _client_of(self._device)

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self._view.layout.shape)

    @property
    def size(self) -> int:
        """The number of elements."""
        return self._view.layout.size

    @property
    def T(self) -> "Tensor":
        """A view with the axes reversed."""
        return self._laid_out(_transposed(self._view.layout, None))

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("a tensor of rank 0 has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator[Any]:
        return (self[row] for row in range(len(self)))

    def __int__(self) -> int:
        return int(self.numpy())

    def __float__(self) -> float:
        return float(self.numpy())

    def __complex__(self) -> complex:
        return complex(self.numpy())

    def __format__(self, spec: str) -> str:
        return format(self.numpy(), spec) if spec else str(self)

    def __bool__(self) -> bool:
        return bool(self.numpy())

    def __eq__(self, other: object) -> Any:
        return self.numpy() == other

    def __ne__(self, other: object) -> Any:
        return self.numpy() != other

    __hash__ = object.__hash__

    def __contains__(self, value: object) -> bool:
        return value in self.numpy()

    def __repr__(self) -> str:
        return f"ruda.Tensor(shape={self.shape}, dtype={self._view.layout.dtype}, device={self._device.name!r})"

    def __reduce__(self) -> Any:
        raise TypeError("a Tensor names device memory, so it cannot be pickled or copied: use its .numpy()")

    # Integers alone may give a number in a kernel. They come first, since pyright picks that for an unknown index.
    @overload
    def __getitem__(self, key: SupportsIndex | tuple[SupportsIndex, ...], /) -> Any: ...
    @overload
    def __getitem__(self, key: slice | tuple[slice, *tuple[Any, ...]] | tuple[EllipsisType, slice], /) -> "Tensor": ...
    @overload
    def __getitem__(self, key: EllipsisType | tuple[Any, ...] | None, /) -> Any: ...
    def __getitem__(self, key: Any) -> Any:
        """NumPy's basic indexing: integers, slices, `...` and `None`."""
        layout = self._view.layout
        offset, shape, steps, axis, named = 0, list(layout.shape), list(layout.steps), 0, 0
        entries = key if isinstance(key, tuple) else (key,)
        for entry in entries:
            named += entry is not None and entry is not ...
        if named > len(shape):
            raise IndexError(f"too many indexes for a tensor of rank {len(shape)}")
        skipped = len(shape) - named
        for entry in entries:
            if type(entry) is slice:
                chosen = range(shape[axis])[entry]
                offset += chosen.start * steps[axis] if chosen else 0
                shape[axis], steps[axis], axis = len(chosen), chosen.step * steps[axis], axis + 1
            elif entry is None:
                shape.insert(axis, 1)
                steps.insert(axis, 0)
                axis += 1
            elif entry is ...:
                if skipped < 0:
                    raise IndexError(f"too many indexes for a tensor of rank {self.ndim}")
                axis, skipped = axis + skipped, -1
            else:
                offset += _place(entry, shape.pop(axis)) * steps.pop(axis)
        return self._laid_out(layout_of(layout.dtype, tuple(shape), tuple(steps)), offset)

    def __setitem__(self, key: Any, values: Any) -> None:
        """From a tensor of any library or device, or anything that `np.array` takes. It broadcasts and casts."""
        from . import assignment

        self._device.check()
        if not self._view.is_writable():
            raise LaunchError("this tensor's memory belongs to a read-only array", remedy="Write to a copy of it.")
        assignment.assign(self[key]._view, assignment.view_of(values, self.dtype))

    def _laid_out(self, layout: Layout, offset: int = 0) -> "Tensor":
        if layout is self._view.layout and not offset:
            return self
        made = object.__new__(type(self))
        made._view, made._device = self._view.seen_as(offset, layout), self._device
        return made

    def reshape(self, *shape: Any, copy: bool | None = None) -> "Tensor":
        """As in NumPy: a view if the strides allow one, and otherwise a copy, which `copy=False` refuses."""
        wanted, layout = _reshaped(self._view.layout, _integers(shape))
        if layout is not None and not copy:
            return self._laid_out(layout)
        if copy is False:
            raise ValueError(f"the strides {self.strides} of a tensor of shape {self.shape} allow no view as {wanted}")
        from . import assignment

        return Tensor(assignment.duplicate(self._device, self._view)).reshape(wanted)

    def transpose(self, *axes: Any) -> "Tensor":
        """A view with these axes in this order, or with all of them reversed."""
        return self._laid_out(_transposed(self._view.layout, _integers(axes))) if axes else self.T

    def broadcast_to(self, shape: Any) -> "Tensor":
        """A view that repeats elements, which a kernel therefore cannot write."""
        return self._laid_out(_broadcast(self._view.layout, _integers((shape,))))

    def view(self, dtype: Any) -> "Tensor":
        """The same bytes as another dtype. For one of another size, the last axis must be contiguous."""
        from . import assignment

        return self._laid_out(_reinterpreted(self._view.layout, assignment.element_type(dtype)))

    def numpy(self) -> np.ndarray[Any, Any]:
        """Wait for the work that writes it, and copy the elements into a new array."""
        from . import assignment

        return np.asarray(assignment.on_host(self._view), order="C")

    def read(self) -> Coroutine[Any, Any, np.ndarray[Any, Any]]:
        """`await x.read()` is `x.numpy()` as of this call, and lets other tasks run while it waits."""
        refuse_in_capture("read a tensor")
        device = self._device
        device.check()
        # A copy on the device takes this read's place in the order, so later launches need not wait for the host.
        with (stream := Stream(device)):
            snapshot = Tensor(device.allocate(self._view.layout))
            if self.size:
                device.copy(snapshot._view, self._view)

        async def finish() -> np.ndarray[Any, Any]:
            import asyncio

            with stream:
                return await asyncio.to_thread(snapshot.numpy)

        return finish()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray[Any, Any]:
        if copy is False:
            raise ValueError("a Tensor becomes a NumPy array only by a copy")
        return np.asarray(self.numpy(), dtype)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._device.dlpack_device()

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        refuse_in_capture("hand a tensor to another library")
        self._device.check()
        moves = dl_device is not None and tuple(dl_device) != self.__dlpack_device__()
        if not (moves or copy):
            self._device.share_with(self._view, stream)
            return dlpack.capsule_of(self._view, max_version)
        if copy is False or (dl_device or self.__dlpack_device__())[0] != 1:
            raise BufferError("a Tensor is exported in place, or as a copy on the CPU")
        return self.numpy().__dlpack__(max_version=max_version, copy=True)

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        layout = self._view.layout
        if not self._device.name.startswith("cuda"):
            raise AttributeError(f"a tensor on {self._device.name} has no CUDA array interface")
        if layout.dtype.module != "numpy":
            raise AttributeError(f"the CUDA array interface has no name for {layout.dtype}: use DLPack")
        refuse_in_capture("hand a tensor to another library")
        self._device.check()
        self._device.share_with(self._view, None)
        return {
            "version": 3,
            "data": (self._view.address if layout.size else 0, False),
            "typestr": self.dtype.str,
            "shape": layout.shape,
            "strides": None if layout.matches(layout_of(layout.dtype, layout.shape)) else layout.steps,
            "stream": 1,
        }


class LentTensor(Tensor):
    """Another library's memory. A launch tells it from Ruda's own by its type, and then asks that library."""

    __slots__ = ()

    def __dlpack__(self, **options: Any) -> Any:
        if not self._view.is_writable() and not options.get("copy"):
            raise BufferError("this tensor's memory belongs to a read-only array: hand on that array, or a copy")
        return super().__dlpack__(**options)

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        interface = super().__cuda_array_interface__
        return interface | {"data": (interface["data"][0], not self._view.is_writable())}


@cache
def _numpy_dtype(dtype: DType) -> np.dtype[Any]:
    scalar_type: type[np.generic] = dtype.scalar_type
    return np.dtype(scalar_type)


@cache
def _client_of(device: Device) -> "ComputeClient":
    from .client import ComputeClient

    return ComputeClient._on(device)


def _integers(given: tuple[Any, ...]) -> tuple[int, ...]:
    """From `f(2, 3)` or `f((2, 3))`."""
    return tuple(map(operator.index, given[0] if len(given) == 1 and hasattr(given[0], "__iter__") else given))


# NumPy works out the shapes and the steps, on arrays whose elements it never touches.


def _like(array: np.ndarray[Any, Any], dtype: DType) -> Layout:
    return layout_of(dtype, array.shape, array.strides)


@lru_cache(maxsize=4096)
@never_traced
def _reshaped(layout: Layout, shape: tuple[int, ...]) -> tuple[tuple[int, ...], Layout | None]:
    wanted = array_at(0, layout_of(layout.dtype, layout.shape)).reshape(shape).shape
    try:
        return wanted, _like(array_at(0, layout).reshape(wanted, copy=False), layout.dtype)
    except ValueError:
        return wanted, None


@lru_cache(maxsize=4096)
@never_traced
def _transposed(layout: Layout, axes: tuple[int, ...] | None) -> Layout:
    return _like(array_at(0, layout).transpose(axes), layout.dtype)


@lru_cache(maxsize=4096)
@never_traced
def _broadcast(layout: Layout, shape: tuple[int, ...]) -> Layout:
    try:
        return _like(np.broadcast_to(array_at(0, layout), shape), layout.dtype)
    except ValueError:
        raise ValueError(f"a tensor of shape {layout.shape} cannot be broadcast to {shape}") from None


@lru_cache(maxsize=4096)
@never_traced
def _reinterpreted(layout: Layout, dtype: DType) -> Layout:
    return _like(array_at(0, layout).view(f"V{dtype.size}"), dtype)


def _place(entry: Any, length: int) -> int:
    if not isinstance(entry, int | np.integer) or isinstance(entry, bool):
        raise IndexError(f"a Tensor takes integers, slices, ... and None as indexes, not a {type(entry).__name__}")
    if not -length <= (index := operator.index(entry)) < length:
        raise IndexError(f"index {index} is out of bounds for an axis of length {length}")
    return index % length

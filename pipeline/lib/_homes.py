"""For each library's arrays: where a call's new tensors come from, and how they go back as that library's own.

What `each_time` is given stays in a plan, and so must hold no array of the call's.
"""

import sys
from functools import cache, partial
from typing import Any

import numpy as np

import ruda
from ruda import each_time

from ._types import DType

_HOST_TYPES = 1, 3
"""DLPack's numbers for the CPU and for pinned memory."""


class Home:
    """Ruda's own. A call's work goes to the client's current stream."""

    is_host = False
    rank = 2
    """The first of a call's arrays that ranks highest gives its kind to the results."""

    def __init__(self, example: Any) -> None:
        self.example = example

    def allocate(self, client: ruda.ComputeClient, shape: tuple[int, ...], dtype: DType) -> Any:
        return client.empty(shape, dtype)

    def give(self, made: Any) -> Any:
        """What the caller gets for something from `allocate`."""
        return made

    def is_writable(self) -> bool:
        return True


class NumPy(Home):
    is_host, rank = True, 0

    def is_writable(self) -> bool:
        return _is_of(self.example, "torch", "Tensor") or (
            isinstance(self.example, np.ndarray) and self.example.flags.writeable
        )

    def give(self, made: Any) -> Any:
        return each_time(_on_host if made.ndim else _as_number, made)

    def write(self, to: Any, source: ruda.Tensor) -> None:
        to[...] = source.numpy()


class TorchOnHost(NumPy):
    rank = 1

    def give(self, made: Any) -> Any:
        return each_time(_as_torch, made)

    def write(self, to: Any, source: ruda.Tensor) -> None:
        to.detach().copy_(_as_torch(source))


class Torch(Home):
    """Scratch tensors are PyTorch's too, so that every launch is on its stream and `torch.cuda.graph` sees it."""

    def allocate(self, client: ruda.ComputeClient, shape: tuple[int, ...], dtype: DType) -> Any:
        # PyTorch takes a microsecond longer to parse a shape that is given by position.
        empty = sys.modules["torch"].empty
        return each_time(partial(empty, size=shape, dtype=_torch_dtype(dtype), device=self.example.device))


class CuPy(Home):
    def allocate(self, client: ruda.ComputeClient, shape: tuple[int, ...], dtype: DType) -> Any:
        return each_time(_cupy_empty, self.example.device.id, shape, dtype)


class Standard(NumPy):
    """Any other that follows the array API, such as JAX."""

    def __init__(self, example: Any) -> None:
        super().__init__(example)
        self.is_host = _is_on_host(example)
        self.rank = 1 if self.is_host else 2

    def give(self, made: Any) -> Any:
        namespace = self.example.__array_namespace__()
        return namespace.asarray(_on_host(made)) if self.is_host else namespace.from_dlpack(made)


_OWN = Home(None)


def home_of(array: Any) -> Home:
    if isinstance(array, ruda.Tensor):
        return _OWN
    if type(array) is np.ndarray:
        return NumPy(array)
    if _is_of(array, "torch", "Tensor"):
        return TorchOnHost(array) if array.is_cpu else Torch(array)
    if _is_of(array, "cupy", "ndarray"):
        return CuPy(array)
    if not isinstance(array, np.ndarray | np.generic) and hasattr(array, "__array_namespace__"):
        return Standard(array)
    return NumPy(array) if _is_on_host(array) else Home(array)


def permuted(array: Any, axes: tuple[int, ...]) -> Any:
    if _is_of(array, "torch", "Tensor"):
        return array.permute(axes).detach()
    if hasattr(array, "transpose"):
        return array.transpose(axes)
    return array.__array_namespace__().permute_dims(array, axes)


def resolved(array: Any) -> Any:
    """PyTorch's `conj()` and `mH` only set a flag, which a kernel would not see, so such a view is copied."""
    return array.resolve_conj().resolve_neg() if _is_of(array, "torch", "Tensor") else array


@cache
def shares_host_memory(client: ruda.ComputeClient) -> bool:
    return client.capabilities.device in ("cpu", "sim")


def _is_of(array: Any, module: str, name: str) -> bool:
    return isinstance(array, getattr(sys.modules.get(module), name, ()))


def _is_on_host(array: Any) -> bool:
    if isinstance(array, np.ndarray) or not hasattr(array, "__dlpack_device__"):
        return not hasattr(array, "__cuda_array_interface__")
    return array.__dlpack_device__()[0] in _HOST_TYPES


class _Memory:
    def __init__(self, tensor: ruda.Tensor) -> None:
        self.tensor = tensor
        typestr, data = f"V{tensor.dtype.itemsize}", (tensor.address, False)
        self.__array_interface__ = {"version": 3, "typestr": typestr, "data": data, "shape": tensor.shape}


def _on_host(made: ruda.Tensor) -> np.ndarray[Any, Any]:
    """The elements of a row-major tensor that nothing else will use, with no copy where they are the host's."""
    if not (made.size and shares_host_memory(made.client)):
        return made.numpy()
    made.client.sync()
    return np.asarray(_Memory(made)).view(made.dtype)


def _as_number(made: ruda.Tensor) -> Any:
    return made.numpy()[()]


def _as_torch(made: ruda.Tensor) -> Any:
    torch, dtype = sys.modules["torch"], _torch_dtype(made.dtype)
    if not made.size:
        return torch.empty(made.shape, dtype=dtype, device="cpu")
    return torch.from_numpy(_on_host(made).reshape(-1).view(np.uint8)).view(dtype).view(made.shape).detach()


def _cupy_empty(index: int, shape: tuple[int, ...], dtype: DType) -> Any:
    with (cupy := sys.modules["cupy"]).cuda.Device(index):
        return cupy.empty(shape, dtype)


@cache
def _torch_dtype(dtype: DType) -> Any:
    return getattr(sys.modules["torch"], dtype.name)

"""One call of a library function. Its arrays come in as Ruda tensors on one device, and go back as the kind given.

call = Call("negative", x, out=out)
(x,) = call.tensors
y = call.output(x.shape, x.dtype)
negate.over(x.shape)(x, y)
return call.result()
"""

import math
from functools import lru_cache
from typing import Any

import numpy as np

import ruda

from . import _gradients
from ._homes import Home, NumPy, home_of, permuted, resolved, shares_host_memory
from ._types import category, dtype_named

Shape = tuple[int, ...]

_NO_HOME = NumPy(None)


class Call:
    def __init__(
        self,
        name: str,
        *arrays: Any,
        out: Any = None,
        host: ruda.ComputeClient | None = None,
        follow_first: bool = False,
    ) -> None:
        """An array may be None. `out` is a tuple where there are several results. Host arrays alone go to `host`.

        With `follow_first`, results are of the first array's kind, and host arrays go to wherever the others are.
        """
        self.name, self._arrays = name, arrays
        self._outs = out if isinstance(out, tuple) else () if out is None else (out,)
        if self._outs and _gradients.are_wanted(arrays + self._outs) and any(one is not None for one in self._outs):
            raise ValueError(f"{name}: `out` cannot record a gradient: leave it out, or use torch.no_grad()")
        self._outputs: list[tuple[Any, ruda.Tensor | None]] = []
        """What `Home.allocate` made, or None if `out` is written in place; and the tensor that kernels write."""
        self._orders: dict[int, Shape] = {}
        self._home: Home = _NO_HOME
        placed, client, is_scattered, has_host_arrays = list[Any](), None, False, False
        for array in (*arrays, *self._outs):
            tensor = None
            if array is not None:
                if (home := home_of(array)).rank > self._home.rank and not (follow_first and placed):
                    self._home = home
                if home.is_host:
                    has_host_arrays = has_host_arrays or hasattr(array, "dtype")
                else:
                    tensor = _read(array, None) if len(placed) < len(arrays) else ruda.asarray(array)
                    if (its := tensor.client) is not client:
                        is_scattered, client = is_scattered or client is not None, its
            placed.append(tensor)
        self.client = client or host or ruda.ComputeClient()
        self.capabilities = self.client.capabilities
        if is_scattered or (has_host_arrays and client and not follow_first and not shares_host_memory(client)):
            raise ruda.LaunchError(
                f"the arrays of {name} are on different devices",
                remedy="Move them to one device, as with ruda.ComputeClient(device).array(tensor).",
            )
        self._out_tensors, self.tensors = placed[len(arrays) :], placed[: len(arrays)]
        for place, array in enumerate(arrays):
            if placed[place] is None and array is not None:
                self.tensors[place] = _read(array, self.client)

    def tensor(self, host_array: Any) -> ruda.Tensor:
        """On the call's device."""
        return ruda.asarray(host_array, self.client)

    def empty(self, shape: Shape, dtype: Any) -> ruda.Tensor:
        """Scratch memory, in row-major order."""
        return ruda.asarray(self._home.allocate(self.client, shape, np.dtype(dtype)))

    def zeros(self, shape: Shape, dtype: Any) -> ruda.Tensor:
        (made := self.empty(shape, dtype))[...] = np.zeros((), dtype)
        return made

    def dense(self, tensor: ruda.Tensor, dtype: Any = None) -> ruda.Tensor:
        """In row-major order and of this dtype, by a copy if need be."""
        dtype = tensor.dtype if dtype is None else np.dtype(dtype)
        if dtype == tensor.dtype and is_row_major(tensor):
            return tensor
        (made := self.empty(tensor.shape, dtype))[...] = tensor
        return made

    def reshape(self, tensor: ruda.Tensor, shape: Shape) -> ruda.Tensor:
        """Like the tensor's own, but a copy is made in scratch memory."""
        try:
            return tensor.reshape(shape, copy=False)
        except ValueError:
            return self.dense(tensor).reshape(shape)

    def around(self, tensor: ruda.Tensor, axis: int) -> ruda.Tensor:
        """With three axes: all those before `axis`, itself, and all those after."""
        shape = tensor.shape
        return self.reshape(tensor, (math.prod(shape[:axis]), shape[axis], math.prod(shape[axis + 1 :])))

    def overwrite(self, place: int, dtype: Any) -> bool:
        """Makes an argument the `out` of a call that has none, if it can be written and has this dtype."""
        array, tensor = self._arrays[place], self.tensors[place]
        if self._outs or array is None or tensor.dtype != dtype or _gradients.are_wanted(self._arrays):
            return False
        if (home := home_of(array)).is_writable() and resolved(array) is array:
            self._outs, self._out_tensors = (array,), [None if home.is_host else tensor]
        return bool(self._outs)

    def output(
        self,
        shape: Shape,
        dtype: Any,
        *,
        strided: bool = False,
        casts: bool = False,
        in_place: bool = False,
        order: Shape | None = None,
    ) -> ruda.Tensor:
        """Where to write the next result: `out` itself if it suits, and otherwise a tensor that `result` copies there.

        It is row-major unless the kernels take it `strided`, and has this dtype unless their store `casts`. It shares
        no memory with the arguments, but if the kernels work `in_place` it may be the very same view as one.
        `order` lists the axes of a new result as they lie in memory, slowest first.
        """
        place, dtype = len(self._outputs), np.dtype(dtype)
        if place < len(self._outs) and self._outs[place] is not None:
            given, its_dtype = self._checked_out(place, shape, dtype)
            dtype = its_dtype if casts else dtype
            if given is not None and given.dtype == dtype and (strided or is_row_major(given)):
                others = [tensor for tensor in self.tensors if tensor is not None and _may_overlap(tensor, given)]
                if not others or (in_place and all(_is_same(tensor, given) for tensor in others)):
                    self._outputs.append((None, given))
                    return given
        made = self._home.allocate(self.client, tuple(shape[axis] for axis in order) if order else shape, dtype)
        tensor = ruda.asarray(made)
        if order:
            self._orders[place] = tuple(map(order.index, range(len(order))))
            tensor = tensor.transpose(self._orders[place])
        self._outputs.append((made, tensor))
        return tensor

    def out_dtype(self) -> Any:
        """That of the first `out`."""
        return self._checked_out(0, tuple(np.shape(self._outs[0])), np.dtype(bool))[1]

    def _checked_out(self, place: int, shape: Shape, dtype: Any) -> tuple[ruda.Tensor | None, Any]:
        """As a tensor, unless it is a host array that the device cannot write; and its dtype."""
        out, tensor = self._outs[place], self._out_tensors[place]
        if not hasattr(out, "dtype") or isinstance(out, np.generic):
            raise TypeError(f"{self.name}: `out` must be an array, not a {type(out).__name__}")
        if isinstance(out, np.ndarray) and not out.flags.writeable:
            raise ValueError(f"{self.name}: `out` is read-only")
        if tuple(out.shape) != shape:
            raise ValueError(f"{self.name}: `out` has shape {tuple(out.shape)}, but the result has {shape}")
        if tensor is None and shares_host_memory(self.client):
            is_plain = not isinstance(out, np.ndarray) or (out.flags.aligned and out.dtype.isnative)
            tensor = self._out_tensors[place] = self.tensor(out) if is_plain else None
        its_dtype = _dtype_of(out) if tensor is None else tensor.dtype
        if category(its_dtype) < category(dtype):
            raise TypeError(f"{self.name}: `out` has dtype {its_dtype}, which cannot hold a result of {dtype}")
        return tensor, its_dtype

    def result(self, backward: _gradients.Backward | None = None) -> Any:
        """What the function returns: its outputs, as a tuple if there are several."""
        if len(self._outs) not in (0, len(self._outputs)):
            raise ValueError(f"{self.name}: `out` must have an entry for each of its {len(self._outputs)} results")
        results = [self._deliver(place, *output) for place, output in enumerate(self._outputs)]
        if _gradients.are_wanted(self._arrays):
            results = list(_gradients.recorded(self.name, backward, self._arrays, results))
        return results[0] if len(results) == 1 else tuple(results)

    def _deliver(self, place: int, made: Any, tensor: Any) -> Any:
        if place >= len(self._outs) or (out := self._outs[place]) is None:
            given = self._home.give(made)
            return ruda.each_time(permuted, given, self._orders[place]) if place in self._orders else given
        if (given := self._out_tensors[place]) is out and made is None:
            return out
        home = home_of(out)
        if given is None:
            assert isinstance(home, NumPy)
            home.write(out, tensor)
        elif made is not None:
            given[...] = tensor
        if home.is_host:
            self.client.sync()
        return out


def _read(argument: Any, client: ruda.ComputeClient | None) -> ruda.Tensor:
    try:
        return ruda.asarray(argument, client)
    except TypeError:
        if resolved(argument) is argument:
            raise
    return ruda.asarray(resolved(argument), client)


def is_row_major(tensor: ruda.Tensor) -> bool:
    return _extent(tensor.shape, tensor.strides, tensor.dtype.itemsize)[2]


def _dtype_of(host_array: Any) -> Any:
    return dtype_named(host_array.dtype).newbyteorder("=")


def _is_same(a: ruda.Tensor, b: ruda.Tensor) -> bool:
    return (a.address, a.shape, a.strides, a.dtype) == (b.address, b.shape, b.strides, b.dtype)


def _may_overlap(a: ruda.Tensor, b: ruda.Tensor) -> bool:
    a_low, a_high, _ = _extent(a.shape, a.strides, a.dtype.itemsize)
    b_low, b_high, _ = _extent(b.shape, b.strides, b.dtype.itemsize)
    return a_low - b_high < b.address - a.address < a_high - b_low and a_high > 0 and b_high > 0


@lru_cache(maxsize=4096)
def _extent(shape: Shape, strides: Shape, itemsize: int) -> tuple[int, int, bool]:
    """The bytes that it spans, from its address, and whether it is row-major."""
    if not math.prod(shape):
        return 0, 0, True
    reaches = [(length - 1) * stride for length, stride in zip(shape, strides, strict=True)]
    dense = [(length - 1) * itemsize * math.prod(shape[axis + 1 :]) for axis, length in enumerate(shape)]
    return sum(min(reach, 0) for reach in reaches), sum(max(reach, 0) for reach in reaches) + itemsize, reaches == dense

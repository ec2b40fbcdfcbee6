"""NumPy's arguments, turned into a transform of one axis after another."""

import operator
import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

import ruda

from .._calls import Call
from .._types import COMPLEX, FLOAT, DType, category
from . import _plans
from ._kernels import Signs
from ._passes import Form

Norm = str | None
Lengths = Sequence[int] | None


class _Kind(NamedTuple):
    source: Form
    is_inverse: bool
    """Its exponent is positive, and the default `norm` divides it by the length."""


_FFT, _IFFT = _Kind(Form.PLAIN, False), _Kind(Form.PLAIN, True)
_RFFT, _IHFFT = _Kind(Form.REAL, False), _Kind(Form.REAL, True)
_HFFT, _IRFFT = _Kind(Form.MIRRORED, False), _Kind(Form.MIRRORED, True)

_POWERS = {None: (0, 1), "backward": (0, 1), "ortho": (0.5, 0.5), "forward": (1, 0)}
"""Of the length, by which each `norm` divides a forward and an inverse transform."""


@ruda.planned
def fft(a: Any, n: int | None = None, axis: int = -1, norm: Norm = None, out: Any = None) -> Any:
    """The transform along one axis, which is first cut or filled with zeros to `n` points."""
    return _transform(Call("fft", a, out=out), [(_FFT, n, axis)], norm)


@ruda.planned
def ifft(a: Any, n: int | None = None, axis: int = -1, norm: Norm = None, out: Any = None) -> Any:
    """The inverse of `fft`."""
    return _transform(Call("ifft", a, out=out), [(_IFFT, n, axis)], norm)


@ruda.planned
def rfft(a: Any, n: int | None = None, axis: int = -1, norm: Norm = None, out: Any = None) -> Any:
    """The first `n // 2 + 1` points of a real array's transform. The rest are their conjugates."""
    return _transform(Call("rfft", a, out=out), [(_RFFT, n, axis)], norm)


@ruda.planned
def irfft(a: Any, n: int | None = None, axis: int = -1, norm: Norm = None, out: Any = None) -> Any:
    """The inverse of `rfft`. `n` is the result's length, by default an even one."""
    return _transform(Call("irfft", a, out=out), [(_IRFFT, n, axis)], norm)


@ruda.planned
def hfft(a: Any, n: int | None = None, axis: int = -1, norm: Norm = None, out: Any = None) -> Any:
    """The real transform of a Hermitian signal, from its first half. `n` is the result's length."""
    return _transform(Call("hfft", a, out=out), [(_HFFT, n, axis)], norm)


@ruda.planned
def ihfft(a: Any, n: int | None = None, axis: int = -1, norm: Norm = None, out: Any = None) -> Any:
    """The inverse of `hfft`."""
    return _transform(Call("ihfft", a, out=out), [(_IHFFT, n, axis)], norm)


def fftn(a: Any, s: Lengths = None, axes: Lengths = None, norm: Norm = None, out: Any = None) -> Any:
    """`fft` along each of `axes`, by default all, with the lengths `s`."""
    return _of_axes("fftn", a, out, _FFT, s, axes, norm)


def ifftn(a: Any, s: Lengths = None, axes: Lengths = None, norm: Norm = None, out: Any = None) -> Any:
    """The inverse of `fftn`."""
    return _of_axes("ifftn", a, out, _IFFT, s, axes, norm)


def rfftn(a: Any, s: Lengths = None, axes: Lengths = None, norm: Norm = None, out: Any = None) -> Any:
    """`rfft` along the last of `axes`, and `fft` along the others."""
    return _of_axes("rfftn", a, out, _RFFT, s, axes, norm)


def irfftn(a: Any, s: Lengths = None, axes: Lengths = None, norm: Norm = None, out: Any = None) -> Any:
    """The inverse of `rfftn`."""
    return _of_axes("irfftn", a, out, _IRFFT, s, axes, norm)


def fft2(a: Any, s: Lengths = None, axes: Lengths = (-2, -1), norm: Norm = None, out: Any = None) -> Any:
    """`fftn`, by default of the last two axes."""
    return _of_axes("fft2", a, out, _FFT, s, axes, norm)


def ifft2(a: Any, s: Lengths = None, axes: Lengths = (-2, -1), norm: Norm = None, out: Any = None) -> Any:
    """The inverse of `fft2`."""
    return _of_axes("ifft2", a, out, _IFFT, s, axes, norm)


def rfft2(a: Any, s: Lengths = None, axes: Lengths = (-2, -1), norm: Norm = None, out: Any = None) -> Any:
    """`rfftn`, by default of the last two axes."""
    return _of_axes("rfft2", a, out, _RFFT, s, axes, norm)


def irfft2(a: Any, s: Lengths = None, axes: Lengths = (-2, -1), norm: Norm = None, out: Any = None) -> Any:
    """The inverse of `rfft2`."""
    return _of_axes("irfft2", a, out, _IRFFT, s, axes, norm)


def hfftn(a: Any, s: Lengths = None, axes: Lengths = None, norm: Norm = None, out: Any = None) -> Any:
    """As in SciPy: `fft` along all but the last of `axes`, and `hfft` along that."""
    return _of_axes("hfftn", a, out, _HFFT, s, axes, norm)


def ihfftn(a: Any, s: Lengths = None, axes: Lengths = None, norm: Norm = None, out: Any = None) -> Any:
    """The inverse of `hfftn`."""
    return _of_axes("ihfftn", a, out, _IHFFT, s, axes, norm)


def hfft2(a: Any, s: Lengths = None, axes: Lengths = (-2, -1), norm: Norm = None, out: Any = None) -> Any:
    """`hfftn`, by default of the last two axes."""
    return _of_axes("hfft2", a, out, _HFFT, s, axes, norm)


def ihfft2(a: Any, s: Lengths = None, axes: Lengths = (-2, -1), norm: Norm = None, out: Any = None) -> Any:
    """The inverse of `hfft2`."""
    return _of_axes("ihfft2", a, out, _IHFFT, s, axes, norm)


def _of_axes(name: str, a: Any, out: Any, kind: _Kind, s: Lengths, axes: Lengths, norm: Norm) -> Any:
    """A plan would not repeat the warning."""
    if s is not None and (axes is None or None in list(s)):
        advice = "give `axes` with `s`" if axes is None else "`s` should hold no None"
        warnings.warn(f"{name}: {advice}, as NumPy 2 deprecates that", DeprecationWarning, stacklevel=3)
    return _along_axes(name, a, out, kind, s, axes, norm)


@ruda.planned
def _along_axes(name: str, a: Any, out: Any, kind: _Kind, s: Lengths, axes: Lengths, norm: Norm) -> Any:
    call = Call(name, a, out=out)
    shape, is_hermitian = call.tensors[0].shape, kind.source is Form.MIRRORED
    axes = range(-len(shape if s is None else s), 0) if axes is None else axes
    axes = [normalize_axis_index(axis, len(shape)) for axis in axes]
    lengths: list[Any] = [shape[axis] for axis in axes] if s is None else list(s)
    if len(lengths) != len(axes):
        raise ValueError(f"{call.name}: `s` has {len(lengths)} lengths, and `axes` has {len(axes)}")
    lengths = [shape[axis] if n == -1 else n for n, axis in zip(lengths, axes, strict=True)]
    steps = [(kind._replace(source=Form.PLAIN), n, axis) for n, axis in zip(lengths, axes, strict=True)]
    if kind.source is not Form.PLAIN:
        if not axes:
            raise IndexError(f"{call.name} needs at least one axis")
        steps[-1] = kind, None if is_hermitian and s is None else lengths[-1], axes[-1]
    return _transform(call, steps if is_hermitian else steps[::-1], norm)


def _transform(call: Call, steps: Sequence[tuple[_Kind, int | None, int]], norm: Norm) -> Any:
    (x,) = call.tensors
    if not isinstance(norm, str | None) or norm not in _POWERS:
        raise ValueError(f'{call.name}: `norm` is {norm!r}, and must be "backward", "ortho" or "forward"')
    if not steps:
        call.output(x.shape, x.dtype, strided=True)[...] = x
    working = _working(x.dtype)
    for place, (kind, n, axis) in enumerate(steps):
        axis, is_hermitian = normalize_axis_index(axis, x.ndim), kind.source is Form.MIRRORED
        if kind.source is Form.REAL and category(x.dtype) == COMPLEX:
            raise TypeError(f"{call.name} takes a real array, and this has dtype {x.dtype}: use its real part, or fft")
        n = operator.index((2 * x.shape[axis] - 2 if is_hermitian else x.shape[axis]) if n is None else n)
        if n < 1:
            raise ValueError(f"{call.name}: Invalid number of FFT data points ({n})")
        shape = (*x.shape[:axis], n // 2 + 1 if kind.source is Form.REAL else n, *x.shape[axis + 1 :])
        dtype = (x.dtype if x.dtype == np.float16 else np.finfo(working).dtype) if is_hermitian else working
        is_last = place == len(steps) - 1
        y = call.output(shape, dtype, strided=True, in_place=place > 0) if is_last else call.empty(shape, dtype)
        if x.size:
            scale, sign = n ** -float(_POWERS[norm][kind.is_inverse]), -1.0 if kind.is_inverse else 1.0
            signs = Signs(sign, scale, scale if is_hermitian else scale * sign)
            _plans.run(call, x, y, axis, n, kind.source, signs, working)
        else:
            y[...] = np.zeros((), dtype)
        x = y
    return call.result()


def _working(dtype: DType) -> Any:
    """As in NumPy, integers and bools are transformed in f64, and narrow floats in f32."""
    is_single = dtype == np.complex64 or (category(dtype) == FLOAT and dtype.itemsize <= 4)
    return np.complex64 if is_single else np.complex128

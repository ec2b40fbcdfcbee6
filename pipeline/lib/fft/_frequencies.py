"""The frequency of each point of a spectrum, and the spectrum in their order."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

import ruda

from .._calls import Call

Axes = int | Sequence[int] | None


@ruda.kernel
def roll(x: Any, y: Any, shifts: tuple[int, ...]) -> None:
    assert x.shape == y.shape and all(0 <= shift <= length for shift, length in zip(shifts, x.shape, strict=True))
    place = ruda.position()
    axes = zip(place, shifts, x.shape, strict=True)
    y[place] = x[tuple(i - shift + length if i < shift else i - shift for i, shift, length in axes)]


@ruda.planned
def fftshift(x: Any, axes: Axes = None, *, out: Any = None) -> Any:
    """Rolls `axes`, by default all, so that the frequency 0 is in the middle."""
    return _shifted(Call("fftshift", x, out=out), axes, 1)


@ruda.planned
def ifftshift(x: Any, axes: Axes = None, *, out: Any = None) -> Any:
    """The inverse of `fftshift`."""
    return _shifted(Call("ifftshift", x, out=out), axes, -1)


def _shifted(call: Call, axes: Axes, sign: int) -> Any:
    (x,) = call.tensors
    given = range(x.ndim) if axes is None else [axes] if isinstance(axes, int | np.integer) else axes
    chosen, y = [normalize_axis_index(axis, x.ndim) for axis in given], call.output(x.shape, x.dtype, strided=True)
    shifts = tuple(sign * chosen.count(axis) * (length // 2) % max(length, 1) for axis, length in enumerate(x.shape))
    roll.over(x.shape)(x, y, shifts)
    undo = ifftshift if sign > 0 else fftshift
    return call.result(lambda gradient: (undo(gradient, chosen),))


def fftfreq(n: int, d: float = 1.0, device: Any = None, *, out: Any = None) -> Any:
    """The frequencies of `fft`'s points, for `n` samples that are `d` apart."""
    return _frequencies("fftfreq", n, d, device, out)


def rfftfreq(n: int, d: float = 1.0, device: Any = None, *, out: Any = None) -> Any:
    """The frequencies of `rfft`'s points, for `n` samples that are `d` apart."""
    return _frequencies("rfftfreq", n, d, device, out)


def _frequencies(name: str, n: int, d: float, device: Any, out: Any) -> Any:
    """They depend on no array, so the host lists them."""
    if not isinstance(n, int | np.integer) or n < 0:
        raise ValueError(f"{name}: `n` should be an integer that is not negative, and is {n!r}")
    cycles = np.arange(n // 2 + 1) if name == "rfftfreq" else (np.arange(n) + n // 2) % max(n, 1) - n // 2
    listed: Any = cycles * (1.0 / (n * d))
    if device is not None and device != "cpu":
        listed = (device if isinstance(device, ruda.ComputeClient) else ruda.ComputeClient(device)).array(listed)
    if out is None:
        return listed
    call = Call(name, out=out)
    call.output(listed.shape, listed.dtype, strided=True, casts=True)[...] = listed
    return call.result()

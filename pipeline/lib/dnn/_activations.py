"""Functions of each element. Each is a pair of plain functions, for its value and its slope, run by one kernel."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

import ruda

from .._calls import Call, is_row_major
from .._gradients import are_wanted
from .._types import BOOL, INTEGER, category
from ._arguments import axis_of, require_usual_floats
from ._rows import widened

_TANH_SCALE, _TANH_CUBE = 2 * math.sqrt(2 / math.pi), 0.044715
_SELU_ALPHA, _SELU_SCALE = 1.6732632423543772, 1.0507009873554805


class _Curve(NamedTuple):
    value: Callable[..., Any]
    slope: Callable[..., Any]
    integers: str = "refused"
    """Or "kept" as they are, or "promoted" to f32."""


def _sigmoid(x: Any) -> Any:
    # In this form nothing overflows, since not every device has an infinity to divide by.
    small = np.exp(-abs(x))
    return np.where(x < 0, small, 1) / (1 + small)


def _sigmoid_slope(x: Any) -> Any:
    small = np.exp(-abs(x))
    return small / ((1 + small) * (1 + small))


def _softplus(x: Any) -> Any:
    return np.maximum(x, 0) + np.log1p(np.exp(-abs(x)))


def _normal_share(x: Any) -> Any:
    return 0.5 + 0.5 * math.erf(x * math.sqrt(0.5))


def _cubic(x: Any) -> Any:
    """GELU's `(1 + tanh(y)) / 2` is `sigmoid(2 * y)`, which does not cancel."""
    return x * (_TANH_SCALE + _TANH_SCALE * _TANH_CUBE * x * x)


def _tanh_gelu_slope(x: Any) -> Any:
    return _sigmoid(_cubic(x)) + x * _sigmoid_slope(_cubic(x)) * (_TANH_SCALE + 3 * _TANH_SCALE * _TANH_CUBE * x * x)


def _mish_slope(x: Any) -> Any:
    gate = np.tanh(_softplus(x))
    return gate + x * (1 - gate * gate) * _sigmoid(x)


_CLIP = _Curve(
    lambda x, low, high: np.where(x < low, low, np.where(x > high, high, x)),
    lambda x, low, high: np.where((x <= low) | (x >= high), 0.0, 1.0),
    "kept",
)
_RELU = _Curve(lambda x: np.where(x < 0, 0, x), lambda x: np.where(x <= 0, 0.0, 1.0), "kept")
_LEAKY = _Curve(lambda x, slope: np.where(x > 0, x, x * slope), lambda x, slope: np.where(x > 0, 1.0, slope))
_ELU = _Curve(
    lambda x, alpha, scale, rate: scale * np.where(x > 0, x, alpha * np.expm1(x * rate)),
    lambda x, alpha, scale, rate: scale * np.where(x > 0, 1.0, alpha * rate * np.exp(x * rate)),
)
_GELUS = {
    "none": _Curve(
        lambda x: x * _normal_share(x), lambda x: _normal_share(x) + x * np.exp(-0.5 * x * x) / math.sqrt(math.tau)
    ),
    "tanh": _Curve(lambda x: x * _sigmoid(_cubic(x)), _tanh_gelu_slope),
}
_SIGMOID = _Curve(_sigmoid, _sigmoid_slope, "promoted")
_SILU = _Curve(lambda x: x * _sigmoid(x), lambda x: _sigmoid(x) + x * _sigmoid_slope(x))
_MISH = _Curve(lambda x: x * np.tanh(_softplus(x)), _mish_slope)
_TANH = _Curve(np.tanh, lambda x: 4 * _sigmoid_slope(2 * x), "promoted")
_LOGSIGMOID = _Curve(lambda x: -_softplus(-x), lambda x: _sigmoid(-x))
_SOFTPLUS = _Curve(
    lambda x, beta, limit: np.where(x * beta > limit, x, _softplus(x * beta) / beta),
    lambda x, beta, limit: np.where(x * beta > limit, 1.0, _sigmoid(x * beta)),
)
_SOFTSIGN = _Curve(lambda x: x / (1 + abs(x)), lambda x: 1 / np.square(1 + abs(x)), "promoted")
_HARDSIGMOID = _Curve(lambda x: np.clip(x + 3, 0, 6) / 6, lambda x: np.where(abs(x) < 3, 1 / 6, 0.0))
_HARDSWISH = _Curve(
    lambda x: x * np.clip(x + 3, 0, 6) / 6, lambda x: np.where(x <= -3, 0.0, np.where(x < 3, x / 3 + 0.5, 1.0))
)


@ruda.kernel
def _map(function: Any, numbers: Any, out: Any, *tensors: Any) -> None:
    at = ruda.position()
    for tensor in tensors:
        assert tensor.shape == out.shape
    is_float = out.dtype.kind not in "iu"
    out[at] = function(*[widened(tensor[at]) if is_float else tensor[at] for tensor in tensors], *numbers)


def _run(function: Any, numbers: tuple[float, ...], out: ruda.Tensor, *tensors: ruda.Tensor) -> None:
    if not out.ndim or all(map(is_row_major, (out, *tensors))):
        out, *flat = (tensor.reshape(out.size) for tensor in (out, *tensors))
        tensors = tuple(flat)
    _map.over(out.shape)(function, numbers, out, *tensors)


def _activate(name: str, curve: _Curve, input: Any, inplace: bool, out: Any, *numbers: float) -> Any:
    if inplace and out is not None:
        raise ValueError(f"{name}: give `inplace` or `out`, not both")
    if inplace and are_wanted([input]):
        # The gradient needs the old elements, and autograd must see the change.
        return input.copy_(_activate(name, curve, input.clone(), False, None, *numbers))
    call = Call(name, input, out=input if inplace else out)
    (x,) = call.tensors
    kind, dtype = category(x.dtype), x.dtype
    if kind == INTEGER and curve.integers == "kept":
        # Python compares an int with a float exactly.
        plain = (number.item() if isinstance(number, np.generic) else number for number in numbers)
        numbers = tuple(dtype.type(min(max(one, np.iinfo(dtype).min), np.iinfo(dtype).max)) for one in plain)
    else:
        if kind in (BOOL, INTEGER) and curve.integers == "promoted":
            dtype = np.dtype(np.float32)
        else:
            require_usual_floats(call, input=x)
        numbers = tuple(map(float, numbers))
    _run(curve.value, numbers, call.output(x.shape, dtype, strided=True, in_place=True), x)
    return call.result(lambda grad: (_backward(name, curve.slope, grad, input, numbers),))


def _backward(name: str, slope: Any, grad_output: Any, input: Any, numbers: tuple[float, ...]) -> Any:
    def chained(grad: Any, x: Any, *numbers: float) -> Any:
        return np.where((factor := slope(x, *numbers)) == 0, 0, grad * factor)

    call = Call(f"{name}_backward", grad_output, input)
    _run(chained, numbers, call.output(call.tensors[1].shape, call.tensors[1].dtype), *call.tensors)
    return call.result()


@ruda.planned
def relu(input: Any, inplace: bool = False, *, out: Any = None) -> Any:
    """`max(input, 0)`."""
    return _activate("relu", _RELU, input, inplace, out)


@ruda.planned
def relu6(input: Any, inplace: bool = False, *, out: Any = None) -> Any:
    """`input`, held between 0 and 6."""
    return _activate("relu6", _CLIP, input, inplace, out, 0, 6)


@ruda.planned
def hardtanh(input: Any, min_val: float = -1.0, max_val: float = 1.0, inplace: bool = False, *, out: Any = None) -> Any:
    """`input`, held between `min_val` and `max_val`."""
    if min_val > max_val:
        raise ValueError(f"hardtanh: `min_val` is {min_val}, which is greater than `max_val`, {max_val}")
    return _activate("hardtanh", _CLIP, input, inplace, out, min_val, max_val)


@ruda.planned
def leaky_relu(input: Any, negative_slope: float = 0.01, inplace: bool = False, *, out: Any = None) -> Any:
    """`input` where it is positive, and elsewhere `input * negative_slope`."""
    return _activate("leaky_relu", _LEAKY, input, inplace, out, negative_slope)


@ruda.planned
def elu(input: Any, alpha: float = 1.0, inplace: bool = False, *, out: Any = None) -> Any:
    """`input` where it is positive, and elsewhere `alpha * (exp(input) - 1)`."""
    return _activate("elu", _ELU, input, inplace, out, alpha, 1, 1)


@ruda.planned
def celu(input: Any, alpha: float = 1.0, inplace: bool = False, *, out: Any = None) -> Any:
    """`input` where it is positive, and elsewhere `alpha * (exp(input / alpha) - 1)`."""
    if not alpha:
        raise ValueError("celu: `alpha` cannot be 0")
    return _activate("celu", _ELU, input, inplace, out, alpha, 1, 1 / alpha)


@ruda.planned
def selu(input: Any, inplace: bool = False, *, out: Any = None) -> Any:
    """`1.0507 * elu(input, 1.6733)`."""
    return _activate("selu", _ELU, input, inplace, out, _SELU_ALPHA, _SELU_SCALE, 1)


@ruda.planned
def gelu(input: Any, approximate: str = "none", *, out: Any = None) -> Any:
    """`input` times the normal distribution's share below it, by `erf`, or with `approximate="tanh"` by `tanh`."""
    if approximate not in _GELUS:
        raise ValueError(f"gelu: `approximate` must be 'none' or 'tanh', not {approximate!r}")
    return _activate("gelu", _GELUS[approximate], input, False, out)


@ruda.planned
def sigmoid(input: Any, *, out: Any = None) -> Any:
    """`1 / (1 + exp(-input))`."""
    return _activate("sigmoid", _SIGMOID, input, False, out)


@ruda.planned
def logsigmoid(input: Any, *, out: Any = None) -> Any:
    """`log(sigmoid(input))`, which stays exact where that underflows."""
    return _activate("logsigmoid", _LOGSIGMOID, input, False, out)


@ruda.planned
def hardsigmoid(input: Any, inplace: bool = False, *, out: Any = None) -> Any:
    """`relu6(input + 3) / 6`."""
    return _activate("hardsigmoid", _HARDSIGMOID, input, inplace, out)


@ruda.planned
def silu(input: Any, inplace: bool = False, *, out: Any = None) -> Any:
    """`input * sigmoid(input)`."""
    return _activate("silu", _SILU, input, inplace, out)


@ruda.planned
def hardswish(input: Any, inplace: bool = False, *, out: Any = None) -> Any:
    """`input * hardsigmoid(input)`."""
    return _activate("hardswish", _HARDSWISH, input, inplace, out)


@ruda.planned
def mish(input: Any, inplace: bool = False, *, out: Any = None) -> Any:
    """`input * tanh(softplus(input))`."""
    return _activate("mish", _MISH, input, inplace, out)


@ruda.planned
def tanh(input: Any, *, out: Any = None) -> Any:
    """The hyperbolic tangent."""
    return _activate("tanh", _TANH, input, False, out)


@ruda.planned
def softplus(input: Any, beta: float = 1.0, threshold: float = 20.0, *, out: Any = None) -> Any:
    """`log(1 + exp(beta * input)) / beta`, or `input` itself where `beta * input` is over `threshold`."""
    return _activate("softplus", _SOFTPLUS, input, False, out, beta, threshold)


@ruda.planned
def softsign(input: Any, *, out: Any = None) -> Any:
    """`input / (1 + abs(input))`."""
    return _activate("softsign", _SOFTSIGN, input, False, out)


@ruda.planned
def glu(input: Any, dim: int = -1, *, out: Any = None) -> Any:
    """The first half of `input` along `dim`, times the sigmoid of the second."""
    call = Call("glu", input, out=out)
    (x,) = call.tensors
    axis = axis_of(call, dim, x.ndim)
    require_usual_floats(call, input=x)
    if not x.ndim or x.shape[axis] % 2:
        raise ValueError(f"glu: `input` must have an even length along `dim`, and has shape {x.shape}")
    a, b = _halves(x, axis)
    _run(lambda a, b: a * _sigmoid(b), (), call.output(a.shape, x.dtype, strided=True), a, b)
    return call.result(lambda grad: (_glu_backward(grad, input, axis),))


def _halves(x: ruda.Tensor, axis: int) -> tuple[ruda.Tensor, ruda.Tensor]:
    before, half = (slice(None),) * axis, x.shape[axis] // 2
    return x[*before, :half], x[*before, half:]


def _glu_backward(grad_output: Any, input: Any, axis: int) -> Any:
    call = Call("glu_backward", grad_output, input)
    grad, x = call.tensors
    (a, b), (by_a, by_b) = _halves(x, axis), _halves(call.output(x.shape, x.dtype), axis)
    _run(lambda grad, b: grad * _sigmoid(b), (), by_a, grad, b)
    _run(lambda grad, a, b: grad * a * _sigmoid_slope(b), (), by_b, grad, a, b)
    return call.result()

"""Keeps `torch.compile` out of Ruda's own functions.

It would compile each that it meets, with PyTorch in the place of NumPy, and read the arrays of `array_at`.
"""

import functools
import sys
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

Parameters = ParamSpec("Parameters")
ResultT = TypeVar("ResultT")

TRACER = "torch._dynamo"
"""Until this is in `sys.modules` nothing is traced, and that test costs less than a call."""
_DISABLED: list[Callable[..., Any]] = []


def is_traced() -> bool:
    """It may be False in a frame that holds none of PyTorch's tensors, though the frames below that are traced."""
    return sys.modules["torch"].compiler.is_dynamo_compiling()  # type: ignore[no-any-return]


def untraced(function: Callable[..., ResultT], args: tuple[Any, ...], kwargs: dict[str, Any]) -> ResultT:
    # The tracer would warn of a `functools.cache`.
    if not _DISABLED:
        _DISABLED.append(sys.modules["torch"].compiler.disable(_call))
    return _DISABLED[0](function, args, kwargs)  # type: ignore[no-any-return]


def _call(function: Callable[..., ResultT], args: tuple[Any, ...], kwargs: dict[str, Any]) -> ResultT:
    return function(*args, **kwargs)


def never_traced(function: Callable[Parameters, ResultT]) -> Callable[Parameters, ResultT]:
    """It costs a microsecond or two once the tracer is loaded, so it is for what is slow or cached."""

    @functools.wraps(function)
    def shielded(*args: Parameters.args, **kwargs: Parameters.kwargs) -> ResultT:
        return untraced(function, args, kwargs) if TRACER in sys.modules else function(*args, **kwargs)

    return shielded

"""Points errors and warnings at the user's own line."""

import os
import sys
import types
import warnings
from typing import NoReturn

from ..core.errors import Error, Frame
from ..runtime.tracing import TRACER
from .compiling import is_debugging

PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep


def _is_inside(frame: types.FrameType) -> bool:
    return frame.f_code.co_filename.startswith(PACKAGE) or str(frame.f_globals.get("__name__")).startswith(TRACER)


def _user_frame() -> tuple[types.FrameType, int]:
    """With its level as `warnings` counts from this function's caller."""
    frame, level = sys._getframe(1), 1
    while frame.f_back is not None and _is_inside(frame):
        frame, level = frame.f_back, level + 1
    return frame, level


def caller_file() -> str:
    return _user_frame()[0].f_code.co_filename


def raise_at_caller(error: Error) -> NoReturn:
    """An error with no line of its own names the user's call, and its traceback leaves out Ruda's insides."""
    frame, _ = _user_frame()
    error._at([Frame(frame.f_code.co_filename, frame.f_lineno)])
    if is_debugging():
        raise error
    raise error.with_traceback(None) from error.__cause__


def warn_at_caller(message: str) -> None:
    warnings.warn(message, stacklevel=_user_frame()[1])

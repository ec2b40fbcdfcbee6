"""Each makes the number at one `place` of a block of Philox's words. A block gives four, or two of 64 bits."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from ruda import f32, f64, i32, i64, u32, u64

from .._types import dtype_named
from ._philox import Words

Distribution = Callable[[Words, Any, Any], Any]

_NARROW: Any = u32, 32, f32
_WIDE: Any = u64, 64, f64


@cache
def checked(function: str, dtype: Any) -> Any:
    """The scalar type."""
    names = ("uint32", "uint64") if function == "bits" else ("float32", "float64", "float16", "bfloat16")
    if (chosen := dtype_named(names[0] if dtype is None else dtype)).name not in names:
        raise TypeError(f"{function}: `dtype` must be one of {', '.join(names)}, not {chosen}")
    return chosen.type


@cache
def per_block(dtype: Any) -> int:
    return 2 if np.dtype(dtype).itemsize == 8 else 4


@cache
def _digits(dtype: Any) -> int:
    return {"float16": 11, "bfloat16": 8, "float32": 24, "float64": 53}[np.dtype(dtype).name]


def bits(words: Words, place: Any, dtype: Any) -> Any:
    a, b, c, d = words
    if dtype is u64:
        halves: Any = np.where(place == 0, a, c), np.where(place == 0, b, d)
        return u64(halves[0]) | u64(halves[1]) << 32
    low, high = np.where(place == 0, a, b), np.where(place == 2, c, d)
    return dtype(np.where(place < 2, low, high))


def uniform(words: Words, place: Any, dtype: Any) -> Any:
    """It takes only the bits that the dtype holds, since rounding could give 1."""
    word, width, real = _WIDE if dtype is f64 else _NARROW
    return dtype(real(bits(words, place, word) >> width - _digits(dtype)) * 2.0 ** -_digits(dtype))


def normal(words: Words, place: Any, dtype: Any) -> Any:
    """By Box and Muller: neighbours are the two coordinates of one point."""
    signed: Any = i64 if dtype is f64 else i32
    word, width, real = _WIDE if dtype is f64 else _NARROW
    first = place - place % 2
    radius = np.sqrt(-2 * np.log((real(bits(words, first, word)) + 0.5) * 2.0**-width))
    angle = real(signed(bits(words, first + 1, word))) * (math.tau * 2.0**-width)
    return dtype(radius * np.where(place == first, np.cos(angle), np.sin(angle)))

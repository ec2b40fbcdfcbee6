"""Checks the options of `@ruda.kernel`, and the hints of `.tuned`."""

import operator
from typing import Any

from ...core import dtypes
from ...core.errors import ConfigError
from ...core.specialization import Options

MOST_HINTS = {"warps": 32, "stages": 16}


def checked_hints(given: dict[str, Any]) -> dict[str, Any]:
    hints = {}
    for name, value in given.items():
        if value is None:
            continue
        try:
            hints[name] = 0 if isinstance(value, bool) else operator.index(value)
        except TypeError:
            hints[name] = 0
        if not 1 <= hints[name] <= MOST_HINTS[name]:
            remedy = f"Give an int from 1 to {MOST_HINTS[name]}, or leave it out."
            raise ConfigError(f"a kernel cannot be tuned to {name}={value!r}", remedy=remedy)
    return hints


def checked_options(given: dict[str, Any]) -> Options:
    weak, precision, fast_math = given.pop("float", None), given.pop("precision", None), given.pop("fast_math", False)
    if given:
        unknown = ", ".join(given)
        raise ConfigError(f"ruda.kernel has no option {unknown}", remedy="Its options are float, precision, fast_math.")
    try:
        dtype = None if weak is None else dtypes.from_numpy(weak)
    except (TypeError, ValueError):
        dtype = None
    if weak is not None and dtype not in (dtypes.F32, dtypes.F64):
        raise ConfigError(f"float={weak!r} is not a type for Python's floats", remedy="Give ruda.f32 or ruda.f64.")
    if precision not in (None, "tf32"):
        raise ConfigError(f"there is no precision {precision!r}", remedy='Give "tf32", or leave it out for full f32.')
    if not isinstance(fast_math, bool):
        raise ConfigError(f"fast_math is {fast_math!r}", remedy="Give True or False.")
    return Options(dtype, precision, fast_math)

"""Runs the generated Python in the host's memory: block after block, with each block's threads taking turns."""

import ctypes
import linecache
import math
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from functools import partial
from typing import Any

import numpy as np

from ruda import ext

ARENA_BYTES = 48 << 10

Triple = tuple[int, int, int]


class PlainPython(ext.Device):
    target, model, forward_progress = "plainpy", "Python's interpreter", True

    def load(self, code: str, entry: str, block: Triple) -> Callable[[Triple, Sequence[Any]], None]:
        file, namespace = f"<plainpy {entry} {hash(code):x}>", dict[str, Any]()
        linecache.cache[file] = len(code), None, code.splitlines(keepends=True), file
        exec(compile(code, file, "exec"), namespace)

        def launch(grid: Triple, arguments: Sequence[Any]) -> None:
            with np.errstate(all="ignore"):
                for place in _places(grid):
                    arrays: dict[object, Any] = {}
                    start = namespace[entry]
                    _run([start(one, place, partial(_array, arrays, one), *arguments) for one in _places(block)])

        return launch


def _places(counts: Triple) -> Iterator[tuple[int, ...]]:
    return (place[::-1] for place in np.ndindex(counts[::-1]))


def _run(running: list[Iterator[bool]]) -> None:
    """A thread yields True at a barrier, and False where it merely lets the others go on."""
    waiting: list[Iterator[bool]] = []
    while running:
        steps = [(thread, next(thread, None)) for thread in running]
        waiting += [thread for thread, at_barrier in steps if at_barrier]
        if not (running := [thread for thread, at_barrier in steps if at_barrier is False]):
            running, waiting = waiting, []


def _array(
    arrays: dict[object, Any], thread: object, name: str, space: str, size: int, offset: int | None, table: bytes | None
) -> int:
    """The address of one of a block's arrays. Those with an offset lie in one arena."""
    key = "arena" if offset is not None else (name, thread if space == "local" else None)
    if key not in arrays:
        arrays[key] = ctypes.create_string_buffer(table or b"", size if offset is None else ARENA_BYTES)
    return ctypes.addressof(arrays[key]) + (offset or 0)


# What the generated code calls


def load(dtype: Any, address: int, index: Any) -> Any:
    size = np.dtype(dtype).itemsize
    return np.frombuffer(ctypes.string_at(address + size * int(index), size), dtype)[0]


def store(dtype: Any, address: int, index: Any, value: Any) -> None:
    ctypes.memmove(address + value.itemsize * int(index), value.tobytes(), value.itemsize)


def swap(dtype: Any, address: int, index: Any, expected: Any, value: Any) -> Any:
    if (old := load(dtype, address, index)).tobytes() == expected.tobytes():
        store(dtype, address, index, value)
    return old


def fma(a: Any, b: Any, c: Any) -> Any:
    """`a * b + c` with one rounding, on which Ruda's math functions rely."""
    if not (math.isfinite(a) and math.isfinite(b) and a and b):
        return a * b + c
    if not math.isfinite(c):
        return c
    exact, limits = Fraction(float(a)) * Fraction(float(b)) + Fraction(float(c)), np.finfo(a)
    # Its denominator is a power of two.
    exponent = exact.numerator.bit_length() - exact.denominator.bit_length()
    last_place = max(exponent, int(limits.minexp)) - int(limits.nmant)
    digits = type(a)(round(abs(exact) / Fraction(2) ** last_place))
    return np.ldexp(-digits if exact < 0 else digits, last_place)

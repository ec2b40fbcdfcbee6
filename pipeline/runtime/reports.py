"""Reads the records that kernels write when they fail or print. `core.artifact` describes their format."""

import itertools
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import Any

from ..core.artifact import LOG_WORDS, Field, Site
from ..core.dtypes import BOOL, F64, DType
from ..core.errors import BoundsError, describe

_Formatter = Callable[[Iterator[int]], str]
"""Takes a field's words from a record, and gives its text."""

_SITES: dict[int, tuple[Site, ...]] = {}
_TAGS = itertools.count(1)

_BUILT_IN_ERRORS = {error.__name__: error for error in (AssertionError, OverflowError, ValueError)}


def register(sites: tuple[Site, ...]) -> int:
    """The tag by which a loaded artifact's records name it."""
    tag = next(_TAGS)
    if sites:
        _SITES[tag] = sites
    return tag


def failure(record: Sequence[int]) -> Exception:
    site, message = _read(record[0], itertools.chain(record[1:], itertools.repeat(0)))
    if site.kind == "BoundsError":
        return BoundsError(message, site.frames, "Guard the access, or launch with a shape that fits the tensor.")
    return _BUILT_IN_ERRORS[site.kind](describe(message or "an assertion failed in a kernel", site.frames))


def used_words(asked: int) -> int:
    """How much of a log may hold records, its counter included."""
    return min(asked + 1, LOG_WORDS)


def flush_log(read: Callable[[int], Sequence[int]], clear: Callable[[int], object]) -> None:
    """Print a log's records and empty it. Each function takes a number of words from its start."""
    if asked := read(1)[0]:
        log = read(used_words(asked))
        clear(len(log))
        write_log(log)


def write_log(log: Sequence[int]) -> None:
    """Print the records in the `used_words` of a log."""
    words, lines = iter(log[1:]), []
    while header := next(words, 0):
        lines.append(_read(header, words)[1])
    sys.stdout.write("".join(lines))
    sys.stdout.flush()
    if log[0] >= LOG_WORDS:
        print(f"ruda: the print log was full after {len(lines)} records, and the rest were dropped", file=sys.stderr)


def _read(header: int, words: Iterator[int]) -> tuple[Site, str]:
    site, pieces = _site(header)
    return site, "".join([piece if isinstance(piece, str) else piece(words) for piece in pieces])


@lru_cache(maxsize=256)
def _site(header: int) -> tuple[Site, list[str | _Formatter]]:
    site = _SITES[header >> 32][header & 0xFFFFFFFF]
    return site, [piece if isinstance(piece, str) else _formatter(piece) for piece in site.message]


def _formatter(field: Field) -> _Formatter:
    number, parts = _decoder(field.dtype.part, field.weak), range(1 + field.dtype.is_complex)
    return lambda words: field.show([number(next(words)) for _ in parts])


def _decoder(dtype: DType, weak: bool) -> Callable[[int], Any]:
    if not dtype.is_float:
        return bool if dtype is BOOL else dtype.wrap
    bits = dtype.unsigned

    def decode(word: int) -> float:
        value = bits.scalar_type(word & bits.max).view(dtype.scalar_type)
        # A Python float that was computed in f32 shows the digits that f32 has: 0.1, not 0.10000000149011612.
        return float(str(value)) if weak and dtype is not F64 else float(value)

    return decode

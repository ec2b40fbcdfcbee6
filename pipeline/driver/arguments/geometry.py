"""The shapes that a launch may have."""

import math
import operator
from typing import Any, NamedTuple

from ...core.errors import LaunchError
from ...core.specialization import GRID_LIMIT, NARROW_LIMIT

MAX_THREADS, MAX_DEPTH = 1024, 64
"""CUDA's bounds on a block and on its z axis. They hold on every device, so that a launch is portable."""

MAX_POSITIONS = 1 << 62


class RudaCount(NamedTuple):
    """How many blocks a launch has along each axis."""

    x: int = 1
    """The first axis."""
    y: int = 1
    """The second."""
    z: int = 1
    """The third."""


class RudaDim(NamedTuple):
    """How many threads a block has along each axis."""

    x: int = 1
    """The first axis."""
    y: int = 1
    """The second."""
    z: int = 1
    """The third."""


RudaCount.__module__ = RudaDim.__module__ = "ruda"

Form = tuple[int, tuple[int, int, int] | None, bool, bool]
"""The fields of a `Geometry`, as a tuple because every launch hashes it."""

Grid = tuple[Form, tuple[int, ...], bool]
"""The form of a launch, its extents, and whether they are within a narrow launch's limits."""

NARROW_PROGRAMS = NARROW_LIMIT // MAX_THREADS
"""The bound on tile programs in a narrow launch, each of which may become a whole block of threads."""

_LINE: Form = (1, None, True, False)


def over(shape: Any) -> Grid:
    if type(shape) is int and 0 <= shape <= NARROW_LIMIT:
        return _LINE, (shape,), True
    several = isinstance(shape, tuple | list)
    extents = _lengths(shape, 0, "the shape of .over", "Give an int or a tuple of ints, such as out.shape.")
    return (len(extents), None, not several, False), extents, _is_narrow(extents)


def pieces(extents: tuple[int, ...], ends_are_narrow: bool) -> Grid:
    return (len(extents), None, False, True), extents, _is_narrow(extents, NARROW_PROGRAMS) and ends_are_narrow


def blocks(key: Any) -> Grid:
    if type(key) is not tuple or len(key) != 2:
        raise LaunchError(
            f"a kernel's brackets take a count and a dim, not {key!r}",
            remedy="Write kernel[count, dim](...), as in kernel[(4, 2), 128]; kernel[count, None](...) for tile"
            " programs; or kernel.over(shape)(...).",
        )
    count, dim = key
    if (tiles := dim is None) and type(count) is int and 0 <= count <= NARROW_PROGRAMS:
        return (1, (1, 1, 1), False, True), (count,), True
    if type(count) is int and type(dim) is int and 0 < dim <= MAX_THREADS and 0 <= count * dim <= NARROW_LIMIT:
        return (1, (dim, 1, 1), False, False), (count,), True
    if isinstance(count, RudaDim) or isinstance(dim, RudaCount):
        raise LaunchError("the count and the dim are the wrong way round", remedy="Write kernel[count, dim](...).")
    extents, (x, y, z) = _axes(count, 0, "count"), (*_axes(1 if tiles else dim, 1, "dim"), 1, 1)[:3]
    if x * y * z > MAX_THREADS or z > MAX_DEPTH:
        raise LaunchError(
            f"a block of {dim!r} threads is too large",
            remedy=f"Use at most {MAX_THREADS} threads in all and {MAX_DEPTH} along z, and launch more blocks.",
        )
    # The named tuple always has three fields, so only its values tell which axes are in use.
    while isinstance(count, RudaCount) and len(extents) > 1 and extents[-1] == 1:
        extents = extents[:-1]
    narrow = _is_narrow((*extents, x * y * z), NARROW_PROGRAMS if tiles else NARROW_LIMIT)
    return (len(extents), (x, y, z), False, tiles), extents, narrow and max(extents[1:], default=0) <= GRID_LIMIT


def _axes(given: Any, least: int, name: str) -> tuple[int, ...]:
    remedy = f"Give an int or a tuple of up to three, x first, each at least {least}."
    lengths = _lengths(given, least, f"the {name} of a launch", remedy)
    if not 1 <= len(lengths) <= 3:
        raise LaunchError(f"the {name} of a launch has {len(lengths)} axes", remedy=remedy)
    return lengths


def _lengths(given: Any, least: int, what: str, remedy: str) -> tuple[int, ...]:
    entries = given if isinstance(given, tuple | list) else (given,)
    try:
        lengths = tuple(map(operator.index, entries))
    except TypeError:
        raise LaunchError(f"{what} is {given!r}, which is not made of integers", remedy=remedy) from None
    if bool in map(type, entries) or min(lengths, default=least) < least:
        raise LaunchError(f"{what} is {given!r}", remedy=remedy)
    return lengths


def _is_narrow(lengths: tuple[int, ...], limit: int = NARROW_LIMIT) -> bool:
    total = math.prod(filter(None, lengths))
    # The limit leaves room for the threads that a tile program may become, and so does this.
    if total > (most := MAX_POSITIONS // (NARROW_LIMIT // limit)):
        what = "threads" if limit == NARROW_LIMIT else "tile programs"
        raise LaunchError(
            f"a launch of {total:,} {what} is too large", remedy=f"Launch at most 2**{most.bit_length() - 1}."
        )
    return total <= limit

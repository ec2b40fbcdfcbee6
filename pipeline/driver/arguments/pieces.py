"""Finds the grid of a `kernel(*args)` launch from its partitioned arguments.

Their grids of pieces must be equal once axes of length 1 are dropped. Such axes are yet paired wherever they can be, so
that a tensor which shrinks to one piece along an axis is launched as it was, with the same compiled code.
"""

import itertools
from collections.abc import Sequence
from functools import lru_cache

from ...core.errors import LaunchError
from ...core.specialization import NARROW_LIMIT
from . import geometry
from .geometry import Grid
from .partitions import Cut
from .reading import Axes, Call, decode

_Outline = tuple[Cut, tuple[bool, ...]]
"""A partition's cut, and whether it has just one piece along each axis."""


def grid_of(call: Call, kernel: str, parameters: Sequence[str], given: Grid | None) -> Grid:
    """`given` is the launch's own geometry, if it has one. Sets `call.axes`."""
    if given is not None:
        if call.cuts:
            raise LaunchError(
                f"`{_names(call, parameters)[0]}` is partitioned, but this launch has a geometry of its own",
                remedy=f"Write {kernel}(...) to run one tile program for each piece, or pass the tensor itself.",
            )
        return given
    if not call.cuts:
        raise LaunchError(
            f"`{kernel}` is a kernel, and this call does not say how many threads or tile programs to run",
            remedy=f"Write {kernel}.over(shape)(...) or {kernel}[count, dim](...),"
            " or pass ruda.partition(tensor, shape) for its output.",
        )
    cuts = list(call.cuts.values())
    grids = [cut.grid(call.views[place].layout.shape) for place, cut in call.cuts.items()]
    if len({tuple(count for count in grid if count != 1) for grid in grids}) > 1:
        found = ", ".join(f"`{name}` has {grid}" for name, grid in zip(_names(call, parameters), grids, strict=True))
        raise LaunchError(
            f"the partitioned arguments have different grids of pieces: {found}",
            remedy="Choose shapes that give them equal grids, leaving aside axes with one piece.",
        )
    call.axes = _numbering(
        tuple((cut, tuple(count == 1 for count in grid)) for cut, grid in zip(cuts, grids, strict=True))
    )
    extents = tuple(count for count, axis in zip(grids[0], call.axes[0], strict=True) if axis is not None)
    ends = [
        count * (piece or 0)
        for cut, grid in zip(cuts, grids, strict=True)
        for count, piece in zip(grid, cut.shape, strict=True)
    ]
    return geometry.pieces(extents or (1,), max(ends, default=0) <= NARROW_LIMIT)


def _names(call: Call, parameters: Sequence[str]) -> list[str]:
    names = decode(call, parameters, call.views).tensors
    return [names[place] for place in call.cuts]


@lru_cache(maxsize=1024)
def _numbering(outlines: tuple[_Outline, ...]) -> tuple[Axes, ...]:
    """The launch has those axes of the first partition that every other one shares. The rest have one piece."""
    pairings = [_pairing(outlines[0], outline) for outline in outlines]
    shared = [axis for axis in sorted(pairings[0]) if all(axis in pairing for pairing in pairings)]
    numbers = [{pairing[axis]: number for number, axis in enumerate(shared)} for pairing in pairings]
    return tuple(tuple(map(own.get, range(len(cut.shape)))) for own, (cut, _) in zip(numbers, outlines, strict=True))


def _pairing(first: _Outline, other: _Outline) -> dict[int, int]:
    """From axes of the first partition to the other's, in order.

    Where single pieces leave a choice, axes with equal piece lengths are the likeliest to grow together.
    """
    (ours, our_gaps), (theirs, their_gaps) = _split(first), _split(other)
    pairs = dict(zip(ours, theirs, strict=True))
    for mine, yours in zip(our_gaps, their_gaps, strict=True):
        count = min(len(mine), len(yours))
        choices = itertools.product(itertools.combinations(mine, count), itertools.combinations(yours, count))
        pairs |= max(
            (dict(zip(a, b, strict=True)) for a, b in itertools.islice(choices, 256)),
            key=lambda choice: sum(first[0].shape[a] == other[0].shape[b] for a, b in choice.items()),
        )
    return pairs


def _split(outline: _Outline) -> tuple[list[int], list[list[int]]]:
    """The axes with other than one piece, and those with one before, between and after them. Whole axes are neither."""
    cut, singles = outline
    several: list[int] = []
    gaps: list[list[int]] = [[]]
    for axis, (piece, is_single) in enumerate(zip(cut.shape, singles, strict=True)):
        if not is_single:
            several.append(axis)
            gaps.append([])
        elif piece:
            gaps[-1].append(axis)
    return several, gaps

"""`ruda.partition`: a tensor and the shape of its pieces."""

import operator
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

from ...core.errors import Error, LaunchError
from ...runtime import arrays
from ..callers import raise_at_caller
from ..tensors.tensor import Tensor

MAX_LENGTH = 1 << 60
"""A piece's end then fits an i64 wherever it starts."""

_SHAPE_REMEDY = "Give a positive int for each axis, or None for a whole axis, as in ruda.partition(t, (128, None))."


@dataclass(frozen=True, eq=False)
class Cut:
    """The shape of a partition's pieces. Equal cuts are one object, so they hash by address."""

    shape: tuple[int | None, ...]

    def grid(self, lengths: tuple[int, ...]) -> tuple[int, ...]:
        """How many pieces lie along each axis of a tensor."""
        return tuple(-(-length // piece) if piece else 1 for length, piece in zip(lengths, self.shape, strict=True))


class Partition:
    """Pass it to a kernel in place of its tensor. Each tile program then gets one piece."""

    __slots__ = ("_cut", "_tensor")
    __hash__ = None  # type: ignore[assignment]

    _cut: Cut
    _tensor: Any

    def __repr__(self) -> str:
        return f"<partition of a {type(self._tensor).__name__} into pieces of {self._cut.shape}>"


def partition(t: Any, shape: Any) -> Partition:
    """Split a tensor into disjoint pieces of this shape, the last on each axis ragged. `None` is a whole axis.

    `kernel(*args)` runs one tile program for each piece. Nothing is copied.
    """
    made = Partition()
    made._tensor = t
    # Most launches make a partition anew, so the usual one takes no more than this.
    try:
        made._cut = cut = _cut_of(*shape) if type(shape) is tuple else _cut_of(shape)
        if t.ndim == len(cut.shape):
            return made
    except (AttributeError, TypeError):
        pass
    try:
        rank = _rank_of(t)
        made._cut = _any_cut(shape)
        require_rank(made._cut, rank)
    except Error as error:
        error._problem = f"ruda.partition's argument {error._problem}"
        raise_at_caller(error)
    return made


def require_rank(cut: Cut, rank: int) -> None:
    if len(cut.shape) != rank:
        raise LaunchError(f"has rank {rank}, but its pieces have the shape {cut.shape}", remedy=_SHAPE_REMEDY)


def _rank_of(t: Any) -> int:
    if isinstance(t, Tensor):
        return t.ndim
    if (view_of := arrays.reader_for(t)) is None:
        raise LaunchError(f"is of type {type(t).__name__}, which is not a tensor", remedy="Pass an array or a Tensor.")
    return len(view_of(t).layout.shape)


_interned = cache(Cut)


@lru_cache(maxsize=1024, typed=True)
def _cut_of(*entries: Any) -> Cut:
    shape = tuple(None if entry is None else operator.index(entry) for entry in entries)
    if bool in map(type, entries) or not all(length is None or 0 < length <= MAX_LENGTH for length in shape):
        raise TypeError
    return _interned(shape)


def _any_cut(shape: Any) -> Cut:
    try:
        return _cut_of.__wrapped__(*shape) if isinstance(shape, tuple | list) else _cut_of.__wrapped__(shape)
    except TypeError:
        raise LaunchError(f"cannot be cut into pieces of shape {shape!r}", remedy=_SHAPE_REMEDY) from None

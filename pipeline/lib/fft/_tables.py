"""Roots of unity and chirps. The host works them out in f64 from exact whole turns, and they are rounded once."""

import contextvars
import math
import sys
import threading
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

import ruda

from ._butterflies import powers
from ._kernels import Tables

Array = np.ndarray[Any, Any]

KEPT_PLANS, KEPT_SHARE = 512, 32
"""Past so many plans, or one part in so many of the device's memory, the tables used longest ago are dropped."""


def roots(steps: Array, n: int) -> Array:
    """exp(-2 pi i steps / n), by way of an angle of at most an eighth of a turn."""
    quarters, rest = np.divmod(4 * (steps % n) + n // 2, n)
    angles = (rest - n // 2) * (math.pi / 2 / n)
    turned: Array = (np.cos(angles) - 1j * np.sin(angles)) * np.array([1, -1j, -1, 1j])[quarters % 4]
    return turned


def twiddles(radices: tuple[int, ...]) -> Array:
    rows = []
    for axis, radix in enumerate(radices):
        rest = math.prod(radices[axis + 1 :])
        rows += [roots(np.arange(rest) * power, radix * rest) for power in powers(radix)]
    return np.concatenate(rows)


def split_roots(n: int, grain: int) -> Array:
    """The first `grain` roots less 1, and then every `grain`-th."""
    return np.concatenate([np.expm1(np.arange(grain) * (-1j * math.tau / n)), roots(np.arange(0, n, grain), n)])


def halves(n: int) -> Array:
    return roots(np.arange(n // 2 + 1), n)


def chirp(n: int) -> Array:
    """Bluestein's: a transform is a convolution with its conjugate, between two products with it."""
    return roots(np.arange(n, dtype=np.int64) ** 2 % (2 * n), 2 * n)


def chirp_spectrum(n: int, length: int) -> Array:
    """The conjugate of that convolution's, for a power of two, and with the inverse transform's scale."""
    line = np.zeros(length, complex)
    line[:n] = chirp(n).conj()
    line[:-n:-1] = line[1:n]
    columns, turns = line[None], roots(np.arange(length // 2), length)
    while (width := columns.shape[1] // 2) > 0:
        even, odd = columns[:, :width], columns[:, width:] * turns[::width, None]
        columns = np.concatenate([even + odd, even - odd])
    return columns[:, 0].conj() / length


class _Kept(NamedTuple):
    tables: list[Tables]
    size: int


_kept: dict[Hashable, _Kept] = {}
"""The last to be used comes last."""
_captured: dict[Hashable, _Kept] = {}
"""PyTorch's graphs do not own Ruda's tensors, so these must stay."""
_lock = threading.Lock()


def on_device(plan: Hashable, recipes: Sequence[Tables], client: ruda.ComputeClient, dtype: Any) -> list[Tables]:
    """A recipe is one of the functions above, with its arguments."""
    key, torch = (plan, client), sys.modules.get("torch")
    with _lock:
        if (kept := _kept.pop(key, None) or _captured.get(key)) is None:
            # In a context of their own, the uploads are no part of a graph that the caller is capturing.
            kept = contextvars.Context().run(_uploaded, recipes, client, dtype)
            room = client.capabilities.memory_bytes // KEPT_SHARE - kept.size
            while _kept and (len(_kept) >= KEPT_PLANS or sum(one.size for one in _kept.values()) > room):
                del _kept[next(iter(_kept))]
        is_captured = torch and torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing()
        (_captured if is_captured else _kept)[key] = kept
    return kept.tables


def _uploaded(recipes: Sequence[Tables], client: ruda.ComputeClient, dtype: Any) -> _Kept:
    wanted = {recipe for its in recipes for recipe in its if recipe}
    made = {recipe: client.array(recipe[0](*recipe[1:]).astype(dtype)) for recipe in wanted}
    size = sum(table.size * table.dtype.itemsize for table in made.values())
    return _Kept([Tables(*map(made.get, its)) for its in recipes], size)

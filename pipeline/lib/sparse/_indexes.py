"""Arrays of indexes: checking them, and going from one form to another. Most of this waits for the device."""

from typing import Any

import numpy as np

import ruda

from .. import prim
from .._types import DType

_MOST_NARROW = 2**31 - 2**20
"""Kernels may count a little past the end."""

_SLOTS = 1024
"""A flag that most threads may set is spread over this many words, or they would queue for it."""


def index_type(*lengths: int) -> DType:
    return np.dtype(np.int32 if max(lengths) <= _MOST_NARROW else np.int64)


def settled(tensor: ruda.Tensor) -> ruda.Tensor:
    """For what is about to be kept. A read is refused in a capture, where the tensor has not been filled."""
    tensor[:1].numpy()
    return tensor


@ruda.kernel
def _check(given: Any, most: int, ascends: bool, copy: Any, first_bad: Any) -> None:
    assert len(given) == len(copy) and len(first_bad) == 1
    k: Any = ruda.position()
    if not 0 <= given[k] <= most or (ascends and k > 0 and given[k] < given[k - 1]):
        ruda.atomic.min(first_bad, 0, k)
    copy[k] = given[k]


def checked(name: str, given: ruda.Tensor, dtype: DType, most: int, why: str, ascends: bool = False) -> ruda.Tensor:
    """A copy, which nothing else can change. `why` says what sets the bound."""
    copy, first_bad = given.client.empty(len(given), dtype), given.client.full(1, len(given), dtype)
    _check.over(len(given))(given, most, ascends, copy, first_bad)
    if (k := int(first_bad[0])) == len(given):
        return copy
    if 0 <= (index := int(given[k])) <= most:
        why = f"the one before it is {int(given[k - 1])}, and they must not decrease"
    raise ValueError(f"{name}[{k}] is {index}, but {'an index cannot be negative' if index < 0 else why}")


def count_while(is_true: Any, length: Any) -> Any:
    """For how many indexes from 0 something holds that, once false, stays false."""
    low, high = 0, length
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if is_true(middle) else (low, middle)
    return low


@ruda.kernel
def _count_by_search(ascending: Any, first: int, counts: Any) -> None:
    i: Any = ruda.position()
    counts[i] = count_while(lambda k: ascending[k] < first + i, len(ascending)) - first


@ruda.kernel
def _count_in_turn(ascending: Any, first: int, counts: Any) -> None:
    k = 0
    for i in range(len(counts)):
        while k < len(ascending) and ascending[k] < first + i:
            k += 1
        counts[i] = k - first


def _counts_below(ascending: ruda.Tensor, first: int, length: int) -> ruda.Tensor:
    """For each number from `first` on, how many elements are less, leaving out the `first` that always are."""
    client = ascending.client
    launch = _count_in_turn[1, 1] if client.capabilities.device == "cpu" else _count_by_search.over(length)
    launch(ascending, first, counts := client.empty(length, ascending.dtype))
    return counts


def pointers_of(rows: ruda.Tensor, height: int) -> ruda.Tensor:
    """Where each row starts, and the last ends, if the rows ascend."""
    return _counts_below(rows, 0, height + 1)


def rows_of(indptr: ruda.Tensor, nnz: int) -> ruda.Tensor:
    return settled(_counts_below(indptr, 1, nnz))


@ruda.kernel
def _compare_neighbours(keys: Any, found: Any) -> None:
    k: Any = ruda.position()
    before, after = (tuple(key[place] for key in keys) for place in (k, k + 1))
    if before >= after:
        ruda.atomic.store(found, (int(before == after), k % _SLOTS), 1)


def disorder(*keys: ruda.Tensor) -> tuple[bool, bool]:
    """Whether some entry's keys are less than those of the one before, and whether some are equal to them."""
    found = keys[0].client.zeros((2, _SLOTS), np.int32)
    _compare_neighbours.over(max(len(keys[0]) - 1, 0))(keys, found)
    descends, repeats = (bool(slots.any()) for slots in found.numpy())
    return descends, repeats


@ruda.kernel
def move(source: Any, taken: Any, to: Any, places: Any) -> None:
    """`to[places] = source[taken]`. Each has an array of indexes for each axis, or none, to go in order."""
    k = ruda.position()
    value = source[tuple(index[k] for index in taken) or k]
    # No caller names a place twice.
    with ruda.unsafe():
        to[tuple(index[k] for index in places) or k] = value


def take(source: ruda.Tensor, order: ruda.Tensor | None) -> ruda.Tensor:
    if order is None:
        return source
    move.over(len(order))(source, (order,), made := source.client.empty(len(order), source.dtype), ())
    return made


@ruda.kernel
def _sort_by_counting(keys: Any, slots: Any, order: Any) -> None:
    for key in keys:
        slots[key + 1] += 1
    for key in range(1, len(slots)):
        slots[key] += slots[key - 1]
    for place, key in enumerate(keys):
        order[slots[key]] = place
        slots[key] += 1


def sorting(keys: ruda.Tensor, bound: int) -> ruda.Tensor:
    """The stable order of keys that are less than the bound."""
    order = keys.client.empty(len(keys), keys.dtype)
    # One core makes these two passes sooner than all of them make a radix sort's.
    if keys.client.capabilities.device == "cpu" and bound <= 8 * len(keys):
        _sort_by_counting[1, 1](keys, keys.client.zeros(bound + 1, keys.dtype), order)
    else:
        prim.argsort(keys, out=order)
    return order


@ruda.kernel
def _flag_changes(rows: Any, columns: Any, flags: Any) -> None:
    assert len(flags) == len(rows) + 1 == len(columns) + 1
    k: Any = ruda.position()
    flags[k] = not 0 < k < len(rows) or rows[k] != rows[k - 1] or columns[k] != columns[k - 1]


@ruda.kernel
def _flag_nonzeros(dense: Any, flags: Any) -> None:
    flags[ruda.position()] = dense[ruda.position()] != 0


@ruda.kernel
def _list_flagged(counts: Any, width: int, rows: Any, columns: Any) -> None:
    k: Any = ruda.position()
    if (slot := counts[k] - 1) >= (counts[k - 1] if k else 0):
        ruda.atomic.store(rows, slot, k // width)
        ruda.atomic.store(columns, slot, k % width)


def _flagged(flags: ruda.Tensor) -> tuple[ruda.Tensor, ruda.Tensor]:
    counts = prim.cumsum(flags, dtype=index_type(flags.size))
    count = int(counts[-1]) if flags.size else 0
    rows, columns = (flags.client.empty(count, index_type(count, *flags.shape)) for _ in range(2))
    _list_flagged.over(flags.size)(counts, flags.shape[1], rows, columns)
    return rows, columns


def nonzero(dense: ruda.Tensor) -> tuple[ruda.Tensor, ruda.Tensor]:
    _flag_nonzeros.over(dense.shape)(dense, flags := dense.client.empty(dense.shape, np.bool_))
    return _flagged(flags)


def runs(rows: ruda.Tensor, columns: ruda.Tensor) -> ruda.Tensor:
    """Where each run of entries in one place starts, and the last ends."""
    _flag_changes.over(len(rows) + 1)(rows, columns, flags := rows.client.empty(len(rows) + 1, np.bool_))
    return _flagged(flags[None])[1]

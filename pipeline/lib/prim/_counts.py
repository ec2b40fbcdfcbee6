"""`bincount`. Blocks count in shared memory where the bins fit, and every addition is of integers, so order is moot."""

import operator
from typing import Any

import numpy as np

import ruda

from .._calls import Call
from .._types import COMPLEX, INTEGER, category
from . import _serial
from ._folds import adding, extreme, fold_lines
from ._reductions import plain

ITEMS = 4
_BLOCKS = (4 << 10, 256), (32 << 10, 256), (192 << 10, 1024)
"""The bytes of bins that a block may keep, and its threads."""


@ruda.planned
def bincount(x: Any, /, weights: Any = None, minlength: int = 0, *, out: Any = None) -> Any:
    """`numpy.bincount`. It waits for the greatest element, unless `out` is given, whose length is then the result's."""
    call = Call("bincount", np.zeros(0, np.int64) if isinstance(x, list | tuple) and not x else x, weights, out=out)
    bins, weights = call.tensors
    if bins.ndim != 1 or (weights is not None and weights.shape != bins.shape):
        raise ValueError("bincount: `x` must have one axis, and `weights` the same shape")
    if category(bins.dtype) > INTEGER:
        raise TypeError(f"bincount: `x` must hold integers, and has dtype {bins.dtype}")
    if weights is not None and category(weights.dtype) == COMPLEX:
        raise TypeError(f"bincount: `weights` must be real, and have dtype {weights.dtype}")
    if (length := operator.index(minlength)) < 0:
        raise ValueError("bincount: `minlength` must not be negative")
    bins = plain(bins)
    if out is None:
        length = max(length, _needed(call, bins))
    elif len(getattr(out, "shape", ())) == 1:
        length = max(length, out.shape[0])
    y = call.output((length,), np.int64 if weights is None or not bins.size else np.float64)
    if not bins.size:
        y[...] = 0
    elif not length:
        raise ValueError("bincount: `out` has no bins")
    elif _serial.is_serial(call):
        _in_parts(call, bins, weights, y)
    elif weights is None:
        _count(call, bins, y)
    else:
        _weigh(call, bins, weights, y)
    return call.result()


def _needed(call: Call, bins: ruda.Tensor) -> int:
    if not bins.size:
        return 0
    # Without its sign, a negative number is the greatest.
    unsigned = bins.view(f"u{bins.dtype.itemsize}")
    fold_lines(
        call, 2, unsigned[None, None], top := call.empty((1, 1, 1), unsigned.dtype), extreme(unsigned.dtype, True)
    )
    if (greatest := top.numpy().item()) > min(np.iinfo(bins.dtype).max, 2**63 - 1):
        raise ValueError("bincount: `x` must have no negative elements")
    return int(greatest) + 1


def _in_parts(call: Call, bins: ruda.Tensor, weights: Any, out: ruda.Tensor) -> None:
    parts = max(min(call.capabilities.processors, len(bins) // max(len(out), _serial.PART)), 1)
    # The gap keeps each core's bins in cache lines of its own.
    totals = call.zeros((parts, len(out) + 16), out.dtype)[:, : len(out)]
    _serial.tally[parts, None](bins, weights, totals, ruda.cdiv(len(bins), parts))
    fold_lines(call, 1, totals[None], out[None, None], adding(out.dtype, out.dtype))


@ruda.kernel
def _tally(bins: Any, totals: Any, given: Any, share: Any, update: Any, private: ruda.Const) -> None:
    """`share(bin, i, *given)` has a number for each of the `totals`. A block keeps `private` bins of each by itself."""
    t, threads, length = ruda.thread_idx.x, ruda.block_dim.x, len(totals[0])
    own = [ruda.shared(private, total.dtype) for total in totals] if private else totals
    if private:
        assert length <= private
        for place in range(t, length, threads):
            for one in own:
                one[place] = 0
        ruda.barrier()
    for first in range(ruda.block_idx.x * threads * ITEMS + t, len(bins), ruda.grid_dim.x * threads * ITEMS):
        places = [first + i * threads for i in range(ITEMS)]
        for place, found in zip(places, [bins[place] if place < len(bins) else 0 for place in places], strict=True):
            if place < len(bins):
                for one, amount in zip(own, share(found, place, *given), strict=True):
                    update(one[:length], found, amount)
    if private:
        ruda.barrier()
        for place in range(t, length, threads):
            for one, total in zip(own, totals, strict=True):
                update(total, place, one[place])


def _run(call: Call, bins: ruda.Tensor, totals: tuple[ruda.Tensor, ...], given: Any, share: Any, update: Any) -> None:
    can, each, length = call.capabilities, sum(total.dtype.itemsize for total in totals), len(totals[0])
    room, threads = next((one for one in _BLOCKS if length * each <= one[0] <= can.max_shared_bytes), (0, 256))
    resident = can.processors * (1 if threads > 256 else 8)
    blocks = min(ruda.cdiv(len(bins), max(threads * ITEMS, 4 * length if room else 0)), resident)
    _tally[blocks, threads](bins, totals, given, share, update, room // each)


def _add(totals: Any, place: Any, amount: Any) -> None:
    if amount != 0:
        ruda.atomic.add(totals, place, amount)


def _raise(totals: Any, place: Any, amount: Any) -> None:
    if amount > ruda.atomic.load(totals, place):
        ruda.atomic.max(totals, place, amount)


def _one(found: Any, place: Any) -> Any:
    return (1,)


def _count(call: Call, bins: ruda.Tensor, out: ruda.Tensor) -> None:
    counts = call.zeros(out.shape, ruda.u32 if len(bins) < 2**32 else ruda.u64)
    _run(call, bins, (counts,), (), _one, _add)
    out[...] = counts


def _exponent(found: Any, place: Any, weights: Any) -> Any:
    """The field of the f64, so that 2 ** (it - 1022) is above the weight."""
    return (ruda.i32(ruda.bitcast(ruda.f64(weights[place]), ruda.i64) >> 52) & 0x7FF,)


def _limbs(found: Any, place: Any, weights: Any, exponents: Any, bits: Any) -> Any:
    """A weight as two integers, in units that its bin's greatest sets. Past every float, counts of each infinity."""
    weight, top = ruda.f64(weights[place]), exponents[found]
    if top == 0x7FF:
        raw = ruda.bitcast(weight, ruda.i64)
        size = raw & (2**63 - 1)
        is_nan, is_infinite = size > 0x7FF << 52, size == 0x7FF << 52
        return ruda.i64(is_nan or (is_infinite and raw > 0)), ruda.i64(is_nan or (is_infinite and raw < 0))
    scaled = np.ldexp(weight, bits + 1022 - top)
    high = np.rint(scaled)
    return ruda.i64(high), ruda.i64(np.rint(np.ldexp(scaled - high, bits)))


@ruda.kernel
def _join(high: Any, low: Any, exponents: Any, bits: int, out: Any) -> None:
    i = ruda.position()
    if exponents[i] == 0x7FF:
        out[i] = np.nan if high[i] and low[i] else np.inf if high[i] else -np.inf
    else:
        out[i] = np.ldexp(ruda.f64(high[i]) + np.ldexp(ruda.f64(low[i]), -bits), exponents[i] - 1022 - bits)


def _weigh(call: Call, bins: ruda.Tensor, weights: ruda.Tensor, out: ruda.Tensor) -> None:
    """Float atomics would round differently in each run, so each bin adds in fixed point, with no room to overflow."""
    exponents, bits = call.zeros(out.shape, ruda.i32), min(62 - len(bins).bit_length(), 52)
    limbs = call.zeros(out.shape, ruda.i64), call.zeros(out.shape, ruda.i64)
    _run(call, bins, (exponents,), (weights,), _exponent, _raise)
    _run(call, bins, limbs, (weights, exponents, bits), _limbs, _add)
    _join.over(len(out))(*limbs, exponents, bits, out)

"""Products with weights of four bits."""

from dataclasses import dataclass
from typing import Any

import numpy as np

import ruda
from ruda import tile

from .._alignment import harmless, is_aligned, padded
from .._calls import Call
from .._products.dense import multiply, run
from .._products.kernels import Epilogue, Factor
from .._products.operands import as_factor, block_length
from .._products.schedules import Machine, for_int4
from .._types import FLOAT, category, require_floats, working

_MANY_ROWS = 128
"""Beyond so many, the weights are decoded once into scratch, unless tensor cores can work while they are decoded."""

_ROWS = 4

_POWER = np.uint32(150 << 23)
"""The bits of 2**23 in f32."""


@dataclass(frozen=True)
class Int4(Factor):
    scales: Any
    zeros: Any
    group: range
    """A range is a compile-time value."""
    dtype: Any

    def load(self, batch: Any, origin: Any, shape: Any) -> Any:
        (row, k), (rows, depth), group = origin, shape, len(self.group)
        box = (row, k // group), (rows, ruda.cdiv(depth, group))
        scales = tile.load(self.scales, *box)[:, :, None, None]
        zeros = 8 if self.zeros is None else tile.load(self.zeros, *box)[:, :, None, None]
        pairs = tile.load(self.tensor, (row, k // 2), (rows, depth // 2)).reshape(*box[1], -1).astype(ruda.u32)
        if scales.dtype == self.dtype and scales.dtype.itemsize == 2 and _are_whole(self.zeros):
            # Each step but the last is exact in 16 bits, where a GPU does two at once.
            power, bits = (1024, 0x6400) if self.dtype is ruda.f16 else (128, 0x4300)
            both = pairs * 0x1001 & 0x000F000F | bits * 0x10001
            raised = np.stack([both.astype(ruda.u16), (both >> 16).astype(ruda.u16)], axis=-1).view(self.dtype)
            digits = raised - self.dtype(power + ruda.f32(zeros))
        else:
            digits = np.stack([_digit(pairs, 0, 0), _digit(pairs, 4, 0)], axis=-1) - ruda.f32(zeros)
        return (digits * scales.astype(digits.dtype)).reshape(shape).astype(self.dtype)


def _are_whole(zeros: Any) -> Any:
    return zeros is None or zeros.dtype.kind in "iu"


def _digit(word: Any, shift: int, less: Any, power: Any = _POWER) -> Any:
    """Set among the bits of a power of two, a digit becomes a float with no conversion, which is slow."""
    word, shift = word >> shift // 16 * 16, shift % 16
    return ruda.bitcast(word & 15 << shift | power - (shift << 23), ruda.f32) - (2.0 ** (23 - shift) + less)


@ruda.kernel
def _one_row(
    x: Any,
    words: Any,
    scales: Any,
    zeros: Any,
    out: Any,
    epilogue: Epilogue,
    runs: ruda.Const[int],
    power: Any = _POWER,
) -> None:
    """A block takes a few rows of weights, and a thread a run of 32 from each at a time. A group has so many runs.

    As an argument, `power` stays in a register. NVIDIA's assembler would load a constant again for each digit.
    """
    assert words.shape[1] == len(x) <= runs * scales.shape[1] and (x.shape[1], words.shape[2]) == (32, 4)
    assert len(words) == len(scales) > 0
    assert zeros is None or (len(zeros) == len(words) and len(x) <= runs * zeros.shape[1])
    first = ruda.block_idx.x * _ROWS
    rows, sums = [min(first + place, len(words) - 1) for place in range(_ROWS)], [ruda.f32(0)] * _ROWS
    for at in range(ruda.thread_idx.x, len(x), ruda.block_dim.x):
        loaded = [[words[row, at, place] for place in range(4)] for row in rows]
        factors = [ruda.f32(scales[row, at // runs]) for row in rows]
        offsets = [8 if zeros is None else ruda.f32(zeros[row, at // runs]) for row in rows]
        inputs = [ruda.f32(x[at, place]) for place in range(32)]
        for place in ruda.unroll(range(_ROWS)):
            terms = (_digit(loaded[place][k // 8], k % 8 * 4, offsets[place], power) * inputs[k] for k in range(32))
            sums[place] += sum(terms) * factors[place]
    totals = np.stack([tile.from_threads(one) for one in sums]).sum(axis=1)
    tile.store(out, (0, first), epilogue(totals[None], 0, first))


@ruda.kernel
def _one_row_by_planes(
    planes: Any, words: Any, scales: Any, zeros: Any, out: Any, epilogue: Epilogue, group: ruda.Const, depth: ruda.Const
) -> None:
    """`planes[j]` has the inputs for digit `j` of every word, so all loads are dense. A group has so many words."""
    (_, row), (_, rows) = out.origin, out.shape
    shape = rows, ruda.cdiv(depth, group), min(depth, group)
    sums = tile.zeros(shape, ruda.f32)
    for at in range(0, words.shape[1], depth):
        loaded, box = tile.load(words, (row, at), (rows, depth)).reshape(shape), ((row, at // group), shape[:2])
        less = 8 if zeros is None else tile.load(zeros, *box).astype(ruda.f32)[:, :, None]
        terms = (_digit(loaded, 4 * j, less) * tile.load(planes[j], at, depth).reshape(shape[1:]) for j in range(8))
        sums += sum(terms) * tile.load(scales, *box)[:, :, None]
    out.store(epilogue(sums.sum(axis=(1, 2))[None], 0, row))


@ruda.kernel
def _decode(weights: Int4, out: Any) -> None:
    out.store(weights.load((), out.origin, out.shape))


@ruda.planned
def int4_mm(
    x: Any,
    weight: Any,
    scales: Any,
    zeros: Any = None,
    *,
    group_size: int | None = None,
    bias: Any = None,
    out: Any = None,
) -> Any:
    """`x @ ((digits - zeros) * scales).T + bias`, where `weight` holds the (n, k) digits two to a byte, low half first.

    `scales` and `zeros` have an entry for each group of digits in a row. With no `zeros`, each is 8. `group_size` is a
    power of two, and is needed only where the shapes leave it in doubt.
    """
    call = Call("int4_mm", x, weight, scales, zeros, bias, out=out)
    a, packed, of_groups, offsets, addend = call.tensors
    require_floats("int4_mm", x=a.dtype, scales=of_groups.dtype)
    if a.dtype.itemsize not in (2, 4) or packed.dtype != np.uint8:
        raise TypeError(f"int4_mm: `x` must have 16 or 32 bits and `weight` be uint8, not {a.dtype} and {packed.dtype}")
    if not a.ndim or packed.ndim != 2 or packed.shape[1] != ruda.cdiv(a.shape[-1], 2):
        raise ValueError(f"int4_mm: `x` has shape {a.shape}, so `weight` must be (n, k / 2), not {packed.shape}")
    n, k, dtype = len(packed), a.shape[-1], a.dtype
    if of_groups.ndim != 2 or len(of_groups) != n:
        raise ValueError(f"int4_mm: `scales` must be a matrix of {n} rows, and has shape {of_groups.shape}")
    if (group := _group_length(k, of_groups.shape[1], group_size)) < 2:
        raise ValueError("int4_mm: `scales` must have at most one entry for each byte of `weight`")
    for name, tensor, shape in ("zeros", offsets, of_groups.shape), ("bias", addend, (n,)):
        if tensor is not None and (tensor.shape != shape or category(tensor.dtype) > FLOAT):
            raise ValueError(f"int4_mm: `{name}` must be real and of shape {shape}, and has shape {tensor.shape}")
    m = int(np.prod(a.shape[:-1]))
    to, a = call.output((*a.shape[:-1], n), dtype, casts=True).reshape(m, n), call.reshape(a, (m, k))
    epilogue = Epilogue(addend=None if addend is None else addend.broadcast_to((m, n)))
    machine = Machine.of(call.capabilities, dtype)
    weights = Int4(packed, harmless(call, of_groups), harmless(call, offsets), range(group), dtype.type)
    if m > _MANY_ROWS and machine.kind != "wgmma":
        _decode(weights, ruda.partition(decoded := padded(call, (n, k), dtype), (16, 256)))
        multiply(call, a, decoded, to, dtype, epilogue)
    elif m == 1 and n and machine.kind == "cpu" and _has_whole_runs(packed, k, group) and _are_whole(offsets):
        planes, pieces = call.dense(call.reshape(a, (k // 8, 8)).T, np.float32), ruda.partition(to, (1, 1))
        _one_row_by_planes(planes, packed.view(np.uint32), of_groups, offsets, pieces, epilogue, group // 8, 16)
    elif m == 1 and n and _has_whole_runs(packed, k, group) and _are_whole(offsets):
        runs, words = as_factor(call, a, dtype, aligned=True).reshape(-1, 32), packed.view(np.uint32).reshape(n, -1, 4)
        epilogue = Epilogue(addend=harmless(call, epilogue.addend))
        _one_row[ruda.cdiv(n, _ROWS), 128 if k > 8192 else 64](
            runs, words, weights.scales, weights.zeros, to, epilogue, min(group // 32, 1 << 30)
        )
    elif to.size:
        schedule = for_int4(machine, dtype, (m, n), k)
        aligns = machine.has_matrix_units and schedule.piece[0] > 1
        run(call, Factor(as_factor(call, a, dtype, aligns)), weights, to, epilogue, schedule, working(dtype), aligns)
    return call.result()


def _group_length(k: int, count: int, given: int | None) -> int:
    found = block_length("int4_mm", "scales", k, count)
    if given is None and count > 1 and k % count == 0 and k // count != found:
        raise ValueError(
            f"int4_mm: {count} scales for {k} digits may mean groups of {k // count}, which is no power of two: "
            f"if they are of {found} and the last is short, give `group_size`"
        )
    if given is not None and (given != found if count > 1 else given < k):
        raise ValueError(
            f"int4_mm: `group_size` is {given}, but must be a power of two that cuts {k} digits in {count}"
        )
    return found


def _has_whole_runs(packed: ruda.Tensor, k: int, group: int) -> bool:
    return k > 0 and k % 32 == group % 32 == 0 and is_aligned(packed)

"""Products with weights of four bits."""

from dataclasses import dataclass
from typing import Any

import numpy as np

import ruda
from ruda import tile

from .._calls import Call
from .._types import FLOAT, category, require_floats, working
from ._kernels import Epilogue, Factor
from ._operands import as_factor, block_length, harmless, padded
from ._products import multiply, run
from ._schedules import Machine, for_int4

_MANY_ROWS = 128
"""Beyond so many, decoding the weights once into scratch costs less than decoding them for each piece."""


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
        scales = tile.load(self.scales, *box).astype(ruda.f32)[:, :, None]
        zeros = 8 if self.zeros is None else tile.load(self.zeros, *box).astype(ruda.f32)[:, :, None]
        pairs = tile.load(self.tensor, (row, k // 2), (rows, depth // 2)).reshape(*box[1], -1).astype(ruda.u32)
        halves = []
        # Set among the last bits of a power of two, a digit becomes a float with no conversion, which is slow.
        for mask, exponent in (0x0F, 23), (0xF0, 19):
            raised, power = (pairs & mask | 127 + exponent << 23).view(ruda.f32), 2.0**exponent
            is_whole = self.zeros is None or self.zeros.dtype.kind in "iu"
            halves.append((raised - (power + zeros) if is_whole else raised - power - zeros) * scales)
        return np.stack(halves, axis=-1).reshape(shape).astype(self.dtype)


@ruda.kernel
def _decode(weights: Int4, out: Any) -> None:
    out.store(weights.load((), out.origin, out.shape))


def int4_mm(x: Any, weight: Any, scales: Any, zeros: Any = None, *, bias: Any = None, out: Any = None) -> Any:
    """`x @ ((digits - zeros) * scales).T + bias`, where `weight` holds the (n, k) digits two to a byte, low half first.

    `scales` and `zeros` have an entry for each group of digits in a row. With no `zeros`, each is 8.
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
    if (group := block_length("int4_mm", "scales", k, of_groups.shape[1])) < 2:
        raise ValueError("int4_mm: `scales` must have at most one entry for each byte of `weight`")
    for name, tensor, shape in ("zeros", offsets, of_groups.shape), ("bias", addend, (n,)):
        if tensor is not None and (tensor.shape != shape or category(tensor.dtype) > FLOAT):
            raise ValueError(f"int4_mm: `{name}` must be real and of shape {shape}, and has shape {tensor.shape}")
    m = int(np.prod(a.shape[:-1]))
    to, a = call.output((*a.shape[:-1], n), dtype, casts=True).reshape(m, n), call.reshape(a, (m, k))
    epilogue = Epilogue(addend=None if addend is None else addend.broadcast_to((m, n)))
    machine = Machine.of(call.capabilities, dtype)
    weights = Int4(packed, harmless(call, of_groups), harmless(call, offsets), range(group), dtype.type)
    if m > _MANY_ROWS:
        _decode(weights, ruda.partition(decoded := padded(call, (n, k), dtype), (16, 256)))
        multiply(call, a, decoded, to, dtype, epilogue)
    elif to.size:
        schedule = for_int4(machine, dtype, (m, n), k)
        aligns = machine.has_matrix_units and schedule.piece[0] > 1
        run(call, Factor(as_factor(call, a, dtype, aligns)), weights, to, epilogue, schedule, working(dtype), aligns)
    return call.result()

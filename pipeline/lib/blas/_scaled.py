"""Products of factors that have scales, as 8-bit floats do."""

import math
import numbers
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

import ruda
from ruda import tile

from .._alignment import harmless
from .._calls import Call
from .._products.dense import multiply, run
from .._products.kernels import Epilogue, Factor
from .._products.operands import as_factor, block_length, promoted, sums_dtype
from .._products.schedules import Machine, for_matrices
from .._types import COMPLEX, FLOAT, DType, category, dtype_named, require_floats


@dataclass(frozen=True)
class Blocks(Factor):
    scales: Any
    rows: range
    depth: range
    """A block's. Ranges are compile-time values."""

    def scale(self, row: Any, k: Any, rows: int) -> Any:
        height, place = len(self.rows), k // len(self.depth)
        if self.scales is None:
            return tile.full((1, 1), 1, ruda.f32)
        if height == 1 or height % rows == 0:
            found = tile.load(self.scales, (row // height, place), (ruda.cdiv(rows, height), 1))
        else:
            found = tile.gather(self.scales, ((row + tile.arange(rows))[:, None] // height, place))
        return found.astype(ruda.f32)


@ruda.planned
def scaled_mm(
    mat_a: Any,
    mat_b: Any,
    scale_a: Any,
    scale_b: Any,
    *,
    bias: Any = None,
    out_dtype: Any = None,
    use_fast_accum: bool = False,
    out: Any = None,
) -> Any:
    """`(mat_a * scale_a) @ (mat_b * scale_b) + bias`, in bfloat16 unless `out_dtype` says otherwise.

    A matrix of scales has an entry for each block of its factor: all of it, a row, a column, or 128 x 128, for example.
    """
    given = [scale for scale in (scale_a, scale_b) if isinstance(scale, numbers.Real)]
    arrays = (None if isinstance(scale, numbers.Real) else scale for scale in (scale_a, scale_b))
    call = Call("scaled_mm", mat_a, mat_b, *arrays, bias, out=out)
    a, b, of_a, of_b, addend = call.tensors
    if a.ndim != 2 or b.ndim != 2 or a.shape[1] != b.shape[0]:
        raise ValueError(f"scaled_mm: `mat_a` and `mat_b` must be matrices that match, not {a.shape} and {b.shape}")
    (m, k), n, dtype = a.shape, b.shape[1], _common(a.dtype, b.dtype)
    result = dtype_named(ruda.bf16 if out_dtype is None else out_dtype)
    require_floats("scaled_mm", out_dtype=result)
    if addend is not None:
        if addend.shape != (n,) or category(addend.dtype) == COMPLEX:
            raise ValueError(f"scaled_mm: `bias` must hold {n} real numbers, and has shape {addend.shape}")
        addend = addend.broadcast_to((m, n))
    epilogue = Epilogue(math.prod(map(float, given)) if given else None, addend=addend)
    sides = _blocks("scale_a", a, of_a), _blocks("scale_b", b.T, None if of_b is None else of_b.T)
    to = call.output((m, n), result, strided=True, casts=True)
    if all(side.scales is None or side.scales.shape in ((1, 1), (len(side.tensor), 1)) for side in sides):
        rows, columns = (None if s.scales is None else s.scales[:, 0].broadcast_to(len(s.tensor)) for s in sides)
        epilogue = replace(epilogue, row_scales=rows, column_scales=columns)
        multiply(call, a, b.T, to, dtype, epilogue, fast_math=bool(use_fast_accum))
    elif to.size:
        machine = Machine.of(call.capabilities, dtype)
        schedule, aligns = for_matrices(machine, dtype, (m, n), k, most_sums=128 * 128), machine.has_matrix_units
        # No step may cross the edge of a block.
        step = schedule.step._replace(depth=min(schedule.step.depth, *(len(side.depth) for side in sides)))
        left, right = (
            replace(side, tensor=as_factor(call, side.tensor, dtype, aligns), scales=harmless(call, side.scales))
            for side in sides
        )
        run(call, left, right, to, epilogue, replace(schedule, step=step), np.dtype(np.float32), aligns)
    return call.result()


def _common(a: DType, b: DType) -> DType:
    if a != b and a.itemsize == b.itemsize == 1 and category(a) == category(b) == FLOAT:
        return dtype_named(ruda.bf16)
    found: DType = promoted(a, b)
    if sums_dtype(found) != np.float32 and found.type not in (np.int8, np.uint8):
        raise TypeError(f"scaled_mm: `mat_a` and `mat_b` must hold floats of up to 32 bits or bytes, not {a} and {b}")
    return found


def _blocks(name: str, factor: ruda.Tensor, scales: ruda.Tensor | None) -> Blocks:
    if scales is not None:
        require_floats("scaled_mm", **{name: scales.dtype})
        scales = scales.reshape(1, 1) if scales.size == 1 else scales
        if scales.ndim != 2:
            raise ValueError(f"scaled_mm: `{name}` must be a number or a matrix, and has {scales.ndim} axes")
    counts = (1, 1) if scales is None else scales.shape
    rows, depth = (range(block_length("scaled_mm", name, *pair)) for pair in zip(factor.shape, counts, strict=True))
    return Blocks(factor, scales, rows, depth)

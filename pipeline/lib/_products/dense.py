"""Runs a dense product: merges its batch, picks a schedule, and launches it whole or in parts of K."""

import dataclasses
import math
from functools import lru_cache
from typing import Any

import ruda

from .._alignment import assign, harmless, is_aligned, padded
from .._calls import Call
from .._types import DType
from .kernels import Conjugate, Epilogue, Factor, add_parts, product, product_in_parts, small_products
from .operands import as_factor, lies_along_k, sums_dtype, transposed
from .schedules import Machine, Schedule, schedule_for

Shape = tuple[int, ...]

PLAIN = Epilogue()

_KERNELS = {
    fast: (ruda.kernel(fast_math=fast)(product), ruda.kernel(fast_math=fast)(product_in_parts))
    for fast in (False, True)
}

_SMALL = 1024
"""The multiply-adds of a matrix that is not worth a program."""

_WORTH_COPIES = 1 << 24
"""The multiply-adds from which a launch that aligns a tensor costs less than it saves."""


def multiply(
    call: Call,
    a: ruda.Tensor,
    b: ruda.Tensor,
    out: ruda.Tensor,
    dtype: DType,
    epilogue: Epilogue = PLAIN,
    *,
    conjugates: tuple[bool, bool] = (False, False),
    fast_math: bool = False,
) -> None:
    """`out = epilogue(a @ b.mT)`, with factors cast to `dtype`. All have one rank. A batch has no epilogue."""
    if not out.size:
        return
    if out.ndim > 2:
        a, b, out = _merged(a, b, out)
    machine, (m, n) = Machine.of(call.capabilities, dtype), out.shape[-2:]
    if out.ndim > 2 and max(m * n, 16) * a.shape[-1] <= _SMALL:
        a, b = (as_factor(call, tensor, dtype, aligned=False) for tensor in (a, b))
        small_products.over(out.shape)(a, b, out, sums_dtype(dtype).type)
        return
    # Schedules are made for few rows.
    if n < m and n <= (4 if machine.kind == "cpu" else 32):
        a, b, out, conjugates, epilogue = b, a, transposed(out), conjugates[::-1], _turned(epilogue)
    along_k = lies_along_k(b)
    is_ready = out.shape[-2] == 1 and b.dtype == dtype
    is_ready = is_ready and (is_aligned(b) if along_k else dtype.itemsize > 1 and is_aligned(transposed(b)))
    schedule = schedule_for(machine, dtype, out.shape, a.shape[-1], along_k, is_ready, fast_math)
    aligns = machine.has_matrix_units and schedule.piece[0] > 1 and out.size * a.shape[-1] >= _WORTH_COPIES
    left = (Conjugate if conjugates[0] else Factor)(as_factor(call, a, dtype, aligns))
    right = (Conjugate if conjugates[1] else Factor)(as_factor(call, b, dtype, aligns))
    run(call, left, right, out, epilogue, schedule, sums_dtype(dtype), aligns, _KERNELS[fast_math])


def run(
    call: Call,
    a: Factor,
    b: Factor,
    out: ruda.Tensor,
    epilogue: Epilogue,
    schedule: Schedule,
    sums: DType,
    aligns: bool,
    kernels: tuple[Any, Any] = _KERNELS[False],
) -> None:
    (whole, in_parts), piece = kernels, (*[1] * (out.ndim - 2), *schedule.piece)
    if schedule.parts > 1 and (total := ruda.cdiv(a.tensor.shape[-1], schedule.step.depth)) > 1:
        steps = ruda.cdiv(total, schedule.parts)
        parts = padded(call, (ruda.cdiv(total, steps), *out.shape), sums)
        in_parts(a, b, ruda.partition(parts, (1, *piece)), steps, schedule.step)
        together, width = (1, 512) if len(parts) <= 16 else (32, 32) if out.shape[-1] > 4 else (256, 4)
        add_parts(parts, ruda.partition(out, (*piece[:-2], 1, width)), epilogue, together)
        return
    to = out
    if aligns:
        if epilogue is not PLAIN:
            tensors = {name: harmless(call, getattr(epilogue, name)) for name in _EPILOGUE_TENSORS}
            epilogue = dataclasses.replace(epilogue, **tensors)
        if not is_aligned(out) and not is_aligned(transposed(out)):
            to = padded(call, out.shape, out.dtype)
    whole(a, b, ruda.partition(to, piece), epilogue, schedule.step, sums.type)
    if to is not out:
        assign(out, to)


_EPILOGUE_TENSORS = "row_scales", "column_scales", "addend"


def _turned(old: Epilogue) -> Epilogue:
    addend = None if old.addend is None else old.addend.T
    return dataclasses.replace(old, row_scales=old.column_scales, column_scales=old.row_scales, addend=addend)


def _merged(*tensors: ruda.Tensor) -> list[ruda.Tensor]:
    """With the fewest axes in the batch."""
    # A factor that is already broadcast is read once, and not copied for each of its repeats.
    once = [t[tuple(slice(None if step else 1) for step in t.strides[:-2])] for t in tensors[:2]] + [tensors[2]]
    shapes = _merged_shapes(*((tensor.shape, tensor.strides) for tensor in once))
    return [tensor.reshape(shape, copy=False) for tensor, shape in zip(once, shapes, strict=True)]


@lru_cache(maxsize=4096)
def _merged_shapes(*layouts: tuple[Shape, Shape]) -> list[Shape]:
    """Of `a`, `b` and the result. Axes along which `b` does not change join the rows, if the strides allow."""
    (a, _), (b, _), (out, _) = layouts
    shapes = a[:-1], (*b[:-2], 1), out[:-1]
    groups = [[len(out) - 2]]
    for axis in reversed(range(len(out) - 2)):
        inner = [one for one in groups[0] if out[one] > 1][:1]
        # A single row is no reason to give up a batch of `b`'s.
        is_free = bool(inner) or len(groups) > 1 or (b[axis] == 1 and a[axis] == out[axis])
        joins = is_free and all(
            shape[axis] == shape[one] == 1 or (shape[axis] > 1 < shape[one] and steps[axis] == steps[one] * shape[one])
            for shape, (_, steps) in zip(shapes, layouts, strict=True)
            for one in inner
        )
        if out[axis] == 1 or joins:
            groups[0].insert(0, axis)
        else:
            groups.insert(0, [axis])
    in_a, in_b, in_out = ([math.prod(shape[axis] for axis in group) for group in groups] for shape in shapes)
    return [(*in_a, a[-1]), (*in_b[:-1], *b[-2:]), (*in_out, out[-1])]

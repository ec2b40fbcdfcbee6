"""The kernels of a dense product, `a @ b.mT`. A tensor's last two axes are a matrix, and the others a batch.

K is the last axis of both factors, so that a vector lies along its tensor's last axis and moves in wide accesses.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

import ruda
from ruda import tile


class Step(NamedTuple):
    """How a program goes along K."""

    depth: int
    transposed: bool = False
    """Its sums are kept transposed. Tensor cores want many rows, and the CPU wants adjacent elements last."""


def _matrix(tensor: Any, batch: Any) -> Any:
    """An axis of length 1 is broadcast here, as the copy engine takes no stride of 0."""
    return tensor[tuple(min(at, length - 1) for at, length in zip(batch, tensor.shape, strict=False))]


@dataclass(frozen=True)
class Factor:
    """One side of a product. A subclass may decode its tensor."""

    tensor: Any

    def load(self, batch: Any, origin: Any, shape: Any) -> Any:
        return tile.load(_matrix(self.tensor, batch), origin, shape)

    def scale(self, row: Any, k: Any, rows: int) -> Any:
        """What a step's sums are multiplied by: a column, which may be of one element, or None."""
        return None


@dataclass(frozen=True)
class Conjugate(Factor):
    def load(self, batch: Any, origin: Any, shape: Any) -> Any:
        return np.conj(super().load(batch, origin, shape))


@dataclass(frozen=True)
class Epilogue:
    """`alpha * row_scales[:, None] * column_scales * sums + beta * addend`, less whatever is None."""

    alpha: Any = None
    row_scales: Any = None
    column_scales: Any = None
    beta: Any = 1
    addend: Any = None

    def __call__(self, sums: Any, row: Any, col: Any) -> Any:
        m, n = sums.shape
        if self.alpha is not None:
            sums = sums * self.alpha
        if self.row_scales is not None:
            sums = sums * tile.load(self.row_scales, row, m)[:, None]
        if self.column_scales is not None:
            sums = sums * tile.load(self.column_scales, col, n)
        if self.addend is not None:
            sums = sums + self.beta * tile.load(self.addend, (row, col), (m, n)).astype(sums.dtype)
        return sums


def sums_of(a: Factor, b: Factor, origin: Any, shape: Any, start: Any, stop: Any, step: Step, dtype: Any) -> Any:
    """A tile of the product, from the steps along K that begin between `start` and `stop`."""
    (*batch, row, col), (m, n), (depth, transposed) = origin, shape[-2:], step
    # A matrix product would waste most of its work on a single row.
    held = (depth if m == 1 else m), n
    sums = tile.zeros(held[::-1] if transposed else held, dtype)
    for k in range(start, stop, depth):
        left, right = a.load(batch, (row, k), (m, depth)), b.load(batch, (col, k), (n, depth))
        if m == 1:
            terms = left.astype(dtype) * right.astype(dtype)
            sums += terms if transposed else terms.T
        else:
            # Loaded first, the scales arrive while the factors are multiplied.
            of_a, of_b = a.scale(row, k, m), b.scale(col, k, n)
            terms = right @ left.T if transposed else left @ right.T
            if of_a is not None:
                terms *= of_b * of_a.T if transposed else of_a * of_b.T
            sums += terms
    sums = sums.T if transposed else sums
    return sums.sum(axis=0, keepdims=True, dtype=dtype) if m == 1 else sums


def product(a: Factor, b: Factor, out: Any, epilogue: Epilogue, step: ruda.Const[Step], dtype: Any) -> None:
    out.store(epilogue(sums_of(a, b, out.origin, out.shape, 0, a.tensor.shape[-1], step, dtype), *out.origin[-2:]))


def product_in_parts(a: Factor, b: Factor, parts: Any, steps: int, step: ruda.Const[Step]) -> None:
    """The first axis of `parts` divides K, with so many steps to each."""
    part, *origin = parts.origin
    start, stop = part * steps * step.depth, min((part + 1) * steps * step.depth, a.tensor.shape[-1])
    parts.store(sums_of(a, b, origin, parts.shape, start, stop, step, parts.dtype))


@ruda.kernel
def add_parts(parts: Any, out: Any, epilogue: Epilogue, together: ruda.Const[int]) -> None:
    """In an order that depends on the shapes alone. Four loads are in flight, each of so many parts."""
    sums = tile.zeros((together, *out.shape), parts.dtype)
    for first in range(0, len(parts), 4 * together):
        for more in ruda.unroll(range(0, 4 * together, together)):
            sums += tile.load(parts, (first + more, *out.origin), sums.shape)
    out.store(epilogue(sums.sum(axis=0, dtype=parts.dtype).reshape(out.shape[-2:]), *out.origin[-2:]))


@ruda.kernel
def small_products(a: Any, b: Any, out: Any, dtype: Any) -> None:
    """A thread for each element, since a matrix would fill little of a tile."""
    *batch, row, col = at = ruda.position()
    total = dtype(0)
    for left, right in zip(_matrix(a, batch)[row], _matrix(b, batch)[col], strict=False):
        total += dtype(left) * dtype(right)
    out[at] = total

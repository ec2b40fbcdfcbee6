"""An accumulator in cooperative matrices: its products, and its ways in and out."""

from collections.abc import Iterator

import numpy as np
from xdsl.ir import SSAValue

from ....core import dtypes
from ....core.layouts import offsets
from ....dialects import coop, kir
from ....dialects.kir import Builder, Mode
from ..atoms import A, B, Factor, M, N, matrix_scratch
from ..digits import layout_of, run_in, weighted
from .crew import Crew
from .homes import Slot

_DELAYED = 16
"""The products that outlast a round's stores to shared memory. Their factors hold registers meanwhile."""


def delay_products(end: Builder) -> None:
    """Move a round's last products past its barriers, so that they run while the next factors are stored.

    A quarter of them pass the last barrier too, and cover the next round's start.
    """
    products, barriers = list[coop.MultiplyOp](), list[kir.BarrierOp]()
    for op in reversed(end.block.ops):
        if isinstance(op, coop.MultiplyOp):
            products.append(op)
        elif isinstance(op, kir.BarrierOp):
            barriers.append(op)
        elif op.regions or (isinstance(op, coop.FillOp | coop.AccessOp) and _holds_sums(op.operands[0])):
            break
    count = min(_DELAYED, len(products) // 2) if barriers else 0
    for from_last in reversed(range(count)):
        b = end if from_last < count // 4 else Builder.before(barriers[0])
        b.insert(end.block.detach_op(products[from_last]))


def _holds_sums(matrix: SSAValue) -> bool:
    return coop.matrix_of(matrix).use == "sums"


class Sums:
    def __init__(self, crew: Crew, like: SSAValue, details: kir.Details) -> None:
        """`like` is a tile of their dtype and layout, and the details are those of the `tile.sums`."""
        unit, self.held = tuple(map(int, details[:-1])), coop.sums_dtype(dtypes.named(str(details[-1])))
        self.crew, self.unit, self.dtype, self.layout = crew, unit, kir.dtype_of(like), layout_of(kir.tiling_of(like))
        m, n, _, lanes = unit
        self.each, self.lane_bits = m * n // lanes, lanes.bit_length() - 1
        """A thread's registers for one matrix."""
        rows, columns = (offsets(self.layout.registers, axis)[:: self.each].tolist() for axis in (M, N))
        self.matrices = {at: coop.declare(crew.top, "sums", self.held, m, n) for at in zip(rows, columns, strict=True)}
        """By their origins, from the warp's first, in the order of the registers."""

    def multiply(self, a: Slot, second: Slot, depth: int) -> None:
        for k in range(0, depth, self.unit[2]):
            rows, columns = self._factors(A, a, k), self._factors(B, second, k)
            for (row, column), sums in self.matrices.items():
                coop.issue(self.crew.b, coop.MultiplyOp, sums, rows[row], columns[column])

    def _factors(self, factor: Factor, slot: Slot, k: int) -> dict[int, SSAValue]:
        crew, b, home, made = self.crew, self.crew.b, slot.home, dict[int, SSAValue]()
        array = crew.array(home.dtype, slot.region.start, len(slot.region))
        shape = factor.shape(self.unit[factor.kept], self.unit[2])
        weights = [
            home.plain(factor.shape(digit.stride, 0)) * (digit.axis == factor.kept and place >= self.lane_bits)
            for place, digit in enumerate(self.layout.threads)
        ]
        start = b.scalar("shr", slot.start, home.dtype.size.bit_length() - 1)
        first = b.scalar("add", crew.weigh(self.layout.threads, weights), start)
        for kept in dict.fromkeys(origin[factor.kept] for origin in self.matrices):
            made[kept] = coop.declare(crew.top, "ab"[factor.kept], home.dtype, *shape)
            index = b.scalar("add", first, home.plain(factor.shape(kept, k)))
            coop.issue(b, coop.LoadOp, made[kept], array, index, details=(home.columns, home.inner))
        return made

    def put(self, fragment: SSAValue) -> None:
        b = self.crew.b
        if (number := kir.constant_of(fragment)) is not None:
            for matrix in self.matrices.values():
                coop.issue(b, coop.FillOp, matrix, b.const(number, self.held))
            return
        for array, matrices, index, registers, mode in self._batches():
            b.barrier()
            b.store(array, [index], b.pick([fragment], registers), None, mode)
            b.barrier()
            for matrix, start in matrices:
                coop.issue(b, coop.LoadOp, matrix, array, start, details=(self.unit[N], N))

    def take(self) -> SSAValue:
        b, parts = self.crew.b, list[SSAValue]()
        for array, matrices, index, registers, mode in self._batches():
            b.barrier()
            for matrix, start in matrices:
                coop.issue(b, coop.StoreOp, matrix, array, start, details=(self.unit[N], N))
            b.barrier()
            parts += b.access(kir.LoadOp, array, [index], (), None, mode, len(registers)).results
        return b.pick(parts)

    def _batches(self) -> Iterator[tuple[SSAValue, list[tuple[SSAValue, SSAValue]], SSAValue, range, Mode]]:
        """As many at a time as scratch holds: the array, each matrix with its index, and the same for the registers."""
        crew, b, threads, (m, n, _, _) = self.crew, self.crew.b, self.layout.threads, self.unit
        every, needed = list(self.matrices.values()), matrix_scratch(self.unit, crew.warps)
        count = min(crew.room(self.dtype, needed) * self.dtype.size // needed, len(every))
        array, run = crew.array(self.dtype, crew.scratch.start, count * needed), run_in(self.layout, N, 4)
        warp = b.scalar("mul", b.scalar("shr", crew.thread, self.lane_bits), count * m * n)
        lanes = [digit.stride * (n if digit.axis == M else 1) for digit in threads[: self.lane_bits]]
        own = b.scalar("add", warp, crew.weigh(threads, lanes + [0] * (len(threads) - len(lanes))))
        within = weighted(self.layout.registers, (n, 1))[: self.each : run]
        for first in range(0, len(every), count):
            matrices = [(one, b.scalar("add", warp, at * m * n)) for at, one in enumerate(every[first:][:count])]
            index = crew.spread(own, (np.arange(len(matrices))[:, None] * m * n + within).ravel())
            registers = range(first * self.each, (first + len(matrices)) * self.each)
            yield array, matrices, index, registers, Mode(align=run * self.dtype.size)

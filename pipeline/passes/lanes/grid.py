"""Fit a grid to the axes that the target has.

Both passes need a block kernel. `flatten-grid` leaves a one-axis grid on the CPU, where axes are short, and for any
launch that is not narrow. `fold-grid` then spreads that one axis over short ones, and idles the blocks left over.

    index block 1   ->   (index block 0) / extent(0), by a multiplier that the host works out
    index block 0   ->   n = (index block 1) * width + (index block 0);  if n < extent(0) { .. }
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial, reduce

from xdsl.ir import SSAValue

from ...core import host
from ...core.dtypes import I32, I64, DType
from ...core.host import Expr
from ...dialects import kir
from ...dialects.kir import Builder
from ..base import TargetPass, find

_TOP_LEVEL = kir.AllocOp, kir.SiteOp, kir.RequireOp, kir.YieldOp


@dataclass(frozen=True)
class FlattenGrid(TargetPass):
    name = "flatten-grid"

    def run(self, kernel: kir.KernelOp) -> None:
        launch = kernel.launch
        fits = launch.narrow and not (self.target.threads_are_lanes or self.target.max_blocks)
        if launch.block is None or len(launch.blocks) == 1 or fits:
            return
        if ops := [op for op in find(kernel, kir.IndexOp) if op.level == "block"]:
            b = Builder.at_start(kernel.body, kernel.location)
            coordinates = [*unravel(b, b.index("block", 0, index_dtype(kernel)), launch.blocks), b.const(0, I32)]
            values = [b.cast(coordinates[min(op.axis, len(launch.blocks))], kir.dtype_of(op.result)) for op in ops]
            for op, value in zip(ops, values, strict=True):
                kir.replace(op, [value])
        kernel.relaunch(rank=1, grid=(product(launch.blocks),))


@dataclass(frozen=True)
class FoldGrid(TargetPass):
    name = "fold-grid"

    def run(self, kernel: kir.KernelOp) -> None:
        launch, most = kernel.launch, self.target.max_blocks
        if not most or len(launch.blocks) > 1 or launch.blocks[0] == host.const(1):
            return
        # The rows are made as even as can be, so that few blocks idle.
        (total,), dtype = launch.blocks, index_dtype(kernel)
        rows = host.exact("max", host.cdiv(total, most), 1)
        layers = [] if launch.narrow else [host.cdiv(rows, most)]
        grid = [cdiv(total, rows), *(cdiv(rows, count) for count in layers), *(layers or [rows])]
        code = [op for op in kernel.body.ops if not isinstance(op, _TOP_LEVEL)]
        indices = [op for op in find(kernel, kir.IndexOp) if op.level == "block"]
        b = Builder.before(kir.terminator(kernel.body))
        number = b.term(b.index("block", len(grid) - 1, I32)).cast(dtype)
        for axis in reversed(range(len(grid) - 1)):
            number = number * b.term(b.host(grid[axis], dtype)) + b.term(b.index("block", axis, I32)).cast(dtype)
        values = [
            b.const(0, kir.dtype_of(op.result)) if op.axis else number.cast(kir.dtype_of(op.result)).raw
            for op in indices
        ]

        def launched() -> None:
            for op in code:
                op.detach()
                b.insert(op)

        b.if_((number.cast(dtype.unsigned) < b.term(b.host(total, dtype.unsigned))).raw, launched)
        for op, value in zip(indices, values, strict=True):
            kir.replace(op, [value])
        kernel.relaunch(rank=len(grid), grid=tuple(grid))


def over(number: Expr | int, length: Expr) -> Expr:
    return host.exact("floordiv", number, host.exact("max", length, 1))


def cdiv(length: Expr, side: Expr | int) -> Expr:
    if isinstance(side, int):
        return host.cdiv(length, side)
    return over(host.exact("add", length, host.exact("sub", side, 1)), side)


def index_dtype(kernel: kir.KernelOp) -> DType:
    return I32 if kernel.launch.narrow else I64


def product(counts: Sequence[Expr]) -> Expr:
    return reduce(partial(host.exact, "mul"), counts) if counts else host.const(1)


def unravel(b: Builder, number: SSAValue, counts: Sequence[Expr]) -> list[SSAValue]:
    """The digits of a number that is not negative, fastest first. The last takes all that is left."""
    dtype, digits = kir.dtype_of(number), []
    rest = b.term(number).cast(dtype.unsigned)
    for count in counts[:-1]:
        reciprocal = host.exact("floordiv", dtype.unsigned.max, host.exact("max", count, 1))
        divisor, multiplier = (b.term(b.host(expr, dtype.unsigned)) for expr in (count, reciprocal))
        # The reciprocal is rounded down, which leaves the quotient short by at most one.
        quotient = rest.ops.mulhi(rest, multiplier)
        remainder = rest - quotient * divisor
        short = remainder >= divisor
        digits.append(rest.ops.select(short, remainder - divisor, remainder))
        rest = quotient + short.cast(dtype.unsigned)
    return [digit.cast(dtype).raw for digit in (*digits, rest)]

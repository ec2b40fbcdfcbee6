"""Transpose the products whose second factor is computed from loads, as a dequantised one is.

Needs structured kir. wgmma takes only its first factor from registers, so the second would go back to shared memory.
The transposes cost nothing, since layouts follow them.

    mma %a, (mul %w, %scale), %acc   ->   transpose (mma (transpose (mul %w, %scale)), (transpose %a), (transpose %acc))
"""

from dataclasses import dataclass
from functools import cache

from xdsl.ir import Operation, SSAValue

from ...dialects import kir, tile
from ...dialects.kir import Builder, dtype_of, shape_of
from ..base import TargetPass, contains, find
from .atoms import GROUP, atom_for
from .fold import is_rearranged
from .regions import block_of
from .windows import Windows, is_line, loaded

_GROUP_ROWS, _MOST_ROWS, _MOST_COLUMNS, _MOST_ELEMENTS = 64, 256, 256, 1 << 14
"""The last is of the factor, which must fit in registers beside the sums."""


@dataclass(frozen=True)
class TurnProducts(TargetPass):
    name = "turn-products"

    def run(self, kernel: kir.KernelOp) -> None:
        products, windows = find(kernel, tile.MmaOp), Windows(kernel)
        # Sums along rows, and products of the result, want it as it is.
        if contains(kernel, tile.ReduceOp) or not kernel.launch.tiles:
            return
        if all(self.is_better_turned(op, kernel.launch.warps, windows) for op in products):
            for op in products:
                tiles = tile.Tiles(Builder.before(op))
                first, second, sums = (tiles.transpose(value, (1, 0)) for value in (op.b, op.a, op.accumulator))
                kir.replace(op, [tiles.transpose(tiles.mma(first, second, sums, op.tf32), (1, 0))])

    def is_better_turned(self, op: tile.MmaOp, warps: int, windows: Windows) -> bool:
        (rows, columns), first = shape_of(op.result), loaded(op.a)
        if atom_for(op, self.target, warps or None) != "wgmma" or dtype_of(op.a).size != 2:
            return False
        fits = rows <= _MOST_COLUMNS and columns <= _MOST_ROWS and kir.tiling_of(op.b) <= _MOST_ELEMENTS
        if not fits or columns % (_GROUP_ROWS * max(warps // GROUP, 2)) or not isinstance(op.parent_op(), kir.ForOp):
            return False

        @cache
        def is_fetched(value: SSAValue, depth: int = 8) -> bool:
            maker = value.owner
            if not kir.is_tile(value) or isinstance(maker, kir.ConstOp | kir.PackOp):
                return True
            if isinstance(maker, tile.LoadOp):
                return block_of(value) is not op.parent or is_line(value) or not windows.why_not_copied(maker)
            if not (isinstance(maker, kir.ScalarOp | tile.BroadcastOp) or is_rearranged(maker)):
                return False
            assert isinstance(maker, Operation)
            return depth > 0 and all(is_fetched(one, depth - 1) for one in maker.operands)

        is_computed = not loaded(op.b) and block_of(op.b) is op.parent
        return first is not None and not windows.why_not_copied(first.load) and is_computed and is_fetched(op.b)

"""Choose how many threads run a tile program, and refuse tiles that no number of them can hold.

Needs structured kir. Leaves that number in the launch's `warps`, in units of 32 that fill the target's own warps. Among
threads it is the block's own.

    over(2) tiles { .. tile.mma : 128x256xf32 .. }   ->   over(2) tiles warps(8) { .. }
"""

import math
from dataclasses import dataclass

from xdsl.ir import Operation, SSAValue

from ...core.errors import UnsupportedError
from ...core.layouts import Shape
from ...core.targets import Target
from ...dialects import kir, tile
from ...dialects.locations import frames_of
from ..base import TargetPass, find, walk
from .atoms import FP8, GROUP, M, atom_for
from .digits import WARP, cdiv, round_up
from .fold import is_merged

REGISTER_BYTES = 256 << 10
"""A processor's. What a block holds beyond its share of them spills, but a larger tile would never be quick."""

THREAD_ELEMENTS = 1024
"""The most of one tile that a thread may hold. Its code grows with them."""

_SUMS = 128
"""How many a thread holds in comfort."""

_LONE_SUMS = 160
"""Or of a kernel's only wgmma, whose factors need no registers."""


@dataclass(frozen=True)
class ChooseWarps(TargetPass):
    name = "choose-warps"

    def run(self, kernel: kir.KernelOp) -> None:
        held = [(op, value) for op in walk(kernel) for value in op.results if kir.is_tile(value) and _is_held(value)]
        largest = max((int(kir.tiling_of(value)) for _, value in held), default=1)
        launch, most = kernel.launch, self.target.max_threads // WARP
        if launch.tiles:
            least = cdiv(largest, WARP * THREAD_ELEMENTS)
            wanted = max(launch.warps or _best(kernel, self.target, largest), least)
            warps = min(round_up(wanted, cdiv(self.target.warp_size, WARP)), most)
        else:
            warps = launch.threads // WARP
        for op, value in held:
            limit = warps * WARP * THREAD_ELEMENTS
            if not isinstance(op, kir.ValueOp) or kir.dtype_of(value).is_float or isinstance(op, tile.MmaOp):
                limit = min(limit, REGISTER_BYTES // kir.dtype_of(value).size)
            if kir.tiling_of(value) > limit:
                raise too_large(op, value, limit, f"the registers of a block on {self.target.base_arch}")
        kernel.relaunch(warps=warps)


def too_large(op: Operation, value: SSAValue, limit: int, home: str) -> UnsupportedError:
    shape: Shape = kir.shape_of(value)
    smaller = list(shape)
    while math.prod(smaller) > max(limit, 1):
        longest = smaller.index(max(smaller))
        smaller[longest] = cdiv(smaller[longest], 2)
    problem = f"a tile of shape {shape} and dtype {kir.dtype_of(value)} does not fit in {home}"
    return UnsupportedError(problem, frames_of(op), f"Use a smaller one, such as {tuple(smaller)}.")


def _is_held(value: SSAValue) -> bool:
    """A load that only products take goes to them in slices that fit."""

    def only_multiplied(one: SSAValue) -> bool:
        return all(
            use.index < 2
            if isinstance(op := use.operation, tile.MmaOp)
            else is_merged(op) and only_multiplied(op.result)
            for use in one.uses
        )

    source = value
    while is_merged(op := source.owner):
        source = op.source
    return not (isinstance(op, tile.LoadOp) and not kir.is_written(op.base) and only_multiplied(value))


def _power_below(number: int) -> int:
    return 1 << max(number, 1).bit_length() - 1


def _best(kernel: kir.KernelOp, target: Target, largest: int) -> int:
    # Small tiles are spread thin to keep more loads in flight, and large ones get 32 to 64 elements a thread.
    plain = min(_power_below(max(min(largest // 256, 4), largest // 1024)), 16 if largest <= 1 << 15 else 32)
    if not (products := find(kernel, tile.MmaOp)):
        return plain
    sums = [int(kir.tiling_of(op.result)) for op in products]
    needed = _power_below(2 * cdiv(largest, WARP * _SUMS) - 1)
    if grouped := [op for op in products if atom_for(op, target) == "wgmma"]:
        blocks = max(cdiv(kir.shape_of(op.result)[M], 64) for op in grouped)
        groups = 3 if blocks % 3 == 0 and blocks % 2 else min(blocks, 2)
        if len(products) == 1 and largest <= 2 * GROUP * WARP * _LONE_SUMS:
            needed = min(needed, 2 * GROUP)
        return min(max(GROUP * groups, needed if groups != 3 or largest > 3 * GROUP * WARP * _SUMS else 0), 16)
    # With no asynchronous copies, more threads have fewer factors each to carry to shared memory.
    if "mma" not in target.features or all(atom_for(op, target) == "fma" for op in products):
        return max(min(_power_below(max(sums) // 512), 8), needed)
    sums = [count * kir.dtype_of(op.result).size // 4 for count, op in zip(sums, products, strict=True)]
    if not kernel.launch.fast_math:
        # These are summed apart before they join their totals.
        sums += [int(kir.tiling_of(op.result)) for op in products if kir.dtype_of(op.a) in FP8]
    return max(min(_power_below(max(sums) // 256), 4), min(_power_below(sum(sums) // (WARP * 96)), 8), needed)

"""Share the tile ops of a mixed kernel among its block's threads, whatever their number.

Needs structured kir. Leaves scalar thread code, with the tiles that must be stored in the arena. Each fused loop deals
its elements to the threads in turn and ends in a barrier. A GPU's blocks of whole warps are left for a better schedule.

    %u = exp (tile.load x[..]);  tile.store y[..], %u   ->   for n in 0, 48, .. { e = n + thread;  if e < 100 {
                                                                 store y[.. + e], exp (load x[.. + e]) } };  barrier
"""

from dataclasses import dataclass

from ...dialects import kir
from ..base import TargetPass, walk

_LAID_OUT = 32
"""The threads that layouts take at a time, even where warps are narrower."""


@dataclass(frozen=True)
class ShareTiles(TargetPass):
    name = "share-tiles"

    def run(self, kernel: kir.KernelOp) -> None:
        launch, target = kernel.launch, self.target
        if launch.tiles or not launch.block:
            return
        if not target.threads_are_lanes and launch.threads % max(target.warp_size, _LAID_OUT) == 0:
            return
        if any(kir.is_tile(result) for op in walk(kernel) for result in op.results):
            # Kernels without tiles do not pay for this import.
            from .threads import Threads

            Threads(kernel, target).run()

"""The back end of `sim`. Its code is a callable that interprets the kernel, on tensors as the prover saw them."""

import numpy as np
from xdsl.dialects.builtin import VectorType
from xdsl.ir import Operation

from ...core.artifact import Code, Outcome, WrittenFlags
from ...core.errors import ConfigError
from ...core.limits import CPU_SHARED_BYTES
from ...core.targets import Target
from ...dialects import kir, tile
from ...dialects.text import text_of
from ..base import Backend, unspelled
from .launch import Batch, Launch
from .program import Map, Program
from .scheduler import Scheduler
from .threads import WARP_SIZE, Grid

UNPROVED = "unproved"
"""The architecture that runs kernels without the static proofs."""

_BATCH_THREADS = 1 << 15
"""Enough to hide Python's share of each step, and few enough for the arrays to stay in cache."""
_POLLING_BATCH_THREADS = 1 << 12
"""Threads that take turns at a lock cost the square of their number."""
_BATCH_BYTES = 1 << 28
_BYTES_FOR_A_CELL = 64
"""With its flag, taint and shadow."""
_BATCH_ELEMENTS = 1 << 17
"""Of the largest tile. An access or a map runs them all as threads."""

_KNOWN = (
    *(kir.ScalarOp, kir.ConstOp, kir.HostOp, kir.IndexOp, kir.AllocOp, kir.AccessOp, kir.BarrierOp, kir.WarpOp),
    *(kir.ReportOp, kir.RequireOp, kir.IfOp, kir.LoopOp, kir.ConditionOp, kir.YieldOp, kir.KernelOp),
    *(kir.RemarkOp, kir.PackOp, tile.IotaOp, tile.ViewOp, tile.ConcatOp, tile.FromThreadsOp, tile.ToThreadsOp),
    *(tile.ReduceOp, tile.ScanOp, tile.ItemOp, tile.MmaOp, tile.MapOp, tile.LoadOp, tile.StoreOp),
)


class Interpreter:
    def __init__(self, kernel: kir.KernelOp) -> None:
        self._kernel, self._program, self._parameters = kernel, Program(kernel), kir.parameters(kernel)

    def __call__(self, extents: tuple[int, ...], parameters: bytes, written: WrittenFlags) -> Outcome:
        grid = Grid(extents, self._kernel.launch.block, self._kernel.launch.tiles)
        launch = Launch(self._kernel, self._program, grid, self._parameters, parameters, written)
        count = self._blocks_in_a_batch(grid.width) * grid.width
        with np.errstate(all="ignore"):
            # In order, so that a block which waits for an earlier one never waits in vain.
            for first in range(0, grid.size, count):
                if not Scheduler(Batch(launch, first, min(count, grid.size - first))).run():
                    break
        return Outcome(launch.findings.found, launch.log)

    def _blocks_in_a_batch(self, width: int) -> int:
        program = self._program
        threads = _POLLING_BATCH_THREADS if program.polling else _BATCH_THREADS
        largest = max((int(kir.tiling_of(value)) for value in program.tiles.values()), default=1)
        return max(1, min(threads // width, _BATCH_ELEMENTS // largest, _BATCH_BYTES // _room(program, width)))


def _room(program: Program, width: int) -> int:
    """The bytes that one block may need."""
    values = 2 * len(program.kept) + max(len(segment.steps) for segment in program.segments)
    room = 8 * width * (1 + values)
    for memory in (kir.memory_of(op.result) for op in program.allocs):
        copies = {"shared": 1, "local": width}.get(memory.space, 0)
        room += copies * memory.size * (_BYTES_FOR_A_CELL if memory.space == "shared" else 1 + memory.dtype.size)
    room += sum(2 * kir.tiling_of(value) * kir.dtype_of(value).size for value in program.tiles.values())
    maps = [step for segment in program.segments for step in segment.steps if isinstance(step, Map)]
    return room + sum(_room(step.program, 1) * kir.tiling_of(step.op.operands[0]) for step in maps)


def _target(arch: str | None, version: str | None) -> Target:
    if arch not in (None, UNPROVED) or version is not None:
        raise ConfigError("the sim target has no architectures or versions", remedy="Leave them out.")
    proved = arch is None
    return Target("sim", arch or "any", warp_size=WARP_SIZE, max_shared_bytes=CPU_SHARED_BYTES, needs_proofs=proved)


def _is_interpreted(op: Operation) -> bool:
    lowered = any(isinstance(value.type, kir.BufferType | VectorType) for value in (*op.operands, *op.results))
    # Only a splat makes a tile of scalars.
    packed = isinstance(op, kir.PackOp) and len(op.operands) > 1
    return isinstance(op, _KNOWN) and not (
        lowered or packed or (isinstance(op, kir.ReportOp) and tile.touches_tiles(op))
    )


def _emit(kernel: kir.KernelOp, target: Target) -> Code:
    for op in kernel.walk():
        if not _is_interpreted(op):
            raise unspelled(op, target)
    return Code(kernel.sym_name.data, text_of([kernel]), function=Interpreter(kernel))


BACKEND = Backend(_target, _emit)

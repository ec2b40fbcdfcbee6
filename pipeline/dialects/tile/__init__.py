"""Tiles: arrays of a fixed shape that are values. `kir`'s constants, splats, scalar ops and accesses take them too.

In a tile program every op runs once, in order. Among threads, an op that makes or takes a tile runs once for the block.
"""

from xdsl.ir import Dialect, Operation

from ..kir import is_tile
from .builder import Tiles
from .computing import REDUCTIONS, ItemOp, MapOp, MmaOp, ReduceOp, ScanOp, accumulator_dtype
from .rings import (
    AcquireOp,
    Home,
    NextOp,
    ProductOp,
    PutOp,
    ReadOp,
    ReleaseOp,
    Ring,
    RingOp,
    SendOp,
    SlotOp,
    StageOp,
    StepOp,
    SumsOp,
    TakeOp,
    WaitOp,
    ring_of,
)
from .shaping import (
    BelowOp,
    BroadcastOp,
    ConcatOp,
    ConvertOp,
    FromThreadsOp,
    IotaOp,
    ReshapeOp,
    SliceOp,
    ToThreadsOp,
    TransposeOp,
    ViewOp,
)
from .windows import LoadOp, Span, StoreOp, WindowOp

TILE = Dialect(
    "tile",
    [
        *(IotaOp, BroadcastOp, ReshapeOp, TransposeOp, SliceOp, ConvertOp, ConcatOp, FromThreadsOp, ToThreadsOp),
        *(ReduceOp, ScanOp, ItemOp, MmaOp, MapOp, LoadOp, StoreOp, BelowOp),
        *(RingOp, NextOp, StageOp, AcquireOp, ReleaseOp, ReadOp, ProductOp, SumsOp, PutOp, TakeOp, WaitOp, SendOp),
    ],
)


def touches_tiles(op: Operation) -> bool:
    return any(map(is_tile, op.results)) or any(map(is_tile, op.operands))

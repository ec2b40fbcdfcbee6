"""Share out shared memory among rings, the boxes of stores, and scratch.

Needs layouts. Leaves each ring with its slots and its place in the arena, and a `tile.send` for each store that the
copy engine can make. Scratch, through which tiles change layout, is whatever lies beyond them.

    ring [tensor, bf16, 128, 64, 1, 128, 1, 0, 0, 1]   ->   ring [tensor, bf16, 128, 64, 1, 128, 4, 0, 229376, 1]
"""

import dataclasses
import math
from collections.abc import Iterable
from dataclasses import dataclass

from xdsl.ir import Operation

from ...core.dtypes import I64
from ...core.layouts import Digit
from ...core.specialization import ALIGNMENT
from ...core.targets import Target
from ...dialects import kir, tile
from ...dialects.kir import Builder, Tiling
from ..analysis.ranges import Ranges
from ..base import TargetPass, find, walk
from .atoms import matrix_scratch
from .digits import LANE_BITS, is_real, layout_of, round_up
from .lower.moves import scratch_wanted
from .prefetch import can_prefetch
from .preload import can_preload
from .regions import is_in_loop, users_of
from .windows import Windows

BARRIER_BYTES = 8
BOX_ROWS = 16
"""A warp's share of a tensor core's sums."""

_DEEPEST = {"tensor": 8, "async": 4}


def arena_limit(kernel: kir.KernelOp, target: Target, to_come: Iterable[kir.Memory] = ()) -> int:
    memories = [kir.memory_of(op.result) for op in find(kernel, kir.AllocOp) if op.offset is None]
    shared = [*(memory for memory in memories if memory.space == "shared"), *to_come]
    taken = sum(round_up(memory.size * memory.dtype.size + 4, ALIGNMENT) for memory in shared)
    # A little stays free for the vote with which threads leave their loops after a failed check.
    return target.max_shared_bytes - taken - 4 * ALIGNMENT


def least_scratch(target: Target) -> int:
    """What products leave, for scratch and for mbarriers."""
    return min(8 << 10, target.max_shared_bytes // 8)


def arena_end(kernel: kir.KernelOp) -> int:
    """Where scratch starts."""
    ends = [0]
    for op in walk(kernel):
        if isinstance(op, tile.RingOp):
            ring = op.ring
            ends += ring.offset + ring.slots * ring.slot_bytes, ring.barriers + _barrier_bytes(ring)
        elif isinstance(op, tile.SendOp):
            offset, width, buffers = map(int, op.through.data[:3])
            ends.append(offset + kernel.launch.warps * buffers * BOX_ROWS * width)
    return round_up(max(ends), ALIGNMENT)


def _barrier_bytes(ring: tile.Ring) -> int:
    return 2 * BARRIER_BYTES * ring.slots * (ring.engine == "tensor")


@dataclass(frozen=True)
class PlaceRings(TargetPass):
    name = "place-rings"

    def run(self, kernel: kir.KernelOp) -> None:
        if not (rings := find(kernel, tile.RingOp)):
            return
        wanted = max(scratch_wanted(op, self.target) for op in walk(kernel))
        # Rings are made no shallower for the sake of more.
        scratch = min(wanted, 2 * least_scratch(self.target))
        warps, products = kernel.launch.warps, find(kernel, tile.ProductOp)
        scratch = max([scratch, *(matrix_scratch(op.unit, warps) for op in products if op.unit)])
        space = _Space(rings, arena_limit(kernel, self.target) - scratch)
        deep = [op for op in rings if _is_pipelined(op)]
        stages = kernel.launch.stages
        space.deepen(deep, min(2, stages or 2))
        for loop in find(kernel, kir.ForOp):
            early = [op.operands[0].owner for op in loop.body.ops if isinstance(op, tile.StageOp) and can_preload(op)]
            space.deepen([op for op in rings if op in early], min(2, stages or 2))
        is_persistent = any(op.ring.engine == "tensor" for op in rings)
        stores = [
            (op, width) for op in find(kernel, tile.StoreOp) if is_persistent and (width := box_width(op, kernel))
        ]
        boxes = [(op, width, space.take_boxes(op, width, kernel.launch.warps)) for op, width in stores]
        # With three slots, a factor that is computed can be written while the last one is being multiplied.
        space.deepen([op for op in rings if _feeds_groups_from_registers(op)], 3)
        space.deepen(deep, min(3, stages or 3), leaving=[op for op in rings if _is_resident(op)])
        # A second slot lets the next program's resident tile arrive while this one's is in use.
        space.deepen([op for op in rings if _is_resident(op)], 2)
        for slots in range(3, 1 + (stages or min((_DEEPEST[op.ring.engine] for op in deep), default=0))):
            space.deepen(deep, slots)
        for op in deep[:1]:
            if op.ring.slots < (stages or 2):
                Builder.before(op).remark(f"shared memory has room for only {op.ring.slots} of this loop's stages")

        offset = 0
        for op in rings:
            if op.ring.home.width:
                offset = _place(op, offset)
        for store, width, buffers in boxes:
            if buffers:
                through = {"through": kir.DetailsAttr((offset, width, buffers))}
                Builder.before(store).create(tile.SendOp, store.operands, (), {**store.properties, **through})
                kir.replace(store)
                offset = round_up(offset + kernel.launch.warps * buffers * BOX_ROWS * width, tile.rings.SLOT_ALIGNMENT)
        # These need less alignment than all that is above.
        for op in rings:
            if not op.ring.home.width:
                offset = _place(op, offset)
        for op in rings:
            op.change(barriers=offset if op.ring.engine == "tensor" else 0)
            offset += _barrier_bytes(op.ring)


def _place(op: tile.RingOp, offset: int) -> int:
    op.change(offset=offset)
    return offset + op.ring.slots * op.ring.slot_bytes


class _Space:
    def __init__(self, rings: list[tile.RingOp], limit: int) -> None:
        self.left = limit - sum(_bytes(op.ring, 1) for op in rings)

    def deepen(self, rings: list[tile.RingOp], slots: int, leaving: list[tile.RingOp] | None = None) -> None:
        """All of them or none, and only if there is then still a slot's room for each of some others."""
        more = sum(_bytes(op.ring, max(slots - op.ring.slots, 0)) for op in rings)
        if more + sum(_bytes(op.ring, 1) for op in leaving or ()) <= self.left:
            self.left -= more
            for op in rings:
                op.change(slots=max(slots, op.ring.slots))

    def take_boxes(self, store: tile.StoreOp, width: int, warps: int) -> int:
        """How many buffers each warp gets. They divide its boxes, so that every program starts with the first."""
        boxes = math.prod(store.shape) * store.memory.dtype.size // (warps * BOX_ROWS * width)
        for buffers in (2, 1):
            size = round_up(warps * buffers * BOX_ROWS * width, tile.rings.SLOT_ALIGNMENT)
            if boxes % buffers == 0 and size <= self.left:
                self.left -= size
                return buffers
        return 0


def _bytes(ring: tile.Ring, slots: int) -> int:
    return slots * ring.slot_bytes + _barrier_bytes(dataclasses.replace(ring, slots=slots))


def _stages(ring: tile.RingOp) -> list[tile.StageOp]:
    return [op for op in users_of(ring.results[0]) if isinstance(op, tile.StageOp)]


def _is_pipelined(op: tile.RingOp) -> bool:
    stages = _stages(op)
    if op.ring.engine == "tensor":
        return len(stages) > 1 or is_in_loop(stages[0])
    return op.ring.engine == "async" and len(stages) == 1 and can_prefetch(stages[0])


def _is_resident(op: tile.RingOp) -> bool:
    return op.ring.engine == "tensor" and not _is_pipelined(op)


def _feeds_groups_from_registers(op: tile.RingOp) -> bool:
    stages, users = _stages(op), users_of(op.results[0])
    readers: list[Operation] = [one for one in users if isinstance(one, tile.ProductOp | tile.ReadOp)]
    is_grouped = all(isinstance(one, tile.ProductOp) and one.atom == "wgmma" for one in readers)
    is_local = len(stages) == 1 and all(one.parent is stages[0].parent for one in readers)
    return op.ring.engine == "registers" and is_grouped and is_local and is_in_loop(stages[0])


def box_axes(tiling: Tiling) -> tuple[dict[int, int], int] | None:
    """If each warp holds whole boxes of 16 rows, as tensor cores leave them: how many of those rows lie along each
    axis, fastest first, and the axis of the columns."""
    layout = layout_of(tiling)
    if len(layout.registers) < 3 or any(digit.axis is None for digit in layout.threads) or not is_real(tiling).all():
        return None
    (pair, last, more), lanes, rows = layout.registers[:3], layout.threads[:LANE_BITS], dict[int, int]()
    column = pair.axis
    across = Digit(2, column, 1), Digit(2, column, 2), Digit(2, column, 4), Digit(more.size, column, 8)
    if column is None or (pair, *lanes[:2], more) != across:
        return None
    for size, axis, stride in (*lanes[2:], last):
        if axis is None or axis in (column, *list(rows)[:-1]) or (size, stride) != (2, rows.get(axis, 1)):
            return None
        rows[axis] = 2 * stride
    return rows, column


def box_width(store: tile.StoreOp, kernel: kir.KernelOp) -> int:
    """In bytes, or 0 if the copy engine cannot make the store. Nothing may wait for it, or be ordered after it."""
    tiling, windows = kir.tiling_of(store.value), Windows(kernel)
    is_last = store.base.has_one_use() and not is_in_loop(store)
    if not is_last or any(op.mode.order != "relaxed" for op in find(kernel, kir.MemoryOp)):
        return 0
    if (axes := box_axes(tiling)) is None or windows.why_not_whole_runs(store) or windows.why_not_mapped(store):
        return 0
    # The sums of a transposed product have their rows side by side in memory, and are turned on their way to the box.
    is_turned = axes[0] == {store.memory.unit_axis: BOX_ROWS} and store.memory.dtype.size > 1
    if axes[1] != store.memory.unit_axis and not is_turned:
        return 0
    ranges = Ranges(kernel)
    if not all(ranges.within(span.first, (0, I64.max), store) for span in store.spans):
        return 0
    width = math.gcd(8 * layout_of(tiling).registers[2].size * store.memory.dtype.size, 128)
    return width if width >= 32 else 0

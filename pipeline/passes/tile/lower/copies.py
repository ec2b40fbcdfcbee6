"""Rings, and the copies that fill them or that send a tile out."""

import math
from collections.abc import Callable, Sequence
from functools import partial

from xdsl.ir import Block, SSAValue

from ....core import host
from ....core.dtypes import I32, I64, U64
from ....core.layouts import Digit, Layout, offsets
from ....core.specialization import ALIGNMENT, NARROW_LIMIT
from ....dialects import kir, nv, tile
from ....dialects.kir import Tiling, tiling_of
from ..digits import LANE_BITS, WARP, blocked, layout_of, merged
from ..regions import users_of
from ..space import BARRIER_BYTES, BOX_ROWS, box_axes
from ..specialise import BLOCK_BARRIER
from ..windows import Loaded, loaded, map_step
from . import homes
from .accesses import locate, spans_of
from .crew import Crew
from .homes import Slot

Lowered = Callable[[Sequence[SSAValue]], kir.Values]


class Rings:
    def __init__(self, crew: Crew, lowered: Lowered) -> None:
        self.crew, self.b, self.lowered = crew, crew.b, lowered
        self.counters: dict[SSAValue, SSAValue] = {}
        self.prologue: Block | None = None
        """What the first thread runs before any load."""
        self.maps: set[kir.Details] = set()
        """Those that it prefetches."""
        self.unfinished: list[tile.StageOp] = []
        """The stages that threads have made since their last barrier."""

    def set_up(self, rings: Sequence[tile.RingOp]) -> None:
        b, crew = self.b, self.crew
        for op in rings:
            if op.ring.slots > 1 or op.ring.engine == "tensor":
                self.counters[op.results[0]] = counter = b.alloc(kir.TensorType(kir.Memory(I32, (), "local")))
                b.store(counter, [], crew.i32(0))

        def initialise() -> None:
            self.prologue = b.block
            for ring in mapped:
                for slot in map(crew.i32, range(ring.slots)):
                    nv.issue(b, "barrier_init", self.barrier(ring, slot), details=(1,))
                    nv.issue(
                        b, "barrier_init", self.barrier(ring, slot, empty=True), details=(crew.warps * ring.blocks,)
                    )
            nv.issue(b, "barrier_publish")

        if mapped := [op.ring for op in rings if op.ring.engine == "tensor"]:
            crew.when(b.scalar("eq", crew.thread, 0), initialise)
            if crew.kernel.launch.paired:
                nv.issue(b, "sync_pair")
            else:
                nv.issue(b, "sync", crew.i32(BLOCK_BARRIER), details=(crew.kernel.launch.threads,))
        if "wgmma" in crew.target.features:
            # The launch itself, and all that is above, can overlap the end of the last one.
            # Blocks that start several launches ahead gather on a few processors, unless each takes a whole one.
            for kind in ("grid_release", "grid_wait") if mapped else ("grid_wait", "grid_release"):
                nv.issue(b, kind)
            crew.kernel.relaunch(early=True)

    def number(self, ring: tile.Ring, ticket: SSAValue) -> SSAValue:
        b = self.b
        if ring.slots & ring.slots - 1 == 0:
            return b.scalar("and", ticket, ring.slots - 1)
        return b.scalar("select", b.scalar("lt", ticket, ring.slots), ticket, b.scalar("sub", ticket, ring.slots))

    def slot(self, ring: tile.Ring, ticket: SSAValue) -> Slot:
        start = self.b.scalar("mul", self.number(ring, ticket), ring.slot_bytes)
        return Slot(ring.home, start, range(ring.offset, ring.offset + ring.slots * ring.slot_bytes))

    def barrier(self, ring: tile.Ring, ticket: SSAValue, empty: bool = False) -> SSAValue:
        pair = self.b.scalar("mul", self.number(ring, ticket), 2 * BARRIER_BYTES)
        return self.crew.address(self.b.scalar("add", pair, ring.barriers + BARRIER_BYTES * empty))

    def wait(self, ring: tile.Ring, ticket: SSAValue, empty: bool = False) -> None:
        """A barrier starts as if a phase of parity 1 were over, so that every slot is empty."""
        parity = self.b.scalar("lt", ticket, ring.slots) if empty else self.b.scalar("le", ring.slots, ticket)
        nv.issue(self.b, "barrier_wait", self.barrier(ring, ticket, empty), self.b.cast(parity, I32))

    def next(self, op: tile.NextOp) -> SSAValue:
        b, counter = self.b, self.counters.get(op.operands[0])
        if counter is None:
            return self.crew.i32(0)
        ticket = b.load(counter, [])
        after = b.scalar("add", ticket, 1)
        is_last = b.scalar("eq", after, 2 * tile.ring_of(op.operands[0]).slots)
        b.store(counter, [], b.scalar("select", is_last, self.crew.i32(0), after))
        return ticket

    def stage(self, op: tile.StageOp) -> None:
        ring, (ticket,) = op.ring, self.lowered([op.ticket])
        slot, found = self.slot(ring, ticket), loaded(op.value)
        # A loop that prefetches has its own barriers, and three slots of computed tiles need none before a write.
        if ring.engine != "tensor" and not op.is_early and (ring.engine, ring.slots > 1) != ("async", True):
            if ring.slots == 1 and not any(other.ring.slots == 1 for other in self.unfinished):
                self.b.barrier()
            self.unfinished.append(op)
        if ring.engine == "registers":
            homes.write(self.crew, slot, tiling_of(op.value), self.lowered([op.value])[0])
            return
        assert found is not None
        if ring.engine == "async":
            self.copy(slot, found)
        else:
            self.wait(ring, ticket, empty=True)
            self.fetch(slot, found, self.barrier(ring, ticket), ring.blocks)

    def acquire(self, op: tile.AcquireOp) -> None:
        if op.ring.engine == "tensor":
            self.wait(op.ring, self.lowered([op.ticket])[0])
        elif self.unfinished:
            if any(stage.ring.engine == "async" for stage in self.unfinished):
                nv.issue(self.b, "copy_commit")
                nv.issue(self.b, "copy_wait", details=(0,))
            readers = [user for stage in self.unfinished for user in users_of(stage.operands[0])]
            if any(isinstance(user, tile.ProductOp) and user.atom == "wgmma" for user in readers):
                nv.issue(self.b, "fence_async")
            self.b.barrier()
            self.unfinished.clear()

    def release(self, op: tile.ReleaseOp) -> None:
        """Each warp arrives once in each block that fills the slot."""
        b, (ticket,) = self.b, self.lowered([op.ticket])
        readers = users_of(op.operands[0])
        if any(
            isinstance(one, tile.ReadOp) or (isinstance(one, tile.ProductOp) and one.atom != "wgmma") for one in readers
        ):
            # An arrival does not wait for ordinary reads, so the copy engine could overwrite what they have yet to get.
            nv.issue(b, "fence_async")
            nv.issue(b, "sync_warp")
        lane, barrier = b.scalar("and", self.crew.thread, WARP - 1), self.barrier(op.ring, ticket, empty=True)
        is_mine = b.scalar("and", b.scalar("lt", lane, op.ring.blocks), b.scalar("le", 0, ticket))
        if op.ring.blocks == 1:
            nv.issue(b, "barrier_arrive", barrier, is_mine)
        else:
            nv.issue(b, "barrier_arrive_at", barrier, b.scalar("and", lane, 1), is_mine)

    def copy(self, slot: Slot, found: Loaded) -> None:
        """Each thread starts some copies of 16 bytes."""
        b, crew, home, load = self.b, self.crew, slot.home, found.load
        operands, name, size = self.lowered(load.operands), crew.kernel.name_of(load.base), home.dtype.size
        run, rank = ALIGNMENT // size, len(load.shape)
        in_tensor = blocked(load.shape, found.axes[home.inner][-1], run, crew.warps)
        layout = merged(in_tensor, load.shape, found.axes)
        indexes, inside = locate(
            crew, spans_of(operands, rank), load.shape, in_tensor, run, operands[-1] if load.mask else None
        )
        lanes, dtype = layout.count // run, kir.dtype_of(indexes[0])
        offset = b.const(0, dtype, lanes)
        for axis, index in enumerate(indexes):
            stride = b.const(1, dtype) if axis == load.memory.unit_axis else b.host(host.stride(name, axis), dtype)
            offset = b.scalar("add", offset, b.scalar("mul", b.cast(index, dtype), b.splat(stride, lanes)))
        distance = b.cast(b.scalar("mul", b.cast(offset, I64), size), U64)
        sources = b.scalar("add", b.splat(b.host(host.address(name)), lanes), distance)
        steps = offsets(layout.registers, 0)[::run], offsets(layout.registers, 1)[::run]
        start = crew.address(b.scalar("add", slot.start, slot.region.start))
        vectors = homes.places(crew, home, layout.threads, steps, start, size), sources
        sizes = b.scalar("select", inside, b.const(ALIGNMENT, I32, lanes), b.const(0, I32, lanes))
        mine = crew.both(crew.real(Tiling(load.shape, in_tensor), run), crew.owns(layout))
        if mine is None or not kir.lanes_of(mine):
            crew.when(mine, partial(nv.issue, b, "copy_async", *vectors, sizes))
            return
        for lane in range(lanes):
            one = [b.pick([vector], [lane]) for vector in (*vectors, sizes)]
            crew.when(b.pick_one(mine, lane), partial(nv.issue, b, "copy_async", *one))

    def tensor_map(self, op: tile.WindowOp, box: dict[int, int], width: int) -> tuple[SSAValue, dict[int, SSAValue]]:
        """The map whose box has these lengths, innermost first, and the window's first index along each of its axes."""
        b, rank = self.b, len(op.shape)
        order = [*box, *(axis for axis in reversed(range(rank)) if axis not in box)]
        details: list[int | str] = [number for axis in order for number in (axis, box.get(axis, 1))]
        if max(steps := [map_step(op, axis) if axis in box else 1 for axis in order]) > 1:
            details += ["by", *steps]
        address = b.detailed(
            nv.TensorMapOp, (), kir.value_type(U64), self.crew.kernel.name_of(op.base), width, *details
        )
        assert self.prologue is not None and isinstance(address.owner, nv.TensorMapOp)
        if address.owner.details not in self.maps:
            self.maps.add(address.owner.details)
            early = kir.Builder.at_start(self.prologue, b.location)
            nv.issue(early, "prefetch_map", early.insert(address.owner.clone()).result)
        firsts = self.lowered([op.spans[axis].first for axis in order])
        near = [b.cast(b.scalar("max", b.scalar("min", first, NARROW_LIMIT), -NARROW_LIMIT), I32) for first in firsts]
        if op.mask:
            near[-1] = b.scalar("select", self.lowered([op.mask])[0], near[-1], self.crew.i32(NARROW_LIMIT))
        return address, dict(zip(order, near, strict=True))

    def fetch(self, slot: Slot, found: Loaded, barrier: SSAValue, blocks: int) -> None:
        """One thread asks the copy engine for each panel."""
        b, home, width = self.b, slot.home, slot.home.shape[slot.home.inner]
        # Each block of a pair loads half of the panels if it can, and else half of the rows.
        down = blocks if width // home.columns % blocks else 1
        across, boxes = blocks // down, found.boxes(home, down)
        assert boxes is not None
        (box, length), half = boxes, b.scalar("and", b.index("block", 0, I32), blocks - 1)
        inner, *faster, outer = box
        address, firsts = self.tensor_map(found.load, box, home.width)
        rows, step, width = math.prod(box[axis] for axis in faster), map_step(found.load, outer), width // across

        def distance(place: int, column: int) -> int:
            return int(home.plain((place * rows, column) if home.inner else (column, place * rows))) * home.dtype.size

        place, column = length * (down - 1), width * (across - 1)
        start = b.scalar("add", slot.start, b.scalar("mul", half, distance(place, column)))
        for axis, count in ((inner, column), (outer, place * step)):
            firsts[axis] = b.scalar("add", firsts[axis], b.scalar("mul", half, count))
        nv.issue(b, "barrier_expect", barrier, details=(home.bytes // home.rows * rows * length * down,))
        for column in range(0, width, home.columns):
            for place in range(0, length, box[outer]):
                to = self.crew.address(b.scalar("add", start, slot.region.start + distance(place, column)))
                moves = {inner: column, outer: place * step}
                at = [b.scalar("add", first, moves.get(axis, 0)) for axis, first in firsts.items()]
                nv.issue(b, "tensor_load" if blocks == 1 else "tensor_multicast", to, address, barrier, *at)

    def send(self, op: tile.SendOp, fragment: SSAValue) -> None:
        """Each warp fills a box and sends it, with no word to the others."""
        b, crew, dtype, layout = self.b, self.crew, op.memory.dtype, layout_of(tiling_of(op.value))
        (offset, width, buffers, *sent), axes = map(int, op.through.data), box_axes(tiling_of(op.value))
        assert axes is not None
        rows, column = axes
        shape = BOX_ROWS, (columns := width // dtype.size)
        if column == op.memory.unit_axis:
            home, lengths = tile.Home(dtype, shape, 1, width), {column: columns, **rows}
        else:
            home, lengths = tile.Home(dtype, shape, 0, BOX_ROWS * dtype.size), {**rows, column: columns}
        address, firsts = self.tensor_map(op, lengths, home.width)
        warps, registers = layout.threads[LANE_BITS:], (Digit(2, 1, 1), Digit(2, 0, 8), Digit(columns // 8, 1, 8))
        lanes = Digit(2, 1, 2), Digit(2, 1, 4), *(Digit(2, 0, 1 << bit) for bit in range(3))
        box = Tiling(home.shape, Layout(registers, (*lanes, *(Digit(d.size) for d in warps))))
        count, region = math.prod(d.size for d in registers), range(offset, offset + crew.warps * buffers * home.bytes)
        origin = {axis: b.scalar("add", first, crew.along(warps, axis, crew.warp)) for axis, first in firsts.items()}
        for number, first in enumerate(range(0, layout.count, count), sum(sent)):
            start = b.scalar("mul", b.scalar("add", b.scalar("mul", crew.warp, buffers), number % buffers), home.bytes)
            nv.issue(b, "store_wait", details=(buffers - 1,))
            nv.issue(b, "sync_warp")
            homes.write(crew, Slot(home, start, region), box, b.pick([fragment], range(first, first + count)), True)
            nv.issue(b, "fence_async")
            nv.issue(b, "sync_warp")
            at = [b.scalar("add", one, int(offsets(layout.registers, axis)[first])) for axis, one in origin.items()]
            source = crew.address(b.scalar("add", start, offset))
            crew.when(crew.is_first_lane, partial(nv.issue, b, "tensor_store", source, address, *at))

"""Copies that run beside the threads: cp.async, and the copy engine's boxes."""

import numpy as np

from .barriers import mbarrier_at, per_thread
from .faults import Fault, require
from .memory import ARENA, swizzled
from .shadow import NEVER, Access, by_engine

_MAPS, _MAP_BYTES = 1 << 62, 128


def _copy_async(program, op):
    operands, site = program.slots(op.operands), program.site(op)

    def step(warp, mask):
        block, shared = warp.block, warp.block.shared
        addresses, sources, sizes = (warp.values[slot][mask].reshape(-1).astype(np.int64) for slot in operands)
        lanes = np.flatnonzero(mask)
        lanes = lanes.repeat(len(addresses) // len(lanes))

        def by_copies(lanes):
            threads, times = warp.threads[lanes], warp.copy_groups[lanes] + 1
            return Access(
                block, site, block.clocks.known, threads, threads + block.clocks.threads, times, (warp.in_team,)
            )

        require(((sizes >= 0) & (sizes <= 16)).all(), "a cp.async reads from 0 to 16 bytes")
        require(not np.count_nonzero(sources % 16), "the source of a cp.async is misaligned: it needs 16 bytes")
        warp.require_global(lanes[sizes > 0])
        places, cells = shared.chunks_at(addresses)
        data, left = np.zeros((len(places), 16), np.uint8), sizes > 0
        for array in block.launch.tensors if left.any() else ():
            region = array.region
            starts, along = sources - region.address, np.arange(0, 16, region.grain)
            if not np.count_nonzero(near := left & (starts >= 0) & (starts < len(region.bytes))):
                continue
            read, wanted = (starts[:, None] + along) // region.grain, along < sizes[:, None]
            mine = near & (sizes % region.grain == 0) & (region.holds(read) | ~wanted).all(axis=1)
            wanted &= mine[:, None]
            data.view(array.words.dtype)[wanted] = array.words[read[wanted]]
            if region.shadow:
                region.shadow.access("read", read[wanted], by_copies(lanes[np.nonzero(wanted)[0]]))
            left &= ~mine
        if left.any():
            raise Fault(f"lane {lanes[left][0]} copies {_whereabouts(block, sources[left][0], sizes[left][0])}")
        count = len(cells) // len(places)
        access = by_copies(lanes.repeat(count))
        shared.shadow.access("write", cells, access, (shared.chunks[places] == data).all(axis=1).repeat(count))
        shared.chunks[places] = data
        if np.count_nonzero(beaten := (shared.chunks[places] != data).any(axis=1)):
            shared.shadow.check_winners(cells, access, beaten.repeat(count))

    return step


def _whereabouts(block, source, size):
    def start(array):
        return array.region.address + array.origin * array.region.grain

    array = min(block.launch.tensors, key=lambda array: abs(source - start(array)))
    return f"{size} bytes that are not all in one tensor, from byte {source - start(array)} of `{array.name}`"


def _copy_commit(program, op):
    def step(warp, mask):
        warp.copy_groups += mask

    return step


def _copy_wait(program, op):
    def step(warp, mask):
        threads = warp.active(mask)
        warp.block.clocks.learn(threads, threads + warp.block.clocks.threads, warp.copy_groups[mask] - op.details[0])

    return step


def map_address(number):
    return _MAPS + number * _MAP_BYTES


class TensorMap:
    """It refuses what the driver's encoder does."""

    def __init__(self, op, array, address, layout):
        self.array, self._box, self._swizzle, self._size = array, op.box, op.swizzle, layout.dtype.size
        self._lengths, self._strides = ([of[axis] for axis in op.axes] for of in (layout.shape, layout.strides))
        self._steps = op.steps
        row, self.bytes = op.box[0] * self._size, int(np.prod(op.box)) * self._size
        inner, *outer = (layout.steps[axis] if layout.shape[axis] > 1 else None for axis in op.axes)
        left_out = [length for axis, length in enumerate(layout.shape) if axis not in op.axes]
        rules = {
            "has no elements, or complex ones": layout.size and not layout.dtype.is_complex,
            "does not start at a multiple of 16 bytes": address % 16 == 0,
            "has an axis that the map omits or repeats": len({*op.axes}) == len(op.axes) and {*left_out} <= {1},
            "is not contiguous along the map's innermost axis": inner in (None, self._size),
            "has a stride that is no multiple of 16 bytes": all(s is None or (s >= 0 and s % 16 == 0) for s in outer),
            "has a box whose rows are no multiple of 16 bytes": row % 16 == 0,
            "has a box whose rows are not as long as its swizzle": op.swizzle in (0, row),
        }
        for problem in (problem for problem, holds in rules.items() if not holds):
            raise Fault(f"`{op.tensor}`, of shape {layout.shape} and steps {layout.steps}, {problem}", (op, "the map"))

    def in_tensor(self, corner):
        """Which of a box's elements are inside the tensor, and where those are in its array."""
        require(len(corner) == len(self._box), f"the map has {len(self._box)} axes")
        require(corner[0] * self._size % 16 == 0, f"the innermost coordinate, {corner[0]}, is misaligned: not 16 bytes")
        places, inside = np.array(self.array.origin), np.array(True)
        for first, count, step, length, stride in reversed(
            [*zip(corner, self._box, self._steps, self._lengths, self._strides, strict=True)]
        ):
            index = first + step * np.arange(count)
            places, inside = places[..., None] + index * stride, inside[..., None] & (index >= 0) & (index < length)
        return inside.reshape(-1), places[inside]

    def require_whole_pieces(self, corner):
        """A store writes 16 bytes at a time, even where the tensor's rows end within them."""
        length = self._lengths[0]
        is_cut = length * self._size % 16 and corner[0] < length < corner[0] + self._box[0]
        require(not is_cut, f"a tensor_store overruns the rows of `{self.array.name}` up to a multiple of 16 bytes")

    def in_shared(self, shared, address):
        shared.require(address, self.bytes, 128)
        return shared.chunks_at(swizzled(address + np.arange(0, self.bytes, 16), self._swizzle))


def _map_at(warp, address):
    maps, (number, rest) = warp.block.launch.maps, divmod(address - _MAPS, _MAP_BYTES)
    require(0 <= number < len(maps) and not rest, "that is not the address of a tensor map")
    return maps[number]


def _tensor_load(warp, *given):
    _load_into(warp.block, warp, *given)


def _tensor_multicast(warp, *given):
    require(warp.block.program.is_paired, "the launch has no pairs")
    for block in warp.block.team.blocks:
        _load_into(block, warp, *given)


def _load_into(block, warp, op, site, thread, address, of_map, of_barrier, *corner):
    warp.require_global(thread - warp.threads[0])
    box, barrier = _map_at(warp, of_map), mbarrier_at(warp, site, thread, of_barrier, block)
    shared, array, (inside, places) = block.shared, box.array, box.in_tensor(corner)
    try:
        shared.shadow.check_fenced(barrier.cells, block, [thread])
    except Fault as fault:
        raise Fault(f"the mbarrier at {barrier.name} needs a barrier_publish before this", *fault.parts) from None
    chunks, cells = box.in_shared(shared, address)
    time = barrier.time + 1
    access, data = by_engine(block, site, [thread], barrier.actor, time), np.zeros(len(inside), array.words.dtype)
    barrier.deliver(thread, box.bytes)
    if array.region.shadow:
        array.region.shadow.access("read", places, access)
    shared.shadow.check("write", cells, access)
    shared.shadow.check_fenced(cells, block, [thread], overwrites=True)
    shared.shadow.access("write", cells, access)
    data[inside] = array.words[places]
    shared.chunks[chunks] = data.view(np.uint8).reshape(-1, 16)

    def check():
        if not block.outlives(barrier.actor, time):
            raise Fault(f"block {block.number} ends with a tensor_load pending", (op, f"{warp.name()} starts it"))

    block.at_exit[barrier.actor] = check


def _storer(block, thread):
    return block.engine("a tensor_store of thread", thread)


def _tensor_store(warp, op, site, thread, address, of_map, *corner):
    warp.require_global(thread - warp.threads[0])
    block, box = warp.block, _map_at(warp, of_map)
    require(min(corner) >= 0, f"a tensor_store cannot start at a negative coordinate, as in {corner}")
    shared, array, actor, (inside, places) = block.shared, box.array, _storer(block, thread), box.in_tensor(corner)
    if len(places):
        box.require_whole_pieces(corner)
    chunks, cells = box.in_shared(shared, address)
    time = block.stores[thread] = block.stores.get(thread, 0) + 1
    shared.shadow.access("read", cells, by_engine(block, site, [thread], actor, time))
    shared.shadow.check_fenced(cells, block, [thread])
    if array.region.shadow:
        # A `store_wait` tells that the box has been read, and not that it has been written.
        array.region.shadow.access("write", places, by_engine(block, site, [thread], actor, NEVER))
    array.words[places] = shared.chunks[chunks].view(array.words.dtype).reshape(-1)[inside]

    def check():
        if block.clocks.known[thread, actor] < time:
            where = f"thread {thread} starts it, from byte {address - ARENA} of the arena"
            raise Fault("the block ends with a tensor_store pending", (op, where))

    block.at_exit[actor] = check


def _store_wait(warp, op, site, thread):
    if count := warp.block.stores.get(thread):
        warp.block.clocks.learn(thread, _storer(warp.block, thread), count - op.details[0])


def _prefetch_map(warp, op, site, thread, of_map):
    _map_at(warp, of_map)


STEPS = {
    "nv.copy_async": _copy_async,
    "nv.copy_commit": _copy_commit,
    "nv.copy_wait": _copy_wait,
    "nv.prefetch_map": per_thread(_prefetch_map),
    "nv.tensor_load": per_thread(_tensor_load),
    "nv.tensor_multicast": per_thread(_tensor_multicast),
    "nv.tensor_store": per_thread(_tensor_store),
    "nv.store_wait": per_thread(_store_wait),
}

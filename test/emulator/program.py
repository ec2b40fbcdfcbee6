"""A legal kernel as closures. A *step* takes a warp and its mask, and gives None or a generator of waits.

A value is an array of (32,) or (32, lanes) in a warp's list. What the lanes outside the mask hold means nothing.
"""

import numpy as np

from ruda.backends.base import unspelled
from ruda.dialects import kir, nv

from . import accesses, barriers, copies, matrices, products, values
from .faults import Fault
from .machine import Launch
from .memory import ARENA, global_array, own_array

_STEPS = values.STEPS | accesses.STEPS | barriers.STEPS | copies.STEPS | products.STEPS | matrices.STEPS
_NO_CODE = (kir.YieldOp, kir.SiteOp, kir.RequireOp, kir.RemarkOp, kir.HostOp)
_FEATURES = {"mma": ("mma", "ldmatrix", "copy_async", "copy_commit", "copy_wait"), "stmatrix": ("stmatrix",)}
_EVERYWHERE = ("pin", "sync", "arrive", "sync_warp")
_REGISTER_FILE = 1 << 16


class Program:
    def __init__(self, kernel, target):
        self.kernel, self.target, self.threads = kernel, target, kernel.launch.threads
        self.is_paired = kernel.launch.paired
        self._slots, self._constants, self.sites = {}, {}, []
        ops = list(kernel.walk())
        kinds = {op.kind for op in ops if isinstance(op, nv.InstructionOp)}
        self.has_copies = bool(kinds & {*_FEATURES["mma"][2:]})
        self.has_engines = any(self._feature(kind) == "wgmma" for kind in kinds)
        self.mbarriers = sum(op.name == "nv.barrier_init" for op in ops)
        self.has_releases = any(accesses.releases(op, kernel) for op in ops if isinstance(op, kir.AtomicOp))
        self.registers = min(_REGISTER_FILE // self.threads, 255) // 8 * 8
        self._maps = kir.map_ops(kernel)
        stored = {op.operands[1].owner for op in ops if op.name == "nv.tensor_store"}
        # A map that comes through a branch may be any.
        self._stored = {op.tensor for op in self._maps if op in stored or not stored <= {*self._maps}}
        self._place_arrays([op for op in ops if isinstance(op, kir.AllocOp)])
        self.marked = products.marked_values(ops)
        self._steps = self.steps_of(kernel.body.ops)
        self._hosted = [(self.slot(op.result), kir.dtype_of(op.result)) for op in kir.host_ops(kernel)]
        self._arguments = [(name, self.slot(value), kir.is_written(value)) for name, value in kernel.arguments.items()]

    @staticmethod
    def _feature(kind):
        return next(
            (name for name, kinds in _FEATURES.items() if kind in kinds), None if kind in _EVERYWHERE else "wgmma"
        )

    def slot(self, value):
        return self._slots.setdefault(value, len(self._slots))

    def slots(self, given):
        return [self.slot(value) for value in given]

    def site(self, op):
        self.sites.append(op)
        return len(self.sites) - 1

    def constant(self, value, numbers):
        shape = (32, lanes) if (lanes := kir.lanes_of(value)) else (32,)
        with np.errstate(all="ignore"):
            self._constants[self.slot(value)] = np.full(shape, np.asarray(numbers, kir.dtype_of(value).scalar_type))

    def _place_arrays(self, allocs):
        self.arena_bytes, self.shared_arrays, self.local_arrays = kir.arena_bytes(self.kernel), [], []
        end, self.grain = ARENA + self.arena_bytes, 8
        for op in allocs:
            memory, slot, name = kir.memory_of(op.result), self.slot(op.result), self.kernel.name_of(op.result)
            size = memory.dtype.size
            if memory.space == "constant":
                self._constants[slot] = own_array(name, np.frombuffer(op.contents.data, np.uint8), size)
            elif memory.space == "local":
                self.local_arrays.append((slot, name, memory.size, size))
            else:
                # Outside the arena, an array is aligned to 16 bytes and no more.
                address = end + (16 - end) % 32 if op.offset is None else ARENA + op.offset.data
                end, self.grain = max(end, address + memory.size * size), min(self.grain, size)
                self.shared_arrays.append((slot, name, address, memory.size, size))
        self.shared_bytes = end + -end % 16

    def steps_of(self, ops):
        steps = []
        for op in ops:
            if isinstance(op, (*_NO_CODE, kir.AllocOp)):
                continue
            if isinstance(op, nv.TensorMapOp):
                self.constant(op.result, copies.map_address(self._maps.index(op)))
                continue
            make = values.scalar if isinstance(op, kir.ScalarOp) else _STEPS.get(op.name) or _CONTROL.get(op.name)
            feature = self._feature(op.kind) if isinstance(op, nv.InstructionOp) else None
            if make is None or (feature and feature not in self.target.features):
                raise unspelled(op, self.target)
            try:
                steps += [(op, step) for step in (products.guard(self, op), make(self, op)) if step]
            except Fault as fault:
                fault.place(op, "here")
                raise
        return steps

    def start(self, warp):
        return _run(self._steps, warp, warp.live)

    def launch(self, grid, tensors, numbers, maps):
        """From each buffer's address and layout, the values of the `kir.host`s, and each map's address and layout."""
        held, arrays = [self._constants.get(slot) for slot in range(len(self._slots))], {}
        for (name, slot, is_written), (address, layout) in zip(self._arguments, tensors, strict=True):
            # The runtime's own buffers have protocols of their own.
            is_watched = (is_written or name in self._stored) and not name.startswith("$")
            held[slot] = arrays[name] = global_array(name, address, layout, is_watched)
        for (slot, dtype), number in zip(self._hosted, numbers, strict=True):
            held[slot] = np.full(32, np.asarray(number, dtype.scalar_type))
        boxes = [copies.TensorMap(op, arrays[op.tensor], *given) for op, given in zip(self._maps, maps, strict=True)]
        return Launch(self, grid, held, list(arrays.values()), boxes)


def _run(steps, warp, mask):
    try:
        for op, step in steps:  # noqa: B007  (the handlers name it)
            if (waits := step(warp, mask)) is not None:
                yield from waits
    except Fault as fault:
        fault.place(op, f"{warp.name(mask)} is here")
        raise
    except (ValueError, IndexError, TypeError) as error:
        raise Fault(f"the emulator cannot run this: {error!r}", (op, warp.name(mask))) from error


def _mover(program, destinations, sources):
    """Copies values all at once, for all lanes or for those of a mask."""
    to, of = program.slots(destinations), program.slots(sources)
    marked = [(a, b) for a, b, value in zip(to, of, destinations, strict=True) if value in program.marked]

    def move(warp, mask=None):
        held = warp.values
        for slot, value in zip(to, [held[slot] for slot in of], strict=True):
            held[slot] = (
                value if mask is None else np.where(mask if value.ndim == 1 else mask[:, None], value, held[slot])
            )
        if marked:
            warp.marks.update([(a, warp.marks.get(b)) for a, b in marked])

    return move


def _split(mask, truths):
    """The lanes that go each way, or None. Lanes that stay together keep their mask."""
    chosen = mask & truths
    if not (count := np.count_nonzero(chosen)):
        return None, mask
    return (mask, None) if count == np.count_nonzero(mask) else (chosen, mask & ~truths)


def _if(program, op):
    condition = program.slot(op.condition)
    arms = [
        (program.steps_of(block.ops), _mover(program, op.results, kir.terminator(block).operands))
        for block in (op.then, op.otherwise)
    ]

    def step(warp, mask):
        is_first = True
        for (steps, move), lanes in zip(arms, _split(mask, warp.values[condition]), strict=True):
            if lanes is not None:
                yield from _run(steps, warp, lanes)
                move(warp, None if is_first else lanes)
                is_first = False

    return step


def _while(program, op):
    ops, (condition, *results) = list(op.body.ops), op.exit.operands
    head, tail = program.steps_of(ops[: ops.index(op.exit)]), program.steps_of(ops[ops.index(op.exit) + 1 :])
    enter, repeat = _mover(program, op.carried, op.initial), _mover(program, op.carried, op.following)
    leave, condition = _mover(program, op.results, results), program.slot(condition)

    def step(warp, mask):
        enter(warp)
        is_first = True
        while True:
            yield from _run(head, warp, mask)
            mask, leaving = _split(mask, warp.values[condition])
            if leaving is not None:
                leave(warp, None if is_first else leaving)
                is_first = False
            if mask is None:
                return
            yield from _run(tail, warp, mask)
            repeat(warp)

    return step


_CONTROL = {"kir.if": _if, "kir.while": _while}

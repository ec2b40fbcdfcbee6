"""Make the effects of tile code happen once, and in order, when many threads run it.

Needs structured kir with its warps chosen. Leaves a barrier between any two accesses that different threads may make
to one element, if one writes. In a tile program every thread runs the scalar code, but only the first stores, prints
or uses an atomic. Among threads, only the tile accesses are ordered.

    tile.store x[..];  %v = load x[%i]   ->   tile.store x[..];  barrier;  %v = load x[%i]
"""

import dataclasses
from collections.abc import Container
from dataclasses import dataclass

from xdsl.ir import Block, Operation, SSAValue
from xdsl.rewriter import Rewriter

from ...core.dtypes import I32
from ...dialects import kir, tile
from ...dialects.kir import Builder
from ..base import KernelPass, find, walk
from .regions import around, users_of

_COMMUTING = ("add", "min", "max", "and", "or", "xor")


@dataclass(frozen=True)
class OrderEffects(KernelPass):
    name = "order-effects"

    def run(self, kernel: kir.KernelOp) -> None:
        is_program = kernel.launch.tiles
        for array in _tiled_locals(kernel) if is_program else ():
            memory = dataclasses.replace(kir.memory_of(array), space="shared")
            Rewriter.replace_value_with_new_type(array, kir.TensorType(memory))
        _Orderer(is_program).block(kernel.body, frozenset())
        if is_program:
            for op in list(walk(kernel)):
                if isinstance(op, kir.PrintOp | kir.MemoryOp) and _is_for_one(op):
                    _run_once(op)


def arrays_to_come(kernel: kir.KernelOp) -> list[kir.Memory]:
    """What this pass will put in shared memory. Earlier ones must leave room for it."""
    if not kernel.launch.tiles:
        return []
    moved = set(_tiled_locals(kernel))
    once = [op for op in find(kernel, kir.MemoryOp) if _is_for_one(op, moved)]
    return [*map(kir.memory_of, moved), *(_cell_for(used) for op in once if (used := _used_result(op)))]


def _tiled_locals(kernel: kir.KernelOp) -> list[SSAValue]:
    """Each thread can keep its own copy of a program's local array, unless a tile is stored in it."""
    arrays = [op.result for op in find(kernel, kir.AllocOp) if kir.memory_of(op.result).space == "local"]
    return [array for array in arrays if any(map(tile.touches_tiles, users_of(array)))]


def _is_for_one(op: kir.PrintOp | kir.MemoryOp, soon_shared: Container[SSAValue] = ()) -> bool:
    if tile.touches_tiles(op) or any(isinstance(parent, tile.MapOp) for parent in around(op)):
        return False
    if isinstance(op, kir.PrintOp):
        return True
    # Another program may be changing what these read, and the threads must agree.
    is_unsteady = (op.mode.unsafe or bool(op.mode.atomic)) and kir.is_written(op.base)
    return (op.memory.space != "local" or op.base in soon_shared) and (op.writes or is_unsteady)


@dataclass(frozen=True)
class _Touch:
    memory: SSAValue
    writes: bool
    family: str
    """Accesses of one family need no barrier between them: the first thread's, or updates that commute."""

    def meets(self, other: "_Touch") -> bool:
        is_family = self.family and self.family == other.family
        return self.memory is other.memory and (self.writes or other.writes) and not is_family


@dataclass(frozen=True)
class _Orderer:
    is_program: bool

    def touch(self, op: Operation, in_map: bool = False) -> _Touch | None:
        if not isinstance(op, kir.MemoryOp) or op.memory.space == "local" or not kir.is_written(op.base):
            return None
        if in_map or tile.touches_tiles(op):
            commutes = op.mode.atomic in _COMMUTING and not op.results[0].first_use
            return _Touch(op.base, op.writes, op.mode.atomic if commutes else "")
        return _Touch(op.base, op.writes, "first" if _is_for_one(op) else "") if self.is_program else None

    def inside(self, op: Operation) -> frozenset[_Touch]:
        found = (self.touch(one, any(isinstance(p, tile.MapOp) for p in around(one))) for one in walk(op))
        return frozenset(filter(None, found))

    def block(self, block: Block, pending: frozenset[_Touch]) -> frozenset[_Touch]:
        """From the accesses since the last barrier at its start, to those at its end."""
        for op in list(block.ops):
            if isinstance(op, kir.BarrierOp):
                pending = frozenset()
            elif isinstance(op, kir.IfOp):
                pending = self.block(op.then, pending) | self.block(op.otherwise, pending)
            elif isinstance(op, kir.LoopOp):
                # A barrier before the loop saves one in every round.
                inner = self.inside(op)
                pending = self.after(op, pending, inner) if self.is_program else pending | inner
                self.block(op.body, pending)
            elif isinstance(op, tile.MapOp):
                pending = self.after(op, pending, self.inside(op))
            elif isinstance(op, kir.MemoryOp) and op.mode.order != "relaxed" and self.touch(op):
                Builder.before(op).barrier()
                Builder(block, op.location, op.next_op).barrier()
                pending = frozenset()
            elif touch := self.touch(op):
                pending = self.after(op, pending, frozenset([touch]))
        return pending

    def after(self, op: Operation, pending: frozenset[_Touch], made: frozenset[_Touch]) -> frozenset[_Touch]:
        if any(new.meets(old) for new in made for old in pending):
            Builder.before(op).barrier()
            return made
        return pending | made


def _used_result(op: Operation) -> SSAValue | None:
    return op.results[0] if op.results and op.results[0].first_use else None


def _cell_for(result: SSAValue) -> kir.Memory:
    """Through it the first thread tells the others."""
    return kir.Memory(kir.dtype_of(result), (), "shared")


def _run_once(op: Operation) -> None:
    b, used = Builder.before(op), _used_result(op)
    cell = used and b.alloc(kir.TensorType(_cell_for(used)))

    def first() -> None:
        made = b.insert(op.clone())
        if cell:
            b.store(cell, [], made.results[0])

    b.if_(b.scalar("eq", b.index("thread", 0, I32), 0), first)
    if cell and used:
        b.barrier()
        used.replace_all_uses_with(b.load(cell, []))
        b.barrier()
    Rewriter.erase_op(op)

"""Give each product an atom, and bring its factors through rings in shared memory.

Needs structured kir with its warps chosen. Leaves no `tile.mma`. Every ring has one slot and no place yet, and every
product is waited for at once. A product whose factors would not fit takes them in slices of K.

    mma %a, %b, %acc   ->   stage %ring, %ticket, %a;  acquire ..;  wait (product .., %acc);  release ..
"""

import math
from collections.abc import Hashable
from dataclasses import dataclass, field

from xdsl.ir import Operation, SSAValue

from ...core.dtypes import BF16, F16, F32, I32
from ...core.targets import Target
from ...dialects import kir, tile
from ...dialects.kir import Builder, dtype_of, shape_of
from ..base import TargetPass, contains, find
from ..prune import prune
from .atoms import FP8, PLAIN, A, B, Factor, atom_for, matrices_of, matrix_for
from .digits import round_up
from .fold import is_merged, part_of, remade
from .plans import Plan, fit, plans_of
from .regions import block_of, is_in_loop, step, users_of, within
from .specialise import why_no_producer
from .windows import Windows, loaded


@dataclass(frozen=True)
class StageProducts(TargetPass):
    name = "stage-products"

    def run(self, kernel: kir.KernelOp) -> None:
        if not contains(kernel, tile.MmaOp):
            return
        for op in find(kernel, tile.MmaOp):
            _prepare(op, kernel, self.target)
        plans = plans_of(kernel, self.target)
        room = fit(plans, kernel, self.target)
        stager = _Stager(kernel, self.target)
        for plan in plans:
            stager.multiply(plan)
        prune(kernel)
        stager.fetch_neighbours(room)
        stager.release()
        prune(kernel)


def _prepare(op: tile.MmaOp, kernel: kir.KernelOp, target: Target) -> None:
    b, dtype, atom = Builder.before(op), dtype_of(op.a), atom_for(op, target, kernel.launch.warps)
    if dtype.is_narrow_float and dtype not in (F16, BF16) and "mma" in target.features:
        if dtype not in FP8 or (atom == "mma" and "mma_f8" not in target.features):
            op.operands[0], op.operands[1] = (b.cast(factor, F16 if dtype in FP8 else BF16) for factor in (op.a, op.b))
        elif not kernel.launch.fast_math and kir.constant_of(op.accumulator) != 0:
            # Tensor cores add 8-bit floats with some 13 bits, which a long sum would show.
            alone = tile.Tiles(b).mma(op.a, op.b, b.const(0, F32, kir.tiling_of(op.result)))
            kir.replace(op, [b.scalar("add", op.accumulator, alone)])
    elif dtype is F32 and atom == "fma" and "mma" in target.features:
        b.remark('this f32 product uses no tensor cores; precision="tf32" would let it')
    elif atom == "fma" and (matrices := matrices_of(target)):
        has = ", ".join(dict.fromkeys(str(matrix.factor) for matrix in matrices))
        why = "shared memory is too small for so many threads" if matrix_for(op, target) else f"those take only {has}"
        b.remark(f"this {dtype} product uses no cooperative matrices, because {why}")


@dataclass
class _Filled:
    ring: SSAValue
    ticket: SSAValue
    readers: list[Operation] = field(default_factory=list)


class _Stager:
    def __init__(self, kernel: kir.KernelOp, target: Target) -> None:
        self.kernel, self.target, self.windows = kernel, target, Windows(kernel)
        self.rings: dict[Hashable, SSAValue] = {}
        self.filled: dict[Hashable, _Filled] = {}
        streamed = [load for load in find(kernel, tile.LoadOp) if is_in_loop(load)]
        # A producer leaves each processor one block, which loops that load for themselves could not keep busy.
        self.is_worth_a_producer = not streamed or any(
            not (self.windows.why_not_copied(load) or self.why_not_mapped(load, load)) for load in streamed
        )

    def multiply(self, plan: Plan) -> None:
        op, b, in_registers = plan.op, Builder.before(plan.op), plan.a_in_registers
        total, length = op.accumulator, shape_of(op.a)[1]
        if length > plan.depth:
            b.remark(f"this product takes K in slices of {plan.depth}, so that they fit in shared memory")
        for start in range(0, length, plan.depth):
            part, slots = range(start, min(start + plan.depth, length)), []
            a, second = (_slice(b, f, value, part, plan.depth) for f, value in ((A, op.a), (B, op.b)))
            for factor, whole, value in [(A, op.a, a)] * (not in_registers) + [(B, op.b, second)]:
                sharers = value if value is whole else plan.sharers(factor)
                slots.append(self.fill(value, plan.home(factor, whole), op, sharers))
            operands = [a] * in_registers + [one for slot in slots for one in (slot.ring, slot.ticket)]
            last = step(
                b, tile.ProductOp, [*operands, total], total.type, *plan.details, *[plan.depth] * bool(plan.matrix)
            )
            if plan.atom == "wgmma":
                last = step(b, tile.WaitOp, last.results, total.type, 0)
            total = last.results[0]
            for slot in slots:
                slot.readers.append(last)
        kir.replace(op, [total])

    def engine(self, value: SSAValue, home: tile.Home, user: Operation) -> tuple[str, str | None]:
        """The best that can fill a slot with it, and a remark if there is a better."""
        found = loaded(value)
        if found is None or not home.width:
            return "registers", None
        load = found.load
        if not (why := self.windows.why_not_copied(load)) and load.memory.unit_axis not in found.axes[home.inner][-1:]:
            why = f"tensor cores take {home.dtype} only with K as the axis of adjacent elements"
            if all(load.memory.unit_axis not in group[-1:] for group in found.axes):
                why = "its reshape parts adjacent elements"
        if why:
            return "registers", f"this factor is not loaded ahead of its turn, because {why}"
        if "wgmma" not in self.target.features:
            return "async", None
        why = self.why_not_mapped(load, user)
        if not why and not found.boxes(home):
            why = "the axes that it merges make no box"
        if why:
            return "async", f"the copy engine cannot load this factor, because {why}"
        return "tensor" if self.is_worth_a_producer else "async", None

    def why_not_mapped(self, load: tile.LoadOp, user: Operation) -> str | None:
        why = "its tensor has one axis" if len(load.spans) == 1 else self.windows.why_not_mapped(load)
        return why or why_no_producer(self.kernel, load, user)

    def fill(self, value: SSAValue, home: tile.Home, user: Operation, sharers: Hashable) -> _Filled:
        """Once for each time that the value is made, as late as can be. The same sharers take turns in one ring."""
        # What takes turns is overwritten by the next, so it is filled for one product alone.
        filling, block = ((value, home), block_of(value)) if sharers is value else (object(), user.parent)
        if filling in self.filled:
            return self.filled[filling]
        assert block is not None
        place = within(block, user)
        engine, remark = self.engine(value, home, place)
        location = value.owner.location if isinstance(value.owner, Operation) and loaded(value) else user.location
        if (key := (sharers, home, engine)) not in self.rings:
            top, details = Builder.at_start(self.kernel.body, location), tile.Ring(engine, home).details
            self.rings[key] = step(top, tile.RingOp, (), kir.value_type(I32), *details).results[0]
            if remark:
                top.remark(remark)
        # Neighbouring slots are all filled before any is waited for, so that they can share barriers.
        first = place
        while isinstance(first.prev_op, tile.AcquireOp):
            first = first.prev_op
        b, ring = Builder(block, location, first), self.rings[key]
        ticket = step(b, tile.NextOp, [ring], ring.type).results[0]
        # Loaded only now, it need not share the registers with the other factor.
        is_reloaded = engine == "registers" and (found := loaded(value)) and not kir.is_written(found.load.base)
        staged = remade(b, value) if is_reloaded else value
        step(b, tile.StageOp, [ring, ticket, b.cast(staged, home.dtype)], None)
        step(Builder.before(place), tile.AcquireOp, [ring, ticket], None)
        return self.filled.setdefault(filling, _Filled(ring, ticket))

    def fetch_neighbours(self, room: int) -> None:
        """What a loop loads beside its factors, as to dequantise one, is loaded ahead of its turn too."""
        for load in find(self.kernel, tile.LoadOp):
            inner, block = load.memory.unit_axis, load.parent
            is_beside = block and any(isinstance(op, tile.ProductOp) and op.atom not in PLAIN for op in block.ops)
            if not is_beside or not isinstance(load.parent_op(), kir.ForOp) or _is_staged(load.results[0]):
                continue
            if inner is None or self.windows.why_not_copied(load):
                continue
            dtype, length, rows = load.memory.dtype, load.shape[inner], math.prod(load.shape) // load.shape[inner]
            long = [axis for axis, one in enumerate(load.shape) if one > 1]
            flat = (rows, length) if inner == long[-1] else (length, rows)
            padded = (round_up(rows, 8), length) if inner == long[-1] else (length, round_up(rows, 8))
            home = tile.Home(dtype, padded, int(inner == long[-1]), math.gcd(length * dtype.size, 128))
            if len(long) > 2 or home.width < 32 or (room := room - tile.Ring("", home).slot_bytes) < 0:
                continue
            uses, after = list(load.results[0].uses), load.next_op
            assert after is not None
            b = Builder(block_of(load.results[0]), load.location, after)
            value = tile.Tiles(b).reshape(load.results[0], flat)
            slot = self.fill(value, home, after, value)
            slot.readers.append(read := step(b, tile.ReadOp, [slot.ring, slot.ticket], value.type))
            whole = tile.Tiles(b).reshape(read.results[0], load.shape)
            for use in uses:
                use.operation.operands[use.index] = whole

    def release(self) -> None:
        for slot in self.filled.values():
            if tile.ring_of(slot.ring).engine == "tensor":
                last = within(block := block_of(slot.ticket), slot.readers[-1])
                step(Builder(block, last.location, last.next_op), tile.ReleaseOp, [slot.ring, slot.ticket], None)


def _is_staged(value: SSAValue) -> bool:
    return any(isinstance(op, tile.StageOp) or (is_merged(op) and _is_staged(op.result)) for op in users_of(value))


def _slice(b: Builder, factor: Factor, value: SSAValue, part: range, depth: int) -> SSAValue:
    """That part of K, with zeros after it to make up the depth."""
    kept, length = shape_of(value)[factor.kept], shape_of(value)[factor.summed]
    if len(part) < length:
        value = part_of(b, value, (range(kept), part) if factor is A else (part, range(kept)))
    if len(part) == depth:
        return value
    zeros = b.const(0, dtype_of(value), kir.Tiling(factor.shape(kept, depth - len(part))))
    return tile.Tiles(b).concat([value, zeros], factor.summed)

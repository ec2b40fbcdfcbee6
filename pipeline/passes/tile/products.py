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
from ...core.errors import UnsupportedError
from ...core.layouts import Layout
from ...core.targets import Target
from ...dialects import kir, tile
from ...dialects.kir import Builder, dtype_of, shape_of
from ...dialects.locations import frames_of
from ..base import TargetPass, contains, find
from ..prune import prune
from .atoms import FP8, A, B, Factor, N, accumulator, atom_for, step_of
from .digits import cdiv, round_up
from .fold import is_rearranged, part_of
from .regions import block_of, step, users_of, within
from .space import arena_limit, least_scratch
from .specialise import why_no_producer
from .windows import Windows, loaded, unit_axis

_MOST_IN_REGISTERS = 64
"""Words of A, for each thread."""


@dataclass(frozen=True)
class StageProducts(TargetPass):
    name = "stage-products"

    def run(self, kernel: kir.KernelOp) -> None:
        if not contains(kernel, tile.MmaOp):
            return
        for op in find(kernel, tile.MmaOp):
            _prepare(op, kernel, self.target)
        products = find(kernel, tile.MmaOp)
        # Rows that stay in one warp are summed, or multiplied again, with no trip through shared memory.
        by_rows = contains(kernel, tile.ReduceOp) or any(loaded(op.a) is None for op in products)
        plans = [_Plan.of(op, kernel.launch.warps, self.target, by_rows) for op in products]
        room = _fit(plans, arena_limit(kernel, self.target) - least_scratch(self.target), self.target)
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


@dataclass
class _Plan:
    op: tile.MmaOp
    atom: str
    by_rows: bool
    sums: Layout
    depth: int
    """Of each slice of K."""

    @classmethod
    def of(cls, op: tile.MmaOp, warps: int, target: Target, by_rows: bool) -> "_Plan":
        atom = atom_for(op, target, warps)
        depth = round_up(shape_of(op.a)[1], step_of(atom, dtype_of(op.a)))
        return cls(op, atom, by_rows, accumulator(atom, shape_of(op.result), warps, by_rows), depth)

    @property
    def step(self) -> int:
        return step_of(self.atom, dtype_of(self.op.a))

    @property
    def a_in_registers(self) -> bool:
        a = self.op.a
        if self.atom == "fma" or loaded(a) or block_of(a) is not self.op.parent:
            return False
        words = A.fragment(self.sums, dtype_of(a), self.depth // self.step).count * dtype_of(a).size // 4
        return words <= _MOST_IN_REGISTERS and all(digit.axis != N for digit in self.sums.threads[5:])

    def home(self, factor: Factor, value: SSAValue) -> tile.Home:
        return factor.home(self.atom, self.sums, dtype_of(value), self.depth, _natural_inner(value))

    @property
    def bytes(self) -> int:
        sides = [(B, self.op.b)] + [(A, self.op.a)] * (not self.a_in_registers)
        # A short last slice is padded in registers, and so may have rings of its own.
        rings = 1 + (self.depth < shape_of(self.op.a)[1] and shape_of(self.op.a)[1] % self.depth > 0)
        return rings * sum(tile.Ring("", self.home(*side)).slot_bytes for side in sides)


def _natural_inner(value: SSAValue, depth: int = 8) -> int:
    """The axis along which a factor's elements come from memory side by side."""
    if found := loaded(value):
        return int(found.axes[0] is None or found.axes[0] != unit_axis(found.load.memory))
    op = value.owner
    if isinstance(op, tile.TransposeOp) and depth:
        return 1 - _natural_inner(op.source, depth - 1)
    if isinstance(op, kir.ScalarOp) and depth:
        return min(
            _natural_inner(operand, depth // len(op.operands) - 1 if depth > 3 else 0) for operand in op.operands
        )
    return 1


def _fit(plans: list[_Plan], room: int, target: Target) -> int:
    """Gives the bytes that are left."""
    while (needed := sum(plan.bytes for plan in plans)) > room:
        if not (divisible := [plan for plan in plans if plan.depth > plan.step]):
            op = max(plans, key=lambda plan: plan.bytes).op
            shape, shrink = shape_of(op.result), cdiv(needed, max(room, 1))
            raise UnsupportedError(
                f"the factors of this kernel's products need {needed:,} bytes of shared memory, however K is sliced,"
                f" and {target.arch} has {max(room, 0):,} to spare",
                frames_of(op),
                f"Use fewer products, or smaller ones, such as {tuple(max(n // shrink, 1) for n in shape)} here.",
            )
        plan = max(divisible, key=lambda plan: plan.bytes)
        plan.depth = round_up(cdiv(plan.depth, 2), plan.step)
    return room - needed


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

    def multiply(self, plan: _Plan) -> None:
        op, b, in_registers = plan.op, Builder.before(plan.op), plan.a_in_registers
        total, length = op.accumulator, shape_of(op.a)[1]
        if length > plan.depth:
            b.remark(f"this product takes K in slices of {plan.depth}, so that they fit in shared memory")
        for start in range(0, length, plan.depth):
            part, slots = range(start, min(start + plan.depth, length)), []
            a, second = (_slice(b, f, value, part, plan.depth) for f, value in ((A, op.a), (B, op.b)))
            for factor, whole, value in [(A, op.a, a)] * (not in_registers) + [(B, op.b, second)]:
                slots.append(
                    self.fill(value, plan.home(factor, whole), op, (op, factor) if value is not whole else value)
                )
            operands = [a] * in_registers + [one for slot in slots for one in (slot.ring, slot.ticket)]
            spread = "rows" if plan.by_rows else "squares"
            last = step(b, tile.ProductOp, [*operands, total], total.type, plan.atom, spread)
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
        if not (why := self.windows.why_not_copied(load)) and found.axes[home.inner] != load.memory.unit_axis:
            why = f"tensor cores take {home.dtype} only with K as the axis of adjacent elements"
        if why:
            return "registers", f"this factor is not loaded ahead of its turn, because {why}"
        if "wgmma" not in self.target.features:
            return "async", None
        why = "its tensor has one axis" if len(load.spans) == 1 else self.windows.why_not_mapped(load)
        why = why or why_no_producer(self.kernel, load, user)
        return ("async", f"the copy engine cannot load this factor, because {why}") if why else ("tensor", None)

    def fill(self, value: SSAValue, home: tile.Home, user: Operation, sharers: Hashable) -> _Filled:
        """Once for each time that the value is made, as late as can be. The same sharers take turns in one ring."""
        if (value, home) in self.filled:
            return self.filled[value, home]
        place = within(block_of(value), user)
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
        b, ring = Builder(block_of(value), location, first), self.rings[key]
        ticket = step(b, tile.NextOp, [ring], ring.type).results[0]
        # Loaded only now, it need not share the registers with the other factor.
        is_reloaded = engine == "registers" and (found := loaded(value)) and not kir.is_written(found.load.base)
        staged = part_of(b, value, list(map(range, shape_of(value)))) if is_reloaded else value
        step(b, tile.StageOp, [ring, ticket, staged], None)
        step(Builder.before(place), tile.AcquireOp, [ring, ticket], None)
        return self.filled.setdefault((value, home), _Filled(ring, ticket))

    def fetch_neighbours(self, room: int) -> None:
        """What a loop loads beside its factors, as to dequantise one, is loaded ahead of its turn too."""
        for load in find(self.kernel, tile.LoadOp):
            inner, block = load.memory.unit_axis, load.parent
            is_beside = block and any(isinstance(op, tile.ProductOp) and op.atom != "fma" for op in block.ops)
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
    return any(
        isinstance(op, tile.StageOp) or (is_rearranged(op) and _is_staged(op.results[0])) for op in users_of(value)
    )


def _slice(b: Builder, factor: Factor, value: SSAValue, part: range, depth: int) -> SSAValue:
    """That part of K, with zeros after it to make up the depth."""
    kept, length = shape_of(value)[factor.kept], shape_of(value)[factor.summed]
    if len(part) < length:
        value = part_of(b, value, (range(kept), part) if factor is A else (part, range(kept)))
    if len(part) == depth:
        return value
    zeros = b.const(0, dtype_of(value), kir.Tiling(factor.shape(kept, depth - len(part))))
    return tile.Tiles(b).concat([value, zeros], factor.summed)

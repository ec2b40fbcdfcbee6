"""How deep a slice of K each product takes at a time, so that all their factors fit in shared memory."""

from collections.abc import Hashable
from dataclasses import dataclass, replace

from xdsl.ir import SSAValue

from ...core.errors import UnsupportedError
from ...core.layouts import Layout, Shape
from ...core.targets import Matrix, Target
from ...dialects import kir, tile
from ...dialects.kir import dtype_of, shape_of
from ...dialects.locations import frames_of
from ..base import contains, find
from .atoms import PLAIN, A, B, Factor, N, accumulator, atom_for, matrix_for, matrix_scratch, step_of, unit_of
from .digits import LANE_BITS, cdiv, round_up
from .effects import arrays_to_come
from .regions import block_of
from .space import arena_limit, least_scratch
from .windows import loaded, unit_axis

SHALLOW = 8
"""A second slot is not worth a slice of less than this."""

_MOST_IN_REGISTERS = 64
"""Words of A, for each thread."""


@dataclass
class Plan:
    op: tile.MmaOp
    atom: str
    matrix: Matrix | None
    details: kir.Details
    """Of its `tile.product`, but for the depth."""
    sums: Layout
    depth: int
    """Of each slice of K."""
    slots: int = 1
    is_rolled: bool = False
    """Its slices are to be the rounds of a loop."""

    @classmethod
    def of(cls, op: tile.MmaOp, warps: int, target: Target, reduces: bool, is_chained: bool) -> "Plan":
        atom = atom_for(op, target, warps)
        matrix = matrix_for(op, target) if atom == "matrix" else None
        # Rows that stay in one warp are summed, or multiplied again, with no trip through shared memory.
        by_rows = reduces or (is_chained and not matrix)
        unit = unit_of(matrix, target) if matrix else ()
        sums = accumulator(atom, shape_of(op.result), warps, by_rows, unit)
        plan = cls(op, atom, matrix, (atom, "rows" if by_rows else "squares", *unit), sums, 0)
        plan.depth = round_up(plan.length, plan.step)
        return plan

    @property
    def length(self) -> int:
        return shape_of(self.op.a)[1]

    @property
    def step(self) -> int:
        return self.matrix.k if self.matrix else step_of(self.atom, dtype_of(self.op.a))

    @property
    def a_in_registers(self) -> bool:
        a = self.op.a
        if self.atom in PLAIN or loaded(a) or block_of(a) is not self.op.parent:
            return False
        words = A.fragment(self.sums, dtype_of(a), self.depth // self.step).count * dtype_of(a).size // 4
        return words <= _MOST_IN_REGISTERS and all(digit.axis != N for digit in self.sums.threads[LANE_BITS:])

    def home(self, factor: Factor, value: SSAValue) -> tile.Home:
        # Converted on its way in, an element is converted once, and not by each thread that reads it.
        dtype = self.matrix.factor if self.matrix else dtype_of(self.op.result if self.atom == "fma" else value)
        return factor.home(self.atom, self.sums, dtype, self.depth, _natural_inner(value))

    def sharers(self, factor: Factor) -> Hashable:
        """Who take turns in a ring. A slice that threads store is read at once, so any product's may come next."""
        return factor if self.atom in PLAIN and self.depth < self.length and not self.is_rolled else (self.op, factor)

    @property
    def rings(self) -> dict[Hashable, int]:
        """The bytes of each."""
        sides = [(B, self.op.b)] + [(A, self.op.a)] * (not self.a_in_registers)
        # A short last slice is padded in registers, and so may have rings of its own.
        slots = max(1 + (self.depth < self.length and self.length % self.depth > 0), self.slots)
        homes = {factor: self.home(factor, value) for factor, value in sides}
        return {(self.sharers(f), home, slots): slots * tile.Ring("", home).slot_bytes for f, home in homes.items()}

    @property
    def bytes(self) -> int:
        return sum(self.rings.values())

    def shrink(self) -> None:
        if self.slots > 1 and self.depth <= max(self.step, SHALLOW):
            self.slots = 1
        else:
            self.depth = round_up(cdiv(self.depth, 2), self.step)


def plans_of(kernel: kir.KernelOp, target: Target) -> list[Plan]:
    products = find(kernel, tile.MmaOp)
    reduces, is_chained = contains(kernel, tile.ReduceOp), any(loaded(op.a) is None for op in products)
    return [Plan.of(op, kernel.launch.warps, target, reduces, is_chained) for op in products]


def _natural_inner(value: SSAValue, depth: int = 8) -> int:
    """The axis along which a factor's elements come from memory side by side."""
    if found := loaded(value):
        return int(unit_axis(found.load.memory) not in found.axes[0][-1:])
    op = value.owner
    if isinstance(op, tile.TransposeOp) and depth:
        return 1 - _natural_inner(op.source, depth - 1)
    if isinstance(op, kir.ScalarOp) and depth:
        return min(
            _natural_inner(operand, depth // len(op.operands) - 1 if depth > 3 else 0) for operand in op.operands
        )
    return 1


def fit(plans: list[Plan], kernel: kir.KernelOp, target: Target) -> int:
    """Gives the bytes that are left."""
    limit, warps = arena_limit(kernel, target, arrays_to_come(kernel)), kernel.launch.warps
    scratch = [matrix_scratch(unit_of(plan.matrix, target), warps) for plan in plans if plan.matrix]
    # Where the kernel's own arrays leave little, scratch takes no more than half of it.
    room = limit - max([min(least_scratch(target), max(limit // 2, 0)), *scratch])
    rings = {plan.op: plan.rings for plan in plans}
    while (needed := sum(dict(ring for own in rings.values() for ring in own.items()).values())) > room:
        if not (divisible := [plan for plan in plans if plan.depth > plan.step or plan.slots > 1]):
            raise UnsupportedError(
                f"the factors of this kernel's products need {needed:,} bytes of shared memory, however K is sliced,"
                f" and {target.base_arch} has {max(room, 0):,} to spare",
                frames_of((largest := max(plans, key=lambda plan: plan.bytes)).op),
                _remedy(plans, largest, room, warps),
            )
        (largest := max(divisible, key=lambda plan: sum(rings[plan.op].values()))).shrink()
        rings[largest.op] = largest.rings
    return room - needed


def _remedy(plans: list[Plan], largest: Plan, room: int, warps: int) -> str:
    def cut(plan: Plan, longest: int) -> Shape:
        return tuple(min(length, longest) for length in shape_of(plan.op.result))

    def bytes_of(plan: Plan, longest: int) -> int:
        atom, spread, *unit = plan.details
        sums = accumulator(str(atom), cut(plan, longest), warps, spread == "rows", tuple(map(int, unit)))
        return replace(plan, sums=sums).bytes

    for longest in (1 << bits for bits in range(20, -1, -1)):
        if sum(bytes_of(plan, longest) for plan in plans) <= room:
            return f"Use fewer products, or smaller ones, such as {cut(largest, longest)} here."
    return "Use fewer products, or make the shared arrays smaller."

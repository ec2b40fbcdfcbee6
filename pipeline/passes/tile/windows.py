"""What is known of a window's alignment, and so which copies can serve it."""

import math
from dataclasses import dataclass
from functools import reduce

from xdsl.ir import SSAValue

from ...core import host
from ...core.dtypes import BOOL
from ...core.host import Expr
from ...core.layouts import Shape
from ...core.specialization import ALIGNMENT
from ...dialects import kir, tile
from ...dialects.kir import constant_of, shape_of
from ..analysis.divisors import Divisors
from .fold import is_merged, merged_axes

TENSOR_MAP_RANK, _LONGEST_BOX, _LONGEST_STEP = 5, 256, 8


@dataclass(frozen=True)
class Loaded:
    """A tile that is a load, with its axes reordered or merged."""

    load: tile.LoadOp
    axes: tuple[Shape, ...]
    """For each of the tile's axes, the tensor's along which it has several elements, slowest first."""

    def boxes(self, home: tile.Home, blocks: int = 1) -> tuple[dict[int, int], int] | None:
        """The copy engine's box, innermost axis first, and how far along its last axis each of the blocks must go."""
        shape, inner, outer = self.load.shape, self.axes[home.inner], self.axes[1 - home.inner]
        if len(inner) > 1:
            return None
        # The rows of a home beyond the tile's own are never used, so they may come from along any axis, or be left.
        slowest, *faster = outer or [next(axis for axis in range(len(shape)) if axis not in inner)]
        rows = math.prod(shape[axis] for axis in faster)
        length, left = divmod(shape[slowest] if home.rows % rows else home.rows // rows, blocks)
        # Each box must start where the swizzle does.
        counts = [count for count in range(length, 0, -1) if length % count == 0 and count * rows % 8 == 0]
        for count in [length] * (blocks == 1) + counts * (not left):
            box = {inner[0]: home.columns, **{axis: shape[axis] for axis in reversed(faster)}, slowest: count}
            if all(box[axis] * map_step(self.load, axis) <= _LONGEST_BOX for axis in box):
                return box, length
        return None


def map_step(op: tile.WindowOp, axis: int) -> int:
    return int(constant_of(op.spans[axis].step) or 0)


def loaded(value: SSAValue) -> Loaded | None:
    axes = tuple((axis,) * (length > 1) for axis, length in enumerate(shape_of(value)))
    while is_merged(op := value.owner):
        value, before = op.source, merged_axes(op) or []
        axes = tuple(tuple(old for axis in group for old in before[axis]) for group in axes)
    return Loaded(op, axes) if isinstance(op, tile.LoadOp) else None


def unit_axis(memory: kir.Memory) -> int | None:
    return memory.unit_axis if memory.space == "global" else len(memory.shape) - 1


def widest_run(memory: kir.Memory) -> int:
    return 1 if memory.dtype is BOOL or memory.dtype.is_complex else ALIGNMENT // memory.dtype.size


def is_line(value: SSAValue) -> bool:
    """Whether a tile is one row or one column."""
    return sum(length > 1 for length in shape_of(value)) <= 1


def is_zero(value: SSAValue) -> bool:
    """In every bit. The bits of f8e8m0's least number are not a constant's."""
    return (number := constant_of(value)) == 0 and math.copysign(1, number) > 0


def restrict(op: tile.WindowOp, condition: SSAValue) -> None:
    mask = kir.Builder.before(op).scalar("and", op.mask, condition) if op.mask else condition
    op.operands = [*op.operands[: 2 + 4 * len(op.shape)], mask]


def multiple_of(expr: Expr, divisor: int) -> Expr:
    return host.exact("eq", host.exact("mod", expr, divisor), 0)


def mappable(name: str, memory: kir.Memory) -> list[Expr]:
    """The conditions for a tensor map: it has elements, and each stride that is ever taken is positive."""
    conditions = []
    for axis in range(len(memory.shape)):
        length = host.shape(name, axis)
        conditions.append(host.exact("lt", 0, length))
        if axis != memory.unit_axis:
            taken = host.exact("max", host.stride(name, axis), host.exact("sub", 2, length))
            conditions.append(host.exact("lt", 0, taken))
    return conditions


def aligned_rows(name: str, memory: kir.Memory) -> list[Expr]:
    """What an aligned launch promises of every tensor, as conditions on one."""
    others = [axis for axis in range(len(memory.shape)) if axis != memory.unit_axis]
    taken = [
        host.exact("mul", host.stride(name, n), host.exact("min", host.exact("sub", host.shape(name, n), 1), 1))
        for n in others
    ]
    return [multiple_of(host.address(name), ALIGNMENT), *(multiple_of(stride, widest_run(memory)) for stride in taken)]


class Windows(Divisors):
    def has_aligned_rows(self, op: tile.WindowOp) -> bool:
        kernel = self._kernel
        return kernel.launch.aligned or self._contract.issuperset(aligned_rows(kernel.name_of(op.base), op.memory))

    def run(self, op: tile.WindowOp) -> int:
        """The most elements that one aligned access can take, which are then all inside the window or all outside."""
        memory, axis = op.memory, unit_axis(op.memory)
        if axis is None or constant_of(op.spans[axis].step) != 1:
            return 1
        if memory.space == "global":
            pitch = ALIGNMENT if self.has_aligned_rows(op) else 1
        else:
            pitch = memory.fixed_shape[axis]
        first, _, low, high = op.spans[axis]
        return reduce(math.gcd, (pitch, op.shape[axis], *map(self.divisor, (first, low, high))), widest_run(memory))

    def why_not_whole_runs(self, op: tile.WindowOp) -> str | None:
        """Why its accesses are not of 16 bytes each."""
        name, axis, run = self._kernel.name_of(op.base), unit_axis(op.memory), widest_run(op.memory)
        if run == 1:
            return f"`{name}` has elements of {op.memory.dtype}"
        if self.run(op) == run:
            return None
        if axis is None or constant_of(op.spans[axis].step) != 1 or op.shape[axis] == 1:
            return f"the tile's elements are not adjacent in `{name}`"
        if op.memory.space == "global" and not self.has_aligned_rows(op):
            return f"the rows of `{name}` do not start on multiples of {ALIGNMENT} bytes"
        if op.shape[axis] % run:
            return f"the tile's length along axis {axis} of `{name}` is not a multiple of {run}"
        if self.divisor(op.spans[axis].first) % run:
            return f"the tile's origin along axis {axis} of `{name}` is not known to be a multiple of {run}"
        return f"the length of `{name}` along axis {axis} is not a multiple of {run}"

    def why_not_copied(self, load: tile.LoadOp) -> str | None:
        """Why it cannot go straight to shared memory, ahead of its turn."""
        if load.memory.space != "global" or kir.is_written(load.base):
            return f"the kernel writes `{self._kernel.name_of(load.base)}`"
        return self.why_not_whole_runs(load) if is_zero(load.value) else "its fill is not 0"

    def why_not_mapped(self, op: tile.WindowOp) -> str | None:
        """Why the copy engine cannot take a window that has whole runs."""
        name = self._kernel.name_of(op.base)
        if not self._kernel.launch.narrow or len(op.spans) > TENSOR_MAP_RANK:
            return f"a tensor has more than 2**30 elements, or `{name}` has more than {TENSOR_MAP_RANK} axes"
        for axis, (_, _, low, high) in enumerate(op.spans):
            is_whole = isinstance(high.owner, kir.HostOp) and high.owner.expr == host.shape(name, axis)
            if not is_whole or constant_of(low) != 0:
                return f"it sees a slice of `{name}`"
            most = 1 if op.writes else _LONGEST_STEP
            if not 0 < map_step(op, axis) <= most:
                return f"its step along axis {axis} of `{name}` is not from 1 to {most}"
        if not self._contract.issuperset(mappable(name, op.memory)):
            return f"`{name}` is empty, reversed or broadcast"
        return None

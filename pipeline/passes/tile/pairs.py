"""Which tile programs load the same factors, and whether two of them can share those loads.

The copy engine makes only so many requests a cycle, and a row that straddles two cache lines takes two. A pair of
blocks makes each request for a shared factor once. But each then waits for the other, which costs a kernel that the
copy engine can feed anyway 1 or 2%.
"""

import math
from collections.abc import Iterable
from functools import partial, reduce

from xdsl.ir import SSAValue

from ...core import host
from ...core.host import Expr
from ...dialects import kir, tile
from ..analysis.dependence import controls, sources
from ..analysis.ranges import clauses_of
from ..base import contains, find
from .regions import around, users_of
from .windows import loaded

_MANY_ROWS = 16
"""From so many on, one more that does no good costs little."""

_LINE_BYTES, _BYTES_A_CYCLE, _WORK_A_CYCLE = 128, 48, 4096
"""What one block can load in whole lines, while its tensor cores do so many multiply-adds times a factor's bytes."""


def _axes_behind(values: Iterable[SSAValue]) -> set[int]:
    ops = (value.owner for value in sources(values))
    return {op.axis for op in ops if isinstance(op, kir.IndexOp) and op.level == "position"}


def banded_axes(factors: Iterable[SSAValue]) -> tuple[int, int] | None:
    """Two axes of the grid, the rows' and the columns', if some factor is the same all along each but not the other."""
    seen = [_axes_behind([value]) for value in factors]
    pairs = ((max(a - b), max(b - a)) for a in seen for b in seen if a - b and b - a)
    return max((pair for pair in pairs if pair[0] < pair[1]), default=None)


def _starves(loads: Iterable[tile.LoadOp], work: int) -> bool:
    """Whether the loads take one block longer than the products."""
    return sum(math.prod(op.shape) * op.memory.dtype.size for op in loads) * _WORK_A_CYCLE > _BYTES_A_CYCLE * work


def _loads_behind(values: Iterable[SSAValue], kernel: kir.KernelOp) -> list[tile.LoadOp]:
    found = sources(values)
    return [op for op in find(kernel, tile.LoadOp) if op.results[0] in found and op.memory.space == "global"]


def is_paced_by_products(kernel: kir.KernelOp) -> bool:
    """Whether every program of a staged kernel makes as many products, which take it longer than its loads."""
    products = find(kernel, tile.ProductOp)
    deciding = sources(value for op in products for parent in around(op) for value in controls(parent))
    seconds = [(op, tile.ring_of(op.slots[-1][0]).home) for op in products]
    work = sum(int(kir.tiling_of(op.results[0])) * home.shape[0] * home.dtype.size for op, home in seconds)
    loads = _loads_behind((op.value for op in find(kernel, tile.StageOp)), kernel)
    return not any(isinstance(value.owner, kir.IndexOp) for value in deciding) and not _starves(loads, work)


def _wastes_little(axis: int) -> Expr:
    rows = host.extent(axis)
    return host.exact("le", host.exact("mul", host.exact("mod", rows, 2), _MANY_ROWS), rows)


def pairing_conditions(kernel: kir.KernelOp) -> list[Expr]:
    products = find(kernel, tile.MmaOp)
    factors = [factor for op in products for factor in (op.a, op.b)]
    if not (band := banded_axes(factors)):
        return []
    work = sum(int(kir.tiling_of(op.a)) * kir.dtype_of(op.a).size * kir.shape_of(op.b)[1] for op in products)
    if _starves(loads := _loads_behind(factors, kernel), work):
        return [_wastes_little(band[0])]
    past_a_line = (
        host.exact("mod", host.stride(kernel.name_of(op.base), axis), _LINE_BYTES // op.memory.dtype.size)
        for op in loads
        for axis, length in enumerate(op.shape)
        if length > 1 and axis != op.memory.unit_axis
    )
    straddles = host.exact("lt", 0, reduce(partial(host.exact, "add"), past_a_line, host.const(0)))
    return [_wastes_little(band[0]), straddles]


def pair_up(kernel: kir.KernelOp, axis: int) -> bool:
    """Mark the rings that neighbours along an axis can share, if a program can run twice with its stores masked."""
    memories = [op for op in find(kernel, kir.MemoryOp) if op.memory.space == "global" and kir.is_written(op.base)]
    is_repeatable = all(isinstance(op, tile.WindowOp) and op.writes for op in memories)
    if not is_repeatable or contains(kernel, kir.PrintOp) or _wastes_little(axis) not in clauses_of(kernel):
        return False
    shared = [op for op in find(kernel, tile.RingOp) if _is_shared(op, axis)]
    for op in shared:
        op.change(blocks=2)
    return bool(shared)


def _is_shared(op: tile.RingOp, axis: int) -> bool:
    home, stages = op.ring.home, [one for one in users_of(op.results[0]) if isinstance(one, tile.StageOp)]
    deciding = [value for stage in stages for parent in around(stage) for value in controls(parent)]
    can_halve = op.ring.engine == "tensor" and (
        home.shape[home.inner] // home.columns % 2 == 0
        or all((found := loaded(stage.value)) and found.boxes(home, 2) for stage in stages)
    )
    return can_halve and axis not in _axes_behind([*deciding, *(stage.value for stage in stages)])

"""Which tile programs load the same factors, and whether two of them can share those loads.

The copy engine makes only so many requests a cycle, and a row that straddles two cache lines takes two. A pair of
blocks makes each request for a shared factor once.
"""

from collections.abc import Iterable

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


def _axes_behind(values: Iterable[SSAValue]) -> set[int]:
    ops = (value.owner for value in sources(values))
    return {op.axis for op in ops if isinstance(op, kir.IndexOp) and op.level == "position"}


def banded_axes(factors: Iterable[SSAValue]) -> tuple[int, int] | None:
    """Two axes of the grid, the rows' and the columns', if some factor is the same all along each but not the other."""
    seen = [_axes_behind([value]) for value in factors]
    pairs = ((max(a - b), max(b - a)) for a in seen for b in seen if a - b and b - a)
    return max((pair for pair in pairs if pair[0] < pair[1]), default=None)


def _wastes_little(axis: int) -> Expr:
    rows = host.extent(axis)
    return host.exact("le", host.exact("mul", host.exact("mod", rows, 2), _MANY_ROWS), rows)


def pairing_conditions(kernel: kir.KernelOp) -> list[Expr]:
    band = banded_axes(factor for op in find(kernel, tile.MmaOp) for factor in (op.a, op.b))
    return [_wastes_little(band[0])] if band else []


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

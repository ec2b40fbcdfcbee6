"""What the threads of a warp touch in one access: a part that they share, and a table of what each adds to it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from xdsl.ir import Operation

from ...core.host import Expr
from ...dialects import kir
from ..analysis.polynomials import Poly
from ..base import find
from ..safety.races.launches import ids_in
from ..safety.races.symbols import Scope, Symbol, conjuncts, inequalities, scope_of, sources_of, symbols
from ..safety.races.tables import Array, Tables
from ..safety.races.trace import Access, Program, Trace

TABLE_LIMIT = 1 << 16
WARP_LIMIT = 64
"""The most different warps and rounds to look at for one access."""

WEIGHT_LIMIT, TEST_LIMIT = 1 << 12, 32
"""An index that is made in a longer way, or under more conditions, has no pattern to point out."""


@dataclass(frozen=True)
class Pattern:
    op: kir.MemoryOp
    warps: list[Array]
    """For each, a row of offsets for every thread that takes part: its lane, and then one for each axis."""
    shared: tuple[Poly, ...]
    """The rest of the index."""
    scale: Expr | None = None
    """A number from the launch that multiplies the offsets of a flat index."""
    has_neighbour: bool = False
    """Each thread also touches the next element or the one before, so the two may become one wider access."""


class _EveryAccess(Program):
    def is_watched(self, op: Operation) -> bool:
        return isinstance(op, kir.LoadOp | kir.StoreOp | kir.AtomicOp) and op.memory.space in ("global", "shared")


def fast_axis(memory: kir.Memory) -> int | None:
    return memory.unit_axis if memory.space == "global" else len(memory.shape) - 1


class Patterns:
    def __init__(self, kernel: kir.KernelOp, warp_size: int, axis: int) -> None:
        """Under `.over`, a warp takes consecutive positions along `axis`."""
        memories = [*kernel.body.args, *(op.result for op in find(kernel, kir.AllocOp))]
        self._trace = trace = Trace(_EveryAccess(kernel, memories, warp_size), {}, pinned=False)
        self._warp_size, renamed, ids = warp_size, dict[Symbol, Poly](), ids_in(trace.launch.inner)
        for symbol in () if kernel.launch.block else ids_in(trace.launch.outer):
            first = Poly.of(trace.terms.symbol("id", symbol.interval, scope=Scope.BLOCK))
            if symbol.key == axis:
                ids = [trace.terms.symbol("id", (0, warp_size - 1), scope=Scope.THREAD)]
            renamed[symbol] = first * warp_size + ids[0] if symbol.key == axis else first
        self._tables, self._renamed = Tables(ids, TABLE_LIMIT), trace.terms.substitution(renamed)

    def __iter__(self) -> Iterator[Pattern]:
        """Those that are known."""
        distinct = {(access.op, access.index, access.guard): access for access in self._trace.accesses}
        return filter(None, (self._pattern(access) for access in distinct.values() if not access.tiled))

    @cached_property
    def _touched(self) -> set[object]:
        return {(access.op.base, access.writes, access.index) for access in self._trace.accesses}

    def _has_neighbour(self, access: Access) -> bool:
        axis = fast_axis(access.op.memory)
        near = (tuple(one + step * (a == axis) for a, one in enumerate(access.index)) for step in (-1, 1))
        return any((access.op.base, access.writes, index) in self._touched for index in near)

    def _pattern(self, access: Access) -> Pattern | None:
        if any(symbol.weight > WEIGHT_LIMIT for poly in (*access.index, access.guard) for symbol in symbols(poly)):
            return None
        if len(conjuncts(access.guard)) > TEST_LIMIT:
            return None
        index = list(map(self._renamed, access.index))
        moving = [Poly({m: c for m, c in poly.terms.items() if scope_of(m) is Scope.THREAD}) for poly in index]
        shared, scale = tuple(map(Poly.__sub__, index, moving)), None
        if len(moving) == 1:
            moving[0], scale = _unscaled(moving[0])
        tests = self._tests(self._renamed(access.guard))
        if tests is None or not any(poly.terms for poly in moving):
            return None
        if not self._tables.can_list(sources_of(*moving, *tests)):
            return None
        columns = [self._tables.of(poly) for poly in (*moving, *tests)]
        if any(column is None for column in columns):
            return None
        warps = self._warps(columns[: len(moving)], columns[len(moving) :])
        return Pattern(access.op, warps, shared, scale, self._has_neighbour(access))

    def _tests(self, guard: Poly) -> list[Poly] | None:
        """The parts that pick among a warp's threads, if all are known. An edge such as `i < n` cuts few warps."""
        tests = []
        for part in conjuncts(guard):
            if self._tables.of(part) is not None:
                tests.append(part)
            elif scope_of(part.atoms) is Scope.THREAD and not _is_edge(part):
                return None
        return tests

    def _warps(self, offsets: list[Array], tests: list[Array]) -> list[Array]:
        numbers, size = self._tables.numbers, self._warp_size
        table = np.stack(np.broadcast_arrays(numbers % size, *offsets, *tests), axis=-1)
        found: dict[bytes, Array] = {}
        for block in table.reshape(-1, *table.shape[-2:])[:WARP_LIMIT]:
            for warp in np.split(block, range(size, len(block), size)):
                rows = warp[(warp[:, 1 + len(offsets) :] == 1).all(axis=1), : 1 + len(offsets)]
                if len(rows) > 1 and len(found) < WARP_LIMIT:
                    found.setdefault((rows - rows[0]).tobytes(), rows)
        return list(found.values())


def _is_edge(test: Poly) -> bool:
    sides = list(inequalities(test))
    own = (symbol for side in sides for symbol in symbols(side) if symbol.scope is Scope.THREAD)
    return len(sides) == 1 and all(symbol.kind == "id" for symbol in own)


def _unscaled(poly: Poly) -> tuple[Poly, Expr | None]:
    for symbol in sorted(symbols(poly)):
        factor, rest = poly.split(symbol)
        if symbol.expr and not rest.terms:
            return factor, symbol.expr
    return poly, None

"""Give every tile that is ever in registers a layout.

Needs staged products. Values that must share a layout form a class. Products anchor theirs, the anchors spread through
views and reductions, and what is left, largest first, gets the layout that suits its loads and stores. A tile that is
made from indexes and scalars alone is made again for each use, so it ties no classes together. Leaves a `tile.convert`
where an op wants another layout than its operand's class has. Views and reductions take any layouts as they are.

    product .. : !kir.tile<16x8xf32>   ->   product .. : !kir.tile<16x8xf32, registers [(2, 1, 1), ..] threads [..]>
"""

import math
from collections import defaultdict, deque
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import Rewriter

from ...core.layouts import Layout, Shape
from ...core.specialization import ALIGNMENT
from ...dialects import kir, tile
from ...dialects.kir import Builder, dtype_of, is_tile, shape_of, terminator
from ..base import KernelPass, find, walk
from ..prune import prune
from .atoms import A, accumulator, step_of
from .digits import WARP, blocked, contiguous_reach, of_threads, relabelled, reshaped, resized
from .fold import is_merged, remade
from .regions import users_of
from .space import box_width
from .windows import Windows, loaded, unit_axis

_REMADE_OPS = 48
"""The longest recipe that is worth following twice."""

_SCANNED_RUN = 4


@dataclass(frozen=True)
class AssignLayouts(KernelPass):
    name = "assign-layouts"

    def run(self, kernel: kir.KernelOp) -> None:
        _part_copied_loads(kernel)
        _remake_cheap_tiles(kernel)
        _Assigner(kernel).run()


def _part_copied_loads(kernel: kir.KernelOp) -> None:
    """An engine gets a load of its own, since one that threads also make may be converted before its uses."""
    for op in find(kernel, tile.StageOp):
        if op.ring.engine != "registers" and (found := loaded(op.value)) and not _is_copied(found.load.results[0]):
            assert isinstance(op.value.owner, Operation)
            op.operands[2] = remade(Builder.before(op.value.owner), op.value)


def _remake_cheap_tiles(kernel: kir.KernelOp) -> None:
    costs: dict[SSAValue, int] = {}
    for op in list(walk(kernel)):
        inputs = [operand for operand in op.operands if is_tile(operand)]
        is_recipe = isinstance(op, kir.ConstOp | kir.PackOp | kir.ScalarOp | tile.IotaOp | tile.BelowOp | tile.ViewOp)
        if (
            is_recipe
            and is_tile(op.results[0])
            and (cost := 1 + sum(costs.get(v, _REMADE_OPS) for v in inputs)) <= _REMADE_OPS
        ):
            costs[op.results[0]] = cost
        else:
            for place, operand in enumerate(op.operands):
                if operand in costs:
                    op.operands[place] = _unshared(Builder.before(op), operand, costs)
    prune(kernel)


def _unshared(b: Builder, value: SSAValue, cheap: dict[SSAValue, int]) -> SSAValue:
    if value not in cheap or not isinstance(op := value.owner, Operation):
        return value
    return b.insert(op.clone({operand: _unshared(b, operand, cheap) for operand in op.operands})).results[0]


def _is_copied(value: SSAValue) -> bool:
    """It only tells an engine what to load."""
    return all(
        op.ring.engine != "registers" if isinstance(op, tile.StageOp) else is_merged(op) and _is_copied(op.result)
        for op in users_of(value)
    ) and bool(value.first_use)


def _alike(op: Operation) -> Iterator[list[SSAValue]]:
    """The groups of its values that have one layout."""
    if isinstance(op, kir.IfOp):
        yield from map(
            list, zip(op.results, *(terminator(arm).operands for arm in (op.then, op.otherwise)), strict=True)
        )
    elif isinstance(op, kir.LoopOp):
        yield from map(list, zip(op.carried, op.initial, op.following, strict=True))
        leaving = op.exit.operands[1:] if isinstance(op, kir.WhileOp) else op.carried
        yield from map(list, zip(op.results, leaving, strict=True))
    elif isinstance(op, tile.ProductOp):
        yield [op.results[0], op.accumulator]
    elif isinstance(op, kir.ScalarOp | kir.AccessOp | tile.MapOp | tile.ScanOp | tile.WaitOp):
        yield [*op.results, *op.operands]


def _derived(op: Operation, layout: Layout, old: Shape, new: Shape, forwards: bool) -> Layout | None:
    """The layout on one side of an op in which its elements move least, given that on the other."""
    if isinstance(op, tile.TransposeOp):
        return relabelled(layout, op.numbers if forwards else [op.numbers.index(axis) for axis in range(len(new))])
    if isinstance(op, tile.ReshapeOp | tile.ConvertOp):
        return reshaped(layout, old, new)
    if math.prod(new) > math.prod(old) and not isinstance(op, tile.SliceOp | tile.ConcatOp):
        return None
    return resized(layout, old, new)


class _Assigner:
    def __init__(self, kernel: kir.KernelOp) -> None:
        self.warps, self.windows, self.ops = kernel.launch.warps, Windows(kernel), list(walk(kernel))
        self.kernel = kernel
        made = [v for op in self.ops for v in (*op.results, *(op.carried if isinstance(op, kir.LoopOp) else ()))]
        self.leaders = {value: value for value in made if is_tile(value) and not _is_copied(value)}
        for op in self.ops:
            for group in _alike(op):
                members = [self.leader(value) for value in group if value in self.leaders]
                self.leaders.update((member, members[0]) for member in members)
        self.links: dict[SSAValue, list[tuple[Operation, SSAValue, bool]]] = defaultdict(list)
        self.accesses: dict[SSAValue, list[tile.WindowOp | tile.StageOp | tile.ReadOp]] = defaultdict(list)
        self.reduced, self.scanned = defaultdict[SSAValue, set[int]](set), defaultdict[SSAValue, set[int]](set)
        for op in self.ops:
            if isinstance(op, tile.ReduceOp | tile.ScanOp) and op.source in self.leaders:
                (self.scanned if isinstance(op, tile.ScanOp) else self.reduced)[self.leader(op.source)].update(
                    op.numbers
                )
            if isinstance(op, tile.ViewOp | tile.ReduceOp | tile.ConcatOp) and op.result in self.leaders:
                for source in op.operands:
                    self.links[self.leader(source)].append((op, self.leader(op.result), True))
                    self.links[self.leader(op.result)].append((op, self.leader(source), False))
            elif isinstance(op, tile.StageOp) and op.ring.engine != "registers":
                continue
            elif isinstance(op, tile.WindowOp | tile.StageOp | tile.ReadOp) and _tile_of(op) in self.leaders:
                self.accesses[self.leader(_tile_of(op))].append(op)
        self.layouts: dict[SSAValue, Layout] = {}

    def leader(self, value: SSAValue) -> SSAValue:
        while (above := self.leaders[value]) is not value:
            self.leaders[value] = self.leaders[above]
            value = above
        return value

    def run(self) -> None:
        products = [op for op in self.ops if isinstance(op, tile.ProductOp)]
        self.anchor([(op.results[0], self.sums(op)) for op in sorted(products, key=lambda op: op.atom == "fma")])
        self.anchor([(op.operands[0], self.factor(op)) for op in products if op.a_in_registers])
        joints = [op for op in self.ops if isinstance(op, tile.FromThreadsOp | tile.ToThreadsOp)]
        lists = [op.result if isinstance(op, tile.FromThreadsOp) else op.source for op in joints]
        self.anchor([(value, of_threads(WARP * self.warps)) for value in lists])
        classes = dict.fromkeys(map(self.leader, self.leaders))
        for value in sorted(classes, key=lambda v: (-kir.tiling_of(v), v not in self.accesses)):
            if value not in self.layouts:
                layout = self.for_memory(
                    shape_of(value), self.accesses[value], self.reduced[value], self.scanned[value]
                )
                self.anchor([(value, layout)])
        for value, layout in [(value, self.layouts[self.leader(value)]) for value in self.leaders]:
            _retype(value, layout)
        for op in self.ops:
            self.convert(op)

    def sums(self, op: tile.ProductOp) -> Layout:
        return accumulator(op.atom, shape_of(op.results[0]), self.warps, op.by_rows, op.unit)

    def factor(self, op: tile.ProductOp) -> Layout:
        dtype, (_, depth) = dtype_of(op.operands[0]), shape_of(op.operands[0])
        return A.fragment(self.sums(op), dtype, depth // step_of(op.atom, dtype))

    def anchor(self, wishes: list[tuple[SSAValue, Layout]]) -> None:
        pending = deque((self.leader(value), layout) for value, layout in wishes)
        while pending:
            value, layout = pending.popleft()
            if value not in self.layouts:
                self.layouts[value] = layout
                for op, other, forwards in self.links[value]:
                    if other not in self.layouts:
                        found = _derived(op, layout, shape_of(value), shape_of(other), forwards)
                        pending += [(other, found)] if found and self.is_spread(found, value, other) else []

    def is_spread(self, layout: Layout, known: SSAValue, other: SSAValue) -> bool:
        """A larger tile must not inherit the idle threads of a smaller."""
        size = int(kir.tiling_of(other))
        return size <= kir.tiling_of(known) or layout.count <= 4 * math.ceil(size / (WARP * self.warps))

    def for_memory(
        self,
        shape: Shape,
        accesses: list[tile.WindowOp | tile.StageOp | tile.ReadOp],
        reduced: Collection[int] = (),
        scanned: Collection[int] = (),
    ) -> Layout:
        wishes = [
            wish for op in sorted(accesses, key=lambda op: not isinstance(op, tile.WindowOp)) if (wish := self.wish(op))
        ]
        axis = wishes[0][0] if wishes else max((a for a, length in enumerate(shape) if length > 1), default=0)
        widest = max((run for along, run in wishes if along == axis), default=1)
        # A scan shuffles as much for one element as for a run, which costs more than a trip through shared memory.
        run = math.gcd(_SCANNED_RUN if widest == 1 and axis in scanned else widest, shape[axis])
        while run > 1 and run * WARP * self.warps >= 2 * math.prod(shape):
            run //= 2
        return blocked(shape, axis, run, self.warps, reduced, scanned)

    def wish(self, op: tile.WindowOp | tile.StageOp | tile.ReadOp) -> tuple[int, int] | None:
        """The axis that an access would like its threads along, and how many elements each can take at once."""
        if isinstance(op, tile.WindowOp):
            axis, run = unit_axis(op.memory), self.windows.run(op)
        else:
            axis, run = op.ring.home.inner, ALIGNMENT // op.ring.home.dtype.size
        return None if axis is None or shape_of(_tile_of(op))[axis] == 1 else (axis, run)

    def convert(self, op: Operation) -> None:
        if isinstance(op, tile.ProductOp):
            if op.a_in_registers:
                _take(op, 0, self.factor(op))
            _take(op, len(op.operands) - 1, self.sums(op))
            _give(op, self.sums(op))
        elif isinstance(op, tile.FromThreadsOp):
            _give(op, of_threads(WARP * self.warps))
        elif isinstance(op, tile.ToThreadsOp):
            _take(op, 0, of_threads(WARP * self.warps))
        elif isinstance(op, tile.WindowOp) and self.is_scattered(op) and not self.is_sent(op):
            layout = self.for_memory(op.shape, [op])
            _take(op, 1 + 4 * len(op.shape), layout) if op.writes else _give(op, layout)

    def is_sent(self, op: tile.WindowOp) -> bool:
        """Whether the copy engine can store it from the layout that it has."""
        is_fed = any(isinstance(one, tile.RingOp) and one.ring.engine == "tensor" for one in self.ops)
        return isinstance(op, tile.StoreOp) and is_fed and box_width(op, self.kernel) > 0

    def is_scattered(self, op: tile.WindowOp) -> bool:
        """Whether a trip through shared memory would cost less than accesses of global memory in its class's layout."""
        layout, wish = kir.tiling_of(_tile_of(op)).layout, self.wish(op)
        if layout is None or wish is None or op.memory.space != "global" or math.prod(op.shape) < 4 * WARP * self.warps:
            return False
        reach, best = (contiguous_reach(one, *wish) for one in (layout, self.for_memory(op.shape, [op])))
        return reach < min(ALIGNMENT // op.memory.dtype.size, best)


def _tile_of(op: tile.WindowOp | tile.StageOp | tile.ReadOp) -> SSAValue:
    return (
        op.results[0]
        if op.results
        else op.operands[1 + 4 * len(op.memory.shape) if isinstance(op, tile.WindowOp) else 2]
    )


def _retype(value: SSAValue, layout: Layout) -> SSAValue:
    return Rewriter.replace_value_with_new_type(
        value, kir.value_type(dtype_of(value), kir.Tiling(shape_of(value), layout))
    )


def _take(op: Operation, place: int, layout: Layout) -> None:
    value = op.operands[place]
    if kir.tiling_of(value).layout != layout:
        wanted = kir.value_type(dtype_of(value), kir.Tiling(shape_of(value), layout))
        op.operands[place] = Builder.before(op).detailed(tile.ConvertOp, [value], wanted)


def _give(op: Operation, layout: Layout) -> None:
    """Let the op make its result in this layout, which its users still see in their own."""
    value: SSAValue = op.results[0]
    expected = value.type
    if kir.tiling_of(value).layout == layout:
        return
    value = _retype(value, layout)
    if isinstance(waiting := value.get_user_of_unique_use(), tile.WaitOp):
        op, value = waiting, _retype(waiting.results[0], layout)
    assert op.parent is not None
    uses, converted = (
        list(value.uses),
        Builder(op.parent, op.location, op.next_op).detailed(tile.ConvertOp, [value], expected),
    )
    for use in uses:
        use.operation.operands[use.index] = converted

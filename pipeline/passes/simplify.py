"""Fold, share and remove what a kernel does not need.

Needs structured kir. Leaves no constant or repeated expression, no repeated load of a tensor that is never written,
no branch on a constant or round cheap pure code, no carried value that never changes, and nothing whose result is
unused and that has no effect. A `tile.map` stays only if it has more than scalar ops.

    %c = if %p { yield true } else { yield false };  if %c { ... }   ->   if %p { ... }
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from xdsl.ir import Block, Operation, SSAValue

from ..core.dtypes import BOOL
from ..dialects import kir, tile
from ..dialects.kir import Builder, constant_of
from ..dialects.kir.fold import fold, negated
from .base import KernelPass
from .prune import prune

SPECULATION_LIMIT = 6
"""The most ops, over both branches, that are worth running needlessly to save a branch."""

CHEAP_LANES = 32

IMPLIED_LIMIT = 64
"""The condition of each branch in a long chain may hold those of all before it."""


@dataclass(frozen=True)
class Simplify(KernelPass):
    name = "simplify"

    def run(self, kernel: kir.KernelOp) -> None:
        _Simplifier(kernel).block(kernel.body)
        prune(kernel)


class _Simplifier:
    def __init__(self, kernel: kir.KernelOp) -> None:
        self.entry = kernel.body
        self.leaves: dict[Hashable, SSAValue] = {}
        self.gathered: set[Operation] = set()
        self.last_leaf: Operation | None = None
        self.available: dict[Hashable, SSAValue] = {}
        self.scopes: list[list[Hashable]] = []
        self.truths: dict[SSAValue, bool] = {}
        self.unwritten = {tensor for tensor in kernel.body.args if not kir.is_written(tensor)}

    def block(self, block: Block) -> None:
        self.scopes.append([])
        self.visit(block, None, None)
        for key in self.scopes.pop():
            del self.available[key]

    def visit(self, block: Block, after: Operation | None, until: Operation | None) -> None:
        op = after.next_op if after else block.first_op
        while op is not None and op is not until:
            previous, following = op.prev_op, op.next_op
            # A rewrite leaves its new ops where the old one was, and they are visited in their turn.
            op = (previous.next_op if previous else block.first_op) if self.rewrite(op) else following

    def rewrite(self, op: Operation) -> bool:
        if self.truths:
            for place, operand in enumerate(op.operands):
                if operand in self.truths:
                    op.operands[place] = self.truth(self.truths[operand], op)
        if isinstance(op, kir.ValueOp):
            return self.value(op)
        if isinstance(op, kir.IfOp):
            return self.branch(op)
        if isinstance(op, kir.LoopOp):
            return self.loop(op)
        if isinstance(op, tile.MapOp):
            return self.mapping(op)
        if isinstance(op, kir.CheckOp) and constant_of(op.condition) is True:
            kir.replace(op)
        elif isinstance(op, kir.MemoryOp) and (mask := op.mask) and constant_of(mask) is True:
            op.operands = op.operands[:-1]
        if isinstance(op, kir.LoadOp | tile.LoadOp) and op.base in self.unwritten:
            self.share(op, (op.results[0].type, tuple(op.operands), op.mode))
        return False

    def truth(self, value: bool, user: Operation) -> SSAValue:
        made = Builder.before(user).const(value, BOOL).owner
        assert isinstance(made, kir.ValueOp)
        return self.leaf(made)

    def leaf(self, op: Operation) -> SSAValue:
        """Ops with no operands gather at the top of the kernel, so each exists once."""
        key = type(op), kir.types.describe_type(op.results[0].type), *op.properties.values()
        if (found := self.leaves.setdefault(key, op.results[0])) is not op.results[0]:
            kir.replace(op, [found])
            return found
        if op.prev_op is not self.last_leaf or op.parent is not self.entry:
            op.detach()
            if self.last_leaf is None:
                Builder.at_start(self.entry, op.location).insert(op)
            else:
                self.entry.insert_op_after(op, self.last_leaf)
        self.last_leaf = op
        self.gathered.add(op)
        return found

    def value(self, op: kir.ValueOp) -> bool:
        operands = tuple(op.operands)
        if not operands:
            if op not in self.gathered:
                self.leaf(op)
            return False
        dtype, lanes = kir.types.describe_type(op.results[0].type)
        if isinstance(op, kir.ScalarOp):
            if op.row.commutative and constant_of(operands[0]) is not None:
                op.operands = operands = operands[::-1]
            if simpler := fold(Builder.before(op), op.row, operands, dtype):
                kir.replace(op, [simpler])
                return True
        elif simpler := _of_splat(op):
            kir.replace(op, [simpler])
            return True
        self.share(op, (type(op), dtype, lanes, operands, *op.properties.values()))
        return False

    def share(self, op: Operation, key: Hashable) -> None:
        if key in self.available:
            kir.replace(op, [self.available[key]])
        else:
            self.available[key] = op.results[0]
            self.scopes[-1].append(key)

    def branch(self, op: kir.IfOp) -> bool:
        b, condition = Builder.before(op), op.condition
        if (truth := constant_of(condition)) is not None:
            kir.replace(op, _inline(op.then if truth else op.otherwise, b))
            return True
        for block, truth in ((op.then, True), (op.otherwise, False)):
            known = {value: fact for value, fact in implied(condition, truth) if value not in self.truths}
            self.truths |= known
            self.block(block)
            for value in known:
                del self.truths[value]
        inner = [inner for block in (op.then, op.otherwise) for inner in block.ops][: SPECULATION_LIMIT + 3]
        if len(inner) <= SPECULATION_LIMIT + 2 and all(map(_is_cheap, inner)):
            pairs = zip(_inline(op.then, b), _inline(op.otherwise, b), strict=True)
            kir.replace(op, [_choose(b, condition, yes, no) for yes, no in pairs])
            return True
        # A result that both branches take from outside is a plain choice, which analyses can see through.
        pairs = zip(kir.terminator(op.then).operands, kir.terminator(op.otherwise).operands, strict=True)
        previous = op.prev_op
        for result, (yes, no) in zip(op.results, pairs, strict=True):
            if result.first_use and _is_outside(yes, op) and _is_outside(no, op):
                result.replace_all_uses_with(_choose(b, condition, yes, no))
        self.visit(b.block, previous, op)
        return False

    def loop(self, op: kir.LoopOp) -> bool:
        self.block(op.body)
        steady = [
            (place, carried, initial)
            for place, (carried, initial, following) in enumerate(
                zip(op.carried, op.initial, op.following, strict=True)
            )
            if following in (carried, initial) and carried.first_use
        ]
        for place, carried, initial in steady:
            carried.replace_all_uses_with(initial)
            if isinstance(op, kir.ForOp):
                op.results[place].replace_all_uses_with(initial)
        if isinstance(op, kir.WhileOp):
            for result, value in zip(op.results, op.exit.operands[1:], strict=True):
                if _is_outside(value, op):
                    result.replace_all_uses_with(value)
        return bool(steady)

    def mapping(self, op: tile.MapOp) -> bool:
        """Scalar ops with no branch between them work on whole tiles as they are."""
        self.block(op.body)
        *inner, end = op.body.ops
        if not all(isinstance(one, kir.ScalarOp) and one.row.total for one in inner):
            return False
        b, tiling = Builder.before(op), kir.tiling_of(op.operands[0])
        tiles: dict[SSAValue, SSAValue] = dict(zip(op.body.args, op.operands, strict=True))

        def whole(values: Sequence[SSAValue]) -> list[SSAValue]:
            return [tiles.get(value) or b.splat(value, tiling) for value in values]

        for one in inner:
            assert isinstance(one, kir.ScalarOp)
            if any(operand in tiles for operand in one.operands):
                b.location = one.location
                tiles[one.result] = b.scalar(one.row.name, *whole(one.operands), to=kir.dtype_of(one.result))
            else:
                b.insert(op.body.detach_op(one))
        kir.replace(op, whole(end.operands))
        return True


def _of_splat(op: kir.ValueOp) -> SSAValue | None:
    """What a splat of a constant is, and a view or an item of any splat."""
    if not isinstance(op, kir.PackOp | tile.ViewOp | tile.ItemOp):
        return None
    source, lanes = op.operands[0], kir.lanes_of(op.result)
    if isinstance(op, kir.PackOp):
        is_constant = isinstance(lanes, kir.Tiling) and constant_of(source) is not None
        return Builder.before(op).splat(source, lanes) if lanes and is_constant else None
    if (number := constant_of(source)) is not None:
        return Builder.before(op).const(number, kir.dtype_of(source), lanes)
    if isinstance(source.owner, kir.PackOp):
        return Builder.before(op).spread(source.owner.operands[0], lanes)
    return None


def implied(condition: SSAValue, truth: bool) -> list[tuple[SSAValue, bool]]:
    """The bools whose values follow from that of `condition`, itself included."""
    found, pending = dict[SSAValue, bool](), [(condition, truth)]
    while pending and len(found) < IMPLIED_LIMIT:
        value, truth = pending.pop()
        if value in found or constant_of(value) is not None:
            continue
        found[value] = truth
        if opposite := negated(value):
            pending.append((opposite, not truth))
        elif both := kir.defined_by(value, "and" if truth else "or"):
            pending += [(operand, truth) for operand in both.operands]
    return list(found.items())


_CHEAP = {"add", "sub", "mul", "neg", "and", "or", "xor", "shl", "shr", "eq", "ne", "lt", "le", "select", "cast"}
_CHEAP |= {"min", "max", "abs", "bitcast"}


def _is_cheap(op: Operation) -> bool:
    if isinstance(op, kir.ScalarOp):
        return op.row.name in _CHEAP and not kir.is_tile(op.result) and (kir.lanes_of(op.result) or 1) <= CHEAP_LANES
    return isinstance(op, kir.YieldOp)


def _is_outside(value: SSAValue, op: Operation) -> bool:
    """For a value that one of the op's own blocks uses."""
    home = value.owner if isinstance(value.owner, Block) else value.owner.parent
    return home is None or home.parent_op() is not op


def _choose(b: Builder, condition: SSAValue, yes: SSAValue, no: SSAValue) -> SSAValue:
    return b.scalar("select", b.spread(condition, kir.lanes_of(yes)), yes, no)


def _inline(block: Block, b: Builder) -> Sequence[SSAValue]:
    """Move a block's ops to the builder, and give what it yields."""
    for op in list(block.ops)[:-1]:
        op.detach()
        b.insert(op)
    return list(kir.terminator(block).operands)

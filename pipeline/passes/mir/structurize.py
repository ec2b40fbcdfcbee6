"""Turn a control-flow graph into nested `kir.if`, `kir.for` and `kir.while`, without duplicating a block.

Needs a `mir.kernel` whose loops each have one entry. Leaves a `kir.kernel` that still has slots. The graph
of each `tile.map` becomes one block in the same way.

A block with one way in is built where that way ends. Any other follows its dominator: as it is, if every thread is
then on its way to it, and else under a flag that the jumps to it set.

    ^a: if %c [^b, ^d]   ^b: B; jump ^d   ^d: D   ->   kir.if %c { B }; D
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

from xdsl.context import Context
from xdsl.dialects.builtin import LocationAttr, ModuleOp, UnitAttr
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.passes import ModulePass

from ...core.dtypes import BOOL
from ...core.errors import too_many_branches
from ...core.limits import BRANCH_DEPTH
from ...dialects import kir, mir, tile
from ...dialects.kir import Builder, terminator
from ...dialects.locations import frames_of
from ..base import find
from .graph import Loop, Nest, tidy


@dataclass(frozen=True)
class Structurize(ModulePass):
    name = "structurize"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for kernel in [kernel for kernel in op.ops if isinstance(kernel, mir.KernelOp)]:
            for inner in find(kernel, tile.MapOp):
                _structurize_map(inner)
            whole = _Structurizer(kernel.region, kernel.location)
            whole.demote(body := whole.body, set())
            made = kir.KernelOp.make(
                kernel.sym_name.data, list(kernel.arguments), kernel.launch, Region(body), kernel.location
            )
            Builder.before(kernel).insert(made)
            op.body.block.detach_op(kernel).drop_all_references()


def _structurize_map(op: tile.MapOp) -> None:
    """Its `kir.yield` is the end of its graph. What that yields is demoted along with the rest of the kernel."""
    graph = op.regions[0]
    (end,) = (block.last_op for block in graph.blocks if isinstance(block.last_op, kir.YieldOp))
    if len(graph.blocks) > 1:
        body = _Structurizer(graph, op.location).body
        kir.add_operands(terminator(body), *end.operands)
        op.detach_region(graph).drop_all_references()
        op.add_region(Region(body))


@dataclass
class _Jumps:
    """The places at whose end a thread is on its way to one block."""

    sites: list[Block]
    rounds: list[Block] = field(default_factory=list)
    """The bodies of the loops that they leave."""


_Pending = dict[Block | None, _Jumps]
"""Where threads are going. None is the end of the kernel."""


@dataclass(frozen=True)
class _Rest:
    """The blocks that are still to be built after one."""

    blocks: list[Block]
    pending: _Pending
    start: Operation | None
    """Every jump comes after it."""


def _new_block(location: LocationAttr, arguments: Sequence[SSAValue] = ()) -> Block:
    """A block whose arguments take the place of these."""
    block = Block([kir.YieldOp.create(location=location)], arg_types=[value.type for value in arguments])
    for old, new in zip(arguments, block.args, strict=True):
        old.replace_all_uses_with(new)
        new.name_hint = old.name_hint
    return block


def _at_end(block: Block, location: LocationAttr | None = None) -> Builder:
    return Builder(block, location or terminator(block).location, terminator(block))


def _merge(pending: _Pending, more: _Pending) -> None:
    for target, jumps in more.items():
        if (known := pending.setdefault(target, jumps)) is not jumps:
            known.sites += jumps.sites
            known.rounds += jumps.rounds


class _Structurizer:
    def __init__(self, graph: Region, location: LocationAttr) -> None:
        self.nest = Nest(tidy(graph))
        self.depths: dict[Block | None, int] = {}
        self.body = _new_block(location, graph.blocks[0].args)
        self.build(graph.blocks[0], self.body)
        self.slots: dict[SSAValue, SSAValue] = {}

    def build(self, block: Block, into: Block) -> _Pending:
        """Build a block, and all that it dominates."""
        return self.follow(self.begin(block, into), into)

    def begin(self, block: Block, into: Block) -> _Rest:
        """Build a block, or the loop that it heads."""
        if self.depth(into) > BRANCH_DEPTH + 1:
            raise too_many_branches()._at(frames_of(terminator(block)))
        if (loop := self.nest.loops.get(block)) is None:
            return self.straight(block, into)
        start = terminator(into).prev_op
        counted = isinstance(block.last_op, mir.RangeOp)
        pending = self.for_loop(loop, into) if counted else self.while_loop(loop, into)
        return _Rest(loop.followers, pending, start)

    def depth(self, block: Block | None) -> int:
        if block not in self.depths:
            self.depths[block] = self.depth(block.parent_block()) + 1 if block else 0
        return self.depths[block]

    def straight(self, block: Block, into: Block) -> _Rest:
        branch = terminator(block)
        b = _at_end(into, branch.location)
        for op in list(block.ops)[:-1]:
            block.detach_op(op)
            # Memory cannot pass through a slot, so it starts where everything can see it.
            (self.top(op) if isinstance(op, mir.SlotOp | kir.AllocOp) and into is not self.body else b).insert(op)
        start = terminator(into).prev_op
        pending: _Pending = {next(iter(branch.successors), None): _Jumps([into])}
        if len(set(branch.successors)) == 2:
            arms = [_new_block(branch.location) for _ in range(2)]
            b.create(kir.IfOp, branch.operands, blocks=arms)
            pending = {target: _Jumps([arm]) for target, arm in zip(branch.successors, arms, strict=True)}
        return _Rest(self.nest.children[block], pending, start)

    def follow(self, rest: _Rest, into: Block) -> _Pending:
        """Build each block where the threads that are going to it run it."""
        blocks, pending, start = rest.blocks[::-1], rest.pending, rest.start
        while blocks:
            jumps = pending.pop(block := blocks.pop())
            if not pending and not blocks:
                # Recursion here would go as deep as the kernel is long.
                rest = self.begin(block, into)
                blocks, pending, start = rest.blocks[::-1], rest.pending, rest.start
                continue
            if not pending:
                place = into
            elif len(jumps.sites) == 1 and not jumps.rounds:
                (place,) = jumps.sites
            else:
                location = terminator(jumps.sites[0]).location
                place, otherwise = _new_block(location), _new_block(location)
                flag = self.flag(jumps, into, start)
                _at_end(into, location).create(kir.IfOp, [flag], blocks=[place, otherwise])
                if len(pending) == 1:
                    pending = {next(iter(pending)): _Jumps([otherwise])}
            _merge(pending, self.build(block, place))
        return {next(iter(pending)): _Jumps([into])} if len(pending) == 1 else pending

    def flag(self, jumps: _Jumps, into: Block, start: Operation | None) -> SSAValue:
        """Whether the thread took one of these jumps, at the end of `into`."""
        b = _at_end(into, terminator(jumps.sites[0]).location)
        slot = mir.new_slot(self.top(terminator(into)), kir.value_type(BOOL))
        # Clearing it in each round as well saves the loops from carrying it.
        firsts = [start.next_op if start else into.first_op, *(body.first_op for body in jumps.rounds)]
        for first in firsts:
            while isinstance(first, mir.SlotOp):
                first = first.next_op
            assert first is not None
            clear = Builder.before(first)
            mir.assign(clear, slot, clear.const(False, BOOL))
        for site in jumps.sites:
            mir.assign(_at_end(site), slot, _at_end(site).const(True, BOOL))
        return mir.get(b, slot)

    def top(self, like: Operation) -> Builder:
        return Builder.at_start(self.body, like.location)

    def stays(self, pending: _Pending, target: Block, body: Block) -> SSAValue:
        """Whether the thread is going to `target`. What is then left in `pending` are the ways out of the loop."""
        jumps = pending.pop(target, None)
        stay = self.flag(jumps, body, None) if jumps and pending else _at_end(body).const(jumps is not None, BOOL)
        for leaving in pending.values():
            leaving.rounds.append(body)
        return stay

    def while_loop(self, loop: Loop, into: Block) -> _Pending:
        location = terminator(loop.header).location
        body = _new_block(location)
        _at_end(into, location).create(kir.WhileOp, blocks=[body])
        pending = self.follow(self.straight(loop.header, body), body)
        _at_end(body).condition(self.stays(pending, loop.rest or loop.header, body))
        if loop.rest:
            self.build(loop.rest, body)
        return pending

    def for_loop(self, loop: Loop, into: Block) -> _Pending:
        header = terminator(loop.header)
        first, done = header.successors
        b, body = _at_end(into, header.location), _new_block(header.location, first.args)
        op = b.create(kir.ForOp, header.operands, blocks=[body])
        pending = self.follow(_Rest(self.nest.children[loop.header], {first: _Jumps([body])}, None), body)
        if all(target is loop.header for target in pending):
            return {done: _Jumps([into])}
        op.breaks = UnitAttr()
        kir.add_operands(op, Builder.before(op).const(True, BOOL))
        body.insert_arg(kir.value_type(BOOL), 1)
        kir.add_operands(terminator(body), self.stays(pending, loop.header, body))
        finished = _new_block(header.location)
        b.create(kir.IfOp, [kir.add_result(op, kir.value_type(BOOL))], blocks=[finished, _new_block(header.location)])
        _merge(pending, {done: _Jumps([finished])})
        return pending

    def demote(self, block: Block, around: set[Block]) -> None:
        """Pass through slots the values that are used outside the regions that define them."""
        around.add(block)
        for op in block.ops:
            for place, operand in enumerate(op.operands):
                owner = operand.owner
                if (owner if isinstance(owner, Block) else owner.parent) not in around:
                    op.operands[place] = self.reload(operand, Builder.before(op), around)
            for region in op.regions:
                self.demote(region.block, around)
        around.remove(block)

    def reload(self, value: SSAValue, b: Builder, around: set[Block]) -> SSAValue:
        owner = value.owner
        if isinstance(owner, kir.ValueOp) and not owner.operands:
            return b.insert(owner.clone()).results[0]
        if value not in self.slots:
            following = owner.first_op if isinstance(owner, Block) else owner.next_op
            assert following is not None
            self.slots[value] = mir.new_slot(self.top(following), value.type)
            mir.assign(Builder.before(following), self.slots[value], value)
        # The slot starts afresh in the innermost block that has all its uses, so no loop round that block carries it.
        slot, home = self.slots[value].owner, owner if isinstance(owner, Block) else owner.parent
        while home is not None and home not in around:
            home = home.parent_block()
        assert home is not None and isinstance(slot, Operation) and slot.parent is not None
        slot.parent.detach_op(slot)
        Builder.at_start(home, slot.location).insert(slot)
        return mir.get(b, self.slots[value])

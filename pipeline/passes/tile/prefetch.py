"""Start each round's cp.async copies some rounds early.

Needs placed rings. Leaves each loop whose "async" rings have several slots with one wait and one barrier a round.

    for %k { stage ..%k; acquire; product }
        ->   stage ..%first;  for %k { product; copy_wait; barrier; stage ..(%k + slots * step); copy_commit }
"""

from dataclasses import dataclass
from functools import partial

from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import Rewriter

from ...core.dtypes import I32
from ...dialects import kir, nv, tile
from ...dialects.kir import Builder
from ..base import KernelPass, contains, find
from ..prune import prune
from .fold import is_merged
from .regions import block_of, copy, counted_loop, has_more, users_of
from .windows import restrict


def recipe_of(stage: tile.StageOp) -> list[Operation] | None:
    """The ops of its loop that make its tile, in order, if they need nothing of that loop but its counter."""
    loop = counted_loop(stage.parent_op())
    if loop is None:
        return None
    found, pending = set[Operation](), [stage.value]
    while pending:
        value = pending.pop()
        if block_of(value) is not loop.body or value is loop.counter or (op := value.owner) in found:
            continue
        is_pure = isinstance(op, kir.ScalarOp | kir.ConstOp | kir.HostOp) and not kir.is_tile(value)
        is_computed = stage.ring.engine == "registers" and isinstance(op, kir.ValueOp)
        is_steady = isinstance(op, kir.LoadOp | tile.LoadOp) and not kir.is_written(op.base)
        if not (is_pure or is_computed or is_steady or is_merged(op)):
            return None
        assert isinstance(op, Operation)
        found.add(op)
        pending += op.operands
    return [op for op in loop.body.ops if op in found]


def can_prefetch(stage: tile.StageOp) -> bool:
    """An inner loop's waits would end the copies of an outer one early, so it is only for the innermost."""
    loop = stage.parent_op()
    if loop is None or any(contains(inner, tile.StageOp) for inner in find(loop, kir.LoopOp)):
        return False
    recipe = recipe_of(stage)
    return recipe is not None and any(isinstance(op, tile.LoadOp) for op in recipe)


@dataclass(frozen=True)
class Prefetch(KernelPass):
    name = "prefetch"

    def run(self, kernel: kir.KernelOp) -> None:
        for loop in find(kernel, kir.ForOp):
            stages = [op for op in loop.body.ops if isinstance(op, tile.StageOp)]
            if stages := [op for op in stages if op.ring.engine == "async" and op.ring.slots > 1]:
                _prefetch(loop, stages)
        prune(kernel)


def carry(loop: kir.ForOp, initial: SSAValue) -> SSAValue:
    """One more value round the loop. The caller yields the next."""
    kir.add_operands(loop, initial)
    kir.add_result(loop, initial.type)
    return loop.body.insert_arg(initial.type, len(loop.body.args))


def carry_ticket(loop: kir.ForOp) -> SSAValue:
    return carry(loop, Builder.before(loop).const(0, I32))


def retire(stages: list[tile.StageOp], ticket: SSAValue) -> None:
    """Remove them, and let their readers find the slots that an earlier round filled."""
    for stage in stages:
        taken = stage.ticket.owner
        assert isinstance(taken, tile.NextOp)
        for op in users_of(stage.ticket):
            if isinstance(op, tile.StageOp | tile.AcquireOp):
                Rewriter.erase_op(op)
        kir.replace(taken, [ticket])


def _prefetch(loop: kir.ForOp, stages: list[tile.StageOp]) -> None:
    slots, (start, stop, stride) = stages[0].ring.slots, loop.bounds
    recipes = [recipe_of(stage) or [] for stage in stages]

    def fill(b: Builder, counter: SSAValue, ticket: SSAValue, wanted: SSAValue | None = None) -> None:
        for stage, recipe in zip(stages, recipes, strict=True):
            mapping = {loop.counter: counter, stage.ticket: ticket}
            for op in copy(b, [*recipe, stage], mapping):
                if wanted and isinstance(op, tile.LoadOp):
                    restrict(op, wanted)

    readers = [op for stage in stages for op in users_of(stage.ticket)]

    def await_next(b: Builder, pending: int) -> None:
        nv.issue(b, "copy_wait", details=(pending,))
        if any(isinstance(op, tile.ProductOp) and op.atom == "wgmma" for op in readers):
            nv.issue(b, "fence_async")
        b.barrier()

    b = Builder.before(loop)
    b.barrier()
    for early in range(slots):
        exists = b.scalar("and", b.scalar("lt", start, stop), has_more(b, loop, start, early))
        counter = b.scalar("add", start, b.scalar("mul", stride, early))
        b.if_(exists, partial(fill, b, counter, b.const(early, I32)))
        nv.issue(b, "copy_commit")
    await_next(b, slots - 1)
    ticket = carry_ticket(loop)

    end = Builder(loop.body, stages[0].location, kir.terminator(loop.body))
    following = end.scalar(
        "select", end.scalar("eq", ticket, slots - 1), end.const(0, I32), end.scalar("add", ticket, 1)
    )
    await_next(end, slots - 2)
    # That barrier also frees this round's slot. Past the end the copies repeat this round's, with nothing to read.
    exists = has_more(end, loop, loop.counter, slots)
    ahead = end.scalar("add", loop.counter, end.scalar("mul", stride, slots))
    fill(end, end.scalar("select", exists, ahead, loop.counter), ticket, exists)
    nv.issue(end, "copy_commit")
    kir.add_operands(kir.terminator(loop.body), following)
    retire(stages, ticket)
    assert loop.parent is not None
    nv.issue(Builder(loop.parent, loop.location, loop.next_op), "copy_wait", details=(0,))

"""Load each round's factors into registers a round early, for products by FMA or cooperative matrices.

Needs placed rings. The loads are in flight while this round's products run, and whatever converts them comes after.
Leaves each such loop with one barrier a round if its rings have two slots, and else with two.

    for %k { %a = load ..%k; stage %a; acquire; product }
        ->   stage ..%first;  for %k { %a = load ..(%k + step); product; stage %a [early]; barrier }
"""

from dataclasses import dataclass

from xdsl.ir import Operation, SSAValue

from ...core.dtypes import I32
from ...dialects import kir, tile
from ...dialects.kir import Builder
from ..base import KernelPass, find
from ..prune import prune
from .atoms import PLAIN
from .digits import layout_of
from .prefetch import carry_ticket, recipe_of, retire
from .regions import Mapping, copy, has_more, step, users_of

_MOST_BYTES = 128
"""Of one factor, in each thread."""


def can_preload(stage: tile.StageOp) -> bool:
    users = users_of(stage.operands[0])
    readers = [op for op in users if not isinstance(op, tile.NextOp | tile.AcquireOp) and op is not stage]
    if not all(isinstance(op, tile.ProductOp) and op.atom in PLAIN for op in readers):
        return False
    loads = [op.results[0] for op in recipe_of(stage) or () if _is_tile_load(op)]
    return 0 < sum(layout_of(kir.tiling_of(one)).count * kir.dtype_of(one).size for one in loads) <= _MOST_BYTES


def _is_tile_load(op: Operation) -> bool:
    return isinstance(op, kir.MemoryOp) and kir.is_tile(op.results[0])


@dataclass(frozen=True)
class Preload(KernelPass):
    name = "preload"

    def run(self, kernel: kir.KernelOp) -> None:
        for loop in find(kernel, kir.ForOp):
            if stages := [op for op in loop.body.ops if isinstance(op, tile.StageOp) and can_preload(op)]:
                _preload(loop, stages)
                prune(kernel)


def _preload(loop: kir.ForOp, stages: list[tile.StageOp]) -> None:
    (start, stop, stride), has_two = loop.bounds, all(stage.ring.slots > 1 for stage in stages)
    needed = {op for stage in stages for op in recipe_of(stage) or ()}
    recipe, early = [op for op in loop.body.ops if op in needed], set[object]()
    for op in reversed(recipe):
        if op in early or _is_tile_load(op):
            early |= {op, *(operand.owner for operand in op.operands)}
    loads, rest = ([op for op in recipe if (op in early) == wanted] for wanted in (True, False))

    def store(b: Builder, mapping: Mapping, ticket: SSAValue) -> None:
        copy(b, rest, mapping)
        for stage in stages:
            b.location = stage.location
            step(b, tile.StageOp, [stage.operands[0], ticket, mapping[stage.value]], None, "early")

    def first_round() -> None:
        copy(b, loads, mapping := Mapping({loop.counter: start}))
        store(b, mapping, b.const(0, I32))

    b = Builder.before(loop)
    b.barrier()
    b.if_(b.scalar("lt", start, stop), first_round)
    b.barrier()

    # The last round loads its own factors again, which are in the cache and need no mask.
    b = Builder.before(stages[0])
    ahead = b.scalar("select", has_more(b, loop, loop.counter, 1), b.scalar("add", loop.counter, stride), loop.counter)
    copy(b, loads, mapping := Mapping({loop.counter: ahead}))
    ticket = carry_ticket(loop) if has_two else Builder.before(loop).const(0, I32)
    b = Builder(loop.body, stages[0].location, kir.terminator(loop.body))
    if has_two:
        kir.add_operands(kir.terminator(loop.body), following := b.scalar("xor", ticket, 1))
    else:
        following = ticket
        b.barrier()
    store(b, mapping, following)
    b.barrier()
    retire(stages, ticket)

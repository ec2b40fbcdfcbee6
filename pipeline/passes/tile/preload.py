"""Load each round's factors into registers a round early, for products by FMA or cooperative matrices.

Needs placed rings. The loads are in flight while this round's products run, and whatever converts them comes after.
Leaves each such loop with one barrier a round if its rings have two slots, and else with two. Cooperative matrices end
a round before its loads arrive, so their loop carries the factors, and loads two rounds early.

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
from .prefetch import carry, carry_ticket, recipe_of, retire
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
    readers = (op for stage in stages for op in users_of(stage.ticket) if isinstance(op, tile.ProductOp))
    used = dict.fromkeys([*(value for op in rest for value in op.operands), *(stage.value for stage in stages)])
    held = [value for value in used if value.owner in loads] * all(op.atom == "matrix" for op in readers)

    def later(b: Builder, counter: SSAValue, rounds: int) -> SSAValue:
        """Past the end a round loads its own factors again, which are in the cache and need no mask."""
        ahead = b.scalar("add", counter, b.scalar("mul", stride, rounds))
        return b.scalar("select", has_more(b, loop, counter, rounds), ahead, counter)

    def load(b: Builder, counter: SSAValue) -> Mapping:
        copy(b, loads, mapping := Mapping({loop.counter: counter}))
        return mapping

    def to_carry(b: Builder, counter: SSAValue, rounds: int) -> kir.Values:
        mapping = load(b, later(b, counter, rounds)) if held else {}
        return [mapping[value] for value in held]

    def store(b: Builder, mapping: Mapping, ticket: SSAValue) -> None:
        copy(b, rest, mapping)
        for stage in stages:
            b.location = stage.location
            step(b, tile.StageOp, [stage.operands[0], ticket, mapping[stage.value]], None, "early")

    def first_round() -> kir.Values:
        store(b, load(b, start), b.const(0, I32))
        return to_carry(b, start, 1)

    def no_round() -> kir.Values:
        return [b.const(0, kir.dtype_of(value), kir.lanes_of(value)) for value in held]

    b = Builder.before(loop)
    b.barrier()
    initial = b.if_(b.scalar("lt", start, stop), first_round, no_round)
    b.barrier()

    b, end = Builder.before(stages[0]), kir.terminator(loop.body)
    ticket = carry_ticket(loop) if has_two else Builder.before(loop).const(0, I32)
    ahead = later(b, loop.counter, 1)
    carried = {value: carry(loop, first) for value, first in zip(held, initial, strict=True)}
    mapping = carried | {loop.counter: ahead} if held else load(b, ahead)
    b = Builder(loop.body, stages[0].location, end)
    if has_two:
        kir.add_operands(end, following := b.scalar("xor", ticket, 1))
    else:
        following = ticket
        b.barrier()
    store(b, mapping, following)
    kir.add_operands(end, *to_carry(b, loop.counter, 2))
    b.barrier()
    retire(stages, ticket)

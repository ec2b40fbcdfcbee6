"""Keep the tensor cores busy across the rounds of a loop, by waiting for each wgmma as late as can be.

Needs a specialised kernel. Sums that a loop only adds to stay unfinished from one round to the next:

    for { %f = product %acc;  yield (wait %f) }   ->   %f = for { %f = product %acc;  wait [1];  yield %f };  wait %f

Where it can, that loop's first round comes before it, and the loads that follow it start before the last wait.

A loop whose last product needs the first one's result is *rotated*: each round starts its first product together with
the last round's last, and does its arithmetic while that runs. Two groups of warps then take turns at starting theirs,
so that one's arithmetic falls within the other's products.
"""

from dataclasses import dataclass

from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import Rewriter

from ...core.dtypes import I32
from ...dialects import kir, nv, tile
from ...dialects.kir import Builder, terminator
from ..base import KernelPass, contains, find
from .atoms import GROUP
from .digits import WARP
from .ends import can_peel, load_early, peel
from .regions import Mapping, block_of, copy, counted_loop, inputs_of, second_round, step, users_of, wait
from .specialise import FIRST_TURN_BARRIER, warp_number


@dataclass(frozen=True)
class OverlapProducts(KernelPass):
    name = "overlap-products"

    def run(self, kernel: kir.KernelOp) -> None:
        turns = _Turns(kernel)
        for loop in find(kernel, kir.ForOp):
            products = [op for op in loop.body.ops if isinstance(op, tile.ProductOp)]
            is_flat = products == find(loop, tile.ProductOp) and all(op.atom == "wgmma" for op in products)
            if not products or not is_flat or not any(map(kir.is_tile, loop.carried)):
                continue
            if _can_stay_unfinished(loop, products):
                peels = can_peel(loop, kernel)
                _leave_unfinished(loop if peels else _entered(loop), products)
                if peels:
                    load_early(loop)
                    peel(loop)
            elif rotation := _Rotation.of(loop, products):
                rotation.apply(turns)
            elif not (contains(loop, tile.ReadOp) and all(op.a_in_registers for op in products)):
                # Where groups compute their own factors, one does so while another multiplies.
                Builder.before(products[0]).remark("this product does not overlap with the next round of its loop")


def _wait_for(product: tile.ProductOp) -> tile.WaitOp:
    (found,) = users_of(product.results[0])
    assert isinstance(found, tile.WaitOp)
    return found


def _can_outlast_its_round(ring: SSAValue, ticket: SSAValue, loop: kir.ForOp) -> bool:
    if block_of(ticket) is not loop.body:
        return True
    takers = [op for op in users_of(ring) if isinstance(op, tile.NextOp) and op.parent is loop.body]
    least = {"tensor": 2, "registers": 3}.get(tile.ring_of(ring).engine)
    return least is not None and len(takers) == 1 and tile.ring_of(ring).slots >= least


def _can_stay_unfinished(loop: kir.ForOp, products: list[tile.ProductOp]) -> bool:
    """Each product's sums come from the last round or the last product, and go straight on to the next."""
    places: dict[SSAValue, int] = {value: place for place, value in enumerate(loop.carried)}
    for op in products:
        if op.a_in_registers or op.accumulator not in places or not op.accumulator.has_one_use():
            return False
        if not all(_can_outlast_its_round(*slot, loop) for slot in op.slots):
            return False
        places[_wait_for(op).results[0]] = places.pop(op.accumulator)
    ends = [(value, place) for value, place in places.items() if isinstance(value.owner, tile.WaitOp)]
    return all(value.has_one_use() and loop.following[place] is value for value, place in ends)


def _entered(loop: kir.ForOp) -> kir.ForOp:
    """Put it under a test that it has a round. A wait that sums could also reach straight from their start would
    make NVIDIA's assembler serialise the products."""
    if counted_loop(loop):
        b, uses = Builder.before(loop), [list(result.uses) for result in loop.results]

        def run() -> kir.Values:
            assert loop.parent is not None
            return b.insert(loop.parent.detach_op(loop)).results

        b.anchor = loop.next_op
        results = b.if_(Builder.before(loop).scalar("lt", *loop.bounds[:2]), run, lambda: loop.initial)
        for result, its_uses in zip(results, uses, strict=True):
            for use in its_uses:
                use.operation.operands[use.index] = result
    return loop


def _leave_unfinished(loop: kir.ForOp, products: list[tile.ProductOp]) -> None:
    for op in products:
        kir.replace(_wait_for(op), op.results)
    places = [place for place, value in enumerate(loop.following) if value.owner in products]
    last = products[-1]
    assert loop.parent is not None and last.next_op is not None
    tail, after = Builder(loop.body, last.location, last.next_op), Builder(loop.parent, last.location, loop.next_op)
    wait(tail, [], len(products))
    uses = [list(loop.results[place].uses) for place in places]
    for finished, its_uses in zip(wait(after, [loop.results[place] for place in places], 0), uses, strict=True):
        for use in its_uses:
            use.operation.operands[use.index] = finished
    # What the wait has seen finish is the last round's, so that is whose slots are free.
    tickets = {ticket for op in products for _, ticket in op.slots}
    for release in [op for op in loop.body.ops if isinstance(op, tile.ReleaseOp) and op.ticket in tickets]:
        ring, ticket = release.operands
        kir.add_operands(loop, Builder.before(loop).const(-1, I32))
        kir.add_operands(terminator(loop.body), ticket)
        step(tail, tile.ReleaseOp, [ring, loop.body.insert_arg(ticket.type, len(loop.body.args))], None)
        step(after, tile.ReleaseOp, [ring, kir.add_result(loop, ticket.type)], None)
        tail.anchor = release.next_op if tail.anchor is release else tail.anchor
        Rewriter.erase_op(release)


class _Turns:
    """Two named barriers, at which each of two groups waits until the other has started its products."""

    def __init__(self, kernel: kir.KernelOp) -> None:
        self.kernel, self.details = kernel, (2 * GROUP * WARP,)
        self.is_possible = kernel.launch.alone and kernel.launch.warps == 2 * GROUP
        self.group: SSAValue | None = None

    def _begin(self) -> SSAValue:
        """The second group lets the first start. At the end the first takes the turn that is left over."""
        roles = next(op for op in self.kernel.body.ops if isinstance(op, kir.IfOp) and contains(op, tile.ProductOp))
        top = Builder.before(roles)
        group, first = top.scalar("shr", warp_number(top), 2), top.const(FIRST_TURN_BARRIER, I32)
        for b, kind, whose in (
            (Builder.before(next(op for op in roles.then.ops if isinstance(op, kir.ForOp))), "arrive", 1),
            (Builder.before(terminator(roles.then)), "sync", 0),
        ):
            b.if_(b.scalar("eq", group, whose), lambda b=b, kind=kind: nv.issue(b, kind, first, details=self.details))  # type: ignore[misc]
        return group

    def signal(self, b: Builder, kind: str) -> None:
        if self.is_possible:
            self.group = self.group or self._begin()
            whose = self.group if kind == "sync" else b.scalar("xor", self.group, 1)
            nv.issue(b, kind, b.scalar("add", whose, FIRST_TURN_BARRIER), details=self.details)


@dataclass(frozen=True)
class _Rotation:
    loop: kir.ForOp
    first: tile.ProductOp
    last: tile.ProductOp
    place: int
    """Among the carried values, of the last product's sums."""
    delayed: list[Operation]
    """The last product, with its acquires, wait and releases."""
    late: list[Operation]
    """What needs the registers or the result of the last round's last product."""

    @classmethod
    def of(cls, loop: kir.ForOp, products: list[tile.ProductOp]) -> "_Rotation | None":
        if len(products) != 2 or not counted_loop(loop):
            return None
        (first, last), body = products, list(loop.body.ops)[:-1]
        total, own = _wait_for(last).results[0], [t for _, t in last.slots if block_of(t) is loop.body]
        if not total.has_one_use() or total not in loop.following or set(own) & {t for _, t in first.slots}:
            return None
        slots = [slot for slot in last.slots if slot[1] in own]
        if not all(tile.ring_of(r).engine == "tensor" and _can_outlast_its_round(r, t, loop) for r, t in slots):
            return None
        if any(isinstance(op, tile.ReadOp) for ticket in own for op in users_of(ticket)):
            return None
        delayed = [op for op in body if op in (last, total.owner) or (isinstance(op, tile.SlotOp) and op.ticket in own)]
        place = list(loop.following).index(total)
        behind, late = set[SSAValue]([loop.carried[place]]), list[Operation]()
        for op in body:
            is_factor = last.a_in_registers and list(op.results) == [last.operands[0]] and op.results[0].has_one_use()
            is_cast = is_factor and (isinstance(op, tile.ConvertOp) or op.name == "kir.cast")
            if op not in delayed and (is_cast or not behind.isdisjoint(inputs_of(op))):
                late.append(op)
                behind.update(op.results)
        if not all(isinstance(op, kir.ValueOp) for op in late):
            return None
        # A cast that only such an op uses waits with it.
        feeding = [v.owner for op in late for v in op.operands if v.has_one_use() and kir.defined_by(v, "cast")]
        late = [op for op in body if op in late or op in feeding]
        is_short = loop.carried[place] not in loop.following
        return cls(loop, first, last, place, delayed, late) if is_short else None

    def apply(self, turns: _Turns) -> None:
        loop, b = self.loop, Builder.before(self.loop)
        body, (start, stop, stride) = list(loop.body.ops)[:-1], loop.bounds
        early = [op for op in body if op not in self.delayed]
        # What the delayed ops take from their round is carried to the next, with their sums in the place of the result.
        taken = dict.fromkeys(v for op in self.delayed for v in op.operands if v.owner not in self.delayed)
        extra = [v for v in taken if block_of(v) is loop.body and v is not self.last.accumulator]
        passed = [*loop.following[: self.place], self.last.accumulator, *loop.following[self.place + 1 :], *extra]
        total, count = loop.following[self.place], len(loop.carried)
        starting = self.delayed[: self.delayed.index(self.last) + 1]

        def pending(carried: kir.Values) -> Mapping:
            return {self.last.accumulator: carried[self.place], **dict(zip(extra, carried[count:], strict=True))}

        def one_round(counter: SSAValue, *carried: SSAValue) -> kir.Values:
            now: Mapping = {loop.counter: counter, **dict(zip(loop.carried, carried, strict=False))}
            before, split = pending(carried), early.index(self.first)
            copy(b, [op for op in early[:split] if op not in self.late], now)
            turns.signal(b, "sync")
            copy(b, [self.first], now)
            copy(b, starting, before)
            turns.signal(b, "arrive")
            (now[_wait_for(self.first).results[0]],) = wait(b, [now[self.first.results[0]]], 1)
            copy(b, [op for op in early[split + 1 :] if op not in self.late and op is not _wait_for(self.first)], now)
            copy(b, self.delayed[len(starting) :], before)
            now[loop.carried[self.place]] = before[total]
            copy(b, self.late, now)
            return [now.get(value, value) for value in passed]

        def all_rounds() -> kir.Values:
            now: Mapping = {loop.counter: start, **dict(zip(loop.carried, loop.initial, strict=True))}
            copy(b, early, now)
            bounds = [second_round(b, loop), stop, stride]
            results = list(b.for_(bounds, [now.get(value, value) for value in passed], one_round))
            copy(b, self.delayed, before := pending(results))
            results[self.place] = before[total]
            return results[:count]

        kir.replace(loop, b.if_(b.scalar("lt", start, stop), all_rounds, lambda: loop.initial))

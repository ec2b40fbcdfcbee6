"""Slots that threads claim with `atomic.add`: what two additions to one cell give back lies apart by what they add."""

import itertools
from collections.abc import Iterator, Sequence
from functools import reduce

from xdsl.ir import SSAValue

from ....dialects import kir
from ...analysis.polynomials import Poly
from .formula import SIDES, Formula
from .symbols import ONE, ZERO, sources_of, symbols
from .trace import Access, Trace


def claim_facts(trace: Trace, formula: Formula, same_block: str) -> Iterator[tuple[Poly, str]]:
    """Each fact, after the condition under which it holds: that the launch cannot take the cell all the way round."""
    t = trace.terms
    for memory in dict.fromkeys(access.op.base for access in trace.accesses if access.amount and access.old):
        writes = [access for access in trace.accesses if access.op.base is memory and access.writes]
        adds = _additions(trace, memory)
        others = [access for access in writes if access not in adds]
        size, is_shared = 1 << kir.memory_of(memory).dtype.bits, kir.memory_of(memory).space == "shared"
        if kir.memory_of(memory).space == "local" or (is_shared and trace.program.kernel.launch.tiles):
            continue
        facts = []
        for a, b in itertools.product(adds, repeat=2):
            if not (a.old and b.old and a.amount and b.amount):
                continue
            if not all(
                formula.uses(s, side) for one, side in zip((a, b), SIDES, strict=True) for s in symbols(one.old or ZERO)
            ):
                continue
            rivals = [other for other in others if not _are_apart(other, a)]
            if any(other.atomic or other.op.mode.unsafe for other in rivals) or (
                rivals and (a.op.mode.unsafe or b.op.mode.unsafe)
            ):
                continue
            premises = [formula.holds(a.guard, 1), formula.holds(b.guard, 2), formula.agree(a.index, b.index)]
            premises += [same_block] * is_shared
            # A plain store that no barrier parts from the additions races with them, and is refused on its own account.
            if not all(t.interval(other.phase)[1] < t.interval(add.phase)[0] for other in rivals for add in (a, b)):
                premises.append(f"(=> {same_block} {formula.agree([a.phase], [b.phase])})")
            mine, theirs = formula.integer(a.amount, 1), formula.integer(b.amount, 2)
            gap = f"(- {formula.integer(b.old, 2)} {formula.integer(a.old, 1)})"
            apart = f"(or (<= {mine} {gap} (- {size} {theirs})) (<= {theirs} (- {gap}) (- {size} {mine})))"
            facts.append(f"(=> (and {' '.join(premises)} (> {mine} 0) (> {theirs} 0)) {apart})")
        if facts:
            yield _has_room(trace, kir.memory_of(memory), adds), f"(and true {' '.join(facts)})"


def wrapping_claim(trace: Trace, index: Sequence[Poly]) -> Access | None:
    """The addition behind an index, if for all that is known this launch could take its cell all the way round."""
    for add in trace.accesses:
        is_source = add.old and symbols(add.old) & sources_of(*index)
        if is_source and (adds := _additions(trace, add.op.base)):
            return None if trace.terms.assume(_has_room(trace, add.op.memory, adds)) else add
    return None


def _additions(trace: Trace, memory: SSAValue) -> list[Access]:
    """Those that are never negative."""
    return [a for a in trace.accesses if a.op.base is memory and a.amount and trace.terms.interval(a.amount)[0] >= 0]


def _has_room(trace: Trace, memory: kir.Memory, adds: Sequence[Access]) -> Poly:
    t = trace.terms
    threads = Poly.of(trace.program.kernel.launch.threads) if memory.space == "shared" else trace.launch.threads
    total = threads * reduce(Poly.__add__, (_most_added(trace, add) for add in adds), ZERO)
    if len(adds) == 1 and (ceiling := adds[0].ceiling) and (amount := adds[0].amount) and amount.is_hosted:
        # A queue of work. Once the cell is past the ceiling, each thread adds to it only once more.
        total = t.magnitude(ceiling) + 1 - memory.dtype.min + (threads * 2 + 1) * t.magnitude(amount)
    return t.ge(Poly.of(1 << memory.dtype.bits) - total)


def _most_added(trace: Trace, add: Access) -> Poly:
    """By one thread, over all the rounds of the loops round it."""
    assert add.amount is not None
    t = trace.terms
    rounds = (t.magnitude(number) + 1 for number in add.rounds if number.atoms)
    amount = t.magnitude(add.amount) if add.amount.is_hosted else Poly.of(t.interval(add.amount)[1])
    return reduce(Poly.__mul__, rounds, ONE) * amount


def _are_apart(a: Access, b: Access) -> bool:
    return any(not (x.atoms or y.atoms) and x != y for x, y in zip(a.index, b.index, strict=True))

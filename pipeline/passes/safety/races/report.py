"""Turns a suspect into a message. A race is called definite only if its two threads, tried out, really do meet."""

import enum
from dataclasses import dataclass

from ....core.errors import Frame, RaceError, noted
from ....dialects import kir
from ....dialects.locations import frames_of
from ...analysis.polynomials import Poly
from .claims import wrapping_claim
from .questions import Assignment, Pair, Suspect
from .symbols import ONE, ZERO, sources_of
from .trace import Access, Trace

_WAYS_OUT = "If they never meet, use ruda.atomic.store or another atomic, or put it under `with ruda.unsafe():`."


@dataclass(frozen=True)
class _Visit:
    """An access, for one thread in one round."""

    index: tuple[int | None, ...]
    guard: Poly
    phase: Poly
    outer: tuple[int, ...]
    inner: tuple[int, ...]
    is_sure: bool


class Certainty(enum.IntEnum):
    UNPROVED = 0
    PLAUSIBLE = 1
    """Two threads that can be named would meet, if data or an earlier round lets them."""
    DEFINITE = 2


@dataclass(frozen=True)
class Finding:
    error: RaceError
    certainty: Certainty


def finding(trace: Trace, suspect: Suspect) -> Finding:
    pair, kernel = suspect.pair, trace.program.kernel
    name, noun = kernel.name_of(pair[0].op.base), _noun(kernel.launch)
    visits = [_visit(trace, *one) for one in zip(pair, suspect.threads, strict=True)] if suspect.threads else []
    together = bool(visits and kernel.launch.block) and visits[0].outer == visits[1].outer
    if not visits or not _may_meet(visits[0], visits[1], together):
        is_data = any(symbol.kind == "unknown" for access in pair for symbol in sources_of(*access.index))
        cause = "It is unproved" + " because the index depends on run-time data" * is_data
        if trace.pinned and (claim := wrapping_claim(trace, pair[0].index)) and claim.op.memory.dtype.bits < 64:
            counter, dtype = kernel.name_of(claim.op.base), claim.op.memory.dtype
            cause = f"It is unproved because {counter} might wrap round as {dtype}, and repeat a slot. Make it i64"
        problem = f"Ruda cannot prove that no two {noun}s use one element of {name}"
        frames = _frames(pair, _strangers(pair, noun))
        return Finding(RaceError(problem, frames, f"{cause}. {_WAYS_OUT}"), Certainty.UNPROVED)
    element = f"{name}[{', '.join(map(str, visits[0].index)) or '()'}]"
    frames = _frames(
        pair, [_who(*one, kernel.launch, show_block=not together) for one in zip(pair, visits, strict=True)]
    )
    where, remedy = _advice(pair, noun, together)
    if all(visit.is_sure for visit in visits) and not (together and visits[0].phase.atoms | visits[1].phase.atoms):
        return Finding(RaceError(f"two {noun}s use {element}{where}", frames, remedy), Certainty.DEFINITE)
    problem = f"two {noun}s may use {element}{where}; Ruda cannot prove that they never do"
    remedy += f"\nWhether they get there depends on the run, so it is unproved. {_WAYS_OUT}"
    return Finding(RaceError(problem, frames, remedy), Certainty.PLAUSIBLE)


def _noun(launch: kir.Launch) -> str:
    return "program" if launch.tiles else "thread" if launch.block else "position"


def _strangers(pair: Pair, noun: str) -> list[str]:
    if noun == "program" or not (pair[0].tiled or pair[1].tiled):
        return [f"one {noun}", "another"]
    if pair[0].tiled and pair[1].tiled:
        return ["one block", "another"]
    return ["a tile operation" if access.tiled else "a thread" for access in pair]


def _frames(pair: Pair, who: list[str]) -> list[Frame]:
    notes = (f"{name} {_verb(access)}" for access, name in zip(pair, who, strict=True))
    return [frame for access, note in zip(pair, notes, strict=True) for frame in noted(frames_of(access.op), note)]


def _advice(pair: Pair, noun: str, together: bool) -> tuple[str, str]:
    """Why nothing orders the two, and what to do."""
    if all(access.writes for access in pair) and noun == "program":
        remedy = "Give each program its own piece, as ruda.partition does, or use an atomic such as ruda.atomic.add."
    elif all(access.writes for access in pair):
        remedy = f"Give each {noun} its own element, or use an atomic such as ruda.atomic.add or ruda.atomic.store."
    elif together:
        remedy = "Read into a variable, call ruda.barrier(), and then write."
    else:
        remedy = "Write to another tensor, do the second step in a second launch, or make both accesses atomic."
    if not together:
        return (
            " from two blocks, which no barrier orders" if noun == "thread" else ", and nothing can order them",
            remedy,
        )
    if frames_of(pair[0].op) != frames_of(pair[1].op):
        again = ", and again before the loop's next round" if pair[0].rounds and pair[1].rounds else ""
        remedy = f"Put ruda.barrier() between the two lines{again}."
    if pair[0].tiled or pair[1].tiled:
        remedy += " Any of the block's threads may do a tile operation's part."
    return " with no barrier between them", remedy


def _visit(trace: Trace, access: Access, given: Assignment) -> _Visit:
    launch = trace.launch
    sources = sources_of(*access.index, access.guard, access.phase, *access.rounds, *launch.outer, *launch.inner)
    values = {symbol: Poly.of(given.get(symbol, 0)) for symbol in sources if symbol.kind != "unknown"}

    def at(poly: Poly) -> Poly:
        return trace.terms.substitute(poly, values)

    guard, reached = at(access.guard), not any(given.get(symbol) for symbol in sources & trace.doubtful)
    outer, inner = (tuple(at(poly).offset for poly in ids) for ids in (launch.outer, launch.inner))
    return _Visit(
        tuple(at(poly).constant for poly in access.index),
        guard,
        at(access.phase),
        outer,
        inner,
        guard == ONE and reached,
    )


def _may_meet(a: _Visit, b: _Visit, together: bool) -> bool:
    parted = together and bool((a.phase - b.phase).constant)
    is_other = (a.outer, a.inner) != (b.outer, b.inner)
    return is_other and a.index == b.index and None not in a.index and ZERO not in (a.guard, b.guard) and not parted


def _verb(access: Access) -> str:
    return ("updates atomically" if access.atomic else "writes") if access.writes else "reads"


def _who(access: Access, visit: _Visit, launch: kir.Launch, show_block: bool) -> str:
    if not launch.block:
        number = visit.outer[0] if len(visit.outer) == 1 else visit.outer
        return f"the program of piece {number}" if launch.tiles else f"position {number}"
    if launch.tiles:
        return f"program {_place(visit.outer)}"
    return (
        "a tile operation" if access.tiled else f"thread {_place(visit.inner)}"
    ) + f" of block {_place(visit.outer)}" * show_block


def _place(ids: tuple[int, ...]) -> str:
    return str(ids[0]) if not any(ids[1:]) else str(ids if any(ids[2:]) else ids[:2])

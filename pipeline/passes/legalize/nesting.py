"""Put deeply nested branches side by side. A long chain of `elif`s, or of early returns, nests as deep as it is long.

Needs `kir.while` as the only loop. Leaves nothing inside more than `deepest` branches and loops. A browser refuses 64
levels, and lavapipe ignores the conditions past its 80th.

    if %a { A } else { %b = ..; if %b { B } }
        ->   if %a { A };  %b = if not %a { .. } else { false };  if (not %a) and %b { B }
"""

from dataclasses import dataclass

from xdsl.ir import Operation, SSAValue

from ...core.errors import UnsupportedError
from ...dialects import kir
from ...dialects.kir import Builder, Values
from ...dialects.locations import frames_of
from ..base import KernelPass, find, walk

_Guards = dict[kir.IfOp, SSAValue | None]


@dataclass(frozen=True)
class LimitNesting(KernelPass):
    name = "limit-nesting"
    deepest: int = 44
    """Later passes add some levels of their own."""

    def run(self, kernel: kir.KernelOp) -> None:
        if (heights := _heights(kernel)).get(kernel, 0) <= self.deepest:
            return
        # The tall ones, outermost first, each with the condition on which it is reached.
        tall: _Guards = {op: None for op in find(kernel, kir.IfOp) if heights.get(op, 0) > self.deepest // 4}
        for op in list(tall):
            _unnest(op, tall)
        heights = _heights(kernel)
        if heights.get(kernel, 0) > self.deepest:
            raise _too_deep(next(op for op in walk(kernel) if heights.get(op) == self.deepest))


@dataclass(frozen=True)
class LimitBraces(LimitNesting):
    """For HIP, whose compiler refuses 256 levels of brackets."""

    name = "limit-braces"
    deepest: int = 240


def _heights(kernel: kir.KernelOp) -> dict[Operation, int]:
    """How many levels lie inside each op that has any."""
    heights: dict[Operation, int] = {}
    for op in reversed(list(walk(kernel))):
        if op.regions and (around := op.parent_op()):
            heights[around] = max(heights.get(around, 0), heights.get(op, 0) + 1)
    return heights


def _too_deep(op: Operation) -> UnsupportedError:
    problem = "branches and loops nest too deep here for this target"
    return UnsupportedError(
        problem, frames_of(op), "Merge some of the loops, or use a table for a long chain of `elif`s."
    )


def _unnest(op: kir.IfOp, tall: _Guards) -> None:
    """Move its code before it, and leave it only to choose its results."""
    b, reached = Builder.before(op), tall[op]
    for side, taken in ((op.then, op.condition), (op.otherwise, b.not_(op.condition))):
        guard, run = b.scalar("and", reached, taken) if reached else taken, list[Operation]()
        for inner in list(side.ops)[:-1]:
            if isinstance(inner, kir.IfOp) and inner in tall:
                _guard(b, guard, run)
                tall[inner], run = guard, []
            elif not isinstance(inner, kir.ConstOp | kir.LanesOp | kir.HostOp):
                run.append(inner)
                continue
            b.insert(side.detach_op(inner))
        _guard(b, guard, run)


def _guard(b: Builder, guard: SSAValue, run: list[Operation]) -> None:
    """Move the ops to a branch of their own, which gives what is used after it."""
    if not run:
        return
    inside = {*run, *(inner for op in run for inner in walk(op))}
    uses = {value: [use for use in value.uses if use.operation not in inside] for op in run for value in op.results}
    given = [value for value in uses if uses[value]]
    if not all(map(kir.number_dtype, given)):
        raise _too_deep(run[0])

    def moved() -> Values:
        for op in run:
            op.detach()
            b.insert(op)
        return given

    results = b.if_(guard, moved, lambda: [b.const(0, kir.dtype_of(one), kir.lanes_of(one)) for one in given])
    for value, result in zip(given, results, strict=True):
        for use in uses[value]:
            use.operation.operands[use.index] = result

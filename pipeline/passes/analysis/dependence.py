"""What a value depends on, through data and through the branches and loops that choose it."""

from collections.abc import Callable, Container, Iterable, Iterator, Sequence

from xdsl.ir import BlockArgument, Operation, OpResult, SSAValue

from ...dialects import kir, tile
from ..base import walk


def controls(op: Operation) -> list[SSAValue]:
    """The values that decide which way a branch goes, or when a loop ends."""
    if isinstance(op, kir.ForOp):
        return [*op.bounds, *op.carried[: bool(op.breaks)]]
    return [op.exit.operands[0]] if isinstance(op, kir.WhileOp) else list(op.operands)


def sources(values: Iterable[SSAValue], known: Container[SSAValue] = (), tiles: bool = True) -> set[SSAValue]:
    """The values and all that they depend on, other than through memory, what is `known`, or `tiles` if it is false."""
    found, pending = set(), list(values)
    while pending:
        if (value := pending.pop()) not in found and value not in known and (tiles or not kir.is_tile(value)):
            found.add(value)
            pending += _inputs(value)
    return found


def _inputs(value: SSAValue) -> Iterator[SSAValue]:
    if isinstance(value, BlockArgument):
        if isinstance(loop := value.block.parent_op(), kir.LoopOp):
            place = value.index - isinstance(loop, kir.ForOp)
            yield from loop.operands[:3] if place < 0 else (loop.initial[place], loop.following[place])
        elif isinstance(loop, tile.MapOp):
            yield loop.operands[value.index]
        return
    assert isinstance(value, OpResult)
    op = value.op
    yield from controls(op)
    if isinstance(op, kir.IfOp):
        yield from (kir.terminator(arm).operands[value.index] for arm in (op.then, op.otherwise))
    elif isinstance(op, kir.ForOp):
        yield op.carried[value.index]
    elif isinstance(op, kir.WhileOp):
        yield op.exit.operands[1 + value.index]
    elif isinstance(op, tile.MapOp):
        yield kir.terminator(op.body).operands[value.index]


def dependents(
    values: Iterable[SSAValue], inputs: Callable[[SSAValue], Iterable[SSAValue]]
) -> dict[SSAValue, list[SSAValue]]:
    """For the values and all their sources, those of them that each is an input of."""
    users: dict[SSAValue, list[SSAValue]] = {value: [] for value in values}
    pending = list(users)
    while pending:
        for source in inputs(value := pending.pop()):
            pending += [source] * (source not in users)
            users.setdefault(source, []).append(value)
    return users


def affected(values: Iterable[SSAValue], is_cause: Callable[[SSAValue], object]) -> set[SSAValue]:
    """Of the values and their sources, the causes and all that depend on one. One search so serves many questions."""
    users = dependents(values, _inputs)
    return set(dependents(filter(is_cause, users), users.__getitem__))


def cycles(values: Iterable[SSAValue], inputs: Callable[[SSAValue], Iterable[SSAValue]]) -> dict[SSAValue, SSAValue]:
    """A leader for the values and all their sources, which two share if each depends on the other (Kosaraju)."""
    users = dependents(values, inputs)
    finished, seen, visits = [], set(), [(value, False) for value in users]
    while visits:
        value, is_done = visits.pop()
        if is_done:
            finished.append(value)
        elif value not in seen:
            seen.add(value)
            visits += [(value, True), *((source, False) for source in inputs(value))]
    leaders: dict[SSAValue, SSAValue] = {}
    for leader in reversed(finished):
        pending = [leader]
        while pending:
            if (value := pending.pop()) not in leaders:
                leaders[value] = leader
                pending += users[value]
    return leaders


def captured(op: tile.MapOp) -> list[SSAValue]:
    """The values from outside that its region uses."""
    inside = list(walk(op))
    made: set[SSAValue] = {value for one in inside for value in one.results}
    made.update(value for one in (op, *inside) for region in one.regions for value in region.block.args)
    return list(dict.fromkeys(value for one in inside for value in one.operands if value not in made))


def around(op: Operation) -> Iterator[Operation]:
    """The branches, loops and maps that hold it, the innermost first."""
    while (parent := op.parent_op()) is not None and not isinstance(parent, kir.KernelOp):
        yield (op := parent)


def tile_ops(ops: Sequence[Operation]) -> list[Operation]:
    """Those among a kernel's ops that a block's threads run together, because they make or take a tile."""
    if not any(op.results and kir.is_tile(op.results[0]) for op in ops):
        return []
    free = kir.ConstOp, tile.IotaOp, kir.YieldOp, kir.ConditionOp
    return [op for op in ops if tile.touches_tiles(op) and not isinstance(op, free)]

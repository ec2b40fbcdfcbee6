"""The two ends of a loop of unfinished products, where the tensor cores wait for whatever else the threads do."""

from xdsl.ir import Operation, SSAValue

from ...dialects import kir, tile
from ...dialects.kir import Builder
from ..analysis.ranges import Ranges
from ..base import walk
from .regions import Mapping, copy, counted_loop, second_round, users_of, within
from .windows import is_line


def can_peel(loop: kir.ForOp, kernel: kir.KernelOp) -> bool:
    """Whether it surely has a round, its sums start as zeros, and it makes no other tile."""
    makers = (op for op in walk(loop) if any(map(kir.is_tile, op.results)))
    if not counted_loop(loop) or not all(isinstance(op, tile.ProductOp | tile.WaitOp) for op in makers):
        return False
    ranges = Ranges(kernel)
    start, stop = (ranges.exact(bound, ranges.contract) for bound in loop.bounds[:2])
    is_fresh = all(kir.constant_of(value) == 0 for value in loop.initial if kir.is_tile(value))
    return is_fresh and ranges.contract.prove(stop - start - 1)


def _is_scalar(op: Operation) -> bool:
    return isinstance(op, kir.ValueOp) and not kir.is_tile(op.results[0])


def peel(loop: kir.ForOp) -> None:
    """Run the first round before it, by wgmmas that need no cleared registers, and before any scalar that can wait."""
    b, block = Builder.before(loop), loop.parent
    assert block is not None
    first: Mapping = {loop.counter: loop.bounds[0], **dict(zip(loop.carried, loop.initial, strict=True))}
    earlier = list(block.ops)[: list(block.ops).index(loop)]
    ahead = {*earlier, *copy(b, list(loop.body.ops)[:-1], first)}
    loop.operands = [second_round(b, loop), *loop.bounds[1:], *(first.get(value, value) for value in loop.following)]
    anchor = next(op for op in block.ops if op not in ahead)
    for op in filter(_is_scalar, reversed(earlier)):
        if all(within(block, user) not in ahead for user in users_of(op.results[0])):
            anchor = Builder.before(anchor).insert(block.detach_op(op))
            ahead.remove(op)


def load_early(loop: kir.ForOp) -> None:
    """Start the loads of rows and columns that follow it, such as of a bias, before the wait for its last products."""
    block, last_wait, late = loop.parent, loop.next_op, set[SSAValue](loop.results)
    assert block is not None and last_wait is not None
    for op in list(block.ops)[list(block.ops).index(last_wait) : -1]:
        is_steady = isinstance(op, tile.LoadOp) and not kir.is_written(op.base)
        if (_is_scalar(op) or (is_steady and is_line(op.results[0]))) and late.isdisjoint(op.operands):
            Builder.before(last_wait).insert(block.detach_op(op))
        else:
            late.update(op.results)

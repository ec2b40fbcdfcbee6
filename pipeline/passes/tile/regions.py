"""Where ops stand in a nest of regions, and copies of them."""

from collections.abc import Iterable, Iterator

from xdsl.ir import Attribute, Block, Operation, SSAValue

from ...dialects import kir, tile
from ..base import walk

Mapping = dict[SSAValue, SSAValue]


def around(op: Operation) -> Iterator[Operation]:
    """The branches and loops that hold it, innermost first."""
    while (parent := op.parent_op()) is not None and not isinstance(parent, kir.KernelOp):
        yield (op := parent)


def is_in_loop(op: Operation) -> bool:
    return any(isinstance(parent, kir.LoopOp) for parent in around(op))


def block_of(value: SSAValue) -> Block:
    block = value.owner if isinstance(value.owner, Block) else value.owner.parent
    assert block is not None
    return block


def within(block: Block, op: Operation) -> Operation:
    """The op of a block that is `op`, or holds it."""
    return next(one for one in (op, *around(op)) if one.parent is block)


def inputs_of(op: Operation) -> list[SSAValue]:
    """Its operands, and those of the ops inside it."""
    return [value for one in (op, *walk(op)) for value in one.operands]


def users_of(value: SSAValue) -> list[Operation]:
    return [use.operation for use in value.uses]


def copy(b: kir.Builder, ops: Iterable[Operation], mapping: Mapping) -> list[Operation]:
    """Builds them again, on what the mapping has for their operands, and adds their results to it."""
    return [b.insert(op.clone(mapping)) for op in ops]


def take_all(kernel: kir.KernelOp) -> list[Operation]:
    """Detach its code, to be put inside something. What it declares stays."""
    declarations = kir.RequireOp, kir.RemarkOp, tile.RingOp, kir.YieldOp
    return [kernel.body.detach_op(op) for op in list(kernel.body.ops) if not isinstance(op, declarations)]


def step(
    b: kir.Builder, kind: type[tile.StepOp], operands: kir.Values, gives: Attribute | None, *details: int | str
) -> tile.StepOp:
    return b.create(kind, operands, [gives] if gives else [], {"attribute": kir.DetailsAttr(details)})


def wait(b: kir.Builder, futures: kir.Values, pending: int) -> kir.Values:
    types = [future.type for future in futures]
    return b.create(tile.WaitOp, futures, types, {"attribute": kir.DetailsAttr((pending,))}).results


def counted_loop(op: Operation | None) -> kir.ForOp | None:
    """The op, if it is a loop that counts up by a small constant to its end."""
    if isinstance(op, kir.ForOp) and not op.breaks and kir.dtype_of(op.counter).bits >= 32:
        return op if 0 < (kir.constant_of(op.bounds[2]) or 0) < 1 << 24 else None
    return None


def has_more(b: kir.Builder, loop: kir.ForOp, counter: SSAValue, rounds: int) -> SSAValue:
    """Whether a counted loop that has a round at `counter` has one so many later. Unsigned, it cannot overflow."""
    left = b.cast(b.scalar("sub", loop.bounds[1], counter), kir.dtype_of(counter).unsigned)
    return b.scalar("lt", b.cast(b.scalar("mul", loop.bounds[2], rounds), kir.dtype_of(left)), left)


def second_round(b: kir.Builder, loop: kir.ForOp) -> SSAValue:
    """The counter after its first, or its end if it has only one round."""
    start, stop, stride = loop.bounds
    return b.scalar("select", has_more(b, loop, start, 1), b.scalar("add", start, stride), stop)

"""Which barriers must order global memory. Shader languages have one for shared memory alone, which costs less."""

from collections import defaultdict

from xdsl.ir import Block, Operation, SSAValue

from ..dialects import kir


def ordering_global_memory(kernel: kir.KernelOp) -> set[Operation]:
    """The barriers that may come between two accesses of one tensor, if it may be written at all."""
    tensors = [one for one in kernel.body.args if not kernel.name_of(one).startswith("$")]
    # An atomic that acquires or releases orders the other tensors too, so then they all count as one.
    are_one = any(isinstance(op, kir.AtomicOp) and op.mode.order != "relaxed" for op in kernel.walk())
    groups = {one: None if are_one else one for one in tensors if are_one or _may_be_written(one)}
    # All that is in one loop may come both before and after the rest of it, and so has one place.
    barriers: dict[Operation, int] = {}
    places: dict[SSAValue | None, list[int]] = defaultdict(list)

    def visit(block: Block, place: int, step: int) -> int:
        for op in block.ops:
            place += step
            if isinstance(op, kir.BarrierOp):
                barriers[op] = place
            elif not isinstance(op, kir.StartOp):
                for tensor in filter(groups.__contains__, op.operands):
                    places[groups[tensor]].append(place)
            for region in op.regions:
                place = visit(region.block, place, 0 if isinstance(op, kir.WhileOp) else step)
        return place

    visit(kernel.body, 0, 1)
    return {op for op, place in barriers.items() if any(seen[0] <= place <= seen[-1] for seen in places.values())}


def _may_be_written(tensor: SSAValue) -> bool:
    users = (use.operation for use in tensor.uses)
    return any(op.writes if isinstance(op, kir.MemoryOp) else not isinstance(op, kir.StartOp) for op in users)

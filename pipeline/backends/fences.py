"""Which barriers must order global memory. Shader languages have one for shared memory alone, which costs less."""

from collections import defaultdict

from xdsl.ir import Block, Operation, SSAValue

from ..dialects import kir


def ordering_global_memory(kernel: kir.KernelOp) -> set[Operation]:
    """The barriers that may come between two accesses of one tensor, if it is written at all."""
    # All that is in one loop may come both before and after the rest of it, and so has one place.
    barriers: dict[Operation, int] = {}
    places: dict[SSAValue, list[int]] = defaultdict(list)

    def visit(block: Block, place: int, step: int) -> int:
        for op in block.ops:
            place += step
            if isinstance(op, kir.BarrierOp):
                barriers[op] = place
            elif isinstance(op, kir.AccessOp) and op.memory.space == "global":
                places[op.base].append(place)
            for region in op.regions:
                place = visit(region.block, place, 0 if isinstance(op, kir.WhileOp) else step)
        return place

    visit(kernel.body, 0, 1)
    tensors = [one for one in places if kir.is_written(one) and not kernel.name_of(one).startswith("$")]
    return {op for op, place in barriers.items() if any(places[one][0] <= place <= places[one][-1] for one in tensors)}

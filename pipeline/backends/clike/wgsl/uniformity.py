"""Finds the barriers that a browser would refuse.

WGSL takes for uniform only what is made of parameters, the block's number and read-only memory. Ruda has proved more:
every branch round a barrier goes one way in the whole block. One thread can so tell that way to the others.
"""

from xdsl.ir import Block, Operation, SSAValue

from ....dialects import kir


def doubted_branches(kernel: kir.KernelOp) -> set[Operation]:
    """The `kir.if`s and `kir.condition`s that steer a barrier by a value that WGSL does not take for uniform."""
    meeting: set[Operation] = set()
    for op in kernel.walk():
        around = op.parent_op() if isinstance(op, kir.BarrierOp) else None
        while around is not None and around not in meeting:
            meeting.add(around)
            around = around.parent_op()
    varying: set[SSAValue] = set()
    known = -1
    while meeting and known < (known := len(varying)):
        _spread(kernel.body, varying)
    tests = [op.exit if isinstance(op, kir.WhileOp) else op for op in meeting if isinstance(op, kir.IfOp | kir.WhileOp)]
    return {op for op in tests if op.operands[0] in varying}


def _spread(block: Block, varying: set[SSAValue]) -> None:
    for op in block.ops:
        for region in op.regions:
            _spread(region.block, varying)
        if isinstance(op, kir.IfOp):
            sides = [kir.terminator(side).operands for side in (op.then, op.otherwise)]
            flows = [(result, (op.condition, *values)) for result, *values in zip(op.results, *sides, strict=True)]
        elif isinstance(op, kir.WhileOp):
            stay, *leaving = op.exit.operands
            flows = [(one, (stay, *values)) for one, *values in zip(op.carried, op.initial, op.following, strict=True)]
            flows += [(result, (stay, value)) for result, value in zip(op.results, leaving, strict=True)]
        else:
            flows = [(result, tuple(op.operands)) for result in op.results]
            if _is_source(op):
                varying.update(op.results)
        varying.update([result for result, sources in flows if not varying.isdisjoint(sources)])


def _is_source(op: Operation) -> bool:
    if isinstance(op, kir.AccessOp):
        return op.memory.space != "global" or is_changed(op.base)
    return isinstance(op, kir.WarpOp) or (isinstance(op, kir.IndexOp) and op.level == "thread")


def is_changed(buffer: SSAValue) -> bool:
    """It is bound for writing, which even an atomic load needs."""
    return any(isinstance(use.operation, kir.StoreOp | kir.AtomicOp) for use in buffer.uses)

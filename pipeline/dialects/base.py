"""What all of Ruda's ops derive from."""

import itertools
from abc import ABCMeta
from collections.abc import Iterator

from xdsl.ir import IRNode, Operation
from xdsl.irdl import IRDLOperation


def walk(root: Operation) -> Iterator[Operation]:
    """Every op inside `root`, in order. Unlike xDSL's walk, its cost does not grow with the depth of nesting."""
    pending = [block.first_op for region in reversed(root.regions) for block in reversed(region.blocks)]
    while pending:
        if (op := pending.pop()) is not None:
            pending.append(op.next_op)
            if op.regions:
                pending += [block.first_op for region in reversed(op.regions) for block in reversed(region.blocks)]
            yield op


class _Concrete(ABCMeta):
    """Passes ask `isinstance` of every op, and ABCMeta's, which looks for virtual subclasses, is far slower."""

    __instancecheck__ = type.__instancecheck__


class Op(IRDLOperation, metaclass=_Concrete):
    """No class may be registered as a virtual subclass of one, and no property may have a default."""

    # These spare each op a call of Python's.
    __hash__ = object.__hash__

    def __post_init__(self) -> None:
        pass

    def is_ancestor(self, op: IRNode) -> bool:
        """xDSL asks this of each op that it inserts, and would climb to the top every time."""
        return super().is_ancestor(op) if self.regions else op is self

    def walk(self, *, reverse: bool = False, region_first: bool = False) -> Iterator[Operation]:
        if reverse or region_first:
            return super().walk(reverse=reverse, region_first=region_first)
        return itertools.chain([self], walk(self))

"""Where each pointer may point, and what its offset is known to be a multiple of."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.ir import Operation, SSAValue

from ...dialects import kir, mir, ptr

NOTHING = 0
"""The tag of null, and of other constant addresses. Memory is numbered from 1."""

WIDEST = 8
"""No access is larger, so no greater unit is of use."""


@dataclass(frozen=True)
class Origin:
    tags: frozenset[int] = frozenset()
    unit: int = WIDEST
    """Its offset is kept as a count of this many bytes."""
    is_decoded: bool = False
    """It may have been made from an address, so that only its address tells what it equals."""

    def __or__(self, other: "Origin") -> "Origin":
        return Origin(self.tags | other.tags, min(self.unit, other.unit), self.is_decoded or other.is_decoded)

    @property
    def targets(self) -> list[int]:
        return sorted(self.tags - {NOTHING})


def factor(value: SSAValue) -> int:
    """A power of two, up to WIDEST, that plainly divides an integer."""
    if (number := kir.constant_of(value)) is not None:
        return math.gcd(int(number), WIDEST)
    if op := kir.defined_by(value, "shl"):
        return min(factor(op.operands[0]) << int(kir.constant_of(op.operands[1]) or 0) % 32, WIDEST)
    if op := kir.defined_by(value, "mul"):
        return min(math.prod(map(factor, op.operands)), WIDEST)
    if op := kir.defined_by(value, "and"):
        return max(map(factor, op.operands))
    if op := kir.defined_by(value, "select"):
        return min(map(factor, op.operands[1:]))
    return 1


class Origins:
    """The same wherever a pointer is used, and for all that one slot ever holds."""

    def __init__(self, ops: Sequence[Operation]) -> None:
        starts = [op for op in ops if isinstance(op, ptr.ToOp)]
        self.tags = {memory: tag for tag, memory in enumerate(dict.fromkeys(op.operands[0] for op in starts), 1)}
        self.writable = {self.tags[op.operands[0]] for op in starts if not op.details}
        self.exposed: frozenset[int] = frozenset()
        """The memory whose address the kernel takes, and so may turn back into a pointer."""
        self._known: dict[SSAValue, Origin] = {}
        before = None
        while before != (before := (dict(self._known), self.exposed)):
            for op in ops:
                self._visit(op)

    def __getitem__(self, pointer: SSAValue) -> Origin:
        return self._known.get(pointer, Origin())

    def _visit(self, op: Operation) -> None:
        if isinstance(op, mir.SetOp) and ptr.is_pointer(op.value):
            self._known[op.slot] = self[op.slot] | self[op.value]
        elif isinstance(op, ptr.AddressOp | ptr.StoreOp) and (isinstance(op, ptr.StoreOp) or op.results[0].first_use):
            self.exposed |= self[op.operands[-1]].tags
        elif op.results and ptr.is_pointer(op.results[0]):
            self._known[op.results[0]] = self._made_by(op)

    def _made_by(self, op: Operation) -> Origin:
        first, last = op.operands[0], op.operands[-1]
        if isinstance(op, ptr.ToOp):
            memory = kir.memory_of(first)
            return Origin(frozenset([self.tags[first]]), memory.dtype.size if memory.space == "global" else WIDEST)
        if isinstance(op, ptr.AddOp):
            return self[first] | Origin(unit=math.gcd(op.number * factor(last), WIDEST))
        if isinstance(op, ptr.SelectOp):
            return self[op.operands[1]] | self[last]
        if isinstance(op, ptr.FromOp) and kir.constant_of(first) is not None:
            return Origin(frozenset([NOTHING]), factor(first))
        if isinstance(op, ptr.FromOp | ptr.LoadOp):
            return Origin(self.exposed | {NOTHING}, 1, is_decoded=True)
        return self[first]

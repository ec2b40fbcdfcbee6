"""What a later compiler may find a value to be, once it has unrolled loops, settled branches and forwarded stores."""

from collections.abc import Callable, Sequence
from functools import cache

from xdsl.ir import BlockArgument, OpResult, SSAValue

from ...dialects import kir
from .dependence import affected

Test = Callable[[SSAValue], object]


@cache
def made_by(*rows: str) -> Test:
    return lambda value: kir.defined_by(value, *rows)


@cache
def equal_to(number: int) -> Test:
    """In 64 bits, whatever the sign."""
    return lambda value: isinstance(found := kir.constant_of(value), int) and (found - number) % 2**64 == 0


class Copies:
    """Of the operands of `ops`. An op whose row is in `through` counts as a copy of each of its operands."""

    def __init__(self, ops: Sequence[kir.ScalarOp], through: Sequence[str] = ()) -> None:
        self._operands = [value for op in ops for value in op.operands]
        self._through = through
        self._found: dict[Test, set[SSAValue]] = {}

    def may_be(self, value: SSAValue, test: Test) -> bool:
        """Whether it may be a value that passes. Each new test searches the kernel, so make none in a loop."""
        if test not in self._found:
            self._found[test] = affected(self._operands, test, self._originals)
        return value in self._found[test]

    def _originals(self, value: SSAValue) -> Sequence[SSAValue]:
        if isinstance(value.type, kir.MemoryType):
            return [use.operation.values[0] for use in value.uses if isinstance(use.operation, kir.StoreOp)]
        if isinstance(value, BlockArgument):
            loop = value.block.parent_op()
            return [loop.initial[value.index], loop.following[value.index]] if isinstance(loop, kir.WhileOp) else []
        assert isinstance(value, OpResult)
        match op := value.op:
            case kir.IfOp():
                return [kir.terminator(side).operands[value.index] for side in (op.then, op.otherwise)]
            case kir.WhileOp():
                return [op.exit.operands[1 + value.index]]
            case kir.LoadOp():
                return [op.base]
            case kir.PickOp() | kir.PackOp():
                return op.operands
        return op.operands if kir.defined_by(value, *self._through) else []

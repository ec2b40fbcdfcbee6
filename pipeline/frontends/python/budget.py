"""Counts the front end's work and the code that it makes, so that no kernel can keep it busy for long."""

from xdsl.dialects.builtin import LocationAttr
from xdsl.ir import Block

from ...core import limits
from ...core.errors import CompileError, too_many_operations
from ...dialects import kir
from ...dialects.kir.builder import OpT


class Budget(kir.Builder):
    """The builder of a kernel's code."""

    def __init__(self, block: Block, location: LocationAttr) -> None:
        super().__init__(block, location)
        self.steps = 0
        """Each takes about as long as evaluating one node of the syntax tree."""
        self.ops = 0
        """Those that are kept. Code that is discarded counts as steps."""

    def spend(self, steps: int) -> None:
        self.steps += steps
        if self.steps > limits.STEPS:
            raise CompileError(
                f"unrolling, inlining and compile-time arithmetic pass the limit of {limits.STEPS:,} steps here",
                remedy="Loop over a plain range, make fewer calls, or work the value out on the host.",
            )

    def insert(self, op: OpT) -> OpT:
        self.ops += 1
        if self.ops > limits.OPERATIONS:
            raise too_many_operations()
        return super().insert(op)

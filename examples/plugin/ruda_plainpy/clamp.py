"""Make one op of a maximum that only a minimum uses.

Needs structured kir. Leaves no such pair.

    min (max %x, %low), %high   ->   plainpy.clamp %x, %low, %high
"""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass
from xdsl.rewriter import Rewriter

from .dialect import ClampOp


@dataclass(frozen=True)
class FuseClamp(ModulePass):
    name = "fuse-clamp"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for outer in [one for one in op.walk() if one.name == "kir.min"]:
            for raised, high in (outer.operands, outer.operands[::-1]):
                inner = raised.owner
                if isinstance(inner, Operation) and inner.name == "kir.max" and raised.has_one_use():
                    Rewriter.replace_op(outer, ClampOp(operands=[*inner.operands, high], result_types=[high.type]))
                    Rewriter.erase_op(inner)
                    break

"""The one op that this back end has and Kernel IR has not."""

from typing import ClassVar

from xdsl.ir import Dialect
from xdsl.irdl import AnyAttr, IRDLOperation, VarConstraint, irdl_op_definition, operand_def, result_def


@irdl_op_definition
class ClampOp(IRDLOperation):
    """`plainpy.clamp %x, %low, %high : i32` is `min(max(x, low), high)`."""

    name = "plainpy.clamp"
    T: ClassVar = VarConstraint("T", AnyAttr())

    value = operand_def(T)
    low = operand_def(T)
    high = operand_def(T)
    result = result_def(T)

    assembly_format = "$value `,` $low `,` $high attr-dict `:` type($result)"


PLAINPY = Dialect("plainpy", [ClampOp])

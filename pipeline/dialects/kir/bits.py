"""Tell integers that are a narrow float's bits, on their way in or out, from those that are numbers."""

from xdsl.ir import SSAValue

from . import PackOp, PickOp, ScalarOp, dtype_of


def _converts_bits(op: object) -> bool:
    if not isinstance(op, ScalarOp) or op.row.name != "bitcast":
        return False
    return dtype_of(op.operands[0]).is_float != dtype_of(op.result).is_float


def _becomes_a_float(value: SSAValue) -> bool:
    users = dict.fromkeys(use.operation for use in value.uses)
    return all(_becomes_a_float(op.result) if isinstance(op, PickOp | PackOp) else _converts_bits(op) for op in users)


def resizes_a_floats_bits(op: ScalarOp) -> bool:
    """Such a cast needs no guard against a 16-bit negation, and is shorter if the device's compiler can see it."""
    source, to = dtype_of(op.operands[0]), dtype_of(op.result)
    if op.row.name != "cast" or not (source.is_integer and to.is_integer):
        return False
    return _converts_bits(op.operands[0].owner) if source.bits < to.bits else _becomes_a_float(op.result)

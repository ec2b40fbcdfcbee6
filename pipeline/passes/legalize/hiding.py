"""Hide a value from a device's compiler, by an xor with a zero that only the host knows."""

from xdsl.ir import Operation, SSAValue

from ...core import host
from ...core.dtypes import U32, U64
from ...dialects import kir


def hidden(b: kir.Builder, value: SSAValue, zero: SSAValue | None = None) -> SSAValue:
    dtype, lanes = kir.dtype_of(value), kir.lanes_of(value)
    bits = b.scalar("bitcast", value, to=dtype.unsigned) if dtype.is_float else value
    # A zero that was extended would show that the high half stays as it is.
    zero = zero or b.host(host.const(0), U64 if dtype.is_integer and dtype.bits == 64 else U32)
    nothing = b.cast(zero, kir.dtype_of(bits))
    bits = b.scalar("xor", bits, b.splat(nothing, lanes) if lanes else nothing)
    return b.scalar("bitcast", bits, to=dtype) if dtype.is_float else bits


def hide_operand(op: Operation, place: int, zero: SSAValue | None = None) -> None:
    op.operands[place] = hidden(kir.Builder.before(op), op.operands[place], zero)


def hide_result(op: kir.ScalarOp) -> None:
    assert op.parent
    uses = list(op.result.uses)
    result = hidden(kir.Builder(op.parent, op.location, op.next_op), op.result)
    for use in uses:
        use.operation.operands[use.index] = result

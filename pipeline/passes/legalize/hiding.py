"""Hide a value from a device's compiler, by an xor with a zero that only the host knows."""

from itertools import takewhile

from xdsl.ir import Operation, SSAValue

from ...core import host
from ...core.dtypes import U32, U64, DType
from ...dialects import kir

_MOST_ZEROS = 8
"""Of each width. Two xors with one zero can cancel, but each zero is a parameter."""


def hide_operand(op: Operation, place: int) -> None:
    op.operands[place] = _hidden(kir.Builder.before(op), op.operands[place])


def hide_result(op: kir.ScalarOp) -> None:
    assert op.parent
    uses = list(op.result.uses)
    result = _hidden(kir.Builder(op.parent, op.location, op.next_op), op.result)
    for use in uses:
        use.operation.operands[use.index] = result


def _hidden(b: kir.Builder, value: SSAValue) -> SSAValue:
    dtype, lanes = kir.dtype_of(value), kir.lanes_of(value)
    bits = b.scalar("bitcast", value, to=dtype.unsigned) if dtype.is_float else value
    # A zero that was extended would show that an integer's high half stays as it is.
    zero = b.cast(_next_zero(b, U64 if dtype.is_integer and dtype.bits == 64 else U32), kir.dtype_of(bits))
    bits = b.scalar("xor", bits, b.splat(zero, lanes) if lanes else zero)
    return b.scalar("bitcast", bits, to=dtype) if dtype.is_float else bits


def _next_zero(b: kir.Builder, dtype: DType) -> SSAValue:
    """They stand at the kernel's start, the one that was used last first."""
    kernel = b.block.parent_op()
    while not isinstance(kernel, kir.KernelOp):
        assert kernel
        kernel = kernel.parent_op()
    leading = takewhile(lambda op: isinstance(op, kir.HostOp) and op.expr == host.const(0), kernel.body.ops)
    zeros = [op for op in leading if kir.dtype_of(op.results[0]) is dtype]
    start = kir.Builder.at_start(kernel.body, kernel.location)
    if len(zeros) < _MOST_ZEROS:
        return start.host(host.const(0), dtype)
    zeros[-1].detach()
    return start.insert(zeros[-1]).results[0]

"""Hide a value from a device's compiler, by an xor with a zero that only the host knows."""

from collections.abc import Container, Iterable, Iterator
from itertools import takewhile

from xdsl.ir import Operation, SSAValue

from ...core import host
from ...core.dtypes import U32, U64, DType
from ...dialects import kir

_MOST_ZEROS = 8
"""Of each width. Two xors with one zero can cancel, but each zero is a parameter."""


def hide_operand(op: Operation, place: int) -> None:
    op.operands[place] = hidden(kir.Builder.before(op), op.operands[place], [op])


def hide_result(op: kir.ScalarOp) -> None:
    assert op.parent
    uses = list(op.result.uses)
    result = hidden(kir.Builder(op.parent, op.location, op.next_op), op.result, [use.operation for use in uses])
    for use in uses:
        use.operation.operands[use.index] = result


def is_hidden(value: SSAValue) -> bool:
    return _zero_in(value) is not None


def _zero_in(value: SSAValue) -> Operation | None:
    """The zero that hides it."""
    xor = kir.defined_by(_uncast(value), "xor")
    sources = [_uncast(operand).owner for operand in xor.operands] if xor else []
    return next((op for op in sources if isinstance(op, Operation) and _is_zero(op)), None)


def _zeros_after(users: Iterable[Operation]) -> Iterator[Operation | None]:
    """Those with which these ops hide their operand, or with which their casts of it are hidden."""
    pending = [op for op in users if isinstance(op, kir.ScalarOp)]
    while pending:
        if (op := pending.pop()).row.name in ("cast", "bitcast"):
            pending += [use.operation for use in op.result.uses if isinstance(use.operation, kir.ScalarOp)]
        else:
            yield _zero_in(op.result)


def _uncast(value: SSAValue) -> SSAValue:
    while op := kir.defined_by(value, "cast", "bitcast"):
        value = op.operands[0]
    return value


def _is_zero(op: Operation) -> bool:
    return isinstance(op, kir.HostOp) and op.expr == host.const(0)


def hidden(b: kir.Builder, value: SSAValue, users: Iterable[Operation] = ()) -> SSAValue:
    dtype, lanes = kir.dtype_of(value), kir.lanes_of(value)
    bits = b.scalar("bitcast", value, to=dtype.unsigned) if dtype.is_float else value
    # A zero that was extended would show that an integer's high half stays as it is.
    width = U64 if dtype.is_integer and dtype.bits == 64 else U32
    zero = b.cast(_next_zero(b, width, {_zero_in(value), *_zeros_after(users)}), kir.dtype_of(bits))
    bits = b.scalar("xor", bits, b.spread(zero, lanes))
    return b.scalar("bitcast", bits, to=dtype) if dtype.is_float else bits


def _next_zero(b: kir.Builder, dtype: DType, taken: Container[Operation | None]) -> SSAValue:
    """They stand at the kernel's start, the one that was used last first. Those `taken` would cancel."""
    kernel = b.block.parent_op()
    while not isinstance(kernel, kir.KernelOp):
        assert kernel
        kernel = kernel.parent_op()
    zeros = [op for op in takewhile(_is_zero, kernel.body.ops) if kir.dtype_of(op.results[0]) is dtype]
    free, start = [op for op in zeros if op not in taken], kir.Builder.at_start(kernel.body, kernel.location)
    if len(zeros) < _MOST_ZEROS or not free:
        return start.host(host.const(0), dtype)
    free[-1].detach()
    return start.insert(free[-1]).results[0]

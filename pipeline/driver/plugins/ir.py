"""Kernel IR as plug-ins read and write it: by its text and by plain data, so that its classes stay Ruda's own."""

from collections.abc import Mapping
from typing import Any

from xdsl.ir import Operation, SSAValue
from xdsl.parser import Parser
from xdsl.utils.exceptions import DiagnosticException, ParseError
from xdsl.utils.mlir_lexer import MLIRTokenKind

from ...backends.symbols import entry_name
from ...core.dtypes import DType
from ...dialects import kir
from ...dialects.locations import frames_of
from .supervision import context


def dtype_of(value: SSAValue) -> DType:
    return kir.memory_of(value).dtype if isinstance(value.type, kir.MemoryType) else kir.dtype_of(value)


def details(op: Operation) -> dict[str, Any]:
    return {"at": [(frame.file, frame.line) for frame in frames_of(op)], **_properties(op)}


def _properties(op: Operation) -> dict[str, Any]:
    match op:
        case kir.KernelOp():
            scalars = [host.result for host in kir.host_ops(op)]
            described = {"entry": entry_name(op), "bindings": dict(op.arguments), "scalars": scalars}
            return described | {"block": op.launch.block, "fast_math": op.launch.fast_math}
        case kir.ConstOp():
            return {"value": op.number.data}
        case kir.IndexOp():
            return {"level": op.level, "axis": op.axis}
        case kir.AllocOp():
            memory, contents, offset = kir.memory_of(op.result), op.contents, op.offset
            placed = {"contents": contents and contents.data, "offset": offset.data if offset is not None else None}
            return {"space": memory.space, "shape": memory.shape, **placed}
        case kir.AccessOp():
            ordered = {"kind": op.mode.atomic, "order": op.mode.order} if op.mode.atomic else {}
            return {"memory": op.base, "indices": [*op.indices], "values": [*op.values], "mask": op.mask, **ordered}
        case kir.WarpOp():
            return {"kind": op.kind}
    return {}


def build(text: str, before: Operation, values: Mapping[str, SSAValue]) -> tuple[SSAValue, ...]:
    ops: list[Operation] = []
    try:
        parser = Parser(context(), text)
        parser.ssa_values |= {name: (value,) for name, value in values.items()}
        while parser._current_token.kind is not MLIRTokenKind.EOF:
            ops.append(parser.parse_operation())
    except (ParseError, DiagnosticException) as error:
        raise ValueError(f"cannot build {text!r}: {getattr(error, 'msg', error)}") from None
    if parser.forward_ssa_references:
        raise ValueError(f"cannot build {text!r}: nothing is given for %{min(parser.forward_ssa_references)}")
    for op in ops:
        for inner in op.walk():
            inner.location = before.location
    kir.Builder.before(before).block.insert_ops_before(ops, before)
    return tuple(ops[-1].results) if ops else ()

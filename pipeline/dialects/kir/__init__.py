"""Kernel IR: SSA with single-exit `if`, `for` and `while`, the same for every target until it is legalized.

A *legal* kernel has a block shape, buffers in place of tensors with every `kir.alloc` at its top level, `kir.while` as
its only loop, no checks, prints or assumed conditions, and only the operations that its target spells. Floats of under
32 bits are there only moved, selected and converted.
"""

from xdsl.ir import Dialect

from .attributes import Details, DetailsAttr, ExprAttr, Launch, LaunchAttr, MessageAttr, NumberAttr
from .builder import Builder, BuilderOps, Values, add_operands, add_result, replace, set_results
from .calls import Callee, CalleeAttr, CallOp, LendOp
from .control import ConditionOp, ForOp, IfOp, LoopOp, WhileOp, YieldOp, terminator
from .kernel import EntryOp, KernelOp, is_written, kernels
from .memory import AccessOp, AllocOp, AtomicOp, LoadOp, MemoryOp, Mode, ModeAttr, StartOp, StoreOp
from .parameters import arena_bytes, host_ops, map_ops, parameters
from .reports import CheckOp, PrintOp, RemarkOp, ReportOp, RequireOp, SiteOp
from .threads import BarrierOp, WarpOp
from .types import (
    BufferType,
    Memory,
    MemoryType,
    TensorType,
    TileType,
    Tiling,
    dtype_of,
    is_tile,
    lanes_of,
    memory_of,
    number_dtype,
    shape_of,
    tiling_of,
    value_type,
)
from .values import (
    SCALAR_OPS,
    AssumedOp,
    ConstOp,
    DetailedOp,
    HostOp,
    IndexOp,
    ScalarOp,
    ValueOp,
    constant_of,
    defined_by,
)
from .vectors import ExtractOp, LanesOp, MaskBitsOp, PackOp, PickOp, RepackOp

KIR = Dialect(
    "kir",
    [
        *(KernelOp, ConstOp, HostOp, AssumedOp, IndexOp, PackOp, ExtractOp, MaskBitsOp, LanesOp, PickOp, RepackOp),
        *SCALAR_OPS.values(),
        *(AllocOp, StartOp, LoadOp, StoreOp, AtomicOp, BarrierOp, WarpOp, LendOp, CallOp),
        *(CheckOp, PrintOp, SiteOp, RemarkOp, RequireOp),
        *(IfOp, ForOp, WhileOp, ConditionOp, YieldOp),
    ],
    [
        TensorType,
        BufferType,
        TileType,
        NumberAttr,
        DetailsAttr,
        ExprAttr,
        MessageAttr,
        LaunchAttr,
        ModeAttr,
        CalleeAttr,
    ],
)

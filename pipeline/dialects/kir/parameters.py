"""The calling convention of a legal kernel, which its emitter and its launcher must agree on."""

from typing import TYPE_CHECKING

from ...core.artifact import MAP_ALIGNMENT, MAP_BYTES, Binding, Parameters, Scalar, TensorMap
from .kernel import KernelOp
from .memory import AllocOp
from .types import dtype_of, memory_of
from .values import HostOp

if TYPE_CHECKING:
    from ..nv import TensorMapOp

POINTER_BYTES = 8


def host_ops(kernel: KernelOp) -> list[HostOp]:
    """The ops that stand for scalar parameters, in the parameters' order: widest first, so that none needs padding."""
    found = [op for op in kernel.walk() if isinstance(op, HostOp)]
    return sorted(found, key=lambda op: -dtype_of(op.result).size)


def map_ops(kernel: KernelOp) -> list["TensorMapOp"]:
    """The ops that stand for tensor maps, in the parameters' order."""
    # That dialect is built on this one.
    from ..nv import TensorMapOp

    return [op for op in kernel.walk() if isinstance(op, TensorMapOp)]


def arena_bytes(kernel: KernelOp) -> int:
    """The size of the arena, with which a block's shared memory begins."""
    from ..nv import ArenaOp

    ends = [0]
    for op in kernel.walk():
        if isinstance(op, ArenaOp):
            ends.append(op.numbers[0])
        elif isinstance(op, AllocOp) and op.offset is not None:
            memory = memory_of(op.result)
            ends.append(op.offset.data + memory.size * memory.dtype.size)
    return max(ends)


def parameters(kernel: KernelOp) -> Parameters:
    bindings = tuple(Binding(name, POINTER_BYTES * place) for place, name in enumerate(kernel.arguments))
    scalars, offset = [], POINTER_BYTES * len(bindings)
    for op in host_ops(kernel):
        scalars.append(Scalar(op.expr, dtype_of(op.result), offset))
        offset += scalars[-1].dtype.size
    maps = []
    for found in map_ops(kernel):
        offset += -offset % MAP_ALIGNMENT
        maps.append(TensorMap(found.tensor, found.axes, found.box, found.steps, found.swizzle, offset))
        offset += MAP_BYTES
    return Parameters(bindings, tuple(scalars), offset, tuple(maps))

"""Replace tensors by flat buffers, and an index for each axis by one offset.

Needs structured kir. Leaves only buffers, with every `kir.alloc` at the top of the kernel. A bool is a byte, and a
complex element is two floats. The index of the unit axis is the offset's last addend. Vectors of indices give
a vector of offsets, in 32 bits where those of the accesses that happen fit.

    load x[i, j]   ->   load x[i * stride(x, 0) + j]
"""

import math
from dataclasses import dataclass, replace

from xdsl.dialects.builtin import BytesAttr
from xdsl.ir import SSAValue
from xdsl.rewriter import Rewriter

from ...core import host
from ...core.dtypes import BOOL, I32, I64, U8
from ...core.errors import UnsupportedError
from ...core.specialization import ALIGNMENT
from ...core.targets import Target
from ...dialects import kir
from ...dialects.kir import Builder, Memory
from ...dialects.locations import frames_of
from ..base import TargetPass, find

_ON_BOOLS = {"add": "or", "max": "or", "min": "and"}
"""The atomics that keep a byte at 0 or 1."""


@dataclass(frozen=True)
class Linearize(TargetPass):
    name = "linearize"

    def run(self, kernel: kir.KernelOp) -> None:
        allocs = find(kernel, kir.AllocOp)
        check_sizes(kernel, self.target)
        for alloc in reversed(allocs):
            assert alloc.parent is not None
            alloc.parent.detach_op(alloc)
            Builder.at_start(kernel.body, alloc.location).insert(alloc)
            if alloc.contents is not None and not alloc.contents.data:
                alloc.contents = BytesAttr(bytes(kir.memory_of(alloc.result).dtype.size))
        for tensor in (*kernel.body.args, *(alloc.result for alloc in allocs)):
            if isinstance(tensor.type, kir.TensorType):
                _linearize(kernel, tensor)


def check_sizes(kernel: kir.KernelOp, target: Target) -> None:
    limits = {"shared": ("block", target.max_shared_bytes), "local": ("thread", target.max_local_bytes)}
    arena, room = kir.arena_bytes(kernel), target.max_arena_bytes or target.max_shared_bytes
    totals = {"shared": 0 if target.max_arena_bytes else arena, "local": 0}
    subject = f"{target.name} ({target.base_arch})"
    if arena > room:
        raise UnsupportedError(
            f"the kernel's tiles need {arena:,} bytes of shared memory, and {subject} has {room:,}",
            frames_of(kernel),
            "Use smaller tiles, or fewer stages.",
        )
    for alloc in find(kernel, kir.AllocOp):
        memory = kir.memory_of(alloc.result)
        if (space := memory.space) in limits and alloc.offset is None:
            owner, limit = limits[space]
            totals[space] += -totals[space] % ALIGNMENT + memory.size * memory.dtype.size
            if totals[space] > limit:
                raise UnsupportedError(
                    f"this array brings a {owner}'s {space} memory to {totals[space]:,} bytes, "
                    f"and {subject} has {limit:,}",
                    frames_of(alloc),
                    f"Make the {space} arrays smaller, or pass a tensor to work in.",
                )


def _buffer(memory: Memory) -> Memory:
    dtype = U8 if memory.dtype is BOOL else memory.dtype.part
    if memory.space == "global":
        return Memory(dtype, (None,), unit_axis=None if memory.unit_axis is None else 0)
    # No target has arrays of no elements.
    return Memory(dtype, (max(memory.size, 1) * (1 + memory.dtype.is_complex),), memory.space)


def _linearize(kernel: kir.KernelOp, tensor: SSAValue) -> None:
    memory = kir.memory_of(tensor)
    accesses = [use.operation for use in tensor.uses if isinstance(use.operation, kir.AccessOp)]
    parts = [(op, _offset(kernel, op), op.values, op.mask) for op in accesses]
    buffer = Rewriter.replace_value_with_new_type(tensor, kir.BufferType(_buffer(memory)))
    for op, offset, values, mask in parts:
        b, mode = Builder.before(op), replace(op.mode, imag=False) if op.mode.imag else op.mode
        if memory.dtype.is_complex and not op.mode.imag and isinstance(op, kir.LoadOp | kir.StoreOp):
            mode = replace(mode, align=memory.dtype.size)
        if memory.dtype is BOOL and not isinstance(op, kir.LendOp):
            mode = replace(mode, atomic=_ON_BOOLS.get(mode.atomic, mode.atomic))
            as_bytes, lanes = [b.cast(value, U8) for value in values], kir.lanes_of((*op.results, *values)[0])
            access = b.access(type(op), buffer, [offset], as_bytes, mask, mode, lanes)
            kir.replace(op, [b.scalar("ne", byte, 0) for byte in access.results])
        else:
            op.operands = [buffer, offset, *values, *([mask] if mask else [])]
            op.attribute = kir.ModeAttr(mode)


def _offset(kernel: kir.KernelOp, op: kir.AccessOp) -> SSAValue:
    b, memory = Builder.before(op), op.memory
    runs, lanes = kir.lanes_of(op.indices[0]) if op.indices else None, kir.lanes_of((*op.results, *op.values)[0])
    adjoin = not memory.dtype.is_complex and (memory.space != "global" or memory.unit_axis is not None)
    assert adjoin or (runs or 1) == (lanes or 1), "a run needs elements that lie side by side"
    # narrow-integers does as much for scalars.
    dtype, terms = I32 if runs and (kernel.launch.narrow or memory.space != "global") else I64, []
    for axis, index in sorted(enumerate(op.indices), key=lambda pair: pair[0] == memory.unit_axis):
        term = b.cast(index, dtype)
        if memory.space != "global":
            if (step := math.prod(memory.fixed_shape[axis + 1 :])) != 1:
                term = b.scalar("mul", term, step)
        elif axis != memory.unit_axis:
            stride = b.cast(b.host(host.stride(kernel.name_of(op.base), axis)), dtype)
            term = b.scalar("mul", term, b.spread(stride, runs))
        terms.append(term)
    offset = terms[0] if terms else b.const(0, I64)
    for term in terms[1:]:
        offset = b.scalar("add", offset, term)
    return b.scalar("add", b.scalar("mul", offset, 2), int(op.mode.imag)) if memory.dtype.is_complex else offset

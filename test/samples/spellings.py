"""Legal kernels that use what a target claims to spell."""

import functools

from xdsl.dialects.builtin import UnknownLoc
from xdsl.ir import Block, Region

from ruda.core import dtypes
from ruda.core.scalars import ROWS
from ruda.dialects import kir
from ruda.dialects.kir.memory import ATOMICS
from ruda.driver import table


def kernel_using(spellings, lanes=None):
    """A legal kernel that applies each spelling to loaded values, and stores the result."""
    kernel = kir.KernelOp.make("all", [], kir.Launch(1, (32, 1, 1), legal=True), Region(Block()), None)
    build, stored = kir.Builder(kernel.body, UnknownLoc()), (*dtypes.INTEGERS, *dtypes.FLOATS)
    buffers = {dtype: kernel.add_argument(dtype.name, kir.BufferType(kir.Memory(dtype, (None,)))) for dtype in stored}
    thread = build.index("thread", 0, dtypes.I32)

    @functools.cache
    def load(dtype, place, lanes=None):
        if dtype is dtypes.BOOL:
            return build.scalar("ne", load(dtypes.U8, place, lanes), 0)
        return build.access(kir.LoadOp, buffers[dtype], [build.scalar("add", thread, place)], lanes=lanes).results[0]

    for place, (name, operand, result) in enumerate(sorted(spellings, key=str)):
        family, _, kind = name.rpartition(".")
        if family == "atomic":
            values = build.atomic(kind, buffers[operand], [thread], *(load(operand, n) for n in range(ATOMICS[kind])))
        elif family == "warp":
            values = [build.warp(kind, load(operand, 0), *[thread] * ("shuffle" in kind))]
        else:
            types = [*ROWS[name].leading, *[operand] * ROWS[name].arity][: ROWS[name].arity]
            operands = [load(dtype, n, lanes) for n, dtype in enumerate(types)]
            values = [build.value(kir.SCALAR_OPS[name], operands, kir.value_type(result, lanes))]
        for value in values:
            kept = build.cast(value, dtypes.U8) if result is dtypes.BOOL else value
            build.store(buffers[kir.dtype_of(kept)], [build.const(4 * place, dtypes.I32)], kept)
    build.create(kir.YieldOp)
    return kernel


def emit(kernel, target):
    return table.backend(target.name).emit(kernel, target).text

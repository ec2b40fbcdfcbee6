"""Add the constants in a vector of offsets last, and in 64 bits, so that they become part of the instructions.

Needs buffers. A sum in 32 bits may wrap, so an assembler must work out each lane's address for itself. But in a narrow
launch an access that happens lies so far inside 32 bits that its offset, less a small constant, still fits.
Runs of several elements have few addresses, and stay as they are.

    load x[add %row, (add %column, <0, 128>)]   ->   load x[add (cast (add %row, %column) : i64), <0, 128>]
"""

from dataclasses import dataclass

import numpy as np
from xdsl.ir import SSAValue

from ...core.dtypes import I32, I64
from ...core.layouts import Table
from ...dialects import kir
from ..base import KernelPass, find

_SMALL = 1 << 20
_DEEPEST = 6


@dataclass(frozen=True)
class SplitOffsets(KernelPass):
    name = "split-offsets"

    def run(self, kernel: kir.KernelOp) -> None:
        if not kernel.launch.narrow:
            return
        for op in find(kernel, kir.AccessOp):
            offset, b = op.indices[0], kir.Builder.before(op)
            is_single = (kir.lanes_of(offset) or 0) == kir.lanes_of((*op.results, *op.values)[0])
            if op.memory.space != "global" or not is_single or kir.dtype_of(offset) is not I32:
                continue
            rest, constants = _split(b, offset, _DEEPEST)
            if constants.any() and abs(constants).max() < _SMALL:
                op.operands[1] = b.scalar("add", b.cast(rest, I64), b.numbered(constants, I64))


def _split(b: kir.Builder, value: SSAValue, depth: int) -> tuple[SSAValue, Table]:
    """As a sum, of which the second part is each lane's constant."""
    lanes, op = kir.lanes_of(value) or 1, value.owner
    if isinstance(op, kir.LanesOp):
        return b.const(0, I32, lanes), np.array(op.numbers)
    if (number := kir.constant_of(value)) is not None:
        return b.const(0, I32, lanes), np.full(lanes, int(number))
    if depth and (total := kir.defined_by(value, "add")):
        (first, some), (second, more) = (_split(b, part, depth - 1) for part in total.operands)
        return b.scalar("add", first, second), some + more
    return value, np.zeros(lanes, int)

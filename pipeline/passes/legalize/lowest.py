"""Count each tensor's offsets from its lowest address, for targets on which an offset cannot be negative.

Needs tensors, and no tiles. Leaves indices that `linearize` turns into offsets from the element that lies first in
memory. That is the first element itself unless a stride is negative.

    load x[i]   ->   load x[i - (shape(x, 0) - 1 if stride(x, 0) < 0 else 0)]
"""

from dataclasses import dataclass

from ...core import host
from ...core.dtypes import I32, I64
from ...dialects import kir
from ..base import KernelPass, find


@dataclass(frozen=True)
class CountFromLowest(KernelPass):
    name = "count-from-lowest"

    def run(self, kernel: kir.KernelOp) -> None:
        for op in find(kernel, kir.AccessOp):
            if not isinstance(op.base.type, kir.TensorType) or op.memory.space != "global":
                continue
            b, name = kir.Builder.before(op), kernel.name_of(op.base)
            for axis, index in enumerate(op.indices):
                if axis != op.memory.unit_axis:
                    descends = host.exact("min", host.exact("max", host.exact("sub", 0, host.stride(name, axis)), 0), 1)
                    last = host.exact("mul", descends, host.exact("sub", host.shape(name, axis), 1))
                    lowest = b.cast(b.host(last, I32 if kernel.launch.narrow else I64), kir.dtype_of(index))
                    op.operands[1 + axis] = b.scalar("sub", index, b.spread(lowest, kir.lanes_of(index)))

"""Ask of each launch what would let its tiles move, and its scales fold, faster.

Needs structured kir. Leaves a `kir.assumed` for each question. Nothing uses them, but the variant for the launches
that meet one has it in its contract, where the tile passes look. A launch that is not aligned as a whole is asked
about each tensor.

    tile.load x[..] : 128x64xbf16   ->   assumed eq(mod(shape(x, 1), 8), 0);  tile.load x[..]
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial, reduce

from xdsl.ir import SSAValue

from ...core import host
from ...core.dtypes import BOOL
from ...core.host import Expr
from ...dialects import kir, tile
from ..base import TargetPass, contains, find
from .pairs import pairing_conditions
from .scales import scale_conditions
from .windows import Windows, aligned_rows, mappable, multiple_of, widest_run


@dataclass(frozen=True)
class AskAlignment(TargetPass):
    name = "ask-alignment"

    def run(self, kernel: kir.KernelOp) -> None:
        windows, maps = Windows(kernel), "wgmma" in self.target.features and contains(kernel, tile.MmaOp)
        # The conditions of one question stand or fall together, so each is one reason that a remark can give.
        questions = [scale_conditions(kernel), pairing_conditions(kernel) if maps else []]
        for op in find(kernel, tile.WindowOp):
            memory, run = op.memory, widest_run(op.memory)
            if memory.unit_axis is None or memory.space != "global" or run == 1:
                continue
            name, length = kernel.name_of(op.base), op.shape[memory.unit_axis]
            # One tensor that is out of line then costs the others nothing.
            questions.append(aligned_rows(name, memory) if length % 2 == 0 and not kernel.launch.aligned else [])
            if length % run == 0:
                first, _, low, high = op.spans[memory.unit_axis]
                questions += [[multiple_of(e, run) for e in _addends(end, run, windows)] for end in (first, low, high)]
                questions.append(mappable(name, memory) if maps else [])
        b = kir.Builder.before(kir.terminator(kernel.body))
        for expr in dict.fromkeys(reduce(partial(host.exact, "and"), question) for question in questions if question):
            b.value(kir.AssumedOp, (), kir.value_type(BOOL), attribute=kir.ExprAttr(expr))


def _addends(value: SSAValue, run: int, windows: Windows, depth: int = 6) -> Iterator[Expr]:
    """The launch's numbers that keep a sum from being known for a multiple."""
    if windows.divisor(value) % run == 0 or not depth:
        return
    if isinstance(value.owner, kir.HostOp):
        yield value.owner.expr
    elif op := kir.defined_by(value, "add", "sub", "min", "max", "mul"):
        for operand in op.operands:
            yield from _addends(operand, run, windows, depth - 1)

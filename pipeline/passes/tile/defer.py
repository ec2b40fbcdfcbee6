"""Send each program's result during the first rounds of the next program's products.

Needs its products overlapped. All processors end a program at about the same time, so their stores would queue for the
cache with the tensor cores idle. Instead the result waits in registers, and groups of warps take turns to send a box
of it in a round. Arithmetic stays where it is, since among the products it costs more than it hides.

    for %turn { %s = for %k { product };  send %s }
        ->   for %turn (%held) { %s = for %k { product;  if %due { send %held } };  if %is_last { send %s } }
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial

from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import Rewriter

from ...core.dtypes import I32, U32
from ...core.layouts import Layout, offsets
from ...dialects import kir, tile
from ...dialects.kir import Builder, Tiling, dtype_of, is_tile, terminator, tiling_of
from ..analysis.dependence import sources
from ..base import KernelPass, contains, find, walk
from ..prune import prune
from .atoms import GROUP
from .digits import layout_of, resized
from .regions import copy, counted_loop, has_more
from .space import box_axes
from .specialise import registers_of, warp_number

_OTHER_REGISTERS = 40
"""What a thread needs beside its sums and the boxes that wait."""


@dataclass(frozen=True)
class DeferStores(KernelPass):
    name = "defer-stores"

    def run(self, kernel: kir.KernelOp) -> None:
        sends, products = find(kernel, tile.SendOp), find(kernel, tile.ProductOp)
        # A thread that fails a check may leave its loops, and would take the last program's result with it.
        if not sends or not products or contains(kernel, kir.CheckOp):
            return
        send, loop = sends[-1], counted_loop(products[-1].parent_op())
        programs, box = send.parent_op(), _box_of(send)
        if (
            loop
            and box
            and _is_computed(send.value)
            and isinstance(programs, kir.ForOp)
            and _only_multiplies(loop, programs)
        ):
            sums = sum(layout_of(tiling_of(value)).count for value in loop.carried if is_tile(value))
            room = 4 * (registers_of(kernel) - sums - _OTHER_REGISTERS)
            if (most := room // (layout_of(box).count * send.memory.dtype.size)) > 0:
                _Deferral(send, box, programs).apply(loop, most, kernel.launch.warps // GROUP)
                prune(kernel)


def _is_computed(value: SSAValue) -> bool:
    """To keep the sums themselves, LLVM copies them before their wait, and NVIDIA's assembler then serialises them."""
    op = value.owner
    if isinstance(op, kir.ScalarOp):
        is_renamed = op.row.name == "bitcast" or (op.row.name == "cast" and dtype_of(value) in (I32, U32))
        return not is_renamed or _is_computed(op.operands[0])
    return isinstance(op, Operation) and not isinstance(op, tile.WaitOp) and any(map(_is_computed, op.operands[:1]))


def _is_steady(values: Iterable[SSAValue]) -> bool:
    """Whether the launch alone decides them."""
    return all(isinstance(value.owner, kir.ConstOp | kir.HostOp | kir.ScalarOp) for value in sources(values))


def _only_multiplies(loop: kir.ForOp, programs: kir.ForOp) -> bool:
    """Whether every program runs it alike, and until its end has no tile in registers but wgmma's sums."""
    if loop.parent is not programs.body or not _is_steady(loop.bounds):
        return False
    ops = list(programs.body.ops)
    makers = (op for op in (*ops[: ops.index(loop)], *walk(loop)) if any(map(is_tile, op.results)))
    return all(isinstance(op, kir.ConstOp) or (isinstance(op, tile.ProductOp) and op.atom == "wgmma") for op in makers)


def _box_of(send: tile.SendOp) -> Tiling | None:
    """The tile that is one box from each warp, if those make a slice."""
    whole, axes = layout_of(tiling_of(send.value)), box_axes(tiling_of(send.value))
    assert axes is not None
    rows, columns = Layout(whole.registers[:2], whole.threads), int(send.through.data[1]) // send.memory.dtype.size
    shape = tuple(columns if axis == axes[1] else rows.reach(axis) for axis in range(len(send.shape)))
    box = Tiling(shape, layout := resized(whole, send.shape, shape))
    return box if layout.threads == whole.threads and layout.count == columns // 2 and box_axes(box) else None


def _remade(b: Builder, value: SSAValue) -> SSAValue:
    """A steady value, which can be had anywhere."""
    op = value.owner
    assert isinstance(op, Operation)
    return copy(b, [op], {operand: _remade(b, operand) for operand in op.operands})[0].results[0]


class _Deferral:
    def __init__(self, send: tile.SendOp, box: Tiling, programs: kir.ForOp) -> None:
        self.send, self.programs, self.carried = send, programs, dict[SSAValue, SSAValue]()
        b, registers = Builder.before(send), layout_of(tiling_of(send.value)).registers
        firsts = (offsets(registers, axis)[:: layout_of(box).count].tolist() for axis in range(len(box.shape)))
        self.origins: list[tuple[int, ...]] = list(zip(*firsts, strict=True))
        part = kir.value_type(dtype_of(send.value), box)
        details = ([number for first in origin for number in (first, 1)] for origin in self.origins)
        self.boxes = [b.detailed(tile.SliceOp, [send.value], part, *numbers) for numbers in details]

    def apply(self, loop: kir.ForOp, most: int, groups: int) -> None:
        """The last `most` boxes wait, if there is a next program and its loop has a round for each group's each."""
        b, late = Builder.before(self.send), range(len(self.boxes))[-most:]
        end, (start, stop, _) = groups * len(late), loop.bounds
        is_long = b.scalar("and", b.scalar("lt", start, stop), has_more(b, loop, start, end - 1))
        waits = b.scalar("and", is_long, has_more(b, self.programs, self.programs.counter, 1))
        self.send_boxes(b, range(late.start))
        b.if_(waits, tuple, partial(self.send_boxes, b, late) if late.start else partial(self.send_whole, b))
        # A box is due when this count is a multiple of the groups.
        first = b.scalar("neg", b.scalar("quot", warp_number(b), GROUP))
        kir.add_operands(loop, self.carry(b.scalar("select", waits, first, b.const(end, I32)), end))
        kir.add_result(loop, first.type)
        count, b = loop.body.insert_arg(first.type, len(loop.body.args)), Builder.before(terminator(loop.body))

        def take_turn() -> kir.Values:
            for place, box in enumerate(late):
                b.if_(b.scalar("eq", count, groups * place), partial(self.send_boxes, b, [box], is_late=True))
            return [b.scalar("add", count, 1)]

        kir.add_operands(terminator(loop.body), *b.if_(b.scalar("lt", count, end), take_turn, lambda: [count]))
        Rewriter.erase_op(self.send)

    def carry(self, value: SSAValue, first: int = 0) -> SSAValue:
        """What it was in the last program."""
        if value not in self.carried:
            programs = self.programs
            kir.add_operands(programs, Builder.before(programs).const(first, *kir.types.describe_type(value.type)))
            kir.add_operands(terminator(programs.body), value)
            kir.add_result(programs, value.type)
            self.carried[value] = programs.body.insert_arg(value.type, len(programs.body.args))
        return self.carried[value]

    def send_whole(self, b: Builder) -> None:
        """This is quicker to compile than its boxes are."""
        copy(b, [self.send], {})

    def send_boxes(self, b: Builder, numbers: Iterable[int], is_late: bool = False) -> None:
        send, b.location = self.send, self.send.location
        for number in numbers:
            base, *rest = (self.boxes[number] if value is send.value else value for value in send.operands)
            if is_late:
                rest = [_remade(b, value) if _is_steady([value]) else self.carry(value) for value in rest]
            for axis, distance in enumerate(self.origins[number]):
                rest[4 * axis] = b.scalar("add", rest[4 * axis], distance)
            through = kir.DetailsAttr((*send.through.data, number))
            b.create(tile.SendOp, [base, *rest], (), {**send.properties, "through": through})

"""The ops of a scheduled kernel, whose tiles pass through shared memory on their way to products.

A *ring* is a few slots that are filled and emptied in turn. A *ticket* is an i32 that counts through them twice, so
that it names a slot and, by which time round it is, the phase of that slot's barriers.
"""

import dataclasses
from dataclasses import dataclass
from typing import Any, Self

from xdsl.ir import SSAValue
from xdsl.irdl import irdl_op_definition, prop_def, var_operand_def, var_result_def
from xdsl.parser import Parser
from xdsl.printer import Printer

from ...core import dtypes
from ...core.dtypes import DType
from ...core.specialization import ALIGNMENT
from ..base import Op
from ..kir import Details, DetailsAttr, dtype_of, is_tile, shape_of
from ..kir.attributes import parse_details, print_details
from ..syntax import parse_any_operands, print_operands, require
from .windows import WindowOp

SLOT_ALIGNMENT = 1024
"""A swizzle repeats at this distance."""


@dataclass(frozen=True)
class Home:
    """How a 2-D tile lies in shared memory.

    The inner axis is cut into panels of `width` bytes, each of which holds all the rows. Within a panel a row's
    16-byte chunks change places, by an xor with the row's number, so that a column spreads over the banks. A width
    of 0 is one panel with no swizzle.
    """

    dtype: DType
    shape: tuple[int, int]
    """With any padding."""
    inner: int
    width: int

    @property
    def rows(self) -> int:
        return self.shape[1 - self.inner]

    @property
    def columns(self) -> int:
        """Of one panel."""
        return self.width // self.dtype.size or self.shape[self.inner]

    @property
    def bytes(self) -> int:
        return self.shape[0] * self.shape[1] * self.dtype.size

    def plain(self, index: Any) -> Any:
        """An element's offset in elements, before the swizzle. The index's two parts may be arrays, or terms."""
        row, column = index[1 - self.inner], index[self.inner]
        if not self.width:
            return row * self.columns + column
        shift = self.columns.bit_length() - 1
        return ((column >> shift) * self.rows + row) * self.columns + (column & self.columns - 1)

    @property
    def swizzled_bits(self) -> int:
        return max(self.width - 16, 0) // self.dtype.size

    def offset(self, index: Any) -> Any:
        plain = self.plain(index)
        return plain ^ (plain >> 3 & self.swizzled_bits) if self.width else plain


@dataclass(frozen=True)
class Ring:
    engine: str
    """What fills it: "tensor" (the copy engine, from a warp of its own), "async" (cp.async) or "registers"."""
    home: Home
    slots: int = 1
    offset: int = 0
    """Of the first slot, in the arena."""
    barriers: int = 0
    """Of the copy engine's mbarriers: for each slot one that says it is full, and one that says it is empty."""
    blocks: int = 1
    """2 if a pair of blocks wants the same tiles, so that each loads half of them for both."""

    @property
    def slot_bytes(self) -> int:
        return self.home.bytes + -self.home.bytes % (SLOT_ALIGNMENT if self.home.width else ALIGNMENT)

    @property
    def details(self) -> Details:
        home = self.home
        place = self.slots, self.offset, self.barriers, self.blocks
        return self.engine, home.dtype.name, *home.shape, home.inner, home.width, *place


class StepOp(Op):
    """`tile.name %operands [details] : types`. It keeps its place among the other ops that have effects."""

    inputs = var_operand_def()
    outputs = var_result_def()
    attribute = prop_def(DetailsAttr)

    @property
    def details(self) -> Details:
        return self.attribute.data

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        operands, properties = parse_any_operands(parser), {"attribute": DetailsAttr(parse_details(parser))}
        has_results = parser.parse_optional_punctuation(":")
        results = parser.parse_comma_separated_list(parser.Delimiter.NONE, parser.parse_type) if has_results else []
        return cls.create(operands=operands, properties=properties, result_types=results)

    def print(self, printer: Printer) -> None:
        print_operands(printer, self.operands, " " * bool(self.operands))
        print_details(printer, self.details)
        if self.results:
            printer.print_string(" : ")
            printer.print_list(self.result_types, printer.print_attribute)


@irdl_op_definition
class RingOp(StepOp):
    """`tile.ring [engine, dtype, length, length, inner, width, slots, offset, barriers, blocks] : i32`"""

    name = "tile.ring"

    @property
    def ring(self) -> Ring:
        details: Any = self.details
        engine, dtype, rows, columns, inner, width, *place = details
        return Ring(engine, Home(dtypes.named(dtype), (rows, columns), inner, width), *place)

    def change(self, **changes: Any) -> None:
        self.attribute = DetailsAttr(dataclasses.replace(self.ring, **changes).details)

    def verify_(self) -> None:
        require(list(map(type, self.details)) == [str] * 2 + [int] * 8 and len(self.results) == 1, "bad details")
        require(self.details[0] in ("tensor", "async", "registers"), "there is no such engine")
        require(self.details[1] in [dtype.name for dtype in dtypes.ALL], "there is no such dtype")


def ring_of(value: SSAValue) -> Ring:
    require(isinstance(value.owner, RingOp), "expected a ring")
    assert isinstance(value.owner, RingOp)
    return value.owner.ring


@irdl_op_definition
class NextOp(StepOp):
    """`tile.next %ring : i32` is the ticket after the last that this thread took."""

    name = "tile.next"

    def verify_(self) -> None:
        require(len(self.operands) == len(self.results) == 1 and ring_of(self.operands[0]), "it takes a ring")


class SlotOp(StepOp):
    """Its first operands are a ring and a ticket."""

    @property
    def ring(self) -> Ring:
        return ring_of(self._operands[0])

    @property
    def ticket(self) -> SSAValue:
        return self._operands[1]

    def verify_slot(self, more: int = 0, results: int = 0) -> None:
        require(len(self.operands) == 2 + more and self.ring and len(self.results) == results, "wrong operands")


@irdl_op_definition
class StageOp(SlotOp):
    """`tile.stage %ring, %ticket, %tile` starts to fill a slot.

    A copying engine takes a `tile.load`, perhaps through views, which is then never in registers. With `[early]`, it
    belongs to a later round of a loop that has barriers of its own.
    """

    name = "tile.stage"

    @property
    def is_early(self) -> bool:
        return "early" in self.details

    @property
    def value(self) -> SSAValue:
        return self._operands[2]

    def verify_(self) -> None:
        self.verify_slot(1)
        require(len(shape_of(self.value)) == 2 and dtype_of(self.value) is self.ring.home.dtype, "the tile is wrong")


@irdl_op_definition
class AcquireOp(SlotOp):
    """Waits until a slot is full."""

    name = "tile.acquire"

    def verify_(self) -> None:
        self.verify_slot()


@irdl_op_definition
class ReleaseOp(SlotOp):
    """Lets the copy engine fill a slot again. A ticket of -1 stands for none."""

    name = "tile.release"

    def verify_(self) -> None:
        self.verify_slot()


@irdl_op_definition
class ReadOp(SlotOp):
    """The tile in a slot."""

    name = "tile.read"

    def verify_(self) -> None:
        self.verify_slot(results=1)


@irdl_op_definition
class ProductOp(StepOp):
    """`tile.product %ring, %ticket, %ring, %ticket, %acc [atom, spread]` is a `tile.mma` of two slots.

    The first may be a tile instead. The atom is "fma", "mma" or "wgmma". Warps share out the result by "rows" or in
    "squares". A wgmma's result is a future: until a `tile.wait`, it may only be carried, or added to.

    `[matrix, spread, m, n, k, lanes, depth]` uses cooperative matrices of that shape, along so much of K. Its
    accumulator is at first a tile, and later a `tile.sums`, to which it adds in place.
    """

    name = "tile.product"

    @property
    def atom(self) -> str:
        return str(self.details[0])

    @property
    def by_rows(self) -> bool:
        return self.details[1] == "rows"

    @property
    def unit(self) -> tuple[int, ...]:
        return tuple(map(int, self.details[2:6]))

    @property
    def a_in_registers(self) -> bool:
        return is_tile(self._operands[0])

    @property
    def slots(self) -> list[tuple[SSAValue, SSAValue]]:
        """Rings and tickets."""
        return [(self._operands[at], self._operands[at + 1]) for at in ((1,) if self.a_in_registers else (0, 2))]

    @property
    def accumulator(self) -> SSAValue:
        return self._operands[-1]

    def verify_(self) -> None:
        require(self.operands and len(self.operands) == 5 - self.a_in_registers, "wrong number of operands")
        counts = {"fma": 2, "mma": 2, "wgmma": 2, "matrix": 7}
        require(self.details and len(self.details) == counts.get(self.atom), "expected an atom and a spread")
        require(all(ring_of(ring) for ring, _ in self.slots), "expected rings")
        require(self.result_types == (self.accumulator.type,), "the result has the accumulator's type")


@irdl_op_definition
class SumsOp(StepOp):
    """`tile.sums [m, n, k, lanes, factor dtype] : i32` stands for an accumulator that lives in cooperative matrices."""

    name = "tile.sums"

    def verify_(self) -> None:
        require(not self.operands and len(self.results) == 1 and len(self.details) == 5, "expected a matrix's shape")


@irdl_op_definition
class PutOp(StepOp):
    """`tile.put %sums, %tile` sets them."""

    name = "tile.put"

    def verify_(self) -> None:
        require(len(self.operands) == 2 and isinstance(self.operands[0].owner, SumsOp), "expected sums and a tile")


@irdl_op_definition
class TakeOp(StepOp):
    """`tile.take %sums` gives them as a tile, of the type that was put."""

    name = "tile.take"

    def verify_(self) -> None:
        is_unary = len(self.operands) == len(self.results) == 1
        require(is_unary and isinstance(self.operands[0].owner, SumsOp), "it takes sums, and gives a tile")


@irdl_op_definition
class WaitOp(StepOp):
    """`tile.wait %futures [pending]` gives them as tiles, once no more than so many products are unfinished."""

    name = "tile.wait"

    def verify_(self) -> None:
        require(self.result_types == self.operand_types and len(self.details) == 1, "it gives its operands back")


@irdl_op_definition
class SendOp(WindowOp):
    """A `tile.store` by the copy engine, from boxes that each warp fills: `... through [offset, width, buffers]`.

    If it is part of a larger one, a fourth number counts the boxes before its own.
    """

    name = "tile.send"
    through = prop_def(DetailsAttr)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        op = super().parse(parser)
        parser.parse_keyword("through")
        op.properties["through"] = DetailsAttr(parse_details(parser))
        return op

    def print(self, printer: Printer) -> None:
        super().print(printer)
        printer.print_string(" through")
        print_details(printer, self.through.data)

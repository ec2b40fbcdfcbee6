"""Ops that combine the elements of tiles. Sums may be taken in any order."""

from typing import Self

from xdsl.ir import Block, SSAValue
from xdsl.irdl import irdl_op_definition, region_def, var_operand_def, var_result_def
from xdsl.parser import Parser
from xdsl.printer import Printer

from ...core.dtypes import BOOL, F32, I32, DType
from ...core.scalars import ROWS
from ..base import Op
from ..kir import DetailedOp, LoopOp, YieldOp, dtype_of, lanes_of, shape_of, tiling_of, value_type
from ..kir.control import verify_yield
from ..syntax import require, types_of
from .shaping import UnaryOp, require_axes

REDUCTIONS = ("add", "min", "max", "and", "or")
"""Rows of the scalar table. Bools take only the last two."""


class CombineOp(UnaryOp):
    @property
    def row(self) -> str:
        return str(self.details[0])

    def verify_row(self) -> None:
        self.verify_source()
        require(self.details and self.row in REDUCTIONS, f"expected one of {', '.join(REDUCTIONS)}")
        dtype = dtype_of(self.result)
        require(
            dtype.kind in ROWS[self.row].accepts and (dtype is not BOOL or self.row in ("and", "or")), "wrong dtype"
        )


@irdl_op_definition
class ReduceOp(CombineOp):
    """`tile.reduce %t [max, 0, 2]` leaves those axes with a length of 1."""

    name = "tile.reduce"

    def verify_(self) -> None:
        self.verify_row()
        old = shape_of(self.source)
        require_axes(self.numbers, len(old))
        kept = tuple(1 if axis in self.numbers else length for axis, length in enumerate(old))
        require(shape_of(self.result) == kept, f"the result has the shape {kept}")


@irdl_op_definition
class ScanOp(CombineOp):
    """`tile.scan %t [add, 1]` combines each element with all before it along an axis."""

    name = "tile.scan"

    def verify_(self) -> None:
        self.verify_row()
        require_axes(self.numbers, len(shape_of(self.source)), 1)
        require(self.result.type == self.source.type, "a scan keeps the type")


@irdl_op_definition
class ItemOp(UnaryOp):
    """The only element of a tile, as a scalar."""

    name = "tile.item"

    def verify_(self) -> None:
        self.verify_source()
        require(int(tiling_of(self.source)) == 1 and not lanes_of(self.result), "it makes a scalar of one element")


def accumulator_dtype(operand: DType) -> DType:
    return F32 if operand.is_narrow_float else I32 if operand.bits == 8 else operand


@irdl_op_definition
class MmaOp(DetailedOp):
    """`tile.mma %a, %b, %acc` is `acc + a @ b`, with the operands converted to the accumulator's dtype.

    With `[tf32]`, f32 operands may lose all but 10 bits of their fractions.
    """

    name = "tile.mma"

    @property
    def a(self) -> SSAValue:
        return self._operands[0]

    @property
    def b(self) -> SSAValue:
        return self._operands[1]

    @property
    def accumulator(self) -> SSAValue:
        return self._operands[2]

    @property
    def tf32(self) -> bool:
        return "tf32" in self.details

    def verify_(self) -> None:
        require(len(self.operands) == 3 and self.details in ((), ("tf32",)), "expected two factors and an accumulator")
        a, b, total = map(shape_of, self.operands)
        require(len(a) == len(b) == 2 and a[1] == b[0] and total == (a[0], b[1]), "the shapes do not fit")
        require(dtype_of(self.a) is dtype_of(self.b) is not BOOL, "the factors are numbers of one dtype")
        wanted = accumulator_dtype(dtype_of(self.a))
        require(dtype_of(self.result) is wanted and self.result.type == self.accumulator.type, f"it sums in {wanted}")


@irdl_op_definition
class MapOp(Op):
    """`%r = tile.map (%x = %tile) { ...; kir.yield (%y) }` runs scalar code once for each element, in any order.

    The code may load, check and print, and use local arrays that it makes. It has no tiles, and writes nothing else.
    Until it is structurized the region is a `mir` graph, with one block that ends in `kir.yield`.
    """

    name = "tile.map"
    inputs = var_operand_def()
    outputs = var_result_def()
    region = region_def()

    @property
    def body(self) -> Block:
        return self.regions[0].blocks[0]

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        pairs, tiles = LoopOp.parse_carried(parser)
        if not tiles:
            parser.raise_error("expected at least one tile")
        scalars = [Parser.Argument(pair.name, value_type(dtype_of(t))) for pair, t in zip(pairs, tiles, strict=True)]
        region = parser.parse_region(scalars)
        given = [v for block in region.blocks if isinstance(block.last_op, YieldOp) for v in block.last_op.operands]
        results = [value_type(dtype_of(value), tiling_of(tiles[0])) for value in given]
        return cls.create(operands=tiles, regions=[region], result_types=results)

    def print(self, printer: Printer) -> None:
        with printer.delimited(" (", ") "):
            pairs = zip(self.body.args, self.operands, strict=True)
            printer.print_list(pairs, lambda pair: printer.print_list(pair, printer.print_operand, " = "))
        printer.print_region(self.region, print_entry_block_args=False)

    def verify_(self) -> None:
        require(self.operands and len(set(map(tiling_of, (*self.operands, *self.results)))) == 1, "the tiles differ")
        scalars = [value_type(dtype_of(value)) for value in self.operands]
        require(self.region.blocks and types_of(self.body.args) == scalars, "expected a scalar for each tile")
        ends = [block for block in self.region.blocks if isinstance(block.last_op, YieldOp)]
        require(len(ends) == 1, "one block ends in `kir.yield`")
        verify_yield(ends[0], [value_type(dtype_of(value)) for value in self.results])

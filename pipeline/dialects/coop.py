"""Cooperative matrices, which the lanes of a warp hold together in an order that only the driver knows.

A matrix is a variable, and the i32 that names it is no number: only these ops take it. So no other op, and no loop,
ever meets one. All of a warp's lanes reach an op together, with the same operands.
"""

from xdsl.ir import Dialect, SSAValue
from xdsl.irdl import irdl_op_definition

from ..core import dtypes
from ..core.dtypes import I32, U8, U32, DType
from . import kir
from .syntax import require
from .tile import StepOp, accumulator_dtype

USES = ("a", "b", "sums")


@irdl_op_definition
class MatrixOp(StepOp):
    """`coop.matrix [use, dtype, rows, columns] : i32`, where the use is "a", "b" or "sums"."""

    name = "coop.matrix"

    @property
    def use(self) -> str:
        return str(self.details[0])

    @property
    def dtype(self) -> DType:
        return dtypes.named(str(self.details[1]))

    @property
    def shape(self) -> tuple[int, int]:
        return int(self.details[2]), int(self.details[3])

    def verify_(self) -> None:
        require(list(map(type, self.details)) == [str, str, int, int] and self.use in USES, "bad details")
        require(self.details[1] in [dtype.name for dtype in dtypes.ALL], "there is no such dtype")
        require(not self.operands and self.result_types == (kir.value_type(I32),), "it gives an i32")


def sums_dtype(factor: DType) -> DType:
    """Devices sum unsigned factors only as unsigned, which gives the same bits."""
    return U32 if factor is U8 else accumulator_dtype(factor)


def matrix_of(value: SSAValue) -> MatrixOp:
    require(isinstance(value.owner, MatrixOp), "expected a matrix")
    assert isinstance(value.owner, MatrixOp)
    return value.owner


@irdl_op_definition
class FillOp(StepOp):
    """`coop.fill %matrix, %number`"""

    name = "coop.fill"

    def verify_(self) -> None:
        require(len(self.operands) == 2 and not self.results, "expected a matrix and a number")
        require(self.operands[1].type == kir.value_type(matrix_of(self.operands[0]).dtype), "the dtypes differ")


class AccessOp(StepOp):
    """`coop.name %matrix, %array, %index [stride, inner]`, on a shared array of one axis.

    The matrix starts at that element. Its elements are adjacent along the axis `inner`, and `stride` apart along the
    other. Both numbers are multiples of 16 bytes, or of the length of `inner` if that is less.
    """

    @property
    def stride(self) -> int:
        return int(self.details[0])

    @property
    def inner(self) -> int:
        return int(self.details[1])

    def verify_(self) -> None:
        require(len(self.operands) == 3 and not self.results, "expected a matrix, an array and an index")
        require(list(map(type, self.details)) == [int, int] and self.inner in (0, 1), "expected a stride and an axis")
        memory = kir.memory_of(self.operands[1])
        require(memory.space == "shared" and len(memory.shape) == 1, "expected a shared array of one axis")
        require(matrix_of(self.operands[0]) and self.operands[2].type == kir.value_type(I32), "an index is an i32")


@irdl_op_definition
class LoadOp(AccessOp):
    name = "coop.load"


@irdl_op_definition
class StoreOp(AccessOp):
    name = "coop.store"


@irdl_op_definition
class MultiplyOp(StepOp):
    """`coop.multiply %sums, %a, %b` adds the product to the sums."""

    name = "coop.multiply"

    def verify_(self) -> None:
        require([matrix_of(value).use for value in self.operands] == ["sums", "a", "b"], "expected sums, a and b")
        sums, a, b = map(matrix_of, self.operands)
        require(a.shape[1] == b.shape[0] and sums.shape == (a.shape[0], b.shape[1]), "the shapes do not fit")
        require(a.dtype is b.dtype and sums.dtype is sums_dtype(a.dtype), "the dtypes do not fit")


def declare(b: kir.Builder, use: str, dtype: DType, rows: int, columns: int) -> SSAValue:
    return b.value(MatrixOp, (), kir.value_type(I32), attribute=kir.DetailsAttr((use, dtype.name, rows, columns)))


def issue(b: kir.Builder, kind: type[StepOp], *operands: SSAValue, details: kir.Details = ()) -> None:
    b.create(kind, operands, (), {"attribute": kir.DetailsAttr(details)})


COOP = Dialect("coop", [MatrixOp, FillOp, LoadOp, StoreOp, MultiplyOp])

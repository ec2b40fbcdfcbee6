"""Ops in which threads meet. All of a block's threads, or a warp's, reach one together."""

from typing import Self

from xdsl.dialects.builtin import StringAttr
from xdsl.irdl import irdl_op_definition, prop_def, result_def, var_operand_def
from xdsl.parser import Parser
from xdsl.printer import Printer

from ...core.dtypes import BOOL, I32, U32, U64
from ..base import Op
from ..syntax import parse_operands, parse_result_type, print_operands, print_result_type, require
from .types import dtype_of

SHUFFLES = ("shuffle", "shuffle_xor", "shuffle_up", "shuffle_down")
"""These also take an i32. `shuffle` reads that lane modulo the warp size; the others read lane ^ n, lane - n and
lane + n, or the thread's own value if there is no such lane."""

VOTES = ("ballot", "any", "all")
WARP_KINDS = (*SHUFFLES, *VOTES, "match", "sum", "min", "max", "cumsum")


@irdl_op_definition
class BarrierOp(Op):
    """Orders the shared and global accesses of a block's threads."""

    name = "kir.barrier"

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        return cls.create()

    def print(self, printer: Printer) -> None:
        pass


@irdl_op_definition
class WarpOp(Op):
    """`kir.warp shuffle %v, %lane : f32`. `ballot`, and `match`, which compares bits, give a ui64 of lanes.

    On a target with no ui64, a ballot gives a ui32.
    """

    name = "kir.warp"
    inputs = var_operand_def()
    result = result_def()
    kind_name = prop_def(StringAttr)

    @property
    def kind(self) -> str:
        return self.kind_name.data

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        properties, operands = {"kind_name": StringAttr(parser.parse_keyword_in(WARP_KINDS))}, parse_operands(parser)
        return cls.create(operands=operands, properties=properties, result_types=[parse_result_type(parser)])

    def print(self, printer: Printer) -> None:
        print_operands(printer, self.operands, f" {self.kind} ")
        print_result_type(printer, self)

    def verify_(self) -> None:
        require(self.operands and self.kind in WARP_KINDS, "expected a kind and a value")
        dtype, *rest = map(dtype_of, self.operands)
        require(rest == [I32] * (self.kind in SHUFFLES), "a shuffle, and nothing else, also takes an i32")
        require(self.kind not in VOTES or dtype is BOOL, "a vote takes an i1")
        gives = {"ballot": (U32, U64), "match": (U64,)}.get(self.kind, (dtype,))
        require(dtype_of(self.result) in gives, "wrong result type")

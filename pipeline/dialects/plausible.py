"""Checks what front ends and passes get right by their making, and so only IR that was read from text needs.

These are the ties between an op and its kernel, and the sizes that a later step would take on trust.
"""

import math

from xdsl.dialects.builtin import ModuleOp, VectorType
from xdsl.ir import Attribute, Operation
from xdsl.utils.exceptions import VerifyException

from ..core import limits
from ..core.dtypes import BOOL, I64
from ..core.host import Expr
from ..core.scalars import ROWS
from . import kir
from .syntax import require
from .verify import invalid

_MOST_AXES, _MOST_THREADS, _MOST_HINT = 64, 1024, 32
_EXACT = {"add", "sub", "mul", "floordiv", "mod", "min", "max", "select"}
"""The rows that the host computes on integers of any size."""


def check(module: ModuleOp) -> None:
    for kernel in module.ops:
        assert isinstance(kernel, kir.EntryOp)
        callees: dict[str, object] = {}
        for op in kernel.walk():
            try:
                _check_op(op, kernel)
                if isinstance(op, kir.CallOp):
                    types = op.operand_types, op.result_types
                    require(callees.setdefault(op.callee.symbol, types) == types, "another call gives it other types")
            except VerifyException as error:
                raise invalid(op, str(error)) from None


def _check_op(op: Operation, kernel: kir.EntryOp) -> None:
    launch = kernel.launch
    for value in (*op.results, *(one for region in op.regions for block in region.blocks for one in block.args)):
        _check_type(value.type)
    for attribute in (*op.properties.values(), *(op.shown or () if isinstance(op, kir.RequireOp) else ())):
        if isinstance(attribute, kir.ExprAttr):
            _check_expr(attribute.data)
    if op is kernel:
        require(launch.rank <= _MOST_AXES, f"a launch has at most {_MOST_AXES} axes")
        require(not launch.block or launch.threads <= _MOST_THREADS, f"a block has at most {_MOST_THREADS} threads")
        require(max(launch.warps, launch.stages) <= _MOST_HINT, f"warps and stages are at most {_MOST_HINT}")
        require(len(launch.grid) <= 3, "a grid has one to three axes")
        for count in launch.grid:
            _check_expr(count)
    elif isinstance(op, kir.IndexOp):
        require((op.level == "position") == (not launch.block), f"this kernel has no {op.level}s")
        require(0 <= op.axis < (3 if launch.block else launch.rank), f"the launch has no axis {op.axis}")
    elif isinstance(op, kir.BarrierOp | kir.WarpOp):
        require(launch.block or launch.tiles, "this kernel has no blocks")
    elif isinstance(op, kir.AssumedOp):
        require(op.expr.dtype is BOOL, "expected a condition")


def _check_type(attribute: Attribute) -> None:
    if isinstance(attribute, VectorType):
        require(attribute.element_count() <= limits.IR_LANES, f"a vector has at most {limits.IR_LANES:,} lanes")
        require(not attribute.get_num_scalable_dims(), "a vector has a fixed length")
    elif isinstance(attribute, kir.MemoryType):
        memory = attribute.data
        require(len(memory.shape) <= _MOST_AXES, f"memory has at most {_MOST_AXES} axes")
        require(memory.space == "global" or memory.size * memory.dtype.size < 1 << 31, "an array has less than 2 GiB")
    elif isinstance(attribute, kir.TileType):
        tiling, most = attribute.data[1], limits.TILE_ELEMENTS
        require(len(tiling.shape) <= _MOST_AXES, f"a tile has at most {_MOST_AXES} axes")
        require(int(tiling) <= most, f"a tile has at most {most:,} elements")
        if layout := tiling.layout:
            digits, axes = (*layout.registers, *layout.threads), range(len(tiling.shape))
            require(all(one.size > 0 and one.axis in (None, *axes) for one in digits), "a digit has no size or no axis")
            require(all(layout.reach(axis) >= tiling.shape[axis] for axis in axes), "the layout misses elements")
            threads = math.prod(one.size for one in layout.threads)
            require(layout.count <= limits.IR_LANES and threads <= _MOST_THREADS, "the layout is too large")


def _check_expr(expr: Expr) -> None:
    for operand in expr.operands:
        _check_expr(operand)
    if expr.op in ("shape", "stride", "extent"):
        require(0 <= expr.args[-1] < _MOST_AXES and expr.dtype is I64, f"there is no {expr}")
    elif expr.operands and expr.dtype is None:
        require(expr.op in _EXACT, f"`{expr.op}` needs a dtype, as in {expr.op}<i64>(..)")
    elif expr.operands:
        given = expr.operands[-1].dtype or I64
        require(given.kind in ROWS[expr.op].accepts, f"`{expr.op}` does not take {given}")

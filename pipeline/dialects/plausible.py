"""Checks what front ends and passes get right by their making, and so only IR that was read from text needs.

These are the ties between an op and its kernel, and the sizes that a later step would take on trust.
"""

import math
from itertools import accumulate
from operator import mul

from xdsl.dialects.builtin import ModuleOp, VectorType
from xdsl.ir import Attribute, Operation
from xdsl.utils.exceptions import VerifyException

from ..core import limits
from ..core.dtypes import BOOL, I32, I64, U64
from ..core.host import Expr
from ..core.scalars import ROWS
from . import coop, kir, nv, tile
from .syntax import require
from .verify import invalid

_MOST_AXES, _MOST_THREADS, _MOST_HINT = 64, 1024, 32
_EXACT = {"add", "sub", "mul", "floordiv", "mod", "min", "max", "select"}
"""The rows that the host computes on integers of any size."""
_SCALARS = dict.fromkeys(("address", "barrier", "block", "parity", "number"), I32) | {"map": U64, "condition": BOOL}
"""The operands of `nv` instructions that have one type, by their names."""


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
    elif isinstance(op, nv.TensorMapOp):
        require(op.tensor in kernel.arguments, f"the kernel has no tensor called {op.tensor}")
    elif isinstance(op, nv.InstructionOp):
        _check_instruction(op)
    elif isinstance(op, tile.RingOp):
        require(op.parent_op() is kernel, "it belongs directly inside the kernel")
        _check_ring(op)
    elif isinstance(op, tile.SendOp):
        match op.through.data:
            case int(offset), 16 | 32 | 64 | 128, int(buffers) if 0 <= offset < 1 << 31 and 0 < buffers <= _MOST_HINT:
                pass
            case _:
                raise VerifyException("expected an offset, a width and a count of buffers")
    elif isinstance(op, tile.SlotOp | tile.ProductOp):
        for _, ticket in op.slots if isinstance(op, tile.ProductOp) else [(op.ring, op.ticket)]:
            require(ticket.type == kir.value_type(I32) and not isinstance(ticket.owner, tile.RingOp), "bad ticket")
    if isinstance(op, tile.RingOp | tile.SumsOp | coop.MatrixOp):
        require(all(isinstance(use.operation, tile.StepOp) for use in op.results[0].uses), "its result is no number")


def _check_ring(op: tile.RingOp) -> None:
    ring, home = op.ring, op.ring.home
    require(op.result_types == (kir.value_type(I32),) and not op.operands, "it takes nothing, and gives an i32")
    require(min(home.shape) > 0 and math.prod(home.shape) <= limits.TILE_ELEMENTS, "a slot cannot have that shape")
    require(home.inner in (0, 1) and home.width in (0, 16, 32, 64, 128), "bad axis or width")
    require(0 < ring.slots <= _MOST_HINT and ring.blocks in (1, 2), "bad count of slots or blocks")
    require(all(0 <= place < 1 << 31 for place in (ring.offset, ring.barriers)), "bad place")


def _check_instruction(op: nv.InstructionOp) -> None:
    operands, details, _ = map(str.split, nv.INSTRUCTIONS[op.kind])
    for value in (*op.operands, *op.results):
        require(kir.number_dtype(value), "expected scalars and vectors")
    for name, value in zip(operands, op.operands, strict=False):
        if dtype := _SCALARS.get(name):
            require(value.type == kir.value_type(dtype), f"its {name} is one {dtype}")
    for name, detail in zip(details, op.details, strict=True):
        is_word = name in ("dtype", "change")
        require(isinstance(detail, str) == is_word, f"its {name} is a {'word' if is_word else 'number'}")
    if op.kind in ("mma", "wgmma") and op.operands[2:]:
        require(op.result_types == op.operand_types[2:], "it gives its sums anew")
    elif op.kind == "copy_async":
        require(len(set(map(kir.lanes_of, op.operands))) == 1, "its operands differ in lanes")
        require(list(map(kir.dtype_of, op.operands)) == [I32, U64, I32], "expected i32s, ui64s and i32s")
    if operands != ["*"]:
        require(len(op.results) == (op.kind in ("ldmatrix", "mma", "wgmma")), "wrong result count")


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
            for axis in axes:
                along = sorted((one.stride, one.size) for one in digits if one.axis == axis and one.size > 1)
                strides = accumulate((size for _, size in along), mul, initial=1)
                require([stride for stride, _ in along] == list(strides)[:-1], "the layout has a gap")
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

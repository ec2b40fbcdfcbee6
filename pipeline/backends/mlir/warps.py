"""Warp operations from `gpu.shuffle`, which is the only one that upstream lowers for every GPU."""

from ...dialects import kir
from .text import Function, Value, Values

_MODES = {"shuffle": "idx", "shuffle_xor": "xor", "shuffle_up": "up", "shuffle_down": "down"}

_BALLOT = """\
func.func private @ballot(%vote: i1) -> i64 {{
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %steps = arith.constant {steps} : index
  %one = arith.constant 1 : i32
  %size = arith.constant {size} : i32
  %lane = gpu.lane_id
  %place = arith.index_cast %lane : index to i64
  %bit = arith.extui %vote : i1 to i64
  %own = arith.shli %bit, %place : i64
  %all, %_ = scf.for %step = %c0 to %steps step %c1 iter_args(%so_far = %own, %distance = %one) -> (i64, i32) {{
    %theirs, %valid = gpu.shuffle xor %so_far, %distance, %size : i64
    %both = arith.ori %so_far, %theirs : i64
    %further = arith.addi %distance, %distance : i32
    scf.yield %both, %further : i64, i32
  }}
  return %all : i64
}}"""


def warp(f: Function, op: kir.WarpOp, operands: Values, size: int, functions: dict[str, str]) -> Value:
    """`functions` collects the text of those that it calls."""
    value = operands[0]
    if op.kind in _MODES:
        return _shuffle(f, op.kind, value, operands[1], size)
    functions["ballot"] = _BALLOT.format(size=size, steps=size.bit_length() - 1)
    lanes = f.let("i64", f"func.call @ballot({value}) : (i1) -> i64")
    if op.kind == "ballot":
        return lanes
    test, against = ("ne", 0) if op.kind == "any" else ("eq", (1 << size) - 1 if size < 64 else -1)
    return f.pure("i1", f"arith.cmpi {test}, {lanes}, {f.constant(str(against), 'i64')} : i64")


def _shuffle(f: Function, kind: str, value: Value, distance: Value, size: int) -> Value:
    def arith(op: str, a: Value, b: Value, result: str = "i32") -> Value:
        return f.pure(result, f"arith.{op} {a}, {b} : i32")

    width, moved = f.constant(str(size), "i32"), f.fresh(value.type)
    if kind == "shuffle":
        distance = arith("andi", distance, f.constant(str(size - 1), "i32"))
    f.do(f"{moved}, {f.fresh('i1', 'valid')} = gpu.shuffle {_MODES[kind]} {value}, {distance}, {width} : {value.type}")
    if kind in ("shuffle", "shuffle_xor"):
        return moved
    # Past the edge upstream's result is unspecified.
    lane = f.convert("arith.index_cast", f.pure("index", "gpu.lane_id", "lane"), "i32")
    source = arith("subi" if kind == "shuffle_up" else "addi", lane, distance)
    return f.select(arith("cmpi ult,", source, width, "i1"), moved, value)

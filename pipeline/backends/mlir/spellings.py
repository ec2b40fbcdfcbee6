"""How `arith` and `math` spell rows of the scalar table, on scalars and on vectors alike."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from ...core.dtypes import ALL, BOOL, F16, F32, F64, INTEGERS, DType
from ...core.targets import Spelling
from .text import Function, Value, Values, literal, names, type_name

Spell = Callable[[Function, Values, int | None], Value]
"""From the operands and their lanes."""

_FUNCTIONS = (
    *("sqrt", "floor", "ceil", "trunc", "fma", "copysign", "exp", "exp2", "expm1", "log", "log2", "log10", "log1p"),
    *("sin", "cos", "tan", "asin", "acos", "atan", "atan2", "sinh", "cosh", "tanh", "erf"),
)
_FLOAT_ROWS = {
    **{row: f"arith.{row}f" for row in ("add", "sub", "mul", "div", "neg")},
    **{row: f"math.{row}" for row in _FUNCTIONS},
    # With no `fastmath` flag, no product fuses.
    "mul_unfused": "arith.mulf",
    "min": "arith.minimumf",
    "max": "arith.maximumf",
    "rint": "math.roundeven",
    "abs": "math.absf",
}


def _plain(op: str, result: DType, f: Function, operands: Values, lanes: int | None) -> Value:
    return f.pure(type_name(result, lanes), f"{op} {names(operands)} : {operands[-1].type}")


def _conversion(op: str, to: DType, f: Function, operands: Values, lanes: int | None) -> Value:
    return f.convert(f"arith.{op}", operands[0], type_name(to, lanes))


def _select(f: Function, operands: Values, lanes: int | None) -> Value:
    return f.select(*operands)


def _shift(op: str, dtype: DType, f: Function, operands: Values, lanes: int | None) -> Value:
    """Upstream's shift by the width or more is poison."""
    value, count = operands
    if not any(count == f.constants.get(f"{n} : {count.type}") for n in range(dtype.bits)):
        count = _plain("arith.andi", dtype, f, [count, f.constant(str(dtype.bits - 1), type_name(dtype), lanes)], lanes)
    return _plain(op, dtype, f, [value, count], lanes)


def _high_half(op: str, f: Function, operands: Values, lanes: int | None) -> Value:
    halves = [f.fresh(operands[0].type) for _ in range(2)]
    f.do(f"{names(halves)} = {op} {names(operands)} : {operands[0].type}")
    return halves[1]


def _is_nonzero(dtype: DType, f: Function, operands: Values, lanes: int | None) -> Value:
    test = "arith.cmpf une," if dtype.is_float else "arith.cmpi ne,"
    return _plain(test, BOOL, f, [*operands, f.zero(type_name(dtype), lanes)], lanes)


def _truncate(dtype: DType, to: DType, f: Function, operands: Values, lanes: int | None) -> Value:
    """Out of range upstream's result is poison, and `arith` cannot freeze that."""
    (value,), greatest = operands, np.nextafter(dtype.scalar_type(to.max + 1), dtype.scalar_type(0))
    for op, limit in (("arith.maxnumf", to.min), ("arith.minnumf", greatest)):
        value = _plain(op, dtype, f, [value, f.constant(literal(float(limit), dtype), dtype.name, lanes)], lanes)
    return _conversion("fptosi" if to.is_signed else "fptoui", to, f, [value], lanes)


def _negate(dtype: DType, f: Function, operands: Values, lanes: int | None) -> Value:
    return _plain("arith.subi", dtype, f, [f.zero(type_name(dtype), lanes), *operands], lanes)


def _bit_rows(dtype: DType) -> Iterator[tuple[Spelling, Spell]]:
    sign = "s" if dtype.is_signed else "u"
    for row in ("and", "or", "xor"):
        yield (row, dtype, dtype), partial(_plain, f"arith.{row}i", dtype)
    for row, predicate in {"eq": "eq", "ne": "ne", "lt": f"{sign}lt", "le": f"{sign}le"}.items():
        yield (row, dtype, BOOL), partial(_plain, f"arith.cmpi {predicate},", BOOL)
    for to in INTEGERS:
        yield ("cast", dtype, to), partial(_conversion, "trunci" if to.bits < dtype.bits else f"ext{sign}i", to)
    for to in (F32, F64):
        yield ("cast", dtype, to), partial(_conversion, f"{sign}itofp", to)
    yield ("cast", dtype, BOOL), partial(_is_nonzero, dtype)


def _integer_rows(dtype: DType) -> dict[str, Spell]:
    sign = "s" if dtype.is_signed else "u"
    ops = {row: f"arith.{row}i" for row in ("add", "sub", "mul")} | {"popcount": "math.ctpop", "clz": "math.ctlz"}
    ops |= {row: f"arith.{row.replace('quot', 'div')}{sign}i" for row in ("quot", "rem", "min", "max")}
    return {
        **{row: partial(_plain, op, dtype) for row, op in ops.items()},
        "neg": partial(_negate, dtype),
        "shl": partial(_shift, "arith.shli", dtype),
        "shr": partial(_shift, f"arith.shr{sign}i", dtype),
        "mulhi": partial(_high_half, f"arith.mul{sign}i_extended"),
    }


def _float_rows(dtype: DType) -> Iterator[tuple[Spelling, Spell]]:
    for row, op in _FLOAT_ROWS.items():
        yield (row, dtype, dtype), partial(_plain, op, dtype)
    for row, predicate in {"eq": "oeq", "ne": "une", "lt": "olt", "le": "ole"}.items():
        yield (row, dtype, BOOL), partial(_plain, f"arith.cmpf {predicate},", BOOL)
    yield ("cast", dtype, BOOL), partial(_is_nonzero, dtype)
    for to in INTEGERS:
        yield ("cast_in_range", dtype, to), partial(_truncate, dtype, to)


def _rows() -> Iterator[tuple[Spelling, Spell]]:
    for dtype in (BOOL, *INTEGERS):
        yield from _bit_rows(dtype)
    for dtype in INTEGERS:
        yield from (((row, dtype, dtype), spell) for row, spell in _integer_rows(dtype).items())
    for dtype in (F32, F64):
        yield from _float_rows(dtype)
    for narrow, wide in ((F16, F32), (F32, F64), (F32, F32), (F64, F64)):
        yield ("cast", narrow, wide), partial(_conversion, "extf", wide)
        yield ("cast", wide, narrow), partial(_conversion, "truncf", narrow)
    real = [dtype for dtype in ALL if not dtype.is_complex]
    for dtype in real:
        yield ("select", dtype, dtype), _select
        yield from (
            (("bitcast", dtype, to), partial(_conversion, "bitcast", to)) for to in real if to.bits == dtype.bits
        )


SPELLINGS = dict(_rows())

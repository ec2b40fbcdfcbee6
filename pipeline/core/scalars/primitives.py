"""The operations that every back end spells, for bools, integers, f32 and f64."""

from typing import Any

import numpy as np

from ..dtypes import ALL, BOOL, F32, F64, INTEGERS, DType, Kind
from ..targets import Spelling
from .exact import fused_multiply_add
from .table import ROWS, Row, define
from .terms import Ops, Term


def _quot(a: Any, b: Any) -> Any:
    return (a - np.fmod(a, b)) // b


def _count(a: Any, count: Any) -> Any:
    return count & (8 * a.dtype.itemsize - 1)


def _fast_div(ops: Ops, a: Term, b: Term) -> Term:
    if 1e-37 < abs(ops.known(b) or 0) < 1e37:
        return a * (1.0 / b)
    return ops.rcp_approx(b) if ops.known(a) == 1 else ops.div_approx(a, b)


def _fast_sqrt(ops: Ops, x: Term) -> Term:
    return ops.sqrt_approx(x)


def _cast_in_range(a: Any, to: DType) -> Any:
    return ROWS["cast"].reference(a, to)


_ROWS = (
    Row("add", 2, Kind.NUMBER, np.add, commutative=True, python=("numpy.add",)),
    Row("sub", 2, Kind.NUMBER, np.subtract, python=("numpy.subtract",)),
    Row("mul", 2, Kind.NUMBER, np.multiply, commutative=True, python=("numpy.multiply",)),
    # A product that is rounded before any sum that uses it, which error-free transformations rely on.
    Row("mul_unfused", 2, Kind.FLOAT, np.multiply, commutative=True),
    Row("div", 2, Kind.FLOAT, np.divide, fast=_fast_div, python=("numpy.divide",)),
    Row("neg", 1, Kind.NUMBER, np.negative, python=("numpy.negative",)),
    Row("fma", 3, Kind.FLOAT, fused_multiply_add, python=("math.fma",)),
    Row("sqrt", 1, Kind.FLOAT, np.sqrt, fast=_fast_sqrt, python=("math.sqrt", "cmath.sqrt", "numpy.sqrt")),
    Row("floor", 1, Kind.FLOAT, np.floor, python=("numpy.floor",)),
    Row("ceil", 1, Kind.FLOAT, np.ceil, python=("numpy.ceil",)),
    Row("trunc", 1, Kind.FLOAT, np.trunc, python=("numpy.trunc",)),
    Row("rint", 1, Kind.FLOAT, np.rint, python=("numpy.rint",)),
    # Division that rounds towards zero. A divisor of 0, and the least integer over -1, may trap.
    Row("quot", 2, Kind.INTEGER, _quot, total=False),
    Row("rem", 2, Kind.INTEGER, np.fmod, total=False),
    Row("and", 2, Kind.BITS, np.bitwise_and, commutative=True, python=("numpy.bitwise_and",)),
    Row("or", 2, Kind.BITS, np.bitwise_or, commutative=True, python=("numpy.bitwise_or",)),
    Row("xor", 2, Kind.BITS, np.bitwise_xor, commutative=True, python=("numpy.bitwise_xor",)),
    # The count is taken modulo the width. `shr` of a signed type copies the sign.
    Row("shl", 2, Kind.INTEGER, lambda a, n: a << _count(a, n)),
    Row("shr", 2, Kind.INTEGER, lambda a, n: a >> _count(a, n)),
    # Of the comparisons, only `ne` holds for NaN.
    Row("eq", 2, Kind.REAL, np.equal, result=BOOL, commutative=True, python=("numpy.equal",)),
    Row("ne", 2, Kind.REAL, np.not_equal, result=BOOL, commutative=True, python=("numpy.not_equal",)),
    Row("lt", 2, Kind.NUMBER, np.less, result=BOOL, python=("numpy.less",)),
    Row("le", 2, Kind.NUMBER, np.less_equal, result=BOOL, python=("numpy.less_equal",)),
)
_MOVES = (
    Row("select", 3, Kind.REAL, np.where, leading=(BOOL,), widens=False),
    Row("bitcast", 1, Kind.NUMBER, lambda a, to: a.view(to.scalar_type), converts=True, widens=False),
)
define(*_ROWS, *_MOVES)
# Where one rounding or two will do. A target whose `fma` may not be fused spells this one.
define(Row("mul_add", 3, Kind.FLOAT, fused_multiply_add, lambda ops, *abc: ops.fma(*abc), ulps=float("inf")))
# A float to an integer, truncated. Out of range, and for NaN, it gives some integer and does no other harm.
define(Row("cast_in_range", 1, Kind.FLOAT, _cast_in_range, converts=True))

_BITS, _WIDE = (BOOL, *INTEGERS), (F32, F64)
_NUMBERS = [dtype for dtype in ALL if dtype.kind in Kind.NUMBER]

PRIMITIVES: frozenset[Spelling] = frozenset(
    [
        *((row.name, a, row.result or a) for row in _ROWS for a in _BITS + _WIDE if a.kind in row.accepts),
        *(("select", a, a) for a in (BOOL, *_NUMBERS)),
        *(("bitcast", a, b) for a in _NUMBERS for b in _NUMBERS if a.bits == b.bits),
        *(("cast", a, b) for a in _BITS for b in _BITS),
        *(("cast", a, b) for a in INTEGERS + _WIDE for b in _WIDE),
        *(("cast_in_range", a, b) for a in _WIDE for b in INTEGERS),
    ]
)
"""All other rows expand to these. Every target spells them, but for those that `refined.py` can build."""

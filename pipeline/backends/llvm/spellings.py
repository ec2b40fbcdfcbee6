"""How LLVM IR spells rows of the scalar table, on scalars and on vectors alike.

A spelling is a list of steps, each the text of one instruction, and the last gives the result. In a step:

    {0}, {1}    the operands' names             {_}         the name of the step before's value
    {t}, {r}    the operand and result types    {as:half}   `half`, or a vector of them
    {v[0]}      the first step's value          {of:i32 7}  7, or a vector of sevens
"""

from collections.abc import Iterator
from dataclasses import dataclass

from ...core.dtypes import ALL, BOOL, F32, F64, INTEGERS, DType
from ...core.targets import Spelling
from .function import Function, Value, Values, literal, widen

Steps = tuple[str, ...]


@dataclass(frozen=True)
class _Types:
    lanes: int | None

    def __format__(self, element: str) -> str:
        return widen(element, self.lanes)


@dataclass(frozen=True)
class _Constants:
    lanes: int | None

    def __format__(self, typed: str) -> str:
        element, text = typed.split()
        return literal(element, text, self.lanes).name


def spell(function: Function, steps: Steps, operands: Values, result: str, lanes: int | None) -> Value:
    names, made = [operand.name for operand in operands], list[str]()
    fields = {"t": operands[-1].type, "r": result, "as": _Types(lanes), "of": _Constants(lanes), "v": made}
    for step in steps:
        made.append(function.let(result, step.format(*names, **fields, _=made[-1] if made else "")).name)
    return Value(result, made[-1] if made else names[0])


def intrinsic(name: str, arity: int = 1, *more: str) -> Steps:
    arguments = [f"{{t}} {{{place}}}" for place in range(arity)]
    return (f"call {{r}} @llvm.{name}({', '.join([*arguments, *more])})",)


def _binary(instruction: str) -> Steps:
    return (f"{instruction} {{t}} {{0}}, {{1}}",)


def _conversion(instruction: str) -> Steps:
    return (f"{instruction} {{t}} {{0}} to {{r}}",)


def _bit_rows(dtype: DType) -> Iterator[tuple[Spelling, Steps]]:
    sign = "s" if dtype.is_signed else "u"
    for row in ("and", "or", "xor"):
        yield (row, dtype, dtype), _binary(row)
    for row, predicate in {"eq": "eq", "ne": "ne", "lt": f"{sign}lt", "le": f"{sign}le"}.items():
        yield (row, dtype, BOOL), _binary(f"icmp {predicate}")
    for to in INTEGERS:
        change = "trunc" if to.bits < dtype.bits else "sext" if dtype.is_signed else "zext"
        yield ("cast", dtype, to), () if to.bits == dtype.bits else _conversion(change)
    for to in (F32, F64):
        yield ("cast", dtype, to), _conversion(f"{sign}itofp")
    yield ("cast", dtype, BOOL), ("icmp ne {t} {0}, zeroinitializer",)


def _integer_rows(dtype: DType) -> dict[str, Steps]:
    sign, bits = "s" if dtype.is_signed else "u", dtype.bits
    count, wide = f"and {{t}} {{1}}, {{of:i{bits} {bits - 1}}}", f"{{as:i{2 * bits}}}"
    extend = "sext" if dtype.is_signed else "zext"
    return {
        **{row: _binary(row) for row in ("add", "sub", "mul")},
        "neg": ("sub {t} zeroinitializer, {0}",),
        "quot": _binary(f"{sign}div"),
        "rem": _binary(f"{sign}rem"),
        "shl": (count, "shl {t} {0}, {_}"),
        "shr": (count, f"{'ashr' if dtype.is_signed else 'lshr'} {{t}} {{0}}, {{_}}"),
        "min": intrinsic(f"{sign}min", 2),
        "max": intrinsic(f"{sign}max", 2),
        "abs": intrinsic("abs", 1, "i1 false") if dtype.is_signed else (),
        "popcount": intrinsic("ctpop"),
        "clz": intrinsic("ctlz", 1, "i1 false"),
        "mulhi": (
            f"{extend} {{t}} {{0}} to {wide}",
            f"{extend} {{t}} {{1}} to {wide}",
            f"mul {wide} {{v[0]}}, {{v[1]}}",
            f"lshr {wide} {{_}}, {{of:i{2 * bits} {bits}}}",
            f"trunc {wide} {{_}} to {{r}}",
        ),
    }


_FLOAT_ROWS = {
    **{row: _binary(f"f{row} contract") for row in ("add", "sub", "mul")},
    **{row: intrinsic(row) for row in ("sqrt", "floor", "ceil", "trunc")},
    # With no fence, a negation that folds into the product lends it the flags of the sum.
    "mul_unfused": (*_binary("fmul"), "call {r} @llvm.arithmetic.fence({r} {_})"),
    "div": _binary("fdiv"),
    "neg": ("fneg {t} {0}",),
    "fma": intrinsic("fma", 3),
    "rint": intrinsic("roundeven"),
    "abs": intrinsic("fabs"),
}


def _float_rows(dtype: DType) -> Iterator[tuple[Spelling, Steps]]:
    for row, steps in _FLOAT_ROWS.items():
        yield (row, dtype, dtype), steps
    for row, predicate in {"eq": "oeq", "ne": "une", "lt": "olt", "le": "ole"}.items():
        yield (row, dtype, BOOL), _binary(f"fcmp {predicate}")
    yield ("cast", dtype, dtype), ()
    yield ("cast", dtype, BOOL), ("fcmp une {t} {0}, zeroinitializer",)
    for to in INTEGERS:
        # Out of range LLVM's result is poison, which a branch on it would turn into undefined behaviour.
        yield ("cast_in_range", dtype, to), (*_conversion("fptosi" if to.is_signed else "fptoui"), "freeze {r} {_}")


def _rows() -> Iterator[tuple[Spelling, Steps]]:
    for dtype in (BOOL, *INTEGERS):
        yield from _bit_rows(dtype)
    for dtype in INTEGERS:
        yield from (((row, dtype, dtype), steps) for row, steps in _integer_rows(dtype).items())
    for dtype in (F32, F64):
        yield from _float_rows(dtype)
    yield ("cast", F32, F64), _conversion("fpext")
    yield ("cast", F64, F32), _conversion("fptrunc")
    real = [dtype for dtype in ALL if not dtype.is_complex]
    for dtype in real:
        yield ("select", dtype, dtype), ("select {as:i1} {0}, {t} {1}, {t} {2}",)
        yield from ((("bitcast", dtype, to), _conversion("bitcast")) for to in real if to.bits == dtype.bits)


SPELLINGS = dict(_rows())
"""The primitives, and the other rows that LLVM lowers well for any machine."""

"""How SPIR-V spells rows of the scalar table.

All float arithmetic is marked exact, since a driver may otherwise reassociate it. The printer fuses products itself.
"""

from collections.abc import Callable, Iterator
from functools import partial

from ...core.dtypes import ALL, BOOL, F16, F32, F64, I32, INTEGERS, U32, DType
from ...core.scalars.exponentials import LOG2_E, LOG2_E_HIGH, LOG2_E_LOW
from ...core.scalars.formats import FORMATS
from ...core.targets import Spelling
from .function import Function
from .module import Id

Spell = Callable[..., Id]
"""`(code, dtype of the last operand, dtype of the result, *operands)`"""
Rows = Iterator[tuple[Spelling, Spell]]


def _plain(op: str, code: Function, _: DType, to: DType, *operands: Id) -> Id:
    return code.let(op, to, *operands)


def _exact(op: str, code: Function, _: DType, to: DType, *operands: Id) -> Id:
    return code.exact(code.let(op, to, *operands))


def _extended(name: str, code: Function, _: DType, to: DType, *operands: Id) -> Id:
    return code.extended(name, to, *operands)


def _fma(code: Function, _: DType, to: DType, *operands: Id) -> Id:
    return code.exact(code.extended("Fma", to, *operands))


def _exp(code: Function, _: DType, to: DType, x: Id) -> Id:
    number, fma = partial(code.constant, dtype=F32), partial(_fma, code, F32, F32)
    rounder = FORMATS[F32].rounder
    share = code.extended("FClamp", F32, fma(x, number(LOG2_E / 252), number(0.5)), number(0.0), number(1.0))
    # Its low bits are n + 127.
    count = fma(share, number(252.0), number(rounder + 1))
    rest = _exact("FSub", code, F32, F32, number(rounder + 127), count)
    rest = fma(x, number(LOG2_E_LOW), fma(x, number(LOG2_E_HIGH), rest))
    scale = code.let("Bitcast", F32, code.let("ShiftLeftLogical", U32, code.let("Bitcast", U32, count), code.word(23)))
    return _exact("FMul", code, F32, F32, code.extended("Exp2", F32, rest), scale)


def _reciprocal(code: Function, _: DType, to: DType, a: Id) -> Id:
    return code.let("FDiv", to, code.constant(1.0, to), a)


def _remainder(code: Function, _: DType, to: DType, a: Id, b: Id) -> Id:
    """Vulkan leaves `OpSRem` undefined for negative operands."""
    return code.let("ISub", to, a, code.let("IMul", to, b, code.let("SDiv", to, a, b)))


def _shift(op: str, code: Function, _: DType, to: DType, a: Id, count: Id) -> Id:
    if count.bits is not None:
        return code.let(op, to, a, code.word(count.bits % to.bits))
    return code.let(
        op, to, a, code.let("BitwiseAnd", U32, resize(code, to.unsigned, U32, count), code.word(to.bits - 1))
    )


def _high_product(op: str, code: Function, _: DType, to: DType, a: Id, b: Id) -> Id:
    halves = code.declare("TypeStruct", None, code.type(to), code.type(to))
    return code.let("CompositeExtract", to, code.let(op, halves, a, b), 1)


def _leading_zeros(code: Function, _: DType, to: DType, a: Id) -> Id:
    return code.let("ISub", to, code.word(31), code.extended("FindUMsb", to, a))


def resize(code: Function, source: DType, to: DType, a: Id) -> Id:
    """From one integer type to another."""
    if source.bits == to.bits:
        return a
    if a.bits is not None:
        return code.constant(source.wrap(a.bits), to)
    return code.let("SConvert" if source.is_signed and to.bits > source.bits else "UConvert", to, a)


def reinterpret(code: Function, source: DType, to: DType, a: Id) -> Id:
    if code.carrier(source) is code.carrier(to):
        return a
    return code.let("Bitcast", to, a) if a.bits is None else code.of_bits(a.bits, to)


def _from_bool(code: Function, _: DType, to: DType, a: Id) -> Id:
    return code.let("Select", to, a, code.constant(1, to), code.constant(0, to))


def _to_bool(code: Function, source: DType, _: DType, a: Id) -> Id:
    return code.let("FUnordNotEqual" if source.is_float else "INotEqual", BOOL, a, code.constant(0, source))


def _whole(dtype: DType) -> DType:
    return dtype if dtype.bits >= 32 else I32


def _to_float(code: Function, source: DType, to: DType, a: Id) -> Id:
    return code.let("ConvertSToF" if source.is_signed else "ConvertUToF", to, resize(code, source, _whole(source), a))


def _to_integer(code: Function, _: DType, to: DType, a: Id) -> Id:
    whole = _whole(to)
    return resize(code, whole, to, code.let("ConvertFToS" if whole.is_signed else "ConvertFToU", whole, a))


def _equality(name: str, code: Function, source: DType, _: DType, a: Id, b: Id) -> Id:
    """A driver may take a value for equal to itself, or if it need not keep NaN, for a number."""
    if a is not b:
        return code.let("FOrdEqual" if name == "eq" else "FUnordNotEqual", BOOL, a, b)
    if code.keeps_nan:
        is_nan = code.let("IsNan", BOOL, a)
        return is_nan if name == "ne" else code.let("LogicalNot", BOOL, is_nan)
    word = source.unsigned
    magnitude = code.let("BitwiseAnd", word, reinterpret(code, source, word, a), code.constant(source.signed.max, word))
    infinity = reinterpret(code, source, word, code.constant(float("inf"), source))
    if name == "eq":
        return code.let("ULessThanEqual", BOOL, magnitude, infinity)
    return code.let("ULessThan", BOOL, infinity, magnitude)


def _widen_half(code: Function, _: DType, to: DType, a: Id) -> Id:
    return code.exact(code.let("FConvert", to, code.let("Bitcast", code.number_type(F16), a)))


def _narrow_to_half(code: Function, _: DType, to: DType, a: Id) -> Id:
    return code.let("Bitcast", to, code.exact(code.let("FConvert", code.number_type(F16), a)))


def _same(code: Function, _: DType, to: DType, a: Id) -> Id:
    return a


def _integer_rows(dtype: DType) -> Rows:
    sign = "S" if dtype.is_signed else "U"
    plain = {"add": "IAdd", "sub": "ISub", "mul": "IMul", "neg": "SNegate", "quot": f"{sign}Div"}
    plain |= {row: f"Bitwise{row.capitalize()}" for row in ("and", "or", "xor")}
    rows: dict[str, Spell] = {row: partial(_plain, op) for row, op in plain.items()} | {
        "shl": partial(_shift, "ShiftLeftLogical"),
        "shr": partial(_shift, "ShiftRightArithmetic" if dtype.is_signed else "ShiftRightLogical"),
        "min": partial(_extended, f"{sign}Min"),
        "max": partial(_extended, f"{sign}Max"),
    }
    rows["rem"] = _remainder if dtype.is_signed else partial(_plain, "UMod")
    if dtype.bits == 32:
        rows["mulhi"] = partial(_high_product, f"{sign}MulExtended")
        rows |= {"popcount": partial(_plain, "BitCount"), "clz": _leading_zeros}
    yield from (((row, dtype, dtype), spell) for row, spell in rows.items())
    for row, op in {"eq": "IEqual", "ne": "INotEqual", "lt": f"{sign}LessThan", "le": f"{sign}LessThanEqual"}.items():
        yield (row, dtype, BOOL), partial(_plain, op)
    yield from ((("cast", dtype, to), resize) for to in INTEGERS)
    for real in (F32, F64):
        yield ("cast", dtype, real), _to_float
        yield ("cast_in_range", real, dtype), _to_integer


def _float_rows(dtype: DType) -> Rows:
    for row, op in {"add": "FAdd", "sub": "FSub", "mul": "FMul", "mul_unfused": "FMul", "div": "FDiv"}.items():
        yield (row, dtype, dtype), partial(_exact, op)
    extended = {"sqrt": "Sqrt", "floor": "Floor", "ceil": "Ceil", "trunc": "Trunc", "rint": "RoundEven", "abs": "FAbs"}
    yield from (((row, dtype, dtype), partial(_extended, name)) for row, name in extended.items())
    yield ("neg", dtype, dtype), partial(_exact, "FNegate")
    yield from (((row, dtype, dtype), _fma) for row in ("fma", "mul_add"))
    yield from (((row, dtype, BOOL), partial(_equality, row)) for row in ("eq", "ne"))
    yield ("lt", dtype, BOOL), partial(_plain, "FOrdLessThan")
    yield ("le", dtype, BOOL), partial(_plain, "FOrdLessThanEqual")
    yield from ((("cast", dtype, to), _same if to is dtype else partial(_exact, "FConvert")) for to in (F32, F64))


def _rows() -> Rows:
    for dtype in INTEGERS:
        yield from _integer_rows(dtype)
    for dtype in (F32, F64):
        yield from _float_rows(dtype)
    logic = {"and": "And", "or": "Or", "xor": "NotEqual", "eq": "Equal", "ne": "NotEqual"}
    yield from (((row, BOOL, BOOL), partial(_plain, f"Logical{op}")) for row, op in logic.items())
    yield ("cast", BOOL, BOOL), _same
    for dtype in (*INTEGERS, F32, F64):
        yield ("cast", BOOL, dtype), _from_bool
        yield ("cast", dtype, BOOL), _to_bool
    real = [dtype for dtype in ALL if not dtype.is_complex]
    for dtype in real:
        yield ("select", dtype, dtype), partial(_plain, "Select")
        yield from ((("bitcast", dtype, to), reinterpret) for to in real if to.bits == dtype.bits)
    yield ("cast", F16, F32), _widen_half
    yield ("cast", F32, F16), _narrow_to_half
    fast = {"exp2": "Exp2", "log2": "Log2", "sin": "Sin", "cos": "Cos", "sqrt": "Sqrt", "rsqrt": "InverseSqrt"}
    yield from (((f"{row}_approx", F32, F32), partial(_extended, name)) for row, name in fast.items())
    yield ("div_approx", F32, F32), partial(_plain, "FDiv")
    yield ("exp", F32, F32), _exp
    yield ("rcp_approx", F32, F32), _reciprocal


SPELLINGS = dict(_rows())

"""Casts, the numeric builtins, `math`, `cmath` and NumPy's ufuncs. Most are rows of the scalar table."""

import contextlib
import importlib
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np

from ....core import dtypes
from ....core.errors import CompileError
from ....core.scalars import ROWS
from ....language import functions
from .. import operators
from ..arithmetic import apply_row, calculate, extreme, invert, is_python_number, negate, select
from ..calls import FALLBACKS, LIBRARY, Intrinsic, apply_on_host, call, invoke, on_host, on_numbers
from ..comparisons import compare
from ..numbers import dtype_named, type_of
from ..objects import converted, special_method
from ..promotion import arithmetic, inexact, inexact_in_numpy, promote, promote_all, rank
from ..sizes import foresee
from ..stage import Stage
from ..tiles.mapping import mapped
from ..values import (
    BOOL,
    COMPLEX,
    FLOAT,
    INT,
    NumberType,
    Scalar,
    Tile,
    Value,
    describe,
    is_from_host,
    number_type,
    typed,
)
from . import prelude
from .members import bit_count, conjugate, part_of

# Casts


def _cast_to(s: Stage, function: Any) -> Value:
    if isinstance(function, np.dtype) or (isinstance(function, type) and issubclass(function, np.generic)):
        kind = typed(dtype_named(function))

        def run(s: Stage, value: Value = 0, /, *imaginary: Value) -> Value:
            value = on_host(s, float, [value]) if isinstance(value, str) else value
            return _complex(s, value, *imaginary, kind=kind) if imaginary else s.n.cast(value, kind)

        return Intrinsic(str(kind), run, takes_numbers=True)
    return None


FALLBACKS.append(_cast_to)


def _python_cast(kind: NumberType, s: Stage, value: Value = 0, /, *base: Value) -> Value:
    if method := special_method(s, value, f"__{kind}__"):
        return call(s, method)
    value = s.n.single(value, f"{kind}() gives one number, and is given {{}}", "Convert a tile with .astype().")
    if isinstance(value, str) or base:
        return on_host(s, kind.python_type, (value, *base))
    if not isinstance(value, Scalar) and not type_of(value).dtype.is_complex:
        with contextlib.suppress(OverflowError, ValueError):
            return kind.python_type(value)
    return s.n.cast(value, kind)


on_numbers(int)(partial(_python_cast, INT))
on_numbers(float)(partial(_python_cast, FLOAT))


@on_numbers(complex)
def _complex(s: Stage, real: Value = 0, imag: Value = None, *, kind: NumberType = COMPLEX) -> Value:
    if imag is None:
        return on_host(s, complex, [real]) if isinstance(real, str) else s.n.cast(real, kind)
    from_host = is_from_host(real) and is_from_host(imag)
    part = s.n.held_as(kind, from_host).part
    pair = s.n.aligned([s.n.parts(real, part), s.n.parts(imag, part)])
    return s.n.wrap([one for (one,) in pair], kind, real, imag)


@on_numbers(functions.bitcast)
def _bitcast(s: Stage, value: Value, dtype: Value) -> Value:
    to, kind = dtype_named(dtype), type_of(value)
    source = kind.dtype
    if kind in (INT, FLOAT) and (to.bits >= 32 or kind == INT):
        # A Python number has no width of its own.
        source = dtypes.named(f"f{to.bits}") if kind == FLOAT else to.unsigned
    if source.bits != to.bits or not all(one.kind in dtypes.Kind.NUMBER for one in (source, to)):
        raise CompileError(f"the bits of {describe(value)} do not make {to}", remedy="Cast it to that width first.")
    bits = s.b.const(value, source) if kind == INT and isinstance(value, int) else s.n.raw(value, source)
    return s.n.wrap([s.b.scalar("bitcast", bits, to=to)], typed(to), value)


# Functions that are rows


def _common(operands: Sequence[Value]) -> NumberType:
    return promote_all(map(type_of, operands))


def _in_floats(operands: Sequence[Value], convert: Callable[[NumberType], NumberType]) -> NumberType:
    types = [type_of(operand) for operand in operands]
    if all(rank(kind.dtype) < 2 for kind in types) and any(kind.dtype.bits >= 32 and not kind.weak for kind in types):
        return FLOAT
    return convert(promote_all(types))


def _arity(name: str, count: int, operands: Sequence[Value]) -> None:
    if len(operands) != count:
        raise CompileError(f"{name} takes {count} numbers, not {len(operands)}", remedy="Correct the call.")


def _math(row: str, name: str, s: Stage, /, *operands: Value) -> Value:
    _arity(name, ROWS[row].arity, operands)
    operands = tuple(converted(s, operand, "__float__", "__index__") for operand in operands)
    kind = _in_floats(operands, inexact)
    if name.startswith("cmath."):
        kind = promote(kind, COMPLEX)
    elif kind.dtype.is_complex:
        raise CompileError(f"{name} takes real numbers", remedy="Use cmath's function, or NumPy's.")
    return apply_row(s.n, row, operands, kind, name)


def _ufunc(row: str, name: str, s: Stage, /, *operands: Value, dtype: Value = None) -> Value:
    _arity(name, ROWS[row].arity, operands)
    if dtype is not None and ROWS[row].result is None:
        operands = tuple(s.n.cast(operand, typed(dtype_named(dtype))) for operand in operands)
    if row in ("eq", "ne", "lt", "le"):
        return compare(s.n, row, operands[0], operands[1])
    if row in ("div", "and", "or", "xor") or (row == "pow" and not all(map(is_python_number, operands))):
        return calculate(s.n, row, *operands, spelling=name)
    accepts = ROWS[row].accepts
    if dtypes.Kind.SIGNED in accepts:
        kind = _common(operands)
        return apply_row(s.n, row, operands, kind if dtypes.Kind.BOOL in accepts else arithmetic(kind), name)
    if row in ("floor", "ceil", "trunc") and rank(type_of(operands[0]).dtype) < 2:
        return operands[0]
    return apply_row(s.n, row, operands, _in_floats(operands, inexact_in_numpy), name)


for _row in ROWS.values():
    for _name in _row.python:
        on_numbers(_name)(partial(_ufunc if _name.startswith("numpy.") else _math, _row.name, _name))

on_numbers(functions.rsqrt)(lambda s, x: _math("rsqrt", "ruda.rsqrt", s, x))
on_numbers(functions.fma)(lambda s, a, b, c: _math("fma", "ruda.fma", s, a, b, c))


def _to_int(row: str, s: Stage, value: Value, /) -> Value:
    if method := special_method(s, value, f"__{row}__"):
        return call(s, method)
    kind = type_of(value)
    return s.n.cast(apply_row(s.n, row, [value], kind) if kind.dtype.is_float else value, INT)


for _name in ("floor", "ceil", "trunc"):
    on_numbers(f"math.{_name}")(partial(_to_int, _name))


@on_numbers(round)
def _round(s: Stage, number: Value, ndigits: Value = None) -> Value:
    if method := special_method(s, number, "__round__"):
        return call(s, method, *(() if ndigits is None else (ndigits,)))
    return _to_int("rint", s, number) if ndigits is None else mapped(s, prelude.round_to, (number, ndigits), {})


def _log(name: str, s: Stage, value: Value, base: Value = None, /) -> Value:
    natural = _math("log", name, s, value)
    return natural if base is None else calculate(s.n, "div", natural, _math("log", name, s, base))


for _name in ("math.log", "cmath.log"):
    on_numbers(_name)(partial(_log, _name))


@on_numbers("math.hypot")
def _hypot(s: Stage, *sides: Value) -> Value:
    first = _math("fabs", "math.hypot", s, *sides[:1] or [0]) if len(sides) < 2 else sides[0]
    return reduce(partial(_math, "hypot", "math.hypot", s), sides[1:], first)


def _divisors(row: str, s: Stage, /, *numbers: Value) -> Value:
    whole = [s.n.integers(number, f"an argument of math.{row}") for number in numbers]
    return reduce(lambda a, b: apply_row(s.n, row, [a, b], INT), whole, int(row == "lcm"))


for _name in ("gcd", "lcm"):
    on_numbers(f"math.{_name}")(partial(_divisors, _name))


def _with_exponents(value: Value) -> tuple[NumberType, NumberType]:
    """The value's float type, and one in which its exponents are exact."""
    kind = inexact(type_of(value))
    return kind, typed(dtypes.F32) if kind.dtype.is_narrow_float else kind


@on_numbers("math.ldexp", "numpy.ldexp")
def _ldexp(s: Stage, value: Value, exponent: Value, /) -> Value:
    kind, wide = _with_exponents(value)
    return s.n.cast(apply_row(s.n, "ldexp", [value, s.n.integers(exponent, "the exponent")], wide), kind)


def _frexp(whole: NumberType, s: Stage, value: Value, /) -> Value:
    kind, wide = _with_exponents(value)
    mantissa, exponent = (apply_row(s.n, row, [value], wide) for row in ("frexp_mantissa", "frexp_exponent"))
    return s.n.cast(mantissa, kind), s.n.cast(s.n.cast(exponent, typed(dtypes.I32)), whole)


on_numbers("math.frexp")(partial(_frexp, INT))
on_numbers("numpy.frexp")(partial(_frexp, typed(dtypes.I32)))


@on_numbers("math.modf", "numpy.modf")
def _modf(s: Stage, value: Value, /) -> Value:
    return tuple(apply_row(s.n, row, [value], inexact(type_of(value))) for row in ("modf_fraction", "trunc"))


# Functions that are a few operators


@on_numbers(divmod, "numpy.divmod")
def _divmod(s: Stage, a: Value, b: Value, /) -> Value:
    if method := special_method(s, a, "__divmod__"):
        return call(s, method, b)
    return operators.binary(s, "floordiv", a, b), operators.binary(s, "mod", a, b)


@on_numbers(pow)
def _pow(s: Stage, base: Value, exp: Value, mod: Value = None) -> Value:
    return (
        operators.binary(s, "pow", base, exp) if mod is None else mapped(s, prelude.power_modulo, (base, exp, mod), {})
    )


def _extreme(name: str, s: Stage, /, *arguments: Value, **options: Value) -> Value:
    if len(arguments) > 1 and not options and (tiles := [one for one in arguments if isinstance(one, Tile)]):
        problem = f"{name}() picks one of its arguments, and {describe(tiles[0])} has no place in their order"
        raise CompileError(problem, remedy=f"Use np.{name}imum for each element, or .{name}() over the tile.")
    if len(arguments) > 1 and not options and all(map(number_type, arguments)):
        return reduce(partial(extreme, s.n, name), arguments)
    if not arguments or (len(arguments) > 1 and "default" in options):
        raise CompileError(f"{name}() takes one iterable, or several values", remedy="Correct the call.")
    return invoke(s, prelude.extreme, [name == "max", arguments if len(arguments) > 1 else arguments[0]], options)


for _name in ("min", "max"):
    on_numbers(f"builtins.{_name}")(partial(_extreme, _name))


def _logical(row: str, s: Stage, a: Value, b: Value, /) -> Value:
    return calculate(s.n, row, s.n.cast(a, BOOL), s.n.cast(b, BOOL))


for _name in ("and", "or", "xor"):
    on_numbers(f"numpy.logical_{_name}")(partial(_logical, _name))

on_numbers(np.logical_not)(lambda s, x, /: negate(s.n, s.n.cast(x, BOOL)))
on_numbers(np.greater)(lambda s, a, b, /: compare(s.n, "gt", a, b))
on_numbers(np.greater_equal)(lambda s, a, b, /: compare(s.n, "ge", a, b))
on_numbers(np.invert)(lambda s, x, /: invert(s.n, x))
on_numbers(np.positive)(lambda s, x, /: operators.unary(s, "pos", x))
on_numbers(np.conjugate)(conjugate)
on_numbers(np.real)(lambda s, val: part_of(s, val, 0))
on_numbers(np.imag)(lambda s, val: part_of(s, val, 1))
on_numbers(np.bitwise_count)(lambda s, x, /: s.n.cast(bit_count(s, x), typed(dtypes.U8)))
on_numbers(np.where)(lambda s, condition, x, y, /: select(s.n, s.n.cast(condition, BOOL), x, y))


@on_numbers(np.float_power)
def _float_power(s: Stage, a: Value, b: Value, /) -> Value:
    return apply_row(s.n, "pow", [a, b], _in_floats([a, b], inexact))


# Python itself gives the answer for its own constants, which keeps ints exact and results compile-time values.


def _is_plain(value: Value) -> bool:
    return all(map(_is_plain, value)) if isinstance(value, tuple) else isinstance(value, int | float | complex | range)


def _folding(name: str, meaning: Value) -> Intrinsic:
    module, _, attribute = name.partition(".")

    def run(s: Stage, /, *arguments: Value, **keywords: Value) -> Value:
        given = (*arguments, *keywords.values())
        if _is_plain(given) and not any(isinstance(value, np.generic) for value in given):
            function = getattr(importlib.import_module(module), attribute)
            s.b.spend(foresee(function, arguments, keywords))
            # Where Python raises, the kernel's own meaning gives NumPy's value.
            with contextlib.suppress(CompileError):
                return apply_on_host(s, function, arguments, keywords)
        return invoke(s, meaning, arguments, keywords)

    return Intrinsic(name.removeprefix("builtins."), run, takes_either=True)


def _by_element(function: Any, s: Stage, /, *arguments: Value, **keywords: Value) -> Value:
    return mapped(s, function, arguments, keywords)


LIBRARY.update(prelude.FUNCTIONS)
for _name, _meaning in prelude.OF_NUMBERS.items():
    on_numbers(_name)(partial(_by_element, _meaning))
for _name, _meaning in list(LIBRARY.items()):
    if _name.startswith(("math.", "cmath.")) or _name in ("builtins.round", "builtins.sum"):
        LIBRARY[_name] = _folding(_name, _meaning)

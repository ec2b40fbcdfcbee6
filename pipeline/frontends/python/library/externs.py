"""Calls of `ruda.extern` functions, in the way that `core/externs.py` describes."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from xdsl.ir import SSAValue

from ....core.dtypes import BOOL, U32, U64, DType
from ....core.errors import CompileError, UnsupportedError
from ....core.externs import Extern, Parameter, carrier
from ....dialects import kir
from .. import tensors
from ..calls import FALLBACKS, Intrinsic
from ..numbers import type_of
from ..promotion import rank
from ..stage import Stage
from ..values import Root, Scalar, Tile, Value, View, describe, is_constant, number_type, typed


def _call(function: Extern, s: Stage, /, *arguments: Value) -> Value:
    _require_allowed(s, function)
    if len(arguments) != len(function.parameters):
        problem = f"{function.signature} is given {len(arguments)} argument{'s' * (len(arguments) != 1)}"
        raise CompileError(problem, remedy="Correct the call.")
    result, given = function.result, list[SSAValue | tuple[View, Parameter]]()
    if result and result.is_complex:
        base = kir.Builder.at_start(s.flow.home, s.b.location).alloc(kir.TensorType(kir.Memory(result, (), "local")))
        given.append((cell := View.whole(Root(base, "", result, (), "local")), Parameter(result, True)))
    for place, (value, parameter) in enumerate(zip(arguments, function.parameters, strict=True), start=1):
        role = f"argument {place} of {function.signature}"
        given += (
            [(_array(value, parameter, role), parameter)] if parameter.is_array else _number(s, value, parameter, role)
        )
    operands = [one if isinstance(one, SSAValue) else _lent(s, *one) for one in given]
    types = [kir.value_type(carrier(result))] if result and not result.is_complex else []
    made = s.b.create(kir.CallOp, operands, types, {"attribute": kir.CalleeAttr(kir.Callee(function.entry, function))})
    if result is None:
        return None
    return (
        tensors.load(s, cell) if result.is_complex else Scalar((_unpacked(s, made.results[0], result),), typed(result))
    )


def _require_allowed(s: Stage, function: Extern) -> None:
    if not s.context.unsafe:
        raise CompileError(
            f"{function.name} is an extern function, which Ruda cannot check for races, bounds or divergence",
            remedy="Call it under `with ruda.unsafe():`.",
        )
    if not s.target.links_externs:
        raise UnsupportedError(
            f"{function.name} is an extern function, which the {s.target.name} target cannot call",
            remedy="Run the kernel on `cuda`, or write the function in Python.",
        )
    if s.geometry.tiles:
        raise CompileError(
            f"a tile program acts as one thread, and cannot call the extern function {function.name}",
            remedy="Launch the kernel as k[count, dim](...), and take a tile's elements with tile.to_threads.",
        )


def _number(s: Stage, value: Value, parameter: Parameter, role: str) -> Sequence[SSAValue]:
    value, dtype = tensors.as_number(s, value), parameter.dtype
    if isinstance(value, Tile) or number_type(value) is None:
        raise CompileError(f"{role} is {describe(value)}", remedy="Give one number.")
    if rank(type_of(value).dtype) > rank(dtype):
        raise CompileError(f"{role} is {describe(value)}", remedy=f"Convert it, as with ruda.{dtype.name}(...).")
    parts = s.n.promoted(value, typed(dtype), from_host=False)
    if carrier(dtype) is dtype.part:
        return parts
    return [s.b.cast(s.b.scalar("bitcast", *parts, to=dtype.unsigned) if dtype.is_float else parts[0], U32)]


def _unpacked(s: Stage, word: SSAValue, dtype: DType) -> SSAValue:
    if carrier(dtype) is dtype or dtype is BOOL or dtype.is_integer:
        return s.b.cast(word, dtype)
    return s.b.scalar("bitcast", s.b.cast(word, dtype.unsigned), to=dtype)


def _array(view: Value, parameter: Parameter, role: str) -> View:
    if not isinstance(view, View) or view.root.space not in ("shared", "local"):
        remedy = "Give a ruda.shared or ruda.local array, and copy a tensor's elements through that."
        raise CompileError(f"{role} is {describe(view)}", remedy=remedy)
    if view.root.dtype is not parameter.dtype or parameter.rank not in (None, len(view.axes)):
        wanted = f"{parameter.dtype}" + f" with rank {parameter.rank}" * (parameter.rank is not None)
        raise CompileError(f"{role} is {describe(view)}", remedy=f"Give an array of {wanted}.")
    if not _is_dense(view):
        remedy = "Give a whole array, a row of one, or a slice of its first axis with no step."
        raise CompileError(f"{role} is a view whose elements may not lie side by side, in order", remedy=remedy)
    return view


def _is_dense(view: View) -> bool:
    shape = view.root.shape
    axes = [(axis, length) for axis, length in zip(view.axes, view.shape, strict=True) if axis.along is not None]
    return all(
        axis.along == along and _is(axis.step, 1) and (along == len(shape) - len(axes) or _is(length, shape[along]))
        for along, (axis, length) in enumerate(axes, start=len(shape) - len(axes))
    )


def _is(value: Value, number: int) -> bool:
    return is_constant(value) and bool(value == number)


def _lent(s: Stage, view: View, parameter: Parameter) -> SSAValue:
    """Other threads may wait for this one in the call, so a view that failed its check becomes the array's start."""
    base, origin, valid = tensors.address(s, view)
    operands = [base, *(s.b.scalar("select", valid, index, 0) for index in origin)]
    return s.b.value(
        kir.LendOp, operands, kir.value_type(U64), attribute=kir.ModeAttr(kir.Mode(unsafe=not parameter.read_only))
    )


def _stand_in(s: Stage, function: Any) -> Value:
    return Intrinsic(function.name, partial(_call, function)) if isinstance(function, Extern) else None


FALLBACKS.append(_stand_in)

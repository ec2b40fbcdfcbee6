"""Turns numbers into IR and back, and converts them between types."""

import enum
import types
from collections.abc import Sequence

import numpy as np
from xdsl.ir import SSAValue

from ...core import dtypes
from ...core.artifact import Field
from ...core.dtypes import F64, I64, U64, DType
from ...core.errors import CompileError
from ...core.layouts import Shape
from ...core.limits import TILE_ELEMENTS
from ...dialects import kir
from ...dialects.tile import Tiles
from .budget import Budget
from .promotion import complex_of, rank
from .tiles.broadcasting import checked, common_shape, folded, offsets, reshaped, shape_in_ir, spread
from .tiles.limits import limits_of
from .values import (
    BOOL,
    INT,
    Function,
    NumberType,
    Piece,
    Scalar,
    Tile,
    Value,
    View,
    describe,
    held,
    is_constant,
    is_from_host,
    number_type,
    shape_of,
)

Parts = tuple[SSAValue, ...]


def example_index(view: View) -> str:
    return f"t[{', '.join('ijklmnopq'[: len(view.axes)]) or '()'}]"


def type_of(value: Value) -> NumberType:
    if (kind := number_type(value)) is None:
        remedy = "Use numbers here."
        if isinstance(value, View):
            remedy = f"Index it first, as in {example_index(value)}."
        elif isinstance(value, Piece):
            remedy = "Read it first, with .load()."
        elif value is None:
            remedy = "Give it a number on every path. A function that ends without `return` gives None."
        raise CompileError(f"expected a number, not {describe(value)}", remedy=remedy)
    return kind


class Numbers:
    def __init__(self, b: Budget, weak_float: DType, has_tiles: bool) -> None:
        self.b, self.weak_float = b, weak_float
        self.tiles, self._has_tiles = Tiles(b), has_tiles

    def held_as(self, kind: NumberType, from_host: bool) -> DType:
        """The dtype in the IR. Only the host's weak floats are always f64."""
        if from_host or not kind.weak or rank(kind.dtype) < 2:
            return kind.dtype
        return complex_of(self.weak_float) if kind.dtype.is_complex else self.weak_float

    def wrap(self, parts: Sequence[SSAValue], kind: NumberType, *sources: Value) -> Value:
        """A compile-time value only if its sources are, so that what the builder folds never changes a meaning."""
        numbers = [number for part in parts if (number := kir.constant_of(part)) is not None]
        if len(numbers) < len(parts) or not is_constant(sources):
            return held(parts, kind, all(map(is_from_host, sources)))
        return kind.python_type(complex(*numbers) if kind.dtype.is_complex else numbers[0])

    def parts(self, value: Value, dtype: DType) -> Parts:
        """The value as a cast would convert it."""
        if type_of(value).dtype.is_complex:
            if dtype is dtypes.BOOL:
                real, imag = (self.b.cast(part, dtype) for part in self.own_parts(value))
                return (self.b.scalar("or", real, imag),)
            if not dtype.is_complex:
                problem = f"{describe(value)} cannot become {dtype} without losing its imaginary part"
                raise CompileError(problem, remedy="Take its .real, its .imag or its abs().")
            return tuple(self.b.cast(part, dtype.part) for part in self.own_parts(value))
        if isinstance(value, Scalar) or not isinstance(value, int):
            real = self.b.cast(self.own_parts(value)[0], dtype.part)
        else:
            real = self._integer_constant(int(value), dtype.part)
        return (real, self.b.const(0, dtype.part, kir.lanes_of(real))) if dtype.is_complex else (real,)

    def _integer_constant(self, value: int, dtype: DType) -> SSAValue:
        if dtype.is_float:
            if abs(value) > 1 << 53 and I64.min <= value <= U64.max:
                # By way of f64 it would be rounded twice.
                return self.b.cast(self.b.const(value, I64 if value < 0 else U64), dtype)
            if value.bit_length() < 1024:
                return self.b.const(value, dtype)
            self.b.check("OverflowError", self.b.const(False, dtypes.BOOL), ("an int is too large for a float",))
            return self.b.const(0, dtype)
        if dtype is dtypes.BOOL:
            return self.b.const(value != 0, dtype)
        if not dtype.min <= value <= dtype.max:
            shown = value if value.bit_length() < 256 else f"of {value.bit_length()} bits"
            self.b.check("OverflowError", self.b.const(False, dtypes.BOOL), (f"the int {shown} does not fit {dtype}",))
        return self.b.const(value, dtype)

    def own_parts(self, value: Value) -> Parts:
        if isinstance(value, Scalar):
            return value.parts
        dtype = type_of(value).dtype
        if dtype.is_complex:
            return self.b.const(float(value.real), dtype.part), self.b.const(float(value.imag), dtype.part)
        if dtype.is_float:
            return (self.b.const(float(value), dtype),)
        return (self._integer_constant(int(value), dtype),)

    def promoted(self, value: Value, kind: NumberType, from_host: bool) -> Parts:
        """The value as an operand of that type. An int that does not fit is an OverflowError."""
        dtype = self.held_as(kind, from_host)
        if isinstance(value, Scalar) and value.type == INT and dtype.is_integer and dtype is not I64:
            for wide in self._extremes(value, dtype) if isinstance(value, Tile) else value.parts:
                fits = self.b.scalar("le", dtype.min, wide)
                if dtype is not U64:
                    fits = self.b.scalar("and", fits, self.b.scalar("le", wide, dtype.max))
                message = "the int ", Field(I64, weak=True), f" does not fit {dtype}"
                self.b.check("OverflowError", fits, message, [wide])
        return self.parts(value, dtype)

    def _extremes(self, ints: Tile, dtype: DType) -> Sequence[SSAValue]:
        """Elements that all fit the dtype only if the rest do."""
        limits = limits_of(self.b, ints.parts[0])
        if limits and limits.lie_within(dtype.min, dtype.max):
            return ()
        if limits and limits.axes is not None:
            return [self.b.const(end, I64) if isinstance(end, int) else end for end in {limits.low: 0, limits.high: 0}]
        return [folded(self.b, row, *ints.parts) for row in ("min", "max")[: 1 + (dtype is not U64)]]

    def on_device(self, value: Value) -> Parts:
        return self.parts(value, self.held_as(type_of(value), from_host=False))

    def allow(self, shape: Sequence[int]) -> Shape:
        """Whatever makes a tile of a new shape asks here first."""
        if shape and not self._has_tiles:
            remedy = "Launch it as k(...) with a ruda.partition, as k[count, None](...) or as k[count, dim](...)."
            raise CompileError("tiles have no meaning under `.over`, where Ruda picks the threads", remedy=remedy)
        return checked(shape)

    def spread(self, parts: Parts, shape: Shape) -> Parts:
        return tuple(spread(self.b, part, shape) for part in parts) if shape else parts

    def aligned(self, operands: Sequence[Parts]) -> Sequence[Parts]:
        """Broadcast to one shape."""
        if not any(kir.lanes_of(parts[0]) for parts in operands):
            return operands
        shape = common_shape(shape_in_ir(parts[0]) for parts in operands)
        return [self.spread(parts, shape) for parts in operands]

    def broadcast(self, value: Value, shape: Shape) -> Value:
        if shape_of(value) == shape:
            return value
        return Tile(self.spread(self.on_device(value), self.allow(shape)), type_of(value))

    def cast(self, value: Value, kind: NumberType) -> Value:
        if type_of(value) == kind and not isinstance(value, enum.Enum):
            return value
        return self.wrap(self.parts(value, self.held_as(kind, is_from_host(value))), kind, value)

    def single(self, value: Value, problem: str, remedy: str) -> Value:
        """A tile of one element is as good as that element. The problem has a {} for any other tile."""
        if not isinstance(value, Tile):
            return value
        if max(value.shape) > 1:
            raise CompileError(problem.format(describe(value)), remedy=remedy)
        return Scalar(tuple(reshaped(self.b, part, ()) for part in value.parts), value.type)

    def truth(self, value: Value) -> Value:
        remedy = "Reduce it with .any() or .all(). For each element, use np.where, &, | and ~, or tile.map."
        value = self.single(value, "{} is neither true nor false", remedy)
        return self.cast(value, BOOL) if isinstance(value, Scalar) else bool(value)

    def index(self, value: Value, role: str = "an index") -> Value:
        """An integer of any type as an int."""
        if isinstance(value, Tile):
            remedy = "Use one integer. For a tile of indexes there are tile.gather and ruda.atomic.store."
            raise CompileError(f"{role} must be an integer, not {describe(value)}", remedy=remedy)
        return self.integers(value, role)

    def integers(self, value: Value, role: str = "an index") -> Value:
        """As `index`, but it may be a tile of them."""
        kind = number_type(value)
        if kind is None or rank(kind.dtype) > 1:
            remedy = "Divide with //, or convert it with int()." if kind else "Use an integer."
            if isinstance(value, Function | types.FunctionType):
                remedy = "Call it, as in ruda.position()."
            raise CompileError(f"{role} must be an integer, not {describe(value)}", remedy=remedy)
        return self.cast(value, INT) if isinstance(value, Scalar) else int(value)

    def raw(self, value: Value, dtype: DType = I64) -> SSAValue:
        return self.parts(value, dtype)[0]

    def require(self, error: str, condition: Value, *pieces: Value) -> None:
        """Fail the launch unless the condition holds. The pieces of the message are strings and numbers."""
        if condition is True:
            return
        if isinstance(condition, Tile):
            self._require_all(error, condition, pieces)
            return
        message: list[str | Field] = []
        for piece in pieces:
            shown = Field(kir.dtype_of(piece.parts[0]), weak=True) if isinstance(piece, Scalar) else str(piece)
            if message and isinstance(shown, str) and isinstance(last := message[-1], str):
                message[-1] = last + shown
            else:
                message.append(shown)
        values = [piece.parts[0] for piece in pieces if isinstance(piece, Scalar)]
        self.b.check(error, self.raw(condition, dtypes.BOOL), tuple(message), values)

    def _require_all(self, error: str, condition: Tile, pieces: Sequence[Value]) -> None:
        """The message shows the first element that fails. Its tiles are of integers."""
        b, (holds,), shape = self.b, condition.parts, condition.shape

        def fail() -> None:
            places = offsets(b, shape)
            first = b.scalar(
                "eq", places, spread(b, folded(b, "min", b.scalar("select", holds, TILE_ELEMENTS, places)), shape)
            )

            def shown(piece: Tile) -> Scalar:
                return Scalar((folded(b, "add", b.scalar("select", first, *self.spread(piece.parts, shape), 0)),), INT)

            self.require(error, False, *(shown(piece) if isinstance(piece, Tile) else piece for piece in pieces))

        if kir.constant_of(holds) is not True:
            b.if_(folded(b, "and", holds), tuple, fail)


def dtype_named(value: Value) -> DType:
    """The dtype that an argument such as `ruda.f32` or `x.dtype` names."""
    try:
        dtype = dtypes.from_numpy(value) if isinstance(value, type | np.dtype | str) else None
    except TypeError:
        dtype = None
    if dtype is None:
        shown = value if isinstance(value, type | np.dtype | str) else describe(value)
        raise CompileError(f"{shown} is not one of Ruda's dtypes", remedy="Use one such as ruda.f32, or a .dtype.")
    return dtype


def default_weak_float(tensor_dtypes: Sequence[DType]) -> DType:
    return F64 if any(dtype.part is F64 for dtype in tensor_dtypes) else dtypes.F32

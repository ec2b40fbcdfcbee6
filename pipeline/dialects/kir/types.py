"""The types of Kernel IR: scalars, vectors and tiles of them, tensors and flat buffers."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Literal, Self, cast, get_args

from xdsl.dialects import builtin
from xdsl.ir import Attribute, Data, SSAValue, TypeAttribute
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException

from ...core import dtypes
from ...core.dtypes import DType
from ...core.layouts import Digit, Layout, Shape

_BUILTIN: dict[DType, Attribute] = {
    dtypes.BOOL: builtin.i1,
    **{
        dtype: builtin.IntegerType(dtype.bits, builtin.Signedness["SIGNLESS" if dtype.is_signed else "UNSIGNED"])
        for dtype in dtypes.INTEGERS
    },
    dtypes.F16: builtin.f16,
    dtypes.BF16: builtin.bf16,
    dtypes.F32: builtin.f32,
    dtypes.F64: builtin.f64,
    dtypes.F8E4M3: builtin.f8E4M3FN,
    dtypes.F8E5M2: builtin.f8E5M2,
    dtypes.F8E8M0: builtin.f8E8M0FNU,
    dtypes.F4E2M1: builtin.f4E2M1FN,
    dtypes.C64: builtin.ComplexType(builtin.f32),
    dtypes.C128: builtin.ComplexType(builtin.f64),
}
_DTYPES = {attribute: dtype for dtype, attribute in _BUILTIN.items()}


class Tiling(int):
    """The lanes of a tile: their number, which also knows their shape and, once scheduled, their layout.

    Whatever builds or folds an op lane by lane so serves tiles as it does vectors.
    """

    shape: Shape
    layout: Layout | None

    def __new__(cls, shape: Sequence[int], layout: Layout | None = None) -> Self:
        made = super().__new__(cls, math.prod(shape))
        made.shape, made.layout = tuple(shape), layout
        return made

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Tiling) and self.shape == other.shape and self.layout == other.layout

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return hash((self.shape, self.layout))


@irdl_attr_definition
class TileType(Data[tuple[DType, Tiling]], TypeAttribute):
    """An array that is a value, with at least one axis and one element: `!kir.tile<128x64xf32>`.

    A layout follows as digits of (size, axis, stride): `, registers [(2, 1, 1)] threads [(32, 0, 1), (4)]`.
    """

    name = "kir.tile"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> tuple[DType, Tiling]:
        def digit() -> Digit:
            numbers = parser.parse_comma_separated_list(parser.Delimiter.PAREN, parser.parse_integer)
            if len(numbers) not in (1, 3):
                parser.raise_error("a digit is (size, axis, stride), or (size) if it moves nowhere")
            return Digit(*numbers)

        def digits(kind: str) -> tuple[Digit, ...]:
            parser.parse_keyword(kind)
            return tuple(parser.parse_comma_separated_list(parser.Delimiter.SQUARE, digit))

        with parser.in_angle_brackets():
            shape, element = parser.parse_ranked_shape()
            if element not in _DTYPES or _DTYPES[element].is_complex or min(shape, default=0) < 1:
                parser.raise_error("a tile holds real numbers, along one or more axes of fixed lengths")
            layout = Layout(digits("registers"), digits("threads")) if parser.parse_optional_punctuation(",") else None
        return _DTYPES[element], Tiling(shape, layout)

    def print_parameter(self, printer: Printer) -> None:
        def listed(digits: Sequence[Digit]) -> str:
            return ", ".join(f"({digit.size})" if digit.axis is None else str(tuple(digit)) for digit in digits)

        dtype, tiling = self.data
        with printer.in_angle_brackets():
            printer.print_string("".join(f"{length}x" for length in tiling.shape))
            printer.print_attribute(_BUILTIN[dtype])
            if layout := tiling.layout:
                printer.print_string(f", registers [{listed(layout.registers)}] threads [{listed(layout.threads)}]")


# Hashing an xDSL type is slow, and nearly every type in a module is one of the objects that `value_type` made.
_INTERNED: dict[int, tuple[DType, int | None]] = {}


@cache
def value_type(dtype: DType, lanes: int | None = None) -> Attribute:
    """The type of a scalar, or of a vector or a tile with those lanes. `iN` is signed and `uiN` unsigned."""
    made = _BUILTIN[dtype]
    if lanes is not None:
        made = TileType((dtype, lanes)) if isinstance(lanes, Tiling) else builtin.VectorType(made, [lanes])
    _INTERNED[id(made)] = dtype, lanes
    return made


def describe_type(attribute: Attribute) -> tuple[DType, int | None]:
    if found := _INTERNED.get(id(attribute)):
        return found
    if isinstance(attribute, TileType):
        return attribute.data
    element, lanes = attribute, None
    if isinstance(attribute, builtin.VectorType) and attribute.get_num_dims() == 1 and attribute.get_shape()[0] > 0:
        element, lanes = attribute.element_type, attribute.get_shape()[0]
    if element not in _DTYPES or _DTYPES[element].is_complex:
        raise VerifyException(f"expected a real number or a vector of them, not {attribute}")
    return _DTYPES[element], lanes


def dtype_of(value: SSAValue) -> DType:
    """The dtype of a scalar, or of a vector's lanes."""
    return describe_type(value.type)[0]


def number_dtype(value: SSAValue) -> DType | None:
    """The same, or None for what is neither, such as memory."""
    return dtype_of(value) if isinstance(value.type, builtin.VectorType) or value.type in _DTYPES else None


def lanes_of(value: SSAValue) -> int | None:
    """None for a scalar."""
    return describe_type(value.type)[1]


def is_tile(value: SSAValue) -> bool:
    return isinstance(value.type, TileType)


def tiling_of(value: SSAValue) -> Tiling:
    if not isinstance(value.type, TileType):
        raise VerifyException(f"expected a tile, not {value.type}")
    return value.type.data[1]


def shape_of(value: SSAValue) -> Shape:
    return tiling_of(value).shape


Space = Literal["global", "shared", "local", "constant"]


@dataclass(frozen=True)
class Memory:
    dtype: DType
    shape: tuple[int | None, ...]
    """None is a length that the launch supplies. Memory of a fixed shape is row-major."""
    space: Space = "global"
    unit_axis: int | None = None
    """An axis of a global tensor whose stride is one element."""

    @property
    def fixed_shape(self) -> tuple[int, ...]:
        assert None not in self.shape
        return cast(tuple[int, ...], self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.fixed_shape)


class MemoryType(Data[Memory], TypeAttribute):
    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> Memory:
        with parser.in_angle_brackets():
            shape, element = parser.parse_ranked_shape()
            if element not in _DTYPES:
                parser.raise_error(f"{element} is not an element type")
            space, unit_axis = "global", None
            if parser.parse_optional_punctuation(","):
                if parser.parse_optional_keyword("unit"):
                    unit_axis = parser.parse_integer()
                else:
                    space = parser.parse_keyword_in(get_args(Space))
        lengths = tuple(None if length == builtin.DYNAMIC_INDEX else length for length in shape)
        if any((length is None) != (space == "global") for length in lengths):
            parser.raise_error("global memory has lengths of `?`, and other memory has fixed ones")
        if unit_axis is not None and unit_axis not in range(len(lengths)):
            parser.raise_error(f"there is no axis {unit_axis}")
        return Memory(_DTYPES[element], lengths, cast(Space, space), unit_axis)

    def print_parameter(self, printer: Printer) -> None:
        memory = self.data
        with printer.in_angle_brackets():
            printer.print_string("".join("?x" if length is None else f"{length}x" for length in memory.shape))
            printer.print_attribute(_BUILTIN[memory.dtype])
            if memory.space != "global":
                printer.print_string(f", {memory.space}")
            elif memory.unit_axis is not None:
                printer.print_string(f", unit {memory.unit_axis}")


@irdl_attr_definition
class TensorType(MemoryType):
    """Memory with one index for each axis: `!kir.tensor<?x?xf32, unit 1>`, `!kir.tensor<8x8xf32, shared>`."""

    name = "kir.tensor"


@irdl_attr_definition
class BufferType(MemoryType):
    """Memory with one signed offset from its first element, and a dtype that is neither bool nor complex."""

    name = "kir.buffer"

    def verify(self) -> None:
        if len(self.data.shape) != 1 or self.data.dtype.kind not in dtypes.Kind.NUMBER:
            raise VerifyException("a buffer has one axis of integers or floats")


def memory_of(value: SSAValue) -> Memory:
    if not isinstance(value.type, MemoryType):
        raise VerifyException(f"expected a tensor or a buffer, not {value.type}")
    return value.type.data

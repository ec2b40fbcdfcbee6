"""Splits a launch's arguments into what picks the compiled code and what the code is given.

`Call.tokens` lists the arguments in prefix order, flat so that it hashes fast. Only a compile turns it into a tree.
"""

import dataclasses
import enum
import types
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, cast

import numpy as np

from ...core import dtypes
from ...core.dtypes import DType
from ...core.errors import LaunchError
from ...core.host import fold_row
from ...core.limits import ARGUMENTS
from ...core.manifest import fingerprint, is_frozen_dataclass, is_unchanging
from ...core.specialization import (
    NARROW_LIMIT,
    Argument,
    ConstantArgument,
    NumberArgument,
    PieceArgument,
    RecordArgument,
    TensorArgument,
)
from ...runtime import arrays
from ...runtime.device import View
from ..tensors.tensor import Tensor
from .annotations import Annotation
from .partitions import Cut, Partition, require_rank

Axes = tuple[int | None, ...]
"""As in a `PieceArgument`."""


class Call:
    __slots__ = ("axes", "constants", "cuts", "narrow", "numbers", "tokens", "views")

    def __init__(self) -> None:
        self.tokens: list[Hashable] = []
        self.views: list[View] = []
        self.numbers: list[Any] = []
        self.constants: list[object] = []
        self.cuts: dict[int, Cut] = {}
        """For the places among the views of those that are partitioned."""
        self.axes: tuple[Axes, ...] = ()
        """For each of those, once the launch's grid is known."""
        self.narrow = True
        """Its i64 numbers, weak or not, are within a narrow launch's limit."""


@dataclass(frozen=True, eq=False)
class _NumberToken:
    dtype: DType
    weak: bool


@dataclass(frozen=True, eq=False)
class _RecordToken:
    cls: type
    paths: tuple[str, ...]
    """What follows the record's name in each field's."""


_number_token = cache(_NumberToken)
_TENSOR, _READ_ONLY = "tensor", "read-only tensor"
_BOOL = _number_token(dtypes.BOOL, False)
_INT, _FLOAT, _COMPLEX = (_number_token(dtype, True) for dtype in (dtypes.I64, dtypes.F64, dtypes.C128))

Reader = Callable[[Call, Any], None]
"""Adds a value to a call. The text of its `LaunchError` goes on from the argument's name."""

_READERS: dict[type, Reader] = {}
"""Remembers what `read` chose for each type."""

_UNCHANGING: dict[int, tuple[Hashable, object]] = {}
"""By its id, a constant's token, and the constant, which keeps that id its own."""
_KEPT_CONSTANTS = 1024

_COMPILE_TIME = (str, bytes, range, types.NoneType, types.ModuleType, enum.Enum, np.dtype, type)


def read(call: Call, value: Any) -> None:
    (_READERS.get(type(value)) or _READERS.setdefault(type(value), _choose_reader(value)))(call, value)


def _choose_reader(value: Any) -> Reader:
    if isinstance(value, _COMPILE_TIME):
        return _read_constant
    if isinstance(value, bool | np.bool_):
        return partial(_read_number, _BOOL, bool)
    # np.float64 and np.complex128 are subclasses of Python's types, and as weak.
    if isinstance(value, float):
        return _read_float
    if isinstance(value, complex):
        return partial(_read_number, _COMPLEX, complex)
    if isinstance(value, int):
        return _read_int
    if isinstance(value, np.generic):
        dtype = arrays.element_type(value.dtype)
        return partial(_read_number, _number_token(dtype, False), _python_type(dtype))
    if isinstance(value, Tensor):
        return _read_tensor
    if isinstance(value, Partition):
        return _read_partition
    if (read_array := arrays.reader_for(value)) is not None:
        return _array_reader(read_array)
    if isinstance(value, tuple):
        return _read_tuple
    if dataclasses.is_dataclass(value):
        return partial(_read_dataclass, tuple(entry.name for entry in dataclasses.fields(value)))
    if callable(value):
        return _read_constant
    remedy = "Pass a tensor, a number, a function, or a tuple or dataclass of those."
    if isinstance(value, list | dict | set):
        remedy = "Pass an array for data, or a tuple, NamedTuple or dataclass for a fixed number of values."
    raise LaunchError(f"is of type {type(value).__name__}, which a kernel cannot take", remedy=remedy)


def _python_type(dtype: DType) -> type:
    return bool if dtype is dtypes.BOOL else int if dtype.is_integer else float if dtype.is_float else complex


def _read_number(token: _NumberToken, convert: type, call: Call, value: Any) -> None:
    if token.dtype is dtypes.I64 and not -NARROW_LIMIT <= value <= NARROW_LIMIT:
        call.narrow = False
    call.tokens.append(token)
    call.numbers.append(convert(value))


def _read_float(call: Call, value: float) -> None:
    call.tokens.append(_FLOAT)
    call.numbers.append(float(value))


def _read_int(call: Call, value: int) -> None:
    if not -NARROW_LIMIT <= value <= NARROW_LIMIT:
        if not dtypes.I64.min <= value <= dtypes.I64.max:
            shown = value if value.bit_length() < 256 else f"an int of {value.bit_length()} bits"
            remedy = "Pass a float, or a ruda.u64 for a value below 2**64."
            raise LaunchError(f"is {shown}, which does not fit a signed 64-bit integer", remedy=remedy)
        call.narrow = False
    call.tokens.append(_INT)
    call.numbers.append(value)


def _read_tensor(call: Call, tensor: Tensor) -> None:
    call.tokens.append(_TENSOR)
    call.views.append(tensor._view)


def _read_partition(call: Call, value: Partition) -> None:
    place = len(call.views)
    call.tokens.append(value._cut)
    read(call, value._tensor)
    if call.tokens[-1] is not _TENSOR or len(call.views) != place + 1:
        found = type(value._tensor).__name__
        raise LaunchError(f"is a partition of a {found}, which is not a tensor", remedy="Partition an array.")
    require_rank(value._cut, len(call.views[-1].layout.shape))
    call.cuts[place] = value._cut


def _array_reader(view_of: Callable[[Any], View]) -> Reader:
    def read_array(call: Call, array: Any) -> None:
        call.tokens.append(_TENSOR)
        call.views.append(view_of(array))

    return read_array


def _read_constant(call: Call, value: Any) -> None:
    if (known := _UNCHANGING.get(id(value))) is None:
        _require_immutable(value)
        known = (fingerprint(value),), value
        if is_unchanging(value):
            if len(_UNCHANGING) >= _KEPT_CONSTANTS:
                _UNCHANGING.clear()
            _UNCHANGING[id(value)] = known
    call.tokens.append(known[0])
    call.constants.append(value)


def _require_immutable(value: Any) -> None:
    kind: Any = type(value)
    if isinstance(value, tuple):
        for part in value:
            _require_immutable(part)
    elif is_frozen_dataclass(kind):
        for entry in dataclasses.fields(value):
            _require_immutable(getattr(value, entry.name))
    elif value.flags.writeable if isinstance(value, np.ndarray) else kind.__hash__ is None or isinstance(value, Tensor):
        raise LaunchError(
            f"is a compile-time value, so it cannot hold the mutable type {kind.__name__}",
            remedy="Use a tuple, a frozen dataclass, or a NumPy array that is not writeable.",
        )


@cache
def _record_token(cls: type, fields: int | tuple[str, ...]) -> _RecordToken:
    paths = [f"[{place}]" for place in range(fields)] if isinstance(fields, int) else [f".{name}" for name in fields]
    return _RecordToken(cls, tuple(paths))


def _read_tuple(call: Call, value: tuple[Any, ...], read_field: Reader = read) -> None:
    names = getattr(value, "_fields", None)
    token = _record_token(tuple, len(value)) if names is None else _record_token(type(value), names)
    _read_fields(call, token, value, read_field)


def _read_dataclass(names: tuple[str, ...], call: Call, value: Any) -> None:
    cls: type = type(value)
    _read_fields(call, _record_token(cls, names), [getattr(value, name) for name in names], read)


def _read_fields(call: Call, token: _RecordToken, values: Sequence[Any], read_field: Reader) -> None:
    call.tokens.append(token)
    if len(call.tokens) + len(values) > ARGUMENTS:
        raise LaunchError(f"takes the launch past the limit of {ARGUMENTS:,} values", remedy="Pass them in an array.")
    for path, value in zip(token.paths, values, strict=True):
        try:
            read_field(call, value)
        except LaunchError as error:
            error._problem = path + " " * (error._problem[0] not in ".[") + error._problem
            raise


def annotated_reader(annotation: Annotation, variadic: bool) -> Reader:
    """The annotation of `*args` speaks of each of them."""
    if annotation.kind == "constant":
        return _read_constant
    read_one = partial(_read_annotated, annotation)
    return partial(_read_tuple, read_field=read_one) if variadic else read_one


def converts_to(reader: Reader | None) -> DType | None:
    """The type of number that a parameter's annotation asks for."""
    if isinstance(reader, partial) and reader.func is _read_annotated and reader.args[0].kind == "number":
        return cast(Annotation, reader.args[0]).dtype
    return None


def _read_annotated(annotation: Annotation, call: Call, value: Any) -> None:
    if value is None and annotation.optional:
        return _read_constant(call, value)
    if annotation.kind == "number":
        return _read_converted(annotation, call, value)
    before, found = len(call.tokens) + isinstance(value, Partition), f"of type {type(value).__name__}"
    read(call, value)
    if call.tokens[before] is _TENSOR:
        layout = call.views[-1].layout
        if annotation.partitioned and not isinstance(value, Partition):
            raise LaunchError("is a whole tensor, but is annotated as a piece", remedy="Pass ruda.partition(t, shape).")
        if annotation.dtype in (None, layout.dtype) and annotation.rank in (None, len(layout.shape)):
            call.tokens[before] = _READ_ONLY if annotation.read_only else _TENSOR
            return None
        found = f"a tensor of {layout.dtype} with shape {layout.shape}"
    raise LaunchError(f"is {found}, but its annotation asks for {annotation}", remedy="Pass what it asks for.")


def _read_converted(annotation: Annotation, call: Call, value: Any) -> None:
    dtype = annotation.dtype
    assert dtype is not None
    number = value.item() if isinstance(value, np.generic) else value
    try:
        converted = _convert(number, dtype) if isinstance(number, int | float | complex) else None
    except (OverflowError, ValueError):
        converted = None
    if converted is None:
        found = f"{value!r}" if isinstance(number, int | float | complex) else f"of type {type(value).__name__}"
        raise LaunchError(
            f"is {found}, but its annotation asks for {annotation}", remedy="Pass a number that this type can hold."
        )
    if annotation.weak:
        read(call, converted)
    else:
        _read_number(_number_token(dtype, False), type(converted), call, converted)


def _convert(number: Any, dtype: DType) -> Any:
    """Floats round, but an integer or a bool must keep its value."""
    if dtype.is_complex:
        return complex(_convert(number.real, dtype.part), _convert(number.imag, dtype.part))
    if isinstance(number, complex):
        return None
    if dtype.is_float:
        return float(number) if dtype is dtypes.F64 else fold_row("cast", [float(number)], [dtypes.F64], dtype)
    return _python_type(dtype)(number) if int(number) == number and dtype.min <= number <= dtype.max else None


@dataclass(frozen=True)
class Decoded:
    arguments: dict[str, Argument]
    tensors: list[str]
    """The name of each of the call's views. One that repeats an earlier view has that view's name."""
    numbers: list[NumberArgument]


def decode(call: Call, parameters: Sequence[str], views: Sequence[View], twins: Sequence[int] = ()) -> Decoded:
    """`views` are the call's as the device will see them. `twins` gives the first view that each is the same as."""
    tokens: Iterator[Hashable] = iter(call.tokens)
    constants, axes = iter(call.constants), iter(call.axes)
    # The functions below form a cycle, which must keep no tensor alive.
    kinds = [view.layout.kind for view in views]
    tensors: list[str] = []
    numbers: list[NumberArgument] = []

    def argument(name: str) -> Argument:
        token = next(tokens)
        if isinstance(token, _RecordToken):
            return RecordArgument(token.cls, tuple(argument(name + path) for path in token.paths))
        if isinstance(token, _NumberToken):
            numbers.append(NumberArgument(name, token.dtype, token.weak))
            return numbers[-1]
        if isinstance(token, tuple):
            return ConstantArgument(next(constants))
        if isinstance(token, Cut):
            return PieceArgument(tensor(name, next(tokens)), token.shape, next(axes, ()))
        return tensor(name, token)

    def tensor(name: str, token: Hashable) -> TensorArgument:
        place = len(tensors)
        tensors.append(tensors[twins[place]] if twins and twins[place] != place else name)
        kind = kinds[place]
        return TensorArgument(tensors[place], kind.dtype, kind.rank, kind.unit_axis, token is _READ_ONLY)

    return Decoded({name: argument(name) for name in parameters}, tensors, numbers)

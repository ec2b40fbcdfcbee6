"""The optional contracts that annotations put on a kernel's parameters."""

import inspect
import re
import types
import typing
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated, Any, TypeAlias

import numpy as np

from ...core import dtypes
from ...core.dtypes import DType
from ...core.errors import CompileError
from ...core.manifest import MISSING, cell_contents
from ...language.markers import only_in_kernels
from ..tensors.tensor import Tensor
from .brackets import Bracketed, DTypeT, RankT, dtype_and_rank

if TYPE_CHECKING:
    from typing_extensions import TypeVar

    # To a type checker, `Const[int]` is an int, and `Const` anything.
    ValueT = TypeVar("ValueT", default=Any)
    Const: TypeAlias = Annotated[ValueT, "compile-time"]
    ReadOnly = Tensor
else:

    class Const:
        """As an annotation, makes a kernel's parameter a compile-time value. Each new one compiles the kernel again."""

        __module__ = "ruda"
        __class_getitem__ = classmethod(types.GenericAlias)

    class ReadOnly(Bracketed):
        """As an annotation, `Tensor[...]` that the kernel may not write."""

        __module__ = "ruda"


class Piece(Bracketed[DTypeT, RankT]):
    """What a kernel receives in place of `ruda.partition(t, shape)`: the part of `t` that this program owns.

    As an annotation, `Tensor[...]` that must be partitioned.
    """

    __module__ = "ruda"

    origin: tuple[int, ...]
    """Its first element's index in the tensor."""
    index: tuple[int, ...]
    """Its number along each axis."""
    shape: tuple[int, ...]
    """As partitioned, in compile-time values. For an axis that was `None`, the tensor's run-time length."""
    dtype: np.dtype[Any]
    """The tensor's."""
    view: Tensor
    """Its part of the tensor, which stops at the edge."""

    def load(self, fill: Any = 0) -> np.ndarray[Any, Any]:
        """All of it, as a tile. What lies past the tensor's edge reads as `fill`."""
        only_in_kernels("Piece.load()")

    def store(self, value: Any) -> None:
        """Broadcast the value to `shape`, cast it and write it. What lies past the tensor's edge is dropped."""
        only_in_kernels("Piece.store()")


@dataclass(frozen=True)
class Annotation:
    kind: typing.Literal["constant", "tensor", "number"]
    dtype: DType | None = None
    rank: int | None = None
    read_only: bool = False
    partitioned: bool = False
    weak: bool = False
    optional: bool = False
    """It also takes None."""

    def __str__(self) -> str:
        if self.kind == "number":
            return next((k.__name__ for k in _PYTHON if self.weak and _PYTHON[k].dtype is self.dtype), str(self.dtype))
        what = "a partitioned tensor" if self.partitioned else "a tensor"
        return what + f" of {self.dtype}" * bool(self.dtype) + f" with rank {self.rank}" * (self.rank is not None)


_PYTHON = {
    bool: Annotation("number", dtypes.BOOL, weak=True),
    int: Annotation("number", dtypes.I64, weak=True),
    float: Annotation("number", dtypes.F64, weak=True),
    complex: Annotation("number", dtypes.C128, weak=True),
}


def names_in(function: types.FunctionType, scope: Mapping[str, Any]) -> dict[str, Any]:
    """The variables of the scope around a definition that its string annotations name, which no closure holds."""
    texts = [p.annotation for p in inspect.signature(function, follow_wrapped=False).parameters.values()]
    words = {word for text in texts if isinstance(text, str) for word in re.findall(r"\w+", text)}
    return {word: scope[word] for word in words if word in scope}


def interpret(
    parameter: inspect.Parameter, function: types.FunctionType, scope: Mapping[str, Any]
) -> Annotation | None:
    """None for an annotation that is meant for other tools."""
    cells = zip(function.__code__.co_freevars, map(cell_contents, function.__closure__ or ()), strict=True)
    names = {name: value for name, value in cells if value is not MISSING} | dict(scope)
    given = parameter.annotation
    # A quoted annotation under `from __future__ import annotations` is a string twice over.
    for _ in range(2):
        if isinstance(given, str):
            given = _evaluate(given, parameter.name, function.__globals__, names)
    found = meaning(given)
    return replace(found, optional=True) if found and parameter.default is None else found


def _evaluate(text: str, parameter: str, module: dict[str, Any], names: dict[str, Any]) -> Any:
    try:
        return eval(text, module, names)
    except (NameError, AttributeError, TypeError, SyntaxError) as error:
        # Names that only a type checker imports are no concern of ours, but a contract must not be lost silently.
        if not re.search(r"(?<![\w.])(ruda\.|Const\b|ReadOnly\b|Tensor\[|Piece\[)", text):
            return None
        raise CompileError(
            f"the annotation `{text}` of `{parameter}` cannot be evaluated: {error}",
            remedy="Name only what is defined where the kernel is.",
        ) from None


def meaning(given: Any) -> Annotation | None:
    origin, arguments = typing.get_origin(given) or given, typing.get_args(given)
    if origin is typing.Annotated:
        return next(filter(None, map(meaning, (*arguments[1:], arguments[0]))), None)
    if origin is typing.Union or origin is types.UnionType:
        others = [choice for choice in arguments if choice is not types.NoneType]
        found = meaning(others[0]) if len(others) == 1 else None
        return found and replace(found, optional=True)
    if origin is Const:
        return Annotation("constant")
    if origin is Tensor or origin is ReadOnly or origin is Piece:
        dtype, rank = dtype_and_rank(origin.__name__, arguments) if arguments else (None, None)
        return Annotation("tensor", dtype, rank, read_only=origin is ReadOnly, partitioned=origin is Piece)
    if isinstance(given, type) and issubclass(given, np.generic):
        scalar = next((dtype for dtype in dtypes.ALL if dtype.numpy_name == given.__name__), None)
        return Annotation("number", scalar) if scalar else None
    return _PYTHON.get(given) if isinstance(given, type) else None

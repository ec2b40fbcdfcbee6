"""What differs between C-like languages. The defaults are C++'s, with types named as Ruda names its dtypes."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping

import numpy as np

from ...core.dtypes import BOOL, F32, F64, I32, I64, U32, U64, DType, Number
from ...core.errors import Frame
from ...core.scalars.formats import float_bits
from ...core.targets import Spelling
from ..symbols import plain_path
from .expressions import OTHER, PRIMARY, SUM, UNARY, Expression, call

_SUFFIXES = {I32: "", U32: "u", I64: "ll", U64: "ull", F32: "f", F64: ""}


class Syntax(ABC):
    functions: Mapping[Spelling, str]
    """Rows that are not operators, as templates of their operands, such as `sqrtf({0})`."""
    forever = "while (true)"

    @abstractmethod
    def reinterpret(self, value: Expression, to: DType) -> Expression:
        """The same bits, between f32 or f64 and an integer."""

    def type(self, dtype: DType) -> str:
        """A narrow float is the unsigned integer of its size under another name."""
        return dtype.name

    def declare(self, name: str, dtype: DType, value: Expression | None, mutable: bool) -> str:
        return f"{'' if mutable else 'const '}{self.type(dtype)} {name}{'' if value is None else f' = {value}'};"

    def line(self, frame: Frame, file_changed: bool) -> str:
        return f'#line {frame.line} "{plain_path(frame.file)}"' if file_changed else f"#line {frame.line}"

    def literal(self, number: Number, dtype: DType) -> Expression:
        if dtype is BOOL:
            text = "true" if number else "false"
        elif dtype.is_narrow_float:
            text = f"{self.type(dtype)}({float_bits(number, dtype):#x})"
        elif dtype.is_float and not math.isfinite(number):
            bits = Expression(f"{float_bits(number, dtype):#x}{_SUFFIXES[dtype.unsigned]}", dtype.unsigned)
            text = self.reinterpret(bits, dtype).text
        elif dtype.bits < 32:
            text = f"{self.type(dtype)}({number})"
        elif dtype.is_signed and number == dtype.min:
            # A minus sign is an operator, and this number's magnitude does not fit the type.
            text = f"({number + 1}{_SUFFIXES[dtype]} - 1)"
        else:
            text = f"{str(np.float32(number)) if dtype is F32 else repr(number)}{_SUFFIXES[dtype]}"
        return Expression(text, dtype, UNARY if text.startswith("-") else PRIMARY, number)

    def convert(self, value: Expression, to: DType) -> Expression:
        """By value, and between integers modulo their width. Never from a float to an integer."""
        if value.dtype is to:
            return value
        integers = value.dtype.is_integer and to.is_integer
        if integers and value.number is not None:
            return self.literal(to.wrap(int(value.number)), to)
        if value.converted and value.converted.dtype is to:
            return value.converted
        same_width = integers and value.dtype.bits == to.bits
        return Expression(call(self.type(to), to, value).text, to, converted=value if same_width else None)

    def select(self, condition: Expression, yes: Expression, no: Expression) -> Expression:
        return Expression(f"{condition.within(SUM)} ? {yes.within(SUM)} : {no.within(SUM)}", no.dtype, OTHER)

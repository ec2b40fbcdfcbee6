"""The element types, and their NumPy counterparts."""

import enum
import importlib
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

Number = bool | int | float


class Kind(enum.Flag):
    BOOL = enum.auto()
    SIGNED = enum.auto()
    UNSIGNED = enum.auto()
    FLOAT = enum.auto()
    COMPLEX = enum.auto()
    INTEGER = SIGNED | UNSIGNED
    BITS = BOOL | INTEGER
    NUMBER = INTEGER | FLOAT
    REAL = BOOL | NUMBER


@dataclass(frozen=True, eq=False)
class DType:
    """One of the constants below; compare with `is`."""

    name: str
    kind: Kind
    bits: int
    numpy_name: str
    module: str = "numpy"

    def __repr__(self) -> str:
        return self.name

    def __reduce__(self) -> tuple[Any, ...]:
        return named, (self.name,)

    @cached_property
    def scalar_type(self) -> Any:
        """NumPy's or ml_dtypes' own class. Found on demand, because importing ml_dtypes takes half a second."""
        return getattr(importlib.import_module(self.module), self.numpy_name)

    @cached_property
    def size(self) -> int:
        """Bytes in memory."""
        return (self.bits + 7) // 8

    @cached_property
    def is_float(self) -> bool:
        return self.kind is Kind.FLOAT

    @cached_property
    def is_integer(self) -> bool:
        return self.kind in Kind.INTEGER

    @cached_property
    def is_signed(self) -> bool:
        return self.kind is Kind.SIGNED

    @cached_property
    def is_complex(self) -> bool:
        return self.kind is Kind.COMPLEX

    @cached_property
    def is_narrow_float(self) -> bool:
        return self.is_float and self.bits < 32

    @cached_property
    def min(self) -> int:
        """The least value of an integer or bool type."""
        return -(1 << self.bits - 1) if self.is_signed else 0

    @cached_property
    def max(self) -> int:
        """The greatest value of an integer or bool type."""
        return (1 << self.bits - self.is_signed) - 1

    @property
    def unsigned(self) -> "DType":
        """The unsigned integer type of the same size."""
        return named(f"u{8 * self.size}")

    @property
    def signed(self) -> "DType":
        """The signed integer type of the same size."""
        return named(f"i{8 * self.size}")

    @property
    def part(self) -> "DType":
        """The type of a complex number's two parts; any other type itself."""
        return named(f"f{self.bits // 2}") if self.is_complex else self

    def wrap(self, value: int) -> int:
        return (value - self.min) % (1 << self.bits) + self.min


BOOL = DType("bool", Kind.BOOL, 1, "bool")
I8, I16, I32, I64 = (DType(f"i{n}", Kind.SIGNED, n, f"int{n}") for n in (8, 16, 32, 64))
U8, U16, U32, U64 = (DType(f"u{n}", Kind.UNSIGNED, n, f"uint{n}") for n in (8, 16, 32, 64))
F16, F32, F64 = (DType(f"f{n}", Kind.FLOAT, n, f"float{n}") for n in (16, 32, 64))
C64, C128 = (DType(f"c{n}", Kind.COMPLEX, n, f"complex{n}") for n in (64, 128))
BF16 = DType("bf16", Kind.FLOAT, 16, "bfloat16", "ml_dtypes")
F8E4M3 = DType("f8e4m3", Kind.FLOAT, 8, "float8_e4m3fn", "ml_dtypes")
F8E5M2 = DType("f8e5m2", Kind.FLOAT, 8, "float8_e5m2", "ml_dtypes")
F8E8M0 = DType("f8e8m0", Kind.FLOAT, 8, "float8_e8m0fnu", "ml_dtypes")
F4E2M1 = DType("f4e2m1", Kind.FLOAT, 8, "float4_e2m1fn", "ml_dtypes")
"""It fills a byte, with its value in the low four bits. The high four are written as 0 and never looked at."""

INTEGERS = (I8, I16, I32, I64, U8, U16, U32, U64)
FLOATS = (F16, BF16, F32, F64, F8E4M3, F8E5M2, F8E8M0, F4E2M1)
ALL = (BOOL, *INTEGERS, *FLOATS, C64, C128)

_BY_NAME = {dtype.name: dtype for dtype in ALL}
_BY_NUMPY_NAME = {dtype.numpy_name: dtype for dtype in ALL}


def named(name: str) -> DType:
    return _BY_NAME[name]


def from_numpy(dtype: Any) -> DType | None:
    """The type for anything that `np.dtype` takes; None if Ruda has none, as for strings or a foreign byte order."""
    return _described_by(np.dtype(dtype))


@lru_cache(maxsize=256)
def _described_by(described: np.dtype[Any]) -> DType | None:
    """NumPy takes microseconds to spell a name."""
    return _BY_NUMPY_NAME.get(described.name) if described.isnative else None

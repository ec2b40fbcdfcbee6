"""The kernels of a linked module, and what each takes."""

import re
from dataclasses import dataclass
from typing import Literal, get_args

from ...core import dtypes
from ...core.dtypes import DType
from .text import Module

ENTRY = "ruda.kernel "
"""The attribute macro exports each kernel's entry as this, its path, and its parameters' names."""

ParameterKind = Literal["number", "slice", "disjoint", "atomic", "shared"]
"""A number, `&[T]`, `DisjointSlice<T>`, a slice of atomics, or `Shared<T, N>`, which no caller passes."""

_DTYPES = (dtypes.BOOL, *dtypes.INTEGERS, dtypes.F32, dtypes.F64)
_DECLARATION = re.compile(r"@ruda\.declare\(" + ", ".join([r"i32 [a-z ]*(\d+)"] * 4))


@dataclass(frozen=True)
class Parameter:
    name: str
    kind: ParameterKind
    dtype: DType
    """`usize` and `isize` have 32 bits."""
    length: int = 0
    """That of a shared array."""


@dataclass(frozen=True)
class Signature:
    name: str
    module: str
    """Its module's path, the crate first."""
    symbol: str
    parameters: tuple[Parameter, ...]
    file: str
    line: int


def kernels(linked: str) -> list[Signature]:
    module, found = Module(linked), []
    for symbol, function in module.functions.items():
        if symbol.startswith(ENTRY):
            path, _, listed = symbol.removeprefix(ENTRY).removesuffix(")").partition("(")
            names, (home, _, name) = listed.split(","), path.rpartition("::")
            declared = sorted(tuple(map(int, numbers)) for numbers in _DECLARATION.findall(function.body))
            parameters = tuple(
                Parameter(names[place], get_args(ParameterKind)[kind], _DTYPES[code], length)
                for place, kind, code, length in declared
            )
            start = module.start_of(function)
            found.append(Signature(name, home, symbol, parameters, start.file, start.line))
    return found

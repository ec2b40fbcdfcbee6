"""The kernels of a program, and what each takes."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, get_args

from ...core import dtypes
from ...core.dtypes import DType
from .program import Program, Unit
from .text import NAME, Module, unquote

ENTRY = "ruda.kernel "
"""The attribute macro exports each kernel's entry as this, its path, and its parameters' names."""

ParameterKind = Literal["number", "slice", "disjoint", "atomic", "shared"]
"""A number, `&[T]`, `DisjointSlice<T>`, a slice of atomics, or `Shared<T, N>`, which no caller passes."""

_DTYPES = (dtypes.BOOL, *dtypes.INTEGERS, dtypes.F32, dtypes.F64)
_NUMBER = r"i32 [a-z ]*(\d+)"
_DECLARATION = re.compile(rf"@ruda\.declare\(i32 [a-z ]*([^,]+), {_NUMBER}, {_NUMBER}, {_NUMBER}")
_FETCH = re.compile(rf"(@{NAME})\({_NUMBER}\)")
_SUBPROGRAM = re.compile(r"\n.*!dbg (!\d+)")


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
    """Its entry's name, as LLVM prints it."""
    parameters: tuple[Parameter, ...]
    file: str
    line: int


def kernels(program: Program) -> list[Signature]:
    entries = [(unit, name) for unit in program.units for name in unit.items if name.startswith(f'@"{ENTRY}')]
    return [_signature(program, unit, name) for unit, name in entries]


def _signature(program: Program, unit: Unit, name: str) -> Signature:
    symbol, entry = unquote(name[1:]), unit.items[name]
    path, _, listed = symbol.removeprefix(ENTRY).removesuffix(")").partition("(")
    names, (home, _, last) = listed.split(","), path.rpartition("::")
    parameters = tuple(
        Parameter(names[place], get_args(ParameterKind)[kind], _DTYPES[code], length)
        for place, kind, code, length in sorted({tuple(map(int, one)) for one in _declarations(program, entry)})
    )
    node = found[1] if (found := _SUBPROGRAM.match(entry)) else ""
    start = Module(unit.around(node)).start_of(node)
    return Signature(last, home, name, parameters, start.file, start.line)


def _declarations(program: Program, entry: str) -> Iterator[tuple[str, ...]]:
    """Until it is inlined, a parameter's declaration is in the function that the entry calls with its place."""
    yield from _DECLARATION.findall(entry)
    for fetch, place in _FETCH.findall(entry):
        for _, *rest in _DECLARATION.findall("".join(program.spellings(fetch))):
            yield place, *rest

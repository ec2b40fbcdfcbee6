"""`ruda.extern`: checks a declaration, and reads the user's own headers. Nothing is compiled until a kernel is."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..core import dtypes
from ..core.errors import CompileError, Error
from ..core.externs import Extern, Parameter
from .arguments.annotations import meaning
from .callers import caller_file, raise_at_caller

_LTO_MAGIC = b"\xed\x43\x4e\x7f"
_INCLUDE = re.compile(
    r"""//[^\n]* | /\*.*?\*/ | "(?:\\.|[^"\\\n])*"
    | ^[ \t]*\#[ \t]*include\b[ \t]*(?P<named>"[^"\n]+"|<[^>\n]+>|\w*)""",
    re.VERBOSE | re.MULTILINE | re.DOTALL,
)
"""Comments and strings match too, so that nothing inside one is taken for a directive."""


def extern(source: str | bytes, name: str, argument_types: Sequence[Any], result_type: Any = None) -> Extern:
    """A device function in CUDA C++ source or in LTO-IR, which kernels may call on `cuda` under `ruda.unsafe`.

    A type is a dtype, or `Tensor[dtype]` or `ReadOnly[dtype]` for a pointer into a shared or local array.
    """
    try:
        _check(source, name)
        if not isinstance(argument_types, tuple | list):
            raise CompileError(f"argument_types is {argument_types!r}", remedy="Give a tuple, such as (ruda.f32,).")
        parameters = tuple(map(_parameter, argument_types))
        if (result := None if result_type is None else _parameter(result_type)) and result.is_array:
            raise CompileError("an extern function cannot give an array", remedy="Pass it an array to fill.")
        headers: dict[str, str] = {}
        if isinstance(source, str):
            source = _gathered(source, Path(caller_file()).absolute().parent, headers)
        return Extern(source, name, parameters, result.dtype if result else None, tuple(headers.items()))
    except Error as error:
        raise_at_caller(error)


def _check(source: object, name: object) -> None:
    if not isinstance(source, str | bytes):
        remedy = "Give CUDA C++ as a str, or LTO-IR as bytes."
        raise CompileError(f"the source is of type {type(source).__name__}", remedy=remedy)
    if isinstance(source, bytes) and not source.startswith(_LTO_MAGIC):
        remedy = "Give CUDA C++ as a str. LTO-IR comes from NVRTC's -dlto or from `nvcc -ltoir`."
        raise CompileError("these bytes are not LTO-IR", remedy=remedy)
    pattern = r"[A-Za-z_]\w*" if isinstance(source, bytes) else r"(::)?[A-Za-z_][\w:<>,*&()+\-. ]*"
    if not isinstance(name, str) or not re.fullmatch(pattern, name, re.ASCII):
        remedy = 'Give a name such as "f" or "ns::f<float>" for source, or the symbol itself for LTO-IR.'
        raise CompileError(f"{name!r} is not the name of a function", remedy=remedy)


def _parameter(given: Any) -> Parameter:
    found = meaning(getattr(given, "type", given))
    # Python's int and float have no width, and C++'s are not theirs.
    is_vague = found and (found.optional or found.partitioned or (found.weak and given is not bool))
    if not found or found.dtype in (None, dtypes.F4E2M1) or is_vague:
        remedy = "Use a dtype such as ruda.f32 or ruda.i32, or ruda.Tensor[ruda.f32] for a pointer."
        raise CompileError(f"{given!r} is not a type that an extern function can take or give", remedy=remedy)
    assert found.dtype
    return Parameter(found.dtype, found.kind == "tensor", found.rank, found.read_only)


def _gathered(text: str, folder: Path, headers: dict[str, str]) -> str:
    """The text, in which each include of a file of the user's names its whole path. Those files join `headers`."""

    def resolved(match: re.Match[str]) -> str:
        if (named := match["named"]) is None:
            return match[0]
        if not named.startswith(('"', "<")):
            problem = f"Ruda cannot tell which file `{match[0].strip()}` reads, and so when it changes"
            raise CompileError(problem, remedy="Name the file itself.")
        file = folder / named[1:-1]
        if not ((named[0] == '"' or os.path.isabs(named[1:-1])) and os.path.isfile(file)):
            return match[0]
        if (path := os.path.realpath(file)) not in headers:
            headers[path] = ""
            try:
                headers[path] = _gathered(file.read_text("utf-8", "replace"), Path(path).parent, headers)
            except OSError as error:
                raise CompileError(f"cannot read {path}: {error.strerror}", remedy="Check the file.") from None
        # A header's name has no escapes.
        return f"#include <{path}>" if '"' in path else f'#include "{path}"'

    # NVRTC takes a byte order mark in a text for a token.
    return _INCLUDE.sub(resolved, text.removeprefix("\ufeff"))

"""A device function in CUDA C++ or LTO-IR, and the way that a kernel calls it.

A kernel never calls the function itself, but an *entry* that Ruda writes in C++ (`runtime/cuda/entries.py`). That takes
only pointers and *carriers*, which C++ and LLVM pass alike: one for each real number, and two for a complex one. For a
complex result it first takes a pointer, through which it stores the two parts.
"""

import hashlib
import re
from typing import Any, NamedTuple

from .dtypes import U32, DType
from .errors import Error, Frame


class Parameter(NamedTuple):
    dtype: DType
    is_array: bool = False
    rank: int | None = None
    read_only: bool = False

    def __str__(self) -> str:
        return f"{'ReadOnly' if self.read_only else 'Tensor'}[{self.dtype}]" if self.is_array else self.dtype.name


def carrier(dtype: DType) -> DType:
    """Whatever is narrower than a word travels as its bits."""
    return dtype.part if dtype.part.bits >= 32 else U32


Headers = tuple[tuple[str, str], ...]
"""The path and the text of each of the user's own that a source includes."""


class Extern:
    """It holds all the text that it needs, so no change to a file can make it, or a kernel that calls it, stale.

    It is no dataclass, because a launch and the front end would take one of those apart.
    """

    source: str | bytes
    name: str
    parameters: tuple[Parameter, ...]
    result: DType | None
    headers: Headers
    entry: str

    def __init__(
        self, source: str | bytes, name: str, parameters: tuple[Parameter, ...], result: DType | None, headers: Headers
    ) -> None:
        vars(self).update(source=source, name=name, parameters=parameters, result=result, headers=headers)
        digest = hashlib.blake2b(ascii((self.signature, headers)).encode(), digest_size=8)
        digest.update(source if isinstance(source, bytes) else ascii(source).encode())
        vars(self)["entry"] = "_".join(["ruda", *re.findall("[A-Za-z0-9]+", name)[:4], digest.hexdigest()])

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError("an extern function cannot be changed")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Extern) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash(self.entry)

    def __repr__(self) -> str:
        return f"<ruda.extern {self.signature}>"

    def __call__(self, *arguments: Any) -> Any:
        raise Error(f"{self.name} is a device function", remedy="Call it in a kernel, under `with ruda.unsafe():`.")

    @property
    def signature(self) -> str:
        return f"{self.name}({', '.join(map(str, self.parameters))}) -> {self.result}"


class Call(NamedTuple):
    """A function that a kernel calls, and the first place where it does."""

    function: Extern
    frames: tuple[Frame, ...]

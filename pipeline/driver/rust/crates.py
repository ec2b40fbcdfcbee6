"""A built crate, and its kernels.

The rest of the driver knows a kernel by a Python function. For a Rust kernel that is a stand-in, with its name, place,
parameters and types, whose attribute `_rust` holds the code. So it is bound, checked and cached as any other.
"""

import dataclasses
import hashlib
import keyword
import linecache
import os
import types
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ...core.errors import AliasError, Error, LaunchError
from ...core.specialization import Options, Specialization
from ...frontends import rust
from ...runtime.device import View
from ...runtime.registers import LOCK
from .. import cache, disk
from ..arguments import geometry, placement
from ..arguments.annotations import ReadOnly
from ..arguments.reading import Call, Decoded
from ..callers import raise_at_caller
from ..kernel import Kernel
from ..tensors.tensor import Tensor
from . import cargo, wording, workspace

_LATEST: dict[Path, tuple[str, "Crate"]] = {}
"""With the digest of its code. It keeps the kernels warm for a program that loads them at every use."""


class Code:
    """A kernel's LLVM text, linked when it is first needed."""

    __slots__ = ("_linked", "_program", "_symbol")

    def __init__(self, program: rust.Program, symbol: str) -> None:
        self._program, self._symbol, self._linked = program, symbol, ""

    def __str__(self) -> str:
        with LOCK:
            self._linked = self._linked or _link(self._program.cut(self._symbol))
        return self._linked

    def __reduce__(self) -> tuple[Any, ...]:
        """So the cache knows a kernel by its own code, and not by its crate's."""
        return str, (str(self),)


class RustKernel(Kernel):
    def __reduce__(self) -> str | tuple[Any, ...]:
        if self._untuned is not None:
            return super().__reduce__()
        return _kernel_at, (self.__wrapped__.__globals__["source"], self.__wrapped__.__qualname__, self._options)

    def _launch(self, given: geometry.Grid | None, values: tuple[Any, ...]) -> None:
        try:
            super()._launch(given, values)
        except AliasError as error:
            wording.respell(error)
            raise

    def _specialize(
        self, grid: geometry.Grid, call: Call, views: Sequence[View], traits: placement.Traits
    ) -> tuple[Specialization, Decoded]:
        # LLVM assumes that no slice changes under it, so a tensor passed twice is two that overlap.
        specialization, decoded = super()._specialize(grid, call, views, traits._replace(twins=()))
        if specialization.geometry.tiles:
            remedy = "Launch it as kernel[count, dim](...) or kernel.over(n)(...), with no partitions."
            raise LaunchError(f"`{self.__name__}` is the code of one thread, not a tile program", remedy=remedy)
        return specialization, decoded


class Crate(types.ModuleType):
    """Its attributes are the kernels of a Rust crate and of those that it depends on."""

    def __init__(self, source: Path, program: rust.Program) -> None:
        super().__init__(source.parent.name if source.name == workspace.MANIFEST else source.stem)
        self.__source, signatures = source, rust.kernels(program)
        self.__kernels = {f"{one.module}::{one.name}": _kernel(source, program, one) for one in signatures}
        for one in signatures:
            if len(found := self.__ending_in(one.name)) == 1:
                vars(self)[one.name] = self.__kernels[found[0]]

    def __ending_in(self, name: str) -> list[str]:
        found = [path for path in self.__kernels if f"::{path}".endswith(f"::{name}")]
        return found or [path for path in self.__kernels if _as_python_reads(f"::{path}").endswith(f"::{name}")]

    def __getattr__(self, name: str) -> Kernel:
        """Kernels that share a name go by their paths."""
        if len(found := self.__ending_in(name)) == 1:
            return self.__kernels[found[0]]
        if found:
            choices = " or ".join(f"getattr(crate, {path!r})" for path in sorted(found))
            raise AttributeError(f"{self.__source} has {len(found)} kernels called {name!r}. Write {choices}.")
        known = f"Its kernels are: {', '.join(dir(self))}." if self.__kernels else "Mark a function with #[ruda]."
        raise AttributeError(f"{self.__source} has no kernel called {name!r}. {known}")

    def __dir__(self) -> list[str]:
        return sorted(one.__name__ if one.__name__ in vars(self) else path for path, one in self.__kernels.items())

    def __repr__(self) -> str:
        return f"<ruda kernels of {self.__source}: {', '.join(dir(self)) or 'none'}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return load_rust, (self.__source,)


def load_rust(path: str | os.PathLike[str]) -> Crate:
    """Build a `.rs` file or a crate with cargo. Each function marked `#[ruda]` is an attribute of the result.

    Call it again after an edit. If no source has changed, it gives the same kernels.
    """
    try:
        return load(Path(path))
    except Error as error:
        raise_at_caller(error)


def load(path: Path) -> Crate:
    return of_texts(source := workspace.locate(path), cargo.build(source))


def of_texts(source: Path, texts: Sequence[bytes]) -> Crate:
    """From what `cargo.build` gave, perhaps on another machine."""
    digest = hashlib.blake2b(b"\0".join(texts), digest_size=20).hexdigest()
    with LOCK:
        if source not in _LATEST or _LATEST[source][0] != digest:
            _LATEST[source] = digest, Crate(source, rust.Program([text.decode() for text in texts]))
        _, crate = _LATEST[source]
    # Messages quote the source, which may have been edited since it was last read.
    for file in [file for file in list(linecache.cache) if file.endswith(".rs")]:
        linecache.cache.pop(file, None)
    return crate


def _kernel_at(source: Path, path: str, options: Options) -> Kernel:
    found: Kernel = getattr(load_rust(source), path)
    return found if options == found._options else RustKernel(found.__wrapped__, options, {})


def _link(texts: Sequence[str]) -> str:
    import llvmlite

    key = hashlib.blake2b("\0".join((*texts, llvmlite.__version__, cache.installation())).encode(), digest_size=20)
    path = (root := disk.folder()) and root / "rust" / f"{key.hexdigest()}.linked"
    if path and (stored := disk.read(path)):
        return stored.decode()
    text = rust.link(texts)
    if path:
        disk.write(path, text.encode())
    return text


def _as_python_reads(name: str) -> str:
    """Rust keeps a micro sign apart from a mu, and Python's source does not."""
    return unicodedata.normalize("NFKC", name)


def _kernel(source: Path, program: rust.Program, signature: rust.Signature) -> Kernel:
    parameters: list[rust.Parameter] = []
    taken = {_as_python_reads(one.name) for one in signature.parameters}
    for one in signature.parameters:
        # A macro can give two parameters one name, and a pattern's name may be another's.
        name, barred = _as_python_reads(one.name), {"__debug__", *(earlier.name for earlier in parameters)}
        while keyword.iskeyword(name) or name in barred or (name != _as_python_reads(one.name) and name in taken):
            name += "_"
        parameters.append(dataclasses.replace(one, name=name))
    passed = {one.name: _annotation(one) for one in parameters if one.kind != "shared"}
    code = (lambda: None).__code__.replace(
        co_argcount=len(passed),
        co_nlocals=len(passed),
        co_varnames=tuple(passed),
        co_name=signature.name,
        co_qualname=f"{signature.module}::{signature.name}",
        co_filename=signature.file,
        co_firstlineno=signature.line,
    )
    function = types.FunctionType(code, {"__name__": signature.module, "source": source})
    function.__annotations__ = passed
    signature = dataclasses.replace(signature, parameters=tuple(parameters))
    vars(function)["_rust"] = Code(program, signature.symbol), signature
    return RustKernel(function, Options(), {})


def _annotation(parameter: rust.Parameter) -> Any:
    scalar = parameter.dtype.scalar_type
    if parameter.kind == "number":
        return scalar
    return types.GenericAlias(ReadOnly if parameter.kind == "slice" else Tensor, (scalar, 1))

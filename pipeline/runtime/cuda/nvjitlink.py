"""NVIDIA's linker, which needs no GPU. Like NVRTC it is loaded by its path, and from the same place."""

import ctypes
import os
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import Any, Literal, NamedTuple

from ...core.errors import ConfigError, DeviceError
from . import nvrtc

PTX, LTO_IR = 2, 3
OUTDATED = 14
"""The status for an input from a newer release."""

_INSTALL = "Install ruda[cuda], or point CUDA_PATH at a whole CUDA Toolkit of version 12 or later."


class Input(NamedTuple):
    kind: int
    name: str
    data: bytes


class Refusal(Exception):
    def __init__(self, status: int, log: str) -> None:
        super().__init__(log or f"status {status}")
        self.status = status


class NvJitLink:
    def __init__(self, path: Path) -> None:
        major, minor = ctypes.c_uint(), ctypes.c_uint()
        try:
            self._library = ctypes.CDLL(str(path))
            self._library.nvJitLinkVersion(ctypes.byref(major), ctypes.byref(minor))
        except (OSError, AttributeError) as error:
            raise DeviceError(f"nvJitLink cannot be loaded: {error}", remedy=_INSTALL) from None
        self.path, self.version = path, (major.value, minor.value)

    def __str__(self) -> str:
        return "nvJitLink {}.{}".format(*self.version)

    def _call(self, name: str, *arguments: Any) -> int:
        # Some releases export their functions only under the names of the versions that they serve.
        function = getattr(self._library, f"nvJitLink{name}", None)
        return int((function or self._library["__nvJitLink{}_{}_{}".format(name, *self.version)])(*arguments))

    def _output(self, handle: ctypes.c_void_p, what: str) -> bytes:
        size = ctypes.c_size_t()
        if self._call(f"Get{what}Size", handle, ctypes.byref(size)) or not size.value:
            return b""
        buffer = ctypes.create_string_buffer(size.value + 1)
        return b"" if self._call(f"Get{what}", handle, buffer) else buffer.raw[: size.value]

    def _log(self, handle: ctypes.c_void_p, kind: str) -> str:
        return self._output(handle, f"{kind}Log").rstrip(b"\0\n").decode(errors="replace") if handle else ""

    def link(
        self,
        inputs: Iterable[Input],
        options: Sequence[str],
        to: Literal["Cubin", "Ptx"],
        logs: list[str] | None = None,
    ) -> bytes:
        """With link-time optimisation. `logs`, if given, gets the assembler's report. Raises `Refusal`."""
        options = [*options, "-lto", *["-ptx"] * (to == "Ptx"), *["-Xptxas=-v", "-no-cache"] * (logs is not None)]
        handle, encoded = ctypes.c_void_p(), (ctypes.c_char_p * len(options))(*map(os.fsencode, options))
        try:
            status = self._call("Create", ctypes.byref(handle), len(options), encoded)
            for kind, name, data in inputs:
                status = status or self._call("AddData", handle, kind, data, ctypes.c_size_t(len(data)), name.encode())
            status = status or self._call("Complete", handle)
            if status or not (made := self._output(handle, f"Linked{to}")):
                raise Refusal(status, self._log(handle, "Error"))
            if logs is not None:
                logs.append(self._log(handle, "Info"))
            return made
        finally:
            if handle:
                self._call("Destroy", ctypes.byref(handle))


def library() -> NvJitLink:
    return _library(nvrtc.library().path)


@cache
def _library(compiler: Path) -> NvJitLink:
    if beside := sorted(compiler.parent.glob("libnvJitLink.so*")):
        return NvJitLink(beside[0].resolve())
    if toolkit := os.environ.get("CUDA_PATH"):
        raise ConfigError(f"CUDA_PATH is {toolkit}, which has no nvJitLink library", remedy=_INSTALL)
    try:
        from cuda.pathfinder import load_nvidia_dynamic_lib

        return NvJitLink(Path(load_nvidia_dynamic_lib("nvJitLink").abs_path))
    except (ImportError, RuntimeError):
        raise DeviceError("nvJitLink is not installed", remedy=_INSTALL) from None

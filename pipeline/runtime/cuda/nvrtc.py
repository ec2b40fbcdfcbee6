"""Compiles CUDA C++ to a cubin, with no GPU.

The library is loaded by its path, because cuda-python would prefer NVIDIA's wheel to the toolkit in CUDA_PATH.
"""

import ctypes
import os
import re
from collections.abc import Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from ...core.errors import CompileError, ConfigError, DeviceError

USE_PTX = "set RUDA_CUDA_COMPILER=ptx and RUDA_PTX_VERSION to compile without NVRTC"
TO_LTO_IR = ("--relocatable-device-code=true", "-dlto")

_PATTERNS = ("lib64/libnvrtc.so*", "lib/libnvrtc.so*", "targets/*/lib/libnvrtc.so*", "lib/*/libnvrtc.so*")


class Nvrtc:
    def __init__(self, path: Path) -> None:
        try:
            # NVRTC opens its builtins by name, which works only if they are on the search path or already loaded.
            self._builtins = [ctypes.CDLL(str(file)) for file in sorted(path.parent.glob("libnvrtc-builtins.so.*"))[:1]]
            self._library = ctypes.CDLL(str(path))
        except OSError as error:
            raise DeviceError(f"NVRTC cannot be loaded: {error}", remedy=f"Install it again, or {USE_PTX}.") from None
        self._library.nvrtcGetErrorString.restype = ctypes.c_char_p
        self.path = path
        major, minor, count = ctypes.c_int(), ctypes.c_int(), ctypes.c_int()
        self._call("nvrtcVersion", ctypes.byref(major), ctypes.byref(minor))
        self.version = major.value, minor.value
        if self.version < (11, 2):
            raise DeviceError(f"NVRTC {major.value}.{minor.value} is too old", remedy=f"Use a newer one, or {USE_PTX}.")
        self._call("nvrtcGetNumSupportedArchs", ctypes.byref(count))
        archs = (ctypes.c_int * count.value)()
        self._call("nvrtcGetSupportedArchs", archs)
        self._archs = list(archs)

    def __str__(self) -> str:
        return "NVRTC {}.{}".format(*self.version)

    def _call(self, name: str, *arguments: Any) -> None:
        if status := getattr(self._library, name)(*arguments):
            problem = f"{name} failed: {self._library.nvrtcGetErrorString(status).decode()}"
            raise DeviceError(problem, remedy=f"Check the installation at {self.path}, or {USE_PTX}.")

    def _output(self, program: ctypes.c_void_p, what: str) -> bytes:
        size = ctypes.c_size_t()
        self._call(f"nvrtcGet{what}Size", program, ctypes.byref(size))
        buffer = ctypes.create_string_buffer(size.value)
        self._call(f"nvrtcGet{what}", program, buffer)
        return buffer.raw

    @cached_property
    def include_folders(self) -> list[Path]:
        """CUDA's headers, and then CCCL's where those lie apart."""
        found = [parent / "include" for parent in self.path.parents[1:3] if (parent / "include").is_dir()][:1]
        return found + [folder / "cccl" for folder in found if (folder / "cccl").is_dir()]

    def options(self, arch: str, fast_math: bool) -> list[str]:
        if int(re.sub(r"\D", "", arch) or 0) not in self._archs:
            raise ConfigError(
                f"{self} compiles for sm_{min(self._archs)} to sm_{max(self._archs)}, and not for {arch}",
                remedy=f"Point CUDA_PATH at a toolkit that knows it, or {USE_PTX}.",
            )
        if arch.endswith("a") and self.version < (12, 0):
            raise ConfigError(
                f"{self} does not know {arch}", remedy=f"Point CUDA_PATH at a newer toolkit, or {USE_PTX}."
            )
        return [f"--gpu-architecture={arch}", "--std=c++17", f"--ftz={str(fast_math).lower()}", "--generate-line-info"]

    def compile(
        self, source: str, arch: str, fast_math: bool, logs: list[str] | None = None, lto: bool = False
    ) -> bytes:
        """A cubin, or else LTO-IR. `logs`, if given, gets the compiler's warnings and its assembler's report."""
        # Leaving out the declarations of textures and the device runtime saves a tenth of a small kernel's time.
        options = [*self.options(arch, fast_math), *["--minimal"] * (self.version >= (12, 4)), *TO_LTO_IR * lto]
        options += [f"--include-path={folder}" for folder in self.include_folders[:1]]
        options += ["--ptxas-options=-v"] * (logs is not None)
        made, log = self.run(source, "kernel.cu", options, "LTOIR" if lto else "CUBIN")
        if logs is not None:
            logs.append(log)
        if made is None:
            remedy = f"Please report this, with the kernel. Meanwhile, {USE_PTX}."
            raise CompileError(f"{self} refused the kernel's CUDA C++", remedy=remedy) from RuntimeError(log)
        return made

    def run(
        self, source: str, file: str, options: Sequence[str], output: str, headers: Sequence[tuple[str, str]] = ()
    ) -> tuple[bytes | None, str]:
        """The output, unless the source is refused, and the log. A header is its name and its text."""
        program, names, texts = ctypes.c_void_p(), *(_strings([header[n] for header in headers]) for n in range(2))
        self._call(
            "nvrtcCreateProgram", ctypes.byref(program), source.encode(), file.encode(), len(headers), texts, names
        )
        try:
            failed = self._library.nvrtcCompileProgram(program, len(options), _strings(options))
            log = self._output(program, "ProgramLog").rstrip(b"\0\n").decode(errors="replace")
            return None if failed else self._output(program, output), log
        finally:
            self._library.nvrtcDestroyProgram(ctypes.byref(program))


def _strings(texts: Sequence[str]) -> Any:
    return (ctypes.c_char_p * len(texts))(*map(os.fsencode, texts))


def library() -> Nvrtc:
    """From the toolkit in CUDA_PATH if that is set, and otherwise from NVIDIA's wheel."""
    return _library(os.environ.get("CUDA_PATH", ""))


@cache
def _library(toolkit: str) -> Nvrtc:
    return Nvrtc(_in_toolkit(Path(toolkit)) if toolkit else _installed())


def _in_toolkit(root: Path) -> Path:
    found = next(
        (file for pattern in _PATTERNS for file in sorted(root.glob(pattern)) if "stubs" not in file.parts), None
    )
    if found is None:
        raise ConfigError(
            f"CUDA_PATH is {root}, which has no NVRTC library",
            remedy=f"Point it at a CUDA Toolkit, or unset it to use NVIDIA's wheel, or {USE_PTX}.",
        )
    return found.resolve()


def _installed() -> Path:
    try:
        from cuda.pathfinder import load_nvidia_dynamic_lib

        return Path(load_nvidia_dynamic_lib("nvrtc").abs_path)
    except (ImportError, RuntimeError):
        remedy = f"Install ruda[cuda], or point CUDA_PATH at a CUDA Toolkit, or {USE_PTX}."
        raise DeviceError("NVRTC is not installed", remedy=remedy) from None

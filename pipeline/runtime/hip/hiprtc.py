"""Compiles HIP to a code object, with no GPU.

hiprtc runs in a child process. Its LLVM aborts on some mistakes, and as a shared library it mixes its symbols with
those of any other LLVM in the process, such as a Vulkan driver's.
"""

import contextlib
import ctypes
import os
import pickle
import subprocess
import sys
import tempfile
import weakref
from functools import cache
from pathlib import Path
from typing import Any

from ...core.errors import CompileError, ConfigError, DeviceError
from . import libraries

_INSTALL = "install ROCm 6.3 or later, or conda-forge's hip-runtime-amd, and point ROCM_PATH at it"
_PATTERNS = ("lib/libhiprtc.so*", "lib64/libhiprtc.so*", "lib/*/libhiprtc.so*")

_OPTIONS = (
    *("-O3", "-std=c++17", "--hiprtc-no-builtin-header"),
    # These are HIP's defaults, and the results depend on them.
    *("-fhip-fp32-correctly-rounded-divide-sqrt", "-mno-unsafe-fp-atomics"),
)
_FIRST_EXACT = "gfx1200"
"""A compiler that is too old to know it does not round every square root correctly."""


class _Ended(Exception):
    """With what the worker printed."""


class _Worker:
    def __init__(self, library: Path) -> None:
        self.owner, self._printed = os.getpid(), tempfile.TemporaryFile()  # noqa: SIM115  (it lives as long as this)
        command = [sys.executable, "-I", "-S", str(Path(__file__).with_name("worker.py")), str(library)]
        # In a session of its own it misses Ctrl-C, which may have been meant for something else.
        self._process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self._printed, start_new_session=True
        )
        weakref.finalize(self, self._stop, self.owner, self._process, self._printed)
        self.archs: list[str] = self.ask()

    @staticmethod
    def _stop(owner: int, process: "subprocess.Popen[bytes]", printed: Any) -> None:
        if owner == os.getpid():
            with contextlib.suppress(OSError), printed, process:
                process.kill()

    def ask(self, *question: object) -> Any:
        questions, answers = self._process.stdin, self._process.stdout
        assert questions and answers
        try:
            if question:
                pickle.dump(question, questions)
                questions.flush()
            return pickle.load(answers)
        except (EOFError, BrokenPipeError, pickle.UnpicklingError):
            status = self._process.wait()
            self._printed.seek(0)
            raise _Ended(self._printed.read().decode(errors="replace").strip() or f"status {status}") from None


class Hiprtc:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._idle: list[_Worker] = []
        """A thread takes one, so each has a worker to itself. One that fails or is interrupted is not put back."""

    def __str__(self) -> str:
        # Its own version function gives 9.0 in every release.
        return f"hiprtc {self.path.name.partition('.so.')[2]}".strip()

    @property
    def files(self) -> list[Path]:
        """Itself, and comgr, which holds the compiler."""
        return [self.path, *sorted({file.resolve() for file in self.path.parent.glob("libamd_comgr.so*")})]

    def _take(self) -> _Worker:
        with contextlib.suppress(IndexError):
            while (worker := self._idle.pop()).owner != os.getpid():
                pass
            return worker
        try:
            worker = _Worker(self.path)
        except (_Ended, OSError) as error:
            problem = f"{self.path} cannot be loaded: {str(error).splitlines()[-1]}"
            raise DeviceError(problem, remedy=f"To use HIP, {_INSTALL}.") from None
        if _FIRST_EXACT not in worker.archs:
            raise DeviceError(f"{self} is too old", remedy=f"To use HIP, {_INSTALL}.")
        return worker

    def archs(self) -> list[str]:
        self._idle.append(worker := self._take())
        return worker.archs

    def compile(self, source: str, arch: str, fast_math: bool, logs: list[str] | None = None) -> bytes:
        """`logs`, if given, gets the compiler's warnings."""
        if arch not in self.archs():
            raise ConfigError(f"{self} does not know {arch}", remedy="Point ROCM_PATH at a newer ROCm.")
        subnormals, worker = f"-f{'' if fast_math else 'no-'}gpu-flush-denormals-to-zero", self._take()
        try:
            code, log = worker.ask(source, [f"--offload-arch={arch}", subnormals, *_OPTIONS])
            self._idle.append(worker)
        except _Ended as error:
            code, log = None, f"it crashed: {error}"
        if logs is not None:
            logs.append(log)
        if code is None:
            remedy = "Please report this, with the kernel."
            raise CompileError(f"{self} refused the kernel's HIP", remedy=remedy) from RuntimeError(log)
        return bytes(code)


def library() -> Hiprtc:
    """From ROCM_PATH if that is set; otherwise from beside the runtime, the library path or /opt/rocm."""
    return _library(os.environ.get("ROCM_PATH", ""))


@cache
def _library(root: str) -> Hiprtc:
    if not (found := _under(Path(root)) if root else _installed()):
        if root:
            raise ConfigError(f"ROCM_PATH is {root}, which has no hiprtc library", remedy=f"Unset it, or {_INSTALL}.")
        raise DeviceError("hiprtc is not installed", remedy=f"To use HIP, {_INSTALL}.")
    return Hiprtc(found[0].resolve())


def _under(root: Path) -> list[Path]:
    return [file for pattern in _PATTERNS for file in sorted(root.glob(pattern))]


def _installed() -> list[Path]:
    if (runtime := libraries.runtime()) and (beside := sorted(runtime.parent.glob("libhiprtc.so*"))):
        return beside
    with contextlib.suppress(OSError):
        ctypes.CDLL("libhiprtc.so")
    return libraries.loaded("libhiprtc") or _under(Path("/opt/rocm"))

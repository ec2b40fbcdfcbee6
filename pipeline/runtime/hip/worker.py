"""The script that runs hiprtc in a process of its own. It imports nothing of Ruda's, so that it starts at once.

Given the library's path, it writes the architectures that it knows. Then for each source and options that it reads, it
writes the code object, or None, and the log. All of these are pickles.
"""

import contextlib
import ctypes
import os
import pickle
import sys
from collections.abc import Sequence
from typing import Any


class _Library:
    def __init__(self, path: str) -> None:
        self._library = ctypes.CDLL(path)
        self._library.hiprtcGetErrorString.restype = ctypes.c_char_p

    def _call(self, name: str, *arguments: Any) -> None:
        if status := getattr(self._library, f"hiprtc{name}")(*arguments):
            sys.exit(f"hiprtc{name} failed: {self._library.hiprtcGetErrorString(status).decode()}")

    def _create(self, source: str) -> ctypes.c_void_p:
        self._call(
            "CreateProgram", ctypes.byref(program := ctypes.c_void_p()), source.encode(), b"kernel.hip", 0, None, None
        )
        return program

    def _output(self, program: ctypes.c_void_p, what: str) -> bytes:
        self._call(f"Get{what}Size", program, ctypes.byref(size := ctypes.c_size_t()))
        buffer = ctypes.create_string_buffer(size.value)
        if size.value:
            self._call(f"Get{what}", program, buffer)
        return buffer.raw

    def archs(self) -> list[str]:
        # The first program makes it load comgr, which holds the compiler itself.
        self._call("DestroyProgram", ctypes.byref(self._create(";")))
        with open("/proc/self/maps", "rb") as maps:
            comgr = ctypes.CDLL(os.fsdecode(next(line.split(None, 5)[5][:-1] for line in maps if b"amd_comgr" in line)))
        count, name, found = ctypes.c_size_t(), ctypes.c_char_p(), []
        comgr.amd_comgr_get_isa_count(ctypes.byref(count))
        for place in range(count.value):
            comgr.amd_comgr_get_isa_name(ctypes.c_size_t(place), ctypes.byref(name))
            found.append((name.value or b"").decode().partition("--")[2])
        return found

    def compile(self, source: str, options: Sequence[str]) -> tuple[bytes | None, str]:
        program, encoded = self._create(source), (ctypes.c_char_p * len(options))(*map(str.encode, options))
        failed = self._library.hiprtcCompileProgram(program, len(options), encoded)
        log = self._output(program, "ProgramLog").rstrip(b"\0\n").decode(errors="replace")
        code = None if failed else self._output(program, "Code")
        self._call("DestroyProgram", ctypes.byref(program))
        return code, log


def _serve(path: str) -> None:
    # The compiler may print too.
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    library = _Library(path)
    answer: object = library.archs()
    with contextlib.suppress(EOFError, BrokenPipeError):
        while True:
            pickle.dump(answer, answers)
            answers.flush()
            answer = library.compile(*pickle.load(sys.stdin.buffer))


if __name__ == "__main__":
    _serve(sys.argv[1])

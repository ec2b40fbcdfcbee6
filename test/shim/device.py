"""The shim as devices, which use host memory in place."""

import ctypes
import functools
import itertools
import re
import subprocess
import tempfile
import threading
from pathlib import Path

from emulator.device import ReportingDevice

from ruda.core.errors import DeviceError
from ruda.runtime.cuda import entries
from ruda.runtime.device import Program
from ruda.runtime.parameters import packer

from . import ptx

TARGETS = {942: ("hip", "gfx942", None), 1100: ("hip", "gfx1100", None), 90: ("cuda", "sm_90", None)}
"""By the device's number."""

_HERE = Path(__file__).parent
_COMPILER = ("g++", "-std=c++17", "-march=native", "-shared", "-fPIC", "-pipe", "-w", f"-I{_HERE}")
_KERNELS = (
    # As on a GPU, products fuse with sums, and whatever C++ leaves undefined is a fault.
    *("-O1", "-fexpensive-optimizations", "-ffp-contract=fast", "-fno-math-errno", "-fstrict-aliasing"),
    "-fsanitize=alignment,shift,signed-integer-overflow,integer-divide-by-zero,float-cast-overflow,bounds",
    *("-fsanitize-undefined-trap-on-error", "-fno-exceptions", "-fno-asynchronous-unwind-tables", "-nostdlib"),
)
_ENTRY = """
extern "C" void enter(const char *parameters) {{ shim::call({name}, parameters); }}
extern "C" {{
extern char __start_shared[], __stop_shared[];
__shared__ __attribute__((used)) __align__(16) char something;
char *shared_memory[] = {{__start_shared, __stop_shared}};
}}
"""
_TURN = threading.Lock()
_NAMES = itertools.count()


class Fault(Exception):
    """The kernel did what a GPU might not survive."""


def _build(source, *options, mode=ctypes.RTLD_LOCAL):
    with tempfile.TemporaryDirectory() as folder:
        # The loader would take a name that it has seen for the same library.
        library = Path(folder, f"{next(_NAMES)}.so")
        command = [*_COMPILER, *options, "-x", "c++", "-", "-o", library, "-lgcc"]
        done = subprocess.run(command, input=source, text=True, capture_output=True)
        assert done.returncode == 0, done.stderr[:4000]
        return ctypes.CDLL(library, mode)


@functools.cache
def _runner():
    try:
        _build("_Float16 half;", *_KERNELS)
    except (OSError, AssertionError):
        raise DeviceError("the shim needs a g++ that has _Float16", remedy="Install g++ 13 or later.") from None
    run = _build('#include "fibres.cpp"', "-O1", mode=ctypes.RTLD_GLOBAL).run
    run.restype = ctypes.c_char_p
    return run


def _externs(calls):
    """All in one unit, so only the first keeps what every entry needs."""
    groups = {}
    for call in calls:
        groups.setdefault(call.function.source, []).append(call.function)
    before, support, after = "".join(map(entries.unit, groups.values())).partition(entries.SUPPORT)
    return before + support + after.replace(entries.SUPPORT, "")


def _for_host(artifact):
    """The text, but for what no header can give a meaning."""
    code = artifact.code
    if artifact.target.name == "cuda":
        text = re.sub(r"extern (__shared__ .*? dynamic)\[\]", rf"\1[{code.memory_bytes}]", code.text)
        return f'#include "cuda.h"\n{ptx.translate(text)}{_externs(code.calls)}'
    family = "#define __GFX9__\n" * artifact.target.arch.startswith("gfx9")
    return f'#define __AMDGCN__\n{family}#include "hip.h"\n' + code.text.replace('asm("" : "+v"', 'asm("" : "+m"')


class Shim(ReportingDevice):
    def __init__(self, number):
        if number not in TARGETS:
            choices = ", ".join(f"shim:{number}" for number in TARGETS)
            raise DeviceError(f"there is no device shim:{number}", remedy=f"Choose from: {choices}.")
        super().__init__()
        self.name, self._target, self._run = f"shim:{number}", TARGETS[number], _runner()
        self.model = f"{self._target[1]} on the CPU"

    def target(self):
        return self._target

    def load(self, artifact):
        kernel = _build(_for_host(artifact) + _ENTRY.format(name=artifact.code.entry), *_KERNELS)
        pack, index = packer(artifact.parameters).pack, ctypes.c_uint32 * 3
        rest = index(*artifact.block), artifact.target.warp_size, kernel.shared_memory

        def run(grid, values, views, written, waits):
            with self.turn, _TURN, self.reporting(waits):
                if problem := self._run(kernel.enter, pack(*values), index(*(*grid, 1, 1)[:3]), *rest):
                    raise Fault(f"{artifact.code.entry}: {problem.decode()}")

        return Program(run, self)

"""NVIDIA's assemblers, which check a kernel's code with no GPU. Without them a test is skipped, or in CI fails."""

import functools
import importlib.util
import os
import re
import shutil
import subprocess
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import pytest

import ruda
from ruda.runtime.cuda import linking, nvrtc


@functools.cache
def _tool(name):
    wheels = importlib.util.find_spec("nvidia")
    folders = [Path(folder, "cu13", "bin") for folder in (wheels.submodule_search_locations if wheels else ())]
    if toolkit := os.environ.get("CUDA_PATH"):
        folders.insert(0, Path(toolkit, "bin"))
    return shutil.which(name, path=os.pathsep.join([*map(str, folders), os.environ.get("PATH", "")]))


def require():
    missing = pytest.fail if os.environ.get("CI") else pytest.skip
    if _tool("ptxas") is None:
        missing("ptxas is not installed")
    try:
        nvrtc.library()
    except ruda.Error:
        missing("NVRTC is not installed")


def require_linker():
    try:
        linking.linker()
        linking.cccl()
    except ruda.Error as error:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(str(error))


@functools.cache
def example(name):
    """One of those that call C++."""
    spec = importlib.util.spec_from_file_location(name, Path(__file__).parents[2] / "examples/extern" / f"{name}.py")
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module


@dataclass(frozen=True)
class Report:
    """What the assembler says of a kernel."""

    registers: int
    spilled_bytes: int
    stack_bytes: int
    warnings: list[str]
    """Such as C7510 and its neighbours, for a wgmma that must wait for the one before, or an ignored setmaxnreg."""
    cubin: bytes = field(repr=False)

    @classmethod
    def read(cls, log, cubin):
        registers, spilled, stack = (
            max(map(int, re.findall(pattern, log)))
            for pattern in (r"Used (\d+) registers", r"(\d+) bytes spill stores", r"(\d+) bytes stack frame")
        )
        warnings = [line for line in log.splitlines() if re.search(r"\(C7\d+\)|ptxas.*warning|Performance Loss", line)]
        return cls(registers, spilled, stack, warnings, cubin)

    @property
    def sass(self):
        """The machine code, which needs nvdisasm."""
        with tempfile.NamedTemporaryFile(suffix=".cubin") as file:
            Path(file.name).write_bytes(self.cubin)
            return subprocess.check_output([_tool("nvdisasm"), "-c", file.name], text=True)


def _assemble(text, name, arch, folder, fast_math):
    if name == "cuda":
        cubin = nvrtc.library().compile(text, arch, fast_math, logs := [])
        return Report.read(logs[0], cubin)
    (folder / "kernel.ptx").write_text(text)
    command = [_tool("ptxas"), "-v", f"-arch={arch}", folder / "kernel.ptx", "-o", folder / "kernel.cubin"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return Report.read(done.stdout + done.stderr, (folder / "kernel.cubin").read_bytes())


def assemble(text, target, folder, fast_math=False):
    """PTX goes to ptxas, and CUDA C++ to NVRTC."""
    return _assemble(text, target.name, target.arch, folder, fast_math)


def report(compiled):
    """For what a launch's `.compile(...)` gives."""
    target, fast_math = compiled.signature["target"], compiled.signature["fast_math"]
    with tempfile.TemporaryDirectory() as folder:
        return _assemble(compiled.code, target["name"], target["arch"], Path(folder), fast_math)

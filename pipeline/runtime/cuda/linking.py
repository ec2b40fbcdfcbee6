"""Links a kernel to the extern functions that it calls, with no GPU.

Those are LTO-IR, or become it. So does a kernel in CUDA C++, and then the calls are inlined. PTX keeps them as calls.
"""

import hashlib
import os
import re
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from pathlib import Path
from typing import Literal, NamedTuple

from ...core.artifact import Artifact
from ...core.errors import CompileError, ConfigError, Error
from ...core.externs import Call, Extern
from . import entries, nvjitlink, nvrtc
from .nvjitlink import LTO_IR, PTX, Input, NvJitLink, Refusal

_NOWHERE = os.devnull + os.sep
"""The folder of a source, in which NVRTC would look for headers. The user's own are given to it as text."""
_MOST_LINES = 60
_BLOCK_REGISTERS, _THREAD_REGISTERS = 1 << 16, 255
_PARAMETER = re.compile(r"\.param\s+(?:\.align\s+\d+\s+)?\.[a-z](\d+)[^,\[]*(?:\[(\d+)\])?")


class _Settings(NamedTuple):
    arch: str
    fast_math: bool
    from_ptx: bool


def cccl() -> tuple[Path, str]:
    """The folder of CUB, Thrust and libcu++, and their version."""
    for folder in nvrtc.library().include_folders:
        if (file := folder / "cub" / "version.cuh").is_file():
            texts = (one.read_text() for one in (folder / "cuda/std/__cccl/version.h", file) if one.is_file())
            number = int([*re.findall(r"#\s*define (?:CCCL|CUB)_VERSION (\d+)", "".join(texts)), 0][0])
            return folder, f"{number // 1_000_000}.{number // 1000 % 1000}.{number % 1000}"
    raise ConfigError("CCCL's headers are not beside NVRTC", remedy="Install ruda[cuda], or a whole CUDA Toolkit.")


def linker() -> NvJitLink:
    if (found := nvjitlink.library()).version < (compiler := nvrtc.library()).version:
        raise ConfigError(
            f"{found} is older than {compiler}, whose LTO-IR it cannot read",
            remedy="Install nvidia-nvjitlink and nvidia-cuda-nvrtc of one version, or point CUDA_PATH at a toolkit.",
        )
    return found


def toolchain() -> str:
    """Besides the functions themselves, all that linked code depends on."""
    compiler = nvrtc.library()
    return _stamp(compiler.path, nvjitlink.library().path, *compiler.include_folders[:1])


@cache
def _stamp(*paths: Path) -> str:
    """By sizes and times, since reading the toolkit's headers would take as long as compiling them."""
    files = [*paths, *(Path(folder, name) for path in paths for folder, _, names in os.walk(path) for name in names)]
    stamps = [
        (name, (s := os.stat(name)).st_size, s.st_mtime_ns) for name in sorted(map(str, files)) if os.path.isfile(name)
    ]
    return hashlib.blake2b(ascii(stamps).encode(), digest_size=20).hexdigest()


def link(artifact: Artifact, arch: str, to: Literal["Cubin", "Ptx"] = "Cubin", logs: list[str] | None = None) -> bytes:
    """`to` and `logs` are for looking at what the linker did."""
    code, tool, compiler = artifact.code, linker(), nvrtc.library()
    inputs = list(_functions(code.calls, _Settings(arch, artifact.fast_math, artifact.target.name == "ptx")))
    options = [f"-arch={arch}", f"-ftz={int(artifact.fast_math)}", "-prec-div=1", "-prec-sqrt=1", "-fma=1"]
    options += ["-lineinfo", "-optimize-unused-variables", f"-kernels-used={code.entry}"]
    if artifact.target.name == "cuda":
        inputs.insert(0, Input(LTO_IR, "the kernel", compiler.compile(code.text, arch, artifact.fast_math, lto=True)))
    else:
        inputs.insert(0, Input(PTX, "the kernel", code.text.encode() + b"\0"))
        options.append(f"-maxrregcount={_registers(*artifact.block)}")
    try:
        return tool.link(inputs, options, to, logs)
    except Refusal as refusal:
        names = ", ".join(dict.fromkeys(call.function.name for call in code.calls))
        remedy = "Define each function once, and keep the shared memory that C++ declares to 48 KiB."
        if artifact.target.name == "ptx" and "version" in str(refusal):
            remedy = "Set RUDA_PTX_VERSION to one that the linker knows."
        problem = f"{tool} cannot link the kernel to {names}:\n{_shown(str(refusal))}"
        raise CompileError(problem, code.calls[0].frames, remedy) from None


def _registers(x: int, y: int, z: int) -> int:
    """A function that is not inlined is assembled with no word of the block. Warps get registers in fours."""
    threads = x * y * z + -(x * y * z) % 128
    return min(_BLOCK_REGISTERS // threads // 8 * 8, _THREAD_REGISTERS)


def _functions(calls: Sequence[Call], settings: _Settings) -> Iterator[Input]:
    """Functions with the same source share it, so that it is defined once."""
    groups: dict[object, list[Call]] = {}
    homes: dict[str, object] = {}
    for call in calls:
        function = call.function
        groups.setdefault(home := (function.source, function.headers), []).append(call)
        # If they were inline or templates, the linker would keep one of them and say nothing.
        if homes.setdefault(name := function.name.partition("<")[0].strip(": "), home) != home:
            problem = f"the kernel calls functions named {name} from two different sources"
            raise CompileError(problem, call.frames, "Give each a name or a namespace of its own.")
    for group in groups.values():
        functions, culprit = tuple(call.function for call in group), group[0]
        try:
            if isinstance(source := functions[0].source, bytes):
                for culprit in group:
                    _check_lto_ir(nvjitlink.library(), culprit.function, settings.arch)
                yield Input(LTO_IR, f"the LTO-IR of {functions[0].name}", source)
            try:
                yield Input(LTO_IR, entries.file_of(functions[0]), _compiled(nvrtc.library(), functions, settings))
            except CompileError:
                # Alone, the one that is at fault raises an error of its own.
                for culprit in group if len(group) > 1 else ():
                    _compiled(nvrtc.library(), (culprit.function,), settings)
                raise
        except Error as error:
            raise error._at(culprit.frames) from None


def _shown(log: str) -> str:
    lines = [f"    {line}" for line in log.replace(_NOWHERE, "").splitlines() if line.strip()]
    return "\n".join(
        lines[:_MOST_LINES] + [f"    and {len(lines) - _MOST_LINES} more lines"] * (len(lines) > _MOST_LINES)
    )


@lru_cache(maxsize=64)
def _compiled(compiler: nvrtc.Nvrtc, functions: tuple[Extern, ...], settings: _Settings) -> bytes:
    """Each variant of each kernel links it anew, and CUB takes seconds to read."""
    first, options = functions[0], [*compiler.options(settings.arch, settings.fast_math), *nvrtc.TO_LTO_IR]
    options += [f"--include-path={folder}" for folder in compiler.include_folders]
    made, log = compiler.run(
        entries.unit(functions, settings.from_ptx), _NOWHERE + entries.file_of(first), options, "LTOIR", first.headers
    )
    if made is not None:
        return made
    place, _, reason = next((line for line in log.splitlines() if "error: " in line), "").partition(": error: ")
    if not place.startswith(entries.DECLARATION):
        remedy = "Correct the C++."
        if "open source file" in log:
            remedy = "Use the headers of CUDA and CCCL, such as <cuda/std/cstdint>, or your own in quotes."
        raise CompileError(f"{compiler} refused the source of {first.name}:\n{_shown(log)}", remedy=remedy)
    if mismatch := re.search(r'static assertion failed with "(.*)"', reason):
        problem = f"the C++ function is not {first.signature}: {mismatch[1]}"
        raise CompileError(problem, remedy="Give ruda.extern the types that the function has.")
    raise CompileError(
        f"the source has no device function that can be called as {first.signature}:\n{_shown(reason)}",
        remedy="Check the name and the types, and mark the function __device__.",
    )


@lru_cache(maxsize=64)
def _check_lto_ir(linker: NvJitLink, function: Extern, arch: str) -> None:
    """The linker casts a function to whatever type its caller has, so the true one is read from the function's PTX."""
    assert isinstance(function.source, bytes)
    name, probe = function.name, nvrtc.library().compile(entries.probe(function.name), arch, False, lto=True)
    inputs = Input(LTO_IR, "a probe", probe), Input(LTO_IR, name, function.source)
    try:
        ptx = linker.link(inputs, [f"-arch={arch}", "-kernels-used=ruda_probe"], "Ptx").decode(errors="replace")
    except Refusal as refusal:
        if refusal.status == nvjitlink.OUTDATED or "newer version of nvJitLink" in str(refusal):
            remedy = "Make it with NVRTC {}.{} or older, or use a newer toolkit.".format(*linker.version)
            raise CompileError(
                f"the LTO-IR of {name} is newer than {linker}, at {linker.path}", remedy=remedy
            ) from None
        problem = f"{linker} cannot read the LTO-IR of {name} for {arch}:\n{_shown(str(refusal))}"
        raise CompileError(problem, remedy=f"Make it again, for {arch} or an older architecture.") from None
    found = re.search(rf"\.func\s*(\([^()]*\))?\s*{name}\s*(\([^()]*\))\s*(?:\.\w+\s*)*\{{", ptx)
    if found is None:
        remedy = 'Check the name. That of a function which is not `extern "C"` is its mangled one.'
        raise CompileError(f"the LTO-IR defines no device function {name}", remedy=remedy)
    gives, takes = ([int(bits) * int(n or 1) for bits, n in _PARAMETER.findall(part or "")] for part in found.groups())
    declared = [64 if parameter.is_array else 8 * parameter.dtype.size for parameter in function.parameters]
    declared += [8 * function.result.size] if function.result else []
    # PTX passes a narrow integer in a word.
    if len(takes) != len(function.parameters) or [max(n, 32) for n in takes + gives] != [max(n, 32) for n in declared]:
        raise CompileError(
            f"the function in the LTO-IR is not {function.signature}: "
            f"it takes arguments of {takes} bits, and gives {f'{gives[0]} bits' if gives else 'nothing'}",
            remedy="Give ruda.extern the types that the function has.",
        )

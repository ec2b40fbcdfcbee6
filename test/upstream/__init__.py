"""Upstream MLIR's tools, which judge the `mlir` target. Without them a test is skipped, or in CI fails.

The device `upstream` runs kernels with them. `mlir-opt` takes each to PTX, and also stops at the NVVM dialect. The few
ops there that a CPU lacks become calls to `threads.c`, and `mlir-runner` runs the result on a file of the tensors.
"""

import dataclasses
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pytest
from emulator.device import Emulator, tensors_of

from ruda.core.dtypes import F16, F32, F64, U8
from ruda.runtime import devices, parameters
from ruda.runtime.device import Program
from ruda.runtime.layout import array_at, layout_of

OPT, RUNNER = "mlir-opt-22", "mlir-runner-22"

_STEPS = "convert-scf-to-cf,convert-gpu-to-nvvm,convert-math-to-llvm,reconcile-unrealized-casts"
TO_NVVM = f"--pass-pipeline=builtin.module(gpu.module({_STEPS}))"

TO_PTX = "--gpu-lower-to-nvvm-pipeline=cubin-format=isa cubin-chip=sm_80 cubin-features=+ptx80"

_CALLS = {
    r"nvvm\.read\.ptx\.sreg\.(tid|ctaid)\.(.).*": r"llvm.call @\1_\2() : () -> i32",
    r"nvvm\.read\.ptx\.sreg\.laneid.*": "llvm.call @laneid() : () -> i32",
    r"nvvm\.barrier0": "llvm.call @barrier0() : () -> ()",
    r"nvvm\.shfl\.sync +(\w+) %\w+, (%\w+), (%\w+), .*": r"llvm.call @shfl_\1(\2, \3) : (i32, i32) -> i32",
    # The C library stands in for libdevice.
    r"@__nv_(sin|cos|tan)\b": r"@precise_\1",
    "@__nv_": "@",
    r"attributes \{gpu\.kernel.*\} \{": "{",
}
_DECLARED = "\n".join(
    [
        *(f"llvm.func @{level}_{axis}() -> i32" for level in ("tid", "ctaid") for axis in "xyz"),
        *(f"llvm.func @shfl_{mode}(i32, i32) -> i32" for mode in ("idx", "bfly", "up", "down")),
        *("llvm.func @laneid() -> i32", "llvm.func @barrier0()", f"llvm.func @launch(!llvm.ptr{', i32' * 6})"),
    ]
)


def require(*tools):
    for tool in tools or [OPT]:
        if shutil.which(tool) is None:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{tool} is not installed")


def _run(*command, text="", **variables):
    done = subprocess.run(command, input=text, capture_output=True, text=True, env=os.environ | variables, timeout=120)
    assert done.returncode == 0 and not done.stderr, f"{command[0]} gave {done.returncode}: {done.stderr[:3000]}"
    return done.stdout


def opt(code, *options):
    """With no option, it only verifies."""
    return _run(OPT, "--mlir-disable-threading", *options, text=code)


class Upstream(Emulator):
    """It keeps the emulator's buffers for failures and prints."""

    def __init__(self, number):
        require(OPT, RUNNER, "cc")
        super().__init__(75)
        self.name, self.model = "upstream", RUNNER
        self._folder = tempfile.TemporaryDirectory()
        self._file, threads = Path(self._folder.name, "memory"), Path(self._folder.name, "threads.so")
        _run("cc", "-O1", "-shared", "-fPIC", "-o", threads, Path(__file__).with_name("threads.c"), "-lm")
        self._command = RUNNER, "--O1", "--entry-point-result=void", f"--shared-libs={threads}"

    def target(self):
        return "mlir", None, None

    def assemble(self, artifact):
        assert f".entry {artifact.code.entry}(" in opt(artifact.code.text, TO_PTX)
        text = "\n".join(opt(artifact.code.text, TO_NVVM).strip().splitlines()[2:-2])
        for pattern, call in _CALLS.items():
            text = re.sub(pattern, call, text)
        return dataclasses.replace(artifact, code=dataclasses.replace(artifact.code, stages={"lowered": text}))

    def load(self, artifact):
        given = artifact.parameters

        def run(grid, values, views, written, waits):
            tensors = tensors_of({one.name: value for one, value in zip(given.bindings, values, strict=False)}, views)
            spans = [(address + layout.low, address + layout.high) for address, layout in tensors]
            with self.turn:
                places, regions = _lay_out(spans)
                file = np.memmap(self._file, np.uint8, "w+", shape=max([1, *(at + len(one) for at, one in regions)]))
                for at, region in regions:
                    file[at : at + len(region)] = region
                memrefs = [
                    (at, (end - start) // layout.dtype.part.size)
                    for at, (start, end), (_, layout) in zip(places, spans, tensors, strict=True)
                ]
                main = _main(artifact, (*grid, 1, 1)[:3], memrefs, values[len(spans) :])
                _run(*self._command, text=f"{artifact.code.stages['lowered']}\n{main}", KERNEL_MEMORY=str(self._file))
                for at, region in regions:
                    changed = np.flatnonzero(region != file[at : at + len(region)])
                    region[changed] = file[at + changed]
                failure = self._collect()
            if failure:
                self.fail(failure, waits)

        return Program(run, self)


def _lay_out(spans):
    """The place in the file of each span, and of each region of memory. Spans that overlap go on doing so."""
    merged, regions, size = [], [], 0
    for start, end in sorted(span for span in spans if span[0] < span[1]):
        if merged and start < merged[-1][1]:
            merged[-1][1] = max(merged[-1][1], end)
        else:
            merged.append([start, end])
    shifts = {}
    for start, end in merged:
        size += (start - size) % 64
        regions.append((size, array_at(start, layout_of(U8, (end - start,)))))
        shifts[range(start, end)], size = size - start, size + end - start
    return [next((start + by for region, by in shifts.items() if start in region), 0) for start, _ in spans], regions


def _main(artifact, grid, memrefs, numbers):
    """Upstream passes a memref as two pointers, an offset, a length and a stride."""
    lines, passed = [], []

    def let(text, type_):
        lines.append(f"%v{len(lines)} = {text}")
        return f"%v{len(lines) - 1}", type_

    def constant(number, type_):
        return let(f"llvm.mlir.constant({number} : {type_}) : {type_}", type_)

    def call(name, arguments):
        listed = [", ".join(argument[part] for argument in arguments) for part in (0, 1)]
        text = "\n".join([*lines, f"llvm.call @{name}({listed[0]}) : ({listed[1]}) -> ()", "llvm.return"])
        lines.clear()
        return text

    for at, length in memrefs:
        pointer = let(
            f"llvm.getelementptr %memory[{constant(at, 'i64')[0]}] : (!llvm.ptr, i64) -> !llvm.ptr, i8", "!llvm.ptr"
        )
        passed += [pointer, pointer, *(constant(number, "i64") for number in (0, length, 1))]
    for (_, dtype, _), number in zip(artifact.parameters.scalars, numbers, strict=True):
        bits = number if parameters.needs_bits(dtype) else parameters.bits(number, dtype)
        passed.append(word := constant(dtype.signed.wrap(bits), f"i{dtype.bits}"))
        if dtype in (F16, F32, F64):
            passed[-1] = let(f"llvm.bitcast {word[0]} : {word[1]} to {dtype}", dtype.name)
    thread = call(artifact.code.entry, passed)
    address = let("llvm.mlir.addressof @thread : !llvm.ptr", "!llvm.ptr")
    main = call("launch", [address, *(constant(count, "i32") for count in (*grid, *artifact.block))])
    return f"{_DECLARED}\nllvm.func @thread(%memory: !llvm.ptr) {{\n{thread}\n}}\nllvm.func @main() {{\n{main}\n}}"


devices.KINDS["upstream"] = Upstream

"""AMD's compiler and disassembler, which check HIP with no GPU. Without them a test is skipped, or in CI fails."""

import os
import struct
import subprocess
import sys
from pathlib import Path

import pytest

import ruda
from ruda.runtime.hip import hiprtc


def require():
    try:
        return hiprtc.library()
    except ruda.Error:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("hiprtc is not installed")


def code_object(source, arch, fast_math=False):
    binary = require().compile(source, arch, fast_math, logs := [])
    assert not logs[0], logs[0]
    return binary


def compile_alongside(monkeypatch, device, faults):
    """Puts all that a device of the shim runs through hiprtc too."""
    require()

    def assemble(artifact):
        try:
            code_object(artifact.code.text, artifact.target.arch, artifact.fast_math)
        except Exception as error:
            # Raised later, so that a test which expects an error cannot take this one for it.
            faults.append(error)
        return artifact

    monkeypatch.setattr(device, "assemble", assemble)


def section(binary, wanted):
    start, _, _, _, _, size, count, names = struct.unpack_from("<QIHHHHHH", binary, 40)
    headers = [struct.unpack_from("<I20xQQ", binary, start + place * size) for place in range(count)]
    for name, offset, length in headers:
        if binary.startswith(wanted.encode() + b"\0", headers[names][1] + name):
            return binary[offset : offset + length]
    raise KeyError(wanted)


def instructions(binary, arch):
    """Of the one kernel in a code object."""
    command = [sys.executable, "-S", Path(__file__).with_name("rocm_disassembler.py"), require().files[-1], arch]
    lines = subprocess.check_output(command, input=section(binary, ".text")).decode().splitlines()
    return [line for line in lines if not line.startswith(("s_nop", "s_code_end"))]

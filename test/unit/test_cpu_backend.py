"""Objects for the CPU stand alone, on older processors too."""

import math
import platform
import struct
import subprocess
import sys

import numpy as np
import pytest

import ruda
from ruda.driver import compiler

x86_elf = pytest.mark.skipif(
    (platform.system(), platform.machine()) != ("Linux", "x86_64"), reason="reads ELF objects for x86-64"
)


def undefined_symbols(elf):
    (table,), (count,) = struct.unpack_from("<Q", elf, 0x28), struct.unpack_from("<H", elf, 0x3C)
    sections = [struct.unpack_from("<IIQQQQIIQQ", elf, table + 64 * number) for number in range(count)]
    ((start, size, link),) = [section[4:7] for section in sections if section[1] == 2]
    symbols = struct.iter_unpack("<IBBHQQ", elf[start : start + size])
    names = elf[sections[link][4] :]
    return [names[name:].partition(b"\0")[0].decode() for name, _, _, section, *_ in symbols if name and not section]


@pytest.fixture
def objects(monkeypatch):
    """Collects the object file of each compile."""
    made, lower = [], compiler.lower_with_remarks

    def lower_and_keep(*arguments):
        artifact, remarks = lower(*arguments)
        made.append(artifact.code.binary)
        return artifact, remarks

    monkeypatch.setattr(compiler, "lower_with_remarks", lower_and_keep)
    return made


@ruda.kernel
def conversions(tensors):
    i = ruda.ABSOLUTE_POS
    for source in tensors:
        for target in tensors:
            target[i] += target.dtype(source[i])


@ruda.kernel
def arithmetic(tensors):
    i, cleared = ruda.ABSOLUTE_POS, ruda.local(4096, ruda.f32)
    for x in tensors:
        value = x[i]
        cleared[i] = value % 3 + np.rint(value) + np.floor(value) + math.sqrt(value) + ruda.fma(value, value, value)
        x[i] = math.exp(value) / value + max(value, cleared[2 * i])


@x86_elf
@pytest.mark.parametrize("threads", [1, 32])
@pytest.mark.parametrize(
    ("kernel", "names"), [(conversions, ["f16", "bf16", "f32", "f64", "u64"]), (arithmetic, ["f16", "bf16", "f64"])]
)
def test_haswell_needs_no_outside_symbols(kernel, names, threads, objects):
    tensors = tuple(np.zeros(64, getattr(ruda, name)) for name in names)
    kernel[2, threads].compile(tensors, target="cpu", arch="haswell")
    assert list(map(undefined_symbols, objects)) == [[]]


def test_unknown_architecture():
    with pytest.raises(ruda.ConfigError, match="no architecture called 'i386'"):
        arithmetic.over(1).compile((np.zeros(1, np.float32),), target="cpu", arch="i386")


SCATTERED = '''
import ctypes, mmap
from ruda.runtime import jit
import llvmlite.binding as llvm

jit.link("define void @first() { ret void }", ["first"])
module = llvm.parse_assembly("""
@table = private constant [4 x i32] [i32 5, i32 6, i32 7, i32 8]
define i32 @pick(i64 %at) {
  %place = getelementptr i32, ptr @table, i64 %at
  %found = load i32, ptr %place
  ret i32 %found
}""")
code = llvm.Target.from_default_triple().create_target_machine(reloc="pic", codemodel="small").emit_object(module)
libc = ctypes.CDLL(None)
libc.mmap.restype, libc.mmap.argtypes = ctypes.c_size_t, [ctypes.c_size_t] * 2 + [ctypes.c_int] * 3 + [ctypes.c_long]
libc.munmap.argtypes = [ctypes.c_size_t] * 2
def reserve(size):
    return libc.mmap(0, size, 0, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS, -1, 0)
start = reserve(64 << 32)
while reserve(mmap.PAGESIZE) > start:
    pass
for gap in range(1, 64):
    libc.munmap(start + (gap << 32), mmap.PAGESIZE)
library = jit.link(code, ["pick"])
print(ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_int64)(library["pick"])(2))
'''


def test_code_finds_its_constants_when_the_free_pages_lie_gigabytes_apart():
    assert subprocess.check_output([sys.executable, "-c", SCATTERED], text=True) == "7\n"

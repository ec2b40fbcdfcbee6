"""Prints the instructions in its input, given comgr's path and an architecture.

It is a script because comgr's LLVM cannot share a process with lavapipe's.
"""

import ctypes
import sys
from ctypes import CFUNCTYPE, byref, c_char_p, c_uint64, c_void_p

comgr, arch, text = ctypes.CDLL(sys.argv[1]), sys.argv[2], sys.stdin.buffer.read()


@CFUNCTYPE(c_uint64, c_uint64, c_void_p, c_uint64, c_void_p)
def read(address, to, size, _):
    ctypes.memmove(to, part := text[address : address + size], len(part))
    return len(part)


write = CFUNCTYPE(None, c_char_p, c_void_p)(lambda line, _: print(*line.decode().split()))
note, info, size, address = CFUNCTYPE(None, c_uint64, c_void_p)(lambda *_: None), c_uint64(), c_uint64(), 0
isa = f"amdgcn-amd-amdhsa--{arch}".encode()
assert not comgr.amd_comgr_create_disassembly_info(isa, read, write, note, byref(info))
while address < len(text):
    assert not comgr.amd_comgr_disassemble_instruction(info, c_uint64(address), None, byref(size))
    address += size.value

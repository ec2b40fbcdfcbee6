"""What LLVM's operands are in `mir`, and how values of each type are read from memory and written to it."""

import math
import struct
from collections.abc import Callable, Iterator
from typing import Any

from xdsl.ir import Attribute, SSAValue

from ...core import dtypes
from ...core.dtypes import I32, U8, DType
from ...core.errors import too_many_tables
from ...core.limits import TABLE_BYTES
from ...dialects import kir, ptr
from ...dialects.kir.types import Space
from .integers import Integers, limbs
from .syntax import POINTER, Instruction, Operand, Type, demangled, global_of, unsupported
from .text import Module

Value = Any
"""One of the IR's, or a tuple of these for an aggregate or a wide integer."""


def float_dtype(of: Type) -> DType:
    if of.bits not in (32, 64):
        raise unsupported(f"f{of.bits}", "Use f32 or f64.")
    return dtypes.named(f"f{of.bits}")


def shaped(of: Type, make: Callable[[Attribute], SSAValue]) -> Value:
    """A value for each of the type's scalars, nested as they are."""
    if of.is_aggregate:
        return tuple(shaped(member, make) for _, member in of.members)
    if of.kind != "int":
        return make(ptr.POINTER if of.kind == "ptr" else kir.value_type(float_dtype(of)))
    parts = tuple(make(kir.value_type(dtype)) for dtype in limbs(of.bits))
    return parts if of.bits > 64 else parts[0]


def each(apply: Callable[..., Any], *values: Value) -> Value:
    if isinstance(values[0], tuple):
        return tuple(each(apply, *members) for members in zip(*values, strict=True))
    return apply(*values)


def advanced(b: kir.Builder, pointer: SSAValue, count: int) -> SSAValue:
    return ptr.value(b, ptr.AddOp, [pointer, b.const(count, I32)], 1) if count else pointer


def _pieces(bits: int) -> Iterator[tuple[int, int]]:
    """The offset and the bits of each access that an integer takes."""
    start, size = 0, (bits + 7) // 8
    while start < size:
        step = min(1 << (size - start).bit_length() - 1, 8)
        yield start, 8 * step
        start += step


def load(b: kir.Builder, of: Type, pointer: SSAValue, alignment: int) -> Value:
    if of.is_aggregate:
        return tuple(load(b, one, advanced(b, pointer, at), math.gcd(alignment, at)) for at, one in of.members)
    if of.kind != "int" or of.bits in (8, 16, 32, 64):
        return shaped(of, lambda result: ptr.value(b, ptr.LoadOp, [pointer], alignment, result=result))
    n = Integers(b, of.bits)
    total = n.const(0)
    for at, bits in _pieces(of.bits):
        piece = load(b, Type("int", bits), advanced(b, pointer, at), math.gcd(alignment, at))
        total = n.binary("or", total, n.binary("shl", n.of(bits).resized(piece, of.bits, False), n.const(8 * at)))
    return total


def store(b: kir.Builder, of: Type, pointer: SSAValue, value: Value, alignment: int) -> None:
    if of.is_aggregate:
        for (at, one), member in zip(of.members, value, strict=True):
            store(b, one, advanced(b, pointer, at), member, math.gcd(alignment, at))
    elif of.kind != "int" or of.bits in (8, 16, 32, 64):
        ptr.effect(b, ptr.StoreOp, [pointer, value], alignment)
    else:
        n = Integers(b, of.bits)
        for at, bits in _pieces(of.bits):
            piece = n.resized(n.binary("lshr", value, n.const(8 * at)), bits, False)
            store(b, Type("int", bits), advanced(b, pointer, at), piece, math.gcd(alignment, at))


def lay_out(constant: Operand, image: bytearray, start: int = 0) -> list[tuple[int, Operand]]:
    """Writes a constant's bytes, and gives the pointers among them with their offsets."""
    of, value = constant.type, constant.value
    if isinstance(value, tuple):
        placed = zip(of.members, value, strict=True)
        return [pointer for (at, _), member in placed for pointer in lay_out(member, image, start + at)]
    if isinstance(value, str | Instruction):
        return [(start, constant)]
    if isinstance(value, float):
        value = struct.pack("<f" if of.bits == 32 else "<d", value)
    elif value and isinstance(value, int):
        value = (value % (1 << of.bits)).to_bytes(of.size, "little")
    if value:
        image[start : start + len(value)] = value
    return []


class Values:
    def __init__(self, module: Module, b: kir.Builder, top: kir.Builder, run: Callable[[Instruction], Value]) -> None:
        """`top` builds before all else, and `run` builds a constant expression."""
        self.module, self.b, self.top, self._run = module, b, top, run
        self.table_bytes = 0
        self.named: dict[str, Value] = {}

    def of(self, operand: Operand) -> Value:
        b, of, value = self.b, operand.type, operand.value
        if isinstance(value, str):
            return self.named[value] if value in self.named or value[0] == "%" else self._global(value)
        if isinstance(value, Instruction):
            return self._run(value)
        if isinstance(value, bytes):
            return tuple(b.const(byte, dtypes.I8) for byte in value)
        if of.is_aggregate:
            return tuple(map(self.of, value or [Operand(member, 0) for _, member in of.members]))
        if of.kind == "ptr":
            return ptr.value(b, ptr.FromOp, [b.const(0, I32)])
        return b.const(value or 0, float_dtype(of)) if of.kind == "float" else Integers(b, of.bits).const(value or 0)

    def array(self, space: Space, size: int, contents: bytes | None = None) -> SSAValue:
        memory = self.top.alloc(kir.TensorType(kir.Memory(U8, (size,), space)), contents)
        return ptr.value(self.top, ptr.ToOp, [memory], *["constant"] * (space == "constant"))

    def _global(self, name: str) -> SSAValue:
        b, top = self.b, self.top
        if name[1:] not in self.module.globals:
            # A function, which no call reaches through this.
            self.named[name] = made = ptr.value(top, ptr.FromOp, [top.const(1 + len(self.named), I32)])
            return made
        found = global_of(self.module, name[1:])
        if found.initial is None or not found.is_constant:
            what = f"the static `{demangled(name[1:])}`, which is not constant"
            raise unsupported(what, "Pass the data as a parameter.")
        self.table_bytes += found.initial.type.size
        if self.table_bytes > TABLE_BYTES:
            raise too_many_tables(demangled(name[1:]))
        image = bytearray(max(found.initial.type.size, 1))
        pointers = lay_out(found.initial, image)
        self.named[name] = made = self.array("constant", len(image), bytes(image))
        if pointers:
            # Only a thread can tell what an address is, so each fills in its own copy.
            table, made = made, self.array("local", len(image))
            self.named[name] = made
            ptr.effect(top, ptr.CopyOp, [made, table, top.const(len(image), I32)], 4, "apart")
            with b.inside(top.block):
                b.anchor = top.anchor
                for at, pointer in pointers:
                    store(b, POINTER, advanced(b, made, at), self.of(pointer), math.gcd(4, at))
        return made

"""Reads and writes of any type, at a tag and an offset, as accesses to the elements that memory really has."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from xdsl.ir import SSAValue

from ...core import dtypes
from ...core.dtypes import BOOL, I32, DType
from ...core.errors import CompileError
from ...dialects import kir
from ...dialects.kir import constant_of, dtype_of
from .origins import factor

UNROLL_LIMIT = 16
"""A copy of no more pieces than this is no loop, so that a small local array can stay in registers."""


@dataclass(frozen=True)
class Root:
    tag: int
    memory: SSAValue
    length: SSAValue
    is_writable: bool

    @property
    def dtype(self) -> DType:
        return kir.memory_of(self.memory).dtype


@dataclass(frozen=True)
class Pointer:
    roots: Sequence[Root]
    tag: SSAValue
    offset: SSAValue
    unit: int


def integer(size: int) -> DType:
    return dtypes.named(f"i{8 * size}")


def rescaled(b: kir.Builder, count: SSAValue, unit: int, wanted: int) -> SSAValue:
    """A count of `unit` bytes as one of `wanted` bytes, rounded down. Exact quotients stay free of shifts."""
    if unit % wanted == 0:
        return b.scalar("mul", count, unit // wanted)
    if (op := kir.defined_by(count, "shl", "mul")) and (number := constant_of(op.operands[1])) is not None:
        scale = int(number) if op.row.name == "mul" else 1 << int(number) % 32
        if scale * unit % wanted == 0:
            return b.scalar("mul", op.operands[0], scale * unit // wanted)
    if (op := kir.defined_by(count, "select")) and None not in map(constant_of, op.operands[1:]):
        return b.scalar("select", op.operands[0], *(rescaled(b, one, unit, wanted) for one in op.operands[1:]))
    common = math.gcd(unit, wanted)
    return b.scalar("mul", b.scalar("shr", count, (wanted // common).bit_length() - 1), unit // common)


def converted(b: kir.Builder, value: SSAValue, to: DType) -> SSAValue:
    """The same bytes as another type of their size."""
    if to is BOOL and dtype_of(value) is not BOOL:
        return b.scalar("ne", value, 0)
    return b.scalar("bitcast", value, to=to) if to.is_float != dtype_of(value).is_float else b.cast(value, to)


class Accesses:
    """Each is masked by its memory's bounds: LLVM has assumed that the checks before it held, and they may not have."""

    def __init__(self, b: kir.Builder, mixed: set[Root]) -> None:
        """It adds to `mixed` each root of which it reads an element for the sake of part of a value."""
        self.b, self.mixed = b, mixed

    def moved(self, pointer: Pointer, count: SSAValue | int, stride: int, unit: int | None = None) -> Pointer:
        b, count = self.b, self.b.const(count, I32) if isinstance(count, int) else count
        unit = unit or math.gcd(pointer.unit, stride * factor(count))
        offset = b.scalar("add", rescaled(b, pointer.offset, pointer.unit, unit), rescaled(b, count, stride, unit))
        return replace(pointer, offset=offset, unit=unit)

    def _dispatch(self, pointer: Pointer, roots: Sequence[Root], build: Callable[[Root], kir.Values]) -> kir.Values:
        first, *others = roots
        if not others:
            return build(first)
        is_first = self.b.scalar("eq", pointer.tag, first.tag)
        return self.b.if_(is_first, partial(build, first), partial(self._dispatch, pointer, others, build))

    def _element(self, root: Root, pointer: Pointer) -> tuple[list[SSAValue], SSAValue]:
        index = rescaled(self.b, pointer.offset, pointer.unit, root.dtype.size)
        return [index], self.b.scalar("within", index, root.length)

    def _shift(self, root: Root, pointer: Pointer) -> SSAValue:
        """How many bits of the element lie below the pointer."""
        b = self.b
        inside = b.scalar("and", b.scalar("mul", pointer.offset, pointer.unit), root.dtype.size - 1)
        return b.cast(b.scalar("mul", inside, 8), root.dtype.unsigned)

    def load(self, pointer: Pointer, dtype: DType, alignment: int) -> SSAValue:
        if not pointer.roots:
            return self.b.const(0, dtype)
        return self._dispatch(pointer, pointer.roots, lambda root: [self._load(root, pointer, dtype, alignment)])[0]

    def _load(self, root: Root, pointer: Pointer, dtype: DType, alignment: int) -> SSAValue:
        b, size = self.b, min(dtype.size, root.dtype.size, max(alignment, pointer.unit))
        if size < dtype.size:
            self.mixed.add(root)
            total, part = b.const(0, dtype.unsigned), integer(size).unsigned
            for at in range(0, dtype.size, size):
                piece = b.cast(self._load(root, self.moved(pointer, at, 1), part, size), dtype.unsigned)
                total = b.scalar("or", total, b.scalar("shl", piece, 8 * at))
            return converted(b, total, dtype)
        element = b.load(root.memory, *self._element(root, pointer))
        if size < root.dtype.size:
            bits = b.scalar("shr", converted(b, element, root.dtype.unsigned), self._shift(root, pointer))
            element = b.cast(bits, dtype.unsigned)
        return converted(b, element, dtype)

    def store(self, pointer: Pointer, value: SSAValue, alignment: int) -> None:
        if roots := [root for root in pointer.roots if root.is_writable]:
            self._dispatch(pointer, roots, lambda root: self._store(root, pointer, value, alignment))
        elif pointer.roots:
            raise CompileError("this writes to memory that is read-only", remedy="Take it as a DisjointSlice.")

    def _store(self, root: Root, pointer: Pointer, value: SSAValue, alignment: int) -> kir.Values:
        b, dtype = self.b, dtype_of(value)
        size = min(dtype.size, root.dtype.size, max(alignment, pointer.unit))
        if size < dtype.size:
            for at in range(0, dtype.size, size):
                piece = b.cast(b.scalar("shr", converted(b, value, dtype.unsigned), 8 * at), integer(size))
                self._store(root, self.moved(pointer, at, 1), piece, size)
            return ()
        indices, mask = self._element(root, pointer)
        if size < root.dtype.size:
            self.mixed.add(root)
            whole, shift = root.dtype.unsigned, self._shift(root, pointer)
            others = b.scalar("xor", b.scalar("shl", dtype.unsigned.max, shift), whole.max)
            kept = b.scalar("and", converted(b, b.load(root.memory, indices, mask), whole), others)
            value = b.scalar("or", kept, b.scalar("shl", b.cast(converted(b, value, dtype.unsigned), whole), shift))
        b.store(root.memory, indices, converted(b, value, root.dtype), mask)
        return ()

    def atomic(self, pointer: Pointer, mode: kir.Mode, values: kir.Values, dtype: DType) -> kir.Values:
        def build(root: Root) -> kir.Values:
            b, own = self.b, root.dtype
            if kir.memory_of(root.memory).space == "local":
                return self._private(root, pointer, mode.atomic, values, dtype)
            is_ordered = mode.atomic in ("min", "max")
            if own.size != dtype.size or own.is_float or (is_ordered and own is not dtype):
                raise CompileError(f"this is an atomic {dtype} in memory of {own}", remedy="Use one type for both.")
            (indices, mask), operands = self._element(root, pointer), [converted(b, value, own) for value in values]
            old = b.access(kir.AtomicOp, root.memory, indices, operands, mask, mode).results
            return [converted(b, value, dtype) for value in old]

        if roots := [root for root in pointer.roots if root.is_writable]:
            return self._dispatch(pointer, roots, build)
        return [] if mode.atomic == "store" else [self.load(pointer, dtype, dtype.size)]

    def _private(self, root: Root, pointer: Pointer, kind: str, values: kir.Values, dtype: DType) -> kir.Values:
        """An atomic that no other thread can see."""
        b, old = self.b, self._load(root, pointer, dtype, dtype.size)
        if kind == "cas":
            self._store(root, pointer, b.scalar("select", b.scalar("eq", old, values[0]), values[1], old), dtype.size)
        elif values:
            new = values[0] if kind in ("store", "exchange") else b.scalar(kind, old, values[0])
            self._store(root, pointer, new, dtype.size)
        return [] if kind == "store" else [old]

    # Runs of bytes

    def _pieces(self, pointers: Sequence[Pointer], size: SSAValue, alignment: int) -> tuple[DType, SSAValue]:
        """The type in which to go through that many bytes, and how many of it they make."""
        elements = {root.dtype for pointer in pointers for root in pointer.roots} or {dtypes.I8}
        aligned = max(alignment, min(pointer.unit for pointer in pointers))
        step = min(factor(size), aligned, max(element.size for element in elements))
        dtype, *others = elements
        is_native = not others and dtype.size == step and dtype is not BOOL
        return dtype if is_native else integer(step), rescaled(self.b, size, 1, step)

    def _repeat(self, count: SSAValue, body: Callable[[SSAValue], None]) -> None:
        b, known = self.b, constant_of(count)
        if known is not None and known <= UNROLL_LIMIT:
            for place in range(int(known)):
                body(b.const(place, I32))
        else:
            b.for_([b.const(0, I32), count, b.const(1, I32)], (), body)

    def copy(self, to: Pointer, source: Pointer, size: SSAValue, alignment: int, overlaps: bool) -> None:
        b, (dtype, count) = self.b, self._pieces([to, source], size, alignment)
        backwards = b.const(False, BOOL)
        if overlaps and {root.tag for root in to.roots} & {root.tag for root in source.roots}:
            unit = min(to.unit, source.unit)
            backwards = b.scalar("lt", *(rescaled(b, one.offset, one.unit, unit) for one in (source, to)))

        def move(place: SSAValue) -> None:
            place = b.scalar("select", backwards, b.scalar("sub", b.scalar("sub", count, 1), place), place)
            value = self.load(self.moved(source, place, dtype.size), dtype, dtype.size)
            self.store(self.moved(to, place, dtype.size), value, dtype.size)

        self._repeat(count, move)

    def fill(self, to: Pointer, byte: SSAValue, size: SSAValue, alignment: int) -> None:
        b, (dtype, count) = self.b, self._pieces([to], size, alignment)
        bits = b.scalar("mul", b.cast(b.cast(byte, dtypes.U8), dtype.unsigned), dtype.unsigned.max // 255)
        self._repeat(count, lambda place: self.store(self.moved(to, place, dtype.size), bits, dtype.size))

    def order(self, first: Pointer, second: Pointer, size: SSAValue) -> SSAValue:
        b = self.b

        def compare(place: SSAValue, difference: SSAValue) -> kir.Values:
            b.condition(b.scalar("and", b.scalar("lt", place, size), b.scalar("eq", difference, 0)), [difference])
            x, y = (b.cast(self.load(self.moved(one, place, 1), dtypes.U8, 1), I32) for one in (first, second))
            return [b.scalar("add", place, 1), b.scalar("sub", x, y)]

        return b.while_([b.const(0, I32)] * 2, compare)[0]

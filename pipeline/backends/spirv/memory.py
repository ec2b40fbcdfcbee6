"""Where a kernel's parameters and arrays lie, and the instructions that reach them.

A tensor is a device address. Shared memory is one range of bytes, with a variable over all of it for each type of
access, or where variables cannot overlap one array of words. Vulkan's memory model orders only the accesses that are
marked as not private.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from xdsl.ir import SSAValue

from ...core.dtypes import U32, U64, DType
from ...core.errors import UnsupportedError
from ...core.targets import Target
from ...dialects import kir
from ...dialects.locations import frames_of
from ..plans import ARRAY_ALIGNMENT, place, read_only
from .addresses import GLOBAL, Addresses, PairedAddresses, plus, scaled
from .architectures import push_bytes
from .function import Function, Ids
from .module import Id, Operand
from .spellings import reinterpret, resize

WORKGROUP, QUEUE_FAMILY = 2, 5

_LONGEST_TABLE = (1 << 16) - 4
"""An instruction has no more operands."""
_NARROW_ACCESS = {"global": "StorageBuffer{}BitAccess", "shared": "WorkgroupMemoryExplicitLayout{}BitAccessKHR"}


@dataclass(frozen=True)
class Place:
    """The element `index + skip` of a buffer."""

    base: SSAValue
    index: Id
    index_dtype: DType
    skip: int = 0

    @property
    def memory(self) -> kir.Memory:
        return kir.memory_of(self.base)


class Memory:
    def __init__(self, code: Function, kernel: kir.KernelOp, target: Target) -> None:
        self.code, self.read_only = code, read_only(kernel)
        self.addresses, self._overlays = (PairedAddresses if U64 in target.lacks else Addresses)(code), target.overlays
        place(kernel, "local", 0, target.max_local_bytes, target)
        self._offsets, end = place(kernel, "shared", kir.arena_bytes(kernel), target.max_shared_bytes, target)
        self._shared_bytes = end + -end % ARRAY_ALIGNMENT
        self._views: dict[Id, Id] = {}
        self.bases: dict[SSAValue, Id] = {}
        """A tensor's address, or the variable of a local array or a table."""
        self.scalars: dict[SSAValue, Id] = {}
        self.starts: dict[SSAValue, Id] = {}
        """For a tensor that is reached by its words, the bytes of its first word that come before it."""
        self._read_parameters(kernel, target)
        for tensor in kernel.body.args:
            if any(isinstance(use.operation, kir.StartOp) for use in tensor.uses):
                self.starts[tensor] = code.let("BitwiseAnd", U32, self.addresses.low(self.bases[tensor]), code.word(3))
                self.bases[tensor] = self.addresses.of_word(self.bases[tensor])

    def _read_parameters(self, kernel: kir.KernelOp, target: Target) -> None:
        """A narrow one is cut from its word, which spares the features for narrow push constants."""
        code, parameters, address = self.code, kir.parameters(kernel), self.addresses.type
        members = {binding.offset: address for binding in parameters.bindings}
        members |= {one.offset & -4: code.type(one.dtype if one.dtype.size >= 4 else U32) for one in parameters.scalars}
        if not members:
            return
        if is_pushed := parameters.size <= push_bytes(target):
            whole = code.variable("PushConstant", code.block([*members.items()]), "parameters")
        else:
            pushed = code.variable("PushConstant", code.block([(0, address)]), "parameters")
            where = code.let("Load", address, self._member("PushConstant", address, pushed, 0))
            whole = self.addresses.pointer(where, code.block([*members.items()], "NonWritable"))
        loaded = {}
        for number, (offset, type_) in enumerate(members.items()):
            pointer = self._member("PushConstant" if is_pushed else GLOBAL, type_, whole, number)
            loaded[offset] = code.let("Load", type_, pointer, *(() if is_pushed else ("Aligned", 8 - offset % 8)))
        for (name, argument), binding in zip(kernel.arguments.items(), parameters.bindings, strict=True):
            self.bases[argument] = code.label(loaded[binding.offset], name)
        for op, (_, dtype, offset) in zip(kir.host_ops(kernel), parameters.scalars, strict=True):
            value = loaded[offset & -4]
            if dtype.size < 4:
                value = code.let("ShiftRightLogical", U32, value, code.word(offset % 4 * 8))
                value = resize(code, U32, dtype.unsigned, value)
            self.scalars[op.result] = value

    def vary_addresses(self, kernel: kir.KernelOp, thread: Id) -> None:
        """lavapipe makes a load from a uniform address even in a branch that no thread takes, or after a loop's end.

        So those get a zero that it cannot see through: the top bit of an address, which on a CPU is clear.
        """
        code, loads = self.code, (op for op in kernel.walk() if isinstance(op, kir.AccessOp) and op.results)
        loaded = {op.base for op in loads if op.mask or op.parent is not kernel.body}
        for tensor in filter(loaded.__contains__, kernel.body.args):
            top = code.let("ShiftRightLogical", U32, self.addresses.high(self.bases[tensor]), code.word(31))
            zero = code.let("BitwiseAnd", U32, top, thread)
            self.bases[tensor] = self.addresses.step(self.bases[tensor], zero, U32, ARRAY_ALIGNMENT)

    def _member(self, storage: str, type_: Id, whole: Id, number: int, *indices: Id) -> Id:
        return self.code.let("AccessChain", self.code.pointer(storage, type_), whole, self.code.word(number), *indices)

    def allocate(self, op: kir.AllocOp, label: str) -> None:
        code, memory = self.code, kir.memory_of(op.result)
        if memory.space == "shared":
            return
        array = code.array(code.type(memory.dtype), memory.size)
        if op.contents is None:
            self.bases[op.result] = code.local(array, label)
            return
        if memory.size > _LONGEST_TABLE:
            problem = f"this table has {memory.size:,} elements, and SPIR-V holds at most {_LONGEST_TABLE:,} in one"
            raise UnsupportedError(problem, frames_of(op), "Pass it as a tensor.")
        words = np.frombuffer(op.contents.data, memory.dtype.unsigned.scalar_type).tolist()
        contents = code.declare("ConstantComposite", array, *(code.of_bits(bits, memory.dtype) for bits in words))
        self.bases[op.result] = code.variable("Private", array, label, contents)
        code.decorate(self.bases[op.result], "NonWritable")

    # Pointers

    def address(self, at: Place) -> Id:
        return self.addresses.step(self.bases[at.base], at.index, at.index_dtype, at.memory.dtype.size, at.skip)

    def shared_index(self, at: Place, width: int) -> Id:
        """Counted in units of so many bytes, a power of two that divides the address."""
        code, size = self.code, at.memory.dtype.size
        start = self._offsets[at.base] + at.skip * size
        index = plus(code, resize(code, at.index_dtype, U32, at.index), start % width // size, U32)
        return plus(code, scaled(code, index, size.bit_length() - width.bit_length(), U32), start // width, U32)

    def shared_pointer(self, type_: Id, width: int, index: Id) -> Id:
        code, length = self.code, self._shared_bytes // width
        if not self._overlays:
            if not self._views:
                self._views[type_] = code.variable("Workgroup", code.array(type_, length), "shared")
            return code.let("AccessChain", code.pointer("Workgroup", type_), self._views[type_], index)
        if type_ not in self._views:
            code.require("WorkgroupMemoryExplicitLayoutKHR")
            whole = code.block([(0, code.array(type_, length, width))])
            self._views[type_] = code.variable("Workgroup", whole, f"shared_{type_.name}")
            for view in self._views.values() if len(self._views) > 1 else ():
                code.decorate(view, "Aliased")
        return self._member("Workgroup", type_, self._views[type_], 0, index)

    def global_pointer(self, type_: Id, address: Id, is_read_only: bool = False) -> Id:
        block = self.code.block([(0, type_)], *("NonWritable", "Restrict") * is_read_only)
        return self._member(GLOBAL, type_, self.addresses.pointer(address, block), 0)

    def pointer(self, at: Place, dtype: DType, count: int = 1) -> Id:
        """To so many of `dtype`, which in global and shared memory need not be the buffer's own."""
        code, space, type_ = self.code, at.memory.space, self.code.type(dtype, count)
        if space in _NARROW_ACCESS and dtype.bits < 32:
            code.require(_NARROW_ACCESS[space].format(dtype.bits))
        if space == "global":
            return self.global_pointer(type_, self.address(at), at.base in self.read_only)
        if space == "shared":
            return self.shared_pointer(type_, count * dtype.size, self.shared_index(at, count * dtype.size))
        index = plus(code, resize(code, at.index_dtype, U32, at.index), at.skip, U32)
        storage = "Function" if space == "local" else "Private"
        return code.let("AccessChain", code.pointer(storage, type_), self.bases[at.base], index)

    # Accesses

    def manner(self, at: Place, width: int, writes: bool) -> Sequence[Operand]:
        """The memory operands of an access."""
        if at.memory.space == "global":
            return "Aligned" if at.base in self.read_only else "Aligned|NonPrivatePointer", width
        if at.memory.space == "shared":
            return f"MakePointer{'Available' if writes else 'Visible'}|NonPrivatePointer", self.code.word(WORKGROUP)
        return ()

    def move(self, at: Place, dtype: DType, count: int, values: Ids) -> Ids:
        """Load so many of `dtype`, or store `values`, in as few accesses as the memory allows."""
        code, space = self.code, at.memory.space
        if space == "global" or (space == "shared" and self._overlays):
            return self._at_once(at, dtype, count, values)
        unit, found = U32 if space == "shared" else dtype, list[Id]()
        for lane in range(count):
            given = [reinterpret(code, dtype, unit, value) for value in values[lane : lane + 1]]
            found += self._at_once(replace(at, skip=at.skip + lane), unit, 1, given)
        return [reinterpret(code, unit, dtype, value) for value in found]

    def _at_once(self, at: Place, dtype: DType, count: int, values: Ids) -> Ids:
        code, type_ = self.code, self.code.type(dtype, count)
        pointer, manner = self.pointer(at, dtype, count), self.manner(at, count * dtype.size, bool(values))
        if values:
            code.do(
                "Store", pointer, code.let("CompositeConstruct", type_, *values) if count > 1 else values[0], *manner
            )
            return []
        whole = code.let("Load", type_, pointer, *manner)
        return [code.let("CompositeExtract", dtype, whole, lane) for lane in range(count)] if count > 1 else [whole]

"""Replace each pointer by a tag, which names the memory that it points into, and an offset.

Needs a `mir.kernel`. Leaves nothing of the `ptr` dialect. The tag of a pointer with one possible root is a constant,
and an access through any other branches on it. Local and constant bytes get the element type that suits their use.
A pointer that is stored, or cast to an integer, is an address in a space in which all such memory lies end to end.

    %p = ptr.to %x;  %q = ptr.add %p, %i [4];  ptr.load %q [4] : f32   ->   kir.load %x[%i] if within(%i, length)
"""

import itertools
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue
from xdsl.passes import ModulePass

from ...core import host
from ...core.dtypes import BOOL, I8, I32, U32, DType
from ...core.errors import CompileError
from ...dialects import kir, mir, ptr
from ...dialects.dominance import Dominance
from ...dialects.locations import frames_of
from ..base import walk
from .accesses import Accesses, Pointer, Root, integer, rescaled
from .origins import NOTHING, WIDEST, Origins

FIRST_ADDRESS = 1 << 16
"""What lies below is for null, and for the dangling pointers of empty slices."""

GAP = 256
"""Each memory starts on a multiple of this, beyond the end of the last."""


@dataclass(frozen=True)
class RemovePointers(ModulePass):
    name = "remove-pointers"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for kernel in op.ops:
            if isinstance(kernel, mir.KernelOp):
                _Remover(kernel).run()


def _number_type(value: SSAValue) -> DType:
    return I32 if ptr.is_pointer(value) else kir.dtype_of(value)


def _element_for(uses: Sequence[DType]) -> DType:
    """The commonest size. Floats hold nothing else, since some devices change the bits of a NaN."""
    if len(set(uses)) == 1:
        return uses[0]
    return integer(Counter(dtype.size for dtype in uses).most_common(1)[0][0]) if uses else I32


class _Remover:
    def __init__(self, kernel: mir.KernelOp) -> None:
        order = Dominance(kernel.body).order
        for block in set(kernel.region.blocks) - set(order):
            kernel.region.detach_block(block).drop_all_references()
        self.kernel, self.ops = kernel, [op for block in order for top in block.ops for op in (top, *walk(top))]
        self.origins = Origins(self.ops)
        self.top = kir.Builder.at_start(kernel.body, kernel.location)
        self.pointers: dict[SSAValue, Pointer] = {}
        self.slots: dict[SSAValue, list[SSAValue]] = {}
        self.gone: list[Operation] = []
        self.mixed: set[Root] = set()
        uses = self._uses()
        self.roots = {tag: self._root(tag, memory, uses[tag]) for memory, tag in self.origins.tags.items()}

    def _uses(self) -> dict[int, list[DType]]:
        uses: dict[int, list[DType]] = defaultdict(list)
        for op in self.ops:
            if isinstance(op, ptr.LoadOp | ptr.StoreOp | ptr.AtomicOp):
                for tag in self.origins[op.operands[0]].targets:
                    uses[tag].append(_number_type((*op.operands, *op.results)[-1]))
        for memory, tag in self.origins.tags.items():
            if kir.memory_of(memory).space in ("global", "shared"):
                uses[tag] = [kir.memory_of(memory).dtype] if kir.memory_of(memory).dtype is not BOOL else [I8]
        # What is copied through an array is of the types that it has at either end.
        ends = [
            self.origins[op.operands[0]] | self.origins[op.operands[1]] for op in self.ops if isinstance(op, ptr.CopyOp)
        ]
        pairs = [pair for both in ends for pair in itertools.permutations(both.targets, 2)]
        while missing := [(tag, dtype) for tag, other in pairs for dtype in uses[other] if dtype not in uses[tag]]:
            for tag, dtype in dict.fromkeys(missing):
                uses[tag].append(dtype)
        return uses

    def _root(self, tag: int, memory: SSAValue, uses: Sequence[DType]) -> Root:
        b, old, is_writable = self.top, kir.memory_of(memory), tag in self.origins.writable
        if len(old.shape) != 1:
            raise CompileError("a pointer needs memory with one axis", frames_of(self.kernel))
        if old.space == "global":
            return Root(tag, memory, b.cast(b.host(host.shape(self.kernel.name_of(memory), 0)), I32), is_writable)
        if old.space != "shared":
            alloc = memory.owner
            assert isinstance(alloc, kir.AllocOp)
            dtype, size = _element_for(uses), old.size * old.dtype.size
            contents = alloc.contents.data + bytes(-size % dtype.size) if alloc.contents else None
            memory = b.alloc(kir.TensorType(kir.Memory(dtype, (-(-size // dtype.size),), old.space)), contents)
            self.gone.append(alloc)
        return Root(tag, memory, b.const(kir.memory_of(memory).size, I32), is_writable)

    @cached_property
    def bases(self) -> dict[int, SSAValue]:
        """The address of each root, in rising order. The host adds up the sizes of the tensors."""
        b, bases, end = self.top, {}, host.const(FIRST_ADDRESS)
        for tag, root in sorted(self.roots.items(), key=lambda item: kir.memory_of(item[1].memory).space == "global"):
            is_known, memory = end.op == "const", kir.memory_of(root.memory)
            bases[tag] = b.const(end.args[0], U32) if is_known else b.cast(b.host(end), U32)
            if memory.space != "global":
                end = host.const(end.args[0] + (memory.size * memory.dtype.size // GAP + 1) * GAP)
                continue
            gaps = host.exact("floordiv", host.shape(self.kernel.name_of(root.memory), 0), GAP // memory.dtype.size)
            end = host.exact("add", end, host.exact("mul", host.exact("add", gaps, 1), GAP))
        if end.op != "const":
            text = "this kernel keeps addresses, so its tensors together must hold less than 4 GiB"
            b.create(kir.RequireOp, (), (), kir.RequireOp.properties_for(host.exact("le", end, U32.max), (text,)))
        return bases

    def run(self) -> None:
        for op in self.ops:
            is_slot = isinstance(op, mir.SlotOp) and mir.element_type(op.result) == ptr.POINTER
            if not (is_slot or isinstance(op, ptr.PointerOp) or (op.operands and op.operands[0] in self.slots)):
                continue
            self.gone.append(op)
            try:
                made = self._rewrite(kir.Builder.before(op), op)
            except CompileError as error:
                raise error._at(frames_of(op)) from None
            if isinstance(made, Pointer):
                self.pointers[op.results[0]] = made
            elif made is not None:
                op.results[0].replace_all_uses_with(made)
        for root in self.roots.values():
            if root in self.mixed and (memory := kir.memory_of(root.memory)).space == "local":
                # Padding is read along with its neighbours, and must not pass for a value that was never set.
                zero, size = self.top.const(0, I32), self.top.const(memory.size * root.dtype.size, I32)
                Accesses(self.top, set()).fill(Pointer([root], zero, zero, WIDEST), zero, size, WIDEST)
        for op in reversed(self.gone):
            op.detach()
            op.drop_all_references()

    def _pointer(self, b: kir.Builder, like: SSAValue, tag: SSAValue, offset: SSAValue) -> Pointer:
        origin = self.origins[like]
        tag = b.const(min(origin.tags, default=NOTHING), I32) if len(origin.tags) <= 1 else tag
        return Pointer([self.roots[one] for one in origin.targets], tag, offset, origin.unit)

    def _address(self, b: kir.Builder, pointer: Pointer) -> SSAValue:
        base = b.const(0, U32)
        for root in pointer.roots:
            base = b.scalar("select", b.scalar("eq", pointer.tag, root.tag), self.bases[root.tag], base)
        return b.scalar("add", b.cast(base, I32), b.scalar("mul", pointer.offset, pointer.unit))

    def _decoded(self, b: kir.Builder, like: SSAValue, address: SSAValue) -> Pointer:
        tag, base, tags = b.const(NOTHING, I32), b.const(0, U32), self.origins[like].targets
        for one in [one for one in self.bases if one in tags] if tags else ():
            is_past = b.scalar("le", self.bases[one], b.cast(address, U32))
            tag, base = b.scalar("select", is_past, one, tag), b.scalar("select", is_past, self.bases[one], base)
        offset = rescaled(b, b.scalar("sub", address, b.cast(base, I32)), 1, self.origins[like].unit)
        return self._pointer(b, like, tag, offset)

    def _rewrite(self, b: kir.Builder, op: Operation) -> Pointer | SSAValue | None:
        operands, memory = op.operands, Accesses(b, self.mixed)
        pointers = [self.pointers[operand] for operand in operands if ptr.is_pointer(operand)]
        unit = self.origins[(*op.results, *operands)[0]].unit
        match op:
            case mir.SlotOp():
                self.slots[op.result] = [mir.new_slot(b, kir.value_type(I32)) for _ in range(2)]
            case mir.GetOp():
                return self._pointer(b, op.result, *(mir.get(b, slot) for slot in self.slots[op.slot]))
            case mir.SetOp():
                mir.assign(b, self.slots[op.slot][0], pointers[0].tag)
                mir.assign(b, self.slots[op.slot][1], rescaled(b, pointers[0].offset, pointers[0].unit, unit))
            case ptr.ToOp():
                return self._pointer(b, op.results[0], zero := b.const(0, I32), zero)
            case ptr.FromOp():
                return self._decoded(b, op.results[0], operands[0])
            case ptr.AddressOp():
                return self._address(b, pointers[0]) if op.results[0].first_use else None
            case ptr.AddOp():
                return memory.moved(pointers[0], operands[1], op.number, unit)
            case ptr.SelectOp():
                tag = b.scalar("select", operands[0], *(one.tag for one in pointers))
                offset = b.scalar("select", operands[0], *(rescaled(b, one.offset, one.unit, unit) for one in pointers))
                return self._pointer(b, op.results[0], tag, offset)
            case ptr.CompareOp() | ptr.DistanceOp():
                return self._relate(b, op, *pointers)
            case ptr.LoadOp():
                value = memory.load(pointers[0], _number_type(op.results[0]), op.number)
                return self._decoded(b, op.results[0], value) if ptr.is_pointer(op.results[0]) else value
            case ptr.StoreOp():
                memory.store(pointers[0], self._address(b, pointers[1]) if pointers[1:] else operands[1], op.number)
            case ptr.AtomicOp():
                mode, dtype = (
                    kir.Mode(str(op.details[0]), str(op.details[1])),
                    _number_type((*operands, *op.results)[-1]),
                )
                return next(iter(memory.atomic(pointers[0], mode, operands[1:], dtype)), None)
            case ptr.CopyOp():
                memory.copy(pointers[0], pointers[1], operands[2], op.number, op.details[1] == "overlapping")
            case ptr.FillOp():
                memory.fill(pointers[0], operands[1], operands[2], op.number)
            case ptr.OrderOp():
                return memory.order(pointers[0], pointers[1], operands[2])
        return None

    def _relate(self, b: kir.Builder, op: ptr.PointerOp, p: Pointer, q: Pointer) -> SSAValue:
        """By their offsets where that is enough, since the analyses can follow those."""
        both, row = self.origins[op.operands[0]] | self.origins[op.operands[1]], op.details[0]
        x, y = (rescaled(b, one.offset, one.unit, both.unit) for one in (p, q))
        if row == "eq" and not both.is_decoded:
            return b.scalar("and", b.scalar("eq", p.tag, q.tag), b.scalar("eq", x, y))
        if len(both.tags) <= 1 and not both.is_decoded and (both.targets or row != "lt"):
            return b.scalar("lt", x, y) if row == "lt" else rescaled(b, b.scalar("sub", x, y), both.unit, op.number)
        x, y = self._address(b, p), self._address(b, q)
        if isinstance(row, str):
            return b.scalar(row, b.cast(x, U32), b.cast(y, U32))
        return rescaled(b, b.scalar("sub", x, y), 1, op.number)

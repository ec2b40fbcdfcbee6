"""What both NVIDIA printers print alike: instructions, narrow lanes that share a register, and predicated accesses."""

import itertools
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Generic, NamedTuple

from xdsl.ir import Operation, SSAValue

from ...core import dtypes
from ...core.artifact import Code
from ...core.dtypes import I32, U32, U64, DType, Number
from ...core.externs import Call
from ...core.targets import Target
from ...dialects import kir, nv
from ...dialects.kir.bits import resizes_a_floats_bits
from ...dialects.kir.types import describe_type
from ...dialects.locations import frames_of
from ..base import spelling_of
from ..lanes import LanePrinter, Piece, V, pieces
from ..symbols import entry_name
from . import tiles
from .instructions import Instruction, instructions, predicated, streamed
from .kernels import atomic_instruction, plan, warp_instruction

_BITWISE = ("and", "or", "xor", "select")

_PREDICATES = 7
"""Of each thread."""

_OPAQUE = Instruction("mov.b32 %0, %1;", (I32,), (I32,), pure=False)
"""A compiler would make a symbol's address anew in each loop, which on Hopper means reading a special register."""


class _Part(NamedTuple, Generic[V]):
    """Where a narrow lane came from."""

    whole: V
    bits: int
    """The size of the whole, which is unsigned."""
    shift: int


def _unsigned(bits: int) -> DType:
    return dtypes.named(f"u{bits}")


def _is_narrow(dtype: DType) -> bool:
    return dtype.bits in (8, 16)


class NvidiaPrinter(LanePrinter[V]):
    """A lane of 8 or 16 bits remembers the word that it was cut from, so that neighbours need no joining."""

    def __init__(self, kernel: kir.KernelOp, target: Target) -> None:
        super().__init__(kernel, target)
        self.name, self.plan = entry_name(kernel), plan(kernel, target)
        self.instructions = instructions(target.arch, target.version)
        self.parts: dict[V, _Part[V]] = {}
        self.calls: dict[str, Call] = {}

    def finished(self, text: str, **stages: str) -> Code:
        launch, memory = self.kernel.launch, self.plan.dynamic_bytes
        code = Code(self.name, text, memory_bytes=memory, stages=stages, cluster=1 + launch.paired, early=launch.early)
        return replace(code, calls=tuple(self.calls.values()))

    # What a compiler's printer supplies

    @abstractmethod
    def assemble(self, row: Instruction, operands: Sequence[V]) -> Sequence[V]:
        """If the row's results are tied, their first values come first."""

    @abstractmethod
    def cut(self, whole: V, shift: int, dtype: DType) -> V:
        """Some bits of an unsigned integer."""

    @abstractmethod
    def join(self, low: V, high: V, to: DType) -> V:
        """Two values as the halves of an unsigned integer."""

    @abstractmethod
    def address(self, op: kir.AccessOp, piece: Piece, to: DType) -> V:
        """Within the memory's own space."""

    @abstractmethod
    def lend(self, op: kir.LendOp) -> V:
        """A generic pointer. As an integer it would keep the array out of registers once the call is inlined."""

    @abstractmethod
    def call(self, op: kir.CallOp, arguments: Sequence[V]) -> Sequence[V]:
        """It also declares the function."""

    @abstractmethod
    def arena(self) -> V: ...

    @abstractmethod
    def barrier(self) -> None: ...

    # Words

    def _part(self, part: _Part[V], dtype: DType) -> V:
        lane = self.cut(part.whole, part.shift, dtype)
        self.parts[lane] = part
        return lane

    def split(self, wholes: Sequence[V], bits: int, dtype: DType) -> Sequence[V]:
        if bits == dtype.bits:
            return wholes
        shifts = range(0, bits, dtype.bits)
        return [self._part(_Part(whole, bits, shift), dtype) for whole in self.named(wholes) for shift in shifts]

    def _origin(self, lanes: Sequence[V], dtype: DType) -> _Part[V] | None:
        """That of the first, if the lanes lie side by side in one whole."""
        first = self.parts.get(lanes[0])
        if first is None or first.shift % (len(lanes) * dtype.bits):
            return None
        places = ((first.whole, first.bits, first.shift + place * dtype.bits) for place in range(len(lanes)))
        return first if all(self.parts.get(lane) == place for lane, place in zip(lanes, places, strict=True)) else None

    def merged(self, lanes: Sequence[V], dtype: DType, bits: int) -> Sequence[V]:
        @cache
        def merge(*group: V) -> V:
            half, to = len(group) // 2, _unsigned(len(group) * dtype.bits)
            if not half:
                return group[0]
            if part := self._origin(group, dtype):
                return part.whole if part.bits == to.bits else self.cut(part.whole, part.shift, to)
            return self.join(merge(*group[:half]), merge(*group[half:]), to)

        return [merge(*group) for group in _groups(lanes, bits // dtype.bits)]

    def holder(self, value: SSAValue) -> tuple[DType, int]:
        """Narrow floats are only moved and converted, which they can be in their words."""
        dtype, lanes = super().holder(value)
        return (
            (U32, lanes * dtype.bits // 32)
            if dtype.is_narrow_float and lanes * dtype.bits % 32 == 0
            else (dtype, lanes)
        )

    def held(self, value: SSAValue) -> Sequence[V]:
        dtype, bits = kir.dtype_of(value), self.holder(value)[0].bits
        return self.values[value] if bits == dtype.bits else self.merged(self.values[value], dtype, bits)

    def released(self, value: SSAValue, variables: Sequence[V]) -> Sequence[V]:
        return self.split(variables, self.holder(value)[0].bits, kir.dtype_of(value))

    # Ops

    def results(self, op: Operation) -> Sequence[Sequence[V]]:
        match op:
            case nv.InstructionOp():
                return self._tile_instruction(op)
            case kir.RepackOp():
                source, to, lanes = kir.dtype_of(op.operands[0]), kir.dtype_of(op.result), self.values[op.operands[0]]
                return [self.merged(lanes, source, 32) if to is U32 else self.split(lanes, 32, to)]
            case kir.WarpOp():
                row = warp_instruction(op, self.target)
                return [[self.assemble(row, column)[0] for column in self.columns(op)]]
            case kir.BarrierOp():
                self.barrier()
                return []
            case kir.LendOp():
                return [[self.lend(op)]]
            case kir.CallOp():
                if function := op.callee.function:
                    self.calls.setdefault(op.callee.symbol, Call(function, frames_of(op)))
                return [[result] for result in self.call(op, [lanes[0] for lanes in self.operands(op)])]
            case nv.ArenaOp():
                return [self.assemble(_OPAQUE, [self.arena()])]
            case nv.TensorMapOp():
                return [self.values[op.result]]
        return super().results(op)

    def _tile_instruction(self, op: nv.InstructionOp) -> Sequence[Sequence[V]]:
        if op.kind == "copy_async":
            row = tiles.instruction(op, self.target, [[kir.dtype_of(value)] for value in op.operands], [])
            for column in self.columns(op):
                self.assemble(row, column)
            return []
        chain, made = self._chain(op), self._registers(op.results)
        inputs = [link.operands[: tiles.untied(link)] for link in chain]
        results = [dtype for registers in made for dtype in registers]
        row = tiles.statement(chain, self.target, list(map(self._registers, inputs)), results)
        values = itertools.chain(chain[0].operands[len(inputs[0]) :], *inputs)
        outputs = iter(self.assemble(row, [lane for value in values for lane in self.held(value)]))
        pairs = zip(op.results, made, strict=True)
        return [self.released(result, [next(outputs) for _ in registers]) for result, registers in pairs]

    def _chain(self, op: nv.InstructionOp) -> list[nv.InstructionOp]:
        """The instructions that have waited to be printed with this one, and itself."""
        earlier = op.operands[-1].owner if op.operands else None
        if isinstance(earlier, nv.InstructionOp) and self.is_unprinted(earlier):
            return [*self._chain(earlier), op]
        return [op]

    def _registers(self, values: Sequence[SSAValue]) -> list[list[DType]]:
        return [[dtype] * count for dtype, count in map(self.holder, values)]

    def scalar(self, op: kir.ScalarOp, operands: Sequence[Sequence[V]]) -> Sequence[V]:
        if op.row.name == "select" and _fill_of(op.operands[1].owner) is not None:
            return operands[1]
        name, source, to = spelling = spelling_of(op)
        if (row := self.instructions.get(spelling)) and not resizes_a_floats_bits(op):
            return self._by_instruction(op, row, operands)
        if _is_narrow(to) and source.bits == to.bits:
            if name == "bitcast" or (name == "cast" and source.is_integer and to.is_integer):
                if all(lane in self.parts for lane in operands[0]):
                    return [self._part(self.parts[lane], to) for lane in operands[0]]
            elif name in _BITWISE and (words := self._by_words(name, operands, to)):
                return self.split(words, 32, to)
        return super().scalar(op, operands)

    def _by_words(self, name: str, operands: Sequence[Sequence[V]], dtype: DType) -> Sequence[V] | None:
        """None unless the operands are in words already, and each word has one condition."""
        count, selects = 32 // dtype.bits, name == "select"
        conditions, data = _groups(operands[0], count) if selects else [], operands[selects:]
        mixed = [lanes for lanes in data if len(set(lanes)) > 1]
        if not mixed or len(mixed[0]) % count or any(len(set(group)) > 1 for group in conditions):
            return None
        if not all(self._origin(group, dtype) for lanes in mixed for group in _groups(lanes, count)):
            return None
        words = [self.merged(lanes, dtype, 32) for lanes in data]
        columns = zip(*[[group[0] for group in conditions]] * selects, *words, strict=True)
        return [self.compute((name, U32, U32), *column) for column in columns]

    def _by_instruction(self, op: kir.ScalarOp, row: Instruction, operands: Sequence[Sequence[V]]) -> Sequence[V]:
        _, source, to = spelling_of(op)
        count = max(row.pair.operands[0].bits // source.bits, 2) if row.pair else 1

        @cache
        def one(*column: V) -> V:
            return self.assemble(row, column)[0]

        @cache
        def several(*lanes: V) -> Sequence[V]:
            is_apart = source.is_narrow_float and not self._origin(lanes, source)
            if not row.pair or len(lanes) < count or len(set(lanes)) < 2 or is_apart:
                return list(map(one, lanes))
            made = self.assemble(row.pair, self.merged(lanes, source, row.pair.operands[0].bits))
            return self.split(made, row.pair.results[0].bits, to)

        if row.pair and len(operands) > 1 and len(operands[0]) % 2 == 0:
            packed = cache(partial(lambda pair, *words: self.assemble(pair, words)[0], row.pair))
            return self.split(list(map(packed, *(self.merged(lanes, source, 32) for lanes in operands))), 32, to)
        if row.pair and len(operands) == 1:
            return [lane for group in _groups(operands[0], count) for lane in several(*group)]
        return list(map(one, *operands))

    # Memory

    def atomic(self, op: kir.AtomicOp, piece: Piece, operands: Sequence[V]) -> Sequence[V]:
        # LLVM's own `atomicrmw` loses its order and scope on this target.
        return self.assemble(
            atomic_instruction(op, self.kernel, self.target), [self.address(op, piece, U64), *operands]
        )

    def access(self, op: kir.AccessOp) -> Sequence[V]:
        """A masked vector is predicated, since behind branches each load would wait for the one before."""
        (dtype, lanes), space = describe_type((*op.results, *op.values)[0].type), op.memory.space
        if not lanes or isinstance(op, kir.AtomicOp) or space not in ("global", "shared"):
            return super().access(op)
        loaded, fill = list[V](), _fill_of(op)
        for piece in pieces(op, self.target.vector_bytes):
            unit = _unsigned(min(32, piece.length * dtype.bits)) if _is_narrow(dtype) and piece.length > 1 else dtype
            count = piece.length * dtype.bits // unit.bits
            given = [
                word for value in op.values for word in self.merged(self.values[value][piece.lanes], dtype, unit.bits)
            ]
            if fill is not None:
                given = list(self.merged([self.literal(fill, dtype)] * piece.length, dtype, unit.bits))
            if op.mask:
                pointer = I32 if space == "shared" else U64
                row = predicated(space, pointer, unit, count, op.writes, op.base in self.plan.read_only)
                where = self.address(op, piece, pointer), self.values[op.mask][piece.mask]
                found = self.assemble(row, [*(given or [self.zero(unit)] * count), *where])
            elif op.mode.streamed and count > 1 and self._allows(op, row := streamed(unit, count)):
                found = self.assemble(row, [self.address(op, piece, U64)])
            else:
                found = self.plain(op, piece, unit, count, given)
            loaded += self.split(found, unit.bits, dtype)
        return loaded

    def _allows(self, op: kir.AccessOp, load: Instruction) -> bool:
        return op.base in self.plan.read_only and load.version <= (self.target.version or load.version)


def _fill_of(op: object) -> Number | None:
    """The constant that a load's only user puts in the lanes that are masked out.

    They can hold it from the start. Else each mask must outlive its load, and loads wait for a free predicate.
    """
    if not isinstance(op, kir.LoadOp) or not op.mask or op.memory.space not in ("global", "shared"):
        return None
    if (masks := kir.lanes_of(op.mask) or 1) < _PREDICATES:
        return None
    lanes, user = kir.lanes_of(op.results[0]), op.results[0].get_user_of_unique_use()
    if not lanes or not isinstance(user, kir.ScalarOp) or user.row.name != "select":
        return None
    condition, _, fill = user.operands
    spread = [lane * masks // lanes for lane in range(lanes)]
    pick = condition.owner
    is_spread = isinstance(pick, kir.PickOp) and (*pick.operands, *pick.numbers) == (op.mask, *spread)
    return kir.constant_of(fill) if condition is op.mask or is_spread else None


def _groups(lanes: Sequence[V], count: int) -> list[Sequence[V]]:
    return [lanes[first : first + count] for first in range(0, len(lanes), count)]

"""What printers share that hold a vector as one scalar for each lane. A subclass spells those scalars."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import partial
from typing import Generic, NamedTuple, TypeVar

from xdsl.ir import Block, Operation, SSAValue

from ..core.dtypes import BOOL, DType, Number
from ..core.targets import Spelling, Target
from ..dialects import kir
from ..dialects.kir.types import describe_type
from .base import alignment, spelling_of, unspelled

V = TypeVar("V", bound=Hashable)

_UNPRINTED = (kir.YieldOp, kir.HostOp, kir.SiteOp, kir.RequireOp, kir.RemarkOp)

_WIDE, _BATCH = 32, 8
_ALL = slice(None)


class Piece(NamedTuple):
    """The lanes of an access that one instruction moves."""

    lanes: slice
    run: int
    skip: int
    """How many elements of that run come before them."""
    mask: int
    """Their lane of the mask, if there is one."""

    @property
    def length(self) -> int:
        return int(self.lanes.stop - self.lanes.start)


def pieces(op: kir.AccessOp, vector_bytes: int) -> Iterator[Piece]:
    """Their lengths are powers of two, longest first in each run, so that each stays aligned."""
    lanes, runs = kir.lanes_of((*op.results, *op.values)[0]) or 1, kir.lanes_of(op.indices[0]) or 1
    masks, length = (op.mask and kir.lanes_of(op.mask)) or 1, lanes // runs
    singly = masks > runs or isinstance(op, kir.AtomicOp)
    widest = 1 if singly else min(alignment(op), vector_bytes) // op.memory.dtype.size
    for run in range(runs):
        skip = 0
        while skip < length:
            first, count = run * length + skip, min(widest, 1 << (length - skip).bit_length() - 1)
            yield Piece(slice(first, first + count), run, skip, first * masks // lanes)
            skip += count


def _steps(block: Block) -> Iterator[tuple[Operation, slice]]:
    """The ops to print, and which of their lanes.

    A chain of elementwise ops on wide vectors goes a batch of lanes at a time. Op by op, all of its temporaries would
    be alive at once, and assemblers do not reorder so far.
    """
    chain: dict[SSAValue, Operation] = {}
    width = 0
    for op in block.ops:
        lanes = (isinstance(op, kir.ScalarOp) and kir.lanes_of(op.result)) or 0
        if chain and lanes != width:
            if isinstance(op, kir.ValueOp) and lanes < _WIDE and chain.keys().isdisjoint(op.operands):
                yield op, _ALL
                continue
            yield from ((link, slice(at, at + _BATCH)) for at in range(0, width, _BATCH) for link in chain.values())
            chain = {}
        if lanes >= _WIDE:
            chain[op.results[0]], width = op, lanes
        else:
            yield op, _ALL


class LanePrinter(ABC, Generic[V]):
    def __init__(self, kernel: kir.KernelOp, target: Target) -> None:
        super().__init__()
        self.kernel, self.target = kernel, target
        self.values: dict[SSAValue, Sequence[V]] = {}

    # What a language supplies

    @abstractmethod
    def literal(self, number: Number, dtype: DType) -> V: ...

    @abstractmethod
    def zero(self, dtype: DType) -> V:
        """The value with no bit set."""

    @abstractmethod
    def known(self, lane: V) -> int | None:
        """The value of an integer literal."""

    @abstractmethod
    def compute(self, spelling: Spelling, *operands: V) -> V:
        """A row that the target has as native."""

    @abstractmethod
    def index(self, op: kir.IndexOp) -> V: ...

    @abstractmethod
    def plain(self, op: kir.AccessOp, piece: Piece, dtype: DType, count: int, values: Sequence[V]) -> Sequence[V]:
        """Load the piece, or store `values` to it, in one access of so many of `dtype`."""

    @abstractmethod
    def atomic(self, op: kir.AtomicOp, piece: Piece, operands: Sequence[V]) -> Sequence[V]:
        """One lane, whose mask is known to hold."""

    @abstractmethod
    def guarded(self, mask: V, action: Callable[[], Sequence[V]], otherwise: Sequence[V]) -> Sequence[V]: ...

    @abstractmethod
    def locate(self, op: Operation) -> None:
        """What follows comes from this op's line."""

    # What it may change

    def kept(self, op: Operation, lanes: Sequence[V]) -> Sequence[V]:
        """A result of the op, in the form in which it waits for its users."""
        return lanes

    def named(self, lanes: Sequence[V]) -> Sequence[V]:
        """The same values, in a form that costs nothing to write twice."""
        return lanes

    def holder(self, value: SSAValue) -> tuple[DType, int]:
        """The type and number of the variables in which a value leaves a branch or goes round a loop."""
        dtype, lanes = describe_type(value.type)
        return dtype, lanes or 1

    def held(self, value: SSAValue) -> Sequence[V]:
        """What goes in those variables."""
        return self.values[value]

    def released(self, value: SSAValue, variables: Sequence[V]) -> Sequence[V]:
        """Its lanes again."""
        return variables

    def is_unprinted(self, op: Operation) -> bool:
        """It has no code, or another op prints that."""
        return isinstance(op, _UNPRINTED)

    # The walk

    def body(self, block: Block) -> Sequence[Sequence[V]]:
        """Print a block's ops, and give the variables of what it yields."""
        for op, lanes in _steps(block):
            if self.is_unprinted(op):
                continue
            self.locate(op)
            if isinstance(op, kir.ScalarOp):
                made = self.kept(op, self.scalar(op, [operand[lanes] for operand in self.operands(op)]))
                self.values[op.result] = [*self.values.get(op.result, ()), *made]
            else:
                for result, made in zip(op.results, self.results(op), strict=True):
                    self.values[result] = self.kept(op, made)
        return [self.held(value) for value in kir.terminator(block).operands]

    def operands(self, op: Operation) -> Sequence[Sequence[V]]:
        return [self.values[operand] for operand in op.operands]

    def columns(self, op: Operation) -> Sequence[Sequence[V]]:
        """The operands of each lane. A scalar stands for every lane."""
        count = max(map(len, operands := self.operands(op)))
        return [[operand[lane % len(operand)] for operand in operands] for lane in range(count)]

    def results(self, op: Operation) -> Sequence[Sequence[V]]:
        match op:
            case kir.ConstOp():
                dtype, lanes = describe_type(op.result.type)
                return [[self.literal(op.number.data, dtype)] * (lanes or 1)]
            case kir.PickOp():
                every = [lane for operand in self.operands(op) for lane in operand]
                return [self.named([every[number] for number in op.numbers])]
            case kir.AccessOp():
                return [self.access(op)][: len(op.results)]
            case kir.IndexOp():
                return [[self.index(op)]]
            case kir.LanesOp():
                return [[self.literal(number, kir.dtype_of(op.result)) for number in op.numbers]]
            case kir.PackOp():
                scalars = self.named([scalar for (scalar,) in self.operands(op)])
                return [list(scalars) * ((kir.lanes_of(op.result) or 1) // len(scalars))]
            case kir.ExtractOp():
                vector, numbers = map(self.named, self.operands(op))
                return [[self._extract(op, vector, number) for number in numbers]]
            case kir.MaskBitsOp():
                return [[self._mask_bits(self.values[op.operands[0]], kir.dtype_of(op.result))]]
        raise unspelled(op, self.target)

    def scalar(self, op: kir.ScalarOp, operands: Sequence[Sequence[V]]) -> Sequence[V]:
        if (spelling := spelling_of(op)) not in self.target.native:
            raise unspelled(op, self.target)
        bits = op.operands[0].owner
        if op.row.name == "ne" and isinstance(bits, kir.MaskBitsOp) and kir.constant_of(op.operands[1]) == 0:
            return [self._union(list(dict.fromkeys(self.values[bits.operands[0]])), BOOL)]
        # The lanes of a broadcast repeat, and so would their code.
        columns = list(zip(*operands, strict=True))
        made = {column: self.compute(spelling, *column) for column in dict.fromkeys(columns)}
        return [made[column] for column in columns]

    def _union(self, lanes: Sequence[V], dtype: DType) -> V:
        if not (half := len(lanes) // 2):
            return lanes[0]
        return self.compute(("or", dtype, dtype), self._union(lanes[:half], dtype), self._union(lanes[half:], dtype))

    def _mask_bits(self, mask: Sequence[V], to: DType) -> V:
        select, zero = partial(self.compute, ("select", to, to)), self.zero(to)
        return self._union([select(bit, self.literal(1 << lane, to), zero) for lane, bit in enumerate(mask)], to)

    def _extract(self, op: kir.ExtractOp, vector: Sequence[V], number: V) -> V:
        if (place := self.known(number)) is not None:
            return vector[place % len(vector)]
        (dtype, counts), picked = map(kir.dtype_of, op.operands), vector[0]
        for lane in range(1, len(vector)):
            here = self.compute(("eq", counts, BOOL), number, self.literal(lane, counts))
            picked = self.compute(("select", dtype, dtype), here, vector[lane], picked)
        return picked

    # Memory

    def access(self, op: kir.AccessOp) -> Sequence[V]:
        dtype, loaded = op.memory.dtype, list[V]()

        def touch(group: Sequence[Piece]) -> Sequence[V]:
            found: list[V] = []
            for piece in group:
                given = [lane for value in op.values for lane in self.values[value][piece.lanes]]
                atomic = isinstance(op, kir.AtomicOp) and op
                found += (
                    self.atomic(atomic, piece, given) if atomic else self.plain(op, piece, dtype, piece.length, given)
                )
            return found

        for mask, members in itertools.groupby(pieces(op, self.target.vector_bytes), lambda piece: piece.mask):
            group = list(members)
            zeros = [self.zero(dtype)] * sum(piece.length for piece in group) * len(op.results)
            loaded += (
                self.guarded(self.values[op.mask][mask], partial(touch, group), zeros) if op.mask else touch(group)
            )
        return loaded

"""Keep in arrays of words whatever the target cannot keep in an array of its own type.

Needs buffers, with its atomics expanded. Leaves no array of a dtype in `Target.lacks`, and no atomic that the target
does not spell. Where arrays cannot overlap, the arena becomes one array. Where tensors are bindings, each offset counts
from its binding's start, and elsewhere a narrow tensor's counts from the start of its first word.

    load x[i] : ui8    ->   cast (load words[i >> 2] >> 8 * (i & 3)) : ui8
    store x[i], %v     ->   atomic and words[i >> 2], ~mask;  atomic or words[i >> 2], %v << 8 * (i & 3)

The rest of a word may be another thread's, so a store of less than a word is atomic, or a proved kernel would race.
A driver can follow a narrow value into a word and out again, and `pin-integers` cannot. So such a value is hidden from
the driver where a plain store writes it and the kernel may read it back.
"""

from dataclasses import dataclass, replace

from xdsl.dialects.builtin import BytesAttr
from xdsl.ir import SSAValue
from xdsl.rewriter import Rewriter

from ...core.dtypes import I32, U32, U64, DType
from ...core.scalars import Term
from ...core.targets import Target
from ...dialects import kir
from ...dialects.kir import Builder, Memory, Mode, lanes_of
from ..base import TargetPass, find
from ..legalize.hiding import hidden


@dataclass(frozen=True)
class PackWords(TargetPass):
    name = "pack-words"

    def run(self, kernel: kir.KernelOp) -> None:
        target, allocs = self.target, find(kernel, kir.AllocOp)
        top = Builder.at_start(kernel.body, kernel.location)
        placed: dict[SSAValue, int] = {
            op.result: op.offset.data for op in allocs if op.offset is not None and not target.overlays
        }
        if placed:
            arena = top.alloc(kir.BufferType(Memory(U32, (-(-kir.arena_bytes(kernel) // 4),), "shared")))
        arrays: dict[SSAValue, list[kir.AccessOp]] = {
            one: [] for one in (*kernel.body.args, *(op.result for op in allocs))
        }
        for access in find(kernel, kir.AccessOp):
            arrays[access.base].append(access)
        for array, accesses in arrays.items():
            memory = kir.memory_of(array)
            word = U32 if array in placed else _word_for(memory, accesses, target)
            first, may_start_late = None, target.binds_tensors or word.size > memory.dtype.size
            if array in placed:
                first = top.const(placed[array] // memory.dtype.size, I32)
            elif accesses and memory.space == "global" and may_start_late and kernel.name_of(array)[0] != "$":
                first = top.scalar("shr", top.value(kir.StartOp, [array], kir.value_type(I32)), _log(memory.dtype.size))
            if target.binds_tensors or first or U64 in target.lacks:
                for op in accesses:
                    _rebase(op, first)
            if array in placed or word is not memory.dtype:
                # In the arena, a barrier parts every store from the loads that see it.
                is_read_back = array not in placed and any(op.results for op in accesses)
                pending = [_Access(op, word, is_read_back) for op in accesses]
                words = arena if array in placed else _retype(array, word)
                is_shared = memory.space != "local" and any(one.op.writes and not one.is_whole for one in pending)
                for one in pending:
                    one.rewrite(words, is_shared)
        for array in placed:
            assert isinstance(array.owner, kir.AllocOp)
            Rewriter.erase_op(array.owner)
        if target.binds_tensors:
            # A shader has few bindings.
            kernel.drop_unused_arguments()


def _log(power: int) -> int:
    return power.bit_length() - 1


def _word_for(memory: Memory, accesses: list[kir.AccessOp], target: Target) -> DType:
    dtype = memory.dtype
    if dtype.unsigned in target.lacks:
        return U32
    kinds = {op.mode.atomic for op in accesses if isinstance(op, kir.AtomicOp)}
    is_spelled = all((f"atomic.{kind}", dtype, dtype) in target.native for kind in kinds)
    # Bindings have atomic floats, if at all, in global memory alone.
    is_stranded = kinds and dtype.is_float and memory.space == "shared" and target.binds_tensors
    return dtype if is_spelled and not is_stranded else U64 if dtype.bits == 64 else U32


def _rebase(op: kir.AccessOp, first: SSAValue | None) -> None:
    b, runs = Builder.before(op), lanes_of(op.indices[0])
    index = b.cast(op.indices[0], I32)
    op.operands[1] = b.scalar("add", index, b.spread(first, runs)) if first else index


def _retype(array: SSAValue, word: DType) -> SSAValue:
    memory = kir.memory_of(array)
    if isinstance(alloc := array.owner, kir.AllocOp):
        length = -(-memory.size * memory.dtype.size // word.size)
        memory = replace(memory, shape=(length,))
        if alloc.contents is not None:
            alloc.contents = BytesAttr(alloc.contents.data.ljust(length * word.size, b"\0"))
    return Rewriter.replace_value_with_new_type(array, kir.BufferType(replace(memory, dtype=word)))


class _Access:
    """One access, as it was before its array changed its type."""

    def __init__(self, op: kir.AccessOp, word: DType, is_read_back: bool) -> None:
        self.op, self.word, self.dtype, self.b = op, word, op.memory.dtype, Builder.before(op)
        self.mode, self.is_read_back = op.mode, is_read_back
        self.lanes = lanes_of((*op.results, *op.values)[0])
        runs = lanes_of(op.indices[0]) or 1
        self.run = (self.lanes or 1) // runs
        self.is_ragged = op.mask is not None and (lanes_of(op.mask) or 1) > runs
        fills = self.run * self.dtype.size % 4 == 0 and self.mode.align and self.mode.align % 4 == 0
        self.is_whole = self.dtype.size >= 4 or bool(fills and not self.is_ragged and not self.mode.atomic)

    def rewrite(self, words: SSAValue, is_shared: bool) -> None:
        """`is_shared`: some word of the array has elements that different threads write."""
        op, size = self.op, self.dtype.size
        self.words, self.index, self.mask = words, op.indices[0], op.mask
        is_swap = size == self.word.size and self.mode.atomic in ("load", "store", "exchange", "cas")
        if is_swap or (self.is_whole and not self.mode.atomic):
            results = self._whole()
        else:
            self._singly()
            results = self._parts(is_shared)
        kir.replace(op, results)

    def _singly(self) -> None:
        """Give each lane an index and a mask of its own."""
        if (lanes := self.lanes) is None:
            return
        b, dtype = self.b, kir.dtype_of(self.index)
        steps = b.numbered([lane % self.run for lane in range(lanes)], dtype)
        self.index = b.scalar("add", b.pick([self.index], [lane // self.run for lane in range(lanes)]), steps)
        if self.mask is not None:
            masks = lanes_of(self.mask) or 1
            self.mask = b.pick([self.mask], [lane * masks // lanes for lane in range(lanes)])
        self.run, self.mode = 1, replace(self.mode, align=0)

    def _access(self, index: SSAValue, values: kir.Values, lanes: int | None, mode: Mode) -> kir.Values:
        kind = kir.AtomicOp if mode.atomic else kir.StoreOp if values else kir.LoadOp
        return self.b.access(kind, self.words, [index], values, self.mask, mode, lanes).results

    def _hidden(self, value: SSAValue) -> SSAValue:
        return hidden(self.b, value) if self.is_read_back else value

    def _whole(self) -> kir.Values:
        b, dtype, word, values = self.b, self.dtype, self.word, self.op.values
        if dtype.size == word.size:
            found = self._access(self.index, [b.scalar("bitcast", v, to=word) for v in values], self.lanes, self.mode)
            return [b.scalar("bitcast", value, to=dtype) for value in found]
        if dtype.size > word.size:
            return self._halves()
        index, lanes = b.scalar("shr", self.index, _log(4 // dtype.size)), (self.lanes or 1) * dtype.size // 4
        found = self._access(index, [self._hidden(b.repack(value, U32)) for value in values], lanes, self.mode)
        return [b.repack(value, dtype) for value in found]

    def _halves(self) -> kir.Values:
        if self.is_ragged:
            self._singly()
        b, lanes, values = self.b, self.lanes or 1, []
        for value in self.op.values:
            bits = b.term(value).bitcast(U64)
            halves = [bits.cast(U32).raw, (bits >> 32).cast(U32).raw]
            values.append(b.pick(halves, [half * lanes + lane for lane in range(lanes) for half in range(2)]))
        mode = replace(self.mode, align=max(self.mode.align, 8))
        for found in self._access(b.scalar("shl", self.index, 1), values, 2 * lanes, mode):
            low, high = (
                b.term(b.pick([found], range(half, 2 * lanes, 2)) if self.lanes else b.pick_one(found, half)).cast(U64)
                for half in range(2)
            )
            return [(high << 32 | low).bitcast(self.dtype).raw]
        return []

    def _place(self, index: SSAValue) -> tuple[SSAValue, Term]:
        """An element's word, and how many bits come before it there."""
        per_word, place = self.word.size // self.dtype.size, self.b.term(index)
        return (place >> _log(per_word)).raw, (place & per_word - 1).cast(self.word) << _log(self.dtype.bits)

    def _taken(self, word: Term, shift: Term) -> SSAValue:
        element: SSAValue = (word >> shift).cast(self.dtype.unsigned).bitcast(self.dtype).raw
        return element

    def _placed(self, value: SSAValue, shift: Term) -> Term:
        return self.b.term(value).bitcast(self.dtype.unsigned).cast(self.word) << shift

    def _parts(self, is_shared: bool) -> kir.Values:
        b, mode, op = self.b, self.mode, self.op
        if not op.writes:
            index, shift = self._place(self.index)
            (word,) = self._access(index, [], self.lanes, replace(mode, atomic="load") if is_shared else mode)
            return [self._taken(b.term(word), shift)]
        if is_shared and not (mode.atomic or mode.unsafe):
            index, shift = self._place(self.index)
            self._access(index, [(~(self.dtype.unsigned.max << shift)).raw], self.lanes, Mode("and"))
            self._access(index, [self._placed(op.values[0], shift).raw], self.lanes, Mode("or"))
            return []
        # The element is hidden, since two xors of its word would cancel for the neighbour that stays.
        values = list(map(self._hidden, op.values)) if kir.memory_of(self.words).space == "local" else op.values
        if self.lanes is None:
            return self._masked(self.index, self.mask, values)
        each = [
            self._masked(
                b.pick_one(self.index, lane),
                self.mask and b.pick_one(self.mask, lane),
                [b.pick_one(value, lane) for value in values],
            )
            for lane in range(self.lanes)
        ]
        return [b.pack(olds) for olds in zip(*each, strict=True)]

    def _masked(self, index: SSAValue, mask: SSAValue | None, values: kir.Values) -> kir.Values:
        def update() -> kir.Values:
            return [self._update(index, values)][: len(self.op.results)]

        if mask is None:
            return update()
        return self.b.if_(mask, update, lambda: [self.b.const(0, self.dtype) for _ in self.op.results])

    def _update(self, element: SSAValue, values: kir.Values) -> SSAValue:
        """Change one element in one step, and give what it was."""
        b, words, kind, (index, shift) = self.b, self.words, self.mode.atomic, self._place(element)

        def changed(word: Term) -> SSAValue:
            old, new = self._taken(word, shift), values[-1]
            if kind == "cas":
                new = b.scalar("select", self._placed(old, shift).eq(self._placed(values[0], shift)).raw, new, old)
            elif kind not in ("", "store", "exchange"):
                new = b.scalar(kind, old, new)
            result: SSAValue = (word & ~(self.dtype.unsigned.max << shift) | self._placed(new, shift)).raw
            return result

        def attempt(word: SSAValue) -> kir.Values:
            swap = replace(self.mode, atomic="cas", align=0)
            (seen,) = b.access(kir.AtomicOp, words, [index], [word, changed(b.term(word))], mode=swap).results
            b.condition(b.scalar("ne", seen, word), [word])
            return [seen]

        if kir.memory_of(words).space == "local":
            b.store(words, [index], changed(b.term(word := b.load(words, [index]))))
        else:
            (word,) = b.while_(b.atomic("load", words, [index]), attempt)
        return self._taken(b.term(word), shift)

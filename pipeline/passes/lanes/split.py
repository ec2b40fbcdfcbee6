"""Give each lane of a vector a scalar of its own, for back ends that know no vectors.

Needs buffers, and `kir.while` as the only loop. Leaves no value of a vector type, and no `align` on an access.

    %v = load x[%i] : vector<2xf32>;  store y[%i], %v   ->   %a = load x[%i];  %b = load x[%i + 1];  store y[%i], %a; ..
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache, partial, reduce

from xdsl.dialects.builtin import VectorType
from xdsl.ir import Block, BlockArgument, Operation, OpResult, SSAValue

from ...core.dtypes import U32, DType
from ...dialects import kir
from ...dialects.kir import Builder, Values, dtype_of, lanes_of, value_type
from ..base import KernelPass


@dataclass(frozen=True)
class SplitVectors(KernelPass):
    name = "split-vectors"

    def run(self, kernel: kir.KernelOp) -> None:
        (splitter := _Splitter()).block(kernel.body)
        for op in reversed(splitter.dead):
            op.detach()
            op.erase()
        for block, argument in splitter.dead_arguments:
            block.erase_arg(argument)


def _is_vector(value: SSAValue) -> bool:
    return isinstance(value.type, VectorType)


class _Splitter:
    def __init__(self) -> None:
        self.split: dict[SSAValue, Values] = {}
        self.dead: list[Operation] = []
        self.dead_arguments: list[tuple[Block, BlockArgument]] = []

    def lanes(self, value: SSAValue) -> Values:
        return self.split.get(value, [value])

    def flat(self, values: Iterable[SSAValue]) -> list[SSAValue]:
        return [lane for value in values for lane in self.lanes(value)]

    def block(self, block: Block) -> None:
        for argument in filter(_is_vector, list(block.args)):
            element, count = value_type(dtype_of(argument)), lanes_of(argument) or 1
            self.split[argument] = [block.insert_arg(element, argument.index) for _ in range(count)]
            self.dead_arguments.append((block, argument))
        for op in list(block.ops):
            if isinstance(op, kir.IfOp | kir.WhileOp | kir.YieldOp | kir.ConditionOp):
                self.control(op)
            elif any(map(_is_vector, (*op.operands, *op.results))):
                made = self.compute(Builder.before(op), op)
                for result in op.results:
                    if _is_vector(result):
                        self.split[result] = made
                    else:
                        result.replace_all_uses_with(made[0])
                self.dead.append(op)

    def control(self, op: Operation) -> None:
        op.operands = self.flat(op.operands)
        for region in op.regions:
            self.block(region.block)
        for result in filter(_is_vector, op.results):
            self.split[result] = [OpResult(value_type(dtype_of(result)), op, 0) for _ in range(lanes_of(result) or 1)]
        kir.set_results(op, [lane for lane in self.flat(op.results) if isinstance(lane, OpResult)])

    def compute(self, b: Builder, op: Operation) -> Values:
        if isinstance(op, kir.AccessOp):
            return self.access(b, op)
        operands, dtype, count = list(map(self.lanes, op.operands)), dtype_of(op.results[0]), lanes_of(op.results[0])
        match op:
            case kir.PackOp():
                return self.flat(op.operands) * ((count or 1) // len(operands))
            case kir.PickOp():
                return list(map(self.flat(op.operands).__getitem__, op.numbers))
            case kir.LanesOp():
                return [b.const(number, dtype) for number in op.numbers]
            case kir.ExtractOp():
                return [_extract(b, operands[0], number) for number in operands[1]]
            case kir.MaskBitsOp():
                bits = (b.scalar("shl", b.cast(bit, dtype), lane) for lane, bit in enumerate(operands[0]))
                return [reduce(partial(b.scalar, "or"), bits)]
            case kir.RepackOp():
                return _words(b, operands[0]) if dtype is U32 else _parts(b, operands[0], dtype)
        # The lanes of a broadcast repeat, and so would their code.
        one = cache(lambda *lane: b.value(type(op), lane, value_type(dtype), **op.properties))
        return list(map(one, *operands)) if operands else [one()] * (count or 1)

    def access(self, b: Builder, op: kir.AccessOp) -> Values:
        count, starts = lanes_of((*op.results, *op.values)[0]) or 1, self.lanes(op.indices[0])
        masks, mode, found = self.lanes(op.mask) if op.mask else [None], replace(op.mode, align=0), list[SSAValue]()
        for lane in range(count):
            run, skip = divmod(lane, count // len(starts))
            values, mask = [self.lanes(value)[lane] for value in op.values], masks[lane * len(masks) // count]
            found += b.access(type(op), op.base, [b.scalar("add", starts[run], skip)], values, mask, mode).results
        return found


def _extract(b: Builder, lanes: Values, number: SSAValue) -> SSAValue:
    picked = lanes[0]
    for place, lane in enumerate(lanes[1:], start=1):
        picked = b.scalar("select", b.scalar("eq", number, place), lane, picked)
    return picked


def _words(b: Builder, parts: Values) -> Values:
    dtype = dtype_of(parts[0])
    wide = [b.cast(b.scalar("bitcast", part, to=dtype.unsigned), U32) for part in parts]
    placed, each = [b.scalar("shl", part, n * dtype.bits % 32) for n, part in enumerate(wide)], 32 // dtype.bits
    return [reduce(partial(b.scalar, "or"), placed[first : first + each]) for first in range(0, len(placed), each)]


def _parts(b: Builder, words: Values, to: DType) -> Values:
    shifted = [b.scalar("shr", word, shift) for word in words for shift in range(0, 32, to.bits)]
    return [b.scalar("bitcast", b.cast(part, to.unsigned), to=to) for part in shifted]

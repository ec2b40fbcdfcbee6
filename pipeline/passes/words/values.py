"""Compute in 32-bit words with the types that the target lacks.

Needs legal scalars, and packed memory. Leaves no value of a dtype in `Target.lacks`. An integer of 8 or 16 bits is
extended to a word, a narrow float is its bits in one, and a 64-bit integer is two.

    add %a, %b : ui8   ->   and (add %a, %b), 255 : ui32
    add %a, %b : i64   ->   low = add %a.low, %b.low;  high = %a.high + %b.high + (low < %a.low)
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from xdsl.ir import Attribute, Block, BlockArgument, Operation, OpResult, SSAValue

from ...core import host
from ...core.dtypes import BOOL, F32, I32, U32, DType
from ...core.scalars import Term
from ...core.scalars.formats import float_bits
from ...dialects import kir
from ...dialects.kir import Builder, Values, dtype_of, lanes_of
from ...dialects.kir.fold import holds_all
from ..base import TargetPass
from . import halves
from .halves import Halves

Terms = Sequence[Term]

_MAY_OVERFLOW = ("add", "sub", "mul", "neg", "quot", "shl")
_ON_HALVES: dict[str, Callable[..., Halves]] = {
    "add": halves.add,
    "sub": halves.sub,
    "mul": halves.mul,
    "neg": halves.neg,
}


@dataclass(frozen=True)
class SplitValues(TargetPass):
    name = "split-values"

    def run(self, kernel: kir.KernelOp) -> None:
        if self.target.lacks:
            splitter = _Splitter(self.target.lacks)
            splitter.block(kernel.body)
            splitter.finish()


def _holder(dtype: DType) -> DType:
    return I32 if dtype.is_signed and dtype.bits < 64 else U32


def _wrapped(word: Term, dtype: DType) -> Term:
    """The low bits of a word, extended as a narrow `dtype` is held."""
    word, spare = word.cast(_holder(dtype)), 32 - dtype.bits
    return word << spare >> spare if dtype.is_signed else word & dtype.unsigned.max


def _words_of(number: int, dtype: DType) -> list[int]:
    return [number & U32.max, number >> 32 & U32.max] if dtype.bits == 64 else [number]


class _Splitter:
    def __init__(self, lacks: frozenset[DType]) -> None:
        self.lacks, self.words = lacks, dict[SSAValue, Values]()
        self.dead: list[Operation] = []
        self.dead_arguments: list[BlockArgument] = []

    def is_lacking(self, dtype: DType) -> bool:
        return dtype is not BOOL and dtype.unsigned in self.lacks

    def types(self, value: SSAValue) -> list[Attribute]:
        """Of the words that hold it; none if it stays as it is."""
        if (dtype := kir.number_dtype(value)) is None or not self.is_lacking(dtype):
            return []
        return [kir.value_type(_holder(dtype), lanes_of(value))] * -(-dtype.bits // 32)

    def of(self, value: SSAValue) -> Values:
        return self.words.get(value) or [value]

    def flat(self, values: Iterable[SSAValue]) -> list[SSAValue]:
        return [word for value in values for word in self.of(value)]

    def block(self, block: Block) -> None:
        for argument in list(block.args) if isinstance(block.parent_op(), kir.WhileOp) else ():
            if types := self.types(argument):
                self.words[argument] = [block.insert_arg(one, argument.index) for one in types]
                self.dead_arguments.append(argument)
        for op in list(block.ops):
            if isinstance(op, kir.IfOp | kir.WhileOp | kir.YieldOp | kir.ConditionOp):
                self.control(op)
            elif any(value in self.words for value in op.operands) or any(map(self.types, op.results)):
                (result,), words = op.results, self.lowered(Builder.before(op), op)
                if self.types(result):
                    self.words[result] = words
                else:
                    result.replace_all_uses_with(words[0])
                self.dead.append(op)

    def control(self, op: Operation) -> None:
        op.operands = self.flat(op.operands)
        for region in op.regions:
            self.block(region.block)
        for result in op.results:
            if types := self.types(result):
                self.words[result] = [OpResult(one, op, 0) for one in types]
        kir.set_results(op, [word for word in self.flat(op.results) if isinstance(word, OpResult)])

    def finish(self) -> None:
        for op in reversed(self.dead):
            op.detach()
            op.erase()
        for argument in self.dead_arguments:
            argument.block.erase_arg(argument)

    def lowered(self, b: Builder, op: Operation) -> Values:
        (result,), operands = op.results, list(map(self.of, op.operands))
        dtype, lanes, types = dtype_of(result), lanes_of(result), self.types(result)
        word = _holder(dtype)
        match op:
            case kir.ScalarOp():
                terms = [list(map(b.term, words)) for words in operands]
                return [term.raw for term in self.scalar(b, op, terms)]
            case kir.ConstOp():
                number = float_bits(op.number.data, dtype) if dtype.is_float else int(op.number.data)
                return [b.const(part, word, lanes) for part in _words_of(number, dtype)]
            case kir.LanesOp():
                columns = zip(*(_words_of(number, dtype) for number in op.numbers), strict=True)
                return [b.numbered(column, word) for column in columns]
            case kir.HostOp() if dtype.bits == 64:
                parts = op.expr, host.exact("floordiv", op.expr, 1 << 32)
                return [b.host(host.Expr("cast", (part,), U32)) for part in parts]
            case kir.HostOp():
                return [b.host(op.expr, word)]
            case kir.IndexOp():
                return [b.cast(b.index(op.level, op.axis, I32), U32), b.const(0, U32)]
            case kir.PackOp() | kir.PickOp():
                columns = zip(types, zip(*operands, strict=True), strict=True)
                return [b.value(type(op), column, one, **op.properties) for one, column in columns]
            case kir.ExtractOp():
                return [b.extract(vector, operands[1][0]) for vector in operands[0]]
            case kir.MaskBitsOp():
                count = lanes_of(op.operands[0]) or 1
                groups = (range(first, min(first + 32, count)) for first in range(0, 32 * len(types), 32))
                return [b.mask_bits(b.pick(op.operands, group), U32) if group else b.const(0, U32) for group in groups]
            case kir.RepackOp():
                return [_repacked(b, operands[0][0], dtype_of(op.operands[0]), dtype)]
            case kir.WarpOp(kind="ballot"):
                return [b.value(kir.WarpOp, op.operands, types[0], **op.properties), b.const(0, U32)]
        raise AssertionError(f"`{op.name}` of {dtype} should have been rewritten")

    def scalar(self, b: Builder, op: kir.ScalarOp, operands: Sequence[Terms]) -> Terms:
        name, source, to = op.row.name, dtype_of(op.operands[-1]), dtype_of(op.result)
        ops = operands[0][0].ops
        if op.row.converts:
            return self.converted(operands[0], source, to)
        if name in ("select", "and", "or", "xor"):
            columns = zip(*operands[name == "select" :], strict=True)
            return [ops.apply(name, *(operands[0] if name == "select" else ()), *column) for column in columns]
        if source.bits == 64:
            return _on_halves(b, name, [Halves(*words) for words in operands], source.is_signed)
        words = [word for (word,) in operands]
        if name in ("shl", "shr"):
            words[1] &= source.bits - 1
        made = ops.apply(name, *words)
        return [_wrapped(made, to) if name in _MAY_OVERFLOW else made]

    def converted(self, words: Terms, source: DType, to: DType) -> Terms:
        """A narrow float gets here only in a bitcast, which treats it as its unsigned integer."""
        low, splits = words[0], to.bits == 64 and self.is_lacking(to)
        if len(words) == 2 and (splits or to is F32 or to is BOOL):
            wide = Halves(*words)
            return (
                wide if splits else [halves.to_float(wide, source.is_signed) if to is F32 else (low | wide.high).ne(0)]
            )
        if low.dtype.is_float:
            return halves.from_float(low) if splits else [_wrapped(low.ops.apply("cast_in_range", low, to=I32), to)]
        if splits:
            return low.cast(U32), halves.spread_sign(low) if source.is_signed else low.ops.constant(0, U32)
        if not self.is_lacking(to):
            return [low.cast(to)]
        source, to = (dtype.unsigned if dtype.is_float else dtype for dtype in (source, to))
        return [low.cast(_holder(to)) if holds_all(to, source) else _wrapped(low, to)]


def _on_halves(b: Builder, name: str, operands: Sequence[Halves], signed: bool) -> Terms:
    x, y = operands[0], operands[-1]
    match name:
        case "eq" | "ne":
            return [halves.equal(x, y) ^ (name == "ne")]
        case "lt":
            return [halves.less(x, y, signed)]
        case "le":
            return [~halves.less(y, x, signed)]
        case "min" | "max":
            return halves.select(halves.less(x, y, signed) ^ (name == "max"), x, y)
        case "shl":
            return halves.shift_left(x, y.low)
        case "shr":
            return halves.shift_right(x, y.low, signed)
        case "quot" | "rem":
            return halves.divide(b, x, y, signed)[name == "rem"]
    return _ON_HALVES[name](*operands)


def _repacked(b: Builder, vector: SSAValue, source: DType, to: DType) -> SSAValue:
    lanes, narrow = lanes_of(vector) or 1, to if source is U32 else source
    count = 32 // narrow.bits
    if source is U32:
        parts = [_wrapped(b.term(vector) >> place * narrow.bits, to).raw for place in range(count)]
        return b.pick(parts, [place * lanes + lane for lane in range(lanes) for place in range(count)])
    word = b.const(0, U32, lanes // count)
    for place in range(count):
        part = b.term(b.pick([vector], range(place, lanes, count)))
        word = b.scalar(
            "or", word, ((_wrapped(part, source.unsigned) if source.is_signed else part) << place * narrow.bits).raw
        )
    return word

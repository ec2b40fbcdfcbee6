"""Builds Kernel IR at one place, folding as it goes and stamping each op with a source location."""

import contextlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Self, TypeVar

from xdsl.dialects.builtin import BytesAttr, IntAttr, LocationAttr, StringAttr
from xdsl.ir import Attribute, Block, Operation, OpResult, Region, SSAValue, SSAValues

from ...core.dtypes import BOOL, F64, I64, U64, DType, Number
from ...core.host import Expr
from ...core.scalars import ROWS, Ops, Term
from ...core.scalars.table import as_number
from ..syntax import types_of
from .attributes import DetailsAttr, ExprAttr, Message, MessageAttr, NumberAttr
from .control import ConditionOp, ForOp, IfOp, WhileOp, YieldOp
from .fold import fold
from .memory import AccessOp, AllocOp, AtomicOp, LoadOp, Mode, ModeAttr, StoreOp
from .reports import CheckOp, RemarkOp, ReportOp
from .threads import BarrierOp, WarpOp
from .types import MemoryType, dtype_of, lanes_of, memory_of, value_type
from .values import SCALAR_OPS, ConstOp, DetailedOp, HostOp, IndexOp, Level, constant_of
from .vectors import ExtractOp, LanesOp, MaskBitsOp, PackOp, PickOp, RepackOp

Values = Sequence[SSAValue]
OpT = TypeVar("OpT", bound=Operation)

PLAIN = Mode()


class Builder:
    def __init__(self, block: Block, location: LocationAttr, anchor: Operation | None = None) -> None:
        """New ops go before `anchor`, or else at the end of `block`."""
        self.block, self.location, self.anchor = block, location, anchor

    @classmethod
    def before(cls, op: Operation) -> Self:
        """Where a rewrite builds an op's replacement, which so inherits its location."""
        assert op.parent is not None
        return cls(op.parent, op.location, op)

    @classmethod
    def at_start(cls, block: Block, location: LocationAttr) -> Self:
        return cls(block, location, block.first_op)

    @contextlib.contextmanager
    def inside(self, block: Block) -> Iterator[None]:
        """Build at the end of another block for a while."""
        saved, self.block, self.anchor = (self.block, self.anchor), block, None
        try:
            yield
        finally:
            self.block, self.anchor = saved

    def insert(self, op: OpT) -> OpT:
        if self.anchor is None:
            self.block.add_op(op)
        else:
            self.block.insert_op_before(op, self.anchor)
        return op

    def create(
        self,
        kind: type[OpT],
        operands: Values = (),
        results: Sequence[Attribute] = (),
        properties: Mapping[str, Attribute] | None = None,
        blocks: Sequence[Block] = (),
    ) -> OpT:
        op = kind.create(
            operands=operands,
            result_types=results,
            properties=properties or {},
            regions=[Region(block) for block in blocks],
            location=self.location,
        )
        return self.insert(op)

    def value(self, kind: type[Operation], operands: Values, result: Attribute, **properties: Attribute) -> SSAValue:
        return self.create(kind, operands, [result], properties).results[0]

    # Values

    def const(self, value: Number, dtype: DType, lanes: int | None = None) -> SSAValue:
        """Floats are rounded to the type, and integers wrap."""
        if dtype.is_float:
            # Values that the type holds stay as they are, even the infinity that a cast would saturate.
            held = ROWS["select"].fold([True, value, value], [BOOL, dtype, dtype], dtype) if dtype.bits == 8 else None
            number = float(value) if dtype is F64 or held == value else ROWS["cast"].fold([float(value)], [F64], dtype)
        else:
            number = as_number(dtype.wrap(int(value)), dtype)
        return self.value(ConstOp, (), value_type(dtype, lanes), number=NumberAttr(number))

    def scalar(self, name: str, *operands: SSAValue | Number, to: DType | None = None) -> SSAValue:
        """A row of the scalar table. Python numbers take the type of the last operand that is a value."""
        row, like = ROWS[name], next(value for value in reversed(operands) if isinstance(value, SSAValue))
        lanes = lanes_of(like)
        values = [v if isinstance(v, SSAValue) else self.const(v, dtype_of(like), lanes) for v in operands]
        if row.commutative and constant_of(values[0]) is not None:
            values.reverse()
        result = to or row.result or dtype_of(values[-1])
        return fold(self, row, values, result) or self.value(SCALAR_OPS[name], values, value_type(result, lanes))

    def cast(self, value: SSAValue, to: DType) -> SSAValue:
        return value if dtype_of(value) is to else self.scalar("cast", value, to=to)

    def not_(self, condition: SSAValue) -> SSAValue:
        return self.scalar("xor", condition, True)

    def term(self, value: SSAValue) -> Term:
        """The value as expansions see it, with operators. `.raw` is the way back, and `.ops` has the named rows."""
        return Term(BuilderOps(self, lanes_of(value)), value, dtype_of(value))

    def host(self, expr: Expr, dtype: DType | None = None) -> SSAValue:
        return self.value(HostOp, (), value_type(dtype or expr.dtype or I64), attribute=ExprAttr(expr))

    def index(self, level: Level, axis: int, dtype: DType = I64) -> SSAValue:
        return self.value(IndexOp, (), value_type(dtype), level_name=StringAttr(level), axis_number=IntAttr(axis))

    def linear_thread(self, block: tuple[int, int, int], dtype: DType = I64) -> SSAValue:
        """The thread's number in its block, x fastest."""
        total, step = self.const(0, dtype), 1
        for axis, threads in enumerate(block):
            if threads > 1:
                total = self.scalar("add", total, self.scalar("mul", self.index("thread", axis, dtype), step))
            step *= threads
        return total

    # Vectors

    def pack(self, scalars: Values) -> SSAValue:
        return self.value(PackOp, scalars, value_type(dtype_of(scalars[0]), len(scalars)))

    def splat(self, scalar: SSAValue, lanes: int) -> SSAValue:
        if (number := constant_of(scalar)) is not None:
            return self.const(number, dtype_of(scalar), lanes)
        return self.value(PackOp, [scalar], value_type(dtype_of(scalar), lanes))

    def spread(self, value: SSAValue, lanes: int | None) -> SSAValue:
        """To go with a value of those lanes: a scalar is splat, if there are any, and a vector stays."""
        return self.splat(value, lanes) if lanes and not lanes_of(value) else value

    def extract(self, vector: SSAValue, lane: SSAValue) -> SSAValue:
        return self.value(ExtractOp, [vector, lane], value_type(dtype_of(vector), lanes_of(lane)))

    def detailed(self, kind: type[DetailedOp], operands: Values, result: Attribute, *details: int | str) -> SSAValue:
        return self.value(kind, operands, result, attribute=DetailsAttr(details))

    def numbered(self, numbers: Iterable[int], dtype: DType) -> SSAValue:
        listed = list(map(int, numbers))
        if len(set(listed)) == 1:
            return self.const(listed[0], dtype, len(listed))
        return self.detailed(LanesOp, (), value_type(dtype, len(listed)), *listed)

    def pick(self, sources: Values, numbers: Iterable[int] | None = None) -> SSAValue:
        """A vector of these lanes of the sources, or of them all."""
        every = list(range(sum(lanes_of(source) or 1 for source in sources)))
        listed, dtype = every if numbers is None else list(map(int, numbers)), dtype_of(sources[0])
        if len(sources) == 1 and (number := constant_of(sources[0])) is not None:
            return self.const(number, dtype, len(listed))
        if len(sources) == 1 and listed == every and lanes_of(sources[0]):
            return sources[0]
        return self.detailed(PickOp, sources, value_type(dtype, len(listed)), *listed)

    def pick_one(self, vector: SSAValue, number: int) -> SSAValue:
        return self.detailed(PickOp, [vector], value_type(dtype_of(vector)), int(number))

    def repack(self, vector: SSAValue, to: DType) -> SSAValue:
        dtype, lanes = dtype_of(vector), lanes_of(vector) or 1
        if dtype.bits == to.bits:
            return self.scalar("bitcast", vector, to=to)
        if isinstance(inner := vector.owner, RepackOp) and dtype_of(inner.operands[0]) is to:
            return inner.operands[0]
        return self.value(RepackOp, [vector], value_type(to, lanes * dtype.bits // to.bits))

    def mask_bits(self, mask: SSAValue, dtype: DType = U64) -> SSAValue:
        return self.value(MaskBitsOp, [mask], value_type(dtype))

    def any(self, mask: SSAValue) -> SSAValue:
        """Whether a bool, or some lane of a vector of them, is true."""
        while (lanes := lanes_of(mask) or 0) > U64.bits:
            halves = range(lanes - lanes // 2), range(lanes // 2, lanes)
            mask = self.scalar("or", *(self.pick([mask], half) for half in halves))
        return self.scalar("ne", self.mask_bits(mask), 0) if lanes_of(mask) else mask

    # Memory

    def alloc(self, memory: MemoryType, contents: bytes | None = None) -> SSAValue:
        return self.value(AllocOp, (), memory, **({} if contents is None else {"contents": BytesAttr(contents)}))

    def access(
        self,
        kind: type[AccessOp],
        base: SSAValue,
        indices: Values,
        values: Values = (),
        mask: SSAValue | None = None,
        mode: Mode = PLAIN,
        lanes: int | None = None,
    ) -> AccessOp:
        masks = [] if mask is None or constant_of(mask) is True else [mask]
        gives = kind is not StoreOp and mode.atomic != "store"
        lanes = lanes or (lanes_of(indices[0]) if indices else None)
        results = [values[0].type if values else value_type(memory_of(base).dtype.part, lanes)] if gives else []
        return self.create(kind, [base, *indices, *values, *masks], results, {"attribute": ModeAttr(mode)})

    def load(self, base: SSAValue, indices: Values, mask: SSAValue | None = None, mode: Mode = PLAIN) -> SSAValue:
        return self.access(LoadOp, base, indices, (), mask, mode).results[0]

    def store(
        self, base: SSAValue, indices: Values, value: SSAValue, mask: SSAValue | None = None, mode: Mode = PLAIN
    ) -> None:
        self.access(StoreOp, base, indices, [value], mask, mode)

    def atomic(self, kind: str, base: SSAValue, indices: Values, *values: SSAValue) -> Values:
        return self.access(AtomicOp, base, indices, values, mode=Mode(kind)).results

    # Threads and the host

    def barrier(self) -> None:
        self.create(BarrierOp)

    def warp(self, kind: str, *operands: SSAValue) -> SSAValue:
        result = value_type(U64) if kind in ("ballot", "match") else operands[0].type
        return self.value(WarpOp, operands, result, kind_name=StringAttr(kind))

    def report(self, op: type[ReportOp], kind: str, message: Message, operands: Values = ()) -> None:
        self.create(op, operands, (), {"kind_name": StringAttr(kind), "attribute": MessageAttr(message)})

    def remark(self, text: str) -> None:
        self.create(RemarkOp, properties={"text": StringAttr(text)})

    def check(self, kind: str, condition: SSAValue, message: Message, values: Values = ()) -> None:
        if constant_of(condition) is not True:
            self.report(CheckOp, kind, message, [condition, *values])

    # Control flow. Each function builds a region's ops with this same builder, and returns what the region yields.

    def _region(self, build: Callable[..., Values | None], *arguments: Attribute) -> tuple[Block, Values]:
        with self.inside(block := Block(arg_types=arguments)):
            return block, self.create(YieldOp, build(*block.args) or ()).operands

    def if_(
        self, condition: SSAValue, then: Callable[[], Values | None], otherwise: Callable[[], Values | None] = tuple
    ) -> Values:
        (first, results), (second, _) = self._region(then), self._region(otherwise)
        return self.create(IfOp, [condition], types_of(results), blocks=[first, second]).results

    def while_(self, initial: Values, body: Callable[..., Values | None]) -> Values:
        """`body` takes the carried values, and calls `condition` once."""
        block, _ = self._region(body, *types_of(initial))
        leaving = next(op for op in block.ops if isinstance(op, ConditionOp))
        return self.create(WhileOp, initial, leaving.operand_types[1:], blocks=[block]).results

    def condition(self, stay: SSAValue, results: Values = ()) -> None:
        self.create(ConditionOp, [stay, *results])

    def for_(self, bounds: Values, initial: Values, body: Callable[..., Values | None]) -> Values:
        """`body` takes the counter and the carried values."""
        block, _ = self._region(body, bounds[0].type, *types_of(initial))
        return self.create(ForOp, [*bounds, *initial], types_of(initial), blocks=[block]).results


class BuilderOps(Ops):
    """Runs an expansion as IR, on scalars or on vectors of one width."""

    def __init__(self, builder: Builder, lanes: int | None = None) -> None:
        self.builder, self.lanes = builder, lanes

    def _term(self, value: SSAValue) -> Term:
        return Term(self, value, dtype_of(value))

    def constant(self, value: Number, dtype: DType) -> Term:
        return self._term(self.builder.const(value, dtype, self.lanes))

    def apply(self, name: str, *operands: Term, to: DType | None = None) -> Term:
        return self._term(self.builder.scalar(name, *(operand.raw for operand in operands), to=to))

    def known(self, term: Term) -> Number | None:
        return constant_of(term.raw)

    def patch(self, rare: Term, usual: tuple[Term, ...], slow: Callable[[], tuple[Term, ...]]) -> tuple[Term, ...]:
        def patched() -> Values:
            pairs = zip(slow(), usual, strict=True)
            return [(self.select(rare, new, old) if self.lanes else new).raw for new, old in pairs]

        results = self.builder.if_(self.builder.any(rare.raw), patched, lambda: [term.raw for term in usual])
        return tuple(map(self._term, results))


def replace(op: Operation, values: Values = ()) -> None:
    """Let `values` stand for the op's results, and remove it."""
    for result, value in zip(op.results, values, strict=True):
        result.replace_all_uses_with(value)
    op.detach()
    op.erase()


def set_results(op: Operation, results: Sequence[OpResult]) -> None:
    """Change which results an op has, in place, so that its regions need not move."""
    op.results = SSAValues(results)
    for place, result in enumerate(results):
        result.index = place


def add_result(op: Operation, result_type: Attribute) -> SSAValue:
    set_results(op, [*op.results, OpResult(result_type, op, len(op.results))])
    return op.results[-1]


def add_operands(op: Operation, *values: SSAValue) -> None:
    op.operands = [*op.operands, *values]

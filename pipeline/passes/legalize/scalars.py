"""Rewrite the scalar operations that the target does not spell, on scalars and on vectors.

Needs structured kir. Leaves only rows in `Target.native`. An op that is not there is done in f32 if its floats are
narrower, or else becomes its row's expansion, whose ops are treated in the same way.

    div a, b : f16     ->   cast (div (cast a : f32), (cast b : f32)) : f16
    floordiv a, 8      ->   shr a, 3
"""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar, cast

from xdsl.ir import Block, Operation, SSAValue

from ...core.dtypes import F32, DType, Number
from ...core.errors import CompileError, UnsupportedError
from ...core.limits import INSTRUCTIONS
from ...core.scalars import ROWS, Ops, Term
from ...core.scalars.lowering import has_fast_form, lower
from ...core.targets import Target
from ...dialects import kir
from ...dialects.kir import Builder, BuilderOps, constant_of, dtype_of
from ...dialects.locations import frames_at
from ..base import TargetPass, walk

T = TypeVar("T")
Terms = tuple[Term, ...]


class _Kind(NamedTuple):
    """Ops that are alike in these have expansions of about one size."""

    row: str
    dtype: DType
    result: DType
    lanes: int | None
    fast: bool
    has_constant: bool


@dataclass(frozen=True)
class LegalizeScalars(TargetPass):
    name = "legalize-scalars"

    def run(self, kernel: kir.KernelOp) -> None:
        legalizers: dict[int | None, _Legalizer] = {}
        size, ops = _Size(self.target), list(walk(kernel))
        for op in ops:
            size.add(op, [op])
        kinds = {op: kind for op in ops if isinstance(op, kir.ScalarOp) and (kind := self._kind(kernel, op))}
        unseen = Counter(kinds.values())
        for op, kind in kinds.items():
            if kind.lanes not in legalizers:
                legalizers[kind.lanes] = _Legalizer(kernel, self.target, kind.lanes)
            earlier = op.prev_op
            made = legalizers[kind.lanes].rewrite(op, kind.fast)
            # The first of a kind shows what they will all come to, long before they are built.
            if count := unseen.pop(kind, 0):
                size.add(op, _between(earlier, op), count)
            kir.replace(op, [made])

    def _kind(self, kernel: kir.KernelOp, op: kir.ScalarOp) -> _Kind | None:
        """None if it stays."""
        row, dtype, (result, lanes) = op.row, dtype_of(op.operands[-1]), kir.types.describe_type(op.result.type)
        fast = kernel.launch.fast_math and has_fast_form(row, dtype)
        if not fast and (row.name, dtype, result) in self.target.native:
            return None
        return _Kind(row.name, dtype, result, lanes, fast, constant_of(op.operands[-1]) is not None)


def _between(earlier: Operation | None, later: Operation) -> Iterator[Operation]:
    op = later.prev_op
    while op is not None and op is not earlier:
        yield from op.walk()
        op = op.prev_op


class _Size:
    """Of the code that will be printed. For a GPU, each lane of a vector is a line of its own."""

    def __init__(self, target: Target) -> None:
        self.has_vectors, self.total = target.threads_are_lanes, 0

    def add(self, cause: Operation, ops: Iterable[Operation], times: int = 1) -> None:
        for op in ops:
            is_repeated = not self.has_vectors and isinstance(op, kir.ScalarOp)
            self.total += times * ((is_repeated and kir.lanes_of(op.results[0])) or 1)
        if self.total > INSTRUCTIONS:
            raise CompileError(
                f"with functions and tiles written out, the code passes the limit of {INSTRUCTIONS:,} instructions",
                frames_at(cause.location),
                "Unroll less, use smaller tiles, or split the kernel.",
            )


class _Legalizer(BuilderOps):
    """Builds only what the target spells, so nothing is made in order to be rewritten."""

    def __init__(self, kernel: kir.KernelOp, target: Target, lanes: int | None) -> None:
        super().__init__(Builder.at_start(kernel.body, kernel.location), lanes)
        self.kernel, self.target, self.exact = kernel, target, True
        self.constants: dict[Hashable, Term] = {}
        self.built: dict[tuple[Block, Hashable, SSAValue], Any] = {}

    def rewrite(self, op: kir.ScalarOp, fast: bool) -> SSAValue:
        self.builder, self.exact = Builder.before(op), not fast
        rounds = self.exact and not op.row.converts
        operands = [self._term(self._rounded(value) if rounds else value) for value in op.operands]
        is_loose = op.row.name == "fma" and self.kernel.launch.fast_math and dtype_of(op.result) is F32
        made = self.mul_add(*operands) if is_loose else self._lower(op.row.name, operands, dtype_of(op.result), fast)
        return cast(SSAValue, made.raw)

    def _rounded(self, value: SSAValue) -> SSAValue:
        """An expansion must see one value of its operand, so a product may not fuse into some of its sums."""
        if dtype_of(value).is_float and (op := kir.defined_by(value, "mul", "neg")):
            if op.row.name == "mul":
                return cast(SSAValue, self.apply("mul_unfused", *map(self._term, op.operands)).raw)
            if (inner := self._rounded(op.operands[0])) is not op.operands[0]:
                return self.builder.scalar("neg", inner)
        return value

    def _lower(self, name: str, operands: list[Term], result: DType, fast: bool = False) -> Term:
        if (lowered := lower(self, ROWS[name], operands, result, fast)) is None:
            raise UnsupportedError(
                f"the {self.target.name} target has no `{name}` for {operands[-1].dtype}",
                frames_at(self.builder.location),
                "Cast the operands to another type, or use another device.",
            )
        return lowered

    def apply(self, name: str, *operands: Term, to: DType | None = None) -> Term:
        dtype = operands[-1].dtype
        if name == "mul" and dtype.is_float:
            # With just the roundings that are written, an expansion gives the same bits on every device.
            name, operands = ("mul_unfused", operands) if self.exact else (name, self._one_scale(*operands))
        elif name == "fma" and dtype.bits >= 32 and (name, dtype, dtype) not in self.target.native:
            name = "near_fma" if self.exact else "mul_add"
        result = to or ROWS[name].result or dtype
        if (name, dtype, result) in self.target.native or all(self.known(term) is not None for term in operands):
            return super().apply(name, *operands, to=to)
        return self._lower(name, list(operands), result)

    def _one_scale(self, x: Term, factor: Term) -> Terms:
        """Under `fast_math`, (y * a) * b is y * (a * b), which saves exp(y * a) a product."""
        if (inner := kir.defined_by(x.raw, "mul")) and (b := self.known(factor)) is not None:
            a = constant_of(inner.operands[1])
            if a is not None and 1e-30 < abs(a * b) < 1e30:
                return self._term(inner.operands[0]), self.constant(a * b, x.dtype)
        return x, factor

    def constant(self, value: Number, dtype: DType) -> Term:
        if (key := (repr(value), dtype)) not in self.constants:
            top = Builder.at_start(self.kernel.body, self.builder.location)
            self.constants[key] = self._term(top.const(value, dtype, self.lanes))
        return self.constants[key]

    def shared(self, function: Callable[[Ops, Term], T], operand: Term) -> T:
        if (key := (self.builder.block, function, operand.raw)) not in self.built:
            self.built[key] = function(self, operand)
        return cast(T, self.built[key])

    def repeat(self, state: Terms, going: Callable[..., Term], step: Callable[..., Terms]) -> Terms:
        def body(*carried: SSAValue) -> kir.Values:
            before = tuple(map(self._term, carried))
            active = going(*before)
            self.builder.condition(self.builder.any(active.raw), carried)
            pairs = zip(step(*before), before, strict=True)
            return [(self.select(active, new, old) if self.lanes else new).raw for new, old in pairs]

        return tuple(map(self._term, self.builder.while_([term.raw for term in state], body)))

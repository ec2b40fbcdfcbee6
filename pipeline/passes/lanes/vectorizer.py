"""Writes the code of one thread as code for all the lanes of a vector.

A value with a regular shape stays one scalar, and any other becomes a vector. Branches and loops on uniform conditions
stay as they are. The others run under masks, and are skipped when no lane wants them, so **at least one lane is always
active** and uniform code needs no guard. Inactive lanes may hold anything.

    if x < 0 { store out[i], x }   ->   m = xs < 0;  if any(m) { store out[i0], xs if m }
"""

from collections.abc import Callable, Container, Iterable, Sequence
from functools import partial

from xdsl.ir import Block, Operation, SSAValue

from ...core.artifact import CLAIM, LOG
from ...core.dtypes import BOOL
from ...core.errors import CompileError
from ...core.targets import Target
from ...dialects import kir
from ...dialects.kir import Values, constant_of, dtype_of
from ...dialects.locations import frames_of
from ..analysis.dependence import sources
from .accesses import Accesses
from .rebuild import LaneBuilder, Mask, free_values, nested
from .shapes import Shapes, usually
from .warps import warp_in_lanes

UNGUARDED_LIMIT = 8
"""The most ops that are cheaper to run for no lane than to branch round."""


class Vectorizer:
    def __init__(self, kernel: kir.KernelOp, b: LaneBuilder, shapes: Shapes, target: Target) -> None:
        self.b, self.shapes, self.target = b, shapes, target
        self.values: dict[SSAValue, SSAValue] = {}
        """What the source's values have become. The caller supplies those of `kir.index`."""
        self.ramps: dict[SSAValue, SSAValue] = {}
        self.computed: set[Operation] = set()
        self.accesses = Accesses(self, target, kernel.launch.aligned)
        self.reports = {value for name, value in kernel.arguments.items() if name in (CLAIM, LOG)}

    def __getitem__(self, value: SSAValue) -> SSAValue:
        return self.values.get(value, value)

    def vector(self, value: SSAValue) -> SSAValue:
        shape = self.shapes[value]
        if not shape.regular:
            return self[value]
        if value not in self.ramps:
            self.ramps[value] = self.b.ramp(self[value], shape.step or 0)
        return self.ramps[value]

    def computed_by(self, value: SSAValue, row: str) -> kir.ScalarOp | None:
        """The op of that row which gave the value, if its operands are still at hand."""
        op = kir.defined_by(value, row)
        return op if op in self.computed else None

    def like(self, values: Values, models: Values) -> list[SSAValue]:
        """Each value as a scalar or as a vector, whichever its model is."""
        pairs = zip(values, models, strict=True)
        return [self[value] if self.shapes[model].regular else self.vector(value) for value, model in pairs]

    def define(self, values: Values, made: Values) -> None:
        self.values.update(zip(values, made, strict=True))

    def scoped(self, build: Callable[..., Values | None]) -> Callable[..., Values | None]:
        """For building a region: the vectors that it makes of outer values are of no use outside it."""

        def in_scope(*arguments: SSAValue) -> Values | None:
            outer, self.ramps = self.ramps, dict(self.ramps)
            results = build(*arguments)
            self.ramps = outer
            return results

        return in_scope

    def run(self, ops: Iterable[Operation], mask: Mask) -> None:
        for op in ops:
            self.b.location = op.location
            if isinstance(op, kir.ScalarOp):
                self.scalar(op, mask)
            elif isinstance(op, kir.IfOp):
                self.branch(op, mask)
            elif isinstance(op, kir.WhileOp):
                self.loop(op, mask)
            elif isinstance(op, kir.CallOp):
                assert self.b.lanes == 1, "a thread that calls takes one position"
                self.define(op.results, self.b.insert(op.clone({value: self[value] for value in op.operands})).results)
            elif isinstance(op, kir.AccessOp):
                self.define(op.results, self.accesses.run(op, mask))
            elif isinstance(op, kir.WarpOp):
                self.define(op.results, [self.warp(op, mask)])
            elif not isinstance(op, kir.IndexOp | kir.YieldOp):
                raise CompileError(f"`{op.name}` has no meaning in lanes", frames_of(op), "Give it scalar code.")

    def scalar(self, op: kir.ScalarOp, mask: Mask) -> None:
        b, row = self.b, op.row
        if self.shapes[op.result].regular:
            operands, result = [self[value] for value in op.operands], op.result.type
        else:
            operands = [self.vector(value) for value in op.operands]
            result = kir.value_type(dtype_of(op.result), b.lanes)
            if not row.total and mask is not None and (constant_of(op.operands[-1]) or 0) <= 0:
                operands[-1] = b.scalar("select", mask, operands[-1], b.const(1, dtype_of(operands[-1]), b.lanes))
        self.computed.add(op)
        compute = partial(b.value, type(op), operands, result)
        if self.wraps_an_index(op):
            index, length = operands
            inside = b.scalar("and", b.scalar("le", 0, index), b.scalar("lt", index, length))
            (self.values[op.result],) = b.if_(b.any(b.both(mask, b.not_(inside))), lambda: [compute()], lambda: [index])
        else:
            self.values[op.result] = compute()

    def wraps_an_index(self, op: kir.ScalarOp) -> bool:
        """As `(x + 1) % width` does, which changes nothing in most vectors. A CPU has no instruction to divide one."""
        return (
            self.target.threads_are_lanes
            and op.row.name in ("mod", "rem")
            and self.shapes[op.result] == usually(1)
            and constant_of(op.operands[1]) is None
        )

    def warp(self, op: kir.WarpOp, mask: Mask) -> SSAValue:
        value, *lane = op.operands
        picks = [self[number] if self.shapes[op.result].uniform else self.vector(number) for number in lane]
        return warp_in_lanes(self.b, op.kind, mask, self.vector(value), *picks)

    # Control flow

    def arm(self, block: Block, models: Values, mask: Mask) -> Values:
        *ops, end = block.ops
        if self.is_report(ops, end):
            self.each_lane(ops, (), mask)
        else:
            self.run(ops, mask)
        return self.like(end.operands, models)

    def branch(self, op: kir.IfOp, mask: Mask) -> None:
        b, arm = self.b, self.scoped(self.arm)
        if self.shapes[op.condition].uniform:
            arms = (partial(arm, block, op.results, mask) for block in (op.then, op.otherwise))
            self.define(op.results, b.if_(self[op.condition], *arms))
            return

        def side(block: Block, taken: SSAValue) -> Values:
            if _is_cheap(block):
                return self.arm(block, op.results, mask)
            active = b.both(mask, taken)
            masked, skipped = partial(arm, block, op.results, active), partial(self.zeros, op.results)
            some = partial(b.if_, b.any(active), masked, skipped)
            if mask is None and self.gains_unmasked(op, block):
                return b.if_(b.all(active), partial(arm, block, op.results, None), some)
            return some()

        condition = self[op.condition]
        pairs = zip(side(op.then, condition), side(op.otherwise, b.not_(condition)), strict=True)
        self.define(op.results, [b.scalar("select", condition, yes, no) for yes, no in pairs])

    def gains_unmasked(self, op: kir.IfOp, block: Block) -> bool:
        """A GPU pays for a mask on each lane of each access, and a test of the position splits few vectors."""
        if self.target.threads_are_lanes or not any(isinstance(inner, kir.AccessOp) for inner in nested(block.ops)):
            return False
        if any(_writes_to(self.reports, inner) for inner in block.ops):
            return False
        return not any(isinstance(value.owner, kir.LoadOp) for value in sources([op.condition]))

    def zeros(self, models: Values) -> Values:
        return [self.b.const(0, dtype_of(model), self.b.lanes) for model in models]

    def loop(self, op: kir.WhileOp, mask: Mask) -> None:
        b, ops, (stay, *leaving) = self.b, list(op.body.ops), op.exit.operands
        head, tail = ops[: ops.index(op.exit)], ops[ops.index(op.exit) + 1 :]
        initial = self.like(op.initial, op.carried)

        def together(*carried: SSAValue) -> Values:
            self.define(op.carried, carried)
            self.run(head, mask)
            b.condition(self[stay], self.like(leaving, op.results))
            self.run(tail, mask)
            return self.like(op.following, op.carried)

        def apart(active: SSAValue, *carried: SSAValue) -> Values:
            """Also carries the lanes still in the loop, and the results of those that have left."""
            self.define(op.carried, carried[: len(initial)])
            self.run(head, active)
            pairs = zip(leaving, carried[len(initial) :], strict=True)
            results = [b.scalar("select", active, self.vector(value), kept) for value, kept in pairs]
            active = b.both(active, self[stay])
            b.condition(b.any(active), results)
            self.run(tail, active)
            return [active, *self.like(op.following, op.carried), *results]

        if self.shapes[stay].uniform:
            self.define(op.results, b.while_(initial, self.scoped(together)))
        else:
            entering = b.const(True, BOOL, b.lanes) if mask is None else mask
            self.define(op.results, b.while_([entering, *initial, *self.zeros(op.results)], self.scoped(apart)))

    # One lane at a time

    def is_report(self, ops: Sequence[Operation], end: Operation) -> bool:
        """Whether the ops record a failure or a print, which is rare, and much shorter as scalar code."""
        if self.b.lanes == 1 or not any(_writes_to(self.reports, op) for op in ops):
            return False
        return not any(value.owner in ops for value in end.operands) and not any(
            isinstance(op, kir.WarpOp | kir.IndexOp) or (isinstance(op, kir.AccessOp) and op.memory.space == "local")
            for op in nested(ops)
        )

    def each_lane(self, ops: Sequence[Operation], results: Values, mask: Mask) -> Values:
        """Run the ops as they are for each active lane in turn, and collect these results in vectors."""
        b, used = self.b, free_values(ops)
        vectors = {value: self.vector(value) for value in used if not self.shapes[value].uniform}

        def one_lane(waiting: SSAValue, *collected: SSAValue) -> Values:
            b.condition(b.scalar("ne", waiting, 0), collected)
            bits = b.term(waiting)
            lane = b.cast(b.scalar("popcount", (~bits & (bits - 1)).raw), dtype_of(b.lane_numbers()))
            scalars = {value: b.extract(vectors[value], lane) if value in vectors else self[value] for value in used}
            for op in ops:
                b.insert(op.clone(scalars))
            here = b.scalar("eq", b.lane_numbers(), b.splat(lane, b.lanes))
            pairs = zip(results, collected, strict=True)
            merged = [b.scalar("select", here, b.splat(scalars[value], b.lanes), old) for value, old in pairs]
            return [(bits & (bits - 1)).raw, *merged]

        return b.while_([b.bits(mask), *self.zeros(results)], one_lane)


def _writes_to(buffers: Container[SSAValue], op: Operation) -> bool:
    return isinstance(op, kir.AtomicOp) and op.writes and op.base in buffers


def _is_cheap(block: Block) -> bool:
    ops = list(block.ops)[:-1]
    return len(ops) <= UNGUARDED_LIMIT and all(
        isinstance(op, kir.ScalarOp) and op.row.total and not is_costly(op) for op in ops
    )


_LIGHT = {"add", "sub", "mul", "neg", "fma", "and", "or", "xor", "shl", "shr", "left_shift", "right_shift", "abs"}
_LIGHT |= {
    "eq",
    "ne",
    "lt",
    "le",
    "within",
    "select",
    "cast",
    "bitcast",
    "min",
    "max",
    "floor",
    "ceil",
    "trunc",
    "rint",
}


def is_costly(op: Operation) -> bool:
    """Whether it is a division or a math function, which take tens of instructions."""
    return isinstance(op, kir.ScalarOp) and op.row.name not in _LIGHT

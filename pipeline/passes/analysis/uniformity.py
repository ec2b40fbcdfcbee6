"""Which threads are sure to agree on each value, when they compute it in the same round of every loop round it.

An integer is seen as a part that many threads share, plus a table over the block's threads. That is how
`thread_idx.x < 32` and `global_idx.x // 32` are known to be equal across a warp. A plain load at a shared index is
shared because a thread that changed the element meanwhile would race with the others, so this rests on the race proof.
A tile belongs to the whole block, which the divergence check sees to.
"""

import enum
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from xdsl.ir import Block, Operation, SSAValue

from ...core.dtypes import I64
from ...core.host import Expr
from ...dialects import kir, tile
from ...dialects.kir import dtype_of, terminator
from ...dialects.kir.threads import SHUFFLES
from .dependence import controls, sources
from .ranges import clauses_of

Table = np.ndarray[Any, Any]


class Level(enum.IntEnum):
    """The threads that agree."""

    GRID = 0
    BLOCK = 1
    WARP = 2
    THREAD = 3


_ZERO = np.zeros((), np.int64)
_LARGEST_MULTIPLE = 1 << 30


@dataclass(frozen=True, eq=False)
class _Spread:
    """`shared part + table[thread]`, wrapped to its type."""

    base: Level
    """The threads that agree on the shared part."""
    multiple: int = 1
    """A power of two that divides the shared part. 0 if there is no such part, and then the table is the value."""
    table: Table = field(default_factory=lambda: _ZERO)

    @property
    def offsets(self) -> Table:
        return self.table.astype(np.int64, copy=False)

    @property
    def constant(self) -> int | None:
        return int(self.table) if not self.multiple and not self.table.ndim else None


_PLAIN = {level: _Spread(level) for level in Level}


def _power_dividing(*numbers: int) -> int:
    common = math.gcd(*numbers)
    return min(common & -common, _LARGEST_MULTIPLE)


class Uniformity:
    def __init__(self, kernel: kir.KernelOp, warp_size: int) -> None:
        self._block, self._warp_size = kernel.launch.block, warp_size
        self._spreads: dict[SSAValue, _Spread] = {}
        self._kernel, self._multiples = kernel, _promised_multiples(kernel)
        self._memories: dict[SSAValue, Level] = {}
        self._wanted: set[SSAValue | Operation] = set()
        self._to_visit: dict[Block, list[Operation]] = {}
        self._depths: dict[Block, int] = {}
        self._places: dict[Operation, int] = {}
        self._changed = False

    def of(self, value: SSAValue) -> Level:
        if kir.is_tile(value):
            return Level.BLOCK
        self._solve([value])
        return self._level(self._spreads[value])

    def control(self, op: Operation) -> Level:
        """The threads that take the same side of a branch, or go round a loop equally often."""
        self._solve(controls(op))
        return self._control(op)

    def _solve(self, values: Sequence[SSAValue]) -> None:
        """Find what is not yet known of the values and of all that they depend on."""
        new = sources(values, known=self._spreads, tiles=False)
        self._wanted, self._to_visit, self._changed = {*new}, {}, bool(new)
        for value in new:
            op = value.owner if isinstance(value.owner, Operation) else value.owner.parent_op()
            if op is not None and not op.operands and not op.regions:
                self._spreads[value] = self._result(op)
            elif op is not None and op is not self._kernel:
                self._want(op)
        # The visit starts at the innermost block that holds them all, since the top may be far away.
        levels: dict[int, set[Block]] = {}
        for block in self._to_visit:
            levels.setdefault(self._depth(block), set()).add(block)
        depth = max(levels, default=0)
        while len(blocks := levels.pop(depth, set())) > 1 or levels:
            depth -= 1
            holders = filter(None, (block.parent_op() for block in blocks))
            levels.setdefault(depth, set()).update(map(self._want, holders))
        while self._changed and blocks:
            self._changed = False
            self._visit(*blocks)

    def _want(self, op: Operation) -> Block:
        assert op.parent is not None
        if op not in self._wanted:
            self._wanted.add(op)
            self._to_visit.setdefault(op.parent, []).append(op)
        return op.parent

    def _depth(self, block: Block) -> int:
        if block not in self._depths:
            outer = block.parent_block()
            self._depths[block] = self._depth(outer) + 1 if outer else 0
        return self._depths[block]

    def _level(self, spread: _Spread) -> Level:
        return max(spread.base, self._table_level(spread.table)) if spread.table.ndim else spread.base

    def _table_level(self, table: Table) -> Level:
        if not table.ndim:
            return Level.GRID
        bits = table.view(f"u{table.itemsize}")
        if len(bits) > 1 and bits[0] != bits[1]:
            return Level.THREAD
        if (bits == bits[0]).all():
            return Level.GRID
        leaders = np.repeat(bits[:: self._warp_size], self._warp_size)[: len(bits)]
        return Level.WARP if (bits == leaders).all() else Level.THREAD

    def _plain(self, *spreads: _Spread, least: Level = Level.GRID) -> _Spread:
        return _PLAIN[max(least, least, *map(self._level, spreads))]

    # Ops

    def _visit(self, block: Block) -> None:
        ops = self._to_visit.get(block, [])
        if not all(map(self._places.__contains__, ops)):
            self._places |= {op: place for place, op in enumerate(block.ops)}
        for op in sorted(ops, key=self._places.__getitem__):
            if isinstance(op, kir.IfOp):
                self._branch(op)
            elif isinstance(op, kir.LoopOp):
                self._loop(op)
            elif isinstance(op, tile.MapOp):
                self._spreads |= dict.fromkeys(op.body.args, _PLAIN[Level.THREAD])
                self._visit(op.body)
            else:
                self._spreads |= dict.fromkeys(op.results, self._result(op))

    def _result(self, op: Operation) -> _Spread:
        spreads = self._spreads
        if isinstance(op, kir.ScalarOp):
            return self._scalar(op.row.name, [spreads[operand] for operand in op.operands], op)
        if isinstance(op, kir.ConstOp):
            return _Spread(Level.GRID, 0, np.asarray(op.number.data, dtype_of(op.result).scalar_type))
        if isinstance(op, kir.HostOp | kir.AssumedOp):
            return _Spread(Level.GRID, self._multiples.get(op.expr, 1))
        if isinstance(op, kir.IndexOp) and op.level == "thread" and self._block:
            threads = np.arange(math.prod(self._block)) // math.prod(self._block[: op.axis]) % self._block[op.axis]
            return _Spread(Level.GRID, 0, threads.astype(dtype_of(op.result).scalar_type))
        if isinstance(op, kir.IndexOp) and op.level == "block":
            return _PLAIN[Level.BLOCK]
        if isinstance(op, kir.LoadOp):
            return self._plain(*(spreads[operand] for operand in op.operands[1:]), least=self._memory(op))
        if isinstance(op, kir.WarpOp):
            return _PLAIN[self._warp(op.kind, *(self._level(spreads[operand]) for operand in op.operands))]
        if isinstance(op, tile.ItemOp):
            return _PLAIN[Level.BLOCK]
        if isinstance(op, kir.PackOp | kir.ExtractOp | kir.MaskBitsOp | kir.LanesOp | kir.PickOp | kir.RepackOp):
            return self._plain(*(spreads[operand] for operand in op.operands))
        return _PLAIN[Level.THREAD]

    def _memory(self, load: kir.LoadOp) -> Level:
        base, space = load.base, load.memory.space
        if base not in self._memories:
            writes = [use.operation for use in base.uses if getattr(use.operation, "writes", False)]
            waived = any(isinstance(op, kir.MemoryOp) and op.mode.unsafe for op in writes)
            level = Level.BLOCK if space == "shared" else Level.GRID
            self._memories[base] = Level.THREAD if waived or space == "local" else level
        return Level.THREAD if load.mode.unsafe and kir.is_written(base) else self._memories[base]

    @staticmethod
    def _warp(kind: str, value: Level, lane: Level = Level.THREAD) -> Level:
        if kind == "cumsum" or (value is Level.THREAD and kind in (*SHUFFLES[1:], "match")):
            return Level.THREAD
        return max(lane, Level.WARP) if value is Level.THREAD and kind == "shuffle" else min(value, Level.WARP)

    def _branch(self, op: kir.IfOp) -> None:
        spreads = self._spreads
        self._visit(op.then)
        self._visit(op.otherwise)
        for result in filter(self._wanted.__contains__, op.results):
            yes, no = (spreads[terminator(arm).operands[result.index]] for arm in (op.then, op.otherwise))
            spreads[result] = self._select(spreads[op.condition], yes, no, result)

    def _loop(self, loop: kir.LoopOp) -> None:
        spreads = self._spreads
        variables = [
            one for one in zip(loop.carried, loop.initial, loop.following, strict=True) if one[0] in self._wanted
        ]
        for carried, initial, _ in variables:
            spreads[carried] = self._join(spreads.get(carried, spreads[initial]), spreads[initial], carried)
        if isinstance(loop, kir.ForOp) and loop.counter in self._wanted:
            spreads[loop.counter] = self._counter(loop)
        self._visit(loop.body)
        for carried, _, following in variables:
            if (joined := self._join(spreads[carried], spreads[following], carried)) is not spreads[carried]:
                spreads[carried], self._changed = joined, True
        leaving = loop.exit.operands[1:] if isinstance(loop, kir.WhileOp) else loop.carried
        for result in filter(self._wanted.__contains__, loop.results):
            last, control = spreads[leaving[result.index]], self._control(loop)
            if dtype_of(result).is_integer and last.multiple:
                spreads[result] = _Spread(max(last.base, control), last.multiple, last.table)
            else:
                spreads[result] = self._plain(last, least=control)

    def _counter(self, loop: kir.ForOp) -> _Spread:
        start, _, step = (self._spreads[bound] for bound in loop.bounds)
        return _sum(start, _Spread(self._level(step), self._divisor(step) or 1), 1)

    def _control(self, op: Operation) -> Level:
        tests = [self._spreads[value] for value in controls(op)]
        if not isinstance(op, kir.ForOp):
            return self._level(tests[0])
        (_, stop, step, *alive), counter = tests, self._counter(op)
        orders = [(counter, stop)] if (step.constant or 0) > 0 else [(counter, stop), (stop, counter)]
        ends = (self._less(a, b, dtype_of(op.counter).bits) for a, b in orders)
        return max(self._level(step), *ends, *map(self._level, alive))

    def _join(self, a: _Spread, b: _Spread, like: SSAValue) -> _Spread:
        """What holds of a value that is one or the other for all the threads alike; `a` itself if that will do."""
        gaps = np.atleast_1d(b.offsets - a.offsets) if dtype_of(like).is_integer else None
        if gaps is None or (gaps != gaps[0]).any():
            joined = self._plain(a, b)
        else:
            joined = _Spread(max(a.base, b.base), _power_dividing(a.multiple, b.multiple, int(gaps[0])), a.table)
        return a if (joined.base, joined.multiple) == (a.base, a.multiple) and joined.table is a.table else joined

    # Arithmetic

    def _select(self, condition: _Spread, yes: _Spread, no: _Spread, result: SSAValue) -> _Spread:
        if not (condition.multiple or yes.multiple or no.multiple):
            return _Spread(Level.GRID, 0, np.where(condition.table, yes.table, no.table))
        either = self._join(yes, no, result)
        if not either.multiple:
            return either
        return _Spread(max(either.base, self._level(condition)), either.multiple, either.table)

    def _divisor(self, spread: _Spread) -> int:
        """A power of two that divides the whole value."""
        return _power_dividing(spread.multiple, int(np.gcd.reduce(spread.offsets, axis=None)))

    def _rounded(self, spread: _Spread, unit: int) -> Level:
        """The threads that agree on `value // unit`, for a power of two that divides the shared part."""
        return max(spread.base, self._table_level(spread.offsets // unit))

    def _less(self, a: _Spread, b: _Spread, bits: int) -> Level:
        unit = _power_dividing(a.multiple, b.multiple, 1 << bits - 1)
        return max(self._rounded(side, unit) for side in (a, b, _sum(a, b, -1)))

    def _scalar(self, name: str, operands: list[_Spread], op: kir.ScalarOp) -> _Spread:
        source, dtype = dtype_of(op.operands[-1]), dtype_of(op.result)
        if not any(operand.multiple for operand in operands):
            tables = [operand.table for operand in operands]
            if source.is_float and op.row.name not in _EXACT_ON_FLOATS:
                # A device's rounding may differ from NumPy's.
                return self._plain(*operands)
            return _Spread(Level.GRID, 0, op.row.evaluate(tables, list(map(dtype_of, op.operands)), dtype))
        if name == "select":
            return self._select(*operands, op.result)  # type: ignore[call-arg, arg-type]
        if not source.is_integer or any(operand.base is Level.THREAD for operand in operands):
            return self._plain(*operands)
        a, b = operands[0], operands[-1]
        number, unit = b.constant, _power_dividing(a.multiple, 1 << source.bits - 1)
        if name in ("left_shift", "right_shift") and number is not None and 0 <= number < min(source.bits - 1, 31):
            name, number = "mul" if name == "left_shift" else "floordiv", 1 << number
        match name:
            case "add" | "sub":
                return _sum(a, b, 1 if name == "add" else -1)
            case "lt" | "le":
                return _PLAIN[self._less(*((a, b) if name == "lt" else (b, a)), source.bits)]
            case "cast" if dtype.is_integer:
                return _Spread(self._rounded(a, unit), unit, a.offsets) if dtype.bits > source.bits else a
            case "mul" if number is not None:
                return _Spread(
                    a.base, _power_dividing(a.multiple * number) or 1, a.offsets * np.int64(I64.wrap(number))
                )
            case "mul":
                return _Spread(self._plain(a, b).base, _power_dividing(self._divisor(a) * self._divisor(b)) or 1)
            case "floordiv" if number:
                return _PLAIN[self._rounded(a, _power_dividing(unit, number))] if number > 0 else self._plain(a)
            case "mod" | "and" if number and 0 < (size := number + (name == "and")) <= unit and unit % size == 0:
                return _Spread(Level.GRID, 0, (a.offsets % size).astype(dtype.scalar_type))
            case "and" if number:
                return _Spread(self._rounded(a, _power_dividing(unit, number)), _power_dividing(number))
        return self._plain(*operands)


_EXACT_ON_FLOATS = {"select", "cast", "bitcast", "eq", "ne", "lt", "le"}


def _sum(a: _Spread, b: _Spread, sign: int) -> _Spread:
    with np.errstate(over="ignore"):
        table = np.asarray(a.offsets + sign * b.offsets)
    return _Spread(max(a.base, b.base), _power_dividing(a.multiple, b.multiple), table)


def _promised_multiples(kernel: kir.KernelOp) -> dict[Expr, int]:
    """From the contract's `n % 32 == 0`."""
    multiples = {}
    for clause in clauses_of(kernel):
        match clause:
            case Expr("eq", (Expr("mod", (leaf, Expr("const", (int(number),)))), Expr("const", (0,)))) if number > 0:
                multiples[leaf] = _power_dividing(number)
    return multiples

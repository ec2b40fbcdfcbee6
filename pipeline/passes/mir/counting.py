"""Turn each `kir.while` that counts up to a limit into a `kir.for`, of which the analyses know more.

Needs simplified kir. The loop must test nothing else, and do nothing before its test. Unsigned bounds that may be
2**31 or more are counted in 64 bits.

    while (%i = %a) { condition (lt %i, %n); B; yield (add %i, 1) }   ->   for %i = %a to %n step 1 { B }
"""

import itertools
from dataclasses import dataclass

from xdsl.ir import Block, Operation, SSAValue

from ...core.dtypes import I32, I64, U32, DType
from ...dialects import kir
from ...dialects.kir import Builder, constant_of, defined_by, dtype_of
from ...dialects.kir.fold import negated
from ..analysis.ranges import Ranges
from ..base import KernelPass, find
from ..prune import prune


@dataclass(frozen=True)
class CountLoops(KernelPass):
    name = "count-loops"

    def run(self, kernel: kir.KernelOp) -> None:
        for loop in find(kernel, kir.WhileOp):
            if (count := _count(loop)) and (dtype := _counter_type(loop, count, Ranges(kernel))):
                _rebuild(loop, count, dtype)
        prune(kernel)


@dataclass(frozen=True)
class _Count:
    place: int
    """That of the counter among the carried values."""
    stop: SSAValue
    step: int
    row: str
    is_unsigned: bool


def _before_test(loop: kir.WhileOp) -> list[Operation]:
    return list(itertools.takewhile(lambda op: op is not loop.exit, loop.body.ops))


def _uncast(value: SSAValue) -> SSAValue:
    cast = defined_by(value, "cast")
    return cast.operands[0] if cast and dtype_of(cast.operands[0]) is I32 and dtype_of(value) is U32 else value


def _is_outside(loop: kir.WhileOp, value: SSAValue) -> bool:
    """Whether it is computed before the loop, or could be."""
    owner = value.owner
    if not loop.is_ancestor(owner):
        return True
    return isinstance(owner, kir.ValueOp) and all(_is_outside(loop, operand) for operand in owner.operands)


def _count(loop: kir.WhileOp) -> _Count | None:
    stay = loop.exit.operands[0]
    test, is_negated = defined_by(negated(stay) or stay, "lt", "le", "within", "eq", "ne"), bool(negated(stay))
    if not test or not all(isinstance(op, kir.ValueOp) for op in _before_test(loop)):
        return None
    row, sides = test.row.name, list(map(_uncast, test.operands))
    if is_negated:
        row, sides = {"le": "lt", "eq": "ne"}.get(row, ""), sides[::-1]
    if row == "ne" and sides[0] not in loop.carried:
        sides.reverse()
    counter, stop = sides
    if row not in ("lt", "within", "ne") or counter not in loop.carried or dtype_of(counter) is not I32:
        return None
    place = list(loop.carried).index(counter)
    following = defined_by(loop.following[place], "add")
    step = constant_of(following.operands[1]) if following and following.operands[0] is counter else None
    if not step or step < 0 or not _is_outside(loop, stop):
        return None
    return _Count(place, stop, int(step), row, row == "within" or dtype_of(test.operands[0]) is U32)


def _counter_type(loop: kir.WhileOp, count: _Count, ranges: Ranges) -> DType | None:
    """One in which counting as `range` does is the same as the loop's own arithmetic, which wraps."""
    start, facts = loop.initial[count.place], ranges.at(loop)
    if count.row == "ne":
        is_ahead = facts.prove(ranges.exact(count.stop, facts) - ranges.exact(start, facts))
        return I32 if count.step == 1 and is_ahead else None
    least = 0 if count.is_unsigned else I32.min
    if ranges.within(start, (least, I32.max), loop) and ranges.within(count.stop, (least, I32.max), loop):
        # Past 2**31, an unsigned counter has not yet wrapped.
        has_room = count.is_unsigned or ranges.within(count.stop, (least, I32.max - count.step + 1), loop)
        return I32 if has_room else None
    return I64 if count.is_unsigned and count.step == 1 else None


def _hoisted(loop: kir.WhileOp, value: SSAValue) -> SSAValue:
    if not isinstance(op := value.owner, Operation) or not loop.is_ancestor(op):
        return value
    return Builder.before(loop).insert(op.clone({old: _hoisted(loop, old) for old in op.operands})).results[0]


def _rebuild(loop: kir.WhileOp, count: _Count, dtype: DType) -> None:
    """The old counter is still carried, for the loop's results. Inside, the new one stands for it."""
    b, body, head, (_, *leaving) = Builder.before(loop), loop.body, _before_test(loop), loop.exit.operands
    ends = loop.initial[count.place], _hoisted(loop, count.stop)
    bounds = [b.cast(b.cast(end, U32), I64) if dtype is I64 else b.cast(end, I32) for end in ends] + [b.const(count.step, dtype)]
    made = b.create(kir.ForOp, [*bounds, *loop.initial], loop.operand_types, blocks=[Block()])
    known: dict[SSAValue, SSAValue] = dict(zip(body.args, made.results, strict=True))
    for op in head:
        known[op.results[0]] = b.insert(op.clone(known)).results[0]
    kir.replace(loop.exit)
    old, counter = body.args[count.place], body.insert_arg(kir.value_type(dtype), 0)
    old.replace_all_uses_with(Builder.at_start(body, loop.location).cast(counter, I32))
    made.detach_region(0)
    made.add_region(loop.detach_region(0))
    kir.replace(loop, [known.get(value, value) for value in leaving])

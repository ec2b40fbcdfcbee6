"""Turn each `kir.while` that counts an i32 to a limit into a `kir.for`, of which the analyses know more.

Needs simplified kir. The loop must test nothing else. LLVM computes an iterator's next state before the test, as a
choice on it, so that is first computed again after the test, where the choice is made.

    while (%i = %a) { condition (lt %i, %n); B; yield (add %i, 1) }   ->   for %i = %a to %n step 1 { B }
"""

import itertools
from dataclasses import dataclass

from xdsl.ir import Block, Operation, SSAValue

from ...core.dtypes import BOOL, I32, I64, U32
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
            _settle(loop)
            _test_first(loop, Ranges(kernel))
            if count := _count(loop):
                _rebuild(loop, count, Ranges(kernel))
        prune(kernel)


@dataclass(frozen=True)
class _Count:
    place: int
    """That of the counter among the carried values."""
    stop: SSAValue
    step: int
    row: str
    """The loop goes on while the counter is `lt` the stop, `ult` it, or `ne` it."""


def _before_test(loop: kir.WhileOp) -> list[Operation]:
    return list(itertools.takewhile(lambda op: op is not loop.exit, loop.body.ops))


def _settle(loop: kir.WhileOp) -> None:
    head, stay, end = _before_test(loop), loop.exit.operands[0], loop.exit.next_op
    assert end is not None
    b = Builder.before(end)
    known = {stay: b.const(True, BOOL)} | ({test: b.const(False, BOOL)} if (test := negated(stay)) else {})
    for op in head:
        if isinstance(op, kir.ScalarOp) and op.result not in known and any(value in known for value in op.operands):
            operands = (known.get(value, value) for value in op.operands)
            known[op.result] = b.scalar(op.row.name, *operands, to=dtype_of(op.result))
    while end is not None:
        for op in end.walk():
            op.operands = [known.get(value, value) for value in op.operands]
        end = end.next_op


def _test_of(stay: SSAValue) -> tuple[str, list[SSAValue]]:
    test = defined_by(negated(stay) or stay, "lt", "le", "within", "eq", "ne")
    if not test or dtype_of(test.operands[0]) not in (I32, U32):
        return "", []
    row, sides = test.row.name, list(map(_uncast, test.operands))
    if negated(stay):
        row, sides = {"le": "lt", "eq": "ne"}.get(row, ""), sides[::-1]
    is_unsigned = row == "within" or (row == "lt" and dtype_of(test.operands[0]) is U32)
    return "ult" if is_unsigned else row, sides


def _uncast(value: SSAValue) -> SSAValue:
    cast = defined_by(value, "cast")
    return cast.operands[0] if cast and dtype_of(cast.operands[0]) is I32 and dtype_of(value) is U32 else value


def _is_outside(loop: kir.WhileOp, value: SSAValue) -> bool:
    """Whether it is computed before the loop, or could be."""
    owner = value.owner
    if not loop.is_ancestor(owner):
        return True
    return isinstance(owner, kir.ValueOp) and all(_is_outside(loop, operand) for operand in owner.operands)


def _hoisted(loop: kir.WhileOp, value: SSAValue) -> SSAValue:
    if not isinstance(op := value.owner, Operation) or not loop.is_ancestor(op):
        return value
    return Builder.before(loop).insert(op.clone({old: _hoisted(loop, old) for old in op.operands})).results[0]


def _test_first(loop: kir.WhileOp, ranges: Ranges) -> None:
    """A `fold` over a slice tests at the end of each round, under a branch that has tested before the first."""
    (row, sides), following, leaving = _test_of(loop.exit.operands[0]), list(loop.following), loop.exit.operands[1:]
    if row != "ne" or not all(value in following for value in leaving):
        return
    moved, stop = sides if sides[0] in following else sides[::-1]
    head = _before_test(loop)
    tail = list(loop.body.ops)[len(head) + 1 : -1]
    if moved not in following or any(op.results[0].first_use if isinstance(op, kir.ConstOp) else True for op in tail):
        return
    place = following.index(moved)
    gap = ranges.modular(stop) - ranges.modular(loop.initial[place])
    tests = (
        (defined_by(key, "eq", "ne"), truth)
        for key, truth in ranges.at(loop).truths.items()
        if isinstance(key, SSAValue)
    )
    unequal = [test.operands for test, truth in tests if test and truth == (test.row.name == "ne")]
    gaps = [ranges.modular(x) - ranges.modular(y) for x, y in unequal if dtype_of(x) is I32]
    if _is_outside(loop, stop) and (gap in gaps or -gap in gaps or I32.wrap(gap.constant or 0)):
        stop, b = _hoisted(loop, stop), Builder.at_start(loop.body, loop.exit.location)
        results = [loop.carried[following.index(value)] for value in leaving]
        kir.replace(loop.exit)
        b.condition(b.scalar("ne", loop.carried[place], stop), results)


def _count(loop: kir.WhileOp) -> _Count | None:
    row, sides = _test_of(loop.exit.operands[0])
    if row not in ("lt", "ult", "ne") or not all(isinstance(op, kir.ValueOp) for op in _before_test(loop)):
        return None
    counter, stop = sides[::-1] if row == "ne" and sides[0] not in loop.carried else sides
    if counter not in loop.carried or dtype_of(counter) is not I32 or not _is_outside(loop, stop):
        return None
    place = list[SSAValue](loop.carried).index(counter)
    following = defined_by(loop.following[place], "add", "sub")
    if not following or following.operands[0] is not counter:
        return None
    step = int(constant_of(following.operands[1]) or 0) * (1 if following.row.name == "add" else -1)
    return _Count(place, stop, step, row) if (abs(step) == 1 if row == "ne" else 0 < step <= I32.max) else None


def _rebuild(loop: kir.WhileOp, count: _Count, ranges: Ranges) -> None:
    """The old counter is still carried, for the loop's results. Inside, the new one stands for it."""
    b, body, first = Builder.before(loop), loop.body, loop.initial[count.place]
    start, stop, step, least = first, b.cast(_hoisted(loop, count.stop), I32), count.step, I32.min * (count.row == "lt")
    if count.row == "ne":
        start, stop, step = b.const(0, I32), b.scalar("sub", *((stop, first) if step > 0 else (first, stop))), 1

    def fit(low: int, high: int) -> bool:
        return all(ranges.within(end, (low, high), loop) for end in (start, stop))

    bias = 0
    if (count.row == "lt" and step == 1) or fit(least, I32.max - (step - 1) * (count.row == "lt")):
        bounds = [start, stop]
    elif step != 1:
        # The loop's own counter may wrap, and a range's never does.
        return
    elif fit(0, U32.max):
        bias, bounds = I32.min, [b.scalar("add", end, I32.min) for end in (start, stop)]
    else:
        bounds = [b.cast(b.cast(end, U32), I64) for end in (start, stop)]
    bounds.append(b.const(step, dtype_of(bounds[0])))
    made = b.create(kir.ForOp, [*bounds, *loop.initial], loop.operand_types, blocks=[Block()])
    known: dict[SSAValue, SSAValue] = dict(zip(body.args, made.results, strict=True))
    for op in _before_test(loop):
        known[op.results[0]] = b.insert(op.clone(known)).results[0]
    results = [known.get(value, value) for value in loop.exit.operands[1:]]
    kir.replace(loop.exit)
    old, inside = body.args[count.place], Builder.at_start(body, loop.location)
    counter = inside.scalar("sub", inside.cast(body.insert_arg(bounds[0].type, 0), I32), bias)
    if count.row == "ne":
        counter = inside.scalar("add" if count.step > 0 else "sub", first, counter)
    old.replace_all_uses_with(counter)
    made.detach_region(0)
    made.add_region(loop.detach_region(0))
    kir.replace(loop, results)

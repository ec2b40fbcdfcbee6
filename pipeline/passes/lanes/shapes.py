"""How each value changes from one lane to the next: not at all, by a constant step, or in no known way."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from xdsl.ir import Block, Operation, SSAValue

from ...dialects import kir
from ...dialects.kir import constant_of, dtype_of

_MOST = 1 << 10
"""No rule needs to know of a larger power of two."""


@dataclass(frozen=True)
class Shape:
    """Active lane `l` holds `first + l * step`, in the wrapping arithmetic of the value's type."""

    step: int | None
    multiple: int = 1
    """A power of two that divides `first`."""
    sure: bool = True
    """Otherwise the step is only the usual one, as that of a clamped index is, and is worth testing at run time."""

    @property
    def regular(self) -> bool:
        """One scalar, `first`, stands for all lanes."""
        return self.sure and self.step is not None

    @property
    def uniform(self) -> bool:
        return self.sure and self.step == 0


UNIFORM, VARYING = Shape(0), Shape(None, sure=False)


def usually(step: int | None) -> Shape:
    return Shape(step, sure=False)


def power_in(number: int) -> int:
    return min(number & -number, _MOST) or _MOST


def join(a: Shape, b: Shape) -> Shape:
    """The shape of a value that is either of two, in all lanes at once."""
    if a.step == b.step and a.sure and b.sure:
        return Shape(a.step, min(a.multiple, b.multiple))
    if a.step is None or b.step is None or (a.step and b.step and a.step != b.step):
        return VARYING
    return usually(a.step or b.step)


def blend(a: Shape, b: Shape) -> Shape:
    """The shape of a value that is either of two, lane by lane."""
    return usually(join(a, b).step)


class Shapes:
    def __init__(
        self,
        ops: Iterable[Operation],
        lanes: int,
        index: Callable[[kir.IndexOp], Shape],
        strides: Mapping[str, int] | None = None,
    ) -> None:
        """`strides` has, for some tensors, a power of two that divides the strides which the host supplies."""
        self.lanes, self.index, self.strides = lanes, index, strides or {}
        self.found: dict[SSAValue, Shape] = {}
        if lanes > 1:
            self.visit_all(ops)

    def __getitem__(self, value: SSAValue) -> Shape:
        if (shape := self.found.get(value)) is not None:
            return shape
        op = value.owner
        if isinstance(op, kir.ConstOp) and isinstance(op.number.data, int):
            return Shape(0, power_in(op.number.data))
        if isinstance(op, kir.HostOp) and op.expr.op == "stride":
            return Shape(0, self.strides.get(op.expr.args[0], 1))
        return UNIFORM

    def visit_all(self, ops: Iterable[Operation]) -> None:
        for op in ops:
            self.visit(op)

    def visit(self, op: Operation) -> None:
        if isinstance(op, kir.ScalarOp):
            self.set(op.results, [self.scalar(op)])
        elif isinstance(op, kir.IndexOp):
            self.set(op.results, [self.index(op)])
        elif isinstance(op, kir.IfOp):
            meet = join if self[op.condition].uniform else blend
            self.set(op.results, list(map(meet, self.yielded(op.then), self.yielded(op.otherwise))))
        elif isinstance(op, kir.WhileOp):
            self.loop(op)
        elif isinstance(op, kir.AccessOp) and not op.writes:
            same = op.memory.space != "local" and all(self[value].uniform for value in op.operands[1:])
            self.set(op.results, [UNIFORM if same else VARYING])
        elif isinstance(op, kir.WarpOp):
            same = op.kind in ("ballot", "any", "all", "sum", "min", "max")
            same |= op.kind == "shuffle" and self[op.operands[1]].uniform
            self.set(op.results, [UNIFORM if same else VARYING])
        elif isinstance(op, kir.AtomicOp | kir.CallOp):
            self.set(op.results, [VARYING] * len(op.results))

    def set(self, values: Sequence[SSAValue], shapes: Sequence[Shape]) -> None:
        for value, shape in zip(values, shapes, strict=True):
            # Only offsets gain from a step, and they are never narrower than this.
            steps = shape.uniform or ((dtype := dtype_of(value)).is_integer and dtype.bits >= 32)
            self.found[value] = shape if steps else VARYING

    def yielded(self, block: Block) -> list[Shape]:
        self.visit_all(block.ops)
        return [self[value] for value in kir.terminator(block).operands]

    def loop(self, op: kir.WhileOp) -> None:
        """Lanes that have left hold anything, so a counter stays uniform in a loop that lanes leave one by one."""
        pairs = zip(op.carried, op.initial, strict=True)
        following = [join(self.found.get(carried, self[first]), self[first]) for carried, first in pairs]
        shapes = None
        while following != shapes:
            self.set(op.carried, shapes := following)
            following = list(map(join, shapes, self.yielded(op.body)))
        stay, *results = (self[value] for value in op.exit.operands)
        self.set(op.results, results if stay.uniform else [VARYING] * len(results))

    def scalar(self, op: kir.ScalarOp) -> Shape:
        name, shapes = op.row.name, [self[value] for value in op.operands]
        if name == "select":
            return (join if shapes[0].uniform else blend)(shapes[1], shapes[2])
        if dtype_of(op.operands[0]).is_integer and all(shape.step is not None for shape in shapes) and name in _RULES:
            return _RULES[name](self, op, *shapes)
        return _plain(*shapes)

    def is_run(self, shape: Shape) -> bool:
        """The lanes are an aligned run of integers, so they differ only in their lowest bits."""
        return shape.sure and shape.step == 1 and shape.multiple >= self.lanes


def _plain(*operands: Shape) -> Shape:
    return UNIFORM if all(shape.uniform for shape in operands) else VARYING


def _sum(shapes: Shapes, op: kir.ScalarOp, a: Shape, b: Shape) -> Shape:
    step = (a.step or 0) + (b.step or 0) * (-1 if op.row.name == "sub" else 1)
    return Shape(step, min(a.multiple, b.multiple)) if a.sure and b.sure else usually(step)


def _negation(shapes: Shapes, op: kir.ScalarOp, a: Shape) -> Shape:
    return Shape(-(a.step or 0), a.multiple, a.sure)


def _scaled(a: Shape, factor: int) -> Shape:
    step = (a.step or 0) * factor
    return Shape(step, power_in(a.multiple * factor)) if a.sure else usually(step)


def _product(shapes: Shapes, op: kir.ScalarOp, a: Shape, b: Shape) -> Shape:
    for shape, factor in ((a, op.operands[1]), (b, op.operands[0])):
        if (number := constant_of(factor)) is not None:
            return _scaled(shape, int(number))
    if a.step or b.step:
        return VARYING
    return Shape(0, power_in(a.multiple * b.multiple)) if a.sure and b.sure else usually(0)


def _shift_count(op: kir.ScalarOp) -> int | None:
    count = constant_of(op.operands[1])
    return int(count) if count is not None and 0 <= count < dtype_of(op.result).bits else None


def _left_shift(shapes: Shapes, op: kir.ScalarOp, a: Shape, b: Shape) -> Shape:
    return _plain(a, b) if (count := _shift_count(op)) is None else _scaled(a, 1 << count)


def _cast(shapes: Shapes, op: kir.ScalarOp, a: Shape) -> Shape:
    if not dtype_of(op.result).is_integer:
        return _plain(a)
    keeps = dtype_of(op.result).bits <= dtype_of(op.operands[0]).bits or a.uniform or shapes.is_run(a)
    return a if keeps else usually(a.step)


def _division(shapes: Shapes, op: kir.ScalarOp, a: Shape, b: Shape) -> Shape:
    """Splitting an index into a row, which seldom changes, and a column, which steps as the index does."""
    name, divisor = op.row.name, constant_of(op.operands[1])
    if a.uniform or b.step:
        return _plain(a, b)
    if name in ("shr", "right_shift"):
        divisor = None if (count := _shift_count(op)) is None else 1 << count
    elif name == "and":
        if divisor is None or divisor <= 0 or int(divisor) & int(divisor + 1):
            return VARYING
        divisor += 1
    is_column = name in ("mod", "rem", "and")
    floors = name not in ("quot", "rem") or not dtype_of(op.result).is_signed
    if divisor is not None and divisor < shapes.lanes:
        return VARYING
    if divisor is not None and divisor % shapes.lanes == 0 and floors and shapes.is_run(a):
        return Shape(1, shapes.lanes) if is_column else UNIFORM
    return usually(a.step if is_column else 0)


def _clamp(shapes: Shapes, op: kir.ScalarOp, a: Shape, b: Shape) -> Shape:
    return UNIFORM if a.uniform and b.uniform else blend(a, b)


def _magnitude(shapes: Shapes, op: kir.ScalarOp, a: Shape) -> Shape:
    return a if a.uniform else usually(a.step)


def _order(shapes: Shapes, op: kir.ScalarOp, a: Shape, b: Shape) -> Shape:
    run, bound = (b, a) if op.row.name == "le" else (a, b)
    return UNIFORM if shapes.is_run(run) and bound.uniform and bound.multiple >= shapes.lanes else _plain(a, b)


_RULES: dict[str, Callable[..., Shape]] = {
    **{"neg": _negation, "mul": _product, "cast": _cast, "bitcast": _cast, "abs": _magnitude},
    **dict.fromkeys(("add", "sub"), _sum),
    **dict.fromkeys(("shl", "left_shift"), _left_shift),
    **dict.fromkeys(("floordiv", "quot", "shr", "right_shift", "mod", "rem", "and"), _division),
    **dict.fromkeys(("min", "max"), _clamp),
    **dict.fromkeys(("lt", "le", "within"), _order),
}
"""For integer operands that each have a step."""

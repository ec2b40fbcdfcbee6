"""Views of tensors, and the checked accesses through them."""

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.ir import SSAValue

from ...core import dtypes
from ...core.errors import CompileError
from ...dialects import kir
from .arithmetic import add, apply_row, both, calculate, extreme, multiply, select, subtract
from .comparisons import compare
from .numbers import Numbers
from .stage import Stage
from .values import (
    BOOL,
    INT,
    Axis,
    FromEnd,
    Scalar,
    Symbolic,
    Value,
    View,
    describe,
    held,
    is_constant,
    number_type,
    typed,
)


@dataclass(frozen=True, eq=False)
class Slice(Symbolic):
    noun, python_type = "a slice", slice

    start: Value
    stop: Value
    step: Value


def name_of(view: View) -> str:
    name = view.root.name or f"a {view.root.space} array"
    return name if view.is_whole else f"a view of {name}"


def _listed(values: Sequence[Value], opening: str, closing: str) -> list[Value]:
    return [opening, *[piece for value in values for piece in (", ", value)][1:], closing]


def one_for_each_axis(rank: int, index: Value, name: str) -> list[Value]:
    entries = list(index) if isinstance(index, tuple) else [index]
    spare = rank - sum(entry is not None and entry is not ... for entry in entries)
    gaps = [place for place, entry in enumerate(entries) if entry is ...] or [len(entries)]
    if spare < 0 or len(gaps) > 1:
        count = "1 axis" if rank == 1 else f"{rank} axes"
        problem = f"{name} has {count}, which this index of {len(entries)} does not fit"
        raise CompileError(problem, remedy="Give at most one index for each axis.")
    entries[gaps[0] : gaps[0] + 1] = [Slice(None, None, None)] * spare
    return entries


def select_view(s: Stage, view: View, index: Value, in_bounds: bool = False) -> View:
    """`view[index]`, with no axes if that is an element. `in_bounds` is for indexes that the front end chose."""
    n, checked = s.n, s.context.check_bounds and not in_bounds
    origin, axes = list(view.origin), []
    shown: list[list[Value]] = []
    inside: Value = True
    remaining = iter(zip(view.axes, view.shape, strict=True))
    for entry in one_for_each_axis(len(view.axes), index, name_of(view)):
        if entry is None:
            axes.append(Axis(None, 1, 1))
            continue
        axis, length = next(remaining)
        if isinstance(entry, Slice):
            if entry.start is None and entry.stop is None and entry.step is None:
                axes.append(axis)
                shown.append([":"])
                continue
            first, step, count, fine = slice_of(n, entry, length)
            axes.append(Axis(axis.along, multiply(n, axis.step, step), count))
            ends = [end.offset if isinstance(end, FromEnd) else end for end in (entry.start, entry.stop)]
            shown.append(["" if ends[0] is None else ends[0], ":", "" if ends[1] is None else ends[1]])
        else:
            if number_type(entry) == BOOL:
                raise CompileError("NumPy takes a bool index as a mask", remedy="Convert it with int().")
            first = add(n, length, entry.offset) if isinstance(entry, FromEnd) else n.index(entry)
            fine = within(n, first, length) if checked else True
            shown.append([entry.offset if isinstance(entry, FromEnd) else entry])
        inside = both(n, inside, fine) if checked else True
        if axis.along is not None:
            origin[axis.along] = add(n, origin[axis.along], multiply(n, first, axis.step))
    if inside is not True:
        require_inside(n, view, inside, shown)
    return View(view.root, tuple(origin), tuple(axes), both(n, view.valid, inside))


def require_inside(n: Numbers, view: View, inside: Value, shown: Sequence[Sequence[Value]]) -> None:
    place = [piece for pieces in shown for piece in (", ", *pieces)][1:]
    shape = _listed(view.shape, "(", ",)" if len(view.axes) == 1 else ")")
    n.require("BoundsError", inside, "index [", *place, f"] is out of bounds for {name_of(view)}, of shape ", *shape)


def within(n: Numbers, index: Value, length: Value) -> Value:
    if not isinstance(index, Scalar) and not 0 <= index <= dtypes.I64.max:
        return False
    return apply_row(n, "within", [index, length], INT)


def slice_of(n: Numbers, entry: Slice, length: Value) -> tuple[Value, Value, Value, Value]:
    """The first index, the step, the count, and whether the bounds are allowed."""
    step = 1 if entry.step is None else n.index(entry.step, "a slice's step")
    allowed = compare(n, "ne", step, 0)
    n.require("ValueError", allowed, "a slice's step cannot be zero")
    backwards = compare(n, "lt", step, 0)
    low, high = choose(n, backwards, -1, 0), subtract(n, length, backwards)
    ends = []
    for end, default in ((entry.start, (high, low)), (entry.stop, (low, high))):
        if end is None:
            ends.append(choose(n, backwards, *default))
        elif isinstance(end, FromEnd):
            ends.append(extreme(n, "max", add(n, length, end.offset), low))
        else:
            bound = n.index(end, "a slice's bound")
            allowed = both(n, allowed, compare(n, "le", 0, bound))
            ends.append(extreme(n, "min", bound if isinstance(bound, Scalar) else min(bound, dtypes.I64.max), high))
    return ends[0], step, count_of(n, ends[0], ends[1], step), allowed


def choose(n: Numbers, condition: Value, yes: Value, no: Value) -> Value:
    return select(n, condition, yes, no) if isinstance(condition, Scalar) else yes if condition else no


def count_of(n: Numbers, start: Value, stop: Value, step: Value) -> Value:
    """`len(range(start, stop, step))`, for ends that are less than 2**63 apart."""
    backwards = compare(n, "lt", step, 0)
    low, high = choose(n, backwards, stop, start), choose(n, backwards, start, stop)
    span, stride = subtract(n, high, low), calculate(n, "abs", step)
    if isinstance(stride, Scalar) or stride != 1:
        span = add(n, calculate(n, "floordiv", subtract(n, span, 1), stride), 1)
    return extreme(n, "max", span, 0)


def address(s: Stage, element: View) -> tuple[SSAValue, list[SSAValue], SSAValue]:
    """The base, the indices and the mask."""
    return element.root.base, [s.n.raw(index) for index in element.origin], s.n.raw(element.valid, dtypes.BOOL)


def load(s: Stage, element: View) -> Value:
    root = element.root
    if root.table is not None and element.valid is True and is_constant(element.origin):
        found = root.table[element.origin]
        return bool(found) if root.dtype is dtypes.BOOL else found
    base, indices, mask = address(s, element)
    modes = [kir.Mode(imag=imag, unsafe=s.context.unsafe) for imag in (False, True)[: 1 + root.dtype.is_complex]]
    return held([s.b.load(base, indices, mask, mode) for mode in modes], typed(root.dtype))


def is_element(value: Value) -> bool:
    return isinstance(value, View) and not value.axes


def as_number(s: Stage, value: Value) -> Value:
    """A 0-D tensor's element, as it is at this moment. Anything else is itself."""
    return load(s, value) if is_element(value) else value


def require_writable(view: View) -> None:
    if view.root.space == "constant":
        raise CompileError(f"{view.root.name} is a constant table", remedy="Pass an array to write as an argument.")
    if view.root.read_only:
        raise CompileError(f"{view.root.name} is annotated ReadOnly", remedy="Write elsewhere, or drop the annotation.")


def store(s: Stage, element: View, value: Value) -> None:
    require_writable(element)
    value = s.n.single(value, "an element cannot hold {}", "Reduce it, or write it with tile.store.")
    parts = s.n.parts(value, element.root.dtype)
    base, indices, mask = address(s, element)
    for imag, part in zip((False, True), parts, strict=False):
        s.b.store(base, indices, part, mask, kir.Mode(imag=imag, unsafe=s.context.unsafe))


def read(s: Stage, view: View, index: Value, in_bounds: bool = False) -> Value:
    selected = select_view(s, view, index, in_bounds)
    keeps_view = any(entry is ... for entry in (index if isinstance(index, tuple) else [index]))
    return selected if selected.axes or keeps_view else load(s, selected)


def write(s: Stage, target: View, value: Value) -> None:
    """`target[...] = value`, from a number, a tuple for the last axis, or another tensor of no more axes."""
    if isinstance(value, View) and value.root.base is target.root.base:
        raise CompileError("a kernel cannot copy a view to the same tensor", remedy="Write a loop over the elements.")
    rank = len(value.axes) if isinstance(value, View) else _depth(value)
    if rank > len(target.axes):
        raise CompileError(f"{describe(value)} does not fit here", remedy="Store one number in each element.")
    if not target.axes:
        store(s, target, load(s, value) if isinstance(value, View) else value)
        return
    length = target.shape[0]
    if rank == len(target.axes):
        given = value.shape[0] if isinstance(value, View) else len(value)
        fits = compare(s.n, "eq", given, length)
        s.n.require("ValueError", fits, "cannot store ", given, " values along an axis of length ", length)
        target = View(target.root, target.origin, target.axes, both(s.n, target.valid, fits))
        if isinstance(value, tuple):
            for place, item in enumerate(value):
                write(s, select_view(s, target, place, in_bounds=True), item)
            return
        length = extreme(s.n, "min", given, length)

    def write_one(place: Value) -> None:
        part = select_view(s, value, place, in_bounds=True) if rank == len(target.axes) else value
        write(s, select_view(s, target, place, in_bounds=True), part)

    s.flow.loop((), write_one, (0, length, 1))


def _depth(value: Value) -> int:
    return 1 + max(map(_depth, value), default=0) if isinstance(value, tuple) else 0

"""Where a variable has a value for each path that meets. It gets slots only when it is read."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import reduce

from xdsl.dialects.builtin import LocationAttr
from xdsl.ir import Block, Operation, SSAValue

from ...core.dtypes import I32, DType
from ...core.layouts import Shape
from ...dialects import kir, mir
from .forms import (
    Choice,
    Clash,
    Composite,
    Fixed,
    Form,
    Place,
    Varying,
    assemble,
    form_of,
    is_like,
    join,
    loosened,
    parts_of,
    widened,
)
from .numbers import Numbers
from .values import Either, NumberType, Scalar, Value, held, typed


@dataclass(eq=False)
class Junction:
    inputs: list[tuple[Block, Value]]
    """Each block ends in its jump to the meeting place."""
    location: LocationAttr
    from_host: bool = False
    """Which path is taken depends on the launch alone."""
    carried: bool = False
    """It is the top of a loop."""
    open: bool = False
    """The loop's body is still being evaluated, so the form is a guess."""
    wider: dict[Place, NumberType] = field(default_factory=dict)
    """Types that some of its numbers take in place of their own."""
    guess: Form | None = None
    form: Form | None = None
    slots: dict[Place, SSAValue] = field(default_factory=dict)


@dataclass(eq=False)
class Pending:
    """A junction's value, as it is at the start of a block."""

    junction: Junction
    block: Block
    known: bool = False
    value: Value = None


class Merger:
    def __init__(self, numbers: Numbers, entry: Block) -> None:
        self.n, self.b, self.entry = numbers, numbers.b, entry

    def resolve(self, value: Value) -> Value:
        """The value of what may be pending. It can be a `Clash`."""
        if not isinstance(value, Pending):
            return value
        junction = value.junction
        if junction.form is None:
            self._settle(junction)
        if not value.known:
            assert junction.form is not None
            with self._at(value.block, value.block.first_op, junction.location):
                value.value, value.known = self._read(junction, junction.form, ()), True
        return value.value

    def _settle(self, junction: Junction) -> None:
        if junction.carried:
            form = (junction.guess if junction.open else None) or self._foresee(junction, {junction})
            assert form is not None
            form = loosened(form, constants=True)
        else:
            self._settle_earlier(junction)
            form = widened(reduce(join, [form_of(self.resolve(value)) for _, value in junction.inputs]), junction.wider)
        # The inputs of a junction inside a loop can lead back to it.
        if junction.form is None:
            junction.form = form
            for block, value in junction.inputs[: 1 if junction.open else None]:
                self.feed(junction, block, value)

    def _settle_earlier(self, junction: Junction) -> None:
        """As recursion would, but that the chain can be as long as an unrolled loop."""
        stack: list[tuple[Pending | None, Iterator[tuple[Block, Value]]]] = [(None, iter(junction.inputs))]
        while stack:
            for _, value in stack[-1][1]:
                if isinstance(value, Pending) and value.junction.form is None and not value.junction.carried:
                    stack.append((value, iter(value.junction.inputs)))
                    break
                self.resolve(value)
            else:
                self.resolve(stack.pop()[0])

    def _foresee(self, junction: Junction, seen: set[Junction]) -> Form | None:
        """The form of a loop's variable, without settling the junctions in the loop, which depend on it."""
        forms: list[Form] = []
        for _, value in junction.inputs[: 1 if junction.open else None]:
            inner = value.junction if isinstance(value, Pending) else None
            if inner is None or inner.form is not None or inner.open or junction.open:
                forms.append(form_of(self.resolve(value)))
            elif inner not in seen:
                seen.add(inner)
                forms += filter(None, [self._foresee(inner, seen)])
        return widened(reduce(lambda a, b: join(a, b, junction.carried), forms), junction.wider) if forms else None

    def feed(self, junction: Junction, block: Block, value: Value) -> None:
        """Set the slots on one of the ways in."""
        assert junction.form is not None
        if not isinstance(junction.form, Clash | Fixed):
            value = self.resolve(value)
            with self._at(block, block.last_op, junction.location):
                self._write(junction, junction.form, (), value, checked=True)

    @contextlib.contextmanager
    def _at(self, block: Block, anchor: Operation | None, location: LocationAttr) -> Iterator[None]:
        b = self.b
        saved, (b.block, b.anchor, b.location) = (b.block, b.anchor, b.location), (block, anchor, location)
        yield
        b.block, b.anchor, b.location = saved

    def _slot(self, junction: Junction, place: Place, dtype: DType, shape: Shape = ()) -> SSAValue:
        if place not in junction.slots:
            at_top = kir.Builder.at_start(self.entry, junction.location)
            junction.slots[place] = mir.new_slot(at_top, kir.value_type(dtype, kir.Tiling(shape) if shape else None))
        return junction.slots[place]

    def _number_slots(self, junction: Junction, form: Varying, place: Place) -> list[SSAValue]:
        dtype = self.n.held_as(form.type, form.from_host and junction.from_host)
        return [self._slot(junction, (*place, part), dtype.part, form.shape) for part in range(1 + dtype.is_complex)]

    def _read(self, junction: Junction, form: Form, place: Place) -> Value:
        match form:
            case Fixed():
                return form.value
            case Varying():
                parts = tuple(mir.get(self.b, slot) for slot in self._number_slots(junction, form, place))
                return held(parts, form.type, form.from_host and junction.from_host)
            case Composite():
                return assemble(form.example, [self._read(junction, p, (*place, k)) for k, p in enumerate(form.parts)])
            case Choice():
                tag = mir.get(self.b, self._slot(junction, (*place, "tag"), I32))
                alternatives = [self._read(junction, one, (*place, k)) for k, one in enumerate(form.alternatives)]
                return Either(Scalar((tag,), typed(I32), junction.from_host), tuple(alternatives))
        return form

    def _write(self, junction: Junction, form: Form, place: Place, value: Value, checked: bool) -> None:
        if isinstance(form, Varying):
            from_host = form.from_host and junction.from_host
            dtype = self.n.held_as(form.type, from_host)
            parts = self.n.promoted(value, form.type, from_host) if checked else self.n.parts(value, dtype)
            for slot, part in zip(
                self._number_slots(junction, form, place), self.n.spread(parts, form.shape), strict=True
            ):
                mir.assign(self.b, slot, part)
        elif isinstance(form, Composite):
            for k, (inner, part) in enumerate(zip(form.parts, parts_of(value), strict=True)):
                self._write(junction, inner, (*place, k), part, checked)
        elif isinstance(form, Choice):
            self._write_choice(junction, form, place, value, checked)

    def _write_choice(self, junction: Junction, form: Choice, place: Place, value: Value, checked: bool) -> None:
        either = value if isinstance(value, Either) else Either(0, (value,))
        numbers = []
        for alternative in either.alternatives:
            numbers.append(next(k for k, one in enumerate(form.alternatives) if is_like(one, Fixed(alternative))))
            # The numbers of an alternative that is not the present one are unspecified.
            sure = checked and either is not value
            self._write(junction, form.alternatives[numbers[-1]], (*place, numbers[-1]), alternative, sure)
        tag = old = self.n.raw(either.tag, I32)
        if numbers != list(range(len(numbers))):
            tag = self.b.const(numbers[-1], I32)
            for k, number in enumerate(numbers[:-1]):
                tag = self.b.scalar("select", self.b.scalar("eq", old, k), number, tag)
        mir.assign(self.b, self._slot(junction, (*place, "tag"), I32), tag)

"""Writes one function that repeats a launch: it reads the arguments, checks them and starts the kernel.

It only recognises launches like one that went the long way. When anything differs or is wrong it does nothing and
gives False, and the long way picks another variant or explains the error.
"""

import ctypes
import dataclasses
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from ..core import dtypes
from ..core.dtypes import DType
from ..core.errors import LaunchError
from ..core.manifest import is_unchanging
from ..core.specialization import NARROW_LIMIT
from ..runtime import arrays, environment, work
from ..runtime.device import Device, Program
from ..runtime.overlap import overlap, overlaps_itself
from . import launcher
from .arguments.geometry import NARROW_PROGRAMS, Grid
from .arguments.partitions import Partition
from .arguments.placement import Traits
from .arguments.reading import Call, Reader, converts_to, read
from .launcher import Writer, display, unpack
from .tensors.tensor import LentTensor, Tensor
from .variants import Specialized

Shortcut = Callable[[Grid | None, Sequence[Any]], bool]
"""From a launch's geometry, which is None if its partitions give it, and the values of the kernel's parameters."""

_DIFFERENCES = LaunchError, KeyError, AttributeError, RuntimeError
"""Raised by an argument that cannot be read, a name that is no longer bound, and a PyTorch tensor with no strides."""


@dataclass(frozen=True)
class Precedent:
    """A launch whose tensors were all used in place."""

    grid: Grid
    values: Sequence[Any]
    readers: Sequence[Reader | None]
    """Those of the annotated parameters."""
    call: Call
    traits: Traits
    device: Device
    waits: bool
    broken: int


def write(compiled: Specialized, precedent: Precedent) -> Shortcut:
    variant = compiled.variants[compiled.serving(precedent.broken)]
    program, written = variant.program, compiled.written
    writer = Writer(compiled.decoded, len(precedent.grid[1]), variant.tag)
    writer.processors = program.processors
    arguments = _Arguments(writer, precedent, program)
    settings = [*precedent.device.settings]
    settings += [environment.raw_device] * all(view.device is None for view in precedent.call.views)
    reads = [
        f"if {writer.bind(work.observer.get)}() is not None: return False",
        *arguments.read(),
        *map(_unless, launcher.unchanged(writer, settings, compiled.manifest.dependencies.values())),
        *(_unless(arguments.is_writable[place]) for place in written if place in arguments.is_writable),
    ]
    checks = [*_geometry(precedent), *arguments.derived, *_checks(writer, compiled, precedent)]
    grid, parameters = launcher.operands(writer, variant.artifact, program)
    marks, at_once = list(arguments.marks(written)), []
    if program.inline and not precedent.waits:
        checks = [*checks, f"blocks = {grid}"]
        checks = _unless_repeated(writer, arguments, precedent, checks, f"parameters = {parameters}")
        grid, parameters = "blocks", "parameters"
        are_on, bare = list(arguments.are_on), list(arguments.bare.values())
        at_once = launcher.at_once(writer, program, are_on, bare, len(arguments.views), [*marks, "return True"])
    views = display(arguments.views.values())
    body = [
        "try:",
        *_indented([*reads, *checks]),
        f"except {writer.bind(_DIFFERENCES)}: return False",
        *at_once,
        f"{writer.bind(precedent.device.check)}()",
        *marks,
        f"{writer.bind(program.run)}({grid}, {parameters}, {views}, {tuple(written)}, {precedent.waits})",
        "return True",
    ]
    made: Shortcut = writer.function("grid, values", body)
    return made


class _Arguments:
    """Writes the lines that read each argument, as cheaply as its type allows."""

    def __init__(self, writer: Writer, precedent: Precedent, program: Program) -> None:
        self._writer, self._precedent, self._program = writer, precedent, program
        self.facts = ["grid"]
        """With the addresses, all that the checks and the parameters depend on. None of them keeps a tensor alive."""
        self.derived: list[str] = []
        """Lines that define the remaining layouts from the facts, and clear `narrow` for a large int."""
        self.views: dict[int, str] = {}
        """What `Program.run` is given."""
        self.bare: dict[int, tuple[str, arrays.Reading]] = {}
        """The tensors that are read with no view."""
        self.are_on: dict[str, None] = {}
        """Tests that the tensors are on `stream`. One may serve all of a library's."""
        self.is_writable: dict[int, str] = {}
        self._markers: dict[int, tuple[str, str]] = {}
        """For a tensor that may be another library's: the function that marks it as written, and what that takes."""

    def read(self) -> Iterator[str]:
        writer, precedent = self._writer, self._precedent
        yield unpack("a", range(len(precedent.values)), "values")
        views = numbers = 0
        pending = [
            (str(place), *pair) for place, pair in enumerate(zip(precedent.values, precedent.readers, strict=True))
        ]
        while pending:
            place, value, annotated = pending.pop(0)
            name, reader, part = f"a{place}", annotated or read, Call()
            reader(part, value)
            tokens = len(part.tokens)
            if isinstance(value, tuple) and not annotated and tokens > 1:
                yield _unless(f"type({name}) is {writer.bind(type(value))}", f"len({name}) == {len(value)}")
                yield unpack(f"{name}_", range(len(value)), name)
                pending[:0] = [(f"{place}_{field}", item, None) for field, item in enumerate(value)]
                continue
            if dataclasses.is_dataclass(value) and not annotated and tokens > 1:
                fields = [field.name for field in dataclasses.fields(value)]
                yield _unless(f"type({name}) is {writer.bind(type(value))}")
                yield from (f"{name}_{n} = getattr({name}, {field!r})" for n, field in enumerate(fields))
                pending[:0] = [(f"{place}_{n}", getattr(value, field), None) for n, field in enumerate(fields)]
                continue
            if isinstance(value, Partition):
                cut = f"{name}._cut is {writer.bind(value._cut)}"
                yield _unless(f"type({name}) is {writer.bind(Partition)}", cut)
                yield f"{name} = {name}._tensor"
                value, tokens = value._tensor, tokens - 1
            same_type = _unless(f"type({name}) is {writer.bind(type(value))}")
            # A tensor's annotation speaks of its dtype and rank, which its kind will settle.
            if len(part.views) == tokens == 1:
                yield same_type
                yield from self._tensor(views, name, value)
            elif type(value) in (float, int) and part.narrow and _is_taken_as_it_is(value, annotated):
                yield same_type
                yield f"n{numbers} = {name}"
                self.derived += [_unless(f"{-NARROW_LIMIT} <= {name} <= {NARROW_LIMIT}")] * (type(value) is int)
            elif conversion := self._conversion(f"n{numbers}", type(value), converts_to(annotated)):
                yield same_type
                yield f"n{numbers} = {name}"
                self.derived.append(conversion)
            elif part.constants and tokens == 1 and is_unchanging(value):
                yield f"if {name} is not {writer.bind(value)}:"
                yield from _indented(self._read_again(place, reader, part))
            else:
                yield from self._read_again(place, reader, part)
                self.facts.append(f"part{place}.narrow")
                self.derived.append(f"narrow = narrow and part{place}.narrow")
                yield unpack("t", range(views, views + len(part.views)), f"part{place}.views")
                for inner in range(views, views + len(part.views)):
                    yield from self._view(inner, may_be_borrowed=True)
                yield unpack("n", range(numbers, numbers + len(part.numbers)), f"part{place}.numbers")
            # 0.0 equals -0.0, so only the very same float will do.
            for n, number in enumerate(part.numbers, numbers):
                self.facts += [f"n{n}"] if isinstance(number, int) else [f"n{n}", f"id(n{n})"]
            views, numbers = views + len(part.views), numbers + len(part.numbers)

    def _read_again(self, place: str, reader: Reader, part: Call) -> list[str]:
        bind = self._writer.bind
        reading = f"{bind(reader)}(part{place} := {bind(Call)}(), a{place})"
        return [reading, _unless(f"part{place}.tokens == {bind(part.tokens)}")]

    def _conversion(self, name: str, given: type, dtype: DType | None) -> str | None:
        """A line that does an annotation's work, for the usual ones. An i64 also bears on `narrow`."""
        if given is float and dtype is dtypes.F32:
            return f"{name} = {self._writer.bind(ctypes.c_float)}({name}).value"
        if given is int and dtype in dtypes.INTEGERS and dtype is not dtypes.I64:
            return _unless(f"{dtype.min} <= {name} <= {dtype.max}")
        return None

    def _tensor(self, place: int, name: str, value: Any) -> Iterator[str]:
        bind, view = self._writer.bind, self._precedent.call.views[place]
        may_be_bare = self._program.inline if view.device else not self._program.needs_host_views
        if isinstance(value, Tensor):
            yield f"t{place} = {name}._view"
            yield from self._view(place, may_be_borrowed=isinstance(value, LentTensor))
        elif may_be_bare and (reading := arrays.reading(value, name, bind)):
            yield f"p{place} = {reading.address}"
            yield _unless(reading.is_alike)
            form = {f"f{place}_{n}": source for n, source in enumerate(reading.form)}
            yield from (f"{variable} = {source}" for variable, source in form.items())
            self.bare[place] = name, reading
            self.facts += form
            self.derived += [f"l{place} = {bind(reading.layout)}{display(form)}"]
            self.derived += [_unless(f"p{place} or not l{place}.size")] * reading.may_be_null
            self.is_writable[place] = reading.is_writable
            if reading.mark_written:
                self._markers[place] = bind(reading.mark_written), name
            if view.device:
                self.views[place] = f"{bind(type(view))}(p{place}, l{place}, {bind(view.device)}, {name})"
                self.are_on[reading.is_on] = None
        else:
            yield f"t{place} = {bind(arrays.reader_for(value))}({name})"
            yield from self._view(place, may_be_borrowed=True)

    def _view(self, place: int, may_be_borrowed: bool) -> Iterator[str]:
        view = self._precedent.call.views[place]
        yield _unless(f"t{place}.device is {self._writer.bind(view.device)}")
        yield f"l{place}, p{place} = t{place}.layout, t{place}.address"
        self.facts.append(f"l{place}")
        self.views[place] = f"t{place}"
        self.are_on[view.is_on_source(f"t{place}", self._writer.bind)] = None
        if may_be_borrowed:
            self.is_writable[place] = f"t{place}.is_writable()"

    def marks(self, written: Sequence[int]) -> Iterator[str]:
        together: dict[str, list[str]] = {}
        for place in written:
            if place in self._markers:
                function, name = self._markers[place]
                together.setdefault(function, []).append(name)
            elif place in self.is_writable and place not in self.bare:
                yield f"t{place}.mark_written()"
        yield from (f"{function}({display(names)})" for function, names in together.items())


def _is_taken_as_it_is(number: float, annotated: Reader | None) -> bool:
    return not annotated or converts_to(annotated) is (dtypes.I64 if type(number) is int else dtypes.F64)


def _unless_repeated(
    writer: Writer, arguments: _Arguments, precedent: Precedent, lines: Sequence[str], ending: str
) -> list[str]:
    """Skips these lines for the facts that last passed them, but for those that name an address if one is new.

    It keeps one tuple, which no thread sees half made.
    """
    count, kept = len(precedent.call.views), ["blocks", "parameters", "numbers", *(f"l{n}" for n in arguments.bare)]
    numbers = [
        *(f"n{n}" for n in range(len(precedent.call.numbers))),
        *(f"e{n}" for n in range(len(precedent.grid[1]))),
    ]
    placed = [line for line in lines if re.search(r"\bp\d+\b", line)]
    last = writer.bind([((), *kept)])
    return [
        f"{display(['passed', *kept])} = {last}[0]",
        f"if (facts := {display([*(f'p{n}' for n in range(count)), *arguments.facts])}) != passed:",
        f"    if facts[{count}:] == passed[{count}:]: {display(numbers)} = numbers",
        "    else:",
        *_indented(_indented([*(line for line in lines if line not in placed), f"numbers = {display(numbers)}"])),
        *_indented([*placed, ending, f"{last}[0] = {display(['facts', *kept])}"]),
    ]


def _checks(writer: Writer, compiled: Specialized, precedent: Precedent) -> Iterator[str]:
    """Those that depend on nothing but the layouts, addresses, numbers and extents."""
    summary = compiled.summary
    yield from _traits(writer, precedent)
    yield from _pieces(precedent)
    narrow = " and ".join(["narrow", *(f"l{place}.narrow" for place in range(len(precedent.call.views)))])
    yield _unless(narrow if compiled.specialization.narrow else f"not ({narrow})")
    yield from (_unless(writer.source(requirement.holds)) for requirement in summary.contract)
    for place in compiled.written:
        yield _unless(f"l{place}.is_nested or not {writer.bind(overlaps_itself)}(l{place})")
    for a, b in launcher.rivals(compiled.decoded.tensors, summary.written):
        near = f"l{a}.low - l{b}.high < p{b} - p{a} < l{a}.high - l{b}.low"
        yield f"if {near} and {writer.bind(overlap)}(l{a}, l{b}, p{b} - p{a}): return False"
    conditions = [
        f"{'not ' * (precedent.broken >> place & 1)}{writer.source(condition)}"
        for place, condition in enumerate(summary.conditions)
    ]
    yield _unless(*conditions, compiled.clearance.source(writer))


def _indented(lines: Sequence[str]) -> list[str]:
    return [f"    {line}" for line in lines]


def _unless(*conditions: str) -> str:
    tests = [f"({condition})" for condition in conditions if condition != "True"]
    return f"if not ({' and '.join(tests)}): return False" if tests else ""


def _geometry(precedent: Precedent) -> Iterator[str]:
    form, extents, _ = precedent.grid
    yield _unless(f"grid is {'' if precedent.call.cuts else 'not '}None")
    if precedent.call.cuts:
        yield "narrow = True"
        return
    yield "form, extents, narrow = grid"
    yield _unless(f"form == {form!r}")
    yield unpack("e", range(len(extents)), "extents")
    yield _unless(*(f"e{axis}" for axis in range(len(extents))))


def _pieces(precedent: Precedent) -> Iterator[str]:
    """Lines that define the extents, if the partitions' axes can be paired as they were."""
    call, rank = precedent.call, len(precedent.grid[1])
    if not call.cuts:
        return
    counts: list[list[str]] = [[] for _ in range(rank)]
    same, small = [], []
    for (place, cut), axes in zip(call.cuts.items(), call.axes, strict=True):
        for axis, (piece, number) in enumerate(zip(cut.shape, axes, strict=True)):
            if piece and number is not None:
                counts[number].append(f"(l{place}.shape[{axis}] + {piece - 1}) // {piece}")
                small.append(f"e{number} <= {NARROW_LIMIT // piece}")
            elif piece:
                same.append(f"0 < l{place}.shape[{axis}] <= {piece}")
                small.append(str(piece <= NARROW_LIMIT))
    for number, found in enumerate(counts):
        yield f"e{number} = {found[0] if found else 1}"
        same += [f"e{number} == {other}" for other in found[1:]]
    yield f"programs = {' * '.join(f'e{number}' for number in range(rank))}"
    yield _unless("programs", *same)
    yield f"narrow = {' and '.join(['narrow', f'programs <= {NARROW_PROGRAMS}', *dict.fromkeys(small)])}"


def _traits(writer: Writer, precedent: Precedent) -> Iterator[str]:
    """The same tensor passed twice anew needs no test: it matters only if written, and then fails the alias check."""
    views, twins, same = precedent.call.views, precedent.traits.twins, []
    yield _unless(*(f"l{place}.kind is {writer.bind(view.layout.kind)}" for place, view in enumerate(views)))
    for place in range(len(views)):
        if twins and twins[place] != place:
            same += [f"p{place} == p{twins[place]}", f"l{place} is l{twins[place]}"]

    def misplaced(masks: Sequence[int]) -> str:
        """Tensors with one mask are tested together. A vector with a unit stride has no other step."""
        bits: dict[int, list[str]] = {}
        for n, (mask, view) in enumerate(zip(masks, views, strict=True)):
            has_steps = view.layout.kind.rank > (view.layout.kind.unit_axis is not None)
            bits.setdefault(mask, []).extend([f"p{n}", *[f"l{n}.step_bits"] * has_steps])
        tests = [f"({' | '.join(terms)}) & {mask}" for mask, terms in bits.items() if mask]
        return f"({' or '.join(tests) or 0})"

    off_vector = misplaced([view.layout.vector_mask for view in views])
    off_element = misplaced([view.layout.element_mask for view in views])
    same += [f"not {off_vector}"] if precedent.traits.aligned else [off_vector, f"not {off_element}"]
    yield _unless(*same)

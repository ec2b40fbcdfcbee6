"""Writes the Python that a warm launch runs, so that no host expression is interpreted.

The text calls the launch's views, numbers and extents `t0`, `n0` and `e0` onwards, and the views' layouts and addresses
`l0` and `p0` onwards.
"""

import builtins
import itertools
import keyword
import types
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache, partial
from typing import Any

from ..core import host
from ..core.artifact import Artifact, Requirement
from ..core.errors import AliasError, LaunchError
from ..core.host import Expr
from ..core.manifest import MISSING, Dependency
from ..runtime import parameters
from ..runtime.arrays import Reading
from ..runtime.device import Program, View
from ..runtime.overlap import overlap, overlaps_itself
from .arguments.reading import Decoded

Guard = Callable[[Sequence[View], Sequence[View], Sequence[Any], Sequence[int]], int]
"""From the arguments' own views, those that the device sees, the numbers and the extents. It raises if the launch may
not run, and gives a bit for each condition that the launch breaks."""

Start = Callable[[Sequence[View], Sequence[Any], Sequence[int], bool], None]
"""From the views that the device sees, the numbers, the extents, and whether to wait."""


class Text:
    """Python text, and the objects that it names."""

    def __init__(self) -> None:
        # torch.compile looks for these in every function that it meets.
        self._namespace: dict[str, Any] = {"__builtins__": vars(builtins)}
        self._names: dict[int, str] = {}

    def bind(self, value: object) -> str:
        self._namespace[name := self._names.setdefault(id(value), f"k{len(self._names)}")] = value
        return name

    def function(self, head: str, body: Iterable[str]) -> Any:
        # Each gets a copy, since Python tunes code to the namespace that it runs in.
        code = _compiled("\n    ".join([f"def launch({head}):", *body])).replace()
        return types.FunctionType(code, self._namespace)


@lru_cache(maxsize=256)
def _compiled(text: str) -> types.CodeType:
    return next(one for one in compile(text, "<ruda launcher>", "exec").co_consts if isinstance(one, types.CodeType))


class Writer(Text):
    def __init__(self, decoded: Decoded, rank: int, tag: int = 0) -> None:
        super().__init__()
        self.decoded, self._rank, self._tag = decoded, rank, tag
        self.processors = 1
        """The device's, once a program is known."""
        self._numbers = {}
        for place, number in enumerate(decoded.numbers):
            for part in (".real", ".imag") if number.dtype.is_complex else ("",):
                self._numbers[number.name + part] = f"n{place}{part}"

    def tensor(self, name: str, prefix: str) -> str:
        return f"{prefix}{self.decoded.tensors.index(name)}"

    def source(self, expr: Expr) -> str:
        return host.python_source(expr, self._leaf, self.bind)

    def _leaf(self, leaf: Expr) -> str:
        match leaf.op, leaf.args:
            case "arg", (name,):
                return self._numbers[name]
            case (("shape" | "stride"), (name, axis)):
                return f"{self.tensor(name, 'l')}.{'shape' if leaf.op == 'shape' else 'strides'}[{axis}]"
            case "address", (name,):
                return self.tensor(name, "p")
            case "processors", ():
                return str(self.processors)
            case "extent", (axis,):
                return f"e{axis}" if axis < self._rank else "1"
        return str(self._tag)

    def unpacking(self) -> Iterator[str]:
        yield unpack("t", range(len(self.decoded.tensors)), "views")
        yield from (f"l{n}, p{n} = t{n}.layout, t{n}.address" for n in range(len(self.decoded.tensors)))
        yield unpack("n", range(len(self.decoded.numbers)), "numbers")
        yield unpack("e", range(self._rank), "extents")


def unpack(prefix: str, places: range, source: str) -> str:
    return f"{display(f'{prefix}{place}' for place in places)} = {source}" if places else ""


def display(items: Iterable[str]) -> str:
    return f"({''.join(f'{item}, ' for item in items)})"


def guard(
    decoded: Decoded, rank: int, written: frozenset[str], contract: Sequence[Requirement], conditions: Sequence[Expr]
) -> Guard:
    writer = Writer(decoded, rank)
    body = [
        *writer.unpacking(),
        *_contract(writer, contract),
        f"{writer.bind(partial(_require_exclusive, decoded.tensors, written))}(originals)",
        f"return {broken_bits(writer, conditions)}",
    ]
    made: Guard = writer.function("originals, views, numbers, extents", body)
    return made


def broken_bits(writer: Writer, conditions: Sequence[Expr]) -> str:
    bits = [f"(0 if {writer.source(condition)} else {1 << place})" for place, condition in enumerate(conditions)]
    return f"({' | '.join(bits) or 0})"


def _contract(writer: Writer, contract: Sequence[Requirement]) -> Iterator[str]:
    for requirement in contract:
        leaves = list(dict.fromkeys(leaf for e in (requirement.holds, *requirement.values) for leaf in e.leaves()))
        breach = f"{writer.bind(partial(_breach, requirement, leaves))}({display(map(writer.source, leaves))})"
        yield f"if not {writer.source(requirement.holds)}: raise {breach}"


def rivals(tensors: Sequence[str], written: frozenset[str]) -> Iterator[tuple[int, int]]:
    """The places of each written tensor and each other one."""
    for first, second in itertools.combinations(map(tensors.index, dict.fromkeys(tensors)), 2):
        if tensors[first] in written:
            yield first, second
        elif tensors[second] in written:
            yield second, first


def _require_exclusive(tensors: Sequence[str], written: frozenset[str], views: Sequence[View]) -> None:
    for name, view in zip(tensors, views, strict=True):
        if name in written:
            _require_writable(view, name)
    for first, second in rivals(tensors, written):
        _require_apart(views[first], views[second], tensors[first], tensors[second])


def _breach(requirement: Requirement, leaves: Sequence[Expr], values: Sequence[Any]) -> LaunchError:
    launch = dict(zip(leaves, values, strict=True))
    found = ", ".join(f"{leaf} is {launch[leaf]!r}" for leaf in dict.fromkeys(requirement.holds.leaves()))
    shown = iter(host.evaluate(requirement.values, launch.__getitem__))
    message = "".join(
        piece if isinstance(piece, str) else piece.show(list(itertools.islice(shown, 1 + piece.dtype.is_complex)))
        for piece in requirement.message
    )
    return LaunchError(
        "the launch breaks the kernel's contract" + f": {message}" * bool(message),
        requirement.frames,
        f"Here {found}. " * bool(found) + "Launch it with arguments and a shape for which the assert holds.",
    )


def _require_writable(view: View, name: str) -> None:
    if not view.is_writable():
        raise LaunchError(f"the kernel writes `{name}`, which is a read-only array", remedy="Pass a writable copy.")
    if overlaps_itself(view.layout):
        raise AliasError(
            f"the kernel writes `{name}`, whose elements share memory with each other: its shape is"
            f" {view.layout.shape} and its steps are {view.layout.steps} bytes",
            remedy="Pass a copy, in which each element has its own place.",
        )


def _require_apart(first: View, second: View, written: str, other: str) -> None:
    if overlap(first.layout, second.layout, second.address - first.address):
        raise AliasError(
            f"the kernel writes `{written}`, which shares elements with `{other}`",
            remedy="Pass a copy of one, or the very same view for both.",
        )


def start(writer: Writer, artifact: Artifact, program: Program, written: Sequence[int]) -> Start:
    grid, values = operands(writer, artifact, program)
    body = [*writer.unpacking(), f"{writer.bind(program.run)}({grid}, {values}, views, {tuple(written)}, waits)"]
    made: Start = writer.function("views, numbers, extents, waits", body)
    return made


def operands(writer: Writer, artifact: Artifact, program: Program) -> tuple[str, str]:
    """The grid and the values of the parameters."""
    writer.processors = program.processors
    bound = "t" if program.binds_views else "p"
    values = [
        f"{writer.bind(program.buffers)}.{name[1:]}" if name.startswith("$") else writer.tensor(name, bound)
        for name in (binding.name for binding in artifact.parameters.bindings)
    ]
    for scalar in artifact.parameters.scalars:
        value = writer.source(scalar.value)
        if parameters.needs_bits(scalar.dtype):
            value = f"{writer.bind(parameters.bits)}({value}, {writer.bind(scalar.dtype)})"
        values.append(value)
    for entry in artifact.parameters.maps:
        address, layout = (writer.tensor(entry.tensor, prefix) for prefix in "pl")
        values.append(f"{writer.bind(program.encoders.get(entry))}({address}, {layout})")
    return display(map(writer.source, artifact.grid)), display(values)


def at_once(
    writer: Text,
    program: Program,
    are_on: Sequence[str],
    bare: Sequence[tuple[str, Reading]],
    count: int,
    then: Sequence[str],
) -> list[str]:
    """The lines of `program.inline`, for so many tensors. Some may be read in place, from these variables."""
    assert program.inline
    if len(bare) == count and len({reading.stream for _, reading in bare}) == 1 and (first := bare[0][1]).stream:
        retain = first.retain.format(", ".join(name for name, _ in bare))
        return program.inline(writer.bind, "True", first.stream, [retain, *then])
    return program.inline(writer.bind, " and ".join(are_on) or "True", None, then)


def unchanged(
    writer: Text, settings: Iterable[Callable[[], object]], dependencies: Iterable[Dependency]
) -> Iterator[str]:
    """Tests that each is as it is now."""
    yield from (_gives(writer, setting, "==", setting()) for setting in settings)
    for known in dependencies:
        yield f"{_gives(writer, known.look_up, 'is', known.value)} or {writer.bind(known.holds)}()"


def _gives(writer: Text, look_up: Callable[[], Any], same: str, value: Any) -> str:
    """A test of what `look_up` gives. It reads a key or an attribute in place, which is quicker than a call."""
    if isinstance(look_up, partial) and look_up.args:
        function, (first, *rest) = look_up.func, look_up.args
        if type(owner := getattr(function, "__self__", None)) is dict and function == owner.get:
            if value is (rest[0] if rest else None):
                return f"{writer.bind(first)} not in {writer.bind(owner)}"
            return f"{writer.bind(owner)}[{writer.bind(first)}] {same} {writer.bind(value)}"
        if function is getattr and value is not MISSING and _is_plain_name(rest[0]):
            return f"{writer.bind(first)}.{rest[0]} {same} {writer.bind(value)}"
    return f"{writer.bind(look_up)}() {same} {writer.bind(value)}"


def _is_plain_name(name: str) -> bool:
    """Python's parser would rewrite some that are not ASCII."""
    return name.isascii() and name.isidentifier() and not keyword.iskeyword(name)

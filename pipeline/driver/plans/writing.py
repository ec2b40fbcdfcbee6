"""Writes a plan: one function that tests its arguments and surroundings, and then repeats a call's steps.

A launch's checks depend on nothing but layouts, numbers, alignment and which tensors share memory. The key holds the
first three and the plan tests the last, so it repeats no other check.
"""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...core.errors import LaunchError
from ...core.host import Expr
from ...core.manifest import Dependency
from ...core.specialization import ALIGNMENT
from ...runtime import environment
from ...runtime.device import Device, Program, View
from ...runtime.work import Work
from .. import launcher
from ..launcher import Text, Writer, display
from ..tensors.tensor import Tensor
from ..variants import Started
from . import purity
from .keys import MISSED, Array, Parts, Plan, is_in_library, is_plain, is_sequence, parts_of, variables_of
from .roots import Root, UnrepeatableError


class Called(NamedTuple):
    function: Callable[..., Any]
    arguments: Sequence[Any]
    result: Any


Step = Work | View | Called
"""A view stands for its allocation."""


class Given(NamedTuple):
    """A call's arguments, as they were before it ran."""

    text: Text
    parts: Parts
    roots: list[Root]
    is_trusted: bool


def arguments(args: tuple[Any, ...], kwargs: dict[str, Any], is_trusted: bool) -> Given | None:
    """None if a call with these gets no plan."""
    parts = parts_of(text := Text(), args, kwargs)
    try:
        roots = [Root(text, array.n, array.view, array) for array in parts.arrays]
    except LaunchError:
        return None
    has_no_gradient = " and ".join(root.reading.has_no_gradient for root in roots if root.reading) or "True"
    if not _evaluated(text, has_no_gradient, parts.arrays) or not all(root.view.layout.size for root in roots):
        return None
    if any(_may_hide_a_read(a, b) for a, b in itertools.combinations(roots, 2)):
        return None
    return Given(text, parts, roots, is_trusted)


def _may_hide_a_read(a: Root, b: Root) -> bool:
    """An array that the host reads as a number or a shape is known by no work using it, unless it is passed twice."""
    layout = a.view.layout
    may_be_read = layout.size == 1 or (len(layout.shape) == 1 and layout.dtype.is_integer)
    return may_be_read and a.view.owner is b.view.owner and not all(isinstance(one.value, Tensor) for one in (a, b))


def _evaluated(text: Text, source: str, arrays: Sequence[Array]) -> Any:
    return text.function(", ".join(one.name for one in arrays), [f"return {source}"])(*(one.value for one in arrays))


def write(given: Given, steps: Sequence[Step], result: Any, surroundings: Sequence[Dependency]) -> Plan:
    text, plan = given.text, _Plan(given)
    # The blocks give their lines last, once it is known which of the arrays from `each_time` the work uses.
    blocks = [plan.step(str(place), step) for place, step in enumerate(steps)]
    ending = f"return {plan.source(result, is_result=True)}"
    if not all(root.is_used for root in given.roots):
        # It can only have been for the host to read.
        raise UnrepeatableError
    if not given.is_trusted and purity.keeps_any(plan.callbacks, [root.view for root in plan.roots]):
        raise UnrepeatableError
    tests = [test for root in given.roots for test in root.is_alike()]
    tests += [*_sharing(text, given.roots), *plan.is_unchanged(surroundings)]
    guard = " and ".join(f"({test})" for test in dict.fromkeys(tests) if test != "True")
    body = [
        "try:",
        f"    if not ({guard}): return {text.bind(MISSED)}",
        f"except (KeyError, AttributeError): return {text.bind(MISSED)}",
        *(line for block in blocks for line in block()),
        ending,
    ]
    made: Plan = text.function(variables_of(given.parts), body)
    return made


def _sharing(text: Text, roots: Sequence[Root]) -> Iterator[str]:
    """Arguments that shared memory must share it in the same way, and any other that is written must be apart."""
    for a, b in itertools.combinations(roots, 2):
        if a.is_near(b):
            yield f"p{b.n} - p{a.n} == {text.bind(b.view.address - a.view.address)}"
            yield f"a{a.n} is {'' if a.value is b.value else 'not '}a{b.n}"
        elif a.is_written or b.is_written:
            yield f"not {a.is_near_source(b)}"
        else:
            yield f"a{a.n} is not a{b.n}"


class _Plan:
    def __init__(self, given: Given) -> None:
        self._text, self._bind, self._given, self._is_trusted = (
            given.text,
            given.text.bind,
            given.roots,
            given.is_trusted,
        )
        self.roots = list(given.roots)
        self.callbacks: list[object] = []
        """The functions that the plan calls, and those of their arguments that it keeps as they are."""
        self._names = {id(value): f"a{n}" for n, value in given.parts.sequences.items() if type(value) is list}
        self._names |= {id(array.value): array.name for array in given.parts.arrays}
        """The variables that hold objects of the call."""
        self._unread: list[Array] = []
        """From `each_time`."""
        self._devices: dict[Device, None] = {}
        self._launches: list[Started] = []

    def step(self, place: str, step: Step) -> Callable[[], Iterable[str]]:
        if isinstance(step, Called):
            return self._called(f"s{place}", step)
        lines = list(self._allocation(f"s{place}", step) if isinstance(step, View) else self._work(step))
        return lambda: lines

    def is_unchanged(self, surroundings: Sequence[Dependency]) -> Iterator[str]:
        """Tests of the settings, and of what the function and its kernels name."""
        settings = [environment.raw_device, *(setting for device in self._devices for setting in device.settings)]
        known = {key: one for launch in self._launches for key, one in launch.compiled.manifest.dependencies.items()}
        watched = *surroundings, *itertools.filterfalse(_is_a_librarys, known.values())
        yield from launcher.unchanged(self._text, settings, watched)

    def source(self, value: Any, is_result: bool = False) -> str:
        """Text for its like in a later call."""
        if id(value) in self._names:
            return self._names[id(value)]
        if isinstance(value, Tensor):
            root, *others = self._holders(value._view)
            if others and is_result:
                raise UnrepeatableError
            return f"{self._bind(type(value))}({root.view_of(value._view)})"
        if type(value) in (tuple, list) or (is_sequence(value) and hasattr(value, "_make")):
            items = display(self.source(item, is_result) for item in value)
            return f"{self._bind(getattr(type(value), '_make', type(value)))}({items})"
        if not is_plain(value) and (is_result or hasattr(value, "__dlpack__")):
            raise UnrepeatableError
        if not is_result:
            self.callbacks.append(value)
        return self._bind(value)

    def _holders(self, view: View) -> list[Root]:
        """Several only if they are near each other, and so will be again."""
        for array in [array for array in self._unread if array.view.owner is view.owner]:
            self._unread.remove(array)
            self._add(Root(self._text, array.n, array.view, array))
        if not (found := [root for root in self.roots if root.holds(view)]):
            raise UnrepeatableError
        return found

    def _add(self, root: Root) -> None:
        if root.view.address % ALIGNMENT or any(root.is_near(other) for other in self.roots):
            raise UnrepeatableError
        self.roots.append(root)

    def _allocation(self, n: str, view: View) -> Iterator[str]:
        assert view.device
        self._add(Root(self._text, n, view))
        self._devices[view.device] = None
        yield from (f"t{n} = {self._bind(view.device.allocate)}({self._bind(view.layout)})", f"p{n} = t{n}.address")

    def _called(self, n: str, step: Called) -> Callable[[], Iterable[str]]:
        call = f"a{n} = {self._bind(step.function)}({', '.join(map(self.source, step.arguments))})"
        parts, twins = Parts(self._text), list[str]()
        parts.add(n, step.result)
        self.callbacks.append(step.function)
        numbers = {part: value for part, value in parts.others.items() if value is not None}
        # A user's function could compute with a number or another library's array, unseen.
        if not self._is_trusted and (numbers or not all(isinstance(array.value, Tensor) for array in parts.arrays)):
            raise UnrepeatableError
        for part, value in numbers.items():
            # A result is known by its identity, and NumPy has only one object for each bool.
            if not isinstance(value, np.generic) or id(value) in self._names:
                raise UnrepeatableError
            self._names[id(value)] = f"a{part}"
        for array in parts.arrays:
            if (first := self._names.setdefault(id(array.value), array.name)) != array.name:
                twins.append(f"{array.name} is {first}")
        new = [array for array in parts.arrays if self._names[id(array.value)] == array.name]
        self._unread += new

        def lines() -> Iterator[str]:
            yield call
            roots = [root for root in self.roots if root.array in new]
            if roots or twins or parts.sequences or not self._is_trusted:
                otherwise = f"raise {self._bind(_changed)}({self._bind(step.function)})"
                yield from parts.lines(otherwise)
                tests = [*twins, *(test for root in roots for test in self._is_as_it_was(root))]
                yield f"if not ({' and '.join(f'({test})' for test in tests) or True}): {otherwise}"

        return lines

    def _is_as_it_was(self, root: Root) -> Iterator[str]:
        assert root.array
        yield from (f"not p{root.n} % {ALIGNMENT}", *root.is_alike())
        if root.reading:
            form = display(root.array.form)
            yield f"{form} == {self._bind(_evaluated(self._text, form, [root.array]))}"
        else:
            yield f"t{root.n}.device is {self._bind(root.view.device)}"
            yield f"t{root.n}.layout.matches({self._bind(root.view.layout)})"
        if not self._is_trusted:
            earlier = [other for other in self.roots if other.step <= root.step and other is not root]
            yield from (f"not {root.is_near_source(one)}" for one in earlier if root.is_written or one.is_written)

    def _work(self, step: Work) -> Iterator[str]:
        holders = [self._holders(view) for view in step.views]
        written = dict.fromkeys(root for place in step.written for root in holders[place])
        for root in itertools.chain(*holders):
            root.is_used, root.is_written = True, root.is_written or root in written
        self._devices[step.device] = None
        # In the libraries, an array from `each_time` that is written is new, so nothing needs to know that it changes.
        marks = [root.mark_written() for root in written if root in self._given or not self._is_trusted]
        pairs = [(found[0], view) for found, view in zip(holders, step.views, strict=True)]
        addresses, views = [root.address_of(view) for root, view in pairs], [root.view_of(view) for root, view in pairs]
        check = f"{self._bind(step.device.check)}()"
        if isinstance(recipe := step.recipe, Started):
            summary = recipe.compiled.summary
            checks = *summary.conditions, *(requirement.holds for requirement in summary.contract)
            if any(leaf.op == "address" for one in checks for leaf in one.leaves()):
                raise UnrepeatableError
            self._launches.append(recipe)
            program, waits = recipe.variant.program, recipe.waits
            folding = _Folding(self._text, recipe, step.views, addresses, views)
            grid, values = launcher.operands(folding, recipe.variant.artifact, program)
        elif isinstance(recipe, Program):
            self.callbacks.append(recipe.function)
            program, waits, grid, values = recipe, False, "()", display(addresses)
        else:
            yield from (check, *marks, f"{self._bind(recipe)}({', '.join(views)})")
            return
        if not program.needs_host_views:
            # They only tell it to take its turn with the device's own tensors.
            views = [f"t{root.n}" for root, _ in pairs if not root.reading][:1]
        run = f"{self._bind(program.run)}(blocks, parameters, {display(views)}, {tuple(step.written)}, {waits})"
        yield f"blocks, parameters = {grid}, {values}"
        if not program.inline or waits:
            yield from (check, *marks, run)
            return
        roots = list(dict.fromkeys(root for root, _ in pairs))
        bare = [(f"a{root.n}", root.reading) for root in roots if root.reading]
        are_on = list(dict.fromkeys(root.is_on() for root in roots))
        at_once = launcher.at_once(self._text, program, are_on, bare, len(roots), [*marks, "break"])
        yield "while True:"
        yield from (f"    {line}" for line in (*at_once, check, *marks, run, "break"))


class _Folding(Writer):
    """Spells a launch's operands in a plan's text. All that no address enters is worked out now."""

    def __init__(
        self, plan: Text, launch: Started, views: Sequence[View], addresses: Sequence[str], seen: Sequence[str]
    ) -> None:
        artifact, arguments = (
            launch.variant.artifact,
            (launch.compiled.decoded, len(launch.extents), launch.variant.tag),
        )
        super().__init__(*arguments)
        self._plan, self._texts = plan, {"p": addresses, "t": seen, "l": [plan.bind(view.layout) for view in views]}
        fixed: list[Expr] = []
        for expr in *artifact.grid, *(scalar.value for scalar in artifact.parameters.scalars):
            others = [leaf for leaf in expr.leaves() if leaf.op != "address"]
            fixed += [expr] if len(others) == len(list(expr.leaves())) else others
        (now := Writer(*arguments)).processors = launch.variant.program.processors
        work_out = now.function(
            "views, numbers, extents", [*now.unpacking(), f"return {display(map(now.source, fixed))}"]
        )
        self._values = dict(zip(map(id, fixed), work_out(views, launch.numbers, launch.extents), strict=True))

    def bind(self, value: object) -> str:
        return self._plan.bind(value)

    def tensor(self, name: str, prefix: str) -> str:
        return f"({self._texts[prefix][self.decoded.tensors.index(name)]})"

    def source(self, expr: Expr) -> str:
        return self.bind(self._values[id(expr)]) if id(expr) in self._values else super().source(expr)

    def _leaf(self, leaf: Expr) -> str:
        return super()._leaf(leaf) if leaf.op == "address" else self.source(leaf)


def _is_a_librarys(known: Dependency) -> bool:
    """Nobody rebinds what is in Ruda's libraries, and their kernels read dozens of names."""
    owner = known.place.owner
    return is_in_library(owner.get("__name__") if isinstance(owner, dict) else getattr(owner, "__module__", None))


def _changed(function: Callable[..., Any]) -> LaunchError:
    return LaunchError(
        f"{getattr(function, '__name__', function)} has given a planned function another kind of result than before",
        remedy="Through ruda.each_time, give tensors of the same layout and device every time, apart from the others.",
    )

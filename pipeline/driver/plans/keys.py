"""Writes the text that reads a planned function's arguments."""

import enum
import sys
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...core.errors import LaunchError
from ...core.specialization import ALIGNMENT
from ...runtime import arrays
from ...runtime.device import View
from ..launcher import Text, display, unpack
from ..tensors.tensor import LentTensor, Tensor

Plan = Callable[..., Any]
"""From the `Array.variables` of each array among the arguments. It gives the function's result, or else does nothing
and gives `MISSED`."""
Front = Callable[[tuple[Any, ...], dict[str, Any]], Any]

MOST_VALUES = 256
"""In a call's arguments, those in tuples and lists among them."""

_UNREADABLE = KeyError, LaunchError, RuntimeError
"""Raised by another keyword, and by an array that a launch would refuse."""
_BY_VALUE = type(None), bool, int, str, bytes
_LENT = ("numpy", "ndarray"), ("torch", "Tensor"), ("torch.nn", "Parameter"), ("cupy", "ndarray")
"""A subclass of one may mean anything."""
_LIBRARIES = f"{__name__.partition('.')[0]}.lib."


class Shelf(NamedTuple):
    """What is kept for one signature, by key."""

    plans: dict[Hashable, tuple[Plan, ...]]
    counts: dict[Hashable, int]
    """Of the calls that no plan has made."""
    outlines: dict[Hashable, Hashable]
    """Of a call that the next one must resemble."""


class Missed(NamedTuple):
    """What a front gives for a call that no plan has made."""

    key: Hashable
    shelf: Shelf


MISSED = Missed(None, Shelf({}, {}, {}))
"""With no key."""


def is_in_library(module: object) -> bool:
    return str(module).startswith(_LIBRARIES)


def is_array(value: object) -> bool:
    kind = type(value)
    return kind in (Tensor, LentTensor) or any(kind is getattr(sys.modules.get(home), name, 0) for home, name in _LENT)


def is_sequence(value: object) -> bool:
    """Its items are all that it holds."""
    return type(value) is list or (isinstance(value, tuple) and not hasattr(value, "__dict__"))


def is_plain(value: object) -> bool:
    """It cannot change, and holds no tensor."""
    kind = type(value)
    is_dtype = isinstance(value, np.dtype | type) or kind is getattr(sys.modules.get("torch"), "dtype", 0)
    return kind in (*_BY_VALUE, float, complex) or isinstance(value, np.number | np.bool_ | enum.Enum) or is_dtype


def signature_of(values: Sequence[Any]) -> tuple[Any, ...] | None:
    """A list's items go by their types alone, since a list may hold itself."""
    if len(values) > MOST_VALUES:
        return None
    if type(values) is list:
        return list, *map(type, values)
    return type(values), *[signature_of(one) if isinstance(one, tuple | list) else type(one) for one in values]


class Array:
    """The text for the array in the variable `a{n}`. Its address is `p{n}`, and any view that is made of it `t{n}`."""

    def __init__(self, text: Text, n: str, value: Any) -> None:
        self.n, self.value, self.name, self.address = n, value, f"a{n}", f"p{n}"
        self.reader = (lambda tensor: tensor._view) if isinstance(value, Tensor) else arrays.reader_for(value)
        self.reading = None if isinstance(value, Tensor) else arrays.reading(value, self.name, text.bind)
        if self.reading:
            self.lines, self.form = [f"p{n} = {self.reading.address}"], list(self.reading.form)
            self.variables = [self.name, self.address]
        else:
            view = f"a{n}._view" if isinstance(value, Tensor) else f"{text.bind(self.reader)}(a{n})"
            self.lines, self.form = [f"t{n} = {view}", f"p{n} = t{n}.address"], [f"t{n}.layout", f"t{n}.device"]
            self.variables = [self.name, self.address, f"t{n}"]

    @property
    def view(self) -> View:
        assert self.reader
        return self.reader(self.value)


class Parts:
    """Takes tuples and lists apart. Each part is in a variable `a{n}`, whose `n` goes on from that of its whole."""

    def __init__(self, text: Text) -> None:
        self._text = text
        self.tests: list[tuple[str, str]] = []
        """Of each part's type, with the line that takes it apart once it has passed."""
        self.arrays: list[Array] = []
        self.sequences: dict[str, Any] = {}
        self.others: dict[str, Any] = {}
        """Like the sequences, by `n`."""

    def add(self, n: str, value: Any) -> None:
        same = f"type(a{n}) is {self._text.bind(type(value))}"
        if is_sequence(value) and len(self.tests) + len(value) <= MOST_VALUES:
            self.tests.append((f"{same} and len(a{n}) == {len(value)}", unpack(f"a{n}_", range(len(value)), f"a{n}")))
            self.sequences[n] = value
            for place, item in enumerate(value):
                self.add(f"{n}_{place}", item)
            return
        self.tests.append((same, ""))
        if is_array(value):
            self.arrays.append(Array(self._text, n, value))
        else:
            self.others[n] = value

    def lines(self, otherwise: str) -> Iterator[str]:
        for test, line in self.tests:
            yield from (f"if not ({test}): {otherwise}", line)
        yield from (line for array in self.arrays for line in array.lines)


def parts_of(text: Text, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Parts:
    parts = Parts(text)
    for n, value in enumerate((*args, *kwargs.values())):
        parts.add(str(n), value)
    return parts


def variables_of(parts: Parts) -> str:
    """A plan's parameters."""
    return ", ".join(
        [*(name for array in parts.arrays for name in array.variables), *(f"a{n}" for n in parts.sequences)]
    )


def front_for(args: tuple[Any, ...], kwargs: dict[str, Any], is_trusted: bool) -> Front | None:
    """None if arguments of these types get no plan."""
    text, shelf = Text(), Shelf({}, {}, {})
    parts, missed = parts_of(text, args, kwargs), text.bind(MISSED)
    if not parts.arrays or not all(map(is_plain, parts.others.values())):
        return None
    # Ruda would not see a user's function read or write another library's array.
    if not (is_trusted or all(isinstance(array.value, Tensor) for array in parts.arrays)):
        return None
    key = [source for array in parts.arrays for source in (*array.form, f"{array.address} % {ALIGNMENT}")]
    key += [source for n, value in parts.others.items() if (source := _identity(f"a{n}", value))]
    # A function can see the order of its keywords.
    keywords = f"len(kwargs) != {len(kwargs)}" if len(kwargs) < 2 else f"tuple(kwargs) != {text.bind(tuple(kwargs))}"
    reads = [
        unpack("a", range(len(args)), "args"),
        *(f"a{n} = kwargs[{text.bind(name)}]" for n, name in enumerate(kwargs, len(args))),
        *parts.lines(f"return {missed}"),
        f"key = {display(key)}",
    ]
    body = [
        f"if len(args) != {len(args)} or {keywords}: return {missed}",
        "try:",
        *(f"    {line}" for line in reads),
        f"except {text.bind(_UNREADABLE)}: return {missed}",
        f"for plan in {text.bind(shelf.plans)}.get(key, ()):",
        f"    if (result := plan({variables_of(parts)})) is not {missed}: return result",
        f"return {text.bind(Missed)}(key, {text.bind(shelf)})",
    ]
    made: Front = text.function("args, kwargs", body)
    return made


def _identity(name: str, value: Any) -> str:
    """Text for what tells it from others of its type. Zeros are equal whatever their signs."""
    if isinstance(value, np.generic):
        return f"{name}.tobytes()"
    return {type(None): "", float: f"{name} or repr({name})", complex: f"repr({name})"}.get(type(value), name)

"""The arrays that a plan knows. Each view in its work is found in one of these, at a fixed offset."""

from collections.abc import Iterator

from ...runtime.device import View
from ..launcher import Text
from ..tensors.tensor import Tensor
from .keys import Array


class UnrepeatableError(Exception):
    """The call has run, but gets no plan."""


class Root:
    """An argument, what `each_time` gave, or with no `array` an allocation, whose view is `t{n}`."""

    def __init__(self, text: Text, n: str, view: View, array: Array | None = None) -> None:
        self._bind, self.n, self.view, self.array = text.bind, n, view, array
        self.value = array.value if array else None
        self.reading = array.reading if array else None
        self.step = int(n[1:].partition("_")[0]) if n.startswith("s") else -1
        """The place of the step that gives it, whose `n` is `s{step}`. Arguments come before them all."""
        self.is_own = array is None or type(array.value) is Tensor
        self.is_used = self.is_written = False

    def holds(self, view: View) -> bool:
        """Whether the view is a part of it."""
        offset, whole = view.address - self.view.address, self.view.layout
        is_inside = whole.low <= offset + view.layout.low and offset + view.layout.high <= whole.high
        return view.owner is self.view.owner and is_inside

    def is_near(self, other: "Root") -> bool:
        """Whether the bytes that they span overlap. They may still have no element in common."""
        a, b = self.view.layout, other.view.layout
        return a.low - b.high < other.view.address - self.view.address < a.high - b.low

    # The rest give Python text for a later call.

    def is_near_source(self, other: "Root") -> str:
        a, b = self.view.layout, other.view.layout
        return f"{self._bind(a.low - b.high)} < p{other.n} - p{self.n} < {self._bind(a.high - b.low)}"

    def address_of(self, view: View) -> str:
        return f"p{self.n} + {self._bind(offset)}" if (offset := view.address - self.view.address) else f"p{self.n}"

    def view_of(self, view: View) -> str:
        layout, offset = self._bind(view.layout), view.address - self.view.address
        if self.reading:
            return f"{self._bind(type(view))}({self.address_of(view)}, {layout}, {self._bind(view.device)}, a{self.n})"
        return (
            f"t{self.n}.seen_as({self._bind(offset)}, {layout})"
            if offset or view.layout is not self.view.layout
            else f"t{self.n}"
        )

    def is_on(self) -> str:
        return self.reading.is_on if self.reading else self.view.is_on_source(f"t{self.n}", self._bind)

    def is_alike(self) -> Iterator[str]:
        """Tests of all that a key leaves out."""
        is_writable = "" if self.view.is_writable() else "not "
        if self.reading:
            yield from (self.reading.is_alike, self.reading.has_no_gradient, f"{is_writable}{self.reading.is_writable}")
            yield f"p{self.n}" if self.reading.may_be_null else "True"
        elif not self.is_own:
            yield f"type(t{self.n}) is {self._bind(type(self.view))} and {is_writable}t{self.n}.is_writable()"

    def mark_written(self) -> str:
        if self.reading:
            return f"{self._bind(marker)}((a{self.n},))" if (marker := self.reading.mark_written) else ""
        return "" if self.is_own else f"t{self.n}.mark_written()"

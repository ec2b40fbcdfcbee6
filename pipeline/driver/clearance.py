"""Which launches of a kernel have been proved free of races.

Most proofs hold for every launch. One that needs something of the launch clears those that meet its conditions, and a
launch that meets no known set is proved in its turn. The code stays the same.
"""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from ..core import host
from ..core.dtypes import Number
from ..core.host import Expr
from ..core.targets import Target
from ..runtime.device import View
from ..runtime.layout import Layout
from .arguments.reading import Decoded
from .launcher import Writer, display, unpack

if TYPE_CHECKING:
    from .compiler import Proved

KEPT_PROOFS = 64

_Test = Callable[[Sequence[Layout], Sequence[Any], Sequence[int]], bool]


class Clearance:
    def __init__(self, decoded: Decoded, rank: int, proofs: Sequence[tuple[Expr, ...]] = ()) -> None:
        self._decoded, self._rank = decoded, rank
        self._counts = {"l": len(decoded.tensors), "n": len(decoded.numbers), "e": rank}
        self.proofs = {conditions: self._test(conditions) for conditions in proofs}
        """The conditions of each, the latest first."""

    def _test(self, conditions: Sequence[Expr]) -> _Test:
        writer = Writer(self._decoded, self._rank)
        body = [
            *(unpack(x, range(count), x) for x, count in self._counts.items()),
            f"return {_all(writer, conditions)}",
        ]
        test: _Test = writer.function(", ".join(self._counts), body)
        return test

    def covers(self, views: Sequence[View], numbers: Sequence[Any], extents: Sequence[int]) -> bool:
        return self._covers([view.layout for view in views], numbers, extents)

    def _covers(self, layouts: Sequence[Layout], numbers: Sequence[Any], extents: Sequence[int]) -> bool:
        return any(test(layouts, numbers, extents) for test in self.proofs.values())

    def prove(
        self, proved: "Proved", target: Target, views: Sequence[View], numbers: Sequence[Any], extents: Sequence[int]
    ) -> tuple[Expr, ...]:
        """Raises `RaceError`, or gives the conditions under which this launch has been cleared."""
        from . import compiler

        conditions = compiler.prove_launch(proved, target, self._example(views, numbers, extents))
        test = self._test(conditions)
        assert test([view.layout for view in views], numbers, extents)
        self.proofs = dict([(conditions, test), *self.proofs.items()][: KEPT_PROOFS if conditions else 1])
        return conditions

    def source(self, writer: Writer) -> str:
        """The same as `covers`, with the latest proof's conditions written out."""
        launch = (display(f"{prefix}{place}" for place in range(count)) for prefix, count in self._counts.items())
        return f"({_all(writer, next(iter(self.proofs)))} or {writer.bind(self._covers)}({', '.join(launch)}))"

    def _example(self, views: Sequence[View], numbers: Sequence[Any], extents: Sequence[int]) -> dict[str, Number]:
        example: dict[str, Number] = {str(host.extent(axis)): count for axis, count in enumerate(extents)}
        for name, view in zip(self._decoded.tensors, views, strict=True):
            example |= {str(host.shape(name, axis)): length for axis, length in enumerate(view.layout.shape)}
        for number, value in zip(self._decoded.numbers, numbers, strict=True):
            parts = {".real": value.real, ".imag": value.imag} if number.dtype.is_complex else {"": value}
            example |= {number.name + suffix: part for suffix, part in parts.items()}
        return example


def _all(writer: Writer, conditions: Sequence[Expr]) -> str:
    return " and ".join(map(writer.source, conditions)) or "True"

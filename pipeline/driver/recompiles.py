"""Notices a kernel that is compiled again and again, and says why."""

from collections.abc import Hashable, Iterator

from ..core.manifest import Manifest, fingerprint
from ..core.specialization import (
    Argument,
    ConstantArgument,
    PieceArgument,
    RecordArgument,
    Specialization,
    TensorArgument,
)

_WARN_AT = 8


class History:
    def __init__(self, name: str) -> None:
        self._name = name
        self._last: dict[Hashable, tuple[int, Specialization]] = {}
        """For each device and target, how often it has been compiled, and for what last."""

    def add(self, place: Hashable, new: Specialization, outdated: Manifest | None) -> str | None:
        """Gives a warning, if one is due. `outdated` is that of a form for the same arguments."""
        count, old = self._last.get(place, (0, new))
        self._last[place] = count + 1, new
        if count != _WARN_AT:
            return None
        causes = _differences(old, new) if outdated is None else [f"`{outdated.changed()}`"]
        return (
            f"`{self._name}` has been recompiled {count} times, this time because these changed:"
            f" {'; '.join(causes)}. Pass what changes often as a plain number or tensor argument."
        )


def _differences(old: Specialization, new: Specialization) -> Iterator[str]:
    """What a user would recognise as the reasons for compiling `new` after `old`."""
    for name, argument in new.arguments.items():
        if _cuts(argument) != _cuts(old.arguments[name]):
            yield f"the pieces of `{name}`"
        elif _outline(argument) != _outline(old.arguments[name]):
            argument = argument.tensor if isinstance(argument, PieceArgument) else argument
            what = {ConstantArgument: "compile-time value", TensorArgument: "dtype, rank, strides or aliasing"}
            yield f"the {what.get(type(argument), 'type')} of `{name}`"
    if new.geometry.tiles != old.geometry.tiles:
        yield "the form of the launch"
    elif new.geometry != old.geometry:
        yield "the block's dim" if new.geometry.block != old.geometry.block else "the rank of the launch"
    if new.aligned != old.aligned:
        yield "the alignment of its tensors"
    if new.narrow != old.narrow:
        yield "whether its sizes fit 32 bits"


def _cuts(argument: Argument) -> list[object]:
    if isinstance(argument, RecordArgument):
        return [cut for field in argument.fields for cut in _cuts(field)]
    return [(argument.shape, argument.axes)] if isinstance(argument, PieceArgument) else []


def _outline(argument: Argument) -> object:
    if isinstance(argument, RecordArgument):
        return argument.cls, *map(_outline, argument.fields)
    return fingerprint(argument.value) if isinstance(argument, ConstantArgument) else argument

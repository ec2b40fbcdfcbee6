"""The variables of one path. They remember what was assigned, so that a meeting of paths need look at nothing else."""

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

from .values import Value


class Change(NamedTuple):
    key: Hashable
    was_bound: bool
    earlier: Any
    number: int


class Variables(dict[Hashable, Value]):
    __slots__ = ("last",)

    def __init__(self, other: "Variables | None" = None) -> None:
        """A copy, which shares the history so far."""
        super().__init__(other or ())
        self.last: Change = Change(None, False, None, 0) if other is None else other.last

    def __setitem__(self, key: Hashable, value: Value) -> None:
        self.last = Change(key, key in self, self.last, self.last.number + 1)
        super().__setitem__(key, value)

    def take(self, key: Hashable, default: Value = None) -> Value:
        """Use this, and not `pop` or `del`."""
        self.last = Change(key, key in self, self.last, self.last.number + 1)
        return self.pop(key, default)


def differences(paths: Sequence[Variables]) -> tuple[Change, dict[Hashable, bool]]:
    """The last change that all these share. Then the keys that any has changed since, and whether each was bound."""
    by_number: dict[int, dict[int, Change]] = {}
    for path in paths:
        by_number.setdefault(path.last.number, {})[id(path.last)] = path.last
    since: list[Change] = []
    number = max(by_number)
    while len(changes := by_number.pop(number)) > 1 or by_number:
        number -= 1
        since += changes.values()
        by_number.setdefault(number, {}).update((id(change.earlier), change.earlier) for change in changes.values())
    (shared,) = changes.values()
    keys: dict[Hashable, bool] = {}
    for change in reversed(since):
        keys.setdefault(change.key, change.was_bound)
    return shared, keys

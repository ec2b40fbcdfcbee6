"""The unlinked text of some crates, from which each kernel's part is cut.

So linking a kernel costs what that kernel uses, however large its crate, and an edit to another leaves it as it was.
"""

import re
from collections.abc import Iterator, Sequence

from .text import NAME

_ITEM = re.compile(
    rf"\n(?:define [^@\n]*(@{NAME})(?s:.*?)\n\}}|declare [^@\n]*(@{NAME}).*|(@{NAME}|!\d+) = .*|;.*|(?=\n))"
)
# Strings and comments are matched only so that what they hold is passed over.
_MENTION = re.compile(rf'(@{NAME}|!\d+)|"[^"]*"|;.*')
_CHECKSUM = re.compile(r', checksumkind: \w+, checksum: "\w+"')


class Unit:
    """One crate: its functions, globals and metadata by name, with their sigils, and the text that is none of those."""

    def __init__(self, text: str) -> None:
        self.items: dict[str, str] = {}
        self.rest = _ITEM.sub(self._take, f"\n{text}")

    def _take(self, found: re.Match[str]) -> str:
        if found.lastindex:
            self.items[found[found.lastindex]] = found[0]
        return ""

    def around(self, name: str) -> str:
        """An item, and those that it mentions."""
        item = self.items.get(name, "")
        return item + "".join(self.items.get(other, "") for other in _mentions(item))


class Program:
    def __init__(self, texts: Sequence[str]) -> None:
        self.units = [Unit(text) for text in texts]

    def spellings(self, symbol: str) -> Iterator[str]:
        """Each crate's declaration or definition."""
        return (unit.items[symbol] for unit in self.units if symbol in unit.items)

    def cut(self, symbol: str) -> list[str]:
        """Of each crate, what a symbol leads to."""
        kept: dict[Unit, dict[str, str]] = {unit: {} for unit in self.units}
        pending = [(unit, name) for unit in self.units for name in (*_mentions(unit.rest), symbol)]
        while pending:
            home, name = pending.pop()
            # Each crate numbers its metadata and its nameless globals for itself.
            for unit in [home] if name[1:].isdecimal() else self.units:
                if name in unit.items and name not in kept[unit]:
                    kept[unit][name] = item = unit.items[name]
                    pending += ((unit, other) for other in _mentions(item))
        # A file's checksum changes with any edit to it.
        return [_CHECKSUM.sub("", unit.rest + _joined(items)) + "\n" for unit, items in kept.items()]


def _joined(items: dict[str, str]) -> str:
    """LLVM reads nameless globals only in the order of their numbers."""
    names = sorted(items, key=lambda name: int(name[1:]) if name[0] == "@" and name[1:].isdecimal() else -1)
    return "".join(items[name] for name in names)


def _mentions(text: str) -> Iterator[str]:
    return filter(None, _MENTION.findall(text))

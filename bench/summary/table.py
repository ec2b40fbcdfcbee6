"""The table, in Markdown."""

from collections.abc import Callable, Iterable, Iterator, Mapping

from .entries import Entry


def table(groups: Mapping[str, list[Entry]]) -> Iterator[str]:
    yield "| Work | Beside | Ruda's rate or time | Speed | Goal |"
    yield "|---|---|---|---|---|"
    for title, entries in groups.items():
        yield f"| **{title}** | | | | |"
        for entry in entries:
            goal = f"{entry.goal:.3g}" if entry.goal else ""
            cells = entry.work, entry.peer, _amount(entry), _span(entry.speeds, _speed)
            yield f"| {' | '.join(cells)} | {f'**{goal}, missed**' if entry.is_missed else goal} |"


def _span(values: Iterable[float], spell: Callable[[float], str]) -> str:
    least, *_ = ordered = sorted(values)
    return " to ".join(dict.fromkeys(map(spell, (least, ordered[-1]))))


def _speed(speed: float) -> str:
    return f"{speed:.3f}" if 0.85 < speed < 1.2 else f"{speed:#.3g}"


def _rounded(amount: float) -> str:
    return f"{amount:,.0f}" if amount >= 100 else f"{amount:.3g}"


def _amount(entry: Entry) -> str:
    """Nothing, where the figures are of different kinds."""
    unit, *others = {figure.unit for figure in entry.figures} - {""} or {""}
    if others or not unit:
        return ""
    amounts, scale = [figure.amount for figure in entry.figures if figure.unit], 1.0
    if unit == "s":
        unit, scale = ("ms", 1e3) if max(amounts) >= 1e-3 else ("µs", 1e6)
    return f"{_span((amount * scale for amount in amounts), _rounded)} {unit}"

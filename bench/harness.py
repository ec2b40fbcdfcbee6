"""What a benchmark is, and how it is timed beside its peer."""

import statistics
import time
import traceback
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

Work = Callable[[], object]
Timed = Callable[[], str]
"""Times what is ready, and gives the row's line."""

NO_TRITON = "RUDA_BENCH_NO_TRITON"


@dataclass(frozen=True)
class Figure:
    name: str
    speed: float
    """The peer's time over Ruda's."""
    goal: float | None
    """The least speed that meets it."""
    amount: float = 0
    """Ruda's own rate or time."""
    unit: str = ""


class Line(str):
    """What a row prints, with the figures in it."""

    figures: Sequence[Figure]

    def __new__(cls, text: str, *figures: Figure) -> "Line":
        line = super().__new__(cls, text)
        line.figures = figures
        return line


def wall_clock(work: Work) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


@dataclass(frozen=True)
class Race:
    """Two ways to do one job, whose results have been checked."""

    ours: Work
    peer: Work
    clock: Callable[[Work], float] = wall_clock
    """The seconds that one run of the work takes."""
    rounds: int = 15
    bytes_moved: int = 0
    """The least traffic that the job needs, where bandwidth is what limits it."""
    operations: int = 0
    """Or its floating-point operations."""
    rest: float = 0
    """The seconds to idle before each timing."""
    others: Mapping[str, Work] = field(default_factory=dict)
    """Further ways, by name, which are shown but set no goal."""
    notes: Sequence[str] = ()

    def rate(self, seconds: float) -> tuple[float, str]:
        if self.operations:
            return self.operations / seconds / 1e12, "TFLOP/s"
        return (self.bytes_moved / seconds / 1e9, "GB/s") if self.bytes_moved else (seconds, "s")

    def run(self) -> list[list[float]]:
        """Each side's times. The sides take turns, and turns at going first, so that drift favours none."""
        sides: list[tuple[Work, list[float]]] = [(work, []) for work in (self.ours, self.peer, *self.others.values())]
        for turn in range(self.rounds):
            for place in range(turn, turn + len(sides)):
                work, times = sides[place % len(sides)]
                if self.rest:
                    time.sleep(self.rest)
                times.append(self.clock(work))
        return [times for _, times in sides]


@dataclass(frozen=True)
class Benchmark:
    name: str
    peer: str
    prepare: Callable[[], Race]
    """Makes the inputs, runs both sides once, and raises if a result is wrong."""
    min_speed: float | None = None
    """The goal, as the least ratio of the peer's time to Ruda's."""
    max_time: float | None = None
    """Or as the greatest ratio of Ruda's time to the peer's."""

    def ready(self) -> Timed:
        return partial(self._report, self.prepare())

    def _report(self, race: Race) -> str:
        return self.line(race, [statistics.median(side) for side in race.run()])

    def line(self, race: Race, times: Sequence[float]) -> Line:
        ours, peer, *others = times
        if self.min_speed is not None:
            ratio, goal, met = f"{peer / ours:5.3f} x speed", f">= {self.min_speed}", peer / ours >= self.min_speed
        else:
            ratio, goal = f"{ours / peer:5.3f} x time ", f"<= {self.max_time}"
            met = self.max_time is not None and ours / peer <= self.max_time
        verdict = f"goal {goal:7} {'met' if met else 'MISSED':6}" if self.min_speed or self.max_time else ""
        amount, unit = race.rate(ours)
        rate = "" if unit == "s" else f"{amount:,.0f} {unit}"
        line = f"{self.name:24} {_duration(ours)} {rate:>13}   {self.peer:9} {_duration(peer)}   {ratio}   {verdict}"
        least = self.min_speed or (1 / self.max_time if self.max_time else None)
        figures = [Figure(self.name, peer / ours, least, amount, unit)]
        for name, seconds in zip(race.others, others, strict=True):
            line += f"   {name} {_duration(seconds)} {seconds / ours:5.3f} x"
            figures.append(Figure(f"{name}: {self.name}", seconds / ours, None))
        return Line("\n    ".join([line.rstrip(), *race.notes]), *figures)


@dataclass(frozen=True)
class Overhead:
    """What bounds checks cost: a kernel beside the same under `unsafe(check_bounds=False)`."""

    name: str
    prepare: Callable[[], Race]
    most: float | None = None
    """The goal, as a share of the unchecked time. A cost within the run's own spread also meets it."""
    rounds: int = 41

    def ready(self) -> Timed:
        return partial(self._report, replace(self.prepare(), rounds=self.rounds))

    def _report(self, race: Race) -> str:
        times = race.run()
        (checked, unchecked), spread = map(statistics.median, times), max(map(_spread, times))
        cost = checked / unchecked - 1
        allowed = max(self.most or 0, spread)
        verdict = f"goal <= {self.most:.1%} {'met' if cost <= allowed else 'MISSED'}" if self.most else ""
        sides = f"{_duration(checked)}   unchecked {_duration(unchecked)}"
        figure = Figure(self.name, unchecked / checked, self.most and 1 / (1 + allowed))
        return Line(f"{self.name:24} {sides}   {cost:+7.2%}   spread {spread:5.2%}   {verdict}", figure)


def _spread(times: list[float]) -> float:
    """The range of the middle half, as a share of the median."""
    low, middle, high = statistics.quantiles(times)
    return (high - low) / middle


@dataclass(frozen=True)
class Check:
    """A row that takes its own measure."""

    name: str
    report_on: Callable[[], str]
    """Says what it found, or raises."""

    def ready(self) -> Timed:
        return self._report

    def _report(self) -> Line:
        found = self.report_on()
        return Line(f"{self.name:24} {found}", *figures_in(found))


def figures_in(line: str) -> Sequence[Figure]:
    return line.figures if isinstance(line, Line) else ()


Row = Benchmark | Overhead | Check


class Unavailable(Exception):
    """This machine lacks a device or a peer. The message says which."""


def attempt(name, step):
    """What a step of a row gives, and None; or None, and the row's line with whether it counts as a success."""
    try:
        return step(), None
    except Unavailable as reason:
        return None, (f"{name:24} skipped: {reason}", True)
    except Exception as error:
        last = traceback.extract_tb(error.__traceback__)[-1]
        told = f"{type(error).__name__}: {error}"[:800].replace("\n", "\n    ")
        return None, (f"{name:24} FAILED at {last.filename.rpartition('/')[2]}:{last.lineno}: {told}", False)


def outcome(row: Row) -> tuple[str, bool]:
    line, otherwise = attempt(row.name, lambda: row.ready()())
    return otherwise or (line, True)


def _duration(seconds: float) -> str:
    return f"{seconds * 1e3:9.3f} ms" if seconds >= 1e-4 else f"{seconds * 1e6:9.3f} us"

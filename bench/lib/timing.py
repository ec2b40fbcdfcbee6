"""Times library calls on the GPU alone. Many are shorter than Python's part in them, so each side replays a graph."""

import itertools
import math
import statistics
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial

import torch

from ..harness import Benchmark, Figure, Line, Race, Timed, Work

BURST_SECONDS, REST_SECONDS = 0.002, 0.006
"""Under a steady load the power limit lowers the clock, by an amount that depends on what ran just before."""

_PAST_THE_CACHE = 160 << 20


def in_turn(work: Callable[..., object], *tensors: torch.Tensor) -> Work:
    """Calls `work` on one set of copies after another, so that the last call has not left its inputs in the cache."""
    count = min(math.ceil(_PAST_THE_CACHE / sum(tensor.nbytes for tensor in tensors)), 64)
    turns = itertools.cycle([tensors, *([tensor.clone() for tensor in tensors] for _ in range(count - 1))])
    return lambda: work(*next(turns))


class Replay:
    """A burst of calls as one CUDA graph. Calling it gives the seconds for each."""

    def __init__(self, work: Work) -> None:
        work()
        # The graph does not own the tensors that the work keeps.
        self._work, self._calls, self._graph = work, 0, None

    def _capture(self, calls: int) -> None:
        self._calls, self._graph = calls, torch.cuda.CUDAGraph()
        torch.cuda.synchronize()
        with torch.cuda.stream(torch.cuda.Stream()):
            self._graph.capture_begin()
            for _ in range(calls):
                self._work()
            self._graph.capture_end()

    def __call__(self) -> float:
        if self._graph is None:
            self._capture(1)
            self._capture(min(max(round(BURST_SECONDS / self()), 2), 64))
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        self._graph.replay()
        start.record()
        self._graph.replay()
        end.record()
        end.synchronize()
        return start.elapsed_time(end) / 1e3 / self._calls


def race(ours: Work, peer: Work, others: Mapping[str, Work] | None = None, **amounts) -> Race:
    """Of work whose results have been checked."""
    shown = {name: Replay(work) for name, work in (others or {}).items()}
    return Race(Replay(ours), Replay(peer), lambda replay: replay(), 7, rest=REST_SECONDS, others=shown, **amounts)


def check(found: torch.Tensor, expected: torch.Tensor, tolerance: float = 0) -> None:
    """An element may be off by a share of its own size and of the typical one's."""
    assert found.shape == expected.shape, f"the shape is {found.shape}, for {expected.shape}"
    if tolerance:
        size = expected.abs().float()
        right = (found - expected).abs() <= tolerance * (size + size.square().mean().sqrt())
    else:
        right = found == expected
    assert right.all(), f"{int((~right).sum()):,} of {right.numel():,} elements are wrong"


@dataclass(frozen=True)
class Shapes:
    """One function on many shapes, with a goal for the geometric mean of its speeds, and perhaps one for the least."""

    name: str
    peer: str
    prepares: Mapping[str, Callable[[], Race]]
    mean_speed: float
    least_speed: float = 0

    def ready(self) -> Timed:
        return partial(self._report, {label: prepare() for label, prepare in self.prepares.items()})

    def _report(self, races: Mapping[str, Race]) -> str:
        lines, speeds = [], []
        for label, one in races.items():
            times = [statistics.median(side) for side in one.run()]
            lines.append(Benchmark(label, self.peer, self.prepares[label], self.least_speed).line(one, times))
            speeds.append(times[1] / times[0])
        mean = statistics.geometric_mean(speeds)
        verdict = "met" if mean >= self.mean_speed and min(speeds) >= self.least_speed else "MISSED"
        summary = f"geometric mean {mean:5.3f} x {self.peer}, least {min(speeds):5.3f}   goal >= {self.mean_speed}"
        parts = (replace(line.figures[0], name=f"{self.name}: {line.figures[0].name}") for line in lines)
        text = "\n    ".join([f"{self.name:24} {summary} {verdict}", *lines])
        return Line(text, Figure(self.name, mean, self.mean_speed or None), *parts)

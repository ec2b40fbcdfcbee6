"""All that is compiled into one pass over memory, and where its lines lie in shared memory."""

import enum
import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ._butterflies import powers

_BANK_BYTES = 128


class Form(enum.Enum):
    """How a tensor's line holds the complex points of a transform."""

    PLAIN = "an element for each"
    REAL = "their real parts alone"
    PAIRS = "two real elements for each"
    MIRRORED = "the first half of a Hermitian line"
    TANGLED = "the first half of a Hermitian line twice as long, whose transform is to come out in pairs"


@dataclass(frozen=True)
class Stage:
    radix: int
    count: int
    """The butterflies in a line."""
    rest: int
    """The product of the later radices."""
    table: int
    """Where its twiddles start."""
    below: int
    """The unit of the digit of a butterfly's number that picks its twiddle."""
    across: bool = False
    """Whether neighbouring threads take neighbouring lines, and not neighbouring butterflies."""
    step: int = 0
    """In shared memory, from one of a butterfly's points to the next."""
    digits: tuple[tuple[int, int, int], ...] = ()
    """Those of a butterfly's number: the unit and the length of each, and its step in shared memory."""
    is_first: bool = False
    is_last: bool = False
    convolves: bool = False
    """It ends a transform, multiplies the spectrum, and starts another, whose stages `return` in the opposite order."""
    returns: bool = False
    untangles: bool = False
    """It turns the spectrum of a real line's pairs into the line's own."""


@dataclass(frozen=True)
class Pass:
    """Transforms of `size` points: one factor of `length`, after others whose product is `span`."""

    dtype: Any
    axis: int
    length: int
    size: int
    span: int = 1
    source: Form = Form.PLAIN
    sink: Form = Form.PLAIN
    pads: bool = False
    """The input's lines may end early."""
    clips: bool = False
    """So may the result's."""
    convolved: bool = False
    """It ends a convolution, which wants nothing of its second half."""
    lines: int = 1
    threads: int = 1
    stages: tuple[Stage, ...] = ()
    pitch: int = 0
    """In shared memory, from one line to the next."""
    slots: int = 0

    @property
    def grain(self) -> int:
        """The root of unity that is m steps round is a coarse one for `m // grain` times a fine one for the rest."""
        return 1 << (self.span * self.size).bit_length() // 2


@dataclass(frozen=True)
class Schedule:
    radices: tuple[int, ...]
    lines: int
    threads: int
    loads_across: bool
    stores_across: bool
    interleaves: bool = False
    """Whether the same point of all lines lies together in shared memory, as a CPU's vectors want."""


def scheduled(p: Pass, schedule: Schedule, room: int, convolves: bool, untangles: bool) -> Pass:
    """With the padding, within `room` slots, that gives the fewest bank conflicts."""
    p, size = replace(p, lines=schedule.lines, threads=schedule.threads), p.size
    first = schedule.radices[0]

    def laid_out(pad: int, pitch: int, step: int = 1) -> Pass:
        stages = _stages(schedule, pad, step, convolves, untangles)
        return replace(p, stages=stages, pitch=pitch, slots=max(pitch, size) * p.lines)

    if schedule.interleaves:
        return laid_out(0, 1, p.lines)
    banks = _BANK_BYTES // np.dtype(p.dtype).itemsize
    pads = range(min(banks, size // first // 4 + 2))
    layouts = [(pad, size + first * pad + gap) for pad in pads for gap in range(min(banks, size) if p.lines > 1 else 1)]
    fitting = [laid_out(pad, pitch) for pad, pitch in layouts if pitch * p.lines <= room or pitch == size]
    return min(fitting, key=lambda one: (_conflicts(one, banks), one.pitch))


def _stages(schedule: Schedule, pad: int, unit: int, convolves: bool, untangles: bool) -> tuple[Stage, ...]:
    radices = schedule.radices + (1,) * untangles
    size, stages, table = math.prod(radices), [], 0
    rests = [math.prod(radices[axis + 1 :]) for axis in range(len(radices))]
    steps = [(rest + pad * (axis == 0)) * unit for axis, rest in enumerate(rests)]
    for axis, (radix, rest) in enumerate(zip(radices, rests, strict=True)):
        # The first stage so counts in the input's order, and the last in the result's.
        # Otherwise runs of neighbours go first if they fill a vector, and the padded axis if not.
        earlier, below = list(zip(radices[:axis], steps, strict=False)), 1 if rest % 16 == 0 else size // radix // rest
        lengths, its_steps = zip(*([(rest, unit), *earlier] if below == 1 else [*earlier, (rest, unit)]), strict=True)
        digits = tuple((math.prod(lengths[:i]), n, its_steps[i]) for i, n in enumerate(lengths) if n > 1)
        stages.append(Stage(radix, size // radix, rest, table, below, schedule.interleaves, steps[axis], digits))
        table += len(powers(radix)) * rest
    if untangles:
        stages[-1] = replace(stages[-1], count=size // 2 + 1, untangles=True)
    if convolves:
        stages[-1:] = [replace(stages[-1], convolves=True), *(replace(one, returns=True) for one in stages[-2::-1])]
    stages[0] = replace(stages[0], across=schedule.loads_across, is_first=True)
    stages[-1] = replace(stages[-1], across=schedule.stores_across, is_last=True)
    return tuple(stages)


def _conflicts(p: Pass, banks: int) -> int:
    """The turns that the first threads take over shared memory."""
    total = 0
    for stage in p.stages:
        work = np.arange(min(stage.count * p.lines, 8 * banks))
        j, line = np.divmod(work, p.lines) if stage.across else np.divmod(work, stage.count)[::-1]
        slots = line * p.pitch + sum(j // below % length * step for below, length, step in stage.digits)
        users = np.bincount(work // banks * banks + slots % banks, minlength=8 * banks)
        total += int(users.reshape(8, banks).max(axis=1).sum()) * (1 if stage.is_first or stage.is_last else 2)
    return total

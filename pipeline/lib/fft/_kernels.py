"""One pass over memory, in which each block transforms a few lines.

A line of 60 = 5 * 4 * 3 points lies in shared memory as an array of that shape, and each *stage* transforms one of its
axes in place. The first stage reads the tensor and the last writes the result, in the order of the reversed axes.
"""

from typing import Any, NamedTuple

import ruda

from ._butterflies import Values, butterfly, times, times_minus_i, twiddled
from ._passes import Form, Pass, Stage


class Tables(NamedTuple):
    """`_tables.py` makes them. Those that a pass does not need are None."""

    twiddles: Any = None
    """Between the stages of a line."""
    roots: Any = None
    """Between the passes of a long transform."""
    halves: Any = None
    """The roots that join the even and odd halves of a real transform."""
    before: Any = None
    """Multiplies the input, which is zero past this table's end."""
    between: Any = None
    """Multiplies the spectrum of a convolution."""
    after: Any = None
    """Multiplies the conjugate of the result, which is dropped past this table's end."""


class Signs(NamedTuple):
    """An inverse transform is the conjugate of the forward one of the conjugate, so both have one kernel."""

    imag_in: Any = 1.0
    real_out: Any = 1.0
    imag_out: Any = 1.0


def transform(x: Any, y: Any, tables: Tables, signs: Signs, p: ruda.Const) -> None:
    """A result in pairs has one more axis, of length 2."""
    assert with_item(x.shape, p.axis, 0) == with_item(y.shape[: x.ndim], p.axis, 0)
    assert all(length > 0 for length in x.shape + y.shape)
    assert tables.before is None or 0 < len(tables.before) <= p.length // 2
    shared = ruda.shared(p.slots, p.dtype) if len(p.stages) > 1 else None
    for stage in p.stages:
        if not stage.is_first:
            ruda.barrier()
        total = stage.count * p.lines
        for start in range(0, total, p.threads):
            work = start + ruda.thread_idx.x
            j, line = divmod(work, p.lines) if stage.across else divmod(work, stage.count)[::-1]
            place = _unravel(ruda.block_idx.x * p.lines + line, with_item(x.shape, p.axis, p.length // p.size))
            if (total % p.threads == 0 or work < total) and place[0] < len(x):
                row = with_item(place, p.axis, slice(None))
                mine = Line(x[row], y[row], place[p.axis], shared, line * p.pitch, tables, signs, p)
                (mine.untangle if stage.untangles else mine.run)(stage, j)


def with_item(items: tuple[Any, ...], axis: int, item: Any) -> tuple[Any, ...]:
    return *items[:axis], item, *items[axis + 1 :]


def _unravel(number: int, shape: tuple[int, ...]) -> tuple[int, ...]:
    return (number,) if len(shape) == 1 else (*_unravel(number // shape[-1], shape[:-1]), number % shape[-1])


class Line(NamedTuple):
    x: Any
    y: Any
    part: int
    """Which of a long transform's interleaved lines this is."""
    shared: Any
    start: int
    tables: Tables
    signs: Signs
    p: Pass

    def slot(self, stage: Stage, j: int) -> int:
        return self.start + sum(j // below % length * step for below, length, step in stage.digits)

    def run(self, stage: Stage, j: int) -> None:
        """Butterfly `j`."""
        p, tables, slot, points = self.p, self.tables, self.slot(stage, j), range(stage.radix)

        def twiddle(row: int, _: int) -> Any:
            return tables.twiddles[stage.table + row * stage.rest + j // stage.below % stage.rest]

        v = self.first_values(stage, j) if stage.is_first else [self.shared[slot + r * stage.step] for r in points]
        if stage.rest == 1:
            v = butterfly(v)
        else:
            v = butterfly(twiddled(v, twiddle)) if stage.returns else twiddled(butterfly(v), twiddle)
        if stage.convolves:
            v = butterfly([times(v[r].conjugate(), tables.between[j + r * stage.count]) for r in points])
        first = self.part // p.span * p.span * p.size + self.part % p.span
        for r in ruda.unroll(points):
            if not stage.is_last:
                self.shared[slot + r * stage.step] = v[r]
            elif not (p.convolved and 2 * r >= stage.radix):
                self.write(first + (j + r * stage.count) * p.span, v[r])

    def untangle(self, stage: Stage, k: int) -> None:
        n = self.p.size
        low, high = self.shared[self.slot(stage, k)], self.shared[self.slot(stage, (n - k) % n)]
        _untangle(self.y, k, n, low, high, self.tables.halves[k], self.signs)

    def first_values(self, stage: Stage, j: int) -> Values:
        """Between passes this is Stockham's transform, with the twiddles on the way in."""
        p, roots = self.p, self.tables.roots
        filled = stage.radix if self.tables.before is None else ruda.cdiv(stage.radix, 2)
        v = [self.weighted(self.part + (j + r * stage.count) * (p.length // p.size)) for r in range(filled)]
        v += [0j] * (stage.radix - filled)
        if p.span == 1:
            return v

        def root(power: int) -> Any:
            # The fine roots are kept less 1, which leaves all their digits for the part that varies.
            coarse, fine = divmod(self.part % p.span * power, p.grain)
            return roots[p.grain + coarse] + times(roots[p.grain + coarse], roots[fine])

        common = root(j)
        return twiddled([times(value, common) for value in v], lambda _, power: root(power * stage.count))

    def weighted(self, i: int) -> Any:
        if (weights := self.tables.before) is None:
            return self.read(i, self.p.length)
        # With no branch round them, the loads overlap.
        inside = min(i, len(weights) - 1)
        value = times(self.read(inside, len(weights)), weights[inside])
        return value if i < len(weights) else 0

    def read(self, i: int, n: int) -> Any:
        """Point `i` of the `n` complex ones that are transformed."""
        source, sign = self.p.source, self.signs.imag_in
        if source is Form.PAIRS:
            return complex(self.element(2 * i).real, self.element(2 * i + 1).real)
        if source is Form.PLAIN:
            z = self.element(i)
            return complex(z.real, z.imag * sign)
        # The ends of a Hermitian spectrum are real, whatever is stored there.
        if source is Form.MIRRORED:
            z = self.element(min(i, n - i))
            return complex(z.real, 0 if i == 0 else (z.imag if 2 * i < n else -z.imag) * sign)
        low, high = (complex(z.real, 0 if i == 0 else z.imag * sign) for z in (self.element(i), self.element(n - i)))
        return low + high.conjugate() - times_minus_i(times(low - high.conjugate(), self.tables.halves[i]))

    def element(self, i: int) -> Any:
        value = complex(self.x[min(i, len(self.x) - 1) if self.p.pads else i])
        return value if not self.p.pads or i < len(self.x) else 0

    def write(self, k: int, value: Any) -> None:
        y, sink, weights = self.y, self.p.sink, self.tables.after
        if not self.p.clips or k < (len(y) if weights is None else min(len(y), len(weights))):
            z = _signed(value if weights is None else times(value.conjugate(), weights[k]), self.signs)
            if sink is Form.PAIRS:
                y[k, 0], y[k, 1] = z.real, z.imag
            else:
                y[k] = z.real if sink is Form.REAL else z


def _signed(z: Any, signs: Signs) -> Any:
    return complex(z.real * signs.real_out, z.imag * signs.imag_out)


def _untangle(y: Any, k: int, n: int, low: Any, high: Any, root: Any, signs: Signs) -> None:
    """Twice points k and n - k of a real line's spectrum, from the same points of the spectrum of its n pairs."""
    even, odd = low + high.conjugate(), times_minus_i(times(low - high.conjugate(), root))
    y[k] = _signed(even + odd, signs)
    if 2 * k < n:
        y[n - k] = _signed((even - odd).conjugate(), signs)


@ruda.kernel
def untangle(z: Any, y: Any, halves: Any, signs: Signs, axis: ruda.Const) -> None:
    """For lines that no block holds whole."""
    place, n = ruda.position(), z.shape[axis]
    k, row = place[axis], with_item(place, axis, slice(None))
    if 2 * k <= n:
        _untangle(y[row], k, n, z[row][k], z[row][n - k if k else 0], halves[k], signs)

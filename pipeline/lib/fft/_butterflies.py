"""Short transforms in one thread's registers. Their loops and roots of unity are gone by run time."""

import math
from collections.abc import Callable
from typing import Any

PRIMES = 2, 3, 5, 7, 11, 13
"""Those that have a butterfly, whose code grows as the square of the prime."""

Values = list[Any]


def butterfly(v: Values) -> Values:
    """The forward transform."""
    n = len(v)
    if n <= 2:
        return v if n == 1 else [v[0] + v[1], v[0] - v[1]]
    if n == 4:
        a, b, c, d = v[0] + v[2], v[0] - v[2], v[1] + v[3], times_minus_i(v[1] - v[3])
        return [a + c, b + d, a - c, b - d]
    if n in PRIMES:
        return _of_odd_length(v)
    p = 4 if n % 4 == 0 else next(prime for prime in PRIMES if n % prime == 0)
    q = n // p
    if math.gcd(p, q) == 1:
        # Good and Thomas's order needs no twiddles.
        columns = [butterfly([v[(j * p + i * q) % n] for i in range(p)]) for j in range(q)]
        rows = [butterfly([column[k] for column in columns]) for k in range(p)]
        return [rows[k % p][k % q] for k in range(n)]
    columns = [butterfly(v[j::q]) for j in range(q)]
    rows = [butterfly([_turned(columns[j][k], j * k, n) for j in range(q)]) for k in range(p)]
    return [rows[k % p][k // p] for k in range(n)]


def _of_odd_length(v: Values) -> Values:
    """Terms j and n - j share their cosines and sines, and so do results k and n - k."""
    n, half = len(v), range(1, len(v) // 2 + 1)
    sums, differences = [v[j] + v[n - j] for j in half], [times_minus_i(v[j] - v[n - j]) for j in half]
    angles = [[math.tau * (j * k % n) / n for j in half] for k in half]
    even = [sum(map(_scaled, sums, map(math.cos, row)), v[0]) for row in angles]
    odd = [_total(list(map(_scaled, differences, map(math.sin, row)))) for row in angles]
    pairs = list(zip(even, odd, strict=True))
    return [sum(sums, v[0]), *[a + b for a, b in pairs], *[a - b for a, b in pairs[::-1]]]


def _total(v: Values) -> Any:
    return sum(v[1:], v[0])


def _turned(z: Any, k: int, n: int) -> Any:
    """Times exp(-2 pi i k / n)."""
    if k == 0:
        return z
    if 4 * k == n:
        return times_minus_i(z)
    return times(z, complex(math.cos(math.tau * k / n), -math.sin(math.tau * k / n)))


def times(a: Any, b: Any) -> Any:
    """`a * b` keeps its imaginary part from fusing, so that a number times its conjugate is real. This need not."""
    return complex(a.real * b.real - a.imag * b.imag, a.real * b.imag + a.imag * b.real)


def times_minus_i(z: Any) -> Any:
    return complex(z.imag, -z.real)


def _scaled(z: Any, factor: Any) -> Any:
    return complex(z.real * factor, z.imag * factor)


def powers(radix: int) -> tuple[int, ...]:
    """The powers of a twiddle that are looked up. Each of the rest is the product of two, so errors do not pile up."""
    return *range(1, min(radix, 4)), *range(4, radix, 4)


def twiddled(v: Values, look_up: Callable[[int, int], Any]) -> Values:
    """Each `v[r]` times the r-th power of a twiddle. `look_up` takes a place in `powers`, and the power there."""
    known = [look_up(place, power) for place, power in enumerate(powers(len(v)))]

    def twiddle(r: int) -> Any:
        if r < 4:
            return known[r - 1]
        return times(known[r // 4 + 2], known[r % 4 - 1]) if r % 4 else known[r // 4 + 2]

    return [v[0], *[times(v[r], twiddle(r)) for r in range(1, len(v))]]

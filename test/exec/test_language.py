"""Ordinary Python in kernels. Each function here gives on a device what it gives on the host."""

import cmath
import dataclasses
import enum
import functools
import itertools
import math
import operator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pytest

import ruda

CASES = []


def case(function):
    CASES.append(function)
    return function


def apply(f, x, out):
    i = ruda.position()
    results = f(int(x[i]))
    for k, result in enumerate(results):
        out[i, k] = result


@dataclass(frozen=True, order=True)
class Vec:
    x: float
    y: float = 1.5
    ORIGIN_X = 10

    def __add__(self, other):
        return Vec(self.x + other.x, self.y + other.y) if isinstance(other, Vec) else NotImplemented

    def __radd__(self, other):
        return Vec(self.x + other, self.y + other)

    def __rmul__(self, k):
        return dataclasses.replace(self, x=self.x * k)

    def __neg__(self):
        return Vec(-self.x, -self.y)

    def __abs__(self):
        return math.hypot(self.x, self.y)

    def __iter__(self):
        return iter((self.x, self.y))

    def __getitem__(self, k):
        return (self.x, self.y)[k]

    def __call__(self, t):
        return self.x + t * self.y

    @property
    def total(self):
        return self.x + self.y

    @classmethod
    def diagonal(cls, v):
        return cls(v, y=v)

    @staticmethod
    def dot(a, b):
        return a.x * b.x + a.y * b.y


class Span(NamedTuple):
    lo: int
    hi: int = 9

    def width(self):
        return self.hi - self.lo


class State(enum.Enum):
    IDLE = "idle"
    BUSY = "busy"
    DONE = "done"

    @property
    def cost(self):
        return len(self.value) + (self is State.BUSY)


class Level(enum.IntEnum):
    LOW = 0
    MID = 1
    HIGH = 2


PRIMES = np.array([2, 3, 5, 7, 11], np.int32)
PRIMES.flags.writeable = False
ANCHOR = Vec(2.0, -3.0)


@case
def loops_with_else(n):
    for p in range(2, n):
        if n % p == 0:
            break
    else:
        p = -1
    k = n
    while k > 3:
        k -= 4
        if k == 6:
            break
    else:
        k += 100
    return k, 0


@case
def return_from_nested_loops(n):
    def search():
        for a in range(1, 8):
            for b in range(a, 8):
                if a * b == n:
                    return a, b
        return -1, -1

    return search()


@case
def values_of_and_and_or(n):
    return n and 7, n % 3 or n % 2 or -1, not n, 2 < n <= 9 != n % 10, (n > 3) + (n > 5), -(n > 2)


@case
def unpacking(n):
    (a, b), *rest, last = (n, 1), 2, n + 3, 4
    a, b = b, a
    [c, d] = rest
    return a, b, c, d, last, len(rest), *divmod(n, 4)


@case
def closures_and_defaults(n):
    count = 0

    def tick(by=2, *more, scale=1, **options):
        nonlocal count
        count += (by + sum(more)) * scale + len(options)
        return count

    def adder(k):
        return lambda v: v + k + n

    for _ in range(n % 4):
        tick()
    first, second = adder(1), adder(n)
    return tick(1, 2, 3, scale=n, other=0), first(1), second(2), functools.partial(tick, scale=2)(n), count


@case
def comprehensions(n):
    grid = [[a * n + b for b in range(2)] for a in range(3)]
    flat = tuple(v for row in grid for v in row)
    odd = sum(v for v in flat if v % 2)
    return *flat[1::2], odd, any(v > 20 for v in flat), all(flat), sum(k * k for k in range(n)), max(map(abs, flat))


@case
def lists(n):
    sums = [0] * 3
    alias = sums
    for k in range(n):
        for j in ruda.unroll(range(3)):
            sums[j] += k * j
        sums[k % 3] += 1
    sums.append(n)
    sums += [sums.pop(0)]
    return *alias, *sorted((n % 7, n % 3, 4, n % 5), reverse=True)


@case
def iterators(n):
    total = 0
    for k, (a, b) in enumerate(zip(range(n), reversed(range(1, 20, 3)), strict=False), start=n):
        total += k * a - b
    for dy, dx in itertools.product((-1, 1), repeat=2):
        total += dy * n + dx * dy
    for k, v in enumerate(v for v in range(n) if v % 3):
        total += k ^ v
    first = next((v for v in range(n) if v * v > n), -1)
    return total, first, functools.reduce(operator.xor, range(n), 5), max(range(n), key=lambda v: v % 5, default=-2)


@case
def membership(n):
    return n in (1, 5, 9), n not in range(3, 20, 4), n in range(n % 5, -4, -1), n in PRIMES, (n % 2, 1) == (1, 1)


@case
def tuples_in_order(n):
    pair = n % 3, n % 5
    return pair < (1, 2), pair >= (1,), *min(pair, (1, 1)), (10, 20, 30)[n % 3], *((1,) + pair * 2)


@case
def dataclasses_with_operators(n):
    v = Vec(n)
    for k in range(n % 3):
        v = 2 * v + Vec.diagonal(k) + ANCHOR
    x, y = 1 + -v
    return x, y, abs(v), v.total, Vec.dot(v, ANCHOR), v[1], v(2), v < ANCHOR, v == Vec(3), v.ORIGIN_X


@case
def named_tuples(n):
    span = Span(n) if n < 9 else Span(hi=n, lo=2)
    return span.width(), *span._replace(lo=0), span[0], len(span)


@case
def enums_at_run_time(n):
    state, spent = State.IDLE, 0
    for k in range(n):
        match state:
            case State.IDLE if k % 3 == 2:
                state = State.BUSY
            case State.BUSY:
                state = State.DONE if k > 7 else State.IDLE
        spent += state.cost
    level = Level(n % 3)
    return spent, state is State.DONE, level * 2, level == Level.HIGH, PRIMES[level], (4, 5, 6)[level]


@case
def optional_values(n):
    best = None
    for k in range(n):
        if k % 3 == 1 and (best is None or k % 7 < best):
            best = k % 7
    return -1 if best is None else best, 0


@case
def functions_chosen_at_run_time(n):
    f = math.sin if n % 2 else (lambda v: v * 2.0)
    return f(n), (min, max)[n % 2](n, 5)


@case
def patterns(n):
    match Vec(n % 3, n % 2), Span(n), n:
        case Vec(0, y), _, _:
            result = 10 + y
        case Vec(x=1), Span(lo=4 | 7 as lo), *_:
            result = lo
        case _, (lo, _), int(k) if k > 10:
            result = lo + k
        case _:
            result = -1
    return result, 0


@case
def recursion_on_constants(n):
    def power(k):
        return 1 if k == 0 else n * power(k - 1)

    return power(3), power(0)


@case
def constant_tables(n):
    total = 0
    for p in PRIMES[1:]:
        total += p * n
    return total, PRIMES[n % 5], PRIMES[-1], len(PRIMES), sum(PRIMES[::-2])


@case
def integer_functions(n):
    m = 37 * n - 100
    counts = m.bit_count(), m.bit_length(), int.bit_count(n), math.isqrt(n * n * 1001), math.gcd(m, 60, 90)
    others = math.lcm(n, 6), math.comb(n + 20, n), math.factorial(n % 12), math.perm(n, 2), pow(m, n, 1009)
    return *counts, *others, pow(m, 5, 2**61 - 1) % 1000, round(m, -1), ruda.cdiv(m, 8), ruda.cdiv(m, n + 1), n**3


@case
def float_functions(n):
    v = n * 0.75 - 4
    whole = math.floor(v), math.ceil(v), math.trunc(v), round(v), int(v), round(v, 1), v.is_integer()
    parts = *math.modf(v), *math.frexp(v), math.ldexp(v, n), *divmod(v, 2), math.isclose(v, 2), np.clip(v, -1, 3)
    others = math.log(n + 1, 2), math.hypot(v, 1, 2), math.dist((v, 0), (1, n)), math.prod((v, 2))
    return *whole, *parts, *others, n / 4, 2.0**-n, ruda.fma(v, v, 1), ruda.rsqrt(n + 1.0)


@case
def complex_numbers(n):
    z = complex(n / 8, -1)
    for _ in range(n % 3):
        z = z * z + 0.5j
    w = cmath.exp(z / 9) / z.conjugate()
    return z.real, z.imag, abs(z), w.real, w.imag, cmath.phase(z), z == -1j


@case
def ufuncs(n):
    v = n - 7.5
    logic = np.logical_and(n, v > 0), np.logical_not(n), np.greater(v, 1), np.invert(n), np.bitwise_count(n)
    return *logic, np.where(n % 2, v, -1), np.sign(v), np.floor(n), np.maximum(n, 3), np.square(n), np.arctan2(v, n)


@case
def compile_time_questions(n):
    from math import pi

    shape = (n, 2.0)
    if isinstance(n, float) or type(shape[1]) is not float:
        return undefined_name  # noqa: F821
    return pi, len("abc".upper()), np.iinfo(ruda.u8).max, hasattr(ANCHOR, "x"), getattr(ANCHOR, "z", 5), 2**70 >> 68


@pytest.mark.parametrize("f", CASES)
def test_a_function_means_what_it_does_in_python(f):
    x = np.arange(24, dtype=np.int32)
    want = np.array([f(int(n)) for n in x], np.float64)
    out = np.zeros_like(want)
    ruda.kernel(apply).over(len(x))(f, x, out)
    np.testing.assert_allclose(out, want, rtol=1e-13, atol=1e-15)


class Settings:
    gain = 2


def test_what_a_kernel_took_from_outside_is_watched(monkeypatch):
    offset, settings = 1, Settings()

    def helper():
        return offset * settings.gain + Vec(1, 1).total

    @ruda.kernel
    def body(out):
        out[0] = helper()

    def result():
        body.over(1)(out := np.zeros(1))
        return out[0]

    assert result() == 4
    offset = 5
    assert result() == 12
    settings.gain = 3
    assert result() == 17
    monkeypatch.setattr(Vec, "total", property(lambda self: 0))
    assert result() == 15


def test_print_formats_as_python_does(capfd):
    def body(out, x, flag):
        v, n = x[0], len(x)
        print("100%s {}", v, n, flag, sep="|")
        print(f"{v:8.3f}|{n:#x}|{n=}|{x.shape}|{Span(n)}|{State.BUSY if flag else State.IDLE}", end="!\n")
        print(complex(n, 0.5), [n], None)

    arguments = np.array([0.1, 2], np.float32), True
    body(None, *arguments)
    want = capfd.readouterr().out
    ruda.kernel(body).over(1)(np.zeros(4), *arguments)
    assert capfd.readouterr().out == want

"""Integer idioms for which a driver's optimiser puts in an instruction of its own, and may get that one wrong."""

import functools
import operator

import numpy as np
import pytest

import ruda


def tricks(work, n):
    """Functions of two numbers of `n` bits, which are held in the type `work`. They run on arrays too."""

    def number(value):
        return np.array(value % 2**64, np.uint64).astype(work)[()]

    def moved(a, places, width):
        mask = number(2**width - 1)
        return functools.reduce(operator.or_, [((a >> source) & mask) << to for source, to in places])

    half, all_ones = n // 2, number(2**n - 1)
    least, most = (number(-(2 ** (n - 1))), number(2 ** (n - 1) - 1)) if work(0) > ~work(0) else (work(0), all_ones)
    bytes_, bits = (tuple((i, n - width - i) for i in range(0, n, width)) for width in (8, 1))
    stripes = tuple((2**k, number((2**n - 1) // (2**2**k + 1))) for k in range(n.bit_length() - 1))
    half_way, bytes_of_one, sign = number(2**half), number((2**n - 1) // 255), number(2 ** (n - 1))

    def reverse_by_halves(a, b):
        for width, mask in stripes:
            a = ((a >> width) & mask) | ((a & mask) << width)
        return a

    def count_ones(a, b):
        a = a - ((a >> 1) & stripes[0][1])
        a = (a & stripes[1][1]) + ((a >> 2) & stripes[1][1])
        return (((a + (a >> 4)) & stripes[2][1]) * bytes_of_one) >> (n - 8)

    return {
        "swap bytes": lambda a, b: moved(a, bytes_, 8),
        "swap halves": lambda a, b: (a << half) | (a >> half),
        "swap halves by xor": lambda a, b: (a << half) ^ (a >> half),
        "swap halves by arithmetic": lambda a, b: a * half_way + a // half_way,
        "subtract halves": lambda a, b: (a << half) - (a >> half),
        "double towards the sign": lambda a, b: np.where(a < 0, a + a - 1, a + a),
        "double less the sign": lambda a, b: (a + 1) * 2 - work(a < 0),
        "rotate": lambda a, b: (a << 3) | (a >> (n - 3)),
        "rotate by a variable": lambda a, b: (a << (b & (n - 1))) | (a >> (-b & (n - 1))),
        "funnel": lambda a, b: (a << 5) | (b >> (n - 5)),
        "reverse bit by bit": lambda a, b: moved(a, bits, 1),
        "reverse by halves": reverse_by_halves,
        "count ones": count_ones,
        "blend": lambda a, b: (a & stripes[1][1]) | (b & ~stripes[1][1]),
        "negate": lambda a, b: (-a) >> 1,
        "lowest one": lambda a, b: a & -a,
        "is a power of two": lambda a, b: ((a & 15) & ((a & 15) - 1)) == 0,
        "extend a sign": lambda a, b: (((a & all_ones) ^ sign) - sign) >> 1,
        "saturate a carry": lambda a, b: np.where(a + b < a, most, a + b),
        "saturate an overflow": lambda a, b: np.where((a + b < a) != (b < 0), np.where(a < 0, least, most), a + b),
        "clamp a sum": lambda a, b: np.minimum(np.maximum(a + b, least), most),
        "clamp a difference": lambda a, b: np.minimum(np.maximum(a - b, least), most),
        "stop at zero": lambda a, b: np.where(a > b, a - b, 0),
        "distance": lambda a, b: np.maximum(a, b) - np.minimum(a, b),
        "mean": lambda a, b: (a & b) + ((a ^ b) >> 1),
        "mean rounded up": lambda a, b: (a + b + 1) >> 1,
        "high product": lambda a, b: (a * b) >> n,
        "product overflows": lambda a, b: (a * (b | 1)) // (b | 1) != a,
        "compare": lambda a, b: work(a > b) - work(a < b),
        "is one of": lambda a, b: (a == 0) | (a == 2) | (a == 7) | (a == 12) | (a == most) | (a == least),
        "digits": lambda a, b: a // 10 + (a % 10) * (b % 7),
    }


@ruda.kernel
def play_each(functions, work, mask: ruda.Const, x, out):
    i = ruda.position()
    for k in ruda.unroll(range(len(functions))):
        out[k, i] = work(functions[k](work(x[k, 0, i]), work(x[k, 1, i]))) & mask


WIDTHS = [(8, 8, 8), (8, 32, 8), (8, 8, 32), (16, 16, 16), (16, 16, 64), (16, 32, 16), (16, 32, 32)]
WIDTHS += [(32, 32, 32), (32, 64, 32), (64, 64, 64)]
"""The bits of the numbers, of the arithmetic and of the results."""


@pytest.mark.parametrize("sign", "iu")
@pytest.mark.parametrize("widths", WIDTHS, ids=lambda widths: "{}-in-{}-to-{}".format(*widths))
def test_they_mean_what_they_say(sign, widths):
    given, work, result = (getattr(ruda, f"{sign}{bits}") for bits in widths)
    named, limits, rng = tricks(work, widths[0]), np.iinfo(given), np.random.default_rng(0)
    x = rng.integers(limits.min, limits.max, (len(named), 2, 256), given, endpoint=True)
    edges = np.array([0, 1, 2, 7, limits.min, limits.min + 1, limits.max - 1, limits.max], given)
    x[:, 0, :64], x[:, 1, :64] = np.repeat(edges, 8), np.tile(edges, 8)
    mask, out = (
        work(2 ** widths[0] - 1) if min(widths[1:]) > widths[0] else ~work(0),
        np.zeros((len(named), 256), result),
    )
    play_each.over(256)(tuple(named.values()), work, mask, x, out)
    expected = [(work(trick(*pair)) & mask).astype(result) for trick, pair in zip(named.values(), work(x), strict=True)]
    wrong = [name for name, one, other in zip(named, out, expected, strict=True) if (one != other).any()]
    assert not wrong, ", ".join(wrong)


def test_a_float_from_swapped_bytes():
    @ruda.kernel
    def from_big_endian(words, out):
        word = ruda.u32(words[ruda.position()])
        out[ruda.position()] = ruda.bitcast(ruda.u16((word << 8) | (word >> 8)), ruda.f16)

    numbers, out = np.linspace(-9, 9, 100).astype(np.float16), np.zeros(100, np.float32)
    from_big_endian.over(100)(numbers.byteswap().view(np.uint16), out)
    assert (out == numbers).all()

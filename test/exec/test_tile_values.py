"""Tiles behave as NumPy's arrays do. Each function runs on both, and gives many results to save compiles."""

import math
from typing import Any, NamedTuple

import numpy as np
import portable
import pytest
from samples.tiles import assert_equal, assert_like_numpy, floats, on_tiles, whole

import ruda
from ruda import tile

SHAPES = [(16, 64), (5, 37)]


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_operators_broadcast(shape):
    def operators(a, row, column, cube):
        arithmetic = (
            a + row,
            column - a,
            row * column,
            a / 4,
            -a,
            abs(a),
            a**2,
            7 - a,
            a // 2,
            a % 3,
            cube * row + column,
        )
        return *arithmetic, a < row, a >= column, (a == row) | (a != 1) & ~(column > 0), np.where(a > 0, row, column)

    m, n = shape
    assert_like_numpy(operators, whole(m, n), whole(n), whole(m, 1), whole(3, 1, n))


@pytest.mark.parametrize("dtype", [ruda.i8, ruda.u16, ruda.i64])
def test_integer_operators(dtype):
    def operators(a, b):
        return a + b, a * b, a // b, a % b, a & b, a | b, a ^ b, ~a, a << (b & 7), a >> (b & 7), np.minimum(a, b), a < b

    rng, limits = np.random.default_rng(0), np.iinfo(dtype)
    assert_like_numpy(operators, rng.integers(limits.min, limits.max, (6, 22), dtype), whole(22, dtype=dtype, most=9))


@pytest.mark.parametrize(("dtype", "tolerance"), [(ruda.f32, 2e-6), (ruda.f64, 1e-14), (ruda.f16, 2e-3)])
def test_ufuncs(dtype, tolerance):
    def functions(a, b):
        rounded = np.floor(a), np.rint(b), np.fmod(a, b), np.clip(a, -0.5, 0.5), np.isnan(np.sqrt(a))
        return np.exp(a), np.log(b), np.sin(a), np.tanh(a), np.sqrt(b), np.arctan2(a, b), np.maximum(a, b), *rounded

    a = floats(7, 19, dtype=dtype)
    # A huge angle takes a branch that its neighbours skip.
    a[3, 4:9] = -60000, *((np.nan, -np.inf) if portable.is_ieee() else (1, 2)), -0.0, 0
    assert_like_numpy(functions, a, abs(floats(19, dtype=dtype)) + dtype(0.1), tolerance=tolerance)


def test_math_and_builtins_work_by_element():
    def functions(a, b):
        return (
            math.erf(a),
            math.exp(a),
            math.hypot(a, b),
            ruda.fma(a, b, a),
            ruda.rsqrt(abs(a)),
            ruda.f16(a),
            *divmod(a, 2),
        )

    a, b = floats(4, 9), floats(9)
    wanted = np.vectorize(math.erf)(a), np.exp(a), np.hypot(a, b), a * b + a, abs(a) ** -0.5, a.astype(ruda.f16)
    wanted += divmod(a, 2)
    for got, want in zip(on_tiles(functions, (a, b), wanted), wanted, strict=True):
        np.testing.assert_allclose(got, want, 2e-6, 1e-6)


def test_complex_tiles():
    def functions(z, w, x):
        moved = (
            z.T,
            z[1:, ::2],
            z.sum(axis=0),
            z.cumsum(axis=1),
            z.mean(),
            np.where(x > 0, z, w),
            np.concatenate((z, z)),
        )
        return z * w + x, z / (w + 9), abs(z), z.real, z.imag, np.conj(z), np.exp(z / 4), x.astype(ruda.c64), *moved

    z, w = whole(5, 12, dtype=ruda.c64), whole(12, dtype=ruda.c64)
    assert_like_numpy(functions, z, w, whole(5, 12), tolerance=1e-5)


def test_casts_and_bitcasts():
    kinds = ruda.bool_, ruda.i8, ruda.u8, ruda.i64, ruda.f16, ruda.bf16, ruda.f64, ruda.f8e4m3, ruda.f8e5m2, ruda.f4e2m1

    def casts(a):
        return *[a.astype(kind).astype(ruda.f32) for kind in kinds], ruda.bitcast(a, ruda.u32)

    a = abs(floats(8, 34)) * 1.5
    wanted = [*(a.astype(kind).astype(ruda.f32) for kind in kinds), a.view(ruda.u32)]
    for got, want in zip(on_tiles(casts, (a,), wanted), wanted, strict=True):
        assert_equal(got, want)


@pytest.mark.parametrize(("fast_math", "warps"), [(False, 1), (False, 4), (True, 1)])
def test_every_byte_widens_exactly(fast_math, warps):
    """A thread with four bytes converts them together."""
    kinds = ruda.i8, ruda.u8, ruda.f8e4m3, ruda.f8e5m2, ruda.f4e2m1, ruda.f8e8m0

    @ruda.kernel(fast_math=fast_math)
    def widen(x, outs):
        codes = tile.load(x, (0,), (256,))
        for place, kind in enumerate(kinds):
            for out in outs:
                tile.store(out[place], (0,), ruda.bitcast(codes, kind))

    x, outs = np.arange(256, dtype=np.uint8), tuple(np.zeros((6, 256), to) for to in (ruda.f16, ruda.bf16, ruda.f32))
    widen.tuned(warps=warps)[1, None](x, outs)
    values = np.array([(x & 15 if kind is ruda.f4e2m1 else x).view(kind).astype(np.float32) for kind in kinds])
    with np.errstate(all="ignore"):
        for out in outs:
            assert_equal(out, values.astype(out.dtype))


def test_the_types_of_results():
    def check(half, single, byte, flag):
        assert (half + 1.5).dtype == ruda.f16 and (half + single).dtype == ruda.f32 and (byte + 1).dtype == ruda.i8
        assert (single * tile.arange(8)).dtype == ruda.f32 and (half + tile.zeros(8)).dtype == ruda.f16
        assert (half * tile.full((8, 1), 2.0)).dtype == ruda.f16 and (half < single).dtype == ruda.bool_
        assert half.sum(axis=0).dtype == half.mean(axis=0).dtype == half.cumsum(axis=0).dtype == ruda.f32
        assert (
            half.max(axis=0).dtype == ruda.f16 and (half @ half).dtype == ruda.f32 and (byte @ byte).dtype == ruda.i32
        )
        assert (half.ndim, half.size, len(half[1:]), half.T[:2].shape) == (2, 64, 7, (2, 8))
        return half.sum(axis=0), half.cumsum(axis=1), half.mean(), byte.sum(axis=1), flag.sum(), byte.sum(dtype=ruda.i8)

    half, byte = np.full((8, 8), 60000, ruda.f16), np.full((8, 8), 101, ruda.i8)
    wide = half.astype(np.float32)
    wanted = wide.sum(axis=0), wide.cumsum(axis=1), wide.mean(), byte.sum(axis=1), 64, byte.sum(dtype=ruda.i8)
    for got, want in zip(on_tiles(check, (half, wide, byte, byte > 0), wanted), wanted, strict=True):
        assert_equal(got, want)


@pytest.mark.parametrize(("shape", "dtype"), [((16, 64), ruda.f16), ((6, 35), ruda.f64), ((32, 32), ruda.bool_)])
def test_transposes_and_reshapes(shape, dtype):
    def views(a):
        m, n = a.shape
        cube = a.reshape(2, m // 2, n)
        turned = a.T, cube.T, cube.transpose(1, 0, 2), cube.transpose((2, 0, 1)), np.maximum(a[:6, :6], a[:6, :6].T)
        return (
            *turned,
            a.reshape(-1),
            a.reshape((n, m)),
            a.T.reshape(m, n),
            a.reshape(1, m, 1, n),
            cube.T.reshape(-1, 2),
        )

    assert_like_numpy(views, whole(*shape, dtype=dtype, most=1000))


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_slices_and_concatenation(shape):
    def parts(a):
        half = a.shape[1] // 2
        slices = (
            a[1],
            a[:, 3],
            a[-1, -2],
            a[1:4, 2:-3],
            a[::2, 1::3],
            a[::-1],
            a[:, ::-2],
            a[None, :, None],
            a[..., :999],
        )
        rotated = np.concatenate((-a[:, half:], a[:, :half]), axis=1)
        return *slices, rotated * a, np.concatenate([a, a[:1], a[::2]]), np.concatenate((a[0], a[:, 0]), axis=-1)

    assert_like_numpy(parts, whole(*shape, most=1000))


@pytest.mark.parametrize(
    ("shape", "dtype"),
    [
        ((64, 64), ruda.f32),
        ((7, 45), ruda.f32),
        ((1, 1500), ruda.i32),
        ((130, 3), ruda.f64),
        ((9, 20), ruda.u8),
        ((50, 12), ruda.i32),
    ],
)
def test_reductions(shape, dtype):
    def reductions(a):
        rows = a.sum(axis=1), a.max(axis=-1, keepdims=True), a.argmax(axis=1), (a > 2).any(axis=1), a.cumsum(axis=1)
        columns = a.sum(axis=0), a.min(axis=0), a.argmin(axis=0), a.all(axis=0), a.cumsum(axis=0)
        return *rows, *columns, a.sum(), a.max(), a.argmin(), (a < 9).all(), a - a.min(), a.sum(keepdims=True)

    # All of one sign in places, so that padding with zeros would show.
    a = whole(*shape, dtype=dtype)
    a[0], a[:, 1] = -abs(a[0]) - 1, abs(a[:, 1]) + 1
    assert_like_numpy(reductions, a)


def test_reductions_over_the_axes_of_a_cube():
    def reductions(a):
        some = a.sum(axis=1), a.max(axis=(0, 2)), a.sum(axis=(1, 2), keepdims=True), a.argmax(axis=1), a.cumsum(axis=1)
        return *some, a.mean(axis=0), a.mean(), a.cumsum(), a.T.sum(axis=0), np.sum(a, axis=2), np.max(a, axis=0)

    assert_like_numpy(reductions, whole(3, 10, 12, most=50), tolerance=1e-6)


@pytest.mark.parametrize("dtype", [ruda.f32, ruda.f16])
def test_reductions_meet_nan_infinity_and_ties(dtype):
    def reductions(a):
        return (
            a.max(axis=1),
            a.min(axis=1),
            a.argmax(axis=1),
            a.argmin(axis=1),
            a.sum(axis=1),
            a.any(axis=1),
            a.argmax(),
        )

    a = np.zeros((6, 70), dtype)
    a[1], a[2], a[3, [40, 66]], a[4, [5, 69]], a[5, [33, 34]] = -np.inf, np.inf, np.nan, 2, (np.inf, -np.inf)
    assert_like_numpy(reductions, a)


def test_zeros_full_and_arange():
    @ruda.kernel
    def make(out, value):
        rows = tile.zeros(6), tile.full(6, value), tile.full((6,), 2.5, ruda.i32), tile.arange(6), tile.arange(3, 9)
        for place, row in enumerate((*rows, tile.arange(10, -2, -2), tile.arange(6, dtype=ruda.u8) - 1)):
            tile.store(out[place], (0,), row)

    out = np.ones((7, 6), np.float32)
    make[1, None](out, 1.5)
    assert_equal(out, [[0] * 6, [1.5] * 6, [2] * 6, range(6), range(3, 9), range(10, -2, -2), [255, *range(5)]])


class Moments(NamedTuple):
    total: Any
    largest: Any

    def including(self, row):
        return Moments(self.total + row, np.maximum(self.largest, row))


def test_tiles_pass_through_branches_loops_and_records():
    def flow(a, b):
        first, second, moments = a, b, Moments(a[0] * 0, a[0])
        while first.sum() < 4000:
            first, second = second + 1, first + second
            moments = moments.including(first[1])
            if first.max() % 2 == 0:
                continue
            if first.min() > 100:
                break
            second = second - first.min(axis=0)
        chosen = first if (a > b).any() else second.T.T
        return first, second, chosen, *moments

    assert_like_numpy(flow, abs(whole(6, 20, dtype=np.int32)), abs(whole(6, 20, dtype=np.int32, seed=1)))


def test_a_tile_is_a_value():
    def rebind(a):
        b = a
        b += 1
        return a, b

    a = whole(4, 4)
    assert_equal(on_tiles(rebind, (a,), (a, a)), (a, a + 1))


def test_a_sum_that_starts_weak_takes_the_type_of_what_it_adds():
    @ruda.kernel
    def total(x, out):
        running = tile.zeros(out.shape)
        for row in range(len(x)):
            running += tile.load(x[row], out.origin, out.shape)
        out.store(running)

    x, out = np.full((9, 20), 30001, ruda.f16), np.zeros(20, np.float32)
    total(x, ruda.partition(out, 16))
    assert_equal(out, x.astype(np.float32).sum(axis=0))


def collatz(n, limit):
    steps = 0
    while n != 1:
        if steps == limit:
            return -1
        n, steps = (n // 2 if n % 2 == 0 else 3 * n + 1), steps + 1
    return steps


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_map_runs_branches_and_loops_on_each_element(shape):
    @ruda.kernel
    def count(x, limits, table, out, scale):
        # On a lane that pads the tile the first would never end, and the second would fail its check.
        steps = tile.map(collatz, x.load(fill=1), tile.load(limits, (0,), out.shape[1:]))
        out.store(tile.map(lambda n, step: table[n - 1] * scale if step > 5 else step, x.load(fill=1), steps))

    x, limits = np.random.default_rng(0).integers(1, 27, (shape[0] + 2, shape[1])), np.arange(shape[1]) - 9
    table, out = whole(26, dtype=np.int64, most=99), np.zeros_like(x)
    count(ruda.partition(x, shape), limits, table, ruda.partition(out, shape), 3)
    steps = np.vectorize(collatz)(x, limits)
    assert_equal(out, np.where(steps > 5, table[x - 1] * 3, steps))


def test_fp4_is_packed_two_to_a_byte():
    def repack(codes, x):
        values = tile.unpack(codes, ruda.f4e2m1)
        return values.astype(ruda.f32), tile.pack(values), tile.pack(x.astype(ruda.f4e2m1)), values

    codes, x = np.arange(256, dtype=np.uint8).reshape(8, 32), floats(3, 10) * 4
    values = np.stack([codes & 15, codes >> 4], axis=-1).reshape(8, 64).view(ruda.f4e2m1)
    rounded = x.astype(ruda.f4e2m1).view(np.uint8)
    wanted = values.astype(np.float32), codes, rounded[:, ::2] | rounded[:, 1::2] << 4, values
    for got, want in zip(on_tiles(repack, (codes, x), wanted), wanted, strict=True):
        assert got.tobytes() == want.tobytes()


def softmax(x):
    e = np.exp(x - x.max(axis=-1, keepdims=True))
    return e / e.sum(axis=-1, keepdims=True)


def rms_norm(x):
    return x / np.sqrt((x * x).mean(axis=-1, keepdims=True) + 1e-6)


@pytest.mark.parametrize(("piece", "dtype"), [((1, 4096), ruda.bf16), ((1, 5000), ruda.f32), ((8, 100), ruda.f16)])
def test_wide_rows(piece, dtype):
    @ruda.kernel
    def normalize(x, soft, scaled):
        values = tile.load(x, soft.origin, soft.shape).astype(ruda.f32)
        soft.store(softmax(values))
        scaled.store(rms_norm(values))

    x = floats(4 * piece[0] + 1, piece[1], dtype=dtype)
    soft, scaled = np.zeros(x.shape, np.float32), np.zeros(x.shape, np.float32)
    normalize(x, ruda.partition(soft, piece), ruda.partition(scaled, piece))
    np.testing.assert_allclose(soft, softmax(x.astype(float)), 2e-5)
    np.testing.assert_allclose(scaled, rms_norm(x.astype(float)), 2e-5)


def test_division_by_a_rows_divisor_is_correctly_rounded():
    @ruda.kernel
    def divide(x, y, out):
        out.store(tile.load(x, out.origin, out.shape) / tile.load(y, (out.origin[0], 0), (out.shape[0], 1)))

    rng = np.random.default_rng(0)
    x, y = (np.exp(rng.uniform(-15, 15, (48, width))).astype(np.float32) for width in (2048, 1))
    x[::2] *= -1
    x[1, :4], x[2, :5] = (0.0, -0.0, np.nan, 2.0**-100), (np.inf, 1e-40, -1e-35, 3e38, 1e-45)
    y[3:11, 0] = -3, 0, np.inf, np.nan, 1e-40, 3e38, np.nextafter(np.float32(2), 0), 2.0**24
    out = np.zeros_like(x)
    divide(x, y, ruda.partition(out, (1, 2048)))
    with np.errstate(all="ignore"):
        want = x / y
    sizes = np.abs(np.broadcast_arrays(x, y, want))
    promised = portable.is_ieee() | ((sizes > 2.0**-100) & (sizes < 2.0**126)).all(axis=0)
    np.testing.assert_array_equal(out[promised], want[promised])
    assert not portable.is_ieee() or np.signbit(out[1, :2]).tolist() == [False, True]


@pytest.mark.parametrize("dtype", [ruda.f16, ruda.bf16], ids=["f16", "bf16"])
def test_halves_that_share_a_word_are_each_rounded_after_every_op(dtype):
    def chain(x, column):
        return (x * column - x[:, ::-1]) * x + column

    @ruda.kernel
    def run(x, column, out):
        out.store(chain(tile.load(x, (0, 0), out.shape), tile.load(column, (0, 0), (8, 1))))

    x, column = np.split(np.random.default_rng(0).uniform(1, 9, (8, 257)).astype(dtype), [256], axis=1)
    run(x.copy(), column, ruda.partition(out := np.zeros((8, 256), dtype), (8, 256)))
    np.testing.assert_array_equal(out, chain(x, column))

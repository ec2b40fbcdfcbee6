"""Warp operations, on every dtype and in blocks of any shape."""

import numpy as np
import pytest
from portable import keeps_nan, warp_size

import ruda

INTEGERS = ["i8", "u8", "i16", "u16", "i32", "u32", "i64", "u64"]


def sample(name, count=128):
    """Integers use their whole width, so that a lost half shows."""
    rng, dtype = np.random.default_rng(0), np.dtype(getattr(ruda, name))
    if name == "bool_":
        return rng.random(count) < 0.5
    if name in INTEGERS:
        return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, count, dtype, endpoint=True)
    values = rng.standard_normal((2, count))
    return (values[0] + 1j * values[1] if dtype.kind == "c" else values[0]).astype(dtype)


def by_warp(values):
    return values.reshape(-1, warp_size())


def everywhere(per_warp):
    return np.repeat(per_warp, warp_size())


def shuffled(x, source):
    """Each lane reads `source`, or itself where there is no such lane."""
    source = by_warp(np.broadcast_to(source, by_warp(x).shape))
    return np.take_along_axis(
        by_warp(x), np.where((source >= 0) & (source < warp_size()), source, np.arange(warp_size())), 1
    ).ravel()


def lanes_where(flags):
    return (flags.astype(np.uint64) << np.arange(warp_size(), dtype=np.uint64)).sum(-1, dtype=np.uint64)


@ruda.kernel
def shuffles(x, n, out):
    i = ruda.ABSOLUTE_POS
    out[0, i] = ruda.warp.shuffle(x[i], ruda.warp.size - 1 - ruda.warp.lane)
    out[1, i] = ruda.warp.shuffle_xor(x[i], 5)
    out[2, i] = ruda.warp.shuffle_up(x[i], 3)
    out[3, i] = ruda.warp.shuffle_down(x[i], n)


@pytest.mark.parametrize("name", ["bool_", "i8", "u16", "i32", "i64", "f16", "bf16", "f32", "f64", "c64", "f8e4m3"])
def test_shuffles_move_every_bit(name):
    x, lane = sample(name), np.arange(warp_size())
    out = np.zeros((4, len(x)), x.dtype)
    shuffles[2, 64](x, 7, out)
    expected = np.stack([shuffled(x, source) for source in (lane[::-1], lane ^ 5, lane - 3, lane + 7)])
    assert out.tobytes() == expected.tobytes()


def test_a_distance_may_differ_by_lane_and_pass_the_edge():
    @ruda.kernel
    def kernel(x, n, out):
        i = ruda.ABSOLUTE_POS
        out[0, i] = ruda.warp.shuffle_xor(x[i], n[i])
        out[1, i] = ruda.warp.shuffle_up(x[i], n[i])
        out[2, i] = ruda.warp.shuffle_down(x[i], n[i])
        out[3, i] = ruda.warp.shuffle_down(x[i], ruda.warp.size + 1)
        out[4, i] = ruda.warp.shuffle(x[i], n[i])

    x, lane = sample("i32"), np.arange(warp_size())
    n, out = np.random.default_rng(1).integers(-40, 70, len(x), np.int32), np.zeros((5, len(x)), x.dtype)
    kernel[1, len(x)](x, n, out)
    sources = lane ^ by_warp(n), lane - by_warp(n), lane + by_warp(n), lane, by_warp(n) % warp_size()
    np.testing.assert_array_equal(out, [shuffled(x, source) for source in sources])


@pytest.mark.parametrize("block", [(128,), (8, 16), (4, 2, 16)])
def test_votes_and_lanes_follow_the_linear_thread(block):
    @ruda.kernel
    def kernel(flags, out):
        i = ruda.ABSOLUTE_POS
        out[0, i] = ruda.warp.ballot(flags[i])
        out[1, i] = ruda.warp.any(flags[i])
        out[2, i] = ruda.warp.all(flags[i])
        out[3, i] = ruda.warp.lane

    flags, out = sample("bool_"), np.zeros((4, 128), np.uint64)
    flags[: warp_size()], flags[warp_size() : 2 * warp_size()] = True, False
    kernel[1, block](flags, out)
    votes = lanes_where(by_warp(flags)), by_warp(flags).any(1), by_warp(flags).all(1)
    np.testing.assert_array_equal(out, [*map(everywhere, votes), np.arange(128, dtype=np.uint64) % warp_size()])


@pytest.mark.parametrize("name", ["bool_", "i8", "u32", "i64", "f16", "f64"])
def test_match_finds_the_lanes_with_the_same_value(name):
    @ruda.kernel
    def kernel(x, out):
        out[ruda.ABSOLUTE_POS] = ruda.warp.match(x[ruda.ABSOLUTE_POS])

    x, out = np.random.default_rng(1).choice(sample(name, 6), 64), np.zeros(64, np.uint64)
    if name == "i64":
        x <<= 32
    kernel[1, 64](x, out)
    np.testing.assert_array_equal(by_warp(out), lanes_where(by_warp(x)[:, :, None] == by_warp(x)[:, None, :]))


@ruda.kernel
def reductions(x, out):
    i = ruda.ABSOLUTE_POS
    out[0, i] = ruda.warp.sum(x[i])
    out[1, i] = ruda.warp.cumsum(x[i])
    out[2, i] = ruda.warp.min(x[i])
    out[3, i] = ruda.warp.max(x[i])


@pytest.mark.parametrize("name", INTEGERS)
def test_integer_reductions_wrap(name):
    x = sample(name)
    out, rows = np.zeros((4, len(x)), x.dtype), by_warp(x)
    reductions[2, 64](x, out)
    sums = rows.cumsum(1, x.dtype)
    expected = everywhere(sums[:, -1]), sums.ravel(), everywhere(rows.min(1)), everywhere(rows.max(1))
    np.testing.assert_array_equal(out, expected)


@pytest.mark.parametrize("name", ["f16", "bf16", "f32", "f64"])
def test_floats_are_summed_in_one_order_on_every_device(name):
    x, lane = sample(name), np.arange(warp_size())
    if keeps_nan():
        x[40] = np.nan
    total = running = wide = x.astype(np.float64 if name == "f64" else np.float32)
    out = np.zeros((4, len(x)), wide.dtype)
    reductions[2, 64](x, out)
    for step in range(warp_size().bit_length() - 1):
        total = total + shuffled(total, lane ^ warp_size() // 2 >> step)
        running = np.where(
            np.resize(lane, len(x)) < 1 << step, running, running + shuffled(running, lane - (1 << step))
        )
    np.testing.assert_array_equal(out, [total, running, *(everywhere(f(by_warp(wide), 1)) for f in (np.min, np.max))])


def test_every_lane_gets_the_same_sum_of_products():
    @ruda.kernel
    def kernel(x, y, out):
        i = ruda.ABSOLUTE_POS
        out[i] = ruda.warp.sum(x[i] * y[i])

    x, y = sample("f32", 2048).reshape(2, -1)
    out = np.zeros_like(x)
    kernel[4, 256](x, y, out)
    np.testing.assert_array_equal(out, everywhere(out[:: warp_size()]))
    np.testing.assert_allclose(out[:: warp_size()], by_warp(x * y).sum(1), atol=1e-5)


def test_warps_of_one_block_may_take_different_paths():
    @ruda.kernel
    def kernel(x, out):
        i, v = ruda.ABSOLUTE_POS, x[ruda.ABSOLUTE_POS]
        for _ in range(ruda.thread_idx.x // ruda.warp.size):
            v = ruda.warp.shuffle_down(v, 1)
        out[i] = v

    x = sample("i32")
    out = np.zeros_like(x)
    kernel[1, len(x)](x, out)
    np.testing.assert_array_equal(
        out, shuffled(x, np.minimum(np.arange(warp_size()) + np.arange(len(by_warp(x)))[:, None], warp_size() - 1))
    )

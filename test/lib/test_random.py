import numpy as np
import pytest

import ruda
from ruda import tile
from ruda.lib import random

# Counter, key and result, from the known answers that Random123 publishes.
PUBLISHED = [
    "00000000 00000000 00000000 00000000 00000000 00000000 6627e8d5 e169c58d bc57ac4c 9b00dbd8",
    "ffffffff ffffffff ffffffff ffffffff ffffffff ffffffff 408f276d 41c83b0e a20bc7c6 6d5451fd",
    "243f6a88 85a308d3 13198a2e 03707344 a4093822 299f31d0 d16cfe09 94fdcceb 5001e420 24126ea1",
]
KEY = 2**63 + 12345
DRAWS = [
    (random.normal, "f32"),
    *((random.bits, name) for name in ("u32", "u64")),
    *((random.uniform, name) for name in ("f32", "f64", "f16", "bf16")),
    *((random.normal, name) for name in ("f64", "f16")),
]


def on_host(draw, counters, dtype=None, key=KEY, stream=0):
    return np.array([draw(key, counter, dtype, stream=stream) for counter in counters])


def assert_same(draw, found, expected):
    assert found.dtype == expected.dtype
    ulps = 8 * np.finfo(found.dtype).eps if draw is random.normal else 0
    assert np.allclose(found, expected, ulps, ulps) if ulps else np.array_equal(found, expected)


@ruda.kernel
def blocks(given, out):
    i = ruda.position()
    block, stream, key = given[i]
    out[i] = random.philox(key, block, stream)


def test_the_published_vectors():
    words = np.array([[int(word, 16) for word in line.split()] for line in PUBLISHED], np.uint32)
    given, expected = words[:, :6].copy().view(np.uint64), words[:, 6:]
    blocks.over(3)(given, out := np.empty_like(expected))
    assert np.array_equal(out, expected)
    assert np.array_equal([random.philox(key, block, stream) for block, stream, key in given.tolist()], expected)
    assert np.array_equal(random.bits(0, np.arange(4)), expected[0])


@ruda.kernel
def by_threads(draw, key, out):
    out[ruda.position()] = draw(key, ruda.position(), out.dtype, stream=7)


@ruda.kernel
def by_tiles(draw, key, out):
    out.store(draw(key, out.origin[0] + tile.arange(16), out.dtype, stream=7))


@pytest.mark.parametrize("draw, name", DRAWS)
def test_kernels_draw_what_the_host_does(draw, name):
    expected = on_host(draw, range(40), getattr(ruda, name), stream=7)
    by_threads.over(40)(draw, np.uint64(KEY), out := np.zeros_like(expected))
    assert_same(draw, out, expected)
    by_tiles(draw, np.uint64(KEY), ruda.partition(out := np.zeros_like(expected), 16))
    assert_same(draw, out, expected)


@pytest.mark.parametrize("draw, name", DRAWS)
def test_a_fill_counts_on_from_any_counter(draw, name):
    for first, count in (0, 24), (2**34 - 3, 22), (5, 2), (2**64 - 9, 9), (3, 0):
        out = np.zeros(count, getattr(ruda, name))
        assert draw(KEY, first, out=out) is out
        assert_same(draw, out, on_host(draw, range(first, first + count), out.dtype).astype(out.dtype))


def test_a_fill_goes_in_row_major_order(client):
    out = client.zeros((5, 6), ruda.f32).T
    random.uniform(KEY, 8, out=out)
    assert np.array_equal(out.numpy().ravel(), on_host(random.uniform, range(8, 38)))


def test_arrays_broadcast(torch, place):
    keys, counters = torch.tensor([[3], [4]], device=place), torch.tensor([9, 0, 2**40], device=place)
    found = random.uniform(keys, counters, stream=1)
    assert found.tolist() == [on_host(random.uniform, [9, 0, 2**40], key=key, stream=1).tolist() for key in (3, 4)]
    assert random.bits(5, [1, 2]).tolist() == [random.bits(5, 1), random.bits(5, 2)]


@pytest.mark.large
def test_the_distributions():
    stats = pytest.importorskip("scipy.stats")
    for draw, name in (random.uniform, "uniform"), (random.normal, "norm"):
        for dtype in np.float32, np.float64:
            x = draw(1, 0, out=np.empty(1 << 20, dtype))
            assert stats.kstest(x, name).pvalue > 0.001
            assert all(abs(np.corrcoef(x[lag:] ** 2, x[:-lag] ** 2)[0, 1]) < 0.004 for lag in (1, 2, 4))
    narrow = random.uniform(1, 0, out=np.empty(1 << 16, ruda.bf16))
    assert np.array_equal(np.unique(narrow).astype(float), np.arange(256) / 256)


def test_wrong_arguments_are_named():
    with pytest.raises(TypeError, match="`dtype` must be one of uint32, uint64, not float32"):
        random.bits(0, 0, ruda.f32)
    with pytest.raises(TypeError, match="`dtype` must be one of float32"):
        random.normal(0, 0, out=np.zeros(3, np.int32))
    with pytest.raises(TypeError, match="must be integers"):
        random.uniform(0, np.zeros(3))
    with pytest.raises(TypeError):
        random.uniform(0.5, 1)
    with pytest.raises(OverflowError, match="do not fit 64 bits"):
        random.bits(0, 2**64 - 2, out=np.zeros(3, np.uint32))
    with pytest.raises(ruda.CompileError, match="&"):
        by_threads.over(1)(random.uniform, 0.5, np.zeros(1, np.float32))

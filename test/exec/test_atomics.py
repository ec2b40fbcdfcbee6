"""Atomic accesses, on every dtype and in every memory space, with many threads on few elements."""

import numpy as np
import portable
import pytest

import ruda
from ruda import atomic

CELLS, THREADS = 7, 1024
INTEGERS = ["i8", "u8", "i16", "u16", "i32", "u32", "i64", "u64"]
FLOATS = ["f16", "bf16", "f32", "f64"]


def sample(name, count):
    """Floats are -1, 0 or 1, so that their sums are exact in any order."""
    rng, dtype = np.random.default_rng(count), np.dtype(getattr(ruda, name))
    if name in INTEGERS:
        return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, count, dtype, endpoint=True)
    return rng.integers(-1, 2, count).astype(dtype)


def applied(ufunc, cells, x):
    expected = cells.copy()
    with np.errstate(invalid="ignore"):
        ufunc.at(expected, np.arange(len(x)) % len(cells), x)
    return expected


def assert_same(actual, expected):
    wide = np.float64 if actual.dtype.kind in "fV" else actual.dtype
    np.testing.assert_array_equal(actual.astype(wide), np.asarray(expected).astype(wide))


@ruda.kernel
def update(operations, x, cells):
    i = ruda.position()
    for row, operation in enumerate(operations):
        operation(cells, (row, i % CELLS), x[i])


@pytest.mark.parametrize("name", INTEGERS)
def test_integer_updates(name):
    """The rows have an odd length and start off a word, so that narrow cells share words in every way."""
    ufuncs = {atomic.add: np.add, atomic.min: np.minimum, atomic.max: np.maximum, atomic.xor: np.bitwise_xor}
    x, memory = sample(name, THREADS), sample(name, len(ufuncs) * CELLS + 2)
    cells, edges = memory[1:-1].reshape(-1, CELLS), memory[[0, -1]]
    expected = [applied(ufunc, row, x) for ufunc, row in zip(ufuncs.values(), cells, strict=True)]
    update.over(THREADS)(tuple(ufuncs), x, cells)
    assert_same(cells, expected)
    assert_same(memory[[0, -1]], edges)


@pytest.mark.parametrize("name", ["u8", "i16", "i32", "u64"])
def test_and_and_or(name):
    x, cells = sample(name, 2 * CELLS), sample(name, 2 * CELLS + 1)[1:].reshape(2, CELLS)
    expected = applied(np.bitwise_and, cells[0], x), applied(np.bitwise_or, cells[1], x)
    update.over(len(x))((atomic.and_, atomic.or_), x, cells)
    assert_same(cells, expected)


@pytest.mark.parametrize("name", FLOATS)
def test_float_updates(name):
    x, cells = sample(name, THREADS), sample(name, 3 * CELLS).reshape(3, CELLS)
    expected = [applied(ufunc, row, x) for ufunc, row in zip((np.add, np.minimum, np.maximum), cells, strict=True)]
    update.over(THREADS)((atomic.add, atomic.min, atomic.max), x, cells)
    assert_same(cells, expected)


@pytest.mark.parametrize("name", [*FLOATS, "f8e5m2"])
def test_float_extremes_order_negatives_and_keep_nan(name):
    dtype = getattr(ruda, name)
    x = np.array([[-3, -1, 2, np.nan, 1, -np.inf, -0.5], [-4, -2, -8, 5, 3, np.inf, -0.25]]).astype(dtype).ravel()
    cells = np.array([[-2, -6, 1, 0, np.nan, 0, -1]] * 2).astype(dtype)
    update.over(len(x))((atomic.min, atomic.max), x, cells)
    assert_same(cells, [[-4, -6, -8, np.nan, np.nan, -np.inf, -1], [-2, -1, 2, np.nan, np.nan, np.inf, -0.25]])


def test_a_float_add_keeps_subnormals():
    portable.need_ieee()
    least = np.finfo(np.float32).smallest_subnormal
    x = np.tile(np.array([least, 0, -(2.0**-126), 1, 2.0**-101, -0.0, -least], np.float32), 16)
    cells = np.array([[0, 5 * least, 2.0**-122 + 2.0**-140, least, least, -3 * least, 2.0**-126]], np.float32)
    expected = applied(np.add, cells[0], x)
    update.over(len(x))((atomic.add,), x, cells)
    assert cells.tobytes() == expected.tobytes()


@pytest.mark.parametrize("name", ["u8", "i16", "i32", "i64", "f16", "f32", "f64"])
def test_each_thread_gets_a_different_old_value(name):
    @ruda.kernel
    def kernel(cells, tickets, previous):
        i = ruda.position()
        tickets[i] = atomic.add(cells, 0, 1)
        previous[i] = atomic.exchange(cells, 1, i + 1)

    cells, tickets, previous = (np.zeros(length, getattr(ruda, name)) for length in (2, 200, 200))
    kernel.over(200)(cells, tickets, previous)
    assert_same(np.sort(np.append(tickets, cells[0])), np.arange(201))
    assert_same(np.sort(np.append(previous, cells[1])), np.arange(201))


@pytest.mark.parametrize("name", ["i8", "u16", "i32", "u64", "bf16", "f32", "f64"])
def test_one_thread_wins_each_compare_and_swap(name):
    @ruda.kernel
    def kernel(cells, seen):
        i = ruda.position()
        seen[i] = atomic.cas(cells, i % CELLS, 0, i + 1)

    cells, seen = np.zeros(CELLS, getattr(ruda, name)), np.ones(16 * CELLS, getattr(ruda, name))
    kernel.over(len(seen))(cells, seen)
    winners = cells.astype(int) - 1
    expected = np.tile(cells, 16)
    expected[winners] = 0
    assert_same(winners % CELLS, np.arange(CELLS))
    assert_same(seen, expected)


@pytest.mark.parametrize("name", ["u8", "i16", "i32", "i64", "f16", "f32", "f64"])
def test_shared_memory(name):
    @ruda.kernel
    def kernel(x, out):
        t, cells = ruda.thread_idx.x, ruda.shared((2, CELLS), x.dtype)
        if t < 2 * CELLS:
            atomic.store(cells, (t // CELLS, t % CELLS), 0)
        ruda.barrier()
        atomic.add(cells, (0, t % CELLS), x[ruda.ABSOLUTE_POS])
        atomic.max(cells, (1, t % CELLS), x[ruda.ABSOLUTE_POS])
        ruda.barrier()
        if t < 2 * CELLS:
            out[ruda.block_idx.x, t] = atomic.load(cells, (t // CELLS, t % CELLS))

    x = sample(name, 3 * 96)
    out, zeros = np.ones((3, 2 * CELLS), x.dtype), np.zeros(CELLS, x.dtype)
    kernel[3, 96](x, out)
    assert_same(out, [np.append(applied(np.add, zeros, b), applied(np.maximum, zeros, b)) for b in x.reshape(3, -1)])


def test_local_memory_belongs_to_one_thread():
    @ruda.kernel
    def kernel(x, out):
        i, counts = ruda.position(), ruda.local(4, ruda.i32)
        for value in x[i]:
            atomic.add(counts, value, 1)
        out[i] = atomic.cas(counts, 0, 2, 100) + atomic.exchange(counts, 0, 0) + atomic.load(counts, 0)

    x, out = np.random.default_rng(0).integers(0, 4, (100, 8)), np.zeros(100, np.int32)
    kernel.over(100)(x, out)
    zeros = (x == 0).sum(1)
    assert_same(out, zeros + np.where(zeros == 2, 100, zeros))


def test_the_last_block_sees_what_the_others_released():
    @ruda.kernel
    def kernel(parts, arrived, total):
        block = ruda.block_idx.x
        atomic.store(parts, block, block + 1, order="release")
        if atomic.add(arrived, 0, 1, order="acq_rel") == len(parts) - 1:
            for other in range(len(parts)):
                atomic.add(total, 0, atomic.load(parts, other, order="acquire"))

    parts, arrived, total = np.zeros(500, np.int32), np.zeros(1, np.int32), np.zeros(1, np.int64)
    kernel[500, 1](parts, arrived, total)
    assert total[0] == 500 * 501 // 2


def test_an_atomic_out_of_bounds_is_dropped_and_reported():
    @ruda.kernel
    def kernel(where, cells):
        atomic.add(cells, where[ruda.position()], 1)

    memory = np.zeros(8, np.int16)
    with pytest.raises(ruda.BoundsError):
        kernel.over(3)(np.array([1, 5, 1]), memory[:4])
    assert not memory[4:].any()

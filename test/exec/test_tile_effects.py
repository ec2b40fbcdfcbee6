"""A tile program acts as one thread: its effects happen once and in order, and its failures are reported."""

import numpy as np
import pytest
from samples.tiles import Placed, assert_equal, whole

import ruda
from ruda import tile


@pytest.mark.parametrize(("n", "dtype"), [(64, ruda.f16), (13, ruda.i32)])
def test_a_program_reads_back_its_own_stores(n, dtype):
    @ruda.kernel
    def churn(x, rounds):
        for _ in range(rounds):
            before = x.load()
            x.store(before.T)
            x.view[1, 2] = x.view[n - 1, 0] + 1
            tile.store(x, (1, 0), tile.load(x, (0, 1), (n - 1, n), fill=2))
            x.store(np.maximum(tile.gather(x.view, (n - 1 - tile.arange(n)[:, None], tile.arange(n))), before - 1))

    x = whole(4 * n, n, dtype=dtype, most=50)
    want = x.reshape(4, n, n).copy()
    churn(ruda.partition(x, (n, n)), 3)
    for piece in [*want] * 3:
        before = piece.copy()
        piece[...] = before.T
        piece[1, 2] = piece[n - 1, 0] + 1
        piece[1:] = np.pad(piece[:-1, 1:], ((0, 0), (0, 1)), constant_values=2)
        piece[...] = np.maximum(piece[::-1], before - 1)
    assert_equal(x, want.reshape(x.shape))


def test_each_round_of_a_loop_sees_the_last_rounds_store():
    @ruda.kernel
    def running(x):
        for row in range(1, x.shape[0]):
            tile.store(x, (row, 0), tile.load(x, (row, 0), (1, 200)) + tile.load(x, (row - 1, 0), (1, 200))[:, ::-1])

    x = whole(9, 600)
    want = x.reshape(9, 3, 200).copy()
    running(ruda.partition(x, (None, 200)))
    for row in range(1, 9):
        want[row] += want[row - 1, :, ::-1]
    assert_equal(x, want.reshape(9, 600))


def test_a_later_store_wins():
    @ruda.kernel
    def overwrite(out):
        out.store(tile.full(out.shape, 1, ruda.f16))
        tile.store(out, (3, 5), tile.full((40, 9), 2, ruda.f16))
        out.view[4, 6] = 3
        tile.store(out, (4, 7), tile.full((1, 50), 4, ruda.f16))

    out, want = np.zeros((5, 64, 64), ruda.f16), np.ones((5, 64, 64))
    overwrite(ruda.partition(out.reshape(-1, 64), (64, 64)))
    want[:, 3:43, 5:14], want[:, 4, 6], want[:, 4, 7:57] = 2, 3, 4
    assert_equal(out, want)


@pytest.mark.parametrize("multiplies", [False, True])
def test_scalar_effects_happen_once(multiplies, capsys):
    @ruda.kernel
    def tally(x, counts, tickets, total, out):
        p, acc = out.index[0], tile.zeros(out.shape, ruda.f32)
        ticket = ruda.atomic.add(total, 0, 1)
        for k in range(0, x.shape[1], 64):
            values = tile.load(x, (out.origin[0], k), out.shape)
            acc += values @ tile.load(x, (0, k), (64, 64)) if multiplies else values
            counts[p] += 1
        print("piece", p, int(acc.sum()))
        tickets[p] = ticket
        out.store(acc + ticket)

    x, out = whole(320, 192, dtype=ruda.f16), np.zeros((320, 64), np.float32)
    counts, tickets, total = np.zeros(5, np.int32), np.zeros(5, np.int16), np.zeros(1, np.int16)
    tally(x, counts, tickets, total, ruda.partition(out, (64, 64)))
    parts = np.split(x.astype(np.float32), 3, axis=1)
    want = sum(part @ part[:64] if multiplies else part for part in parts).reshape(5, -1)
    assert (counts.tolist(), sorted(tickets), total.tolist()) == ([3] * 5, [*range(5)], [5])
    assert_equal(out.reshape(5, -1), want + tickets[:, None])
    assert sorted(capsys.readouterr().out.splitlines()) == [f"piece {p} {int(want[p].sum())}" for p in range(5)]


def test_scalar_code_with_local_arrays():
    @ruda.kernel
    def median(x, out):
        values = ruda.local(5, ruda.f32)
        for i in range(5):
            value, place = tile.load(x, (out.index[0], 20 * i), (1, 20)).sum(), i
            while place > 0 and values[place - 1] > value:
                values[place] = values[place - 1]
                place -= 1
            values[place] = value
        out.store(tile.load(values, (0,), (5,)) - values[2])

    x, out = whole(4, 100), np.zeros((4, 5), np.float32)
    median(x, ruda.partition(out, (1, 5)))
    want = np.sort(x.reshape(4, 5, 20).sum(axis=2))
    assert_equal(out, want - want[:, 2:3])


@pytest.mark.parametrize("name", ["add", "max"])
def test_an_atomic_on_sums_that_several_threads_hold(name):
    """Each thread has several, and one mask for them all, which says whether it owns them."""

    @ruda.kernel
    def kernel(x, out, update: ruda.Const):
        rows = x.load().sum(axis=1)
        update(out, rows.astype(ruda.i32) % 5, rows)

    x, out, want = whole(128, 64, most=3), np.zeros(5, np.float32), np.zeros(5, np.float32)
    kernel(ruda.partition(x, (64, 64)), out, getattr(ruda.atomic, name))
    (np.add if name == "add" else np.maximum).at(want, x.sum(axis=1).astype(int) % 5, x.sum(axis=1))
    assert_equal(out, want)


@pytest.mark.parametrize("n", [5, 300])
def test_atomics_on_tiles_happen_once_for_each_element(n):
    @ruda.kernel
    def histogram(x, counts, sums, tops, ranks):
        values = x.load(fill=-1)
        ranks.store(ruda.atomic.add(counts, values, 1, mask=values >= 0))
        ruda.atomic.add(sums, (values[:, None], tile.arange(3)), ruda.f16(0.5), mask=(values >= 0)[:, None])
        ruda.atomic.max(tops, values % 2, values)

    x = np.random.default_rng(0).integers(0, 7, 3 * n + 2).astype(np.int32)
    counts, sums, tops, ranks = np.zeros(7, np.int32), np.zeros((7, 3), ruda.f16), np.zeros(2, np.int32), x * 0
    histogram(ruda.partition(x, n), counts, sums, tops, ruda.partition(ranks, n))
    assert_equal(counts, np.bincount(x, minlength=7))
    assert_equal(sums, np.tile(counts[:, None] / 2, 3))
    assert_equal(tops, [x[x % 2 == 0].max(), x[x % 2 == 1].max()])
    assert all(sorted(ranks[x == value]) == [*range(counts[value])] for value in range(7))


def test_a_scatter_and_the_other_atomics():
    @ruda.kernel
    def scatter(order, out, olds):
        places, counting = tile.load(order, (0,), (70,)), tile.arange(70)
        ruda.atomic.store(out, places, counting, mask=counting % 3 > 0)
        tile.store(olds[0], (0,), ruda.atomic.load(out, counting))
        tile.store(olds[1], (0,), ruda.atomic.cas(out, counting, -1, 100 + counting))
        tile.store(olds[2], (0,), ruda.atomic.exchange(out, 69 - counting, counting))
        ruda.atomic.xor(out, places, 1)

    order = np.random.default_rng(0).permutation(70)
    out, olds, first = np.full(70, -1, np.int32), np.zeros((3, 70), np.int32), np.argsort(order)
    scatter[1, None](order, out, olds)
    first[first % 3 == 0] = -1
    assert_equal(olds, [first, first, np.where(first < 0, 100 + np.arange(70), first)[::-1]])
    assert_equal(out, np.arange(70)[::-1] ^ 1)


def test_a_scatter_out_of_bounds_is_reported_and_dropped():
    @ruda.kernel
    def scatter(places, out):
        ruda.atomic.store(out, places.load(), 1)

    for wrong in (12, -1):
        out = Placed(np.zeros(12, np.int32))
        with pytest.raises(ruda.BoundsError, match=str(wrong)):
            scatter(ruda.partition(Placed(np.array([0, 3, wrong, 5, 7, 11])).tensor, 3), out.tensor)
            ruda.sync()
        assert out.numpy().nonzero()[0].tolist() == [0, 3, 5, 7, 11]


def test_a_view_out_of_bounds_is_reported_and_reads_as_nothing():
    @ruda.kernel
    def pick(x, ids, out):
        acc = tile.zeros(out.shape, ruda.f32)
        for k in range(0, x.shape[2], 64):
            values = tile.load(x[ids[out.index[0]]], (0, k), (64, 64))
            acc += values @ values.T
        out.store(acc)

    x, out = whole(2, 64, 192, dtype=ruda.f16), np.ones((320, 64), np.float32)
    with pytest.raises(ruda.BoundsError, match=r"x\[ids"):
        pick(x, np.array([1, 0, 2, 1, 0]), ruda.partition(out, (64, 64)))
    want = x.astype(np.float32) @ x.astype(np.float32).transpose(0, 2, 1)
    assert_equal(out.reshape(5, 64, 64), [want[1], want[0], 0 * want[0], want[1], want[0]])
    pick(x, np.array([0, 0, 1, 1, 0]), ruda.partition(out, (64, 64)))
    assert_equal(out.reshape(5, 64, 64), want[[0, 0, 1, 1, 0]])


def test_failures_in_scalar_code_and_in_elements():
    @ruda.kernel
    def risky(x, table, out, offset):
        values = x.load()
        assert values.max() < 100, "too large"
        out.view[0] = table[x.view[0]]
        out.store(tile.map(lambda i: table[i], values) + values.astype(ruda.i8) * (tile.arange(4) + offset))

    def run(*values, offset=0):
        out = np.zeros(8, np.int32)
        risky(
            ruda.partition(np.array(values, np.int32), 4), np.arange(10, dtype=np.int32), ruda.partition(out, 4), offset
        )
        return out.tolist()

    with pytest.raises(AssertionError, match="too large"):
        run(0, 1, 2, 3, 4, 500, 6, 7)
    with pytest.raises(ruda.BoundsError, match=r"x\.view"):
        run(0, 1, 2, 3, 44, 5, 6, 7)
    with pytest.raises(ruda.BoundsError, match="77"):
        run(0, 1, 2, 3, 4, 5, 6, 77)
    with pytest.raises(OverflowError):
        run(0, 1, 2, 3, 4, 5, 6, 7, offset=125)
    assert run(0, 1, 2, 3, 4, 5, 6, 7) == [0, 2, 6, 12, 4, 10, 18, 28]


def test_a_loop_that_a_failure_would_keep_going_ends():
    @ruda.kernel
    def search(x, flags, out):
        acc, at = tile.zeros(out.shape, ruda.f32), out.index[0]
        while flags[at] == 0:
            acc += tile.load(x, (0, 0), out.shape).cumsum(axis=0)
            at += 1
        out.store(acc)

    with pytest.raises(ruda.BoundsError):
        search(whole(8, 40), np.array([0, 1, 0], np.int32), ruda.partition(whole(24, 40), (8, 40)))


def test_programs_that_meet_are_a_race():
    @ruda.kernel
    def stamp(out, stride):
        tile.store(out, (ruda.block_idx.x * stride,), tile.full(8, 1, ruda.i32))

    out = np.zeros(30, np.int32)
    with pytest.raises(ruda.RaceError):
        stamp[3, None](out, 7)
    assert not out.any()
    stamp[3, None](out, 9)
    assert out.tolist() == ([1] * 8 + [0]) * 3 + [0] * 3


def test_unsafe_waives_the_proof_for_stores_at_loaded_origins():
    @ruda.kernel
    def place(starts, out):
        with ruda.unsafe():
            tile.store(out, (starts[ruda.block_idx.x],), tile.arange(3) + 1)

    out = np.zeros(10, np.int32)
    place[3, None](np.array([8, -1, 4]), out)
    assert out.tolist() == [2, 3, 0, 0, 1, 2, 3, 0, 1, 2]

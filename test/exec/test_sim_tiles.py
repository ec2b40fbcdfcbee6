"""What `sim` finds in tile programs and in mixed kernels, each beside the nearest kernel that is right."""

import contextlib
import tracemalloc

import numpy as np
import pytest

import ruda
from ruda import atomic, tile
from ruda.backends.interpreter import backend

pytestmark = [pytest.mark.parametrize("device", ["sim"], indirect=True), pytest.mark.usefixtures("found")]


def zeros(*shape):
    return np.zeros(shape, np.int32)


def counts(n):
    return np.arange(n, dtype=np.int32)


def raises_if(wrong, error, match=None):
    return pytest.raises(error, match=match) if wrong else contextlib.nullcontext()


@pytest.mark.parametrize("elements", [8, 1 << 17], ids=["apart", "together"])
@pytest.mark.parametrize("step", [8, 7])
def test_programs_race_where_their_windows_overlap(step, elements, monkeypatch):
    @ruda.kernel
    def fill(out, step):
        with ruda.unsafe():
            tile.store(out, (ruda.block_idx.x * step,), tile.arange(8))

    monkeypatch.setattr(backend, "_BATCH_ELEMENTS", elements)
    with raises_if(step < 8, ruda.RaceError, r"(?s)two programs use out\[7\].*program 0 writes.*program 1 writes"):
        fill[2, None](out := zeros(16), step)
        assert out.tolist() == [*range(8)] * 2


def test_what_a_window_clips_is_not_touched():
    @ruda.kernel
    def shift(x):
        mine = x[4 * ruda.block_idx.x : 4 * ruda.block_idx.x + 4]
        tile.store(mine, (0,), tile.load(mine, (-1,), (8,), fill=9))

    shift[2, None](x := counts(8))
    assert x.tolist() == [9, 0, 1, 2, 9, 4, 5, 6]


@pytest.mark.parametrize("reach", [0, 1])
@pytest.mark.parametrize("how", ["load", "gather", "map"])
def test_a_read_of_another_programs_piece_races(how, reach):
    @ruda.kernel
    def bump(x, how: ruda.Const, reach):
        first = 4 * ruda.block_idx.x
        if how == "load":
            seen = tile.load(x, (first + reach,), (4,))
        elif how == "gather":
            seen = tile.gather(x, (first + reach + tile.arange(4),))
        else:
            seen = tile.map(lambda i: x[i] if i < 8 else ruda.i32(0), first + reach + tile.arange(4))
        tile.store(x, (first,), seen + 1)

    with raises_if(reach, ruda.RaceError, r"two programs use x\[4\]"):
        bump[2, None](x := counts(8), how, reach)
        assert x.tolist() == [*range(1, 9)]


@pytest.mark.parametrize("order", ["acquire", "relaxed"])
def test_a_flag_orders_the_tiles_of_two_programs(order):
    @ruda.kernel
    def chain(x, flags, order: ruda.Const):
        me = ruda.block_idx.x
        while me and not atomic.load(flags, me - 1, order=order):
            pass
        tile.store(x, (0,), tile.load(x, (0,), (4,)) + 1)
        atomic.store(flags, me, 1, order="release")

    with raises_if(order == "relaxed", ruda.RaceError):
        chain[5, None](x := zeros(4), zeros(5), order)
        assert x.tolist() == [5] * 4


@pytest.mark.parametrize("parted", [True, False])
@pytest.mark.parametrize("tile_first", [True, False])
def test_a_tiles_access_may_come_from_any_thread(tile_first, parted):
    @ruda.kernel
    def relay(out, tile_first: ruda.Const, parted):
        s, t = ruda.shared(1, ruda.i32), ruda.thread_idx.x
        if tile_first:
            tile.store(s, (0,), tile.full((1,), 7, ruda.i32))
        elif t == 0:
            s[0] = 7
        if parted:
            ruda.barrier()
        if not tile_first:
            tile.store(out, (ruda.block_idx.x,), tile.load(s, (0,), (1,)))
        elif t == 0:
            out[ruda.block_idx.x] = s[0]

    with raises_if(not parted, ruda.RaceError, r"(?s)two threads use s\[0\] with no barrier.*any thread"):
        relay[2, 32](out := zeros(2), tile_first, parted)
        assert out.tolist() == [7, 7]


@pytest.mark.parametrize("blocks", [1, 2])
def test_the_tile_accesses_of_one_block_are_in_order(blocks):
    @ruda.kernel
    def reverse(x):
        tile.store(x, (0,), tile.load(x, (0,), (64,))[::-1])
        tile.store(x, (0,), tile.load(x, (1,), (64,)))

    with raises_if(blocks > 1, ruda.RaceError, "from different blocks"):
        reverse[blocks, 32](x := counts(64))
        assert x.tolist() == [*range(62, -1, -1), 0]


@pytest.mark.parametrize("limit", [64, 32])
def test_a_whole_block_reaches_a_tile_operation(limit):
    @ruda.kernel
    def total(x, out, limit):
        t = ruda.thread_idx.x
        if t < limit:
            out[t] = tile.load(x, (0,), (8,)).sum()

    with raises_if(limit < 64, ruda.DivergenceError, "reach this tile operation: thread 32 has finished"):
        total[1, 64](counts(8), out := zeros(64), limit)
        assert (out == 28).all()


@pytest.mark.parametrize("period", [64, 48])
def test_a_tile_operations_scalars_are_the_same_across_a_block(period):
    @ruda.kernel
    def total(x, out, period):
        t = ruda.thread_idx.x
        out[t] = tile.load(x, (t // period,), (4,)).sum()

    with raises_if(period < 64, ruda.DivergenceError, "differs across a block: thread 48 has another"):
        total[1, 64](counts(8), out := zeros(64), period)
        assert (out == 6).all()


def test_blocks_carry_their_own_tiles_round_loops_in_which_threads_part():
    @ruda.kernel
    def fibonacci(out):
        block, t = ruda.block_idx.x, ruda.thread_idx.x
        a, b, steps = tile.from_threads(t), tile.from_threads(t + 1), 0
        for _ in range(block):
            # Long enough for the threads to reach the end of the round in different sweeps.
            for i in range(10 * t):
                steps += i % 2
            a, b = b, a + b
        out[block, t] = tile.to_threads(a) + steps

    fibonacci[4, 32](out := zeros(4, 32))
    t = counts(32)
    assert out.tolist() == [(a + 5 * t * n).tolist() for n, a in enumerate([t, t + 1, 2 * t + 1, 3 * t + 2])]


USES = {
    "moved away": (lambda t: t.T[:, ::-1][:, 1:], False),
    "moved": (lambda t: t.T[:, ::-1][:, :1], True),
    "summed by row": (lambda t: t.sum(axis=1, keepdims=True)[:3], False),
    "summed by column": (lambda t: t.sum(axis=0, keepdims=True), True),
    "scanned": (lambda t: t.cumsum(axis=0)[:3], False),
    "masked": (lambda t: np.where(tile.arange(4)[:, None] < 3, t, 0), False),
    "in other rows of a product": (lambda t: (t @ tile.full((4, 4), 1, ruda.f32))[:3], False),
    "in a product": (lambda t: (tile.full((4, 4), 1, ruda.f32) @ t)[:3], True),
    "mapped": (lambda t: tile.map(lambda v: sum(v for _ in range(ruda.block_idx.x + 2)), t), True),
}


@pytest.mark.parametrize("use", USES)
def test_an_uninitialised_element_is_followed_through_tiles(use):
    @ruda.kernel
    def partly(out, use):
        s = ruda.shared((4, 4), ruda.f32)
        tile.store(s, (0, 0), tile.full((3, 4), 1, ruda.f32))
        tile.store(out, (0, 0), use(tile.load(s, (0, 0), (4, 4))))

    function, matters = USES[use]
    with raises_if(matters, ruda.DeviceError, r"s\[3, \d\] is uninitialised"):
        partly[1, None](out := np.zeros((4, 4), np.float32), function)
        assert out[0, 0] >= 1


def test_a_failure_in_a_map_names_its_element_and_the_launch_ends():
    @ruda.kernel
    def chase(links, out):
        def end(at):
            while links[at] != 3:
                at = links[at]
            return at

        out.store(tile.map(end, out.load()))

    with pytest.raises(ruda.BoundsError, match="9"):
        chase(np.array([0, 2, 3, 9], np.int32), ruda.partition(np.array([1, 2, 3, 1], np.int32), (2,)))


def test_many_large_pieces_run_a_few_at_a_time():
    @ruda.kernel
    def largest(x, out):
        t = tile.load(x, (0, 0), (256, 256)) + out.index[0]
        out.store(t.max())

    x, out = counts(1 << 16).reshape(256, 256), zeros(256)
    largest(x, ruda.partition(out[:2], (1,)))
    tracemalloc.start()
    largest(x, ruda.partition(out, (1,)))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 32 << 20
    assert out.tolist() == [*range(65535, 65535 + 256)]

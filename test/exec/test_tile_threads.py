"""Tile operations inside the code of threads."""

import math

import numpy as np
import pytest
from samples.tiles import assert_equal, exact, whole

import ruda
from ruda import tile


@pytest.mark.parametrize("dim", [1, 20, 32, 100, 256, (8, 3, 2)], ids=str)
def test_values_go_from_threads_to_a_tile_and_back(dim):
    @ruda.kernel
    def exchange(x, out):
        i = ruda.ABSOLUTE_POS
        values = tile.from_threads(x[i])
        out[0, i] = tile.to_threads(values.cumsum(axis=0))
        out[1, i] = tile.to_threads(values[::-1]) - values.max()
        out[2, i] = tile.to_threads((values[:, None] > values[:9]).sum(axis=1))
        out[3, i] = values.argmin() + tile.from_threads(x[i] > 0).sum()

    threads = math.prod(dim) if isinstance(dim, tuple) else dim
    x = whole(3, threads, dtype=np.int32, most=50)
    out = np.zeros((4, x.size), np.int32)
    exchange[3, dim](x.ravel(), out)
    wanted = x.cumsum(axis=1), x[:, ::-1] - x.max(axis=1)[:, None], (x[:, :, None] > x[:, None, :9]).sum(axis=2)
    for got, want in zip(out, (*wanted, (x.argmin(axis=1) + (x > 0).sum(axis=1))[:, None]), strict=True):
        assert_equal(got.reshape(x.shape), np.broadcast_to(want, x.shape))


@pytest.mark.parametrize("threads", [128, 96, 50])
def test_threads_and_a_product_share_memory(threads):
    @ruda.kernel
    def cooperate(x, w, out):
        block, t = ruda.block_idx.x, ruda.thread_idx.x
        left, result = ruda.shared((64, 32), ruda.f16), ruda.shared((64, 40), ruda.f32)
        acc = tile.zeros((64, 40), ruda.f32)
        for k in range(0, x.shape[2], 32):
            for i in range(t, 64 * 32, threads):
                left[i // 32, i % 32] = abs(x[block, i // 32, k + i % 32])
            ruda.barrier()
            acc += tile.load(left, (0, 0), (64, 32)) @ tile.load(w, (k, 0), (32, 40))
            ruda.barrier()
        tile.store(result, (0, 0), acc)
        ruda.barrier()
        out[block, t] = result[t % 64, t % 40]

    x, w, out = whole(2, 64, 96, dtype=ruda.f16), whole(96, 40, dtype=ruda.f16), np.zeros((2, threads), np.float32)
    cooperate[2, threads](x, w, out)
    assert_equal(out, (abs(exact(x)) @ exact(w))[:, np.arange(threads) % 64, np.arange(threads) % 40])


@pytest.mark.parametrize("threads", [64, 7])
def test_a_tile_operation_runs_once_for_a_block_and_scalar_code_for_each_thread(threads):
    @ruda.kernel
    def count(x, by_tile, by_thread):
        block = ruda.block_idx.x
        tile.store(x, (block, 0), tile.load(x, (block, 0), (1, 150)) + 1)
        tile.store(x, (block, 0), tile.load(x, (block, 0), (1, 150))[:, ::-1])
        ruda.atomic.add(by_tile, tile.arange(3), 1)
        ruda.atomic.add(by_thread, 0, 1)

    x, by_tile, by_thread = whole(2, 150), np.zeros(3, np.int32), np.zeros(1, np.int32)
    want = x[:, ::-1] + 1
    count[2, threads](x, by_tile, by_thread)
    assert_equal(x, want)
    assert (by_tile.tolist(), by_thread.tolist()) == ([2] * 3, [2 * threads])


def test_a_reduction_steers_a_loop_with_barriers_and_warp_operations():
    @ruda.kernel
    def halve(x, rounds):
        i, count = ruda.ABSOLUTE_POS, 0
        value = x[i]
        while tile.from_threads(value).max() > 3:
            value, count = ruda.warp.shuffle_xor(value, 1) // 2, count + 1
            ruda.barrier()
        x[i], rounds[i] = value, count

    x, rounds = np.arange(128, dtype=np.int32), np.zeros(128, np.int32)
    halve[2, 64](x, rounds)
    assert_equal(rounds, np.repeat([4, 5], 64))
    assert_equal(x, np.arange(128) >> rounds)


def test_threads_need_a_barrier_before_a_tile_reads_their_stores():
    @ruda.kernel
    def hasty(out):
        stage = ruda.shared(64, ruda.f32)
        stage[ruda.thread_idx.x] = 1.0
        tile.store(out, (0,), tile.load(stage, (0,), (64,)))

    with pytest.raises(ruda.RaceError):
        hasty[1, 64](whole(64))


def test_a_tile_operation_needs_every_thread_and_uniform_scalars():
    @ruda.kernel
    def some(x, out):
        if ruda.thread_idx.x < 32:
            out[ruda.thread_idx.x] = tile.load(x, (0,), (8,)).sum()

    @ruda.kernel
    def varying(x, out):
        out[ruda.thread_idx.x] = tile.load(x, (ruda.thread_idx.x,), (8,)).sum()

    for kernel in (some, varying):
        with pytest.raises(ruda.DivergenceError):
            kernel[1, 64](whole(80), whole(64))

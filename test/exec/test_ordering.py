"""Streams, reads and graphs."""

import asyncio
import gc
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import ruda
from ruda import tile


@ruda.kernel
def mix(x, y, rounds):
    """No two of these commute, and many rounds make one outlast the host's next launches."""
    i = ruda.position()
    value = y[i]
    for _ in range(rounds):
        value = 3 * value + x[i]
    y[i] = value


def mixed(x, y, rounds):
    scale = pow(3, rounds, 2**33)
    return y * np.uint32(scale % 2**32) + x * np.uint32((scale - 1) // 2)


@ruda.kernel
def add_reversed(x, piece):
    piece.store(piece.load() + tile.load(x, piece.origin, piece.shape)[::-1])


@ruda.kernel
def pick(x, index, out):
    out[0] = x[index]


@pytest.mark.parametrize("seed", range(4))
def test_random_work_on_random_streams_is_as_if_serial(device, seed):
    client, rng, is_gpu = ruda.ComputeClient(), random.Random(seed), device.startswith(("cuda", "hip"))
    n, steps, slow = (1 << 16, 1000, 5000) if is_gpu else (128, 100, 3)
    streams, graphs, reads = [client.stream() for _ in range(4)], [], []
    arrays = [np.arange(n, dtype=np.uint32) + place for place in range(5)]
    tensors = list(map(client.array, arrays))
    for _ in range(steps):
        (a, b), rounds = rng.sample(range(5), 2), rng.choice([1, 2, slow])
        with rng.choice(streams):
            match rng.randrange(12):
                case 0:
                    arrays[a] = arrays[b][::-1].copy()
                    tensors[a] = client.array(tensors[b][::-1])
                case 1:
                    tensors[a][: n // 2] = arrays[a][: n // 2] = np.arange(n // 2, dtype=np.uint32) * rng.randrange(9)
                case 2:
                    reads.append((tensors[a].read(), arrays[a].copy()))
                case 3:
                    with client.capture() as graph:
                        mix.over(n)(tensors[a], tensors[b], rounds)
                        tensors[a][:3] = 7
                    graphs.append((graph, arrays[a], arrays[b], rounds))
                case 4 | 5 if graphs:
                    graph, x, y, rounds = rng.choice(graphs)
                    graph.replay()
                    y[:], x[:3] = mixed(x, y, rounds), 7
                case 6:
                    add_reversed(tensors[a], ruda.partition(tensors[b], 64))
                    arrays[b] += arrays[a].reshape(-1, 64)[:, ::-1].ravel()
                case _:
                    mix.over(n)(tensors[a], tensors[b], rounds)
                    arrays[b][:] = mixed(arrays[a], arrays[b], rounds)
    for read, expected in reads:
        np.testing.assert_array_equal(asyncio.run(read), expected)
    np.testing.assert_array_equal([tensor.numpy() for tensor in tensors], arrays)


def test_independent_streams_overlap(device):
    if not device.startswith("cuda"):
        pytest.skip("only CUDA runs two streams at once")

    @ruda.kernel
    def watch(flag, patience, seen):
        for _ in range(patience):
            if ruda.atomic.load(flag, 0):
                seen[0] = 1
                break

    client = ruda.ComputeClient()
    flag, seen = client.zeros(1, ruda.i32), client.zeros(1, ruda.i32)
    # The same memory, as a tensor that Ruda takes for an independent one.
    other = flag[:]
    other._view.owner = client.empty(1)._view.owner
    watch.over(1)(flag, 1, seen)
    other[:] = 1
    other[:] = 0
    client.sync()
    with client.stream():
        watch.over(1)(flag, 20_000_000, seen)
    with client.stream():
        other[:] = 1
    assert int(seen[0]) == 1


def test_threads_share_a_tensor():
    client, n = ruda.ComputeClient(), 1 << 12
    x, y = client.full(n, 1, ruda.u32), client.zeros(n, ruda.u32)

    def work(_):
        with client.stream():
            for _ in range(10):
                mix.over(n)(x, y, 20)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    np.testing.assert_array_equal(y.numpy(), mixed(np.ones(n, np.uint32), np.zeros(n, np.uint32), 800))


def test_each_thread_that_waits_gets_its_own_failure():
    def fails(index):
        try:
            pick.over(1)(np.zeros(4), index, np.zeros(1))
        except ruda.BoundsError:
            return True
        return False

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(fails, [0, 9, 1] * 20)) == [False, True, False] * 20


def test_tasks_read_side_by_side_and_may_be_cancelled():
    client = ruda.ComputeClient()

    async def task(value):
        with client.stream():
            x, y = client.full(64, value, ruda.u32), client.zeros(64, ruda.u32)
            await asyncio.sleep(0)
            mix.over(64)(x, y, 2)
            return (await y[::-2].read()).tolist()

    async def main():
        doomed = asyncio.create_task(task(9))
        await asyncio.sleep(0)
        await asyncio.sleep(0)
        doomed.cancel()
        return await asyncio.gather(*map(task, range(3)), client.empty((0, 2)).read())

    *results, empty = asyncio.run(main())
    assert results == [[4 * value] * 32 for value in range(3)] and empty.shape == (0, 2)


def test_a_read_raises_the_failure_before_it():
    client = ruda.ComputeClient()
    x, out = client.zeros(4), client.zeros(1)

    async def main():
        pick.over(1)(x, 9, out)
        await out.read()

    with pytest.raises(ruda.BoundsError):
        asyncio.run(main())


def test_a_graph_runs_nothing_until_replayed_and_owns_its_tensors():
    client = ruda.ComputeClient()
    x, y = client.full(64, 1, ruda.u32), client.zeros(64, ruda.u32)
    for _ in range(3):
        mix.over(64)(x, y, 0)
    with client.capture() as graph:
        scratch = client.zeros(64, ruda.u32)
        mix.over(64)(x, scratch, 1)
        with client.stream():
            add_reversed(scratch, ruda.partition(y, 64))
        x[::2] = x[1::2] = client.full((), 5, ruda.u8)
    del x, scratch
    gc.collect()
    noise = [client.full(64, 99, ruda.u32) for _ in range(4)]
    assert not y.numpy().any()
    graph.replay()
    with client.capture() as twice:
        graph.replay()
        graph.replay()
    assert (y.numpy() == 1).all()
    with ThreadPoolExecutor(1) as pool:
        pool.submit(twice.replay).result()
    assert (y.numpy() == 11).all() and all((one.numpy() == 99).all() for one in noise)


def test_a_replay_prints_and_fails_as_its_launches_would(capfd):
    @ruda.kernel
    def show(x, index):
        print(x[index[0]])

    client = ruda.ComputeClient()
    x, index = client.array([5, 6]), client.array([1])
    with client.capture() as graph:
        show.over(1)(x, index)
    graph.replay()
    client.sync()
    assert capfd.readouterr().out == "6\n"
    index[0] = 2
    with pytest.raises(ruda.BoundsError), ThreadPoolExecutor(1) as pool:
        pool.submit(graph.replay).result()
        client.sync()


@pytest.mark.parametrize(
    "mistake, words",
    [
        (lambda client, x: pick.over(1)(np.zeros(1), 0, np.zeros(1)), "host arrays"),
        (lambda client, x: client.array([1.0]), "host arrays"),
        (lambda client, x: x.__setitem__(..., np.ones(2)), "host arrays"),
        (lambda client, x: x[:1].__setitem__(..., np.ones(1)), "host arrays"),
        (lambda client, x: x.numpy(), "read a tensor"),
        (lambda client, x: x.read(), "read a tensor"),
        (lambda client, x: float(x[0]), "read a tensor"),
        (lambda client, x: x.__dlpack__(), "another library"),
        (lambda client, x: client.capture().__enter__(), "inside another"),
        (lambda client, x: ruda.autotune(n=[1, 2])(lambda x, n: None)(x), "tune"),
        (lambda client, x: ruda.ComputeClient("sim" if "cpu" in repr(x) else "cpu").zeros(1), "cannot hold work for"),
    ],
)
def test_what_a_graph_cannot_hold(mistake, words):
    client = ruda.ComputeClient()
    x = client.zeros(2)
    with pytest.raises(ruda.LaunchError, match=words), client.capture() as graph:
        x[0] = 1
        mistake(client, x)
    with pytest.raises(ruda.LaunchError, match="capture failed"):
        graph.replay()
    assert not x.numpy().any()


def test_an_empty_graph_replays_and_is_captured_once():
    with ruda.ComputeClient().capture() as graph, pytest.raises(ruda.LaunchError, match="has not ended"):
        graph.replay()
    graph.replay()
    with pytest.raises(ruda.LaunchError, match="only once"), graph:
        pass

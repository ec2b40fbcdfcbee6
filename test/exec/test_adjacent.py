"""A thread's accesses to adjacent elements, which a GPU merges into wide ones."""

import numpy as np
import pytest

import ruda

THREADS, OWN = 32, 8


def shuffle(steps, x, s, start, picked):
    """Each step loads or stores one of the thread's own elements, at a constant place or one that memory gives."""
    held = x.dtype.type(1)
    for stores, in_shared, place in steps:
        memory, at = s if in_shared else x, start + (picked if place is None else place)
        if stores:
            memory[at] = held
        else:
            held = held * 3 + memory[at]
    return held


@ruda.kernel
def shuffle_each(steps: ruda.Const, x, picks, out):
    assert len(x) == THREADS * OWN and len(picks) == len(out) == THREADS
    t, s = ruda.thread_idx.x, ruda.shared(THREADS * OWN, x.dtype)
    for j in ruda.unroll(range(OWN)):
        s[t * OWN + j] = x[t * OWN + j] + 1
    out[t] = shuffle(steps, x, s, t * OWN, picks[t] % OWN)
    for j in ruda.unroll(range(OWN)):
        x[t * OWN + j] ^= s[t * OWN + j]


@pytest.mark.filterwarnings("ignore:overflow")
@pytest.mark.parametrize("seed", range(8))
def test_loads_and_stores_keep_their_order(seed):
    rng, steps = np.random.default_rng(seed), []
    for _ in range(12):
        stores, in_shared, places = rng.random() < 0.5, rng.random() < 0.3, rng.permutation(4) + 4 * rng.integers(2)
        for place in places[: rng.integers(1, 5)].tolist():
            steps.append((stores != (rng.random() < 0.2), in_shared, None if rng.random() < 0.06 else place))
    dtype = (np.uint32, np.uint8, np.uint64, np.uint16)[seed % 4]
    x, picks = rng.integers(256, size=THREADS * OWN).astype(dtype), rng.integers(OWN, size=THREADS, dtype=np.int32)
    expected, s, out = x.copy(), x + 1, np.zeros(THREADS, dtype)
    held = [shuffle(steps, expected, s, t * OWN, picks[t]) for t in range(THREADS)]
    shuffle_each[1, THREADS](tuple(steps), x, picks, out)
    assert np.array_equal(x, expected ^ s) and out.tolist() == held


@ruda.kernel
def swap_channels(image, out):
    assert image.shape == out.shape == (len(out), 4)
    i = ruda.position()
    red, green, blue, alpha = image[i]
    out[i] = blue, green, red, alpha


@pytest.mark.parametrize("skip", [0, 1])
def test_rows_of_four_at_any_alignment(skip):
    client = ruda.ComputeClient()
    host = np.arange(4 * 1500 + skip, dtype=np.float32)
    image, out = client.array(host)[skip:].reshape(-1, 4), client.empty((1500, 4), ruda.f32)
    swap_channels.over(1500)(image, out)
    assert np.array_equal(out.numpy(), host[skip:].reshape(-1, 4)[:, [2, 1, 0, 3]])


@ruda.kernel
def gather_runs(picks, weights, table, out):
    i = ruda.global_idx.x
    assert len(picks) == len(weights) == 4 * len(out) == 4 * 256 * ruda.grid_dim.x
    out[i] = sum([weights[4 * i + j] * table[picks[4 * i + j] % 64] for j in range(4)], weights.dtype.type(0))


@pytest.mark.parametrize("dtype", [np.float32, np.int16, np.uint8])
def test_runs_that_stream_past_a_gather(dtype, device):
    """A large launch on CUDA loads them by other instructions."""
    for blocks in (2, 8192) if device.startswith("cuda") else (2,):
        picks, weights = np.random.default_rng(0).integers(64, size=(2, 1024 * blocks), dtype=np.int32)
        weights, table, out = weights.astype(dtype), np.arange(64, dtype=dtype), np.zeros(256 * blocks, dtype)
        gather_runs[blocks, 256](picks, weights, table, out)
        np.testing.assert_array_equal(out, (weights * table[picks]).reshape(-1, 4).sum(1, dtype))

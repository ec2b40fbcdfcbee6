"""The races that `sim` finds, each beside the nearest kernel that has none."""

import contextlib
import itertools

import numpy as np
import pytest

import ruda
from ruda import atomic
from ruda.backends.interpreter import backend, shadow

pytestmark = [pytest.mark.parametrize("device", ["sim"], indirect=True), pytest.mark.usefixtures("found")]


def zeros(*shape):
    return np.zeros(shape, np.int32)


def races_if(wrong, match=None):
    return pytest.raises(ruda.RaceError, match=match) if wrong else contextlib.nullcontext()


def reverse(x, out, parted):
    s, t = ruda.shared(64, ruda.i32), ruda.thread_idx.x
    with ruda.unsafe():
        s[t] = x[t]
        if parted:
            ruda.barrier()
        out[t] = s[63 - t]


def test_a_race_names_both_threads_the_element_and_both_lines():
    kernel, x, out = ruda.kernel(reverse), np.arange(64, dtype=np.int32), zeros(64)
    with pytest.raises(ruda.RaceError) as caught:
        kernel[1, 64](x, out, False)
    problem, write, read, remedy = str(caught.value).splitlines()
    line = reverse.__code__.co_firstlineno
    assert problem == "two threads use s[63] with no barrier between them"
    assert f":{line + 3} " in write and write.endswith("thread 63 writes")
    assert f":{line + 6} " in read and read.endswith("thread 0 reads")
    assert remedy == "Put ruda.barrier() between the two lines."
    kernel[1, 64](x, out, True)
    assert out.tolist() == x[::-1].tolist()


def test_writes_of_equal_values_race():
    @ruda.kernel
    def mark(where, out):
        y, x = ruda.position()
        out[1, where[y, x]] = 1

    where = np.arange(6).reshape(2, 3)
    mark.over((2, 3))(where, zeros(2, 6))
    where[1, 2] = 1
    with races_if(True, r"(?s)positions use out\[1, 1\].*position \(0, 1\) writes.*position \(1, 2\) writes"):
        mark.over((2, 3))(where, zeros(2, 6))


@pytest.mark.parametrize("writer", [0, 1, 31, 63])
@pytest.mark.parametrize("parted", [False, True])
def test_one_of_many_readers_writes(writer, parted):
    @ruda.kernel
    def kernel(x, out, writer, parted):
        out[ruda.thread_idx.x] = x[0]
        if parted:
            ruda.barrier()
        if ruda.thread_idx.x == writer:
            x[0] = 1

    with races_if(not parted, f"thread {writer} writes"):
        kernel[1, 64](zeros(1), zeros(64), writer, parted)


@pytest.mark.parametrize("blocks", [1, 2, 3000])
def test_a_barrier_does_not_order_blocks(blocks):
    @ruda.kernel
    def kernel(x, out):
        if ruda.block_idx.x in (0, ruda.grid_dim.x - 1):
            out[ruda.global_idx.x] = x[0]
        ruda.barrier()
        if ruda.global_idx.x == len(out) - 1:
            x[0] = 1

    with races_if(blocks > 1, "from different blocks"):
        kernel[blocks, 32](zeros(1), zeros(32 * blocks))


def test_a_warp_is_not_in_lockstep_and_its_operations_order_nothing():
    @ruda.kernel
    def kernel(out):
        s, t = ruda.shared(32, ruda.i32), ruda.thread_idx.x
        s[t] = t
        out[t] = ruda.warp.sum(t) + s[t ^ 1]

    with races_if(True):
        kernel[1, 32](zeros(32))


def test_a_race_outranks_the_uninitialised_read_that_it_causes(found):
    @ruda.kernel
    def kernel(out):
        s, t = ruda.shared(1, ruda.i32), ruda.thread_idx.x
        if t > 0:
            out[t] = s[0]
        else:
            s[0] = 7

    with races_if(True):
        kernel[1, 4](zeros(4))
    assert [kind for kind, _ in found] == ["race", "uninitialised"]


def test_a_race_after_a_failed_check_is_listed_behind_it(found):
    @ruda.kernel
    def kernel(where, out):
        out[where[ruda.position()]] = 1

    with pytest.raises(ruda.BoundsError):
        kernel.over(3)(np.array([1, 1]), zeros(4))
    assert [kind for kind, _ in found] == ["check", "race"]


def test_complex_elements_and_reversed_views():
    @ruda.kernel
    def kernel(z, out, shift):
        i = ruda.position()
        out[i] = z[(i + shift) % len(z)].imag
        z[i] = 1j * i

    z = np.zeros(16, np.complex64)
    kernel.over(8)(z[::-2], np.zeros(8), 0)
    assert z[::-2].imag.tolist() == list(range(8)) and not z[::2].any()
    with races_if(True, r"z\[0\]"):
        kernel.over(8)(z[::-2], np.zeros(8), 1)


def test_two_of_a_million_positions_race():
    @ruda.kernel
    def scatter(where, out):
        out[where[ruda.position()]] += 1

    where, out = np.arange(1 << 20), zeros(1 << 20)
    scatter.over(len(where))(where, out)
    assert (out == 1).all()
    where[-1] = 5
    with races_if(True, r"(?s)out\[5\].*position 5 writes.*position 1048575 reads"):
        scatter.over(len(where))(where, out)


IDLE, READ, WRITE, ATOMIC_READ, ATOMIC_WRITE = range(5)


@ruda.kernel
def scripted(kinds, cells, parted, memory, sink):
    block, t, total = ruda.block_idx.x, ruda.thread_idx.x, 0
    if memory is None:
        memory = ruda.shared(3, ruda.i32)
        memory[t] = 0
        ruda.barrier()
    for step in range(kinds.shape[1]):
        kind, cell = kinds[block, step, t], cells[block, step, t]
        if kind == READ:
            total += memory[cell]
        elif kind == WRITE:
            memory[cell] = 1
        elif kind == ATOMIC_READ:
            total += atomic.load(memory, cell)
        elif kind == ATOMIC_WRITE:
            atomic.add(memory, cell, 1)
        if parted[block, step]:
            ruda.barrier()
    sink[block, t] = total


def has_race(kinds, cells, parted):
    """The definition, on every pair of accesses."""
    phases = parted.cumsum(axis=1) - parted
    for a, b in itertools.combinations(zip(*kinds.nonzero(), strict=True), 2):
        pair = {kinds[a], kinds[b]}
        conflict = WRITE in pair or pair == {READ, ATOMIC_WRITE}
        if conflict and cells[a] == cells[b] and (a[0] != b[0] or (a[2] != b[2] and phases[a[:2]] == phases[b[:2]])):
            return True
    return False


@pytest.mark.parametrize("memory", ["global", "cramped", "shared"])
def test_random_scripts_race_exactly_when_the_definition_says(memory, monkeypatch):
    """Cramped, each block is a batch of its own and the shadow is paged."""
    if memory == "cramped":
        monkeypatch.setattr(backend, "_BATCH_THREADS", 1)
        monkeypatch.setattr(shadow, "_DENSE_CELLS", 0)
    rng, verdicts = np.random.default_rng(len(memory)), []
    for _ in range(150):
        shape = rng.integers(1, 4), rng.integers(1, 6), 3
        many, few = rng.permutation([READ, ATOMIC_WRITE, ATOMIC_READ])[0], rng.integers(READ, ATOMIC_WRITE + 1)
        kinds = np.where(rng.random(shape) < rng.random() * 0.6, many, IDLE)
        kinds.flat[rng.integers(0, kinds.size, 2)] = few, WRITE
        cells, parted = rng.integers(0, 3, shape), rng.random(shape[:2]) < 0.6
        if memory == "shared":
            verdicts.append(has_race(kinds, cells + 3 * np.arange(shape[0])[:, None, None], parted))
        else:
            verdicts.append(has_race(kinds, cells := cells * 1500, parted))
        with races_if(verdicts[-1]):
            scripted[shape[0], 3](kinds, cells, parted, None if memory == "shared" else zeros(4000), zeros(3, 3))
    assert 20 < sum(verdicts) < 130


# Release and acquire

ORDERS = [("release", "acquire"), ("relaxed", "acquire"), ("release", "relaxed"), ("relaxed", "relaxed")]
each_pair_of_orders = pytest.mark.parametrize(("release", "acquire"), ORDERS)


@each_pair_of_orders
def test_a_spin_lock(release, acquire):
    @ruda.kernel
    def kernel(lock, count):
        while atomic.cas(lock, 0, 0, 1, order=acquire) != 0:
            pass
        count[0] += 1
        atomic.store(lock, 0, 0, order=release)

    count = zeros(1)
    with races_if("relaxed" in (release, acquire), 'order="acquire"'):
        kernel[3, 32](zeros(1), count)
        assert count[0] == 96


@each_pair_of_orders
@pytest.mark.parametrize("sender", [0, 63])
def test_a_flag(release, acquire, sender):
    @ruda.kernel
    def kernel(flag, message, out):
        t = ruda.thread_idx.x
        if t != sender:
            while not atomic.load(flag, 0, order=acquire):
                pass
            out[t] = message[0]
        else:
            message[0] = 7
            atomic.store(flag, 0, 1, order=release)

    out = zeros(64)
    with races_if("relaxed" in (release, acquire)):
        kernel[1, 64](zeros(1), zeros(1), out)
        assert out.sum() == 7 * 63


@pytest.mark.parametrize("fault", [None, "late write", "other flag", "overwritten flag", "bystander"])
def test_a_release_covers_only_what_came_before_it_for_those_who_acquire_it(fault):
    @ruda.kernel
    def kernel(flags, message, out):
        t = ruda.thread_idx.x
        if t == 0:
            message[0] = 7
            atomic.store(flags, int(fault == "other flag"), 1, order="release")
            if fault == "late write":
                message[0] = 8
            if fault in ("other flag", "overwritten flag"):
                atomic.store(flags, 0, 2)
            atomic.add(flags, 0, 10)
        if t == 1:
            while atomic.load(flags, 0, order="acquire") < 10:
                pass
        if t == 1 + (fault == "bystander"):
            out[0] = message[0]

    with races_if(fault):
        kernel[1, 3](zeros(2), zeros(1), zeros(1))


@pytest.mark.parametrize("fault", [None, "no barrier before", "no barrier after", "relaxed"])
def test_the_last_block_adds_up_the_others_parts(fault):
    @ruda.kernel
    def kernel(parts, arrived, tickets, total):
        block, t = ruda.block_idx.x, ruda.thread_idx.x
        parts[block, t] = block
        if fault != "no barrier before":
            ruda.barrier()
        if t == 0:
            atomic.store(
                tickets, block, atomic.add(arrived, 0, 1, order="relaxed" if fault == "relaxed" else "acq_rel")
            )
        if fault != "no barrier after":
            ruda.barrier()
        if atomic.load(tickets, block) == len(parts) - 1:
            for other in range(len(parts)):
                total[t] += parts[other, 255 - t]

    total = zeros(256)
    with races_if(fault):
        kernel[200, 256](zeros(200, 256), zeros(1), zeros(200), total)
        assert set(total) == {200 * 199 // 2}


@each_pair_of_orders
def test_decoupled_look_back(release, acquire):
    @ruda.kernel
    def scan(x, states, totals, prefixes, out):
        block, before = ruda.block_idx.x, ruda.shared(1, ruda.i32)
        inclusive = ruda.warp.cumsum(x[ruda.global_idx.x])
        if ruda.thread_idx.x == 31:
            totals[block] = inclusive
            atomic.store(states, block, 1, order=release)
            carry, other = 0, block - 1
            while other >= 0:
                state = atomic.load(states, other, order=acquire)
                if state == 2:
                    carry += prefixes[other]
                    break
                if state == 1:
                    carry += totals[other]
                    other -= 1
            prefixes[block] = carry + inclusive
            atomic.store(states, block, 2, order=release)
            before[0] = carry
        ruda.barrier()
        out[ruda.global_idx.x] = before[0] + inclusive

    x, out = np.arange(300 * 32, dtype=np.int32) % 7, zeros(300 * 32)
    with races_if("relaxed" in (release, acquire)):
        scan[300, 32](x, zeros(300), zeros(300), zeros(300), out)
        np.testing.assert_array_equal(out, x.cumsum())

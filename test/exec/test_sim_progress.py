"""The deadlocks that `sim` finds, and the waits that it lets end."""

import numpy as np
import pytest

import ruda
from ruda import atomic

pytestmark = [pytest.mark.parametrize("device", ["sim"], indirect=True), pytest.mark.usefixtures("found")]


def zeros(*shape):
    return np.zeros(shape, np.int32)


def early_return(takes):
    if not takes[0, ruda.global_idx.x]:
        return
    ruda.barrier()


def barrier_on_each_side(takes):
    if takes[0, ruda.global_idx.x]:
        ruda.barrier()
    else:
        ruda.barrier()


def barrier_in_another_round(takes):
    for k in range(2):
        if takes[0, ruda.global_idx.x] == k:
            ruda.barrier()


def barrier_in_a_longer_loop(takes):
    for _ in range(2 + takes[0, ruda.global_idx.x]):
        ruda.barrier()


def skipped_barrier_that_causes_a_race(takes):
    i = ruda.global_idx.x
    takes[1, i] = i
    if takes[0, i] or ruda.block_idx.x == 0:
        ruda.barrier()
    if ruda.block_idx.x == 1:
        takes[2, i] = takes[1, i ^ 1]


@pytest.mark.parametrize(
    "body",
    [
        early_return,
        barrier_on_each_side,
        barrier_in_another_round,
        barrier_in_a_longer_loop,
        skipped_barrier_that_causes_a_race,
    ],
)
def test_blocks_may_differ_at_a_barrier_and_their_threads_may_not(body):
    kernel, takes = ruda.kernel(body), zeros(3, 128)
    takes[0, 64:] = 1
    kernel[2, 64](takes)
    takes[0, 69] = 0
    with pytest.raises(
        ruda.DivergenceError, match=r"(?s)thread 5 of block 1.*ruda.barrier()|barrier.*thread 5 of block 1"
    ):
        kernel[2, 64](takes)


def test_warps_may_differ_at_a_warp_operation_and_their_lanes_may_not():
    @ruda.kernel
    def kernel(out, limit):
        if ruda.thread_idx.x < limit:
            out[ruda.thread_idx.x] = ruda.warp.sum(1)
        ruda.barrier()

    out = zeros(64)
    kernel[1, 64](out, 32)
    assert out.tolist() == [32] * 32 + [0] * 32
    with pytest.raises(ruda.DivergenceError, match=r"(?s)warp\.sum: thread 40 waits elsewhere.*thread 32 waits"):
        kernel[1, 64](out, 40)


def plain_spin(flags):
    while not atomic.load(flags, 0):
        pass


def counted_spin(flags):
    tries = 0
    while not atomic.load(flags, 0):
        tries += 1
        if tries % 64 == 0:
            print("still waiting")
    atomic.store(flags, 2, tries)


def spin_with_back_off(flags):
    pause = 1
    while not atomic.load(flags, 0):
        for _ in range(pause):
            atomic.load(flags, 1)
        pause = min(2 * pause, 4)


def spin_under_a_lock(flags):
    seen = 0
    while not seen:
        if atomic.cas(flags, 1, 0, 1, order="acquire") == 0:
            seen = atomic.load(flags, 0)
            atomic.store(flags, 1, 0, order="release")


@pytest.mark.parametrize("wait", [plain_spin, counted_spin, spin_with_back_off, spin_under_a_lock])
def test_a_wait_ends_if_and_only_if_someone_delivers(wait):
    @ruda.kernel
    def kernel(flags, work, delivers):
        if ruda.thread_idx.x < 3:
            wait(flags)
        else:
            for k in range(1, len(work)):
                work[k] = work[k - 1] + 1
            atomic.store(flags, 0, delivers)

    work = zeros(300)
    kernel[1, 4](zeros(3), work, 1)
    assert work[-1] == 299
    with pytest.raises(ruda.DeviceError, match=r"(?s)deadlock.*while .*thread \d spins"):
        kernel[1, 4](zeros(3), work, 0)


def test_a_flag_that_is_set_only_after_a_barrier():
    @ruda.kernel
    def kernel(flags):
        if ruda.thread_idx.x == 1:
            plain_spin(flags)
        ruda.barrier()
        atomic.store(flags, 0, 1)

    with pytest.raises(ruda.DeviceError, match=r"(?s)deadlock.*thread 1 spins.*barrier.*thread 0 waits"):
        kernel[1, 2](zeros(1))


def test_a_whole_block_polls_through_barriers():
    @ruda.kernel
    def kernel(flags, delivers):
        seen = ruda.shared((), ruda.i32)
        while ruda.block_idx.x == 0:
            if ruda.thread_idx.x == 0:
                seen[()] = atomic.load(flags, 0)
            ruda.barrier()
            if seen[()]:
                break
            ruda.barrier()
        atomic.store(flags, 0, delivers)

    kernel[2, 32](zeros(1), 1)
    with pytest.raises(ruda.DeviceError, match="deadlock"):
        kernel[2, 32](zeros(1), 0)


def test_a_spin_that_gives_up_or_that_feeds_another_is_no_deadlock():
    @ruda.kernel
    def kernel(flags, beats, out):
        tries = 0
        if ruda.thread_idx.x == 0:
            while not atomic.load(flags, 0):
                atomic.add(beats, 0, 1)
        else:
            while atomic.load(beats, 0) < 200:
                pass
            while not atomic.load(flags, 1) and tries < 300:
                tries += 1
            atomic.store(flags, 0, 1)
        out[ruda.thread_idx.x] = tries

    out = zeros(2)
    kernel[1, 2](zeros(2), zeros(1), out)
    assert out.tolist() == [0, 300]


def test_a_spin_that_delivers_in_a_late_round_is_no_deadlock():
    @ruda.kernel
    def kernel(flags):
        tries = 0
        while not atomic.load(flags, 0):
            tries += 1
            if tries == 300:
                atomic.store(flags, 0, 1)

    kernel[1, 2](flags := zeros(1))
    assert flags[0] == 1


def test_a_plain_spin_is_a_race_and_not_a_hang():
    @ruda.kernel
    def kernel(flags):
        if ruda.thread_idx.x == 0:
            while not flags[0]:
                pass
            flags[1] = 1
        else:
            flags[0] = 1

    with pytest.raises(ruda.RaceError):
        kernel[1, 2](zeros(2))


def test_a_block_may_wait_for_an_earlier_one_and_not_for_a_later():
    @ruda.kernel
    def chain(done, step):
        block = ruda.block_idx.x
        if ruda.thread_idx.x == 0:
            while 0 <= block + step < len(done) and not atomic.load(done, block + step):
                pass
            atomic.store(done, block, 1)

    done = zeros(40)
    chain[40, 1024](done, -1)
    assert done.all()
    with pytest.raises(ruda.DeviceError, match="cannot wait for a later one"):
        chain[40, 1024](zeros(40), 1)


def test_a_wait_for_a_dropped_store_ends_with_the_failure(found):
    @ruda.kernel
    def kernel(flags, where):
        if ruda.thread_idx.x == 0:
            atomic.store(flags, where, 1)
        counted_spin(flags)
        ruda.barrier()

    with pytest.raises(ruda.BoundsError):
        kernel[1, 2](zeros(3), 5)
    assert found[0][0] == "check"

"""Whole kernels of the SIMT track, as users write them."""

import numpy as np
import pytest

import ruda

rng = np.random.default_rng(2)


def test_every_name_for_a_position():
    @ruda.kernel
    def record(out):
        out[ruda.ABSOLUTE_POS] = *ruda.thread_idx, *ruda.block_idx, *ruda.block_dim, *ruda.grid_dim, *ruda.global_idx

    count, dim = np.array([2, 3, 2]), np.array([5, 2, 3])
    out = np.zeros((count.prod() * dim.prod(), 15), np.int32)
    record[tuple(count.tolist()), tuple(dim.tolist())](out)
    blocks, threads = (np.array([place[::-1] for place in np.ndindex(*shape[::-1])]) for shape in (count, dim))
    assert out.tolist() == [[*t, *b, *dim, *count, *(b * dim + t)] for b in blocks for t in threads]


def test_absolute_pos_is_the_row_major_offset():
    @ruda.kernel
    def number(out):
        out[ruda.position()] = ruda.ABSOLUTE_POS

    out = np.zeros((7, 5, 3), np.int32).transpose(2, 0, 1)
    number.over(out.shape)(out)
    np.testing.assert_array_equal(out, np.arange(out.size).reshape(out.shape))


def block_scan(value, scratch):
    t, size = ruda.thread_idx.x, ruda.block_dim.x
    old, new = scratch
    old[t] = value
    reach = 1
    while reach < size:
        ruda.barrier()
        new[t] = old[t] + old[t - reach] if t >= reach else old[t]
        old, new, reach = new, old, reach * 2
    return old[t]


@pytest.mark.parametrize("threads", [1, 50, 256])
def test_a_scan_in_a_helper_that_swaps_two_shared_arrays(threads):
    @ruda.kernel
    def scan_rows(x):
        row, t = x[ruda.block_idx.x], ruda.thread_idx.x
        row[t] = block_scan(row[t], [ruda.shared(ruda.block_dim.x, x.dtype) for _ in range(2)])

    x = rng.integers(-50, 50, (3, threads), dtype=np.int64)
    want = x.cumsum(axis=1)
    scan_rows[3, threads](x)
    np.testing.assert_array_equal(x, want)


@pytest.mark.parametrize("dtype", [np.bool_, np.float16, np.complex64])
def test_a_transpose_through_shared_memory(dtype):
    @ruda.kernel
    def transpose(x, out):
        tx, ty, _ = ruda.thread_idx
        top, left = 16 * ruda.block_idx.y, 16 * ruda.block_idx.x
        source, target, square = x[top:, left:], out[left:, top:], ruda.shared((16, 17), x.dtype)
        for y in range(ty, 16, 4):
            if y < source.shape[0] and tx < source.shape[1]:
                square[y, tx] = source[y, tx]
        ruda.barrier()
        for y in range(ty, 16, 4):
            if y < target.shape[0] and tx < target.shape[1]:
                target[y, tx] = square[tx, y]

    x = rng.integers(0, 3, (37, 21)).astype(dtype) * (1 + 2j if dtype is np.complex64 else dtype(1))
    out = np.zeros((21, 37), dtype)
    transpose[(2, 3), (16, 4)](x, out)
    np.testing.assert_array_equal(out, x.T)


def test_a_whole_block_may_leave_before_a_barrier():
    @ruda.kernel
    def reverse_some(x, chosen):
        row, t = ruda.block_idx.x, ruda.thread_idx.x
        if not chosen[row]:
            return
        held = x[row, 39 - t]
        ruda.barrier()
        x[row, t] = held

    x, chosen = np.arange(120).reshape(3, 40), np.array([True, False, True])
    want = np.where(chosen[:, None], x[:, ::-1], x)
    reverse_some[3, 40](x, chosen)
    np.testing.assert_array_equal(x, want)


def test_slots_claimed_with_an_atomic():
    @ruda.kernel
    def compact(x, count, out):
        if (v := x[ruda.position()]) > 0:
            out[ruda.atomic.add(count, -1, 1)] = v

    x, count, out = rng.integers(-9, 9, 999), np.zeros(2, np.int32), np.zeros(999, np.int64)
    compact.over(999)(x, count, out)
    assert sorted(out[: count[1]]) == sorted(x[x > 0])


def test_a_counter_that_might_wrap_is_named_and_a_wider_one_runs():
    @ruda.kernel
    def repeat(times, count, out):
        for _ in range(times[i := ruda.position()]):
            out[ruda.atomic.add(count, 0, 1)] = i

    times, out = np.arange(5, dtype=np.int32), np.zeros(10, np.int32)
    with pytest.raises(ruda.RaceError, match=r"count might wrap round as i32, and repeat a slot\. Make it i64"):
        repeat.over(5)(times, np.zeros(1, np.int32), out)
    repeat.over(5)(times, np.zeros(1, np.int64), out)
    assert sorted(out) == list(np.repeat(times, times))


def test_unsafe_code_runs_with_or_without_checks():
    @ruda.kernel
    def scatter(where, out, check: ruda.Const):
        with ruda.unsafe(check_bounds=check):
            out[where[ruda.position()]] = ruda.position()

    where = rng.permutation(70)
    for check in (True, False):
        scatter.over(70)(where, out := np.zeros(70, np.int64), check)
        np.testing.assert_array_equal(out, np.argsort(where))
    with pytest.raises(ruda.BoundsError):
        scatter.over(70)(where + 1, out, True)


def test_an_assert_on_data_fails_with_its_message():
    @ruda.kernel
    def check(x, notes):
        i = ruda.position()
        assert x[i] >= 0, f"x[{i}] is {x[i]:.1f}: see note {notes[-int(x[i])]}"

    x, notes = np.arange(50, dtype=np.float32), np.array([0, 11, 22])
    check.over(50)(x, notes)
    x[31] = -2
    with pytest.raises(AssertionError, match=r"x\[31\] is -2.0: see note 22"):
        check.over(50)(x, notes)


def test_a_contract_may_lie_in_a_helper_and_short_circuit():
    def require_even(x, n):
        assert len(x) % 2 == 0 and (n < 0 or 0 < n <= len(x)), f"{min(n, 5)} of {len(x)}"

    @ruda.kernel
    def fill(x, n):
        require_even(x, n)
        x[ruda.position()] = n

    fill.over(4)(x := np.zeros(4, np.int32), -1)
    with pytest.raises(ruda.LaunchError):
        fill.over(4)(x, 5)
    assert x.tolist() == [-1] * 4


@pytest.mark.parametrize("f, error", [
    (lambda x, k: x[k - 1], ruda.BoundsError),
    (lambda x, k: len(x[k - 1 :]), ruda.BoundsError),
    (lambda x, k: x[2:3][k + 1], ruda.BoundsError),
    (lambda x, k: x[-5], ruda.BoundsError),
    (lambda x, k: (1, 2)[k + 2], ruda.BoundsError),
    (lambda x, k: len(range(0, 5, k)), ValueError),
    (lambda x, k: len(x[::k]), ValueError),
    (lambda x, k: (k + 2) ** (k - 1), ValueError),
    (lambda x, k: max(x[:k]), ValueError),
])  # fmt: skip
def test_what_fails_at_run_time(f, error):
    @ruda.kernel
    def apply(x, out):
        out[ruda.position()] = f(x, x[0])

    with pytest.raises(error):
        apply.over(1)(np.zeros(4, np.int32), np.zeros(1, np.int32))

"""Indexes are checked wherever they are not proved, a failed launch ends, and no proof changes an answer."""

import itertools

import numpy as np
import pytest

import ruda


def remaining_checks(launch, *arguments):
    return [remark for remark in launch.compile(*arguments, target="cpu").remarks if "check remains" in remark]


def test_the_error_names_the_line_the_index_and_the_shape():
    @ruda.kernel
    def gather(x, rows, out):
        i = ruda.position()
        out[i] = x[rows[i], 1]

    x, out = np.ones((5, 3), np.float32), np.zeros(3, np.float32)
    with pytest.raises(ruda.BoundsError, match=r"(?s)\[-2, 1\].*\(5, 3\).*out\[i\] = x\[rows\[i\], 1\]"):
        gather.over(3)(x, np.array([0, -2, 4]), out)
    gather.over(3)(x, np.array([0, 2, 4]), out)
    assert out.tolist() == [1, 1, 1]


def test_each_axis_is_checked_on_its_own():
    @ruda.kernel
    def corner(x, column):
        x[0, column] = 1

    x = np.zeros((4, 4), np.int32)
    with pytest.raises(ruda.BoundsError):
        corner.over(1)(x, 4)
    assert not x.any()


@pytest.mark.parametrize("index", [2**32, 2**32 + 1, -(2**32), 2**63 - 1, -(2**63)])
def test_an_index_is_not_truncated_before_it_is_checked(index):
    @ruda.kernel
    def read(x, indexes, number, out):
        out[0] = x[indexes[0]] + x[number]

    x, out = np.ones(4, np.int32), np.zeros(1, np.int32)
    for loaded, number in (index, 0), (0, index), (0, np.int64(index)):
        with pytest.raises(ruda.BoundsError, match=str(index)):
            read.over(1)(x, np.array([loaded]), number, out)


def test_a_failed_load_gives_zero_and_a_failed_store_is_dropped():
    @ruda.kernel
    def copy(x, y):
        i = ruda.position()
        y[i] = x[i]

    client = ruda.ComputeClient()
    x, y = client.array(np.full(8, 5, np.int32)), client.array(np.full(8, 9, np.int32))
    with pytest.raises(ruda.BoundsError):
        copy.over(8)(x[:4], y[:6])
        client.sync()
    assert y.numpy().tolist() == [5, 5, 5, 5, 0, 0, 9, 9]


def test_a_launch_that_breaks_a_condition_gets_the_checks_back():
    @ruda.kernel
    def differences(x, out):
        i = ruda.position()
        out[i] = x[i + 1] - x[i]

    x, out = np.arange(100) ** 2, np.zeros(100, np.int64)
    assert not remaining_checks(differences.over(99), x, out)
    differences.over(99)(x, out)
    np.testing.assert_array_equal(out[:99], np.diff(x))
    assert remaining_checks(differences.over(100), x, out)
    with pytest.raises(ruda.BoundsError, match=r"\[100\]"):
        differences.over(100)(x, out)


def clamped(x, k):
    return x[min(max(k, 0), len(x) - 1)]


def wrapped(x, k):
    return x[k % len(x)]


def guarded(x, k):
    return x[k - 1] + x[k + 1] if 0 < k < len(x) - 1 else 0


def backwards(x, k):
    total = 0
    for j in range(len(x) - 1, -1, -1):
        total += x[j] * j
    return total


def in_fours(x, k):
    total = 0
    for j in range(0, len(x), 4):
        total += x[j] * x[j + 3]
    return total


def triangle(x, k):
    total = 0
    for a in range(len(x)):
        for b in range(a):
            total += x[a - 1] * x[a - b]
    return total


def scan(x, k):
    j = 0
    while j < len(x) and x[j] < k:
        j += 1
    return x[j - 1] if j else 0


def bisect(x, k):
    low, high = 0, len(x)
    while low < high:
        middle = (low + high) // 2
        if x[middle] < k:
            low = middle + 1
        else:
            high = middle
    return low


def window(x, k):
    total = 0
    for j in range(max(k % 16 - 2, 0), min(k % 16 + 3, len(x))):
        total += x[j]
    return total


def sliced(x, k):
    total = 0
    for value in x[k % 16 : k % 16 + 3]:
        total += value
    return total


def skipping(x, k):
    total = 0
    for offset in range(-2, 3):
        if k + offset < 0 or k + offset >= len(x):
            continue
        total += x[k + offset]
    return total


IDIOMS = [clamped, wrapped, guarded, backwards, in_fours, triangle, scan, bisect, window, sliced, skipping]


@pytest.mark.parametrize("idiom", IDIOMS)
def test_usual_idioms_need_no_check(idiom):
    @ruda.kernel
    def apply(x, keys, out):
        i = ruda.position()
        out[i] = idiom(x, int(keys[i]))

    x, keys, out = np.arange(12) * 2, np.arange(-5, 30, dtype=np.int32), np.zeros(35, np.int64)
    assert not remaining_checks(apply.over(35), x, keys, out)
    apply.over(35)(x, keys, out)
    assert out.tolist() == [idiom(x, int(key)) for key in keys]


def test_a_flat_position_splits_into_proved_indexes():
    @ruda.kernel
    def number(out):
        row, column = divmod(ruda.position(), out.shape[1])
        out[row, column] = ruda.position()

    out = np.zeros((7, 9), np.int32)
    assert not remaining_checks(number.over(63), out)
    number.over(63)(out)
    np.testing.assert_array_equal(out.ravel(), np.arange(63))
    with pytest.raises(ruda.BoundsError):
        number.over(64)(out)


def test_a_sorting_network_needs_no_check_and_no_64_bit_integer():
    @ruda.kernel
    def sort(x):
        t, k = ruda.thread_idx.x, 2
        s = ruda.shared(32, x.dtype)
        s[t] = x[t]
        while k <= 32:
            j = k // 2
            while j > 0:
                ruda.barrier()
                if t ^ j > t and (s[t] > s[t ^ j]) == (t & k == 0):
                    s[t], s[t ^ j] = s[t ^ j], s[t]
                j //= 2
            k *= 2
        ruda.barrier()
        x[t] = s[t]

    x = np.random.default_rng(0).permutation(32).astype(np.float32)
    compiled = sort[1, 32].compile(x, target="cuda")
    assert "$claim" not in compiled.stages["legal"] and ": i64" not in compiled.stages["legal"]
    sort[1, 32](x)
    np.testing.assert_array_equal(x, np.arange(32))


def search(x):
    j = 0
    while x[j] == 0:
        j += 1
    return j


def sum_for_ever(x):
    total, j = 0, 0
    while j >= 0:
        total += x[j]
        j += 1
    return total


def huge_range(x):
    total = 0
    for j in range(2**62):
        total += x[j]
    return total


def search_together(x):
    j = 0
    while x[j] == 0:
        ruda.barrier()
        j += 1
    return j


def search_by_vote(x):
    j = ruda.warp.lane
    while ruda.warp.all(x[j] == 0):
        j += 32
    return j


def shuffle_for_ever(x):
    total, j = 0, 0
    while j >= 0:
        total += ruda.warp.shuffle_xor(x[j + ruda.warp.lane], 1)
        j += 1
    return total


def meet_for_ever(x):
    total, j = 0, 0
    while j >= 0:
        ruda.barrier()
        total += x[j]
        j += 1
    return total


def meet_in_huge_ranges(x):
    total = 0
    for i in range(2**62):
        for j in range(2**62):
            for k in range(2**62):
                ruda.barrier()
                total += x[(i + j + k) * (ruda.thread_idx.x == 40)]
    return total


def fail_before_the_loop(x):
    t = ruda.thread_idx.x
    j, total = t, x[t]
    while j != len(x):
        j, total = j + 1, 3 * total + 1
    return total


def count_to_a_failed_load(x):
    total = 0
    for _ in range((x[ruda.thread_idx.x] ^ (ruda.thread_idx.x >= len(x))) << 60):
        total = 3 * total + 1
    return total


def stride_by(step):
    i, total = 0, 0
    while i < 100:
        i, total = i + step, 3 * total + 1
    return total


def leaders_failure(x):
    """What the other threads receive is 0 only because one thread's load failed."""
    s = ruda.shared(1, ruda.i64)
    if ruda.thread_idx.x == 0:
        s[0] = x[len(x) + x[0]]
    ruda.barrier()
    return s[0]


def stride_from_the_leader(x):
    return stride_by(leaders_failure(x))


def range_from_the_leader(x):
    total = 0
    for _ in range((1 - leaders_failure(x)) << 60):
        total = 3 * total + 1
    return total


def stride_from_a_lane(x):
    return stride_by(ruda.warp.shuffle(x[ruda.warp.lane + 51 - ruda.warp.size], ruda.warp.size - 1))


def steer_a_shuffle(x):
    mine, n = x[ruda.warp.lane + 51 - ruda.warp.size], 0
    while x[n] == 0 and n != 9:
        n += 1
    for _ in range(n + ruda.warp.sum(mine)):
        mine += ruda.warp.shuffle_xor(mine, 1)
    return mine


RUNAWAYS = [search, sum_for_ever, huge_range, search_together, search_by_vote, shuffle_for_ever, meet_for_ever]
RUNAWAYS += [meet_in_huge_ranges, fail_before_the_loop, count_to_a_failed_load, stride_from_the_leader]
RUNAWAYS += [range_from_the_leader, stride_from_a_lane, steer_a_shuffle]


@pytest.mark.parametrize("loop", RUNAWAYS)
def test_a_loop_that_runs_off_the_end_stops(loop):
    @ruda.kernel
    def run(x, out):
        out[ruda.ABSOLUTE_POS] = loop(x)

    with pytest.raises(ruda.BoundsError):
        run[2, 64](np.zeros(50, np.int64), np.zeros(128, np.int64))


def test_no_load_is_made_for_the_round_that_ends_a_loop():
    @ruda.kernel
    def leap(x, step, out):
        j, total = 0, 0
        while 0 <= j < len(x):
            total += x[j]
            j += step
        out[ruda.ABSOLUTE_POS] = total

    leap[1, 64](np.full(10, 7), 1 << 40, out := np.zeros(64, np.int64))
    assert (out == 7).all()


def test_a_loop_that_can_be_left_runs_in_full_when_nothing_fails():
    @ruda.kernel
    def chase(links, out):
        s, t, j, hops = ruda.shared(64, ruda.i64), ruda.thread_idx.x, 0, 0
        while j >= 0:
            s[t] = links[j]
            ruda.barrier()
            j, hops = s[63], hops + 1
            ruda.barrier()
        out[t] = hops

    out = np.zeros(64, np.int64)
    chase[1, 64](np.append(np.arange(1, 2100), -1), out)
    assert (out == 2100).all()


def test_one_failed_thread_does_not_split_a_barrier():
    @ruda.kernel
    def rounds(x, picks, out):
        t = ruda.thread_idx.x
        mine, n = x[picks[t]], 0
        while x[n] > 0:
            n += 1
        for _ in range(n):
            ruda.barrier()
            mine += 1
        out[t] = mine

    x, picks, out = np.array([3, 2, 1, 0]), np.zeros(64, np.int64), np.zeros(64, np.int64)
    rounds[1, 64](x, picks, out)
    assert (out == 6).all()
    picks[40] = 4
    with pytest.raises(ruda.BoundsError):
        rounds[1, 64](x, picks, out)


def test_a_thread_that_leaves_a_loop_early_is_still_checked():
    @ruda.kernel
    def reduce(x, start, out):
        j = x[start[0]] + start[1]
        while j >= len(out):
            j -= len(out)
        if j >= 0:
            out[j] = 1

    client = ruda.ComputeClient()
    out = client.zeros(16, ruda.i32)
    with pytest.raises(ruda.BoundsError):
        reduce.over(1)(client.zeros(1, ruda.i64), client.array(np.array([1, 9])), out[:4])
        client.sync()
    assert not out.numpy()[4:].any()


def test_a_thread_does_not_wait_for_a_store_that_was_dropped():
    @ruda.kernel
    def relay(flags, places):
        if ruda.block_idx.x == 0:
            ruda.atomic.store(flags, places[0], 1)
        else:
            while ruda.atomic.load(flags, 0) == 0:
                pass

    relay[2, 1](np.zeros(1, np.int32), np.array([0]))
    with pytest.raises(ruda.BoundsError):
        relay[2, 1](np.zeros(1, np.int32), np.array([1]))


BIG = 2**63 - 1
RANGES = [(0, BIG, 2**62), (BIG - 5, BIG, 3), (-BIG + 4, -BIG - 1, -2), (-BIG - 1, BIG, BIG), (BIG, -BIG, -BIG - 1)]
RANGES += [(0, 2**30, 2**30 - 1), (2**30, -(2**30), -(2**30)), (5, 5, 1), (5, 0, 1), (0, 5, -1), (9, 0, -4)]


def test_ranges_count_as_in_python_up_to_the_ends_of_their_type():
    @ruda.kernel
    def count(start, stop, step, out):
        n = 0
        for i in range(start, stop, step):
            out[n], n = i, n + 1

    for bounds in RANGES:
        out, want = np.full(8, 77), list(range(*bounds))
        count.over(1)(*bounds, out)
        assert out.tolist() == want + [77] * (8 - len(want)), bounds


def near_32_bits(i, a, b):
    doubled, total = abs(a) + 1, a
    while doubled < b:
        doubled *= 8
    for _ in range(4):
        total += b
    tests = a + b < 0, a + b + i > 5, a * 4 == 0, -a - b - i < 0
    return *tests, (a + b) // 3, abs(-a - b), max(a * 3, b), (a + b) >> 1, a << (i & 3), doubled, total


def test_narrowing_stops_at_the_edge_of_32_bits():
    @ruda.kernel
    def run(a, b, out):
        for place, value in enumerate(near_32_bits(ruda.thread_idx.x, a, b)):
            out[ruda.thread_idx.x, place] = value

    for a, b in itertools.product((-(2**30), -3, 2**29, 2**30 - 1, 2**30), repeat=2):
        out = np.zeros((4, 11), np.int64)
        run[1, 4](a, b, out)
        assert out.tolist() == [list(near_32_bits(i, a, b)) for i in range(4)], (a, b)


def test_many_conditions_still_guard_every_access():
    @ruda.kernel
    def comb(x, step, out):
        i = ruda.position()
        out[i] = sum(x[i + tap * step] for tap in range(20))

    x, out = np.arange(61), np.zeros(5, np.int64)
    assert not remaining_checks(comb.over(4), x, 3, out)
    comb.over(4)(x, 3, out)
    assert out[:4].tolist() == [x[i : i + 60 : 3].sum() for i in range(4)]
    with pytest.raises(ruda.BoundsError, match=r"\[61\]"):
        comb.over(5)(x, 3, out)

"""Kernels give the same answers however their positions and threads are dealt into vectors."""

import itertools
import math

import numpy as np
import portable
import pytest

import ruda

rng = np.random.default_rng(0)


def integers(shape, high=100, dtype=np.int32):
    return rng.integers(0, high, shape).astype(dtype)


def at_each_position(function, arguments):
    function(ruda.position(), *arguments)


def assert_as_python(function, shape, *arguments):
    """Run `function(position, *arguments)` in a kernel and in Python, and compare every array."""
    copies = [argument.copy() if isinstance(argument, np.ndarray) else argument for argument in arguments]
    for position in range(shape) if isinstance(shape, int) else np.ndindex(shape):
        function(position, *copies)
    ruda.kernel(at_each_position).over(shape)(function, arguments)
    for found, expected in zip(arguments, copies, strict=True):
        np.testing.assert_array_equal(found, expected)


# Tails, ranks and views


def add(x, y, out):
    position = ruda.position()
    out[position] = x[position] + y[position]


@pytest.mark.parametrize("dtype", [np.uint8, np.float16, np.float32, np.int64, np.complex64])
def test_tails_touch_nothing_past_the_end(dtype):
    kernel = ruda.kernel(add)
    for n, offset in itertools.product([1, 3, 15, 16, 17, 63, 65, 1023, 1025, 4099], [0, 1]):
        x, y, out = integers(n + 80, dtype=dtype), integers(n + 80, dtype=dtype), np.zeros(n + 80, dtype)
        kernel.over(n)(x[offset:], y[offset:], out[offset:])
        expected = np.zeros_like(out)
        expected[offset : offset + n] = (x + y)[offset : offset + n]
        np.testing.assert_array_equal(out, expected)


@pytest.mark.parametrize("shape", [(), (5,), (1, 1), (700, 3), (3, 1100), (9, 64), (5, 7, 3), (2, 1, 3, 5, 4)])
def test_every_position_runs_once(shape):
    @ruda.kernel
    def number(out):
        out[ruda.position()] += ruda.ABSOLUTE_POS + 1

    for order in "CF":
        out = np.zeros(shape, np.int32, order=order)
        number.over(shape)(out)
        np.testing.assert_array_equal(out, 1 + np.arange(math.prod(shape)).reshape(shape))


VIEWS = {
    "padded": lambda a: a[:21, :37],
    "reversed": lambda a: a[20::-1, 36::-1],
    "strided": lambda a: a[:42:2, 1:75:2],
    "transposed": lambda a: a[:37, :21].T,
}


@pytest.mark.parametrize("written", VIEWS)
def test_views(written):
    kernel = ruda.kernel(add)
    for view in VIEWS.values():
        x, y, whole = view(integers((48, 80))), np.broadcast_to(integers((21, 1)), (21, 37)), integers((48, 80))
        expected = whole.copy()
        VIEWS[written](expected)[...] = x + y
        kernel.over((21, 37))(x, y, VIEWS[written](whole))
        np.testing.assert_array_equal(whole, expected)


@pytest.mark.parametrize("width", [1, 2, 3, 5, 21])
def test_short_rows(width):
    def scale(position, x, weights, out):
        i, j, k = position
        out[i, j, k] = x[i, max(j - 1, 0), k] * weights[k] + np.int32(j)

    def repeat(position, x, weights, out):
        for _ in range(weights[position[2]]):
            out[position] += x[position]

    for function, shape in itertools.product((scale, repeat), [(2, 1100 // width, width), (3, 1, width)]):
        assert_as_python(function, shape, integers(shape, 9, np.uint8), integers(width, 5, np.uint8), integers(shape))


def test_launch_that_needs_64_bits():
    def scaled(position, scale, out):
        i, j, k = position
        out[i, j, k] = (i * 10000 + j * 100 + k) * scale

    assert_as_python(scaled, (7, 11, 37), 1 << 40, np.zeros((7, 11, 37), np.int64))


# Offsets


INDEXES = {
    "reversed": lambda i, n: n - 1 - i,
    "doubled": lambda i, n: 2 * i + 1,
    "tripled backwards": lambda i, n: 3 * (n - i),
    "far apart": lambda i, n: 7 * i,
    "halved": lambda i, n: i // 2,
    "clamped": lambda i, n: min(max(i - 5, 0), n - 9),
    "rotated": lambda i, n: (i + 40) % n,
    "mirrored": lambda i, n: abs(i - 50),
    "low bits": lambda i, n: (i & 63) + (i >> 6),
    "unaligned low bits": lambda i, n: (i + 3) % 64 + (i + 3) // 64,
    "byte": lambda i, n: np.uint8((i + 250) & 255),
    "chosen": lambda i, n: i + 1 if i < 70 else i - 20,
}


@pytest.mark.parametrize("name", INDEXES)
def test_loads_at_computed_offsets(name):
    index = INDEXES[name]

    def load(i, x, out):
        out[i] = x[index(i, len(out))]

    assert_as_python(load, 203, integers(1500, 1 << 20), np.zeros(203, np.int32))


@pytest.mark.parametrize("step", [-3, -1, 2, 4, 5])
def test_spaced_stores_leave_the_gaps_alone(step):
    def store(i, x, out):
        if x[i] > 20:
            out[400 + step * i] = x[i]

    assert_as_python(store, 70, integers(70), integers(800))


@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.float32])
def test_channels_of_a_picture(dtype):
    @ruda.kernel
    def shift(picture, out):
        y, x = ruda.position()
        if picture[y, x, 0] > 20:
            out[y, x, 0] = picture[y, max(x - 2, 0), picture.shape[2] - 1]

    for channels, start in itertools.product(range(1, 7), range(2)):
        shape = 3, 53, channels
        picture = integers(math.prod(shape) + start, dtype=dtype)[start:].reshape(shape)
        out = integers(shape, dtype=dtype)
        expected = out.copy()
        np.copyto(expected[..., 0], picture[:, np.maximum(np.arange(53) - 2, 0), -1], where=picture[..., 0] > 20)
        shift.over(shape[:2])(picture, out)
        np.testing.assert_array_equal(out, expected)


@pytest.mark.parametrize("dtype", [np.int8, np.uint16])
def test_small_elements_are_gathered_from_any_address(dtype):
    @ruda.kernel
    def gather(sources, x, out):
        i = ruda.position()
        out[i] = x[sources[i]]

    sources, whole, out = integers(99, 37), integers(48, 1 << 16, dtype), np.zeros(99, dtype)
    for x in (*(whole[start:] for start in range(4)), whole[::-1], whole[-2::-1]):
        gather.over(99)(sources, x, out)
        np.testing.assert_array_equal(out, x[sources])


def test_index_that_wraps_between_lanes():
    @ruda.kernel
    def look_up(x, out):
        i = ruda.position()
        out[i] = x[ruda.i64(ruda.u32(i) - ruda.u32(5)) >> 27] + x[ruda.u8(i + 250)]

    x, out, i = integers(256), np.zeros(40, np.int32), np.arange(40)
    look_up.over(40)(x, out)
    np.testing.assert_array_equal(out, x[(i - 5) % 2**32 >> 27] + x[(i + 250) % 256])


def test_gather_and_scatter():
    @ruda.kernel
    def permute(sources, places, x, out):
        i = ruda.position()
        ruda.atomic.store(out, places[i], x[sources[i]])

    sources, places, x, out = integers(333, 50), rng.permutation(333), integers(50), np.zeros(333, np.int32)
    permute.over(333)(sources, places, x, out)
    np.testing.assert_array_equal(out[places], x[sources])


def test_rows_picked_by_a_checked_index():
    @ruda.kernel
    def look_up(picks, table, out):
        assert out.shape == (len(picks), table.shape[1])
        row, column = ruda.position()
        out[row, column] = table[picks[row], column]

    picks, table, out = integers(30, 9, np.int64), integers((9, 24), dtype=np.int16), np.ones((30, 24), np.int16)
    look_up.over(out.shape)(picks, table, out)
    np.testing.assert_array_equal(out, table[picks])
    picks[7] = 9
    with pytest.raises(ruda.BoundsError):
        look_up.over(out.shape)(picks, table, out)
    np.testing.assert_array_equal(out, np.vstack([table, 0 * table])[picks])


def test_plain_scatter():
    @ruda.kernel
    def scatter(places, x, out):
        i = ruda.position()
        with ruda.unsafe():
            out[places[i]] = x[i]

    places, x, out = rng.permutation(333), integers(333), np.zeros(333, np.int32)
    scatter.over(333)(places, x, out)
    np.testing.assert_array_equal(out[places], x)


def test_one_lane_stores_to_a_fixed_place():
    def pick(i, which, x, out):
        if i == which:
            out[0] = x[i]

    for which in (0, 13, 31, 98):
        assert_as_python(pick, 99, which, integers(99), np.zeros(1, np.int32))


@pytest.mark.parametrize(("start", "place"), [(0, 37), (0, 1302), (1, 805)], ids=["packed", "tail", "spread"])
def test_bad_index_in_one_lane(start, place):
    @ruda.kernel
    def gather(sources, x, out):
        i = ruda.position()
        out[i] = x[sources[i + start]]

    sources, x, out = integers(1303 + start, 9), integers(9) + 1, np.ones(1303, np.int32)
    wanted = x[sources[start:]]
    sources[start + place], wanted[place] = 1 << 30, 0
    with pytest.raises(ruda.BoundsError, match=str(1 << 30)):
        gather.over(1303)(sources, x, out)
    np.testing.assert_array_equal(out, wanted)


# Divergence


def collatz(i, x, out):
    value, steps = x[i] + 1, 0
    while value != 1:
        value = value // 2 if value % 2 == 0 else 3 * value + 1
        steps += 1
    out[i] = steps


def jumps(i, x, out):
    total = 0
    for j in range(x[i] % 13):
        if (i + j) % 3 == 0:
            continue
        for k in range(j, 9):
            if k * j > x[i]:
                break
            total += k
            if total > 90:
                out[i] = -total
                return
        else:
            total += 2
    out[i] = total


def last_counter(i, x, out):
    j = -1
    for j in range(i % 7, 40, 3):
        if x[j] > x[i]:
            break
    out[i] = j


def uniform_loop_in_a_branch(i, x, out):
    if x[i] % 5 == 0:
        for j in range(x[0] % 7 + 1):
            out[i] += x[j] * j
    elif x[i] > 1000:
        while x[0] >= 0:
            out[i] += 1


def windows(i, x, out):
    for j in range(i + 4, i - 3, -2):
        for k in range(j, j + x[0] % 4 + 1):
            out[i] += x[k % len(x)] * j


def guarded_division(i, x, out):
    divisor = x[i] % 4 - 1
    if divisor != 0:
        out[i] = 1000 // divisor + 1000 % divisor


@pytest.mark.parametrize(
    "function", [collatz, jumps, last_counter, uniform_loop_in_a_branch, windows, guarded_division]
)
def test_divergent_control_flow(function):
    assert_as_python(function, 150, integers(150), np.zeros(150, np.int32))


def test_local_arrays():
    @ruda.kernel
    def commonest(x, out):
        i, counts = ruda.position(), ruda.local(6, ruda.i32)
        for j in range(i % 10):
            counts[x[i, j]] += 1
        if i % 2:
            counts[3] = 2
        for j in range(6):
            out[i] = 10 * out[i] + counts[j]

    x, out = integers((1100, 10), 6), np.zeros(1100, np.int32)
    commonest.over(1100)(x, out)
    counts = np.array([np.bincount(row[: i % 10], minlength=6) for i, row in enumerate(x)])
    counts[1::2, 3] = 2
    np.testing.assert_array_equal(out, counts @ 10 ** np.arange(5, -1, -1))


def test_atomics_from_some_lanes():
    @ruda.kernel
    def survey(x, totals, kept):
        value = x[ruda.position()]
        if value % 3 == 0:
            ruda.atomic.add(totals, 0, value)
            ruda.atomic.min(totals, 1, value + 5)
            ruda.atomic.store(kept, ruda.atomic.add(totals, 2, 1), value)

    x, totals, kept = integers(1001), np.array([0, 999, 0], np.int32), np.zeros(1001, np.int32)
    survey.over(1001)(x, totals, kept)
    chosen = np.sort(x[x % 3 == 0])
    assert totals.tolist() == [chosen.sum(), chosen[0] + 5, len(chosen)]
    np.testing.assert_array_equal(np.sort(kept[: len(chosen)]), chosen)


def test_neighbouring_positions_take_turns_at_a_lock():
    portable.need(portable.can().forward_progress, "forward progress")

    @ruda.kernel
    def count(lock, total):
        while ruda.atomic.cas(lock, 0, 0, 1, order="acquire") != 0:
            pass
        with ruda.unsafe():
            total[0] += 1
        ruda.atomic.store(lock, 0, 0, order="release")

    lock, total = np.zeros(1, np.int32), np.zeros(1, np.int32)
    count.over(100)(lock, total)
    assert total[0] == 100


# Blocks


def thread_number():
    return ruda.thread_idx.x + ruda.block_dim.x * (ruda.thread_idx.y + ruda.block_dim.y * ruda.thread_idx.z)


@pytest.mark.parametrize("dim", [(1,), (3,), (33,), (1024,), (1, 50), (2, 3, 5), (10, 10), (17, 2, 3), (8, 8, 16)])
def test_block_shapes(dim):
    threads = math.prod(dim)

    @ruda.kernel
    def reverse(x, out):
        t, tile, mine = thread_number(), ruda.shared(threads, ruda.i32), ruda.local(2, ruda.i32)
        value = x[ruda.ABSOLUTE_POS]
        odd = value % 2 == 1
        tile[t] = mine[value % 2] = value
        ruda.barrier()
        out[ruda.ABSOLUTE_POS] = 1000 * tile[threads - 1 - t] + (mine[1] if odd else -mine[0])

    x, out = integers((12, threads)), np.zeros((12, threads), np.int32)
    reverse[(2, 3, 2), dim](x.ravel(), out.ravel())
    np.testing.assert_array_equal(out, 1000 * x[:, ::-1] + np.where(x % 2, x, -x))


def test_grid_with_a_long_second_axis():
    @ruda.kernel
    def number(out):
        out[ruda.block_idx.y, ruda.block_idx.x] = 3 * ruda.block_idx.y + ruda.block_idx.x

    out = np.zeros((70000, 3), np.int32)
    number[(3, 70000), 1](out)
    np.testing.assert_array_equal(out.ravel(), np.arange(out.size))


@pytest.mark.parametrize("threads", [1, 24, 64])
def test_barriers_under_loaded_conditions(threads):
    @ruda.kernel
    def rotate(rounds, x):
        t, block, tile = ruda.thread_idx.x, ruda.block_idx.x, ruda.shared(threads, ruda.i32)
        value, other, done = x[block, t], t, 0
        while done < rounds[block]:
            if rounds[done] % 2:
                tile[t] = value
                ruda.barrier()
                value = tile[(t + 1) % threads]
                ruda.barrier()
            else:
                value, other = other, value
            done += 1
        x[block, t] = value + 1000 * done

    rounds, x = np.array([3, 0, 5, 1, 2, 6]), integers((6, threads))
    expected = []
    for value, count in zip(x, rounds, strict=True):
        other = np.arange(threads)
        for odd in rounds[:count] % 2:
            value, other = (np.roll(value, -1), other) if odd else (other, value)
        expected.append(value + 1000 * count)
    rotate[6, threads](rounds, x)
    np.testing.assert_array_equal(x, expected)


def test_scan_with_barriers_in_nested_loops():
    @ruda.kernel
    def scan(x, out):
        t, row, tile, carry = ruda.thread_idx.x, ruda.block_idx.x, ruda.shared(40, ruda.i32), 0
        for start in range(0, x.shape[1], 40):
            value, step = (x[row, start + t] if start + t < x.shape[1] else 0), 1
            while step < 40:
                tile[t] = value
                ruda.barrier()
                if t >= step:
                    value += tile[t - step]
                ruda.barrier()
                step *= 2
            if start + t < x.shape[1]:
                out[row, start + t] = carry + value
            tile[t] = value
            ruda.barrier()
            carry += tile[39]
            ruda.barrier()

    for length in (0, 7, 130):
        x, out = integers((3, length)), np.zeros((3, length), np.int32)
        scan[3, 40](x, out)
        np.testing.assert_array_equal(out, x.cumsum(axis=1))


@pytest.mark.parametrize("dim", [(96,), (32, 3), (8, 12), (3, 32), (1, 48, 2)])
def test_warps_follow_the_thread_number(dim):
    size = portable.warp_size()
    if size == 64:
        dim = (*dim[:-1], 2 * dim[-1])
    threads = math.prod(dim)

    @ruda.kernel
    def second_warp_scans(x, out):
        value = x[ruda.ABSOLUTE_POS]
        if thread_number() // size == 1:
            value = ruda.warp.cumsum(value)
        for _ in range(ruda.warp.max(value) % 3):
            value = ruda.warp.shuffle_xor(value, 3)
        out[ruda.ABSOLUTE_POS] = value

    x, out = integers((2, threads // size, size)), np.zeros(2 * threads, np.int32)
    second_warp_scans[2, dim](x.ravel(), out)
    x[:, 1] = x[:, 1].cumsum(axis=1)
    expected = np.where(x.max(axis=2, keepdims=True) % 3 == 1, x[..., np.arange(size) ^ 3], x)
    np.testing.assert_array_equal(out, expected.ravel())


def test_a_wrapped_index_inside_and_outside_its_length():
    @ruda.kernel
    def wrap(shift, length, out):
        i = ruda.position()
        if i % 7:
            out[:, i] = (i + shift) % length, np.fmod(i + shift, length)

    for shift, length in (0, 200), (1, 200), (-1, 200), (-70, 64), (5, 0), (-100, -40), (3, -300), (0, 1 << 40):
        out, i = np.zeros((2, 200), np.int64), np.arange(200)
        wrap.over(200)(shift, length, out)
        with np.errstate(divide="ignore"):
            np.testing.assert_array_equal(
                out, np.array([(i + shift) % length, np.fmod(i + shift, length)]) * (i % 7 > 0)
            )

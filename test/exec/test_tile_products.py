"""Matrix products of every dtype, order and size."""

import operator

import numpy as np
import pytest
from samples.tiles import Placed, assert_equal, assert_like_numpy, exact, floats, on_tiles, packed, whole

import ruda
from ruda import tile


def usual_sizes(piece, step):
    """(m, n, k): one whole piece; ragged ones, with steps enough to go round a ring; less than a piece and a step."""
    return [(*piece, step), (piece[0] + 8, piece[1] + 8, 5 * step + 8), (5, 3, 7)]


def summed(a, b, c, step):
    (row, col), (m, n) = c.origin, c.shape
    acc = tile.zeros((m, n), c.dtype)
    for k in range(0, a.shape[1], step):
        acc += tile.load(a, (row, k), (m, step)) @ tile.load(b, (k, col), (step, n))
    return acc


def product(a, b, c, step: ruda.Const):
    c.store(summed(a, b, c, step))


matmul, matmul_tf32 = ruda.kernel(product), ruda.kernel(precision="tf32")(product)


def result_type(dtype):
    described = np.dtype(dtype)
    if described.kind in "iu":
        return ruda.i32
    return dtype if described.itemsize >= 4 else ruda.f32


def check(kernel, dtype, orders, piece, step, sizes=None):
    for m, n, k in sizes or usual_sizes(piece, step):
        # The whole range of a byte, to tell signed from unsigned.
        most = {ruda.i8: 127, ruda.u8: 255}.get(dtype, 3)
        a, b = whole(m, k, dtype=dtype, most=most), whole(k, n, dtype=dtype, most=most, seed=1)
        c = Placed(np.ones((m, n), result_type(dtype)), orders[2] if orders[2:] else "rows")
        kernel(Placed(a, orders[0]).tensor, Placed(b, orders[1]).tensor, ruda.partition(c.tensor, piece), step)
        assert_equal(c.numpy(), (exact(a) + 0.0) @ exact(b), f"{m} x {n} x {k}")


ORDERS = [("rows", "rows"), ("rows", "columns"), ("columns", "rows"), ("columns", "columns")]


@pytest.mark.parametrize("orders", ORDERS, ids="-".join)
@pytest.mark.parametrize("dtype", [ruda.f16, ruda.f8e4m3, ruda.i8, ruda.f32])
def test_each_order_of_operands(dtype, orders):
    check(matmul, dtype, orders, *(((64, 64), 16) if dtype is ruda.f32 else ((128, 128), 64)))


def test_one_tensor_out_of_line_and_then_another():
    """These launches are all unaligned, so only their conditions tell them apart."""
    for orders in (("shifted", "rows", "rows"), ("rows", "shifted", "rows"), ("rows", "rows", "shifted")):
        check(matmul, ruda.f16, orders, (64, 64), 32, [(72, 72, 168)])


@pytest.mark.parametrize("orders", ORDERS, ids="-".join)
def test_tf32(orders):
    check(matmul_tf32, ruda.f32, orders, (128, 64), 32)


@pytest.mark.parametrize(("piece", "order"), [((32, 96), "rows"), ((48, 40), "rows"), ((32, 64), "columns")], ids=str)
def test_halves_that_lanes_trade_before_a_store(piece, order):
    @ruda.kernel
    def once(a, b, c):
        (row, col), (m, n) = c.origin, c.shape
        sums = tile.load(a, (row, 0), (m, 16)) @ tile.load(b, (0, col), (16, n))
        c.store(abs(sums) if n == 96 else sums)

    a, b = whole(56, 16, dtype=ruda.f16), whole(16, 104, dtype=ruda.f16, seed=1)
    c = Placed(np.ones((56, 104), ruda.f16), order)
    once.tuned(warps=2)(Placed(a).tensor, Placed(b).tensor, ruda.partition(c.tensor, piece))
    assert_equal(c.numpy(), (abs if piece[1] == 96 else np.asarray)(exact(a) @ exact(b)))


@pytest.mark.parametrize(("dtype", "piece"), [(ruda.f16, (128, 48)), (ruda.f32, (64, 64))])
def test_a_result_that_is_stored_by_columns(dtype, piece):
    @ruda.kernel
    def once(a, b, c):
        (row, col), (m, n) = c.origin, c.shape
        c.store(tile.load(a, (row, 0), (m, 64)) @ tile.load(b, (0, col), (64, n)))

    a, b = whole(200, 64, dtype=ruda.f16), whole(64, 88, dtype=ruda.f16, seed=1)
    c = Placed(np.ones((200, 88), dtype), "columns")
    once(Placed(a, "rows").tensor, Placed(b, "columns").tensor, ruda.partition(c.tensor, piece))
    assert_equal(c.numpy(), exact(a) @ exact(b))


def test_doubles_keep_every_digit_whether_loaded_or_computed():
    @ruda.kernel
    def twice(a, b, c):
        right = tile.load(b, (0, 0), (32, 32))
        c.store(tile.load(a, c.origin, c.shape) @ right @ right.T)

    a, b = np.split(np.random.default_rng(0).uniform(1, 2, (102, 32)), [70])
    twice(a, b, ruda.partition(c := np.zeros_like(a), (64, 32)))
    np.testing.assert_allclose(c, a @ b @ b.T, rtol=1e-14)


@pytest.mark.parametrize("orders", ORDERS[1:3], ids="-".join)
@pytest.mark.parametrize("dtype", [ruda.bf16, ruda.f8e5m2, ruda.u8, ruda.f64, ruda.i32, ruda.c64])
def test_the_other_dtypes(dtype, orders):
    wide = np.dtype(dtype).itemsize > 2
    check(matmul, dtype, orders, (32, 48) if wide else (64, 128), 16 if wide else 128)


@pytest.mark.parametrize(
    ("dtype", "orders"),
    [
        (ruda.f16, ("shifted", "shifted", "shifted")),
        (ruda.bf16, ("strided", "reversed", "columns")),
        (ruda.i8, ("reversed", "shifted", "strided")),
        (ruda.c128, ("shifted", "strided", "reversed")),
    ],
)
def test_operands_that_lie_awkwardly(dtype, orders):
    check(matmul, dtype, orders, (64, 64) if dtype is not ruda.c128 else (16, 16), 32, [(70, 67, 133), (64, 64, 32)])


@pytest.mark.parametrize("dtype", [ruda.f16, ruda.f32])
def test_no_steps_and_one_column(dtype):
    check(matmul, dtype, ORDERS[0], (128, 64), 16 if dtype is ruda.f32 else 64, [(130, 67, 0), (130, 67, 1)])


@pytest.mark.parametrize(
    ("dtype", "piece", "step"),
    [
        (ruda.bf16, (128, 256), 64),
        (ruda.f16, (256, 64), 32),
        (ruda.f16, (192, 96), 48),
        (ruda.bf16, (16, 8), 16),
        (ruda.f16, (1, 128), 256),
        (ruda.f16, (33, 17), 10),
        (ruda.i8, (20, 24), 40),
        (ruda.f32, (7, 1), 3),
    ],
)
def test_pieces_and_steps_of_any_size(dtype, piece, step):
    check(matmul, dtype, ORDERS[1], piece, step, [(2 * piece[0] + 1, piece[1] + 8, 4 * step + 2)])


@pytest.mark.parametrize(("warps", "stages"), [(4, 1), (8, 2), (2, 5), (16, 16)])
def test_hints(warps, stages):
    check(matmul.tuned(warps=warps, stages=stages), ruda.f16, ORDERS[0], (128, 128), 64, [(200, 136, 328), (5, 3, 7)])


def test_more_pieces_than_processors(device):
    m, n = (2100, 1300) if device.startswith("cuda") else (300, 400)
    # With 3 steps a piece, a ring is at another slot when each piece starts.
    check(matmul, ruda.f16, ORDERS[0], (128, 128), 64, [(m, n, 192), (m, n, 8)])


@pytest.mark.parametrize(("piece", "order", "boxes"), [((128, 64), "rows", 4), ((64, 48), "columns", 3)], ids=str)
def test_a_result_is_sent_during_the_next_piece(device, piece, order, boxes):
    """That takes a round for each box of each group, after the first. With fewer it is sent at once."""
    m, n = (2100, 1300) if device.startswith("cuda") else (4 * piece[0] + 8, piece[1] + 8)

    @ruda.kernel
    def floored(a, b, c, step: ruda.Const):
        """Only a result that is computed from the sums waits."""
        c.store(np.maximum(summed(a, b, c, step), -1e9))

    check(floored, ruda.f16, ("rows", "rows", order), piece, 16, [(m, n, 16 * boxes), (m, n, 16 * boxes + 8)])


@pytest.mark.parametrize("orders", ORDERS[1:3], ids="-".join)
def test_even_and_odd_numbers_of_rows_of_pieces(orders):
    # Neighbours may share their loads, and the last of an odd number has none.
    sizes = [(64 * rows - 8 * (rows % 2), 72, 136) for rows in (2, 4, 3, 17, 16, 1)]
    check(matmul, ruda.f16, orders, (64, 64), 64, sizes)


def test_batches_of_even_and_odd_numbers_of_rows_of_pieces():
    @ruda.kernel
    def batched(a, b, c):
        (batch, row, col), (_, m, n) = c.origin, c.shape
        acc = tile.zeros((m, n), ruda.f32)
        for k in range(0, a.shape[2], 64):
            acc += tile.load(a[batch], (row, k), (m, 64)) @ tile.load(b[batch], (k, col), (64, n))
        c.store(acc + c.load())

    for batches, m, n in [(3, 128, 72), (2, 250, 64), (2, 17 * 64, 64), (3, 130, 72)]:
        a, b = whole(batches, m, 136, dtype=ruda.f16), whole(batches, 136, n, dtype=ruda.f16)
        c = Placed(np.ones((batches, m, n), ruda.f16))
        batched(Placed(a).tensor, Placed(b).tensor, ruda.partition(c.tensor, (1, 64, 64)))
        assert_equal(c.numpy(), exact(a) @ exact(b) + 1, f"{batches} x {m} x {n}")


@pytest.mark.parametrize("piece", [(64, 64), (128, 128)], ids=str)
def test_each_launch_of_a_chain_waits_for_the_last(piece, device):
    @ruda.kernel
    def layer(x, w, bias, out):
        (row, col), (m, n) = out.origin, out.shape
        offsets, corner, acc = tile.load(bias, (col,), (n,)), x[-1, -1], tile.zeros((m, n), ruda.f32)
        for k in range(0, x.shape[1], 64):
            acc += tile.load(x, (row, k), (m, 64)) @ tile.load(w, (k, col), (64, n))
        out.store((acc + offsets + corner).astype(ruda.i32) % 7 - 3)

    @ruda.kernel
    def negate(row):
        row[ruda.position()] *= -1

    # A GPU must be slower than the host, or no launch would find the last one still running.
    (m, n), rounds = ((2304, 2048), 8) if device.startswith("cuda") else ((256, 128), 3)
    want = whole(m, n)
    here, there = (Placed(x.astype(ruda.f16)) for x in (want, 0 * want))
    # The first pass compiles. Each launch overwrites what the last one reads, and reads what it writes last.
    for count in (2, rounds):
        for turn in range(count):
            x = here.tensor
            layer(x, x[-n:], x[-1], ruda.partition(there.tensor, piece))
            here, there = there, here
            if turn % 4 == 1:
                negate.over(n)(here.tensor[-1])
        for turn in range(count):
            want = (want @ want[-n:] + want[-1] + want[-1, -1]) % 7 - 3
            want[-1] *= -1 if turn % 4 == 1 else 1
        assert_equal(here.numpy(), want)


def test_products_keep_their_precision():
    for kernel, dtype, piece, step, error in [
        (matmul, ruda.f32, (64, 64), 16, 3e-5),
        (matmul_tf32, ruda.f32, (128, 64), 32, 8e-2),
        (matmul, ruda.f16, (128, 128), 64, 1e-4),
    ]:
        a, b, c = floats(40, 200, dtype=dtype), floats(200, 48, dtype=dtype), np.zeros((40, 48), np.float32)
        kernel(a, b, ruda.partition(c, piece), step)
        np.testing.assert_allclose(c, exact(a) @ exact(b), 0, error)


def test_nan_and_infinity_stay_in_their_rows_and_columns():
    a, b, c = whole(70, 72, dtype=ruda.f16), whole(72, 40, dtype=ruda.f16), np.zeros((70, 40), np.float32)
    a[69, 71], b[0, 39] = np.nan, np.inf
    matmul(a, b, ruda.partition(c, (128, 128)), 64)
    with np.errstate(all="ignore"):
        assert_equal(c, (exact(a)[:, :, None] * exact(b)).sum(axis=1))


def test_products_of_vectors_and_batches():
    def products(a, v, w, batch):
        return a @ v, w @ a, v @ v, batch @ a, a.T @ batch.transpose(0, 2, 1), batch @ batch.transpose(0, 2, 1)

    assert_like_numpy(products, whole(12, 20), whole(20), whole(12), whole(3, 5, 12))


@pytest.mark.parametrize(
    ("dtype", "scale", "block", "sides"),
    [
        (ruda.f8e4m3, ruda.f8e8m0, 32, "ab"),
        (ruda.f4e2m1, ruda.f8e8m0, 32, "ab"),
        (ruda.f4e2m1, ruda.f8e4m3, 16, "ab"),
        (ruda.f8e5m2, ruda.f32, 64, "a"),
        (ruda.f16, ruda.f32, 8, "b"),
    ],
)
def test_block_scaled_products(dtype, scale, block, sides):
    packs = dtype is ruda.f4e2m1

    def operand(x, row, k):
        return tile.unpack(tile.load(x, (row, k // 2), (64, 32)), dtype) if packs else tile.load(x, (row, k), (64, 64))

    @ruda.kernel
    def scaled(a, b, a_scales, b_scales, c):
        (row, col), acc = c.origin, tile.zeros(c.shape, ruda.f32)
        for k in range(0, a_scales.shape[1] * block, 64):
            left = tile.load(a_scales, (row, k // block), (64, 64 // block), fill=1) if "a" in sides else None
            right = tile.load(b_scales, (k // block, col), (64 // block, 64), fill=1) if "b" in sides else None
            acc = tile.mma(operand(a, row, k), operand(b, col, k).T, acc, a_scale=left, b_scale=right)
        c.store(acc)

    a, b = whole(100, 192, dtype=dtype), whole(72, 192, dtype=dtype)
    # Scales far outside the range of f16, whose products are yet near 1.
    far = 40 * (scale is ruda.f8e8m0)
    a_scales = 2.0 ** (whole(100, 192 // block, most=2) + far) if "a" in sides else np.ones((100, 192 // block))
    b_scales = 2.0 ** (whole(192 // block, 72, most=2) - far) if "b" in sides else np.ones((192 // block, 72))
    if not far and "a" in sides:
        a_scales *= 1.25
    c = np.zeros((100, 72), np.float32)
    operands = (packed(a), packed(b)) if packs else (a, b)
    scales = (Placed(x.astype(scale)).tensor for x in (a_scales, b_scales))
    out = Placed(c)
    scaled(*(Placed(x).tensor for x in operands), *scales, ruda.partition(out.tensor, (64, 64)))
    assert_equal(
        out.numpy(), (exact(a) * a_scales.repeat(block, axis=1)) @ (exact(b).T * b_scales.repeat(block, axis=0))
    )


def test_a_product_of_fp4():
    def products(a, b):
        return (tile.unpack(a, ruda.f4e2m1) @ tile.unpack(b, ruda.f4e2m1).T,)

    a, b = (floats(n, 64).astype(ruda.f4e2m1) for n in (64, 24))
    want = exact(a) @ exact(b).T
    assert_equal(on_tiles(products, (packed(a), packed(b)), [want])[0], want)


@pytest.mark.parametrize("stages", [1, 2])
@pytest.mark.parametrize("dtype", [ruda.f16, ruda.f32])
@pytest.mark.parametrize(("start", "stop", "stride"), [(0, 200, 96), (-40, 97, 50), (30, 30, 96), (64, -5, 96)])
def test_slices_cover_what_the_rounds_did(dtype, start, stop, stride, stages):
    @ruda.kernel
    def overlapping(a, b, c, start, stop, stride: ruda.Const):
        acc = tile.full((64, 64), 2, ruda.f32)
        for k in range(start, stop, stride):
            acc += tile.load(a, (0, k), (64, 96), fill=1) @ -tile.load(b[::-1], (k, 0), (96, 64), fill=2)
        c.store(acc)

    a, b, c = whole(64, 216, dtype=dtype), whole(216, 64, dtype=dtype, seed=1), np.zeros((64, 64), np.float32)
    overlapping.tuned(stages=stages)(a, b, ruda.partition(c, (64, 64)), start, stop, stride)
    left, right = np.pad(exact(a), ((0, 0), (96, 96)), constant_values=1), np.full((408, 64), 2.0)
    right[96:-96] = exact(b)[::-1]
    rounds = (left[:, k + 96 : k + 192] @ -right[k + 96 : k + 192] for k in range(start, stop, stride))
    assert_equal(c, sum(rounds, np.full((64, 64), 2.0)))


@pytest.mark.parametrize("dtype", [ruda.f16, ruda.i8])
def test_sums_that_are_carried_swapped_and_looked_at(dtype):
    @ruda.kernel
    def tangled(a, b, c, rounds):
        first, second, kept, seen = c.load(), c.load() + 1, c.load() * 2, 0
        for _ in range(rounds):
            for k in range(0, a.shape[1], 32):
                left, right = tile.load(a, (0, k), (32, 32)), tile.load(b, (k, 0), (32, 32))
                first, second = second + left @ right, first
                kept = kept + left @ right + right @ left
            seen = seen + kept
        c.store(first + 3 * second + 5 * kept + 7 * seen)

    a, b, start = whole(32, 96, dtype=dtype), whole(96, 32, dtype=dtype, seed=1), whole(32, 32, dtype=ruda.i32)
    for rounds in (0, 2):
        c, (first, second, kept, seen) = start.astype(result_type(dtype)), (start, start + 1, start * 2, 0)
        tangled(a, b, ruda.partition(c, (32, 32)), rounds)
        for _ in range(rounds):
            for k in range(0, 96, 32):
                left, right = exact(a)[:, k : k + 32], exact(b)[k : k + 32]
                first, second, kept = second + left @ right, first, kept + left @ right + right @ left
            seen = seen + kept
        assert_equal(c, first + 3 * second + 5 * kept + 7 * seen)


def test_a_product_of_one_step_and_then_one_of_a_computed_factor():
    """The first one's factors may be read a round early, and the second one's may not."""

    @ruda.kernel
    def both(a, b, c):
        plain = raised = tile.zeros(c.shape, ruda.f32)
        for k in range(0, a.shape[1], 16):
            left, right = tile.load(a, (0, k), (64, 16)), tile.load(b, (k, 0), (16, 64))
            plain, raised = plain + left @ right, raised + left @ (right + 1)
        c.store(plain + 3 * raised)

    a, b, c = whole(64, 96, dtype=ruda.f16), whole(96, 64, dtype=ruda.f16, seed=1), np.zeros((64, 64), np.float32)
    both(a, b, ruda.partition(c, (64, 64)))
    assert_equal(c, exact(a) @ (4 * exact(b) + 3))


@pytest.mark.parametrize("dtype", [ruda.f16, ruda.f32])
def test_a_product_leaves_room_for_a_local_array_of_tiles(client, dtype):
    """The array takes two thirds of shared memory, and the factors could fill all of it."""

    @ruda.kernel
    def kernel(a, b, out, rows: ruda.Const, depth: ruda.Const):
        kept = ruda.local((rows, 32), ruda.f32)
        tile.store(kept, (rows - 32, 0), tile.load(a, (0, 0), (32, depth)) @ tile.load(b, (0, 0), (depth, 32)))
        out.store(tile.load(kept, (rows - 32, 0), (32, 32)).T)

    room = min(client.capabilities.max_shared_bytes, 256 << 10)
    depth = 1 << (room // (64 * np.dtype(dtype).itemsize)).bit_length()
    a, b, out = whole(32, depth, dtype=dtype, most=3), whole(depth, 32, dtype=dtype, most=3), whole(32, 32)
    kernel(a, b, ruda.partition(out, (32, 32)), room * 2 // 3 // 128, depth)
    assert_equal(out, (a.astype(np.float32) @ b.astype(np.float32)).T)


@pytest.mark.parametrize("dtype", [ruda.i8, ruda.f16])
@pytest.mark.parametrize("is_turned", [False, True])
def test_a_loaded_factor_may_also_meet_the_sums(dtype, is_turned):
    """An engine copies it, and the threads load it in one layout and want it in another."""

    @ruda.kernel
    def kernel(a, b, out, is_turned: ruda.Const):
        factor = tile.load(b, (0, 0), (64, 64)).T if is_turned else tile.load(b, (0, 0), (64, 64))
        out.store((tile.load(a, out.origin, (64, 64)) @ factor).astype(b.dtype) - factor)

    a, b = whole(128, 64, dtype=dtype, most=1), whole(64, 64, dtype=dtype, most=1)
    for order in "CF":
        out = np.zeros((128, 64), dtype)
        kernel(a, np.asarray(b.T if is_turned else b, order=order), ruda.partition(out, (64, 64)), is_turned)
        assert_equal(out, a @ b - np.tile(b, (2, 1)))


def test_a_chain_of_products_takes_turns_in_shared_memory():
    """No GPU has room for all their factors at once. The weights permute, so that the result is exact."""

    def chain(v, weights, load):
        for k in ruda.unroll(range(3)):
            v = v @ load(weights, k) + 1
        for _ in range(len(weights) - 1):
            v = v @ load(weights, 1) - 3
            if len(weights) > 2:
                v = (v + 2) @ load(weights, 2)
        return v

    @ruda.kernel
    def kernel(x, weights, out):
        v = tile.load(x, out.origin, out.shape)
        out.store(chain(v, weights, lambda weights, k: tile.load(weights[k], (0, 0), (128, 128))))

    rng = np.random.default_rng(0)
    x, out = rng.integers(-9, 9, (2, 100, 128)).astype(np.float32)
    weights = np.stack([rng.permutation(np.eye(128, dtype=np.float32)) for _ in range(3)])
    kernel(x, weights, ruda.partition(out, (32, 128)))
    np.testing.assert_array_equal(out, chain(x, weights, operator.getitem))

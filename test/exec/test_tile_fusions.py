"""The programs that surround a matrix product."""

import numpy as np
import pytest
from samples.tiles import Placed, assert_equal, exact, floats, on_tiles, packed, whole, window

import ruda
from ruda import tile


@pytest.mark.parametrize("shape", [(64, 64), (24, 24)], ids=str)
def test_a_product_feeds_any_operation(shape):
    def uses(a, b):
        c = a @ b
        small = np.clip(c, -3, 3).astype(a.dtype)
        again = small @ b, a @ small, small.T @ small, c + b @ a, c - a @ a
        return c.T + c, c.max(axis=0), c.argmax(axis=1), c.cumsum(axis=1), c[3:, ::2], c.reshape(-1), c.sum(), *again

    a, b = whole(*shape, dtype=ruda.f16), whole(*shape, dtype=ruda.f16, seed=1)
    wanted = uses(exact(a), exact(b))
    for place, (got, want) in enumerate(zip(on_tiles(uses, (a, b), wanted), wanted, strict=True)):
        assert_equal(got, want, f"result {place}")


def gelu(x):
    return 0.5 * x * (1 + np.tanh(0.79788456 * (x + 0.044715 * x * x * x)))


@pytest.mark.parametrize(("dtype", "arrangement"), [(ruda.bf16, "rows"), (ruda.f16, "columns")])
def test_an_epilogue_with_a_bias_a_residual_and_a_second_output(dtype, arrangement):
    @ruda.kernel
    def linear(a, b, bias, scale, c, largest):
        (row, col), (m, n) = c.origin, c.shape
        acc = tile.zeros((m, n), ruda.f32)
        for k in range(0, a.shape[1], 64):
            acc = tile.mma(tile.load(a, (row, k), (m, 64)), tile.load(b, (col, k), (n, 64)).T, acc)
        c.store(gelu(acc * scale + tile.load(bias, (col,), (n,))) + c.load())
        largest.store(acc.max(axis=1, keepdims=True))

    a, b, bias = whole(300, 136, dtype=dtype), whole(256, 136, dtype=dtype), floats(256)
    residual, largest = whole(300, 256, dtype=dtype), np.zeros((300, 2), np.float32)
    c = Placed(residual, arrangement)
    inputs = [Placed(x).tensor for x in (a, b, bias)]
    tops = Placed(largest)
    linear(*inputs, 0.03, ruda.partition(c.tensor, (128, 128)), ruda.partition(tops.tensor, (128, 1)))
    want = exact(a) @ exact(b).T
    np.testing.assert_allclose(exact(c.numpy()), gelu(want * 0.03 + bias) + exact(residual), 5e-3, 1e-4)
    assert_equal(tops.numpy(), want.reshape(300, 2, 128).max(axis=2))


def test_a_gated_pair_of_products():
    @ruda.kernel
    def gated(x, w, v, out):
        (row, col), (m, n) = out.origin, out.shape
        gate, up = tile.zeros((m, n), ruda.f32), tile.zeros((m, n), ruda.f32)
        for k in range(0, x.shape[1], 64):
            rows = tile.load(x, (row, k), (m, 64))
            gate += rows @ tile.load(w, (k, col), (64, n))
            up += rows @ tile.load(v, (k, col), (64, n))
        out.store(np.maximum(gate, 0) * up)

    x, (w, v) = whole(260, 328, dtype=ruda.bf16), whole(2, 328, 136, dtype=ruda.bf16)
    out = np.zeros((260, 136), np.float32)
    gated(x, w, v, ruda.partition(out, (128, 64)))
    assert_equal(out, np.maximum(exact(x) @ exact(w), 0) * (exact(x) @ exact(v)))


def test_two_loops_of_products_and_an_accumulator_that_is_loaded():
    @ruda.kernel
    def chain(a, b, d, c):
        (row, _), (m, n) = c.origin, c.shape
        acc = c.load()
        for j in range(0, b.shape[1], 64):
            hidden = tile.zeros((m, 64), ruda.f32)
            for k in range(0, a.shape[1], 32):
                hidden += tile.load(a, (row, k), (m, 32)) @ tile.load(b, (k, j), (32, 64))
            acc += np.clip(hidden, 0, 4).astype(d.dtype) @ tile.load(d, (j, 0), (64, n))
        c.store(acc)

    a, b, d = (whole(*shape, dtype=ruda.f16) for shape in [(300, 104), (104, 136), (136, 64)])
    c = whole(300, 64)
    want = c + np.clip(exact(a) @ exact(b), 0, 4) @ exact(d)
    chain(a, b, d, ruda.partition(c, (64, 64)))
    assert_equal(c, want)


def test_batches_whose_pieces_take_different_numbers_of_steps():
    @ruda.kernel
    def batched(a, b, lengths, c):
        (batch, row, col), (_, m, n) = c.origin, c.shape
        acc = tile.zeros((m, n), ruda.f32)
        if lengths[batch] < 0:
            return
        for k in range(0, lengths[batch], 32):
            acc += tile.load(a[batch], (row, k), (m, 32)) @ tile.load(b[:, batch], (k, col), (32, n))
        c.store(acc)

    lengths = np.array([96, 0, 32, -1, 224, 64], np.int32)
    a, b, c = whole(6, 72, 200, dtype=ruda.f16), whole(200, 6, 64, dtype=ruda.f16), np.ones((6, 72, 64), np.float32)
    batched(a, b, lengths, ruda.partition(c, (1, 64, 64)))
    for i, k in enumerate(lengths):
        assert_equal(c[i], exact(a[i, :, :k]) @ exact(b[:k, i]) if k >= 0 else np.ones((72, 64)), f"batch {i}")


def test_steps_that_are_skipped_and_a_loop_that_ends_early():
    @ruda.kernel
    def sparse(a, b, present, c):
        (row, col), (m, n) = c.origin, c.shape
        acc = tile.zeros((m, n), ruda.f32)
        for step in range(present.shape[1]):
            if present[c.index[0], step] == 0:
                continue
            if present[c.index[0], step] < 0:
                break
            acc += tile.load(a, (row, 32 * step), (m, 32)) @ tile.load(b, (32 * step, col), (32, n))
        c.store(acc)

    present = np.array([[1, 0, 1, 1], [0, 0, 0, 0], [1, -1, 1, 1], [1, 1, 1, 1], [0, 1, 1, -1]], np.int32)
    a, b, c = whole(320, 128, dtype=ruda.f16), whole(128, 64, dtype=ruda.f16), np.ones((320, 64), np.float32)
    sparse(a, b, present, ruda.partition(c, (64, 64)))
    used = (present > 0) & ((present < 0).cumsum(axis=1) == 0)
    assert_equal(c, (exact(a) * np.kron(used, np.ones((64, 32)))) @ exact(b))


def test_operands_at_odd_origins_with_a_fill_and_from_a_slice():
    @ruda.kernel
    def offset(a, b, shift, c):
        (row, col), (m, n) = c.origin, c.shape
        acc = tile.zeros((m, n), ruda.f32)
        for k in range(0, 128, 64):
            left = tile.load(a, (row + shift, k + shift), (m, 64), fill=1)
            acc += left @ tile.load(b[8:100, :56], (k - shift, col + shift), (64, n))
        c.store(acc)

    a, b = whole(100, 112, dtype=ruda.f16), whole(128, 80, dtype=ruda.f16)
    for shift in (0, 8, -3, 1):
        c = np.zeros((128, 64), np.float32)
        offset(a, b, shift, ruda.partition(c, (64, 64)))
        left, right = window(a, (shift, shift), (128, 128), 1), window(b[8:100, :56], (-shift, shift), (128, 64))
        assert_equal(c, exact(left) @ exact(right), f"shifted by {shift}")


def test_a_product_reads_what_its_program_has_just_stored():
    @ruda.kernel
    def powers(x, b, rounds):
        for _ in range(rounds):
            x.store(np.clip(x.load() @ tile.load(b, (0, 0), (64, 64)), -2, 2))

    x, b = whole(300, 64, dtype=ruda.f16), whole(64, 64, dtype=ruda.f16)
    want = exact(x)
    powers(ruda.partition(x, (64, 64)), b, 4)
    for _ in range(4):
        want = np.clip(want @ exact(b), -2, 2)
    assert_equal(x, want)


def test_a_resident_factor_beside_a_loop_over_slices():
    @ruda.kernel
    def sliced(a, b, c, rows):
        resident, acc = tile.load(a, (c.origin[0], 0), (64, 32)), tile.zeros(c.shape, ruda.f32)
        for page in range(len(b)):
            acc += resident @ tile.load(b[page, :rows], (0, 0), (32, 32))
        c.store(acc)

    a, b = (np.random.default_rng(0).integers(-4, 4, shape).astype(np.float16) for shape in ((100, 32), (5, 32, 32)))
    sliced(a, b, ruda.partition(c := np.empty((100, 32), np.float32), (64, 32)), 20)
    np.testing.assert_array_equal(c, a[:, :20] @ b[:, :20].sum(0))


def test_split_k_with_gathered_rows():
    @ruda.kernel
    def partial(a, ids, b, c):
        rows, k = tile.load(ids, (0,), (64,), fill=-1)[:, None], 32 * ruda.block_idx.x
        part = tile.gather(a, (rows, k + tile.arange(32))) @ tile.load(b, (k, 0), (32, 40))
        ruda.atomic.add(c, (tile.arange(64)[:, None], tile.arange(40)), part, mask=rows >= 0)

    a, b, c = whole(30, 150, dtype=ruda.f16), whole(150, 40, dtype=ruda.f16), np.zeros((50, 40), np.float32)
    ids = np.random.default_rng(0).integers(0, 30, 50)
    partial[5, None](a, ids, b, c)
    assert_equal(c, exact(a)[ids] @ exact(b))


@pytest.mark.parametrize(("stored", "side"), [(ruda.i8, "right"), (ruda.f8e4m3, "left"), (ruda.f4e2m1, "right")])
def test_a_dequantised_operand(stored, side):
    packs = stored is ruda.f4e2m1

    @ruda.kernel
    def mixed(x, w, scales, c):
        (row, col), (m, n) = c.origin[:: 1 if side == "right" else -1], c.shape
        acc = tile.zeros((m, n), ruda.f32)
        for k in range(0, x.shape[1], 64):
            if packs:
                codes = tile.unpack(tile.load(w, (col, k // 2), (n, 32)), stored)
            else:
                codes = tile.load(w, (col, k), (n, 64))
            weights = codes.astype(x.dtype) * tile.load(scales, (col, k // 64), (n, 1))
            values = tile.load(x, (row, k), (m, 64))
            acc += values @ weights.T if side == "right" else weights @ values.T
        c.store(acc)

    x, w, scales = whole(136, 320, dtype=ruda.bf16), whole(144, 320, dtype=stored), whole(144, 5, dtype=ruda.bf16)
    want = exact(x) @ (exact(w) * exact(scales).repeat(64, axis=1)).T
    want = want if side == "right" else want.T
    c = Placed(np.zeros(want.shape, np.float32))
    inputs = (Placed(one).tensor for one in (x, packed(w) if packs else w, scales))
    mixed(*inputs, ruda.partition(c.tensor, (128, 128)))
    assert_equal(c.numpy(), want)

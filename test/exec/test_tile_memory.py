"""Loads, stores and gathers of tiles: edges, origins, views, strides and dtypes."""

import numpy as np
import pytest
from samples.tiles import ARRANGEMENTS, Placed, assert_equal, paste, whole, window

import ruda
from ruda import tile
from ruda.core import dtypes


@ruda.kernel
def shifted_copy(x, out, shift, fill: ruda.Const):
    origin = tuple([at + by for at, by in zip(out.origin, shift, strict=True)])
    out.store(tile.load(x, origin, out.shape, fill=fill))


@pytest.mark.parametrize(
    ("source", "destination", "piece", "dtype"),
    [
        ("rows", "rows", (16, 64), ruda.f16),
        ("rows", "columns", (32, 32), ruda.f32),
        ("columns", "rows", (5, 24), ruda.u8),
        ("columns", "columns", (64, 8), ruda.f64),
        ("shifted", "strided", (7, 33), ruda.bf16),
        ("strided", "reversed", (1, 100), ruda.i16),
        ("reversed", "shifted", (48, 1), ruda.c64),
    ],
)
def test_a_window_at_any_origin(source, destination, piece, dtype):
    x = whole(37, 75, dtype=dtype, most=100)
    placed = Placed(x, source)
    for shift in [(0, 0), (1, 1), (-3, 8), (16, -16), (-2, -5), (36, 74), (-50, 0), (0, 1000), (1 << 30, -(1 << 30))]:
        out = Placed(np.ones((41, 83), dtype), destination)
        shifted_copy(placed.tensor, ruda.partition(out.tensor, piece), shift, 7)
        assert_equal(out.numpy(), window(x, shift, (41, 83), 7), f"from {shift}")


@pytest.mark.parametrize("piece", [(1,), (1000,), (2, 3, 20), (2, 1, 3, 2, 5)], ids=str)
def test_windows_of_other_ranks(piece):
    x = whole(*(n + n // 2 + 2 for n in piece[:-1]), 2 * piece[-1] + 1, most=100)
    for shift in [(0,) * len(piece), (-1, 2, 1, 0, -2)[: len(piece)]]:
        out = Placed(np.ones_like(x))
        shifted_copy(Placed(x).tensor, ruda.partition(out.tensor, piece), shift, -np.inf)
        assert_equal(out.numpy(), window(x, shift, x.shape, -np.inf))


@pytest.mark.parametrize("piece", [(8, 32), (3, 7)], ids=str)
@pytest.mark.parametrize("half", [0, 1])
def test_every_dtype_keeps_its_bits(piece, half):
    @ruda.kernel
    def copy_each(xs, outs):
        for x, out in zip(xs, outs, strict=True):
            out.store(tile.load(x, out.origin, out.shape, fill=1))

    rng, kinds = np.random.default_rng(0), dtypes.ALL[half::2]
    tops = {dtypes.BOOL: 2, dtypes.F4E2M1: 16}
    xs = [rng.integers(0, tops.get(k, 256), (9, 37 * k.size), np.uint8).view(k.scalar_type) for k in kinds]
    outs = [Placed(np.ones((10, 39), x.dtype)) for x in xs]
    copy_each(tuple(Placed(x).tensor for x in xs), tuple(ruda.partition(out.tensor, piece) for out in outs))
    for x, out in zip(xs, outs, strict=True):
        assert out.numpy().tobytes() == window(x, (0, 0), (10, 39), 1).tobytes(), x.dtype


@pytest.mark.parametrize("arrangement", ["rows", "reversed"])
def test_windows_of_views_stop_at_the_view(arrangement):
    def views(x, k):
        return x[k], x[k].T, x[:, k], x[:, :, k], x[1, 2:7, k : k + 9], x[k, ::2, ::-1], x.T[3], x[k, 4:4]

    @ruda.kernel
    def read(x, k, out):
        for place, view in enumerate(views(x, k)):
            tile.store(out, (place, 0, 0), tile.load(view, (-1, k - 2), (8, 16), fill=-1)[None])

    x = whole(4, 9, 14, most=100)
    for k in (0, 3):
        out = Placed(np.zeros((8, 8, 16), np.float32))
        read[1, None](Placed(x, arrangement).tensor, k, out.tensor)
        assert_equal(out.numpy(), [window(view, (-1, k - 2), (8, 16), -1) for view in views(x, k)])


def test_stores_to_views_stop_at_the_view():
    def views(x, k):
        return x[0, 2:5, k : k + 4], x[1].T, x[2, ::-2, 1::3], x[3:, k]

    @ruda.kernel
    def write(x, k):
        for view in views(x, k):
            tile.store(view, (k - 2, -1), tile.arange(48).reshape(4, 12) + 1)

    for k in (0, 3):
        want = np.zeros((6, 9, 14), np.int32)
        x = Placed(want)
        write[1, None](x.tensor, k)
        for view in views(want, k):
            paste(view, (k - 2, -1), np.arange(48).reshape(4, 12) + 1)
        assert_equal(x.numpy(), want)


def test_windows_of_a_piece_count_from_its_origin_and_stop_at_its_edge():
    @ruda.kernel
    def within(x, out, at):
        tile.store(out, (at, -2), tile.load(x, (-1, at), (5, 20), fill=9))

    x = whole(10, 27)
    for at in (0, 2, -3):
        want = np.full((10, 27), 50, np.float32)
        out = Placed(want)
        within(ruda.partition(Placed(x).tensor, (4, 12)), ruda.partition(out.tensor, (4, 12)), at)
        for i, j in np.ndindex(3, 3):
            piece = np.s_[4 * i : 4 * i + 4, 12 * j : 12 * j + 12]
            paste(want[piece], (at, -2), window(x[piece], (-1, at), (5, 20), 9))
        assert_equal(out.numpy(), want)


def test_a_pieces_view_is_a_clipped_tensor():
    @ruda.kernel
    def corners(out):
        view = out.view
        rows, columns = view.shape
        out.store(tile.zeros(out.shape, ruda.i32))
        for i in range(rows):
            view[i, columns - 1] = 10 * rows + columns
        tile.store(view[0], (0,), tile.arange(2) + 1)

    want, out = np.zeros((7, 13), np.int32), np.ones((7, 13), np.int32)
    corners(ruda.partition(out, (4, 5)))
    for i, j in np.ndindex(2, 3):
        view = want[4 * i : 4 * i + 4, 5 * j : 5 * j + 5]
        view[:, -1], view[0, :2] = 10 * len(view) + view.shape[1], (1, 2)
    assert_equal(out, want)


def test_a_store_broadcasts_and_casts():
    @ruda.kernel
    def spread(x, row, column, scalar, small, tiny):
        values = tile.load(x, (0, 0), (4, 6))
        row.store(values[0])
        column.store(values[:, :1])
        scalar.store(2.5)
        small.store(values)
        tiny.store(values)

    x = np.resize(np.array([1.9, -1.9, 300, -1e9, np.nan, 0.3, np.inf], np.float32), (4, 6))
    outs = [np.ones((7, 6), dtype) for dtype in (ruda.f64, ruda.f32, ruda.f16, ruda.i8, ruda.f8e4m3)]
    spread(x, *(ruda.partition(out, (4, 6)) for out in outs))
    both = np.tile(x, (2, 1))[:7]
    wanted = (
        x[0],
        both[:, :1],
        2.5,
        np.trunc(np.nan_to_num(both).clip(-128, 127)),
        both.clip(-448, 448).astype(ruda.f8e4m3),
    )
    for out, want in zip(outs, wanted, strict=True):
        assert_equal(out, np.broadcast_to(want, out.shape))


@pytest.mark.parametrize("dtype", [ruda.i8, ruda.bf16, ruda.f32])
def test_a_long_row_off_alignment_is_filled_at_both_ends(dtype):
    @ruda.kernel
    def shift(x, out):
        out.store(tile.load(x, (out.origin[0], -300), out.shape, fill=-3))

    x, out = whole(3, 1501, dtype=dtype), np.zeros((3, 2048), dtype)
    shift(x, ruda.partition(out, (1, 2048)))
    assert_equal(out, np.pad(x, ((0, 0), (300, 247)), constant_values=-3))


def test_the_fill_counts_in_reductions():
    @ruda.kernel
    def summarize(x, out, fill):
        values = x.load(fill=fill)
        for place, result in enumerate((values.sum(), values.max(), values.mean(), x.load().min(), values.argmax())):
            out.view[0, place] = result

    x, out = np.arange(1, 14, dtype=np.float32), np.zeros((2, 5), np.float32)
    summarize(ruda.partition(x, 10), ruda.partition(out, (1, 5)), 20.0)
    np.testing.assert_allclose(out, [[55, 10, 5.5, 1, 9], [176, 20, 17.6, 0, 3]], 1e-6)


def test_windows_of_shared_and_constant_arrays():
    table = np.arange(30, dtype=np.int32).reshape(5, 6)
    table.flags.writeable = False

    @ruda.kernel
    def staged(x, out):
        stage = ruda.shared((6, 10), ruda.i32)
        tile.store(stage, (0, 0), tile.load(x, out.origin, (6, 10)))
        stage[2, 3] = stage[5, 9] + 100
        tile.store(stage, (4, 7), tile.load(table, (out.index[0], 0), (3, 5)))
        out.store(tile.load(stage.T, (1, -1), (10, 6), fill=-7).T)

    x, out = whole(18, 10, dtype=np.int32), np.zeros((18, 10), np.int32)
    staged(x, ruda.partition(out, (6, 10)))
    for i, stage in enumerate(x.reshape(3, 6, 10)):
        stage[2, 3] = stage[5, 9] + 100
        paste(stage, (4, 7), table[i : i + 3, :5])
        assert_equal(out[6 * i : 6 * i + 6], window(stage, (-1, 1), (6, 10), -7))


def test_a_variable_may_hold_either_of_two_tensors():
    @ruda.kernel
    def alternate(a, b, out):
        source = a if out.index[0] % 2 else b
        out.store(tile.load(source, out.origin, out.shape))

    a, b, out = whole(20), whole(30), whole(32)
    alternate(a, b, ruda.partition(out, 8))
    assert_equal(out, np.where(np.arange(32) // 8 % 2, window(a, (0,), (32,)), window(b, (0,), (32,))))


def test_an_origin_may_be_loaded():
    @ruda.kernel
    def pages(x, starts, out):
        out.store(tile.load(x, (starts[out.index[0], 0], starts[out.index[0], 1]), out.shape))

    x, starts = whole(40, 80, dtype=ruda.f16, most=100), np.array([[8, 16], [-3, 3], [35, 64], [2**31 - 1, -(2**31)]])
    out = np.ones((64, 64), ruda.f16)
    pages(x, starts.astype(np.int32), ruda.partition(out, (16, 64)))
    assert_equal(out, np.concatenate([window(x, start, (16, 64)) for start in starts.tolist()]))


@pytest.mark.parametrize(
    ("arrangement", "index"), [*zip(ARRANGEMENTS[::2], (ruda.i32, ruda.u8, ruda.i64), strict=True)]
)
def test_gathers(arrangement, index):
    @ruda.kernel
    def gather(table, ids, k, rows, points, lines):
        chosen = tile.load(ids, (rows.origin[0],), (6,))
        rows.store(tile.gather(table[k], (chosen[:, None], tile.arange(20) - 1), fill=-5))
        points.store(tile.gather(table, (chosen % 3, chosen, chosen // 2)))
        lines.store(tile.gather(table[:, 2:5].T, (k, chosen, 0), fill=9))

    table, ids = whole(3, 11, 17, most=100), np.array([0, 10, 11, 3, 3, -1, 2, 1, 100, 7, 5, 4, 2, 8]).astype(index)
    rows, points, lines = (Placed(np.zeros(shape, np.float32)) for shape in [(14, 20), 14, 14])
    outs = ruda.partition(rows.tensor, (6, 20)), ruda.partition(points.tensor, 6), ruda.partition(lines.tensor, 6)
    gather(Placed(table, arrangement).tensor, Placed(ids).tensor, 1, *outs)
    for i, row, point, line in zip(ids.tolist(), rows.numpy(), points.numpy(), lines.numpy(), strict=True):
        assert_equal(row, window(table[1], (i, -1), (1, 20), -5)[0])
        assert (point, line) == (table[i % 3, i, i // 2] if 0 <= i < 11 else 0, table[0, 2 + i, 1] if 0 <= i < 3 else 9)

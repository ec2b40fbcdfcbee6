"""Partitions, the launches of tile programs, and hints."""

import dataclasses
from typing import Any, NamedTuple

import numpy as np
import pytest
from samples.tiles import Placed, assert_equal, whole

import ruda
from ruda import tile
from ruda.driver import compiler


@pytest.fixture
def compiles(monkeypatch):
    """Grows by one for each specialization that is compiled for the device."""
    seen, prove = [], compiler.prove

    def counting_prove(function, specialization, *rest):
        if not any(specialization is other for other in seen):
            seen.append(specialization)
        return prove(function, specialization, *rest)

    monkeypatch.setattr(compiler, "prove", counting_prove)
    return seen


def add_one(x, out):
    out.store(tile.load(x, out.origin, out.shape) + 1)


def test_a_piece_knows_its_place():
    @ruda.kernel
    def describe(out):
        assert out.shape == (2, 1, 5) and out.dtype == ruda.i32
        (i, j, k), (a, b, c) = out.index, out.origin
        out.store(tile.full(out.shape, ((i * 10 + j) * 10 + k) * 1000 + (a * 10 + b) * 20 + c, ruda.i32))

    out = Placed(np.zeros((5, 2, 12), np.int32))
    describe(ruda.partition(out.tensor, (2, 1, 5)))
    a, j, c = np.indices((5, 2, 12))
    assert_equal(out.numpy(), ((a // 2 * 10 + j) * 10 + c // 5) * 1000 + (a // 2 * 20 + j) * 20 + c // 5 * 5)


def test_new_shapes_compile_nothing(compiles):
    @ruda.kernel
    def with_sums(x, out, sums):
        values = tile.load(x, out.origin, out.shape)
        out.store(values + 1)
        sums.store(values.sum(axis=1)[:, None])

    for m, n in [(9, 40), (9, 40), (4, 16), (3, 50), (21, 2), (8, 32), (9, 40)]:
        x = whole(m, n)
        out, sums = Placed(np.zeros_like(x)), Placed(np.zeros((m, ruda.cdiv(n, 16)), np.float32))
        with_sums(Placed(x).tensor, ruda.partition(out.tensor, (4, 16)), ruda.partition(sums.tensor, (4, 1)))
        assert_equal(out.numpy(), x + 1)
        assert_equal(sums.numpy(), np.add.reduceat(x, range(0, n, 16), axis=1))
    assert len(compiles) == 1


def test_grids_match_once_axes_of_one_piece_are_dropped(compiles):
    @ruda.kernel
    def column_sums(x, sums):
        sums.store(x.load().sum(axis=0))

    for m, n in [(3, 4), (8, 30), (5, 13), (5, 13), (5, 13)]:
        x, sums = whole(m, n), Placed(np.zeros(n, np.float32))
        column_sums(ruda.partition(Placed(x).tensor, (8, 4)), ruda.partition(sums.tensor, 4))
        assert_equal(sums.numpy(), x.sum(axis=0))
    assert len(compiles) == 1
    # The warm path must see these too.
    for shape, n in [((9, 13), 13), ((5, 13), 17)]:
        with pytest.raises(ruda.LaunchError, match="different grids"):
            column_sums(
                ruda.partition(Placed(whole(*shape)).tensor, (8, 4)), ruda.partition(Placed(whole(n)).tensor, 4)
            )


def test_a_whole_axis_has_a_run_time_length():
    @ruda.kernel
    def center(rows, totals):
        total = tile.zeros((3, 1), ruda.f32)
        for at in range(0, rows.shape[1], 16):
            total += tile.load(rows, (0, at), (3, 16)).sum(axis=1, keepdims=True)
        for at in range(0, rows.shape[1], 16):
            tile.store(rows, (0, at), tile.load(rows, (0, at), (3, 16)) - total)
        totals.store(total[:, 0])

    for n in (50, 16, 5, 0):
        x = whole(11, n)
        rows, totals = Placed(x), Placed(np.ones(11, np.float32))
        center(ruda.partition(rows.tensor, (3, None)), ruda.partition(totals.tensor, 3))
        assert_equal(rows.numpy(), x - x.sum(axis=1, keepdims=True))
        assert_equal(totals.numpy(), x.sum(axis=1))


def test_a_partition_with_only_whole_axes_is_one_program():
    @ruda.kernel
    def once(out, count):
        tile.store(out, (1, 1), tile.full((2, 2), 7, ruda.i32))
        count[0] += 1

    out, count = np.zeros((4, 2), np.int32), np.zeros(1, np.int32)
    once(ruda.partition(out, (None, None)), count)
    assert out.tolist() == [[0, 0], [0, 7], [0, 7], [0, 0]] and count.tolist() == [1]


class Halves(NamedTuple):
    low: Any
    high: Any


@dataclasses.dataclass(frozen=True)
class Outputs:
    halves: Halves
    scale: int


def test_partitions_go_by_keyword_and_inside_records():
    @ruda.kernel
    def split(x: ruda.ReadOnly[ruda.i32, 1], *, outputs, offset=1):
        values = x.load() * outputs.scale + offset
        outputs.halves.low.store(values & 15)
        outputs.halves.high.store((values >> 4)[:, None])

    for n in (45, 45, 45, 77):
        x, low, high = np.arange(n, dtype=np.int32), np.zeros(n, np.int32), np.zeros((n, 4), np.int32)
        halves = Halves(ruda.partition(low, [np.int64(10)]), ruda.partition(high, (10, 4)))
        split(outputs=Outputs(halves, 3), x=ruda.partition(x, 10))
        assert_equal(low, (3 * x + 1) & 15)
        assert_equal(high, np.tile((3 * x[:, None] + 1) >> 4, 4))


def test_no_pieces_run_nothing(compiles):
    kernel = ruda.kernel(add_one)
    kernel(whole(0, 4), ruda.partition(whole(0, 4), (4, 4)))
    kernel[0, None](whole(4), whole(4))
    kernel[(3, 0), None](whole(4), whole(4))
    assert not compiles


def test_more_pieces_than_a_device_has_processors(device):
    x = whole(700 if device.startswith("cuda") else 23, 70)
    out = np.zeros_like(x)
    ruda.kernel(add_one)(x, ruda.partition(out, (2, 32)))
    assert_equal(out, x + 1)


def test_a_program_for_each_block_of_a_plain_grid():
    @ruda.kernel
    def number(out, sizes):
        block, grid = ruda.block_idx, ruda.grid_dim
        tile.store(out, (block.z, block.y, 6 * block.x), (100 * block.z + 10 * block.y + tile.arange(6))[None, None])
        sizes[block.z, block.y, block.x] = 100 * grid.z + 10 * grid.y + grid.x

    out, sizes = np.zeros((2, 3, 21), np.int32), np.zeros((2, 3, 4), np.int32)
    number[(4, 3, 2), None](out, sizes)
    z, y, x = np.indices(out.shape)
    assert_equal(out, 100 * z + 10 * y + x % 6)
    assert (sizes == 234).all()


def test_programs_of_a_plain_grid_can_stride_over_the_work():
    @ruda.kernel
    def double(x, out):
        for at in range(ruda.block_idx.x * 48, len(x), ruda.grid_dim.x * 48):
            tile.store(out, (at,), 2 * tile.load(x, (at,), (48,)))

    for count in (3, 1, 20):
        x, out = whole(500), whole(500, seed=1)
        double[count, None](x, out)
        assert_equal(out, 2 * x)


def test_a_tensor_may_be_its_own_output():
    kernel, x = ruda.kernel(add_one), whole(9, 20)
    want = x + 1
    kernel(x, ruda.partition(x, (4, 8)))
    assert_equal(x, want)
    with pytest.raises(ruda.AliasError):
        kernel(x[1:], ruda.partition(x[:-1], (4, 8)))
    x.flags.writeable = False
    with pytest.raises(ruda.LaunchError, match="read-only"):
        kernel(x, ruda.partition(x, (4, 8)))


def test_a_stencil_in_place_is_a_race():
    @ruda.kernel
    def shift(x, out):
        out.store(tile.load(x, (out.origin[0] + 1,), out.shape))

    x = whole(40)
    with pytest.raises(ruda.RaceError):
        shift(x, ruda.partition(x, 16))


def test_the_contract_of_a_tile_program():
    @ruda.kernel
    def copy(x, out, least):
        assert len(x) >= least, "too short"
        out.store(tile.load(x, out.origin, out.shape))

    with pytest.raises(ruda.LaunchError, match="too short"):
        copy(whole(8), ruda.partition(whole(8), 4), 9)


def test_sizes_that_do_not_fit_32_bits():
    @ruda.kernel
    def far(x, out, start):
        places = start + out.origin[0] + tile.arange(8)
        out.store(places + tile.load(x, (start,), (8,), fill=5) + tile.gather(x, (places,), fill=7))

    for start in (1 << 32, -(1 << 32), (1 << 31) - 3):
        out = np.zeros(20, np.int64)
        far(whole(20, dtype=np.int64), ruda.partition(out, 8), start)
        assert_equal(out, start + np.arange(20) + 12)


@pytest.mark.parametrize("warps", [1, 3, 32])
def test_hints_change_nothing(warps):
    @ruda.kernel
    def spread(x, out):
        values = tile.load(x, out.origin, out.shape)
        out.store(values.cumsum(axis=1) - values.max(axis=0) + values.sum())

    x, out = whole(20, 50), np.zeros((20, 50), np.float32)
    spread.tuned(warps=warps, stages=16)(x, ruda.partition(out, (10, 50)))
    assert_equal(out, np.concatenate([a.cumsum(axis=1) - a.max(axis=0) + a.sum() for a in (x[:10], x[10:])]))


def test_every_launch_takes_hints_and_tuning_again_compiles_nothing(compiles):
    @ruda.kernel
    def fill(out, threads: ruda.Const):
        out[ruda.ABSOLUTE_POS if threads else ruda.block_idx.x] += 1

    out = np.zeros(64, np.int32)
    for _ in range(3):
        fill.tuned(warps=2, stages=3).over(64)(out, True)
        fill.tuned(stages=3).tuned(warps=2)[2, 32](out, True)
        fill.tuned(warps=2).tuned(stages=3)[4, None](out, False)
    assert out.tolist() == [9] * 4 + [6] * 60 and len(compiles) == 3

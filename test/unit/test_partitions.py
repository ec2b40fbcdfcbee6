"""What the launches of tile programs accept, the grids that they find, and what `.compile` says of them."""

import json
import pickle
import warnings
from typing import Literal

import numpy as np
import pytest

import ruda
from ruda import tile
from ruda.core.specialization import NARROW_LIMIT
from ruda.driver.arguments import pieces
from ruda.driver.kernel import Kernel


@pytest.fixture(autouse=True)
def on_sim(monkeypatch):
    monkeypatch.setenv("RUDA_DEVICE", "sim")


def zeros(*shape):
    return np.zeros(shape, np.float32)


def endless(*shape):
    """A tensor of any size in no memory."""
    return np.broadcast_to(np.float32(0), shape)


@ruda.kernel
def anything(*arguments):
    pass


@ruda.kernel
def copy(x, out):
    out.store(tile.load(x, out.origin, out.shape))


def grid_of(*partitions):
    call = anything._binder.read((tuple(ruda.partition(endless(*shape), piece) for shape, piece in partitions),))
    _, extents, narrow = pieces.grid_of(call, "anything", anything._binder.names, None)
    return extents, call.axes, narrow


@pytest.fixture
def long_ways(monkeypatch):
    """Grows by one for each launch that no shortcut serves."""
    seen, launch = [], Kernel._launch
    monkeypatch.setattr(Kernel, "_launch", lambda *given: (seen.append(None), launch(*given)))
    return seen


@pytest.mark.parametrize(
    "shape", [(4,), 4, (4, 4, 4), (), (0, 4), (-1, 4), (4.0, 4), (True, 4), ("4", 4), ([4], 4), {4}, (1 << 61, 4)]
)
def test_a_bad_shape_of_pieces(shape):
    for known in [(4, 4), (1, 4)]:
        ruda.partition(zeros(8, 8), known)
    with pytest.raises(ruda.LaunchError, match=r"(?s)pieces .*test_partitions.py.*None for a whole axis"):
        ruda.partition(zeros(8, 8), shape)


@pytest.mark.parametrize("thing", [[1.0], 3, None, (zeros(4),), np.float32(1), ruda.partition(zeros(4), 2)])
def test_only_a_tensor_can_be_partitioned(thing):
    with pytest.raises(ruda.LaunchError, match="not a tensor"):
        ruda.partition(thing, 1)


def test_any_kind_of_tensor_can_be_partitioned():
    class OnlyDLPack:
        def __init__(self, array):
            self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__

    for wrap in (OnlyDLPack, pytest.importorskip("torch").from_numpy):
        out = zeros(5)
        copy(np.ones(5, np.float32), ruda.partition(wrap(out), 2))
        assert out.all()


def test_a_tensor_is_read_when_it_is_launched():
    out = zeros(6)
    partition = ruda.partition(out, 2)
    out.resize((2, 3), refcheck=False)
    with pytest.raises(ruda.LaunchError, match="`out` has rank 2"):
        copy(zeros(6), partition)


@pytest.mark.parametrize("launch", [copy.over(4), copy[1, 32], copy[2, None]], ids=repr)
def test_a_partition_in_a_launch_with_a_geometry(launch):
    with pytest.raises(ruda.LaunchError, match=r"(?s)`out` is partitioned.*copy\(\.\.\.\)"):
        launch(zeros(4), ruda.partition(zeros(4), 2))


def test_a_call_with_no_partition():
    with pytest.raises(ruda.LaunchError, match=r"ruda\.partition"):
        copy(zeros(4), zeros(4))
    with pytest.raises(ruda.LaunchError, match=r"ruda\.partition"):
        copy.compile(zeros(4), zeros(4), target="cpu")


def test_annotations_speak_of_the_partitioned_tensor():
    @ruda.kernel
    def typed(out: ruda.Tensor[ruda.f32, 1], frozen: ruda.Const = None):
        out.store(1)

    @ruda.kernel
    def reading(x: ruda.ReadOnly):
        x.store(1)

    with pytest.raises(ruda.LaunchError, match="a tensor of f64"):
        typed(ruda.partition(np.zeros(4), 2))
    with pytest.raises(ruda.LaunchError, match="`frozen` is a compile-time value"):
        typed(ruda.partition(zeros(4), 2), ruda.partition(zeros(4), 2))
    with pytest.raises(ruda.CompileError, match="ReadOnly"):
        reading(ruda.partition(zeros(4), 2))


def test_a_piece_must_be_partitioned():
    @ruda.kernel
    def fill(out: ruda.Piece[ruda.f32, Literal[1]], rest: ruda.Piece | None = None):
        out.store(isinstance(out, ruda.Piece) and not isinstance(out.view, ruda.Piece | int))

    for _ in range(3):
        fill(ruda.partition(out := np.zeros(4, np.float32), 2))
    assert (out == 1).all()
    with pytest.raises(ruda.LaunchError, match=r"(?s)`out` is a whole tensor.*ruda\.partition"):
        fill(out)
    with pytest.raises(ruda.LaunchError, match="asks for a partitioned tensor of f32 with rank 1"):
        fill(ruda.partition(out[None], (1, 2)))
    with pytest.raises(ruda.CompileError, match="cannot take"):
        ruda.Piece[ruda.f32, Literal[1, 2]]


@pytest.mark.parametrize(
    ("partitions", "extents", "axes"),
    [
        ([((9, 8), (4, 8))], (3, 1), [(0, 1)]),
        ([((9, 8), (4, None))], (3,), [(0, None)]),
        ([((9, 0), (None, None))], (1,), [(None, None)]),
        ([((9, 8), (4, 8)), ((3, 1), (1, 1))], (3, 1), [(0, 1), (0, 1)]),
        ([((9, 8), (4, 8)), ((9,), 4)], (3,), [(0, None), (0,)]),
        ([((9,), 4), ((8, 9, 2), (8, 4, 2))], (3,), [(0,), (None, 0, None)]),
        ([((8, 4), (8, 4)), ((4,), 4)], (1,), [(None, 0), (0,)]),
        ([((4, 1, 6), (2, 1, 2)), ((2, 3, 1), (1, 1, 1))], (2, 3), [(0, None, 1), (0, 1, None)]),
        ([((0, 8), (4, 8)), ((0,), 4)], (0,), [(0, None), (0,)]),
    ],
)
def test_axes_are_paired(partitions, extents, axes):
    assert grid_of(*partitions) == (extents, tuple(axes), True)


@pytest.mark.parametrize("other", [((3, 2), (1, 1)), ((6,), 1), ((1,), 1), ((0, 3), (1, 1))])
def test_grids_that_differ(other):
    with pytest.raises(ruda.LaunchError, match=r"`arguments\[0\]` has \(2, 3\), `arguments\[1\]` has"):
        grid_of(((4, 9), (2, 3)), other)


@pytest.mark.parametrize(
    ("shape", "piece", "narrow"),
    [
        ((NARROW_LIMIT,), 1 << 10, True),
        ((NARROW_LIMIT,), 3000, False),
        ((5,), NARROW_LIMIT + 1, False),
        ((1 << 10, 1 << 10), (1, 1), True),
        ((1 << 10, 1 + (1 << 10)), (1, 1), False),
    ],
)
def test_a_narrow_launch_bounds_its_programs_and_the_ends_of_its_pieces(shape, piece, narrow):
    assert grid_of((shape, piece))[2] is narrow


def test_a_shortcut_serves_new_shapes_but_no_other_pieces_or_forms(long_ways):
    kernel = ruda.kernel(copy)
    for n in (8, 8, 4, 40, 12):
        kernel(np.ones(n, np.float32), ruda.partition(out := zeros(n), 4))
        assert out.all()
    assert len(long_ways) == 2
    kernel(np.ones(9, np.float32), ruda.partition(out := zeros(9), 3))
    kernel(zeros(0), ruda.partition(zeros(0), 4))
    assert out.all() and len(long_ways) == 4
    with pytest.raises(ruda.LaunchError, match="is partitioned"):
        kernel[2, None](zeros(8), ruda.partition(zeros(8), 4))
    with pytest.raises(ruda.LaunchError, match="does not say"):
        kernel(zeros(8), zeros(8))


def test_a_shortcut_knows_when_a_launch_is_not_narrow(long_ways):
    @ruda.kernel
    def idle(x):
        pass

    piece = NARROW_LIMIT // 2 + 1
    for n in (8, 8, piece, piece + 1):
        idle(ruda.partition(endless(n), piece))
    assert len(long_ways) == 3
    assert [forms[0].specialization.narrow for forms in idle._compiled.values()] == [True, False]


def test_the_warning_names_pieces_that_keep_changing():
    kernel = ruda.kernel(copy)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for length in range(1, 10):
            kernel(zeros(8), ruda.partition(zeros(8), length))
    (warning,) = caught
    assert "the pieces of `out`" in str(warning.message) and warning.filename == __file__


@pytest.mark.parametrize("value", [0, -1, 33, 2.0, True, "2", [2]])
@pytest.mark.parametrize("hint", ["warps", "stages"])
def test_a_bad_hint(hint, value):
    copy.tuned(**{hint: 1}), copy.tuned(**{hint: 2})
    with pytest.raises(ruda.ConfigError, match=f"{hint}="):
        copy.tuned(**{hint: value})


def test_equal_hints_give_one_kernel():
    tuned = copy.tuned(warps=8, stages=3)
    assert tuned is copy.tuned(stages=np.int32(3)).tuned(warps=8) is tuned.tuned(warps=8) is not copy
    assert pickle.loads(pickle.dumps(tuned)) is tuned and copy.tuned() is copy
    out = tuned.compile(zeros(8), ruda.partition(zeros(8), 4), target="cpu")
    assert "warps(8) stages(3)" in out.stages["kir"]


def test_the_signature_says_how_to_count_pieces():
    out = copy.compile(zeros(2, 9), out=ruda.partition(zeros(2, 9), (1, 4)), target="cpu")
    partitions = [{"name": "out", "shape": [1, 4], "axes": [0, 1]}]
    assert json.loads(json.dumps(out.signature))["launch"] == {"form": "pieces", "rank": 2, "partitions": partitions}
    assert [binding["written"] for binding in out.signature["bindings"]] == [False, True]
    assert anything[(2, 3), None].compile(target="cpu").signature["launch"] == {"form": "programs", "rank": 2}
    assert copy.compile(zeros(0), ruda.partition(zeros(0), 4), target="cpu").code


def test_remarks_and_checks_are_merged_by_line():
    @ruda.kernel
    def scatter(x, at, out):
        t, stage = ruda.thread_idx.x, ruda.shared((32, 32), ruda.f32)
        value = x[at[t]]
        stage[t, 0] = value
        ruda.barrier()
        out[t] = stage[0, at[t]]

    remarks = scatter[1, 32].compile(zeros(9), np.zeros(32, np.int32), zeros(32), target="cuda").remarks
    lines = [int(remark.split(":")[1]) for remark in remarks]
    assert lines == sorted(lines) and ["bounds check" in remark for remark in remarks] == [True, False, True]
    assert "bank conflict" in remarks[1] and remarks[1].endswith("stage[t, 0] = value")

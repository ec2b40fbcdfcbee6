"""A planned function repeats its work without running. Each case changes one thing once it has a plan."""

import collections
import contextlib
import ctypes
import functools
import gc
import itertools
import math
import types
import warnings
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from lib import walks

import ruda
from ruda.driver import plans
from ruda.driver.kernel import Launch
from ruda.driver.tensors.tensor import LentTensor
from ruda.lib import blas, dnn, fft, prim, random

pytestmark = pytest.mark.only("cpu", "cuda")

N, SHIFT = 8, 0
X = np.arange(N, dtype=np.float32)
TENSORS = ruda.Tensor, LentTensor


@ruda.kernel
def combine(a, x, y, out):
    assert x.shape == y.shape == out.shape
    i = ruda.position()
    out[i] = a * x[i] - y[len(y) - 1 - i]


def counted(function, is_trusted):
    """Its `runs` has an entry for each call that no plan made. A trusted one poses as a library's."""

    @functools.wraps(function)
    def counting(*args, **kwargs):
        made.runs.append(None)
        return function(*args, **kwargs)

    counting.__module__ = "ruda.lib.posing" if is_trusted else __name__
    made = ruda.planned(counting)
    made.runs = []
    return made


def warm(function, *args, is_planned=True, **kwargs):
    made = counted(function, is_trusted=any(hasattr(one, "__dlpack__") and type(one) not in TENSORS for one in args))
    for _ in range(4):
        made(*args, **kwargs)
    assert len(made.runs) == 4 - is_planned
    made.runs.clear()
    return made


def into(a, x, y, out):
    combine.over(len(out))(a, x, y, out)
    return out


def halves(pair, a=2.0):
    """It allocates, fills, copies and launches, on views."""
    x, y = pair
    made = x.client.zeros(2 * N + 4, x.dtype)
    made[:N] = x
    combine.over(N)(a, made[:N], y, made[N + 4 :])
    return made[N + 4 :], [made, None, 5]


@pytest.mark.only("cpu", "cuda", "sim", "wgpu", "vulkan")
def test_every_kind_of_step_is_repeated_on_the_new_tensors(client):
    planned = warm(halves, (client.array(X), client.array(X)))
    results = [planned((client.array(X + n), client.array(X * n))) for n in range(3)]
    for n, (part, (whole, *rest)) in enumerate(results):
        assert np.array_equal(part, 2 * (X + n) - n * X[::-1]) and rest == [None, 5]
        assert np.array_equal(whole, [*X + n, 0, 0, 0, 0, *part.numpy()])
    assert not planned.runs


@pytest.fixture(params=["ruda", "numpy", "torch", "lent"])
def make(request, client, place):
    if request.param == "numpy" and place != "cpu":
        pytest.skip("host arrays are copied to a GPU, which no plan does")
    if request.param in ("ruda", "numpy"):
        return client.array if request.param == "ruda" else np.array
    torch = request.getfixturevalue("torch")
    lend = ruda.asarray if request.param == "lent" else lambda tensor: tensor
    return lambda array: lend(torch.tensor(array, device=place))


def read(array):
    return ruda.asarray(array).numpy()


def test_layouts_alignment_and_numbers_pick_the_plan(make):
    whole, out = make(np.arange(4 * N, dtype=np.float32)), make(0 * X)
    planned = warm(into, 0.0, whole[:N], y := make(0 * X), out)
    for a, x in (-0.0, whole[:N]), (3.0, whole[:N]), (0.0, whole[1 : N + 1]), (0.0, whole[: 2 * N : 2]):
        assert planned(a, x, y, out) is out and planned.runs.pop() is None
        assert read(out).tobytes() == (np.float32(a) * read(x)).tobytes()
    planned(0.0, whole[4 : N + 4], y, out)
    with pytest.raises(ruda.LaunchError, match="contract"):
        planned(0.0, whole[: N + 4], y, out)
    assert len(planned.runs) == 1


def test_arguments_must_share_memory_as_they_did(make):
    x, y, out, whole = make(X), make(X**2), make(X), make(np.zeros(3 * N, np.float32))
    planned = warm(into, 2.0, x, x, out)
    assert np.array_equal(read(planned(2.0, x, y, out)), 2 * X - X[::-1] ** 2)
    planned = warm(into, 2.0, whole[:N], y, whole[N : 2 * N])
    with pytest.raises(ruda.AliasError):
        planned(2.0, whole[:N], y, whole[4 : N + 4])
    with pytest.raises(ruda.RaceError):
        planned(2.0, x, y, y)
    planned = warm(into, 1.0, out, y, out)
    assert planned(1.0, x, y, same := x[:N]) is same
    assert np.array_equal(read(x), X - X[::-1] ** 2)


@pytest.mark.only("cpu")
def test_a_read_only_array_is_not_written():
    planned, out = warm(into, 2.0, X, X.copy(), X.copy()), X.copy()
    out.flags.writeable = False
    with pytest.raises(ruda.LaunchError, match="read-only"):
        planned(2.0, X, X.copy(), out)


def test_what_the_host_may_have_read_gets_no_plan(client, make):
    x, y, out, outside = make(X), make(X), make(X), make(X)
    one, graph = make(np.ones(1, np.float32)), client.capture()
    own = client.array(X)
    with graph:
        own[:] = 0

    def on_a_stream(x, y, out):
        with client.stream():
            into(2.0, x, y, out)

    for function, *args in [
        (lambda x, y, out: into(float(read(x)[1]), x, y, out), x, y, out),
        (lambda a, x, y, out: into(float(a[0]), x, y, out), one, x, y, out),
        (lambda a, x, out: into(float(a[0]), x, x, out), one, one, make(np.ones(1, np.float32))),
        (lambda x, out: into(2.0, x, outside, out), x, out),
        (lambda x, y, out: (into(2.0, x, y, out), outside), x, y, out),
        (lambda x, y, out, options: into(options["a"], x, y, out), x, y, out, {"a": 2.0}),
        (lambda x: client.enqueue(lambda stream: None, writes=[x]), own),
        (lambda x: graph.replay(), own),
        (on_a_stream, x, y, out),
    ]:
        warm(function, *args, is_planned=False)


def test_each_time_repeats_a_call_and_checks_what_it_gives(client):
    makers, seen = [lambda x: client.empty(N, ruda.f32)], []

    def doubled(x):
        out = ruda.each_time(lambda x: makers[-1](x), x)
        client.enqueue(lambda stream, *addresses: seen.append(str(addresses)), [x[4:]], [out], addresses=True)
        return into(2.0, x, x, out)

    planned, x = warm(doubled, client.array(X)), client.array(X + 1)
    first, second = planned(x), planned(x)
    assert seen[-2:] == [str((x.address + 16, out.address)) for out in (first, second)] and not planned.runs
    assert np.array_equal(first, 2 * (X + 1) - (X + 1)[::-1]) and first.address != second.address
    for other in lambda x: client.empty(1, ruda.f32), lambda x: x, lambda x: None:
        makers.append(other)
        with pytest.raises(ruda.LaunchError, match="another kind of result"):
            planned(x)


def test_a_users_function_gets_no_plan_on_arrays_whose_reads_and_writes_are_unseen(torch, place):
    @ruda.planned
    def doubled(x):
        return dnn.relu(x).mul_(2)

    for n in range(5):
        assert doubled(torch.full((N,), float(n), device=place)).tolist() == [2 * n] * N


def test_a_function_that_breaks_the_rules_in_a_way_that_shows_just_runs(client):
    x, y, out = (client.array(X) for _ in range(3))
    numbers, places, lengths = itertools.count(), itertools.cycle([0, N, 2 * N]), [N]

    def swapping(pair, out):
        into(2.0, *pair, out)
        pair.reverse()

    def recovering(x, y, out):
        with contextlib.suppress(ZeroDivisionError):
            client.enqueue(lambda *_: 1 / 0, [x], addresses=True)
        into(2.0, x, y, out)

    for function, *args in [
        (lambda x, y, out: into(float(next(numbers)), x, y, out), x, y, out),
        (lambda out: random.uniform(1, N * next(numbers), out=out), out),
        (lambda out: out.__setitem__(..., next(numbers)), out),
        (lambda whole, y, out: into(2.0, whole[next(places) :][:N], y, out), client.zeros(3 * N, ruda.f32), y, out),
        (lambda x, y, out: (into(2.0, x, y, out), next(numbers)), x, y, out),
        (lambda x, y, out: into(ruda.each_time(lambda: np.float32(lengths[0])), x, y, out), x, y, out),
        (lambda x, y, out: (into(2.0, x, y, out), ruda.each_time(np.asarray, x).max() > 0)[0], x, y, out),
        (lambda x, y, out: (into(2.0, x, y, out), ruda.each_time(lambda: x.client.sync())), x, y, out),
        (lambda x, y, out: (into(2.0, x, y, out), ruda.each_time(x.__setitem__, 0, 1)), x, y, out),
        (lambda x, y, out: (into(2.0, x, y, out), ruda.each_time([].append, x.address + 4)), x, y, out),
        (lambda x: client.enqueue(lambda *_: x.address, writes=[x], addresses=True), x),
        (swapping, [x, y], out),
        (recovering, x, y, out),
    ]:
        warm(function, *args, is_planned=False)
    with pytest.raises(ruda.ConfigError, match="def or lambda"):
        ruda.planned(functools.partial(into, 2.0))


def test_what_the_function_names_is_seen_to_change(client, monkeypatch):
    class Defaults:
        scale = 1.0

    options, table, factor = types.SimpleNamespace(scale=1.0), {"scale": 1.0}, 1.0

    def product():
        return factor * options.scale * table["scale"] * Defaults.scale + SHIFT

    def scaled(x, y, out):
        return into(product(), x, y, out)

    arrays = client.array(X), client.array(0 * X), client.array(X)
    planned = warm(scaled, *arrays)
    factor = 2.0
    assert np.array_equal(planned(*arrays), 2 * X)
    for change in (
        lambda: setattr(options, "scale", 3.0),
        lambda: table.update(scale=5.0),
        lambda: setattr(Defaults, "scale", 7.0),
        lambda: monkeypatch.setitem(globals(), "SHIFT", 1),
    ):
        planned = warm(scaled, *arrays)
        change()
        assert np.array_equal(planned(*arrays), product() * X)
    planned, other = warm(scaled, *arrays), ruda.kernel(lambda a, x, y, out: None)
    monkeypatch.setitem(globals(), "combine", other)
    assert planned(*arrays) is arrays[2] and planned.runs


def test_the_launches_of_an_enqueued_function_are_made_once(client):
    total = client.zeros(N, ruda.f32)
    minus_one = client.full(N, -1, ruda.f32)

    def count(*_):
        into(1.0, total, minus_one, total)

    planned = warm(lambda x: client.enqueue(count, writes=[x], addresses=True), x := client.array(X))
    planned(x)
    assert set(total.numpy()) == {5} and not planned.runs


@pytest.mark.only("sim")
def test_the_simulator_learns_what_an_enqueued_function_wrote(client):
    def filled(x):
        made = client.empty(N, ruda.f32)
        client.enqueue(lambda _, source, to: ctypes.memmove(to, source, X.nbytes), [x], [made], addresses=True)
        return into(2.0, made, made, client.empty(N, ruda.f32))

    assert np.array_equal(warm(filled, client.array(X))(client.array(X)), 2 * X - X[::-1])


def test_a_rebound_global_and_a_new_compiler_are_seen(client, monkeypatch):
    @ruda.kernel
    def shift(x):
        x[ruda.position()] = SHIFT

    planned = warm(lambda x: shift.over(N)(x), x := client.array(X))
    plans.forget()
    for _ in range(4):
        planned(x)
    monkeypatch.setitem(globals(), "SHIFT", 5)
    planned(x)
    assert set(x.numpy()) == {5} and len(planned.runs) == 4


def test_a_capture_records_the_work_and_a_stream_orders_it(client):
    x, y, out = client.array(X), client.array(0 * X), client.array(0 * X)
    planned = warm(into, 2.0, client.array(X), y, client.array(X))
    with client.capture() as graph:
        planned(2.0, x, y, out)
    assert not out.numpy().any()
    with client.stream():
        planned(2.0, client.array(X + 1), y, x)
    graph.replay()
    assert np.array_equal(out, 4 * (X + 1)) and len(planned.runs) == 1


def test_threads_share_a_plan(client):
    planned = warm(halves, (client.array(X), client.array(X)))

    def work(n):
        pair = client.array(X + n), client.array(0 * X)
        return all(np.array_equal(planned(pair)[0], 2 * (X + n)) for _ in range(50))

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(work, range(4))) and not planned.runs


def test_plans_are_bounded_and_keep_no_array(make, monkeypatch):
    monkeypatch.setattr(plans, "KEPT_KEYS", 2)
    arrays = [make(X) for _ in range(3)]
    planned = warm(into, 0.0, *arrays)
    for a in [1.0] * 3 + [2.0] * 3 + [2.0, 1.0, 0.0]:
        planned(a, *arrays)
    assert len(planned.runs) == 7
    gc.disable()
    try:
        arrays += [dnn.relu(arrays[0]) for _ in range(4)]
        alive = list(map(weakref.ref, arrays))
        arrays.clear()
        assert not any(one() is not None for one in alive)
    finally:
        gc.enable()


def test_a_call_with_much_scratch_memory_gets_no_plan(client, monkeypatch):
    monkeypatch.setattr("ruda.driver.plans.recording.MOST_BYTES", 64)
    warm(halves, (client.array(X), client.array(X)), is_planned=False)


def test_a_failed_check_is_raised_as_it_was(make):
    table, good, bad = make(np.ones((3, 4), np.float32)), make(np.array([0, 1])), make(np.array([0, 3]))
    for _ in range(4):
        dnn.embedding(good, table)
    with pytest.raises(ruda.BoundsError):
        dnn.embedding(bad, table)
        ruda.sync()
    assert read(dnn.embedding(good, table)).all()


@pytest.mark.filterwarnings("ignore:`torch.jit.script`")
def test_autograd_sees_what_it_did(torch, place):
    x, out = (torch.tensor(X - 3, device=place) for _ in range(2))
    for _ in range(5):
        dnn.relu(x), dnn.relu(x, out=out)
    assert (x._version, out._version) == (0, 5)
    with torch.autograd.forward_ad.dual_level(), pytest.raises(NotImplementedError, match="forward-mode"):
        dnn.relu(torch.autograd.forward_ad.make_dual(x, out))
    with pytest.raises(TypeError, match="lazily"):
        dnn.relu(x, out=torch._neg_view(out))
    x.requires_grad_()
    for _ in range(8):
        assert dnn.relu(x).requires_grad
    with torch.no_grad():
        assert not dnn.relu(x).requires_grad


MATRIX = (8, 16)
CALLS = {
    "matmul": (blas.matmul, MATRIX, (16, 8)),
    "axpy": (lambda x, y: blas.axpy(x, y, a=math.pi), (16,), (16,)),
    "relu-out": (lambda x, out: dnn.relu(x.T, out=out), MATRIX, (16, 8)),
    "sum": (prim.sum, MATRIX),
    "rfft": (fft.rfft, MATRIX),
}


@pytest.mark.parametrize("name", CALLS)
def test_a_library_call_gives_what_it_did_without_a_plan(make, monkeypatch, name):
    function, *shapes = CALLS[name]
    rng, found = np.random.default_rng(0), collections.defaultdict(list)
    cases = [[rng.standard_normal(shape, np.float32) for shape in shapes] for _ in range(3)]
    for turn in range(2):
        for case in cases:
            result = function(*(arrays := list(map(make, case))))
            found[turn] += [(type(one), read(one).shape, read(one).tobytes()) for one in (result, *arrays)]
        monkeypatch.setattr(Launch, "__call__", None)
    assert found[0] == found[1]


@pytest.mark.parametrize("name", walks.CALLS)
def test_a_walk_through_calls_ends_as_it_does_without_plans(client, torch, place, name):
    walks.compare(name, ["ruda", "torch", *["numpy", "lent"] * (place == "cpu")], client, place)


@pytest.mark.only("sim")
def test_a_walk_on_the_simulator_ends_as_it_does_without_plans(client):
    walks.compare("axpy", ["ruda", "numpy"], client)


def test_torch_compile_leaves_launches_and_library_calls_to_ruda(client, torch, place):
    own = client.array(X)

    def mixed(x):
        into(2.0, x + 1, x, out := torch.empty_like(x))
        return dnn.relu(out - 3) + len(own.view(ruda.u8))

    traced = []
    compiled = torch.compile(mixed, backend=lambda graph, _: traced.append(graph.code) or graph)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for n in range(5):
            x = torch.tensor(X * n, device=place)
            assert torch.equal(compiled(x), mixed(x))
        with pytest.raises(ruda.LaunchError, match="contract") as raised:
            torch.compile(lambda x: combine.over(N)(2.0, x, x[1:], x + 1), backend="eager")(x)
    assert "test_plans.py" in str(raised.value) and "_dynamo" not in str(raised.value)
    assert traced and not any("numpy" in code for code in traced)


@pytest.mark.only("cuda")
def test_pytorchs_streams_and_graphs_and_cupy(torch):
    x = torch.tensor(X - 3, device="cuda")
    for _ in range(4):
        dnn.relu(x)
    with torch.cuda.stream(side := torch.cuda.Stream()):
        torch.cuda._sleep(10_000_000)
        found = dnn.relu(x + 1) + 1
    side.synchronize()
    assert torch.equal(found, (x + 1).relu() + 1)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        found = dnn.relu(x)
    x += 2
    graph.replay()
    assert torch.equal(found, x.relu())
    cupy = pytest.importorskip("cupy")
    planned = warm(dnn.relu, cupy.asarray(X))
    assert np.array_equal(planned(cupy.asarray(X - 3)).get(), np.maximum(X - 3, 0)) and not planned.runs

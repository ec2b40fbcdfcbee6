import io
import json
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import ruda


@ruda.kernel
def add(a, x, y):
    y[ruda.position()] += a * x[ruda.position()]


@ruda.kernel
def append(values, count):
    values[count[0]] = 7
    count[0] += 1


@ruda.kernel
def fill(out, mode: ruda.Const):
    out[0 if mode == "races" else ruda.position()] = {} if mode == "invalid" else ruda.position()


def make(calls):
    """Time is what tuning is about, so the slow candidates are slow beyond any noise."""

    @ruda.autotune(pause=[0.3, 0], parts=[1, 2])
    def accumulate(x, y, *, pause, parts):
        calls.append((pause, parts))
        time.sleep(pause if calls.count((pause, parts)) > 2 and len(x) == 8 else 0)
        for _ in range(parts):
            add.over(len(x))(1 / parts, x, y)
        return pause

    return accumulate


@pytest.mark.parametrize("kind", ["numpy", "ruda"])
def test_trials_leave_no_trace(kind):
    array = ruda.ComputeClient().array if kind == "ruda" else np.array
    x, y, outer, log = (array(np.full(size, 1, np.float32)) for size in (4, 8, 4, 2))
    count = array([1])

    @ruda.autotune(parts=[1, 2, 4])
    def work(x, more, *, parts):
        for _ in range(parts):
            add.over(4)(1 / parts, x, more["y"][::2])
        add.over(4)(1.0, x, outer)
        append.over(1)(*more["log"])
        x[1:] = x[:-1]
        x[0] = 9

    work(x, {"y": y, "log": (log, count)})
    found = [np.asarray(one).tolist() for one in (x, y, outer, log, count)]
    assert found == [[9, 1, 1, 1], [2, 1] * 4, [2] * 4, [1, 7], [2]]


@pytest.mark.parametrize("kind", ["numpy", "ruda"])
def test_what_a_first_call_sets_up_stays(kind):
    zeros, tables = ruda.ComputeClient().zeros if kind == "ruda" else np.zeros, []

    @ruda.autotune(n=[1, 2])
    def work(y, *, n):
        if not tables:
            tables.append(zeros(4))
            fill.over(4)(tables[0], "right")
        add.over(4)(1.0, tables[0], y)

    work(y := zeros(4))
    assert np.asarray(y).tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize("is_nested", [False, True])
@pytest.mark.parametrize("kind", ["made", "cleared"])
def test_state_that_a_first_call_sets_up_and_changes_is_changed_once(kind, is_nested):
    client, ready = ruda.ComputeClient(), []
    x, y, state = client.full(4, 1.0), client.zeros(4), [client.zeros(4)]

    @ruda.autotune(n=[1, 2])
    def step(x, y, *, n):
        if not ready:
            ready.append(True)
            if kind == "made":
                state[0] = client.empty(4)
            state[0][:] = 100
        add.over(4)(1.0, x, state[0])
        add.over(4)(1.0, state[0], y)
        return client.array(y)

    call = ruda.autotune(m=[1, 2])(lambda x, y, m: step(x, y)) if is_nested else step
    for total, now in (101, 101), (203, 102):
        assert [float(one[0]) for one in (call(x, y), y, state[0])] == [total, total, now]


def test_arguments_that_are_written_unseen_are_put_back():
    @ruda.autotune(n=[1, 2])
    def work(x, y, many, *, n):
        with ThreadPoolExecutor(1) as pool:
            pool.submit(add.over(4), 1.0, x, y).result()
        for one in many:
            one += 1

    client, many = ruda.ComputeClient(), [np.zeros(1) for _ in range(100)]
    work(client.full(4, 1.0), y := client.zeros(4), many)
    assert y.numpy().tolist() == [1] * 4 and np.ravel(many).tolist() == [1] * 100


@pytest.mark.filterwarnings("ignore:The given NumPy array is not writable")
def test_an_input_on_read_only_memory_is_left_alone(tmp_path):
    torch = pytest.importorskip("torch")
    np.save(tmp_path / "x.npy", np.ones(4))
    x, y = torch.from_numpy(np.load(tmp_path / "x.npy", mmap_mode="r")), np.zeros(4)
    ruda.autotune(n=[1, 2])(lambda x, y, n: add.over(4)(1.0, x, y))(x, y)
    assert y.tolist() == [1] * 4


def test_the_fastest_wins_once_for_each_dtype_and_size_class():
    accumulate = make(calls := [])

    def count(n, dtype=np.float32, **fixed):
        calls.clear()
        accumulate(np.ones(n, dtype), np.ones(n, dtype), **fixed)
        return len(set(calls)), len(calls) > 1

    assert accumulate(np.ones(8, np.float32), np.ones(8, np.float32)) == 0
    assert [count(7), count(9), count(16), count(7, np.float64)] == [(1, False), (4, True), (1, False), (4, True)]
    assert count(7, parts=3) == (2, True) and count(7, parts=3, pause=0) == (1, False)


def test_candidates_that_do_not_compile_are_dropped():
    def work(out, *, mode):
        add.over(4)(1.0, out, out)
        fill.over(4)(out, mode)
        return mode

    out = np.ones(4)
    assert ruda.autotune(mode=["invalid", "races", "right"])(work)(out) == "right"
    with pytest.raises(ruda.RaceError) as refusal:
        ruda.autotune(mode=["races", "invalid"])(work)(out)
    assert "None of the 2 candidates" in refusal.value.__notes__[0] and out.tolist() == [0, 1, 2, 3]


def test_a_failure_in_a_trial_is_raised_with_everything_put_back():
    @ruda.autotune(n=[4, 5])
    def work(x, y, *, n):
        add.over(n)(1.0, x, y)

    x, y = (ruda.ComputeClient().full(4, 1.0) for _ in range(2))
    with pytest.raises(ruda.BoundsError):
        work(x, y)
    assert y.numpy().tolist() == [1] * 4


def test_a_tuned_function_can_be_captured_and_nested():
    client, inner = ruda.ComputeClient(), make([])
    outer = ruda.autotune(n=[1, 2])(lambda x, y, n: inner(x, y))
    x, y = client.full(4, 1.0), client.zeros(4)
    outer(x, y)
    with client.capture() as graph:
        outer(x, y)
    graph.replay()
    assert y.numpy().tolist() == [2] * 4


def test_results_are_kept_on_disk_and_a_damaged_one_is_tuned_again(monkeypatch, tmp_path):
    def calls_in_a_fresh_function():
        make(calls := [])(np.ones(4), np.ones(4))
        return calls

    monkeypatch.setenv("RUDA_CACHE_DIR", str(tmp_path))
    assert len(calls_in_a_fresh_function()) > 1
    (file,) = tmp_path.glob("tuning/*")
    result = json.loads(file.read_text())
    assert result["format"] == 1 and result["candidates"][1] == "pause=0.3, parts=2"
    file.write_text(json.dumps(result | {"best": 1}))
    assert calls_in_a_fresh_function() == [(0.3, 2)]
    for damaged in "", "[]", "[" * 5000, json.dumps(result | {"best": 4}):
        file.write_text(damaged)
        assert len(calls_in_a_fresh_function()) > 1


@pytest.mark.parametrize("is_terminal", [False, True])
def test_progress_shows_on_a_terminal_alone(monkeypatch, is_terminal):
    monkeypatch.setattr(sys, "stderr", screen := io.StringIO())
    screen.isatty = lambda: is_terminal
    make([])(np.ones(4), np.ones(4))
    shown = screen.getvalue()
    assert "tuning accumulate: compiling 4 of 4" in shown and shown.endswith("\r\x1b[K") if is_terminal else not shown


@pytest.mark.parametrize(
    "decorate",
    [
        lambda: ruda.autotune(lambda n: None),
        lambda: ruda.autotune(),
        lambda: ruda.autotune(n=[]),
        lambda: ruda.autotune(n=4),
        lambda: ruda.autotune(n="ab"),
        lambda: ruda.autotune(m=[1])(lambda n: None),
        lambda: ruda.autotune(a=[1])(add),
    ],
)
def test_a_wrong_use_is_a_clear_error(decorate):
    with pytest.raises(ruda.ConfigError, match="autotune"):
        decorate()

"""From a call to the device: arguments, variants, guards and aliasing."""

import dataclasses
import os
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided, sliding_window_view

import ruda
from ruda.driver import compiler, variants


@ruda.kernel
def add(x, y, out):
    assert x.shape == y.shape == out.shape, "one shape for all"
    i = ruda.position()
    out[i] = x[i] + y[i]


@ruda.kernel
def store(out, value):
    out[ruda.position()] = value


def ramp(*shape, dtype=np.float32):
    return np.arange(np.prod(shape, dtype=int)).astype(dtype).reshape(shape)


@pytest.fixture
def compiles(device, monkeypatch):
    """How often each half of the compiler has run."""
    counts = {"prove": 0, "lower": 0}

    def counting(name, real):
        def run(*args):
            counts[name] += 1
            return real(*args)

        return run

    for name in counts:
        monkeypatch.setattr(compiler, name, counting(name, getattr(compiler, name)))
    return counts


def test_keywords_defaults_and_variadic_arguments():
    @ruda.kernel
    def total(out, /, self=1, *terms, scale=10):
        out[ruda.position()] = scale * (self + sum(terms))

    out = np.zeros(1, np.int32)
    for args, kwargs, expected in ((), {}, 10), ((), {"self": 2, "scale": 3}, 6), ((1, 2, 3), {}, 60):
        total.over(1)(out, *args, **kwargs)
        assert out[0] == expected


@pytest.mark.parametrize(
    "value",
    [
        *[True, -(2**63), 2**63 - 1, 0.1, -np.inf, 1.5 - 2j, np.int8(-3), np.uint16(65535), np.int64(2**40)],
        *[np.uint64(2**64 - 1), np.float16(0.1), np.float32(1e-40), np.complex64(0.1j), ruda.bf16(3.3)],
        ruda.f8e4m3(-0.3),
    ],
    ids=repr,
)
def test_a_number_arrives_unchanged(value):
    out = np.zeros(2, np.asarray(value).dtype)
    store.over(2)(out, value)
    assert out.tobytes() == np.full(2, value).tobytes()


def test_records_of_tensors_and_numbers():
    class Term(NamedTuple):
        values: np.ndarray
        weight: float

    @dataclasses.dataclass(frozen=True)
    class Blend:
        terms: tuple
        out: np.ndarray

    @ruda.kernel
    def blend(job):
        job.out[ruda.position()] = sum(term.weight * term.values[ruda.position()] for term in job.terms)

    job = Blend((Term(ramp(4), 2.0), Term(ramp(4) + 1, 10.0)), ramp(4))
    blend.over(4)(job)
    np.testing.assert_array_equal(job.out, 12 * ramp(4) + 10)


def misaligned(values):
    moved = np.zeros(values.nbytes + 1, np.uint8)[1:].view(values.dtype).reshape(values.shape)
    moved[...] = values
    return moved


def in_packed_struct(values):
    records = np.zeros(values.shape, [("pad", np.uint8), ("value", values.dtype)])
    records["value"] = values
    return records["value"]


LAYOUTS = {
    "transposed": lambda: ramp(7, 5).T,
    "reversed": lambda: ramp(5, 7)[::-1, ::-1],
    "stepped": lambda: ramp(10, 21)[1::2, ::3],
    "offset": lambda: ramp(6, 8)[1:, 1:],
    "misaligned": lambda: misaligned(ramp(5, 7)),
    "odd strides": lambda: in_packed_struct(ramp(5, 7)),
}


@pytest.mark.parametrize("make", LAYOUTS.values(), ids=LAYOUTS)
def test_any_layout_is_read_and_written_in_place(make):
    x, out, expected = make(), make(), make()
    expected[...] = 2 * x + 1
    add.over(x.shape)(x, x + 1, out)
    np.testing.assert_array_equal(out, expected)
    assert out.base.tobytes() == expected.base.tobytes()


def test_inputs_may_repeat_their_elements():
    rows, windows, out = np.broadcast_to(ramp(7), (5, 7)), sliding_window_view(ramp(11), 7), ramp(5, 7)
    add.over((5, 7))(rows, windows, out)
    np.testing.assert_array_equal(out, rows + windows)


def test_tensors_of_rank_zero():
    out = np.zeros((), np.float32)
    add.over(())(np.array(2, np.float32), np.array(3, np.float32), out)
    assert out == 5


def test_elements_that_a_kernel_skips_keep_their_values():
    out = ramp(10)
    store.over(4)(out, -1.0)
    assert out.tolist() == [-1] * 4 + [4, 5, 6, 7, 8, 9]


def test_a_launch_of_nothing_does_nothing(compiles):
    out = ramp(4)
    for launch in store.over(0), store.over((3, 0)), store[0, 32], store[(2, 0), 32]:
        launch(out, -1.0)
    assert out.tolist() == [0, 1, 2, 3] and compiles["prove"] == 0


def test_new_values_and_shapes_do_not_recompile(compiles):
    fresh = ruda.kernel(store.__wrapped__)
    for n in 1, 2, 7, 64, 1000, 100_003:
        out = ramp(n)
        fresh.over(n)(out, n / 4)
        assert (out == n / 4).all()
    assert compiles == {"prove": 1, "lower": 1}


def test_compile_time_values_compare_by_what_they_hold(compiles):
    @ruda.kernel
    def call(out, f, n: ruda.Const):
        out[ruda.position()] = f(n)

    def times(k):
        return lambda v: v * k

    out = ramp(1)
    for k, n, compiled in (2, 1, 1), (2, 1, 1), (3, 1, 2), (2, 1.0, 3), (2, True, 4), (3, 1, 4):
        call.over(1)(out, times(k), n)
        assert out[0] == k and compiles["prove"] == compiled


def test_a_fresh_closure_is_not_held_to_an_earlier_ones_variables(compiles):
    @ruda.kernel
    def call(out, f):
        out[ruda.position()] = f()

    def sweep():
        out = ramp(1)
        for k in 1, 2:
            call.over(1)(out, lambda: k)  # noqa: B023
            assert out[0] == k

    sweep()
    sweep()
    assert compiles["prove"] == 2


def test_a_helper_rebound_to_an_equal_closure_is_still_watched(compiles):
    def counter(n):
        def advance():
            nonlocal n
            n += 1

        return lambda: n, advance

    @ruda.kernel
    def both(out, f):
        out[ruda.position()] = 10 * current() + f()

    def launch(f):
        for _ in range(3):
            both.over(1)(out := ramp(1), f)
        return out[0]

    current, advance = counter(1)
    assert launch(current) == 11
    advance()
    assert launch(counter(1)[0]) == 21
    current, advance = counter(2)
    assert launch(counter(1)[0]) == 21 and compiles["prove"] == 2
    advance()
    assert launch(counter(1)[0]) == 31


LEVEL = 0


def test_a_changed_global_recompiles_and_the_eighth_time_warns(compiles, monkeypatch):
    @ruda.kernel
    def level(out):
        out[ruda.position()] = LEVEL

    out = ramp(1)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for value in (*range(10), 3, 0):
            monkeypatch.setitem(globals(), "LEVEL", value)
            level.over(1)(out)
            assert out[0] == value and len(caught) == (compiles["prove"] > 8)
    assert compiles["prove"] == 10
    assert "`LEVEL`" in str(caught[0].message) and caught[0].filename == __file__


def test_the_warning_names_the_argument():
    @ruda.kernel
    def constant(out, n: ruda.Const):
        out[ruda.position()] = n

    with pytest.warns(UserWarning, match="8 times.*compile-time value of `n`"):
        for n in range(9):
            constant.over(1)(ramp(1), n)


def test_broken_conditions_make_few_variants(compiles):
    @ruda.kernel
    def total(out, *terms):
        out[ruda.position()] = sum(term[ruda.position()] for term in terms)

    total.over(4)(ramp(4), *[ramp(4) for _ in range(6)])
    for short in range(6):
        with pytest.raises(ruda.BoundsError):
            total.over(4)(ramp(4), *[ramp(4 - (place == short)) for place in range(6)])
    assert compiles["prove"] == 1 and compiles["lower"] <= variants.MAX_VARIANTS


def test_a_repeated_launch_notices_a_change_in_host_arrays():
    x, out = ramp(8), ramp(8)
    for changed in misaligned(x), in_packed_struct(x), x[::-1], out:
        for _ in range(3):
            add.over(8)(x, x, out)
        expected = 2 * changed
        add.over(8)(changed, changed, out)
        np.testing.assert_array_equal(out, expected)
    out.flags.writeable = False
    with pytest.raises(ruda.LaunchError, match="read-only"):
        add.over(8)(x, x, out)


def test_a_broken_contract_shows_its_line_and_values():
    out = ramp(8)
    with pytest.raises(ruda.LaunchError) as caught:
        add.over(8)(ramp(8), ramp(5), out)
    for part in "one shape for all", "assert x.shape == y.shape", "y.shape[0] is 5":
        assert part in str(caught.value)
    np.testing.assert_array_equal(out, ramp(8))


def test_the_same_tensor_may_be_read_and_written():
    x = ramp(20)[::2]
    add.over(10)(x, x[:], x)
    np.testing.assert_array_equal(x, 4 * ramp(10))


def test_interleaved_views_are_not_aliases():
    x = ramp(6, 4)
    add.over((6, 2))(x[:, ::2], x[:, ::2], x[:, 1::2])
    np.testing.assert_array_equal(x[:, 1::2], 2 * ramp(6, 4)[:, ::2])


@pytest.mark.parametrize(
    "views",
    [
        lambda x: (x[1:5], x[:4]),
        lambda x: (x[3::-1], x[:4]),
        lambda x: (x[:4].view(np.int32), x[:4]),
        lambda x: (ramp(4), as_strided(x, (4,), (0,))),
        lambda x: (ramp(4), as_strided(x, (4,), (2,))),
    ],
)
def test_a_written_tensor_shares_no_element(views):
    x, out = views(whole := ramp(8))
    with pytest.raises(ruda.AliasError, match="`out`"):
        add.over(4)(x, ramp(4), out)
    np.testing.assert_array_equal(whole, ramp(8))


def test_read_only_arrays_are_read_and_never_written():
    frozen, out = np.frombuffer(ramp(4).tobytes(), np.float32), ramp(4)
    add.over(4)(frozen, out, out)
    assert out.tolist() == [0, 2, 4, 6]
    with pytest.raises(ruda.LaunchError, match=r"`out`.*read-only"):
        add.over(4)(out, out, frozen)


def test_launches_from_several_threads():
    fresh = ruda.kernel(add.__wrapped__)

    def job(seed):
        x = ramp(300_000 if seed % 2 else 50) + seed
        out = np.zeros_like(x)
        for _ in range(10):
            fresh.over(len(x))(x, out, out)
        return np.array_equal(out, 10 * x)

    with ThreadPoolExecutor(4) as threads:
        assert all(threads.map(job, range(8)))


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_the_cpu_works_after_a_fork(device):
    if device != "cpu" or not hasattr(os, "fork"):
        pytest.skip("only the CPU can be used after a fork")
    x = ramp(1 << 21)
    add.over(len(x))(x, x, x)
    if not (child := os.fork()):
        try:
            add.over(len(x))(x, x, x)
            os._exit(not np.array_equal(x, 4 * ramp(1 << 21)))
        finally:
            os._exit(1)
    assert os.waitpid(child, 0)[1] == 0


NOTEBOOK = """\
from IPython.core.interactiveshell import InteractiveShell
shell = InteractiveShell.instance()
for cell in [
    "import numpy as np, ruda; out = ruda.ComputeClient().zeros(2, ruda.i32)",
    "def value(i):\\n    return i + 1",
    "%%capture\\n@ruda.kernel\\ndef fill(out):\\n    out[ruda.position()] = value(ruda.position())",
    "fill.over(2)(out)\\nprint(await out.read())",
    "def value(i):\\n    return 10 * i",
    "fill.over(2)(out)\\nprint(out.numpy())",
    "try:\\n    fill.over(3)(out); ruda.sync()\\nexcept ruda.BoundsError as error:\\n    print(error)",
]:
    shell.run_cell(cell).raise_error()
"""


def test_launches_from_notebook_cells(tmp_path):
    pytest.importorskip("IPython", reason="IPython is not installed")
    variables = os.environ | {"IPYTHONDIR": str(tmp_path)}
    printed = subprocess.check_output([sys.executable, "-c", NOTEBOOK], text=True, env=variables)
    assert printed.startswith("[1 2]\n[ 0 10]\n") and "out[ruda.position()] = value(" in printed

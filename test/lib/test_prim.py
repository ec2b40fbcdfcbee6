"""The primitives beside NumPy. Compiles take most of the time, so a case's inputs share a dtype and a kind of tile."""

import math

import ml_dtypes
import numpy as np
import pytest

import ruda
from ruda.lib import prim

ORDERED = ["f4", "?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "bfloat16", "f8"]
large = pytest.mark.large
cpu_and_gpus = pytest.mark.only("cpu", "cuda", "hip")


def is_float(dtype):
    return np.dtype(dtype).kind not in "biu"


def sample(shape, dtype, seed=0, special=0.0):
    """With many ties, and a share of the dtype's extreme values."""
    rng, dtype = np.random.default_rng(seed), np.dtype(dtype)
    if dtype.kind in "bc":
        return (
            rng.random(shape) < 0.5
            if dtype.kind == "b"
            else sample((*shape, 2), f"f{dtype.itemsize // 2}").view(dtype)[..., 0]
        )
    if is_float(dtype):
        info, x = ml_dtypes.finfo(dtype), np.asarray(rng.standard_normal(shape)).astype(dtype)
        rare = np.array([np.nan, -np.nan, np.inf, -np.inf, 0.0, -0.0, info.max, info.smallest_subnormal], dtype)
    else:
        info = np.iinfo(dtype)
        x, rare = rng.integers(info.min, info.max, shape, dtype), np.array([info.min, info.max, 0, 1], dtype)
    return np.where(rng.random(shape) < special, rng.choice(rare, shape), x)


def exact(x):
    """In a dtype that NumPy orders well. ml_dtypes' own comparisons misplace NaN."""
    return x.astype(np.float32) if x.dtype == ml_dtypes.bfloat16 else x


def same(found, expected):
    assert type(found) is type(expected) and found.dtype == expected.dtype and found.shape == expected.shape
    np.testing.assert_array_equal(exact(found), exact(expected))


def same_bits(found, expected):
    assert found.dtype == expected.dtype
    same(*(np.ascontiguousarray(one).view(f"u{one.itemsize}") for one in (found, expected)))


def check_sums(name, x, **options):
    found, expected = getattr(prim, name)(x, **options), getattr(np, name)(x, **options)
    if not is_float(expected.dtype):
        return same(found, expected)
    assert type(found) is type(expected) and found.dtype == expected.dtype and found.shape == expected.shape
    wide = x.astype(expected.dtype).astype(np.complex128)
    true, size = (getattr(np, name)(one, **options | {"dtype": None}) for one in (wide, abs(wide)))
    rounding = float(ml_dtypes.finfo(found.dtype).eps)
    adding = 64 * rounding if rounding < 1e-10 else 2 * float(np.finfo(np.float32).eps)
    assert np.all(abs(found.astype(np.complex128) - true) <= rounding * abs(true) + adding * size)


def check_extremes(x, **options):
    for name in "max", "min", "argmax", "argmin":
        expected = getattr(np, name)(exact(x), **options)
        same(getattr(prim, name)(x, **options), expected if "arg" in name else expected.astype(x.dtype))


def check_sorts(x, axis=-1):
    order = np.argsort(exact(x), axis, kind="stable")
    same(prim.argsort(x, axis), order)
    same_bits(prim.sort(x, axis), np.take_along_axis(x, order, axis))


def check_topk(x, k, dim=-1, largest=True):
    ranks = np.unique(exact(x), return_inverse=True)[1].reshape(x.shape)
    order = np.argsort(-ranks if largest else ranks, dim, kind="stable").take(range(k), dim)
    found = prim.topk(x, k, dim, largest)
    same(found.indices, order)
    same_bits(found.values, np.take_along_axis(x, order, dim))


def scrambled(x, rng):
    """The same elements with the axes in another order in memory, some reversed and some with gaps."""
    order, steps = rng.permutation(x.ndim), rng.choice([1, 1, 1, -1, 2], x.ndim)
    room = np.zeros([x.shape[axis] * abs(steps[axis]) for axis in order], x.dtype).transpose(np.argsort(order))
    (view := room[(*(slice(None, None, step) for step in steps), ...)])[...] = x
    return view


def length_for(device, length):
    """An interpreter takes the least that still needs several parts."""
    return length // 4 + 1 if device.startswith(("sim", "emulated")) else length


# Every schedule, on every device


@pytest.mark.parametrize(
    "shape, axis",
    [((150_001,), 0), ((700, 130), 0), ((70, 1100), 0), ((3, 70, 5), 1), ((300, 19), 1), ((3, 40_000), 1)],
)
def test_sums_and_scans(device, shape, axis):
    x = sample((length_for(device, shape[0]), *shape[1:]), "f4")
    check_sums("sum", x, axis=axis)
    check_sums("cumsum", x, axis=axis)


@pytest.mark.parametrize("shape, axis, special", [((40_000,), 0, 1e-4), ((700, 130), 0, 0.01), ((300, 19), 1, 0.3)])
def test_extremes(shape, axis, special):
    x = sample(shape, "f4", special=special)
    same(prim.argmax(x, axis), np.argmax(x, axis))
    same(prim.max(x, axis), np.max(x, axis))


@pytest.mark.parametrize("dtype", ["f4", "i2", "i8"])
def test_short_rows_are_sorted(device, dtype):
    for shape in (70, 100), (3, 17), (1, length_for(device, 2048)):
        x = sample(shape, dtype, special=0.5)
        same(prim.argsort(x), np.argsort(x, kind="stable"))


@pytest.mark.parametrize(
    "dtype, rows", [("i2", 2), *(pytest.param(*case, marks=large) for case in [("f4", 1), ("u1", 3)])]
)
def test_long_rows_are_sorted(device, dtype, rows):
    x = sample((rows, length_for(device, 70_001)), dtype, special=0.5)
    same(prim.argsort(x), np.argsort(x, kind="stable"))


@pytest.mark.parametrize("dtype, k", [("f4", 50), ("bfloat16", 3)])
def test_topk_of_logits(device, dtype, k):
    check_topk(sample((2, length_for(device, 50_257)), dtype, special=5e-4), k)


@pytest.mark.parametrize("bins", [50, 3000, 20_000, 100_000])
def test_bincount(bins):
    x, weights = np.random.default_rng(0).integers(0, bins, 5000), sample(5000, "f4") ** 9
    same(prim.bincount(x), np.bincount(x))
    weights[:5], x[:5] = (np.inf, -np.inf, np.inf, np.nan, -np.inf), (0, 0, 1, 2, 3)
    found, expected = prim.bincount(x, weights, bins + 1), np.bincount(x, weights, bins + 1)
    assert found.dtype == expected.dtype
    same(found[:4], expected[:4])
    assert np.all(abs(found[4:] - expected[4:]) <= 1e-14 * np.bincount(x, abs(weights), bins + 1)[4:])


@pytest.mark.parametrize("shape, axis, dtype", [((9001,), None, "f4"), ((3, 50, 4), 1, "c16"), ((40, 3), 0, "?")])
def test_compress(shape, axis, dtype):
    x, keep = sample(shape, dtype), sample(shape[axis or 0], "?", seed=1)
    for condition in keep, keep[:7], np.append(keep, [False] * 3), keep & False, keep[:0]:
        same(prim.compress(condition, x, axis), np.compress(condition, x, axis))


# Dtypes and layouts


@large
@pytest.mark.parametrize("dtype", ORDERED)
def test_every_ordered_dtype(dtype):
    for special in 0, 0.02, 1:
        x = sample((40, 100), dtype, special=special)
        check_extremes(x, axis=1)
        check_topk(x, 100, largest=bool(special))
    x = sample((2, 9000), dtype, special=0.3)
    check_topk(x, 9000)


@large
@pytest.mark.parametrize("dtype", ["?", "i1", "u4", "i8", "f2", "bfloat16", "f8", "c8", "c16"])
def test_every_kind_of_sum(dtype):
    x = sample((2, 40_000), dtype)
    check_sums("sum", x, axis=1)
    check_sums("cumsum", x, axis=1)


@large
@pytest.mark.parametrize(
    "source, dtype", [("i4", "i1"), ("f4", "?"), ("f4", "f2"), ("u2", "f8"), ("f4", "c8"), ("i4", "i4")]
)
def test_a_sum_in_another_dtype(source, dtype):
    x = sample((2, 40_000), source)
    x[:, :35_000] *= dtype != "?"
    check_sums("sum", x, axis=1, dtype=dtype)
    check_sums("cumsum", x, axis=1, dtype=dtype)


@large
@pytest.mark.parametrize("seed", range(8))
def test_random_layouts(seed):
    rng = np.random.default_rng(seed)
    x = scrambled(sample(rng.choice([1, 2, 3, 9, 20], rng.integers(1, 5)), "i8", seed, special=0.5), rng)
    axis, keepdims = int(rng.integers(-x.ndim, x.ndim)), bool(seed % 2)
    axes = tuple(rng.permutation(x.ndim)[: rng.integers(x.ndim + 1)].tolist())
    tensor = ruda.ComputeClient().array(x.transpose(order := np.argsort(x.strides)[::-1])).transpose(np.argsort(order))
    for name, given in ("sum", axes), ("cumsum", axis), ("argmin", axis if seed % 4 else None):
        options = {} if name == "cumsum" else {"keepdims": keepdims}
        same(getattr(prim, name)(x, given, **options), expected := getattr(np, name)(x, given, **options))
        same(getattr(prim, name)(tensor, given, **options).numpy(), np.asarray(expected))
    same(prim.sort(x, axis), np.sort(x, axis))
    same(prim.compress(keep := rng.random(x.shape[axis]) < 0.7, x, axis), np.compress(keep, x, axis))


@large
@pytest.mark.parametrize(
    "lengths", [(1, 2, 7, 8, 9, 16, 17, 127, 129, 1000), (2048, 2049, 4097, 8192, 8193, 65_536, 140_000)]
)
def test_sorts_at_the_edges_of_their_schedules(lengths):
    for n in lengths:
        check_sorts(sample((3 if n > 100 else 301, n), "f4", special=0.3))
    for keys in np.zeros(n), np.arange(n), -np.arange(n), np.full(n, np.nan):
        check_sorts(keys.astype("f4")[None])


@large
@pytest.mark.parametrize("n, k", [(150_001, 1), (150_001, 1024), (1_000_000, 300), (9000, 3000)])
def test_topk_breaks_ties_by_place(n, k):
    for x in sample((2, n), "f4").round(), np.full((2, n), -np.inf, "f4"):
        check_topk(x, k)


@large
def test_sorts_along_a_leading_axis():
    check_sorts(x := sample((2, 100, 70), "f4", special=0.3), 1)
    check_sorts(x[:, :5, :5], None)
    check_topk(x, 7, 1, largest=False)


@large
def test_float_sums_are_accurate_and_repeatable(client):
    n = 2**24 + 2**22
    x = client.full(n, 0.1, ruda.f32)
    assert math.isclose(float(prim.sum(x)), n * float(np.float32(0.1)), rel_tol=1e-6)
    np.testing.assert_allclose(prim.cumsum(x)[::4099], (np.arange(n)[::4099] + 1) * float(np.float32(0.1)), 1e-6)
    np.testing.assert_allclose(prim.sum(x.reshape(-1, 4), 0), n / 4 * float(np.float32(0.1)), 1e-6)
    x, bins = client.array(sample(2**21, "f4") ** 7), client.array(sample(2**21, "u1"))
    for run in (lambda: prim.sum(x), lambda: prim.cumsum(x), lambda: prim.bincount(bins, x)):
        assert len({run().numpy().tobytes() for _ in range(4)}) == 1


@pytest.mark.only("cuda")
def test_more_than_2_to_the_31_elements(client):
    n = 2**31 + 5
    x = client.zeros(n, ruda.u8)
    x[n - 2], x[7] = 9, 3
    assert int(prim.sum(x)) == 12 and int(prim.argmax(x)) == n - 2 and prim.compress(x, x).numpy().tolist() == [3, 9]
    assert prim.topk(x, 3).indices.numpy().tolist() == [n - 2, 7, 0] and int(prim.bincount(x)[0]) == n - 2


# Arguments


@cpu_and_gpus
def test_empty_arrays_and_numbers():
    for shape, axis in ((0,), None), ((0, 3), 0), ((0, 3), 1), ((), None), ((), 0):
        x = np.ones(shape, "f4")
        for name in "sum", "cumsum", "max", "argmin", "sort", "argsort":
            try:
                expected = getattr(np, name)(x, axis)
            except ValueError as error:
                with pytest.raises(type(error)):
                    getattr(prim, name)(x, axis)
            else:
                same(getattr(prim, name)(x, axis), expected)
    same(prim.bincount([], minlength=2), np.zeros(2, np.int64))
    assert prim.topk(np.ones((0, 5)), 2).values.shape == (0, 2) and prim.topk(np.ones(5), 0).indices.shape == (0,)
    assert prim.topk(np.float32(3), 1) == (3, 0)
    same_bits(prim.cumsum(zeros := np.array([-0.0, -0.0, 0.0], "f4")), np.cumsum(zeros))


@cpu_and_gpus
def test_repeated_elements_and_several_stages():
    x = np.broadcast_to(sample((5, 1, 3), "i8"), (2, 5, 7, 3))
    same(prim.sum(x, (0, 1, 3)), x.sum((0, 1, 3)))
    same(prim.argmin(x, keepdims=True), x.argmin(keepdims=True))


@cpu_and_gpus
def test_initial_where_and_out():
    x, mask = sample((40, 100), "f4"), sample(100, "?")
    same(prim.max(x, 1, initial=2.5, where=mask), np.max(x, 1, initial=2.5, where=mask))
    same(prim.min(x[:, :0], 1, initial=4), np.min(x[:, :0], 1, initial=4))
    same(prim.sum(x > 0, 1, initial=5, where=mask), np.sum(x > 0, 1, initial=5, where=mask))
    np.testing.assert_allclose(prim.sum(x, 1, out=np.zeros(80)[::2]), x.sum(1, np.float64), 1e-12)
    expected = np.sort(x)
    assert prim.sort(x, out=x) is x and np.array_equal(x, expected)
    assert prim.bincount([1, 1, 2], out=np.ones(5, np.int64)).tolist() == [0, 2, 1, 0, 0]
    with pytest.raises(ruda.BoundsError):
        prim.bincount([1, 5], out=np.ones(5, np.int64))


@pytest.mark.only("cpu")
@pytest.mark.parametrize(
    "call, error, words",
    [
        (lambda x: prim.sum(x, 2), np.exceptions.AxisError, "axis 2"),
        (lambda x: prim.sum(x, (0, -2)), ValueError, "repeated axis"),
        (lambda x: prim.sum(x * 1j, dtype="f8"), TypeError, "`dtype`"),
        (lambda x: prim.sum(x, where=x), TypeError, "`where`"),
        (lambda x: prim.max(x, where=x > 0), ValueError, "`initial`"),
        (lambda x: prim.max(x * 1j), TypeError, "complex128"),
        (lambda x: prim.argmax(x, (0, 1)), TypeError, "integer"),
        (lambda x: prim.sort(x, kind="best"), ValueError, "kind"),
        (lambda x: prim.argsort(x, order="name"), ValueError, "`order`"),
        (lambda x: prim.topk(x, 4), ValueError, "`k` is 4"),
        (lambda x: prim.bincount(x), ValueError, "one axis"),
        (lambda x: prim.bincount(x[0] / 2), TypeError, "integers"),
        (lambda x: prim.bincount(-x[0]), ValueError, "negative"),
        (lambda x: prim.bincount(x[0], x[:, 0]), ValueError, "`weights`"),
        (lambda x: prim.bincount(x[0], minlength=-1), ValueError, "`minlength`"),
        (lambda x: prim.compress(x, x), ValueError, "`condition`"),
        (lambda x: prim.compress([0, 0, 1], x, 0), IndexError, "`condition`"),
    ],
)
def test_what_is_refused(call, error, words):
    with pytest.raises(error, match=words):
        call(np.ones((2, 3), np.int64))


@cpu_and_gpus
def test_topk_is_pytorchs(torch, place):
    x = torch.tensor(sample((40, 100), "f4"), device=place)
    x[3, 5] = torch.nan
    for largest in True, False:
        out = torch.empty(40, 9, device=place), torch.empty(40, 9, device=place, dtype=torch.int64)
        assert prim.topk(x, 9, largest=largest, out=out).values is out[0]
        torch.testing.assert_close(out, tuple(x.topk(9, largest=largest)), rtol=0, atol=0, equal_nan=True)


@cpu_and_gpus
def test_a_graph_replays_on_new_contents(client):
    x, counts = client.zeros((1, 70_001), ruda.u8), client.empty(256, ruda.i64)
    with client.capture() as graph:
        found = prim.cumsum(x), prim.argsort(x), prim.bincount(x[0], out=counts)
    for seed in range(2):
        x[...] = host = sample(x.shape, "u1", seed)
        graph.replay()
        for one, expected in zip(
            found, (host.cumsum(), host.argsort(kind="stable"), np.bincount(host[0], None, 256)), strict=True
        ):
            same(one.numpy(), expected)

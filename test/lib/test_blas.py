"""`matmul` beside NumPy's, and every schedule that it may choose."""

import ml_dtypes
import numpy as np
import pytest
from samples.blas import LAYOUTS, check, random, wide

import ruda
from ruda.lib import blas
from ruda.lib._products import dense, schedules

SHAPES = [
    ((65, 33), (33, 129)),
    ((3, 1, 8, 5), (4, 5, 7)),
    ((9,), (9, 4)),
    ((40, 300), (300,)),
    ((700,), (700,)),
    ((2, 3, 5, 9), (9,)),
    ((9,), (2, 9, 4)),
    ((2, 3, 20, 9), (9, 40)),
    ((20, 9), (2, 3, 9, 40)),
    ((6, 1, 9), (6, 9, 1)),
    ((2, 1, 3, 1, 4, 9), (3, 1, 2, 9, 5)),
    ((3, 1, 20, 30), (4, 30, 7)),
    ((6, 1, 90), (6, 90, 1)),
    ((30, 1), (1, 50)),
    ((300, 20), (20, 3)),
    ((4, 0), (0, 4)),
    ((0,), (0,)),
    ((0, 5), (5, 4)),
    ((0, 4, 5), (5, 2)),
]


@pytest.mark.parametrize("left, right", SHAPES, ids=str)
def test_shapes(left, right):
    a, b = random(left), random(right)
    check(blas.matmul(a, b), a, b)


@pytest.mark.parametrize("seed", range(6))
def test_layouts(client, seed):
    rng = np.random.default_rng(seed)
    m, k, n = rng.integers(1, 90, 3)
    shapes = (2, m, k), (2, k, n), (2, m, n)
    a, b, out = (LAYOUTS[(seed + place) % len(LAYOUTS)](client, random(shape)) for place, shape in enumerate(shapes))
    assert blas.matmul(a, b, out) is out
    check(out.numpy(), a.numpy(), b.numpy())


@pytest.mark.only("cpu")
def test_batches_are_merged_only_where_the_strides_allow():
    """With NumPy's arithmetic on the merged views, so that a thousand layouts cost no compiles."""
    rng, client = np.random.default_rng(0), ruda.ComputeClient("cpu")

    def placed(shape):
        order = rng.permutation(len(shape)) if rng.random() < 0.3 else np.arange(len(shape))
        return client.array(rng.integers(-9, 9, np.array(shape)[order])).transpose(np.argsort(order))

    for _ in range(1000):
        batch, (m, n, k) = rng.integers(1, 4, rng.integers(1, 4)), rng.integers(1, 4, 3)
        a, b = (placed((*np.where(rng.random(len(batch)) < 0.4, 1, batch), rows, k)) for rows in (m, n))
        a = a.broadcast_to((*batch, m, k)) if rng.random() < 0.4 else a
        expected = a.numpy() @ b.numpy().mT
        left, right, to = dense._merged(a, b, out := placed(expected.shape))
        to[...] = left.numpy() @ right.numpy().mT
        assert np.array_equal(out.numpy(), expected)
    merged = dense._merged(*(client.empty(shape) for shape in ((5, 6, 1, 8), (1, 1, 9, 8), (5, 6, 1, 9))))
    assert [tensor.shape for tensor in merged] == [(30, 8), (9, 8), (30, 9)]


@pytest.mark.parametrize(
    "dtype", ["bfloat16", "float16", "float64", "complex64", "complex128", "int8", "uint8", "int32", "int64", "bool"]
)
def test_dtypes(dtype):
    a, b = random((37, 48), dtype), random((48, 40), dtype)
    for left in a, a[0]:
        check(found := blas.matmul(left, b), left, b)
        assert found.dtype == dtype


@pytest.mark.parametrize(
    "left, right, given, result",
    [
        ("bfloat16", "bfloat16", "float32", "float32"),
        ("int8", "int8", "int32", "int32"),
        ("float8_e4m3fn", "float8_e4m3fn", None, "float32"),
        ("float16", "bfloat16", None, "float32"),
        ("int8", "uint8", None, "int16"),
        ("int32", "float32", None, "float64"),
        ("float32", "complex64", None, "complex64"),
        ("bool", "bool", "int32", "int32"),
    ],
)
def test_promotion(left, right, given, result):
    a, b = random((37, 48), left), random((40, 48), right).T
    found = blas.matmul(a, b, dtype=given)
    assert found.dtype == result
    check(found, a.astype(result), b.astype(result), 2**-9 if "float8" in left else 0)


@pytest.mark.only("cpu", "cuda")
def test_out_takes_a_float_unrounded_and_an_integer_wrapped():
    a, b = random((37, 48), "float16"), random((48, 40), "float16")
    check(blas.matmul(a, b, out=np.empty((37, 40), np.float32)), a, b)
    a, b = random((37, 48), "int8"), random((48, 40), "int8")
    assert np.array_equal(blas.matmul(a, b, out=np.empty((37, 40), np.int32)), a @ b)


def test_out_may_be_a_factor(client):
    a, b = random((70, 70)), random((70, 70))
    check(blas.matmul(both := client.array(a), client.array(b), out=both).numpy(), a, b)


@pytest.mark.only("cpu", "cuda")
def test_special_values_reach_only_their_own_rows():
    a, b = random((65, 33)), random((33, 129))
    a[3, 32], a[64, 0], b[5, 128] = np.nan, np.inf, -np.inf
    with np.errstate(invalid="ignore"):
        for left in a, a[64]:
            np.testing.assert_allclose(blas.matmul(left, b), left @ b, atol=1e-4)


@pytest.mark.parametrize("parts", [1, 3])
@pytest.mark.parametrize("number", range(max(len(kind.pieces) for kind in schedules._KINDS.values())))
def test_every_piece(client, monkeypatch, number, parts):
    dtype = np.dtype(ml_dtypes.bfloat16)
    pieces = schedules._KINDS[schedules.Machine.of(client.capabilities, dtype).kind].pieces
    if number >= len(pieces):
        pytest.skip("this device has fewer")
    schedule = pieces[number].schedule(dtype, parts)
    monkeypatch.setattr(dense, "schedule_for", lambda *_: schedule)
    (m, n), k = schedule.piece, 3 * schedule.step.depth - 8
    a, b = random((2 * m - 3, k), dtype), random((max(n, 2 * m) + 8, k), dtype).T
    check(blas.matmul(a, b), a, b)


@pytest.mark.large
@pytest.mark.parametrize(
    "m, k, n, dtype",
    [
        (1, 1 << 21, 1, "float32"),
        (1, 100_003, 70, "float32"),
        (9, 60_001, 5, "float32"),
        (1, 4096, 1001, "bfloat16"),
        (301, 515, 259, "bfloat16"),
        (300, 520, 264, "int8"),
        (1000, 300, 1000, "float64"),
    ],
)
def test_long_sums_are_right_and_repeat_exactly(m, k, n, dtype):
    a, b = random((m, k), dtype), random((k, n), dtype)
    for right in b, np.asfortranarray(b):
        check(found := blas.matmul(a, right), a, b)
        assert np.array_equal(found, blas.matmul(a, right))


@pytest.mark.only("emulated", "vulkan")
def test_misaligned_tensors_are_copied_for_the_matrix_instructions(client, monkeypatch):
    monkeypatch.setattr(dense, "_WORTH_COPIES", 0)
    a, b = client.array(random((40, 68), "float16"))[:, 1:], client.array(random((67, 45), "float16"))
    check(blas.matmul(a, b).numpy(), a.numpy(), b.numpy())


@pytest.mark.only("cpu")
def test_scratch_is_at_most_linear():
    for kind in schedules._KINDS:
        for m, n, k in np.random.default_rng(0).lognormal(5, 2.5, (300, 3)).astype(int).tolist():
            schedule = schedules.schedule_for(
                schedules.Machine(kind, 132), np.dtype("f2"), (m + 1, n + 1), k, *[True] * 3
            )
            assert schedule.parts == 1 or schedule.parts * (m + 1) * (n + 1) <= 4 * (m + n + 2) * k


@pytest.mark.only("cpu")
def test_mistakes_are_named():
    a = random((3, 4))
    for error, text, arguments, options in [
        (ValueError, "4 is not 3", (a, a), {}),
        (ValueError, "has no axes", (a, np.float32(2)), {}),
        (ValueError, "do not broadcast", (random((2, 3, 3)), random((3, 3, 3))), {}),
        (TypeError, "`dtype` int32", (a, a.T), {"dtype": np.int32}),
        (TypeError, "axes", (a, a.T), {"axes": []}),
    ]:
        with pytest.raises(error, match=text):
            blas.matmul(*arguments, **options)


@pytest.mark.only("cpu", "cuda")
@pytest.mark.parametrize(
    "left, right, dtype",
    [((3, 1, 8, 5), (4, 5, 7), "f4"), ((9,), (2, 9, 4), "f4"), ((9,), (9,), "f4"), ((8, 5), (5, 7), "c8")],
)
def test_gradients(torch, place, left, right, dtype):
    a, b = (torch.tensor(random(shape, dtype), device=place, requires_grad=True) for shape in (left, right))
    found, expected = blas.matmul(a, b), a @ b
    weights = torch.randn_like(expected)
    torch.testing.assert_close(*(torch.autograd.grad(one, (a, b), weights) for one in (found, expected)))


@pytest.mark.only("cpu", "cuda")
def test_onnx_cases():
    cases = pytest.importorskip("onnx.backend.test.case.node")
    from onnx.backend.test.case.node import gemm, matmul, matmulinteger  # noqa: F401  (each adds its cases)

    seen = set()
    for case in cases._NodeTestCases:
        node, (inputs, (expected, *_)) = case.model.graph.node[0], case.data_sets[0]
        given = {one.name: one.f or one.i for one in node.attribute}
        if node.op_type == "MatMul":
            found = blas.matmul(*inputs)
        elif node.op_type == "MatMulInteger":
            found = blas.matmul(*(x.astype(np.int16) - zero for x, zero in (inputs[::2], inputs[1::2])), dtype="i4")
        elif node.op_type == "Gemm" and inputs[0].ndim == 2:
            c = np.broadcast_to(inputs[2], expected.shape) if len(inputs) > 2 else None
            options = given.get("beta", 1), c, given.get("transA", 0), given.get("transB", 0)
            found = blas.gemm(given.get("alpha", 1), *inputs[:2], *options)
        else:
            continue
        seen.add(node.op_type)
        np.testing.assert_allclose(wide(found), expected, rtol=1e-4, atol=1e-6, err_msg=case.name)
    assert len(seen) == 3

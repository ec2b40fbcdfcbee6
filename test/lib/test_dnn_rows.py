"""Softmax, the norms and cross-entropy."""

import math

import numpy as np
import pytest
from samples.layers import agree, bf16, close, exact, f16, f32, f64, integers, needs_infinities, random, torch

import ruda
from ruda.lib import dnn
from ruda.lib.dnn import _rows

large = pytest.mark.large


@pytest.fixture
def small_tiles(monkeypatch):
    """Rows of over 64 elements are then cut into parts, and for over 1,024 those are merged in two steps."""
    box = _rows._box
    monkeypatch.setattr(_rows, "_box", lambda shape, most: box(shape, 64 if len(shape) == 1 else 256))


@pytest.mark.parametrize(
    ("name", "shape", "dim", "dtype"),
    [
        ("softmax", (7, 1000), -1, f32),
        ("softmax", (3, 50, 21), 1, f16),
        ("log_softmax", (2, 3, 1100), 2, bf16),
        ("log_softmax", (9, 3), 0, f64),
        pytest.param("softmax", (2, 70_001), 1, f32, marks=large),
        pytest.param("softmax", (3, 32_000), 1, f16, marks=large),
        pytest.param("log_softmax", (3000, 70), 0, f32, marks=large),
    ],
)
def test_softmax(name, shape, dim, dtype):
    agree(name, random(*shape, dtype=dtype, scale=3).requires_grad_(), dim)


@pytest.mark.parametrize("name", ["softmax", "log_softmax"])
def test_softmax_in_parts_with_hidden_elements(name, small_tiles):
    x = random(3, 5000, scale=3)
    x[0, :300], x[1, 200:], x[2] = -math.inf, -math.inf, x[2] + 1e4
    agree(name, x, -1)


@large
def test_softmax_of_special_rows():
    needs_infinities()
    x = random(7, 1000)
    x[0], x[1, 3], x[2, 999], x[3] = -math.inf, math.inf, math.nan, torch.finfo(f32).min
    agree("softmax", x, 1)


@large
@pytest.mark.filterwarnings("ignore:Implicit dimension")
def test_softmax_shapes_and_dtypes():
    for shape, dim in ((), 0), ((0, 5), 1), ((5, 0), 1), ((3, 1), 1), ((2, 4), None), ((5,), None):
        agree("softmax", random(*shape), dim)
    x = random(7, 1000, dtype=bf16, scale=3)
    close(wide := dnn.softmax(x, -1, dtype=f32), exact(x).softmax(-1))
    close(narrow := dnn.softmax(wide * 999, -1, dtype=ruda.bf16), exact((wide * 999).bfloat16()).softmax(-1))
    assert (wide.dtype, narrow.dtype) == (f32, bf16)


@large
def test_rows_take_any_strides_and_may_be_replaced(client):
    x = random(1000, 14).cpu()
    for make in np.array, client.array:
        view, expected = make(x.numpy())[::-1, ::2].T, exact(x).flip(0)[:, ::2].T.softmax(-1)
        close(torch.tensor(np.asarray(dnn.softmax(view, -1))), expected)
        assert dnn.softmax(view, -1, out=view) is view
        close(torch.tensor(np.array(view).copy()), expected)
        dense = make(x.T.contiguous().numpy())
        dnn.layer_norm(dense, 1000, out=dense)
        close(torch.tensor(np.asarray(dense)), torch.layer_norm(exact(x).T, (1000,)))


def parameters(count, shape, dtype):
    return [random(*shape, dtype=dtype, seed=seed + 1).requires_grad_() for seed in range(count)]


@pytest.mark.parametrize(
    ("name", "shape", "axes", "count", "dtype"),
    [
        ("layer_norm", (37, 100), 1, 2, f32),
        ("rms_norm", (2, 9, 1200), 1, 1, bf16),
        ("layer_norm", (4, 3, 5), 2, 0, f64),
        ("layer_norm", (0, 100), 1, 2, f32),
        ("rms_norm", (3, 0), 1, 1, f32),
        pytest.param("layer_norm", (3, 10_000), 1, 2, bf16, marks=large),
        pytest.param("layer_norm", (700, 2048), 1, 2, f16, marks=large),
    ],
)
def test_norms(name, shape, axes, count, dtype):
    x = random(*shape, dtype=dtype).requires_grad_()
    agree(name, x, shape[-axes:], *parameters(count, shape[-axes:], dtype), eps=0.0 if name == "layer_norm" else 1e-3)


@pytest.mark.only("cpu", "cuda", "sim")
@pytest.mark.parametrize(("name", "count"), [("layer_norm", 2), ("rms_norm", 1)])
def test_norms_in_parts(name, count, small_tiles):
    x = (random(3, 5000) + torch.linspace(0, 9, 5000, device=random().device)).requires_grad_()
    agree(name, x, (5000,), *parameters(count, (5000,), f32), eps=1e-5)


@large
def test_random_shapes():
    """These lengths share a tile, and so the kernels that other cases compile."""
    for rows, length in np.random.default_rng(0).integers((1, 17), (300, 33), (12, 2)).tolist():
        x = random(rows, 4 * length).requires_grad_()
        agree("layer_norm", x, x.shape[1:], *parameters(2, x.shape[1:], f32))
        agree("cross_entropy", x, integers(length, rows))


@large
def test_a_large_mean_does_not_cancel_the_variance():
    agree("layer_norm", random(37, 100) + 1000, (100,), slack=20)


@large
def test_the_default_eps_is_pytorchs():
    for dtype in bf16, f64:
        x = random(2, 9, dtype=dtype, scale=1e-4 if dtype == bf16 else 1e-8)
        close(dnn.rms_norm(x, 9), exact(torch.nn.functional.rms_norm(x, (9,))))


@large
def test_the_backward_functions_take_any_arrays():
    grad, x, (weight, bias) = random(37, 100, seed=5), random(37, 100).requires_grad_(), parameters(2, (100,), f32)
    expected = torch.autograd.grad(torch.layer_norm(x, (100,), weight, bias), (x, weight, bias), grad)
    grad, x, weight, bias = (one.detach().cpu().numpy() for one in (grad, x, weight, bias))
    outs = np.empty_like(x), None, np.empty(200, np.float32)[::2]
    found = dnn.layer_norm_backward(grad, x, 100, weight, bias, out=outs)
    assert found[0] is outs[0] and found[2] is outs[2]
    for ours, theirs in zip(found, expected, strict=True):
        close(torch.tensor(ours), exact(theirs))
    _, nothing, by_bias = dnn.layer_norm_backward(grad, x, 100, bias=bias)
    assert nothing is None and np.array_equal(by_bias, found[2])
    labels = np.arange(37, dtype=np.uint8)
    expected = (torch.tensor(x).double().softmax(1) - torch.eye(37, 100)) * 2
    close(torch.tensor(dnn.cross_entropy_backward(np.float32(2), x, labels, reduction="sum", out=x)), expected)


@pytest.mark.parametrize(
    ("shape", "is_soft", "is_weighted", "dtype", "options"),
    [
        ((33, 100), False, False, f32, {"ignore_index": 3}),
        ((33, 100), False, True, bf16, {"label_smoothing": 0.2, "ignore_index": -1}),
        ((4, 7, 5, 3), False, True, f32, {"reduction": "none", "ignore_index": 2}),
        ((4, 7, 6), True, True, f64, {"label_smoothing": 0.1}),
        ((100,), True, False, f16, {"reduction": "sum"}),
        ((100,), False, False, f32, {"reduction": "none"}),
        ((0, 100), False, False, f32, {"reduction": "sum"}),
    ],
)
def test_cross_entropy(shape, is_soft, is_weighted, dtype, options):
    axis = min(len(shape) - 1, 1)
    x, weight = random(*shape, dtype=dtype, scale=3), random(shape[axis], dtype=dtype).abs() if is_weighted else None
    if is_soft:
        target = random(*shape, dtype=dtype, seed=1).softmax(axis)
    else:
        target = integers(shape[axis], *shape[:axis], *shape[axis + 1 :])
        target.view(-1)[1::4] = options.get("ignore_index", -100)
    agree("cross_entropy", x.requires_grad_(), target, weight, **options)


@pytest.mark.only("cpu", "cuda", "sim")
@pytest.mark.parametrize("smoothing", [0.3, 0.0])
def test_cross_entropy_in_parts(smoothing, small_tiles):
    x = random(70, 1100, scale=3) + 100
    if not smoothing:
        x[:, 500:] = -math.inf
    agree("cross_entropy", x.requires_grad_(), integers(500, 70), label_smoothing=smoothing)


@large
def test_cross_entropy_with_nothing_to_count():
    needs_infinities()
    agree("cross_entropy", random(33, 100).requires_grad_(), integers(1, 33), ignore_index=0)


@large
@pytest.mark.parametrize("label", [100, -1])
def test_a_label_out_of_range_is_an_error(label):
    with pytest.raises(IndexError):
        dnn.cross_entropy(random(33, 100), integers(1, 33) + label)
        ruda.sync()


X, LABELS = np.ones((4, 6), np.float32), np.zeros(4, np.int64)


@pytest.mark.only("cpu")
@pytest.mark.parametrize(
    ("error", "named", "call"),
    [
        (IndexError, "dim", lambda: dnn.softmax(X, 2)),
        (TypeError, "input", lambda: dnn.softmax(LABELS, 0)),
        (TypeError, "dtype", lambda: dnn.softmax(X, 0, dtype=np.int32)),
        (ValueError, "normalized_shape", lambda: dnn.layer_norm(X, (4,))),
        (ValueError, "bias", lambda: dnn.layer_norm(X, (6,), bias=X)),
        (ValueError, "grad_output", lambda: dnn.rms_norm_backward(X.T, X, 6)),
        (ValueError, "out", lambda: dnn.rms_norm_backward(X, X, 6, out=(None, X[0]))),
        (ValueError, "target", lambda: dnn.cross_entropy(X, LABELS[:3])),
        (ValueError, "weight", lambda: dnn.cross_entropy(X, LABELS, X[:, 0])),
        (ValueError, "reduction", lambda: dnn.cross_entropy(X, LABELS, reduction="max")),
        (ValueError, "label_smoothing", lambda: dnn.cross_entropy(X, LABELS, label_smoothing=2)),
        (ValueError, "ignore_index", lambda: dnn.cross_entropy(X, X, ignore_index=1)),
        (NotImplementedError, "size_average", lambda: dnn.cross_entropy(X, LABELS, size_average=False)),
    ],
)
def test_a_wrong_argument_is_named(error, named, call):
    with pytest.raises(error, match=f"`{named}`"):
        call()


@pytest.mark.only("cpu")
def test_a_missing_gradient_is_an_error():
    loss = dnn.cross_entropy(random(4, 6), random(4, 6).requires_grad_())
    with pytest.raises(NotImplementedError, match="no gradient"):
        loss.backward()

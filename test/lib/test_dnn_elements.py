"""Activations, embeddings, `linear` and rotary positions."""

import math

import numpy as np
import pytest
from samples.layers import (
    TOLERANCES,
    agree,
    bf16,
    close,
    exact,
    f16,
    f32,
    f64,
    integers,
    needs_infinities,
    random,
    torch,
)

import ruda
from ruda.lib import dnn

large = pytest.mark.large

ACTIVATIONS = [
    *((name, {}) for name in ("gelu", "relu", "relu6", "selu", "sigmoid", "logsigmoid", "hardsigmoid", "silu")),
    *((name, {}) for name in ("hardswish", "mish", "tanh", "softsign")),
    ("gelu", {"approximate": "tanh"}),
    ("hardtanh", {"min_val": -2.0, "max_val": 0.5}),
    ("leaky_relu", {"negative_slope": 0.3}),
    ("elu", {"alpha": 0.7}),
    ("celu", {"alpha": 1.5}),
    ("softplus", {"beta": 2.0, "threshold": 5.0}),
]


@pytest.mark.parametrize(("name", "options"), ACTIVATIONS)
def test_activations(name, options):
    x = random(1001, scale=3)
    x[:10] = torch.tensor([0, 3, -3, 6, -2, 0.5, 30, -30, 1e-6, -1e-6])
    agree(name, x.requires_grad_(), **options)


@large
@pytest.mark.parametrize(("name", "options"), ACTIVATIONS)
def test_activations_at_the_extremes(name, options):
    """Each element is judged by its own size."""
    needs_infinities()
    x = torch.tensor([math.nan, math.inf, 1e30, 1e4, 80, 1e-20], device=random().device)
    x = torch.cat([x, -x[2:]])
    expected = getattr(torch.nn.functional, name)(exact(x), **options)
    found = exact(getattr(dnn, name)(x, **options))
    # PyTorch's own GELU is NaN at infinity on some processors.
    expected[1] = math.inf if name == "gelu" else expected[1]
    torch.testing.assert_close(found, expected, rtol=TOLERANCES[f32], atol=1e-37, equal_nan=True)


@pytest.mark.parametrize(("name", "dtype"), [("silu", bf16), ("gelu", f16), ("sigmoid", f64)])
def test_activations_of_other_dtypes_and_strides(name, dtype):
    agree(name, random(9, 40, dtype=dtype, scale=2).T[::2].requires_grad_())


@large
def test_activations_of_integers_and_of_few_elements():
    x = integers(9, 20, low=-9).to(torch.int8)
    for name in "relu", "relu6", "sigmoid":
        torch.testing.assert_close(getattr(dnn, name)(x), getattr(torch.nn.functional, name)(x))
    assert repr(dnn.relu(np.float32(-2))) == "np.float32(0.0)" and dnn.relu(random(3, 0)).shape == (3, 0)


@large
def test_in_place():
    x = random(1001)
    expected = exact(x).relu()
    assert dnn.relu(x, inplace=True) is x
    close(x, expected)
    x = random(1001).requires_grad_()
    hidden = x * 2
    assert dnn.silu(hidden, inplace=True) is hidden
    (found,), (expected,) = (torch.autograd.grad(y.sum(), x) for y in (hidden, torch.nn.functional.silu(x * 2)))
    close(found, exact(expected))


@pytest.mark.parametrize(("dim", "dtype"), [(-1, f32), (0, bf16)])
def test_glu(dim, dtype):
    agree("glu", random(6, 3, 10, dtype=dtype).requires_grad_(), dim)


@pytest.mark.parametrize(
    ("shape", "dtype", "padding"), [((5, 30), f32, -2), ((150,), bf16, None), ((0,), f32, 1), ((), f32, 1)]
)
def test_embedding(shape, dtype, padding):
    agree("embedding", integers(11, *shape), random(11, 24, dtype=dtype).requires_grad_(), padding)


@pytest.mark.parametrize("index", [11, -1])
def test_an_index_out_of_range_is_an_error(index):
    with pytest.raises(IndexError):
        dnn.embedding(integers(1, 5) + index, random(11, 24))
        ruda.sync()


@pytest.mark.parametrize(
    ("shapes", "dtype"),
    [
        ([(2, 35, 48), (40, 48), (40,)], bf16),
        pytest.param([(48,), (5, 48)], f32, marks=large),
        pytest.param([(7, 48), (48,), ()], f32, marks=large),
        pytest.param([(0, 48), (5, 48), (5,)], f32, marks=large),
    ],
)
def test_linear(shapes, dtype):
    agree("linear", *(random(*shape, dtype=dtype).requires_grad_() for shape in shapes), reference=affine)


def affine(x, weight, bias=0):
    return x @ weight.t() + bias


def rotary(x, *arguments, **options):
    """The plain function behind the operator, which has no gradient of its own."""
    return torch.onnx.ops._impl.rotary_embedding_23._init_fn(x, *arguments, **options)


@pytest.mark.parametrize(
    ("shape", "has_positions", "dtype", "options"),
    [
        ((2, 3, 7, 16), True, bf16, {}),
        ((2, 7, 48), False, f32, {"num_heads": 3, "interleaved": True}),
        ((2, 3, 7, 16), True, f32, {"rotary_embedding_dim": 6}),
    ],
)
def test_rotary_embedding(shape, has_positions, dtype, options):
    angles = random(*((50,) if has_positions else (2, 7)), options.get("rotary_embedding_dim", 16) // 2)
    x, tables = random(*shape, dtype=dtype), (angles.cos(), angles.sin(), integers(50, 2, 7) if has_positions else None)
    found = agree("rotary_embedding", x.clone().requires_grad_(), *tables, reference=rotary, **options)
    assert torch.equal(dnn.rotary_embedding(x, *tables, out=x, **options), found)


X = np.ones((2, 3, 6), np.float32)


@pytest.mark.only("cpu")
@pytest.mark.parametrize(
    ("error", "named", "call"),
    [
        (ValueError, "approximate", lambda: dnn.gelu(X, "sigmoid")),
        (TypeError, "input", lambda: dnn.silu(np.arange(3))),
        (ValueError, "inplace", lambda: dnn.relu(X, True, out=X)),
        (ValueError, "min_val", lambda: dnn.hardtanh(X, 2, 1)),
        (ValueError, "dim", lambda: dnn.glu(X, 1)),
        (TypeError, "input", lambda: dnn.embedding(X, X[0])),
        (ValueError, "padding_idx", lambda: dnn.embedding([0], X[0], 3)),
        (NotImplementedError, "max_norm", lambda: dnn.embedding([0], X[0], max_norm=1)),
        (ValueError, "bias", lambda: dnn.linear(X, X[0], X[0, 0])),
        (ValueError, "num_heads", lambda: dnn.rotary_embedding(X, X, X)),
        (ValueError, "cos_cache", lambda: dnn.rotary_embedding(X, X, X, num_heads=1)),
    ],
)
def test_a_wrong_argument_is_named(error, named, call):
    with pytest.raises(error, match=f"`{named}`"):
        call()

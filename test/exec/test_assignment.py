"""Changing and reshaping tensors from the host."""

import random

import numpy as np
import portable
import pytest

import ruda


def random_key(rng, lengths):
    """Picks so many elements along each axis of a 6 x 6 tensor."""
    key = []
    for length in lengths:
        step = rng.choice([one for one in (1, 1, 2, -1, -2) if abs(one) * (length - 1) < 6])
        low = rng.randrange(6 - abs(step) * (length - 1))
        high = low + abs(step) * (length - 1)
        key.append(slice(low, high + 1, step) if step > 0 else slice(high, low - 1 if low else None, step))
    return tuple(key)


@pytest.mark.parametrize("source", ["itself", "tensor", "array", "other device"])
def test_views_are_assigned_as_in_numpy(source, device):
    client, rng = ruda.ComputeClient(), random.Random(0)
    other = ruda.ComputeClient("sim" if device == "cpu" else "cpu")
    expected, values = np.arange(36, dtype=np.int32).reshape(6, 6), -np.arange(36, dtype=np.int32).reshape(6, 6)
    x = client.array(expected)
    given = {"itself": x, "tensor": client.array(values), "array": values, "other device": other.array(values)}[source]
    for _ in range(60):
        lengths = rng.randint(1, 6), rng.choice([1, 2, 3, 6])
        to, origin = random_key(rng, lengths), random_key(rng, [rng.choice([1, n, n, n]) for n in lengths])
        x[to], expected[to] = given[origin], (expected if source == "itself" else values)[origin]
        np.testing.assert_array_equal(x.numpy(), expected)


@pytest.mark.parametrize("dtype", [ruda.bool_, ruda.u8, ruda.bf16, ruda.f32, ruda.i64, ruda.c128])
def test_numbers_and_lists(dtype):
    x, expected = ruda.ComputeClient().zeros((3, 4), dtype), np.zeros((3, 4), dtype)
    for key, value in (
        (0, 3),
        ((1, 2), True),
        ((..., 1), [5, 0, 7]),
        (2, np.array([[1, 2, 0, 4]], dtype)),
        (slice(0), 9),
    ):
        x[key], expected[key] = value, value
    x.T[3], expected.T[3] = 6, 6
    np.testing.assert_array_equal(x.numpy(), expected)


def test_arrays_are_cast_as_a_store_casts():
    client = ruda.ComputeClient()
    x, values = client.zeros((2, 3), ruda.u8), np.array([-5.5, 2.9, 1e9], np.float32)
    x[0], x[1] = values, client.array(values)
    assert x.numpy().tolist() == [[0, 2, 255]] * 2


@pytest.mark.parametrize(
    "value, error, words",
    [
        (np.ones(3), ValueError, r"\(3,\) cannot be assigned to a tensor of shape \(4,\)"),
        (np.ones((2, 4)), ValueError, "cannot be assigned"),
        (np.ones(4, complex), TypeError, "complex"),
        (300, OverflowError, "300"),
        (np.ma.masked_all(4), TypeError, "masked"),
    ],
)
def test_a_wrong_value_changes_nothing(value, error, words):
    x = ruda.ComputeClient().zeros(4, ruda.u8)
    with pytest.raises(error, match=words):
        x[:] = value
    assert not x.numpy().any()


@pytest.mark.parametrize(
    "view", [lambda x: x, lambda x: x.T, lambda x: x[::-1], lambda x: x[:, ::2], lambda x: x[1:3, 1:4], lambda x: x[:0]]
)
@pytest.mark.parametrize("shape", [(-1,), (2, -1), (-1, 1, 3)])
def test_reshape_is_a_view_exactly_where_numpys_is(view, shape):
    expected = np.arange(24.0).reshape(4, 6)
    x = ruda.ComputeClient().array(expected)
    np.testing.assert_array_equal(view(x).reshape(shape).numpy(), view(expected).reshape(shape))
    view(x).reshape(*shape)[...], view(expected).reshape(shape)[...] = -1, -1
    np.testing.assert_array_equal(x.numpy(), expected)


def test_equality_is_of_the_elements():
    x = ruda.ComputeClient().array([1, 2])
    assert x[0] == 1 and x[0] != x[1] and 2 in x and 3 not in x
    assert (x == x[::-1]).tolist() == [False, False] and {x: "kept"}[x] == "kept"


def test_a_reshape_must_keep_the_size():
    x = ruda.ComputeClient().zeros((2, 3))
    with pytest.raises(ValueError, match="size 6"):
        x.reshape(4)
    assert x[0, 0].reshape(1, 1).reshape(()).shape == ()


def test_capabilities_say_what_compiles():
    @ruda.kernel
    def count(x):
        ruda.atomic.or_(x, 0, 1)

    client = ruda.ComputeClient()
    can = client.capabilities
    assert ruda.f4e2m1 in can.dtypes and np.dtype("f2") in can.dtypes
    assert (can.forward_progress and "acquire" in can.atomic_orders) or portable.is_portable()
    assert ruda.c64 in can.operations["numpy.exp"] and ruda.c64 not in can.operations["math.erf"]
    assert ruda.u8 in can.atomics["or_"] and ruda.f32 not in can.atomics["or_"]
    count[1, can.max_threads](client.zeros(1, ruda.u8))
    with pytest.raises(ruda.CompileError):
        count[1, 1](client.zeros(1, ruda.f32))
    with pytest.raises(ruda.LaunchError):
        count[1, can.max_threads + 1](client.zeros(1, ruda.u8))

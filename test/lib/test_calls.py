"""What every library function does with its arrays, shown on a function of the test's own."""

import numpy as np
import pytest

import ruda
from ruda.lib import blas, dnn, prim, random, sparse
from ruda.lib._calls import Call


@ruda.kernel
def subtract_reversed(x, y, out):
    assert x.shape == y.shape == out.shape
    i = ruda.position()
    out[i] = x[i] - y[len(y) - 1 - i]


def difference(x, y, out=None, has_gradient=False):
    call = Call("difference", x, y, out=out)
    a, b = (call.reshape(tensor, (tensor.size,)) for tensor in call.tensors)
    subtract_reversed.over(a.size)(a, b, call.output(call.tensors[0].shape, a.dtype).reshape(a.size))
    return call.result((lambda gradient: (gradient, -gradient.flip(0))) if has_gradient else None)


X, Y = np.arange(6, dtype=np.float32), np.arange(6, dtype=np.float32) ** 2
EXPECTED = X - Y[::-1]


def test_each_kind_comes_back(client):
    found = difference(X, Y.tolist())
    assert type(found) is np.ndarray and found.flags.writeable and np.array_equal(found, EXPECTED)
    found = difference(client.array(X), client.array(Y))
    assert type(found) is ruda.Tensor and np.array_equal(found, EXPECTED)
    assert repr(difference(np.float32(5), np.float32(2))) == "np.float32(3.0)"
    assert difference(X[:0], Y[:0]).shape == (0,)


def test_pytorch_comes_back(torch, place):
    for where in {place, "cpu"}:
        x, y = (torch.tensor(one, device=where).bfloat16() for one in (X, Y))
        assert torch.equal(difference(x, y), x - y.flip(0)) and difference(x[:0], y[:0]).dtype == x.dtype
        out = torch.zeros(12, device=where, dtype=x.dtype)
        assert torch.equal(difference(x, y, out[::2]), x - y.flip(0)) and not out[1::2].any()


@pytest.mark.only("cpu")
def test_jax_comes_back():
    jnp = pytest.importorskip("jax.numpy")
    found = difference(jnp.asarray(X), Y)
    assert isinstance(found, jnp.ndarray) and np.array_equal(found, EXPECTED)


@pytest.mark.only("cuda")
def test_cupy_comes_back():
    cupy = pytest.importorskip("cupy")
    assert np.array_equal(difference(cupy.asarray(X), cupy.asarray(Y)).get(), EXPECTED)


@pytest.mark.only("cuda")
def test_pytorch_captures_every_step(torch):
    x, y = (torch.tensor(one, device="cuda").reshape(2, 3).T for one in (X, Y))
    difference(x, y)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        found = difference(x, y)
    x += 10
    graph.replay()
    assert torch.equal(found, x - y.flip(0, 1))


def test_out_may_be_strided_of_another_dtype_or_an_argument(client):
    for make in np.array, client.array:
        wide, y = make(np.zeros(12, np.float16)), make(Y)
        view = wide[::-2]
        assert difference(make(X), y, view) is view
        assert np.array_equal(np.asarray(wide)[::-2], EXPECTED) and not np.asarray(wide)[::2].any()
        assert np.array_equal(difference(make(X), y, out=y), EXPECTED)
    swapped = np.zeros(6, ">f4")
    assert np.array_equal(difference(X, Y, swapped), EXPECTED)


def test_a_wrong_out_is_named():
    with pytest.raises(ValueError, match=r"`out` has shape \(5,\), but the result has \(6,\)"):
        difference(X, Y, np.zeros(5))
    with pytest.raises(TypeError, match="`out` has dtype int32"):
        difference(X, Y, np.zeros(6, np.int32))
    with pytest.raises(TypeError, match="must be an array"):
        difference(X, Y, [0] * 6)
    with pytest.raises(ValueError, match="`out` is read-only"):
        difference(X, Y, np.broadcast_to(np.zeros(6, np.float32), 6))


def test_arrays_of_two_devices_are_refused(client):
    other = ruda.ComputeClient("sim" if client == ruda.ComputeClient("cpu") else "cpu")
    with pytest.raises(ruda.LaunchError, match="different devices"):
        difference(client.array(X), other.array(Y))
    assert np.array_equal(difference(X, other.array(Y)), EXPECTED)


def test_a_gradient_is_given_or_refused(torch, place):
    x, y = (torch.tensor(one, device=place, requires_grad=True) for one in (X, Y))
    (difference(x, y, has_gradient=True).relu_() + x).sum().backward()
    assert x.grad.tolist() == list(1 + (EXPECTED > 0)) and y.grad.tolist() == list(-1.0 * (EXPECTED > 0)[::-1])
    with pytest.raises(NotImplementedError, match="difference has no gradient"):
        (difference(x, y) + x).sum().backward()
    with pytest.raises(ValueError, match="cannot record a gradient"):
        difference(x, y, torch.empty_like(x))
    with torch.no_grad():
        assert not difference(x, y).requires_grad


@pytest.mark.filterwarnings("ignore:`torch.jit.script`")
def test_no_gradient_is_dropped_in_silence(torch, place):
    x, y = (torch.tensor(one, device=place) for one in (X, Y))
    recorded = x.clone().requires_grad_() * 2
    with pytest.raises(ValueError, match="cannot record a gradient"):
        difference(x, y, recorded)
    assert torch.equal(recorded, 2 * x)
    (slope,) = torch.autograd.grad(difference(recorded, y, has_gradient=True).sum(), recorded, create_graph=True)
    assert slope.tolist() == [1] * 6
    with pytest.raises(NotImplementedError, match="gradient of difference has no gradient"):
        (slope + recorded).sum().backward()
    with torch.autograd.forward_ad.dual_level():
        assert torch.equal(difference(x, y), x - y.flip(0))
        with pytest.raises(NotImplementedError, match="forward-mode"):
            difference(torch.autograd.forward_ad.make_dual(x, y), y)


@pytest.mark.only("cpu", "cuda")
def test_lazily_conjugated_and_negated_views_are_read(torch, place):
    z = torch.tensor(X + 1j * Y, device=place)
    assert torch.equal(difference(z.conj(), z), z.conj() - z.flip(0))
    assert torch.equal(difference(z.real, z.conj().imag), z.real + z.imag.flip(0))
    assert torch.equal(blas.axpy(z, z.conj()), z + z.conj())
    with pytest.raises(TypeError, match="lazily"):
        difference(z, z, z.clone().conj())


@pytest.mark.only("cpu", "cuda")
def test_dtypes_and_numbers_of_other_kinds(torch, place):
    x = torch.tensor(X, device=place)
    assert torch.equal(prim.cumsum(x, 0, torch.float64), x.cumsum(0, dtype=torch.float64))
    assert random.uniform(1, 2, torch.float64) == random.uniform(1, 2, np.float64)
    assert sparse.coo_array((2, 2), dtype=torch.float32).dtype == np.float32
    assert blas.axpy(X, Y.copy(), a=np.array(2.0)).tolist() == list(2 * X + Y)
    assert dnn.hardtanh(np.array([1, 2**64 - 1], np.uint64), 2, np.inf).tolist() == [2, 2**64 - 1]

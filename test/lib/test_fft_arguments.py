"""NumPy's arguments, dtypes and errors. The lengths are few, since each one compiles."""

import numpy as np
import pytest

import ruda
from ruda.lib import fft

rng = np.random.default_rng(0)
quick = pytest.mark.only("cpu", "cuda")
X = rng.standard_normal((4, 4, 4)).astype(np.float32)
Z = X + 1j * X[::-1].T


def assert_same(found, expected, tolerance=1e-5):
    assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
    np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance)


def argument_of(name):
    return X if name.startswith(("rfft", "ihfft")) else Z


@pytest.mark.only("cpu")
def test_it_has_all_of_numpys_names():
    assert set(np.fft.__all__) <= set(fft.__all__)


@quick
@pytest.mark.parametrize("norm", [None, "backward", "ortho", "forward"])
def test_each_function_and_norm(norm):
    reference = pytest.importorskip("scipy.fft")
    for name in fft.__all__:
        if not name.endswith(("freq", "shift")):
            expected = getattr(np.fft if hasattr(np.fft, name) else reference, name)(argument_of(name), norm=norm)
            assert_same(getattr(fft, name)(argument_of(name), norm=norm), expected)


@quick
def test_random_lengths_axes_and_strides():
    for _ in range(8):
        name = rng.choice(["fftn", "ifftn", "rfftn", "irfftn"])
        x = argument_of(name).transpose(rng.permutation(3))[:: rng.choice([1, -1]), : rng.integers(2, 5)]
        axes = rng.integers(-3, 3, rng.integers(1, 4)).tolist()
        s = rng.choice([-1, 2, 3, 5], len(axes)).tolist()
        assert_same(getattr(fft, name)(x, s, axes), getattr(np.fft, name)(x, s, axes))
    assert_same(fft.fft(np.broadcast_to(Z[0, 0], (3, 4))), np.fft.fft(np.tile(Z[0, 0], (3, 1))))


@quick
def test_deprecated_lengths_warn_and_work():
    for options in {"s": (4, 4)}, {"s": (None, 4), "axes": (1, 2)}:
        with pytest.warns(DeprecationWarning, match="`s`") as caught:
            assert_same(fft.fftn(Z, **options), np.fft.fft2(Z))
        assert caught[0].filename == __file__


@quick
@pytest.mark.parametrize("dtype", [bool, np.int16, np.float16, ">f4"])
def test_dtypes(dtype):
    x = (8 * abs(X[0])).astype(dtype)
    for name in "fft", "rfft", "irfft":
        expected = getattr(np.fft, name)(x)
        assert_same(getattr(fft, name)(x), expected, 64 * np.finfo(expected.dtype).eps)


@quick
def test_each_kind_comes_back(client, torch, place):
    assert_same(fft.fft([1, 2, 0, -1]), np.fft.fft([1, 2, 0, -1]), 0)
    found = fft.fft(client.array(Z))
    assert type(found) is ruda.Tensor
    assert_same(found.numpy(), np.fft.fft(Z))
    x = torch.tensor(X, device=place).bfloat16()
    torch.testing.assert_close(fft.rfft(x), torch.fft.rfft(x.float()))


def test_out(client):
    z, room = client.array(Z), client.zeros((4, 4, 8), ruda.c64)
    view = room[..., ::-2]
    assert fft.fft(z, out=view) is view and not room.numpy()[..., ::2].any()
    assert_same(view.numpy(), np.fft.fft(Z))
    assert_same(fft.ifft(z, out=z).numpy(), np.fft.ifft(Z))
    assert_same(fft.fft2(z, out=z).numpy(), np.fft.fft(Z, axis=1))
    assert_same(fft.fft(Z, out=np.zeros(Z.shape, complex)), np.fft.fft(Z).astype(complex))


def test_empty_arrays():
    assert_same(fft.fft(Z[:0]), np.fft.fft(Z[:0]))
    assert_same(fft.rfft(X[..., :0], 6), np.zeros((4, 4, 4), np.complex64))
    assert_same(fft.irfft2(Z[:0]), np.fft.irfft2(Z[:0]))
    assert_same(fft.fftn(X, axes=()), X)
    assert_same(fft.fftshift(X[:, :0]), X[:, :0])


@pytest.mark.only("cpu")
@pytest.mark.parametrize(
    ("error", "text", "work"),
    [
        (ValueError, r"data points \(0\)", lambda m: m.fft(Z, 0)),
        (ValueError, r"data points \(0\)", lambda m: m.fft(Z[..., :0])),
        (ValueError, r"data points \(0\)", lambda m: m.irfft(Z[..., :1])),
        (ValueError, r"data points \(-2\)", lambda m: m.fftn(Z, [-2], [0])),
        (ValueError, "`norm` is 'both'", lambda m: m.ifft(Z, norm="both")),
        (ValueError, "`s` has 1 lengths", lambda m: m.fft2(Z, (4,))),
        (ValueError, "`out` has shape", lambda m: m.rfft(X, out=np.zeros_like(Z))),
        (ValueError, "`n` should be an integer", lambda m: m.fftfreq(4.0)),
        (TypeError, "`out` has dtype", lambda m: m.fft(Z, out=np.zeros_like(X))),
        (TypeError, "takes a real array", lambda m: m.rfft(Z)),
        (TypeError, "integer", lambda m: m.fft(Z, 4.0)),
        (IndexError, "axis 3 is out of bounds", lambda m: m.fft(Z, axis=3)),
        (IndexError, "axis -1 is out of bounds", lambda m: m.fft(np.float32(1))),
        (IndexError, "axis -2 is out of bounds", lambda m: m.fft2(Z[0, 0])),
        (IndexError, "at least one axis", lambda m: m.rfftn(X, axes=())),
        (IndexError, "axis 3 is out of bounds", lambda m: m.fftshift(X, 3)),
    ],
)
def test_errors_are_numpys(error, text, work):
    with pytest.raises(error):
        work(np.fft)
    with pytest.raises(error, match=text):
        work(fft)


@pytest.mark.parametrize("axes", [None, 1, (0, -1), (1, 1), ()])
def test_shifts(axes):
    x = np.arange(60, dtype=np.int16).reshape(3, 5, 4)[:, ::-1]
    assert_same(fft.fftshift(x, axes), np.fft.fftshift(x, axes), 0)
    assert_same(fft.ifftshift(x, axes), np.fft.ifftshift(x, axes), 0)


@quick
def test_gradients(torch, place):
    x = torch.arange(5.0, device=place, requires_grad=True)
    (fft.fftshift(x) * x.detach()).sum().backward()
    assert x.grad.tolist() == [2, 3, 4, 0, 1]
    with pytest.raises(NotImplementedError, match="rfft has no gradient"):
        fft.rfft(x[:4]).abs().sum().backward()


@quick
def test_frequencies(client):
    for name in "fftfreq", "rfftfreq":
        for n in 1, 6, 7:
            assert_same(getattr(fft, name)(n, 0.3), expected := getattr(np.fft, name)(n, 0.3), 0)
        found = getattr(fft, name)(7, 0.3, device=client)
        assert found.client == client and found.numpy().tolist() == expected.tolist()
        out = client.zeros(len(expected), ruda.f32)
        assert getattr(fft, name)(7, 0.3, out=out) is out
        assert_same(out.numpy(), expected.astype(np.float32), 0)

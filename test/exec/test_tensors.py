"""Ruda's own tensors, and other libraries'."""

import gc
import importlib.util
import subprocess
import sys

import numpy as np
import portable
import pytest

import ruda
from ruda.core import dtypes


@ruda.kernel
def double(x, out):
    assert x.shape == out.shape
    out[ruda.position()] = 2 * x[ruda.position()]


def ramp(*shape):
    return np.arange(np.prod(shape), dtype=np.float32).reshape(shape)


@pytest.fixture
def exports(device):
    portable.need(not portable.is_portable(), "memory that other libraries can use")


@pytest.fixture
def gpu(device):
    if not device.startswith("cuda"):
        pytest.skip("only CUDA shares streams with other libraries")


class OnlyDLPack:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


def test_every_dtype_goes_there_and_back(client):
    for dtype in dtypes.ALL:
        host = (ramp(2, 3) + 1).astype(dtype.scalar_type)
        tensor = client.array(host)
        assert (tensor.shape, tensor.dtype, tensor.ndim, tensor.size, len(tensor)) == ((2, 3), host.dtype, 2, 6, 2)
        assert tensor.numpy().tobytes() == host.tobytes() and tensor.numpy().dtype == host.dtype
        assert client.full(5, 2, host.dtype).numpy().tobytes() == np.full(5, 2, host.dtype).tobytes()


def test_making_tensors(client):
    assert client.array([[1, 2]], ruda.u8).numpy().tolist() == [[1, 2]]
    assert client.array(client.array(2.5)).numpy().shape == ()
    assert client.array(np.broadcast_to(ramp(3)[::-1], (2, 3))).numpy().tolist() == [[2, 1, 0]] * 2
    assert client.zeros((2, 0)).numpy().shape == (2, 0) and client.empty([3]).dtype == np.float64
    assert not client.zeros(100_001, ruda.i16).numpy().any()
    assert (client.full(100_001, 0.1).numpy() == 0.1).all()
    for error, arguments in (ValueError, (-1,)), (TypeError, (1.5,)), (TypeError, (1, str)):
        with pytest.raises(error):
            client.empty(*arguments)


def test_a_tensor_shares_no_memory_with_the_host(client):
    tensor = client.array(host := ramp(3))
    host[0] = tensor.numpy()[1] = 9
    assert np.asarray(tensor).tolist() == [0, 1, 2]


def test_running_out_of_memory_leaves_the_client_usable(client):
    with pytest.raises(ruda.DeviceError):
        client.empty(1 << 55, ruda.u8)
    assert client.zeros(2).numpy().tolist() == [0, 0]


def test_views_index_as_numpys_do(client):
    host, s = ramp(4, 5, 6), np.s_
    tensor = client.array(host)
    for key in 1, -1, s[1:3], s[::-1, 2], s[..., ::-4], s[None, 0, ..., None, 1], s[1, 2, 3], s[9:], s[3:1, ::2], ():
        np.testing.assert_array_equal(tensor[key].numpy(), host[key], strict=True)
        np.testing.assert_array_equal(tensor[key].T.numpy(), host[key].T, strict=True)
    assert [float(cell) for cell in tensor[1, 2]] == host[1, 2].tolist() and int(tensor[0, 1, 1]) == 7
    assert (f"{tensor[0, 1, 1]:.1f}", f"{tensor}", complex(tensor[0, 1, 1])) == ("7.0", repr(tensor), 7)
    for key in 4, -5, s[0, 0, 0, 0], s[..., ...], [0], 1.0, True:
        with pytest.raises(IndexError):
            tensor[key]


@pytest.mark.parametrize("key", [np.s_[:, :], np.s_[1:, 3:], np.s_[::-1, ::-2], np.s_[::3, 4:5]], ids=str)
def test_kernels_use_views_in_place(client, key):
    x, out, expected = client.array(ramp(40, 36)), client.zeros((36, 40), ruda.f32), np.zeros((36, 40), np.float32)
    double.over(x[key].shape)(x[key], out.T[key])
    expected.T[key] = 2 * ramp(40, 36)[key]
    np.testing.assert_array_equal(out.numpy(), expected)


def test_overlapping_views_are_refused(client):
    x = client.array(ramp(8))
    with pytest.raises(ruda.AliasError):
        double.over(7)(x[1:], x[:-1])
    double.over(4)(x[::2], x[1::2])
    assert x.numpy().tolist() == [0, 0, 2, 4, 4, 8, 6, 12]


def test_a_tensor_outlives_its_last_name(client):
    n = 1 << 20
    out = client.empty(n, ruda.f32)
    double.over(n)(client.array(ramp(n)), out)
    gc.collect()
    client.zeros(n, ruda.f32)
    np.testing.assert_array_equal(out.numpy(), 2 * ramp(n))


def test_anything_with_dlpack(client):
    x, out = ramp(6)[::-2], ramp(3)
    double.over(3)(OnlyDLPack(x), OnlyDLPack(out))
    assert out.tolist() == [10, 6, 2]
    out.flags.writeable = False
    with pytest.raises(ruda.LaunchError, match="read-only"):
        double.over(3)(x, OnlyDLPack(out))
    tensor = client.array(ramp(6))
    if portable.is_portable():
        with pytest.raises(BufferError):
            tensor.__dlpack__()
    else:
        double.over(3)(OnlyDLPack(tensor[::2]), OnlyDLPack(tensor[1::2]))
        assert tensor.numpy().tolist() == [0, 0, 2, 4, 4, 8]


def test_dlpack_says_that_each_f4e2m1_fills_a_byte(client, exports):
    x, out = client.array(np.array([0.5, -3, 6], ruda.f4e2m1)), client.zeros(3, ruda.f32)
    double.over(3)(OnlyDLPack(x), out)
    assert out.numpy().tolist() == [1, -6, 6]
    with pytest.raises(BufferError, match="fills a byte"):
        x.__dlpack__()


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "int64", "complex64"])
def test_pytorch_tensors_of_any_strides(torch, place, dtype):
    x = torch.arange(48, device=place).to(getattr(torch, dtype)).reshape(6, 8)[1:, 1::2]
    out = torch.zeros(4, 5, dtype=x.dtype, device=place).T
    double.over(x.shape)(x, out)
    assert torch.equal(out, 2 * x)


def test_pytorch_tensors_on_the_host_run_on_the_default_device(torch):
    out = torch.zeros(4)
    double.over(4)(ramp(4), out)
    assert out.tolist() == [0, 2, 4, 6]


def test_autograd_learns_of_a_write(torch, place):
    x = torch.ones(4, device=place, requires_grad=True)
    y = x * 3
    loss, version = (y * y).sum(), x._version
    double.over(4)(x, y)
    assert y.tolist() == [2] * 4 and x._version == version
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()
    with torch.inference_mode():
        double.over(4)(x, out := torch.zeros(4, device=place))
    assert out.tolist() == [2] * 4


def test_a_repeated_launch_notices_a_pytorch_tensor_change_in_place(torch, place):
    x, out = torch.arange(4.0, device=place), torch.zeros(4, device=place)
    other = torch.arange(10.0, 18.0, device=place)[:4]
    for change in lambda: x.set_(other), lambda: x.as_strided_((4,), (2,)):
        for _ in range(3):
            double.over(4)(x, out)
        change()
        version = out._version
        double.over(4)(x, out)
        assert torch.equal(out, 2 * x) and out._version == version + 1
    with pytest.raises(ruda.LaunchError, match="contract"):
        double.over(4)(x.resize_(3), out)
    with torch.inference_mode():
        double.over(4)(other, out := torch.zeros(4, device=place))
    assert out.tolist() == [20, 22, 24, 26]


def test_pytorch_tensors_that_are_not_plain_memory(torch, place):
    z = torch.ones(4, dtype=torch.complex64, device=place)
    for x in z.conj(), z.conj().imag, torch.ones(4, device="meta"), torch.ones(4).to_sparse():
        for _ in range(3):
            double.over(4)(z if x.is_complex() else z.imag, z.clone())
        with pytest.raises(ruda.LaunchError, match="`x`"):
            double.over(4)(x, z.clone())
    with pytest.raises(ruda.AliasError):
        double.over(4)(z, z.clone()[:1].expand(4))


def test_pytorch_shares_a_tensors_memory(torch, place, client, exports):
    tensor = client.array(ramp(2, 3), ruda.bf16)
    shared = torch.from_dlpack(tensor.T)
    assert shared.dtype == torch.bfloat16 and shared.device.type == place
    shared += 1
    assert tensor.numpy().astype(int).tolist() == [[1, 2, 3], [4, 5, 6]]
    del tensor
    gc.collect()
    assert client.array(shared).numpy().astype(int).tolist() == [[1, 4], [2, 5], [3, 6]]


def test_a_launch_follows_pytorchs_current_stream(gpu, torch, place, client):
    n = 1 << 22
    out, last = client.zeros(n, ruda.f32), client.zeros(n, ruda.f32)
    with torch.cuda.stream(torch.cuda.Stream()):
        x = torch.zeros(n, device=place)
        double.over(n)(x, out)
        for _ in range(200):
            x += 1
        double.over(n)(x, out)
    double.over(n)(out, last)
    assert (last.numpy() == 800).all()


def test_a_warm_launch_can_be_captured_by_pytorch(gpu, torch, place):
    x, graph = torch.ones(64, device=place), torch.cuda.CUDAGraph()
    double.over(64)(x, x)
    with torch.cuda.graph(graph):
        double.over(64)(x, x)
    graph.replay()
    graph.replay()
    assert x.tolist() == [8] * 64


def test_cupy_and_the_cuda_array_interface(gpu, client):
    cupy = pytest.importorskip("cupy", reason="CuPy is not installed")

    class OnlyInterface:
        def __init__(self, array):
            self.array, self.__cuda_array_interface__ = array, array.__cuda_array_interface__

    tensor = client.zeros(4, ruda.f32)
    with cupy.cuda.Stream(non_blocking=True):
        x = cupy.arange(8, dtype=cupy.float32)
        double.over(4)(x[::-2], x[::2])
        double.over(4)(OnlyInterface(x[::2]), tensor)
        assert cupy.asarray(tensor).tolist() == [28, 20, 12, 4]
        with pytest.raises(ruda.LaunchError, match="different devices"):
            double.over(4)(ramp(4), x[:4])


WITH_JAX = """\
import jax, numpy as np, pytest, ruda
@ruda.kernel
def double(x, out):
    out[ruda.position()] = 2 * x[ruda.position()]
x = jax.numpy.arange(6, dtype="bfloat16").reshape(2, 3)
out = np.zeros((2, 3)) if x.device.platform == "cpu" else ruda.ComputeClient("cuda").zeros((2, 3))
double.over((2, 3))(x, out)
with pytest.raises(ruda.LaunchError, match="read-only"):
    double.over((2, 3))(out, x)
print(np.asarray(out).tolist(), ruda.ComputeClient().array(x).dtype)
"""


@pytest.mark.skipif(importlib.util.find_spec("jax") is None, reason="JAX is not installed")
def test_jax_arrays_are_inputs_only(tmp_path, monkeypatch):
    """In a process of its own, since JAX's threads would endanger the tests that fork."""
    # Or JAX takes most of the card from whatever runs beside it.
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    (script := tmp_path / "job.py").write_text(WITH_JAX)
    assert subprocess.check_output([sys.executable, script]) == b"[[0.0, 2.0, 4.0], [6.0, 8.0, 10.0]] bfloat16\n"


def test_pytorch_tensors_are_assigned_and_copied_in_order(torch, place, client):
    x, out = torch.arange(6.0, device=place).reshape(2, 3), client.zeros((3, 2), ruda.f32)
    out[...] = x.T
    x += 1
    assert out.numpy().tolist() == [[0, 3], [1, 4], [2, 5]] and client.array(x).numpy().tolist() == x.tolist()


def test_tuning_puts_back_what_pytorch_wrote_and_leaves_autograd_alone(torch, place):
    @ruda.autotune(n=[1, 2])
    def work(x, out, *, n):
        out += 1
        double.over(4)(out, out)

    x, out = torch.ones(4, device=place, requires_grad=True), torch.ones(4, device=place)
    squares = (x * x).sum()
    work(x, out)
    squares.backward()
    assert out.tolist() == [4] * 4 and x.grad.tolist() == [2] * 4


def test_a_graph_of_pytorch_tensors_replays_on_its_current_stream(gpu, torch, place, client):
    x = torch.ones(1 << 20, device=place)
    with client.capture() as graph:
        double.over(len(x))(x, x)
    with torch.cuda.stream(stream := torch.cuda.Stream()):
        stream.wait_stream(torch.cuda.default_stream())
        for _ in range(10):
            x += 1
            graph.replay()
        assert x.min() == x.max() == 3 * 2**10 - 2 and x._version == 20


def test_views_by_transposing_broadcasting_and_reinterpreting(client):
    host = ramp(2, 3, 4)
    x = client.array(host)
    assert x.client == client and x.strides == host.strides and x[1].address == x.address + 48
    assert np.array_equal(x.transpose(2, 0, -2).numpy(), host.transpose(2, 0, 1)) and x.transpose().shape == (4, 3, 2)
    double.over((2, 5, 4))(x[:, :1].broadcast_to((2, 5, 4)), out := client.empty((2, 5, 4), ruda.f32))
    assert np.array_equal(out.numpy(), 2 * np.broadcast_to(host[:, :1], (2, 5, 4)))
    double.over((2, 3, 2))(x.view(ruda.c64), pairs := client.empty((2, 3, 2), ruda.c64))
    assert np.array_equal(pairs.view(ruda.f32).numpy(), 2 * host)
    assert x.reshape(6, 4, copy=True).address != x.reshape(6, 4, copy=False).address == x.address
    for wrong in lambda: x.T.reshape(24, copy=False), lambda: x.T.view(ruda.u8), lambda: x.broadcast_to((3, 3, 4)):
        with pytest.raises(ValueError):
            wrong()


def test_asarray_lends_a_host_array_to_the_devices_on_the_host(device, client):
    host = ramp(4, 3)
    x = ruda.asarray(host)
    assert x.client == client and ruda.asarray(x) is x
    for _ in range(3):
        double.over(3)(x[1], x[2])
    x[3] = x[2]
    assert x.numpy()[3].tolist() == [6, 8, 10]
    if device in ("cpu", "sim"):
        assert np.array_equal(host, x.numpy()) and np.shares_memory(np.from_dlpack(x), host)
        host.flags.writeable = False
        for write in lambda: double.over(3)(x[1], x[2]), lambda: x.__setitem__(0, 1):
            with pytest.raises(ruda.LaunchError, match="read-only"):
                write()


def test_asarray_lends_a_pytorch_tensor(device, torch, place):
    if place == "cpu" and device not in ("cpu", "sim"):
        pytest.skip("it would be a copy")
    theirs = torch.ones(2, 3, device=place)
    x = ruda.asarray(theirs)
    for _ in range(3):
        version = theirs._version
        double.over(3)(x[0], x[1])
        assert theirs._version > version
    assert theirs.tolist() == torch.from_dlpack(x).tolist() == [[1, 1, 1], [2, 2, 2]]


def test_enqueue_gives_another_library_its_turn(device, client):
    x, calls = client.array(ramp(4)), []
    if device.startswith(portable.KINDS):
        with pytest.raises(ruda.DeviceError, match="no stream"):
            client.enqueue(calls.append, reads=[x])
        return
    client.enqueue(calls.append, writes=[x])
    assert calls == [0]
    with pytest.raises(ruda.LaunchError, match="is not on"):
        client.enqueue(calls.append, reads=[ramp(4)])

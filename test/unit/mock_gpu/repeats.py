"""A warm launch remembers what it has checked. Each case changes one thing after the same launch has run often."""

import ctypes
import functools
import math
import os
import weakref
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from lib import walks

import ruda
from ruda.driver.kernel import Kernel
from ruda.runtime import arrays
from ruda.runtime.gpu.streams import Streams

N, OFFSET = 8, 0


def affine(x, y, a):
    assert len(x) == len(y)
    y[ruda.position()] = a * x[ruda.position()] + OFFSET


@pytest.fixture
def client(gpu):
    return ruda.ComputeClient("cuda")


@pytest.fixture
def warm():
    """Repeats a launch until it goes the quickest way, and gives its kernel."""

    def warm(*args, function=affine):
        kernel = ruda.kernel(function)
        for _ in range(3):
            kernel.over(N)(*args)
        with pytest.MonkeyPatch.context() as patch:
            patch.delattr(Kernel, "_launch")
            patch.delattr(Streams, "submit")
            kernel.over(N)(*args)
        return kernel

    return warm


def tensors(client, count=2):
    return [client.zeros(N, ruda.f32) for _ in range(count)]


def addresses(launch):
    return launch.parameter(0), launch.parameter(1)


def scalars(launch, kind):
    return [launch.parameter(place, kind) for place in range(2, len(launch.words))]


def test_other_tensors_and_extents_reach_the_driver(gpu, client, warm):
    x, y, z = tensors(client, 3)
    kernel, large = warm(x, y, 2.0), client.zeros(1 << 16, ruda.f32)
    for a, b in (x, z), (x, y), (y, x), (large[: 1 << 15], large[1 << 15 :]), (x, y), (x, y):
        kernel.over(len(a))(a, b, 2.0)
        assert addresses(gpu.launches[-1]) == (a._view.address, b._view.address)
        assert (gpu.launches[-1].grid[0] > 1) == (len(a) > N)


@pytest.mark.parametrize("kind", [float, ruda.f32])
def test_numbers_that_are_equal_may_differ(gpu, client, warm, kind):
    x, y = tensors(client)
    kernel = warm(x, y, kind(0))
    signs = [math.copysign(1, value) for value in scalars(gpu.launches[-1], ctypes.c_float)]
    kernel.over(N)(x, y, kind(-0.0))
    assert [math.copysign(1, value) for value in scalars(gpu.launches[-1], ctypes.c_float)] != signs


def test_a_refused_launch_is_refused_again_and_spoils_nothing(gpu, client, warm):
    whole = client.zeros(3 * N, ruda.f32)
    x, y = whole[:N], whole[2 * N :]
    kernel, before = warm(x, y, 2.0), gpu.launches[-1]
    for error, other in (ruda.AliasError, whole[4 : N + 4]), (ruda.LaunchError, whole[N:]):
        for _ in range(2):
            with pytest.raises(error):
                kernel.over(N)(x, other, 2.0)
        kernel.over(N)(x, y, 2.0)
        assert addresses(gpu.launches[-1]) == addresses(before)


def test_a_launch_that_went_the_long_way_leaves_no_parameters_behind(gpu, client, warm):
    x, y, z = tensors(client, 3)
    kernel = warm(x, y, 2.0)
    with client.capture() as graph:
        kernel.over(N)(x, z, 2.0)
    count = len(gpu.launches)
    kernel.over(N)(x, y, 2.0)
    graph.replay()
    assert [launch.parameter(1) for launch in gpu.launches[count:]] == [y._view.address, z._view.address]


def test_globals_and_settings_are_read_again(gpu, client, warm, monkeypatch):
    x, y = tensors(client)
    kernel = warm(x, y, 2.0)
    with monkeypatch.context() as patch:
        patch.delitem(globals(), "OFFSET")
        with pytest.raises(ruda.CompileError, match="OFFSET"):
            kernel.over(N)(x, y, 2.0)
    monkeypatch.setenv("RUDA_CUDA_COMPILER", "ptx")
    monkeypatch.setenv("RUDA_PTX_VERSION", "8.0")
    for _ in range(3):
        kernel.over(N)(x, y, 2.0)
        assert b".version 8.0" in (image := gpu.launches[-1].image)
    monkeypatch.setitem(globals(), "OFFSET", 5)
    for _ in range(3):
        kernel.over(N)(x, y, 2.0)
        assert gpu.launches[-1].image != image
    monkeypatch.delenv("RUDA_CUDA_COMPILER")
    kernel.over(N)(x, y, 2.0)
    assert gpu.launches[-1].image.startswith(b"\x7fELF")


def test_another_stream_is_ordered_both_ways(gpu, client, warm):
    x, y = tensors(client)
    kernel = warm(x, y, 2.0)
    gpu.calls.clear()
    with client.stream():
        kernel.over(N)(x, y, 2.0)
        side = gpu.launches[-1].stream
    kernel.over(N)(x, y, 2.0)
    assert gpu.calls == [("order", 0, side), ("launch", side), ("order", side, 0), ("launch", 0)]


@pytest.mark.parametrize("contexts", [[], [101]])
def test_a_thread_with_another_context_launches_in_the_right_one(gpu, client, warm, contexts):
    x, y = tensors(client)
    kernel = warm(x, y, 2.0)

    def work():
        gpu.contexts[:] = contexts
        kernel.over(N)(x, y, 2.0)
        return gpu.contexts

    gpu.launches.clear()
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(work).result() == (contexts or [100])
    assert [launch.context for launch in gpu.launches] == [100]


def test_threads_that_share_a_kernel_keep_their_own_parameters(gpu, client, warm):
    pairs = [tensors(client) for _ in range(4)]
    kernel = warm(*pairs[0], 2.0)
    gpu.launches.clear()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda pair: [kernel.over(N)(*pair, 2.0) for _ in range(100)], pairs))
    expected = [(x._view.address, y._view.address) for x, y in pairs] * 100
    assert sorted(map(addresses, gpu.launches)) == sorted(expected)


def test_a_pending_failure_stops_the_launch(gpu, client, warm):
    def positive(x):
        assert x[ruda.position()] > 0, "not positive"

    (x,) = tensors(client, 1)
    kernel = warm(x, function=positive)
    signature, launch = kernel.over(N).compile(x, target="cuda").signature, gpu.launches[-1]
    names = [binding["name"] for binding in signature["bindings"]] + [scalar["text"] for scalar in signature["scalars"]]
    tag = launch.parameter(next(place for place, name in enumerate(names) if "tag" in name), ctypes.c_uint32)
    site = [site["kind"] for site in signature["sites"]].index("AssertionError")
    ctypes.c_uint64.from_address(launch.parameter(names.index("$failure"))).value = tag << 32 | site
    gpu.launches.clear()
    with pytest.raises(AssertionError, match="not positive"):
        kernel.over(N)(x)
    assert not gpu.launches


def test_the_drivers_refusal_is_an_error(gpu, client, warm):
    x, y = tensors(client)
    kernel, gpu.on_launch = warm(x, y, 2.0), lambda launch: 1 / 0
    with pytest.raises(ruda.DeviceError, match="launch the kernel: CUDA_ERROR_INVALID_VALUE"):
        kernel.over(N)(x, y, 2.0)
    gpu.faults.pop()


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_does_not_launch(client, warm):
    x, y = tensors(client)
    kernel = warm(x, y, 2.0)
    if not (child := os.fork()):
        try:
            kernel.over(N)(x, y, 2.0)
        except ruda.DeviceError as error:
            os._exit("spawn" not in str(error))
        finally:
            os._exit(1)
    assert os.waitpid(child, 0)[1] == 0


def test_no_tensor_is_kept(gpu, client, warm):
    x, y = tensors(client)
    kernel = warm(x, y, 2.0)
    client.sync()
    before = len(gpu.memory)
    del x, y
    client.sync()
    assert len(gpu.memory) == before - 2 and kernel._shortcuts


@pytest.fixture
def pytorch(gpu, monkeypatch):
    """Its tensors on the host pose as a GPU's, which the mock never reads."""
    torch = pytest.importorskip("torch", reason="PyTorch is not installed")
    state = SimpleNamespace(torch=torch, stream=0, recorded=[])

    class OnGpu(torch.Tensor):
        is_cuda, index = True, 0

        def get_device(self):
            return self.index

        def record_stream(self, stream):
            state.recorded.append(stream)

    state.zeros = lambda dtype=torch.float32: torch.zeros(N, dtype=dtype).as_subclass(OnGpu)
    monkeypatch.setattr(arrays, "_torch_stream", functools.cache(lambda: lambda index: state.stream))
    monkeypatch.setattr(arrays._TorchView, "side_streams", {})
    monkeypatch.setattr(torch.cuda, "ExternalStream", lambda stream, index: stream)
    monkeypatch.setattr(torch.cuda, "default_stream", lambda index: 0)
    return state


def test_a_pytorch_tensor_may_change_in_place(gpu, warm, pytorch):
    x, y = pytorch.zeros(), pytorch.zeros()
    kernel = warm(x, y, 2.0)
    x.data = pytorch.zeros()
    kernel.over(N)(x, y, 2.0)
    assert addresses(gpu.launches[-1]) == (x.data_ptr(), y.data_ptr())
    for change, complaint in (
        (lambda y: y.resize_(N - 1), "contract"),
        (lambda y: y.as_strided_((N,), (0,)), "share memory"),
        (lambda y: y.untyped_storage().resize_(0), "no strided memory"),
        (lambda y: pytorch.torch._C._set_neg(y, True), "negated"),
        (lambda y: setattr(y, "index", 1), "different devices"),
        (lambda y: setattr(y, "is_cuda", False), "different devices"),
    ):
        kernel.over(N)(x, y := pytorch.zeros(), 2.0)
        change(y)
        with pytest.raises(ruda.LaunchError, match=complaint):
            kernel.over(N)(x, y, 2.0)
    kernel.over(N)(x, y := pytorch.zeros(), 2.0)
    modules, x.data = len(gpu.images), x.view(pytorch.torch.int32)
    kernel.over(N)(x, y, 2.0)
    assert len(gpu.images) == modules + 1


def test_a_conjugate_is_not_its_tensor(warm, pytorch):
    x, y = (pytorch.zeros(pytorch.torch.complex64) for _ in range(2))
    with pytest.raises(ruda.LaunchError, match="conjugated"):
        warm(x, y, 2.0).over(N)(x.conj(), y, 2.0)


@pytest.mark.parametrize("is_private", [True, False])
def test_pytorch_learns_of_each_write_and_no_tensor_is_kept(warm, pytorch, monkeypatch, is_private):
    torch, private = pytorch.torch, pytorch.torch._C._increment_version
    if not is_private:
        monkeypatch.setattr(torch.autograd.graph, "increment_version", lambda tensor: private([tensor]))
        monkeypatch.delattr(torch._C, "_increment_version")
    monkeypatch.setattr(arrays, "_torch_marker", arrays._torch_marker.__wrapped__)
    x, y = pytorch.zeros(), pytorch.zeros()
    kernel = warm(x, y, 2.0)
    assert (x._version, y._version) == (0, 4)
    with torch.inference_mode():
        y = pytorch.zeros()
    kernel.over(N)(x, y, 2.0)
    alive = weakref.ref(x), weakref.ref(y)
    del x, y
    assert [tensor() for tensor in alive] == [None, None]


def test_pytorchs_current_stream_is_followed(gpu, client, warm, pytorch):
    x, (y,) = pytorch.zeros(), tensors(client, 1)
    kernel = warm(x, y, 2.0)
    gpu.calls.clear()
    with client.stream():
        kernel.over(N)(x, y, 2.0)
    pytorch.stream = 77
    kernel.over(N)(x, y, 2.0)
    pytorch.stream = 0
    kernel.over(N)(x, y, 2.0)
    assert gpu.calls == [("launch", 0), ("order", 0, 77), ("launch", 77), ("order", 77, 0), ("launch", 0)]
    assert pytorch.recorded == [77, 0]


def test_pytorchs_tensors_alone_take_the_quick_way_on_any_stream(gpu, warm, pytorch, monkeypatch):
    x, y = pytorch.zeros(), pytorch.zeros()
    kernel = warm(x, y, 2.0)
    gpu.calls.clear()
    with monkeypatch.context() as patch:
        patch.delattr(Streams, "submit")
        for pytorch.stream in 77, 0:
            kernel.over(N)(x, y, 2.0)
    assert gpu.calls == [("launch", 77), ("launch", 0)] and pytorch.recorded == [77, 77, 0, 0]


@pytest.fixture
def planned(client):
    """Two launches, the first into scratch memory and the second into a new result."""
    kernel, runs = ruda.kernel(affine), []

    @ruda.planned
    def twice(x):
        runs.append(None)
        between, out = client.empty(2 * N, ruda.f32)[N:], client.empty(N, ruda.f32)
        kernel.over(N)(x, between, 2.0)
        kernel.over(N)(between, out, 3.0)
        return out

    def warm(x):
        for _ in range(3):
            twice(x)
        runs.clear()
        return twice

    yield warm
    assert not runs


def test_a_plan_launches_on_its_new_tensors_and_frees_its_scratch(gpu, client, planned):
    x, y = tensors(client)
    twice = planned(x)
    client.sync()
    before, out = len(gpu.memory), twice(y)
    client.sync()
    (source, between), last = map(addresses, gpu.launches[-2:])
    assert source == y.address and last == (between, out.address) and between % 256 == 4 * N
    assert len(gpu.memory) == before + 1 and 3.0 in scalars(gpu.launches[-1], ctypes.c_float)


def test_a_plan_orders_streams_and_contexts(gpu, client, planned):
    twice = planned(x := tensors(client)[0])
    gpu.calls.clear()
    with client.stream():
        out = twice(x)
    side = gpu.launches[-1].stream
    twice(out)
    assert gpu.calls == [("order", 0, side), *[("launch", side)] * 2, ("order", side, 0), *[("launch", 0)] * 2]

    def work():
        gpu.contexts[:] = [101]
        twice(x)
        return gpu.contexts

    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(work).result() == [101] and gpu.launches[-1].context == 100


def test_a_plan_follows_pytorchs_stream_and_the_settings(gpu, pytorch, monkeypatch):
    kernel, (x, y) = ruda.kernel(affine), (pytorch.zeros(), pytorch.zeros())
    monkeypatch.setattr(pytorch.torch.nn, "Parameter", type(x))

    def launch(x, y):
        kernel.over(N)(x, y, 2.0)

    launch.__module__ = "ruda.lib.posing"
    launch = ruda.planned(launch)
    for _ in range(3):
        launch(x, y)
    with monkeypatch.context() as patch:
        patch.delattr(Kernel, "over")
        pytorch.stream = 77
        launch(x, z := pytorch.zeros())
    assert (gpu.launches[-1].stream, addresses(gpu.launches[-1])[1], z._version) == (77, z.data_ptr(), 1)
    assert pytorch.recorded == [77, 77]
    z.index = 1
    with pytest.raises(ruda.LaunchError, match="different devices"):
        launch(x, z)
    monkeypatch.setenv("RUDA_CUDA_COMPILER", "ptx")
    monkeypatch.setenv("RUDA_PTX_VERSION", "8.0")
    launch(x, y)
    assert b".version 8.0" in gpu.launches[-1].image


@pytest.mark.parametrize("name", ["axpy", "fft"])
def test_a_walk_through_calls_makes_the_launches_that_it_does_without_plans(gpu, client, monkeypatch, name):
    """The mock runs no kernel, but fails a launch that may come before another stream's upload."""
    monkeypatch.setenv("RUDA_CUDA_COMPILER", "ptx")
    monkeypatch.setenv("RUDA_PTX_VERSION", "8.0")
    monkeypatch.setattr(walks, "described", lambda result, given: [result is one for one in given])
    monkeypatch.setattr(walks, "elements", lambda buffer: None)
    seen = []

    def note(launch):
        words = [int.from_bytes(word, "little") for word in launch.words]
        starts = [next((at for at, (size, *_) in gpu.memory.items() if 0 <= word - at < size), 0) for word in words]
        for start in filter(None, starts):
            gpu.touch(launch.stream, start, 1, writes=False)
        seen.append((launch, words, starts))

    def launches(buffer):
        def placed(word, start):
            return word - start, start and ("argument" if start == buffer.address else "other")

        # A tensor that is only read, and is passed twice, may be one parameter or two.
        found = [(one.grid, bool(one.stream), [*dict.fromkeys(map(placed, *rest))]) for one, *rest in seen]
        seen.clear()
        return found

    gpu.on_launch = note
    walks.compare(name, ["ruda"], client, launches=launches)

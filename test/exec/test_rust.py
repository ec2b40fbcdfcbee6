"""Rust kernels give what a native build of them gives, and are kernels like any other."""

import numpy as np
import pytest
import rust

import ruda
from ruda import tile


@pytest.fixture
def crate():
    return rust.built()[0]


@pytest.mark.parametrize("name", rust.cases.NAMES)
def test_a_kernel_agrees_with_its_native_build(crate, name):
    rust.check(crate, name)


def test_every_form_of_launch_and_of_argument(crate):
    x, y = np.arange(200, dtype=np.float32), np.zeros(200, np.float32)
    crate.saxpy.over(200)(1, x, y)
    crate.saxpy[(2, 2), (10, 5)](y=y, x=x, a=np.float64(2))
    crate.saxpy.tuned(warps=2)[4, 32](4.0, x[::-2], y[1::2])
    expected = 3 * x
    expected[1::2] += 4 * x[::-2]
    np.testing.assert_array_equal(y, expected)


def test_a_repeated_launch_takes_the_shortcut_and_is_still_checked(crate, monkeypatch):
    client, launch = ruda.ComputeClient(), crate.saxpy[2, 32]
    x, y = client.full(64, 1, ruda.f32), client.zeros(64, ruda.f32)
    for a in (1.0, 2.0):
        launch(a, x, y)
    with monkeypatch.context() as patch:
        patch.setattr(crate.saxpy, "_launch", None)
        launch(0.5, x, y)
    with pytest.raises(ruda.AliasError, match="In Rust"):
        launch(1.0, y, y)
    with pytest.raises(ruda.AliasError):
        ruda.kernel(crate.saxpy, fast_math=True)[2, 32](1.0, y, y)
    np.testing.assert_array_equal(y.numpy(), np.full(64, 3.5))
    with pytest.raises(ruda.BoundsError, match=r"numbers\.rs:8"):
        launch(1.0, x[:63], y)
        ruda.sync()


def test_a_tensor_may_be_read_through_two_parameters(crate):
    x, out = np.arange(64, dtype=np.uint8), np.zeros(64, np.uint8)
    crate.saturating_bytes[1, 64](x, x, out)
    np.testing.assert_array_equal(out, 2 * x)


def test_a_graph_replays_a_rust_kernel_and_a_tile_kernel_on_a_stream(crate):
    @ruda.kernel
    def double(x, out):
        out.store(2 * tile.load(x, out.origin, out.shape))

    client = ruda.ComputeClient()
    x, y, z = (client.full(256, value, ruda.f32) for value in (1, 0, 0))
    with client.stream():
        with client.capture() as graph:
            crate.saxpy[4, 64](3.0, x, y)
            double(y, ruda.partition(z, 128))
        graph.replay()
        graph.replay()
    np.testing.assert_array_equal(z.numpy(), np.full(256, 12))

"""What the wgpu device and the wgsl target do that the execution suite does not reach."""

import itertools
import os
import subprocess
import sys
import time

import numpy as np
import pytest

import ruda


@pytest.fixture
def client(monkeypatch):
    monkeypatch.setenv("RUDA_DEVICE", "wgpu")
    try:
        return ruda.ComputeClient()
    except ruda.DeviceError as error:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(str(error).splitlines()[0])


@ruda.kernel
def add(x, y, out):
    i = ruda.position()
    out[i] = x[i] + y[i]


@ruda.kernel
def number_blocks(out):
    b = ruda.block_idx
    out[b.z, b.y, b.x] = (b.z * ruda.grid_dim.y + b.y) * ruda.grid_dim.x + b.x


@pytest.mark.parametrize("count", [(65536, 1, 1), (131073, 1, 1), (3, 70001, 1), (70001, 2, 2)])
def test_a_grid_beyond_the_limit_of_an_axis(client, count):
    number_blocks[count, 1](out := np.full(count[::-1], -1, np.int32))
    np.testing.assert_array_equal(out.ravel(), np.arange(out.size))


@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.float32, np.int64])
def test_views_of_one_buffer_may_share_a_word_and_start_anywhere(client, dtype):
    expected = (np.arange(1000) % 50).astype(dtype)
    x = client.array(expected)
    for out, a, b in [(np.s_[1:302:3], np.s_[0:301:3], np.s_[302:1:-3]), (np.s_[777:], np.s_[554:777], np.s_[1:224])]:
        add.over(len(expected[out]))(x[a], x[b], x[out])
        expected[out] = expected[a] + expected[b]
    np.testing.assert_array_equal(x.numpy(), expected)


def test_fills_copies_and_uploads_of_any_bytes(client):
    x, y = client.zeros(64, np.uint8), client.array(others := np.arange(64, dtype=np.uint8))
    expected = np.zeros(64, np.uint8)
    for start, size in itertools.product(range(5), (1, 2, 3, 4, 9)):
        for ours, theirs in (
            (start + size,) * 2,
            (0, 0),
            (others[:size],) * 2,
            (y[4 : 4 + size], others[4 : 4 + size]),
            (x[32 : 32 + size], expected[32 : 32 + size]),
        ):
            x[start : start + size], expected[start : start + size] = ours, theirs
            x[33 + start], expected[33 + start] = size, size
            np.testing.assert_array_equal(x[start:].numpy(), expected[start:])
            np.testing.assert_array_equal(x.numpy(), expected)


def test_transfers_and_fills_of_several_chunks(client):
    values = np.arange((9 << 20) + 3, dtype=np.int32)
    np.testing.assert_array_equal(client.array(values).numpy(), values)
    assert (client.full(300_001, 1 - 2j).numpy() == 1 - 2j).all()


def test_what_is_too_large_is_an_error_that_passes(client):
    with pytest.raises(ruda.DeviceError, match="out of memory"):
        client.empty(client.capabilities.memory_bytes + 1, np.uint8)
    x = client.zeros(client._device._queue.device.limits["max-storage-buffer-binding-size"] // 4 + 4, np.int32)
    with pytest.raises(ruda.LaunchError, match="`x` spans"):
        add.over(1)(x, x, client.zeros(1, np.int32))
    add.over(4)(client.full(4, 7, np.int32), x[-8:-4], x[-4:])
    assert x[-5:].numpy().tolist() == [0, 7, 7, 7, 7]


def test_a_failure_is_raised_by_a_call_that_does_not_wait(client):
    x = client.zeros(4, np.int32)
    add.over(5)(x, x, client.zeros(5, np.int32))
    with pytest.raises(ruda.BoundsError):
        for _ in range(3000):
            client.empty(1)
            time.sleep(0.01)


def test_launches_on_a_busy_device_neither_wait_nor_go_one_by_one(client, monkeypatch):
    @ruda.kernel
    def churn(picks, x, rounds):
        value = x[picks[0]]
        for _ in range(rounds):
            value = (value ^ value >> 3) * 77 + 1
        x[0] = value

    picks, x, queue = client.zeros(1, np.int32), client.zeros(1, np.int64), client._device._queue
    churn[1, 1](picks, x, 1)
    client.sync()
    assert queue.is_idle()
    monkeypatch.setattr("ruda.runtime.wgpu.queue._LINGER_SECONDS", 1)
    # On a loaded machine one may be over before this thread runs again.
    assert any(churn[1, 1](picks, x, 1 << 25) or queue.flush() or not queue.is_idle() for _ in range(5))
    before = queue._submitted
    for _ in range(30):
        churn[1, 1](picks, x, 1)
    assert queue._submitted - before <= 6
    client.sync()
    assert queue.is_idle()


def test_after_a_fork_it_refuses_and_is_never_the_default(client):
    script = """
import os, ruda
client = ruda.ComputeClient("wgpu")
assert not ruda.ComputeClient().capabilities.device.startswith("wgpu")
if not os.fork():
    try:
        client.zeros(1)
    except ruda.DeviceError as error:
        print(error, flush=True)
    os._exit(0)
os.wait()
"""
    said = subprocess.check_output([sys.executable, "-c", script], env=os.environ | {"RUDA_DEVICE": ""}, timeout=120)
    assert b"after a fork" in said


def compiled(function, *arguments, arch=None):
    return ruda.kernel(function).over(1).compile(*arguments, target="wgsl", arch=arch)


@pytest.mark.parametrize("arch", ["vulkan", "web+i64", "wgpu+warp3", "wgpu-threads512", "web+", "web+threads64"])
def test_a_wrong_arch_is_a_clear_error(arch):
    with pytest.raises(ruda.ConfigError, match="arch"):
        compiled(add.__wrapped__, *np.zeros((3, 1), np.float32), arch=arch)


def test_only_the_tensors_in_use_are_bound_and_too_many_are_refused():
    def total(tensors, used: ruda.Const, out):
        out[0] = sum(tensor[0] for tensor in tensors[:used]) + len(tensors[-1])

    tensors, out = tuple(np.zeros((9, 4), np.float32)), np.zeros(4, np.float32)
    assert [one["name"] for one in compiled(total, tensors, 1, out).signature["bindings"]] == ["tensors[0]", "out"]
    with pytest.raises(ruda.UnsupportedError, match="binds 9 buffers"):
        compiled(total, tensors, 8, out)
    assert len(compiled(total, tensors, 8, out, arch="web+buffers10").signature["bindings"]) == 9


def test_a_table_too_large_for_the_web_is_refused():
    table = np.arange(4096, dtype=np.int32)
    table.flags.writeable = False

    def look_up(x):
        x[0] = table[x[0] & 4095]

    with pytest.raises(ruda.UnsupportedError, match="a table of 16,384 bytes"):
        compiled(look_up, np.zeros(1, np.int32))


def test_a_lost_device_is_not_called_out_of_memory(client):
    script = "import ruda\nfrom ruda.runtime import devices\nclient = ruda.ComputeClient()\n"
    script += "devices.default()._queue.device.destroy()\nclient.zeros(8, ruda.f32)"
    told = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr
    assert "DeviceError: wgpu has lost the device" in told

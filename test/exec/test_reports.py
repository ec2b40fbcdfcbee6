"""How a launch's failures and prints reach the host."""

import subprocess
import sys

import numpy as np
import pytest

import ruda


@ruda.kernel
def gather(x, at, out):
    i = ruda.position()
    out[i] = x[at[i]]


def test_a_failed_launch_on_host_arrays_raises_after_its_other_writes():
    out = np.arange(3, dtype=np.float32)
    with pytest.raises(ruda.BoundsError, match=r"(?s)17.*x\[at\[i\]\]"):
        gather.over(3)(np.arange(5, dtype=np.float32) + 10, np.array([4, 17, 1]), out)
    assert (out[0], out[2]) == (14, 11)
    ruda.sync()


def test_a_failed_launch_on_device_tensors_raises_later_and_once():
    client = ruda.ComputeClient()
    x, at, out = client.array(np.arange(5, dtype=np.float32)), client.array([4, 17]), client.zeros(2, ruda.f32)
    for later in client.sync, ruda.sync, out.numpy:
        gather.over(2)(x, at, out)
        with pytest.raises(ruda.BoundsError, match="17"):
            later()
        assert out.numpy()[0] == 4


def test_a_failure_that_nothing_waits_for_is_printed_at_exit(tmp_path):
    script = tmp_path / "job.py"
    script.write_text(
        "import ruda\n"
        "@ruda.kernel\n"
        "def poke(x, i):\n"
        "    print('poking', i)\n"
        "    x[i] = 1\n"
        "poke.over(1)(ruda.ComputeClient().zeros(3), 12345)\n"
    )
    done = subprocess.run([sys.executable, script], capture_output=True, text=True)
    assert done.stdout == "poking 12345\n"
    assert "BoundsError" in done.stderr and "12345" in done.stderr and "job.py:5" in done.stderr


def test_prints_read_as_pythons_do(capsys):
    def show(i, u, v, z):
        print(i[0], u[0], v[0], z[0], i[0] < 0, f"{v[0]:8.3f}|{u[0]:#x}|{v[0]!r}")

    arrays = np.array([-5], np.int8), np.array([2**64 - 1], np.uint64), np.float32([0.1]), np.complex64([1 - 2j])
    show(*arrays)
    expected = capsys.readouterr().out
    ruda.kernel(show).over(1)(*arrays)
    assert capsys.readouterr().out == expected


def test_a_full_print_log_says_so(capsys):
    @ruda.kernel
    def chatter():
        i = ruda.position()
        print(i, i, i, i, i, i, i, i, i, i, i, i, i, i, i)

    chatter.over(70_000)()
    printed = capsys.readouterr()
    assert 60_000 < printed.out.count("\n") < 70_000 and "dropped" in printed.err
    chatter.over(1)()
    assert capsys.readouterr() == ("0 " * 14 + "0\n", "")

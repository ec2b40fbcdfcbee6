"""The shim gives all that the targets spell a meaning, and notices code that a GPU would not survive."""

import dataclasses
import os

import numpy as np
import pytest
import shim
from samples.spellings import emit, kernel_using

import ruda
from ruda.core.artifact import Artifact, Code
from ruda.dialects import kir
from ruda.driver.compiler import make_target
from ruda.runtime import devices


@pytest.fixture(params=shim.TARGETS)
def device(request, monkeypatch):
    monkeypatch.setenv("RUDA_DEVICE", f"shim:{request.param}")
    try:
        return devices.default()
    except ruda.DeviceError as error:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(str(error))


def test_every_spelling_has_a_meaning(device):
    target = make_target(*device.target())
    # Three lanes take both the instructions for pairs and those for one.
    kernel = kernel_using([one for one in target.native if "." in one[0] or "cast" in one[0] or "_" in one[0]], 3)
    code = Code("ruda_all", emit(kernel, target))
    assert device.load(Artifact(target, code, kir.parameters(kernel), (), (32, 1, 1), ()))


def reverse(x):
    s, t = ruda.shared(64, ruda.i32), ruda.thread_idx.x
    s[t] = x[t]
    ruda.barrier()
    x[t] = s[63 - t]


def run_edited(device, monkeypatch, edit):
    def assemble(artifact):
        text = edit(artifact.code.text)
        assert text != artifact.code.text
        return dataclasses.replace(artifact, code=dataclasses.replace(artifact.code, text=text))

    monkeypatch.setattr(device, "assemble", assemble)
    ruda.kernel(reverse)[1, 64](x := np.arange(64, dtype=np.int32))
    return x.tolist() == list(range(63, -1, -1))


def barrier_of(device):
    return "__syncthreads();" if device.target()[0] == "cuda" else "ruda::barrier();"


@pytest.mark.parametrize(("instead", "is_right"), [("{0} {0}", True), ("", False)])
def test_a_missing_barrier_gives_a_wrong_answer(device, monkeypatch, instead, is_right):
    barrier = barrier_of(device)
    assert run_edited(device, monkeypatch, lambda text: text.replace(barrier, instead.format(barrier))) == is_right


@pytest.mark.parametrize(
    ("instead", "says"),
    [
        ("if (shim::thread.x) {0}", "never reach"),
        ("{0} x_1[0] = x_1[1] + 0x7FFFFFFF;", "undefined behaviour"),
        ("{0} x_1[0] = *(i64 *)(x_1 + 1 - u64(x_1) / 4 % 2);", "undefined behaviour"),
        ("{0} *(volatile i32 *)64 = 0;", "not mapped"),
    ],
)
def test_a_fault_is_an_error_and_leaves_the_device_usable(device, monkeypatch, instead, says):
    barrier = barrier_of(device)
    with pytest.raises(shim.Fault, match=says):
        run_edited(device, monkeypatch, lambda text: text.replace(barrier, instead.format(barrier)))
    assert run_edited(device, monkeypatch, lambda text: text + "\n")

"""The spirv target, with no device."""

import math
import sys

import numpy as np
import pytest
from toolchains import khronos

import ruda
from ruda import tile
from ruda.backends.spirv import architectures
from ruda.driver import commands, compiler

EVERYTHING = "+".join(["vulkan", *architectures.FLAGS, "shared49152", "push256", "mma_f16_f32_16x16x16"])
ARCHS = [None, "vulkan", "vulkan+layout+i64+warp64", "vulkan+layout+i8+warp4", EVERYTHING]
TABLE = np.array([1.5, -0.0, np.inf, np.nan, 1e-40, -np.inf], np.float32)
TABLE.flags.writeable = False


@ruda.kernel
def assorted(x, bytes_, counts, scale: ruda.f16):
    t, part = ruda.thread_idx.x, ruda.shared(64, ruda.f32)
    part[t] = math.exp(x[t]) / scale + TABLE[bytes_[t]]
    ruda.barrier()
    total = ruda.warp.cumsum(part[63 - t]) + ruda.warp.match(bytes_[t]) % 7
    ruda.atomic.add(counts, 0, total)
    ruda.atomic.max(counts, 1, total)
    if total != total:
        print("not a number at", t)


@ruda.kernel
def product(a, b, c):
    c.store(tile.load(a, (c.origin[0], 0), (64, 32)) @ tile.load(b, (0, c.origin[1]), (32, 64)))


def compiled(name, arch):
    halves, singles = np.zeros((128, 128), np.float16), np.zeros((128, 128), np.float32)
    if name == "product":
        return product.compile(halves, halves, ruda.partition(singles, (64, 64)), target="spirv", arch=arch)
    return assorted[2, 64].compile(halves[0], np.zeros(64, np.uint8), singles[0], 2.0, target="spirv", arch=arch)


@pytest.mark.parametrize("arch", ARCHS, ids=["default", "least", "warp64", "warp4", "everything"])
@pytest.mark.parametrize("name", ["assorted", "product"])
def test_a_module_is_valid_and_its_text_is_the_same_module(name, arch, monkeypatch):
    lower, codes = compiler.lower_with_remarks, []
    monkeypatch.setattr(compiler, "lower_with_remarks", lambda *given: codes.append(lower(*given)) or codes[-1])
    out = compiled(name, arch)
    khronos.validate(out.code)
    listing = khronos.run("spirv-dis", out.code, "--raw-id")
    assert __file__.encode() in listing and out.signature["entry"].encode() in listing
    ours, theirs = (
        khronos.run("spirv-as", text, "--target-env", "vulkan1.2", "-o", "-")
        for text in (codes[0][0].code.text.encode(), listing)
    )
    assert ours == theirs


def test_names_stay_names():
    def kernel(größe, u32, glsl):
        Function = ruda.local(3, ruda.i32)
        größe[0] = u32[0] + Function[glsl]

    kernel.__name__ = 'main" OpKill'
    x = np.zeros(1, np.int32)
    khronos.validate(ruda.kernel(kernel).over(1).compile(x, x.copy(), 1, target="spirv").code)


@pytest.mark.parametrize(
    "arch, problem",
    [
        ("sm_80", "not an architecture"),
        ("vulkan+f128", "'f128' is unknown"),
        ("vulkan+warp12", "cannot have 12"),
        ("vulkan+warp64", "cannot have 64"),
        ("vulkan+f64", "f64 needs i64"),
        ("vulkan+layout+i8+i16+i64+mma_f16_f32_8x8x8", "needs f16"),
    ],
)
def test_a_wrong_architecture_is_a_clear_error(arch, problem):
    with pytest.raises(ruda.ConfigError, match=problem):
        compiled("assorted", arch)


def test_what_an_architecture_lacks_is_an_error_at_its_line():
    @ruda.kernel
    def count(x):
        ruda.atomic.add(x, 0, 1)

    for dtype, arch, problem in (np.float64, "vulkan", "no f64"), (np.int64, "vulkan+layout+i64", "no atomics on i64"):
        with pytest.raises(ruda.UnsupportedError, match=rf"(?s){problem}.*ruda\.atomic\.add"):
            count.over(4).compile(np.zeros(1, dtype), target="spirv", arch=arch)


def test_a_table_may_be_too_long():
    table = np.arange(1 << 16, dtype=np.int32)
    table.flags.writeable = False

    @ruda.kernel
    def look_up(x):
        x[ruda.position()] = table[x[ruda.position()]]

    with pytest.raises(ruda.UnsupportedError, match="Pass it as a tensor"):
        look_up.over(4).compile(np.zeros(4, np.uint16), target="spirv")


def test_the_command_writes_the_binary(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    source = "import ruda\n@ruda.kernel\ndef clear(x: ruda.Tensor[ruda.f32, 1]):\n    x[ruda.position()] = 0\n"
    (tmp_path / "k.py").write_text(source)
    assert commands.main(["compile", f"{tmp_path}/k.py:clear", "--target", "spirv", "-o", str(tmp_path)]) == 0
    khronos.validate((tmp_path / "clear.spv").read_bytes())

"""The NVIDIA targets: which are accepted, and that all that they claim to spell assembles."""

import re
from pathlib import Path

import negations
import numpy as np
import pytest
from samples.spellings import emit, kernel_using
from toolchains import toolkit

import ruda
from ruda.backends.nvidia.architectures import ARCHITECTURES, VERSIONS
from ruda.core.scalars import PRIMITIVES
from ruda.dialects import kir, nv
from ruda.driver import opt
from ruda.driver.compiler import make_target


@pytest.mark.parametrize(
    ("name", "arch", "version", "lanes"),
    [
        ("ptx", "sm_75", "7.0", None),
        ("ptx", "sm_80", "7.0", None),
        ("ptx", "sm_89", "7.8", None),
        ("ptx", "sm_89", "8.1", None),
        ("ptx", "sm_90", "7.8", 3),
        ("ptx", "sm_120", "8.7", None),
        ("cuda", "sm_75", None, None),
        ("cuda", "sm_90", None, 3),
    ],
)
def test_every_spelling_assembles(name, arch, version, lanes, tmp_path):
    toolkit.require()
    target = make_target(name, arch, version)
    assert target.native >= PRIMITIVES
    toolkit.assemble(emit(kernel_using(target.native, lanes), target), target, tmp_path)


@pytest.mark.parametrize(("name", "version"), [("ptx", "8.7"), ("cuda", None)])
@pytest.mark.parametrize(("file", "arch"), [("hopper", "sm_90a"), ("vectors", "sm_89"), ("vectors", "sm_120")])
def test_every_tile_instruction_assembles(file, arch, name, version, tmp_path):
    toolkit.require()
    target = make_target(name, arch, version)
    for kernel in kir.kernels(opt.parse((Path(__file__).parents[1] / f"lit/backends/nvidia-{file}.mlir").read_text())):
        report = toolkit.assemble(emit(kernel, target), target, tmp_path)
        assert not report.warnings and not report.stack_bytes


def test_the_assembled_files_hold_every_tile_instruction():
    files = (Path(__file__).parents[1] / "lit/backends").glob("nvidia-[hv]*.mlir")
    used = {op.name for file in files for op in opt.parse(file.read_text()).walk()}
    assert {f"nv.{kind}" for kind in nv.INSTRUCTIONS} <= used


@pytest.mark.parametrize(
    ("arch", "version", "features"),
    [
        ("sm_75", "9.0", ""),
        ("sm_80", "7.0", "mma"),
        ("sm_89", "8.3", "mma"),
        ("sm_89", "8.4", "mma mma_f8"),
        ("sm_90", "7.8", "mma mma_f64 stmatrix"),
        ("sm_90a", "8.4", "mma mma_f64 stmatrix wgmma"),
        ("sm_100a", "8.6", "mma mma_f8 mma_f64 stmatrix"),
    ],
)
def test_features_follow_the_architecture_and_the_version(arch, version, features):
    assert make_target("ptx", arch, version).features == set(features.split())


@pytest.mark.parametrize("arch", ARCHITECTURES)
def test_llvm_writes_each_architecture_in_its_first_and_last_version(arch, capfd):
    for version in (ARCHITECTURES[arch].first_version, VERSIONS[-1]):
        text = emit(kernel_using([]), make_target("ptx", arch, version))
        assert f".version {version}\n.target {arch}\n" in text
    assert not capfd.readouterr().err


@pytest.mark.parametrize(
    ("name", "arch", "version", "says"),
    [
        ("ptx", None, "8.0", "needs an architecture"),
        ("ptx", "sm_80", None, "needs a PTX version"),
        ("ptx", "sm_61", "7.0", "the oldest is sm_70"),
        ("ptx", 80, "7.0", "sm_80"),
        ("ptx", "sm_70", "6.5", 'from "7.0" to "9.0"'),
        ("ptx", "sm_80", "7.9", "not a PTX version"),
        ("ptx", "sm_80", 8.0, "as a string"),
        ("ptx", "sm_90a", "7.8", "came with PTX 8.0"),
        ("cuda", "sm_80", "8.0", 'target="ptx"'),
        ("cuda", "gfx942", None, "not an NVIDIA architecture"),
    ],
)
def test_a_wrong_target_says_what_would_be_right(name, arch, version, says):
    with pytest.raises(ruda.ConfigError, match=says):
        make_target(name, arch, version)


def test_only_bytes_are_negated_in_16_bits():
    x = np.zeros((len(negations.FORMS), 7), np.int16)
    launch = ruda.kernel(negations.negate).over(7)
    code = launch.compile(x, x.astype(np.int64), target="ptx", arch="sm_90", ptx_version="8.0").code
    for result in re.findall(r"(?:neg|abs|sub)\.s16\s+(%\w+)", code):
        assert {use[1] for use in re.finditer(rf", {result}\b(.*);", code)} == {", 255"}


def test_the_bits_of_narrow_floats_are_resized_in_the_open():
    def convert(x, y):
        y[ruda.position()] = ruda.bf16(x[ruda.position()]) + y[ruda.position()]

    x, y = np.zeros(64, ruda.f4e2m1), np.zeros(64, ruda.bf16)
    assert not re.findall(
        r"cvt\.[us]\d+\.[us]\d+ %0", ruda.kernel(convert).over(64).compile(x, y, target="cuda", arch="sm_90").code
    )

"""Each target's own tools take the code of a kernel with odd names and text, and its stages read back as they were."""

import json

import pytest
import upstream
from samples import odd_names
from toolchains import khronos, rocm_tools, toolkit

from ruda.dialects.text import text_of
from ruda.driver import opt


def compiled(folder, target, **options):
    launch, arguments = odd_names.load(folder)
    return launch.compile(*arguments(1).values(), target=target, **options)


@pytest.mark.parametrize(("target", "version"), [("ptx", "8.0"), ("cuda", None)])
def test_nvidias_tools(target, version, tmp_path):
    toolkit.require()
    assert not toolkit.report(compiled(tmp_path, target, arch="sm_80", ptx_version=version)).warnings


def test_hiprtc(tmp_path):
    rocm_tools.require()
    assert b"ruda_k_1" in rocm_tools.code_object(compiled(tmp_path, "hip", arch="gfx90a").code, "gfx90a")


def test_spirv_val(tmp_path):
    khronos.validate(compiled(tmp_path, "spirv").code)


def test_mlir_opt(tmp_path):
    upstream.require()
    assert "@ruda_k_1" in upstream.opt(compiled(tmp_path, "mlir").code)


def test_no_name_in_wgsl_is_the_kernels_own(tmp_path):
    launch, arguments = odd_names.load(tmp_path)
    given = arguments(1)
    # A browser binds few buffers.
    given |= dict.fromkeys(odd_names.NAMES[3:], given["x"])
    assert launch.compile(*given.values(), target="wgsl").code.count("ruda_k_1") == 1


def test_the_stages_and_the_signature_keep_them(tmp_path):
    out = compiled(tmp_path, "cuda")
    assert "M_PI_2" not in out.code
    for level in ("mir", "kir", "legal"):
        module = opt.parse(out.stages[level])
        assert text_of(module.ops, locations=True) == out.stages[level]
        assert list(module.ops.first.arguments)[: len(odd_names.NAMES)] == odd_names.NAMES
    written = json.dumps(out.signature)
    assert json.loads(written) == out.signature and json.dumps("".join(odd_names.TEXTS))[1:-1] in written

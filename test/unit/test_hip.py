"""The hip target: what it accepts, and what AMD's compiler makes of its text. No GPU runs that, so these read it."""

import os
import re
import struct
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from samples.spellings import emit, kernel_using
from toolchains import rocm_tools

import ruda
from ruda.backends.amd.architectures import ARCHITECTURES
from ruda.core.dtypes import F32
from ruda.core.scalars import PRIMITIVES
from ruda.dialects import kir
from ruda.driver import opt
from ruda.driver.compiler import make_target
from ruda.runtime.hip import hiprtc

each_wave = pytest.mark.parametrize("arch", ["gfx942", "gfx1100"])


def code_object(function, arch, *dtypes, **options):
    tensors = [np.zeros(64, dtype) for dtype in dtypes]
    out = ruda.kernel(function, **options)[1, 64].compile(*tensors, target="hip", arch=arch)
    return rocm_tools.code_object(out.code, arch, out.signature["fast_math"])


def machine_code(function, arch, *dtypes, **options):
    return "\n".join(rocm_tools.instructions(code_object(function, arch, *dtypes, **options), arch))


def divide(x, y):
    y[ruda.thread_idx.x] = x[ruda.thread_idx.x] / y[ruda.thread_idx.x]


@pytest.mark.parametrize(("arch", "lanes"), [("gfx942", None), ("gfx1100", 3)])
def test_every_spelling_compiles(arch, lanes):
    target = make_target("hip", arch)
    assert target.native >= PRIMITIVES
    rocm_tools.code_object(emit(kernel_using(target.native, lanes), target), arch)


@pytest.mark.parametrize("arch", ARCHITECTURES)
def test_each_architecture_has_the_wave_that_the_compiler_gives_it(arch):
    def kernel(x):
        x[ruda.thread_idx.x] = ruda.warp.match(ruda.warp.sum(x[ruda.thread_idx.x]))

    if arch in rocm_tools.require().archs():
        assert b".wavefront_size" + bytes([ARCHITECTURES[arch].wave]) in code_object(kernel, arch, ruda.u64)
    else:
        with pytest.raises(ruda.ConfigError, match=f"does not know {arch}"):
            code_object(kernel, arch, ruda.u64)


@pytest.mark.parametrize(("written", "compiled"), [("gfx942", "gfx1100"), ("gfx1100", "gfx942")])
def test_text_for_one_wave_does_not_compile_for_the_other(written, compiled):
    with pytest.raises(ruda.CompileError) as caught:
        rocm_tools.code_object(emit(kernel_using([]), make_target("hip", written)), compiled)
    assert "is for waves of" in str(caught.value.__cause__)


@each_wave
@pytest.mark.parametrize("row", ["mul", "mul_unfused"])
@pytest.mark.parametrize(
    "steps",
    [
        "%p = kir.ROW %a, %b : f32\n%r = kir.add %p, %c : f32",
        # LLVM moves a negation through a product, which then takes the flags of the negation or of the sum.
        "%p = kir.ROW %a, %b : f32\n%n = kir.neg %p : f32\n%r = kir.add %n, %c : f32",
        "%n = kir.neg %a : f32\n%p = kir.ROW %n, %b : f32\n%r = kir.sub %c, %p : f32",
    ],
)
def test_only_a_plain_product_fuses(arch, row, steps):
    loads = "".join(f"%{name} = kir.load %{name * 2}[%t] : f32\n" for name in "abc")
    buffers = ", ".join(f"%{name * 2}: !kir.buffer<?xf32>" for name in "abc")
    body = f"%t = kir.index thread 0 : i32\n{loads}{steps.replace('ROW', row)}\nkir.store %cc[%t], %r"
    (kernel,) = kir.kernels(opt.parse(f"kir.kernel @k({buffers}) blocks(1) threads(64, 1, 1) legal {{\n{body}\n}}"))
    code = rocm_tools.instructions(rocm_tools.code_object(emit(kernel, make_target("hip", arch)), arch), arch)
    assert any("fma" in line for line in code) == (row == "mul")


@each_wave
@pytest.mark.parametrize("fast_math", [False, True])
def test_division_and_subnormals_are_exact_but_under_fast_math(arch, fast_math):
    binary = code_object(divide, arch, ruda.f32, ruda.f32, fast_math=fast_math)
    assert any("v_div_fixup_f32" in line for line in rocm_tools.instructions(binary, arch)) != fast_math
    # Bits 16 and 18 of the kernel descriptor's COMPUTE_PGM_RSRC1 start the modes for f32, and for f16 and f64.
    (modes,) = struct.unpack_from("<I", rocm_tools.section(binary, ".rodata"), 48)
    assert (modes >> 16 & 3, modes >> 18 & 3) == (0 if fast_math else 3, 3)


@each_wave
def test_a_square_root_is_corrected(arch):
    def kernel(x):
        x[ruda.thread_idx.x] = 1 / np.sqrt(x[ruda.thread_idx.x])

    code = machine_code(kernel, arch, ruda.f32)
    assert re.search(r"(?s)v_sqrt_f32.*v_fma_f32.*v_cndmask.*v_div_fixup_f32", code) and "v_rsq" not in code


@each_wave
def test_halves_are_divided_in_f32_and_rounded_apart(arch):
    code = machine_code(divide, arch, ruda.f16, ruda.f16)
    assert "v_div_fixup_f32" in code and "v_cvt_f16_f32" in code and "mix" not in code


@each_wave
def test_a_wave_does_not_add_its_floats_together_before_an_atomic(arch):
    def kernel(x, y):
        ruda.atomic.add(y, 0, x[ruda.thread_idx.x])

    assert "v_readlane" not in machine_code(kernel, arch, ruda.f32, ruda.f32)
    assert "v_readlane" in machine_code(kernel, arch, ruda.f32, ruda.f32, fast_math=True)


@pytest.mark.parametrize(
    ("order", "fences"), [("relaxed", (0, 0)), ("acquire", (0, 1)), ("release", (1, 0)), ("acq_rel", (1, 1))]
)
def test_an_order_writes_back_before_and_invalidates_after(order, fences):
    def kernel(x):
        x[1 + ruda.thread_idx.x] = 1
        x[1 + ruda.thread_idx.x] += ruda.atomic.exchange(x, 0, 1, order=order)

    tensor = np.zeros(65, np.int32)
    text = ruda.kernel(kernel)[1, 64].compile(tensor, target="hip").code
    code = "\n".join(rocm_tools.instructions(rocm_tools.code_object(text, "gfx942"), "gfx942"))
    before, after = code.split("global_atomic_swap")
    assert ("buffer_wbl2 sc1" in before, "buffer_inv sc1" in after) == fences


@each_wave
def test_neighbours_move_sixteen_bytes_at_a_time(arch):
    @ruda.kernel
    def double(x, y):
        assert x.shape == y.shape
        y[ruda.position()] = 2 * x[ruda.position()]

    for dtype in ruda.f32, ruda.f16, ruda.u8:
        out = double.over(4096).compile(*np.zeros((2, 4096), dtype), target="hip", arch=arch)
        code = "\n".join(rocm_tools.instructions(rocm_tools.code_object(out.code, arch), arch))
        assert re.search(r"(?s)global_load_(dwordx4|b128).*global_store_(dwordx4|b128)", code)


@each_wave
def test_the_largest_local_and_shared_arrays_fit(arch):
    target = make_target("hip", arch)

    def kernel(x):
        t, mine = ruda.thread_idx.x, ruda.local(target.max_local_bytes // F32.size, ruda.f32)
        ours = ruda.shared(target.max_shared_bytes // F32.size, ruda.f32)
        mine[int(x[t]) % len(mine)] = ours[t] = 1
        ruda.barrier()
        x[t] = mine[t] + ours[63 - t]

    assert code_object(kernel, arch, ruda.f32)


def test_the_default_architecture_needs_no_rocm():
    script = "import sys, numpy, ruda; from ruda.driver.tensors.own_kernels import squares as f\n"
    script += "print(ruda.kernel(f).over(4).compile(numpy.zeros(4), target='hip').signature['target']['arch'])\n"
    script += "assert not [name for name in sys.modules if name.startswith(('hip', 'rocm', 'ruda.runtime.hip'))]"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "gfx942\n"


@pytest.mark.parametrize("arch", ["sm_80", "gfx803", "gfx942:xnack-", ""])
def test_a_wrong_architecture_says_what_would_be_right(arch):
    with pytest.raises(ruda.ConfigError, match=r"(?s)not an AMD architecture.*gfx942"):
        make_target("hip", arch)


def test_a_crash_in_the_compiler_is_an_error_and_the_next_compile_works():
    with pytest.raises(ruda.CompileError) as caught:
        rocm_tools.code_object("#pragma clang __debug llvm_fatal_error", "gfx942")
    assert "crashed" in str(caught.value.__cause__)
    assert code_object(divide, "gfx942", ruda.f32, ruda.f32).startswith(b"\x7fELF")


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_threads_and_forks_each_get_their_own_code():
    def is_right(arch):
        return arch.encode() in rocm_tools.code_object(texts[arch], arch)

    texts = {arch: emit(kernel_using([]), make_target("hip", arch)) for arch in ("gfx942", "gfx1100")}
    assert is_right("gfx942")
    if not (child := os.fork()):
        try:
            os._exit(not all(map(is_right, ["gfx1100"] * 4)))
        finally:
            os._exit(1)
    with ThreadPoolExecutor(2) as pool:
        assert all(pool.map(is_right, list(texts) * 3))
    assert os.waitpid(child, 0)[1] == 0


def test_a_broken_library_is_named(monkeypatch, tmp_path):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/libhiprtc.so").write_text("text")
    monkeypatch.setenv("ROCM_PATH", str(tmp_path))
    with pytest.raises(ruda.DeviceError, match=r"(?s)libhiprtc.so cannot be loaded: .*too short.*install ROCm"):
        hiprtc.library().archs()


def test_a_wrong_rocm_path_is_named(monkeypatch, tmp_path):
    monkeypatch.setenv("ROCM_PATH", str(tmp_path))
    with pytest.raises(ruda.ConfigError, match=f"ROCM_PATH is {tmp_path}, which has no hiprtc"):
        hiprtc.library()

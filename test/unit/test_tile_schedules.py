"""Changes to a product's surroundings keep its fast path, and what loses one says why."""

import re

import numpy as np
import pytest
from toolchains import khronos

import ruda
from ruda import tile

pytestmark = pytest.mark.usefixtures("sampled_verification")

COPY_ENGINE = "cp.async.bulk.tensor"


def zeros(*shape, dtype=np.float16, shift=0):
    """Aligned, but for a shift of some elements."""
    room = np.zeros(np.prod(shape) + 128, dtype)
    return room[-room.ctypes.data % 64 // room.itemsize + shift :][: np.prod(shape)].reshape(shape)


def compiled(kernel, *arguments, arch="sm_90a"):
    return kernel.compile(*arguments, target="ptx", arch=arch, ptx_version="8.8")


def plain(t, k, at, n):
    return tile.load(t, (k, at), (64, n))


def transposed(t, k, at, n):
    return tile.load(t, (at, k), (n, 64)).T


def dequantised(t, k, at, n):
    return (tile.load(t, (at, k), (n, 64)).astype(ruda.f16) * 0.5).T


def unpacked(t, k, at, n):
    return tile.unpack(tile.load(t, (at, k // 2), (n, 32)), ruda.f4e2m1).astype(ruda.f16).T


def product():
    @ruda.kernel
    def matmul(a, b, c, right, epilogue):
        (row, col), (m, n) = c.origin, c.shape
        acc = tile.zeros((m, n), ruda.f32)
        for k in range(0, a.shape[1], 64):
            acc += tile.load(a, (row, k), (m, 64)) @ right(b, k, col, n)
        c.store(epilogue(acc))

    return matmul


def same(t):
    return t


def pieces():
    return ruda.partition(zeros(256, 256), (128, 128))


@pytest.mark.parametrize(
    ("right", "dtype", "epilogue"),
    [
        (plain, np.float16, same),
        (transposed, np.float16, np.tanh),
        (plain, np.float16, lambda t: t / np.sqrt((t * t).sum(axis=1, keepdims=True))),
        (plain, np.float16, lambda t: np.where(tile.arange(128) <= tile.arange(128)[:, None], t, 0)),
        (dequantised, np.int8, same),
        (unpacked, np.uint8, same),
    ],
)
def test_a_product_keeps_its_fast_path(right, dtype, epilogue):
    arguments = zeros(256, 256), zeros(256, 256, dtype=dtype), pieces(), right, epilogue
    hopper, ampere = compiled(product(), *arguments), compiled(product(), *arguments, arch="sm_80")
    assert not hopper.remarks and not ampere.remarks
    # A factor that stays in registers needs its product finished before the next is computed.
    assert f"wgmma.wait_group.sync.aligned {int(right is not dequantised)}" in hopper.code
    assert f"{COPY_ENGINE}.2d.global" in hopper.code and ("st.shared" in hopper.code) == (right is unpacked)
    assert "mma.sync" in ampere.code and "cp.async.cg" in ampere.code
    assert "ld.global" not in hopper.code + ampere.code


@pytest.mark.parametrize(
    "mask",
    [
        lambda rows, keys: keys <= rows,
        lambda rows, keys: (keys <= rows) & (rows - keys < 1000),
        lambda rows, keys: (keys // 48 == rows // 48) | (keys < 4),
    ],
)
def test_any_mask_keeps_attention_rotated(mask):
    @ruda.kernel(fast_math=True)
    def attention(q, k, v, out, scale, mask):
        (row, _), (m, d) = out.origin, out.shape
        queries, top, total, acc = tile.load(q, (row, 0), (m, d)), -np.inf, 0.0, 0.0
        for at in range(0, len(k), 128):
            scores = queries @ tile.load(k, (at, 0), (128, d)).T * scale
            scores = np.where(mask(row + tile.arange(m)[:, None], at + tile.arange(128)), scores, -np.inf)
            new_top = np.maximum(top, scores.max(axis=1, keepdims=True))
            weights, decay = np.exp(scores - new_top), np.exp(top - new_top)
            total = total * decay + weights.sum(axis=1, keepdims=True)
            acc = acc * decay + weights.astype(v.dtype) @ tile.load(v, (at, 0), (128, d))
            top = new_top
        out.store(acc / total)

    out = compiled(attention, *(zeros(256, 64) for _ in "qkv"), ruda.partition(zeros(256, 64), (128, 64)), 0.1, mask)
    assert not out.remarks
    assert "bar.arrive" in out.code and "wgmma.wait_group.sync.aligned 1" in out.code
    assert "ld.shared" not in out.code


@pytest.mark.parametrize(
    ("a", "b", "reason"),
    [
        (zeros(256, 256, shift=1), zeros(256, 256), "the rows of `a` do not start on multiples of 16 bytes"),
        (zeros(256, 512)[:, ::2], zeros(256, 256), "not adjacent in `a`"),
        (zeros(256, 8)[:, :1], zeros(1, 256), "length of `a` along axis 1 is not a multiple of 8"),
        (zeros(256, 8)[:, :0], zeros(0, 256), "`a` is empty"),
        (zeros(256, 256)[::-1], zeros(256, 256), "reversed"),
    ],
)
def test_a_slower_path_says_why(a, b, reason):
    out = compiled(product(), a, b, pieces(), plain, same)
    assert any(reason in remark and "acc +=" in remark for remark in out.remarks), out.remarks
    assert "wgmma" in out.code


def test_f32_says_how_to_reach_the_tensor_cores():
    out = compiled(product(), zeros(64, 64, dtype=np.float32), zeros(64, 256, dtype=np.float32), pieces(), plain, same)
    assert any('precision="tf32"' in remark for remark in out.remarks)
    assert "mma" not in out.code


def test_a_tile_that_cannot_fit_names_a_shape_that_does():
    def softmax_of_rows(width):
        @ruda.kernel
        def rows(out):
            out.store(np.exp(out.load()))

        return compiled(rows, ruda.partition(zeros(8, width, dtype=np.float32), (1, width)))

    with pytest.raises(ruda.UnsupportedError, match=r"such as \(1, 50000\)"):
        softmax_of_rows(200_000)
    assert "ex2" in softmax_of_rows(50_000).code


VULKAN = "vulkan+i8+i16+i64+f16+bf16+layout+shared49152"


def on_vulkan(dtype, *matrices, piece=(128, 128), right=plain):
    a, c = zeros(256, 256, dtype=dtype), ruda.partition(zeros(256, 256, dtype=np.float32), piece)

    @ruda.kernel
    def matmul(a, b, c):
        (row, col), (m, n), acc = c.origin, c.shape, 0
        for k in range(0, a.shape[1], 64):
            acc += tile.load(a, (row, k), (m, 64)) @ right(b, k, col, n)
        c.store(acc)

    return matmul.compile(a, a, c, target="spirv", arch="+".join([VULKAN, *(f"mma_{one}" for one in matrices)]))


@pytest.mark.parametrize("right", [plain, transposed])
@pytest.mark.parametrize(
    ("dtype", "matrix"),
    [
        (ruda.f16, "f16_f32_16x16x16"),
        (ruda.f16, "f16_f32_16x8x16"),
        (ruda.bf16, "bf16_f32_16x16x16"),
        (ruda.f8e4m3, "f16_f32_16x16x16"),
        (ruda.i8, "i8_i32_16x16x32"),
        (ruda.u8, "u8_u32_16x8x32"),
    ],
)
def test_sums_stay_in_cooperative_matrices(dtype, matrix, right):
    out = on_vulkan(dtype, matrix, right=right)
    loop = re.search(r"kir\.while.*?\n    }", out.stages["legal"], re.DOTALL)[0]
    assert not out.remarks
    assert "coop.multiply" in loop and "coop.store" not in loop and loop.count("kir.barrier") <= 2
    # A round's loads are for a later one, so products still follow them.
    assert loop.rindex("kir.load") < loop.rindex("coop.multiply")
    khronos.validate(out.code)


def test_a_product_without_cooperative_matrices_says_why():
    (remark,) = on_vulkan(ruda.bf16, "f16_f32_16x16x16", "i8_i32_16x16x32").remarks
    assert "this bf16 product uses no cooperative matrices, because those take only f16, i8" in remark


def test_factors_that_cannot_fit_name_a_shape_that_does():
    with pytest.raises(ruda.UnsupportedError, match=r"however K is sliced(.|\n)*such as \(16, 1024\)"):
        on_vulkan(ruda.f16, "f16_f32_16x16x16", piece=(16, 2048))
    assert "coop.multiply" in on_vulkan(ruda.f16, "f16_f32_16x16x16", piece=(16, 1024)).stages["legal"]


@pytest.mark.parametrize("lanes", [4, 8, 16, 32, 64])
def test_a_sum_shuffles_across_the_whole_warp_and_no_further(lanes):
    @ruda.kernel
    def sums(x, out):
        out.store(tile.load(x, (out.origin[0], 0), (1, 4096)).sum(axis=1))

    arguments = zeros(8, 4096, dtype=np.float32), ruda.partition(zeros(8, dtype=np.float32), (1,))
    legal = sums.compile(*arguments, target="spirv", arch=f"{VULKAN}+warp{lanes}").stages["legal"]
    constants = dict(re.findall(r"(%\w+) = kir.const (\d+) : i32", legal))
    distances = {int(constants[name]) for name in re.findall(r"shuffle_xor %\w+, (%\w+)", legal)}
    assert distances == {1 << bit for bit in range(lanes.bit_length() - 1)} and "threads(128, 1, 1)" in legal
    assert "kir.warp" not in sums.compile(*arguments, target="wgsl", arch="web").stages["legal"]


@pytest.mark.parametrize("name", "abc")
@pytest.mark.parametrize("odd", [zeros(256, 256, shift=1), zeros(256, 257)[:, :256]], ids=["start", "stride"])
def test_a_tensor_out_of_line_costs_only_itself(name, odd):
    a, b, c = (odd if one == name else zeros(256, 256) for one in "abc")
    out = compiled(product(), a, b, ruda.partition(c, (128, 128)), plain, same)
    assert {one["tensor"] for one in out.signature["tensor_maps"]} == set("abc") - {name}
    assert set(re.findall(r"the rows of `(.)` do not start", "".join(out.remarks))) == {name}


@pytest.mark.parametrize(("piece", "k", "cluster"), [((128, 256), 256, 1), ((128, 256), 264, 2), ((128, 128), 256, 2)])
def test_blocks_pair_up_only_where_loads_are_scarce(piece, k, cluster):
    out = compiled(product(), zeros(256, k), zeros(k, 256), ruda.partition(zeros(256, 256), piece), plain, same)
    assert out.signature["cluster"] == cluster

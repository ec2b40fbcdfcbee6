"""The emulator computes what NVIDIA's instructions do, and faults on each way of misusing them."""

import ml_dtypes
import numpy as np
import pytest
from emulator import Fault
from emulator.scripts import run

TYPES = {
    "f16": ("f16", np.float16),
    "bf16": ("bf16", ml_dtypes.bfloat16),
    "f32": ("f32", np.float32),
    "f8e4m3": ("f8E4M3FN", ml_dtypes.float8_e4m3fn),
    "f8e5m2": ("f8E5M2", ml_dtypes.float8_e5m2),
    "i8": ("i8", np.int8),
}
TID = "%tid = kir.index thread 0 : i32"


def small(shape, dtype, seed):
    return np.random.default_rng(seed).integers(-3, 4, shape).astype(dtype)


def exact(a, b):
    return a.astype(np.float64) @ b.astype(np.float64)


def changed(text, old, new):
    assert old in text
    return text.replace(old, new)


def stores_of_sums(n, total, row):
    """A lane has two columns of two rows, in each 8 columns."""
    return "\n".join(
        f"""%s{i} = kir.pick %sums [{2 * i}, {2 * i + 1}] : vector<2x{total}>
        kir.store %c[$(({row} + tid % 32 // 4 + {i % 2 * 8}) * {n} + tid % 4 * 2 + {i // 2 * 8})], %s{i} align 8"""
        for i in range(n // 4)
    )


def warp_product(dtype, transposed=False):
    """16 x 8, from cp.async through ldmatrix. Each row of `a` has 32 bytes, and `b` has 256 in all."""
    element, total = TYPES[dtype][0], "i32" if dtype == "i8" else "f32"
    row_of_b = "tid % 16 * 16" if transposed else "tid % 8 * 32 + tid // 8 % 2 * 16"
    return f"""
    kir.kernel @k(%a: !kir.buffer<?x{element}>, %b: !kir.buffer<?x{element}>, %c: !kir.buffer<?x{total}>)
        blocks(1) threads(32, 1, 1) legal {{
      {TID}
      %s = nv.arena [1024] : i32
      %at = kir.cast $(tid * 16) : ui64
      %first_a = kir.host address(a) : ui64
      %first_b = kir.host address(b) : ui64
      %from_a = kir.add %first_a, %at : ui64
      %from_b = kir.add %first_b, %at : ui64
      %sources = kir.pack %from_a, %from_b : vector<2xui64>
      %places = kir.pack $(s + tid * 16), $(s + 512 + tid * 16) : vector<2xi32>
      %size = kir.select $(tid < 16), $(16), $(0) : i32
      %sizes = kir.pack $(16), %size : vector<2xi32>
      nv.copy_async %places, %sources, %sizes
      nv.copy_commit
      nv.copy_wait [0]
      nv.sync_warp
      %x = nv.ldmatrix $(s + tid % 16 * 32 + tid // 16 * 16) [0] : vector<4xui32>
      %y = nv.ldmatrix $(s + 512 + {row_of_b}) [{int(transposed)}] : vector<2xui32>
      %ones = kir.const 1 : vector<4x{total}>
      %sums = nv.mma %x, %y, %ones [{dtype}] : vector<4x{total}>
      {stores_of_sums(8, total, 0)}
    }}"""


def run_warp_product(text, dtype="f16", transposed=False):
    kind = np.dtype(TYPES[dtype][1])
    a, b = small((16, 32 // kind.itemsize), kind, 0), small((32 // kind.itemsize, 8), kind, 1)
    c = np.zeros((16, 8), np.int32 if dtype == "i8" else np.float32)
    run(text, "sm_89", a=a, b=b if transposed else b.T.copy(), c=c)
    np.testing.assert_array_equal(c, exact(a, b) + 1)


@pytest.mark.parametrize(("dtype", "transposed"), [*((dtype, False) for dtype in TYPES), ("f16", True)])
def test_mma_multiplies_what_ldmatrix_loads(dtype, transposed):
    run_warp_product(warp_product(dtype, transposed), dtype, transposed)


def test_f32_factors_are_cut_to_tf32():
    a, c = np.full((16, 8), 1 + 2**-10 + 2**-11, np.float32), np.zeros((16, 8), np.float32)
    run(warp_product("f32"), "sm_80", a=a, b=np.eye(8, dtype=np.float32), c=c)
    assert (c == 2 + 2**-10).all()


@pytest.mark.parametrize(
    ("old", "new", "problem"),
    [
        ("nv.copy_wait [0]", "nv.copy_wait [1]", "a cp.async of thread 0 writes it"),
        ("nv.copy_commit", "", "a cp.async of thread 0 writes it"),
        ("nv.sync_warp", "", "is in a race"),
        ("nv.sync_warp", "kir.if $(tid < 5) { nv.sync_warp }", "do not reach"),
        ("$(tid < 16), $(16)", "$(tid < 17), $(16)", "not all in one tensor"),
        ("kir.cast $(tid * 16)", "kir.cast $(tid * 8)", "misaligned"),
        ("tid // 16 * 16)", "tid // 16 * 8)", "misaligned"),
        ("nv.arena [1024]", "nv.arena [1008]", "outside the arena"),
        ("align 8", "align 16", "misaligned"),
        ("tid % 4 * 2 + 0)", "tid % 4 * 2 + 2)", "no element of `c`"),
        ("tid % 4 * 2 + 0)", "0)", "two values at once"),
    ],
)
def test_a_mistake_in_a_warps_product_is_a_fault(old, new, problem):
    with pytest.raises(Fault, match=problem):
        run_warp_product(changed(warp_product("f16"), old, new))


def descriptor(name, address, width, leading, stride):
    fields = {128: 1, 64: 2, 32: 3, 0: 0}[width] << 62 | stride >> 4 << 32 | leading >> 4 << 16
    return f"""%{name}_start = kir.cast $(({address}) // 16) : ui64
        %{name}_rest = kir.const {fields} : ui64
        %{name} = kir.or %{name}_start, %{name}_rest : ui64"""


def boxes(name, at, width, transposed, size):
    """An operand of 64 by 64 bytes of K, in boxes whose rows have `width` bytes: its map, copies and descriptors."""
    row, depth = (width or 16) // size, 64 // size
    if transposed:
        box = (width or 16) * depth
        box_rows, corners = depth, [f"$({first}), $(i * {depth})" for first in range(0, 64, row)]
        offsets, (leading, stride) = [0, box // 2], (box, 8 * width) if width else (128, box)
    else:
        box = (width or 16) * 64
        box_rows, corners = 64, [f"$(i * {depth} + {first}), $(0)" for first in range(0, depth, row)]
        offsets = [0, 32 if width > 32 else 2048]
        leading, stride = (16, 8 * width) if width else (box, 128)
    copies = [f"nv.tensor_load $({at} + {n * box}), %map_{name}, %full, {corner}" for n, corner in enumerate(corners)]
    described = [descriptor(f"{name}{k}", f"{at} + {o}", width, leading, stride) for k, o in enumerate(offsets)]
    mapped = f"%map_{name} = nv.tensor_map [{name}, {width}, 1, {row}, 0, {box_rows}] : ui64"
    return mapped, "\n".join(copies), "\n".join(described), box * len(corners)


def ring_product(dtype="bf16", width=128, transposed=(0, 1), steps=5):
    """64 x 64. The first warpgroup fills a ring of two stages, and the second multiplies."""
    element, total = TYPES[dtype][0], "i32" if dtype == "i8" else "f32"
    size, sums = np.dtype(TYPES[dtype][1]).itemsize, f"vector<32x{total}>"
    maps, copies, descriptors, sizes = zip(
        boxes("a", "s + i % 2 * 16384", width, transposed[0], size),
        boxes("b", "s + i % 2 * 16384 + 8192", width, transposed[1], size),
        strict=True,
    )
    details, lines = f"[{dtype}, {transposed[0]}, {transposed[1]}] : {sums}", "\n".join
    return f"""
    kir.kernel @k(%a: !kir.buffer<?x{element}>, %b: !kir.buffer<?x{element}>, %c: !kir.buffer<?x{total}>)
        blocks(1) threads(256, 1, 1) legal alone {{
      {TID}
      %s = nv.arena [32800] : i32
      {lines(maps)}
      kir.if $(tid == 0) {{
        {lines(f"nv.barrier_init $(s + {32768 + 8 * n}) [1]" for n in range(4))}
        nv.barrier_publish
      }}
      kir.barrier
      kir.if $(tid < 128) {{
        nv.registers [dec, 240]
        kir.if $(tid == 0) {{
          kir.while (%i = $(0)) {{
            kir.condition $(i < {steps})
            %full = kir.add %s, $(32768 + i % 2 * 8) : i32
            nv.barrier_wait $(full + 16), $(i // 2 % 2 ^ 1)
            nv.barrier_expect %full [{sum(sizes)}]
            {lines(copies)}
            kir.yield ($(i + 1))
          }}
        }}
      }} else {{
        nv.registers [inc, 256]
        %zeros = kir.const 0 : {sums}
        %last = kir.while (%i = $(0), %acc = %zeros) {{
          kir.condition $(i < {steps}) (%acc)
          nv.barrier_wait $(s + 32768 + i % 2 * 8), $(i // 2 % 2)
          {lines(descriptors)}
          %ready = nv.wgmma_fence %acc : {sums}
          %half = nv.wgmma %a0, %b0, %ready {details}
          %whole = nv.wgmma %a1, %b1, %half {details}
          nv.wgmma_commit
          %next = nv.wgmma_wait %whole [1] : {sums}
          kir.if $(0 < i) {{
            nv.barrier_arrive $(s + 32784 + (i + 1) % 2 * 8), $(tid == 128)
          }}
          kir.yield ($(i + 1), %next)
        }}
        %sums = nv.wgmma_wait %last [0] : {sums}
        {stores_of_sums(64, total, "tid % 128 // 32 * 16")}
      }}
    }}"""


def run_ring_product(text, dtype="bf16", transposed=(0, 1)):
    """The tensors end within the last boxes, which are filled with zeros."""
    kind = np.dtype(TYPES[dtype][1])
    depth = (5 * 64 - 16) // kind.itemsize
    a, b = small((56, depth), kind, 0), small((depth, 64), kind, 1)
    c = np.ones((64, 64), np.int32 if dtype == "i8" else np.float32)
    run(text, a=a.T.copy() if transposed[0] else a, b=b if transposed[1] else b.T.copy(), c=c)
    np.testing.assert_array_equal(c, np.pad(exact(a, b), [(0, 8), (0, 0)]))


@pytest.mark.parametrize("width", [0, 32, 64, 128])
@pytest.mark.parametrize("transposed", [(0, 0), (0, 1), (1, 0), (1, 1)])
def test_wgmma_reads_what_the_copy_engine_swizzles(width, transposed):
    run_ring_product(ring_product("bf16", width, transposed), "bf16", transposed)


@pytest.mark.parametrize("dtype", TYPES)
def test_wgmma_takes_each_dtype(dtype):
    run_ring_product(ring_product(dtype, 64, (0, 0)), dtype, (0, 0))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("old", "new", "problem"),
    [
        ("nv.barrier_publish", "", "needs a barrier_publish"),
        ("kir.barrier", "", "no mbarrier has been set up|is in a race"),
        ("$(i // 2 % 2 ^ 1)", "$(i // 2 % 2)", "(?s)deadlock.*waits for parity 0"),
        ("[12288]", "[12304]", "(?s)deadlock.*16 bytes to come"),
        ("[12288]", "[8192]", "may count towards either phase"),
        ("nv.barrier_wait $(full + 16), $(i // 2 % 2 ^ 1)", "", "may count towards either phase"),
        ("nv.barrier_wait $(s + 32768 + i % 2 * 8), $(i // 2 % 2)", "", "is in a race"),
        ("%whole [1]", "%whole [2]", "a wgmma of warpgroup 1 reads it"),
        ("$(tid == 128)", "$(tid % 64 == 0)", "may count towards either phase"),
        ("nv.wgmma_fence %acc", "nv.pin %acc", "a wgmma_fence must come"),
        ("%b0, %ready", "%b0, %zeros", "do not come through a wgmma_fence"),
        ("%last [0]", "%last [1]", "has not come through its wait"),
        ("kir.pick %sums", "kir.pick %last", "has not come through its wait"),
        ("nv.wgmma_commit", "kir.if $(tid < 224) { nv.wgmma_commit }", "differ in their ops"),
        ("[inc, 256]", "[inc, 240]", "the warp has 248 registers"),
        ("[dec, 240]", "[dec, 248]", "(?s)deadlock.*waits for 8 registers"),
        ("$(i * 32 + 0)", "$(i * 32 + 4)", "innermost coordinate"),
        ("tensor_load $(s + i % 2 * 16384 + 0)", "tensor_load $(s + 64)", "multiple of 128"),
        ("16384 + 32) // 16", "16384 + 112) // 16", "leaves its row"),
    ],
)
def test_a_mistake_in_a_ring_is_a_fault_on_any_schedule(old, new, problem, seed, monkeypatch):
    monkeypatch.setenv("RUDA_EMULATOR_SEED", str(seed))
    with pytest.raises(Fault, match=problem):
        run_ring_product(changed(ring_product(), old, new))


# It takes `a` from registers and the identity from ordinary stores, and sends the product out through stmatrix.
ROUND_TRIP = f"""
kir.kernel @k(%a: !kir.buffer<?xf16>, %c: !kir.buffer<?xf16>) blocks(1) threads(128, 1, 1) legal {{
  {TID}
  %s = nv.arena [3072] : i32
  %b = kir.alloc at 2048 : !kir.buffer<256xf16, shared>
  %map = nv.tensor_map [c, 32, 1, 16, 0, 64] : ui64
  %one = kir.cast $(tid // 8 == tid % 8) : f32
  %narrow = kir.cast %one : f16
  %zero = kir.const 0.0 : f16
  kir.if $(tid < 64) {{
    kir.store %b[$(tid)], %narrow
    kir.store %b[$(tid + 192)], %narrow
    kir.store %b[$(tid + 64)], %zero
    kir.store %b[$(tid + 128)], %zero
  }}
  nv.fence_async
  kir.barrier
  %first = kir.pack $(tid // 32 * 256 + tid % 32 // 4 * 16 + tid % 4 * 2) : vector<4xi32>
  %runs = kir.lanes [0, 128, 8, 136] : vector<4xi32>
  %starts = kir.add %first, %runs : vector<4xi32>
  %halves = kir.load %a[%starts] align 4 : vector<8xf16>
  %words = kir.repack %halves : vector<4xui32>
  {descriptor("eye", "s + 2048", 0, 128, 256)}
  %ready = nv.wgmma_fence %words : vector<4xui32>
  %started = nv.wgmma %ready, %eye [f16, 0, 0] : vector<8xf32>
  nv.wgmma_commit
  %sums = nv.wgmma_wait %started [0] : vector<8xf32>
  %rounded = kir.cast %sums : vector<8xf16>
  %pairs = kir.repack %rounded : vector<4xui32>
  nv.stmatrix $(s + tid // 32 * 512 + tid % 16 * 32 + (tid % 32 // 16 ^ tid % 8 // 4) * 16), %pairs [0]
  nv.fence_async // for the store
  nv.sync $(1) [128]
  kir.if $(tid == 0) {{
    nv.tensor_store %s, %map, $(0), $(0)
    nv.store_wait [0]
  }}
}}"""


def test_a_tensor_store_clips_what_stmatrix_has_written():
    a, c = np.arange(1024, dtype=np.float16).reshape(64, 16), np.zeros((64, 32), np.float16)
    run(ROUND_TRIP, a=a, c=c[:50, :8])
    np.testing.assert_array_equal(c, np.pad(a[:50, :8], [(0, 14), (0, 24)]))


@pytest.mark.parametrize(
    ("old", "new", "problem"),
    [
        ("nv.fence_async\n", "", "needs a fence_async"),
        ("nv.fence_async //", "//", "needs a fence_async"),
        ("nv.sync $(1)", "nv.arrive $(1)", "is in a race"),
        ("nv.sync $(1) [128]", "nv.sync $(tid // 64) [128]", "(?s)deadlock.*waits at barrier 1, with warps .2, 3."),
        ("nv.store_wait [0]", "nv.store_wait [1]", "ends with a tensor_store pending"),
        ("%map, $(0), $(0)", "%map, $(0), $(0 - 8)", "negative coordinate"),
        ("nv.wgmma %ready", "nv.wgmma %words", "words do not come through"),
        ("nv.wgmma_commit", "nv.wgmma_commit\nkir.store %b[$(tid)], %zero", "is in a race"),
        ("[c, 32, 1, 16, 0, 64]", "[c, 32, 0, 16, 1, 64]", "not contiguous"),
    ],
)
def test_a_mistake_in_an_epilogue_is_a_fault(old, new, problem):
    with pytest.raises(Fault, match=problem):
        run(changed(ROUND_TRIP, old, new), a=np.zeros((64, 16), np.float16), c=np.zeros((64, 16), np.float16))


def test_a_tensor_store_cannot_stop_within_16_bytes():
    with pytest.raises(Fault, match="overruns the rows"):
        run(ROUND_TRIP, a=np.zeros((64, 16), np.float16), c=np.zeros((64, 16), np.float16)[:, :12])


# In each round, each block of a pair loads half of a row of `x` for both, and both add the row to their own sums.
PAIRS = f"""
kir.kernel @k(%x: !kir.buffer<?xf32>, %c: !kir.buffer<?xf32>) blocks(1) threads(64, 1, 1) legal paired {{
  {TID}
  %block = kir.index block 0 : i32
  %s = nv.arena [272] : i32
  %row = kir.alloc at 0 : !kir.buffer<64xf32, shared>
  %map = nv.tensor_map [x, 0, 1, 32, 0, 1] : ui64
  kir.if $(tid == 0) {{
    nv.barrier_init $(s + 256) [1]
    nv.barrier_init $(s + 264) [4]
    nv.barrier_publish
  }}
  nv.sync_pair // first
  %zero = kir.const 0.0 : f32
  %total = kir.while (%i = $(0), %sum = %zero) {{
    kir.condition $(i < 5) (%sum)
    kir.if $(tid == 0) {{
      nv.barrier_wait $(s + 264), $(i % 2 ^ 1)
      nv.barrier_expect $(s + 256) [256]
      nv.tensor_multicast $(s + block % 2 * 128), %map, $(s + 256), $(block % 2 * 32), %i
    }}
    nv.barrier_wait $(s + 256), $(i % 2)
    %v = kir.load %row[%tid] : f32
    %more = kir.add %sum, %v : f32
    nv.fence_async
    nv.sync_warp
    nv.barrier_arrive_at $(s + 264), $(tid % 2), $(tid % 32 < 2)
    kir.yield ($(i + 1), %more)
  }}
  kir.store %c[$(block * 64 + tid)], %total
  nv.sync_pair // last
}}"""


def run_pairs(text, blocks=6):
    x, c = small((5, 64), np.float32, 0), np.zeros((blocks, 64), np.float32)
    run(text, blocks=blocks, x=x, c=c)
    assert (c == x.sum(axis=0)).all()


@pytest.mark.parametrize("seed", range(3))
def test_a_pair_shares_its_loads(seed, monkeypatch):
    monkeypatch.setenv("RUDA_EMULATOR_SEED", str(seed))
    run_pairs(PAIRS)


@pytest.mark.parametrize(
    ("old", "new", "problem"),
    [
        ("nv.sync_pair // first", "kir.barrier", "no mbarrier has been set up|is in a race"),
        ("nv.sync_pair // last", "kir.barrier", "may end before this reaches it"),
        ("$(s + 264), $(tid % 2),", "$(s + 264), $(block % 2),", "is in a race|either phase"),
        ("nv.sync_warp", "", "is in a race"),
        ("nv.fence_async", "", "needs a fence_async after its read"),
        ("nv.tensor_multicast", "nv.tensor_load", "(?s)deadlock.*128 bytes to come"),
        ("legal paired", "legal", "no pairs"),
    ],
)
def test_a_mistake_in_a_pair_is_a_fault(old, new, problem):
    with pytest.raises(Fault, match=problem):
        run_pairs(changed(PAIRS, old, new))


def test_a_grid_of_pairs_is_even():
    with pytest.raises(Fault, match="cannot have 3 blocks"):
        run_pairs(PAIRS, blocks=3)


def kernel_of(body):
    return f"""kir.kernel @k(%x: !kir.buffer<?xf32>) blocks(1) threads(64, 1, 1) legal {{
      {TID}
      %one = kir.const 1.0 : f32
      %s = kir.alloc at 0 : !kir.buffer<64xf32, shared>
      {body}
    }}"""


def test_unwritten_shared_memory_is_nan():
    x = np.zeros(64, np.float32)
    run(kernel_of("%v = kir.load %s[%tid] : f32\nkir.store %x[%tid], %v"), x=x)
    assert np.isnan(x).all()


def test_arrays_in_the_arena_race_where_they_overlap():
    body = """%t = kir.alloc at 128 : !kir.buffer<64xui16, shared>
      kir.store %s[%tid], %one
      kir.barrier
      %v = kir.load %t[%tid] : ui16
      %wide = kir.cast %v : f32
      kir.store %x[%tid], %wide"""
    run(kernel_of(body), x=(x := np.zeros(64, np.float32)))
    assert x.tolist() == [0, 0x3F80] * 32
    with pytest.raises(Fault, match=r"(?s)of the arena is in a race.*kir.store %s"):
        run(kernel_of(changed(body, "kir.barrier", "")), x=x)


def test_an_early_kernel_waits_before_it_uses_global_memory():
    body = "kir.store %s[%tid], %one\nnv.grid_release\nkir.if $(tid < 64) { nv.grid_wait }\nkir.store %x[%tid], %one"
    text = changed(kernel_of(body), "legal", "legal early")
    run(text, x=(x := np.zeros(64, np.float32)))
    assert (x == 1).all()
    with pytest.raises(Fault, match="before its grid_wait"):
        run(changed(text, "tid < 64", "tid < 63"), x=x)


def test_blocks_race_on_global_memory():
    with pytest.raises(Fault, match=r"(?s)of `x` is in a race.*block . (reads|writes) it"):
        run(kernel_of("%v = kir.load %x[%tid] : f32\nkir.store %x[%tid], %one"), blocks=2, x=np.zeros(64, np.float32))


def test_the_gaps_of_a_view_are_out_of_range():
    with pytest.raises(Fault, match="lane 1 uses offset 1, which is no element"):
        run(kernel_of("kir.store %x[%tid], %one"), x=np.zeros(128, np.float32)[::2])

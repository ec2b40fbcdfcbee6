"""How HIP spells what is no operator: with Clang's builtins, or with a small function that the kernel's text defines.

HIP's own functions will not do. `__fmul_rn` is a plain product, which fuses, and `__fsqrt_rn` is approximate.
"""

import re
from collections.abc import Iterable, Iterator

from ...core.dtypes import BOOL, F16, F32, F64, FLOATS, I32, I64, INTEGERS, U32, U64
from ...core.targets import Spelling

Rows = Iterator[tuple[Spelling, str]]
"""With templates of their operands."""

_DEFINITIONS = {
    "opaque": 'template <typename T> T opaque(T x) { asm("" : "+v"(x)); return x; }',
    # `#pragma clang fp contract(off)` is not enough: LLVM makes c - (-a * b) a new product, which may fuse.
    "unfused": "template <typename T> T unfused(T a, T b) { return ruda::opaque(a * b); }",
    # Seeing through this, LLVM would do the arithmetic before it in f16, where division is not correctly rounded.
    "to_half": "u16 to_half(f32 x) { return __builtin_bit_cast(u16, _Float16(ruda::opaque(x))); }",
    "from_half": "f32 from_half(u16 x) { return __builtin_bit_cast(_Float16, x); }",
    # Out of range, C++'s conversion is undefined.
    "whole": "template <typename T, typename F> T whole(F x, F low, F high) "
    "{ return x >= low && x < high ? T(x) : T(low); }",
    "leading_zeros": "template <typename T> T leading_zeros(T x) "
    "{ return !x ? 8 * sizeof x : sizeof x == 8 ? __builtin_clzll(x) : __builtin_clz(x); }",
    # The reciprocal of a divisor above 2**126 would be flushed to 0.
    "divide": """f32 divide(f32 a, f32 b) {
  const f32 scale = __builtin_fabsf(b) > 0x1p96f ? 0x1p-32f : 1.0f;
  return a * __builtin_amdgcn_rcpf(b * scale) * scale;
}""",
    "barrier": """void barrier() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}""",
    "lane": "u32 lane() { return __builtin_amdgcn_mbcnt_hi(~0u, __builtin_amdgcn_mbcnt_lo(~0u, 0)); }",
    "ballot": "u64 ballot(bool p) { return __builtin_amdgcn_ballot_w<wave>(p); }",
    "shuffle": "u32 shuffle(u32 x, u32 from) { return __builtin_amdgcn_ds_bpermute(from % <wave> * 4, x); }",
    "shuffle_by": """u32 shuffle_by(u32 x, i32 distance) {
  const u32 from = ruda::lane() + distance;
  return ruda::shuffle(x, from < <wave> ? from : ruda::lane());
}""",
    "match": """template <typename T> u64 match(T x) {
  u64 mine = 0;
  for (u64 left = ruda::ballot(true); left;) {
    const i32 first = __builtin_ctzll(left);
    T value = u32(__builtin_amdgcn_readlane(u32(x), first));
    if constexpr (sizeof x == 8) value |= u64(__builtin_amdgcn_readlane(u32(x >> 32), first)) << 32;
    const u64 same = ruda::ballot(x == value);
    mine = x == value ? same : mine;
    left &= ~same;
  }
  return mine;
}""",
}
"""Each comes after those that it calls."""


def definitions(code: Iterable[str], wave: int) -> list[str]:
    """The functions that these lines call, and those that they call in turn."""
    called, found = {name for line in code for name in re.findall(r"\bruda::(\w+)", line)}, []
    for name, text in reversed(_DEFINITIONS.items()):
        if name in called:
            called.update(re.findall(r"\bruda::(\w+)", text))
            found.append(re.sub(r"^(template <.*?> )?", r"\1__device__ inline ", text.replace("<wave>", str(wave))))
    return ["namespace ruda {", *reversed(found), "}"] if found else []


def scalars() -> Rows:
    for dtype in (F32, F64):
        yield ("mul_unfused", dtype, dtype), "ruda::unfused({0}, {1})"
        for to in INTEGERS:
            low, high = (f"{float(end)}{'f' * (dtype is F32)}" for end in (to.min, to.max + 1))
            yield ("cast_in_range", dtype, to), f"ruda::whole<{to}>({{0}}, {low}, {high})"
    yield ("cast", F32, F16), "ruda::to_half({0})"
    yield ("cast", F16, F32), "ruda::from_half({0})"
    for dtype, suffix, wide in ((U32, "", ""), (U64, "ll", "__uint128_t"), (I32, "", ""), (I64, "ll", "__int128_t")):
        yield ("popcount", dtype, dtype), f"{dtype}(__builtin_popcount{suffix}({{0}}))"
        yield ("clz", dtype, dtype), f"ruda::leading_zeros<{dtype}>({{0}})"
        if wide:
            yield ("mulhi", dtype, dtype), f"{dtype}({wide}({{0}}) * {wide}({{1}}) >> 64)"
    for row, name in {"exp2": "exp2", "log2": "log", "rcp": "rcp", "rsqrt": "rsq", "sqrt": "sqrt"}.items():
        yield (f"{row}_approx", F32, F32), f"__builtin_amdgcn_{name}f({{0}})"
    yield ("div_approx", F32, F32), "ruda::divide({0}, {1})"


def _warps() -> Rows:
    """Every lane of the wave takes part."""
    yield ("warp.shuffle", U32, U32), "ruda::shuffle({0}, {1})"
    yield ("warp.shuffle_xor", U32, U32), "ruda::shuffle({0}, ruda::lane() ^ {1})"
    yield ("warp.shuffle_up", U32, U32), "ruda::shuffle_by({0}, -{1})"
    yield ("warp.shuffle_down", U32, U32), "ruda::shuffle_by({0}, {1})"
    yield ("warp.ballot", BOOL, U64), "ruda::ballot({0})"
    yield ("warp.any", BOOL, BOOL), "bool(ruda::ballot({0}))"
    yield ("warp.all", BOOL, BOOL), "bool(ruda::ballot(!{0}) == 0)"
    for word in (U32, U64):
        yield ("warp.match", word, U64), f"ruda::match<{word}>({{0}})"


def _atomics() -> Rows:
    """With the builtins' names. Where there is no instruction, the compiler loops."""
    for dtype in (*INTEGERS, *FLOATS):
        names = {"load": "load", "store": "store", "exchange": "exchange", "cas": "compare_exchange_strong"}
        # LLVM 19 aborts on narrower arithmetic, if it sees one address for a wave.
        if dtype.bits >= 32:
            names["add"] = "fetch_add"
        if dtype.bits >= 32 and dtype.is_integer:
            names |= {kind: f"fetch_{kind}" for kind in ("min", "max", "and", "or", "xor")}
        yield from (((f"atomic.{kind}", dtype, dtype), f"__hip_atomic_{name}") for kind, name in names.items())


WARPS, ATOMICS = dict(_warps()), dict(_atomics())

"""PTX instructions as rows of data. Both compilers print them as inline assembly, so both get every one."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from ...core import dtypes
from ...core.dtypes import BF16, BOOL, F8E4M3, F8E5M2, F16, F32, F64, FLOATS, I32, I64, INTEGERS, U16, U32, U64, DType
from ...core.scalars.exponentials import LOG2_E, LOG2_E_HIGH, LOG2_E_LOW
from ...core.scalars.formats import float_bits
from ...core.targets import Spelling
from .architectures import ARCHITECTURES, VERSIONS

_ROUNDER = 3 << 22
"""Adding it to a small f32 leaves a whole number in the sum's low bits."""


@dataclass(frozen=True)
class Instruction:
    template: str
    """The results are numbered from `%0`, and the operands follow. Results that are not tied are written last."""
    results: tuple[DType, ...]
    operands: tuple[DType, ...]
    sm: int = 70
    version: str = "7.0"
    """With `sm`, the first that has it."""
    pure: bool = True
    """It only computes. Any other stays where it is, among the same threads."""
    memory: bool = False
    """It keeps its order with every access."""
    tied: bool = False
    """The results' registers hold values beforehand, which it may read or leave."""
    pair: "Instruction | None" = None
    """The same for two lanes at once, or for four bytes. Narrow ones share a register, with the first lane low."""


def register(dtype: DType) -> tuple[str, DType]:
    """The constraint letter for a value, and the type to which it is extended with zeros on its way in."""
    if dtype in (F32, F64):
        return "f" if dtype is F32 else "d", dtype
    carrier = U32 if dtype is BOOL else U16 if dtype.bits == 8 else dtype
    return {16: "h", 32: "r", 64: "l"}[carrier.bits], carrier


def _suffix(dtype: DType) -> str:
    return f"s{dtype.bits}" if dtype.is_signed else dtype.name


def scope(*statements: str) -> str:
    """Statements with registers and labels of their own."""
    return f"{{ {'; '.join(statements)}; }}"


Rows = Iterator[tuple[str, Instruction]]


def _arithmetic() -> Rows:
    for row, name in {"exp2": "ex2", "log2": "lg2", **{f: f for f in ("sin", "cos", "rcp", "rsqrt", "sqrt")}}.items():
        yield f"{row}_approx", Instruction(f"{name}.approx.ftz.f32 %0, %1;", (F32,), (F32,))
    yield "tanh_approx", Instruction("tanh.approx.f32 %0, %1;", (F32,), (F32,), sm=75)
    # `div.approx` is one instruction shorter, but gives 0 for a divisor above 2**126.
    yield "div_approx", Instruction("div.full.ftz.f32 %0, %1, %2;", (F32,), (F32, F32))
    for row in ("min", "max"):
        yield row, Instruction(f"{row}.NaN.f32 %0, %1, %2;", (F32,), (F32, F32), sm=80)
    # These round as f32 and a conversion would. With `.rn` they are never fused.
    for half, since in ((F16, (70, "7.0")), (BF16, (90, "7.8"))):
        for row in ("add", "sub", "mul"):
            pair = Instruction(f"{row}.rn.{half}x2 %0, %1, %2;", (U32,), (U32, U32), *since)
            yield row, Instruction(f"{row}.rn.{half} %0, %1, %2;", (half,), (half, half), *since, pair=pair)


def _short_integers() -> Rows:
    """CUDA 13.0's assembler takes `neg.s16`, `abs.s16` and `sub.s16` from 0 of -32768 for 32768.

    LLVM can make those of any 16-bit arithmetic, and of other arithmetic beside a cast, so it is shown neither.
    """
    widen = ".reg .b32 left, right", "cvt.s32.s16 left, %1"
    for short in (dtypes.I16, U16):
        yield "add", Instruction("add.s16 %0, %1, %2;", (short,), (short, short))
        yield "mul", Instruction("mul.lo.s16 %0, %1, %2;", (short,), (short, short))
        difference = scope(*widen, "cvt.s32.s16 right, %2", "sub.s32 left, left, right", "cvt.u16.u32 %0, left")
        yield "sub", Instruction(difference, (short,), (short, short))
        for row in ("neg", "abs") if short.is_signed else ("neg",):
            yield row, Instruction(scope(*widen, f"{row}.s32 left, left", "cvt.u16.u32 %0, left"), (short,), (short,))
        for wide in (I32, U32, I64, U64):
            yield "cast", Instruction(f"cvt.u16.u{wide.bits} %0, %1;", (short,), (wide,))
            widened = f"cvt.{_suffix(short)[0]}{wide.bits}.{_suffix(short)} %0, %1;"
            yield "cast", Instruction(widened, (wide,), (short,))
        for byte in (dtypes.I8, dtypes.U8):
            yield "cast", Instruction(f"cvt.{_suffix(byte)[0]}16.{_suffix(byte)} %0, %1;", (short,), (byte,))


def _widen_halves(word: str) -> tuple[str, ...]:
    return ".reg .b16 low, high", f"mov.b32 {{low, high}}, {word}", "cvt.f32.f16 %0, low", "cvt.f32.f16 %1, high"


def _f32(number: float) -> str:
    return f"0f{float_bits(float(np.float32(number)), F32):08X}"


def _exponentials() -> Rows:
    """`ex2.approx` is within 2 ulp, and a third of the length of a polynomial."""
    steps = (
        # n, the whole number nearest to x log2(e) from -126 to 126, appears as the low bits of `count`, plus 127.
        f"fma.rn.sat.f32 count, %1, {_f32(LOG2_E / 252)}, {_f32(0.5)}",
        f"fma.rn.f32 count, count, {_f32(252)}, {_f32(_ROUNDER + 1)}",
        f"sub.rn.f32 rest, {_f32(_ROUNDER + 127)}, count",
        *(f"fma.rn.f32 rest, %1, {_f32(part)}, rest" for part in (LOG2_E_HIGH, LOG2_E_LOW)),
        *("ex2.approx.ftz.f32 rest, rest", "shl.b32 count, count, 23", "mul.rn.f32 %0, rest, count"),
    )
    yield "exp", Instruction(scope(".reg .b32 count, rest", *steps), (F32,), (F32,))
    yield "exp2_of_tail", Instruction("ex2.approx.ftz.f32 %0, %1;", (F32,), (F32,))


def _conversions() -> Rows:
    for source in (F32, F64):
        for to in INTEGERS:
            convert = f"cvt.rzi.{_suffix(to)}.{source}"
            yield "cast_in_range", (plain := Instruction(f"{convert} %0, %1;", (to,), (source,)))
            if source is F32 and to.bits < 64:
                yield "cast", plain
            else:  # These saturate too, but take NaN to the integer with only its top bit set.
                tests = ".reg .pred nan", f".reg .{source} x", f"setp.nan.{source} nan, %1, %1"
                guarded = scope(*tests, f"selp.{source} x, 0.0, %1, nan", f"{convert} %0, x")
                yield "cast", replace(plain, template=guarded)
        both = Instruction(scope(*_widen_halves("%2")), (F32, F32), (U32,)) if source is F32 else None
        yield "cast", Instruction(f"cvt.{source}.f16 %0, %1;", (source,), (F16,), pair=both)
    yield "cast", Instruction("cvt.rn.f16.f64 %0, %1;", (F16,), (F64,))
    for to, sm in ((F16, 70), (BF16, 80)):
        pair = Instruction(f"cvt.rn.{to}x2.f32 %0, %2, %1;", (U32,), (F32, F32), sm=80)
        yield "cast", Instruction(f"cvt.rn.{to}.f32 %0, %1;", (to,), (F32,), sm, pair=pair)
    for f8, name in ((F8E4M3, "e4m3x2"), (F8E5M2, "e5m2x2")):
        halves = ".reg .b32 two", ".reg .b16 low, high", f"cvt.rn.f16x2.{name} two, %1", "mov.b32 {low, high}, two"
        for sm, version in ((89, "8.1"), (90, "7.8")):
            pair = Instruction(f"cvt.rn.satfinite.{name}.f32 %0, %2, %1;", (U16,), (F32, F32), sm, version)
            yield "cast", Instruction(f"cvt.rn.satfinite.{name}.f32 %0, %1, %1;", (f8,), (F32,), sm, version, pair=pair)
            pair = Instruction(f"cvt.rn.f16x2.{name} %0, %1;", (U32,), (U16,), sm, version)
            yield "cast", Instruction(scope(*halves, "mov.b16 %0, low"), (F16,), (f8,), sm, version, pair=pair)
            two = scope(".reg .b32 two", f"cvt.rn.f16x2.{name} two, %2", *_widen_halves("two"))
            pair = Instruction(two, (F32, F32), (U16,), sm, version)
            yield "cast", Instruction(scope(*halves, "cvt.f32.f16 %0, low"), (F32,), (f8,), sm, version, pair=pair)


def _bytes_to_halves() -> Rows:
    """A byte in the fraction of a power of two counts from that number. `cvt` has a quarter of the speed."""
    # f16 has room for all eight bits. bf16 has seven, so the sign goes to the exponent of what is taken away.
    forms = (
        (dtypes.U8, F16, 0x64, ("mov.b32 base, 0x64006400",), (70, "7.0")),
        (dtypes.I8, F16, 0x64, ("mov.b32 base, 0x64806480", "xor.b32 two, two, 0x800080"), (70, "7.0")),
        (dtypes.I8, BF16, 0x43, ("and.b32 base, two, 0xFF80FF80", "and.b32 two, two, 0xFF7FFF7F"), (90, "7.8")),
    )
    for source, to, power, steps, since in forms:
        low, high, lone = (
            (f"prmt.b32 two, {word}, {power}, {places}", *steps, f"sub.rn.{to}x2 {result}, two, base")
            for word, places, result in (("%2", "0x4140", "%0"), ("%2", "0x4342", "%1"), ("two", "0x4140", "two"))
        )
        four = Instruction(scope(".reg .b32 two, base", *low, *high), (U32, U32), (U32,), *since)
        one = scope(".reg .b32 two, base", ".reg .b16 spare", "cvt.u32.u16 two, %1", *lone, "mov.b32 {%0, spare}, two")
        yield "cast", Instruction(one, (to,), (source,), *since, pair=four)


def _warps() -> Rows:
    """Every lane of the warp takes part. A shuffle but `shuffle` itself needs a distance from 0 to 31."""
    for kind, (mode, edge) in {"": ("idx", 31), "_xor": ("bfly", 31), "_up": ("up", 0), "_down": ("down", 31)}.items():
        yield f"shuffle{kind}", Instruction(f"shfl.sync.{mode}.b32 %0, %1, %2, {edge}, -1;", (U32,), (U32, I32))
    ask, widen = (".reg .pred p", ".reg .b32 lanes", "setp.ne.u32 p, %1, 0"), "cvt.u64.u32 %0, lanes"
    yield "ballot", Instruction(scope(*ask, "vote.sync.ballot.b32 lanes, p, -1", widen), (U64,), (BOOL,))
    for kind in ("any", "all"):
        vote = scope(*ask, f"vote.sync.{kind}.pred p, p, -1", "selp.u32 %0, 1, 0, p")
        yield kind, Instruction(vote, (BOOL,), (BOOL,))
    for word in (U32, U64):
        match = f"match.any.sync.b{word.bits} lanes, %1, -1"
        yield "match", Instruction(scope(".reg .b32 lanes", match, widen), (U64,), (word,))
    for kind, name in {"sum": "add", "min": "min", "max": "max"}.items():
        for word in (I32, U32):
            yield kind, Instruction(f"redux.sync.{name}.{_suffix(word)} %0, %1, -1;", (word,), (word,), sm=80)


# PTX has no 8-bit `atom`, so this swaps the word that holds the byte, and tries again if only its neighbours changed.
_BYTE_CAS = scope(
    *(".reg .pred p", ".reg .b64 home", ".reg .b32 shift, expected, wanted, word, before, after"),
    *("and.b64 home, %1, -4", "cvt.u32.u64 shift, %1", "and.b32 shift, shift, 3", "shl.b32 shift, shift, 3"),
    *("cvt.u32.u16 expected, %2", "cvt.u32.u16 wanted, %3", "ld<relaxed>.b32 word, [home]"),
    *("again: bfi.b32 before, expected, word, shift, 8", "bfi.b32 after, wanted, word, shift, 8"),
    *("atom<how>.cas.b32 word, [home], before, after", "bfi.b32 after, expected, word, shift, 8"),
    *("setp.eq.b32 p, word, after", "setp.ne.and.b32 p, word, before, p", "@p bra again"),
    *("shr.b32 word, word, shift", "cvt.u16.u32 %0, word"),
)


def _atomics() -> Rows:
    """The first operand is an address. `<how>` stands for the order, scope and space, and `<relaxed>` likewise."""

    def update(name: str, dtype: DType, sm: int = 70, version: str = "7.0") -> Instruction:
        return Instruction(f"atom<how>.{name} %0, [%1], %2;", (dtype,), (U64, dtype), sm, version)

    for dtype in (*INTEGERS, *FLOATS):
        bits = f"b{dtype.bits}"
        yield "load", Instruction(f"ld<how>.{bits} %0, [%1];", (dtype,), (U64,))
        yield "store", Instruction(f"st<how>.{bits} [%0], %1;", (), (U64, dtype))
        cas = _BYTE_CAS if dtype.bits == 8 else f"atom<how>.cas.{bits} %0, [%1], %2, %3;"
        yield "cas", Instruction(cas, (dtype,), (U64, dtype, dtype))
        if dtype.bits >= 32:
            yield "exchange", update(f"exch.{bits}", dtype)
            yield "add", update(f"add.{dtype if dtype.is_float else dtype.unsigned}", dtype)
    for dtype in (I32, I64, U32, U64):
        yield from ((kind, update(f"{kind}.{_suffix(dtype)}", dtype)) for kind in ("min", "max"))
        yield from ((kind, update(f"{kind}.b{dtype.bits}", dtype)) for kind in ("and", "or", "xor"))
    yield "add", update("add.noftz.f16", F16)
    yield "add", update("add.noftz.bf16", BF16, 90, "7.8")


def _rows() -> Iterator[tuple[Spelling, Instruction]]:
    for name, row in (*_arithmetic(), *_short_integers(), *_exponentials(), *_conversions(), *_bytes_to_halves()):
        yield (name, row.operands[-1], row.results[0]), row
    for kind, row in _warps():
        yield (f"warp.{kind}", row.operands[0], row.results[0]), replace(row, pure=False)
    for kind, row in _atomics():
        dtype = (row.results or row.operands)[-1]
        yield (f"atomic.{kind}", dtype, dtype), replace(row, pure=False, memory=True)


@cache
def predicated(space: str, pointer: DType, dtype: DType, count: int, stores: bool, read_only: bool) -> Instruction:
    """One access, if a bool holds. It takes the values to store or else to give, then the address and the bool."""
    data, address = ", ".join(f"%{number}" for number in range(count)), f"[%{count}]"
    data, shape = (f"{{{data}}}", f"v{count}.b{dtype.bits}") if count > 1 else (data, f"b{dtype.bits}")
    load = f"ld.{space}{'.nc' * read_only}.{shape} {data}, {address}"
    access = f"st.{space}.{shape} {address}, {data}" if stores else load
    template, values = scope(".reg .pred p", f"setp.ne.u32 p, %{count + 1}, 0", f"@p {access}"), (dtype,) * count
    results, operands = ((), (*values, pointer, BOOL)) if stores else (values, (pointer, BOOL))
    return Instruction(template, results, operands, pure=False, memory=not read_only, tied=not stores)


@cache
def streamed(dtype: DType, count: int) -> Instruction:
    """A load of several values from an address, which leaves no copy in L1. On Hopper, L2 also drops it first."""
    data = ", ".join(f"%{number}" for number in range(count))
    template = f"ld.global.nc.L1::no_allocate.v{count}.b{dtype.bits} {{{data}}}, [%{count}]"
    return Instruction(f"{template};", (dtype,) * count, (U64,), version="7.4", pure=False)


@cache
def instructions(arch: str, version: str | None) -> Mapping[Spelling, Instruction]:
    """What an architecture has in a version of PTX; with None, in the newest."""

    def has(row: Instruction | None) -> bool:
        return row is not None and row.sm <= ARCHITECTURES[arch].sm and row.version <= (version or VERSIONS[-1])

    return {key: row if has(row.pair) else replace(row, pair=None) for key, row in _rows() if has(row)}

"""The importer, from LLVM text and with no rustc. Running this file writes the sample's text afresh, with rustc."""

import gc
import itertools
import re
from pathlib import Path

import numpy as np
import pytest

import ruda
from ruda.driver.rust import cargo, crates
from ruda.frontends import rust
from ruda.frontends.rust import linking

SAMPLE = Path(__file__).parents[1] / "rust" / "sample" / "kernels.rs"

_MODULE = """target datalayout = "e-m:e-p:32:32-i64:64-i128:128-n32:64-S128"
target triple = "wasm32-unknown-unknown"
declare void @ruda.declare(i32, i32, i32, i32)
declare ptr @ruda.pointer(i32)
declare i32 @ruda.absolute()
declare void @ruda.barrier()
{rest}
define void @"ruda.kernel made::kernel(x,out)"() {{
start:
  call void @ruda.declare(i32 0, i32 1, i32 8, i32 0)
  call void @ruda.declare(i32 1, i32 2, i32 8, i32 0)
  %x = call ptr @ruda.pointer(i32 0)
  %out = call ptr @ruda.pointer(i32 1)
  %i = call i32 @ruda.absolute()
{body}
  ret void
}}
"""


def module(body, rest=""):
    """A kernel of `x: &[u64]` and `out: DisjointSlice<u64>`."""
    return _MODULE.format(body=body, rest=rest)


def load(text):
    return crates.of_texts(SAMPLE, [text.encode()])


@pytest.fixture(scope="module")
def sample():
    return load(SAMPLE.with_suffix(".ll").read_text())


def test_signatures():
    found = {one.name: one for one in rust.kernels(rust.Program([SAMPLE.with_suffix(".ll").read_text()]))}
    assert sorted(found) == ["find", "halve", "reverse", "row_sums"]
    assert (found["reverse"].module, found["reverse"].line) == ("kernels", 10)
    assert [(one.name, one.kind, one.dtype.name, one.length) for one in found["reverse"].parameters] == [
        ("wait", "number", "bool", 0),
        ("x", "disjoint", "u32", 0),
        ("s", "shared", "u32", 64),
    ]


def test_an_iterator_over_a_row(sample):
    x, out = np.arange(96, dtype=np.float32), np.zeros(32, np.float32)
    sample.row_sums[1, 32](x, 3, out)
    np.testing.assert_array_equal(out, x.reshape(32, 3).sum(axis=1))
    with pytest.raises(ruda.BoundsError, match=r"(?s)the range 0\.\.3 .* length of 2.*kernels\.rs:7"):
        sample.row_sums[1, 32](x[:95], 3, out)


def test_the_prover_sees_shared_memory(sample):
    sample.reverse[1, 64](True, x := np.arange(64, dtype=np.uint32))
    np.testing.assert_array_equal(x, np.arange(64)[::-1])
    with pytest.raises(ruda.RaceError, match=r"(?s)kernels\.rs:13.*kernels\.rs:17"):
        sample.reverse[1, 64](False, x)


def test_a_loop_ends_although_its_end_has_become_a_check(sample):
    x, out = np.arange(32, dtype=np.uint32)[::-1], np.zeros(32, np.uint32)
    sample.find[1, 32](x, out)
    np.testing.assert_array_equal(out, x)
    with pytest.raises(AssertionError, match=r"(?s)\.\.\. is not there.*kernels\.rs:28"):
        sample.find[1, 32](x[1:], out)


def test_a_thread_writes_nothing_after_it_has_panicked(sample):
    x = np.array([8, 7, 6, 5], np.uint32)
    with pytest.raises(AssertionError, match=r"x\.get\(i\) % 2 == 0"):
        sample.halve[1, 4](x)
    assert x[1::2].tolist() == [7, 5]


@pytest.mark.parametrize("target", ["ptx", "cuda", "hip", "spirv", "wgsl", "mlir"])
def test_every_back_end_takes_it(sample, target):
    x = np.zeros(96, np.float32)
    options = {"arch": "sm_80", "ptx_version": "8.0"} if target == "ptx" else {}
    assert sample.row_sums[1, 32].compile(x, 3, x.copy(), target=target, **options).code


def _quotient(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


# Each takes the width, the operands without a sign, and the same with one. `%n` is `%b` modulo the width.
_OPERATIONS = {
    "add T %a, T %b": lambda w, a, b, p, q: a + b,
    "sub T %a, T %b": lambda w, a, b, p, q: a - b,
    "mul T %a, T %b": lambda w, a, b, p, q: a * b,
    "udiv T %a, T %b": lambda w, a, b, p, q: a // b,
    "srem T %a, T %b": lambda w, a, b, p, q: p - q * _quotient(p, q),
    "shl T %a, T %n": lambda w, a, b, p, q: a << b % w,
    "lshr T %a, T %n": lambda w, a, b, p, q: a >> b % w,
    "ashr T %a, T %n": lambda w, a, b, p, q: p >> b % w,
    "call T @llvm.umin.T(T %a, T %b)": lambda w, a, b, p, q: min(a, b),
    "call T @llvm.smax.T(T %a, T %b)": lambda w, a, b, p, q: max(p, q),
    "call T @llvm.scmp.T.T(T %a, T %b)": lambda w, a, b, p, q: (p > q) - (p < q),
    "call T @llvm.uadd.sat.T(T %a, T %b)": lambda w, a, b, p, q: min(a + b, 2**w - 1),
    "call T @llvm.ssub.sat.T(T %a, T %b)": lambda w, a, b, p, q: max(min(p - q, 2 ** (w - 1) - 1), -(2 ** (w - 1))),
    "call T @llvm.fshl.T(T %a, T %b, T %n)": lambda w, a, b, p, q: (a << w | b) << b % w >> w,
    "call T @llvm.ctlz.T(T %a, i1 false)": lambda w, a, b, p, q: w - a.bit_length(),
    "call T @llvm.cttz.T(T %a, i1 false)": lambda w, a, b, p, q: (a & -a).bit_length() - 1 if a else w,
    "call T @llvm.bitreverse.T(T %a)": lambda w, a, b, p, q: int(f"{a:0{w}b}"[::-1], 2),
}


@pytest.mark.parametrize("width", [5, 24, 33, 64, 96, 128])
def test_integers_of_any_width(width):
    lines = ["%from = getelementptr [2 x i128], ptr %x, i32 %i", "%next = getelementptr i128, ptr %from, i32 1"]
    lines += ["%a = load T, ptr %from, align 8", "%b = load T, ptr %next, align 8", f"%n = urem T %b, {width}"]
    for k, text in enumerate(_OPERATIONS):
        lines += [
            f"%r{k} = {text if text.startswith('call') else text.replace(', T', ',')}",
            f"%to{k} = getelementptr [{len(_OPERATIONS)} x i128], ptr %out, i32 %i, i32 {k}",
            f"%w{k} = {'zext' if width < 128 else 'bitcast'} T %r{k} to i128",
            f"store i128 %w{k}, ptr %to{k}, align 8",
        ]
    top, mixed = 2**width, 0x9E3779B97F4A7C15F39CC0605CEDC835
    values = [0, 1, 3, top // 2 - 1, top // 2 + 1, top - 1, mixed % top, mixed >> 128 - width]
    pairs = list(itertools.product(values, values[1:]))
    x = np.frombuffer(b"".join(value.to_bytes(16, "little") for pair in pairs for value in pair), np.uint64)
    out = np.zeros(2 * len(pairs) * len(_OPERATIONS), np.uint64)
    load(module("\n".join(lines).replace("T", f"i{width}"))).kernel[1, len(pairs)](x, out)
    found = (int(low) | int(high) << 64 for low, high in out.reshape(-1, 2))
    for pair, (text, meaning) in itertools.product(pairs, _OPERATIONS.items()):
        assert next(found) == meaning(width, *pair, *(v - top * (2 * v >= top) for v in pair)) % top, (text, pair)


@pytest.mark.parametrize(("to", "source"), [(1, 6), (6, 1)])
def test_bytes_that_overlap_and_straddle_elements(to, source):
    body = f"""%array = alloca [24 x i8], align 8
      call void @llvm.memset.p0.i32(ptr %array, i8 7, i32 24, i1 false)
      %count = add i32 %i, 9
      call void @llvm.memcpy.p0.p0.i32(ptr %array, ptr %x, i32 %count, i1 false)
      %to = getelementptr i8, ptr %array, i32 {to}
      %from = getelementptr i8, ptr %array, i32 {source}
      call void @llvm.memmove.p0.p0.i32(ptr %to, ptr %from, i32 %count, i1 false)
      %row = getelementptr [3 x i64], ptr %out, i32 %i
      call void @llvm.memcpy.p0.p0.i32(ptr align 8 %row, ptr align 8 %array, i32 24, i1 false)"""
    x, out = np.arange(100, 124, dtype=np.uint8), np.zeros((8, 24), np.uint8)
    load(module(body)).kernel[1, 8](x.view(np.uint64), out.reshape(-1).view(np.uint64))
    for count, row in enumerate(out, 9):
        expected = np.where(np.arange(24) < count, x, 7)
        expected[to : to + count] = expected[source : source + count].copy()
        np.testing.assert_array_equal(row, expected)


def test_an_access_outside_its_tensor_touches_nothing():
    body = "%to = getelementptr i64, ptr %out, i32 %i\n store i64 1, ptr %to, align 8"
    out = np.zeros(8, np.uint64)
    load(module(body)).kernel[1, 8](np.zeros(1, np.uint64), out[:4])
    assert out.tolist() == [1, 1, 1, 1, 0, 0, 0, 0]


def test_barriers_are_neither_copied_nor_merged():
    def branch(k, yes, no):
        return (
            f"br i1 %c, label %y{k}, label %n{k}\n y{k}: {yes}\n br label %j{k}\n n{k}: {no}\n br label %j{k}\n j{k}:"
        )

    test, barrier = "%c = icmp ult i32 %i, 4\n", "call void @ruda.barrier()\n"
    stores = "store volatile i64 1, ptr %out", "store volatile i64 2, ptr %x"
    threaded = test + branch(0, *stores) + "%p = phi i1 [true, %y0], [false, %n0]\n" + barrier
    threaded += branch(1, *stores).replace("%c", "%p")
    assert rust.link([module(threaded)]).count("call void @ruda.barrier") == 1
    assert rust.link([module(test + branch(0, barrier, barrier))]).count("call void @ruda.barrier") == 2


def test_a_kernel_is_cut_out_with_what_it_leads_to_in_any_crate():
    other = """@text = constant <{ [2 x i8], ptr, [1 x i8] }> <{ [2 x i8] c"a@", ptr @far, [1 x i8] c";" }>
@far = constant i8 1
@unused = constant i8 2
define void @helper() {
  ; a stray " in a comment, and @unused
  call void @puts(ptr @"no space")
  load i8, ptr @text, !note !0
  ret void
}
@"no space" = constant i8 3
!0 = !{}
!1 = !{}"""
    program = rust.Program(
        [module("call void @helper(), !note !1", "declare void @helper()\n!0 = !{}\n!1 = !{}"), other]
    )
    ours, theirs = (set(re.findall(r"^(.*?) = ", text, re.M)) for text in program.cut(rust.kernels(program)[0].symbol))
    assert {"!0", "!1"} & ours == {"!1"} and theirs == {"@text", "@far", '@"no space"', "!0"}


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
def test_globals_with_numbers_for_names_stay_in_order_and_in_their_crate(order):
    constants = "".join(f"@{n} = private constant i32 {1000 + n}\n" for n in range(3))
    body = "".join(f"%v{n} = load i32, ptr @{n}\nstore volatile i32 %v{n}, ptr %out\n" for n in order)
    program = rust.Program([module(body, constants), constants.replace("100", "200")])
    ours, theirs = program.cut(rust.kernels(program)[0].symbol)
    assert re.findall(r"store volatile i32 100(\d)", rust.link([ours, theirs])) == list(map(str, order))
    assert "@" not in theirs


def test_linking_stops_once_only_names_change(monkeypatch):
    rounds, run = [], linking._run
    monkeypatch.setattr(linking, "_run", lambda *arguments: rounds.append(run(*arguments)))
    body = """%a = alloca [2 x i64]
        %at = getelementptr i8, ptr %a, i32 8
        store volatile i64 1, ptr %at
        %v = load volatile i64, ptr %at
        store i64 %v, ptr %out"""
    rust.link([module(body)])
    assert len(rounds) < linking.ROUND_LIMIT


_RECURSIVE = """define i32 @_ZN4made5again17h0123456789abcdefE(i32 %n) {
  %m = call i32 @_ZN4made5again17h0123456789abcdefE(i32 %n)
  ret i32 %m
}"""
_FUTURE = '!llvm.ident = !{!0}\n!0 = !{!"rustc version 1.200.0 (0 2040-01-01)"}'


@pytest.mark.parametrize(
    ("body", "rest", "message"),
    [
        ("call i32 @_ZN4made5again17h0123456789abcdefE(i32 %i)", _RECURSIVE, "recursion, and `made::again`"),
        ("%f = load ptr, ptr %x\n call void %f()", "", "`dyn`"),
        ("call ptr @__rust_alloc(i32 %i, i32 4)", "declare ptr @__rust_alloc(i32, i32)", "allocate"),
        ("call void @puts()", "declare void @puts()", "`puts`, whose code is in none"),
        ("store volatile i32 1, ptr @COUNT", "@COUNT = global i32 0", "static `COUNT`"),
        ("call void @ruda.barrier(i32 %i)", "", "`ruda.barrier`, whose code is in none"),
        ("%p = call ptr @ruda.pointer(i32 2)\n store volatile i8 0, ptr %p", "", "a constant below 2"),
        ("%v = call float @powf(float 2.0)", "declare float @powf(float)", "`powf` is declared with types"),
        ("%v = call i32 @memcmp(ptr %x)", "declare i32 @memcmp(ptr)", "`memcmp` is declared with types"),
        ("%v = load volatile ptr addrspace(10), ptr %x", "", "address space"),
        ("%v = atomicrmw add ptr %x, i128 1 monotonic", "", "atomic of 128 bits"),
        ("%v = load volatile [70000 x i8], ptr %x", "", "more than 1024 bytes"),
        ("%v = load volatile bfloat, ptr %x", "", "`bfloat`"),
        ("fence seq_cst", "", "fence"),
        ('call void asm sideeffect "nop", ""()', "", "inline assembly"),
        ("%v = load volatile <4 x i32>, ptr %x", "", "SIMD"),
        ("%v = from_the_future i32 %i", _FUTURE, r"1\.200\.0 is too new"),
    ],
)
def test_what_cannot_be_imported_says_why(body, rest, message):
    with pytest.raises(ruda.CompileError, match=message):
        load(module(body, rest)).kernel[1, 1](np.zeros(2, np.uint64), np.zeros(2, np.uint64))


def test_a_broken_module_does_not_abort_the_process():
    flags = '!llvm.module.flags = !{!0}\n!0 = !{i32 2, !"Debug Info Version", i32 3}'
    with pytest.raises(ruda.CompileError):
        rust.link([module("%a = add i32 %b, 1\n %b = add i32 %a, 1", flags)])


def test_a_failed_link_leaves_nothing_for_the_collector_to_free_in_the_wrong_order():
    with pytest.raises(ruda.CompileError) as raised:
        rust.link([module(""), "this is no module"])
    raised.value.cycle = raised.value
    del raised
    gc.collect()


def _doubling(depth):
    call = "call i64 @f{0}(i64 {1})"
    step = "define i64 @f{0}(i64 %a) {{\nstart:\n  %b = {1}\n  %c = {2}\n  ret i64 %c\n}}\n"
    steps = (step.format(k, call.format(k + 1, "%a"), call.format(k + 1, "%b")) for k in range(depth))
    return "".join(steps) + f"define i64 @f{depth}(i64 %a) {{\nstart:\n  %b = mul i64 %a, %a\n  ret i64 %b\n}}"


_STORE = "\n  %at = getelementptr i64, ptr %out, i32 %i\n  store volatile i64 %v, ptr %at"
_ELEMENT = "  %p = getelementptr i64, ptr {}, i32 %i\n  %v = load volatile i64, ptr %p"


@pytest.mark.parametrize(("body", "rest", "problem"), [
    ("  %a = load i64, ptr %x\n  %v = call i64 @f0(i64 %a)", _doubling(60), "1,048,576 LLVM instructions"),
    (_ELEMENT.format("@table"), "@table = constant [100000000 x i64] zeroinitializer", "64 MiB"),
    ("  %a = alloca [100000000 x i64]\n" + _ELEMENT.format("%a"), "", "local memory to 800,000,000 bytes"),
], ids=["calls", "table", "local"])  # fmt: skip
def test_past_a_limit(body, rest, problem):
    with pytest.raises(ruda.CompileError, match=problem):
        load(module(body + _STORE, rest)).kernel[1, 4](*np.zeros((2, 4), np.uint64))


if __name__ == "__main__":
    linked = rust.link([text.decode() for text in cargo.build(SAMPLE)])
    linked = re.sub(r'directory: "(?!/rustc/)[^"]*"', 'directory: ""', linked).replace(f"{rust.CRATE.resolve()}/", "")
    # What is left of a path is in constants that only panics take.
    linked = re.sub(r'\[\d+ x i8\] c"/[^"]*"', "[1 x i8] zeroinitializer", linked).replace(f"{SAMPLE.parent}/", "")
    SAMPLE.with_suffix(".ll").write_text(linked)

"""`ruda-opt` answers any file with its name, the line or the cause, and exit status 1."""

import os
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

from ruda.core import limits
from ruda.driver import opt, table
from ruda.passes.simplify import Simplify

ROOT = Path(__file__).parents[2]
GOOD = """// größe
kir.kernel @"größe"(%x "é": !kir.tensor<?xf32>) over(1) {
  %i = kir.index position 0 : i64
  kir.print ["größe \\22\\C3\\A9\\22 ", i64] (%i)
  %v = kir.load %x[%i] : f32
}
"""
COMMAND = [sys.executable, "-c", "import sys; from ruda.driver import opt; sys.exit(opt.main())"]


def kernel(body, launch="over(1)"):
    return f"kir.kernel @k() {launch} {{\n{body}\n}}"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Gives the status and all that was printed."""
    monkeypatch.chdir(tmp_path)

    def run(data, *options):
        Path("a é.mlir").write_bytes(data if isinstance(data, bytes) else data.encode())
        return opt.main(["a é.mlir", *options]), "".join(capsys.readouterr())

    return run


BAD = {
    "empty": ("", ":1", "no IR"),
    "comments": ("// a\n// b\n", ":2", "no IR"),
    "binary": (b"\x7fELF\n\x02\xff\x00", ":2", "not UTF-8"),
    "zeros": (bytes(100_000), ":1", "'\\x00' belongs only in a string"),
    "UTF-16": (GOOD.encode("utf-16"), ":1", "not UTF-8"),
    "UTF-16, unmarked": (kernel("").encode("utf-16-le"), ":1", "'\\x00'"),
    "Latin-1": (b"\xef\xbb\xbf\r\n\r" + GOOD.encode("latin-1"), ":3", "not UTF-8"),
    "cut short": (GOOD[:-2], ":5", "ends too soon"),
    "cut in a string": (kernel('kir.remark "' + "a long remark " * 20), ":2", "no end"),
    "bytes in a string": (kernel('kir.remark "\\FF"'), ":2", "not UTF-8"),
    "bytes in a name": ('kir.kernel @"\\FF"() over(1) {}', ":1", "not UTF-8"),
    "a value's name": (kernel("%é = kir.const 1 : i32"), ":2", "'\\xe9'"),
    "a digit of another script": (kernel("%a = kir.const ² : i32"), ":2", "'\\xb2'"),
    "huge": (b" " * (limits.IR_BYTES + 1), "", "more than 16 MiB"),
    "deep": (kernel("%c = kir.const true : i1\n" + "kir.if %c {\n" * 100_000), ":1002", "nests more than 1,000"),
    "a long number": (kernel(f"%a = kir.const {'9' * 5000} : i64"), ":2", "too long"),
    "a large integer": (kernel(f"%a = kir.const {2**64} : i64"), ":2", "not a value of i64"),
    "a block's number": ("mir.kernel @k() over(1) {\nmir.jump [^1]\n}", ":2", "starts with a letter"),
    "a block twice": ("mir.kernel @k() over(1) {\nmir.jump [^a]\n^a:\n^a:\n}", ":4", "already a block"),
    "large and cut short": (kernel("kir.barrier\n" * 100_000)[:-1], ":100001", "ends too soon"),
    "a giant constant": ("#a = dense<1> : tensor<9999999999xi64>", ":1", "at most 1,048,576"),
    "a giant width": ("#a = 1 : i99999999999", ":1", "so many bits"),
    "doubling aliases": ("#a0 = 1" + "".join(f"\n#a{n + 1} = [#a{n}, #a{n}]" for n in range(99)), ":1", "too much"),
    "what xDSL lacks": ("#a = affine_map<(i) -> (i * i)>", ":1", "cannot have these parameters"),
    "a parameter short": ("!a = !mir.slot<>", ":1", "cannot have these parameters"),
    "out of scope": (
        kernel("%c = kir.const true : i1\nkir.if %c {\n%d = kir.or %c, %c : i1\n}\nkir.if %d {}"),
        ":6",
        "before",
    ),
    "resources": ("{-# external_resources: {} #-}", ":1", "no resources"),
    "a place that never ends": (kernel('%a = kir.const 0.5 : f32 loc("/dev/zero":1:0)\nkir.if %a {}'), ":3", "i1"),
}


@pytest.mark.parametrize("name", BAD)
def test_a_bad_file(name, run):
    data, line, cause = BAD[name]
    status, text = run(data)
    assert status == 1 and f"a é.mlir{line}" in text and cause in text and len(text) < 1000


def test_a_file_cut_anywhere(run):
    data = GOOD.encode().rstrip()
    for end in range(0, len(data), 3):
        status, text = run(data[:end])
        assert status == 1 and "a é.mlir:" in text


@pytest.mark.parametrize("path", ["absent", ".", "/proc/self/mem", "/dev/zero", "x" * 5000], ids=lambda path: path[:9])
def test_what_is_no_file_of_text(path, capsys):
    assert opt.main([path]) == 1 and path in capsys.readouterr().err


def test_the_deepest_nesting_is_read_and_printed(run):
    depth = limits.IR_NESTING - 1
    status, text = run(kernel("%c = kir.const true : i1\n" + "kir.if %c {\n" * depth + "}\n" * depth))
    assert status == 0 and text.count("kir.if") == depth


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: "\ufeff" + text.replace("  ", "\t").replace("{\n", "{ \f\n").rstrip(),
        lambda text: text.replace("// größe", '// -*- coding: latin-1 -*- \u2028 \x85 "('),
    ],
)
def test_files_as_people_save_them(saved, run):
    for text in (GOOD, GOOD.replace(": f32", ": i32")):
        assert run(saved(text), "--print-locations") == run(text, "--print-locations")
    assert "a é.mlir:5   %v = kir.load" in run(saved(text))[1]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["-p", "simplify{"], "cannot read the passes"),
        (["-p", 'prove-races{given="\\f"}'], "cannot read the passes"),
        (["-p", f"assume{{broken={'9' * 5000}}}"], "cannot read the passes"),
        (["-p", "limit-nesting{deepest=many}"], "takes a value like 44"),
        (["-p", "buffer-tiles{target=cuda}"], "for the cpu target alone"),
        (["-p", "merge-accesses"], "cannot take tensors"),
        (["-t", "cuda{arch=sm_80,sm_90}"], "takes one value"),
        (["-t", "cuda,hip"], "one target"),
        (["--load", "a é.mlir"], "cannot load a é.mlir: SyntaxError"),
        (["--load", "."], "no file ."),
    ],
)
def test_wrong_options(options, cause, run):
    status, text = run(GOOD, *options)
    assert status == 1 and cause in text


def test_a_plug_in_that_fails_is_blamed_at_its_line(run):
    Path("plugin.py").write_text("import math\nmath.sqrt(-1)\n")
    status, text = run(GOOD, "--load", "plugin.py")
    assert status == 1 and "ValueError" in text and "plugin.py:2   math.sqrt(-1)" in text


def test_a_pass_that_fails_leaves_no_traceback(run, monkeypatch):
    monkeypatch.delenv("RUDA_VERIFY", raising=False)
    monkeypatch.setattr(Simplify, "run", lambda *_: 1 / 0)
    status, text = run(GOOD, "-p", "simplify")
    assert status == 1 and text.startswith("a é.mlir: the compiler failed") and "ZeroDivisionError" in text


def test_a_target_takes_imported_rust(capsys):
    assert opt.main([str(ROOT / "test/released/ir/rust-imported.mlir"), "-t", "cuda"]) == 0
    assert "__global__" in capsys.readouterr().out


def test_the_table_of_needs_names_passes():
    assert set(opt.needs._CANNOT_TAKE) <= set(table.PASSES)


def test_standard_input_in_the_c_locale_with_no_reader():
    reader, writer = os.pipe()
    os.close(reader)
    data = b"\xef\xbb\xbf" + GOOD.replace("\n", "\r\n").encode()
    environment = os.environ | {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    done = subprocess.run(COMMAND, input=data, stdout=writer, stderr=subprocess.PIPE, env=environment)
    os.close(writer)
    assert (done.returncode, done.stderr) == (1, b"")


@pytest.mark.parametrize(
    ("surface", "count"),
    [("syntax", 40), ("strangers", 5), ("scheduled", 1), ("instructions", 10), ("options", 5), ("llvm", 5)],
)
def test_a_few_of_the_fuzzers_cases(surface, count, monkeypatch, fuzzer):
    monkeypatch.setenv("RUDA_VERIFY", "1")
    assert {fuzzer["try_case"](surface, seed) for seed in range(count)} <= {"taken", "refused"}


@pytest.fixture(scope="module")
def fuzzer():
    return runpy.run_path(str(ROOT / "tools/fuzz_parsers.py"))

"""`ruda.load_rust`: what it builds, when, and where; what it says when it cannot; and the commands."""

import contextlib
import functools
import hashlib
import http.server
import io
import json
import os
import pickle
import re
import subprocess
import sys
import tarfile
import threading
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
import rust

import ruda
from ruda.driver import commands
from ruda.driver.rust import cargo, toolchain
from ruda.runtime.layout import array_at, layout_of

ROOT = Path(__file__).parents[2]
HEAD = "#![no_std]\nuse ruda::prelude::*;\n"
REVERSE = """#[ruda]
pub fn reverse(x: &[u32], mut out: DisjointSlice<u32>, s: Shared<u32, 64>) {
    let (t, i) = (thread_idx().x, thread_index());
    let is_odd = x[i.get()] & 1 == 1;
    if is_odd { s.set(t, x[i.get()] / 3) } else { s.set(t, 7) }
    barrier();
    let v = if is_odd { s.get(63 - t) / 5 } else { s.get(t ^ 1) };
    if let Some(out) = out.get_mut(&i) { *out = v }
}
"""


def filling(value, name="fill"):
    return f"#[ruda]\npub fn {name}(mut out: DisjointSlice<u32>) {{ out.set(thread_index().get(), {value}) }}\n"


def filled(kernel):
    kernel[1, 1](out := np.zeros(1, np.uint32))
    return int(out[0])


def package(name, dependencies='ruda = "0.1"', more=""):
    return f'[package]\nname = "{name}"\nversion = "1.0.0"\nedition = "2021"\n[dependencies]\n{dependencies}\n{more}'


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture
def write(tmp_path, cache, monkeypatch):
    """Writes files in a folder with an awkward name, and gives the path of the first."""
    rust.require()
    monkeypatch.setenv("RUDA_CACHE_DIR", str(cache))
    monkeypatch.setenv("RUDA_DEVICE", "cpu")
    monkeypatch.setenv("CARGO_NET_OFFLINE", "true")

    def write(files):
        for name, text in files.items():
            (path := tmp_path / "my cröte's" / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(text.encode() if isinstance(text, str) else text)
        return tmp_path / "my cröte's" / next(iter(files))

    return write


def test_a_file_is_rebuilt_only_when_a_source_changes(write, cache):
    path = write({"k.rs": f"{HEAD}mod value;\n{filling('value::N')}", "value.rs": "pub const N: u32 = 1;"})
    first = ruda.load_rust(path)
    times = {text: text.stat().st_mtime_ns for text in cache.rglob("*.ll")}
    assert ruda.load_rust(str(path)) is first
    assert times == {text: text.stat().st_mtime_ns for text in cache.rglob("*.ll")}
    assert filled(first.fill) == 1
    write({"value.rs": "pub const N: u32 = 2;"})
    assert (filled(ruda.load_rust(path).fill), filled(first.fill)) == (2, 1)
    # As when a backup is moved into place.
    os.utime(write({"value.rs": "pub const N: u32 = 3;"}), (1e9, 1e9))
    assert filled(ruda.load_rust(path).fill) == 3
    assert sorted(file.name for file in path.parent.iterdir()) == ["k.rs", "value.rs"]


def test_an_edit_to_one_kernel_compiles_no_other(write, cache):
    def run(value):
        crate = ruda.load_rust(write({"k.rs": HEAD + filling(1, "kept") + filling(value)}))
        assert (filled(crate.kept), filled(crate.fill)) == (1, value)
        return len(list(cache.rglob("*.code")))

    assert run(2) + 1 == run(3)


@pytest.fixture(params=[contextlib.nullcontext, rust.other_cargo], ids=["first", "other"])
def each_cargo(request):
    with request.param():
        yield


def test_an_incremental_build_gives_what_a_clean_one_does(each_cargo, write, cache, tmp_path, monkeypatch):
    monkeypatch.delenv("CARGO_INCREMENTAL", raising=False)
    path = write({"k.rs": f"{HEAD}mod value;\n{filling('value::get()')}"})
    before = len(list(cache.rglob("incremental/kernels-*")))

    def built(**settings):
        with patch.dict(os.environ, settings):
            fill = ruda.load_rust(path).fill
        return filled(fill), fill[1, 2].compile(np.zeros(2, np.uint32), target="cuda").stages["mir"]

    # The same text again, lines that only move, builds that fail early and late, and an edit that is undone.
    late = "{ fn f<const N: u32>() -> u32 { const { assert!(N < 2) }; N } f::<2>() }"
    for lines, value in [(0, 1), (0, 1), (3, 1), (3, 2), (3, "2.5"), (3, 2), (3, late), (3, 2), (0, 1)]:
        write({"value.rs": "\n" * lines + f"pub fn get() -> u32 {{ ruda::prelude::thread_idx().x as u32 + {value} }}"})
        if isinstance(value, str):
            with pytest.raises(ruda.CompileError):
                built()
        else:
            result, text = built()
            assert result == value and f'value.rs":{lines + 1}:' in text
            assert (result, text) == built(CARGO_INCREMENTAL="0", RUDA_CACHE_DIR=str(tmp_path / "clean"))
    assert len(list(cache.rglob("incremental/kernels-*"))) == before + 1


def test_a_member_of_a_workspace_with_kernels_in_its_dependencies(write):
    root = '[workspace]\nmembers = ["app", "base"]\n[patch.crates-io]\nseven = { path = "seven" }'
    path = write(
        {
            "app/Cargo.toml": package("my-app", 'ruda = "0.1"\nbase = { path = "../base" }\nseven = "1"'),
            "app/src/lib.rs": HEAD + filling("base::twice(seven::N)") + filling(1, "both"),
            "app/src/main.rs": "not built",
            "base/Cargo.toml": package("base"),
            "base/src/lib.rs": HEAD + "pub fn twice(n: u32) -> u32 { 2 * n }" + filling(2, "both") + filling(3, "far"),
            "seven/Cargo.toml": package("seven", ""),
            "seven/src/lib.rs": "#![no_std]\npub const N: u32 = 7;",
            "Cargo.toml": root,
        }
    )
    before = contents(path.parents[1])
    crate = ruda.load_rust(path.parent)
    assert crate is ruda.load_rust(path) and contents(path.parents[1]) == before
    assert dir(crate) == ["base::both", "far", "fill", "my_app::both"]
    assert [filled(getattr(crate, name)) for name in dir(crate)] == [2, 3, 14, 1]
    with pytest.raises(AttributeError, match=r"2 kernels called 'both'.*'base::both'"):
        crate.both  # noqa: B018
    with pytest.raises(ruda.ConfigError, match="describes no package"):
        ruda.load_rust(path.parents[1])


@pytest.fixture
def registry(tmp_path, monkeypatch):
    """The address at which the test's own folder is served, to a cargo that has fetched nothing yet."""
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / "my cröte's" / "registry")
    monkeypatch.setenv("CARGO", toolchain.cargo())
    monkeypatch.setenv("CARGO_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("CARGO_NET_OFFLINE", "false")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_a_registry_is_the_users_and_so_is_the_locked_version(write, registry):
    files, index = {"Cargo.toml": package("app", 'ruda = "0.1"\nanswer = "1"')}, []
    for minor in (0, 1):
        version, packed = f"1.{minor}.0", io.BytesIO()
        manifest = package("answer", "").replace("1.0.0", version)
        with tarfile.open(fileobj=packed, mode="w:gz") as archive:
            for name, text in {
                "Cargo.toml": manifest,
                "src/lib.rs": f"#![no_std]\npub fn get() -> u32 {{ 4{minor} }}",
            }.items():
                (entry := tarfile.TarInfo(f"answer-{version}/{name}")).size = len(text)
                archive.addfile(entry, io.BytesIO(text.encode()))
        files[f"registry/answer-{version}.crate"] = packed.getvalue()
        checksum = hashlib.sha256(packed.getvalue()).hexdigest()
        index.append({"name": "answer", "vers": version, "deps": [], "features": {}, "cksum": checksum})
    files["registry/index/an/sw/answer"] = "\n".join(map(json.dumps, index))
    files["registry/index/config.json"] = json.dumps({"dl": registry + "/{crate}-{version}.crate"})
    sources = f'crates-io.replace-with = "own"\nown.registry = "sparse+{registry}/index/"'
    files[".cargo/config.toml"] = f"[source]\n{sources}"
    path = write(files | {"src/lib.rs": HEAD + filling("answer::get()")})
    lock = f"""version = 3
        [[package]]
        name = "answer"
        version = "1.0.0"
        source = "registry+https://github.com/rust-lang/crates.io-index"
        checksum = "{index[0]["cksum"]}"
        [[package]]
        name = "app"
        version = "1.0.0"
        dependencies = ["answer"]"""
    assert filled(ruda.load_rust(path).fill) == 41
    write({"Cargo.lock": lock})
    assert filled(ruda.load_rust(path).fill) == 40
    assert path.with_name("Cargo.lock").read_text() == lock


def test_nothing_of_the_users_turns_the_optimiser_on(write, monkeypatch):
    path = write({"Cargo.toml": package("app"), "src/lib.rs": HEAD + REVERSE})
    plain = cargo.build(path)
    assert "".join(map(bytes.decode, plain)).count("alloca") > 10
    profiles = '[profile.dev]\nopt-level = 3\nlto = true\n[profile.dev.package."*"]\nopt-level = 3\ndebug = 2\n'
    flags = '[build]\nrustflags = ["-O"]\ntarget-dir = "here"\nincremental = true\n'
    write({"Cargo.toml": package("app", more=profiles), ".cargo/config.toml": flags + profiles})
    monkeypatch.setenv("RUSTFLAGS", "-C opt-level=3")
    monkeypatch.setenv("CARGO_PROFILE_DEV_OPT_LEVEL", "2")
    before, texts = contents(path.parent), cargo.build(path)
    assert [text.count(b"alloca") for text in texts] == [text.count(b"alloca") for text in plain]
    assert contents(path.parent) == before
    x = np.zeros(64, np.uint32)
    assert ruda.load_rust(path).reverse[1, 64].compile(x, x + 1, target="cuda").stages["kir"].count("barrier") == 1


def test_a_crate_may_use_std_and_also_be_a_shared_library(write):
    manifest = package("library", more='[lib]\ncrate-type = ["cdylib", "rlib"]')
    source = "use ruda::prelude::*;\n" + filling("std::cmp::max(4, N)")
    paths = [write({f"{n}/Cargo.toml": manifest, f"{n}/src/lib.rs": source.replace("N", n)}) for n in "89"]
    assert [filled(ruda.load_rust(path).fill) for path in (*paths, paths[0])] == [8, 9, 8]


def test_cfg_flags_are_kept(monkeypatch):
    monkeypatch.setenv("RUSTFLAGS", '-O --cfg a -C lto --cfg=b="c"')
    assert cargo._flags()[:3] == ["--cfg=a", '--cfg=b="c"', "--emit=llvm-ir"]


def test_processes_build_at_once_and_then_need_no_compiler(write, tmp_path):
    paths = [write({f"{value}/k.rs": HEAD + filling(value)}) for value in (5, 6)]
    script = """if True:
        import sys, numpy as np, ruda
        assert not any("rust" in name for name in sys.modules if name.startswith("ruda"))
        ruda.load_rust(sys.argv[1]).fill[1, 1](out := np.zeros(1, np.uint32))
        print(out[0], "xdsl" in sys.modules)"""

    def start(path):
        return subprocess.Popen([sys.executable, "-c", script, path], stdout=subprocess.PIPE, text=True)

    running = [start(path) for path in (*paths, paths[0])]
    assert [process.communicate()[0][:1] for process in running] == ["5", "6", "5"]
    assert start(paths[1]).communicate()[0] == "6 False\n"


def test_errors_come_as_rustc_wrote_them(write):
    path = write({"k.rs": HEAD + "fn unused() {}\n" + filling("1.5")})
    with pytest.raises(
        ruda.CompileError, match=r"(?s)error\[E0308\]: mismatched types\n +--> .*k\.rs:5:.*\^\^\^"
    ) as caught:
        ruda.load_rust(path)
    assert "warning" not in str(caught.value)
    late = 'fn f<const N: u32>() -> u32 { const { assert!(N < 2, "too many") }; N }\n'
    with pytest.raises(ruda.CompileError, match="too many"):
        ruda.load_rust(write({"k.rs": HEAD + late + filling("f::<2>()")}))
    with pytest.raises(ruda.CompileError, match="nowhere"):
        ruda.load_rust(write({"Cargo.toml": package("app", 'lost = { path = "nowhere" }'), "src/lib.rs": ""}))
    with pytest.raises(ruda.CompileError, match="not valid TOML"):
        ruda.load_rust(write({"Cargo.toml": "["}))
    with pytest.raises(ruda.ConfigError, match=r"src/lib\.rs"):
        ruda.load_rust(write({"tool/Cargo.toml": package("tool"), "tool/src/main.rs": ""}))
    with pytest.raises(ruda.ConfigError, match="there is no file"):
        ruda.load_rust(path.with_name("lost.rs"))


def test_a_missing_cargo_gets_its_fix(tmp_path, monkeypatch):
    for variable, value in {"PATH": tmp_path, "CARGO_HOME": tmp_path, "CARGO": ""}.items():
        monkeypatch.setenv(variable, str(value))
    (path := tmp_path / "k.rs").touch()
    with pytest.raises(ruda.ConfigError, match=r"(?s)need cargo.*rustup target add wasm32-unknown-unknown"):
        ruda.load_rust(path)


@pytest.mark.parametrize(
    ("sign", "fix"),
    [
        ("toolchains/beta/lib", "rustup target add --toolchain beta wasm32-unknown-unknown"),
        ("envs/beta/conda-meta", "-c conda-forge rust-std-wasm32-unknown-unknown=1.99.0"),
    ],
)
def test_a_missing_target_gets_its_fix(tmp_path, monkeypatch, capsys, sign, fix):
    (tmp_path / sign).mkdir(parents=True)
    answer = f'[ "$1" = -vV ] && echo "release: 1.99.0" || echo "{(tmp_path / sign).parent}"'
    for tool, body in {"rustc": answer, "cargo": "exit 101"}.items():
        (tmp_path / tool).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / tool).chmod(0o755)
        monkeypatch.setenv(tool.upper(), str(tmp_path / tool))
    (path := tmp_path / "k.rs").touch()
    with pytest.raises(ruda.ConfigError, match=re.escape(fix)):
        ruda.load_rust(path)
    assert commands.main(["check", str(path)]) == 1 and "are built. Run: " in capsys.readouterr().err


def test_arguments_are_held_to_the_rust_signature(write):
    body = "out.set(thread_index().get(), lambda as u32 + r#in[0] as u32)"
    path = write({"k.rs": f"{HEAD}#[ruda]\nfn add(lambda: u8, r#in: &[u16], mut out: DisjointSlice<u32>) {{ {body} }}"})
    add, x, out = ruda.load_rust(path).add, np.full(4, 2, np.uint16), np.zeros(4, np.uint32)
    for _ in range(3):
        add[1, 4](in_=x, lambda_=255, out=out)
    assert list(out) == [257] * 4
    assert pickle.loads(pickle.dumps(add)) is add
    assert pickle.loads(pickle.dumps(add.tuned(warps=2))) is add.tuned(warps=2)
    assert pickle.loads(pickle.dumps(ruda.kernel(add, fast_math=True)))._options.fast_math
    with pytest.raises(ruda.CompileError, match="cannot call the Rust kernel add"):
        ruda.kernel(lambda x, out: add(1, x, out))[1, 4](x, out)
    # Its elements are never touched.
    huge = array_at(1 << 40, layout_of(ruda.core.dtypes.U16, (1 << 30,)))
    for arguments, problem in [
        ((256, x, out), "`lambda_` is 256.*u8"),
        ((1.5, x, out), "`lambda_` is 1.5"),
        ((1, out, out), "`in_` is a tensor of u32.*u16"),
        ((1, x.reshape(2, 2), out), "`in_` is.*rank 1"),
        ((1, 2, out), "`in_` is of type int"),
        ((1, x), "(?s)missing.*lambda_, in_, out"),
        ((1, x, np.frombuffer(bytes(16), np.uint32)), "read-only"),
        ((1, huge, out), "2 GiB"),
    ]:
        with pytest.raises(ruda.LaunchError, match=problem):
            add[1, 4](*arguments)
    for launch, last in [(add[1, None], out), (add, ruda.partition(out, 2))]:
        with pytest.raises(ruda.LaunchError, match="not a tile program"):
            launch(1, x, last)


@pytest.mark.parametrize(
    ("body", "advice"),
    [
        ("out.set(x[t] as usize, 1)", "If they never meet, make it a slice of atomics"),
        ("out.set(0, t as u32)", "or use atomics, such as &[AtomicU32]."),
        ("out.set(t, 1); out.set(t, out.get(63 - t))", " barrier()"),
        ("if x[t] > 0 { out.set(t, warp::sum(1)) }", "warp::sum()"),
    ],
)
def test_advice_is_given_in_rust(write, body, advice):
    source = f"{HEAD}#[ruda]\nfn k(x: &[u32], mut out: DisjointSlice<u32>) {{ let t = thread_idx().x; {body} }}"
    with pytest.raises(ruda.CompileError, match=re.escape(advice)) as caught:
        ruda.load_rust(write({"k.rs": source})).k[1, 64](np.zeros(64, np.uint32), np.zeros(64, np.uint32))
    assert "ruda." not in str(caught.value)


def test_the_advice_for_a_scatter_works(write):
    source = """use core::sync::atomic::{AtomicU32, Ordering::Relaxed};
        #[ruda] fn scatter(to: &[u32], x: &[f32], out: &[AtomicU32]) {
            let i = thread_index().get();
            out[to[i] as usize].store(x[i].to_bits(), Relaxed)
        }"""
    crate, out = ruda.load_rust(write({"k.rs": HEAD + source})), np.zeros(3, np.float32)
    crate.scatter[1, 3](np.uint32([2, 0, 1]), np.float32([0.5, 1.5, 2.5]), out.view(np.uint32))
    assert list(out) == [1.5, 2.5, 0.5]


def test_parameters_with_one_name_stay_apart(write):
    source = """macro_rules! digits { ($($n:ident),*) => {
        #[ruda] fn k(mut out: DisjointSlice<u32>, a: u32, $($n: u32),*) { out.set(0, a $(* 10 + $n)*) }
        } }
        digits!(a);
        #[ruda] fn unnamed(mut out: DisjointSlice<u32>, _2: u32, _: u32) { out.set(0, _2) }"""
    crate, out = ruda.load_rust(write({"k.rs": HEAD + source})), np.zeros(2, np.uint32)
    crate.k[1, 1](out, a=4, a_=2)
    crate.unnamed[1, 1](out[1:], 7, 8)
    assert list(out) == [42, 7]


def test_names_that_python_reads_as_one(write):
    source = (
        "#[ruda] fn \u00b5_law(mut out: DisjointSlice<u32>, \u00b5: u32, \u03bc: u32) { out.set(0, \u00b5 - \u03bc) }"
    )
    ruda.load_rust(write({"k.rs": HEAD + source})).μ_law[1, 1](out := np.zeros(1, np.uint32), 5, 2)
    assert out[0] == 3


def test_a_manifest_as_windows_saves_it(write):
    files = {"Cargo.toml": "\ufeff" + package("mine").replace("\n", "\r\n"), "src/lib.rs": HEAD + filling(7)}
    assert filled(ruda.load_rust(write(files)).fill) == 7


@pytest.mark.parametrize(
    ("start", "problem"),
    [
        ("patch = 1", "`patch` must be a table"),
        ("workspace.exclude = [1]", r"`workspace.exclude\[..\]` must be a string"),
        (f"a = {'[' * 5000}", "not valid TOML"),
    ],
    ids=["table", "string", "deep"],
)
def test_a_manifest_of_the_wrong_form(start, problem, write):
    with pytest.raises(ruda.CompileError, match=problem):
        ruda.load_rust(write({"Cargo.toml": f"{start}\n{package('mine')}", "src/lib.rs": ""}))


def test_paths_that_lead_nowhere(tmp_path):
    (tmp_path / "loop.rs").symlink_to("loop.rs")
    (tmp_path / "a\nb.rs").touch()
    for name in ("loop.rs", "a\nb.rs", "\0.rs", "x" * 5000):
        with pytest.raises(ruda.ConfigError, match=r"no file|line break"):
            ruda.load_rust(tmp_path / name)


@pytest.mark.parametrize("name", ["100%", "a:b", os.fsdecode(b"\xe9")], ids=ascii)
def test_builds_stay_out_of_a_cache_that_cargo_cannot_use(name, tmp_path, monkeypatch):
    monkeypatch.setenv("RUDA_CACHE_DIR", str(tmp_path / name))
    with cargo._alone() as root:
        assert not root.is_relative_to(tmp_path)


def test_a_file_as_windows_saves_it(write):
    text = "\ufeff" + (HEAD + filling("1 / thread_idx().x as u32 + 1", "größe")).replace("\n", "\r\n")
    with pytest.raises(AssertionError, match=r"größe 2\.rs:4 +pub fn größe"):
        ruda.load_rust(write({"größe 2.rs": text})).größe[1, 2](np.zeros(2, np.uint32))
    with pytest.raises(ruda.ConfigError, match="only paths in UTF-8"):
        ruda.load_rust(write({os.fsdecode(b"caf\xe9.rs"): text}))


def test_a_tuned_function_may_launch_a_rust_kernel(write, cache):
    fill = ruda.load_rust(write({"k.rs": HEAD + filling("b'\"' as u32")})).fill

    @ruda.autotune(dim=[32, 64])
    def run(out, *, dim):
        fill[len(out) // dim, dim](out)

    run(out := np.zeros(64, np.uint32))
    assert set(out) == {34} and list(cache.glob("tuning/*.json"))


def command(*words):
    done = subprocess.run([sys.executable, "-m", "ruda", *map(str, words)], capture_output=True, text=True)
    return done.returncode, done.stdout + done.stderr


def test_check_takes_rust(write):
    hasty = REVERSE.replace("reverse", "hasty").replace("barrier();", "")
    path = write({"k.rs": HEAD + REVERSE + hasty})
    status, said = command("check", path, "--dim", 64, "--shape", "x=128")
    assert status == 1 and re.search(r"(?s)hasty at .*k\.rs:12: refused.*RaceError.*reverse at .*: proved", said), said
    assert "2 kernels checked with --count 2 --dim 64, 1 refused." in said
    assert command("check", f"{path}:reverse", "--dim", 64)[0] == 0


def test_compile_takes_rust(write, tmp_path, capsys):
    path = write({"k.rs": HEAD + REVERSE})
    assert commands.main(["compile", f"{path}:kernels::reverse", "--dim=64", "--stages", f"--output={tmp_path}"]) == 0
    assert (tmp_path / "reverse.cu").read_text().count("__syncthreads") == 1
    assert [one["name"] for one in json.loads((tmp_path / "reverse.json").read_text())["bindings"]][:2] == ["x", "out"]
    assert commands.main(["compile", f"{path}:other"]) == 1
    assert "Its kernels are: reverse." in capsys.readouterr().err
    assert commands.main(["compile", f"{write({'k.rs': HEAD + filling('1.5')})}:fill"]) == 1
    assert "mismatched types\n " in capsys.readouterr().err


def test_doctor_builds_the_device_crate_and_cache_clears_it(write, cache, capsys):
    found = commands.doctor._rust()
    assert re.match(r"1\.\d+", found["version"]) and Path(found["device_crate"], "Cargo.toml").exists()
    assert commands.main(["cache"]) == 0 and "Rust kernels take" in capsys.readouterr().out
    assert commands.main(["cache", "clear"]) == 0 and not any(map(Path.is_dir, (cache / cargo.FOLDER).iterdir()))

"""Runs the cases in a native build of their crate, with a system thread for each of a kernel's."""

import json
import os
import subprocess

import numpy as np

from ruda.driver.rust import toolchain
from ruda.frontends import rust

from . import cases

_MANIFEST = """\
package = {{ name = "native", version = "0.0.0", edition = "2021" }}
workspace = {{}}
dependencies = {{ ruda = "0.1", conformance = {{ path = {kernels} }} }}
patch.crates-io.ruda.path = {device}
profile.dev = {{ overflow-checks = false, debug-assertions = false, debug = false, incremental = false }}
"""

_MAIN = """\
use ruda::{native::launch, DisjointSlice, Shared};

/// Aligned for any element. The kernel's signature gives the type.
struct Buffer(usize, usize);

impl Buffer {
    fn read(file: &str) -> Self {
        let bytes = std::fs::read(file).unwrap();
        let start = vec![0u64; bytes.len()].leak().as_mut_ptr().cast::<u8>();
        unsafe { start.copy_from(bytes.as_ptr(), bytes.len()) };
        Self(start as usize, bytes.len())
    }
    fn slice<T>(&self) -> &[T] {
        unsafe { std::slice::from_raw_parts(self.0 as _, self.1 / size_of::<T>()) }
    }
    fn atomic<T>(&self) -> &[T] {
        self.slice()
    }
    /// A native `usize` is wider than a kernel's.
    fn number<T: Copy>(&self) -> T {
        unsafe { *(self.0 as *const T) }
    }
    fn disjoint<T: ruda::Element>(&self) -> DisjointSlice<'_, T> {
        unsafe { DisjointSlice::from_raw_parts(self.0 as _, self.1 / size_of::<T>()) }
    }
    fn shared<T, const N: usize>(&self) -> Shared<T, N> {
        unsafe { Shared::from_raw(self.0 as _) }
    }
}

fn run(kernel: &str, parameters: usize, count: [usize; 3], dim: [usize; 3], body: fn(&[Buffer])) {
    let files = || (0..parameters).map(|place| format!("{kernel}.{place}"));
    let buffers: Vec<_> = files().map(|file| Buffer::read(&file)).collect();
    launch(count, dim, || body(&buffers));
    files().zip(&buffers).for_each(|(file, buffer)| std::fs::write(file, buffer.slice::<u8>()).unwrap());
}
"""


def results(signatures, folder):
    """For each kernel, what its arguments are before the launch, and what its slices are after it."""
    calls, before = [], {signature.name: cases.arguments(signature) for signature in signatures}
    for signature in signatures:
        name, case = signature.name, cases.CASES[signature.name]
        for place, one in enumerate(signature.parameters):
            value = before[name].get(one.name, np.zeros(one.length, one.dtype.scalar_type))
            (folder / f"{name}.{place}").write_bytes(value.tobytes())
        count, dim = ([*axes, 1, 1][:3] for axes in (case.count, case.dim))
        passed = [f"b[{place}].{one.kind}()" for place, one in enumerate(signature.parameters)]
        body = f"|b| {signature.module}::{name}({', '.join(passed)})"
        calls.append(f'run("{name}", {len(passed)}, {count}, {dim}, {body});')
    paths = {"kernels": cases.CRATE, "device": rust.CRATE}
    (folder / "Cargo.toml").write_text(_MANIFEST.format(**{key: json.dumps(str(paths[key])) for key in paths}))
    (folder / "src").mkdir()
    (folder / "src" / "main.rs").write_text("\n".join([_MAIN, "fn main() {", *calls, "}"]))
    environment = os.environ | {"RUSTC": toolchain.rustc(), "CARGO_TARGET_DIR": str(folder / "target")}
    subprocess.run([toolchain.cargo(), "run", "--quiet", "--offline"], cwd=folder, env=environment, check=True)
    after = {
        signature.name: {
            one.name: np.fromfile(folder / f"{signature.name}.{place}", one.dtype.scalar_type)
            for place, one in enumerate(signature.parameters)
            if one.kind not in ("number", "shared")
        }
        for signature in signatures
    }
    return before, after

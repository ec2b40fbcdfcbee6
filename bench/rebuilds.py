"""`ruda.load_rust` after an edit, beside `cargo build` of the same crate after the same edit."""

import itertools
import json
import os
import shutil
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

import ruda
from ruda.driver.rust import toolchain
from ruda.frontends.rust import CRATE

from .harness import Benchmark, Race, Unavailable
from .rust import SOURCE

_TESTS = Path(__file__).parents[1] / "test" / "rust"
_MANIFEST = f"""package = {{ name = "edited", version = "0.0.0", edition = "2021" }}
workspace = {{}}
dependencies.ruda.path = {json.dumps(str(CRATE))}
patch.crates-io.ruda.path = {json.dumps(str(CRATE))}
dependencies.shapes.path = {json.dumps(str(_TESTS / "shapes"))}
"""


def hardware():
    try:
        return f"{ruda.ComputeClient().capabilities.model}, rustc {toolchain.examine()['version']}"
    except ruda.ConfigError as error:
        raise Unavailable(str(error).splitlines()[0]) from None


def rebuild(launches, large=False):
    """Each edit puts a new constant in `saxpy`. Cargo's side is its default: native, unoptimised and incremental.

    The large crate is that of the tests, with the benchmark's three kernels as one more module.
    """
    folder, counter = tempfile.TemporaryDirectory(), itertools.count(1)
    edited, source = Path(folder.name, "src", "lib.rs"), SOURCE.read_text()
    if large:
        shutil.copytree(_TESTS / "kernels" / "src", edited.parent)
        edited.write_text(f"{edited.read_text()}pub mod edited;\n")
        edited, source = edited.with_stem("edited"), source.replace("#![no_std]", "")
    edited.parent.mkdir(exist_ok=True)
    Path(folder.name, "Cargo.toml").write_text(_MANIFEST)
    x, environment = np.ones(256, np.float32), os.environ | {"RUSTC": toolchain.rustc()}

    def edit():
        offset = next(counter)
        edited.write_text(source.replace("= a.mul", f"= {offset}.0 + a.mul"))
        return offset

    def ours(launches=launches):
        offset, crate = edit(), ruda.load_rust(folder.name)
        if launches:
            getattr(crate, "edited::saxpy")[1, 256](2.0, x, y := np.zeros_like(x))
            np.testing.assert_array_equal(y, 2 * x + offset)

    def peer():
        edit()
        subprocess.run([toolchain.cargo(), "build", "--quiet"], cwd=folder.name, env=environment, check=True)

    peer()
    ours(launches=True)
    return Race(ours, peer, rounds=11)


BENCHMARKS = [
    Benchmark(f"rebuild{size}{then}", "cargo", partial(rebuild, bool(then), bool(size)), max_time=3)
    for size in ("", "-large")
    for then in ("", "-and-launch")
]

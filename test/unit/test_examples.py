import importlib.util
import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import rust
from toolchains import toolkit

import ruda

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_the_pytorch_operator_trains_as_pytorchs_own_does():
    torch = pytest.importorskip("torch", reason="PyTorch is not installed")
    has_gpu = torch.cuda.is_available()
    # On the CPU, Inductor spends a minute in a C++ compiler on operators that are not ours.
    command = [sys.executable, EXAMPLES / "torch_op.py", "--backend", "inductor" if has_gpu else "aot_eager"]
    assert subprocess.check_output(command, text=True).count("Ruda") == 2 + has_gpu


@pytest.fixture
def make(tmp_path):
    toolkit.require()
    wheels = importlib.util.find_spec("nvidia")
    roots = [os.environ.get("CUDA_PATH"), *(f"{root}/cu13" for root in wheels.submodule_search_locations if wheels)]
    root = next((root for root in roots if root and Path(root, "include", "cuda.h").exists()), None)
    if not (root and shutil.which("make") and shutil.which("cc")):
        pytest.skip("the C example needs cuda.h, make and cc")
    variables = f"CUDA_PATH={root}", f"BUILD={tmp_path}", f"RUDA={shlex.quote(sys.executable)} -m ruda"
    return lambda *goals: subprocess.check_output(["make", *variables, *goals], cwd=EXAMPLES / "from_c", text=True)


def test_the_c_program_builds_and_agrees_with_the_signature(make, tmp_path):
    make(tmp_path / "launch.o", tmp_path / "saxpy.ptx")
    signature = json.loads((tmp_path / "saxpy.json").read_text())
    assert (signature["entry"], signature["block"], signature["memory_bytes"]) == ("ruda_saxpy", [256, 1, 1], 0)
    assert [binding["name"] for binding in signature["bindings"]] == ["x", "y"]
    assert [(one["text"], one["dtype"]) for one in signature["scalars"]] == [("a", "f32"), ("y.shape[0]", "i32")]
    assert [axis["text"] for axis in signature["grid"]] == ["extent(0)"]
    assert not signature["conditions"] and not signature["race_free"]


def test_the_c_program_runs_the_kernel(make):
    try:
        ruda.ComputeClient("cuda")
    except ruda.DeviceError as error:
        pytest.skip(str(error).splitlines()[0])
    assert "100000 of 100000 elements are right" in make("run")


def test_the_benchmarks_run_and_store_their_validation_record(tmp_path):
    command = [sys.executable, "-m", "bench", "runtime", "prover", "launch-numpy", "piece_in_place"]
    subprocess.run([*command, "--results", results := tmp_path / "results"], cwd=EXAMPLES.parent, check=True)
    head, *rows = map(json.loads, results.read_text().splitlines())
    assert head["validation"]["devices"][0]["status"] == "ok"
    assert [(row["suite"], row["checked"]) for row in rows] == [("runtime", True), ("prover", True)]


def test_one_crate_serves_a_native_program_and_a_kernel():
    rust.require()
    assert subprocess.check_output([sys.executable, EXAMPLES / "rust" / "value.py"], text=True).count("natively") == 6

"""A user's project under mypy and pyright: the manual's code passes, and each mistake is caught.

`make lint` runs this, outside the checkout, on whichever Ruda the environment has installed.
"""

import json
import re
import runpy
import subprocess
import sys
from pathlib import Path

import manual
import pytest

KERNELS = Path(__file__).with_name("kernels.py")

BARE_RANKS = """\
import ruda

@ruda.kernel
def copy(x: ruda.ReadOnly[ruda.f32, 2], out: ruda.Piece[ruda.bf16, 2], rest: ruda.Tensor[ruda.u8, 1]) -> None:
    out.store(ruda.tile.load(x, out.origin, out.shape) + rest[0])
"""

MISTAKES = [
    "ruda.barier()",
    "x.lenght",
    "x[1.5]",
    "x[1:].origin",
    "x.shape.x",
    "piece.stor(0)",
    "piece.load().summ()",
    "piece[0]",
    "ruda.tile.load(x, 0)",
    "ruda.thread_idx.w",
    "range(ruda.thread_idx)",
    "n.upper()",
    "ruda.atomic.add(x, 0, 1, order='strict')",
    "ruda.kernel(fastmath=True)",
    "ruda.kernel(precision='tf23')",
    "k[4](x)",
    "k[4.0, 32](x)",
    "k.over(len(x) / 2)(x)",
    "k.tuned(stage=2)",
    "ruda.ComputeClient().zeros(4).numpy().shap",
    "blas.matmull(x, x)",
]
WRONG = """\
import ruda
from ruda.lib import blas

@ruda.kernel
def k(x: ruda.ReadOnly[ruda.f32], piece: ruda.Piece, n: ruda.Const[int]) -> None:
""" + "".join(f"    _ = [{mistake}]\n" for mistake in MISTAKES)

NOTEBOOK = """\
# mypy: allow-untyped-defs, allow-incomplete-defs, allow-untyped-calls, allow-redefinition
# mypy: disable-error-code="no-redef, unused-ignore"
"""
"""A page's blocks are a notebook's cells, which use names again."""


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    files = {"kernels": KERNELS.read_text(), "bare_ranks": BARE_RANKS, "wrong": WRONG}
    for page in [manual.ROOT / "README.md", *manual.ROOT.glob("docs/**/*.md")]:
        blocks = [block for block in manual.blocks_of(page.read_text()) if block.language == "python"]
        cells = [block.text for block in blocks if "save" not in block.options and not block.marked("part of")]
        name = f"{page.parent.name}_{page.stem}" if page.parent != manual.ROOT else "readme"
        files[name] = NOTEBOOK + "".join(cells)
        files |= {
            Path(block.options["save"]).stem: NOTEBOOK + block.text for block in blocks if "save" in block.options
        }
    for name, text in files.items():
        (folder / f"{name}.py").write_text(text)
    return folder


def check(folder, *command):
    done = subprocess.run([sys.executable, "-m", *command], cwd=folder, capture_output=True, text=True)
    assert done.returncode in (0, 1) and not done.stderr, done.stdout + done.stderr
    return done.stdout


def mypy(folder, *arguments):
    return re.findall(r"(?m)^(.*):(\d+): error: (.*)", check(folder, "mypy", "--strict", *arguments))


def assert_only_mistakes(folder, errors):
    def line(file, number):
        return (folder / file).read_text().splitlines()[int(number) - 1].strip()

    assert not [f"{file}: {line(file, at)}: {error}" for file, at, error in errors if file != "wrong.py"]
    assert {line(file, at) for file, at, _ in errors} == {f"_ = [{mistake}]" for mistake in MISTAKES}


def test_mypy_with_the_plugin(project):
    (project / "plugin.ini").write_text("[mypy]\nplugins = ruda.mypy_plugin\n[mypy-torch.*]\nfollow_imports = skip\n")
    assert_only_mistakes(project, mypy(project, "--config-file=plugin.ini", "."))


def test_mypy_alone_asks_only_for_literal_ranks(project):
    errors = mypy(project, "--config-file=", "kernels.py", "bare_ranks.py")
    assert {(file, "try using Literal[" in error) for file, _, error in errors} == {("bare_ranks.py", True)}


def test_pyright(project):
    settings = {"typeCheckingMode": "standard", "reportRedeclaration": False}
    (project / "pyrightconfig.json").write_text(json.dumps(settings))
    found = json.loads(check(project, "basedpyright", "--outputjson", "--pythonpath", sys.executable))
    errors = [one for one in found["generalDiagnostics"] if one["severity"] == "error"]
    places = [(Path(one["file"]).name, one["range"]["start"]["line"] + 1, one["message"]) for one in errors]
    assert_only_mistakes(project, places)


def test_the_annotated_kernels_run():
    runpy.run_path(str(KERNELS))

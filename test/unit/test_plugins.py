"""Plug-ins as they are installed, in processes of their own: entry points, the disk cache and the example."""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[2] / "examples" / "plugin"

JOB = """
import sys
import numpy as np
import ruda

@ruda.kernel
def fill(out):
    out[ruda.ABSOLUTE_POS] = 7

fill.over(4)(out := np.zeros(4, np.int32))
print(out[0], *(name for name in ("xdsl", "importlib.metadata") if name in sys.modules))
"""

PASS = """
from dataclasses import dataclass
from xdsl.passes import ModulePass
from ruda import ext
from {settings} import FACTOR

@dataclass(frozen=True)
class Scale(ModulePass):
    name = "scale"

    def apply(self, ctx, op):
        for store in [one for one in op.walk() if one.name == "kir.store"]:
            text = f"%n = kir.const {{FACTOR}} : i32  %y = kir.mul %x, %n : i32"
            store.operands[2] = ext.build(text, store, x=store.operands[2])[0]
"""

LAZY = 'import ruda\nruda.ext.register_pass("scale = scaler.passes:Scale", after="simplify")\n'


class Site:
    """A folder on the path of the processes that it runs."""

    def __init__(self, root):
        self.root, self.path = root, root / "site"
        self.path.mkdir()
        self.write("../job.py", JOB)

    def write(self, name, text):
        (file := self.path / name).parent.mkdir(exist_ok=True)
        file.write_text(text)

    def declare(self, entry):
        self.write("my_scaler-1.5.dist-info/METADATA", "Metadata-Version: 2.1\nName: my-scaler\nVersion: 1.5\n")
        self.write("my_scaler-1.5.dist-info/entry_points.txt", f"[ruda.plugins]\nscaler = {entry}\n")

    def run(self, *command, **variables):
        path = os.pathsep.join(filter(None, [str(self.path), os.environ.get("PYTHONPATH")]))
        settings = {"PYTHONPATH": path, "RUDA_CACHE_DIR": str(self.root / "cache"), "RUDA_DEVICE": "cpu"}
        # Python would take bytecode for fresh after an edit that keeps the size and the second.
        settings |= {"PYTHONDONTWRITEBYTECODE": "1", **variables}
        command = [sys.executable, *map(str, command)]
        return subprocess.run(command, cwd=self.root, env=os.environ | settings, capture_output=True, text=True)

    def output(self, *command, **variables):
        done = self.run(*command, **variables)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout.split()

    def job(self, **variables):
        """What the kernel stored, and whether it was compiled."""
        value, *imported = self.output("job.py", **variables)
        return int(value), "xdsl" in imported


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path)


def test_installing_editing_and_removing_a_plugin_are_never_stale(site):
    assert site.job() == (7, True)
    assert site.output("job.py") == ["7"]
    site.declare("scaler")
    site.write("scaler/__init__.py", LAZY)
    site.write("scaler/passes.py", PASS.format(settings=".settings"))
    site.write("scaler/settings.py", "FACTOR = 2")
    assert [site.job(), site.job()] == [(14, True), (14, False)]
    site.write("scaler/settings.py", "FACTOR = 3")
    assert site.job() == (21, True)
    shutil.rmtree(site.path / "my_scaler-1.5.dist-info")
    assert site.job() == (7, False)


def test_a_script_that_registers_a_pass_is_part_of_the_key(site):
    counting = "\nprint('ruda.driver.compiler' in sys.modules)"
    script = PASS.format(settings="settings") + 'ext.register_pass(Scale, after="simplify")\n' + JOB + counting
    site.write("../job.py", script)
    site.write("settings.py", "import os\nFACTOR = int(os.environ['FACTOR'])")

    def job(factor):
        value, *_, compiled = site.output("job.py", FACTOR=factor)
        return value, compiled

    assert [job("2"), job("2"), job("3")] == [("14", "True"), ("14", "False"), ("21", "True")]
    site.write("../job.py", script.replace("kir.mul", "kir.add"))
    assert job("3") == ("10", "True")


def test_a_pass_with_no_file_keeps_kernels_off_the_disk(site):
    site.write("settings.py", "FACTOR = 2")
    script = PASS.format(settings="settings") + 'ext.register_pass(Scale, after="simplify")\nimport job'
    assert site.output("-c", script)[0] == "14"
    assert not list(site.root.glob("cache/*/*"))


@pytest.mark.parametrize(
    ("entry", "text", "message"),
    [
        ("not/a.module", "", "ModuleNotFoundError"),
        ("absent:register", "", "ModuleNotFoundError: No module named 'absent'"),
        ("scaler:register", "register = 3", "TypeError: 'int' object is not callable"),
        ("scaler", LAZY.replace("simplify", "nothing"), "there is no pass called 'nothing'"),
    ],
)
def test_a_broken_entry_point_fails_every_launch_and_names_its_distribution(site, entry, text, message):
    site.declare(entry)
    site.write("scaler.py", text)
    twice = "import ruda\nfor _ in range(2):\n try: import job\n except ruda.ConfigError as error: print(error)"
    shown = site.run("-c", twice).stdout
    assert shown.count(f"of the distribution my-scaler 1.5 failed to load: {message}") == 2
    assert "pip uninstall my-scaler" in shown


def test_doctor_finds_what_would_fail_later_and_plugins_in_archives(site):
    site.declare("scaler")
    site.write("scaler/__init__.py", LAZY)
    with zipfile.ZipFile(site.root / "site.zip", "w") as archive:
        for file in site.path.rglob("*"):
            archive.write(file, file.relative_to(site.path))
    site.path = site.root / "site.zip"
    done = site.run("-m", "ruda", "doctor", "--json")
    (found,) = json.loads(done.stdout)["plug-ins"]
    assert done.returncode == 1 and found["status"] == "failed"
    assert "scaler.passes:Scale of the distribution my-scaler failed to load" in found["problem"]


def test_the_example_installs_runs_and_passes_its_lit_test(site):
    source = shutil.copytree(EXAMPLE, site.root / "source", ignore=shutil.ignore_patterns("build", "*.egg-info"))
    site.output("-m", "pip", "install", "--no-deps", "--no-build-isolation", "--no-index", "-t", site.path, source)
    shown = " ".join(site.output(source / "brighten.py"))
    assert "min(max(" in shown and shown.endswith("[100 132 164 196 228 255 255 255]")
    assert [site.job(RUDA_DEVICE="plainpy") for _ in range(2)] == [(7, True), (7, False)]
    assert "Passed: 1" in " ".join(site.output(Path(sys.executable).with_name("lit"), "-v", source / "test"))
    doctor = " ".join(site.output("-m", "ruda", "doctor"))
    assert "ok plainpy ruda-plainpy 0.1.0, adds dialect plainpy, pass fuse-clamp, target plainpy, device" in doctor
    assert "ok plainpy Python's interpreter" in doctor


def test_the_example_imports_nothing_private():
    text = "".join(file.read_text() for file in EXAMPLE.glob("ruda_plainpy/*.py"))
    imports = {line for line in text.splitlines() if line.startswith(("import ruda", "from ruda"))}
    assert imports == {"import ruda", "from ruda import ext"}

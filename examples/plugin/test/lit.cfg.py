# ruff: noqa: F821  (lit supplies `config`)
import os
import sys
from pathlib import Path

import lit.formats

config.name = "ruda-plainpy"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir"]
config.test_exec_root = str(Path(__file__).parents[1] / "build" / "lit")
config.environment["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
config.environment["PYTHONPATH"] = os.environ.get("PYTHONPATH", "")

# The folder's name may have spaces.
config.substitutions.append(("%s", '"%s"'))

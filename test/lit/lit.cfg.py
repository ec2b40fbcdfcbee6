# ruff: noqa: F821  (lit supplies `config`)
import os
import sys
from pathlib import Path

import lit.formats

config.name = "ruda"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir"]
config.test_source_root = str(Path(__file__).parent)
config.test_exec_root = str(Path(__file__).parents[2] / "build" / "lit")
config.environment["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
config.environment["RUDA_VERIFY"] = "1"
config.environment["PYTHONPATH"] = os.environ.get("PYTHONPATH", "")

# `%SCHEDULE(sm_80, prefetch)` is the option that takes a tile program through the GPU's passes, as far as that one.
SCHEDULE = ["ask-alignment@", "assume", "turn-products@", "choose-warps@", "slice-products@", "stage-products@"]
SCHEDULE += ["assign-layouts", "order-effects", "place-rings@", "prefetch", "preload", "keep-sums", "launch-programs"]
SCHEDULE += ["specialise", "overlap-products", "defer-stores", "lower-tiles@"]
TARGETS = {arch: f'ptx arch={arch} version="8.8"' for arch in ("sm_75", "sm_80", "sm_90a")}
TARGETS["coop"] = 'spirv arch="vulkan+i8+i16+i64+f16+layout+shared49152+mma_f16_f32_16x16x16"'
for arch, target in TARGETS.items():
    for place, last in enumerate(SCHEDULE):
        passes = ",".join(SCHEDULE[: place + 1]).replace("@", f"{{target={target}}}")
        config.substitutions.append((rf"%SCHEDULE\({arch}, {last.rstrip('@')}\)", f"-p '{passes}'"))

# The folder's name may have spaces.
config.substitutions += [("%s", '"%s"'), ("%S/", '"%S"/')]

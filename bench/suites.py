"""The groups of benchmarks. Each runs in a process of its own, since the environment picks its compiler."""

import importlib
import json
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from . import workers
from .harness import Unavailable, figures_in, outcome

_NVRTC = {"RUDA_DEVICE": "cuda", "RUDA_CUDA_COMPILER": "nvrtc"}
_PTX = {"RUDA_DEVICE": "cuda", "RUDA_CUDA_COMPILER": "ptx", "RUDA_PTX_VERSION": os.getenv("RUDA_PTX_VERSION", "8.8")}

LIBRARIES = "blas", "dnn", "conv", "fft", "sparse", "prim", "random", "ccl", "calls"

SUITES = {
    "cpu": ("cpu", {"RUDA_DEVICE": "cpu"}),
    "runtime": ("runtime", {"RUDA_DEVICE": "cpu"}),
    "prover": ("prover", {"RUDA_DEVICE": "cpu", "RUDA_CACHE_DIR": os.devnull}),
    "scaling": ("scaling", {"RUDA_DEVICE": "cpu"}),
    "sim": ("sim", {"RUDA_DEVICE": "sim"}),
    "nvrtc": ("gpu", _NVRTC),
    "ptx": ("gpu", _PTX),
    "nvrtc-tiles": ("tiles", _NVRTC),
    "ptx-tiles": ("tiles", _PTX),
    "cpu-rust": ("rust", {"RUDA_DEVICE": "cpu"}),
    "nvrtc-rust": ("rust", _NVRTC),
    "ptx-rust": ("rust", _PTX),
    "cargo": ("rebuilds", {"RUDA_DEVICE": "cpu"}),
    "llm": ("llm", {"RUDA_DEVICE": "cuda"}),
    "cpu-llm": ("llm", {"RUDA_DEVICE": "cpu"}),
    "mpi": ("mpi", {"RUDA_DEVICE": "cpu"}),
    "wgpu": ("portable", {"RUDA_DEVICE": "wgpu"}),
    "vulkan": ("portable", {"RUDA_DEVICE": "vulkan"}),
    **{name: (f"lib.{name}", {"RUDA_DEVICE": "cuda"}) for name in LIBRARIES},
}
"""A module with `hardware()` and `BENCHMARKS`, and the environment of the process that runs it."""

NOTHING_CHOSEN = 3


def run_suite(suite: str, names: Sequence[str], results: Path, jobs: int, patience: float) -> None:
    module_name, environment = SUITES[suite]
    os.environ.update(environment)
    apart = module_name in ("tiles", "portable") or suite in LIBRARIES
    try:
        module = importlib.import_module(f"bench.{module_name}")
        chosen = [entry for entry in module.BENCHMARKS if not names or any(name in entry.name for name in names)]
        if not chosen:
            sys.exit(NOTHING_CHOSEN)
        print(f"\n{suite}: {workers.call(module.hardware) if apart else module.hardware()}", flush=True)
    except (ModuleNotFoundError, Unavailable) as reason:
        print(f"\n{suite}: skipped: {reason}")
        sys.exit(NOTHING_CHOSEN)
    failures = 0
    for line, went_well in workers.outcomes(chosen, jobs, patience) if apart else map(outcome, chosen):
        print(f"  {line}".rstrip(), flush=True)
        record = {"suite": suite, "row": " ".join(line.split()), "checked": went_well}
        with results.open("a") as file:
            print(json.dumps(record | {"figures": list(map(vars, figures_in(line)))}), file=file)
        failures += not went_well
    sys.exit(bool(failures))

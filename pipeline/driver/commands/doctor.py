"""List every device, driver and compiler, try a kernel on each, and say how to fix what is missing."""

import argparse
import contextlib
import importlib
import importlib.metadata
import json
import os
import platform
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np

from ...core.digests import Digest
from ...core.errors import ConfigError, DeviceError, Error
from ...frontends.rust import CRATE
from ...runtime import devices, environment, registers
from .. import cache, disk
from ..callers import PACKAGE
from ..kernel import kernel
from ..plugins.registration import SOURCES
from ..rust import crates, toolchain
from ..tensors import own_kernels
from ..tensors.client import ComputeClient

FORMAT = 1

_NEEDED = {"numpy": "numpy", "xdsl": "xdsl", "llvmlite": "llvmlite.binding", "ml_dtypes": "ml_dtypes"}
_NEEDED |= {"z3-solver": "z3", "platformdirs": "platformdirs"}
_OPTIONAL = [
    "cuda-bindings",
    "nvidia-cuda-nvrtc",
    "nvidia-nvjitlink",
    "nvidia-cuda-cccl",
    "nvmath-python",
    "hip-python",
]
_OPTIONAL += ["torch", "triton", "cupy-cuda13x", "cupy-cuda12x", "jax"]
_VARIABLES = ["RUDA_DEVICE", "RUDA_CUDA_COMPILER", "RUDA_PTX_VERSION", "RUDA_CACHE_DIR"]
_VARIABLES += ["CUDA_PATH", "CUDA_VISIBLE_DEVICES", "VK_DRIVER_FILES"]
_VARIABLES += ["ROCM_PATH", "HIP_VISIBLE_DEVICES", "HSA_OVERRIDE_GFX_VERSION", "CARGO", "RUSTC"]
_PROBED = "cpu", "sim", "cuda", "hip", "vulkan", "wgpu"

Finding = dict[str, Any]
"""Has a `name` and a `status`: "ok", "absent" for what Ruda can do without, or "failed". The last two have a `fix`."""


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="give it all as one record, to keep beside measurements")


def _examine(name: str, probe: Callable[[], dict[str, Any]], needed: bool = True, fix: str = "") -> Finding:
    try:
        return {"name": name, "status": "ok", **probe()}
    except Exception as error:
        problem, remedy = (error._problem, error._remedy) if isinstance(error, Error) else (repr(error), "")
        fix = remedy or fix or "Install Ruda again. If that does not help, please report this."
        return {"name": name, "status": "failed" if needed else "absent", "problem": problem, "fix": fix}


def _packages() -> Iterator[Finding]:
    def probe(name: str) -> dict[str, Any]:
        importlib.import_module(_NEEDED[name])
        return {"version": importlib.metadata.version(name)}

    for name in _NEEDED:
        yield _examine(name, partial(probe, name), fix=f"Run: {sys.executable} -m pip install {name}")
    for name in _OPTIONAL:
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            yield {"name": name, "status": "ok", "version": importlib.metadata.version(name)}


def _llvm() -> dict[str, Any]:
    return {"version": ".".join(map(str, importlib.import_module("llvmlite.binding").llvm_version_info))}


def _nvrtc() -> dict[str, Any]:
    from ...runtime.cuda import nvrtc

    return {"version": "{}.{}".format(*nvrtc.library().version), "path": str(nvrtc.library().path)}


def _rust() -> dict[str, Any]:
    """Only a build tells whether there is a linker for the macro, and whether llvmlite reads this rustc's output."""
    found = toolchain.examine()
    crates.load(CRATE)
    return found | {"device_crate": str(CRATE.resolve())}


def _nvjitlink() -> dict[str, Any]:
    from ...runtime.cuda import linking

    return {"version": "{}.{}".format(*(linker := linking.linker()).version), "path": str(linker.path)}


def _cccl() -> dict[str, Any]:
    from ...runtime.cuda import linking

    folder, version = linking.cccl()
    return {"version": version, "path": str(folder)}


def _nvidia_driver() -> dict[str, Any]:
    from ...runtime.cuda import driver

    if not devices.has_nvidia_driver():
        raise DeviceError("there is no NVIDIA driver on this machine", remedy="If it has an NVIDIA GPU, install one.")
    found: dict[str, Any] = {"cuda": "{}.{}".format(*driver.version()), "gpus": driver.gpu_count()}
    with contextlib.suppress(OSError, IndexError):
        found["version"] = re.findall(r"\d+\.\d+[.\d]*", Path("/proc/driver/nvidia/version").read_text())[0]
    return found


def _hiprtc() -> dict[str, Any]:
    from ...runtime.hip import hiprtc

    return {"path": str(hiprtc.library().path), "architectures": len(hiprtc.library().archs())}


def _amd_driver() -> dict[str, Any]:
    from ...runtime.hip import driver

    return {"hip": "{}.{}".format(*driver.version()), "gpus": driver.gpu_count()}


def _vulkan() -> dict[str, Any]:
    from ...runtime.vulkan import adapters, loader

    if not (found := adapters.adapters()):
        raise DeviceError("Vulkan sees no adapter", remedy=loader.INSTALL_DRIVER)
    return {"version": "; ".join(dict.fromkeys(adapter.driver for adapter in found)), "adapters": len(found)}


def _wgpu() -> dict[str, Any]:
    from ...runtime.wgpu import native

    if not (found := native.adapters()):
        raise DeviceError("wgpu sees no adapter", remedy=native.INSTALL_DRIVER)
    return {"version": native.wgpu.__version__, "adapters": len(found)}


def _each(kind: str, count: int, needed: bool) -> Iterator[Finding]:
    for name in (f"{kind}:{index}" for index in range(count)):
        yield _examine(name, partial(_try_kernel, name), needed)


def _try_kernel(name: str, **variables: str) -> dict[str, Any]:
    """Compiled afresh, so that the compiler is tried too."""
    with patch.dict(os.environ, variables, RUDA_CACHE_DIR=os.devnull):
        client, device = ComputeClient(name), devices.named(name)
        kernel(own_kernels.squares).over(100)(out := client.zeros(100, np.int32))
        if not np.array_equal(out.numpy(), np.arange(100) ** 2):
            raise DeviceError("a kernel gave a wrong result", remedy="Please report this, with `ruda doctor --json`.")
        target, arch, version = device.target()
    described = {"model": device.model, "processors": device.processors, "memory_bytes": device.memory_bytes}
    described |= {"target": target, "arch": arch, "ptx_version": version}
    return {key: value for key, value in described.items() if value is not None}


def _try_ptx(name: str) -> dict[str, Any]:
    from ...backends.nvidia.architectures import ARCHITECTURES

    with patch.dict(os.environ, RUDA_CUDA_COMPILER="nvrtc"):
        known = ARCHITECTURES.get(devices.named(name).target()[1] or "")
    version = os.environ.get("RUDA_PTX_VERSION") or (known.first_version if known else "9.0")
    return _try_kernel(name, RUDA_CUDA_COMPILER="ptx", RUDA_PTX_VERSION=version)


def _devices(gpus: int) -> Iterator[Finding]:
    for name in ("cpu", "sim"):
        yield _examine(name, partial(_try_kernel, name))
    uses_ptx = os.environ.get("RUDA_CUDA_COMPILER") == "ptx"
    for name in (f"cuda:{index}" for index in range(gpus)):
        yield _examine(f"{name} with nvrtc", partial(_try_kernel, name, RUDA_CUDA_COMPILER="nvrtc"), not uses_ptx)
        yield _examine(f"{name} with ptx", partial(_try_ptx, name), uses_ptx)


def _plugin(plugin: registers.Plugin) -> dict[str, Any]:
    registers.load(plugin)
    sources = {f"{noun} {name}": source for (noun, name), source in SOURCES.items() if source.plugin == plugin}
    for source in sources.values():
        source.fetch()
    return {"version": f"{plugin.distribution} {plugin.version}", "adds": ", ".join(sources) or "nothing"}


def _other_devices() -> Iterator[Finding]:
    """The first of each kind that has no probe for its driver, such as a plug-in's."""
    for name in [kind for kind in devices.KINDS if kind not in _PROBED]:
        fix = "Mend its plug-in, or remove it." * (name in devices.KINDS.owners)
        yield _examine(name, partial(_try_kernel, name), needed=False, fix=fix)


def _settings() -> dict[str, Any]:
    compiler = {"cuda": "nvrtc"}.get(name := environment.cuda_compiler()[0], name)
    return {"default_device": devices.default().name, "cuda_compiler": compiler}


def _cache() -> dict[str, Any]:
    if (root := disk.folder()) is None:
        return {"path": "none"}
    try:
        root.mkdir(0o700, parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=root, buffering=0) as file:
            file.write(b"\0")
    except OSError as error:
        problem = f"{root} cannot be written ({error.strerror}), so no new kernel is kept"
        raise ConfigError(problem, remedy="Point RUDA_CACHE_DIR at a folder that can.") from None
    return {"path": str(root)}


def _source() -> dict[str, Any]:
    source = {"version": "unknown", "digest": str(Digest(*(Path(file).read_bytes() for file in cache.sources())))}
    with contextlib.suppress(importlib.metadata.PackageNotFoundError):
        source["version"] = importlib.metadata.version("ruda")
    if (checkout := Path(PACKAGE).resolve().parent).joinpath(".git").exists():
        with contextlib.suppress(OSError, subprocess.CalledProcessError):
            command = ["git", "describe", "--always", "--dirty", "--abbrev=12"]
            source["commit"] = subprocess.check_output(command, cwd=checkout, text=True, stderr=subprocess.PIPE).strip()
    return source


def record() -> dict[str, Any]:
    driver = _examine("NVIDIA", _nvidia_driver, needed=devices.has_nvidia_driver())
    needs_nvrtc = bool(driver.get("gpus")) and os.environ.get("RUDA_CUDA_COMPILER") != "ptx"
    amd = _examine("AMD", _amd_driver, needed=os.environ.get("RUDA_DEVICE", "").startswith("hip"))
    vulkan = _examine("Vulkan", _vulkan, needed=os.environ.get("RUDA_DEVICE", "").startswith("vulkan"))
    wgpu = _examine("wgpu", _wgpu, needed=os.environ.get("RUDA_DEVICE", "").startswith("wgpu"))
    return {
        "format": FORMAT,
        "source": _source(),
        "python": platform.python_version(),
        "platform": platform.platform(),
        "variables": {name: os.environ[name] for name in _VARIABLES if name in os.environ},
        "dependencies": list(_packages()),
        "compilers": [
            _examine("LLVM", _llvm),
            _examine("NVRTC", _nvrtc, needs_nvrtc),
            _examine("nvJitLink", _nvjitlink, needed=False),
            _examine("CCCL", _cccl, needed=False),
            _examine("hiprtc", _hiprtc, bool(amd.get("gpus"))),
            _examine("Rust", _rust, needed=False),
        ],
        "drivers": [driver, amd, vulkan, wgpu],
        "plug-ins": [_examine(plugin.name, partial(_plugin, plugin)) for plugin in registers.installed()],
        "settings": [_examine("variables", _settings), _examine("disk cache", _cache, needed=False)],
        "devices": [
            *_devices(driver.get("gpus", 0)),
            *_each("hip", amd.get("gpus", 0), needed=True),
            *_each("vulkan", vulkan.get("adapters", 0), needed=False),
            *_each("wgpu", wgpu.get("adapters", 0), needed=False),
            *_other_devices(),
        ],
    }


def _lines(finding: Finding) -> Iterator[str]:
    name, status, details = finding.pop("name"), finding.pop("status"), []
    for key, value in finding.items():
        if key == "memory_bytes":
            details.append(f"{value / 2**30:.0f} GiB")
        elif key != "fix":
            is_plain = key in ("version", "path", "model", "problem")
            details.append(str(value) if is_plain else f"{key.replace('_', ' ')} {value}")
    yield f"  {status:7}{name:19} {', '.join(details)}"
    if "fix" in finding:
        yield f"{'':29}{finding['fix']}"


def run(options: argparse.Namespace) -> int:
    found = record()
    sections = {title: findings for title, findings in found.items() if findings and isinstance(findings, list)}
    failures = [one["name"] for findings in sections.values() for one in findings if one["status"] == "failed"]
    if options.json:
        print(json.dumps(found, indent=1))
        return int(bool(failures))
    source = found["source"]
    print(f"Ruda {source['version']} ({source.get('commit', source['digest'][:12])})", end=", ")
    print(f"Python {found['python']}, {found['platform']}")
    for name, value in found["variables"].items():
        print(f"{name}={value}")
    for title, findings in sections.items():
        print(f"\n{title.capitalize()}", *(line for finding in findings for line in _lines(finding)), sep="\n")
    print(f"\nTo fix: {', '.join(failures)}." if failures else "\nAll that is here works.")
    return int(bool(failures))

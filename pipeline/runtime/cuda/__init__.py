"""An NVIDIA GPU as a device."""

import re
from dataclasses import replace
from functools import cached_property, lru_cache

from ...core.artifact import Artifact
from ...core.errors import ConfigError
from .. import environment
from ..device import Device, Program, TargetName
from ..gpu.device import Gpu
from . import driver, linking, nvrtc, tensor_maps
from .context import CudaContext
from .kernels import CudaKernel

_EARLY_FROM = (12, 3)
"""The first driver that can capture an early launch in a graph."""


def _number(arch: str) -> int:
    return int(re.sub(r"\D", "", arch) or 0)


@lru_cache(maxsize=64)
def _target(sm: int, compiler: tuple[str, str | None], older: environment.Raw) -> TargetName:
    name, version = compiler
    if arch := environment.text(older):
        if _number(arch) > sm or not arch[-1].isdigit():
            raise ConfigError(f"a GPU of sm_{sm} cannot run code for {arch}", remedy="Unset _RUDA_CUDA_ARCH.")
        return name, arch, version
    # Hopper's own instructions came with PTX 8.0.
    return name, "sm_90a" if sm == 90 and float(version or 8) >= 8 else f"sm_{sm}", version


class Cuda(Gpu):
    context: CudaContext
    settings, dlpack_type = environment.CUDA_SETTINGS, 2

    def __init__(self, index: int) -> None:
        super().__init__(context := CudaContext(index))
        self.sm = 10 * context.attribute("COMPUTE_CAPABILITY_MAJOR") + context.attribute("COMPUTE_CAPABILITY_MINOR")

    def target(self) -> TargetName:
        return _target(self.sm, environment.cuda_compiler(), environment.raw_cuda_arch())

    @cached_property
    def driver_version(self) -> tuple[int, int]:
        return driver.version()

    def _nvrtc(self) -> nvrtc.Nvrtc:
        if (compiler := nvrtc.library()).version[0] > self.driver_version[0]:
            major, minor = self.driver_version
            raise ConfigError(
                f"the driver supports CUDA {major}.{minor}, which cannot load what {compiler} makes",
                remedy=f"Update the driver, or point CUDA_PATH at a toolkit that matches it, or {nvrtc.USE_PTX}.",
            )
        return compiler

    def toolchain(self) -> str:
        if self.target()[0] != "cuda":
            return "the driver, which has a cache of its own"
        # NVRTC's version does not tell its patch releases apart.
        return f"sm_{self.sm} {(compiler := self._nvrtc())} {compiler.path.stat().st_size}"

    def assemble(self, artifact: Artifact) -> Artifact:
        if artifact.target.name != "cuda" and not artifact.code.calls:
            return artifact
        # Unlike PTX, a cubin runs only on the generation that it was made for.
        arch = artifact.target.arch if _number(artifact.target.arch) == self.sm else f"sm_{self.sm}"
        compiler, code = self._nvrtc(), artifact.code
        if code.calls:
            return replace(artifact, code=replace(code, binary=linking.link(artifact, arch), linked_by=self._linker()))
        return replace(artifact, code=replace(code, binary=compiler.compile(code.text, arch, artifact.fast_math)))

    def _linker(self) -> str:
        return f"sm_{self.sm} {self._nvrtc()} {linking.toolchain()}"

    def is_current(self, artifact: Artifact) -> bool:
        return not artifact.code.calls or artifact.code.linked_by == self._linker()

    def load(self, artifact: Artifact) -> Program:
        self._records.prepare(artifact)
        encoders = {entry: tensor_maps.encoder(self.context.call, entry) for entry in artifact.parameters.maps}
        early = artifact.code.early and self.driver_version >= _EARLY_FROM
        loaded = CudaKernel(self.context, self._streams, self._records, artifact, early)
        return Program(loaded.run, self._records, self.processors, encoders, inline=loaded.inline)


def open_device(index: int) -> Device:
    environment.cuda_compiler()
    return Cuda(index)

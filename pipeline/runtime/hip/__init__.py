"""An AMD GPU as a device."""

from dataclasses import replace

from ...core.artifact import Artifact
from ..device import Device, Program, TargetName
from ..gpu.device import Gpu
from . import hiprtc
from .context import HipContext
from .kernels import HipKernel


class Hip(Gpu):
    context: HipContext
    dlpack_type = 10

    def target(self) -> TargetName:
        return "hip", self.context.arch, None

    def toolchain(self) -> str:
        return " ".join(f"{file.name} {file.stat().st_size}" for file in hiprtc.library().files)

    def assemble(self, artifact: Artifact) -> Artifact:
        binary = hiprtc.library().compile(artifact.code.text, artifact.target.arch, artifact.fast_math)
        return replace(artifact, code=replace(artifact.code, binary=binary))

    def load(self, artifact: Artifact) -> Program:
        self._records.prepare(artifact)
        loaded = HipKernel(self.context, self._streams, self._records, artifact)
        return Program(loaded.run, self._records, self.processors, inline=loaded.inline)


def open_device(index: int) -> Device:
    return Hip(HipContext(index))

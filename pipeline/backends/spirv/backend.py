"""The `spirv` target."""

from ...core.artifact import Code
from ...core.errors import ConfigError
from ...core.targets import Target
from ...dialects import kir
from ..base import Backend
from . import architectures, atomics
from .printer import SpirvPrinter
from .spellings import SPELLINGS
from .warps import WARPS


def _target(arch: str | None, version: str | None) -> Target:
    if version is not None:
        raise ConfigError("the spirv target takes no version: it writes SPIR-V 1.5", remedy="Leave the version out.")
    spellings = [*SPELLINGS, *WARPS, *atomics.spellings()]
    return architectures.make_target(architectures.DEFAULT_ARCH if arch is None else arch, spellings)


def _emit(kernel: kir.KernelOp, target: Target) -> Code:
    module = SpirvPrinter(kernel, target).module()
    return Code(module.entry.name, module.text(), module.binary())


BACKEND = Backend(_target, _emit, suffix="spv", is_binary=True)

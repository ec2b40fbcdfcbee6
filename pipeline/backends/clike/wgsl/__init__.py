"""WGSL, for WebGPU in a browser and for wgpu."""

from ....core.artifact import Code
from ....core.targets import Target
from ....dialects import kir
from ...base import Backend
from .printer import WgslPrinter
from .profiles import make_target


def _emit(kernel: kir.KernelOp, target: Target) -> Code:
    printer = WgslPrinter(kernel, target)
    return Code(printer.name, printer.source(), features=tuple(sorted(printer.features)))


BACKEND = Backend(make_target, _emit)

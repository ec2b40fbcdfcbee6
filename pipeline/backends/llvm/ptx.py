"""The direct way to NVIDIA GPUs: legal Kernel IR to LLVM IR, and that through LLVM's NVPTX target to PTX."""

from functools import cache
from typing import Any

import llvmlite.binding as llvm

from ...core.artifact import Code
from ...core.errors import ConfigError
from ...core.targets import Target
from ...dialects import kir
from ..base import Backend
from ..nvidia import architectures
from ..nvidia.instructions import instructions
from .ptx_faults import without_faulty_shifts
from .ptx_printer import TRIPLE, PtxPrinter
from .spellings import SPELLINGS


@cache
def _nvptx() -> Any:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    # Shared memory has 32-bit addresses, and 64-bit arithmetic on them would cost two instructions for one.
    llvm.set_option("ruda", "--nvptx-short-ptr")
    return llvm.Target.from_triple(TRIPLE)


@cache
def _machine(arch: str, version: str) -> Any:
    return _nvptx().create_target_machine(cpu=arch, features=f"+ptx{version.replace('.', '')}", opt=3)


def _target(arch: str | None, version: str | None) -> Target:
    if arch is None:
        raise ConfigError("the ptx target needs an architecture", remedy='Give one, such as arch="sm_80".')
    version = architectures.check_version(architectures.check_architecture(arch), version)
    return architectures.make_target("ptx", arch, version, [*SPELLINGS, *instructions(arch, version)])


def _emit(kernel: kir.KernelOp, target: Target) -> Code:
    printer, machine = PtxPrinter(kernel, target), _machine(target.arch, target.version)
    text = printer.module(str(machine.target_data))
    # A context of its own frees the module's types and metadata with it.
    with llvm.create_context() as context, llvm.parse_assembly(text, context) as module:
        module.verify()
        tuning = llvm.create_pipeline_tuning_options(speed_level=3)
        tuning.loop_vectorization = tuning.slp_vectorization = False
        builder = llvm.create_pass_builder(machine, tuning)
        builder.getModulePassManager().run(module, builder)
        mended = without_faulty_shifts(optimised := str(module))
        with module if mended == optimised else llvm.parse_assembly(mended, context) as final:
            ptx = machine.emit_assembly(final)
    return printer.finished(ptx, llvm=text)


BACKEND = Backend(_target, _emit)

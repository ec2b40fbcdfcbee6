"""Links native code into this process, with LLVM's ORC."""

import itertools
from functools import cache
from typing import Any

import llvmlite.binding as llvm

_NUMBERS = itertools.count()


@cache
def _engine() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    # The older linker maps each section on its own, and aborts if they fall more than 2 GiB apart.
    engine = llvm.create_lljit_compiler(use_jit_link=True)
    # The pool's threads run its code until the process ends, so it is never closed.
    engine._dispose = lambda: None
    return engine


def processor_name() -> str:
    return str(llvm.get_host_cpu_name())


@cache
def host_processor() -> str:
    return f"{llvm.get_process_triple()} {llvm.get_host_cpu_name()} {llvm.get_host_cpu_features().flatten()}"


def link(code: bytes | str, exports: list[str], imports: dict[str, int] | None = None) -> Any:
    """From an object file or LLVM IR. The result gives addresses by name, which are good for as long as it lives."""
    engine, builder = _engine(), llvm.JITLibraryBuilder().add_current_process()
    (builder.add_ir if isinstance(code, str) else builder.add_object_img)(code)
    for name in exports:
        builder.export_symbol(name)
    for name, address in (imports or {}).items():
        builder.import_symbol(name, address)
    return builder.link(engine, f"ruda{next(_NUMBERS)}")

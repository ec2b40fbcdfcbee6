"""Links the crates, inlines everything into the kernels, and tidies the result with LLVM's own passes.

Only passes that keep the program's shape run: none rotates, unrolls or unswitches a loop, so the prover sees the
loops that were written.
"""

import re
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import cache
from typing import Any

from llvmlite import binding as llvm

from ...core.errors import CompileError
from .inlining import require_room
from .signatures import ENTRY
from .text import NAME, unquote

ROUND_LIMIT = 6
"""Each round may turn calls through pointers into calls that the next can inline."""

_DROPPED = re.compile(r' (?:noinline|optnone|inlinehint|alwaysinline|cold|"(?:target-\w+|wasm-[\w-]+)"="[^"]*")(?= )')
_GROUP = re.compile(r"^(attributes #\d+ = \{)(.*)\}$", re.MULTILINE)
_HEADING = re.compile(rf"^(define|declare) ([^@\n]*)@({NAME})(\(.*\))( (?:local_)?unnamed_addr)?(?: (#\d+))?", re.M)
_PURE = re.compile(r"ruda\.(place|absolute|lane|warp_size|pointer|length|number|math)\b")
_STANDARD = re.compile(r"_ZN(?:4core|3std|5alloc)|_R[A-Za-z]*?C(?:s[0-9A-Za-z]*_)?(?:4core|3std|5alloc)")
_CALL = re.compile(rf"^  (?:tail )?call [^@\n]*@({NAME})\(.*$", re.MULTILINE)
_LOCAL_POINTER = re.compile(rf"ptr [^,%@]*%{NAME}")
_LOCAL = re.compile(rf"%{NAME}")
_NOTHING = "@ruda.nothing"
_THREAD = ("sroa", "sccp", "jump_threading", "jump_threading")
"""These come first, since the others turn the branches in an iterator's `next` into selects that hide its count."""
_TIDY = ("sroa", "instruction_combine", "simplify_cfg", "sccp", "jump_threading", "sroa", "simplify_cfg")
_FINISH = ("mem_copy_opt", "dead_store_elimination", "sroa", "instruction_combine", "aggressive_dce", "simplify_cfg")


def _groups(text: str) -> dict[str, list[str]]:
    return {found[1].split()[1]: found[2].split() for found in _GROUP.finditer(text)}


def _prepared(text: str) -> str:
    """With the attributes under which LLVM inlines all that it can, and neither copies nor merges a barrier."""
    groups = _groups(text)

    def heading(found: re.Match[str]) -> str:
        name = unquote(found[3])
        if name.startswith("llvm."):
            return found[0]
        if "noreturn" in groups.get(found[6], ()) and (found[1] == "declare" or _STANDARD.match(name)):
            # A panic stays a call, so that it can be told by its name, and each keeps its own line.
            added = "noinline nomerge"
        elif found[1] == "define":
            added = "convergent" if name.startswith(ENTRY) else "convergent alwaysinline"
        else:
            added = "nounwind willreturn memory(none)" if _PURE.match(name) else "convergent nomerge"
        start = found[0].replace(" ptr @", " nonnull ptr @") if name == "ruda.pointer" else found[0]
        return f"{start} {added}"

    # A group may not be empty, and nothing unwinds.
    text = _GROUP.sub(lambda found: f"{found[1]} nounwind{_DROPPED.sub('', found[2])}}}", text)
    return _HEADING.sub(heading, text)


def _parse(text: str, read: Callable[[str], Any]) -> Any:
    try:
        module = read(_prepared(text))
        module.verify()
    except RuntimeError as error:
        version = re.search(r"rustc version ([\w.-]+)", text)
        ours, reason = llvm.llvm_version_info[0], " ".join(str(error).splitlines()[1:2]) or str(error)
        if version is None:
            raise CompileError(f"this is not LLVM text from rustc: {reason}") from None
        raise CompileError(
            f"rustc {version[1]} is too new for llvmlite, whose LLVM {ours} cannot read its output: {reason}",
            remedy=f"Use a rustc for which `rustc -vV` shows LLVM {ours} or older.",
        ) from None
    return module


def _run(module: Any, machine: Any, passes: Sequence[str]) -> None:
    builder = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(speed_level=2))
    manager = llvm.create_new_module_pass_manager()
    for name in passes:
        getattr(manager, f"add_{name}_pass")()
    manager.run(module, builder)


def _without_payloads(text: str) -> str:
    """No panic is given a variable's address, which would keep that variable in memory."""
    groups = _groups(text)
    panics = {found[3] for found in _HEADING.finditer(text) if "noreturn" in groups.get(found[6], ())}

    def call(found: re.Match[str]) -> str:
        return _LOCAL_POINTER.sub(f"ptr {_NOTHING}", found[0]) if found[1] in panics else found[0]

    stripped = _CALL.sub(call, text)
    return stripped if f"\n{_NOTHING} =" in text else f"{stripped}\n{_NOTHING} = internal constant i8 0\n"


@cache
def _machine() -> Any:
    # Otherwise the parser verifies a module that has debug information itself, and aborts the process if it is broken.
    llvm.set_option("ruda", "--disable-auto-upgrade-debug-info")
    llvm.initialize_native_target()
    return llvm.Target.from_default_triple().create_target_machine()


def link(texts: Sequence[str]) -> str:
    # Left to the collector, as they are when an error holds them, the context could be freed before its modules.
    with llvm.create_context() as context, ExitStack() as modules:
        return _link(texts, lambda text: modules.enter_context(llvm.parse_assembly(text, context)))


def _link(texts: Sequence[str], read: Callable[[str], Any]) -> str:
    machine = _machine()
    module, *others = (_parse(text, read) for text in texts)
    for other in others:
        try:
            module.link_in(other)
        except RuntimeError as error:
            raise CompileError(f"the crates cannot be linked: {error}", remedy="Export each name once.") from None
    for value in (*module.functions, *module.global_variables):
        if not value.is_declaration and not value.name.startswith((ENTRY, "llvm.")):
            value.visibility, value.linkage = "default", "internal"
    _run(module, machine, ("global_dead_code_eliminate", "sroa"))
    before, text = "", str(module)
    for _ in range(ROUND_LIMIT):
        require_room(text)
        _run(module, machine, ("always_inliner", "global_dead_code_eliminate", *_THREAD, *_TIDY, *_FINISH))
        # SROA lengthens some names each time that it runs, though it changes nothing else.
        if (shape := _LOCAL.sub("%", text := str(module))) == before:
            break
        before = shape
        if (stripped := _without_payloads(text)).count(_NOTHING) > max(text.count(_NOTHING), 1):
            module = read(stripped)
    return text

"""Foresees how large inlining will make a module, since LLVM would fill the memory before it said so."""

import re

from ...core import limits
from ...core.errors import CompileError
from .text import NAME

_DEFINITION = re.compile(rf"^define [^@\n]*@({NAME})\(.*\n((?s:.*?))^\}}", re.MULTILINE)
_CALLEE = re.compile(rf"call [^@\n]*@({NAME})\(")


def instructions_in(body: str) -> int:
    """A line of debug records is indented further."""
    return body.count("\n  ") - body.count("\n   ")


def require_room(text: str) -> None:
    bodies = dict(_DEFINITION.findall(text))
    calls = {name: [callee for callee in _CALLEE.findall(body) if callee in bodies] for name, body in bodies.items()}
    sizes: dict[str, int] = {}
    pending = [(name, False) for name in bodies]
    while pending:
        name, has_callees = pending.pop()
        if has_callees:
            sizes[name] = instructions_in(bodies[name]) + sum(sizes[callee] for callee in calls[name])
            if sizes[name] > limits.RUST_INSTRUCTIONS:
                raise CompileError(
                    f"inlined, the kernel passes the limit of {limits.RUST_INSTRUCTIONS:,} LLVM instructions",
                    remedy="Call each function from fewer places, as a loop does, or split the kernel.",
                )
        elif name not in sizes:
            sizes[name] = 0  # A recursive call is not inlined.
            pending += [(name, True), *((callee, False) for callee in calls[name])]

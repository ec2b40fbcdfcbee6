"""Finds the blocks that can only end in a panic, and what each panic says."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from .syntax import Instruction, Operand, demangled, global_of
from .text import Module
from .values import lay_out

Wording = tuple[str | Operand, ...]

_BOUNDS: dict[str, tuple[str | int, ...]] = {
    "panic_bounds_check": ("index ", 0, " is out of bounds for a length of ", 1),
    "slice_index_fail": ("the range ", 0, "..", 1, " is out of bounds for a length of ", 2),
    "slice_start_index_len_fail": ("a range starts at ", 0, ", out of bounds for a length of ", 1),
    "slice_end_index_len_fail": ("a range ends at ", 0, ", out of bounds for a length of ", 1),
    "slice_index_order_fail": ("a range starts at ", 0, " but ends at ", 1),
    "slice_start_index_overflow_fail": ("a range is out of bounds",),
    "slice_end_index_overflow_fail": ("a range is out of bounds",),
}
"""A number stands for that argument."""

_FIXED = {
    "div_by_zero": "attempt to divide by zero",
    "rem_by_zero": "attempt to calculate the remainder with a divisor of zero",
    "_overflow": "arithmetic overflowed",
    "option::unwrap_failed": "called `Option::unwrap()` on a `None` value",
    "assert_failed": "an assertion that compares two values failed",
    "len_mismatch_fail": "the two slices have different lengths",
}


@dataclass(frozen=True)
class Panic:
    kind: str
    wording: Wording
    location: str | None


def find_panics(module: Module, blocks: Mapping[str, list[Instruction]]) -> dict[str, Panic | None]:
    """By label. None is for a block that, as LLVM knows, is never reached."""
    found: dict[str, Panic | None] = {}
    for label, (*ops, end) in blocks.items():
        if end.opcode == "unreachable":
            found[label] = _panic(module, ops[-1]) if ops and _never_returns(ops[-1]) else None
    while ready := [
        label
        for label, ops in blocks.items()
        if label not in found and ops[-1].labels and all(target in found for target in ops[-1].labels)
    ]:
        for label in ready:
            # An index on the way to a panic is not what went wrong.
            panics = [panic for target in blocks[label][-1].labels if (panic := found[target])]
            found[label] = min(panics, key=lambda panic: panic.kind == "BoundsError", default=None)
    return found


def _never_returns(op: Instruction) -> bool:
    return op.opcode == "call" and not re.match(r"@ruda\.|@llvm\.(?!trap|ubsantrap)", str(op.callee))


def _panic(module: Module, op: Instruction) -> Panic:
    name = demangled(str(op.callee)[1:])
    for key, pieces in _BOUNDS.items():
        if key in name:
            wording = (p if isinstance(p, str) else op.operands[p] if op.operands[p:] else "..." for p in pieces)
            return Panic("BoundsError", tuple(wording), op.location)
    text = next((text for key, text in _FIXED.items() if key in name), None) or _text(module, name, op.operands)
    return Panic("AssertionError", (text or "the kernel panicked",), op.location)


def _text(module: Module, name: str, arguments: list[Operand]) -> str:
    """The message, if the first two arguments are a string or the template of `format_args!`."""
    first, second = (*(argument.value for argument in arguments), None, None)[:2]
    if not (isinstance(first, str) and first[0] == "@" and first[1:] in module.globals):
        return ""
    if (initial := global_of(module, first[1:]).initial) is None or lay_out(
        initial, data := bytearray(initial.type.size)
    ):
        return ""
    if isinstance(second, int) or (isinstance(second, Instruction) and second.opcode == "inttoptr"):
        return data.decode(errors="replace")
    text = bytearray()
    while name.endswith("panic_fmt") and data and (code := data.pop(0)):
        if code > 0x80:
            text += b"..."
            del data[: 4 * (code & 1) + 2 * (code >> 1 & 7).bit_count()]
            continue
        length = code if code < 0x80 else int.from_bytes(bytes(data.pop(0) for _ in data[:2]), "little")
        text, data = text + data[:length], data[length:]
    return text.decode(errors="replace")

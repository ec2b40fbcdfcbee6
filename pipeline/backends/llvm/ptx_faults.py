"""Take out of optimised LLVM IR the two kinds of shift for which LLVM 22 selects the wrong PTX.

Its optimiser makes both from code that has neither, so no pass before it could find them all. llvmlite can change an
instruction only as text.
"""

import re

_TO_THE_SIGN = re.compile(r"^(  %\S+ = shl(?: nuw)?) nsw(?= i32 .+, 31\b| i16 .+, 15\b)", re.MULTILINE)
"""Sign-extended, it becomes a widening product with -2**31, whose sign is wrong."""

_BY_A_VARIABLE = re.compile(r"^(  %\S+ = (?:shl|lshr)[a-z ]* i(16|32|64) .+, )(%[-\w.]+)", re.MULTILINE)
"""It loses a test that a 64-bit count is in range, since PTX clamps counts. But PTX sees only their low 32 bits."""

_REGISTERS = {"16": "h", "32": "r", "64": "l"}


def without_faulty_shifts(module: str) -> str:
    return _BY_A_VARIABLE.sub(_with_hidden_count, _TO_THE_SIGN.sub(r"\1", module))


def _with_hidden_count(shift: re.Match[str]) -> str:
    """ptxas removes the move."""
    start, bits, count = shift.groups()
    hidden, register = f"%count{shift.start()}", _REGISTERS[bits]
    move = f'asm "mov.b{bits} $0, $1;", "={register},{register}"(i{bits} {count}) nounwind memory(none) willreturn'
    return f"  {hidden} = call i{bits} {move}\n{start}{hidden}"

"""The calls that inlining leaves: LLVM's intrinsics, C's functions, and those that a kernel cannot make."""

import re
from collections.abc import Iterable
from functools import reduce

import numpy as np
from xdsl.ir import SSAValue

from ...core.dtypes import BOOL, I32
from ...core.errors import CompileError
from ...core.scalars import ROWS
from ...dialects import kir, ptr
from .instructions import to_integer
from .integers import Integers, holder
from .syntax import Instruction, demangled, unsupported
from .text import Module
from .values import Value

IGNORED = re.compile(r"@llvm\.(lifetime|assume|dbg|experimental\.noalias|donothing|sideeffect|prefetch)|@ruda\.declare")

_ROWS = {
    name: name
    for names in (
        "sqrt cbrt hypot pow fma floor ceil trunc rint fabs copysign fmod fmin fmax exp exp2 expm1 log log2 log10",
        "log1p sin cos tan asin acos atan atan2 sinh cosh tanh asinh acosh atanh erf erfc round",
    )
    for name in names.split()
}
_ROWS |= {"roundeven": "rint", "nearbyint": "rint", "fmuladd": "fma", "minimum": "min", "maximum": "max"}
_ROWS |= {"minnum": "fmin", "maxnum": "fmax", "minimumnum": "fmin", "maximumnum": "fmax", "tgamma": "gamma"}
_ALLOCATION = re.compile(r"__rust_(?:alloc|realloc|dealloc|no_alloc)|__rdl_alloc|5alloc7raw_vec|5alloc3fmt")


def refuse_impossible(module: Module, calls: Iterable[Instruction]) -> None:
    """Allocation comes first, since the code round it fails in ways that say less."""
    for op in sorted(calls, key=lambda op: not _ALLOCATION.search(str(op.callee))):
        if _ALLOCATION.search(symbol := str(op.callee)[1:]):
            problem, remedy = "a kernel cannot allocate memory", "Use an array, or pass the memory as a parameter."
        elif not isinstance(op.callee, str) or op.callee[0] == "%":
            problem = "a kernel cannot call through a `dyn` value or a function pointer that is chosen at run time"
            remedy = "Use generics, or match on an enum."
        elif symbol in module.functions:
            problem, remedy = f"a kernel cannot use recursion, and `{demangled(symbol)}` calls itself", "Write a loop."
            if "quicksort" in symbol:
                remedy = "The standard sorts need none for an array of at most 20 elements."
        else:
            continue
        raise CompileError(problem, module.frames(op.location), remedy)


def call(b: kir.Builder, op: Instruction, arguments: list[Value]) -> Value:
    symbol = op.callee[1:]
    name = re.sub(r"^(llvm|ruda\.math)\.|(\.[ifp]\d+)+$", "", symbol)
    if op.type.kind == "float" and (row := _ROWS.get(name) or _ROWS.get(name.removesuffix("f"))):
        count = 1 if row == "round" else ROWS[row].arity
        if [operand.type for operand in op.operands] != [op.type] * count:
            raise _misdeclared(name)
        return _round(b, *arguments) if row == "round" else b.scalar(row, *arguments)
    if name in ("memcmp", "bcmp"):
        if not op.has_form("ppii") or {op.operands[2].type.bits, op.type.bits} != {32}:
            raise _misdeclared(name)
        return ptr.value(b, ptr.OrderOp, arguments, result=kir.value_type(I32))
    if not symbol.startswith("llvm."):
        problem = f"a kernel cannot call `{demangled(symbol)}`, whose code is in none of its crates"
        remedy = "Of the standard library, only generic and #[inline] functions come with their code."
        raise CompileError(problem, remedy=remedy)
    if name.startswith("mem"):
        count = Integers(b, op.operands[2].type.bits).resized(arguments[2], 32, False)
        if name.startswith("memset"):
            return ptr.effect(b, ptr.FillOp, [*arguments[:2], count], op.alignment)
        overlap = "overlapping" if name == "memmove" else "apart"
        return ptr.effect(b, ptr.CopyOp, [*arguments[:2], count], op.alignment, overlap)
    return _intrinsic(Integers(b, op.operands[0].type.bits if arguments else 0), name, op, arguments)


def _misdeclared(name: str) -> CompileError:
    return CompileError(f"`{name}` is declared with types that C's does not have", remedy="Correct the declaration.")


def _intrinsic(n: Integers, name: str, op: Instruction, arguments: list[Value]) -> Value:
    match name.split("."):
        case ["expect", *_] | ["launder" | "strip", "invariant", "group"]:
            return arguments[0]
        case ["is", "constant"]:
            return n.b.const(False, BOOL)
        case ["smin" | "smax" | "umin" | "umax"]:
            return n.extreme(name, *arguments)
        case ["scmp" | "ucmp"]:
            return n.three_way(name[0], arguments[0], arguments[1], op.type.bits)
        case ["abs"]:
            return n.absolute(arguments[0])
        case ["ctpop" | "ctlz" | "cttz"]:
            return n.count(name, arguments[0])
        case ["bswap" | "bitreverse"]:
            return n.reversed(arguments[0], 8 if name == "bswap" else 1)
        case ["fshl" | "fshr"]:
            return n.funnel(name, *arguments)
        case [kind, "with", "overflow"]:
            return n.overflowing(kind, *arguments)
        case ["uadd" | "usub" | "sadd" | "ssub" as kind, "sat"]:
            return n.saturating(kind, *arguments)
        case ["fptosi" | "fptoui" as kind, "sat"]:
            return to_integer(n.b, arguments[0], op.type.bits, kind == "fptosi")
        case ["is", "fpclass"]:
            return _classify(n.b, arguments[0], op.operands[1].value)
        case ["powi"]:
            return n.b.scalar("pow", arguments[0], n.b.cast(arguments[1], kir.dtype_of(arguments[0])))
    raise unsupported(f"LLVM's intrinsic `{name}`")


def _round(b: kir.Builder, x: SSAValue) -> SSAValue:
    """Halves go away from zero."""
    whole = b.scalar("trunc", x)
    goes_on = b.scalar("le", 0.5, b.scalar("fabs", b.scalar("sub", x, whole)))
    return b.scalar("select", goes_on, b.scalar("add", whole, b.scalar("copysign", 1.0, x)), whole)


def _classify(b: kir.Builder, x: SSAValue, classes: int) -> SSAValue:
    """Each class is a range of bit patterns: two of NaN, and from there on -inf to +inf."""
    dtype = kir.dtype_of(x)
    normal, sign = 1 << int(np.finfo(dtype.scalar_type).nmant), 1 << dtype.bits - 1
    infinity, bits = sign - normal, b.scalar("bitcast", x, to=holder(dtype.bits).unsigned)
    sizes = [(0, 1), (1, normal), (normal, infinity), (infinity, infinity + 1)]
    nans = [(infinity + 1, infinity + normal // 2), (infinity + normal // 2, sign)]
    spans = [*nans, *((low + sign, high + sign) for low, high in reversed(sizes)), *sizes]
    tests = [
        b.scalar("lt", b.scalar("sub", b.scalar("and", bits, sign - 1) if place < 2 else bits, low), high - low)
        for place, (low, high) in enumerate(spans)
        if classes >> place & 1
    ]
    return reduce(lambda some, test: b.scalar("or", some, test), tests, b.const(False, BOOL))

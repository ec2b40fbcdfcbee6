"""The CPU: legal Kernel IR to LLVM IR, and that to an object file that needs no outside symbol.

The entry point is `void (const char *parameters, i64 first, i64 end, char *scratch)`, and runs the blocks [first, end).
"""

from collections.abc import Callable
from functools import cache
from typing import cast

import llvmlite.binding as llvm
from xdsl.ir import Operation, SSAValue

from ...core.artifact import Code
from ...core.dtypes import ALL, F16, F32, I32
from ...core.errors import ConfigError
from ...core.limits import CPU_SHARED_BYTES, CPU_TILE_BYTES
from ...core.targets import MASKED, Spelling, Target
from ...dialects import cpu, kir
from ..base import Backend, unspelled
from ..symbols import entry_name
from . import cpu_permutes as permutes
from .cpu_models import machine, model
from .function import Value, Values, type_name, widen
from .printer import ATOMICS, Printer, type_of
from .spellings import SPELLINGS, Steps

CACHE_LINE = 64

STACK_BYTES = 16 << 10
"""Arrays go on the stack, where LLVM can keep them in registers and tell them apart, until they fill this much."""

PREFETCH_BYTES = 1024
"""How far ahead a stream of vectors asks for memory. The processor's own prefetcher stops at the end of each page."""


_HALVES: dict[Spelling, Steps] = {
    ("cast", F16, F32): ("bitcast {t} {0} to {as:half}", "fpext {as:half} {_} to {r}"),
    ("cast", F32, F16): ("fptrunc {t} {0} to {as:half}", "bitcast {as:half} {_} to {r}"),
}

# The code is in vectors already, so most of LLVM's own pipeline would only spend time.
_PIPELINE = (
    *("sroa", "instruction_combine", "simplify_cfg", "loop_rotate", "loop_unroll"),
    *("sroa", "instruction_combine", "simplify_cfg"),
)


class _CpuPrinter(Printer):
    spellings = {**SPELLINGS, **_HALVES}  # noqa: RUF012

    def __init__(self, kernel: kir.KernelOp, target: Target) -> None:
        super().__init__(kernel, target)
        self.name, self.stack_bytes, self.scratch_bytes = entry_name(kernel), 0, _in_lines(kir.arena_bytes(kernel))
        self.block_number = Value("i64", "%first")
        self.features = model(target.arch).features
        self.allocas: list[str] = []
        uses = (use for argument in kernel.body.args for use in argument.uses)
        self.prefetched = {use.operation.operands[0] for use in uses if isinstance(use.operation, cpu.PrefetchOp)}

    def module(self) -> str:
        parameters = kir.parameters(self.kernel)
        for argument, binding in zip(self.kernel.body.args, parameters.bindings, strict=True):
            self.values[argument] = self.parameter("ptr", binding.offset)
        for op, scalar in zip(kir.host_ops(self.kernel), parameters.scalars, strict=True):
            self.values[op.result] = self.parameter(type_of(op.result), scalar.offset)

        def one_block(carried: Values, stay_if: Callable[[Value], None]) -> Values:
            (self.block_number,) = carried
            stay_if(self.let("i1", f"icmp slt {self.block_number}, %end"))
            self.body(self.kernel.body)
            return [self.let("i64", f"add nsw {self.block_number}, 1")]

        self.loop([self.block_number], one_block)
        self.do("ret void")
        arguments = f"ptr %parameters, i64 %first, i64 %end, ptr noalias align {CACHE_LINE} %scratch"
        return "\n".join(
            [
                f'target datalayout = "{machine(self.target.arch).target_data}"',
                f'target triple = "{llvm.get_process_triple()}"',
                *(*self.globals, ""),
                f'define void @{self.name}({arguments}) nounwind "no-builtins" "no-stack-arg-probe" {{',
                *(self.lines[0], *self.allocas, *self.lines[1:], "}", ""),
            ]
        )

    def parameter(self, type_: str, offset: int) -> Value:
        pointer = self.let("ptr", f"getelementptr i8, ptr %parameters, i64 {offset}")
        return self.let(type_, f"load {type_}, {pointer}, align 1")

    def index(self, op: kir.IndexOp) -> Value:
        if (op.level, op.axis) != ("block", 0):
            raise unspelled(op, self.target)
        return self.convert("trunc", self.block_number, type_of(op.result))

    def alloc(self, op: kir.AllocOp) -> Value:
        memory = kir.memory_of(op.result)
        if memory.space == "constant":
            return self.table(op)
        if op.offset is not None:
            return self.let("ptr", f"getelementptr i8, ptr %scratch, i64 {op.offset.data}")
        size = _in_lines(memory.size * memory.dtype.size)
        if memory.space == "local" and self.stack_bytes + size <= STACK_BYTES:
            self.stack_bytes += size
            return self.alloca(size)
        self.scratch_bytes += size
        return self.let("ptr", f"getelementptr i8, ptr %scratch, i64 {self.scratch_bytes - size}")

    def scalar(self, op: kir.ScalarOp, operands: Values) -> Value:
        """No vector unit divides integers, but a double holds the quotient of two short ones closely enough."""
        dtype, lanes = kir.dtype_of(op.result), kir.lanes_of(op.result)
        if op.row.name not in ("quot", "rem") or not lanes or dtype.bits > 32 or _is_constant(op.operands[1]):
            return super().scalar(op, operands)
        sign, doubles, (dividend, divisor) = "s" if dtype.is_signed else "u", widen("double", lanes), operands
        over, under = (self.convert(f"{sign}itofp", operand, doubles) for operand in operands)
        quotient = self.convert(f"fpto{sign}i", self.let(doubles, f"fdiv {over}, {under.name}"), dividend.type)
        if op.row.name == "quot":
            return quotient
        return self.let(
            dividend.type, f"sub {dividend}, {self.let(dividend.type, f'mul {quotient}, {divisor.name}').name}"
        )

    def address(self, op: kir.AccessOp, offset: Value, lanes: int | None = None) -> Value:
        if _adds_constant(op):
            # LLVM cannot know that a 32-bit sum does not wrap, so it would not fold the constant into the instruction.
            start, more = (self.values[value] for value in cast(Operation, op.indices[0].owner).operands)
            return self.let("ptr", f"getelementptr {type_name(op.memory.dtype)}, {super().address(op, start)}, {more}")
        pointer, width = super().address(op, offset, lanes), kir.lanes_of((*op.results, *op.values)[0])
        if (
            width
            and not lanes
            and op.memory.space == "global"
            and op.base not in self.prefetched
            and _loop_depth(op) <= 1
        ):
            for ahead in range(PREFETCH_BYTES, PREFETCH_BYTES + width * op.memory.dtype.size, CACHE_LINE):
                line = self.let("ptr", f"getelementptr i8, {pointer}, i64 {ahead}")
                self.do(f"call void @llvm.prefetch({line}, i32 0, i32 3, i32 1)")
        return pointer

    def other(self, op: Operation) -> Values:
        if not isinstance(op, cpu.PrefetchOp):
            return super().other(op)
        (base, offset), element = self.operands(op), type_name(kir.memory_of(op.operands[0]).dtype)
        line = self.let("ptr", f"getelementptr {element}, {base}, {offset}")
        # Into the second cache: the first is full of what is being multiplied.
        self.do(f"call void @llvm.prefetch({line}, i32 0, i32 2, i32 1)")
        return []

    def _print(self, op: Operation) -> Values:
        if isinstance(op, kir.PackOp) and len(op.operands) > 1 and all(map(_is_constant, op.operands)):
            return [Value(type_of(op.result), f"<{', '.join(map(str, self.operands(op)))}>")]
        if isinstance(op, kir.ExtractOp) and kir.lanes_of(op.result):
            return [self.permute(op)]
        return super()._print(op)

    def permute(self, op: kir.ExtractOp) -> Value:
        (vector, numbers), dtype = self.operands(op), kir.dtype_of(op.result)
        if kir.dtype_of(op.operands[1]) is I32 and not numbers.name.startswith("%"):
            return permutes.shuffle(self, vector, numbers)
        if "avx512f" in self.features and permutes.fits_registers(vector, numbers, dtype):
            return permutes.permute_in_registers(self, vector, numbers, dtype)
        return permutes.permute_in_memory(self, vector, numbers, dtype, self.alloca(8 * permutes.length(vector)))

    def masked(self, op: kir.AccessOp, operands: Values, mask: Value) -> Values:
        (offsets,), dtype = op.indices, op.memory.dtype
        gathers = not operands and kir.lanes_of(offsets) and "avx2" in self.features
        if not (gathers and dtype.bits < 32 <= kir.dtype_of(offsets).bits):
            return super().masked(op, operands, mask)
        return [permutes.gather_in_words(self, self.values[op.base], self.values[offsets], mask, dtype)]

    def alloca(self, size: int) -> Value:
        name = self.fresh("%local")
        self.allocas.append(f"  {name} = alloca [{size} x i8], align {CACHE_LINE}")
        return Value("ptr", name)


def _adds_constant(op: kir.AccessOp) -> bool:
    """Whether its offset is a scalar plus a constant, both so small that the sum is exact."""
    total = kir.defined_by(op.indices[0], "add")
    if (
        total is None
        or op.memory.space == "global"
        or kir.lanes_of(total.result)
        or kir.dtype_of(total.result) is not I32
    ):
        return False
    return 0 < (kir.constant_of(total.operands[1]) or 0) < op.memory.size


def _in_lines(size: int) -> int:
    return size + -size % CACHE_LINE


def _loop_depth(op: Operation) -> int:
    depth = 0
    while parent := op.parent_op():
        op, depth = parent, depth + isinstance(parent, kir.WhileOp)
    return depth


def _is_constant(value: SSAValue) -> bool:
    return kir.constant_of(value) is not None


@cache
def _target(arch: str | None, version: str | None) -> Target:
    if version is not None:
        raise ConfigError("the cpu target has no PTX version", remedy="Leave ptx_version out.")
    core = model(arch)
    masked = [(MASKED, dtype, dtype) for dtype in ALL if core.masks(dtype.size)]
    native = frozenset((*SPELLINGS, *ATOMICS, *masked, *(_HALVES if core.converts_halves else ())))
    return Target(
        "cpu",
        core.name,
        vector_bytes=core.vector_bytes,
        max_shared_bytes=CPU_SHARED_BYTES,
        max_arena_bytes=CPU_TILE_BYTES,
        threads_are_lanes=True,
        native=native,
    )


def _emit(kernel: kir.KernelOp, target: Target) -> Code:
    printer, compiler = _CpuPrinter(kernel, target), machine(target.arch)
    text = printer.module()
    with llvm.create_context() as context, llvm.parse_assembly(text, context) as module:
        module.verify()
        passes = llvm.create_new_module_pass_manager()
        for name in _PIPELINE:
            getattr(passes, f"add_{name}_pass")()
        passes.run(module, llvm.create_pass_builder(compiler, llvm.create_pipeline_tuning_options(speed_level=2)))
        binary = compiler.emit_object(module)
    return Code(printer.name, text, binary, printer.scratch_bytes, {"llvm": text})


BACKEND = Backend(_target, _emit, suffix="ll")

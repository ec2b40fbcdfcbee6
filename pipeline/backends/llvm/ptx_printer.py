"""Prints a legal kernel as LLVM IR for NVPTX. Only a load or a store is a vector: wide ones compile very slowly."""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache

from xdsl.dialects.builtin import LocationAttr
from xdsl.ir import Block, Operation, SSAValue

from ...core.artifact import MAP_ALIGNMENT, MAP_BYTES
from ...core.dtypes import DType, Number
from ...core.errors import Frame
from ...core.targets import Spelling, Target
from ...dialects import kir
from ...dialects.locations import frames_of
from ..lanes import Piece
from ..nvidia import tiles
from ..nvidia.instructions import Instruction, register
from ..nvidia.kernels import is_scheduled
from ..nvidia.printer import NvidiaPrinter
from ..plans import ARRAY_ALIGNMENT, length_of
from .function import Function, Value, Values, constant, quoted, type_name, zero
from .lines import Lines
from .spellings import SPELLINGS, spell

TRIPLE = "nvptx64-nvidia-cuda"
_GLOBAL, _SHARED = "addrspace(1)", "addrspace(3)"


class PtxPrinter(NvidiaPrinter[Value]):
    def __init__(self, kernel: kir.KernelOp, target: Target) -> None:
        super().__init__(kernel, target)
        self.code, self.globals, self.structs = Function(), list[str](), dict[str, str]()
        start = (frames_of(kernel) or [Frame("<kernel>", 0)])[-1]
        self.source_lines = Lines(self.name, start)
        self.location: LocationAttr | None = None
        self.exits: dict[Operation, Callable[[Value], None]] = {}

    def module(self, data_layout: str) -> str:
        parameters, launch = self._parameters(), self.kernel.launch
        if self.plan.alignment:
            self.globals.append(f"@dynamic = external {_SHARED} global [0 x i8], align {self.plan.alignment}")
        self.body(self.kernel.body)
        self.code.do("ret void")
        attributes = f'convergent nounwind "nvvm.maxntid"="{launch.threads}"' + ' "nvvm.minctasm"="1"' * launch.alone
        if launch.paired:
            attributes += ' "nvvm.cluster_dim"="2,1,1"'
        if launch.fast_math:
            attributes += ' "denormal-fp-math-f32"="preserve-sign,preserve-sign"'
        heading = f"define ptx_kernel void @{self.name}({', '.join(parameters)}) {attributes}"
        return "\n".join(
            [
                *(f'target datalayout = "{data_layout}"', f'target triple = "{TRIPLE}"', *self.globals, ""),
                *(f"{heading} !dbg {self.source_lines.function} {{", *self.code.lines, "}", ""),
                *(*self.source_lines.definitions(), ""),
            ]
        )

    def _parameters(self) -> list[str]:
        parameters = []
        for argument in self.kernel.body.args:
            self.values[argument] = [pointer := Value(f"ptr {_GLOBAL}", self.code.fresh("%p"))]
            # On a written tensor, `noalias` would let LLVM move accesses across barriers.
            promises = "noalias readonly " if argument in self.plan.read_only else ""
            parameters.append(f"{pointer.type} {promises}{pointer.name}")
        for op in kir.host_ops(self.kernel):
            self.values[op.result] = [scalar := Value(type_name(kir.dtype_of(op.result)), self.code.fresh("%p"))]
            parameters.append(str(scalar))
        for entry in kir.map_ops(self.kernel):
            name = self.code.fresh("%p")
            parameters.append(f'ptr byval([{MAP_BYTES} x i8]) align {MAP_ALIGNMENT} "nvvm.grid_constant" {name}')
            self.values[entry.result] = [self.code.convert("ptrtoint", Value("ptr", name), "i64")]
        return parameters

    # The walk

    def locate(self, op: Operation) -> None:
        if op.location is not self.location and (frames := frames_of(op)):
            self.location, self.code.suffix = op.location, f", !dbg {self.source_lines.at(frames[-1])}"

    def is_unprinted(self, op: Operation) -> bool:
        """LLVM spends milliseconds on the hundred or so registers of each wgmma's statement, so several share one."""
        return super().is_unprinted(op) or tiles.is_continued(op)

    def _flat_body(self, block: Block) -> Values:
        return [variable for variables in self.body(block) for variable in variables]

    def _regroup(self, values: Sequence[SSAValue], variables: Values) -> Sequence[Values]:
        left = iter(variables)
        return [self.released(value, [next(left) for _ in range(self.holder(value)[1])]) for value in values]

    def results(self, op: Operation) -> Sequence[Values]:
        match op:
            case kir.IfOp():
                (condition,) = self.values[op.condition]
                joined = self.code.branch(
                    condition, lambda: self._flat_body(op.then), lambda: self._flat_body(op.otherwise)
                )
                return self._regroup(op.results, joined)
            case kir.WhileOp():

                def step(carried: Values, stay_if: Callable[[Value], None]) -> Values:
                    self.values.update(zip(op.carried, self._regroup(op.carried, carried), strict=True))
                    self.exits[op.exit] = stay_if
                    return self._flat_body(op.body)

                hints = f", !llvm.loop {self.source_lines.rolled_loop()}" if is_scheduled(op) else ""
                self.code.loop([variable for first in op.operands for variable in self.held(first)], step, hints)
                return self.operands(op.exit)[1:]
            case kir.ConditionOp():
                self.exits[op](self.values[op.operands[0]][0])
                return []
            case kir.AllocOp():
                return [[self._alloc(op)]]
        return super().results(op)

    def guarded(self, mask: Value, action: Callable[[], Values], otherwise: Values) -> Values:
        return self.code.branch(mask, action, lambda: otherwise)

    # Scalars

    def literal(self, number: Number, dtype: DType) -> Value:
        return constant(number, dtype)

    def zero(self, dtype: DType) -> Value:
        return zero(type_name(dtype))

    def known(self, lane: Value) -> int | None:
        return int(lane.name) if lane.name.isdigit() else None

    def compute(self, spelling: Spelling, *operands: Value) -> Value:
        return spell(self.code, SPELLINGS[spelling], operands, type_name(spelling[2]), None)

    def cut(self, whole: Value, shift: int, dtype: DType) -> Value:
        shifted = self.code.let(whole.type, f"lshr {whole}, {shift}") if shift else whole
        return self.code.convert("trunc", shifted, type_name(dtype))

    def join(self, low: Value, high: Value, to: DType) -> Value:
        return self.code.convert("bitcast", self.code.pack([low, high]), type_name(to))

    def index(self, op: kir.IndexOp) -> Value:
        assert self.kernel.launch.block and op.level != "position"
        name, end = ("tid", self.kernel.launch.block[op.axis]) if op.level == "thread" else ("ctaid", (1 << 31) - 1)
        read = f"call range(i32 0, {end}) i32 @llvm.nvvm.read.ptx.sreg.{name}.{'xyz'[op.axis]}()"
        return self.code.convert("zext", self.code.let("i32", read), type_name(kir.dtype_of(op.result)))

    def barrier(self) -> None:
        self.code.do("call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)")

    def call(self, op: kir.CallOp, arguments: Values) -> Values:
        result, symbol = type_name(kir.dtype_of(op.results[0])) if op.results else "void", op.callee.symbol
        declaration = f"declare {result} @{symbol}({', '.join(value.type for value in arguments)}) convergent nounwind"
        self.globals += [declaration] * (declaration not in self.globals)
        if op.results:
            return [self.code.call(result, symbol, *arguments)]
        self.code.do(f"call void @{symbol}({', '.join(map(str, arguments))})")
        return []

    def assemble(self, row: Instruction, operands: Values) -> Values:
        code, (callee, carriers, returned), tied = self.code, _callee(row), len(row.results) * row.tied
        pairs = zip((*operands[tied:], *operands[:tied]), carriers, strict=True)
        arguments = ", ".join([str(code.convert("zext", operand, carrier)) for operand, carrier in pairs])
        call = f"{callee}({arguments}) nounwind {'memory(none) willreturn' if row.pure else 'convergent'}"
        if not returned:
            code.do(f"call void {call}")
            return []
        whole = returned[0] if len(returned) == 1 else self._struct(returned)
        made = [found := code.let(whole, f"call {whole} {call}")]
        if len(returned) > 1:
            made = [code.let(type_, f"extractvalue {found}, {place}") for place, type_ in enumerate(returned)]
        return [code.convert("trunc", value, type_name(dtype)) for value, dtype in zip(made, row.results, strict=True)]

    def _struct(self, fields: Sequence[str]) -> str:
        """By name, since spelling it out for each of its fields would make the text quadratic."""
        if (listed := ", ".join(fields)) not in self.structs:
            self.structs[listed] = name = self.code.fresh("%struct")
            self.globals.append(f"{name} = type {{{listed}}}")
        return self.structs[listed]

    # Memory

    def arena(self) -> Value:
        return self.code.convert("ptrtoint", Value(f"ptr {_SHARED}", "@dynamic"), "i32")

    def _alloc(self, op: kir.AllocOp) -> Value:
        memory, shared = kir.memory_of(op.result), f"ptr {_SHARED}"
        array, aligned = f"[{length_of(memory)} x {type_name(memory.dtype)}]", f"align {ARRAY_ALIGNMENT}"
        if op.contents is not None:
            name, data = self.code.fresh("@table"), op.contents.data
            self.globals.append(f"{name} = private {_GLOBAL} constant [{len(data)} x i8] c{quoted(data)}, {aligned}")
            return Value(f"ptr {_GLOBAL}", name)
        if memory.space == "local":
            # LLVM keeps an array in registers only if it is declared in the entry block.
            name = self.code.fresh("%local")
            self.code.lines.insert(1, f"  {name} = alloca {array}, {aligned}")
            return Value("ptr", name)
        if op.result in self.plan.offsets:
            return self.code.let(shared, f"getelementptr i8, {shared} @dynamic, i32 {self.plan.offsets[op.result]}")
        name = self.code.fresh("@shared")
        # Otherwise LLVM takes an array that is never written for undefined, and a check on such a value for anything.
        self.globals.append(f"{name} = internal {_SHARED} externally_initialized global {array} undef, {aligned}")
        return Value(shared, name)

    def _pointer(self, op: kir.AccessOp, piece: Piece) -> Value:
        (pointer,), element = self.values[op.base], type_name(op.memory.dtype)
        for step in (self.values[op.indices[0]][piece.run], *[f"i32 {piece.skip}"] * (piece.skip > 0)):
            pointer = self.code.let(pointer.type, f"getelementptr {element}, {pointer}, {step}")
        return pointer

    def lend(self, op: kir.LendOp) -> Value:
        (array,), (offset,) = self.operands(op)
        pointer = self.code.let(array.type, f"getelementptr {type_name(op.memory.dtype)}, {array}, {offset}")
        return self.code.convert("addrspacecast", pointer, "ptr")

    def address(self, op: kir.AccessOp, piece: Piece, to: DType) -> Value:
        return self.code.convert("ptrtoint", self._pointer(op, piece), type_name(to))

    def plain(self, op: kir.AccessOp, piece: Piece, dtype: DType, count: int, values: Values) -> Values:
        where = f"{self._pointer(op, piece)}, align {count * dtype.size}"
        if values:
            self.code.do(f"store {self.code.pack(values) if count > 1 else values[0]}, {where}")
            return []
        loaded = self.code.let(type_ := type_name(dtype, count if count > 1 else None), f"load {type_}, {where}")
        return [self.code.lane(loaded, lane) for lane in range(count)]


@lru_cache(maxsize=1024)
def _callee(row: Instruction) -> tuple[str, list[str], list[str]]:
    """Its text, and the types that it takes and gives. Tied operands come last, so the template's numbers hold."""
    inputs, outputs = ([register(dtype) for dtype in side] for side in (row.operands, row.results))
    constraints = [*(f"={letter}" for letter, _ in outputs), *(letter for letter, _ in inputs)]
    constraints += [*map(str, range(len(outputs) * row.tied)), *["~{memory}"] * row.memory]
    text = re.sub(r"%(\d+)", r"$\1", row.template).replace("\n", r"\0A\09")
    taken, given = ([type_name(carrier) for _, carrier in side] for side in (inputs + outputs * row.tied, outputs))
    return f'{"asm" if row.pure else "asm sideeffect"} "{text}", "{",".join(constraints)}"', taken, given

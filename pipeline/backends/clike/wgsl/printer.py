"""Prints a legal kernel as a compute shader. Its parameters are binding 0 of group 0, and its buffers follow."""

import math
import textwrap
from collections.abc import Iterator, Sequence
from functools import reduce

import numpy as np
from xdsl.ir import Operation, SSAValue

from ....core.dtypes import BOOL, F32, F64, I32, U32, DType, Number
from ....core.errors import UnsupportedError
from ....core.scalars import ROWS
from ....core.targets import Spelling, Target
from ....dialects import kir
from ....dialects.locations import frames_of
from ...fences import ordering_global_memory
from ...lanes import Piece
from ...symbols import entry_name
from ..expressions import Expression, call, infix
from ..printer import Lanes, Printer
from .arrays import Array, array_of
from .profiles import profile_of
from .syntax import PRECISE_EXP, WGSL_OPERATORS, Wgsl
from .uniformity import doubted_branches, is_changed

_BUILTINS = {
    "thread": "@builtin(local_invocation_index) thread: u32",
    "block": "@builtin(workgroup_id) block: vec3<u32>",
    "member": "@builtin(subgroup_invocation_id) member: u32",
}


class WgslPrinter(Printer):
    syntax, operators, counts_lines = Wgsl(), WGSL_OPERATORS, False

    def __init__(self, kernel: kir.KernelOp, target: Target) -> None:
        super().__init__(kernel, target)
        self.name, self.profile = entry_name(kernel), profile_of(target.arch)
        self.globals: dict[str, None] = {}
        self.arrays: dict[SSAValue, Array] = {}
        self.builtins: set[str] = set()
        self.features: set[str] = set()
        """Those that the device must be opened with."""
        self._fenced = ordering_global_memory(kernel)
        self._doubted = doubted_branches(kernel) if self.profile.is_web else set()

    def source(self) -> str:
        members = [*self._bindings(), *self._scalars()] or ["unused: u32"]
        self.body(self.kernel.body)
        self.dtypes.update(array.dtype for array in self.arrays.values())
        self.features |= {f"shader-{'f64' if d is F64 else 'int64'}" for d in self.dtypes if d.bits == 64}
        directives = []
        if "member" in self.builtins:
            self.features.add("subgroups")
            # Ruda has proved that whole warps reach them. wgpu needs no directive, and knows none.
            directives = ["enable subgroups;", "diagnostic(off, subgroup_uniformity);"] * self.profile.is_web
        inputs = ", ".join(text for name, text in _BUILTINS.items() if name in self.builtins)
        # An automatic layout would leave out a binding that is not used.
        uses = " ".join(f"_ = &{name};" for name in ("parameters", *map(self.memories.get, self.kernel.body.args)))
        return "\n".join(
            [
                *directives,
                *("struct Parameters {", *(f"  {member}," for member in members), "}"),
                "@group(0) @binding(0) var<uniform> parameters: Parameters;",
                *self.globals,
                f"\n@compute @workgroup_size({self.kernel.launch.threads})\nfn {self.name}({inputs}) {{\n  {uses}",
                *self.lines,
                "}\n",
            ]
        )

    def _bindings(self) -> Iterator[str]:
        if (count := len(self.kernel.arguments)) > self.profile.buffers:
            listed = ", ".join(self.kernel.arguments)
            most = f"{self.target.base_arch} has {self.profile.buffers}"
            problem = f"the kernel binds {count} buffers ({listed}), and {most}"
            raise UnsupportedError(problem, frames_of(self.kernel), "Stack some of the tensors into one.")
        for number, (given, argument) in enumerate(self.kernel.arguments.items(), start=1):
            name, array = self._declared(argument, given)
            # wgpu refuses a buffer that is bound both ways, as two views of one tensor would be.
            access = "read" if self.profile.is_web and not is_changed(argument) else "read_write"
            self.globals[f"@group(0) @binding({number}) var<storage, {access}> {name}: {array.type()};"] = None
            yield f"@size(8) {name}_start: i32"

    def _scalars(self) -> Iterator[str]:
        for op in kir.host_ops(self.kernel):
            name = self.fresh("host" if op.expr.operands else "_".join([op.expr.op, *map(str, op.expr.args)]))
            self.values[op.result] = [scalar := Expression(name, kir.dtype_of(op.result))]
            self.write(f"let {name} = parameters.{name};")
            self.dtypes.add(scalar.dtype)
            yield f"{name}: {scalar.dtype}"

    def _declared(self, value: SSAValue, hint: str) -> tuple[str, Array]:
        self.memories[value], self.arrays[value] = self.fresh(hint), array_of(value, self.profile.components)
        return self.memories[value], self.arrays[value]

    def _builtin(self, name: str, field: str = "") -> Expression:
        self.builtins.add(name)
        return Expression(name + field, U32)

    # Scalars

    def literal(self, number: Number, dtype: DType) -> Expression:
        if (made := super().literal(number, dtype)).text.startswith("from_bits"):
            heading = f"fn from_bits_{dtype}(bits: {dtype.unsigned}) -> {dtype}"
            self.globals[f"{heading} {{ return bitcast<{dtype}>(bits); }}"] = None
        return made

    def compute(self, spelling: Spelling, *operands: Expression) -> Expression:
        name, _, to = spelling
        # WGSL works out an expression of literals as it compiles, where an overflow or a zero divisor is an error.
        if len(numbers := [one.number for one in operands if one.number is not None]) == len(operands):
            number = ROWS[name].fold(numbers, [one.dtype for one in operands], to)
            if name != "bitcast" or not math.isnan(number):
                return self.literal(number, to)
            operands = tuple(self.let(operands, mutable=True))
        elif name in ("add", "quot", "rem") and to.is_integer and operands[1].number == 0:
            return operands[0]
        if name == "exp":
            self.globals[PRECISE_EXP] = None
        return super().compute(spelling, *(self.named(operands) if name == "rem" else operands))

    def is_simple(self, lane: Expression) -> bool:
        return lane.is_simple or lane.text.replace(".", "").isalnum()

    def _word(self, name: str, left: Expression, right: Expression | int) -> Expression:
        other = right if isinstance(right, Expression) else self.literal(right, U32)
        return self.compute((name, U32, ROWS[name].result or U32), left, other)

    def index(self, op: kir.IndexOp) -> Expression:
        block = self.kernel.launch.block
        assert block and op.level != "position"
        if op.level == "block":
            return self.syntax.convert(self._builtin("block", f".{'xyz'[op.axis]}"), kir.dtype_of(op.result))
        # A workgroup has one axis, so that its subgroups are runs of threads.
        index = self._builtin("thread")
        if (step := math.prod(block[: op.axis])) > 1:
            index = self._word("quot", index, step)
        if math.prod(block[op.axis + 1 :]) > 1:
            index = self._word("rem", index, block[op.axis])
        return self.syntax.convert(index, kir.dtype_of(op.result))

    # Control

    def condition(self, op: kir.IfOp | kir.ConditionOp) -> Expression:
        condition = super().condition(op)
        if op not in self._doubted:
            return condition
        self.globals["var<workgroup> verdict: u32;"] = None
        self.write(f"if ({self._builtin('thread')} == 0u) {{ verdict = u32({condition}); }}")
        return infix(Expression("workgroupUniformLoad(&verdict)", U32), "!=", self.zero(U32), BOOL)

    def results(self, op: Operation) -> Sequence[Lanes]:
        match op:
            case kir.StartOp():
                return [[Expression(f"parameters.{self.memories[op.operands[0]]}_start", I32)]]
            case kir.BarrierOp():
                self.write(*["storageBarrier();"] * (op in self._fenced), "workgroupBarrier();")
                return []
            case kir.WarpOp():
                values, *sources = map(self.named, self.operands(op))
                lanes = self.named([self._source(op.kind, one) for source in sources for one in source])
                made = [
                    self._warp(op, value, lanes[n % len(lanes)] if lanes else None) for n, value in enumerate(values)
                ]
                return [self.let(made)]
        return super().results(op)

    # Warps, each of which is an aligned run of a subgroup's members

    def _source(self, kind: str, lane: Expression) -> Expression:
        member, lane, last = self._builtin("member"), self.syntax.convert(lane, U32), self.target.warp_size - 1
        if kind == "shuffle":
            return self._word("or", self._word("and", member, U32.wrap(~last)), self._word("and", lane, last))
        other = self._word({"shuffle_xor": "xor", "shuffle_up": "sub", "shuffle_down": "add"}[kind], member, lane)
        is_near = self._word("le", self._word("xor", other, member), last)
        return other if kind == "shuffle_xor" else self.syntax.select(is_near, other, member)

    def _warp(self, op: kir.WarpOp, value: Expression, source: Expression | None) -> Expression:
        if source is not None:
            return call("subgroupShuffle", value.dtype, value, source)
        member, size = self._builtin("member"), self.target.warp_size
        votes = Expression(f"subgroupBallot({value})[{self._word('shr', member, 5)}]", U32)
        everyone = (1 << size) - 1
        votes = self._word("and", self._word("shr", votes, self._word("and", member, 32 - size)), everyone)
        if op.kind == "ballot":
            return self.syntax.convert(votes, kir.dtype_of(op.result))
        return self._word("ne", votes, 0) if op.kind == "any" else self._word("eq", votes, everyone)

    # Memory

    def alloc(self, op: kir.AllocOp) -> str:
        memory = kir.memory_of(op.result)
        name, array = self._declared(op.result, op.label.data if op.label else memory.space)
        declared = f"{name}: {array.type(memory.size)}"
        if memory.space == "shared":
            self.globals[f"var<workgroup> {declared};"] = None
        elif op.contents is None:
            self.write(f"var {declared};")
        else:
            if (size := len(op.contents.data)) > self.target.max_local_bytes - 4:
                problem = f"a table of {size:,} bytes is too large for a shader on {self.target.base_arch}"
                raise UnsupportedError(problem, frames_of(op), "Pass it as an argument.")
            # As bits, since WGSL has no literal for a NaN.
            self.arrays[op.result] = array = Array(memory.dtype.unsigned)
            words = (
                self.literal(word, array.dtype).text
                for word in np.frombuffer(op.contents.data, array.dtype.scalar_type).tolist()
            )
            listed = textwrap.fill(", ".join(words), 120, initial_indent="  ", subsequent_indent="  ")
            self.globals[f"var<private> {name} = {array.type(memory.size)}(\n{listed}\n);"] = None
        return name

    def _addends(self, index: SSAValue, run: int, depth: int = 3) -> list[Expression]:
        if depth and (total := kir.defined_by(index, "add")):
            return [addend for part in total.operands for addend in self._addends(part, run, depth - 1)]
        return [self.values[index][run]]

    def _item(self, op: kir.AccessOp, piece: Piece, skip: int, whole: bool = False) -> str:
        """The element so many into a piece, or with `whole` the vector that it starts."""
        name, width = self.memories[op.base], self.arrays[op.base].width
        addends = self._addends(op.indices[0], piece.run)
        fixed = I32.wrap(sum(int(one.number or 0) for one in addends) + piece.skip + skip)
        if not (moving := [one for one in addends if one.number is None]):
            # A masked access may lie outside, and so be an error as the shader compiles.
            fixed = fixed if 0 <= fixed < (op.memory.shape[0] or I32.max) else 0
            return f"{name}[{fixed // width}]" + f"[{fixed % width}]" * (width > 1 and not whole)

        def plus(index: Expression, number: int) -> Expression:
            return infix(index, "+", self.literal(number, I32)) if number else index

        index = reduce(lambda total, addend: infix(total, "+", addend), moving)
        if width == 1:
            return f"{name}[{plus(index, fixed)}]"
        # The constant stays outside the shift, where a driver can make it part of the instruction.
        index = plus(index, fixed % width)
        vector = plus(infix(index, ">>", self.literal(width.bit_length() - 1, U32)), fixed // width)
        return f"{name}[{vector}]" + ("" if whole else f"[{infix(index, '&', self.literal(width - 1, I32))}]")

    def plain(self, op: kir.AccessOp, piece: Piece, dtype: DType, count: int, values: Lanes) -> Lanes:
        array, found = self.arrays[op.base], list[Expression]()
        step = array.width if count >= array.width else 1
        for skip in range(0, count, step):
            item, given = self._item(op, piece, skip, whole=step > 1), values[skip : skip + step]
            if values:
                value = call(f"vec{step}", dtype, *given) if step > 1 else given[0]
                self.write(f"atomicStore(&{item}, {value});" if array.is_atomic else f"{item} = {value};")
            elif step > 1:
                (vector,) = self.let([Expression(item, dtype)])
                found += [Expression(f"{vector}.{component}", dtype) for component in "xyzw"[:step]]
            else:
                loaded = Expression(f"atomicLoad(&{item})" if array.is_atomic else item, array.dtype)
                found += self.let([loaded if array.dtype is dtype else self.syntax.reinterpret(loaded, dtype)])
        return found

    def atomic(self, op: kir.AtomicOp, piece: Piece, operands: Lanes) -> Lanes:
        kind, dtype, cell = op.mode.atomic, op.memory.dtype, f"&{self._item(op, piece, 0)}"
        if dtype is F32 or dtype.bits == 64:
            self.features.add("shader-float32-atomic" if dtype is F32 else "shader-int64-atomic-all-ops")
        if kind == "store":
            self.write(f"atomicStore({cell}, {operands[0]});")
            return []
        if kind != "cas":
            return self.let([call(f"atomic{kind.title()}", dtype, Expression(cell, dtype), *operands)])
        (expected, new), (old,), attempt = self.named(operands), self.variable(dtype), self.fresh()
        # It may fail though the value is the expected one.
        with self.braces("loop"):
            self.write(f"let {attempt} = atomicCompareExchangeWeak({cell}, {expected}, {new});")
            self.write(f"{old} = {attempt}.old_value;")
            self.write(f"if ({attempt}.exchanged | ({old} != {expected})) {{ break; }}")
        return [old]

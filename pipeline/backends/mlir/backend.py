"""A legal kernel as a `gpu.module` with one `gpu.func`, whose arguments are the bindings and then the scalars."""

import textwrap
from collections.abc import Iterable, Iterator

from xdsl.ir import Block, Operation, SSAValue

from ...core.artifact import Code
from ...core.dtypes import BOOL, U32, U64
from ...core.errors import ConfigError
from ...core.host import Expr
from ...core.specialization import ALIGNMENT
from ...core.targets import Target
from ...dialects import kir
from ...dialects.kir.threads import SHUFFLES, VOTES
from ...dialects.kir.types import describe_type
from ...dialects.locations import frames_of
from ..base import Backend, spelling_of, unspelled
from ..symbols import entry_name
from .accesses import ATOMICS, Access, from_elements, lane_of, shuffle, stored_as
from .spellings import SPELLINGS
from .text import INDEX, Function, Value, Values, declared, literal, type_name, typed, types
from .warps import warp

WARP_SIZES = {"warp32": 32, "warp64": 64}

_WORKGROUP = "#gpu.address_space<workgroup>"
_UNPRINTED = (kir.YieldOp, kir.ConditionOp, kir.HostOp, kir.SiteOp, kir.RequireOp)

_NATIVE = frozenset(
    [
        *SPELLINGS,
        *ATOMICS,
        *((f"warp.{kind}", U32, U32) for kind in SHUFFLES),
        *((f"warp.{kind}", BOOL, U64 if kind == "ballot" else BOOL) for kind in VOTES),
    ]
)


def _type_of(value: SSAValue) -> str:
    return type_name(*describe_type(value.type))


def _memref_of(memory: SSAValue) -> str:
    described = kir.memory_of(memory)
    space = f", {_WORKGROUP}" * (described.space == "shared")
    return f"memref<{described.shape[0] or '?'}x{type_name(stored_as(memory))}{space}>"


def _hint(expr: Expr) -> str:
    if expr.op == "cast":
        return _hint(*expr.operands)
    return f"from {next(expr.leaves(), 'host')}" if expr.operands else str(expr)


class _Printer(Function):
    def __init__(self, kernel: kir.KernelOp, target: Target) -> None:
        super().__init__()
        self.kernel, self.target = kernel, target
        self.values: dict[SSAValue, Value] = {}
        self.globals: dict[str, str] = {}
        self.shared: list[Value] = []
        self.arena: Value | None = None
        if size := kir.arena_bytes(kernel):
            self.shared.append(arena := self.fresh(f"memref<{size}xi8, {_WORKGROUP}>", "arena"))
            self.arena = arena

    def module(self) -> str:
        kernel, name, at = self.kernel, entry_name(self.kernel), self.location(frames_of(self.kernel))
        arguments: dict[SSAValue, Value] = {}
        for label, value in kernel.arguments.items():
            arguments[value] = self.fresh(_memref_of(value), label)
        for op in kir.host_ops(kernel):
            arguments[op.result] = self.fresh(_type_of(op.result), op.result.name_hint or _hint(op.expr))
        self.values |= arguments
        self.ops(kernel.body.ops)
        shared = ", ".join(f"{declared([array])} {{llvm.align = {ALIGNMENT} : i32}}" for array in self.shared)
        block = ", ".join(map(str, kernel.launch.block or (1, 1, 1)))
        constants = [f"{value} = arith.constant {text}{at}" for text, value in self.constants.items()]
        function = [
            f"gpu.func @{name}({declared(list(arguments.values()))})",
            *[f"    workgroup({shared})"] * bool(shared),
            f"    kernel attributes {{known_block_size = array<i32: {block}>}} {{",
            *(f"  {line}" for line in (*constants, *self.lines, f"gpu.return{at}")),
            f"}}{at}",
        ]
        inside = textwrap.indent("\n".join([*self.globals.values(), *function]), "    ")
        aliases = "".join(f"{alias} = loc({text})\n" for text, alias in self.locations.items())
        return f"module attributes {{gpu.container_module}} {{\n  gpu.module @{name} {{\n{inside}\n  }}\n}}\n{aliases}"

    def ops(self, ops: Iterable[Operation]) -> None:
        for op in ops:
            if not isinstance(op, _UNPRINTED):
                self.at = self.location(frames_of(op))
                self.values.update(zip(op.results, self._print(op), strict=True))

    def given(self, values: Iterable[SSAValue]) -> Values:
        return [self.values[value] for value in values]

    def fresh_for(self, values: Iterable[SSAValue]) -> Values:
        return [self.fresh(_type_of(value), value.name_hint) for value in values]

    def _print(self, op: Operation) -> Values:
        operands = self.given(op.operands)
        match op:
            case kir.ScalarOp() if spelling_of(op) in SPELLINGS:
                return [SPELLINGS[spelling_of(op)](self, operands, kir.lanes_of(op.result))]
            case kir.ConstOp():
                dtype, lanes = describe_type(op.result.type)
                return [self.constant(literal(op.number.data, dtype), type_name(dtype), lanes)]
            case kir.AccessOp() if not isinstance(op, kir.AtomicOp) or spelling_of(op) in ATOMICS:
                return Access(self, self.kernel, op, self.values).results()
            case kir.IfOp():
                return self._if(op)
            case kir.WhileOp():
                return self._while(op)
            case kir.IndexOp() if op.level != "position":
                index = self.pure(INDEX, f"gpu.{op.level}_id {'xyz'[op.axis]}")
                return [self.convert("arith.index_cast", index, _type_of(op.result), f"{op.level}_{'xyz'[op.axis]}")]
            case kir.AllocOp():
                return [self._alloc(op)]
            case kir.BarrierOp():
                self.do("gpu.barrier")
                return []
            case kir.WarpOp() if spelling_of(op) in _NATIVE:
                return [self._warp(op, *operands)]
            case kir.PackOp() | kir.ExtractOp() | kir.LanesOp() | kir.PickOp() | kir.RepackOp() | kir.MaskBitsOp():
                return [self._move(op, operands)]
        raise unspelled(op, self.target)

    def _alloc(self, op: kir.AllocOp) -> Value:
        memref, hint, space = _memref_of(op.result), self.kernel.name_of(op.result), kir.memory_of(op.result).space
        if op.contents is not None:
            name, data = f"@table{len(self.globals)}", f'dense<"0x{op.contents.data.hex()}">'
            self.globals[name] = (
                f'memref.global "private" constant {name} : {memref} = {data} {{alignment = {ALIGNMENT}}}'
            )
            return self.let(memref, f"memref.get_global {name} : {memref}", hint)
        if space == "local":
            return self.let(memref, f"memref.alloca() {{alignment = {ALIGNMENT}}} : {memref}", hint)
        if op.offset is None:
            self.shared.append(self.fresh(memref, hint))
            return self.shared[-1]
        assert self.arena
        offset = self.constant(str(op.offset.data), INDEX)
        return self.let(memref, f"memref.view {self.arena}[{offset}][] : {self.arena.type} to {memref}", hint)

    def _warp(self, op: kir.WarpOp, value: Value, *distance: Value) -> Value:
        lanes, size = kir.lanes_of(op.result), self.target.warp_size
        each = [lane_of(self, value, lane) for lane in range(lanes)] if lanes else [value]
        moved = [warp(self, op, [one, *distance], size, self.globals) for one in each]
        return from_elements(self, moved) if lanes else moved[0]

    # Control flow

    def _branch(self, block: Block) -> None:
        at = self.at
        self.ops(block.ops)
        if yielded := self.given(kir.terminator(block).operands):
            self.line(f"scf.yield{typed(yielded)}{at}")

    def _if(self, op: kir.IfOp) -> Values:
        results, has_else = self.fresh_for(op.results), bool(op.results) or len(op.otherwise.ops) > 1
        head = f"scf.if {self.values[op.condition]}" + f" -> ({types(results)})" * bool(results)
        with self.region(head, results, closes=not has_else):
            self._branch(op.then)
        if has_else:
            with self.region("} else"):
                self._branch(op.otherwise)
        return results

    def _while(self, op: kir.WhileOp) -> Values:
        """The two halves of upstream's loop are regions apart, so the condition passes on all that the second uses."""
        ops, at, carried = list(op.body.ops), self.at, self.fresh_for(op.carried)
        head, tail = ops[: ops.index(op.exit)], ops[ops.index(op.exit) + 1 :]
        defined = {*op.carried, *(result for one in head for result in one.results)}
        used = [value for value in _operands_in(tail) if value in defined]
        passed = list(dict.fromkeys([*op.exit.operands[1:], *used]))
        results, pairs = self.fresh_for(passed), zip(carried, self.given(op.initial), strict=True)
        starts = f" ({', '.join(f'{one} = {first}' for one, first in pairs)})" * bool(carried)
        self.values.update(zip(op.carried, carried, strict=True))
        with self.region(f"scf.while{starts} : ({types(carried)}) -> ({types(results)})", results, closes=False):
            self.ops(head)
            self.line(f"scf.condition({self.values[op.exit.operands[0]]}){typed(self.given(passed))}{at}")
        with self.region("} do"):
            outer, arguments = self.given(passed), self.fresh_for(passed)
            self.values.update(zip(passed, arguments, strict=True))
            if passed:
                self.label(arguments)
            self.ops(tail)
            self.line(f"scf.yield{typed(self.given(op.following))}{at}")
            self.values.update(zip(passed, outer, strict=True))
        return [results[passed.index(value)] for value in op.exit.operands[1:]]

    # Vectors

    def _move(self, op: Operation, operands: Values) -> Value:
        (dtype, lanes), result = describe_type(op.results[0].type), _type_of(op.results[0])
        match op:
            case kir.PackOp() if len(operands) == 1:
                return self.convert("vector.broadcast", operands[0], result)
            case kir.LanesOp():
                listed = ", ".join(literal(number, dtype) for number in op.numbers)
                return self.constant(f"[{listed}]", type_name(dtype), lanes)
            case kir.RepackOp():
                return self.convert("vector.bitcast", operands[0], result)
            case kir.MaskBitsOp():
                count = kir.lanes_of(op.operands[0]) or 1
                listed = ", ".join(literal(1 << lane, dtype) for lane in range(count))
                bits = self.select(operands[0], self.constant(f"[{listed}]", result, count), self.zero(result, count))
                return self.pure(result, f"vector.reduction <or>, {bits} : {bits.type} into {result}")
            case kir.PickOp() if lanes and len(operands) <= 2 and all(map(kir.lanes_of, op.operands)):
                return shuffle(self, operands[0], operands[-1], op.numbers)
            case kir.PickOp():
                counts = zip(operands, map(kir.lanes_of, op.operands), strict=True)
                places = [(value, lane) for value, count in counts for lane in (range(count) if count else [None])]
                picked = (places[number] for number in op.numbers)
                operands = [value if lane is None else lane_of(self, value, lane) for value, lane in picked]
            case kir.ExtractOp():
                vector, numbers = operands
                each = [lane_of(self, numbers, lane) for lane in range(lanes)] if lanes else [numbers]
                operands = [lane_of(self, vector, self.convert("arith.index_castui", one, INDEX)) for one in each]
        return from_elements(self, operands) if lanes else operands[0]


def _operands_in(ops: Iterable[Operation]) -> Iterator[SSAValue]:
    return (value for op in ops for inner in op.walk() for value in inner.operands)


def _target(arch: str | None, version: str | None) -> Target:
    if arch not in (None, *WARP_SIZES) or version is not None:
        problem = f"the mlir target has no {f'architecture {arch!r}' if version is None else 'versions'}"
        raise ConfigError(problem, remedy=f"Give at most an arch, one of: {', '.join(WARP_SIZES)}.")
    return Target("mlir", arch or "warp32", warp_size=WARP_SIZES[arch or "warp32"], native=_NATIVE)


def _emit(kernel: kir.KernelOp, target: Target) -> Code:
    return Code(entry_name(kernel), _Printer(kernel, target).module())


BACKEND = Backend(_target, _emit)

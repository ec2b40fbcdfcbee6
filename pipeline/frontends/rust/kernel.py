"""From a kernel's entry in the linked module, to a `mir.kernel` with pointers.

Each phi becomes a slot. A branch to a panic becomes a check, after which the thread goes on.
"""

from collections.abc import Iterator
from functools import partial, reduce

from xdsl.dialects.builtin import LocationAttr, ModuleOp
from xdsl.ir import Block, Region, SSAValue

from ...core import limits
from ...core.artifact import Field
from ...core.dtypes import BOOL, U32
from ...core.errors import Error, Frame, too_many_branches, too_many_operations
from ...core.specialization import Specialization
from ...core.targets import Target
from ...dialects import kir, mir
from ...dialects.locations import frames_at, locate
from . import calls
from .device import Device
from .inlining import instructions_in
from .instructions import Instructions
from .integers import Integers
from .panics import Panic, find_panics
from .signatures import Signature
from .syntax import Instruction, Operand, blocks_of, unsupported
from .text import Module, unquote
from .values import Value, Values, each, shaped


def translate(linked: str, kernel: Signature, specialization: Specialization, target: Target) -> ModuleOp:
    importer = _Importer(Module(linked), kernel, specialization, target)
    try:
        importer.build()
    except Error as error:
        raise error._at(frames_at(importer.b.location)).with_traceback(None) from None
    geometry, options = specialization.geometry, specialization.options
    launch = kir.Launch(
        geometry.rank,
        geometry.block,
        narrow=specialization.narrow,
        aligned=specialization.aligned,
        fast_math=options.fast_math,
    )
    names, region = list(importer.device.tensors), Region(importer.made)
    return ModuleOp([mir.KernelOp.make(kernel.name, names, launch, region, importer.top.location)])


class _Importer:
    def __init__(self, module: Module, kernel: Signature, specialization: Specialization, target: Target) -> None:
        function = module.functions[unquote(kernel.symbol[1:])]
        if instructions_in(function.body) > limits.OPERATIONS:
            raise too_many_operations()
        self.module, self.source = module, blocks_of(module, function)
        self.panics = find_panics(module, self.source)
        self.order = self._reverse_postorder()
        self.blocks = {label: Block() for label in self.order}
        self.made = [entry := Block(), *self.blocks.values()]
        start = locate(Frame(kernel.file, kernel.line))
        self.b, self.top = kir.Builder(entry, start), kir.Builder(entry, start)
        self.device = Device(self.b, self.top, kernel, specialization, target)
        self.values = Values(module, self.b, self.top, self._run)
        self.instructions = Instructions(self.values, specialization.options.fast_math)
        self.slots: dict[Instruction, Value] = {}
        self._locations: dict[str | None, LocationAttr | None] = {}

    def _reverse_postorder(self) -> list[str]:
        """The blocks that a thread passes on its way to the end."""
        first = next(iter(self.source))
        seen, done = {first, *self.panics}, []
        stack = [] if first in self.panics else [(first, reversed(self.source[first][-1].labels))]
        while stack:
            if (label := next(stack[-1][1], None)) is None:
                done.append(stack.pop()[0])
            elif label not in seen:
                seen.add(label)
                stack.append((label, reversed(self.source[label][-1].labels)))
        return done[::-1]

    def _go_to(self, node: str | None) -> None:
        """What LLVM has left with no line stays at the last."""
        if node not in self._locations:
            location: LocationAttr | None = None
            for frame in self.module.frames(node):
                location = locate(frame, location)
            self._locations[node] = location
        self.b.location = self._locations[node] or self.b.location

    def build(self) -> None:
        b, ops = self.b, [op for label in self.order for op in self.source[label]]
        calls.refuse_impossible(self.module, (op for op in ops if op.opcode == "call"))
        self.slots = {op: shaped(op.type, partial(mir.new_slot, self.top)) for op in ops if op.opcode == "phi"}
        for label in self.order:
            b.block, (*body, end) = self.blocks[label], self.source[label]
            for op in body:
                self._go_to(op.location)
                self.values.named[op.name] = self._run(op)
            self._go_to(end.location)
            self._leave(label, end)
        b.block = self.top.block
        if self.order:
            self._branch(mir.JumpOp, [], self.blocks[self.order[0]])
        else:
            self._check(b.const(False, BOOL), self.panics[next(iter(self.source))])
            self._branch(mir.ReturnOp, [])

    def _run(self, op: Instruction) -> Value:
        if op.opcode == "phi":
            return each(partial(mir.get, self.b), self.slots[op])
        if op.opcode != "call":
            return self.instructions.build(op)
        if calls.IGNORED.match(op.callee):
            return None
        arguments = list(map(self.values.of, op.operands))
        if self.device.provides(op):
            return self.device.call(op.callee, arguments)
        return calls.call(self.b, op, arguments)

    def _branch(self, kind: type[mir.BranchOp], operands: kir.Values, *targets: Block) -> None:
        self.b.insert(kind.create(operands=operands, successors=targets, location=self.b.location))

    def _new_block(self) -> Block:
        self.made.append(Block())
        return self.made[-1]

    def _ways(self, end: Instruction) -> dict[str, SSAValue]:
        """When a branch goes to each of its targets."""
        b = self.b
        if end.opcode not in ("br", "switch"):
            raise unsupported(f"LLVM's `{end.opcode}`", 'Build with panic = "abort".')
        if len(set(end.labels)) == 1:
            return {end.labels[0]: b.const(True, BOOL)}
        tested, *cases = map(self.values.of, end.operands)
        if end.opcode == "br":
            return {end.labels[0]: tested, end.labels[1]: b.not_(tested)}
        ways: dict[str, SSAValue] = {}
        for label, case in zip(end.labels[1:], cases, strict=True):
            if label != end.labels[0]:
                matches = Integers(b, end.type.bits).compare("eq", tested, case)
                ways[label] = b.scalar("or", ways[label], matches) if label in ways else matches
        return ways | {end.labels[0]: b.not_(reduce(partial(b.scalar, "or"), ways.values()))}

    def _leave(self, label: str, end: Instruction) -> None:
        b = self.b
        if end.opcode == "ret":
            return self._branch(mir.ReturnOp, [])
        ways = self._ways(end)
        for target in [target for target in ways if target in self.panics]:
            self._check(b.not_(ways.pop(target)), self.panics[target])
        *others, last = ways
        if len(others) > limits.BRANCH_DEPTH:
            raise too_many_branches()
        for target in others:
            yes, no = self._new_block(), self._new_block()
            self._branch(mir.IfOp, [ways[target]], yes, no)
            b.block = yes
            self._jump(label, target)
            b.block = no
        return self._jump(label, last)

    def _jump(self, label: str, target: str) -> None:
        for phi in self.source[target]:
            if phi.opcode == "phi" and (given := phi.operands[phi.labels.index(label)]).value is not None:
                each(partial(mir.assign, self.b), self.slots[phi], self.values.of(given))
        self._branch(mir.JumpOp, [], self.blocks[target])

    def _check(self, holds: SSAValue, panic: Panic | None) -> None:
        if panic is not None:
            here = self.b.location
            self._go_to(panic.location)
            pieces = list(self._shown(panic))
            message = tuple(piece if isinstance(piece, str) else Field(U32, weak=True) for piece in pieces)
            self.b.check(panic.kind, holds, message, [piece for piece in pieces if not isinstance(piece, str)])
            self.b.location = here

    def _shown(self, panic: Panic) -> Iterator[str | SSAValue]:
        """A number that only the way to the panic computes is left out."""
        for piece in panic.wording:
            if not isinstance(piece, Operand):
                yield piece
            elif piece.type.kind == "int" and (isinstance(piece.value, int) or piece.value in self.values.named):
                yield self.b.cast(self.values.of(piece), U32)
            else:
                yield "..."

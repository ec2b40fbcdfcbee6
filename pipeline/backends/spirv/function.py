"""The code of a module's one function, with structured control flow."""

from collections.abc import Callable, Sequence

from ...core.dtypes import DType
from ...core.errors import Frame
from ..symbols import plain_path
from .module import Id, Instruction, Module, Operand, string

Ids = Sequence[Id]
StayIf = Callable[[Id], None]


class Function(Module):
    def __init__(self, name: str, keeps_nan: bool) -> None:
        super().__init__()
        self.keeps_nan = keeps_nan
        self.frame: Frame | None = None
        """Where what follows comes from."""
        self.code = self.sections["function"]
        void = self.declare("TypeVoid", None, name="void")
        self.entry = self.fresh(void, name)
        self.code.append(Instruction("Function", self.entry, ("None", self.declare("TypeFunction", None, void))))
        self._start(self.fresh())

    def _start(self, block: Id) -> None:
        self.current = block
        self._shown: Frame | None = None
        self.code.append(Instruction("Label", block, ()))

    def do(self, op: str, *operands: Operand, result: Id | None = None) -> None:
        if self.frame is not self._shown and (frame := self.frame) and frame != self._shown:
            file = self.declare("String", None, string(plain_path(frame.file)), into="files")
            self.code.append(Instruction("Line", None, (file, frame.line, 0)))
            self._shown = frame
        self.code.append(Instruction(op, result, operands))

    def let(self, op: str, type_: Id | DType, *operands: Operand) -> Id:
        self.do(op, *operands, result=(made := self.fresh(type_ if isinstance(type_, Id) else self.type(type_))))
        return made

    def extended(self, name: str, dtype: DType, *operands: Id) -> Id:
        glsl = self.declare("ExtInstImport", None, string("GLSL.std.450"), name="glsl", into="imports")
        return self.let("ExtInst", dtype, glsl, name, *operands)

    def exact(self, value: Id) -> Id:
        """The driver may neither fuse nor reorder the instruction that makes it."""
        self.decorate(value, "NoContraction")
        return value

    def local(self, type_: Id, label: str) -> Id:
        # Variables come first in the first block.
        self.code.insert(2, Instruction("Variable", made := self.fresh(self.pointer("Function", type_)), ("Function",)))
        return self.label(made, label)

    def built_in(self, name: str, type_: Id) -> Id:
        if name not in self._known:
            self._known[name] = self.variable("Input", type_, name)
            self.decorate(self._known[name], "BuiltIn", name)
        return self.let("Load", type_, self._known[name])

    def _jump(self, block: Id) -> Id:
        """Gives the block that it ends."""
        self.code.append(Instruction("Branch", None, (block,)))
        return self.current

    def branch(self, condition: Id, then: Callable[[], Ids], otherwise: Callable[[], Ids] | Ids) -> Ids:
        """`otherwise` may be the values themselves, if they need no code."""
        first, merge, here = self.fresh(), self.fresh(), self.current
        second = self.fresh() if callable(otherwise) else merge
        self.do("SelectionMerge", merge, "None")
        self.do("BranchConditional", condition, first, second)
        self._start(first)
        taken, taken_from = then(), self._jump(merge)
        if callable(otherwise):
            self._start(second)
            otherwise, here = otherwise(), self._jump(merge)
        self._start(merge)
        joined = []
        for one, other in zip(taken, otherwise, strict=True):
            joined.append(one if one is other else self.fresh(one.type))
            if one is not other:
                self.code.append(Instruction("Phi", joined[-1], (one, taken_from, other, here)))
        return joined

    def loop(self, initial: Ids, step: Callable[[Ids, StayIf], Ids], control: str = "None") -> None:
        """`step` leaves at one place, so what it has made by then is known after the loop."""
        header, body, again, merge = (self.fresh() for _ in range(4))
        before, carried = self._jump(header), [self.fresh(first.type) for first in initial]
        self._start(header)
        sources: list[list[Operand]] = [[first, before] for first in initial]
        self.code += (Instruction("Phi", value, source) for value, source in zip(carried, sources, strict=True))
        self.do("LoopMerge", merge, again, control)
        self._jump(body)
        self._start(body)

        def stay_if(condition: Id) -> None:
            self.do("BranchConditional", condition, rest := self.fresh(), merge)
            self._start(rest)

        for source, following in zip(sources, step(carried, stay_if), strict=True):
            if following in carried:
                # NVIDIA's compiler crashes on a ring of phis, as when two values swap, but not if it makes them itself.
                assert following.type is not None
                self.do("Store", passing := self.local(following.type, "swapped"), following)
                following = self.let("Load", following.type, passing)
            source += following, again
        self._jump(again)
        self._start(again)
        self._jump(header)
        self._start(merge)

    def finish(self) -> None:
        self.code += Instruction("Return", None, ()), Instruction("FunctionEnd", None, ())
        self.state("entry", "MemoryModel", "PhysicalStorageBuffer64", "Vulkan")
        self.state("entry", "EntryPoint", "GLCompute", self.entry, string(self.entry.name), *self.variables)

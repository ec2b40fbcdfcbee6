"""Prints a legal kernel's body in a C-like language. A vector becomes one variable or expression for each lane."""

import contextlib
import re
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence

from xdsl.dialects.builtin import LocationAttr
from xdsl.ir import Operation, SSAValue

from ...core.dtypes import DType, Number
from ...core.errors import Frame
from ...core.targets import Spelling, Target
from ...dialects import kir
from ...dialects.locations import frames_of
from ..lanes import LanePrinter
from ..symbols import identifier
from .expressions import Expression, prefix
from .operators import OPERATORS, Operator
from .syntax import Syntax

Lanes = Sequence[Expression]
"""A value: one expression for a scalar, and one for each lane of a vector."""

_WIDTH = 120
_DEEPEST_INDENT = 20
_LONGEST_INLINE = 60
"""An expression that is used once stands at its use, unless it has more characters than this."""


class Printer(LanePrinter[Expression]):
    """A subclass names the kernel's arguments in `memories` and `values`, calls `body`, and wraps `lines`."""

    syntax: Syntax
    operators: Mapping[Spelling, Operator] = OPERATORS
    counts_lines = True
    """The language's compiler reads `syntax.line`, and counts on from it."""

    def __init__(self, kernel: kir.KernelOp, target: Target) -> None:
        super().__init__(kernel, target)
        self.lines: list[str] = []
        self.memories: dict[SSAValue, str] = {}
        self.dtypes: set[DType] = set()
        """Those that the kernel's values have."""
        self._depth, self._names = 1, 0
        self._location: LocationAttr | None = None
        self._frame: Frame | None = None
        self._counted: Frame | None = None
        """The line that the language's compiler takes the next one for."""

    # What a language supplies

    @abstractmethod
    def alloc(self, op: kir.AllocOp) -> str:
        """Declare the array, and give its name."""

    # Scalars

    def literal(self, number: Number, dtype: DType) -> Expression:
        return self.syntax.literal(number, dtype)

    def zero(self, dtype: DType) -> Expression:
        if dtype.bits < 32:
            return self.syntax.convert(self.literal(0, dtype.unsigned), dtype)
        return self.literal(0.0 if dtype.is_float else 0, dtype)

    def known(self, lane: Expression) -> int | None:
        return None if lane.number is None else int(lane.number)

    def compute(self, spelling: Spelling, *operands: Expression) -> Expression:
        if template := self.syntax.functions.get(spelling):
            return Expression(template.format(*operands), spelling[2])
        return self.operators[spelling](self.syntax, spelling[2], *operands)

    # Statements

    def fresh(self, hint: str = "") -> str:
        """The number keeps a user's name apart from the language's own, but not from `M_PI_2` or a kernel's entry."""
        self._names += 1
        stem = re.sub(r"^(ruda|[0-9_])+", "", identifier(hint))
        stem = stem.lower() if stem[1:].isupper() else stem
        return f"{stem}_{self._names}" if stem else f"v{self._names}"

    @property
    def _indent(self) -> str:
        """It stops growing, because a long `elif` chain nests as deep as it is long."""
        return "  " * min(self._depth, _DEEPEST_INDENT)

    def write(self, *statements: str) -> None:
        """Statements from one line of the source share a line where they fit, since each new one needs a directive."""
        text, frame = " ".join(statements), self._frame
        if frame is not None:
            following = Frame(frame.file, frame.line + self.counts_lines)
            same_line = self._counted == following and self.lines[-1].endswith(";")
            if same_line and not text.endswith("{") and len(self.lines[-1]) + len(text) < _WIDTH:
                self.lines[-1] += f" {text}"
                return
            if frame != self._counted:
                self.lines.append(self.syntax.line(frame, not self._counted or frame.file != self._counted.file))
            self._counted = following
        self.lines.append(self._indent + text)

    @contextlib.contextmanager
    def braces(self, heading: str) -> Iterator[None]:
        self.write(f"{heading} {{")
        self._depth += 1
        yield
        self._depth -= 1
        self.lines.append(self._indent + "}")
        self._counted = self._counted and Frame(self._counted.file, self._counted.line + self.counts_lines)

    def let(self, lanes: Lanes, mutable: bool = False) -> Lanes:
        names = [Expression(self.fresh(), lane.dtype) for lane in lanes]
        self.write(*(self.syntax.declare(n.text, n.dtype, v, mutable) for n, v in zip(names, lanes, strict=True)))
        return names

    def variable(self, dtype: DType, lanes: int | None = None) -> Lanes:
        """One with no value yet."""
        names = [Expression(self.fresh(), dtype) for _ in range(lanes or 1)]
        self.write(*(self.syntax.declare(name.text, dtype, None, mutable=True) for name in names))
        return names

    def assign(self, variables: Sequence[Lanes], values: Sequence[Lanes]) -> None:
        for names, lanes in zip(variables, values, strict=True):
            if list(names) != list(lanes):
                self.write(*(f"{name} = {value};" for name, value in zip(names, lanes, strict=True)))

    def is_simple(self, lane: Expression) -> bool:
        return lane.is_simple

    def named(self, lanes: Lanes) -> Lanes:
        if not (costly := [lane for lane in dict.fromkeys(lanes) if not self.is_simple(lane)]):
            return lanes
        names = dict(zip(costly, self.let(costly), strict=True))
        return [names.get(lane, lane) for lane in lanes]

    # The walk

    def locate(self, op: Operation) -> None:
        if op.location is not self._location:
            self._location, self._frame = op.location, (frames_of(op) or [self._frame])[-1]

    def kept(self, op: Operation, lanes: Lanes) -> Lanes:
        self.dtypes.add(lanes[0].dtype)
        return lanes if _stands_at_use(op, lanes) else self.named(lanes)

    def results(self, op: Operation) -> Sequence[Lanes]:
        match op:
            case kir.IfOp():
                return self._if(op)
            case kir.WhileOp():
                return self._while(op)
            case kir.ConditionOp():
                return self._leave(op)
            case kir.AllocOp():
                self.memories[op.result] = name = self.alloc(op)
                return [[Expression(name, kir.memory_of(op.result).dtype)]]
        return super().results(op)

    def condition(self, op: kir.IfOp | kir.ConditionOp) -> Expression:
        return self.values[op.operands[0]][0]

    def _if(self, op: kir.IfOp) -> Sequence[Lanes]:
        results = [self.variable(*self.holder(result)) for result in op.results]
        with self.braces(f"if ({self.condition(op)})"):
            self.assign(results, self.body(op.then))
        if results or op.otherwise.first_op is not op.otherwise.last_op:
            with self.braces("else"):
                self.assign(results, self.body(op.otherwise))
        return list(map(self.released, op.results, results))

    def loop_heading(self, op: kir.WhileOp) -> str:
        return self.syntax.forever

    def _while(self, op: kir.WhileOp) -> Sequence[Lanes]:
        carried = [self.let(self.held(first), mutable=True) for first in op.operands]
        self.values.update(zip(op.carried, map(self.released, op.carried, carried), strict=True))
        # A result that is a carried value stays in that variable.
        for result, leaving in zip(op.results, op.exit.operands[1:], strict=True):
            stays = leaving in op.carried
            self.values[result] = (
                self.values[leaving] if stays else self.released(result, self.variable(*self.holder(result)))
            )
        with self.braces(self.loop_heading(op)):
            following = self.body(op.body)
            # All change at once, so what reads a variable that is assigned before it is computed first.
            ready, changed = [], set[str]()
            for names, lanes in zip(carried, following, strict=True):
                stale = False
                for name, lane in zip(names, lanes, strict=True):
                    stale |= not changed.isdisjoint(lane.names)
                    if lane != name:
                        changed.add(name.text)
                ready.append(self.let(lanes) if stale else lanes)
            self.assign(carried, ready)
        return [self.values[result] for result in op.results]

    def _leave(self, op: kir.ConditionOp) -> Sequence[Lanes]:
        stay, leaving, loop = self.condition(op), list(map(self.held, op.operands[1:])), op.parent_op()
        assert loop is not None
        test, results = f"if ({prefix('!', stay)})", [self.held(result) for result in loop.results]
        if results == leaving:
            self.write(f"{test} {{ break; }}")
        else:
            with self.braces(test):
                self.assign(results, leaving)
                self.write("break;")
        return []

    # Memory

    def guarded(self, mask: Expression, action: Callable[[], Lanes], otherwise: Lanes) -> Lanes:
        results = self.let(otherwise, mutable=True) if otherwise else []
        with self.braces(f"if ({mask})"):
            self.assign([results], [action()])
        return results


def _stands_at_use(op: Operation, lanes: Lanes) -> bool:
    """Variables change only at the end of their loop's body, so a pure value is the same anywhere in its own block."""
    if not isinstance(op, kir.ValueOp) or len(lanes[0].text) > _LONGEST_INLINE:
        return False
    user = op.result.get_user_of_unique_use()
    # As an arm of `?:` it would be computed behind a branch.
    arm = isinstance(user, kir.ScalarOp) and user.row.name == "select" and user.operands[0] is not op.result
    return user is not None and user.parent is op.parent and not (arm and kir.lanes_of(op.result))

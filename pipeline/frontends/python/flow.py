"""Builds the control-flow graph, and keeps the variables of the path that is being evaluated."""

import contextlib
import itertools
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from xdsl.ir import Block, SSAValue

from ...core import dtypes
from ...core.errors import CompileError, too_many_branches
from ...core.limits import BRANCH_DEPTH
from ...dialects import kir, mir
from .comparisons import compare
from .forms import UNBOUND, Clash, Form, Place, form_of, join
from .junctions import Junction, Merger, Pending
from .numbers import Numbers
from .values import INT, Either, NumberType, Scalar, Tile, Value
from .variables import Variables, differences

ATTEMPT_LIMIT = 32
"""How often a loop's body is evaluated in search of its variables' types."""

_UNSTEADY = Clash("is a new kind of value in each round of the loop", "Make arrays and functions before the loop.")


@dataclass(frozen=True)
class Path:
    block: Block
    variables: Variables


@dataclass(eq=False)
class Label:
    """A place where paths will meet. It also names the variable in which they bring a result."""

    device_forks: int
    paths: list[Path] = field(default_factory=list)


class Flow:
    def __init__(self, numbers: Numbers) -> None:
        self.n, self.b = numbers, numbers.b
        self.blocks = [self.b.block]
        self.home = self.b.block
        """The block in which local arrays are made."""
        self.merger = Merger(numbers, self.b.block)
        self.variables = Variables()
        self.live = True
        """False after a jump, until a label is resumed."""
        self.loops = 0
        """How many run-time loops the present path is in."""
        self._foreign = Variables()
        self._open_paths = 1
        self._device_forks = 0
        self._discarded: set[Block] = set()

    @property
    def is_only_path(self) -> bool:
        """Every thread comes here."""
        return self._open_paths == 1

    def read(self, key: Hashable, name: str) -> Value:
        value = self.merger.resolve(self.variables.get(key, UNBOUND))
        if isinstance(value, Clash):
            raise CompileError(f"{name} {value.reason}", remedy=value.remedy)
        return value

    # Branches

    def label(self) -> Label:
        return Label(self._device_forks)

    def goto(self, label: Label) -> None:
        if self.live:
            label.paths.append(Path(self.b.block, self.variables))
            self.live = False

    def give(self, label: Label, result: Value) -> None:
        self.variables[label] = result
        self.goto(label)

    def branch(self, condition: Value, yes: Label, no: Label) -> None:
        if isinstance(condition, Tile):
            condition = self.n.truth(condition)
        if not isinstance(condition, Scalar):
            self.goto(yes if condition else no)
            return
        self._device_forks += not condition.from_host
        self._open_paths += 1
        if self._open_paths > BRANCH_DEPTH + 1:
            raise too_many_branches()
        targets = self._block(), self._block()
        self._end(self.b.block, mir.IfOp, condition.parts, targets)
        yes.paths.append(Path(targets[0], self.variables))
        no.paths.append(Path(targets[1], Variables(self.variables)))
        self.live = False

    def resume(self, label: Label) -> bool:
        """Go on from a label, and from the present path too if it is live. False if nothing leads there."""
        self.goto(label)
        paths = [path for path in label.paths if path.block not in self._discarded]
        label.paths.clear()
        if len(paths) == 1:
            self._enter(paths[0])
        elif paths:
            self._enter(self._merge(paths, from_host=label.device_forks == self._device_forks))
        return self.live

    def result(self, label: Label, name: str = "this value") -> Value:
        if not self.resume(label):
            raise CompileError("this never ends", remedy="Give its loop a way out.")
        value = self.read(label, name)
        self.variables.take(label)
        return value

    def when(self, condition: Value, action: Callable[[], object]) -> None:
        yes, done = self.label(), self.label()
        self.branch(condition, yes, done)
        if self.resume(yes):
            action()
        self.resume(done)

    def cases(self, either: Either, narrow: bool = False) -> Iterator[Value]:
        """Each alternative in turn, on a path of its own that the caller must end."""
        for number, alternative in enumerate(either.alternatives):
            yes, no = self.label(), self.label()
            self.branch(number == len(either.alternatives) - 1 or compare(self.n, "eq", either.tag, number), yes, no)
            if self.resume(yes):
                for key, value in self.variables.items() if narrow else ():
                    if value is either or (isinstance(value, Pending) and value.value is either):
                        self.variables[key] = alternative
                yield alternative
            if not self.resume(no):
                break

    def _merge(self, paths: Sequence[Path], from_host: bool) -> Path:
        block, variables = self._block(), Variables(paths[0].variables)
        variables.last, keys = differences([path.variables for path in paths])
        self._open_paths -= len(paths) - 1
        for path in paths:
            self._end(path.block, mir.JumpOp, (), [block])
        for key, was_bound in keys.items():
            if any(path.variables.get(key, UNBOUND) is UNBOUND for path in paths):
                if was_bound:
                    variables.take(key)
                variables.pop(key, None)
                continue
            values = [path.variables[key] for path in paths]
            if all(value is values[0] for value in values):
                variables[key] = values[0]
            else:
                inputs = [(path.block, value) for path, value in zip(paths, values, strict=True)]
                variables[key] = Pending(Junction(inputs, self.b.location, from_host), block)
        return Path(block, variables)

    # Loops

    def loop(self, assigned: Iterable[Hashable], body: Callable[..., object], bounds: Sequence[Value] = ()) -> None:
        """Evaluate `body` until the forms of the variables that it changes are steady.

        With bounds it takes the counter, and the path goes on from the end of the range. With none, only its own jumps
        leave the loop.
        """
        limits = [self.n.raw(bound) for bound in bounds]
        before, location = Path(self.b.block, self.variables), self.b.location
        guesses: dict[Hashable, Form | None] = {key: None for key in assigned if key in before.variables}
        self._device_forks += 1
        for attempt in itertools.count():
            mark = self._mark()
            self.b.location = location
            approach, header = self._block(), self._block()
            self._end(approach, mir.JumpOp, (), [header])
            junctions = {
                key: Junction([(approach, before.variables[key])], location, carried=True, open=True, guess=guess)
                for key, guess in guesses.items()
            }

            def path_at(block: Block, junctions: dict[Hashable, Junction] = junctions) -> Path:
                variables = Variables(before.variables)
                for key, junction in junctions.items():
                    variables[key] = Pending(junction, block)
                return Path(block, variables)

            inside, after = header, None
            if limits:
                inside, after = self._block(dtypes.I64), self._block()
                self._end(header, mir.RangeOp, limits, [inside, after])
                self._open_paths += 1
            self._enter(path_at(inside))
            self.loops += 1
            body(*(Scalar((counter,), INT) for counter in inside.args))
            self.loops -= 1
            self.b.location = location
            if not (wider := self._close(header, before.variables, junctions)):
                break
            guesses |= wider if attempt < ATTEMPT_LIMIT else dict.fromkeys(wider, _UNSTEADY)
            self._discard(*mark)
        self._end(before.block, mir.JumpOp, (), [approach])
        if after:
            self._enter(path_at(after))

    def _close(
        self, header: Block, before: Variables, junctions: dict[Hashable, Junction]
    ) -> dict[Hashable, Form | None]:
        """Jump back to the top, and give the variables for which the guess was too narrow."""
        wider: dict[Hashable, Form | None] = {}
        if self.live:
            block, after, self.live = self.b.block, self.variables, False
            self._open_paths -= 1
            self._end(block, mir.JumpOp, (), [header])
            changed = (key for key in differences([before, after])[1] if key in before and key not in junctions)
            wider = {key: None for key in changed if after.get(key, UNBOUND) is not before[key]}
            unfed = dict(junctions)
            # Reading what one variable becomes may be the first use of another.
            while used := [(key, one.form) for key, one in unfed.items() if one.form is not None]:
                for key, form in used:
                    value = self.merger.resolve(after.get(key, UNBOUND))
                    if (joined := join(form, form_of(value), carried=True)) is form:
                        self.merger.feed(unfed[key], block, value)
                    else:
                        wider[key] = joined
                    del unfed[key]
            for key, junction in unfed.items():
                junction.inputs.append((block, after.get(key, UNBOUND)))
        for junction in junctions.values():
            junction.open = False
        return wider

    def attempt(self, action: Callable[[], bool]) -> None:
        """Evaluate `action` from the present place until it gives True, and keep only that evaluation."""
        before, mark = Path(self.b.block, self.variables), self._mark()
        while True:
            self._enter(Path(approach := self._block(), Variables(before.variables)))
            if action():
                break
            self._discard(*mark)
        self._end(before.block, mir.JumpOp, (), [approach])

    def widen(self, key: Hashable, kinds: dict[Place, NumberType]) -> None:
        """Give some of a variable's numbers other types. They are converted only if it is read."""
        before, self.b.block = self.b.block, self._block()
        self._end(before, mir.JumpOp, (), [self.b.block])
        junction = Junction([(before, self.variables[key])], self.b.location, from_host=True, wider=kinds)
        self.variables[key] = Pending(junction, self.b.block)

    @contextlib.contextmanager
    def apart(self, arguments: Sequence[dtypes.DType]) -> Iterator[list[Block]]:
        """Evaluate into a graph of its own, which may read the variables. The list gets its blocks."""
        outside, home, first = Path(self.b.block, self.variables), self.home, len(self.blocks)
        self.home, self._foreign = self._block(*arguments), outside.variables
        self._enter(Path(self.home, Variables(outside.variables)))
        blocks: list[Block] = []
        yield blocks
        # A test may have narrowed an `Either`, which changes nothing. Names are watched where they are assigned.
        for key in differences([outside.variables, self.variables])[1]:
            value = outside.variables.get(key, UNBOUND)
            if self.variables.get(key, UNBOUND) is not value and not isinstance(self.merger.resolve(value), Either):
                self.require_own(key)
        blocks += self.blocks[first:]
        del self.blocks[first:]
        self.home, self._foreign = home, Variables()
        self._enter(outside)

    def require_own(self, key: Hashable) -> None:
        if key in self._foreign:
            problem = "the function of tile.map runs on each element, in any order, and cannot change outer variables"
            raise CompileError(problem, remedy="Return the value, and reduce the tile of them.")

    def _mark(self) -> tuple[int, int, int]:
        return len(self.blocks), self._open_paths, self.b.ops

    def _discard(self, first: int, open_paths: int, ops: int) -> None:
        """All that was made since a mark."""
        self.b.spend(4 * (self.b.ops - ops))
        self._open_paths, self.b.ops = open_paths, ops
        for block in self.blocks[first:]:
            self._discarded.add(block)
            for op in block.ops:
                op.drop_all_references()
        del self.blocks[first:]

    # Blocks

    def finish(self) -> None:
        if self.live:
            self._end(self.b.block, mir.ReturnOp, (), ())

    def _block(self, *arguments: dtypes.DType) -> Block:
        self.blocks.append(Block(arg_types=[kir.value_type(dtype) for dtype in arguments]))
        return self.blocks[-1]

    def _enter(self, path: Path) -> None:
        self.b.block, self.variables, self.live = path.block, path.variables, True

    def _end(self, block: Block, kind: type[mir.BranchOp], operands: Sequence[SSAValue], to: Sequence[Block]) -> None:
        self.b.ops += 1
        block.add_op(kind.create(operands=operands, successors=to, location=self.b.location))

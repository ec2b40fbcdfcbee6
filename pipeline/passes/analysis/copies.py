"""What a later compiler may find a value to be, once it has unrolled loops, settled branches and forwarded stores."""

from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Sequence
from functools import cache, partial

from xdsl.ir import BlockArgument, Operation, OpResult, SSAValue
from xdsl.utils.disjoint_set import DisjointSet

from ...core.dtypes import BOOL, I64, U64
from ...dialects import kir
from .dependence import cycles, dependents

Test = Callable[[SSAValue], object]
Links = Callable[[SSAValue], Sequence[SSAValue]]

PASS_ON = "select", "cast", "bitcast"
"""The rows whose result may be an operand, in the same type or another."""


def is_constant(value: SSAValue) -> bool:
    return kir.constant_of(value) is not None


def is_long(value: SSAValue) -> bool:
    return kir.number_dtype(value) in (I64, U64)


@cache
def made_by(*rows: str) -> Test:
    return lambda value: kir.defined_by(value, *rows)


@cache
def equal_to(*numbers: int) -> Test:
    """A test for an integer constant with the bits of one of these numbers."""

    def test(value: SSAValue) -> bool:
        found = kir.constant_of(value)
        return isinstance(found, int) and any((found - n) % 2 ** kir.dtype_of(value).bits == 0 for n in numbers)

    return test


IS_MINUS_ONE = equal_to(-1, 2**32 - 1)
"""Or it is once it has been cut to a word."""


def _is_variable(value: SSAValue) -> bool:
    """A choice is no copy of its condition."""
    return not is_constant(value) and kir.number_dtype(value) is not BOOL


class Copies:
    """Traces the operands of some ops back to the values that they may be copies of.

    It searches as it is asked, so the ops that it traces through must not change meanwhile.
    """

    def __init__(self, ops: Sequence[kir.ScalarOp]) -> None:
        self._operands = [value for op in ops for value in op.operands]
        # A loop finds its exit by a search of its body.
        self._exit_of: Callable[[kir.WhileOp], kir.ConditionOp] = cache(lambda loop: loop.exit)
        self._answers: dict[tuple[Test, tuple[str, ...]], dict[SSAValue, bool]] = defaultdict(dict)
        self._families = cache(self._find_families)

    def may_be(self, value: SSAValue, test: Test, through: tuple[str, ...] = ()) -> bool:
        """An op of a row in `through` counts as a copy of each operand. No value is searched twice for one `test`."""
        answers = self._answers[test, through]
        if value not in answers:
            users = dependents([value], lambda source: () if source in answers else self._originals(through, source))
            causes = (one for one in users if (answers[one] if one in answers else test(one)))
            found = dependents(causes, users.__getitem__)
            answers.update((one, one in found) for one in users)
        return answers[value]

    def beside(self, op: kir.ScalarOp, test: Test) -> list[int]:
        """The places of those of its two operands whose other may pass the test."""
        return [place for place in (0, 1) if self.may_be(op.operands[1 - place], test, PASS_ON)]

    def sources(self, values: Iterable[SSAValue], through: tuple[str, ...]) -> Container[SSAValue]:
        """The values, and all that they may be copies of."""
        return dependents(values, partial(self._originals, through))

    def fed_back(
        self, places: Sequence[tuple[Operation, int]], through: tuple[str, ...]
    ) -> list[tuple[Operation, int]]:
        """Those operands that may be made, by the rows in `through`, of their own op's result."""
        leaders = cycles((op.results[0] for op, _ in places), partial(self._originals, through))
        return [(op, at) for op, at in places if leaders.get(op.operands[at]) is leaders[op.results[0]]]

    def family(self, value: SSAValue, links: Links = lambda value: ()) -> SSAValue:
        """It is the same for any two values that may be copies of one. A constant, which many share, stands alone.

        A value also counts as a copy of its `links`. Each new such function searches the kernel.
        """
        return self._families(links).get(value, value)

    def _find_families(self, links: Links) -> dict[SSAValue, SSAValue]:
        def originals(value: SSAValue) -> list[SSAValue]:
            return [*filter(_is_variable, self._originals(PASS_ON, value)), *links(value)]

        copies = dependents(self._operands, originals)
        families = DisjointSet(list(copies))
        for original, made in copies.items():
            for copy in made:
                families.union(original, copy)
        return {value: families.find(value) for value in copies}

    def _originals(self, through: tuple[str, ...], value: SSAValue) -> Sequence[SSAValue]:
        if isinstance(value.type, kir.MemoryType):
            return [use.operation.values[0] for use in value.uses if isinstance(use.operation, kir.StoreOp)]
        if isinstance(value, BlockArgument):
            loop = value.block.parent_op()
            return [loop.initial[value.index], loop.following[value.index]] if isinstance(loop, kir.WhileOp) else []
        assert isinstance(value, OpResult)
        match op := value.op:
            case kir.IfOp():
                return [kir.terminator(side).operands[value.index] for side in (op.then, op.otherwise)]
            case kir.WhileOp():
                return [self._exit_of(op).operands[1 + value.index]]
            case kir.LoadOp():
                return [op.base]
            case kir.PickOp() | kir.PackOp():
                return op.operands
        return op.operands if kir.defined_by(value, *through) else []

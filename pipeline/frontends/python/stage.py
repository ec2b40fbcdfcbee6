"""The state of one translation, and the way into the rules for expressions and statements."""

import ast
import contextlib
import types
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from xdsl.dialects.builtin import LocationAttr

from ...core import limits
from ...core.errors import CompileError, Frame
from ...core.manifest import Manifest
from ...core.specialization import Geometry
from ...core.targets import Target
from ...dialects import kir
from ...dialects.locations import locate
from .flow import Flow, Label
from .numbers import Numbers
from .sizes import MEASURED, measure
from .values import Either, Root, Value

RuleT = TypeVar("RuleT", bound=Callable[..., Any])

_RULES: dict[type[ast.AST], Callable[["Stage", Any], Value]] = {}

_MAKERS = ast.Tuple, ast.List, ast.ListComp, ast.Call, ast.BinOp, ast.JoinedStr
"""These can give a larger value than any that there was."""

_NO_DICTS = "Use a tuple, a NamedTuple or `match`."
_UNSUPPORTED = {
    "Dict": ("a dict", _NO_DICTS),
    "DictComp": ("a dict", _NO_DICTS),
    "Set": ("a set", "Use a tuple."),
    "SetComp": ("a set", "Use a tuple."),
    "Try": ("`try`", "Test for the case with `if`."),
    "TryStar": ("`try`", "Test for the case with `if`."),
    "ClassDef": ("a class definition", "Define the class outside the kernel."),
    "Await": ("`await`", "Wait on the host."),
}


def rule(*kinds: type[ast.AST]) -> Callable[[RuleT], RuleT]:
    """Makes the function the meaning of these kinds of node."""

    def register(function: RuleT) -> RuleT:
        _RULES.update(dict.fromkeys(kinds, function))
        return function

    return register


@dataclass(eq=False)
class Scope:
    """The names of one call or comprehension. A variable's key is (scope, name)."""

    names: frozenset[str]
    parent: "Scope | None"
    host: types.FunctionType
    """The function whose closure and globals lie beyond the outermost scope."""
    declared_global: frozenset[str] = frozenset()

    def owner(self, name: str) -> "Scope | None":
        scope: Scope | None = self
        while scope and name not in scope.names:
            scope = None if name in scope.declared_global else scope.parent
        return scope


@dataclass(frozen=True)
class Context:
    """What the code that is being evaluated lies inside."""

    scope: Scope
    file: str | None = None
    """None in Ruda's own functions, whose lines mean nothing to users."""
    caller: LocationAttr | None = None
    depth: int = 0
    returns: Label | None = None
    breaks: Label | None = None
    continues: Label | None = None
    unsafe: bool = False
    check_bounds: bool = True
    locations: dict[int, LocationAttr] = field(default_factory=dict)


class Stage:
    def __init__(self, numbers: Numbers, geometry: Geometry, target: Target, context: Context, tf32: bool) -> None:
        self.b = numbers.b
        self.n, self.flow = numbers, Flow(numbers)
        self.geometry, self.target, self.context = geometry, target, context
        self.tf32 = tf32
        """Products of f32 may round their factors."""
        self.manifest = Manifest()
        self.tables: dict[Hashable, Root] = {}
        self.table_bytes = 0
        self.admitted: dict[int, tuple[Any, Value]] = {}
        """By its id, a tuple or an array of the host's, which so keeps that id, and what it is here."""
        self._depth = 0

    def evaluate(self, node: ast.expr | ast.stmt) -> Value:
        outer = self.b.location
        self.move_to(node)
        if type(node) not in _RULES:
            kind = type(node).__name__
            name, remedy = _UNSUPPORTED.get(kind, (f"this syntax ({kind})", "Do this on the host."))
            raise CompileError(f"a kernel cannot contain {name}", remedy=remedy)
        if self._depth >= limits.SYNTAX_DEPTH:
            problem = f"expressions, statements and calls nest more than {limits.SYNTAX_DEPTH:,} deep here"
            raise CompileError(problem, remedy="Assign parts of the expression to variables, or write a loop.")
        self.b.spend(1)
        self._depth += 1
        try:
            value = _RULES[type(node)](self, node)
        finally:
            self._depth -= 1
        if isinstance(node, _MAKERS):
            self.measured(value)
        # An error leaves the location where it arose.
        self.b.location = outer
        return value

    def measured(self, value: Value) -> Value:
        """Whatever makes a tuple, a string or the like passes it through this, which refuses one past the limits."""
        if isinstance(value, MEASURED):
            self.b.spend(measure(value) >> 8)
        return value

    def execute(self, statements: Iterable[ast.stmt]) -> None:
        for statement in statements:
            if not self.flow.live:
                break
            self.evaluate(statement)

    def move_to(self, node: ast.expr | ast.stmt | ast.pattern) -> None:
        context = self.context
        if context.file is not None:
            if node.lineno not in context.locations:
                context.locations[node.lineno] = locate(Frame(context.file, node.lineno), context.caller)
            self.b.location = context.locations[node.lineno]

    @contextlib.contextmanager
    def within(self, context: Context | None = None, **changes: Any) -> Iterator[None]:
        outer, location = self.context, self.b.location
        self.context = replace(context or outer, **changes)
        yield
        self.context, self.b.location = outer, location

    def keys(self, names: Iterable[str]) -> list[Hashable]:
        return [(self.context.scope.owner(name), name) for name in sorted(names)]

    def at_top(self) -> kir.Builder:
        """Builds what must be visible on every path."""
        return kir.Builder.at_start(self.flow.blocks[0], self.b.location)

    def by_cases(self, action: Callable[..., Value], *operands: Value) -> Value:
        """`action(*operands)`, on a branch for each alternative of any operand that is an `Either`."""
        for place, operand in enumerate(operands):
            if isinstance(operand, Either):
                done = self.flow.label()
                for alternative in self.flow.cases(operand):
                    self.flow.give(done, self.by_cases(action, *operands[:place], alternative, *operands[place + 1 :]))
                return self.flow.result(done)
        return action(*operands)

"""The meaning of each kind of statement."""

import ast
import importlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from ...core import dtypes
from ...core.errors import CompileError, LaunchError
from . import operators
from .arithmetic import negate
from .calls import call, on_host
from .conditions import holds, rule_out_none, test
from .expressions import OPERATORS, closure
from .flow import Label
from .iteration import for_each
from .objects import attribute
from .source import assigned_names
from .stage import Stage, rule
from .subscripts import evaluate_index, get_item, set_item
from .targets import assign, assign_name, set_attribute
from .texts import formatted, has_cases, report
from .unrolling import Rounds
from .values import Scalar, Symbolic, Value


@rule(ast.Pass, ast.Global, ast.Nonlocal)
def _nothing(s: Stage, node: ast.stmt) -> None:
    pass


@rule(ast.Expr)
def _expression(s: Stage, node: ast.Expr) -> None:
    s.evaluate(node.value)


@rule(ast.Assign)
def _assign(s: Stage, node: ast.Assign) -> None:
    value = s.evaluate(node.value)
    for target in node.targets:
        assign(s, target, value)


@rule(ast.AnnAssign)
def _annotated(s: Stage, node: ast.AnnAssign) -> None:
    if node.value:
        assign(s, node.target, s.evaluate(node.value))


@rule(ast.AugAssign)
def _augmented(s: Stage, node: ast.AugAssign) -> None:
    def updated(old: Value) -> Value:
        new = operators.in_place(s, OPERATORS[type(node.op)], old, s.evaluate(node.value))
        return s.measured(new)

    if isinstance(node.target, ast.Name):
        assign(s, node.target, updated(s.evaluate(node.target)))
    elif isinstance(node.target, ast.Attribute):
        owner, name = s.evaluate(node.target.value), node.target.attr
        set_attribute(s, owner, name, updated(attribute(s, owner, name)))
    else:
        owner, index = s.evaluate(node.target.value), evaluate_index(s, node.target.slice)
        set_item(s, owner, index, updated(get_item(s, owner, index)))


@rule(ast.Delete)
def _delete(s: Stage, node: ast.Delete) -> None:
    for target in node.targets:
        if not isinstance(target, ast.Name) or s.context.scope.owner(target.id) is None:
            raise CompileError("a kernel can delete only its own variables", remedy="Make a new value without it.")
        s.flow.variables.take(s.keys([target.id])[0])


@rule(ast.FunctionDef)
def _define(s: Stage, node: ast.FunctionDef) -> None:
    decorators = [s.evaluate(decorator) for decorator in node.decorator_list]
    function = closure(s, node)
    for decorator in reversed(decorators):
        function = call(s, decorator, function)
    assign_name(s, node.name, function)


@rule(ast.Import, ast.ImportFrom)
def _import(s: Stage, node: ast.Import | ast.ImportFrom) -> None:
    package = s.context.scope.host.__globals__.get("__package__")

    def load(name: str) -> Value:
        try:
            return importlib.import_module(name, package)
        except ImportError as error:
            raise CompileError(str(error), remedy="Correct the import.") from None

    for alias in node.names:
        if isinstance(node, ast.ImportFrom):
            value = attribute(s, load("." * node.level + (node.module or "")), alias.name)
        else:
            value = load(alias.name)
            value = value if alias.asname else load(alias.name.partition(".")[0])
        assign_name(s, alias.asname or alias.name.partition(".")[0], value)


@rule(ast.Return)
def _return(s: Stage, node: ast.Return) -> None:
    value = s.evaluate(node.value) if node.value else None
    if s.context.depth == 1 and value is not None:
        if s.context.scope.host.__code__.co_name != "<lambda>":
            raise CompileError("a kernel returns nothing", remedy="Store the result in a tensor.")
        value = None
    assert s.context.returns is not None
    s.flow.give(s.context.returns, value)


@rule(ast.Break, ast.Continue)
def _leave(s: Stage, node: ast.Break | ast.Continue) -> None:
    label = s.context.breaks if isinstance(node, ast.Break) else s.context.continues
    assert label is not None
    s.flow.goto(label)


@rule(ast.If)
def _if(s: Stage, node: ast.If) -> None:
    flow, done = s.flow, s.flow.label()
    rest: list[ast.stmt] = [node]
    # The arms of an `elif` chain all meet in one place.
    while flow.live and len(rest) == 1 and isinstance(arm := rest[0], ast.If):
        test(s, arm.test, yes := flow.label(), no := flow.label())
        if flow.resume(yes):
            s.execute(arm.body)
            flow.goto(done)
        flow.resume(no)
        rest = arm.orelse
    s.execute(rest)
    flow.resume(done)


def _run_round(s: Stage, node: ast.For | ast.While, done: Label) -> None:
    with s.within(breaks=done, continues=(again := s.flow.label())):
        s.execute(node.body)
    s.flow.resume(again)


@rule(ast.While)
def _while(s: Stage, node: ast.While) -> None:
    flow = s.flow
    exhausted, done = flow.label(), flow.label()

    def one_round() -> None:
        test(s, node.test, more := flow.label(), exhausted)
        if flow.resume(more):
            _run_round(s, node, done)

    flow.loop(s.keys(assigned_names([node.test, *node.body])), one_round)
    flow.resume(exhausted)
    s.execute(node.orelse)
    flow.resume(done)


@rule(ast.For)
def _for(s: Stage, node: ast.For) -> None:
    done, rounds = s.flow.label(), Rounds(s.flow, s.keys(assigned_names([node.target])))

    def one_round(item: Value) -> None:
        assign(s, node.target, item)
        if s.context.file is None:
            _run_round(s, node, done)  # The builtins, such as `sum`, keep NumPy's types.
        else:
            rounds.run(partial(_run_round, s, node, done))

    for_each(s, s.evaluate(node.iter), one_round, s.keys(assigned_names([node.target, *node.body])))
    s.execute(node.orelse)
    s.flow.resume(done)


@dataclass(frozen=True, eq=False)
class Unsafe(Symbolic):
    noun = "ruda.unsafe()"

    check_bounds: bool


@rule(ast.With)
def _with(s: Stage, node: ast.With) -> None:
    check_bounds = s.context.check_bounds
    for item in node.items:
        if not isinstance(manager := s.evaluate(item.context_expr), Unsafe):
            raise CompileError("in a kernel, `with` takes only ruda.unsafe()", remedy="Leave the `with` out.")
        check_bounds &= manager.check_bounds
        if item.optional_vars:
            assign(s, item.optional_vars, None)
    with s.within(unsafe=True, check_bounds=check_bounds):
        s.execute(node.body)


@rule(ast.Assert)
def _assert(s: Stage, node: ast.Assert) -> None:
    condition = holds(s, node.test)

    def on_failure(action: Callable[[], None]) -> None:
        s.flow.when(negate(s.n, condition), action)
        if isinstance(condition, Scalar) and condition.from_host:
            s.b.check("AssertionError", condition.parts[0], ())  # Stated plainly, it can join the contract.

    def check(condition: Value) -> None:
        text = formatted(s, s.evaluate(node.msg), "s") if node.msg else ""
        if isinstance(condition, Scalar) and has_cases(text):
            on_failure(lambda: report(s, text, partial(s.b.check, "AssertionError", s.n.raw(False, dtypes.BOOL))))
            return
        if condition is False and s.flow.is_only_path and isinstance(text, str):
            # What follows may rely on it, and would give a stranger error.
            problem = f"the launch breaks the kernel's contract{': ' if text else ''}{text}"
            raise LaunchError(problem, remedy="Launch it with arguments and a geometry that make this true.")
        report(s, text, partial(s.b.check, "AssertionError", s.n.raw(condition, dtypes.BOOL)))

    if condition is not True and (node.msg is None or _is_harmless(node.msg)):
        check(condition)
    else:
        # The message may have effects, or read what exists only when the assertion fails.
        on_failure(lambda: check(False))
    rule_out_none(s, node.test)


def _is_harmless(message: ast.expr) -> bool:
    def is_plain(node: ast.AST) -> bool:
        match node:
            case ast.Call(func=ast.Name(id="len")) | ast.Subscript(value=ast.Attribute(attr="shape")):
                return True
            case ast.Call(func=ast.Attribute(value=ast.Constant(), attr="format")):
                return True
        return not isinstance(node, ast.Call | ast.Subscript | ast.NamedExpr)

    return all(map(is_plain, ast.walk(message)))


@rule(ast.Raise)
def _raise(s: Stage, node: ast.Raise) -> None:
    if s.flow.is_only_path and isinstance(node.exc, ast.Call):
        kind, arguments = s.evaluate(node.exc.func), [s.evaluate(argument) for argument in node.exc.args]
        if isinstance(kind, type) and issubclass(kind, BaseException) and all(isinstance(a, str) for a in arguments):
            raise CompileError(f"{kind.__name__}: {on_host(s, kind, arguments)}", remedy="The kernel raises this.")
    raise CompileError("a kernel cannot raise an exception at run time", remedy="Use `assert condition, message`.")

"""Calls. A Python function is evaluated in place, and a library's function has a rule of its own."""

import ast
import inspect
import re
import sys
import types
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import Any, TypeVar

import numpy as np

from ...core import limits
from ...core.errors import CompileError
from ...core.manifest import Place, is_settled
from .captures import admit, watch
from .inertness import are_inert
from .sizes import foresee
from .source import FunctionNode, assigned_names, body_of, is_generated, is_users, own_nodes, tree_of
from .stage import Context, Scope, Stage
from .suggestions import for_call, host_name
from .tiles.windows import as_operands
from .values import Bound, Either, Function, Keywords, List, Value, describe, is_constant

_PRELUDE = f"{__package__}.library.prelude"
_ORDERINGS = ("__lt__", "__le__", "__gt__", "__ge__")

RunT = TypeVar("RunT", bound=Callable[..., Any])


@dataclass(frozen=True, eq=False)
class Closure(Function):
    node: FunctionNode
    scope: Scope
    file: str | None
    defaults: Sequence[Value]
    keyword_defaults: Mapping[str, Value]

    @property
    def name(self) -> str:
        return getattr(self.node, "name", "lambda")


@dataclass(frozen=True, eq=False)
class Intrinsic(Function):
    """A function whose meaning the front end has itself. `run` takes the stage first."""

    name: str
    run: Callable[..., Value]
    takes_either: bool = False
    """It looks after an `Either` argument itself."""
    takes_numbers: bool = False
    """A 0-D tensor is given to it as its element, and beside a tile a constant table is one too."""

    @cached_property
    def signature(self) -> inspect.Signature:
        return inspect.signature(self.run)


LIBRARY: dict[str, Value] = {}
"""What stands in for a library's function, by the name that `qualified` gives."""

FALLBACKS: list[Callable[[Stage, Any], Value]] = []
"""Each may know what to call for a kind of object, such as a class; None if not."""


def qualified(function: Any) -> str | None:
    """Such as "math.sin", if that is the very object."""
    owner = getattr(function, "__objclass__", None)
    module = "numpy" if isinstance(function, np.ufunc) else getattr(owner or function, "__module__", None)
    name = getattr(function, "__name__", None)
    if not isinstance(module, str) or not isinstance(name, str) or not is_settled(module):
        return None
    if getattr(owner or sys.modules.get(module), name, None) is not function:
        return None
    return f"{owner.__name__ if owner else module.lstrip('_')}.{name}"


def intrinsic(*functions: Any, takes_either: bool = False, takes_numbers: bool = False) -> Callable[[RunT], RunT]:
    """Makes `run` the meaning of these functions, which are given as themselves or by name."""

    def register(run: RunT) -> RunT:
        for function in functions:
            name = function if isinstance(function, str) else qualified(function)
            assert name is not None
            shown = re.sub(r"^builtins\.|\.language(\.(functions|memory|positions))?", "", name)
            LIBRARY[name] = Intrinsic(shown, run, takes_either, takes_numbers)
        return run

    return register


on_numbers = partial(intrinsic, takes_numbers=True)


def call(s: Stage, function: Value, /, *arguments: Value, **keywords: Value) -> Value:
    return invoke(s, function, arguments, keywords)


def invoke(s: Stage, function: Value, arguments: Sequence[Value], keywords: Mapping[str, Value]) -> Value:
    match function:
        case Either():
            return s.by_cases(lambda one: invoke(s, one, arguments, keywords), function)
        case Bound():
            return invoke(
                s, function.function, (*function.arguments, *arguments), {**dict(function.keywords), **keywords}
            )
        case Closure():
            return inline(s, function, bind(function.name, signature_of(function), arguments, keywords))
        case Intrinsic():
            bind(function.name, function.signature, (s, *arguments), keywords, hidden=1)

            def run(*values: Value) -> Value:
                if function.takes_numbers:
                    values = tuple(as_operands(s, values, eager=function.name.startswith("numpy.")))
                named = dict(zip(keywords, values[len(arguments) :], strict=True))
                return function.run(s, *values[: len(arguments)], **named)

            given = (*arguments, *keywords.values())
            return run(*given) if function.takes_either else s.by_cases(run, *given)
    return invoke(s, stand_in(s, function), arguments, keywords)


def stand_in(s: Stage, function: Any) -> Value:
    """What to call for an object of the host's."""
    name = qualified(function)
    if name in LIBRARY:
        return LIBRARY[name]
    if public := host_name(function):
        raise CompileError(f"a kernel cannot call {public}", remedy=for_call(public))
    if has_body(function):
        return closure_of(s, function)
    for fallback in FALLBACKS:
        if (found := fallback(s, function)) is not None:
            return found
    if not callable(function):
        raise CompileError(f"{describe(function)} cannot be called", remedy="Leave out the parentheses.")
    shown = (name or getattr(function, "__qualname__", type(function).__name__)).removeprefix("builtins.")
    raise CompileError(f"a kernel cannot call {shown}", remedy=for_call(shown))


def has_body(function: Any) -> bool:
    """Its source is its meaning: it is the user's, the prelude's, or a comparison that `total_ordering` filled in."""
    if not isinstance(function, types.FunctionType) or is_generated(function):
        return False
    is_ordering = function.__module__ == "functools" and function.__name__ in _ORDERINGS
    return is_ordering or is_users(function) or function.__module__ == _PRELUDE


def closure_of(s: Stage, function: types.FunctionType) -> Closure:
    name, file = function.__name__, function.__code__.co_filename if is_users(function) else None
    if file is not None:
        # Reloading in a notebook changes functions in place.
        for part in ("__code__", "__defaults__", "__kwdefaults__"):
            if getattr(function, part):
                watch(s, Place("attribute", function, part), name)
    scope = Scope(frozenset(), None, function)
    return Closure(tree_of(function), scope, file, function.__defaults__ or (), function.__kwdefaults__ or {})


def signature_of(closure: Closure) -> inspect.Signature:
    given, make = closure.node.args, inspect.Parameter
    positional = [(a.arg, make.POSITIONAL_ONLY) for a in given.posonlyargs]
    ordered: list[tuple[str, Any]] = [*positional, *((a.arg, make.POSITIONAL_OR_KEYWORD) for a in given.args)]
    defaults = dict(zip((name for name, _ in reversed(ordered)), reversed(closure.defaults), strict=False))
    defaults |= closure.keyword_defaults
    ordered += [(given.vararg.arg, make.VAR_POSITIONAL)] if given.vararg else []
    ordered += [(a.arg, make.KEYWORD_ONLY) for a in given.kwonlyargs]
    ordered += [(given.kwarg.arg, make.VAR_KEYWORD)] if given.kwarg else []
    parameters = (make(n, kind, default=Default(defaults[n]) if n in defaults else make.empty) for n, kind in ordered)
    return inspect.Signature(list(parameters))


@dataclass(frozen=True)
class Default:
    """It comes from the host, and is admitted only if it is used."""

    value: Any


def bind(
    name: str, signature: inspect.Signature, arguments: Sequence[Value], keywords: Mapping[str, Value], hidden: int = 0
) -> dict[str, Value]:
    """The first `hidden` arguments are not the user's."""
    try:
        bound = signature.bind(*arguments, **keywords)
    except TypeError as error:
        names = list(signature.parameters)[hidden:]
        raise CompileError(f"{name}(): {error}", remedy=f"Its parameters are: {', '.join(names) or 'none'}.") from None
    bound.apply_defaults()
    return dict(bound.arguments)


@cache
def _survey(node: FunctionNode) -> tuple[frozenset[str], frozenset[str], bool]:
    """The function's own names, its `global` ones, and whether something that it makes could outlive it."""
    nodes = list(own_nodes(node))
    if isinstance(node, ast.AsyncFunctionDef) or any(isinstance(n, ast.Yield | ast.YieldFrom) for n in nodes):
        problem = f"{getattr(node, 'name', 'lambda')} is a generator or a coroutine, which a kernel cannot run"
        raise CompileError(problem, remedy="Return a tuple or a generator expression.")
    in_module, further_out = (
        frozenset(name for n in nodes if isinstance(n, kind) for name in n.names) for kind in (ast.Global, ast.Nonlocal)
    )
    parameters = {n.arg for n in ast.iter_child_nodes(node.args) if isinstance(n, ast.arg)}
    captures = any(isinstance(n, FunctionNode | ast.GeneratorExp) for n in nodes)
    return frozenset((assigned_names(body_of(node)) | parameters) - in_module - further_out), in_module, captures


def inline(s: Stage, closure: Closure, parameters: Mapping[str, Value]) -> Value:
    outer, flow = s.context, s.flow
    if outer.depth >= limits.CALL_DEPTH:
        raise CompileError(
            f"calls nest more than {limits.CALL_DEPTH} deep at this call of {closure.name}",
            remedy="Recursion must end on a compile-time value. Write a loop.",
        )
    s.b.spend(8)
    names, declared_global, captures = _survey(closure.node)
    scope, returns = Scope(names, closure.scope, closure.scope.host, declared_global), flow.label()
    for name, value in parameters.items():
        value = admit(s, value.value, name) if isinstance(value, Default) else value
        flow.variables[scope, name] = Keywords(value) if isinstance(value, dict) else value
    caller = s.b.location if outer.depth else None
    context = Context(scope, closure.file, caller, outer.depth + 1, returns)
    with s.within(context, unsafe=outer.unsafe, check_bounds=outer.check_bounds):
        s.execute(body_of(closure.node))
        if flow.live:
            flow.give(returns, None)
    result = flow.result(returns, f"what {closure.name}() returns")
    for name in () if captures else names:
        flow.variables.take((scope, name))
    return result


def on_host(s: Stage, function: Any, arguments: Iterable[Value], keywords: Mapping[str, Value] | None = None) -> Value:
    """Let Python apply a function that has no effects to compile-time values."""
    arguments, keywords = tuple(arguments), keywords or {}
    s.b.spend(foresee(function, arguments, keywords))
    return apply_on_host(s, function, arguments, keywords)


def apply_on_host(s: Stage, function: Any, arguments: Sequence[Value], keywords: Mapping[str, Value]) -> Value:
    """For a call that has been paid for."""
    name = getattr(function, "__name__", "this")
    for value in (*arguments, *keywords.values()):
        if not is_constant(value):
            problem = f"{name} needs compile-time values, and is given {describe(value)} that is known only at run time"
            raise CompileError(problem, remedy="Annotate the parameter that it comes from with ruda.Const.")
    try:
        result = function(*arguments, **keywords)
    except (ArithmeticError, AttributeError, LookupError, MemoryError, TypeError, ValueError) as error:
        raise CompileError(f"{type(error).__name__}: {error}", remedy="Python would raise this here too.") from None
    if not are_inert((function, *arguments, *keywords.values())):
        watch(s, Place("call", partial(_outcome, function, arguments, keywords)), f"{name}(...)")
    return new_list(s, admit(s, tuple(result), name)) if isinstance(result, list) else admit(s, result, name)


def _outcome(function: Any, arguments: Sequence[Any], keywords: Mapping[str, Any]) -> Any:
    """For a later launch to compare. If the call now fails, compiling again will say where."""
    try:
        result = function(*arguments, **keywords)
    except Exception as error:
        return error
    return tuple(result) if isinstance(result, list) else result


def new_list(s: Stage, items: Iterable[Value]) -> List:
    made = List(tuple(items))
    s.flow.variables[made] = made.items
    return made

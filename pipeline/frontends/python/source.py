"""Finds the syntax tree of a function, and makes sure that it is the code which Python is running."""

import __future__

import ast
import contextlib
import copy
import dis
import inspect
import linecache
import types
import warnings
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from ...core.errors import CompileError, Frame
from ...core.manifest import is_settled

FunctionNode = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda

_MARK = 1 << 24
"""A line number that no file has."""

_trees: dict[tuple[str, types.CodeType], FunctionNode] = {}


def tree_of(function: types.FunctionType) -> FunctionNode:
    code = function.__code__
    key = code.co_filename, code
    if key not in _trees:
        found = _find(function)
        if found is None:
            # A reloaded module is newer than the lines that Python remembers.
            linecache.checkcache(code.co_filename)
            found = _find(function)
        if found is None:
            raise _no_source(function)
        _trees[key] = found
    return _trees[key]


def _no_source(function: types.FunctionType) -> CompileError:
    code = function.__code__
    if hasattr(function, "_rust"):
        return CompileError(
            f"a Python kernel cannot call the Rust kernel {code.co_name}", remedy="Launch each in turn."
        )
    if linecache.getlines(code.co_filename):
        problem = f"the source of {function.__name__} has changed since Python loaded it"
        return CompileError(problem, [Frame(code.co_filename, code.co_firstlineno)], "Reload its module, or restart.")
    return CompileError(
        f"{function.__name__} has no source, which Ruda needs in order to compile it",
        remedy="Define it in a file or a notebook cell, not with exec, `python -c` or at the plain prompt.",
    )


@lru_cache(maxsize=64)
def _parse(text: str) -> list[ast.stmt]:
    try:
        return ast.parse(text).body
    except SyntaxError:
        return []


def _first_line(node: ast.stmt | ast.Lambda) -> int:
    return min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))


def _find(function: types.FunctionType) -> FunctionNode | None:
    code, line = function.__code__, function.__code__.co_firstlineno
    # Python has already given the file's warnings once.
    with warnings.catch_warnings(action="ignore"):
        for statement in _parse("".join(linecache.getlines(code.co_filename, function.__globals__))):
            if _first_line(statement) <= line <= (statement.end_lineno or line):
                nodes = [
                    node
                    for node in ast.walk(statement)
                    if isinstance(node, FunctionNode)
                    and (_first_line(node), getattr(node, "name", "<lambda>")) == (line, code.co_name)
                ]
                if found := _source_of(code, nodes, statement):
                    return _with_private_names(found, statement)
    return None


_NAME_FIELDS = {ast.Name: "id", ast.Attribute: "attr", ast.arg: "arg", ast.FunctionDef: "name"}


def _with_private_names(function: FunctionNode, statement: ast.stmt) -> FunctionNode:
    """Inside a class `C`, Python reads `__name` as `_C__name`."""
    classes = [node for node in ast.walk(statement) if isinstance(node, ast.ClassDef) and function in ast.walk(node)]
    if not classes or not (prefix := classes[-1].name.lstrip("_")):
        return function
    function = copy.deepcopy(function)
    for node in ast.walk(function):
        part = _NAME_FIELDS.get(type(node))
        if part and (name := getattr(node, part)).startswith("__") and not name.endswith("__"):
            setattr(node, part, f"_{prefix}{name}")
    return function


def _source_of(code: types.CodeType, nodes: list[FunctionNode], statement: ast.stmt) -> FunctionNode | None:
    """The node that compiles to this code. That tells apart the lambdas of one line, and notices an edited file."""
    if len(nodes) == 1 and _is_instrumented(code):
        return nodes[0]
    flags = code.co_flags & __future__.annotations.compiler_flag | ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
    meaning = _meaning(code)
    for node in nodes:
        marked = _MARK if len(nodes) > 1 else code.co_firstlineno
        with _starting_at(node, marked) if len(nodes) > 1 else contextlib.nullcontext():
            module = compile(ast.Module([statement], []), code.co_filename, "exec", flags, dont_inherit=True)
        if any(twin.co_firstlineno == marked and _meaning(twin) == meaning for twin in _nested(module)):
            return node
    return None


@contextlib.contextmanager
def _starting_at(node: FunctionNode, line: int) -> Iterator[None]:
    saved = node.lineno, node.end_lineno
    node.lineno, node.end_lineno = line, line + 1
    try:
        yield
    finally:
        node.lineno, node.end_lineno = saved


def _nested(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _nested(constant)


def _is_instrumented(code: types.CodeType) -> bool:
    """An import hook, such as pytest's for `assert`, leaves names that no source could hold."""
    return not all(
        part.isidentifier() for inner in _nested(code) for name in inner.co_names for part in name.split(".")
    )


_CALL_PROTOCOL = {"PUSH_NULL", "EXTENDED_ARG", "NOP"}


def _meaning(code: types.CodeType) -> list[tuple[str, Any]]:
    """The instructions, less the way that methods are called, which depends on the rest of the file."""

    def operand(instruction: dis.Instruction) -> Any:
        value = instruction.argval
        if isinstance(value, types.CodeType):
            return _meaning(value)
        if instruction.opcode in dis.hasjrel:
            return None
        return value if isinstance(value, frozenset) else repr(value)

    instructions = (i for i in dis.get_instructions(code) if i.opname not in _CALL_PROTOCOL)
    return [(i.opname.replace("LOAD_METHOD", "LOAD_ATTR"), operand(i)) for i in instructions]


_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef)


def assigned_names(nodes: Any) -> set[str]:
    """The names that these statements or expressions bind in their own scope."""
    names: set[str] = set()
    pending = list(nodes)
    while pending:
        match node := pending.pop():
            case ast.Name(ctx=ast.Store() | ast.Del()):
                names.add(node.id)
            case ast.comprehension():
                pending += [node.iter, *node.ifs]
                continue
            case ast.alias():
                names.add(node.asname or node.name.partition(".")[0])
            case ast.MatchAs(name=str(name)) | ast.MatchStar(name=str(name)) | ast.FunctionDef(name=name):
                names.add(name)
        if not isinstance(node, _SCOPES):
            pending += ast.iter_child_nodes(node)
    return names


def own_nodes(function: FunctionNode) -> Iterator[ast.AST]:
    """What runs as part of the function, with the heads of the functions that it defines."""
    pending: list[ast.AST] = list(body_of(function))
    while pending:
        yield (node := pending.pop())
        if not isinstance(node, _SCOPES):
            pending += ast.iter_child_nodes(node)


def body_of(function: FunctionNode) -> list[ast.stmt]:
    if isinstance(function, ast.Lambda):
        return [ast.copy_location(ast.Return(function.body), function.body)]
    return function.body


def is_users(function: Any) -> bool:
    return isinstance(function, types.FunctionType) and not is_settled(function.__globals__.get("__name__"))


def is_generated(function: Any) -> bool:
    """A special method that `dataclass` or `NamedTuple` wrote."""
    is_special = isinstance(function, types.FunctionType) and function.__name__.startswith("__")
    return is_special and inspect.unwrap(function).__code__.co_filename == "<string>"

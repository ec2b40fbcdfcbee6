"""Write docs/reference.md and docs/lib/reference.md from the signatures and docstrings of the public names.

python tools/write_reference.py
"""

import ast
import functools
import importlib
import inspect
import itertools
import pkgutil
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import ruda
import ruda.lib
from ruda.driver.arguments.partitions import Partition
from ruda.driver.export import Compiled
from ruda.driver.kernel import Kernel, Launch
from ruda.driver.rust.crates import Crate
from ruda.driver.tensors.capabilities import Capabilities
from ruda.language import positions
from ruda.runtime.graphs import Graph
from ruda.runtime.streams import Stream

ROOT = Path(__file__).parents[1]

GIVEN = (Kernel, Launch, Partition, Compiled, Capabilities, Stream, Graph, Crate)
"""What users are handed, and never make or import."""

LIBRARIES = sorted(one.name for one in pkgutil.iter_modules(ruda.lib.__path__) if not one.name.startswith("_"))

PAGES = {
    "docs/reference.md": {
        "ruda": ruda,
        **{f"ruda.{name}": getattr(ruda, name) for name in ("tile", "atomic", "warp", "ext")},
        "Objects": GIVEN,
    },
    "docs/lib/reference.md": {name: importlib.import_module(f"ruda.lib.{name}") for name in LIBRARIES},
}

OPENINGS = {
    "docs/reference.md": "# Reference\n\nEvery public name but [those of the libraries](lib/reference.md).",
    "docs/lib/reference.md": "# Reference of the libraries\n\nEvery public name of [`ruda.lib`](../libraries.md).",
}

SYNTAX = {"__call__": "{}({})", "__getitem__": "{}[{}]", "__setitem__": "{}[{}] = values"}
"""The special methods that are listed, where they have a docstring."""


@dataclass(frozen=True)
class Entry:
    name: str
    usage: str
    doc: str
    is_member: bool = False


class _Text(str):
    __repr__ = str.__str__


def _parameters(function, skip=0):
    """With no annotations, since most arguments may be any library's array."""

    def plain(one):
        name = "..." if one.default is ... else one.default is not one.empty and getattr(one.default, "__name__", "")
        return one.replace(annotation=one.empty, default=_Text(name) if name else one.default)

    listed = list(inspect.signature(function).parameters.values())[skip:]
    return str(inspect.Signature([plain(one) for one in listed if not one.name.startswith("_")]))[1:-1]


def _described(body):
    """The variables that have a string under their assignment."""
    found = {}
    for statement, after in itertools.pairwise(body):
        if isinstance(after, ast.Expr) and isinstance(after.value, ast.Constant) and isinstance(after.value.value, str):
            for target in getattr(statement, "targets", [getattr(statement, "target", None)]):
                found[getattr(target, "id", getattr(target, "attr", None))] = inspect.cleandoc(after.value.value)
    return found


@functools.cache
def _body(module):
    return ast.parse(inspect.getsource(module)).body


def _attributes(cls):
    """Those that its class statement or `__init__` declares. Its `__module__` may be the public one, so search all."""
    for name, module in sorted(sys.modules.items()):
        if name.startswith("ruda.") and vars(module).get(cls.__name__) is cls:
            for node in _body(module):
                if isinstance(node, ast.ClassDef) and node.name == cls.__name__:
                    setup = [line for one in node.body if getattr(one, "name", "") == "__init__" for line in one.body]
                    stored = [one for line in setup for one in ast.walk(line) if isinstance(one, ast.Attribute)]
                    names = [one.attr for one in stored if isinstance(one.ctx, ast.Store)]
                    declared = dict.fromkeys([*inspect.get_annotations(cls), *names], "")
                    return declared | _described(node.body) | _described(setup)
    return {}


def _members(cls):
    found = {}
    for owner in reversed([one for one in cls.__mro__ if one.__module__.startswith("ruda")]):
        attributes = _attributes(owner)
        for name in dict.fromkeys([*attributes, *vars(owner)]):
            value, usage = vars(owner).get(name), f"{cls.__name__}.{name}"
            value = getattr(value, "__func__", value)
            if name in SYNTAX and value.__doc__:
                inside = "key" if name == "__setitem__" else _parameters(value, 1)
                usage = SYNTAX[name].format(cls.__name__.lower(), inside)
            elif name.startswith("_"):
                continue
            elif inspect.isfunction(value):
                usage += f"({_parameters(value, 1)})"
            has_own = inspect.isfunction(value) or isinstance(value, property | functools.cached_property)
            doc = inspect.cleandoc(value.__doc__ or "") if has_own else attributes.get(name, "")
            inherited = found[name].doc if name in found else ""
            found[name] = Entry(f"{cls.__name__}.{name}", usage, doc or inherited, is_member=True)
    return list(found.values())


def _own_doc(cls):
    """A dataclass or a named tuple with no docstring is given its signature as one."""
    doc = vars(cls).get("__doc__") or ""
    return "" if doc.startswith(f"{cls.__name__}(") else inspect.cleandoc(doc)


def _named(module, prefix, short):
    value, name = getattr(module, short), f"{prefix}.{short}"
    if inspect.ismodule(value):
        return []
    if inspect.isclass(value) and issubclass(value, np.generic):
        return [Entry(name, name, f"The scalar type `{value.__module__}.{value.__name__}`.")]
    if inspect.isclass(value) and issubclass(value, Exception):
        return [Entry(name, f"class {name}({', '.join(one.__name__ for one in value.__bases__)})", _own_doc(value))]
    if inspect.isclass(value):
        inside, doc = _parameters(value), _own_doc(value)
        if doc and inspect.isfunction(value.__init__) and value.__init__.__doc__:
            doc += f"\n\n{inspect.cleandoc(value.__init__.__doc__)}"
        return [Entry(name, f"{name}({inside})" if inside else name, doc), *_members(value)]
    if inspect.isroutine(value):
        return [Entry(name, f"{name}({_parameters(value)})", inspect.cleandoc(value.__doc__ or ""))]
    return [Entry(name, name, _described(_body(positions if module is ruda else module)).get(short, ""))]


def entries(sections):
    for title, source in sections.items():
        if inspect.ismodule(source):
            yield from (entry for name in source.__all__ for entry in _named(source, title, name))
            continue
        for cls in source:
            yield Entry(cls.__name__, cls.__name__, _own_doc(cls))
            yield from _members(cls)


def _row(entry):
    cells = f"`{entry.usage}`", " ".join(entry.doc.split())
    return "| {} | {} |".format(*(cell.replace("|", r"\|") for cell in cells))


def _section(title, source):
    """A class with members has a heading and a table of its own, after the table of all else."""
    found = list(entries({title: source}))
    tables, doc = (
        {None: []},
        inspect.getdoc(source) if inspect.ismodule(source) else "Ruda makes these, and none is imported by name.",
    )
    for entry, following in itertools.zip_longest(found, found[1:]):
        if entry.is_member:
            tables[next(reversed(tables))].append(entry)
        elif following and following.is_member:
            tables[entry] = []
        else:
            tables[None].append(entry)
    yield from (f"## {title}", doc)
    for head, rows in tables.items():
        if head:
            yield f"### {head.name}"
            yield head.doc if head.usage == head.name else f"`{head.usage}`\n\n{head.doc}"
        if rows:
            yield "\n".join(["| Name | Meaning |", "|---|---|", *map(_row, rows)])


def text_of(page):
    sections = PAGES[page]
    contents = ", ".join(f"[{title}](#{title.replace('.', '').lower()})" for title in sections)
    opening = f"{OPENINGS[page]} `tools/write_reference.py` writes this page from the docstrings."
    parts = [part for title, source in sections.items() for part in _section(title, source)]
    return "\n\n".join([opening, f"{contents}.", *parts]) + "\n"


if __name__ == "__main__":
    for page in PAGES:
        (ROOT / page).write_text(text_of(page))

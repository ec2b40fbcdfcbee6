"""Finds the parts of a module in the text that LLVM prints: functions, globals, types and source lines."""

import os
import re
from dataclasses import dataclass

from ...core.errors import Frame

NAME = r'(?:"[^"]*"|[-\w.$]+)'
_FUNCTION = re.compile(rf"^define [^@\n]*@({NAME})(\(.*)\{{\n((?:.*\n)*?)\}}$", re.MULTILINE)
_GLOBAL = re.compile(rf"^@({NAME}) = (.*)$", re.MULTILINE)
_TYPE = re.compile(rf"^%({NAME}) = type (.*)$", re.MULTILINE)
_NODE = re.compile(r"^(!\d+) = (.*)$", re.MULTILINE)
_FIELD = re.compile(r'(\w+): ("[^"]*"|[^,)]+)')
_ESCAPE = re.compile(rb"\\(\\|[0-9A-Fa-f]{2})")
_LIBRARY = re.compile(r"^/rustc/|^/rust/deps/|/rustlib/src/rust/")


def unescape(quoted: str) -> bytes:
    text = quoted.removeprefix('"').removesuffix('"').encode()
    return _ESCAPE.sub(lambda found: b"\\" if found[1] == b"\\" else bytes([int(found[1], 16)]), text)


def unquote(name: str) -> str:
    return unescape(name).decode(errors="replace")


@dataclass(frozen=True)
class Function:
    heading: str
    body: str


class Module:
    def __init__(self, text: str) -> None:
        self.functions = {unquote(name): Function(*rest) for name, *rest in _FUNCTION.findall(text)}
        self.globals = {unquote(name): rest for name, rest in _GLOBAL.findall(text)}
        self.types = {unquote(name): rest for name, rest in _TYPE.findall(text)}
        self._nodes: dict[str, str] = dict(_NODE.findall(text))

    def _fields(self, node: str | None) -> dict[str, str]:
        return dict(_FIELD.findall(self._nodes.get(node or "", "")))

    def _file(self, scope: str | None) -> str:
        file = self._fields(self._fields(scope).get("file"))
        name, directory = (unquote(file.get(key, "")) for key in ("filename", "directory"))
        return os.path.normpath(os.path.join(directory, name)) if name else "<rust>"

    def _subprogram(self, scope: str | None) -> dict[str, str]:
        while self._nodes.get(scope or "", "").removeprefix("distinct ").startswith("!DILexicalBlock"):
            scope = self._fields(scope).get("scope")
        return self._fields(scope)

    def _crate(self, scope: str | None) -> str:
        fields = self._subprogram(scope)
        while (outer := fields.get("scope", "null")) != "null":
            fields = self._fields(outer)
        return unquote(fields.get("name", ""))

    def start_of(self, subprogram: str) -> Frame:
        return Frame(self._file(subprogram), int(self._fields(subprogram).get("line", 0)))

    def frames(self, location: str | None) -> list[Frame]:
        """The user's calls that lead to a place, outermost first. Those in `core` and the device crate are left out."""
        found = []
        while fields := self._fields(location):
            scope, location = fields.get("scope"), fields.get("inlinedAt")
            file, line = self._file(scope), int(fields.get("line", 0))
            is_entry = self._subprogram(scope).get("name") == '"__ruda_entry"'
            if line and not is_entry and not _LIBRARY.search(file) and self._crate(scope) != "ruda":
                found.append(Frame(file, line))
        return found[::-1]

"""The tables of passes, targets, dialects and devices, which plug-ins add to, and the search for those plug-ins."""

import importlib
import os
import re
import sys
from collections.abc import Mapping
from functools import cache
from importlib.machinery import PathFinder
from typing import TYPE_CHECKING, Any, NamedTuple, Self, TypeVar

from ..core.errors import ConfigError, Error
from .locks import fork_safe_lock

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

GROUP = "ruda.plugins"

LOCK = fork_safe_lock()
"""Held to add a row, to load a plug-in, and for the whole of a compile, which so sees one state of the tables."""

T = TypeVar("T")

_NAME = re.compile(r"[A-Za-z_][\w-]*", re.ASCII)


class Register(dict[str, T]):
    """Ruda's own rows go in with `|=`, and `ruda.ext` adds others."""

    def __init__(self, noun: str) -> None:
        self.noun = noun
        self.owners: dict[str, str] = {}
        """For each row that is not Ruda's, the path of its object."""

    def __ior__(self, rows: Mapping[str, T]) -> Self:  # type: ignore[override, misc]
        for name, row in rows.items():
            self.add(name, row)
        return self

    def add(self, name: object, row: T, owner: str = "") -> None:
        """An owner may replace its own row, as when a notebook's cell is run again."""
        if not (isinstance(name, str) and _NAME.fullmatch(name)):
            remedy = "Give a string of ASCII letters, digits, `_` and `-` that starts with a letter."
            raise ConfigError(f"{name!r} cannot be the name of a {self.noun}", remedy=remedy)
        if name in self and not (owner and self.owners.get(name) == owner):
            problem = f"there is already a {self.noun} called {name!r}, from {self.owners.get(name, 'Ruda itself')}"
            raise ConfigError(problem, remedy="Give yours another name.")
        self[name] = row
        if owner:
            self.owners[name] = owner

    def has(self, name: object) -> bool:
        """Plug-ins are loaded only for a name that is not here yet."""
        if isinstance(name, str) and name not in self:
            load_plugins()
        return isinstance(name, str) and name in self


def resolve(path: str) -> Any:
    """What `package.module:attribute` names."""
    module, _, attributes = path.partition(":")
    found: Any = importlib.import_module(module)
    for name in filter(None, attributes.split(".")):
        found = getattr(found, name)
    return found


class Plugin(NamedTuple):
    name: str
    distribution: str
    version: str
    entry: str
    """Such as `package.module:function`."""


def _may_declare(folder: str) -> bool:
    try:
        names = os.listdir(folder or ".")
    except NotADirectoryError:
        return os.path.isfile(folder)
    except OSError:
        return False
    for name in names:
        if name.lower().endswith((".dist-info", "egg-info")):
            try:
                with open(os.path.join(folder, name, "entry_points.txt"), "rb", buffering=0) as file:
                    if GROUP.encode() in file.read():
                        return True
            except OSError:
                pass
    return False


def _plugin(entry: "EntryPoint") -> Plugin:
    assert entry.dist is not None
    # Not `entry.module`, which would raise here, with no word of the distribution, if the value is malformed.
    path = re.sub(r"\s|\[.*", "", entry.value)
    return Plugin(entry.name, str(entry.dist.name), str(entry.dist.version), path)


@cache
def installed() -> list[Plugin]:
    """Asking `importlib.metadata` would add 20 ms to a warm start, so a glance at the same files comes first."""
    finders = [finder for finder in sys.meta_path if hasattr(finder, "find_distributions")]
    if all(finder is PathFinder for finder in finders) and not any(map(_may_declare, map(str, sys.path))):
        return []
    from importlib.metadata import entry_points

    return sorted(map(_plugin, entry_points(group=GROUP)), key=lambda plugin: (plugin.distribution, plugin.name))


loading: list[Plugin] = []
"""Those whose entry points are running, the innermost last."""
loaded: dict[Plugin, Exception | None] = {}
"""With what each raised."""


def load(plugin: Plugin) -> None:
    """Import the entry point's module, and call the function if it names one. A failure is raised every time."""
    with LOCK:
        if plugin not in loaded and plugin not in loading:
            loading.append(plugin)
            try:
                found = resolve(plugin.entry)
                if ":" in plugin.entry:
                    found()
                loaded[plugin] = None
            except Exception as error:
                loaded[plugin] = error
            finally:
                loading.pop()
    if cause := loaded.get(plugin):
        name, distribution, version, entry = plugin
        said = cause._problem if isinstance(cause, Error) else f"{type(cause).__name__}: {cause}"
        problem = f"the plug-in {name} = {entry} of the distribution {distribution} {version} failed to load: {said}"
        raise ConfigError(problem, remedy=f"Mend it, or run: pip uninstall {distribution}") from cause


def load_plugins() -> None:
    for plugin in installed():
        load(plugin)

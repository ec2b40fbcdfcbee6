"""A plug-in's part in the key of the disk cache: its files, told by sizes and times, and the values in its code."""

import importlib.util
import os
import sys
import types
from collections.abc import Iterable, Iterator

from ...core.digests import Digest, Opaque
from ...runtime import registers

STAMPS: dict[tuple[str, str], str | None] = {}
"""Of each row that was added, in order. None is for code with no file, which another process could not recognise."""

_PLAIN = (bool, int, float, complex, str, bytes, type(None))


def of_all() -> tuple[str | None, ...]:
    registers.load_plugins()
    return tuple(STAMPS.values())


def stamp(modules: Iterable[str], *values: object) -> str | None:
    """Taken when a row is added. Later, a file might be newer than the code that was imported from it."""
    names = sorted(set(modules))
    try:
        files = {file for package in {name.partition(".")[0] for name in names} for file in _package_files(package)}
        spaces = [vars(sys.modules[name]) for name in names if name in sys.modules]
        known = [item for space in spaces for item in list(space.items()) if not item[0].startswith("__")]
        files.update(file for _, value in known if (file := _home(value)) and os.path.isfile(file))
        sizes = [(file, (status := os.stat(file)).st_size, status.st_mtime_ns) for file in sorted(files)]
        settings = [(name, value) for name, value in known if _is_plain(value)]
        return str(Digest(repr(sizes), repr(settings), tuple(map(tuple, registers.loading)), values))
    except (Opaque, OSError):
        return None


def _is_plain(value: object) -> bool:
    return all(map(_is_plain, value)) if type(value) is tuple else type(value) in _PLAIN


def _home(value: object) -> str | None:
    """The file of a module, function or class that the plug-in has imported."""
    module = sys.modules.get(value.__module__) if isinstance(value, type | types.FunctionType) else value
    return vars(module).get("__file__") if isinstance(module, types.ModuleType) else None


def _package_files(name: str) -> Iterator[str]:
    """Nothing is imported to find them."""
    if name in sys.modules:
        file, folders = (vars(sys.modules[name]).get(key) for key in ("__file__", "__path__"))
    else:
        spec = importlib.util.find_spec(name) if name else None
        file, folders = (spec.origin, spec.submodule_search_locations) if spec else (None, None)
    found = [
        os.path.join(folder, entry)
        for root in folders or ()
        for folder, _, entries in os.walk(root)
        if os.path.basename(folder) != "__pycache__"
        for entry in entries
    ]
    if not (found or file):
        raise Opaque
    yield from found or [str(file)]

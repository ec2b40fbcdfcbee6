"""The workspace in which a user's file or crate is built. It lies in the cache, so cargo writes nothing beside them.

A file is the library of the workspace's one package, and a crate is that package's dependency. Cargo reads profiles
only from the root of a workspace, so the user's do not apply. Their lock file and patches are carried over.
"""

import json
import os
import re
import tomllib
from pathlib import Path
from typing import Any

from ...core.errors import CompileError, ConfigError
from ...frontends.rust import CRATE

MANIFEST, LOCK = "Cargo.toml", "Cargo.lock"

Table = dict[str, Any]

_NOUNS: dict[type, str] = {dict: "a table", list: "an array", str: "a string"}
_TYPES = {"package": {"name": str, "workspace": str}, "workspace": {"exclude": [str]}, "patch": {"*": dict}}
"""Of what is read here from a user's manifest."""


def is_rust(path: str) -> bool:
    """Whether a command's argument is meant as Rust."""
    return Path(path).suffix == ".rs" or Path(path).name == MANIFEST or os.path.isfile(Path(path, MANIFEST))


def locate(path: Path) -> Path:
    """A `.rs` file, or a crate's manifest."""
    found = path / MANIFEST if (is_folder := os.path.isdir(path)) else path
    remedy = f"Give a .rs file, or a crate's folder or its {MANIFEST}."
    if not os.path.isfile(found):
        problem = f"the folder {path} has no {MANIFEST}" if is_folder else f"there is no file called {path}"
        raise ConfigError(problem, remedy=remedy)
    if (found := found.resolve()).suffix != ".rs" and found.name != MANIFEST:
        raise ConfigError(f"{path} is not Rust", remedy=remedy)
    if re.search("[\udc80-\udcff]", str(found)):
        raise ConfigError(f"cargo takes only paths in UTF-8, and {str(found)!a} is not", remedy="Rename it.")
    if "\n" in str(found):
        raise ConfigError(f"cargo cannot follow the line break in the path {str(found)!a}", remedy="Rename it.")
    return found


def files(source: Path, name: str) -> dict[str, bytes]:
    """The contents of the workspace, whose package is called `name`."""
    device = {"ruda": {"path": str(CRATE.resolve())}}
    manifest: Table = {"workspace": {}, "package": {"name": name, "version": "0.0.0", "edition": "2021"}}
    if source.name != MANIFEST:
        library = {"name": "kernels", "path": str(source)}
        return {MANIFEST: _spelled(manifest | {"lib": library, "dependencies": device})}
    crate = _read(source)
    if "name" not in (package := crate.get("package", {})):
        raise ConfigError(f"{source} describes no package", remedy="Give the folder of the crate that has the kernels.")
    if "lib" not in crate and not (source.parent / "src" / "lib.rs").is_file():
        raise ConfigError(f"the crate {package['name']} has no library", remedy="Put its kernels in src/lib.rs.")
    root = _root(source, crate)
    patches = {
        registry: {key: _from(root.parent, entry) for key, entry in entries.items()}
        for registry, entries in _read(root).get("patch", {}).items()
    }
    patches["crates-io"] = patches.get("crates-io", {}) | device
    manifest |= {"lib": {"path": "lib.rs"}, "patch": patches}
    manifest["dependencies"] = {"kernels": {"package": package["name"], "path": str(source.parent)}}
    # Cargo rewrites the lock file, so what it came from is kept apart.
    return {MANIFEST: _spelled(manifest), "lib.rs": b"#![no_std]\n", f"{LOCK}.given": read_lock(root.parent)}


def lay_out(folder: Path, contents: dict[str, bytes]) -> None:
    """What has not changed keeps its time, by which cargo judges it."""
    folder.mkdir(exist_ok=True)
    for name, wanted in contents.items():
        if not (path := folder / name).is_file() or path.read_bytes() != wanted:
            if path.stem == LOCK:
                (folder / LOCK).write_bytes(wanted) if wanted else (folder / LOCK).unlink(missing_ok=True)
            path.write_bytes(wanted)


def read_lock(folder: Path) -> bytes:
    return (folder / LOCK).read_bytes() if (folder / LOCK).is_file() else b""


def has_strayed(before: bytes, after: bytes) -> bool:
    """Whether a lock file has a new version of a fetched crate that it had already."""
    entry = rb'name = "([^"]+)"\s+version = "([^"]+)"\s+source'
    old, new = (set(re.findall(entry, lock)) for lock in (before, after))
    return any(name in dict(old) for name, _ in new - old)


def _read(manifest: Path) -> Table:
    try:
        table = tomllib.loads(manifest.read_text("utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise CompileError(f"{manifest} is not valid TOML: {error}") from None
    _check_types(manifest, "", table, _TYPES)
    return table


def _check_types(manifest: Path, key: str, value: Any, wanted: Any) -> None:
    """Cargo checks the rest."""
    kind: type = type(wanted) if isinstance(wanted, dict | list) else wanted
    if not issubclass(type(value), kind):
        noun = _NOUNS[kind]
        raise CompileError(f"in {manifest}, `{key.lstrip('.')}` must be {noun}")
    if isinstance(wanted, list):
        for item in value:
            _check_types(manifest, f"{key}[..]", item, wanted[0])
    elif isinstance(wanted, dict):
        for name, part in value.items():
            _check_types(manifest, f"{key}.{name}", part, wanted.get(name, wanted.get("*", object)))


def _root(manifest: Path, crate: Table) -> Path:
    """The manifest of the workspace that a crate belongs to, found as cargo finds it."""
    if given := crate["package"].get("workspace"):
        return Path(manifest.parent, given, MANIFEST).resolve()
    for folder in manifest.parents:
        if (root := folder / MANIFEST).is_file() and (table := _read(root).get("workspace")) is not None:
            inside = (manifest.is_relative_to(folder / left_out) for left_out in table.get("exclude", ()))
            if not any(inside):
                return root
    return manifest


def _from(folder: Path, entry: Any) -> Any:
    has_path = isinstance(entry, dict) and isinstance(entry.get("path"), str)
    return entry | {"path": str(folder / entry["path"])} if has_path else entry


def _spelled(manifest: Table) -> bytes:
    def spell(value: Any) -> str:
        if isinstance(value, dict):
            return f"{{{', '.join(f'{spell(key)} = {spell(part)}' for key, part in value.items())}}}"
        # JSON's strings, lists and booleans are TOML's too, but for DEL.
        return re.sub("\x7f", r"\\u007f", json.dumps(value, ensure_ascii=False, default=str))

    return "".join(f"{key} = {spell(value)}\n" for key, value in manifest.items()).encode()

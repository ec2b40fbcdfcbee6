"""Finds a kernel's compiled forms on disk, with no front end.

What a kernel reads from its surroundings is known only once it has been compiled, so a look-up has three stages:

    <function, specialization, toolchain>.index   the recipes that compiles of it have followed
    <that, and the values a recipe finds>.proved  its contract, conditions and proofs
    <that, and the conditions assumed>.code       a variant's artifact
"""

import contextlib
import dataclasses
import os
import pickle
import re
import sys
import types
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np

from ..core.artifact import Artifact, Summary
from ..core.digests import Digest, Opaque
from ..core.host import Expr
from ..core.manifest import Manifest
from ..core.specialization import Specialization
from ..runtime.device import Device, TargetName
from . import disk
from .callers import PACKAGE
from .plugins import stamps

_KEPT_RECIPES = 8

ValueT = TypeVar("ValueT")
Proofs = list[tuple[Expr, ...]]


def sources(folder: str = PACKAGE) -> Iterator[os.DirEntry[str]]:
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        if entry.name.endswith(".py"):
            yield entry
        elif entry.name != "__pycache__" and entry.is_dir():
            yield from sources(entry.path)


@cache
def installation() -> str:
    """Ruda's own code, told by sizes and times as Python tells stale bytecode. A version number would miss edits."""
    return repr([(entry.name, entry.stat().st_size, entry.stat().st_mtime_ns) for entry in sources()])


def _load(path: Path) -> Any:
    contents = disk.read(path)
    return None if contents is None else pickle.loads(contents)


def _store(path: Path, value: object) -> None:
    disk.write(path, pickle.dumps(value))


class Entry:
    """One specialization in one state of its surroundings."""

    def __init__(self, namespace: Path, key: str) -> None:
        self._path = namespace / f"{key}.proved"

    def load(self) -> tuple[Summary, Proofs] | None:
        found: tuple[Summary, Proofs] | None = _load(self._path)
        return found

    def store(self, summary: Summary, proofs: Proofs) -> None:
        _store(self._path, (Summary(summary.contract, summary.conditions, summary.written, summary.read), proofs))

    def _variant_path(self, assumed: Iterable[Expr]) -> Path:
        return self._path.with_name(f"{Digest(self._path.stem, *sorted(map(repr, assumed)))}.code")

    def load_variant(self, assumed: Iterable[Expr]) -> Artifact | None:
        found: Artifact | None = _load(self._variant_path(assumed))
        return found

    def store_variant(self, assumed: Iterable[Expr], artifact: Artifact) -> None:
        """Without what only the compiler needs, since unpickling that would import it."""
        code = dataclasses.replace(artifact.code, stages={}, text="" if artifact.code.binary else artifact.code.text)
        target = dataclasses.replace(artifact.target, native=frozenset())
        _store(self._variant_path(assumed), dataclasses.replace(artifact, code=code, target=target))


class Hit(NamedTuple):
    entry: Entry
    manifest: Manifest
    summary: Summary
    proofs: Proofs


class Index:
    def __init__(self, namespace: Path, digest: Digest) -> None:
        self._namespace, self._digest, self._path = namespace, digest, namespace / f"{digest}.index"

    def find(self) -> Hit | None:
        for recipe in _load(self._path) or ():
            with contextlib.suppress(Opaque):
                manifest = (digest := self._digest.copy()).follow(recipe)
                if found := (entry := Entry(self._namespace, str(digest))).load():
                    return Hit(entry, manifest, *found)
        return None

    def add(self, manifest: Manifest) -> Entry | None:
        """None if another process could not tell whether its surroundings are the same."""
        try:
            recipe = (digest := self._digest.copy()).record(manifest)
        except Opaque:
            return None
        if recipe not in (known := _load(self._path) or []):
            _store(self._path, [recipe, *known][:_KEPT_RECIPES])
        return Entry(self._namespace, str(digest))


def _place(toolchain: Callable[[], str | None], target: TargetName, *subject: object) -> tuple[Path, Digest] | None:
    """The namespace and the key of something that Ruda works out for a target. None if it cannot be kept."""
    if (root := disk.folder()) is None or (tools := toolchain()) is None or None in (added := stamps.of_all()):
        return None
    import llvmlite

    versions = installation(), sys.version, np.__version__, llvmlite.__version__, tools, added
    try:
        digest = Digest(versions, target, *subject)
    except Opaque:
        return None
    # A list of features may be longer than a file's name can be. The digest has all of it.
    return root / re.sub(r"[^\w.-]", "_", "-".join(filter(None, target)))[:200], digest


def index_of(function: types.FunctionType, specialization: Specialization, device: Device) -> Index | None:
    place = _place(device.toolchain, device.target(), function, specialization)
    return place and Index(*place)


def facts_of(target: TargetName, find: Callable[[TargetName], ValueT]) -> ValueT:
    """What `find` gives, which would otherwise import the compiler in every process."""
    if (place := _place(lambda: "", target)) is None:
        return find(target)
    if (found := _load(path := place[0] / f"{place[1]}.facts")) is None:
        _store(path, found := find(target))
    return cast(ValueT, found)

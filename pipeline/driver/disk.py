"""The folder where compiled kernels are kept between processes.

Any number of processes may use it at once, with no lock: a file appears whole by a rename, and holds a checksum of its
name and contents. Whatever goes wrong with a file or the disk is a miss.
"""

import contextlib
import hashlib
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

MOST_BYTES = 1 << 30

_BLOCK = 4096
"""The least room that a file takes."""
_SLACK = 8
"""A trim leaves one part in so many free, and the next comes when that much has been written."""
_CHECKSUM_BYTES = 16
_LEDGER = "written-since-trim"
_OURS = re.compile(r"[0-9a-f]{40}\.(index|proved|code|linked|facts)(\.[0-9a-f]{16}\.part)?")
"""RUDA_CACHE_DIR may name a folder that holds other things too."""


class File(NamedTuple):
    used: float
    size: int
    path: Path


def folder() -> Path | None:
    """None if the cache is turned off."""
    if given := os.environ.get("RUDA_CACHE_DIR"):
        return None if given == os.devnull else Path(os.path.abspath(os.path.expanduser(given)))
    import platformdirs

    return platformdirs.user_cache_path("ruda")


def _checksum(path: Path, contents: bytes) -> bytes:
    return hashlib.blake2b(path.name.encode() + contents, digest_size=_CHECKSUM_BYTES).digest()


def read(path: Path) -> bytes | None:
    try:
        stored = path.read_bytes()
    except OSError:
        return None
    if stored[:_CHECKSUM_BYTES] != _checksum(path, contents := stored[_CHECKSUM_BYTES:]):
        return None
    with contextlib.suppress(OSError):
        os.utime(path)
    return contents


def write(path: Path, contents: bytes) -> None:
    """`path` is two levels down, in a namespace."""
    with contextlib.suppress(OSError):
        replace(path, _checksum(path, contents) + contents)
        # A byte for each block. Appending is atomic, so processes count together without listing the folder.
        with open((root := path.parent.parent) / _LEDGER, "ab") as ledger:
            ledger.write(bytes(_room(len(contents)) // _BLOCK))
            if ledger.tell() * _BLOCK >= MOST_BYTES // _SLACK:
                ledger.truncate(0)
                trim(root, MOST_BYTES - MOST_BYTES // _SLACK)


def replace(path: Path, contents: bytes) -> None:
    """Readers see the old file or the new one, even if this process is killed. Raises `OSError`."""
    # The cache holds code that will be run, so it is for its owner alone.
    path.parent.parent.mkdir(0o700, parents=True, exist_ok=True)
    path.parent.mkdir(exist_ok=True)
    part = path.with_name(f"{path.name}.{os.urandom(8).hex()}.part")
    try:
        part.write_bytes(contents)
        part.replace(path)
    finally:
        part.unlink(missing_ok=True)


def _room(size: int) -> int:
    return size + -size % _BLOCK


def files(root: Path) -> Iterator[File]:
    for path in root.glob("*/*"):
        if _OURS.fullmatch(path.name):
            with contextlib.suppress(FileNotFoundError):
                status = path.stat()
                yield File(status.st_mtime, _room(status.st_size), path)


def trim(root: Path, most_bytes: int) -> None:
    """Remove the files that were used longest ago, until the rest fit."""
    found = sorted(files(root))
    excess = sum(file.size for file in found) - most_bytes
    for file in found:
        if excess <= 0 < most_bytes:
            break
        file.path.unlink(missing_ok=True)
        excess -= file.size


def clear(root: Path) -> None:
    namespaces = {file.path.parent for file in files(root)}
    trim(root, 0)
    (root / _LEDGER).unlink(missing_ok=True)
    for namespace in namespaces:
        with contextlib.suppress(OSError):
            namespace.rmdir()

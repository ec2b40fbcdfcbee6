"""Has cargo turn a file or a crate, and all that it depends on, into unoptimised LLVM text.

All builds share one target folder, so the device crate and its macro are built once. Cargo decides what is stale.
"""

import contextlib
import fcntl
import functools
import hashlib
import json
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ...core.errors import CompileError, ConfigError
from .. import disk
from . import toolchain, workspace

FOLDER = "rust-builds"

_FLAGS = (
    "--emit=llvm-ir",
    # At any other level rustc duplicates barriers, since it does not know that they are convergent.
    "-Copt-level=0",
    *("-Cpanic=abort", "-Ccodegen-units=1", "-Cdebuginfo=line-tables-only", "-Cstrip=none"),
    *("-Cdebug-assertions=off", "-Coverflow-checks=off"),
)
"""They come after a profile's flags, and take the place of RUSTFLAGS and of any in a configuration file."""

_SETTINGS = {"CARGO_PROFILE_DEV_LTO": "false", "CARGO_PROFILE_DEV_OPT_LEVEL": "0", "CARGO_PROFILE_DEV_DEBUG": "false"}

_UNUSABLE = re.compile("[:%\udc80-\udcff]")
"""Cargo puts its target folder in a search path, its linker takes a % for a random digit, and both take only UTF-8."""

Message = dict[str, Any]


def build(source: Path) -> tuple[bytes, ...]:
    """The text of each crate. `source` is a `.rs` file or a manifest."""
    # Cargo tells the root packages of two workspaces apart by name alone.
    name = f"kernels-{hashlib.blake2b(os.fsencode(source), digest_size=8).hexdigest()}"
    try:
        contents = workspace.files(source, name)
        with _alone() as root:
            if not (root / name).exists() and size(root) > disk.MOST_BYTES:
                _empty(root)
            workspace.lay_out(root / name, contents)
            units = _run(root, name, source)
            if stale := [unit for unit in units if _is_stale(unit)]:
                for unit in stale:
                    # Cargo builds again whatever lacks an output.
                    Path(unit["filenames"][0]).unlink(missing_ok=True)
                units = _run(root, name, source)
            return tuple(_beside(unit, ".ll").read_bytes() for unit in units)
    except OSError as error:
        raise ConfigError(f"cannot build {source}: {error}") from None


def size(root: Path) -> int:
    total = 0
    for folder, _, names in os.walk(root):
        with contextlib.suppress(FileNotFoundError):
            total += sum(os.lstat(os.path.join(folder, name)).st_size for name in names)
    return total


def clear() -> None:
    with _alone() as root:
        _empty(root)


def _empty(root: Path) -> None:
    for folder in filter(Path.is_dir, root.iterdir()):
        shutil.rmtree(folder)


@functools.cache
def _scratch() -> tempfile.TemporaryDirectory[str]:
    if found := _UNUSABLE.search(folder := tempfile.gettempdir()):
        remedy = "Set RUDA_CACHE_DIR to a folder whose path has none."
        raise ConfigError(f"cargo cannot build in {folder!a}, whose path has {found[0]!a}", remedy=remedy)
    return tempfile.TemporaryDirectory(prefix="ruda-", ignore_cleanup_errors=True)


@contextlib.contextmanager
def _alone() -> Iterator[Path]:
    """The folder for builds, locked: cargo's own lock covers neither the workspace nor the reading of the results."""
    lock = None
    if (cache := disk.folder()) and not _UNUSABLE.search(str(cache)):
        with contextlib.suppress(OSError):
            cache.mkdir(0o700, parents=True, exist_ok=True)
            (root := cache / FOLDER).mkdir(0o700, exist_ok=True)
            lock = (root / "lock").open("w")
    with lock or ((root := Path(_scratch().name)) / "lock").open("w") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        try:
            yield root
        finally:
            # A process forked meanwhile shares the lock, so closing would not free it.
            fcntl.flock(held, fcntl.LOCK_UN)


def _flags() -> list[str]:
    """Of the user's, only `--cfg` is kept, since it picks what the source means."""
    encoded = os.environ.get("CARGO_ENCODED_RUSTFLAGS")
    given = os.environ.get("RUSTFLAGS", "").split() if encoded is None else encoded.split("\x1f")
    pairs = zip(["", *given], given, strict=False)
    kept = [flag.removeprefix("--cfg=") for last, flag in pairs if last == "--cfg" or flag.startswith("--cfg=")]
    return [*(f"--cfg={setting}" for setting in kept), *_FLAGS]


def _run(root: Path, name: str, source: Path) -> list[Message]:
    """What cargo says of each library that it has for the target."""
    target = str(root / "target")
    # With --emit, a check writes the same text as a build, and saves the time of object code and linking.
    command = [toolchain.cargo(), "check", "--lib", f"--target={toolchain.TARGET}", "--message-format=json"]
    command += ["--color=never", "--quiet", f"--manifest-path={root / name / workspace.MANIFEST}"]
    environment = os.environ | _SETTINGS | {"CARGO_TARGET_DIR": target, "CARGO_BUILD_BUILD_DIR": target}
    environment["CARGO_ENCODED_RUSTFLAGS"] = "\x1f".join(_flags())
    environment.pop("RUSTC", None)
    # Left to itself, cargo goes round rustup's proxy, which is slow to start.
    if (rustc := toolchain.rustc()) != shutil.which("rustc"):
        environment["RUSTC"] = rustc
    # Online, cargo would ask the registry even about the device crate. It is let out only for what it lacks.
    pinned = workspace.read_lock(root / name)
    for network in (["--offline"], []):
        # From the user's folder, cargo finds their registries and rustup their toolchain.
        done = subprocess.run(
            command + network, cwd=source.parent, env=environment, stdin=subprocess.DEVNULL, capture_output=True
        )
        messages = [json.loads(line) for line in done.stdout.splitlines() if line.startswith(b'{"reason"')]
        # Offline, it may settle for a version that it has in place of the one that is locked.
        if network and workspace.has_strayed(pinned, workspace.read_lock(root / name)):
            (root / name / workspace.LOCK).write_bytes(pinned)
        elif not done.returncode or messages or b"offline" not in done.stderr:
            break
    units = [message for message in messages if message["reason"] == "compiler-artifact"]
    units = [unit for unit in units if Path(unit["filenames"][0]).is_relative_to(root / "target" / toolchain.TARGET)]
    for unit in units:
        if not unit["fresh"]:
            _beside(unit, ".sources").write_bytes(_sources(unit))
    if done.returncode:
        toolchain.examine(source.parent)
        notes = [message["message"] for message in messages if message["reason"] == "compiler-message"]
        errors = "".join(note["rendered"] for note in notes if note["level"].startswith("error"))
        raise CompileError(f"cargo cannot build {source}:\n{errors or done.stderr.decode(errors='replace')}".rstrip())
    return sorted(units, key=lambda unit: unit["package_id"])


def _beside(unit: Message, suffix: str) -> Path:
    metadata = Path(unit["filenames"][0])
    return metadata.with_name(metadata.stem.removeprefix("lib") + suffix)


def _sources(unit: Message) -> bytes:
    """A digest of the files that rustc lists as rules with no prerequisites."""
    digest = hashlib.blake2b()
    if "path+file:" in unit["package_id"]:
        for name in re.findall(rb"^([^#\n].*):$", _beside(unit, ".d").read_bytes(), re.MULTILINE):
            digest.update(
                Path(unit["manifest_path"]).parent.joinpath(os.fsdecode(name.replace(b"\\ ", b" "))).read_bytes()
            )
    return digest.digest()


def _is_stale(unit: Message) -> bool:
    """Cargo goes by times, so it misses a source that an older file has replaced."""
    try:
        return unit["fresh"] and _beside(unit, ".sources").read_bytes() != _sources(unit)
    except FileNotFoundError:
        return True

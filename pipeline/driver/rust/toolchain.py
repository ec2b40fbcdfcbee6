"""Finds cargo, and says how to get what is missing."""

import os
import shutil
import subprocess
from pathlib import Path

from ...core.errors import ConfigError

TARGET = "wasm32-unknown-unknown"
"""Stable rustc ships `core` for it, and it assumes nothing of a processor or a system."""

_INSTALL = (
    f"Install Rust from https://rustup.rs and run `rustup target add {TARGET}`,"
    f" or run `conda install -c conda-forge rust rust-std-{TARGET}`."
)


def _find(tool: str) -> str:
    """CARGO and RUSTC choose, as they do for cargo itself. A notebook's PATH often lacks rustup's folder."""
    if given := os.environ.get(variable := tool.upper()):
        if found := shutil.which(given):
            return os.path.abspath(found)
        raise ConfigError(f"{variable} is {given!r}, which is not a program", remedy=f"Point it at {tool} or unset it.")
    home = os.environ.get("CARGO_HOME") or os.path.expanduser("~/.cargo")
    if found := shutil.which(tool) or shutil.which(tool, path=os.path.join(home, "bin")):
        return os.path.abspath(found)
    raise ConfigError(f"Rust kernels need {tool}, which is not on PATH", remedy=_INSTALL)


def cargo() -> str:
    return _find("cargo")


def rustc() -> str:
    """The one beside cargo, which PATH may lack or hide."""
    beside = None if os.environ.get("RUSTC") else shutil.which("rustc", path=os.path.dirname(cargo()))
    return beside or _find("rustc")


def examine(folder: Path | None = None) -> dict[str, str]:
    """The toolchain that builds a crate in `folder`, where rustup may choose another. Raises if it cannot."""

    def ask(*question: str) -> str:
        done = subprocess.run([rustc(), *question], cwd=folder, capture_output=True, text=True, errors="replace")
        if done.returncode:
            raise ConfigError(f"{rustc()} does not run:\n{done.stderr.rstrip()}", remedy=_INSTALL)
        return done.stdout.strip()

    facts = dict(line.split(": ", 1) for line in ask("-vV").splitlines() if ": " in line)
    version, root = facts.get("release", "unknown"), Path(ask("--print", "sysroot"))
    if not any((root / "lib" / "rustlib" / TARGET / "lib").glob("libcore-*")):
        if (root / "conda-meta").is_dir():
            remedy = f"Run: conda install --prefix {root} -c conda-forge rust-std-{TARGET}={version}"
        elif root.parent.name == "toolchains":
            remedy = f"Run: rustup target add --toolchain {root.name} {TARGET}"
        else:
            remedy = f"Install your system's package of it, such as Debian's libstd-rust-dev-wasm32. Or: {_INSTALL}"
        raise ConfigError(f"rustc {version} lacks the target {TARGET}, for which kernels are built", remedy=remedy)
    return {"version": version, "path": cargo(), "llvm": facts.get("LLVM version", "unknown")}

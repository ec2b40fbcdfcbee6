"""Finds the ROCm libraries that a process has loaded. PyTorch's wheels bring their own, beside the machine's."""

import contextlib
from pathlib import Path

from ...core.errors import DeviceError


def loaded(stem: str) -> list[Path]:
    with contextlib.suppress(OSError):
        lines = Path("/proc/self/maps").read_text(errors="surrogateescape").splitlines()
        paths = (Path(line[line.index("/") :]) for line in lines if stem in line and "/" in line)
        return [path for path in dict.fromkeys(paths) if path.name.startswith((f"{stem}.so", f"{stem}-"))]
    return []


def runtime() -> Path | None:
    """One runtime's streams and memory mean nothing to another, so two are an error."""
    if len(paths := loaded("libamdhip64")) > 1:
        raise DeviceError(
            f"this process has loaded more than one HIP runtime: {', '.join(map(str, paths))}",
            remedy="Set ROCM_PATH and LD_LIBRARY_PATH so that hip-python finds the copy that the other library uses,"
            " and import that library before Ruda uses the GPU.",
        )
    return next(iter(paths), None)

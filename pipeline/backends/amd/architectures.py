"""The AMD architectures."""

from collections.abc import Iterable
from dataclasses import dataclass

from ...core.errors import ConfigError
from ...core.targets import Spelling, Target

DEFAULT = "gfx942"

_LOCAL_BYTES = 120 << 10
"""A thread of a 64-wide wave has just under 128 KiB of scratch, which also takes the compiler's spills."""


@dataclass(frozen=True)
class Architecture:
    wave: int
    """RDNA could run waves of 64 too, but HIP does not."""
    shared_kib: int = 64


_RDNA = (*range(1010, 1013), *range(1030, 1037), *range(1100, 1104), *range(1150, 1154), 1200, 1201)

ARCHITECTURES = {
    **dict.fromkeys(("gfx900", "gfx906", "gfx908", "gfx90a", "gfx90c", "gfx942"), Architecture(64)),
    "gfx950": Architecture(64, 160),
    **{f"gfx{number}": Architecture(32) for number in _RDNA},
}


def make_target(arch: str, native: Iterable[Spelling]) -> Target:
    if arch not in ARCHITECTURES:
        raise ConfigError(
            f"{arch!r} is not an AMD architecture that Ruda compiles for",
            remedy=f"Choose from: {', '.join(ARCHITECTURES)}.",
        )
    return Target(
        "hip",
        arch,
        warp_size=ARCHITECTURES[arch].wave,
        max_shared_bytes=ARCHITECTURES[arch].shared_kib << 10,
        max_local_bytes=_LOCAL_BYTES,
        # Some instructions do, and which of them the compiler may choose has changed between releases.
        atomic_add_flushes=True,
        native=frozenset(native),
    )

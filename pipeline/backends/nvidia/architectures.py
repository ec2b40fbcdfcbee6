"""The NVIDIA architectures and PTX versions, and which pairs of them fit. LLVM aborts on a pair that does not."""

from collections.abc import Iterable
from dataclasses import dataclass

from ...core.errors import ConfigError
from ...core.targets import Spelling, Target

VERSIONS = (*(f"{major}.{minor}" for major in (7, 8) for minor in range(9)), "9.0")
"""In order, which is also their order as strings."""


@dataclass(frozen=True)
class Architecture:
    sm: int
    first_version: str
    shared_kib: int
    """The most shared memory that one block can ask for."""


ARCHITECTURES = {
    "sm_70": Architecture(70, "7.0", 96),
    "sm_72": Architecture(72, "7.0", 96),
    "sm_75": Architecture(75, "7.0", 64),
    "sm_80": Architecture(80, "7.0", 163),
    "sm_86": Architecture(86, "7.1", 99),
    "sm_87": Architecture(87, "7.4", 163),
    "sm_88": Architecture(88, "9.0", 99),
    "sm_89": Architecture(89, "7.8", 99),
    "sm_90": Architecture(90, "7.8", 227),
    "sm_90a": Architecture(90, "8.0", 227),
    "sm_100": Architecture(100, "8.6", 227),
    "sm_100a": Architecture(100, "8.6", 227),
    "sm_100f": Architecture(100, "8.8", 227),
    **{f"sm_103{variant}": Architecture(103, "8.8", 227) for variant in ("", "a", "f")},
    **{f"sm_110{variant}": Architecture(110, "9.0", 227) for variant in ("", "a", "f")},
    "sm_120": Architecture(120, "8.7", 99),
    "sm_120a": Architecture(120, "8.7", 99),
    "sm_120f": Architecture(120, "8.8", 99),
    **{f"sm_121{variant}": Architecture(121, "8.8", 99) for variant in ("", "a", "f")},
}


def check_architecture(arch: object) -> str:
    if not isinstance(arch, str) or arch not in ARCHITECTURES:
        raise ConfigError(
            f"{arch!r} is not an NVIDIA architecture that Ruda compiles for; the oldest is sm_70",
            remedy=f"Choose from: {', '.join(ARCHITECTURES)}.",
        )
    return arch


def check_version(arch: str, version: object) -> str:
    first = ARCHITECTURES[arch].first_version
    choices = f'a string from "{first}" to "{VERSIONS[-1]}"'
    remedy = f"For {arch}, give ptx_version as {choices}. A launch takes it from RUDA_PTX_VERSION."
    if version is None:
        raise ConfigError("the ptx target needs a PTX version", remedy=remedy)
    if not isinstance(version, str) or version not in VERSIONS:
        raise ConfigError(f"{version!r} is not a PTX version that Ruda writes", remedy=remedy)
    if version < first:
        raise ConfigError(f"PTX {version} is older than {arch}, which came with PTX {first}", remedy=remedy)
    return version


def features(arch: str, version: str | None) -> frozenset[str]:
    """With no version, those of the newest."""
    sm, version = ARCHITECTURES[arch].sm, version or VERSIONS[-1]
    has = {
        "mma": sm >= 80,
        # Hopper only imitates this instruction, and its wgmma takes the same types.
        "mma_f8": sm >= 89 and version >= "8.4" and arch != "sm_90a",
        # Elsewhere this shape is missing, or no quicker than multiply-adds.
        "mma_f64": sm in (90, 100),
        "stmatrix": sm >= 90,
        "wgmma": arch == "sm_90a",
    }
    return frozenset(name for name, present in has.items() if present)


def make_target(name: str, arch: str, version: str | None, native: Iterable[Spelling]) -> Target:
    return Target(
        name,
        arch,
        version,
        max_shared_bytes=ARCHITECTURES[arch].shared_kib << 10,
        atomic_add_flushes=True,
        links_externs=True,
        features=features(arch, version),
        native=frozenset(native),
    )

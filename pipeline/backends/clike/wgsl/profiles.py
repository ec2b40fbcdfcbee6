"""What an `arch` says of the device: a profile, and changes to it, as in "wgpu-f64+warp32+shared49152"."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache

from ....core.atomics import ATOMICS
from ....core.dtypes import BOOL, F32, F64, I32, I64, U8, U16, U32, U64
from ....core.errors import ConfigError
from ....core.scalars import PRIMITIVES
from ....core.targets import Spelling, Target
from ....dialects.kir.threads import SHUFFLES
from .syntax import FUNCTIONS


@dataclass(frozen=True)
class Profile:
    """The defaults are what every WebGPU device has, but for subgroups, which only `ruda.warp` asks for."""

    is_web: bool = True
    subgroups: bool = True
    i64: bool = False
    f64: bool = False
    atomic64: bool = False
    atomicf32: bool = False
    fma: bool = False
    """`fma` rounds once."""
    exp: bool = False
    """`exp2` is within 2 ulp."""
    components: bool = False
    """A store to one component of a vector in memory leaves the others alone."""
    warp: int = 4
    """A subgroup may be any whole number of warps, and has at least four threads."""
    threads: int = 256
    shared: int = 16 << 10
    local: int = 8 << 10
    buffers: int = 8


_PROFILES = {
    "web": Profile(),
    "wgpu": Profile(
        False, i64=True, f64=True, atomic64=True, threads=1024, shared=32 << 10, local=256 << 10, buffers=31
    ),
}
_LIMITS = "warp", "threads", "shared", "local", "buffers"
_FEATURES = {
    "web": ("subgroups", "fma"),
    "wgpu": ("subgroups", "i64", "f64", "atomic64", "atomicf32", "fma", "exp", "components"),
}


@cache
def profile_of(arch: str) -> Profile:
    name, *changes = re.split(r"(?=[+-])", arch)
    if name not in _PROFILES:
        raise ConfigError(f"the wgsl target has no arch called {name!r}", remedy='Give arch="web" or "wgpu".')
    settings: dict[str, int] = {}
    for change in changes:
        if change[1:] in _FEATURES[name]:
            settings[change[1:]] = change[0] == "+"
        elif limit := re.fullmatch(rf"\+({'|'.join(_LIMITS)})([1-9][0-9]*)", change):
            settings[limit[1]] = int(limit[2])
        else:
            remedy = f"Add or remove one of {', '.join(_FEATURES[name])}; or add a number to {', '.join(_LIMITS)}."
            raise ConfigError(f"the arch {arch!r} has the unknown change {change!r}", remedy=remedy)
    profile = replace(_PROFILES[name], **settings)  # type: ignore[arg-type]
    if profile.warp not in (4, 8, 16, 32) or profile.threads < 256:
        problem = f"the arch {arch!r} has warps of {profile.warp} threads, and blocks of {profile.threads}"
        raise ConfigError(problem, remedy="Give warps of 4, 8, 16 or 32, and blocks of at least 256.")
    return profile


def _spellings(profile: Profile) -> Iterator[Spelling]:
    # WGSL's own quotients and roots in f32 are a few ulp off.
    inexact = {("div", F32), ("sqrt", F32)} | {("fma", dtype) for dtype in (F32, F64) if not profile.fma}
    inexact |= set() if profile.exp and profile.fma else {("exp", F32)}
    # Without AVX-512, lavapipe leaves an f64 past 2**24 as it is.
    inexact |= {("trunc", F64), ("rint", F64)}
    yield from (spelling for spelling in (*PRIMITIVES, *FUNCTIONS) if spelling[:2] not in inexact)
    for dtype in (I32, U32, *(I64, U64) * (profile.i64 and profile.atomic64)):
        yield from ((f"atomic.{kind}", dtype, dtype) for kind in ATOMICS)
    if profile.atomicf32:
        yield from ((f"atomic.{kind}", F32, F32) for kind in ("load", "store", "exchange", "add"))
    if profile.subgroups:
        yield from ((f"warp.{kind}", U32, U32) for kind in SHUFFLES)
        yield from (("warp.ballot", BOOL, U64), ("warp.any", BOOL, BOOL), ("warp.all", BOOL, BOOL))


def make_target(arch: str | None, version: str | None) -> Target:
    if version is not None:
        raise ConfigError("the wgsl target takes no PTX version", remedy='Leave ptx_version out, or use target="ptx".')
    profile = profile_of(arch := "web" if arch is None else arch)
    return Target(
        "wgsl",
        arch,
        warp_size=profile.warp,
        max_threads=profile.threads,
        max_blocks=65535,
        max_shared_bytes=profile.shared,
        max_local_bytes=profile.local,
        lacks=frozenset([U8, U16, *[U64] * (not profile.i64), *[F64] * (not (profile.i64 and profile.f64))]),
        binds_tensors=True,
        overlays=False,
        wide_atomics=profile.i64 and profile.atomic64,
        atomic_orders=("relaxed",),
        is_ieee=False,
        has_warps=profile.subgroups,
        tiles_use_warps=not profile.is_web,
        native=frozenset(_spellings(profile)),
    )

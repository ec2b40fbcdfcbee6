"""An architecture is "vulkan" and the features that an adapter has beyond the least: "vulkan+i64+f64+warp8"."""

import re
from collections.abc import Iterable

from ...core import dtypes
from ...core.dtypes import F16, F32, F64
from ...core.errors import ConfigError
from ...core.targets import Matrix, Spelling, Target

BASE = "vulkan"
DEFAULT_ARCH = "vulkan+i8+i16+i64+f16+f64+layout+ieee"

FLAGS = (
    *("i8", "i16", "i64", "f16", "bf16", "f64", "layout", "ieee", "subnormal16", "subnormal32", "subnormal64"),
    *("atomic_f32", "atomic_f64", "reconverge", "long_grid", "fma", "idle_loads"),
)
_NEEDED = ("i8", "i16", "i64", "layout")
LIMITS = {"warp": 32, "threads": 1024, "shared": 32 << 10, "push": 128}
"""What each is, unless a feature such as "warp8" says otherwise."""

_LIMIT = re.compile(rf"({'|'.join(LIMITS)})([1-9][0-9]{{0,8}})")
_MATRIX = re.compile(r"mma_(f16_f32|bf16_f32|i8_i32|u8_u32)_([1-9][0-9]{0,2})x([1-9][0-9]{0,2})x([1-9][0-9]{0,2})")
"""A cooperative matrix product: the types of its factors and of its sum, and M, N and K."""


def _limits(features: Iterable[str]) -> dict[str, int]:
    return LIMITS | {found[1]: int(found[2]) for feature in features if (found := _LIMIT.fullmatch(feature))}


def _matrices(features: Iterable[str]) -> tuple[Matrix, ...]:
    listed = filter(None, map(_MATRIX.fullmatch, features))
    return tuple(Matrix(dtypes.named(found[1].split("_")[0]), *map(int, found.groups()[1:])) for found in listed)


def push_bytes(target: Target) -> int:
    return _limits(target.arch.split("+"))["push"]


def _is_spelled(spelling: Spelling, features: frozenset[str]) -> bool:
    name, *dtypes = spelling
    if name in ("select", "bitcast") or name.startswith("atomic."):
        return True
    # Vulkan's own quotients and roots in f32 are a few ulp off, and its `fma` may round twice.
    if (name in ("div", "sqrt") and dtypes[0] is F32) or (name == "fma" and "fma" not in features):
        return False
    return all(dtype.name in features for dtype in dtypes if dtype in (F16, F64))


def make_target(arch: str, spellings: Iterable[Spelling]) -> Target:
    base, *named = arch.split("+")
    unknown = [name for name in named if not (name in FLAGS or _LIMIT.fullmatch(name) or _MATRIX.fullmatch(name))]
    if base != BASE or unknown:
        raise ConfigError(
            f"{arch!r} is not an architecture of the spirv target"
            + "".join(f": {n!r} is unknown" for n in unknown[:1]),
            remedy=f"Give {BASE!r} and features, as in {DEFAULT_ARCH!r}. They are {', '.join(FLAGS)}, "
            f"and {', '.join(LIMITS)} with a number.",
        )
    features, limits = frozenset(named), _limits(named)
    if limits["warp"] not in (4, 8, 16, 32, 64):
        raise ConfigError(f"a warp cannot have {limits['warp']} threads", remedy="Give a power of two from 4 to 64.")
    if missing := [name for name in _NEEDED if name not in features]:
        raise ConfigError(f"the spirv target needs the feature {missing[0]}", remedy=f"Start from {DEFAULT_ARCH!r}.")
    native = {spelling for spelling in spellings if _is_spelled(spelling, features)}
    native |= {("atomic.add", d, d) for d in (F32, F64) if f"atomic_{d}" in features and ("add", d, d) in native}
    return Target(
        "spirv",
        arch,
        warp_size=limits["warp"],
        max_threads=limits["threads"],
        max_blocks=0 if "long_grid" in features else 65535,
        max_shared_bytes=limits["shared"] & -16,
        atomic_add_flushes="subnormal32" in features,
        is_ieee=False,
        features=features,
        matrices=_matrices(named),
        native=frozenset(native),
    )

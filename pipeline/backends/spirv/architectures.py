"""An architecture is "vulkan" and the features that an adapter has beyond the least: "vulkan+i64+f64+warp8"."""

import re
from collections.abc import Iterable

from ...core import dtypes
from ...core.dtypes import BOOL, F16, F32, F64, U8, U16, U64, DType
from ...core.errors import ConfigError
from ...core.scalars.primitives import PRIMITIVES
from ...core.targets import Matrix, Spelling, Target

BASE = "vulkan"
DEFAULT_ARCH = "vulkan+layout+i8+i16+i64+atomic64+f16+f64+ieee"

FLAGS = {
    **dict.fromkeys(("layout", "ieee", "fma", "subnormal16", "subnormal32", "subnormal64"), ""),
    **dict.fromkeys(("reconverge", "long_grid", "idle_loads"), ""),
    **dict.fromkeys(("i8", "i16", "i64", "atomic_f32"), "layout"),
    **{"f16": "i16", "bf16": "i16", "f64": "i64", "atomic64": "i64", "atomic_f64": "atomic64", "exp": "fma"},
}
"""Each with the one that it needs, if any."""
_TYPES = {U8: "i8", U16: "i16", U64: "i64", F64: "f64"}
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


def _is_spelled(spelling: Spelling, features: frozenset[str], lacks: frozenset[DType]) -> bool:
    name, *types = spelling
    # Vulkan's own quotients and roots in f32 are a few ulp off, and its `fma` may round twice.
    if (name in ("div", "sqrt") and types[0] is F32) or (name in ("fma", "exp") and name not in features):
        return False
    # Without AVX-512, lavapipe leaves an f64 past 2**24 as it is.
    if name in ("trunc", "rint") and types[0] is F64:
        return False
    if any(dtype is not BOOL and dtype.unsigned in lacks for dtype in types):
        # Those that `split-values` rewrites.
        return spelling in PRIMITIVES or name == "warp.ballot"
    if name.startswith("atomic."):
        return types[0].bits < 64 or "atomic64" in features
    return name != "cast" or F16 not in types or "f16" in features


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
    if limits["warp"] not in (4, 8, 16, 32, *[64] * ("i64" in features)):
        problem = f"a warp cannot have {limits['warp']} threads"
        raise ConfigError(problem, remedy="Give a power of two from 4 to 32, or with the feature i64 to 64.")
    for name in named:
        needs = ["i8", "i16", "i64", name.split("_")[1].replace("u", "i")] if _MATRIX.fullmatch(name) else []
        if missing := [other for other in (FLAGS.get(name), *needs) if other and other not in features]:
            raise ConfigError(f"the feature {name} needs {missing[0]}", remedy=f"Add +{missing[0]} to the arch.")
    lacks = frozenset(dtype for dtype, name in _TYPES.items() if name not in features)
    native = {spelling for spelling in spellings if _is_spelled(spelling, features, lacks)}
    native |= {("atomic.add", dtype, dtype) for dtype in (F32, F64) if f"atomic_{dtype}" in features}
    return Target(
        "spirv",
        arch,
        warp_size=limits["warp"],
        max_threads=limits["threads"],
        max_blocks=0 if "long_grid" in features else 65535,
        max_shared_bytes=limits["shared"] & -16,
        atomic_add_flushes="subnormal32" in features,
        lacks=lacks,
        overlays="layout" in features,
        wide_atomics="atomic64" in features,
        is_ieee=False,
        features=features,
        matrices=_matrices(named),
        native=frozenset(native),
    )

"""A plug-in's emitter as a back end."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ...backends.base import Backend
from ...backends.symbols import entry_name
from ...core import dtypes
from ...core.artifact import Code
from ...core.dtypes import BOOL, U32, U64
from ...core.errors import ConfigError
from ...core.scalars.primitives import PRIMITIVES
from ...core.targets import Spelling, Target
from ...dialects import kir
from ...dialects.kir.threads import SHUFFLES
from ...passes.base import walk
from .supervision import blaming, fault

_REQUIRED = PRIMITIVES | {(f"atomic.{kind}", dtype, dtype) for kind in ("load", "store", "cas") for dtype in dtypes.ALL}

_WARPS = {(f"warp.{kind}", U32, U32) for kind in SHUFFLES}
_WARPS |= {("warp.ballot", BOOL, U64), ("warp.any", BOOL, BOOL), ("warp.all", BOOL, BOOL)}


def backend_of(
    name: str,
    culprit: str,
    emit: Callable[..., Any],
    archs: Sequence[str],
    native: frozenset[Spelling],
    limits: Mapping[str, Any],
) -> Backend:
    has_warps = "warp_size" in limits
    spelt = _REQUIRED | native | (_WARPS if has_warps else set())

    def target(arch: str | None, version: str | None) -> Target:
        if arch not in (None, *archs) or version is not None:
            problem = f"the {name} target has no {f'architecture {arch!r}' if version is None else 'versions'}"
            raise ConfigError(problem, remedy=f"Give at most an arch, one of: {', '.join(archs)}.")
        return Target(name, arch or archs[0], native=spelt, has_warps=has_warps, tiles_use_warps=has_warps, **limits)

    def code(kernel: kir.KernelOp, target: Target) -> Code:
        # The launcher reads the parameters from the kernel afterwards, so the emitter gets a copy.
        copy = kernel.clone()
        for op in list(walk(copy)):
            if isinstance(op, kir.SiteOp | kir.RequireOp):
                kir.replace(op)
        with blaming(culprit):
            made = emit(copy, target)
        if not (isinstance(made, str | bytes) and made):
            raise fault(culprit, f"gave {made!r}, where its code should be, as str or bytes")
        return Code(entry_name(kernel), made) if isinstance(made, str) else Code(entry_name(kernel), "", made)

    return Backend(target, code)

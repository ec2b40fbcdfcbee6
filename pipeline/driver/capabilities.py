"""What a device can do."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache
from types import MappingProxyType

from ..core import dtypes
from ..core.atomics import SPELLINGS, accepts
from ..core.dtypes import F64, DType
from ..core.scalars import ROWS
from ..runtime.device import Device, TargetName
from .variants import target_named

Types = tuple[type, ...]


@dataclass(frozen=True)
class Capabilities:
    """Types are scalar types such as `ruda.f32`. Whatever is not listed here is an error at its line in a kernel."""

    device: str
    model: str
    dtypes: Types = field(repr=False)
    """Those that a tensor may hold."""
    operations: Mapping[str, Types] = field(repr=False)
    """For each function on numbers, by a name such as "numpy.exp" or "math.erf", the types that it computes in."""
    atomics: Mapping[str, Types] = field(repr=False)
    """By the names in `ruda.atomic`."""
    atomic_orders: tuple[str, ...]
    ieee_floats: bool
    """Subnormals, infinities, NaN and -0.0 behave as IEEE says. WebGPU and some Vulkan devices do not promise that."""
    forward_progress: bool
    """A block may wait for another that has started."""
    extern: bool
    """Kernels may call `ruda.extern` functions."""
    matrix: Mapping[str, Types] = field(repr=False)
    """The factors that each matrix instruction takes. f32 is among them where `precision="tf32"` uses it."""
    warp_size: int
    """0 if the device has no warp operations."""
    max_threads: int
    """In a block."""
    max_shared_bytes: int
    max_local_bytes: int
    processors: int
    """Multiprocessors or cores."""
    memory_bytes: int


def _types(chosen: Iterable[DType]) -> Types:
    return tuple(dtype.scalar_type for dtype in chosen)


@cache
def capabilities_of(device: Device, name: TargetName) -> Capabilities:
    from ..passes.tile.atoms import instructions_of

    target = target_named(name)
    held = [one for one in dtypes.ALL if one.part is not F64 or F64 not in target.lacks]
    operations = {
        function: _types(one for one in held if one.kind in row.accepts or (one.is_complex and row.complex))
        for row in ROWS.values()
        for function in row.python
    }
    swapped = [one for one in held if one.part.bits < 64 or target.wide_atomics]
    atomics = {name: _types(one for one in swapped if accepts(kind, one)) for name, kind in SPELLINGS.items()}
    return Capabilities(
        device=device.name,
        model=device.model,
        dtypes=_types(held),
        operations=MappingProxyType(dict(sorted(operations.items()))),
        atomics=MappingProxyType(atomics),
        atomic_orders=target.atomic_orders,
        ieee_floats=target.is_ieee,
        forward_progress=device.forward_progress,
        extern=target.links_externs,
        matrix=MappingProxyType({name: _types(factors) for name, factors in instructions_of(target).items()}),
        warp_size=target.warp_size * target.has_warps,
        max_threads=target.max_threads,
        max_shared_bytes=target.max_shared_bytes,
        max_local_bytes=target.max_local_bytes,
        processors=device.processors,
        memory_bytes=device.memory_bytes,
    )

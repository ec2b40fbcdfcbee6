"""What a device can do."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from types import MappingProxyType
from typing import Any, NamedTuple

from ...core import dtypes
from ...core.atomics import SPELLINGS, accepts
from ...core.dtypes import F64, DType
from ...runtime.device import Device, TargetName
from ..cache import facts_of
from ..variants import target_named

Types = tuple[type, ...]


class _Listed(NamedTuple):
    """Ruda's own dtypes, since the scalar types of some take half a second to import."""

    dtypes: Sequence[DType]
    operations: Mapping[str, Sequence[DType]]
    atomics: Mapping[str, Sequence[DType]]
    matrix: Mapping[str, Sequence[DType]]


@dataclass(frozen=True)
class Capabilities:
    """What `client.capabilities` gives. Whatever is not listed here is an error at its line in a kernel.

    Types are scalar types such as `ruda.f32`.
    """

    device: str
    """Its name, such as "cuda:0"."""
    model: str
    """The make of the processor or the adapter."""
    atomic_orders: tuple[str, ...]
    """The values that an atomic's `order` may have."""
    ieee_floats: bool
    """Subnormals, infinities, NaN and -0.0 behave as IEEE says. WebGPU and some Vulkan devices do not promise that."""
    forward_progress: bool
    """A block may wait for another that has started."""
    extern: bool
    """Kernels may call `ruda.extern` functions."""
    warp_size: int
    """The threads in a warp, or 0 if the device has no warp operations."""
    max_threads: int
    """The most threads in a block."""
    max_shared_bytes: int
    """The room for a block's shared arrays."""
    max_local_bytes: int
    """The room for a thread's local arrays."""
    processors: int
    """Multiprocessors or cores."""
    memory_bytes: int
    """The size of the device's memory."""
    _listed: _Listed = field(repr=False)

    @cached_property
    def dtypes(self) -> Types:
        """The types that a tensor may hold."""
        return _types(self._listed.dtypes)

    @cached_property
    def operations(self) -> Mapping[str, Types]:
        """For each function on numbers, by a name such as "numpy.exp" or "math.erf", the types that it computes in."""
        return _table(self._listed.operations)

    @cached_property
    def atomics(self) -> Mapping[str, Types]:
        """The types that each function of `ruda.atomic` takes, by its name."""
        return _table(self._listed.atomics)

    @cached_property
    def matrix(self) -> Mapping[str, Types]:
        """The factors that each matrix instruction takes. f32 is among them where `precision="tf32"` uses it."""
        return _table(self._listed.matrix)


def _types(chosen: Iterable[DType]) -> Types:
    return tuple(dtype.scalar_type for dtype in chosen)


def _table(rows: Mapping[str, Sequence[DType]]) -> Mapping[str, Types]:
    return MappingProxyType({name: _types(chosen) for name, chosen in rows.items()})


@cache
def capabilities_of(device: Device, name: TargetName) -> Capabilities:
    return Capabilities(
        device=device.name,
        model=device.model,
        forward_progress=device.forward_progress,
        processors=device.processors,
        memory_bytes=device.memory_bytes,
        **facts_of(name, _of_target),
    )


def _of_target(name: TargetName) -> dict[str, Any]:
    from ...core.scalars import ROWS
    from ...passes.tile.atoms import instructions_of

    target = target_named(name)
    held = [one for one in dtypes.ALL if one.part is not F64 or F64 not in target.lacks]
    operations = {
        function: [one for one in held if one.kind in row.accepts or (one.is_complex and row.complex)]
        for row in ROWS.values()
        for function in row.python
    }
    swapped = [one for one in held if one.part.bits < 64 or target.wide_atomics]
    atomics = {name: [one for one in swapped if accepts(kind, one)] for name, kind in SPELLINGS.items()}
    return {
        "atomic_orders": target.atomic_orders,
        "ieee_floats": target.is_ieee,
        "extern": target.links_externs,
        "warp_size": target.warp_size * target.has_warps,
        "max_threads": target.max_threads,
        "max_shared_bytes": target.max_shared_bytes,
        "max_local_bytes": target.max_local_bytes,
        "_listed": _Listed(held, dict(sorted(operations.items())), atomics, instructions_of(target)),
    }

"""Add dialects, passes, back ends and devices to Ruda. `docs/extending.md` says exactly what is promised.

Wherever a class or function is asked for, `"package.module:attribute"` names one that is imported when first needed.
A dialect or a pass so named starts with its own name: `"fuse = package.module:Fuse"`.
"""

import typing as _typing
from collections import abc as _abc

from .core.errors import UnsupportedError as _UnsupportedError
from .driver.plugins import registration as _registration
from .runtime.outside import Device

if _typing.TYPE_CHECKING:
    from xdsl.ir import Dialect, Operation, SSAValue
    from xdsl.passes import ModulePass

__all__ = [  # noqa: RUF022  (by topic)
    "register_dialect", "register_pass", "register_backend", "register_device", "Device",
    "details", "dtype_of", "build", "unsupported",
]  # fmt: skip


def register_dialect(dialect: "Dialect | str") -> None:
    """Let `ruda-opt` and `build` read an xDSL dialect."""
    _registration.add_dialect(dialect)


def register_pass(p: "type[ModulePass] | str", after: str | None = None) -> None:
    """Let `ruda-opt` and `register_backend` name an xDSL pass. A field of it called `target` is given the target.

    With `after`, it also runs in every compile, on every target that has that pass, after the first run of it.
    """
    _registration.add_pass(p, after)


def register_backend(
    name: str,
    emit: "_abc.Callable[[Operation, _typing.Any], str | bytes] | str",
    *,
    passes: _abc.Sequence[str] = (),
    archs: _abc.Sequence[str] = ("any",),
    native: _abc.Mapping[str, _abc.Iterable[type]] | None = None,
    warp_size: int | None = None,
    max_threads: int = 1024,
    max_shared_bytes: int = 48 << 10,
) -> None:
    """Add a target. Ruda lowers a kernel to one thread's scalar code, runs `passes`, and calls `emit(kernel, target)`.

    `native` has the operations that it spells beyond those that every back end must: `{"exp": [ruda.f32]}`.
    With a `warp_size` it also spells `kir.warp`.
    """
    limits = {"max_threads": max_threads, "max_shared_bytes": max_shared_bytes}
    limits |= {} if warp_size is None else {"warp_size": warp_size}
    _registration.add_backend(name, emit, passes, archs, {} if native is None else native, limits)


def register_device(name: str, device: type[Device] | str) -> None:
    """Let `ruda.ComputeClient` and RUDA_DEVICE name a subclass of `Device`."""
    _registration.add_device(name, device)


def details(op: "Operation") -> dict[str, _typing.Any]:
    """What an op holds besides its name, operands, results and regions, and `at`: the user's calls that led to it."""
    from .driver.plugins import ir

    return ir.details(op)


def dtype_of(value: "SSAValue") -> _typing.Any:
    """A type such as `ruda.f32`: that of a scalar, or of the elements of anything else."""
    from .driver.plugins import ir

    return ir.dtype_of(value).scalar_type


def build(text: str, before: "Operation", /, **values: "SSAValue") -> "tuple[SSAValue, ...]":
    """Put ops before another, at its line of source, and give the last one's results.

    `build("%twice = kir.add %x, %x : f32", op, x=op.operands[0])`
    """
    from .driver.plugins import ir

    return ir.build(text, before, values)


def unsupported(op: "Operation", problem: str, remedy: str) -> _UnsupportedError:
    """The error to raise for what a back end cannot do. It names the user's line."""
    from .dialects.locations import frames_of

    return _UnsupportedError(problem, frames_of(op), remedy)


def __dir__() -> list[str]:
    return sorted(__all__)

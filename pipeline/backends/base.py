"""What the driver asks of a back end, and what every emitter asks of a kernel."""

from collections.abc import Callable
from dataclasses import dataclass

from xdsl.ir import Operation

from ..core.artifact import Code
from ..core.errors import UnsupportedError
from ..core.targets import Spelling, Target
from ..dialects import kir
from ..dialects.locations import frames_of


@dataclass(frozen=True)
class Backend:
    target: Callable[[str | None, str | None], Target]
    """From the architecture and version that the user named, if any. Raises `ConfigError`."""
    emit: Callable[[kir.KernelOp, Target], Code]
    """From a legal kernel."""
    suffix: str = ""
    """Of a file of its code, where that is not the target's name."""
    is_binary: bool = False
    """Users get the code's `binary`, and its text is only for reading."""


def unspelled(op: Operation, target: Target) -> UnsupportedError:
    """The error for an op that reached an emitter that has no spelling for it."""
    types = ", ".join(str(value.type) for value in op.operands)
    problem = f"the {target.name} target has no spelling for `{op.name}`{f' of {types}' if types else ''}"
    return UnsupportedError(problem, frames_of(op), "Run the target's passes first: only a legal kernel is printed.")


def alignment(op: kir.AccessOp) -> int:
    """The greatest power of two that is known to divide the address."""
    return max(op.mode.align & -op.mode.align, op.memory.dtype.size)


def spelling_of(op: kir.ScalarOp | kir.AtomicOp | kir.WarpOp) -> Spelling:
    if isinstance(op, kir.ScalarOp):
        return op.row.name, kir.dtype_of(op.operands[-1]), kir.dtype_of(op.result)
    if isinstance(op, kir.WarpOp):
        return f"warp.{op.kind}", kir.dtype_of(op.operands[0]), kir.dtype_of(op.result)
    return f"atomic.{op.mode.atomic}", op.memory.dtype, op.memory.dtype


_HALF_ORDERS = {
    "load": {"release": "relaxed", "acq_rel": "acquire"},
    "store": {"acquire": "relaxed", "acq_rel": "release"},
}


def order_of(op: kir.AtomicOp, kind: str = "") -> str:
    """As much of the op's order as an access of its kind, or of `kind`, can have: a load never releases."""
    return _HALF_ORDERS.get(kind or op.mode.atomic, {}).get(op.mode.order, op.mode.order)

"""The one type that each array is declared with, which all of its accesses must suit."""

from dataclasses import dataclass

from xdsl.ir import SSAValue

from ....core.dtypes import DType
from ....dialects import kir
from ...lanes import pieces

VECTOR_BYTES = 16


@dataclass(frozen=True)
class Array:
    dtype: DType
    width: int = 1
    """The elements in each vector."""
    is_atomic: bool = False

    def type(self, length: int | None = None) -> str:
        item = (
            f"atomic<{self.dtype}>"
            if self.is_atomic
            else f"vec{self.width}<{self.dtype}>"
            if self.width > 1
            else self.dtype
        )
        return f"array<{item}>" if length is None else f"array<{item}, {-(-length // self.width)}>"


def array_of(value: SSAValue, stores_components: bool) -> Array:
    memory = kir.memory_of(value)
    accesses = [use.operation for use in value.uses if isinstance(use.operation, kir.AccessOp)]
    if any(isinstance(op, kir.AtomicOp) for op in accesses):
        return Array(memory.dtype, is_atomic=True)
    if memory.space not in ("global", "shared"):
        return Array(memory.dtype)
    lengths = [(piece.length, op.writes) for op in accesses for piece in pieces(op, VECTOR_BYTES)]
    widest = max((length for length, _ in lengths), default=1)
    # A store to one component may write back the others, which are other threads'.
    return Array(memory.dtype, min([widest, *(n for n, writes in lengths if writes and not stores_components)]))

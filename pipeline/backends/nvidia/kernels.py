"""What both NVIDIA emitters decide about a kernel: where its arrays lie, and which instruction an op is."""

from dataclasses import dataclass, replace

from xdsl.ir import SSAValue

from ...core.artifact import FAILURE
from ...core.errors import UnsupportedError
from ...core.targets import Target
from ...dialects import kir, nv
from ...dialects.locations import frames_of
from ..base import order_of, spelling_of, unspelled
from ..plans import ARRAY_ALIGNMENT, place_arrays, read_only
from .instructions import Instruction, instructions

ARENA_ALIGNMENT = 1024
STATIC_SHARED_BYTES = 48 << 10
"""A block gets more than this only as dynamic shared memory."""


@dataclass(frozen=True)
class Plan:
    read_only: frozenset[SSAValue]
    offsets: dict[SSAValue, int]
    """Where each shared array lies in dynamic shared memory. Empty if they are all static."""
    dynamic_bytes: int
    alignment: int
    """That of dynamic shared memory, or 0 if the kernel has none."""


def plan(kernel: kir.KernelOp, target: Target) -> Plan:
    """Raises `UnsupportedError` if the kernel asks for more than the architecture has."""
    offsets, shared_bytes = place_arrays(kernel, target)
    if (kernel.launch.paired or kernel.launch.early) and "wgmma" not in target.features:
        problem = f"{target.arch} can neither run blocks in pairs nor start a kernel early"
        raise UnsupportedError(problem, frames_of(kernel), "Compile for sm_90a.")
    # With no static arrays before it, the arena starts where the hardware aligns it.
    if kir.arena_bytes(kernel) or any(isinstance(op, nv.ArenaOp) for op in kernel.walk()):
        return Plan(read_only(kernel), offsets, shared_bytes, ARENA_ALIGNMENT)
    if shared_bytes > STATIC_SHARED_BYTES:
        return Plan(read_only(kernel), offsets, shared_bytes, ARRAY_ALIGNMENT)
    return Plan(read_only(kernel), {}, 0, 0)


def is_scheduled(loop: kir.WhileOp) -> bool:
    """The tile passes have ordered its instructions and filled its registers, so unrolling it only takes time."""
    return any(isinstance(op, nv.InstructionOp) for op in loop.walk())


def warp_instruction(op: kir.WarpOp, target: Target) -> Instruction:
    found = instructions(target.arch, target.version).get(spelling_of(op))
    if found is None:
        raise unspelled(op, target)
    return found


def atomic_instruction(op: kir.AtomicOp, kernel: kir.KernelOp, target: Target) -> Instruction:
    """It takes the address within the memory's own space."""
    found, space = instructions(target.arch, target.version).get(spelling_of(op)), op.memory.space
    if found is None or space not in ("global", "shared"):
        raise unspelled(op, target)
    # The host reads the failure record while the kernel still runs.
    scope = "cta" if space == "shared" else "sys" if kernel.name_of(op.base) == FAILURE else "gpu"
    template = found.template.replace("<how>", f".{order_of(op)}.{scope}.{space}")
    return replace(found, template=template.replace("<relaxed>", f".relaxed.{scope}.{space}"))

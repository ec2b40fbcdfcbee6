"""What both NVIDIA emitters decide about a kernel: where its arrays lie, and which instruction an op is."""

from dataclasses import dataclass, replace

from xdsl.ir import SSAValue

from ...core.artifact import FAILURE
from ...core.errors import UnsupportedError
from ...core.targets import Target
from ...dialects import kir, nv
from ...dialects.locations import frames_of
from ..base import order_of, spelling_of, unspelled
from .instructions import Instruction, instructions

ARRAY_ALIGNMENT, ARENA_ALIGNMENT = 16, 1024
STATIC_SHARED_BYTES = 48 << 10
"""A block gets more than this only as dynamic shared memory."""
PARAMETER_BYTES = 4096
_MAP_READERS = ("nv.tensor_load", "nv.tensor_multicast", "nv.prefetch_map")


@dataclass(frozen=True)
class Plan:
    read_only: frozenset[SSAValue]
    """Arguments that nothing changes while the kernel runs, which so may be read through the non-coherent cache."""
    offsets: dict[SSAValue, int]
    """Where each shared array lies in dynamic shared memory. Empty if they are all static."""
    dynamic_bytes: int
    alignment: int
    """That of dynamic shared memory, or 0 if the kernel has none."""


def plan(kernel: kir.KernelOp, target: Target) -> Plan:
    """Raises `UnsupportedError` if the kernel asks for more than the architecture has."""
    if (size := kir.parameters(kernel).size) > PARAMETER_BYTES:
        problem = f"the kernel's parameters take {size} bytes, and CUDA passes at most {PARAMETER_BYTES}"
        raise UnsupportedError(problem, frames_of(kernel), "Pass the numbers in a tensor.")
    if kernel.launch.threads > target.max_threads:
        problem = f"a block of {kernel.launch.threads} threads is more than the {target.max_threads} of {target.arch}"
        raise UnsupportedError(problem, frames_of(kernel), "Launch more blocks of fewer threads.")
    if (kernel.launch.paired or kernel.launch.early) and "wgmma" not in target.features:
        problem = f"{target.arch} can neither run blocks in pairs nor start a kernel early"
        raise UnsupportedError(problem, frames_of(kernel), "Compile for sm_90a.")
    place(kernel, "local", 0, target.max_local_bytes, target)
    if (arena := kir.arena_bytes(kernel)) > target.max_shared_bytes:
        problem = (
            f"the kernel's tiles need {arena} bytes of shared memory, and {target.arch} has {target.max_shared_bytes}"
        )
        raise UnsupportedError(problem, frames_of(kernel), "Use smaller tiles, or fewer stages.")
    offsets, shared_bytes = place(kernel, "shared", arena, target.max_shared_bytes, target)
    # With no static arrays before it, the arena starts where the hardware aligns it.
    if arena or any(isinstance(op, nv.ArenaOp) for op in kernel.walk()):
        return Plan(read_only(kernel), offsets, shared_bytes, ARENA_ALIGNMENT)
    if shared_bytes > STATIC_SHARED_BYTES:
        return Plan(read_only(kernel), offsets, shared_bytes, ARRAY_ALIGNMENT)
    return Plan(read_only(kernel), {}, 0, 0)


def length_of(memory: kir.Memory) -> int:
    """The elements to declare: whole words, because an 8-bit atomic touches the word round its byte."""
    length = max(memory.size, 1)
    return length + -length % 4 if memory.dtype.size == 1 else length


def place(kernel: kir.KernelOp, space: str, end: int, limit: int, target: Target) -> tuple[dict[SSAValue, int], int]:
    offsets: dict[SSAValue, int] = {}
    for op in kernel.body.ops:
        if isinstance(op, kir.AllocOp) and (memory := kir.memory_of(op.result)).space == space:
            if op.offset is not None:
                offsets[op.result] = op.offset.data
                continue
            offsets[op.result] = end + -end % ARRAY_ALIGNMENT
            end = offsets[op.result] + length_of(memory) * memory.dtype.size
            if end > limit:
                problem = f"the kernel needs at least {end} bytes of {space} memory, and {target.arch} has {limit}"
                raise UnsupportedError(problem, frames_of(op), f"Make the {space} arrays smaller.")
    return offsets, end


def read_only(kernel: kir.KernelOp) -> frozenset[SSAValue]:
    # The kernel before may still be writing, and compilers move a load that they take for constant above any wait.
    if kernel.launch.early:
        return frozenset()
    users = {argument: [use.operation for use in argument.uses] for argument in kernel.body.args}
    for entry in kir.map_ops(kernel):
        if any(use.operation.name not in _MAP_READERS for use in entry.result.uses):
            users[kernel.arguments[entry.tensor]].append(entry)
    atomics = [op for ops in users.values() for op in ops if isinstance(op, kir.AtomicOp)]
    # A kernel that acquires may be waiting for another kernel to fill a tensor.
    if any(op.mode.order in ("acquire", "acq_rel") for op in atomics):
        return frozenset()
    return frozenset(argument for argument, ops in users.items() if all(isinstance(op, kir.LoadOp) for op in ops))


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

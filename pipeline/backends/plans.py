"""What the emitters for GPUs decide alike about a kernel: whether it fits, and where its arrays lie."""

from xdsl.ir import SSAValue

from ..core.errors import UnsupportedError
from ..core.targets import Target
from ..dialects import kir
from ..dialects.locations import frames_of

ARRAY_ALIGNMENT = 16
PARAMETER_BYTES = 4096
_MAP_READERS = ("nv.tensor_load", "nv.tensor_multicast", "nv.prefetch_map")


def place_arrays(kernel: kir.KernelOp, target: Target) -> tuple[dict[SSAValue, int], int]:
    """The offset of each shared array, and their end. Raises `UnsupportedError` if the kernel asks for too much."""
    if (size := kir.parameters(kernel).size) > PARAMETER_BYTES:
        problem = f"the kernel's parameters take {size} bytes, and a launch passes at most {PARAMETER_BYTES}"
        raise UnsupportedError(problem, frames_of(kernel), "Pass the numbers in a tensor.")
    if kernel.launch.threads > target.max_threads:
        most = f"the {target.max_threads} of {target.base_arch}"
        problem = f"a block of {kernel.launch.threads} threads is more than {most}"
        raise UnsupportedError(problem, frames_of(kernel), "Launch more blocks of fewer threads.")
    place(kernel, "local", 0, target.max_local_bytes, target)
    if (arena := kir.arena_bytes(kernel)) > target.max_shared_bytes:
        most = f"{target.base_arch} has {target.max_shared_bytes}"
        problem = f"the kernel's tiles need {arena} bytes of shared memory, and {most}"
        raise UnsupportedError(problem, frames_of(kernel), "Use smaller tiles, or fewer stages.")
    return place(kernel, "shared", arena, target.max_shared_bytes, target)


def length_of(memory: kir.Memory) -> int:
    """The elements to declare: whole words, because a narrower atomic may touch the word round its element."""
    length = max(memory.size, 1)
    return length + -length % max(4 // memory.dtype.size, 1)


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
                problem = f"the kernel needs at least {end} bytes of {space} memory, and {target.base_arch} has {limit}"
                raise UnsupportedError(problem, frames_of(op), f"Make the {space} arrays smaller.")
    return offsets, end


def read_only(kernel: kir.KernelOp) -> frozenset[SSAValue]:
    """Arguments that nothing changes while the kernel runs, which so may be read through a non-coherent cache."""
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

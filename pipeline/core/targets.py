"""What the passes may know about the machine that they compile for."""

from collections.abc import Container
from dataclasses import dataclass, field

from .atomics import ORDERS
from .dtypes import DType
from .limits import LOCAL_BYTES

Spelling = tuple[str, DType, DType]
"""An operation, the dtype of its last operand, and the dtype of its result.

The operation is a row of the scalar table, `atomic.<kind>`, `warp.<kind>` or MASKED.
"""

MASKED = "masked"
"""A load or store of consecutive elements that costs no more with a mask for each lane than with none."""


@dataclass(frozen=True)
class Matrix:
    """A product of (m, k) by (k, n) that a warp makes together. Floats are summed in f32, and integers in 32 bits."""

    factor: DType
    m: int
    n: int
    k: int


@dataclass(frozen=True)
class Target:
    name: str
    arch: str
    version: str | None = None
    """The version of the instruction set, where there is a choice."""
    warp_size: int = 32
    vector_bytes: int = 16
    """The widest access that one instruction makes."""
    max_threads: int = 1024
    max_blocks: int = 0
    """Along each axis of a grid, where it takes fewer than CUDA does."""
    max_shared_bytes: int = 48 << 10
    max_arena_bytes: int = 0
    """Room for the arena alone, where it takes none of the shared memory."""
    max_local_bytes: int = LOCAL_BYTES
    atomic_add_flushes: bool = False
    """Its atomic f32 add on global memory takes subnormals for zero, in operands and result."""
    lacks: frozenset[DType] = frozenset()
    """u8, u16 and u64 stand for all the integers and narrow floats of their sizes, which `passes/words` then builds.
    f64 is refused, and a target that lacks u64 lacks it too."""
    binds_tensors: bool = False
    """A tensor is a range of a buffer, bound as an array of one type, where others have a pointer."""
    overlays: bool = True
    """Shared arrays may overlap."""
    wide_atomics: bool = True
    """It has atomics on 64 bits."""
    atomic_orders: tuple[str, ...] = ORDERS
    is_ieee: bool = True
    """It promises subnormals, infinities, NaN and -0.0."""
    has_warps: bool = True
    tiles_use_warps: bool = True
    """If not, only a kernel that names `ruda.warp` needs the device to have warps."""
    threads_are_lanes: bool = False
    """One core runs a whole block, with its threads in the lanes of vectors."""
    needs_proofs: bool = True
    """A kernel runs only once it is proved free of races and divergence. `sim`, which finds them itself, may say no."""
    links_externs: bool = False
    """Its code may call `ruda.extern` functions."""
    features: frozenset[str] = frozenset()
    """The families of `nv` instructions that it has: "mma" (with ldmatrix and cp.async), "mma_f8", "mma_f64",
    "stmatrix", and "wgmma" (with the copy engine, its mbarriers and setmaxnreg)."""
    matrices: tuple[Matrix, ...] = ()
    """The shapes of `coop` ops that it has."""
    native: Container[Spelling] = field(default=frozenset(), compare=False, repr=False)
    """What the back end spells itself. The legalizers rewrite everything else."""

    @property
    def base_arch(self) -> str:
        """For messages. A shader's `arch` goes on to list all that its adapter has."""
        return self.arch.partition("+")[0]

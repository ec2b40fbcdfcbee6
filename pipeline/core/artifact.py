"""What the compiler hands to the runtime: code, and plain data that says how to launch it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from .dtypes import DType, Number
from .errors import Error, Frame
from .externs import Call
from .host import Expr
from .targets import Target

CLAIM, FAILURE, LOG = "$claim", "$failure", "$log"
"""The buffers that the runtime supplies to kernels that can fail or print.

CLAIM is one u32 in device memory. Every thread that fails exchanges its tag into it. The one that finds 0 there writes
a record to FAILURE, which is FAILURE_WORDS u64s that the host can read at any time.

LOG is LOG_WORDS u64s in device memory. Word 0 counts the words that have been asked for, and records follow it from
word 1. A record that does not fit whole is dropped, and the words after the last one that fits stay zero.

A record is `tag << 32 | site`, where the tag is never 0, and then one word for each of the site's values: an integer
or bool extended to 64 bits, or a float's bits as they are in its own type.
"""
FAILURE_WORDS = 128
LOG_WORDS = 1 << 20

_CONVERSIONS: dict[str, Callable[[Any], Any]] = {"": lambda value: value, "s": str, "r": repr, "a": ascii}


@dataclass(frozen=True)
class Field:
    """A run-time value in a message, formatted as `f"{value!conversion:spec}"` would."""

    dtype: DType
    """A complex field takes two values, the real part first."""
    weak: bool = False
    """Show it as a Python number, not as a NumPy scalar."""
    conversion: str = ""
    spec: str = ""

    def show(self, parts: Sequence[Number]) -> str:
        number: Any = complex(*parts) if self.dtype.is_complex else parts[0]
        # ml_dtypes' scalars do not take a float's format.
        as_python = self.weak or (self.dtype.module != "numpy" and self.spec and not self.conversion)
        return format(_CONVERSIONS[self.conversion](number if as_python else self.dtype.scalar_type(number)), self.spec)


class Site(NamedTuple):
    """A place where a kernel prints or may fail."""

    kind: str
    """"print", or the error to raise: "BoundsError", "AssertionError", "OverflowError" or "ValueError"."""
    message: tuple[str | Field, ...]
    frames: tuple[Frame, ...]


class Requirement(NamedTuple):
    """One `assert` of the launch contract."""

    holds: Expr
    message: tuple[str | Field, ...]
    values: tuple[Expr, ...]
    """What the message's fields show."""
    frames: tuple[Frame, ...]


@dataclass(frozen=True)
class Summary:
    """What every launch of a specialization must know, whichever variant it runs."""

    contract: tuple[Requirement, ...]
    conditions: tuple[Expr, ...]
    """Each lets some checks go. Which of them a launch breaks picks its variant."""
    written: frozenset[str]
    read: frozenset[str]


BINDING_ALIGNMENT = 256
"""Where tensors are bound, a range may start at any multiple of this."""


class Binding(NamedTuple):
    """A pointer parameter: the address of a tensor's first element, or of one of the runtime's buffers.

    Where tensors are bound, it counts from the start of the bound range.
    """

    name: str
    offset: int


class Scalar(NamedTuple):
    """A parameter that the host computes. The value always fits the dtype, which is never bool or complex."""

    value: Expr
    dtype: DType
    offset: int


MAP_BYTES, MAP_ALIGNMENT = 128, 64


class TensorMap(NamedTuple):
    """A parameter that describes the whole of a tensor to NVIDIA's copy engine, which reads zeros beyond it."""

    tensor: str
    axes: tuple[int, ...]
    """The tensor's, innermost first."""
    box: tuple[int, ...]
    """How many elements one copy moves along each of those."""
    steps: tuple[int, ...]
    """From one of those elements to the next."""
    swizzle: int
    """In bytes, or 0."""
    offset: int


class Parameters(NamedTuple):
    """The entry point's parameters, with their offsets in a C struct of them all: bindings, scalars, then maps."""

    bindings: tuple[Binding, ...]
    scalars: tuple[Scalar, ...]
    size: int
    maps: tuple[TensorMap, ...] = ()


class Finding(NamedTuple):
    """Something that an interpreter saw go wrong."""

    kind: str
    """"check", "stray" (out of bounds with no check), "race", "divergence", "deadlock" or "uninitialised"."""
    error: Error | Sequence[int]
    """For a failed check, its record."""


class Outcome(NamedTuple):
    findings: Sequence[Finding]
    """The one to raise comes first."""
    log: Sequence[int]


WrittenFlags = Mapping[int, tuple[Any, int]]
"""By the address of a tensor whose memory may be uninitialised: an array with a bool for each element of that memory
(two for a complex one), and the place of the tensor's first among them."""


@dataclass(frozen=True)
class Code:
    """What a back end makes of a legal kernel."""

    entry: str
    text: str
    """PTX, CUDA C++ or LLVM IR."""
    binary: bytes | None = field(default=None, repr=False)
    """An object file, where the back end or the device makes one."""
    memory_bytes: int = 0
    """Memory that the launch supplies: dynamic shared memory on a GPU, each worker's scratch on the CPU."""
    stages: dict[str, str] = field(default_factory=dict, repr=False)
    """Intermediate forms of the back end's own, such as "llvm"."""
    function: Callable[[tuple[int, ...], bytes, WrittenFlags], Outcome] | None = field(default=None, repr=False)
    """In place of text, for an interpreter. It runs a whole launch, from the grid and the struct of parameters."""
    cluster: int = 1
    """How many neighbouring blocks along x run together. The code itself says so, and a launch need not."""
    early: bool = False
    """It may start before the kernel ahead of it on its stream has ended, since it waits for that one itself."""
    features: tuple[str, ...] = ()
    """Those that a WebGPU device must be opened with."""
    calls: tuple[Call, ...] = ()
    """The extern functions that the text declares, and must be linked to."""
    linked_by: str = ""
    """The tools and headers that made `binary` from those."""


@dataclass(frozen=True)
class Artifact:
    target: Target
    code: Code
    parameters: Parameters
    grid: tuple[Expr, ...]
    """Blocks to launch along one to three axes."""
    block: tuple[int, int, int]
    sites: tuple[Site, ...]
    fast_math: bool = False

"""HIP C++ for hiprtc or hipcc. It includes no header, since reading HIP's takes longer than compiling most kernels."""

from collections.abc import Sequence
from types import MappingProxyType

from xdsl.ir import Operation

from ...core.artifact import FAILURE, Code
from ...core.dtypes import U32, DType
from ...core.errors import ConfigError
from ...core.targets import Target
from ...dialects import kir
from ..amd import architectures, builtins
from ..base import Backend, order_of, spelling_of, unspelled
from ..lanes import Piece
from ..plans import ARRAY_ALIGNMENT, place_arrays, read_only
from ..symbols import entry_name
from .cxx import CxxPrinter, math_functions
from .expressions import PRIMARY, Expression
from .operators import OPERATORS
from .printer import Lanes
from .syntax import Syntax

_KEYWORDS = """\
#ifndef __global__
#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __shared__ __attribute__((shared))
#define __align__(n) __attribute__((aligned(n)))
#endif"""

_WRONG_WAVE = {32: "defined(__GFX9__)", 64: "defined(__AMDGCN__) && !defined(__GFX9__)"}

_SCOPES = {"WORKGROUP": "workgroup", "AGENT": "agent", "SYSTEM": ""}
"""As an atomic names each, and as a fence does."""


class _Hip(Syntax):
    functions = MappingProxyType(dict([*math_functions("__builtin_"), *builtins.scalars()]))

    def reinterpret(self, value: Expression, to: DType) -> Expression:
        return Expression(f"__builtin_bit_cast({self.type(to)}, {value})", to)


class _HipPrinter(CxxPrinter):
    syntax, bytes_name = _Hip(), "arena"

    def source(self) -> str:
        kernel, wave = self.kernel, self.target.warp_size
        parameters, (offsets, size) = self.parameters(read_only(kernel)), place_arrays(kernel, self.target)
        # Arrays that do not overlap are declared one by one, which tells the compiler so.
        self.offsets = offsets if kir.arena_bytes(kernel) else {}
        if self.offsets:
            self.write(f"__shared__ __align__({ARRAY_ALIGNMENT}) u8 arena[{size}];")
        self.body(kernel.body)
        self.globals |= dict.fromkeys(builtins.definitions(self.lines, wave))
        bounds = f"__attribute__((amdgpu_flat_work_group_size({kernel.launch.threads}, {kernel.launch.threads})))"
        guard = f'#if {_WRONG_WAVE[wave]}\n#error "This kernel is for waves of {wave} threads."\n#endif'
        return "\n".join([guard, _KEYWORDS, self.unit(f"{bounds} {entry_name(kernel)}", parameters)])

    def index(self, op: kir.IndexOp) -> Expression:
        assert self.kernel.launch.block and op.level != "position"
        index = Expression(
            f"__builtin_amdgcn_work{'item' if op.level == 'thread' else 'group'}_id_{'xyz'[op.axis]}()", U32
        )
        if op.level == "thread":
            (index,) = self.let([index])
            self.write(f"__builtin_assume({index} < {self.kernel.launch.block[op.axis]});")
        return self.syntax.convert(index, kir.dtype_of(op.result))

    def results(self, op: Operation) -> Sequence[Lanes]:
        match op:
            case kir.BarrierOp():
                self.write("ruda::barrier();")
                return []
            case kir.WarpOp() if template := builtins.WARPS.get(spelling_of(op)):
                columns = ([lane.within(PRIMARY) for lane in column] for column in self.columns(op))
                return [[Expression(template.format(*column), kir.dtype_of(op.result)) for column in columns]]
        return super().results(op)

    def atomic(self, op: kir.AtomicOp, piece: Piece, operands: Lanes) -> Lanes:
        function, dtype, order = builtins.ATOMICS.get(spelling_of(op)), op.memory.dtype, order_of(op)
        if function is None or op.memory.space not in ("global", "shared"):
            raise unspelled(op, self.target)
        # The host reads the failure record while the kernel still runs.
        is_shared = op.memory.space == "shared"
        scope = "WORKGROUP" if is_shared else "SYSTEM" if self.kernel.name_of(op.base) == FAILURE else "AGENT"
        address, how = f"&{self.element(op, piece)}", f"__ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_{scope}"
        if op.mode.atomic == "add" and dtype.is_float and not self.kernel.launch.fast_math:
            # Seeing one address for a wave, LLVM would add the lanes to each other first, which rounds otherwise.
            address += " + ruda::opaque(0)"
        # An atomic's own order would hold only within its kind of memory. A fence's holds for all.
        if order in ("release", "acq_rel"):
            self.write(f'__builtin_amdgcn_fence(__ATOMIC_RELEASE, "{_SCOPES[scope]}");')
        old: Lanes = []
        if op.mode.atomic == "cas":
            old = self.let(operands[:1], mutable=True)
            self.write(f"{function}({address}, &{old[0]}, {operands[1]}, __ATOMIC_RELAXED, {how});")
        elif op.results:
            old = self.let([Expression(f"{function}({', '.join([address, *map(str, operands), how])})", dtype)])
        else:
            self.write(f"{function}({address}, {operands[0]}, {how});")
        if order in ("acquire", "acq_rel"):
            self.write(f'__builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "{_SCOPES[scope]}");')
        return old


def _target(arch: str | None, version: str | None) -> Target:
    if version is not None:
        raise ConfigError("the hip target takes no version", remedy="Leave it out.")
    native = [*OPERATORS, *_Hip.functions, *builtins.WARPS, *builtins.ATOMICS]
    return architectures.make_target(architectures.DEFAULT if arch is None else arch, native)


def _emit(kernel: kir.KernelOp, target: Target) -> Code:
    return Code(entry_name(kernel), _HipPrinter(kernel, target).source())


BACKEND = Backend(_target, _emit)

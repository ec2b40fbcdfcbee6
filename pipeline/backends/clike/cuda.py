"""CUDA C++ for NVRTC or nvcc. It includes no header, since reading one takes longer than compiling a small kernel."""

from collections.abc import Iterator
from types import MappingProxyType

from xdsl.ir import Operation

from ...core.artifact import MAP_ALIGNMENT, MAP_BYTES, Code
from ...core.dtypes import F32, F64, I32, I64, U32, U64, DType
from ...core.errors import ConfigError
from ...core.targets import Spelling, Target
from ...dialects import kir
from ..base import Backend
from ..lanes import Piece
from ..nvidia import architectures
from ..nvidia.instructions import Instruction, instructions, register
from ..nvidia.kernels import is_scheduled
from ..nvidia.printer import NvidiaPrinter
from .cxx import CxxPrinter, math_functions
from .expressions import Expression, call, infix
from .operators import OPERATORS
from .printer import Lanes
from .syntax import Syntax

DEFAULT_ARCH = "sm_80"

_MAP = f"struct alignas({MAP_ALIGNMENT}) TensorMap {{ u8 bytes[{MAP_BYTES}]; }};"


def _functions() -> Iterator[tuple[Spelling, str]]:
    yield from math_functions("")
    for dtype, letter in ((F32, "f"), (F64, "d")):
        yield ("mul_unfused", dtype, dtype), f"__{letter}mul_rn({{0}}, {{1}})"
    for dtype, mulhi in {I32: "__mulhi", U32: "__umulhi", I64: "__mul64hi", U64: "__umul64hi"}.items():
        suffix = "ll" if dtype.bits == 64 else ""
        yield ("min", dtype, dtype), "min({0}, {1})"
        yield ("max", dtype, dtype), "max({0}, {1})"
        yield ("mulhi", dtype, dtype), f"{mulhi}({{0}}, {{1}})"
        yield ("popcount", dtype, dtype), f"{dtype}(__popc{suffix}({{0}}))"
        yield ("clz", dtype, dtype), f"{dtype}(__clz{suffix}({{0}}))"


class _Cuda(Syntax):
    functions = MappingProxyType(dict(_functions()))

    def reinterpret(self, value: Expression, to: DType) -> Expression:
        if to.is_float:
            function, word = ("__uint_as_float", U32) if to is F32 else ("__longlong_as_double", I64)
            return call(function, to, self.convert(value, word))
        function, word = ("__float_as_uint", U32) if value.dtype is F32 else ("__double_as_longlong", I64)
        return self.convert(call(function, word, value), to)


class _CudaPrinter(NvidiaPrinter[Expression], CxxPrinter):
    syntax, bytes_name = _Cuda(), "dynamic"

    def __init__(self, kernel: kir.KernelOp, target: Target) -> None:
        super().__init__(kernel, target)
        self.offsets = self.plan.offsets

    def source(self) -> str:
        parameters = self.parameters(self.plan.read_only)
        for entry in kir.map_ops(self.kernel):
            name, self.globals[_MAP] = self.fresh(f"map_{entry.tensor}"), None
            self.values[entry.result] = [Expression(f"u64(&{name})", U64)]
            parameters.append(f"const __grid_constant__ TensorMap {name}")
        if self.plan.alignment:
            self.write(f"extern __shared__ __align__({self.plan.alignment}) u8 dynamic[];")
        self.body(self.kernel.body)
        bounds = f"{self.kernel.launch.threads}{', 1' * self.kernel.launch.alone}"
        cluster = "__cluster_dims__(2, 1, 1) " * self.kernel.launch.paired
        return self.unit(f"__launch_bounds__({bounds}) {cluster}{self.name}", parameters)

    def index(self, op: kir.IndexOp) -> Expression:
        assert self.kernel.launch.block and op.level != "position"
        index = Expression(f"{op.level}Idx.{'xyz'[op.axis]}", U32)
        if op.level == "thread":
            self.write(f"__builtin_assume({index} < {self.kernel.launch.block[op.axis]});")
        return self.syntax.convert(index, kir.dtype_of(op.result))

    def loop_heading(self, op: kir.WhileOp) -> str:
        return '_Pragma("unroll 1") ' * is_scheduled(op) + self.syntax.forever

    def barrier(self) -> None:
        self.write("__syncthreads();")

    def lend(self, op: kir.LendOp) -> Expression:
        return Expression(f"&{self.memories[op.base]}[{self.values[op.indices[0]][0]}]", U64)

    def kept(self, op: Operation, lanes: Lanes) -> Lanes:
        return lanes if isinstance(op, kir.LendOp) else super().kept(op, lanes)

    def call(self, op: kir.CallOp, arguments: Lanes) -> Lanes:
        types = ("void *" if isinstance(v.owner, kir.LendOp) else kir.dtype_of(v).name for v in op.operands)
        result, symbol = kir.dtype_of(op.results[0]) if op.results else None, op.callee.symbol
        self.globals[f'extern "C" __device__ {result or "void"} {symbol}({", ".join(types)});'] = None
        text = f"{symbol}({', '.join(map(str, arguments))})"
        if result is None:
            self.write(f"{text};")
        return self.let([Expression(text, result)]) if result else []

    def arena(self) -> Expression:
        return Expression("i32(__cvta_generic_to_shared(dynamic))", I32)

    def address(self, op: kir.AccessOp, piece: Piece, to: DType) -> Expression:
        address = Expression(f"__cvta_generic_to_{op.memory.space}(&{self.element(op, piece)})", U64)
        return self.syntax.convert(address, to)

    def is_simple(self, lane: Expression) -> bool:
        return lane.is_simple or lane in self.parts

    def cut(self, whole: Expression, shift: int, dtype: DType) -> Expression:
        return call(self.syntax.type(dtype), dtype, infix(whole, ">>", self.literal(shift, U32)) if shift else whole)

    def join(self, low: Expression, high: Expression, to: DType) -> Expression:
        # A byte permutation would not fold constants.
        low, high = (self.syntax.convert(self.syntax.convert(half, half.dtype.unsigned), U32) for half in (low, high))
        return self.syntax.convert(infix(low, "|", infix(high, "<<", self.literal(to.bits // 2, U32))), to)

    def assemble(self, row: Instruction, operands: Lanes) -> Lanes:
        inputs, tied, carriers = [], len(row.results) * row.tied, [register(dtype)[1] for dtype in row.results]
        for operand, dtype in zip(operands[tied:], row.operands, strict=True):
            letter, carrier = register(dtype)
            bits = self.syntax.convert(operand, dtype.unsigned) if dtype.bits == 8 and dtype.is_signed else operand
            # C++ promotes narrow operands to `int`, which no 16-bit register takes.
            exact = call(self.syntax.type(carrier), carrier, bits) if dtype.bits < 32 else bits
            inputs.append(f'"{letter}"({exact})')
        results = [Expression(self.fresh(), carrier) for carrier in carriers]
        firsts = list(map(self.syntax.convert, operands, carriers)) if tied else [None] * len(results)
        if results:
            pairs = zip(results, firsts, strict=True)
            self.write(*(self.syntax.declare(name.text, name.dtype, first, mutable=True) for name, first in pairs))
        outputs = ",".join(f' "{"+" if tied else "="}{register(result.dtype)[0]}"({result})' for result in results)
        keyword, clobbers = "asm" if row.pure else "asm volatile", ' : "memory"' if row.memory else ""
        self.write(f'{keyword}("{row.template}" :{outputs} : {", ".join(inputs)}{clobbers});')
        return list(map(self.syntax.convert, results, row.results))


def _target(arch: str | None, version: str | None) -> Target:
    if version is not None:
        problem = "the cuda target takes no PTX version: its compiler chooses one"
        raise ConfigError(problem, remedy='Leave ptx_version out, or use target="ptx".')
    arch = architectures.check_architecture(DEFAULT_ARCH if arch is None else arch)
    return architectures.make_target("cuda", arch, None, [*OPERATORS, *_Cuda.functions, *instructions(arch, None)])


def _emit(kernel: kir.KernelOp, target: Target) -> Code:
    printer = _CudaPrinter(kernel, target)
    return printer.finished(printer.source())


BACKEND = Backend(_target, _emit, suffix="cu")

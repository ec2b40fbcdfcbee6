"""The C++ that CUDA and HIP share: types, parameters, arrays and wide accesses."""

import textwrap
from collections.abc import Container, Iterator, Mapping, Sequence

import numpy as np
from xdsl.ir import SSAValue

from ...core.dtypes import F32, F64, FLOATS, DType
from ...core.targets import Spelling, Target
from ...dialects import kir
from ..lanes import Piece
from ..plans import ARRAY_ALIGNMENT, length_of
from .expressions import PRODUCT, Expression
from .printer import Lanes, Printer

_TYPES = """\
using i8 = signed char; using i16 = short; using i32 = int; using i64 = long long;
using u8 = unsigned char; using u16 = unsigned short; using u32 = unsigned; using u64 = unsigned long long;
using f32 = float; using f64 = double;"""

_PACK = "template <typename T, int N> struct alignas(sizeof(T) * N) __attribute__((may_alias)) Pack { T lane[N]; };"


def math_functions(prefix: str) -> Iterator[tuple[Spelling, str]]:
    """Those of the C library that are exact, or correctly rounded."""
    for dtype, suffix in ((F32, "f"), (F64, "")):
        for row in ("sqrt", "floor", "ceil", "trunc", "rint"):
            yield (row, dtype, dtype), f"{prefix}{row}{suffix}({{0}})"
        yield ("abs", dtype, dtype), f"{prefix}fabs{suffix}({{0}})"
        yield ("fma", dtype, dtype), f"{prefix}fma{suffix}({{0}}, {{1}}, {{2}})"


class CxxPrinter(Printer):
    offsets: Mapping[SSAValue, int]
    """Of the shared arrays that lie in one array of bytes."""
    bytes_name: str

    def __init__(self, kernel: kir.KernelOp, target: Target) -> None:
        super().__init__(kernel, target)
        self.globals: dict[str, None] = {}

    def parameters(self, read_only: Container[SSAValue]) -> list[str]:
        parameters = []
        for name, argument in self.kernel.arguments.items():
            dtype, self.memories[argument] = kir.memory_of(argument).dtype, self.fresh(name)
            # On a written tensor, `__restrict__` would let the compiler move accesses across barriers.
            pointer = f"const {dtype} *__restrict__ " if argument in read_only else f"{dtype} *"
            parameters.append(pointer + self.memories[argument])
            self.dtypes.add(dtype)
        for op in kir.host_ops(self.kernel):
            name = "_".join([op.expr.op, *map(str, op.expr.args)]) if not op.expr.operands else "host"
            self.values[op.result] = [scalar := Expression(self.fresh(name), kir.dtype_of(op.result))]
            parameters.append(f"{scalar.dtype} {scalar}")
            self.dtypes.add(scalar.dtype)
        return parameters

    def unit(self, heading: str, parameters: Sequence[str]) -> str:
        """The printed body as a kernel, after the types and the globals that it uses."""
        narrow = [f"using {d} = {d.unsigned};" for d in FLOATS if d.is_narrow_float and d in self.dtypes]
        listed = ",".join(f"\n    {parameter}" for parameter in parameters)
        opening = f'extern "C" __global__ void {heading}({listed}) {{'
        return "\n".join([_TYPES, *narrow, *self.globals, "", opening, *self.lines, "}", ""])

    def alloc(self, op: kir.AllocOp) -> str:
        memory = kir.memory_of(op.result)
        name, dtype, aligned = self.fresh(memory.space), memory.dtype, f"__align__({ARRAY_ALIGNMENT})"
        self.dtypes.add(dtype)
        if op.contents is not None:
            # As bits, since C++ has no literal for a NaN.
            words = np.frombuffer(op.contents.data, dtype.unsigned.scalar_type).tolist() or [0]
            listed = textwrap.fill(", ".join(map(hex, words)), 120, initial_indent="  ", subsequent_indent="  ")
            self.globals[f"__device__ {aligned} const {dtype.unsigned} {name}_bits[] = {{\n{listed}\n}};"] = None
            self.write(f"const {dtype} *{name} = (const {dtype} *){name}_bits;")
        elif op.result in self.offsets:
            self.write(f"{dtype} *{name} = ({dtype} *)({self.bytes_name} + {self.offsets[op.result]});")
        else:
            space = "__shared__ " if memory.space == "shared" else ""
            self.write(f"{space}{aligned} {dtype} {name}[{length_of(memory)}];")
        return name

    def element(self, op: kir.AccessOp, piece: Piece) -> str:
        """The piece's first."""
        name, offset = self.memories[op.base], self.values[op.indices[0]][piece.run]
        return f"({name} + {offset.within(PRODUCT)})[{piece.skip}]" if piece.skip else f"{name}[{offset}]"

    def plain(self, op: kir.AccessOp, piece: Piece, dtype: DType, count: int, values: Lanes) -> Lanes:
        element, alloc = self.element(op, piece), op.base.owner
        # Arrays in the arena overlap others of other types.
        if piece.length > 1 or (isinstance(alloc, kir.AllocOp) and alloc.offset is not None):
            return self.wide(element, dtype, count, values)
        if values:
            self.write(f"{element} = {values[0]};")
        return [] if values else [Expression(element, dtype)]

    def wide(self, first: str, dtype: DType, count: int, values: Lanes) -> Lanes:
        """Load so many of `dtype`, or store `values`, from an element on. It is one access, aligned to its size."""
        pack, self.globals[_PACK] = f"Pack<{dtype}, {count}>", None
        if values:
            self.write(f"*({pack} *)&{first} = {{{{{', '.join(map(str, values))}}}}};")
            return []
        name = self.fresh()
        self.write(f"const {pack} {name} = *(const {pack} *)&{first};")
        return [Expression(f"{name}.lane[{lane}]", dtype) for lane in range(count)]

"""The `coop` ops, as SPV_KHR_cooperative_matrix at a subgroup's scope. Drivers keep the variables in registers."""

from collections.abc import Mapping

from xdsl.ir import Operation, SSAValue

from ...core.dtypes import BF16, I32, U32
from ...dialects import coop
from .function import Function, Ids
from .memory import Memory, Place
from .module import Id

_SUBGROUP = 3
_SIGNED = "|".join(f"Matrix{part}SignedComponentsKHR" for part in ("A", "B", "C", "Result"))


def _type(code: Function, value: SSAValue) -> Id:
    matrix = coop.matrix_of(value)
    (rows, columns), dtype = matrix.shape, matrix.dtype
    code.require("CooperativeMatrixKHR")
    if dtype is BF16:
        code.require("BFloat16TypeKHR", "BFloat16CooperativeMatrixKHR")
        element = code.declare("TypeFloat", None, 16, "BFloat16KHR", name="bf16")
    else:
        # Drivers choose the instruction by these types too, so here an integer has its sign.
        element = code.number_type(dtype)
    numbers = map(code.word, (_SUBGROUP, rows, columns, coop.USES.index(matrix.use)))
    name = f"{matrix.use}_{rows}x{columns}x{dtype}"
    return code.declare("TypeCooperativeMatrixKHR", None, element, *numbers, name=name)


def declare(code: Function, op: coop.MatrixOp) -> Id:
    return code.local(_type(code, op.results[0]), op.use)


def issue(memory: Memory, op: Operation, operands: Ids, addends: Mapping[Id, tuple[Id, int]]) -> None:
    """`operands` leave out the array. `addends` splits the constant from a sum."""
    code, variable, matrix = memory.code, operands[0], coop.matrix_of(op.operands[0])
    type_ = _type(code, op.operands[0])
    if isinstance(op, coop.FillOp):
        number = code.let("Bitcast", code.number_type(I32), operands[1]) if matrix.dtype is I32 else operands[1]
        code.do("Store", variable, code.let("CompositeConstruct", type_, number))
    elif isinstance(op, coop.AccessOp):
        # The widest pointer tells the driver how well the rows are aligned.
        size, writes = matrix.dtype.size, isinstance(op, coop.StoreOp)
        width, (index, skip) = min(16, matrix.shape[op.inner] * size), addends.get(operands[1], (operands[1], 0))
        at = Place(op.operands[1], index, I32, skip)
        where = memory.pointer(at, U32, width // 4) if width >= 4 else memory.pointer(at, matrix.dtype, width // size)
        how = code.word(1 - op.inner), code.word(op.stride * size // width), *memory.manner(at, width, writes)
        if writes:
            code.do("CooperativeMatrixStoreKHR", where, code.let("Load", type_, variable), *how)
        else:
            code.do("Store", variable, code.let("CooperativeMatrixLoadKHR", type_, where, *how))
    else:
        sums, a, b = (code.let("Load", _type(code, one), held) for one, held in zip(op.operands, operands, strict=True))
        signs = [_SIGNED] * (matrix.dtype is I32)
        code.do("Store", variable, code.let("CooperativeMatrixMulAddKHR", type_, a, b, sums, *signs))

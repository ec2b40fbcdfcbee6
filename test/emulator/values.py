"""Steps that compute values from values."""

import numpy as np

from ruda.backends.interpreter import warps
from ruda.backends.interpreter.steps import function_of
from ruda.core.dtypes import F32
from ruda.core.scalars import ROWS
from ruda.dialects import kir

from .faults import require
from .machine import LANES
from .memory import ARENA

_PLAIN = ("add", "sub", "mul", "quot", "rem", "and", "or", "xor", "eq", "ne", "lt", "le")


def _computing(program, op, function):
    result, operands = program.slot(op.results[0]), program.slots(op.operands)
    first, last = operands[0], operands[-1]

    def unary(warp, mask):
        held = warp.values
        held[result] = function(held[first])

    def binary(warp, mask):
        held = warp.values
        held[result] = function(held[first], held[last])

    def general(warp, mask):
        held = warp.values
        held[result] = function(*[held[slot] for slot in operands])

    return {1: unary, 2: binary}.get(len(operands), general)


def _fma(a, b, c):
    """Of f32s. Rounding the f64 sum again is right unless that lies midway between two f32s, or among subnormals."""
    total = np.multiply(a, b, dtype=np.float64) + c
    bits, rounded = total.view(np.uint64), total.astype(np.float32)
    doubtful = (bits << np.uint64(35) == np.uint64(1 << 63)) | ((np.abs(rounded) < 2e-38) & (total != 0))
    if np.count_nonzero(doubtful):
        rounded[doubtful] = ROWS["fma"].reference(a[doubtful], b[doubtful], c[doubtful])
    return rounded


def _function(row, operands, result):
    """The commonest rows go straight to NumPy, since `Row.evaluate` takes longer than a warp's arithmetic."""
    source = operands[-1]
    if row.name == "fma" and result is F32:
        return _fma
    if row.name == "cast" and source.is_integer and result.is_integer:
        return lambda value: value.astype(result.scalar_type)
    if row.name == "bitcast":
        return lambda value: value.view(result.scalar_type)
    if row.name in ("shl", "shr"):
        shift, counts = (
            np.left_shift if row.name == "shl" else np.right_shift,
            np.array(source.bits - 1, source.scalar_type),
        )
        return lambda value, count: shift(value, count & counts)
    if row.name == "select" or (row.name in _PLAIN and not source.is_narrow_float):
        return row.reference
    return function_of(row, operands, result)


def scalar(program, op):
    return _computing(program, op, _function(op.row, list(map(kir.dtype_of, op.operands)), kir.dtype_of(op.result)))


def _index(program, op):
    result, dtype, axis = program.slot(op.result), kir.dtype_of(op.result).scalar_type, op.axis
    require(op.level != "position", "a legal kernel has no positions")
    block, of_block = program.kernel.launch.block, op.level == "block"
    period = int(np.prod(block[:axis]))

    def step(warp, mask):
        index = np.full(32, warp.block.index[axis]) if of_block else warp.in_block // period % block[axis]
        warp.values[result] = index.astype(dtype)

    return step


def _pack(program, op):
    lanes = kir.lanes_of(op.result)
    if len(op.operands) == 1:
        return _computing(program, op, lambda value: value[:, None].repeat(lanes, axis=1))
    return _computing(program, op, lambda *parts: np.stack(parts, axis=1))


def _extract(program, op):
    result, (vector, lane) = program.slot(op.result), program.slots(op.operands)

    def step(warp, mask):
        source, numbers = warp.values[vector], warp.values[lane].astype(np.int64)
        require(((numbers[mask] >= 0) & (numbers[mask] < source.shape[1])).all(), "the vector has no such lane")
        warp.values[result] = source[LANES if numbers.ndim == 1 else LANES[:, None], numbers % source.shape[1]]

    return step


def _mask_bits(program, op):
    dtype = kir.dtype_of(op.result).scalar_type
    weights = (1 << np.arange(kir.lanes_of(op.operands[0]), dtype=np.uint64)).astype(dtype)
    return _computing(program, op, lambda truths: (truths * weights).sum(axis=1, dtype=dtype))


def _pick(program, op):
    numbers = np.array(op.numbers) if kir.lanes_of(op.result) else op.numbers[0]
    if len(op.operands) == 1:
        move = _computing(program, op, lambda source: source.reshape(32, -1).take(numbers, axis=1))
    else:
        move = _computing(program, op, lambda *parts: np.column_stack(parts).take(numbers, axis=1))
    if op.result not in program.marked:
        return move
    result = program.slot(op.result)
    sources = [(program.slot(value), np.zeros(kir.lanes_of(value) or 1, np.int64)) for value in op.operands]

    def step(warp, mask):
        move(warp, mask)
        marks = [plain if (found := warp.marks.get(slot)) is None else found for slot, plain in sources]
        warp.marks[result] = np.concatenate(marks)[numbers].reshape(-1)

    return step


def _repack(program, op):
    dtype = kir.dtype_of(op.result).scalar_type
    return _computing(program, op, lambda source: np.ascontiguousarray(source).view(dtype))


def _warp(program, op):
    kind, dtype, size = op.kind, kir.dtype_of(op.operands[0]), program.target.warp_size
    require(size == 32 or kind == "shuffle_xor", "narrower warps are emulated only as far as tiles use them")
    result, (given, *distance) = program.slot(op.result), program.slots(op.operands)

    def step(warp, mask):
        require(mask.all(), f"lanes {np.flatnonzero(~mask).tolist()} do not reach an op of the whole warp")
        value = warp.values[given]
        if distance:
            # The instruction looks at the low bits of it.
            warp.values[result] = value[warps.sources(kind, warp.values[distance[0]] & size - 1)]
        else:
            warp.values[result] = warps.combine(kind, dtype, value)

    return step


STEPS = {
    "kir.const": lambda program, op: program.constant(op.result, kir.constant_of(op.result)),
    "kir.lanes": lambda program, op: program.constant(op.result, op.numbers),
    "nv.arena": lambda program, op: program.constant(op.result, ARENA),
    "kir.index": _index,
    "kir.pack": _pack,
    "kir.extract": _extract,
    "kir.mask_bits": _mask_bits,
    "kir.pick": _pick,
    "kir.repack": _repack,
    "kir.warp": _warp,
}

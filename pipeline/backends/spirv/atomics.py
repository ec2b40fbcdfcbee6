"""Atomic accesses. Only a float's `add` sees it as a float, and a narrow element goes by the word round it."""

from collections.abc import Iterator

from ...core.atomics import ATOMICS
from ...core.dtypes import ALL, BOOL, U32, U64, DType, Kind
from ...core.targets import Spelling
from ...dialects import kir
from ..base import order_of
from .function import Ids, StayIf
from .memory import QUEUE_FAMILY, WORKGROUP, Memory, Place
from .module import Id
from .spellings import reinterpret, resize

GLOBAL_MEMORY, SHARED_MEMORY = 0x40, 0x100
_AVAILABLE, _VISIBLE = 0x2000, 0x4000
ORDERS = {"acquire": 0x2 | _VISIBLE, "release": 0x4 | _AVAILABLE, "acq_rel": 0x8 | _AVAILABLE | _VISIBLE}

_MOVES = {"load": "Load", "store": "Store", "exchange": "Exchange", "cas": "CompareExchange"}
_ARITHMETIC = {"add": "IAdd", "min": "{}Min", "max": "{}Max", "and": "And", "or": "Or", "xor": "Xor"}


def spellings() -> Iterator[Spelling]:
    """But for the `add` of floats, which is a feature."""
    for dtype in ALL:
        if dtype.kind in Kind.NUMBER:
            kinds = ATOMICS if dtype.is_integer and dtype.bits >= 32 else _MOVES
            yield from ((f"atomic.{kind}", dtype, dtype) for kind in kinds)


def atomic(memory: Memory, op: kir.AtomicOp, at: Place, operands: Ids) -> Ids:
    code, kind, dtype = memory.code, op.mode.atomic, op.memory.dtype
    if dtype.is_float and kind == "add":
        code.require(f"AtomicFloat{dtype.bits}AddEXT")
        return [code.let("AtomicFAddEXT", dtype, memory.pointer(at, dtype), *_how(memory, op, kind), *operands)]
    word, bits = dtype.unsigned, [reinterpret(code, dtype, dtype.unsigned, value) for value in operands]
    if word.bits < 32:
        old = _in_word(memory, op, at, bits)
    else:
        code.require(*["Int64Atomics"] * (word is U64))
        old = _whole(memory, op, kind, memory.pointer(at, word), word, bits)
    return [reinterpret(code, word, dtype, value) for value in old[: len(op.results)]]


def _how(memory: Memory, op: kir.AtomicOp, kind: str) -> Ids:
    """The scope and the semantics. Every block of a launch is in one queue."""
    order = order_of(op, kind)
    semantics = ORDERS[order] | GLOBAL_MEMORY | SHARED_MEMORY if order in ORDERS else 0
    return memory.code.word(WORKGROUP if op.memory.space == "shared" else QUEUE_FAMILY), memory.code.word(semantics)


def _whole(memory: Memory, op: kir.AtomicOp, kind: str, pointer: Id, word: DType, operands: Ids) -> Ids:
    code, how = memory.code, _how(memory, op, kind)
    name = "Atomic" + (_MOVES | _ARITHMETIC)[kind].format("S" if op.memory.dtype.is_signed else "U")
    if kind == "store":
        code.do(name, pointer, *how, *operands)
        return []
    if kind == "cas":
        # A comparison that fails is a load, and the new value comes before the expected one.
        operands = [_how(memory, op, "load")[1], *reversed(operands)]
    return [code.let(name, word, pointer, *how, *operands)]


def _in_word(memory: Memory, op: kir.AtomicOp, at: Place, operands: Ids) -> Ids:
    code, kind, dtype = memory.code, op.mode.atomic, op.memory.dtype.unsigned
    if op.memory.space == "shared":
        low = memory.shared_index(at, 1)
        pointer = memory.shared_pointer(code.type(U32), 4, code.let("ShiftRightLogical", U32, low, code.word(2)))
    else:
        low = memory.addresses.low(address := memory.address(at))
        pointer = memory.global_pointer(code.type(U32), memory.addresses.of_word(address))
    shift = code.let("ShiftLeftLogical", U32, code.let("BitwiseAnd", U32, low, code.word(3)), code.word(3))
    (found,) = _whole(memory, op, "load", pointer, U32, ())

    def holding(word: Id, value: Id) -> Id:
        return code.let("BitFieldInsert", U32, word, resize(code, dtype, U32, value), shift, code.word(dtype.bits))

    def attempt(carried: Ids, stay_if: StayIf) -> Ids:
        """Again for as long as it fails only because of what this access does not compare."""
        nonlocal found
        expected = holding(carried[0], operands[0]) if kind == "cas" else carried[0]
        (found,) = _whole(memory, op, "cas", pointer, U32, [expected, holding(carried[0], operands[-1])])
        failed = code.let("INotEqual", BOOL, found, expected)
        if kind == "cas":
            failed = code.let("LogicalAnd", BOOL, failed, code.let("IEqual", BOOL, found, holding(found, operands[0])))
        stay_if(failed)
        return [found]

    if operands:
        code.loop([found], attempt)
    return [resize(code, U32, dtype, code.let("ShiftRightLogical", U32, found, shift))]

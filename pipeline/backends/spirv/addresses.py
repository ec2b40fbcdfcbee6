"""Arithmetic on device addresses. One is a u64, or on an adapter that has none a vector of two words, low first."""

from ...core.dtypes import I64, U32, U64, DType
from .function import Function
from .module import Id
from .spellings import resize

GLOBAL = "PhysicalStorageBuffer"


def plus(code: Function, value: Id, number: int, dtype: DType) -> Id:
    if value.bits is not None:
        return code.constant(value.bits + number, dtype)
    return code.let("IAdd", dtype, value, code.constant(number, dtype)) if number else value


def scaled(code: Function, value: Id, shift: int, dtype: DType) -> Id:
    """A signed value times a power of two, which may be a negative one."""
    if value.bits is not None:
        return code.constant(dtype.signed.wrap(value.bits) << max(shift, 0) >> max(-shift, 0), dtype)
    op = "ShiftLeftLogical" if shift > 0 else "ShiftRightArithmetic"
    return code.let(op, dtype, value, code.word(abs(shift))) if shift else value


class Addresses:
    def __init__(self, code: Function) -> None:
        self.code, self.type = code, code.type(U64)

    def step(self, address: Id, index: Id, dtype: DType, size: int, skip: int = 0) -> Id:
        """`index + skip` elements on. A constant that is added last becomes part of the instruction."""
        code = self.code
        steps = scaled(code, resize(code, dtype, I64, index), size.bit_length() - 1, U64)
        return plus(code, address if steps.bits == 0 else code.let("IAdd", U64, address, steps), skip * size, U64)

    def low(self, address: Id) -> Id:
        return resize(self.code, U64, U32, address)

    def high(self, address: Id) -> Id:
        return self.low(self.code.let("ShiftRightLogical", U64, address, self.code.word(32)))

    def of_word(self, address: Id) -> Id:
        """That of the word in which it lies."""
        return self.code.let("BitwiseAnd", U64, address, self.code.constant(-4, U64))

    def pointer(self, address: Id, to: Id) -> Id:
        return self.code.let("ConvertUToPtr", self.code.pointer(GLOBAL, to), address)


class PairedAddresses(Addresses):
    """No tensor spans 2 GiB."""

    def __init__(self, code: Function) -> None:
        self.code, self.type = code, code.type(U32, 2)

    def step(self, address: Id, index: Id, dtype: DType, size: int, skip: int = 0) -> Id:
        code = self.code
        offset = scaled(code, plus(code, resize(code, dtype, U32, index), skip, U32), size.bit_length() - 1, U32)
        both = code.let("IAddCarry", code.declare("TypeStruct", None, *[code.type(U32)] * 2), self.low(address), offset)
        low, carry = (code.let("CompositeExtract", U32, both, place) for place in range(2))
        high = code.let("IAdd", U32, code.let("IAdd", U32, self.high(address), carry), scaled(code, offset, -31, U32))
        return code.let("CompositeConstruct", self.type, low, high)

    def low(self, address: Id) -> Id:
        return self.code.let("CompositeExtract", U32, address, 0)

    def high(self, address: Id) -> Id:
        return self.code.let("CompositeExtract", U32, address, 1)

    def of_word(self, address: Id) -> Id:
        low = self.code.let("BitwiseAnd", U32, self.low(address), self.code.word(-4))
        return self.code.let("CompositeInsert", self.type, low, address, 0)

    def pointer(self, address: Id, to: Id) -> Id:
        return self.code.let("Bitcast", self.code.pointer(GLOBAL, to), address)

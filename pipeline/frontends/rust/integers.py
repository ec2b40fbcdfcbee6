"""LLVM's integers, which have any width and no sign, in Kernel IR's.

An i1 is a bool. Any other of up to 64 bits is held sign-extended in the least signed type that fits, and a wider one as
its low 64 bits and the rest.
"""

from dataclasses import dataclass
from typing import Any

from xdsl.ir import SSAValue

from ...core import dtypes
from ...core.dtypes import BOOL, I32, I64, U64, DType
from ...dialects import kir
from ...dialects.kir import constant_of, dtype_of
from .syntax import unsupported

Integer = Any
"""A value, or a pair of them."""

_BITWISE = ("and", "or", "xor")
_DIVISIONS = {"udiv": "floordiv", "urem": "mod", "sdiv": "truncdiv", "srem": "fmod"}
_ON_BOOLS = {"add": "xor", "sub": "xor", "mul": "and"}


def holder(bits: int) -> DType:
    return BOOL if bits == 1 else dtypes.named(f"i{max(8, 1 << (bits - 1).bit_length())}")


def limbs(bits: int) -> tuple[DType, ...]:
    if bits > 128:
        raise unsupported(f"an integer of {bits} bits")
    return (I64, I64) if bits > 64 else (holder(bits),)


def is_size(value: SSAValue) -> bool:
    """Whether it is plainly not negative."""
    if (number := constant_of(value)) is not None:
        return number >= 0
    if cast := kir.defined_by(value, "cast"):
        source, owner = dtype_of(cast.operands[0]), cast.operands[0].owner
        is_length = isinstance(owner, kir.HostOp) and owner.expr.op == "shape" and dtype_of(value).bits >= 32
        return is_length or (not source.is_signed and not source.is_float and source.bits < dtype_of(value).bits)
    return False


@dataclass(frozen=True)
class Integers:
    """The operations on one width."""

    b: kir.Builder
    bits: int

    def of(self, bits: int) -> "Integers":
        return Integers(self.b, bits)

    def const(self, number: int) -> Integer:
        number = (number + (1 << self.bits - 1)) % (1 << self.bits) - (1 << self.bits - 1)
        parts = [self.b.const(number >> 64 * place, dtype) for place, dtype in enumerate(limbs(self.bits))]
        return tuple(parts) if self.bits > 64 else parts[0]

    def wrapped(self, value: Integer) -> Integer:
        """From a value of the holder's size whose spare bits may be anything."""
        low, top = value if self.bits > 64 else (value, value)
        top = self.b.cast(top, limbs(self.bits)[-1])
        spare = (128 if self.bits > 64 else dtype_of(top).bits) - self.bits
        top = self.b.scalar("shr", self.b.scalar("shl", top, spare), spare) if spare else top
        return (self.b.cast(low, I64), top) if self.bits > 64 else top

    def unsigned(self, value: Integer) -> Integer:
        if self.bits > 64:
            mask = (1 << self.bits - 64) - 1
            return self.b.cast(value[0], U64), self.b.scalar("and", self.b.cast(value[1], U64), mask)
        whole = self.b.cast(value, dtype_of(value).unsigned)
        return whole if self.bits == 1 else self.b.scalar("and", whole, (1 << self.bits) - 1)

    def signed(self, value: SSAValue) -> SSAValue:
        return self.b.scalar("neg", self.b.cast(value, I32)) if self.bits == 1 else value

    def resized(self, value: Integer, bits: int, is_signed: bool) -> Integer:
        b, to = self.b, self.of(bits)
        if bits == self.bits:
            return value
        if bits < self.bits:
            value = value[0] if self.bits > 64 >= bits else value
            return b.scalar("ne", b.scalar("and", value, 1), 0) if bits == 1 else to.wrapped(value)
        if self.bits > 64:
            return value if is_signed else to.wrapped(self.unsigned(value))
        value = b.cast(self.signed(value) if is_signed else self.unsigned(value), limbs(bits)[0])
        return value if bits <= 64 else (value, b.scalar("shr", value, 63) if is_signed else b.const(0, I64))

    def select(self, condition: SSAValue, yes: Integer, no: Integer) -> Integer:
        if self.bits > 64:
            return tuple(self.b.scalar("select", condition, *pair) for pair in zip(yes, no, strict=True))
        return self.b.scalar("select", condition, yes, no)

    def binary(self, opcode: str, x: Integer, y: Integer) -> Integer:
        b = self.b
        if self.bits > 64:
            return self.wrapped(self._wide(opcode, x, y))
        if opcode in _BITWISE or self.bits == 1:
            # The other operations on one bit are defined only where they change nothing.
            return b.scalar(_ON_BOOLS.get(opcode, opcode), x, y) if opcode in (*_BITWISE, *_ON_BOOLS) else x
        if opcode in ("udiv", "urem", "lshr"):
            x, y = self.unsigned(x), self.unsigned(y)
        return self.wrapped(b.scalar(_DIVISIONS.get(opcode, "shr" if opcode.endswith("shr") else opcode), x, y))

    def _wide(self, opcode: str, x: Integer, y: Integer) -> Integer:
        b = self.b
        if opcode in _BITWISE:
            return tuple(b.scalar(opcode, *pair) for pair in zip(x, y, strict=True))
        if opcode in _DIVISIONS:
            return self._divided(opcode, x, y)
        (low, high), (other, upper) = ([b.term(b.cast(part, U64)) for part in pair] for pair in (x, y))
        if opcode == "add":
            return (low + other).raw, (high + upper + b.term(b.cast((low + other < low).raw, U64))).raw
        if opcode == "sub":
            return (low - other).raw, (high - upper - b.term(b.cast((low < other).raw, U64))).raw
        if opcode == "mul":
            return (low * other).raw, (b.term(b.scalar("mulhi", low.raw, other.raw)) + low * upper + high * other).raw
        # A shift takes its count modulo 64.
        count, back, is_near = other.raw, b.scalar("xor", other.raw, 63), b.scalar("lt", other.raw, 64)
        if opcode == "shl":
            moved, crossing = b.scalar("shl", low.raw, count), b.scalar("shr", b.scalar("shr", low.raw, 1), back)
            near = moved, b.scalar("or", b.scalar("shl", high.raw, count), crossing)
            return self.select(is_near, near, (b.const(0, U64), moved))
        top = x[1] if opcode == "ashr" else self.unsigned(x)[1]
        moved = b.cast(b.scalar("shr", top, b.cast(count, dtype_of(top))), U64)
        crossing = b.scalar("shl", b.scalar("shl", b.cast(top, U64), 1), back)
        fill = b.cast(b.scalar("shr", top, 63), U64) if opcode == "ashr" else b.const(0, U64)
        return self.select(is_near, (b.scalar("or", b.scalar("shr", low.raw, count), crossing), moved), (moved, fill))

    def _divided(self, opcode: str, x: Integer, y: Integer) -> Integer:
        """A bit in each round."""
        b, n, is_signed = self.b, self.of(128), opcode[0] == "s"
        x, y, zero, one = self.resized(x, 128, is_signed), self.resized(y, 128, is_signed), n.const(0), n.const(1)
        below, under = (n.compare("slt", v, zero) if is_signed else b.const(False, BOOL) for v in (x, y))
        x, y = (n.select(sign, n.binary("sub", zero, v), v) for sign, v in ((below, x), (under, y)))

        def step(_: SSAValue, *carried: SSAValue) -> kir.Values:
            left, rest = carried[:2], carried[2:]
            spills = n.compare("slt", rest, zero)
            rest = n.binary("or", n.binary("shl", rest, one), n.binary("lshr", left, n.const(127)))
            fits = b.scalar("or", spills, n.compare("uge", rest, y))
            left = n.binary("or", n.binary("shl", left, one), n.select(fits, one, zero))
            return [*left, *n.select(fits, n.binary("sub", rest, y), rest)]

        results = tuple(b.for_([b.const(bound, I32) for bound in (0, 128, 1)], [*x, *zero], step))
        result, sign = (results[:2], b.scalar("xor", below, under)) if "div" in opcode else (results[2:], below)
        return n.select(sign, n.binary("sub", zero, result), result)

    def compare(self, predicate: str, x: Integer, y: Integer) -> SSAValue:
        b = self.b
        if predicate in ("eq", "ne"):
            if self.bits <= 64:
                return b.scalar(predicate, x, y)
            return b.scalar("and" if predicate == "eq" else "or", *map(b.scalar, [predicate] * 2, x, y))
        if predicate[1] == "g":
            return self.compare(predicate.replace("g", "l"), y, x)
        row = predicate[1:]
        if self.bits > 64:
            high, low = (self.of(64).compare(*one) for one in ((predicate, x[1], y[1]), (f"u{row}", x[0], y[0])))
            return b.scalar("select", b.scalar("eq", x[1], y[1]), low, high)
        if predicate[0] == "s":
            return b.scalar(row, self.signed(x), self.signed(y))
        if row == "lt" and constant_of(y) == 1:
            return b.scalar("eq", x, 0)
        # This is the form in which masks test an index.
        if self.bits > 1 and is_size(y if row == "lt" else x):
            return b.scalar("within", x, y) if row == "lt" else b.not_(b.scalar("within", y, x))
        return b.scalar(row, self.unsigned(x), self.unsigned(y))

    # Intrinsics

    def extreme(self, name: str, x: Integer, y: Integer) -> Integer:
        if not 1 < self.bits <= 64:
            return self.select(self.compare(name[0] + ("lt" if name[1:] == "min" else "gt"), x, y), x, y)
        return self.wrapped(self.b.scalar(name[1:], *(map(self.unsigned, (x, y)) if name[0] == "u" else (x, y))))

    def three_way(self, sign: str, x: Integer, y: Integer, bits: int) -> Integer:
        above, below = (self.of(1).resized(self.compare(sign + way, x, y), bits, False) for way in ("gt", "lt"))
        return self.of(bits).binary("sub", above, below)

    def absolute(self, x: Integer) -> Integer:
        return self.select(self.compare("slt", x, self.const(0)), self.binary("sub", self.const(0), x), x)

    def overflowing(self, name: str, x: Integer, y: Integer) -> tuple[Integer, SSAValue]:
        """`name` is such as `uadd`."""
        b, result, zero = self.b, self.binary(name[1:], x, y), self.const(0)
        if name in ("uadd", "usub"):
            return result, self.compare("ult", *((result, x) if name == "uadd" else (x, y)))
        if name in ("sadd", "ssub"):
            fell, should = self.compare("slt", result, x), self.compare("slt" if name == "sadd" else "sgt", y, zero)
            return result, b.scalar("xor", fell, should)
        is_signed = name == "smul"
        if self.bits > 64:
            back = self.binary("sdiv" if is_signed else "udiv", result, x)
            lost = b.scalar("and", self.compare("ne", x, zero), self.compare("ne", back, y))
            least = self.compare("eq", y, self.const(1 << self.bits - 1))
            flips = b.scalar("and", self.compare("eq", x, self.const(-1)), least)
            return result, b.scalar("or", lost, flips) if is_signed else lost
        wide = self.of(2 * self.bits)
        x, y, kept = (self.resized(value, wide.bits, is_signed) for value in (x, y, result))
        return result, wide.compare("ne", wide.binary("mul", x, y), kept)

    def saturating(self, name: str, x: Integer, y: Integer) -> Integer:
        result, overflows = self.overflowing(name, x, y)
        if name[0] == "u":
            return self.select(overflows, self.const(-(name == "uadd")), result)
        least = 1 << self.bits - 1
        limit = self.select(self.compare("slt", x, self.const(0)), self.const(least), self.const(least - 1))
        return self.select(overflows, limit, result)

    def funnel(self, name: str, x: Integer, y: Integer, count: Integer) -> Integer:
        last, one = self.const(self.bits - 1), self.const(1)
        is_even = self.bits & self.bits - 1 == 0
        count = self.binary("and", count, last) if is_even else self.binary("urem", count, self.const(self.bits))
        back = self.binary("sub", last, count)
        if name == "fshl":
            parts = self.binary("shl", x, count), self.binary("lshr", self.binary("lshr", y, one), back)
        else:
            parts = self.binary("shl", self.binary("shl", x, one), back), self.binary("lshr", y, count)
        return self.binary("or", *parts)

    def count(self, name: str, x: Integer) -> Integer:
        """`ctpop`, `ctlz` or `cttz`."""
        b = self.b
        if name == "cttz":
            below = self.binary("add", x, self.const(-1))
            return self.count("ctpop", self.binary("and", self.binary("xor", x, self.const(-1)), below))
        row, parts = "popcount" if name == "ctpop" else "clz", self.unsigned(x)
        if self.bits <= 64:
            spare = (dtype_of(parts).bits - self.bits) * (row == "clz")
            return self.wrapped(b.scalar("sub", b.scalar(row, parts), spare))
        low, high = (b.scalar(row, part) for part in parts)
        total = b.scalar("add", low, high)
        if row == "clz":
            total = b.scalar("sub", b.scalar("select", b.scalar("eq", parts[1], 0), total, high), 128 - self.bits)
        return self.wrapped((total, b.const(0, I64)))

    def reversed(self, x: Integer, group: int) -> Integer:
        """With its groups of that many bits in the opposite order."""
        whole = self.of(max(8, 1 << (self.bits - 1).bit_length()))
        x = self.resized(x, whole.bits, False)
        while group < whole.bits:
            mask, count = whole.const((1 << whole.bits) // ((1 << group) + 1)), whole.const(group)
            up = whole.binary("shl", whole.binary("and", x, mask), count)
            x, group = whole.binary("or", up, whole.binary("and", whole.binary("lshr", x, count), mask)), 2 * group
        return whole.resized(whole.binary("lshr", x, whole.const(whole.bits - self.bits)), self.bits, False)

"""Builds LLVM's straight-line instructions."""

from collections.abc import Callable, Sequence
from functools import partial

from xdsl.ir import SSAValue

from ...core.dtypes import BOOL, I32, U32
from ...dialects import kir, ptr
from .integers import Integers, holder
from .syntax import CASTS, Instruction, Type, unsupported
from .values import Value, Values, advanced, each, float_dtype, load, store

_FLOAT_ROWS = {"fadd": "add", "fsub": "sub", "fdiv": "div", "frem": "fmod", "fneg": "neg"}
_INTEGER = ("add", "sub", "mul", "udiv", "sdiv", "urem", "srem", "shl", "lshr", "ashr", "and", "or", "xor")
_OPPOSITES = {"ueq": "one", "ugt": "ole", "uge": "olt", "ult": "oge", "ule": "ogt", "uno": "ord"}
_ORDERS = {"unordered": "relaxed", "monotonic": "relaxed", "seq_cst": "acq_rel"}
_ORDERS |= {order: order for order in ("acquire", "release", "acq_rel")}
_UPDATES = {"xchg": "exchange", "sub": "add", "umin": "min", "umax": "max"}
_UPDATES |= {kind: kind for kind in ("add", "and", "or", "xor", "min", "max")}
_LARGEST_VALUE = 1024
"""Each field of a value gets code of its own. rustc keeps all but pairs in memory."""
_INT, _TRUTH = kir.value_type(I32), kir.value_type(BOOL)


def to_integer(b: kir.Builder, x: SSAValue, bits: int, is_signed: bool) -> Value:
    """It saturates, and NaN gives 0."""
    if not 1 < bits <= 64:
        raise unsupported(f"a conversion from a float to an integer of {bits} bits", "Convert through 64 bits.")
    whole = b.cast(x, holder(bits) if is_signed else holder(bits).unsigned)
    if bits != holder(bits).bits:
        most = (1 << bits - is_signed) - 1
        whole = b.scalar("max", b.scalar("min", whole, most), -(most + 1) * is_signed)
    return Integers(b, bits).wrapped(whole)


class Instructions:
    def __init__(self, values: Values, fuses: bool) -> None:
        """Rust rounds each product. If `fuses`, one may join a sum instead."""
        self.values, self.b = values, values.b
        self._lengths: set[SSAValue] = set()
        """The distances between pointers that are not negative."""
        rows = _FLOAT_ROWS | {"fmul": "mul" if fuses else "mul_unfused"}
        self.rules: dict[str, Callable[..., Value]] = {
            **{opcode: partial(self._row, row) for opcode, row in rows.items()},
            **dict.fromkeys(_INTEGER, self._integer),
            **dict.fromkeys(CASTS, self._cast),
            "icmp": self._compare,
            "fcmp": lambda op, x, y: self._compare_floats(op.words[-1], x, y),
            "select": self._select,
            "freeze": lambda op, x: x,
            "extractvalue": lambda op, whole: _extracted(whole, list(map(int, op.words))),
            "insertvalue": lambda op, whole, part: _inserted(whole, part, list(map(int, op.words))),
            "alloca": self._alloca,
            "getelementptr": self._element,
            "load": self._load,
            "store": self._store,
            "atomicrmw": self._update,
            "cmpxchg": self._exchange,
        }

    def build(self, op: Instruction) -> Value:
        if op.opcode == "fence":
            raise unsupported("a fence", "Give the atomic accesses round it Acquire and Release orderings.")
        types = () if op.opcode in ("alloca", "getelementptr") else (op.type, *(one.type for one in op.operands))
        if any(one.is_aggregate and one.size > _LARGEST_VALUE for one in types):
            raise unsupported(f"a value of more than {_LARGEST_VALUE} bytes", "Pass a reference to it.")
        if op.opcode not in self.rules:
            raise unsupported(f"LLVM's `{op.opcode}`")
        return self.rules[op.opcode](op, *map(self.values.of, op.operands))

    def _row(self, row: str, op: Instruction, *operands: SSAValue) -> SSAValue:
        return self.b.scalar(row, *operands)

    def _integer(self, op: Instruction, x: Value, y: Value) -> Value:
        if op.type.bits == 32:
            # This is how an iterator over a slice finds its length.
            if op.opcode == "sub" and isinstance(x.owner, ptr.AddressOp) and isinstance(y.owner, ptr.AddressOp):
                distance = ptr.value(self.b, ptr.DistanceOp, [*x.owner.operands, *y.owner.operands], 1, result=_INT)
                self._lengths |= {distance} if "nuw" in op.words else set()
                return distance
            is_scaled = op.opcode in ("lshr", "ashr") and "exact" in op.words and isinstance(x.owner, ptr.DistanceOp)
            if is_scaled and (count := kir.constant_of(y)):
                distance = ptr.value(
                    self.b, ptr.DistanceOp, x.owner.operands, x.owner.number << int(count), result=_INT
                )
                keeps_sign = op.opcode == "ashr" or x in self._lengths
                return distance if keeps_sign else self.b.scalar("and", distance, U32.max >> int(count))
        opcode = "add" if "disjoint" in op.words and op.type.bits > 1 else op.opcode
        return Integers(self.b, op.type.bits).binary(opcode, x, y)

    def _cast(self, op: Instruction, x: Value) -> Value:
        b, opcode, source, to = self.b, op.opcode, op.operands[0].type, op.type
        n = Integers(b, source.bits)
        if opcode in ("trunc", "zext", "sext"):
            return n.resized(x, to.bits, opcode == "sext")
        if opcode in ("ptrtoint", "ptrtoaddr"):
            return n.resized(ptr.value(b, ptr.AddressOp, [x], result=_INT), to.bits, False)
        if opcode == "inttoptr":
            return ptr.value(b, ptr.FromOp, [n.resized(x, 32, False)])
        if opcode in ("fptosi", "fptoui"):
            return to_integer(b, x, to.bits, opcode == "fptosi")
        if opcode == "bitcast":
            return b.scalar("bitcast", x, to=float_dtype(to) if to.kind == "float" else holder(to.bits))
        if source.kind == "int":
            if source.bits > 64:
                raise unsupported("a conversion from 128 bits to a float", "Convert through 64 bits.")
            x = n.signed(x) if opcode == "sitofp" else n.unsigned(x)
        return b.cast(x, float_dtype(to))

    def _compare(self, op: Instruction, x: Value, y: Value) -> SSAValue:
        b, predicate = self.b, op.words[-1]
        if op.type.kind != "ptr":
            return Integers(b, op.type.bits).compare(predicate, x, y)
        if predicate[0] == "s":
            return Integers(b, 32).compare(predicate, *(ptr.value(b, ptr.AddressOp, [p], result=_INT) for p in (x, y)))
        operands = [y, x] if predicate in ("ugt", "ule") else [x, y]
        holds = ptr.value(b, ptr.CompareOp, operands, "lt" if predicate[0] == "u" else "eq", result=_TRUTH)
        return b.not_(holds) if predicate in ("ne", "ule", "uge") else holds

    def _compare_floats(self, predicate: str, x: SSAValue, y: SSAValue) -> SSAValue:
        b = self.b
        if predicate in _OPPOSITES:
            return b.not_(self._compare_floats(_OPPOSITES[predicate], x, y))
        if predicate in ("true", "false"):
            return b.const(predicate == "true", BOOL)
        if predicate == "one":
            return b.scalar("or", b.scalar("lt", x, y), b.scalar("lt", y, x))
        if predicate == "ord":
            return b.not_(b.scalar("or", b.scalar("isnan", x, to=BOOL), b.scalar("isnan", y, to=BOOL)))
        return b.scalar(predicate[1:].replace("g", "l"), *((y, x) if predicate[1] == "g" else (x, y)))

    def _select(self, op: Instruction, condition: SSAValue, *options: Value) -> Value:
        def select(yes: SSAValue, no: SSAValue) -> SSAValue:
            if ptr.is_pointer(yes):
                return ptr.value(self.b, ptr.SelectOp, [condition, yes, no])
            return self.b.scalar("select", condition, yes, no)

        return each(select, *options)

    def _alloca(self, op: Instruction, *count: SSAValue) -> SSAValue:
        if count:
            raise unsupported("a local array whose size is not known at compile time")
        return self.values.array("local", max(op.type.size, 1))

    def _element(self, op: Instruction, pointer: SSAValue, *indices: Value) -> SSAValue:
        b, whole = self.b, Type("array", fields=(op.type,))
        for operand, index in zip(op.operands[1:], indices, strict=True):
            if whole.kind == "array":
                whole, count = whole.fields[0], Integers(b, operand.type.bits).resized(index, 32, True)
                pointer = ptr.value(b, ptr.AddOp, [pointer, count], whole.size) if whole.size else pointer
            else:
                offset, whole = whole.members[operand.value]
                pointer = advanced(b, pointer, offset)
        return pointer

    def _atomic(self, op: Instruction, kind: str, operands: kir.Values) -> SSAValue:
        if (of := op.operands[1].type if op.operands[1:] else op.type).kind != "int":
            raise unsupported("an atomic pointer", "Use an atomic index.")
        if of.bits > 64:
            raise unsupported(f"an atomic of {of.bits} bits", "Use one of at most 64.")
        orders = {_ORDERS[word] for word in op.words if word in _ORDERS} - {"relaxed"}
        order = "acq_rel" if len(orders) > 1 else min(orders, default="relaxed")
        if kind == "store":
            ptr.effect(self.b, ptr.AtomicOp, operands, kind, order)
            return operands[1]
        result = operands[1].type if operands[1:] else kir.value_type(holder(of.bits))
        return self.b.cast(ptr.value(self.b, ptr.AtomicOp, operands, kind, order, result=result), holder(of.bits))

    # Accesses that all both acquire and release have one order, so SeqCst makes each load and store an update.

    def _load(self, op: Instruction, pointer: SSAValue) -> Value:
        if "seq_cst" in op.words:
            return self._atomic(op, "or", [pointer, Integers(self.b, op.type.bits).const(0)])
        if "atomic" in op.words:
            return self._atomic(op, "load", [pointer])
        return load(self.b, op.type, pointer, op.alignment)

    def _store(self, op: Instruction, value: Value, pointer: SSAValue) -> None:
        if "atomic" in op.words:
            swapped = Instruction(op.opcode, op.type, op.operands[::-1], op.words)
            self._atomic(swapped, "exchange" if "seq_cst" in op.words else "store", [pointer, value])
        else:
            store(self.b, op.type, pointer, value, op.alignment)

    def _update(self, op: Instruction, pointer: SSAValue, value: SSAValue) -> SSAValue:
        word = next(word for word in op.words if word != "volatile")
        if word not in _UPDATES:
            raise unsupported(f"an atomic `{word}`", "Use fetch_update.")
        if word in ("umin", "umax"):
            value = Integers(self.b, op.type.bits).unsigned(value)
        return self._atomic(op, _UPDATES[word], [pointer, self.b.scalar("neg", value) if word == "sub" else value])

    def _exchange(self, op: Instruction, pointer: SSAValue, expected: SSAValue, value: SSAValue) -> Value:
        old = self._atomic(op, "cas", [pointer, expected, value])
        return old, self.b.scalar("eq", old, expected)


def _extracted(whole: Value, path: Sequence[int]) -> Value:
    return _extracted(whole[path[0]], path[1:]) if path else whole


def _inserted(whole: Value, part: Value, path: Sequence[int]) -> Value:
    return (*whole[: path[0]], _inserted(whole[path[0]], part, path[1:]), *whole[path[0] + 1 :]) if path else part

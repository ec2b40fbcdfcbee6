"""Loads, stores and atomics in `memref` and `vector`."""

from collections.abc import Callable, Sequence
from functools import partial

from xdsl.ir import SSAValue

from ...core.artifact import FAILURE
from ...core.dtypes import ALL, F32, F64, INTEGERS, DType
from ...dialects import kir
from ..base import alignment, order_of
from .text import FLOATS, INDEX, Function, Value, Values, names, type_name, typed, widen

_UPDATES = {
    **{(kind, dtype): "assign" for kind in ("store", "exchange") for dtype in ALL},
    **{(kind, dtype): f"{kind}i" for kind in ("add", "and", "or", "xor") for dtype in INTEGERS},
    **{(kind, dtype): kind + "us"[dtype.is_signed] for kind in ("min", "max") for dtype in INTEGERS},
    **{("add", dtype): "addf" for dtype in (F32, F64)},
}

ATOMICS = frozenset(
    (f"atomic.{kind}", dtype, dtype) for kind, dtype in (*_UPDATES, *((k, d) for k in ("load", "cas") for d in ALL))
)


def stored_as(memory: SSAValue) -> DType:
    """Upstream lowers a compare-and-swap only of integers, so floats that meet one are kept as their bits."""
    kinds = {use.operation.mode.atomic for use in memory.uses if isinstance(use.operation, kir.AtomicOp)}
    dtype = kir.memory_of(memory).dtype
    return dtype.unsigned if dtype in FLOATS and kinds & {"load", "cas"} else dtype


class Access:
    """Prints one. A *run* is consecutive elements, from one of the indexes."""

    def __init__(self, f: Function, kernel: kir.KernelOp, op: kir.AccessOp, values: dict[SSAValue, Value]) -> None:
        self.f, self.op, self.memory = f, op, values[op.base]
        self.lanes, self.runs = kir.lanes_of((*op.results, *op.values)[0]), kir.lanes_of(op.indices[0])
        self.element = element_of(self.memory)
        self.type = widen(self.element, self.lanes)
        self.index, self.mask = values[op.indices[0]], values[op.mask] if op.mask else None
        self.given = [f.convert("arith.bitcast", values[value], self.type) for value in op.values]
        self.is_record = kernel.name_of(op.base) == FAILURE
        """The host reads that once the launch has ended, so it needs no fence."""

    def results(self) -> Values:
        whole = self.mask if self.mask and self.mask.type == "i1" else None
        found = self._guarded(whole, self.lanes, partial(self._all, None if whole else self.mask))
        wanted = type_name(self.op.memory.dtype, self.lanes)
        return [self.f.convert("arith.bitcast", value, wanted) for value in found]

    def _guarded(self, mask: Value | None, lanes: int | None, action: Callable[[], Values]) -> Values:
        if mask is None:
            return action()
        f, results = self.f, [self.f.fresh(widen(self.element, lanes)) for _ in self.op.results]
        with f.region(f"scf.if {mask}" + "".join(f" -> ({one.type})" for one in results), results, not results):
            if found := action():
                f.do(f"scf.yield{typed(found)}")
        if results:
            with f.region("} else"):
                f.do(f"scf.yield{typed([f.zero(self.element, lanes)])}")
        return results

    def _all(self, mask: Value | None) -> Values:
        if isinstance(self.op, kir.AtomicOp):
            return self._in_parts(mask, None) if self.lanes else self._atomic(self._place(self.index), self.given)
        if not self.runs:
            return self._run(self._place(self.index), self.lanes, self.given, mask)
        assert self.lanes
        return self._scattered(mask) if self.runs == self.lanes else self._in_parts(mask, self.lanes // self.runs)

    def _place(self, index: Value, skip: int = 0) -> str:
        offset = self.f.convert("arith.index_cast", index, INDEX)
        if skip:
            offset = self.f.pure(INDEX, f"arith.addi {offset}, {self.f.constant(str(skip), INDEX)} : index")
        return f"{self.memory}[{offset}]"

    def _run(self, place: str, lanes: int | None, given: Values, mask: Value | None = None) -> Values:
        f, memory, moved = self.f, self.memory.type, widen(self.element, lanes)
        aligned = f" {{alignment = {alignment(self.op)} : i64}}"
        if mask and given:
            f.do(f"vector.maskedstore {place}, {mask}, {given[0]}{aligned} : {memory}, {mask.type}, {moved}")
        elif mask:
            operands = f"{place}, {mask}, {f.zero(self.element, lanes)}{aligned}"
            return [f.let(moved, f"vector.maskedload {operands} : {memory}, {mask.type}, {moved} into {moved}")]
        else:
            dialect, tail = ("vector", f"{aligned} : {memory}, {moved}") if lanes else ("memref", f" : {memory}")
            if not given:
                return [f.let(moved, f"{dialect}.load {place}{tail}", self.op.results[0].name_hint)]
            f.do(f"{dialect}.store {given[0]}, {place}{tail}")
        return []

    def _scattered(self, mask: Value | None) -> Values:
        f, mask = self.f, mask or self.f.constant("true", "i1", self.lanes)
        places = f"{self.memory}[{f.zero(INDEX)}] [{self.index}], {mask}"
        listed = f"{self.memory.type}, {self.index.type}, {mask.type}, {self.type}"
        if self.given:
            f.do(f"vector.scatter {places}, {self.given[0]} : {listed}")
            return []
        return [
            f.let(self.type, f"vector.gather {places}, {f.zero(self.element, self.lanes)} : {listed} into {self.type}")
        ]

    def _in_parts(self, mask: Value | None, length: int | None) -> Values:
        """A run of `length` at a time, or with no length a lane at a time."""
        f, lanes, step = self.f, self.lanes or 1, length or 1
        masks = (self.op.mask and kir.lanes_of(self.op.mask)) or 1
        each, found = lanes // (self.runs or 1), list[Value]()

        def part(first: int) -> Values:
            start = lane_of(f, self.index, first // each) if self.runs else self.index
            given = [
                shuffle(f, one, one, range(first, first + step)) if length else lane_of(f, one, first)
                for one in self.given
            ]
            place = self._place(start, first % each)
            return self._run(place, length, given) if length else self._atomic(place, given)

        for first in range(0, lanes, step):
            found += self._guarded(mask and lane_of(f, mask, first * masks // lanes), length, partial(part, first))
        if not found:
            return []
        if not length:
            return [from_elements(f, found)]
        return [_joined(f, found)]

    def _atomic(self, place: str, given: Values) -> Values:
        """`memref` names no order, and LLVM's NVPTX drops the one that upstream picks, so fences give it."""
        f, op = self.f, self.op
        assert isinstance(op, kir.AtomicOp)
        kind, order = op.mode.atomic, "relaxed" if self.is_record else order_of(op)
        if order in ("release", "acq_rel"):
            f.do("llvm.fence release")
        update = "ori" if kind == "load" else _UPDATES.get((kind, op.memory.dtype))
        if update and (update != "addf" or stored_as(op.base).is_float):
            operand = given[0] if given else f.zero(self.element)
            listed = f"({self.element}, {self.memory.type}) -> {self.element}"
            old = f.let(self.element, f"memref.atomic_rmw {update} {operand}, {place} : {listed}")
        else:
            old, seen = f.fresh(self.element), f.fresh(self.element, "seen")
            with f.region(f"memref.generic_atomic_rmw {place} : {self.memory.type}", [old]):
                f.label([seen])
                new = self._swapped(seen, given) if kind == "cas" else self._sum(seen, *given)
                f.do(f"memref.atomic_yield{typed([new])}")
        if order in ("acquire", "acq_rel"):
            f.do("llvm.fence acquire")
        return [old][: len(op.results)]

    def _swapped(self, seen: Value, given: Values) -> Value:
        return self.f.select(self.f.let("i1", f"arith.cmpi eq, {seen}, {given[0]} : {seen.type}"), given[1], seen)

    def _sum(self, *bits: Value) -> Value:
        f, real = self.f, type_name(self.op.memory.dtype)
        total = f.let(real, f"arith.addf {names([f.convert('arith.bitcast', one, real) for one in bits])} : {real}")
        return f.convert("arith.bitcast", total, self.element)


def element_of(whole: Value) -> str:
    """Of a vector or a memref."""
    return whole.type.partition("x")[2].partition(",")[0].rstrip(">")


def lane_of(f: Function, vector: Value, lane: int | Value) -> Value:
    return f.pure(element_of(vector), f"vector.extract {vector}[{lane}] : {element_of(vector)} from {vector.type}")


def from_elements(f: Function, lanes: Values) -> Value:
    vector = widen(lanes[0].type, len(lanes))
    return f.pure(vector, f"vector.from_elements {names(lanes)} : {vector}")


def shuffle(f: Function, first: Value, second: Value, lanes: Sequence[int]) -> Value:
    text = f"vector.shuffle {first}, {second} {list(lanes)} : {first.type}, {second.type}"
    return f.pure(widen(element_of(first), len(lanes)), text)


def _joined(f: Function, parts: Values) -> Value:
    if not (half := len(parts) // 2):
        return parts[0]
    lanes = len(parts) * int(parts[0].type.removeprefix("vector<").partition("x")[0])
    return shuffle(f, _joined(f, parts[:half]), _joined(f, parts[half:]), range(lanes))

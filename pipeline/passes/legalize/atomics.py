"""Rewrite the atomic accesses that the target has no instruction for.

Needs buffers. Leaves only `load`, `store`, `cas` and the atomics in `Target.native`, and none on local or constant
memory, which no other thread can write.

    old = atomic max t[i], v   ->   seen = atomic load t[i]
                                    repeat  old = seen;  seen = atomic cas t[i], old, max(old, v)  until seen is old

The loop compares bits, so it ends on NaN too, and a relaxed one writes nothing that would change nothing. Where the
hardware's f32 add flushes subnormals, addends too small to hide that take the loop, unless `fast_math` is on.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import Rewriter

from ...core.dtypes import BOOL, F32, I32, U8
from ...dialects import kir
from ..base import TargetPass, find

_BASIC = "load", "store", "cas"

_ABSORBS_SUBNORMALS = 2.0**-101
"""Adding a subnormal to an f32 of this size or more changes nothing, and no sum with one is subnormal."""


@dataclass(frozen=True)
class ExpandAtomics(TargetPass):
    name = "expand-atomics"

    def run(self, kernel: kir.KernelOp) -> None:
        flushes = self.target.atomic_add_flushes and not kernel.launch.fast_math
        for op in find(kernel, kir.AtomicOp):
            dtype = op.memory.dtype
            if op.memory.space in ("local", "constant"):
                kir.replace(op, _plain(kir.Builder.before(op), op))
            elif op.mode.atomic not in _BASIC and (f"atomic.{op.mode.atomic}", dtype, dtype) not in self.target.native:
                kir.replace(op, _each(kir.Builder.before(op), op, op.mask, _loop))
            elif flushes and (op.mode.atomic, dtype, op.memory.space) == ("add", F32, "global"):
                build, lanes = kir.Builder.before(op), kir.lanes_of(op.values[0])
                kir.replace(op, _exact_adds(build, op, lanes) if lanes else _each(build, op, op.mask, _exact_add))


def _same_bits(build: kir.Builder, a: SSAValue, b: SSAValue) -> SSAValue:
    word = kir.dtype_of(a).unsigned
    same: SSAValue = build.term(a).bitcast(word).eq(build.term(b).bitcast(word)).raw
    return same


def _updated(build: kir.Builder, op: kir.AtomicOp, old: SSAValue) -> SSAValue:
    if op.mode.atomic == "cas":
        return build.scalar("select", _same_bits(build, old, op.values[0]), op.values[1], old)
    return op.values[0] if op.mode.atomic == "exchange" else build.scalar(op.mode.atomic, old, op.values[0])


def _plain(build: kir.Builder, op: kir.AtomicOp) -> kir.Values:
    if not op.results:
        build.store(op.base, op.indices, op.values[0], op.mask)
        return []
    old = build.access(kir.LoadOp, op.base, op.indices, mask=op.mask, lanes=kir.lanes_of(op.results[0])).results[0]
    if op.writes:
        build.store(op.base, op.indices, _updated(build, op, old), op.mask)
    return [old]


def _each(build: kir.Builder, op: kir.AtomicOp, mask: SSAValue | None, expand: Callable[..., kir.Values]) -> kir.Values:
    """Where the mask holds. A vector's lanes take turns in a loop, which local arrays let it index."""
    if not (lanes := kir.lanes_of(op.results[0])):
        nothing = partial(build.const, 0, op.memory.dtype)
        return build.if_(mask, lambda: expand(build, op), lambda: [nothing()]) if mask else expand(build, op)
    top, every = kir.Builder.at_start(_kernel_of(op).body, op.location), build.numbered(range(lanes), I32)

    def spilled(vector: SSAValue) -> SSAValue:
        array = top.alloc(kir.BufferType(kir.Memory(kir.dtype_of(vector), (lanes,), "local")))
        build.store(array, [every], vector)
        return array

    flags = build.cast(_for_each_lane(build, mask, lanes), U8)
    *inputs, wanted, olds = map(spilled, (*op.indices, *op.values, flags, build.const(0, op.memory.dtype, lanes)))

    def one_lane(lane: SSAValue) -> kir.Values:
        def update() -> None:
            index, *values = (build.load(array, [lane]) for array in inputs)
            alone = build.access(kir.AtomicOp, op.base, [index], values, mode=op.mode)
            build.store(olds, [lane], expand(build, alone)[0])
            Rewriter.erase_op(alone)

        build.condition(build.scalar("lt", lane, lanes))
        build.if_(build.scalar("ne", build.load(wanted, [lane]), 0), update)
        return [build.scalar("add", lane, 1)]

    build.while_([build.const(0, I32)], one_lane)
    return [build.load(olds, [every])]


def _for_each_lane(build: kir.Builder, mask: SSAValue | None, lanes: int) -> SSAValue:
    """A vector may have one bool for all its lanes."""
    return build.const(True, BOOL, lanes) if mask is None else build.spread(mask, lanes)


def _kernel_of(op: Operation) -> kir.KernelOp:
    parent = op.parent_op()
    assert parent is not None
    return parent if isinstance(parent, kir.KernelOp) else _kernel_of(parent)


def _loop(build: kir.Builder, op: kir.AtomicOp) -> kir.Values:
    def attempt(old: SSAValue) -> kir.Values:
        new = _updated(build, op, old)

        def swap() -> kir.Values:
            mode = replace(op.mode, atomic="cas")
            return build.access(kir.AtomicOp, op.base, op.indices, [old, new], mode=mode).results

        relaxed = op.mode.order == "relaxed"
        (seen,) = build.if_(_same_bits(build, new, old), lambda: [old], swap) if relaxed else swap()
        build.condition(build.not_(_same_bits(build, seen, old)), [old])
        return [seen]

    return build.while_(build.atomic("load", op.base, op.indices), attempt)


def _exact_add(build: kir.Builder, op: kir.AtomicOp) -> kir.Values:
    def native() -> kir.Values:
        return build.access(kir.AtomicOp, op.base, op.indices, op.values, mode=op.mode).results

    tiny = build.scalar("lt", build.scalar("abs", op.values[0]), _ABSORBS_SUBNORMALS)
    return build.if_(tiny, lambda: _loop(build, op), native)


def _exact_adds(build: kir.Builder, op: kir.AtomicOp, lanes: int) -> kir.Values:
    wanted = _for_each_lane(build, op.mask, lanes)
    tiny = build.scalar("and", wanted, build.scalar("lt", build.scalar("abs", op.values[0]), _ABSORBS_SUBNORMALS))
    usual = build.scalar("xor", wanted, tiny)
    (old,) = build.access(kir.AtomicOp, op.base, op.indices, op.values, usual, op.mode).results

    def rest() -> kir.Values:
        return [build.scalar("select", tiny, _each(build, op, tiny, _loop)[0], old)]

    return build.if_(build.any(tiny), rest, lambda: [old])

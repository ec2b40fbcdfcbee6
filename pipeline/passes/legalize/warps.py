"""Build every warp operation from the few that the hardware has.

Needs a block shape, and a target that spells the votes and the shuffles of a ui32.
Leaves only the warp operations in `Target.native`, and a relative shuffle only by a constant below the warp size.

    shuffle %v : f64   ->   the two halves of its bits, shuffled one by one
    sum %v : f32       ->   v += shuffle_xor(v, n), for n = 16, 8, 4, 2, 1
    cumsum %v          ->   v += shuffle_up(v, n) where lane >= n, for n = 1, 2, 4, 8, 16

Floats are added in those orders on every device, so the results agree.
"""

from dataclasses import dataclass

from xdsl.ir import SSAValue

from ...core.dtypes import BOOL, I32, U32, U64
from ...core.targets import Target
from ...dialects import kir
from ...dialects.kir.threads import SHUFFLES, VOTES
from ..base import TargetPass, find

_SOURCE_LANES = {"shuffle_xor": "xor", "shuffle_up": "sub", "shuffle_down": "add"}
_COMBINE = {"sum": "add", "min": "min", "max": "max"}


@dataclass(frozen=True)
class ExpandWarps(TargetPass):
    name = "expand-warps"

    def run(self, kernel: kir.KernelOp) -> None:
        for op in find(kernel, kir.WarpOp):
            if op.kind not in VOTES:
                assert kernel.launch.block
                warp = _Warp(kir.Builder.before(op), self.target, kernel.launch.block)
                kir.replace(op, [warp.expand(op.kind, *op.operands)])


@dataclass(frozen=True)
class _Warp:
    build: kir.Builder
    target: Target
    block: tuple[int, int, int]

    def expand(self, kind: str, value: SSAValue, lane: SSAValue | None = None) -> SSAValue:
        if kind in SHUFFLES:
            assert lane
            return self.any_shuffle(kind, value, lane)
        if kind == "match":
            is_spelled = ("warp.match", U32, U64) in self.target.native
            return self.build.warp(kind, self.bits(value)) if is_spelled else self.match(self.bits(value))
        return self.scan(value) if kind == "cumsum" else self.reduce(kind, value)

    @property
    def distances(self) -> list[int]:
        return [1 << step for step in range(self.target.warp_size.bit_length() - 1)]

    def lane(self) -> SSAValue:
        return self.build.scalar("and", self.build.linear_thread(self.block, I32), self.target.warp_size - 1)

    def bits(self, value: SSAValue) -> SSAValue:
        """As a ui32, or as a ui64 if they need one."""
        dtype = kir.dtype_of(value)
        raw = self.build.scalar("bitcast", value, to=dtype.unsigned) if dtype.is_float else value
        return self.build.cast(raw, U64 if dtype.bits == 64 else U32)

    def any_shuffle(self, kind: str, value: SSAValue, distance: SSAValue) -> SSAValue:
        size = self.target.warp_size
        if kind == "shuffle" or kir.constant_of(distance) in range(size):
            return self.shuffle(kind, value, distance)
        # The hardware would take the distance modulo the warp size.
        lane = self.lane()
        source = self.build.scalar(_SOURCE_LANES[kind], lane, distance)
        exists = self.build.scalar("within", source, size)
        return self.shuffle("shuffle", value, self.build.scalar("select", exists, source, lane))

    def shuffle(self, kind: str, value: SSAValue, lane: SSAValue | int) -> SSAValue:
        build, dtype, bits = self.build, kir.dtype_of(value), self.build.term(self.bits(value))
        source = build.const(lane, I32) if isinstance(lane, int) else lane
        words = [bits.cast(U32), (bits >> 32).cast(U32)] if dtype.bits == 64 else [bits]
        low, *high = (build.term(build.warp(kind, word.raw, source)) for word in words)
        moved = high[0].cast(U64) << 32 | low.cast(U64) if high else low
        result: SSAValue = (moved.cast(dtype.unsigned).bitcast(dtype) if dtype.is_float else moved.cast(dtype)).raw
        return result

    def match(self, bits: SSAValue) -> SSAValue:
        build, found = self.build, self.build.term(self.build.const(0, U64))
        for lane in range(self.target.warp_size):
            is_same = build.term(self.shuffle("shuffle", bits, lane)).eq(build.term(bits))
            found |= found.ops.where(is_same, 1 << lane, 0, U64)
        result: SSAValue = found.raw
        return result

    def reduce(self, kind: str, value: SSAValue) -> SSAValue:
        build, dtype = self.build, kir.dtype_of(value)
        if dtype is BOOL:
            return build.warp("all" if kind == "min" else "any", value)
        word = dtype if dtype.is_float or dtype.bits >= 32 else I32
        if (f"warp.{kind}", word, word) in self.target.native:
            return build.cast(build.warp(kind, build.cast(value, word)), dtype)
        own = self.shuffle("shuffle_xor", value, 0) if dtype.is_float and kind == "sum" else value
        # That shuffle stops a product from fusing with the first sum, after which the lanes would disagree.
        for distance in reversed(self.distances):
            value = own = build.scalar(_COMBINE[kind], own, self.shuffle("shuffle_xor", value, distance))
        return value

    def scan(self, value: SSAValue) -> SSAValue:
        build, lane, combine = self.build, self.lane(), "or" if kir.dtype_of(value) is BOOL else "add"
        for distance in self.distances:
            total = build.scalar(combine, value, self.shuffle("shuffle_up", value, distance))
            value = build.scalar("select", build.scalar("lt", lane, distance), value, total)
        return value

"""Prints a legal kernel as SPIR-V. A vector is one scalar for each lane, but for its loads and stores."""

import itertools
import math
from collections.abc import Callable, Sequence
from functools import partial

from xdsl.dialects.builtin import LocationAttr
from xdsl.ir import Block, Operation, SSAValue

from ...core.dtypes import I32, I64, U32, DType, Number
from ...core.errors import UnsupportedError
from ...core.targets import Spelling, Target
from ...dialects import coop, kir
from ...dialects.locations import frames_of
from ..base import spelling_of, unspelled
from ..fences import ordering_global_memory
from ..lanes import LanePrinter, Piece, pieces
from ..symbols import entry_name
from . import atomics, matrices, warps
from .function import Function, Ids, StayIf
from .memory import WORKGROUP, Memory, Place
from .module import Id, string
from .spellings import SPELLINGS, resize

_PARAMETER_BYTES = 1 << 16
"""The most that one command writes to a buffer."""
_SMALL = 1 << 20
"""An offset in a narrow launch, less so much, has not wrapped."""


class SpirvPrinter(LanePrinter[Id]):
    def __init__(self, kernel: kir.KernelOp, target: Target) -> None:
        super().__init__(kernel, target)
        _check_parameters(kernel)
        self.code = Function(entry_name(kernel), "ieee" in target.features)
        self._location: LocationAttr | None = None
        self.locate(kernel)
        self.memory = Memory(self.code, kernel, target)
        self._exits: dict[Operation, StayIf] = {}
        self._factors: dict[Id, Ids] = {}
        """Of the products that may fuse with a sum."""
        self._addends: dict[Id, tuple[Id, int]] = {}
        """Of the sums of an integer and a small constant."""
        self._words: dict[tuple[Id, ...], Id] = {}
        """The word that some narrow lanes were cut from, so that they need no joining."""
        self._fences = ordering_global_memory(kernel)

    def module(self) -> Function:
        code, features, has_warps = self.code, self.target.features, any(map(_needs_warps, self.kernel.walk()))
        code.require("Shader", "VulkanMemoryModel", "PhysicalStorageBufferAddresses")
        self._thread = self._thread_number(has_warps)
        if "idle_loads" in features:
            self.memory.vary_addresses(self.kernel, self._thread)
        self.values |= {value: [scalar] for value, scalar in self.memory.scalars.items()}
        self.body(self.kernel.body)
        code.finish()
        mode = partial(code.state, "modes", "ExecutionMode", code.entry)
        # Only the first axis may be counted on to be long, or to make full subgroups.
        mode("LocalSize", self.kernel.launch.threads, 1, 1)
        if has_warps and "reconverge" in features:
            code.state("extensions", "Extension", string("SPV_KHR_maximal_reconvergence"))
            mode("MaximallyReconvergesKHR")
        for bits in (bits for bits in (16, 32, 64) if bits == 32 or f"Float{bits}" in code.capabilities):
            keeps = f"subnormal{bits}" in features and not (bits == 32 and self.kernel.launch.fast_math)
            for name in ("SignedZeroInfNanPreserve", "RoundingModeRTE") * ("ieee" in features) + (
                "DenormPreserve",
            ) * keeps:
                code.require(name)
                mode(name, bits)
        return code

    def _thread_number(self, has_warps: bool) -> Id:
        """Vulkan does not say which invocations share a subgroup, so threads are numbered by those that do."""
        code, size = self.code, self.target.warp_size
        if not has_warps:
            return code.let("CompositeExtract", U32, code.built_in("LocalInvocationId", code.type(U32, 3)), 0)
        first = code.let("IMul", U32, code.built_in("SubgroupId", code.type(U32)), code.word(size))
        return code.let("IAdd", U32, first, warps.lane(code))

    # The walk

    def locate(self, op: Operation) -> None:
        if op.location is not self._location and (frames := frames_of(op)):
            self._location, self.code.frame = op.location, frames[-1]

    def _flat_body(self, block: Block) -> Ids:
        return [variable for variables in self.body(block) for variable in variables]

    def _regroup(self, values: Sequence[SSAValue], variables: Ids) -> Sequence[Ids]:
        left = iter(variables)
        return [self.released(value, [next(left) for _ in range(self.holder(value)[1])]) for value in values]

    def results(self, op: Operation) -> Sequence[Ids]:
        code = self.code
        match op:
            case kir.IfOp():
                is_bare = not op.results and op.otherwise.first_op is op.otherwise.last_op
                otherwise = () if is_bare else partial(self._flat_body, op.otherwise)
                joined = code.branch(self.values[op.condition][0], partial(self._flat_body, op.then), otherwise)
                return self._regroup(op.results, joined)
            case kir.WhileOp():

                def step(carried: Ids, stay_if: StayIf) -> Ids:
                    self.values.update(zip(op.carried, self._regroup(op.carried, carried), strict=True))
                    self._exits[op.exit] = stay_if
                    return self._flat_body(op.body)

                code.loop([variable for first in op.operands for variable in self.held(first)], step)
                return self.operands(op.exit)[1:]
            case kir.ConditionOp():
                self._exits[op](self.values[op.operands[0]][0])
                return []
            case kir.AllocOp():
                self.memory.allocate(op, self.kernel.name_of(op.result))
                return [[]]
            case kir.StartOp():
                return [[self.memory.starts[op.operands[0]]]]
            case kir.BarrierOp():
                spaces = atomics.SHARED_MEMORY | atomics.GLOBAL_MEMORY * (op in self._fences)
                code.do("ControlBarrier", *map(code.word, (WORKGROUP, WORKGROUP, atomics.ORDERS["acq_rel"] | spaces)))
                return []
            case kir.WarpOp():
                if (spelling := spelling_of(op)) not in warps.WARPS:
                    raise unspelled(op, self.target)
                count = max(map(len, operands := self.operands(op)))
                columns = ([operand[lane % len(operand)] for operand in operands] for lane in range(count))
                return [[warps.WARPS[spelling](code, self.target.warp_size, *column) for column in columns]]
            case coop.MatrixOp():
                return [[matrices.declare(code, op)]]
            case coop.FillOp() | coop.AccessOp() | coop.MultiplyOp():
                matrices.issue(
                    self.memory, op, [lane for operand in self.operands(op) for lane in operand], self._addends
                )
                return []
            case kir.RepackOp():
                source, to, lanes = kir.dtype_of(op.operands[0]), kir.dtype_of(op.result), self.values[op.operands[0]]
                return [self.merged(lanes, source) if to is U32 else self.split(lanes, to)]
        return super().results(op)

    def guarded(self, mask: Id, action: Callable[[], Ids], otherwise: Ids) -> Ids:
        return self.code.branch(mask, action, otherwise)

    def index(self, op: kir.IndexOp) -> Id:
        code, block = self.code, self.kernel.launch.block
        assert block and op.level != "position"
        if op.level == "block":
            number = code.let("CompositeExtract", U32, code.built_in("WorkgroupId", code.type(U32, 3)), op.axis)
        else:
            number, below = self._thread, math.prod(block[: op.axis])
            if below > 1:
                number = code.let("UDiv", U32, number, code.word(below))
            if math.prod(block[op.axis + 1 :]) > 1:
                number = code.let("UMod", U32, number, code.word(block[op.axis]))
        return resize(code, U32, kir.dtype_of(op.result), number)

    # Scalars

    def literal(self, number: Number, dtype: DType) -> Id:
        return self.code.constant(number, dtype)

    def zero(self, dtype: DType) -> Id:
        return self.code.of_bits(0, dtype)

    def known(self, lane: Id) -> int | None:
        return lane.bits

    def compute(self, spelling: Spelling, *operands: Id) -> Id:
        name, dtype, to = spelling
        if name in ("add", "sub") and (fused := self._fused(name, dtype, *operands)):
            return fused
        made = SPELLINGS[spelling](self.code, dtype, to, *operands)
        if name == "add" and dtype.is_integer and (bits := operands[1].bits) is not None:
            rest, constant = self._addends.get(operands[0], (operands[0], 0))
            if abs(constant := constant + dtype.signed.wrap(bits)) < _SMALL:
                self._addends[made] = rest, constant
        return made

    def _fused(self, name: str, dtype: DType, a: Id, b: Id) -> Id | None:
        def signed(value: Id) -> Id:
            return self.compute(("neg", dtype, dtype), value) if name == "sub" else value

        if factors := self._factors.get(a):
            return self.compute(("fma", dtype, dtype), *factors, signed(b))
        if factors := self._factors.get(b):
            return self.compute(("fma", dtype, dtype), signed(factors[0]), factors[1], a)
        return None

    def scalar(self, op: kir.ScalarOp, operands: Sequence[Ids]) -> Ids:
        made = super().scalar(op, operands)
        if op.row.name == "mul" and kir.dtype_of(op.result).is_float and op.result.has_one_use():
            self._factors.update(zip(made, zip(*operands, strict=True), strict=True))
        return made

    # Narrow lanes in words

    def split(self, words: Ids, dtype: DType) -> Ids:
        code, count, lanes = self.code, 32 // dtype.bits, list[Id]()
        for word in words:
            vector = code.let("Bitcast", code.type(dtype, count), word)
            lanes += (code.let("CompositeExtract", dtype, vector, lane) for lane in range(count))
            self._words[tuple(lanes[-count:])] = word
        return lanes

    def merged(self, lanes: Ids, dtype: DType) -> Ids:
        code, count = self.code, 32 // dtype.bits

        def word(*group: Id) -> Id:
            if all(lane.bits is not None for lane in group):
                return code.word(sum((lane.bits or 0) << place * dtype.bits for place, lane in enumerate(group)))
            if group in self._words:
                return self._words[group]
            return code.let("Bitcast", U32, code.let("CompositeConstruct", code.type(dtype, count), *group))

        return [word(*lanes[first : first + count]) for first in range(0, len(lanes), count)]

    def holder(self, value: SSAValue) -> tuple[DType, int]:
        """Narrow floats are only moved and converted, so they can wait in their words."""
        dtype, lanes = super().holder(value)
        in_words = dtype.is_narrow_float and lanes * dtype.bits % 32 == 0
        return (U32, lanes * dtype.bits // 32) if in_words else (dtype, lanes)

    def held(self, value: SSAValue) -> Ids:
        dtype = kir.dtype_of(value)
        return self.values[value] if self.holder(value)[0] is dtype else self.merged(self.values[value], dtype)

    def released(self, value: SSAValue, variables: Ids) -> Ids:
        dtype = kir.dtype_of(value)
        return variables if self.holder(value)[0] is dtype else self.split(variables, dtype)

    # Memory

    def place(self, op: kir.AccessOp, piece: Piece) -> Place:
        index, dtype, constant = self.values[op.indices[0]][piece.run], kir.dtype_of(op.indices[0]), 0
        if dtype is I64 or (dtype is I32 and (self.kernel.launch.narrow or op.memory.space != "global")):
            index, constant = self._addends.get(index, (index, 0))
        return Place(op.base, index, dtype, constant + piece.skip)

    def atomic(self, op: kir.AtomicOp, piece: Piece, operands: Ids) -> Ids:
        if spelling_of(op) not in self.target.native or op.memory.space not in ("global", "shared"):
            raise unspelled(op, self.target)
        return atomics.atomic(self.memory, op, self.place(op, piece), operands)

    def plain(self, op: kir.AccessOp, piece: Piece, dtype: DType, count: int, values: Ids) -> Ids:
        at = self.place(op, piece)
        if dtype.bits >= 32 or count * dtype.bits < 32 or op.memory.space not in ("global", "shared"):
            return self.memory.move(at, dtype, count, values)
        return self.split(self.memory.move(at, U32, count * dtype.bits // 32, self.merged(values, dtype)), dtype)

    def access(self, op: kir.AccessOp) -> Ids:
        """Narrow lanes move as words, and are cut from those only after a mask's branch."""
        dtype, parts = op.memory.dtype, list(pieces(op, self.target.vector_bytes))
        if dtype.bits >= 32 or op.memory.space not in ("global", "shared"):
            return super().access(op)
        if any(piece.length * dtype.bits < 32 for piece in parts):
            return super().access(op)

        def touch(group: Sequence[Piece]) -> Ids:
            found: list[Id] = []
            for piece in group:
                given = [word for value in op.values for word in self.merged(self.values[value][piece.lanes], dtype)]
                found += self.plain(op, piece, U32, piece.length * dtype.bits // 32, given)
            return found

        words: list[Id] = []
        for mask, members in itertools.groupby(parts, lambda piece: piece.mask):
            group = list(members)
            zeros = [self.zero(U32)] * (sum(piece.length for piece in group) * dtype.bits // 32) * len(op.results)
            words += self.guarded(self.values[op.mask][mask], partial(touch, group), zeros) if op.mask else touch(group)
        return self.split(words, dtype)


def _needs_warps(op: Operation) -> bool:
    return isinstance(op, kir.WarpOp | coop.MatrixOp)


def _check_parameters(kernel: kir.KernelOp) -> None:
    if (size := kir.parameters(kernel).size) > _PARAMETER_BYTES:
        problem = f"the kernel's parameters take {size} bytes, and Vulkan passes at most {_PARAMETER_BYTES}"
        raise UnsupportedError(problem, frames_of(kernel), "Pass the numbers in a tensor.")

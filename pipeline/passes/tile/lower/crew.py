"""The threads that hold a kernel's tiles, and where in a tile each of them is."""

from collections.abc import Callable, Sequence
from functools import reduce

import numpy as np
from xdsl.dialects.builtin import IntAttr
from xdsl.ir import SSAValue

from ....core.dtypes import BOOL, I32, U32, DType, Number
from ....core.errors import UnsupportedError
from ....core.layouts import Digit, Layout, Table, offsets
from ....core.specialization import ALIGNMENT
from ....core.targets import Target
from ....dialects import kir, nv
from ....dialects.kir import Builder, Tiling
from ....dialects.locations import frames_at
from ..digits import WARP, Flags, layout_of


class _SharingBuilder(Builder):
    """Makes each integer constant once, at the kernel's top. Otherwise they are over a third of a product's ops."""

    def __init__(self, kernel: kir.KernelOp) -> None:
        super().__init__(kernel.body, kernel.location, kir.terminator(kernel.body))
        self._kernel, self._constants = kernel, dict[tuple[Number, DType], SSAValue]()

    def const(self, value: Number, dtype: DType, lanes: int | None = None) -> SSAValue:
        if lanes or not dtype.is_integer:
            return super().const(value, dtype, lanes)
        if (key := (value, dtype)) not in self._constants:
            self._constants[key] = Builder.at_start(self._kernel.body, self.location).const(value, dtype)
        return self._constants[key]


class Crew:
    def __init__(self, kernel: kir.KernelOp, target: Target, scratch: range) -> None:
        """It builds at the kernel's end. `scratch` has the bytes of the arena that are free."""
        self.kernel, self.target, self.scratch = kernel, target, scratch
        self.b: Builder = _SharingBuilder(kernel)
        self.warps, self.top = kernel.launch.warps, Builder.at_start(kernel.body, kernel.location)
        assert kernel.launch.block
        self.thread = self.top.linear_thread(kernel.launch.block, I32)
        self._arrays: dict[tuple[DType, int, int], SSAValue] = {}
        self._warp: SSAValue | None = None

    def i32(self, number: int) -> SSAValue:
        return self.b.const(int(number), I32)

    @property
    def warp(self) -> SSAValue:
        """Through a shuffle, from which NVIDIA's assembler learns that it is the same in all lanes."""
        if self._warp is None:
            number = self.top.scalar("shr", self.thread, WARP.bit_length() - 1)
            self._warp = self.top.warp("shuffle", number, self.top.const(0, I32))
        return self._warp

    @property
    def is_first_lane(self) -> SSAValue:
        return self.b.scalar("eq", self.b.scalar("and", self.thread, WARP - 1), 0)

    def weigh(self, digits: Sequence[Digit], weights: Sequence[int], number: SSAValue | None = None) -> SSAValue:
        """The sum of the digits of the thread's number, or of another, each times its weight."""
        b, fields, place = self.b, list[list[int]](), 1
        for digit, weight in zip(digits, map(int, weights), strict=True):
            if fields and fields[-1][0] * fields[-1][1] == place and fields[-1][2] * fields[-1][1] == weight:
                fields[-1][1] *= digit.size
            elif weight:
                fields.append([place, digit.size, weight])
            place *= digit.size
        total, unsigned = self.i32(0), b.cast(number or self.thread, I32.unsigned)
        for start, size, weight in fields:
            field = b.scalar("quot", unsigned, start)
            field = field if start * size == place else b.scalar("rem", field, size)
            total = b.scalar("add", total, b.scalar("mul", b.cast(field, I32), weight))
        return total

    def offset(self, digits: Sequence[Digit], strides: Sequence[int], number: SSAValue | None = None) -> SSAValue:
        """The thread's first index along each axis, times that axis's stride, summed."""
        return self.weigh(digits, [0 if d.axis is None else d.stride * strides[d.axis] for d in digits], number)

    def along(self, digits: Sequence[Digit], axis: int, number: SSAValue | None = None) -> SSAValue:
        return self.weigh(digits, [digit.stride * (digit.axis == axis) for digit in digits], number)

    def spread(self, first: SSAValue, steps: Table) -> SSAValue:
        b = self.b
        return b.scalar("add", b.splat(first, len(steps)), b.numbered(steps, kir.dtype_of(first)))

    def below(self, steps: Table, limit: SSAValue) -> SSAValue:
        """With the constants alone on one side, nothing is worth hoisting into a register."""
        return self.b.scalar("lt", self.b.numbered(steps, I32), self.b.splat(limit, len(steps)))

    def both(self, *masks: SSAValue | None) -> SSAValue | None:
        """Scalars or vectors of one width. None is true."""
        given = [mask for mask in masks if mask is not None]
        lanes = max((kir.lanes_of(mask) or 0 for mask in given), default=0)
        alike = [self.b.spread(mask, lanes) for mask in given]
        return reduce(lambda one, other: self.b.scalar("and", one, other), alike) if given else None

    def real(self, tiling: Tiling, run: int = 1, axes: Sequence[int] | None = None) -> SSAValue | None:
        """For the first register of each run, whether it is not padding."""
        layout, b, masks = layout_of(tiling), self.b, []
        for axis in range(len(tiling.shape)) if axes is None else axes:
            if layout.reach(axis) > tiling.shape[axis]:
                room = b.scalar("sub", self.i32(tiling.shape[axis]), self.along(layout.threads, axis))
                steps, truth = offsets(layout.registers, axis)[::run], b.const(True, BOOL)
                is_always = steps + offsets(layout.threads, axis).max() < tiling.shape[axis]
                masks.append(
                    b.pick([self.below(steps, room), truth], np.where(is_always, len(steps), range(len(steps))))
                )
        return self.both(*masks)

    def owns(self, layout: Layout) -> SSAValue | None:
        """Whether this thread is the first of those that hold the same elements."""
        places = np.cumprod([1, *(digit.size for digit in layout.threads)])
        weights = [place * (digit.axis is None) for digit, place in zip(layout.threads, places, strict=False)]
        return self.b.scalar("eq", self.weigh(layout.threads, weights), 0) if any(weights) else None

    def when(self, condition: SSAValue | None, build: Callable[[], object]) -> None:
        def then() -> None:
            build()

        self.b.if_(condition, then) if condition else then()

    def array(self, dtype: DType, offset: int, size: int) -> SSAValue:
        """So many bytes of the arena, as elements."""
        if (key := (dtype, offset, size)) not in self._arrays:
            memory = kir.TensorType(kir.Memory(dtype, (size // dtype.size,), "shared"))
            self._arrays[key] = self.top.value(kir.AllocOp, (), memory, offset=IntAttr(offset))
        return self._arrays[key]

    def address(self, offset: SSAValue) -> SSAValue:
        """The shared address of a byte of the arena."""
        return self.b.scalar("add", self.b.detailed(nv.ArenaOp, (), kir.value_type(I32), self.scratch.start), offset)

    def room(self, dtype: DType, least: int = WARP * ALIGNMENT) -> int:
        """How many elements scratch holds. It must have `least` bytes."""
        if len(self.scratch) < least:
            problem = f"the kernel's arrays leave no shared memory on {self.target.base_arch} to rearrange this tile"
            remedy = "Make them smaller. A local array that holds tiles is in shared memory too."
            raise UnsupportedError(problem, frames_at(self.b.location), remedy)
        return len(self.scratch) // ALIGNMENT * ALIGNMENT // dtype.size


def shuffled_bits(target: Target) -> int:
    """Threads whose numbers differ only in so many low bits can read each other's registers."""
    has_shuffles = target.tiles_use_warps and ("warp.shuffle_xor", U32, U32) in target.native
    return target.warp_size.bit_length() - 1 if has_shuffles else 0


def longest_run(threads: Table, registers: Table, real: Flags, most: int) -> int:
    """How many consecutive registers one aligned access can take, given each thread's and each register's offset."""
    run = most
    while run > 1:
        if len(registers) % run == 0 and not (threads % run).any() and not (registers[::run] % run).any():
            runs, whole = registers.reshape(-1, run), real.reshape(len(real), -1, run)
            if (runs - runs[:, :1] == np.arange(run)).all() and (whole[..., 0] == whole[..., -1]).all():
                break
        run //= 2
    return run

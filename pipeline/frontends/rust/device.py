"""The primitives of the device crate: a kernel's arguments, where a thread is, barriers and warps."""

import math
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

from xdsl.dialects.builtin import StringAttr
from xdsl.ir import SSAValue

from ...core import dtypes, host
from ...core.artifact import Field
from ...core.dtypes import BOOL, I32, I64, U32
from ...core.errors import CompileError, LaunchError
from ...core.specialization import ConstantArgument, NumberArgument, Specialization, TensorArgument
from ...core.targets import Target
from ...dialects import kir, ptr
from ...dialects.kir.threads import SHUFFLES
from .signatures import Parameter, Signature
from .syntax import Instruction

_WARP_KINDS = (*SHUFFLES, "sum", "min", "max", "cumsum")
"""In the order of the device crate's `Kind`."""

_SIZES = {"usize": U32, "isize": I32}


def _signless(b: kir.Builder, value: SSAValue) -> SSAValue:
    dtype = kir.dtype_of(value)
    return b.cast(value, dtype.signed) if dtype.is_integer else value


_FORMS = {"number": "i[if]", "pointer": "ip", "length": "ii", "place": "iii", "barrier": "v", "vote": "ii"}
_FORMS |= {"absolute": "i", "warp_size": "i", "lane": "i", "warp": "([if])ii\\1", "match": "[if]i"}
_SLICES = ("slice", "disjoint", "atomic")


def _literal(value: SSAValue, end: int) -> int:
    number = kir.constant_of(value)
    if number not in range(end):
        raise CompileError(
            f"this primitive of the device crate needs a constant below {end}", remedy="Call it through `ruda`."
        )
    return int(number or 0)


class Device:
    def __init__(
        self, b: kir.Builder, top: kir.Builder, kernel: Signature, specialization: Specialization, target: Target
    ) -> None:
        """Adds the kernel's tensors to the block of `top`."""
        self.b, self.top, self.geometry, self.target = b, top, specialization.geometry, target
        self.tensors: dict[str, SSAValue] = {}
        if self.geometry.tiles:
            raise LaunchError(f"{kernel.name} is no tile program", remedy="Launch it as k[count, dim](...).")
        self._parameters = kernel.parameters
        self._arguments = [self._receive(one, specialization.arguments.get(one.name)) for one in kernel.parameters]
        extents = [host.extent(axis) for axis in range(self.geometry.rank)]
        threads = reduce(
            lambda a, b: host.exact("mul", a, b), extents, host.const(math.prod(self.geometry.block or ()))
        )
        self._require(threads, I32.max, "a Rust kernel can have at most 2**31 - 1 threads, and this launch has ")
        self._rules: dict[str, Callable[..., Any]] = {
            "number": partial(self._part, ("number",), 0),
            "pointer": partial(self._part, (*_SLICES, "shared"), 0),
            "length": partial(self._part, _SLICES, 1),
            "place": lambda _, what, axis: self._place(_literal(what, 4), _literal(axis, 3)),
            "absolute": lambda _: self._absolute(),
            "barrier": self._barrier,
            "warp_size": lambda _: b.const(target.warp_size, I32),
            "lane": lambda _: b.scalar("mod", b.linear_thread(self._warps()), target.warp_size),
            "warp": self._across,
            "match": lambda _, value: self._warp("match", value),
            "vote": self._warp,
        }

    def provides(self, op: Instruction) -> bool:
        """A call of another form is of some other function, which a user has declared under that name."""
        name = op.callee.split(".")[1] if op.callee.startswith("@ruda.") else ""
        return name in self._rules and op.has_form(_FORMS[name])

    def call(self, symbol: str, arguments: kir.Values) -> SSAValue | None:
        name, _, detail = symbol.removeprefix("@ruda.").partition(".")
        result: SSAValue | None = self._rules[name](detail, *arguments)
        if result is not None and name in ("place", "absolute", "lane"):
            return self.b.cast(result, I32)
        return result

    def _part(self, kinds: tuple[str, ...], part: int, _: str, place: SSAValue) -> SSAValue:
        if (parameter := self._parameters[at := _literal(place, len(self._parameters))]).kind not in kinds:
            problem = f"this primitive of the device crate does not serve `{parameter.name}`"
            raise CompileError(problem, remedy="Call it through `ruda`.")
        return self._arguments[at][part]

    def _require(self, amount: host.Expr, most: int, text: str) -> None:
        shown = amount if amount.dtype else host.Expr("cast", (amount,), I64)
        properties = kir.RequireOp.properties_for(host.exact("le", amount, most), (text, Field(I64, True)), [shown])
        self.top.create(kir.RequireOp, (), (), properties)

    def _receive(self, parameter: Parameter, argument: object) -> tuple[SSAValue, ...]:
        b, name, dtype = self.top, parameter.name, parameter.dtype
        if parameter.kind == "shared":
            memory = b.alloc(kir.TensorType(kir.Memory(dtype, (parameter.length,), "shared")))
            assert isinstance(memory.owner, kir.AllocOp)
            memory.owner.label = StringAttr(name)
            return (ptr.value(b, ptr.ToOp, [memory]),)
        if parameter.kind == "number":
            if isinstance(argument, ConstantArgument) and isinstance(argument.value, int | float):
                return (_signless(b, b.const(argument.value, dtype)),)
            if not isinstance(argument, NumberArgument) or argument.dtype.is_complex:
                raise LaunchError(f"{name} must be a number of type {dtype}")
            return (_signless(b, b.cast(b.host(host.Expr("arg", (argument.name,), argument.dtype)), dtype)),)
        if not isinstance(argument, TensorArgument) or argument.rank != 1 or argument.dtype is not dtype:
            raise LaunchError(f"{name} must be a tensor of {dtype} with one axis")
        length = host.shape(argument.name, 0)
        if argument.name not in self.tensors:
            tensor = kir.TensorType(kir.Memory(dtype, (None,), unit_axis=argument.unit_axis))
            self.tensors[argument.name] = b.block.insert_arg(tensor, len(self.tensors))
            if name.isascii() and not name[-1].isdigit():
                self.tensors[argument.name].name_hint = name
            limit = f"a Rust slice holds less than 2 GiB, which is {I32.max // dtype.size} elements, and {name} has "
            self._require(length, I32.max // dtype.size, limit)
        start = ptr.value(b, ptr.ToOp, [self.tensors[argument.name]], *["constant"] * (parameter.kind == "slice"))
        return start, b.cast(b.host(length), I32)

    def _block(self, name: str) -> tuple[int, int, int]:
        if self.geometry.block is None:
            raise CompileError(
                f"{name} has no meaning under `.over`, where Ruda picks the threads",
                remedy="Use thread_index(), or launch the kernel as k[count, dim](...).",
            )
        return self.geometry.block

    def _extent(self, axis: int) -> SSAValue:
        return self.b.host(host.extent(axis)) if axis < self.geometry.rank else self.b.const(1, I64)

    def _place(self, what: int, axis: int) -> SSAValue:
        b, threads = self.b, self._block(("thread_idx()", "block_idx()", "block_dim()", "grid_dim()")[what])[axis]
        if what >= 2:
            return b.const(threads, I64) if what == 2 else self._extent(axis)
        varies = axis < self.geometry.rank if what else threads > 1
        return b.index("block" if what else "thread", axis) if varies else b.const(0, I64)

    def _absolute(self) -> SSAValue:
        b, block, axes, total = self.b, self.geometry.block, range(self.geometry.rank), self.b.const(0, I64)
        for axis in axes[::-1] if block else axes:
            index = b.index("block" if block else "position", axis)
            total = b.scalar("add", b.scalar("mul", total, self._extent(axis)), index)
        return b.scalar("add", b.scalar("mul", total, math.prod(block)), b.linear_thread(block)) if block else total

    def _barrier(self, _: str) -> None:
        self._block("barrier()")
        self.b.barrier()

    def _warps(self) -> tuple[int, int, int]:
        block, size = self._block("a warp"), self.target.warp_size
        if math.prod(block) % size:
            problem = f"`warp` needs whole warps, and this block has {math.prod(block)} threads"
            raise CompileError(problem, remedy=f"Launch a multiple of {size} threads a block.")
        return block

    def _warp(self, kind: str, *operands: SSAValue) -> SSAValue:
        self._warps()
        result = self.b.warp(kind, *operands)
        return result if kir.dtype_of(result) is BOOL else _signless(self.b, result)

    def _across(self, number: str, value: SSAValue, code: SSAValue, lane: SSAValue) -> SSAValue:
        b, kind = self.b, _WARP_KINDS[_literal(code, len(_WARP_KINDS))]
        if kind != "shuffle":
            # Whatever is past the edge must stay so with a sign.
            lane = b.cast(b.scalar("min", b.cast(lane, U32), self.target.warp_size), I32)
        value = b.cast(value, _SIZES.get(number) or dtypes.named(number))
        return self._warp(kind, value, *[lane] * (kind in SHUFFLES))

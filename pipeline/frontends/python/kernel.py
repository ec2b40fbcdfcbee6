"""From a function and what a launch gives it, to a `mir.kernel`."""

import dataclasses
import inspect
import types
from collections import OrderedDict
from collections.abc import Callable
from typing import Any

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Region

from ...core import host
from ...core.errors import CompileError, Error, Frame, too_deep
from ...core.manifest import Manifest
from ...core.specialization import (
    Argument,
    ConstantArgument,
    NumberArgument,
    PieceArgument,
    Specialization,
    TensorArgument,
    declaration_of,
)
from ...core.targets import Target
from ...dialects import kir, mir
from ...dialects.locations import frames_at, locate
from . import library, patterns, statements  # noqa: F401  (each registers its rules)
from .arithmetic import extreme, multiply, subtract
from .budget import Budget
from .calls import closure_of, inline, invoke
from .captures import admit
from .numbers import Numbers, default_weak_float
from .stage import Context, Scope, Stage
from .values import INT, Axis, NumberType, Piece, Record, Root, Scalar, Value, View, typed

SHOWN_FRAMES = 12
"""A longer chain of calls is a recursion, whose middle says nothing."""


def translate(
    function: Callable[..., Any], specialization: Specialization, target: Target
) -> tuple[ModuleOp, Manifest]:
    if not isinstance(function, types.FunctionType):
        raise CompileError(f"a kernel is a Python function, not {function!r}", remedy="Write it with `def`.")
    location = locate(Frame(function.__code__.co_filename, function.__code__.co_firstlineno))
    tensors = {leaf.name: leaf for leaf in specialization.leaves() if isinstance(leaf, TensorArgument)}
    memories = (kir.Memory(one.dtype, (None,) * one.rank, unit_axis=one.unit_axis) for one in tensors.values())
    entry = Block(arg_types=[kir.TensorType(memory) for memory in memories])
    weak_float = specialization.options.float or default_weak_float([one.dtype for one in tensors.values()])
    context = Context(Scope(frozenset(), None, function), function.__code__.co_filename)
    geometry, options = specialization.geometry, specialization.options
    numbers = Numbers(Budget(entry, location), weak_float, has_tiles=geometry.tiles or geometry.block is not None)
    s = Stage(numbers, geometry, target, context, tf32=options.precision == "tf32")
    try:
        receiver = _Receiver(s, list(tensors))
        parameters = {name: s.measured(receiver.value(one, name)) for name, one in specialization.arguments.items()}
        _enter(s, function, parameters)
    except (Error, RecursionError) as raised:
        error, frames = raised if isinstance(raised, Error) else too_deep(), frames_at(s.b.location)
        raise error._at(frames[: SHOWN_FRAMES - 1] + frames[SHOWN_FRAMES - 1 :][-1:]).with_traceback(None) from None
    s.flow.finish()
    launch = kir.Launch(
        geometry.rank,
        geometry.block,
        narrow=specialization.narrow,
        aligned=specialization.aligned,
        fast_math=options.fast_math,
        tiles=geometry.tiles,
        warps=options.warps,
        stages=options.stages,
    )
    kernel = mir.KernelOp.make(function.__name__, list(tensors), launch, Region(s.flow.blocks), location)
    return ModuleOp([kernel]), s.manifest


def _enter(s: Stage, function: types.FunctionType, parameters: dict[str, Value]) -> None:
    if (declared := declaration_of(function)) is function:
        inline(s, closure_of(s, function), parameters)
    else:
        given = inspect.BoundArguments(inspect.signature(declared, follow_wrapped=False), OrderedDict(parameters))
        invoke(s, closure_of(s, function), given.args, given.kwargs)


class _Receiver:
    """Makes the values of the kernel's parameters."""

    def __init__(self, s: Stage, tensors: list[str]) -> None:
        self.s, self.bases = s, dict(zip(tensors, s.b.block.args, strict=True))
        self.views: dict[tuple[str, bool], View] = {}

    def value(self, argument: Argument, name: str) -> Value:
        if isinstance(argument, TensorArgument):
            return self._tensor(argument)
        if isinstance(argument, PieceArgument):
            return self._piece(argument)
        if isinstance(argument, NumberArgument):
            return self._number(argument)
        if isinstance(argument, ConstantArgument):
            constant: Any = argument.value
            return admit(self.s, constant.item() if type(constant) in (np.float64, np.complex128) else constant, name)
        fields = [self.value(one, f"{name}[{place}]") for place, one in enumerate(argument.fields)]
        cls: Any = argument.cls
        if issubclass(cls, tuple):
            return tuple.__new__(cls, fields)
        names = (entry.name for entry in dataclasses.fields(cls))
        return Record(cls, dict(zip(names, fields, strict=True)))

    def _tensor(self, argument: TensorArgument) -> View:
        name, key = argument.name, (argument.name, argument.read_only)
        if key not in self.views:
            if name.isascii() and name.isidentifier() and not name[-1].isdigit():
                self.bases[name].name_hint = name
            lengths = (self.s.b.host(host.shape(name, axis)) for axis in range(argument.rank))
            shape = tuple(Scalar((length,), INT, from_host=True) for length in lengths)
            self.views[key] = View.whole(Root(self.bases[name], name, argument.dtype, shape, "global", key[1]))
        return self.views[key]

    def _piece(self, argument: PieceArgument) -> Piece:
        n, root = self.s.n, self._tensor(argument.tensor).root
        index, origin, axes = [], [], []
        for along, (length, axis, whole) in enumerate(zip(argument.shape, argument.axes, root.shape, strict=True)):
            index.append(Scalar((n.raw(0) if axis is None else n.b.index("position", axis),), INT))
            origin.append(multiply(n, index[-1], length or 1))
            if length is None or axis is None:
                axes.append(Axis(along))
                continue
            axes.append(Axis(along, 1, extreme(n, "min", subtract(n, whole, origin[-1]), length)))
            # No piece is empty. Every launch keeps this, and analyses learn it from the contract.
            last = host.exact("mul", host.exact("sub", host.extent(axis), host.const(1)), host.const(length))
            is_filled = host.exact("lt", last, host.shape(root.name, along))
            n.b.create(kir.RequireOp, (), (), kir.RequireOp.properties_for(is_filled, ("no piece is empty",)))
        shape = tuple(length or whole for length, whole in zip(argument.shape, root.shape, strict=True))
        return Piece(View(root, tuple(origin), tuple(axes)), tuple(index), shape)

    def _number(self, argument: NumberArgument) -> Scalar:
        dtype, name = argument.dtype, argument.name
        names = (f"{name}.real", f"{name}.imag") if dtype.is_complex else (name,)
        parts = tuple(self.s.b.host(host.Expr("arg", (part,), dtype.part)) for part in names)
        return Scalar(parts, NumberType(dtype, weak=True) if argument.weak else typed(dtype), from_host=True)

"""Brings values in from the host: globals, closure variables, attributes and compile-time arguments."""

import builtins
import dataclasses
import functools
import types
from collections.abc import MutableMapping, MutableSequence, MutableSet
from typing import Any

import numpy as np

from ...core import dtypes
from ...core.errors import CompileError, too_many_tables
from ...core.limits import TABLE_BYTES
from ...core.manifest import MISSING, Place, is_frozen_dataclass, is_settled
from ...dialects import kir
from ...language.markers import Marker
from .positions import marked
from .stage import Stage
from .values import Bound, Record, Root, Symbolic, Value, View, describe

_SHORT = 16


def watch(s: Stage, place: Place, name: str) -> Any:
    """The prelude's own variables never change, but the user's objects that it is handed may."""
    is_preludes = s.context.file is None and place.kind in ("key", "cell")
    return place.reader()() if is_preludes else s.manifest.watch(place, name)


def outer_variable(s: Stage, name: str) -> Value:
    function = s.context.scope.host
    free = function.__code__.co_freevars
    if name in free and function.__closure__:
        value = watch(s, Place("cell", function.__closure__[free.index(name)]), name)
    elif (value := watch(s, Place("key", function.__globals__, name), name)) is MISSING:
        value = getattr(builtins, name, MISSING)
        if getattr(value, "__module__", None) != "builtins":
            value = watch(s, Place("attribute", builtins, name), name)
    if value is MISSING:
        raise CompileError(f"`{name}` is not defined", remedy="Define it before the launch, or pass it as an argument.")
    return admit(s, value, name)


def host_attribute(s: Stage, owner: Any, name: str) -> Any:
    """Not yet admitted, and perhaps MISSING."""
    is_module = isinstance(owner, types.ModuleType)
    module = owner.__name__ if is_module else (owner if isinstance(owner, type) else type(owner)).__module__
    if is_settled(module):
        return getattr(owner, name, MISSING)
    return watch(s, Place("attribute", owner, name), f"{getattr(owner, '__name__', type(owner).__name__)}.{name}")


def admit(s: Stage, value: Any, name: str) -> Value:
    """The value as the evaluator holds it. Whatever could change without the next launch noticing is refused."""
    if not isinstance(value, tuple | np.ndarray):
        return _admit(s, value, name)
    # Each use of a long table would otherwise cost as much as the first.
    if id(value) in s.admitted:
        return s.admitted[id(value)][1]
    admitted = _admit(s, s.measured(value), name)
    if isinstance(value, np.ndarray) or (admitted is value and len(value) > _SHORT):
        s.admitted[id(value)] = value, admitted
    return admitted


def _admit(s: Stage, value: Any, name: str) -> Value:
    match value:
        case Symbolic() | type() | types.ModuleType():
            return value
        case Marker():
            return marked(s, value)
        case tuple():
            items = [_admit(s, item, f"{name}[{place}]") for place, item in enumerate(value)]
            is_same = all(new is old for new, old in zip(items, value, strict=True))
            return value if is_same else tuple.__new__(type(value), items)
        case np.bool_():
            return bool(value)
        case np.generic():
            return value
        case np.ndarray():
            return _table(s, value, name)
        case types.MethodType():
            return Bound(value.__func__, (admit(s, value.__self__, name),))
        case functools.partial():
            keywords = tuple((key, admit(s, item, name)) for key, item in value.keywords.items())
            return Bound(value.func, admit(s, value.args, name), keywords)
        case MutableSequence() | MutableMapping() | MutableSet():
            raise CompileError(
                f"`{name}` is {describe(value)}, which could change after the kernel is compiled",
                remedy="Make it a tuple, a NamedTuple or a frozen dataclass.",
            )
    if is_frozen_dataclass(type(value)):
        names = dict.fromkeys([*(entry.name for entry in dataclasses.fields(value)), *getattr(value, "__dict__", ())])
        return Record(type(value), {key: admit(s, getattr(value, key), f"{name}.{key}") for key in names})
    if hasattr(type(value), "__dlpack__") or hasattr(type(value), "__cuda_array_interface__"):
        raise CompileError(f"`{name}` is a tensor that the kernel was not given", remedy="Pass it as an argument.")
    return value


def _table(s: Stage, array: np.ndarray[Any, Any], name: str) -> Value:
    if array.flags.writeable:
        raise CompileError(
            f"`{name}` is a writable array, which could change after the kernel is compiled",
            remedy=f"Pass it as an argument, or make it a constant table with {name}.flags.writeable = False.",
        )
    if (dtype := dtypes.from_numpy(array.dtype)) is None:
        raise CompileError(f"`{name}` holds {array.dtype}, which kernels lack", remedy="Convert it with .astype().")
    if array.nbytes > TABLE_BYTES:
        raise too_many_tables(name)
    data = array.tobytes()
    if (key := (dtype, array.shape, data)) not in s.tables:
        s.table_bytes += len(data)
        if s.table_bytes > TABLE_BYTES:
            raise too_many_tables(name)
        base = s.at_top().alloc(kir.TensorType(kir.Memory(dtype, array.shape, "constant")), data)
        s.tables[key] = Root(base, name, dtype, array.shape, "constant", read_only=True, table=array)
    return View.whole(s.tables[key])

"""Checks what a plug-in gives, and adds it to the tables that hold Ruda's own passes, targets, dialects and devices."""

import dataclasses
import inspect
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from typing import Any, TypeVar

from ...core import atomics, dtypes
from ...core.errors import ConfigError, DeviceError
from ...core.targets import Spelling
from ...runtime import devices, outside, registers
from ...runtime.device import Device
from .. import kernel, table
from ..callers import PACKAGE
from ..variants import target_named
from .stamps import STAMPS, stamp

T = TypeVar("T")

_PATH = re.compile(r"\s*(?:(?P<name>[^=\s]+)\s*=\s*)?(?P<path>(?P<module>\w+(?:\.\w+)*):\w+(?:\.\w+)*)\s*")
_RESERVED = {"dialect": ("builtin",), "target": ("llvm",)}
"""xDSL has the one, and `ruda-opt -t` the other."""
_LIMITS: dict[str, Sequence[int]] = {
    "warp_size": (4, 8, 16, 32, 64),
    "max_threads": range(256, 1025),
    "max_shared_bytes": range(1 << 31),
}

SOURCES: dict[tuple[str, str], "Source"] = {}
"""By the kind of row and its name."""


class Source:
    """An object that a plug-in gives, or the path by which it names one."""

    def __init__(self, given: Any, wanted: str, accepts: Callable[[Any], bool], name: object = None) -> None:
        """With no `name`, the object has its own."""
        self.given, self._wanted, self._accepts, self._has_name = given, wanted, accepts, name is None
        frame = sys._getframe()
        while frame.f_back and frame.f_code.co_filename.startswith(PACKAGE):
            frame = frame.f_back
        self.modules = [frame.f_globals.get("__name__", "")]
        self.name: Any
        if isinstance(given, str):
            if not (found := _PATH.fullmatch(given)) or bool(found["name"]) != self._has_name:
                form = f"{'name = ' * self._has_name}package.module:attribute"
                raise ConfigError(f"{given!r} does not say where to find {wanted}", remedy=f'Write "{form}".')
            self.name, self.path, module = found["name"] or name, found["path"], found["module"]
        else:
            self._check(given)
            self.name = getattr(given, "name", None) if self._has_name else name
            is_defined = inspect.isclass(given) or inspect.isfunction(given)
            module = given.__module__ if is_defined else self.modules[0]
            self.path = f"{module}:{given.__qualname__ if is_defined else self.name}"
        self.modules.append(module)
        self.plugin = registers.loading[-1] if registers.loading else None
        self.owner = self.path + (f" of the distribution {self.plugin.distribution}" if self.plugin else "")

    def _check(self, found: Any) -> None:
        if not self._accepts(found):
            raise ConfigError(f"{found!r} is not {self._wanted}", remedy="See docs/extending.md.")

    def fetch(self) -> Any:
        if not isinstance(self.given, str):
            return self.given
        try:
            self._check(found := registers.resolve(self.path))
            if self._has_name and getattr(found, "name", None) != self.name:
                raise ConfigError(f"it is not called {self.name!r}")
        except Exception as error:
            said = error._problem if isinstance(error, ConfigError) else f"{type(error).__name__}: {error}"
            problem = f"{self.owner} failed to load: {said}"
            raise ConfigError(problem, remedy="Mend that plug-in, or remove it.") from error
        return found


def _add(register: registers.Register[T], source: Source, row: T, *values: object) -> None:
    """Every kernel is compiled afresh afterwards. `values` are what the row's effect on code depends on."""
    if source.name in _RESERVED.get(register.noun, ()):
        raise ConfigError(f"a {register.noun} cannot be called {source.name!r}", remedy="Give yours another name.")
    with registers.LOCK:
        register.add(source.name, row, source.path)
        SOURCES[key := (register.noun, source.name)] = source
        STAMPS[key] = stamp(source.modules, key, *values)
        kernel.forget_compiles()
        target_named.cache_clear()
        # Importing it would import xDSL.
        if supervision := sys.modules.get(f"{__package__}.supervision"):
            supervision.context.cache_clear()


def _is_dialect(found: object) -> bool:
    from xdsl.ir import Dialect

    return isinstance(found, Dialect)


def add_dialect(given: object) -> None:
    source = Source(given, "an xdsl.ir.Dialect", _is_dialect)
    if not isinstance(given, str):
        source.modules += [part.__module__ for part in (*source.given.operations, *source.given.attributes)]
    _add(table.DIALECTS, source, source.fetch)


def _is_pass(found: object) -> bool:
    from xdsl.passes import ModulePass

    return inspect.isclass(found) and issubclass(found, ModulePass) and not inspect.isabstract(found)


def _require_pass(name: object) -> None:
    if not table.PASSES.has(name):
        raise ConfigError(f"there is no pass called {name!r}", remedy=f"Choose from: {', '.join(table.PASSES)}.")


def _leads_to(first: str, name: str) -> bool:
    return first == name or any(_leads_to(follower, name) for follower in table.FOLLOWERS.get(first, ()))


def _require_defaults(kind: Any) -> Any:
    """For a pass that compiles run, since they give it no options."""
    for entry in dataclasses.fields(kind):
        if entry.init and entry.name != "target" and entry.default is entry.default_factory is dataclasses.MISSING:
            raise ConfigError(f"the option {entry.name} of the pass {kind.name} has no default", remedy="Give it one.")
    return kind


def add_pass(given: object, after: str | None) -> None:
    source = Source(given, "a subclass of xdsl.passes.ModulePass that defines `apply`", _is_pass)
    if after is not None:
        _require_pass(after)
        if after in table.REVIEW:
            raise ConfigError(f"no launch runs {after}", remedy='Register the pass after another, such as "simplify".')
        if isinstance(source.name, str) and _leads_to(source.name, after):
            raise ConfigError(f"the pass {source.name} would follow itself", remedy="Register it after another.")
    if not isinstance(given, str):
        _require_defaults(given)
    with registers.LOCK:
        # The same pass may follow several. One that has been defined anew starts with no place.
        old = SOURCES.get(("pass", str(source.name)))
        kept = [name for name, known in table.FOLLOWERS.items() if source.name in known and old and old.given == given]
        places = list(dict.fromkeys([*kept, *filter(None, [after])]))
        order = [table.FOLLOWERS.get(place, []).copy() for place in places]
        _add(table.PASSES, source, lambda: _require_defaults(source.fetch()), given, places, order)
        for name, known in table.FOLLOWERS.items():
            known[:] = [other for other in known if other != source.name or name in places]
        for place in places:
            if source.name not in (known := table.FOLLOWERS.setdefault(place, [])):
                known.append(source.name)


def _names(what: str, given: object) -> tuple[str, ...]:
    if not isinstance(given, list | tuple) or not all(isinstance(name, str) for name in given):
        raise ConfigError(f"{what} is {given!r}", remedy="Give a list of names.")
    return tuple(given)


def _spellings(native: object) -> Iterator[Spelling]:
    from ...core.scalars import ROWS

    if not isinstance(native, Mapping):
        raise ConfigError(f"native is {native!r}", remedy='Give a dict such as {"exp": [ruda.f32]}.')
    rows = {name: row for name, row in ROWS.items() if not row.converts}
    updates = {f"atomic.{kind}": kind for kind in atomics.ATOMICS}
    for name, types in native.items():
        if name not in rows and name not in updates:
            remedy = f"Choose from: {', '.join([*rows, *updates])}."
            raise ConfigError(f"there is no operation called {name!r}", remedy=remedy)
        for one in types if isinstance(types, Iterable) and not isinstance(types, type) else [[types]]:
            dtype = dtypes.from_numpy(one) if isinstance(one, type) else None
            takes = dtype and (
                dtype.kind in rows[name].accepts if name in rows else atomics.accepts(updates[name], dtype)
            )
            if not (dtype and takes) or dtype.is_complex:
                raise ConfigError(f"{name} cannot be native for {types!r}", remedy="List real types that it takes.")
            yield name, dtype, (name in rows and rows[name].result) or dtype


def add_backend(name: str, emit: object, passes: object, archs: object, native: object, limits: dict[str, int]) -> None:
    source = Source(emit, "a function", callable, "" if name is None else name)
    last, choices = _names("passes", passes), _names("archs", archs)
    spelt = frozenset(_spellings(native) if native != {} else ())
    for step in last:
        _require_pass(step)
    if not choices:
        raise ConfigError(f"the target {name} has no architecture", remedy="Name one in archs, or leave that out.")
    for limit, value in limits.items():
        allowed = _LIMITS[limit]
        if type(value) is not int or value not in allowed:
            shown = f"{allowed[0]} to {allowed[-1]}" if isinstance(allowed, range) else ", ".join(map(str, allowed))
            raise ConfigError(f"{limit} is {value!r}", remedy=f"Give an int from {shown}.")

    @cache
    def made() -> Any:
        from .backend import backend_of

        return backend_of(name, f"the back end {name} ({source.owner})", source.fetch(), choices, spelt, limits)

    route = table.Route(made, (*table.OUTSIDE, *last), ("ask-alignment",))
    _add(table.ROUTES, source, route, emit, last, choices, sorted(map(repr, spelt)), limits)


def _is_device(found: object) -> bool:
    return inspect.isclass(found) and issubclass(found, outside.Device) and not inspect.isabstract(found)


def _open(source: Source, index: int) -> Device:
    device = outside.open_device(source.name, source.fetch(), index)
    # Ruda's own targets ask more of a launch, such as dynamic shared memory, than `Device.load` is told.
    if not table.ROUTES.has(target := device.target()[0]) or target not in table.ROUTES.owners:
        problem = f"the device {device.name} runs the target {target!r}, which no plug-in has registered"
        raise DeviceError(problem, remedy="Set its `target` to a name given to register_backend.")
    return device


def add_device(name: str, given: object) -> None:
    source = Source(
        given, "a subclass of ruda.ext.Device that defines `load`", _is_device, "" if name is None else name
    )
    if (old := SOURCES.get(("device", str(name)))) and old.given != given and devices.is_open(name):
        raise ConfigError(f"the device {name} is in use, and cannot be replaced", remedy="Give yours another name.")
    _add(devices.KINDS, source, lambda index: _open(source, index))

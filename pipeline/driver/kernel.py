"""`@ruda.kernel`, and its launches."""

import dataclasses
import functools
import operator
import sys
import types
import weakref
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, SupportsIndex, TypedDict, Unpack, overload

from ..core.errors import CompileError, Error, Frame
from ..core.specialization import Geometry, Options, Specialization
from ..runtime import work
from ..runtime.device import Device, TargetName, View
from ..runtime.tracing import TRACER, is_traced, never_traced, untraced
from . import plans, shortcut
from .arguments import annotations, geometry, pieces, placement
from .arguments.binding import Binder
from .arguments.options import MOST_HINTS, checked_hints, checked_options
from .arguments.partitions import Partition
from .arguments.reading import Call, Decoded, decode
from .callers import PACKAGE, raise_at_caller, warn_at_caller
from .compiling import compiling
from .recompiles import History
from .variants import Specialized, Started, target_named

if TYPE_CHECKING:
    from .export import Compiled

KEPT_SURROUNDINGS = 16
"""How many forms of one specialization are kept for different values of the globals that it reads."""
KEPT_SHORTCUTS = 3
"""Each launch tries the latest few before it goes the long way."""

Lengths = SupportsIndex | Sequence[SupportsIndex]

_KERNELS: "weakref.WeakSet[Kernel]" = weakref.WeakSet()


def forget_compiles() -> None:
    """The compiler has changed. Each kernel keeps nothing, so that no launch has to ask whether it has."""
    for known in list(_KERNELS):
        known._compiled, known._shortcuts, known._history = {}, (), History(known.__name__)
    plans.forget()


class Kernel:
    """A function that runs on a device. Launch it with `.over(shape)(...)` or `[count, dim](...)`, or on partitions."""

    __name__: str

    def __init__(
        self, function: types.FunctionType, options: Options, scope: Mapping[str, Any], untuned: "Kernel | None" = None
    ) -> None:
        functools.update_wrapper(self, function)
        self.__wrapped__ = function
        self._options, self._scope = options, annotations.names_in(function, scope)
        self._definition = Frame(function.__code__.co_filename, function.__code__.co_firstlineno)
        self._compiled: dict[Hashable, list[Specialized]] = {}
        """For each kind of launch, the most recently used first."""
        self._shortcuts: tuple[shortcut.Shortcut, ...] = ()
        self._history = History(self.__name__)
        self._last_line: tuple[int, Launch] | None = None
        self._arity = -1
        """So many arguments by position need no matching to parameters."""
        self._untuned = untuned
        self._tunings: dict[Hashable, Kernel] = {}
        """What `tuned` has given. The untuned kernel has them all."""

    def __repr__(self) -> str:
        return f"<ruda kernel {self.__name__} at {self._definition.place}>"

    def __reduce__(self) -> str | tuple[Any, ...]:
        """Pickled by name, as a function is."""
        if self._untuned is None:
            return self.__wrapped__.__qualname__
        hints = {name: getattr(self._options, name) or None for name in MOST_HINTS}
        return operator.methodcaller("tuned", **hints), (self._untuned,)

    def over(self, shape: Lengths) -> "Launch":
        """Run the body once for each index of `shape`, in any order."""
        if type(shape) is int and (last := self._last_line) and last[0] == shape:
            return last[1]
        try:
            launch = Launch(self, geometry.over(shape))
        except Error as error:
            raise_at_caller(error)
        if type(shape) is int:
            self._last_line = shape, launch
        return launch

    def __getitem__(self, count_and_dim: tuple[Lengths, Lengths | None]) -> "Launch":
        """Run `count` blocks of `dim` threads, or as many tile programs if `dim` is None."""
        try:
            return Launch(self, geometry.blocks(count_and_dim))
        except Error as error:
            raise_at_caller(error)

    def __call__(self, /, *args: Any, **kwargs: Any) -> None:
        """Run one tile program for each piece of the partitioned arguments."""
        Launch(self, None)(*args, **kwargs)

    def compile(self, /, *args: Any, **kwargs: Any) -> "Compiled":
        """Compile `kernel(*args)` and run nothing. Like any launch's, it takes `target`, `arch` and `ptx_version`."""
        return Launch(self, None).compile(*args, **kwargs)

    def tuned(self, *, warps: int | None = None, stages: int | None = None) -> "Kernel":
        """The same kernel with hints, which never change its meaning. None leaves one as it was.

        `warps` run each tile program, and a loop's loads run up to `stages` steps ahead.
        """
        # With the types, because True and 1.0 would find the kernel that 1 does.
        key: tuple[Any, ...] = warps, stages, type(warps), type(stages)
        try:
            return self._tunings[key]
        except (KeyError, TypeError):
            pass
        try:
            hints = checked_hints({"warps": warps, "stages": stages})
        except Error as error:
            raise_at_caller(error)
        options, plain = dataclasses.replace(self._options, **hints), self._untuned or self
        if options == self._options:
            return self
        found = next((other for other in list(plain._tunings.values()) if other._options == options), None)
        if found is None:
            found = plain._tunings[options] = type(self)(self.__wrapped__, options, self._scope, plain)
        return self._tunings.setdefault(key, found)

    @functools.cached_property
    def _binder(self) -> Binder:
        """Made at the first launch, when everything that string annotations name has been defined."""
        try:
            return Binder(self.__wrapped__, self._scope)
        except CompileError as error:
            raise error._at([self._definition]) from None

    @never_traced
    def _launch(self, given: geometry.Grid | None, values: tuple[Any, ...]) -> None:
        binder = self._binder
        self._arity = binder.arity
        call = binder.read(values)
        form, extents, narrow = grid = pieces.grid_of(call, self.__name__, binder.names, given)
        device, waits = placement.choose_device(call, binder.names)
        device.check()
        if 0 in extents:
            return
        views, traits = placement.arrange(call, binder.names, copy_host_arrays=waits and not device.on_host)

        place = device, device.target()
        key = place, form, narrow, traits, call.axes, *call.tokens
        known = self._compiled.get(key)
        if known is None or (compiled := known[0]).manifest.changed() is not None:
            compiled = self._find_or_compile(key, place, *self._specialize(grid, call, views, traits))
        broken = compiled.guard(call.views, views, call.numbers, extents)
        is_cleared = compiled.clearance.covers(views, call.numbers, extents)
        if (variant := compiled.variants.get(compiled.serving(broken))) is None or not is_cleared:
            specialization, _ = self._specialize(grid, call, views, traits)
            with compiling(self._definition):
                if not is_cleared:
                    compiled.clear(specialization, views, call.numbers, extents)
                variant = compiled.variant(specialization, broken)

        recipe = None
        if views is call.views:
            run = functools.partial(variant.start, views, call.numbers, extents, waits and not work.is_capturing())
            recipe = Started(compiled, variant, call.numbers, extents, waits)
        else:
            run = functools.partial(compiled.run_on_copies, variant.start, device, views, call.numbers, extents)
        work.submit(work.Work(device, run, call.views, compiled.written, recipe))
        if views is call.views and compiled in self._compiled.get(key, ()):
            self._remember(
                compiled, shortcut.Precedent(grid, values, binder.readers, call, traits, device, waits, broken)
            )

    def _remember(self, compiled: Specialized, precedent: shortcut.Precedent) -> None:
        """Writing a shortcut takes as long as many launches, so it waits for a second one of its kind."""
        kinds = (type(value._tensor if isinstance(value, Partition) else value) for value in precedent.values)
        key: tuple[Any, ...] = precedent.broken, *kinds, *(view.device for view in precedent.call.views)
        if key not in compiled.shortcuts:
            compiled.shortcuts[key] = None
            return
        made = compiled.shortcuts[key] = compiled.shortcuts[key] or shortcut.write(compiled, precedent)
        self._prefer(made)

    def _prefer(self, first: shortcut.Shortcut) -> None:
        """Each shortcut that is tried in vain reads the arguments again."""
        self._shortcuts = (first, *(other for other in self._shortcuts if other is not first))[:KEPT_SHORTCUTS]

    def _specialize(
        self, grid: geometry.Grid, call: Call, views: Sequence[View], traits: placement.Traits
    ) -> tuple[Specialization, Decoded]:
        form, _, narrow = grid
        decoded = decode(call, self._binder.names, views, traits.twins)
        narrow = narrow and traits.narrow
        return Specialization(decoded.arguments, Geometry(*form), self._options, narrow, traits.aligned), decoded

    def _find_or_compile(
        self, key: Hashable, place: tuple[Device, TargetName], specialization: Specialization, decoded: Decoded
    ) -> Specialized:
        with compiling(self._definition):
            _KERNELS.add(self)
            known = self._compiled.get(key, [])
            found = next((candidate for candidate in known if candidate.manifest.changed() is None), None)
            compiled = found or Specialized(self.__wrapped__, specialization, decoded, place[0])
            self._compiled[key] = [compiled, *(other for other in known if other is not compiled)][:KEPT_SURROUNDINGS]
            if found:
                return found
            warning = self._history.add(place, specialization, known[0].manifest if known else None)
        if warning and not self._definition.file.startswith(PACKAGE):
            warn_at_caller(warning)
        return compiled


class Launch:
    """A kernel with a geometry. Call it with the kernel's arguments."""

    __slots__ = ("_grid", "_kernel")

    def __init__(self, kernel: Kernel, grid: geometry.Grid | None) -> None:
        """With no grid, the partitioned arguments give one."""
        self._kernel = kernel
        self._grid = grid

    def __repr__(self) -> str:
        if self._grid is None:
            return f"<launch of {self._kernel.__name__} over pieces>"
        (_, block, _, tiles), extents, _ = self._grid
        each = " tile programs" if tiles else f" blocks of {block}" if block else ""
        return f"<launch of {self._kernel.__name__} over {extents}{each}>"

    def __call__(self, /, *args: Any, **kwargs: Any) -> None:
        """Queue the kernel on the device of its tensors. With host arrays, also wait for it."""
        if TRACER in sys.modules and is_traced():
            return untraced(self, args, kwargs)
        kernel, grid = self._kernel, self._grid
        try:
            values = args if len(args) == kernel._arity and not kwargs else kernel._binder.bind(args, kwargs)
            if (shortcuts := kernel._shortcuts) and shortcuts[0](grid, values):
                return
            for repeat in shortcuts[1:]:
                if repeat(grid, values):
                    kernel._prefer(repeat)
                    return
            kernel._launch(grid, values)
        except Error as error:
            raise_at_caller(error)

    def compile(
        self,
        /,
        *args: Any,
        target: str | None = None,
        arch: str | None = None,
        ptx_version: str | None = None,
        **kwargs: Any,
    ) -> "Compiled":
        """Compile for these arguments and run nothing. The target, such as "ptx" or "wgsl", needs no device."""
        try:
            return self._compile(self._kernel._binder.bind(args, kwargs), target, arch, ptx_version)
        except Error as error:
            raise_at_caller(error)

    def _compile(self, values: tuple[Any, ...], *target: str | None) -> "Compiled":
        from . import export

        kernel, name = self._kernel, export.target_name(*target)
        call = kernel._binder.read(values)
        grid = pieces.grid_of(call, kernel.__name__, kernel._binder.names, self._grid)
        views, traits = placement.arrange(call, kernel._binder.names, copy_host_arrays=False)
        specialization, decoded = kernel._specialize(grid, call, views, traits)
        with compiling(kernel._definition):
            example = export.Example(decoded, views, call.numbers, grid[1])
            return export.compile_for(kernel.__wrapped__, specialization, example, target_named(name))


class _Options(TypedDict, total=False):
    float: Any
    precision: Literal["tf32"] | None
    fast_math: bool


@overload
def kernel(function: Callable[..., Any], /, **options: Unpack[_Options]) -> Kernel: ...
@overload
def kernel(**options: Unpack[_Options]) -> Callable[[Callable[..., Any]], Kernel]: ...
def kernel(function: Any = ..., /, **options: Any) -> Any:
    """Make a kernel of a function, as `@ruda.kernel` or `@ruda.kernel(float=..., precision=..., fast_math=...)`.

    `float` is the type of weak float arithmetic, `ruda.f32` or `ruda.f64`. `precision="tf32"` allows f32 matrix
    products to round their operands. `fast_math=True` allows approximate functions and flushes subnormals.
    """
    try:
        checked = checked_options(options)
    except Error as error:
        raise_at_caller(error)

    def decorate(function: Any, depth: int = 1) -> Kernel:
        plain = function.__wrapped__ if isinstance(function, Kernel) else function
        if not isinstance(plain, types.FunctionType):
            remedy = "Use it on a function made by def or lambda, and give options by keyword."
            raise_at_caller(CompileError(f"ruda.kernel cannot make a kernel of {function!r}", remedy=remedy))
        caller = sys._getframe(depth)
        defines_it = any(constant is plain.__code__ for constant in caller.f_code.co_consts)
        kind = type(function) if isinstance(function, Kernel) else Kernel
        return kind(plain, checked, caller.f_locals if defines_it else {})

    return decorate if function is ... else decorate(function, depth=2)

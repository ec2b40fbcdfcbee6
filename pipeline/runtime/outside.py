"""A plug-in's device: the little that it supplies, and all the rest, which is built from that."""

import ctypes
import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from ..core.artifact import CLAIM, FAILURE_WORDS, LOG, LOG_WORDS, Artifact
from ..core.dtypes import U64, DType
from ..core.errors import DeviceError
from ..core.specialization import ALIGNMENT
from . import parameters, reports
from .device import Device as _Device
from .device import Program, TargetName, View
from .host_memory import HostDevice
from .layout import Layout, layout_of

Launch = Callable[[tuple[int, int, int], Sequence[Any]], None]

_MEMORY = ("allocate", "free", "write", "read")


class Device(ABC):
    """Subclass it, and give `register_device` the class. Ruda makes one call at a time, and each ends its own work.

    Define all four of the methods for memory, or none: kernels then get addresses in the host's.
    """

    __module__ = "ruda.ext"

    target: str
    """The back end whose code it runs."""
    arch: str | None = None
    """One of that back end's `archs`, or None for the first."""
    model = "a plug-in's device"
    """What `capabilities.model` says."""
    forward_progress = False
    """A block may wait for another that has started."""

    def __init__(self, index: int) -> None:
        """It gets the 1 of `name:1`, and raises `ruda.DeviceError` if there is no such device."""
        if index:
            raise DeviceError(f"there is no device number {index} of this kind", remedy="Leave the number out.")

    @abstractmethod
    def load(self, code: Any, entry: str, block: tuple[int, int, int]) -> Launch:
        """Give `launch(grid, arguments)`. Those are an int address for each binding, then the scalars as NumPy's."""

    def allocate(self, size: int) -> int:
        """The address of so many bytes, a multiple of 16 that is not 0."""
        raise NotImplementedError

    def free(self, address: int) -> None:
        """Take back what `allocate` gave."""
        raise NotImplementedError

    def write(self, address: int, data: memoryview) -> None:
        """Copy the host's bytes to this address."""
        raise NotImplementedError

    def read(self, address: int, into: memoryview) -> None:
        """Fill the host's buffer from this address."""
        raise NotImplementedError


class _Hosted(HostDevice):
    def __init__(self, name: str, own: Device) -> None:
        super().__init__()
        self.name, self.own, self.model, self.forward_progress = name, own, own.model, own.forward_progress

    def target(self) -> TargetName:
        return self.own.target, self.own.arch, None

    def toolchain(self) -> str:
        return self.name.partition(":")[0]

    def _words(self, count: int) -> View:
        self.fill(view := self.allocate(layout_of(U64, (count,))), bytes(8))
        return view

    @cached_property
    def _record(self) -> View:
        """The failure's words, then the claim's."""
        return self._words(FAILURE_WORDS + 2)

    @cached_property
    def _lines(self) -> View:
        return self._words(LOG_WORDS)

    failure = property(lambda self: self._record.address)
    claim = property(lambda self: self._record.address + 8 * FAILURE_WORDS)
    log = property(lambda self: self._lines.address)

    def _take(self, buffer: View, used: Callable[[int], int]) -> list[int]:
        """The words in use, whose number follows from the first. They are cleared."""
        self.download((first := np.zeros(1, np.uint64)).ctypes.data, buffer.seen_as(0, layout_of(U64, (1,))))
        if not first[0]:
            return []
        words = np.zeros(used(int(first[0])), np.uint64)
        self.download(words.ctypes.data, part := buffer.seen_as(0, layout_of(U64, words.shape)))
        self.fill(part, bytes(8))
        return list(map(int, words))

    def load(self, artifact: Artifact) -> Program:
        code, names = artifact.code, [binding.name for binding in artifact.parameters.bindings]
        dtypes = [scalar.dtype for scalar in artifact.parameters.scalars]
        with self.turn:
            launch = self.own.load(code.binary or code.text, code.entry, artifact.block)

        def run(grid: tuple[int, ...], values: Sequence[Any], views: Sequence[View], _: object, waits: bool) -> None:
            x, y, z, *_ = *grid, 1, 1
            with self.turn:
                try:
                    launch((x, y, z), [*values[: len(names)], *map(_typed, values[len(names) :], dtypes)])
                finally:
                    record = self._take(self._record, lambda _: FAILURE_WORDS + 2) if CLAIM in names else []
                    lines = self._take(self._lines, reports.used_words) if LOG in names else []
            if lines:
                reports.write_log(lines)
            if record:
                self.fail(reports.failure(record[:FAILURE_WORDS]), waits)

        return Program(run, self)


def _typed(value: Any, dtype: DType) -> Any:
    if parameters.needs_bits(dtype):
        return dtype.unsigned.scalar_type(value).view(dtype.scalar_type)
    return dtype.scalar_type(value)


class _Allocation:
    pass


def _host_bytes(address: int, view: View) -> memoryview:
    return memoryview((ctypes.c_char * (view.layout.high - view.layout.low)).from_address(address)).cast("B")


class _WithMemory(_Hosted):
    on_host = False

    def __init__(self, name: str, own: Device) -> None:
        super().__init__(name, own)
        self._dropped: list[int] = []
        """A finalizer may run in the middle of one of the plug-in's calls, so it only leaves the address here."""

    def _free_dropped(self) -> None:
        with self.turn:
            while self._dropped:
                self.own.free(self._dropped.pop())

    def allocate(self, layout: Layout) -> View:
        with self.turn:
            self._free_dropped()
            address = self.own.allocate(max(layout.high - layout.low, 1))
        if not isinstance(address, int) or address <= 0 or address % ALIGNMENT:
            remedy = f"Its `allocate` must give a positive multiple of {ALIGNMENT}."
            raise DeviceError(f"{self.name} allocated memory at {address!r}", remedy=remedy)
        weakref.finalize(owner := _Allocation(), self._dropped.append, address)
        return View(address - layout.low, layout, self, owner)

    def upload(self, to: View, source: int) -> None:
        if to.layout.size:
            with self.turn:
                self.own.write(to.address + to.layout.low, _host_bytes(source, to).toreadonly())

    def download(self, to: int, source: View) -> None:
        if source.layout.size:
            with self.turn:
                self.own.read(source.address + source.layout.low, _host_bytes(to, source))

    def copy(self, to: View, source: View) -> None:
        between = np.empty(source.layout.high - source.layout.low, np.uint8)
        with self.turn:
            self.download(between.ctypes.data, source)
            self.upload(to, between.ctypes.data)

    def fill(self, to: View, element: bytes) -> None:
        elements = np.tile(np.frombuffer(element, np.uint8), to.layout.high // len(element))
        self.upload(to, elements.ctypes.data)

    def sync(self) -> None:
        self._free_dropped()
        super().sync()

    dlpack_device = _Device.dlpack_device


def open_device(kind: str, cls: type[Device], index: int) -> _Device:
    own, name = cls(index), f"{kind}:{index}" if index else kind
    if not isinstance(getattr(own, "target", None), str):
        raise DeviceError(f"the device {name} names no back end", remedy=f"Set `target` in {cls.__qualname__}.")
    missing = [method for method in _MEMORY if getattr(cls, method) is getattr(Device, method)]
    if 0 < len(missing) < len(_MEMORY):
        remedy = f"Define all of {', '.join(_MEMORY)} in {cls.__qualname__}, or none to use the host's memory."
        raise DeviceError(f"the device {name} has no `{missing[0]}`", remedy=remedy)
    return (_Hosted if missing else _WithMemory)(name, own)

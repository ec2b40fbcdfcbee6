"""An adapter of wgpu's as a device. It has one queue, so all of its streams are one."""

import ctypes
from collections.abc import Callable, Sequence
from typing import Any

from ...core.artifact import BINDING_ALIGNMENT, Artifact
from ...core.errors import DeviceError
from ..device import Device, Program, TargetName, View
from ..layout import Layout
from . import native
from .queue import Queue
from .records import Records
from .shaders import Allocation, Shader

_FEATURES = {"subgroups": "subgroup", "i64": "shader-int64", "f64": "shader-f64"}
_FEATURES |= {"atomic64": "shader-int64-atomic-all-ops", "atomicf32": "shader-float32-atomic"}
"""wgpu's names for what an arch may have."""

_NVIDIA, _AMD, _APPLE, _INTEL = 0x10DE, 0x1002, 0x106B, 0x8086
_LEAST_SUBGROUPS = {_NVIDIA: 32, _AMD: 32, _APPLE: 32, _INTEL: 8}
"""A shader cannot ask for a size, and wgpu-py does not tell an adapter's range. None has fewer than 4."""


def _arch(adapter: Any) -> str:
    vendor, backend, limits = adapter.info["vendor_id"], adapter.info["backend_type"], adapter.limits
    has = {name: feature in adapter.features for name, feature in _FEATURES.items()}
    has |= dict.fromkeys(("fma", "exp"), (vendor, backend) == (_NVIDIA, "Vulkan")) | {"components": backend == "Vulkan"}
    numbers = {
        "warp": _LEAST_SUBGROUPS.get(vendor, 4),
        "threads": min(limits["max-compute-invocations-per-workgroup"], limits["max-compute-workgroup-size-x"], 1024),
        "shared": limits["max-compute-workgroup-storage-size"],
        "buffers": min(limits["max-storage-buffers-per-shader-stage"], 256),
    }
    changes = [f"{'+' if present else '-'}{name}" for name, present in has.items()]
    return "".join(["wgpu", *changes, *(f"+{name}{number}" for name, number in numbers.items())])


def _host_bytes(address: int, size: int) -> memoryview:
    return memoryview((ctypes.c_ubyte * size).from_address(address)).cast("B")


def _span(view: View) -> tuple[Any, int, int]:
    """Its buffer, and the start and the size of its bytes there."""
    return view.owner.buffer, view.address + view.layout.low - view.owner.address, view.layout.high - view.layout.low


class Wgpu(Device):
    processors, forward_progress = 1, False

    def __init__(self, index: int, adapter: Any) -> None:
        super().__init__()
        self.name, self.model = f"wgpu:{index}", f"{adapter.info['device']} on {adapter.info['backend_type']}"
        # WebGPU tells neither how much memory there is nor how many processors.
        self.memory_bytes, self.arch = adapter.limits["max-buffer-size"], _arch(adapter)
        with native.doing("open the adapter"):
            opened = adapter.request_device_sync(required_features=sorted(adapter.features & {*_FEATURES.values()}))
        self._queue = Queue(opened, self.name)
        self._records, self._free_address = Records(self._queue), BINDING_ALIGNMENT

    def target(self) -> TargetName:
        return "wgsl", self.arch, None

    def toolchain(self) -> str:
        return "wgpu, which compiles the text as it loads"

    def load(self, artifact: Artifact) -> Program:
        return Program(Shader(self._queue, self._records, artifact).run, self._records, binds_views=True)

    def allocate(self, layout: Layout) -> View:
        size = max(layout.high - layout.low, 1)
        with self._queue.turn():
            allocation = Allocation(self._queue.buffer(size + -size % BINDING_ALIGNMENT), self._free_address)
            self._free_address += allocation.buffer.size
        return View(allocation.address - layout.low, layout, self, allocation)

    def upload(self, to: View, source: int) -> None:
        buffer, start, size = _span(to)
        self._queue.write(buffer, start, _host_bytes(source, size))

    def download(self, to: int, source: View) -> None:
        buffer, start, size = _span(source)
        self._queue.read(buffer, start, _host_bytes(to, size))

    def copy(self, to: View, source: View) -> None:
        self._queue.copy(*_span(to)[:2], *_span(source))

    def fill(self, to: View, element: bytes) -> None:
        self._queue.fill(*_span(to), element)

    def bundle(
        self, steps: Sequence[Callable[[], None]], views: Sequence[View], written: Sequence[int]
    ) -> Callable[[], None]:
        """WebGPU's command buffers run only once, so a replay records its steps anew."""

        def replay() -> None:
            with self._queue.turn():
                for step in steps:
                    step()

        return replay

    def check(self) -> None:
        if self._records.may_have_failed and not self._queue.is_forked and self._queue.is_idle():
            self._records.report()

    def report(self) -> None:
        self._records.report()

    def sync(self) -> None:
        if not self._queue.is_forked:
            self._queue.wait()
            self._records.report()


def open_device(index: int) -> Device:
    if index >= len(found := native.adapters()):
        problem = f"there is no device wgpu:{index}: wgpu finds {len(found)} adapters on Vulkan, Metal and Direct3D 12"
        raise DeviceError(problem, remedy=native.INSTALL_DRIVER)
    return Wgpu(index, found[index])

"""An adapter that has been opened, and its buffers."""

import ctypes
import os
from typing import Any, NamedTuple

from ...core.errors import DeviceError
from . import loader
from .adapters import Adapter
from .loader import checked
from .structures import new

_DEVICE_LOCAL, _HOST_VISIBLE, _HOST_COHERENT, _HOST_CACHED = 1, 2, 4, 8
_PLAIN = _DEVICE_LOCAL | _HOST_VISIBLE | _HOST_COHERENT | _HOST_CACHED
"""Memory of the other kinds is lazy, protected or slow."""
_USAGE = 0x1 | 0x2 | 0x20 | 0x20000
"""The source and the destination of copies, and storage that has a device address."""
_WITH_ADDRESS = 0x2


class Buffer(NamedTuple):
    """It has its memory to itself."""

    handle: int
    memory: int
    size: int
    address: int
    host: int
    """Its address on the host, or 0."""


class Spot(NamedTuple):
    buffer: Buffer
    offset: int

    def plus(self, offset: int) -> "Spot":
        return Spot(self.buffer, self.offset + offset)


class Context:
    def __init__(self, name: str, adapter: Adapter) -> None:
        self.name, self.adapter, instance, handle = name, adapter, loader.instance(), ctypes.c_void_p()
        queue = new(
            "DeviceQueueCreateInfo", queueFamilyIndex=adapter.family, queueCount=1, pQueuePriorities=ctypes.c_float(1)
        )
        wanted = {"pNext": adapter.features(), **loader.enabling(adapter.extensions)}
        info = new("DeviceCreateInfo", queueCreateInfoCount=1, pQueueCreateInfos=queue, **wanted)
        checked(instance.CreateDevice(adapter.handle, ctypes.byref(info), None, ctypes.byref(handle)), f"open {name}")
        assert handle.value
        self.handle, self.api = handle.value, instance.of_device(handle.value)
        self.is_forked = False
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=lambda: setattr(self, "is_forked", True))

    def require_alive(self) -> None:
        """Call it before taking any lock, which a fork may leave held."""
        if self.is_forked:
            raise loader.forked()

    def create(self, kind: str, doing: str, **fields: Any) -> int:
        info, made = new(f"{kind}CreateInfo", **fields), ctypes.c_uint64()
        checked(getattr(self.api, f"Create{kind}")(self.handle, ctypes.byref(info), None, ctypes.byref(made)), doing)
        return made.value

    def _memory_type(self, allowed: int, on_host: bool) -> int:
        """The host reads uncached memory very slowly, and what it can see of a device's own may be small."""
        needed, liked = (_HOST_VISIBLE | _HOST_COHERENT, _HOST_CACHED) if on_host else (_DEVICE_LOCAL, 0)
        ranked = [
            (flags & liked, heap, -flags.bit_count(), -number)
            for number, (flags, heap) in enumerate(self.adapter.memory_types)
            if allowed >> number & 1 and flags & needed == needed and not flags & ~_PLAIN
        ]
        if not ranked:
            raise DeviceError(f"{self.name} has no memory for buffers", remedy="Update its driver.")
        return int(-max(ranked)[-1])

    def try_buffer(self, size: int, on_host: bool = False) -> Buffer | None:
        """None if the memory has run out."""
        api, device, doing = self.api, self.handle, f"allocate {size:,} bytes on {self.name}"
        handle, memory, host = (
            self.create("Buffer", doing, size=size, usage=_USAGE),
            ctypes.c_uint64(),
            ctypes.c_void_p(),
        )
        api.GetBufferMemoryRequirements(device, handle, ctypes.byref(needs := new("MemoryRequirements")))
        kind, flags = (
            self._memory_type(needs.memoryTypeBits, on_host),
            new("MemoryAllocateFlagsInfo", flags=_WITH_ADDRESS),
        )
        info = new("MemoryAllocateInfo", pNext=flags, allocationSize=needs.size, memoryTypeIndex=kind)
        if result := api.AllocateMemory(device, ctypes.byref(info), None, ctypes.byref(memory)):
            api.DestroyBuffer(device, handle, None)
            if result in loader.OUT_OF_MEMORY:
                return None
        checked(result or api.BindBufferMemory(device, handle, memory, 0), doing)
        if on_host:
            checked(api.MapMemory(device, memory, 0, size, 0, ctypes.byref(host)), doing)
        address = api.GetBufferDeviceAddress(device, ctypes.byref(new("BufferDeviceAddressInfo", buffer=handle)))
        return Buffer(handle, memory.value, size, address, host.value or 0)

    def buffer(self, size: int, on_host: bool = False) -> Buffer:
        """One of the runtime's own, which lasts as long as the process."""
        if (made := self.try_buffer(size, on_host)) is None:
            raise DeviceError(f"{self.name} is out of memory for {size:,} bytes", remedy="Free some tensors.")
        return made

    def destroy(self, buffer: Buffer) -> None:
        self.api.DestroyBuffer(self.handle, buffer.handle, None)
        self.api.FreeMemory(self.handle, buffer.memory, None)

"""What the devices that run on the host share: their memory, and failures that are raised late."""

import ctypes
import os
import threading
from collections.abc import Callable, Sequence

import numpy as np

from ..core.errors import DeviceError
from .arrays import numpy_address
from .device import Device, View
from .layout import Layout

ALIGNMENT = 64


def aligned(size: int, device: str) -> tuple[int, object]:
    """An address, and the object that keeps the memory there."""
    try:
        memory = np.empty(size + ALIGNMENT, np.uint8)
    except (MemoryError, ValueError):
        problem = f"{device} is out of memory for {size:,} bytes"
        raise DeviceError(problem, remedy="Free tensors, or use smaller.") from None
    address = numpy_address(memory)
    return address + -address % ALIGNMENT, memory


class HostDevice(Device):
    """A launch has ended when it returns, so a stream has nothing to queue."""

    on_host = True
    processors = 1

    def __init__(self) -> None:
        super().__init__()
        self.memory_bytes = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
        self.start_afresh()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self.start_afresh)

    def start_afresh(self) -> None:
        self.failures: list[Exception] = []
        """Of launches on this device's own tensors, which report late here as they do on every device."""
        self.turn = threading.RLock()
        """Held for work on its own tensors, which orders that among threads."""

    def fail(self, error: Exception, waits: bool) -> None:
        if waits:
            raise error
        # As on a GPU, only the first failure is kept until it is raised.
        self.failures[:] = self.failures or [error]

    def allocate(self, layout: Layout) -> View:
        address, owner = aligned(layout.high - layout.low, self.name)
        return View(address - layout.low, layout, self, owner)

    def upload(self, to: View, source: int) -> None:
        with self.turn:
            ctypes.memmove(to.address + to.layout.low, source, to.layout.high - to.layout.low)

    def download(self, to: int, source: View) -> None:
        with self.turn:
            ctypes.memmove(to, source.address + source.layout.low, source.layout.high - source.layout.low)

    def copy(self, to: View, source: View) -> None:
        self.upload(to, source.address + source.layout.low)

    def fill(self, to: View, element: bytes) -> None:
        with self.turn:
            if len(set(element)) == 1:
                ctypes.memset(to.address, element[0], to.layout.high)
            else:
                memory = memoryview((ctypes.c_char * to.layout.high).from_address(to.address))
                np.frombuffer(memory, f"V{len(element)}")[:] = np.void(element)

    def enqueue(self, function: Callable[[int], object], views: Sequence[View], written: Sequence[int]) -> None:
        with self.turn:
            function(0)

    def bundle(
        self, steps: Sequence[Callable[[], None]], views: Sequence[View], written: Sequence[int]
    ) -> Callable[[], None]:
        def replay() -> None:
            with self.turn:
                for step in steps:
                    step()

        return replay

    def check(self) -> None:
        if self.failures:
            raise self.failures.pop(0)

    def sync(self) -> None:
        self.check()

    def dlpack_device(self) -> tuple[int, int]:
        return 1, 0
